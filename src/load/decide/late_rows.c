/*
 * late_rows.c
 *	  Deals with rows whose times cannot be taken at their word.
 *
 * Under LATE_AT_LOAD the source shows the present state.  An entity's newest row is
 * undated if it has no time, or none later than the newest event's.  It is first moved
 * to that event, to be compared with it, and if they differ, on to the load's instant.
 *
 * After a change of clock, a version from before it starts later than the row that made
 * it.  That row is not late when it comes again.
 */
#include "postgres.h"

#include "load/decide/state.h"

static void
move_input(Decider *decider, TimestampTz at)
{
	decider->input.at = at;
	foreach_row(row, decider->outranked_input)
		row->at = at;
}

static TimestampTz
load_instant(const Decider *decider)
{
	return Max(scd2_earliest_change(decider->spec, decider->entity),
			   decider->entity->newest_event + 1);
}

/* Gives the new row that has just been read the instant at which it is to be looked at. */
void
scd2_date_input(Decider *decider)
{
	const Row *row = &decider->input;
	TimestampTz newest = decider->entity->newest_event;

	decider->is_undated = false;
	decider->stated_at = row->at;
	if (!decider->history->event_time)
		move_input(decider, decider->since);
	else if (decider->spec->on_late == LATE_AT_LOAD && !row->has_newer &&
			 row->at <= Max(newest, UNTIMED))
	{
		decider->is_undated = newest != DT_NOBEGIN;
		move_input(decider, decider->is_undated ? newest : load_instant(decider));
	}
}

/* The highest of the new rows of the instant in hand that has this column, or NULL. */
static const Row *
input_with(const Decider *decider, int c)
{
	if (!scd2_lacks(decider, &decider->input, c))
		return &decider->input;
	foreach_row(row, decider->outranked_input)
	{
		if (!scd2_lacks(decider, row, c))
			return row;
	}
	return NULL;
}

/*
 * Do the new rows say otherwise than this event or version?  If "may_fill", a first value
 * in a column that was added after the event does not count.
 */
static bool
input_differs(const Decider *decider, const Row *stored, bool may_fill)
{
	if (decider->input.kind == ROW_DELETE || scd2_row_is_deleted(stored))
		return (decider->input.kind == ROW_DELETE) != scd2_row_is_deleted(stored);

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		const Column *column = &decider->history->columns[c];
		const Row *row = input_with(decider, c);

		if (row == NULL ||
			(column->use != COLUMN_TRACKED && column->use != COLUMN_OVERWRITE) ||
			(may_fill && column->is_added && stored->unknown[c] && stored->nulls[c]))
			continue;
		if (!scd2_rows_equal(decider->format, row, stored, ONLY(c)))
			return true;
	}
	return false;
}

/* The instant in hand is that of the newest event. */
static Timing
review_undated(Decider *decider)
{
	const Instant *now = &decider->now;

	/* A true repeat of the event is judged as usual, so that it can fill columns in. */
	bool is_repeat =
		decider->stated_at == now->at && now->event.kind != ROW_NONE &&
		now->outranked.count + decider->outranked_input.count == 0 &&
		scd2_compare_rank(decider->format, &decider->input, &now->event) == 0;

	decider->is_undated = false;
	if (now->event.kind != ROW_NONE && !input_differs(decider, &now->event, is_repeat))
		return is_repeat ? TIMING_TRUSTED : TIMING_REPEAT;
	move_input(decider, load_instant(decider));
	return TIMING_MOVED;
}

/* Do the new rows repeat a later version that was written under the former clock? */
static bool
repeats_former_version(const Decider *decider, const Row *version)
{
	return version->kind != ROW_NONE && decider->input.at < version->at &&
		   version->recorded_at <= decider->history->clock_changed_at &&
		   !input_differs(decider, version, false);
}

/*
 * The new rows are from before all that a purge has left.  If it has left no event,
 * LATE_AT_LOAD compares them with the open version instead, unless that has only a key.
 */
static Timing
review_purged(Decider *decider)
{
	Row shown = decider->entity->open;
	bool has_values =
		shown.kind == ROW_VERSION || shown.at > decider->history->cutoffs.versions;

	shown.kind = ROW_VERSION;
	if (decider->spec->on_late == LATE_AT_LOAD && !decider->input.has_newer &&
		has_values && load_instant(decider) > decider->input.at &&
		input_differs(decider, &shown, false))
	{
		move_input(decider, load_instant(decider));
		return TIMING_MOVED;
	}
	scd2_drop_purged_input(decider);
	return TIMING_REPEAT;
}

/* Says what is to be done with the new rows of the instant in hand. */
Timing
scd2_review_timing(Decider *decider)
{
	if (decider->is_undated)
		return review_undated(decider);
	if (scd2_is_before_purge(decider))
		return review_purged(decider);
	if (decider->input.at == UNTIMED && decider->spec->on_late == LATE_AT_LOAD)
		return TIMING_REPEAT;
	if (decider->history->clock_changed_at != DT_NOBEGIN &&
		IS_MERGE(decider->spec->kind) &&
		(repeats_former_version(decider, &decider->entity->open) ||
		 repeats_former_version(decider, &decider->next.version)))
		return TIMING_REPEAT;
	return TIMING_TRUSTED;
}
