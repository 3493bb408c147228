/*
 * decide.c
 *	  Decides what a load does to one entity.  Every way in comes through here.
 *
 * It walks the entity's new rows and its stored past together, in order of
 * time, and settles which event holds at each instant, how each row counts,
 * and what must be remembered.  timeline.c makes versions of the result.  It
 * runs no SQL and holds a fixed number of rows, however long the past.
 *
 * Sync time is the special case in which all rows of a load share an instant,
 * none is late, and nothing is remembered.
 *
 * In event time every event is known, in one of two ways.  The start of a
 * version implies an event with that version's values, or for a tombstone an
 * absence.  Whatever is not so implied is remembered in the events table, and
 * at an instant that has such a row nothing is implied.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "load/load.h"

struct Decider
{
	Load *load;
	const Layout *layout;
	const History *history;
	MemoryContext scratch; /* reset after each instant */
	ColumnSet missing;	   /* columns that keep their previous value */
	bool implies_rank;	   /* a version keeps the order_by values of its first event */

	/* For the current entity. */
	const Entity *entity;
	TimestampTz since;
	Timeline timeline;
	Row input;		/* the next new row */
	Instant now;	/* the instant in hand */
	Instant next;	/* the next stored one */
	bool confirmed; /* this load has repeated an event of the stored version in effect */
	TimestampTz last_input;
	bool may_return; /* the last new row was live, and is counted as last_outcome */
	Outcome last_outcome;
};

/* What a new row does at its instant. */
typedef enum Verdict
{
	VERDICT_NONE,	/* it is not taken */
	VERDICT_QUIET,	/* it is taken, and the state is as it was */
	VERDICT_FILL,	/* it repeats an event, with values for new columns */
	VERDICT_CHANGE, /* it changes the state */
	VERDICT_RESTATE /* it does so in the past */
} Verdict;

static void
init_instant(const Layout *layout, Instant *instant)
{
	scd2_row_init(layout, &instant->version);
	scd2_row_init(layout, &instant->mark);
	scd2_row_init(layout, &instant->event);
}

Decider *
scd2_decider(Load *load)
{
	Decider *decider = palloc0(sizeof(Decider));
	const History *history = load->history;

	decider->load = load;
	decider->layout = &load->layout;
	decider->history = history;
	decider->scratch =
		AllocSetContextCreate(load->context, "scd2 decide", ALLOCSET_DEFAULT_SIZES);

	decider->implies_rank = true;
	for (int c = 0; c < history->ncolumns; c++)
	{
		bool ranks = history->event_time && scd2_is_member(history->order, c);

		if (!scd2_provides(load, c) && !ranks)
			scd2_add_member(&decider->missing, c);
		if (ranks && history->columns[c].role == COLUMN_OVERWRITE)
			decider->implies_rank = false;
	}

	scd2_timeline_init(&decider->timeline, load);
	scd2_row_init(decider->layout, &decider->input);
	init_instant(decider->layout, &decider->now);
	init_instant(decider->layout, &decider->next);
	return decider;
}

static bool
is_remembered(const Row *row)
{
	return row->kind != ROW_NONE && OidIsValid(row->table);
}

static void
forget(Decider *decider, Row *row)
{
	if (is_remembered(row))
		scd2_emit(decider->load, ACTION_FORGET, row);
	row->kind = ROW_NONE;
}

/* Makes an event or a mark, not yet remembered, at the instant in hand. */
static void
derive(Decider *decider, Row *row, const Row *model, RowKind kind)
{
	scd2_row_copy(decider->layout, row, model);
	row->kind = kind;
	row->at = decider->now.at;
	row->table = InvalidOid;
}

/* Spells out the stored event or mark of the instant in hand. */
static void
recall_instant(Decider *decider)
{
	Timeline *timeline = &decider->timeline;
	Instant *now = &decider->now;
	const Row *version = &now->version;
	bool is_first = timeline->stored.kind == ROW_NONE;

	if (version->kind != ROW_NONE)
	{
		scd2_timeline_enter(timeline, version);
		decider->confirmed = false;
	}
	else if (is_first)
		now->event.kind = now->mark.kind = ROW_NONE; /* older than what was fetched */

	if (now->event.kind == ROW_LIVE)
	{
		scd2_row_take(&now->event, &timeline->cover, decider->history->tracked);
		scd2_row_own(decider->layout, &now->event);
	}
	if (version->kind == ROW_NONE || now->event.kind != ROW_NONE)
		return;

	if (now->mark.kind == ROW_NONE)
	{
		if (version->kind == ROW_VERSION)
			derive(decider, &now->event, version, ROW_LIVE);
		else if (is_first && now->at >= decider->since)
			derive(decider, &now->event, version,
				   ROW_DELETE); /* nothing to be absent from */
		else
			derive(decider, &now->mark, version, ROW_ABSENT);
	}

	/* The event behind a mark was not fetched, but the version has its values. */
	if (is_first && now->mark.kind != ROW_NONE && timeline->last_event.kind == ROW_NONE)
	{
		derive(decider, &timeline->last_event, version, ROW_LIVE);
		timeline->last_event.at = DT_NOBEGIN;
	}
}

/* Was the stored version written before the history had this column? */
static bool
predates(const Decider *decider, int c)
{
	const Column *column = &decider->history->columns[c];
	const Row *stored = &decider->timeline.stored;

	/* An ignored column may differ in any repeat, so only its first load fills it. */
	return stored->nulls[c] && stored->recorded_at < column->added_at &&
		   (column->role != COLUMN_IGNORED ||
			column->added_at == decider->load->run.start);
}

/*
 * If the row repeats the stored event but for columns that came later, gives
 * their values to the version, and returns true.  Once an earlier event of the
 * version has been repeated, those values are settled, and the row starts a
 * version of its own.
 */
static bool
fill_in(Decider *decider, const Row *row)
{
	Timeline *timeline = &decider->timeline;
	ColumnSet filled = {0};

	if (decider->history->settings.added_columns == NIL || row->kind != ROW_LIVE ||
		decider->now.event.kind != ROW_LIVE)
		return false;

	for (int c = 0; c < decider->layout->ncolumns; c++)
	{
		if (scd2_rows_equal(decider->layout, row, &decider->now.event,
							(ColumnSet){1, &c}))
			continue;
		if (predates(decider, c))
			scd2_add_member(&filled, c);
		else if (decider->history->columns[c].role == COLUMN_TRACKED)
			return false;
	}
	if (filled.count == 0)
		return false;

	if (!decider->confirmed && !timeline->pending &&
		timeline->version.at == timeline->stored.at)
	{
		scd2_row_take(&timeline->version, row, filled);
		scd2_row_own(decider->layout, &timeline->version);
	}
	scd2_row_take(&timeline->cover, row, filled);
	scd2_row_own(decider->layout, &timeline->cover);
	return true;
}

/* Would the history look different with this row at the instant in hand? */
static bool
changes_state(const Decider *decider, const Row *row)
{
	const Timeline *timeline = &decider->timeline;
	const Instant *now = &decider->now;
	const Row *state = &now->event;

	if (state->kind == ROW_NONE)
	{
		if (timeline->version.kind == ROW_NONE)
			return true;
		state = now->mark.kind == ROW_ABSENT   ? &now->mark
				: now->mark.kind == ROW_RETURN ? &timeline->last_event
											   : &timeline->version;

		/* A delete during an absence leaves nothing to return to. */
		if (row->kind == ROW_DELETE && timeline->last_event.kind == ROW_LIVE &&
			decider->next.mark.kind == ROW_RETURN && decider->next.event.kind == ROW_NONE)
			return true;
	}
	return !scd2_same_state(decider->layout, row, state);
}

static Verdict
judge(Decider *decider, const Row *row, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;
	bool is_past = history->event_time && row->at < decider->entity->newest;
	int rank = 1;
	bool changes;

	if (event->kind != ROW_NONE)
		rank = history->event_time
				   ? scd2_rows_compare(decider->layout, row, event, history->order)
				   : 0;
	if (rank < 0 && !in_window)
		return VERDICT_NONE;

	changes = changes_state(decider, row);
	if (rank == 0)
	{
		bool fills = history->event_time && fill_in(decider, row);

		decider->confirmed = true;
		if (fills)
			return VERDICT_FILL;

		/* Only the newest row's overwrite values show. */
		if (!changes &&
			(row->kind == ROW_DELETE || (is_past && !in_window) ||
			 scd2_rows_equal(decider->layout, row, event, history->overwrite)))
			return VERDICT_NONE;
		if (history->event_time && (changes || !is_past))
			return VERDICT_RESTATE;
	}
	if (!changes)
		return VERDICT_QUIET;
	return is_past ? VERDICT_RESTATE : VERDICT_CHANGE;
}

static void
count_input(Decider *decider, Outcome outcome)
{
	scd2_count(decider->load, &decider->input, outcome);
	decider->may_return = decider->input.kind == ROW_LIVE;
	decider->last_outcome = outcome;
}

/* Lets the next new row take the instant in hand, if it may.  If not, it is counted. */
static Verdict
admit(Decider *decider, bool in_window)
{
	Load *load = decider->load;
	Instant *now = &decider->now;
	Row *row = &decider->input;
	const Row *previous =
		now->event.kind == ROW_LIVE ? &now->event : &decider->timeline.version;
	Verdict verdict;

	if (decider->missing.count > 0 && previous->kind != ROW_NONE)
	{
		scd2_row_take(row, previous, decider->missing);
		scd2_row_own(decider->layout, row);
	}

	verdict = judge(decider, row, in_window);
	if (verdict == VERDICT_RESTATE && load->on_late != LATE_RESTATE)
	{
		scd2_refuse_late(load, row, decider->entity->newest);
		decider->may_return = false;
		return VERDICT_NONE;
	}

	decider->last_input = row->at;
	if (verdict == VERDICT_NONE)
	{
		count_input(decider, OUTCOME_UNCHANGED);
		return verdict;
	}

	forget(decider, &now->event);
	derive(decider, &now->event, row, row->kind);
	if (scd2_has_old_rejects(load->rejects) &&
		(decider->history->event_time || verdict == VERDICT_CHANGE))
		scd2_emit(load, ACTION_SUPERSEDE, &now->event);
	return verdict;
}

/* "before" is the kind of the version that was in effect until this instant. */
static Outcome
outcome_of(const Decider *decider, Verdict verdict, bool is_boundary, RowKind before)
{
	bool is_new_version = is_boundary && decider->now.version.kind == ROW_NONE;

	if (verdict == VERDICT_QUIET || (verdict == VERDICT_FILL && !is_new_version))
		return OUTCOME_UNCHANGED;
	if (verdict != VERDICT_CHANGE || !is_new_version)
		return OUTCOME_RESTATED;
	if (decider->input.kind == ROW_DELETE)
		return OUTCOME_DELETED;
	if (before == ROW_NONE)
		return OUTCOME_INSERTED;
	return before == ROW_TOMBSTONE ? OUTCOME_REVIVED : OUTCOME_CHANGED;
}

/* A complete load lacks the entity.  This cancels a return at the same instant. */
static void
mark_absence(Decider *decider)
{
	Instant *now = &decider->now;
	const Row *version = &decider->timeline.version;
	bool is_live = version->kind == ROW_VERSION;

	if (now->mark.kind == ROW_ABSENT ||
		(!is_live && now->mark.kind == ROW_NONE && now->event.kind == ROW_NONE))
		return;

	forget(decider, &now->mark);
	forget(decider, &now->event); /* only when a load in sync time is corrected */
	if (is_live)
		derive(decider, &now->mark, version, ROW_ABSENT);
	decider->load->run.counts[OUTCOME_DELETED]++;
	decider->load->absent_entities++;
}

/* A complete load has the entity again, by a row older than its absence. */
static void
mark_return(Decider *decider)
{
	int64 *counts = decider->load->run.counts;
	Instant *now = &decider->now;
	const Row *version = &decider->timeline.version;
	bool is_absent = version->kind == ROW_TOMBSTONE;

	if (decider->timeline.last_event.kind != ROW_LIVE || now->mark.kind == ROW_RETURN ||
		(!is_absent && now->mark.kind == ROW_NONE))
		return;

	forget(decider, &now->mark);
	if (is_absent)
		derive(decider, &now->mark, version, ROW_RETURN);

	/* The row is counted once, and this is the most that it did. */
	counts[decider->last_outcome]--;
	counts[is_absent ? OUTCOME_REVIVED : OUTCOME_RESTATED]++;
}

/* Stores what the resulting versions do not imply. */
static void
remember(Decider *decider, bool is_boundary, bool is_new, bool has_new_mark)
{
	Instant *now = &decider->now;
	bool has_mark = now->mark.kind != ROW_NONE;
	bool has_event = now->event.kind != ROW_NONE;

	if (has_event && !is_remembered(&now->event) &&
		(!is_boundary || has_mark || now->event.kind == ROW_DELETE ||
		 (is_new && !decider->implies_rank)))
		scd2_emit(decider->load, ACTION_REMEMBER, &now->event);
	if (has_mark && !is_remembered(&now->mark) &&
		(!is_boundary || has_event || has_new_mark))
		scd2_emit(decider->load, ACTION_REMEMBER, &now->mark);
}

/* "marks" says that this is the instant of a complete load's absence or return. */
static void
decide_instant(Decider *decider, bool has_input, bool marks)
{
	Load *load = decider->load;
	Timeline *timeline = &decider->timeline;
	Instant *now = &decider->now;
	bool in_window = now->at >= load->window_start && now->at < load->window_end;
	RowKind before = timeline->version.kind;
	Verdict verdict = VERDICT_NONE;
	bool is_boundary;

	recall_instant(decider);

	/* Nor does a mark outlive the events that it took its values from. */
	if (in_window || timeline->last_event.kind == ROW_NONE)
	{
		if (in_window || now->event.kind == ROW_NONE)
			forget(decider, &now->mark);
		if (in_window && !has_input)
			forget(decider, &now->event);
	}

	if (has_input)
		verdict = admit(decider, in_window);
	if (marks && decider->entity->absent)
		mark_absence(decider);
	else if (marks)
		mark_return(decider);
	if (now->event.kind == ROW_NONE && now->mark.kind == ROW_NONE)
		return;

	is_boundary = scd2_timeline_place(timeline, now, verdict != VERDICT_NONE);
	if (verdict != VERDICT_NONE)
		count_input(decider, outcome_of(decider, verdict, is_boundary, before));
	if (decider->history->event_time)
		remember(decider, is_boundary, verdict != VERDICT_NONE, marks);
}

/* In sync time a version starts at "at", or just after the one before. */
static TimestampTz
sync_instant(const Load *load, const Row *open)
{
	if (open->kind == ROW_NONE || open->at < load->run.at ||
		(open->at == load->run.at && load->correcting))
		return load->run.at;
	return open->at + 1;
}

/* When a complete load marks this entity; DT_NOEND if not, or if rows are to come. */
static TimestampTz
mark_instant(const Decider *decider)
{
	const Entity *entity = decider->entity;
	const Load *load = decider->load;

	if (!load->complete || decider->input.kind != ROW_NONE)
		return DT_NOEND;
	if (!decider->history->event_time)
		return entity->absent ? decider->since : DT_NOEND;
	if (!entity->absent && !(decider->may_return && entity->open.kind == ROW_TOMBSTONE))
		return DT_NOEND;
	return Max(load->run.at, Max(entity->newest, decider->last_input) + 1);
}

static void
read_input(Decider *decider)
{
	if (scd2_batch_next_row(decider->load->batch, &decider->input) &&
		!decider->history->event_time)
		decider->input.at = decider->since;
}

/* Makes "at" the instant in hand, with whatever is stored for it. */
static void
move_to(Decider *decider, TimestampTz at)
{
	Instant *now = &decider->now;

	if (decider->next.at == at)
	{
		Instant spare = *now;

		*now = decider->next;
		decider->next = spare;
		scd2_stored_next(decider->load->stored, &decider->next);
	}
	else
		now->version.kind = now->mark.kind = now->event.kind = ROW_NONE;
	now->at = at;
}

/* The batch and the stored rows must both stand at this entity. */
void
scd2_decide(Decider *decider, const Entity *entity)
{
	Load *load = decider->load;
	MemoryContext caller = MemoryContextSwitchTo(decider->scratch);
	bool has_marked = false;

	decider->entity = entity;
	decider->since = load->is_merge && !decider->history->event_time
						 ? sync_instant(load, &entity->open)
						 : entity->since;
	decider->last_input = DT_NOBEGIN;
	decider->may_return = false;
	scd2_timeline_begin(&decider->timeline, entity);
	scd2_batch_recall(load->batch, entity);
	scd2_stored_next(load->stored, &decider->next);
	read_input(decider);

	for (;;)
	{
		TimestampTz input_at =
			decider->input.kind == ROW_NONE ? DT_NOEND : decider->input.at;
		TimestampTz mark_at = has_marked ? DT_NOEND : mark_instant(decider);
		TimestampTz at = Min(Min(input_at, mark_at), decider->next.at);

		if (at == DT_NOEND)
			break;

		CHECK_FOR_INTERRUPTS();
		move_to(decider, at);
		decide_instant(decider, at == input_at, at == mark_at);
		has_marked |= at == mark_at;
		if (at == input_at)
			read_input(decider);
		MemoryContextReset(decider->scratch);
	}

	scd2_timeline_end(&decider->timeline);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(decider->scratch);
}
