/*
 * admission.c
 *	  What whole and partial rows share, as they ask to take the instant in hand.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Are two rows equal in those of these columns that the first does not lack? */
bool
scd2_equals_where_given(const Decider *decider, const Row *row, const Row *other,
						ColumnSet columns)
{
	foreach_column(c, columns)
	{
		if (!scd2_lacks(decider, row, c) &&
			!scd2_rows_equal(decider->format, row, other, ONLY(c)))
			return false;
	}
	return true;
}

/* Would the history look different with this row at the instant in hand? */
bool
scd2_changes_state(const Decider *decider, const Row *row)
{
	const VersionBuilder *versions = &decider->versions;
	const Instant *now = &decider->now;
	const Row *state = &now->event;

	if (state->kind == ROW_NONE)
	{
		if (versions->version.kind == ROW_NONE)
			return true;
		state = now->presence.kind == ROW_ABSENT   ? &now->presence
				: now->presence.kind == ROW_RETURN ? &versions->last_event
												   : &versions->version;

		/* A delete row during an absence changes what the later return brings back. */
		if (row->kind == ROW_DELETE && versions->last_event.kind == ROW_LIVE &&
			decider->next.presence.kind == ROW_RETURN &&
			decider->next.event.kind == ROW_NONE)
			return true;
	}
	return !scd2_same_state(decider->format, row, state);
}

/* Refuses a new row, and makes it ROW_NONE so that it is not counted. */
Verdict
scd2_refuse_row(Decider *decider, Row *row, ActionKind refusal)
{
	scd2_emit(decider->sink, (Action){refusal, row});
	row->kind = ROW_NONE;
	return VERDICT_NONE;
}

/* Returns the verdict, or VERDICT_NONE for a late row that on_late drops or refuses. */
Verdict
scd2_apply_on_late(Decider *decider, Row *row, Verdict verdict)
{
	LatePolicy policy = decider->spec->on_late;

	/* Such a row is neither remembered nor restated. */
	if (scd2_is_among_forgotten(decider, row))
	{
		if (verdict == VERDICT_QUIET && row->at < decider->entity->newest_event)
			return VERDICT_NONE;
		if (policy == LATE_RESTATE)
			policy = LATE_REJECT;
	}
	if (verdict != VERDICT_RESTATE || policy == LATE_RESTATE)
		return verdict;
	if (policy == LATE_IGNORE || policy == LATE_AT_LOAD)
		return VERDICT_NONE;
	return scd2_refuse_row(decider, row, ACTION_REFUSE_LATE);
}

/* Emits what goes with taking a row.  "leads" says that it is about to become the event. */
void
scd2_note_admitted(Decider *decider, Row *row, Verdict verdict, bool leads)
{
	const Instant *now = &decider->now;
	bool event_time = decider->history->event_time;

	if (leads && event_time && IS_MERGE(decider->spec->kind) && row->kind == ROW_DELETE &&
		now->event.kind == ROW_LIVE && now->version.kind == ROW_VERSION)
		scd2_emit(decider->sink, (Action){ACTION_COUNT_DISPLACED});
	if (event_time || verdict == VERDICT_CHANGE)
		scd2_emit(decider->sink, (Action){ACTION_SUPERSEDE, row});

	/*
	 * A row that the load has dated was set aside, if ever, under the time that it
	 * states.
	 */
	if (event_time && decider->stated_at != row->at)
	{
		Row as_stated = *row;

		as_stated.at = decider->stated_at == UNTIMED ? DT_NOBEGIN : decider->stated_at;
		scd2_emit(decider->sink, (Action){ACTION_SUPERSEDE, &as_stated});
	}
}
