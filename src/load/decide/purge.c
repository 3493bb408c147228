/*
 * purge.c
 *	  Says what a purge removes of an entity's stored past, one instant at a time.
 *
 * A purge has no new rows and moves no version, so it needs no VersionBuilder.  Its
 * cut-off is the end of its window.  cutoffs.c deals with the loads that come after it.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Sets up a purge's state, which can then serve any number of entities. */
void
scd2_purge_init(Purge *purge, const RowFormat *format)
{
	scd2_row_init(format, &purge->version);
	scd2_row_init(format, &purge->held);
	scd2_row_init(format, &purge->trial);
}

/* Starts an entity, before its first instant. */
void
scd2_purge_begin(Purge *purge)
{
	purge->version.kind = purge->held.kind = ROW_NONE;
	purge->has_removed = false;
}

static void
purge_row(Decider *decider, Row *row)
{
	if (row->kind == ROW_NONE)
		return;
	scd2_emit(decider->sink, (Action){ACTION_COUNT_PURGED});
	scd2_forget(decider, row);
}

/* Forgets all that is remembered of the instant in hand. */
static void
purge_remembered(Decider *decider)
{
	Instant *now = &decider->now;

	purge_row(decider, &now->event);
	purge_row(decider, &now->presence);
	foreach_row(row, now->outranked)
		purge_row(decider, row);
}

/* Gives "values" the columns that the outranked rows of the instant in hand carry. */
static void
take_outranked(const Decider *decider, Row *values)
{
	foreach_row(row, decider->now.outranked)
	{
		foreach_column(c, decider->history->omittable)
		{
			if (scd2_row_carries(row, c))
				scd2_row_take(values, row, ONLY(c));
		}
	}
}

/*
 * Leaves the tombstone that starts now with only its key, and with the columns that
 * cannot be null.  Purge.held becomes what is left of it.
 */
static void
blank_tombstone(Decider *decider)
{
	const RowFormat *format = decider->format;
	Instant *now = &decider->now;
	Row *blank = &decider->purge.held;

	scd2_row_copy(format, blank, &now->version);
	foreach_column(c, format->all)
		blank->nulls[c] |= decider->history->columns[c].use != COLUMN_KEY &&
						   !scd2_is_member(format->required, c);
	if (!scd2_rows_equal(format, &now->version, blank, format->all))
		scd2_emit(decider->sink, (Action){ACTION_REWRITE, blank, &now->version});

	/* A first tombstone would imply a delete row, after which no return is possible. */
	if (decider->history->event_time && decider->purge.has_removed &&
		now->event.kind == ROW_NONE && now->presence.kind == ROW_NONE)
	{
		scd2_derive(decider, &now->presence, blank, ROW_ABSENT);
		scd2_emit(decider->sink, (Action){ACTION_REMEMBER, &now->presence});
	}
}

/*
 * A delete row within that tombstone may hold the purged values too.  It keeps what marks
 * and ranks it, and what the partial rows that remain have given.
 */
static void
blank_delete_row(Decider *decider)
{
	const RowFormat *format = decider->format;
	const History *history = decider->history;
	Purge *purge = &decider->purge;
	Row *event = &decider->now.event;

	take_outranked(decider, &purge->held);
	scd2_row_own(format, &purge->held);
	if (event->kind != ROW_DELETE)
		return;

	scd2_row_borrow(format, &purge->trial, event);
	foreach_column(c, format->all)
	{
		if (c != history->effective && c != history->deleted &&
			!scd2_is_member(history->order, c))
			scd2_row_take(&purge->trial, &purge->held, ONLY(c));
	}
	if (scd2_rows_equal(format, event, &purge->trial, format->all))
		return;
	scd2_release(decider, event);
	scd2_emit(decider->sink, (Action){ACTION_REMEMBER, &purge->trial});
}

/* An event borrows its version's values, so each goes or stays with that version. */
static void
purge_versions(Decider *decider, TimestampTz cutoff)
{
	Purge *purge = &decider->purge;
	const Row *version = &purge->version;
	bool starts_version = decider->now.version.kind != ROW_NONE;

	if (version->kind == ROW_NONE || version->until <= cutoff)
	{
		if (starts_version)
			scd2_emit(decider->sink, (Action){ACTION_REMOVE, .old = version});
		purge->has_removed |= starts_version;
		purge_remembered(decider);
	}
	else if (version->kind == ROW_TOMBSTONE && version->at <= cutoff)
	{
		if (starts_version)
			blank_tombstone(decider);
		blank_delete_row(decider);
	}
}

/* Works out Purge.trial.  A remembered live event has its version's tracked values. */
static void
try_instant(Decider *decider)
{
	const RowFormat *format = decider->format;
	const Instant *now = &decider->now;
	Purge *purge = &decider->purge;
	Row *trial = &purge->trial;

	if (now->event.kind != ROW_NONE)
	{
		scd2_row_borrow(format, trial, &now->event);
		if (trial->kind == ROW_LIVE)
			scd2_row_take(trial, &purge->version, decider->history->tracked);
	}
	else if (now->version.kind == ROW_VERSION && now->presence.kind == ROW_NONE)
	{
		scd2_row_borrow(format, trial, &now->version);
		trial->kind = ROW_LIVE;
	}
	else
	{
		scd2_row_borrow(format, trial, &purge->held);
		take_outranked(decider, trial);
	}
}

/* Is the instant in hand the first of its version to know an added column? */
static bool
learns_added_column(Decider *decider)
{
	Row *version = &decider->purge.version;
	bool learns = false;

	foreach_column(c, decider->history->added)
	{
		if (version->unknown[c] && scd2_flow_source(&decider->now, c) != NULL)
		{
			version->unknown[c] = false;
			learns = true;
		}
	}
	return learns;
}

/*
 * Does the instant in hand only repeat the state?  A partial row must repeat the tracked
 * and overwrite values that flow, too, or it would be late if it came again.
 */
static bool
changes_nothing(const Decider *decider)
{
	const Instant *now = &decider->now;
	const Purge *purge = &decider->purge;

	return now->version.kind == ROW_NONE && now->presence.kind == ROW_NONE &&
		   purge->held.kind != ROW_NONE && purge->trial.kind == purge->held.kind &&
		   scd2_same_outflow(decider, &purge->trial, &purge->held);
}

/*
 * Is the instant in hand the last to have untracked values that a later load may need?  A
 * version shows the overwrite values of its last event, and a partial row takes any that
 * it omits from the event before.
 */
static bool
hands_values_on(const Decider *decider, TimestampTz cutoff)
{
	const History *history = decider->history;
	const Purge *purge = &decider->purge;
	const Instant *next = &decider->next;
	bool is_followed = next->at < cutoff && next->presence.kind == ROW_NONE;
	bool is_followed_in_version =
		is_followed && next->version.kind == ROW_NONE && next->event.kind == ROW_LIVE;

	if (decider->now.event.kind == ROW_LIVE && !is_followed_in_version &&
		!scd2_rows_equal(decider->format, &purge->trial, &purge->held, history->overwrite))
		return true;
	return !(is_followed &&
			 (next->event.kind != ROW_NONE || next->version.kind == ROW_VERSION ||
			  decider->now.event.kind == ROW_NONE)) &&
		   !scd2_rows_equal(decider->format, &purge->trial, &purge->held,
							history->omittable);
}

static void
purge_events(Decider *decider, TimestampTz cutoff)
{
	Purge *purge = &decider->purge;

	if (decider->now.at >= Min(cutoff, decider->entity->newest_event) ||
		purge->version.kind == ROW_NONE)
		return;
	try_instant(decider);
	if (!learns_added_column(decider) && changes_nothing(decider) &&
		!hands_values_on(decider, cutoff))
		purge_remembered(decider);
	else if (purge->trial.kind != ROW_NONE)
	{
		scd2_row_borrow(decider->format, &purge->held, &purge->trial);
		scd2_row_own(decider->format, &purge->held);
	}
}

/* Takes in what is stored for the instant in hand, and emits what the purge does to it. */
void
scd2_purge_instant(Decider *decider)
{
	if (decider->now.version.kind != ROW_NONE)
		scd2_row_copy(decider->format, &decider->purge.version, &decider->now.version);
	if (decider->spec->kind == LOAD_PURGE)
		purge_versions(decider, decider->spec->window_end);
	else
		purge_events(decider, decider->spec->window_end);
}
