/*
 * sieve.c
 *	  Keeps back the source rows that need nothing but the filter, inside the source's
 *	  query.
 *
 * Each process of a parallel query has a sieve.  It keeps a row only if that is stale,
 * or valid and a repeat, and would tell the load nothing new.  Any other goes on as
 * the source gave it, and scan.c takes it as if there were no sieve.  So errors,
 * rejects, scopes and the watermark are dealt with in the leader alone.
 */
#include "postgres.h"

#include "load/scan/scan.h"

/*
 * Can this load have a sieve?  The watermark may be NULL.  A worker could not prepare for
 * keep_if_value, since that tries the value as each column's type, in a subtransaction.
 */
bool
scd2_can_sift(const LoadTarget *target, const LoadSpec *spec, const Watermark *watermark)
{
	return !target->is_empty && IS_MERGE(spec->kind) &&
		   scd2_short_cuts != SHORT_CUTS_OFF && scd2_parses_in_query(target) &&
		   target->history->settings.keep_if_value == NULL &&
		   (watermark == NULL ||
			(scd2_watermark_is_settled(watermark) && !scd2_needs_stale_rows(watermark)));
}

/* Starts a sieve.  Without fingerprints it keeps only stale rows. */
Sieve *
scd2_sieve_begin(const LoadTarget *target, const LoadSpec *spec, Repeats *repeats,
				 HashedSink pending)
{
	Sieve *sieve = palloc(sizeof(Sieve));
	Watermark *watermark = scd2_watermark_begin(target, spec);

	*sieve = (Sieve){target, scd2_parser_begin(target, spec, watermark), repeats,
					 watermark, .pending = pending};
	scd2_parser_enter_query(sieve->parser);
	if (spec->absence == ABSENCE_COMPLETE && spec->scope != NIL)
		sieve->scopes =
			scd2_recent_scopes(&target->format, scd2_scope_columns(target, spec));
	return sieve;
}

static bool
is_ordinary(const Sieve *sieve, const ParsedRow *parsed)
{
	return parsed->problem.sqlstate == 0 && parsed->unreadable.count == 0 &&
		   !parsed->listing.is_listed && scd2_can_skip(sieve->target, &parsed->row) &&
		   (sieve->scopes == NULL || !scd2_is_new_scope(sieve->scopes, &parsed->row));
}

/* Gives the parsed row, or NULL if it is stale.  False for a blank row. */
static bool
parse(Sieve *sieve, TupleTableSlot *slot, const ParsedRow **parsed)
{
	if (scd2_is_blank_row(sieve->target->history, sieve->target->source, slot))
		return false;
	*parsed = scd2_parse_row(sieve->parser, slot);
	return true;
}

/* Gives the fingerprint of a tuple.  False if it could not be skipped as a repeat. */
bool
scd2_sieve_fingerprint(Sieve *sieve, TupleTableSlot *slot, Fingerprint *fingerprint)
{
	const ParsedRow *parsed;

	if (!parse(sieve, slot, &parsed) || parsed == NULL || !is_ordinary(sieve, parsed))
		return false;
	*fingerprint = scd2_fingerprint(&sieve->repeats->hasher, &parsed->row);
	return true;
}

/*
 * Takes a deformed tuple of the source.  False if it must go on to the leader.  What it
 * allocates stays in the current memory context.
 */
bool
scd2_sieve_keeps(Sieve *sieve, TupleTableSlot *slot)
{
	Repeats *repeats = sieve->repeats;
	const ParsedRow *parsed;
	Fingerprint fingerprint;
	uint32 place;

	if (!parse(sieve, slot, &parsed))
		return false;
	if (parsed == NULL)
		return true;
	if ((repeats->join == NULL && !repeats->has_spilled) || !is_ordinary(sieve, parsed))
		return false;

	fingerprint = scd2_fingerprint(&repeats->hasher, &parsed->row);
	if (repeats->has_spilled)
	{
		if (sieve->watermark != NULL || !scd2_is_stored_tuple(slot))
			return false;
		sieve->pending.put(sieve->pending.arg,
						   &(HashedTuple){fingerprint, slot->tts_tableOid, slot->tts_tid});
		return true;
	}

	/* A repeat that moves the watermark is left for the filter, which will skip it. */
	if (!scd2_join_find(repeats->join, fingerprint, &place) ||
		(sieve->watermark != NULL &&
		 scd2_watermark_shadow(sieve->watermark, &parsed->row)) ||
		!scd2_tid_set_match(repeats->versions, place))
		return false;
	sieve->skipped++;
	return true;
}
