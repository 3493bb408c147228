/*
 * tally.c
 *	  Adds up a load's result.
 *
 * Counts only grow: a stage counts a row when its outcome is final, and not before.
 */
#include "postgres.h"

#include "load/load.h"

/* Starts a load's counts, its watermark and its progress reports. */
Tally *
scd2_tally_begin(const LoadTarget *target, const LoadSpec *spec)
{
	Tally *tally = palloc0(sizeof(Tally));

	tally->result.watermark = spec->watermark;
	tally->watermark = scd2_watermark_begin(target, spec);
	tally->progress = scd2_progress_begin(target->history, spec->start);
	return tally;
}

/* Counts source rows, and leaves the watermark as it is. */
void
scd2_count_rows(Tally *tally, Outcome outcome, int64 rows)
{
	tally->result.source_rows += rows;
	tally->result.counts[outcome] += rows;
}

/*
 * Counts a source row, and advances the watermark unless the row was rejected.  Its
 * further copies are rejected with it, or else unchanged.
 */
void
scd2_count_row(Tally *tally, const Row *row, Outcome outcome)
{
	scd2_count_rows(tally, outcome, 1);
	scd2_count_rows(tally, outcome == OUTCOME_REJECTED ? outcome : OUTCOME_UNCHANGED,
					row->copies - 1);
	if (tally->watermark != NULL && outcome != OUTCOME_REJECTED)
		scd2_watermark_advance(tally->watermark, row);
}

/* Adds the result of the same load on a part of the history. */
void
scd2_tally_add(Tally *tally, const LoadResult *part)
{
	LoadResult *sum = &tally->result;

	sum->source_rows += part->source_rows;
	for (int i = 0; i < OUTCOMES; i++)
		sum->counts[i] += part->counts[i];
	sum->live_entities += part->live_entities;
	sum->absent_entities += part->absent_entities;
	sum->removed_versions += part->removed_versions;
	sum->window_versions += part->window_versions;
	sum->reopened_versions += part->reopened_versions;
	sum->displaced_versions += part->displaced_versions;
	sum->blank_rows += part->blank_rows;
	sum->last_id = Max(sum->last_id, part->last_id);
	if (tally->watermark != NULL)
		scd2_watermark_absorb(tally->watermark, part->watermark);
}

/* The result so far.  A load without a watermark hands on the one that it was given. */
LoadResult
scd2_tally_result(const Tally *tally)
{
	LoadResult result = tally->result;

	if (tally->watermark != NULL)
		result.watermark = scd2_watermark_save(tally->watermark);
	return result;
}
