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
	const RowFormat *format;
	const History *history;
	MemoryContext scratch; /* reset after each instant */
	ColumnSet missing;	   /* columns that keep their previous value */

	ColumnSet compared; /* the tracked columns that the source has */

	/* For the current entity. */
	const Entity *entity;
	TimestampTz since;
	Timeline timeline;
	Row input;		/* the next new row */
	Instant now;	/* the instant in hand */
	bool *unknown;	/* its stored event has no value of its own in this column */
	Instant next;	/* the next stored one */
	bool confirmed; /* this load had a row within the stored version in effect */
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
init_instant(const RowFormat *format, Instant *instant)
{
	scd2_row_init(format, &instant->version);
	scd2_row_init(format, &instant->mark);
	scd2_row_init(format, &instant->event);
}

Decider *
scd2_decider(Load *load)
{
	Decider *decider = palloc0(sizeof(Decider));
	const History *history = load->history;

	decider->load = load;
	decider->format = &load->format;
	decider->history = history;
	decider->scratch =
		AllocSetContextCreate(load->context, "scd2 decide", ALLOCSET_DEFAULT_SIZES);

	for (int c = 0; c < history->ncolumns; c++)
	{
		if (!scd2_provides(load, c))
			scd2_add_member(&decider->missing, c);
		else if (history->columns[c].use == COLUMN_TRACKED)
			scd2_add_member(&decider->compared, c);
	}
	decider->unknown = palloc0(sizeof(bool) * history->ncolumns);

	scd2_timeline_init(&decider->timeline, load);
	scd2_row_init(decider->format, &decider->input);
	init_instant(decider->format, &decider->now);
	init_instant(decider->format, &decider->next);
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
	scd2_row_copy(decider->format, row, model);
	row->kind = kind;
	row->at = decider->now.at;
	row->table = InvalidOid;
}

/* Was the stored version in effect written before the history had this column? */
static bool
predates(const Decider *decider, int c)
{
	return decider->timeline.stored.recorded_at < decider->history->columns[c].added_at;
}

/* A column that a stored event never knew cannot set it apart from the version before. */
static void
inherit_new_columns(Decider *decider)
{
	Timeline *timeline = &decider->timeline;
	Row *event = &decider->now.event;
	ColumnSet inherited = {0};

	foreach_column(c, decider->history->tracked)
	{
		if (decider->unknown[c] && predates(decider, c))
			scd2_add_member(&inherited, c);
		else if (!scd2_rows_equal(decider->format, event, &timeline->version, ONLY(c)))
			return;
	}
	scd2_row_take(event, &timeline->version, inherited);
	scd2_row_take(&timeline->cover, &timeline->version, inherited);
	scd2_row_own(decider->format, &timeline->cover);
}

/*
 * A remembered event leaves out tracked values that its version has.  Those it
 * does have count, as after a column began to be tracked, but not in the part
 * of the past that this load leaves alone.
 */
static void
complete_event(Decider *decider)
{
	Row *event = &decider->now.event;

	memcpy(decider->unknown, event->nulls, sizeof(bool) * decider->format->ncolumns);
	foreach_column(c, decider->history->tracked)
	{
		if (event->nulls[c] || event->at < decider->since)
			scd2_row_take(event, &decider->timeline.cover, ONLY(c));
	}
	scd2_row_own(decider->format, event);

	if (decider->history->settings.added_columns != NIL &&
		decider->timeline.version.kind == ROW_VERSION && event->at >= decider->since)
	{
		inherit_new_columns(decider);
		scd2_row_own(decider->format, event);
	}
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
	{
		/* Older than the versions fetched, or left over from some deleted by hand. */
		if (now->at < decider->since)
			now->event.kind = now->mark.kind = ROW_NONE;
		forget(decider, &now->event);
		forget(decider, &now->mark);
	}

	if (version->kind != ROW_NONE && now->event.kind == ROW_NONE &&
		now->mark.kind == ROW_NONE)
	{
		if (version->kind == ROW_VERSION)
			derive(decider, &now->event, version, ROW_LIVE);
		else if (is_first && now->at >= decider->since)
			derive(decider, &now->event, version, ROW_DELETE); /* absent from nothing */
		else
			derive(decider, &now->mark, version, ROW_ABSENT);
	}

	if (now->event.kind == ROW_LIVE)
		complete_event(decider);
	else if (is_first && now->event.kind == ROW_NONE && now->mark.kind != ROW_NONE &&
			 timeline->last_event.kind == ROW_NONE)
	{
		/* The event behind this mark was not fetched, but the version has its values. */
		derive(decider, &timeline->last_event, version, ROW_LIVE);
		timeline->last_event.at = DT_NOBEGIN;
	}
}

/* May a repeat of the stored event bring a value for this column? */
static bool
is_fillable(const Decider *decider, int c)
{
	const Column *column = &decider->history->columns[c];

	if (!decider->unknown[c] || column->added_at == DT_NOBEGIN)
		return false;

	/* An ignored column may differ in any repeat, so only its first load fills it. */
	if (column->use == COLUMN_IGNORED && column->added_at != decider->load->run.start)
		return false;

	/* Otherwise the event was loaded with the column, and its null is a value. */
	return predates(decider, c) || !decider->timeline.stored.nulls[c];
}

/*
 * A value for a new column goes to the whole version, if that is older than the
 * column, and no earlier event of it has had a say.  Otherwise it holds from
 * this event on.
 */
static void
spread(Decider *decider, const Row *row, int c)
{
	Timeline *timeline = &decider->timeline;

	if (!decider->confirmed && !timeline->pending &&
		timeline->version.at == timeline->stored.at && timeline->cover.nulls[c] &&
		predates(decider, c))
	{
		scd2_row_take(&timeline->version, row, ONLY(c));
		scd2_row_own(decider->format, &timeline->version);
	}
	scd2_row_take(&timeline->cover, row, ONLY(c));
	scd2_row_own(decider->format, &timeline->cover);
}

/* True if the row repeats the stored event, but has values for columns added since. */
static bool
fill_in(Decider *decider, const Row *row)
{
	const Row *event = &decider->now.event;
	ColumnSet filled = {0};

	if (decider->history->settings.added_columns == NIL || row->kind != ROW_LIVE ||
		event->kind != ROW_LIVE)
		return false;

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		if (is_fillable(decider, c) && scd2_provides(decider->load, c))
		{
			/* A null is news too, if the event had come to show another's value. */
			if (!row->nulls[c] || !event->nulls[c])
				scd2_add_member(&filled, c);
		}
		else if (decider->history->columns[c].use == COLUMN_TRACKED &&
				 !scd2_rows_equal(decider->format, row, event, ONLY(c)))
			return false;
	}

	foreach_column(c, filled)
		spread(decider, row, c);
	return filled.count > 0;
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
	return !scd2_same_state(decider->format, row, state);
}

/* Of a row in the same state as its event: does it bring nothing else either? */
static bool
is_repeat(const Decider *decider, const Row *row, bool is_past, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;

	if (row->kind == ROW_DELETE)
		return true;

	/* A correction is meant for every column. */
	if (in_window || !history->event_time)
		return scd2_rows_equal(decider->format, row, event, decider->format->all);

	/* Only the newest row's overwrite values show. */
	return is_past || scd2_rows_equal(decider->format, row, event, history->overwrite);
}

static Verdict
judge(Decider *decider, const Row *row, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;
	bool is_past = history->event_time && row->at < decider->entity->newest;
	int rank = 1;
	bool fills;
	bool changes;

	if (event->kind != ROW_NONE)
		rank = history->event_time ? scd2_compare_rank(decider->format, row, event) : 0;
	if (rank < 0 && !in_window)
		return VERDICT_NONE;

	fills = rank == 0 && history->event_time && fill_in(decider, row);
	decider->confirmed = true;
	if (fills)
		return VERDICT_FILL;

	changes = changes_state(decider, row);
	if (rank == 0 && !changes && is_repeat(decider, row, is_past, in_window))
		return VERDICT_NONE;
	if (rank == 0 && history->event_time && (changes || !in_window))
		return VERDICT_RESTATE;
	if (!changes)
		return VERDICT_QUIET;
	return is_past ? VERDICT_RESTATE : VERDICT_CHANGE;
}

/* Gives the columns that the source lacks their previous values. */
static void
carry_over(Decider *decider, Row *row)
{
	const Row *from = &decider->now.event;
	const Row *next = &decider->next.version;

	if (from->kind != ROW_LIVE)
		from = &decider->timeline.version;

	/*
	 * They are not compared, so they cannot keep a first version from starting
	 * earlier.
	 */
	if (from->kind == ROW_NONE && next->kind == ROW_VERSION && row->kind == ROW_LIVE &&
		scd2_rows_equal(decider->format, row, next, decider->compared))
		from = next;

	if (from->kind != ROW_NONE)
	{
		scd2_row_take(row, from, decider->missing);
		scd2_row_own(decider->format, row);
	}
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
	Verdict verdict;

	if (decider->missing.count > 0)
		carry_over(decider, row);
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
remember(Decider *decider, bool is_boundary, bool has_new_mark)
{
	Instant *now = &decider->now;
	bool has_mark = now->mark.kind != ROW_NONE;
	bool has_event = now->event.kind != ROW_NONE;

	if (has_event && !is_remembered(&now->event))
	{
		if (is_boundary && !has_mark && now->event.kind == ROW_LIVE)
			scd2_timeline_imply(&decider->timeline, &now->event);
		else
			scd2_emit(decider->load, ACTION_REMEMBER, &now->event);
	}
	if (has_mark && !is_remembered(&now->mark) &&
		(!is_boundary || has_event || has_new_mark))
		scd2_emit(decider->load, ACTION_REMEMBER, &now->mark);
}

/* A transaction takes back an absence of its own as soon as the entity is there again. */
static bool
withdraws_absence(const Decider *decider)
{
	const Entity *entity = decider->entity;

	return entity->owns_open && !entity->absent && decider->load->marks &&
		   decider->now.at == entity->open.at && decider->now.mark.kind == ROW_ABSENT;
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

	if (has_input)
		verdict = admit(decider, in_window);
	else if (in_window)
		forget(decider, &now->event);

	/* A mark does not outlive the events that it takes its values from. */
	if ((in_window && load->forgets_marks) || withdraws_absence(decider) ||
		(timeline->last_event.kind == ROW_NONE && now->event.kind == ROW_NONE))
		forget(decider, &now->mark);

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
		remember(decider, is_boundary, marks);
}

/* In sync time a version starts at "at", or just after the one before. */
static TimestampTz
sync_instant(const Load *load, const Entity *entity)
{
	const Row *open = &entity->open;

	if (entity->owns_open)
		return open->at;
	if (open->kind == ROW_NONE || open->at < load->run.at ||
		(open->at == load->run.at && load->correcting))
		return load->run.at;
	return open->at + 1;
}

/* An older transaction that writes last must still have the last word. */
static TimestampTz
earliest_mark(const Load *load, const Entity *entity)
{
	TimestampTz latest;

	if (!load->by_transaction || entity->open.kind == ROW_NONE)
		return load->run.at;
	latest = Max(entity->open.at, entity->marked);
	if (entity->owns_open && latest == entity->open.at)
		return Max(load->run.at, latest);
	return Max(load->run.at, latest + 1);
}

/* When to mark this entity absent or back; DT_NOEND if not, or if rows are to come. */
static TimestampTz
mark_instant(const Decider *decider)
{
	const Entity *entity = decider->entity;
	const Load *load = decider->load;
	TimestampTz earliest;

	if (!load->marks || decider->input.kind != ROW_NONE)
		return DT_NOEND;
	if (!decider->history->event_time)
		return entity->absent ? decider->since : DT_NOEND;
	if (!entity->absent && !(decider->may_return && entity->open.kind == ROW_TOMBSTONE))
		return DT_NOEND;
	earliest = earliest_mark(load, entity);
	return Max(earliest, Max(entity->newest, decider->last_input) + 1);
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
	load->entity = entity->serial;
	decider->since = load->is_merge && !decider->history->event_time
						 ? sync_instant(load, entity)
						 : entity->since;
	decider->last_input = DT_NOBEGIN;
	decider->may_return = false;
	scd2_timeline_begin(&decider->timeline, entity);
	if (!scd2_batch_recall(load->batch, entity) && entity->open.kind == ROW_VERSION)
		load->live_entities++;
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
