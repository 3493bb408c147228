/*
 * repairs.c
 *	  The loads that repair a history: what they put into the batch, and what they delete.
 *
 * A replay's rows are the late rejects.  A window replacement and a rewind have a window,
 * in which stored events give way to the batch's; a rewind is a window without end or
 * rows.
 */
#include "postgres.h"

#include "load/run/run.h"

typedef struct Feeder
{
	Pipeline *pipeline;
	RowSink batch;
	Row row;
} Feeder;

/* Runs a query for Rows as the owner of the table that it reads. */
static void
feed(Pipeline *pipeline, Oid table, const char *query, RowCallback callback)
{
	SavedRole saved = scd2_enter_owner(table);
	Feeder feeder = {pipeline, scd2_batch_sink(pipeline->batch)};

	scd2_row_init(&pipeline->target->format, &feeder.row);
	scd2_for_each_row(query, NULL, callback, &feeder);
	scd2_leave_role(saved);
}

static void
take_reject(TupleTableSlot *slot, void *arg)
{
	Feeder *feeder = arg;
	Pipeline *pipeline = feeder->pipeline;
	Progress *progress = &pipeline->tally->progress;
	Listing *listing = &pipeline->entity.listing;

	scd2_tick(progress, "reading rejects");
	progress->rows_read++;
	scd2_row_from_slot(&feeder->pipeline->target->format, &feeder->row, slot);
	feeder->row.table = InvalidOid;

	/* It may have been set aside before its entity was suppressed. */
	scd2_find_listing(pipeline->target, pipeline->spec, &feeder->row, listing);
	scd2_blank_columns(&pipeline->target->format, listing, SECRECY_REDACTED,
					   &feeder->row);
	if (listing->is_skipped)
		scd2_count_rows(pipeline->tally, OUTCOME_UNCHANGED, 1);
	else
		feeder->batch.put(feeder->batch.arg, &feeder->row);
}

/* Moves the late rejects into the batch. */
void
scd2_feed_rejects(Pipeline *pipeline)
{
	const LoadTarget *target = pipeline->target;
	char *is_late = psprintf("h._scd2_kind IN ('%c', '%c')", ROW_LIVE, ROW_DELETE);

	if (!OidIsValid(target->rejects))
		return;
	feed(pipeline, target->rejects,
		 psprintf("SELECT %s FROM %s h WHERE %s",
				  scd2_companion_columns(&target->format, target->rejects,
										 "h._scd2_arrival", "NULL"),
				  scd2_relation_sql(target->rejects), is_late),
		 take_reject);
	(void) scd2_clear_companion(target->history, COMPANION_REJECTS, is_late);
}

static void
take_key(TupleTableSlot *slot, void *arg)
{
	Feeder *feeder = arg;
	const RowFormat *format = &feeder->pipeline->target->format;
	Row *key = &feeder->row;

	scd2_tick(&feeder->pipeline->tally->progress, "finding the entities in the window");
	scd2_row_clear(format, key, ROW_KEY_ONLY);
	foreach_column(c, format->history->key)
	{
		key->values[c] = slot->tts_values[c];
		key->nulls[c] = slot->tts_isnull[c];
	}
	feeder->batch.put(feeder->batch.arg, key);
}

static void
take_version_key(TupleTableSlot *slot, void *arg)
{
	((Feeder *) arg)->pipeline->tally->result.window_versions++;
	take_key(slot, arg);
}

static char *
window_condition(const LoadSpec *spec, const char *column)
{
	return psprintf("h.%s >= %s AND h.%s < %s", column,
					scd2_instant_sql(spec->window_start), column,
					scd2_instant_sql(spec->window_end));
}

/*
 * Puts into the batch the key of each version and remembered row "h" that meets its
 * table's SQL condition.  NULL leaves that table out.
 */
void
scd2_feed_keys(Pipeline *pipeline, const char *versions, const char *events)
{
	const RowFormat *format = &pipeline->target->format;
	const History *history = format->history;
	Oid companion = scd2_find_companion(history, COMPANION_EVENTS);

	if (versions != NULL)
		feed(pipeline, history->relid,
			 psprintf("SELECT %s FROM %s h WHERE %s",
					  scd2_version_columns(format, history->key, "NULL"), history->sql,
					  versions),
			 take_version_key);
	if (events != NULL && OidIsValid(companion))
		feed(pipeline, companion,
			 psprintf("SELECT %s FROM %s h WHERE %s",
					  scd2_companion_columns(format, companion, "NULL", "NULL"),
					  scd2_relation_sql(companion), events),
			 take_key);
}

/* The same for each correction "h" that meets a condition. */
void
scd2_feed_corrected(Pipeline *pipeline, const char *condition)
{
	const RowFormat *format = &pipeline->target->format;
	Oid companion = scd2_find_companion(format->history, COMPANION_CORRECTIONS);

	if (OidIsValid(companion))
		feed(pipeline, companion,
			 psprintf("SELECT %s FROM %s h WHERE h." CORRECTED_COLUMN " <> '' AND %s",
					  scd2_correction_columns(format, companion, "NULL"),
					  scd2_relation_sql(companion), condition),
			 take_key);
}

/*
 * Puts the key of each entity that has something stored in the window into the batch,
 * and deletes the window's rejects.
 */
void
scd2_feed_window(Pipeline *pipeline)
{
	const History *history = pipeline->target->history;
	const LoadSpec *spec = pipeline->spec;

	scd2_feed_keys(pipeline, window_condition(spec, FROM_COLUMN),
				   window_condition(spec, "_scd2_at"));
	scd2_feed_corrected(pipeline,
						psprintf("h._scd2_at < %s AND coalesce(h._scd2_until, 'infinity') >= %s",
								 scd2_instant_sql(spec->window_end),
								 scd2_instant_sql(spec->window_start)));
	if (!spec->dry_run)
		(void) scd2_clear_companion(history, COMPANION_REJECTS,
									window_condition(spec, "_scd2_at"));
}
