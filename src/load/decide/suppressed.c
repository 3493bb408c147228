/*
 * suppressed.c
 *	  Recognizes a stored event that comes again without its suppressed columns.
 *
 * A suppression leaves the stored values as they are.  The scan has made the row's null,
 * so the row would contradict its own event, and be late.
 */
#include "postgres.h"

#include "load/decide/state.h"

static void
restore_row(Decider *decider, Row *row)
{
	const Instant *now = &decider->now;
	bool is_partial = decider->history->is_partial;

	/*
	 * The row may repeat an event that a purge has forgotten, which had its version's
	 * values.
	 */
	const Row *version = &decider->versions.version;
	bool may_be_forgotten = now->event.kind == ROW_NONE && version->kind == ROW_VERSION &&
							row->at < decider->entity->newest_event &&
							scd2_is_among_forgotten(decider, row);

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		const Row *stored = is_partial ? scd2_flow_source(now, c) : &now->event;

		if (may_be_forgotten && decider->entity->listing.columns[c] == SECRECY_SUPPRESSED)
			scd2_row_take(row, version, ONLY(c));
		if (decider->entity->listing.columns[c] != SECRECY_SUPPRESSED || stored == NULL ||
			stored->kind == ROW_NONE || stored->kind == ROW_DELETE ||
			(is_partial && row->unknown[c]) ||
			scd2_compare_rank(decider->format, row, stored) != 0)
			continue;
		scd2_row_take(row, stored, ONLY(c));
		if (!is_partial && decider->history->columns[c].is_added)
			scd2_row_take_unknown(row, stored, ONLY(c));
	}
	scd2_row_own(decider->format, row);
}

/*
 * Gives each new live row of the instant in hand the suppressed columns of the stored row
 * of its rank, if there is one.
 */
void
scd2_restore_suppressed(Decider *decider)
{
	if (!decider->history->event_time)
		return;
	if (decider->input.kind == ROW_LIVE)
		restore_row(decider, &decider->input);
	foreach_row(row, decider->outranked_input)
	{
		if (row->kind != ROW_DELETE)
			restore_row(decider, row);
	}
}
