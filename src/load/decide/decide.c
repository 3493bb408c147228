/*
 * decide.c
 *	  Walks an entity's new rows and its stored past together, in order of time.
 *
 * It settles which event holds at each instant, how each new row counts, and what must
 * be remembered.  versions.c makes versions of the result.
 *
 * Sync time is the special case in which all rows of a load share an instant, none is
 * late, and nothing is remembered.
 *
 * In event time every event is known, in one of two ways.  The start of a version implies
 * an event with that version's values, or for a tombstone an absence.  Whatever is not so
 * implied is remembered in the events table, and at an instant that has such a row
 * nothing is implied.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "load/decide/state.h"

/* What a new row does at its instant. */
typedef enum Verdict
{
	VERDICT_NONE,	/* it is not taken */
	VERDICT_QUIET,	/* it is taken, and the state is as it was */
	VERDICT_FILL,	/* it repeats an event, with values for added columns */
	VERDICT_CHANGE, /* it changes the state */
	VERDICT_RESTATE /* it does so in the past */
} Verdict;

static void
init_instant(const RowFormat *format, Instant *instant)
{
	scd2_row_init(format, &instant->version);
	scd2_row_init(format, &instant->event);
	scd2_row_init(format, &instant->presence);
}

/*
 * Makes a decider for a load's entities.  "missing" has the columns that the new rows
 * lack, which keep their previous values, or get their "defaults" if they have none.
 */
Decider *
scd2_decider_begin(const RowFormat *format, const LoadSpec *spec, ColumnSet missing,
				   RowFiller defaults, ActionSink sink)
{
	Decider *decider = palloc0(sizeof(Decider));

	decider->format = format;
	decider->history = format->history;
	decider->spec = spec;
	decider->sink = sink;
	decider->defaults = defaults;
	decider->may_lack = missing.count > 0 || format->history->added.count > 0;
	decider->is_missing = palloc0(sizeof(bool) * format->ncolumns);
	foreach_column(c, missing)
		decider->is_missing[c] = true;
	decider->scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 decide",
											 ALLOCSET_DEFAULT_SIZES);

	scd2_builder_init(&decider->versions, format, spec, sink);
	scd2_row_init(format, &decider->past_ahead);
	scd2_row_init(format, &decider->input);
	scd2_row_init(format, &decider->uncounted);
	init_instant(format, &decider->now);
	init_instant(format, &decider->next);
	return decider;
}

/* Makes the stored event or presence change of the instant in hand explicit. */
static void
expand_stored(Decider *decider)
{
	VersionBuilder *versions = &decider->versions;
	Instant *now = &decider->now;
	const Row *version = &now->version;
	bool is_first = versions->stored.kind == ROW_NONE;

	if (version->kind != ROW_NONE)
	{
		scd2_builder_enter_stored(versions, version);
		decider->has_row_in_version = false;
	}
	else if (is_first)
	{
		/*
		 * These rows lie before the first version fetched.  Old ones belong to the part
		 * of the past that stays as it is.  Others are left from versions deleted by hand.
		 */
		if (now->at < decider->since)
			now->event.kind = now->presence.kind = ROW_NONE;
		scd2_forget(decider, &now->event);
		scd2_forget(decider, &now->presence);
	}

	/* If an entity's first version is a tombstone, it came from a delete row. */
	if (version->kind != ROW_NONE && now->event.kind == ROW_NONE &&
		now->presence.kind == ROW_NONE)
	{
		if (version->kind == ROW_VERSION)
			scd2_derive(decider, &now->event, version, ROW_LIVE);
		else if (is_first && now->at >= decider->since)
			scd2_derive(decider, &now->event, version, ROW_DELETE);
		else
			scd2_derive(decider, &now->presence, version, ROW_ABSENT);
	}

	if (now->event.kind == ROW_LIVE)
		scd2_complete_event(decider);
	else if (is_first && now->event.kind == ROW_NONE && now->presence.kind != ROW_NONE &&
			 versions->last_event.kind == ROW_NONE)
	{
		/* The event before this presence change was not fetched, but has these values. */
		scd2_derive(decider, &versions->last_event, version, ROW_LIVE);
		versions->last_event.at = DT_NOBEGIN;
	}
}

/* Would the history look different with this row at the instant in hand? */
static bool
changes_state(const Decider *decider, const Row *row)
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

/* Given a row with the state of its stored event: would storing it change nothing? */
static bool
is_repeat(const Decider *decider, const Row *row, bool is_before_newest, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;

	if (row->kind == ROW_DELETE)
		return true;

	/* A load that corrects another replaces every column, the ignored ones too. */
	if (in_window || !history->event_time)
		return scd2_rows_equal(decider->format, row, event, decider->format->all);

	/* The overwrite columns show only the newest row's values. */
	return is_before_newest ||
		   scd2_rows_equal(decider->format, row, event, history->overwrite);
}

static Verdict
judge(Decider *decider, const Row *row, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;
	bool is_before_newest =
		history->event_time && row->at < decider->entity->newest_event;
	int rank = 1;
	bool fills;
	bool changes;

	if (event->kind != ROW_NONE)
		rank = history->event_time ? scd2_compare_rank(decider->format, row, event) : 0;
	if (rank < 0 && !in_window)
		return VERDICT_NONE;

	fills = rank == 0 && history->event_time && scd2_fill_added_columns(decider, row);
	decider->has_row_in_version = true;
	if (fills)
		return VERDICT_FILL;

	changes = changes_state(decider, row);
	if (rank == 0 && !changes && is_repeat(decider, row, is_before_newest, in_window))
		return VERDICT_NONE;
	if (rank == 0 && history->event_time && (changes || !in_window))
		return VERDICT_RESTATE;
	if (!changes)
		return VERDICT_QUIET;
	return is_before_newest ? VERDICT_RESTATE : VERDICT_CHANGE;
}

/* Is the row without a value of its own for this column?  A reject may predate one. */
static bool
lacks(const Decider *decider, const Row *row, int c)
{
	return row->unknown[c] || decider->is_missing[c];
}

static bool
equals_where_given(const Decider *decider, const Row *row, const Row *version)
{
	foreach_column(c, decider->history->tracked)
	{
		if (!lacks(decider, row, c) &&
			!scd2_rows_equal(decider->format, row, version, ONLY(c)))
			return false;
	}
	return true;
}

/* Gives the columns that the row lacks their previous values, known or not, or defaults. */
static void
carry_over(Decider *decider, Row *row)
{
	const Row *from = &decider->now.event;
	const Row *next = &decider->next.version;
	bool has_taken = false;

	if (from->kind != ROW_LIVE)
		from = &decider->versions.version;

	/*
	 * A row before the first version takes that version's values, if it equals it in the
	 * other columns.  The version then starts earlier, as it would with the whole row.
	 */
	if (from->kind == ROW_NONE && next->kind == ROW_VERSION && row->kind == ROW_LIVE &&
		equals_where_given(decider, row, next))
		from = next;
	if (from->kind == ROW_NONE && decider->defaults.fill != NULL)
		decider->defaults.fill(decider->defaults.arg, row);

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		if (!lacks(decider, row, c))
			continue;
		if (from->kind != ROW_NONE)
		{
			scd2_row_take(row, from, ONLY(c));
			scd2_row_take_unknown(row, from, ONLY(c));
			has_taken = true;
		}
		else if (decider->history->columns[c].is_added)
			row->unknown[c] |=
				scd2_implies_unknown(decider->history, row, NO_VERSION_ID, c);
	}
	if (has_taken)
		scd2_row_own(decider->format, row);
}

/* Refuses the next new row, and makes it ROW_NONE so that it is not counted. */
static Verdict
refuse(Decider *decider, ActionKind refusal)
{
	scd2_emit(decider->sink, (Action){refusal, &decider->input});
	decider->input.kind = ROW_NONE;
	return VERDICT_NONE;
}

/* Lets the next new row take the instant in hand, if it may. */
static Verdict
admit(Decider *decider, bool in_window)
{
	Instant *now = &decider->now;
	Row *row = &decider->input;
	Verdict verdict;

	if (decider->may_lack)
		carry_over(decider, row);

	/* A tombstone has the delete row's values only if no version comes before it. */
	if ((row->kind == ROW_LIVE || decider->versions.version.kind == ROW_NONE) &&
		scd2_row_forbidden_null(decider->format, row, (ColumnSet){0}) != NO_COLUMN)
		return refuse(decider, ACTION_REFUSE_NULL);

	verdict = judge(decider, row, in_window);
	if (verdict == VERDICT_RESTATE && decider->spec->on_late != LATE_RESTATE)
		return refuse(decider, ACTION_REFUSE_LATE);

	decider->last_input = row->at;
	if (verdict == VERDICT_NONE)
		return verdict;

	if (decider->history->event_time && IS_MERGE(decider->spec->kind) &&
		row->kind == ROW_DELETE && now->event.kind == ROW_LIVE &&
		now->version.kind == ROW_VERSION)
		scd2_emit(decider->sink, (Action){ACTION_COUNT_DISPLACED});

	scd2_forget(decider, &now->event);
	scd2_derive(decider, &now->event, row, row->kind);
	if (row->kind == ROW_LIVE)
		scd2_inherit_unknown(decider);
	if (decider->history->event_time || verdict == VERDICT_CHANGE)
		scd2_emit(decider->sink, (Action){ACTION_SUPERSEDE, &now->event});
	return verdict;
}

/* "before" is the kind of the version that was in effect until this instant. */
static Outcome
outcome_of(const Decider *decider, Verdict verdict, bool starts_version, RowKind before)
{
	bool is_new_version = starts_version && decider->now.version.kind == ROW_NONE;

	if (verdict == VERDICT_NONE || verdict == VERDICT_QUIET ||
		(verdict == VERDICT_FILL && !is_new_version))
		return OUTCOME_UNCHANGED;
	if (verdict != VERDICT_CHANGE || !is_new_version)
		return OUTCOME_RESTATED;
	if (decider->input.kind == ROW_DELETE)
		return OUTCOME_DELETED;
	if (before == ROW_NONE)
		return OUTCOME_INSERTED;
	return before == ROW_TOMBSTONE ? OUTCOME_REVIVED : OUTCOME_CHANGED;
}

/* Remembers what the resulting versions do not imply of the instant in hand. */
static void
remember(Decider *decider, bool starts_version, bool changes_presence)
{
	Instant *now = &decider->now;
	bool has_presence = now->presence.kind != ROW_NONE;
	bool has_event = now->event.kind != ROW_NONE;

	if (has_event && !scd2_is_remembered(&now->event))
	{
		if (starts_version && !has_presence && now->event.kind == ROW_LIVE)
			scd2_builder_imply(&decider->versions, &now->event);
		else
			scd2_emit(decider->sink, (Action){ACTION_REMEMBER, &now->event});
	}
	if (has_presence && !scd2_is_remembered(&now->presence) &&
		(!starts_version || has_event || changes_presence))
		scd2_emit(decider->sink, (Action){ACTION_REMEMBER, &now->presence});
}

/* "changes_presence" says that this is the instant of the load's absence or return. */
static void
decide_instant(Decider *decider, bool has_input, bool changes_presence)
{
	Instant *now = &decider->now;
	bool in_window =
		now->at >= decider->spec->window_start && now->at < decider->spec->window_end;
	RowKind before = decider->versions.version.kind;
	Verdict verdict = VERDICT_NONE;
	bool starts_version = false;

	expand_stored(decider);
	if (has_input)
		verdict = admit(decider, in_window);
	else if (in_window)
		scd2_forget(decider, &now->event);

	scd2_review_presence(decider, in_window);
	if (changes_presence)
		scd2_change_presence(decider);

	if (now->event.kind != ROW_NONE || now->presence.kind != ROW_NONE)
	{
		starts_version =
			scd2_builder_place(&decider->versions, now, verdict != VERDICT_NONE);
		if (decider->history->event_time)
			remember(decider, starts_version, changes_presence);
	}
	if (has_input)
		decider->outcome = outcome_of(decider, verdict, starts_version, before);
}

static void
count_row(Decider *decider)
{
	if (decider->uncounted.kind != ROW_NONE)
		scd2_emit(decider->sink, (Action){ACTION_COUNT_ROW, &decider->uncounted,
										  .outcome = decider->outcome});
	decider->uncounted.kind = ROW_NONE;
}

/*
 * Reads the next new row, and counts the one before.  The entity's last row stays
 * uncounted for now, because a return may change its outcome.
 */
static void
read_input(Decider *decider)
{
	Row spare = decider->uncounted;

	decider->uncounted = decider->input;
	decider->input = spare;
	if (!decider->rows.next(decider->rows.arg, &decider->input))
		return;
	if (!decider->history->event_time)
		decider->input.at = decider->since;
	count_row(decider);
}

/* Gathers the stored rows of the next instant. */
static void
read_stored(Decider *decider)
{
	Instant *next = &decider->next;
	Row *row = &decider->past_ahead;

	next->version.kind = next->event.kind = next->presence.kind = ROW_NONE;
	next->at = row->kind == ROW_NONE ? DT_NOEND : row->at;
	while (row->kind != ROW_NONE && row->at == next->at)
	{
		Row *part = &next->version;

		if (row->kind == ROW_LIVE || row->kind == ROW_DELETE)
			part = &next->event;
		else if (row->kind == ROW_ABSENT || row->kind == ROW_RETURN)
			part = &next->presence;
		scd2_row_copy(decider->format, part, row);
		if (part == &next->version)
		{
			foreach_column(c, decider->history->added)
				part->unknown[c] =
					scd2_implies_unknown(decider->history, part, part->id, c);
		}
		(void) decider->past.next(decider->past.arg, row);
	}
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
		read_stored(decider);
	}
	else
		now->version.kind = now->event.kind = now->presence.kind = ROW_NONE;
	now->at = at;
}

/*
 * In sync time a version starts at the load's instant, or just after the open version if
 * that is no earlier.  Where the load may replace the open version, it takes its start.
 */
static TimestampTz
sync_instant(const LoadSpec *spec, const Entity *entity)
{
	const Row *open = &entity->open;

	if (entity->owns_open)
		return open->at;
	if (open->kind == ROW_NONE || open->at < spec->at ||
		(open->at == spec->at && spec->replaces == REPLACE_SAME_START))
		return spec->at;
	return open->at + 1;
}

/*
 * Decides one entity, and puts the actions into the sink.
 *
 * "rows" has its new events in order of time, one for each instant.  "past" has its
 * stored versions and remembered rows in order of time, from at least the version in
 * effect just before Entity.since.  The entity has been summarized from that past.
 */
void
scd2_decide(Decider *decider, const Entity *entity, RowStream rows, RowStream past)
{
	MemoryContext caller = MemoryContextSwitchTo(decider->scratch);
	bool has_changed_presence = false;

	decider->entity = entity;
	decider->rows = rows;
	decider->past = past;
	decider->since = IS_MERGE(decider->spec->kind) && !decider->history->event_time
						 ? sync_instant(decider->spec, entity)
						 : entity->since;
	decider->last_input = DT_NOBEGIN;
	scd2_builder_begin(&decider->versions, entity);
	(void) past.next(past.arg, &decider->past_ahead);
	read_stored(decider);
	read_input(decider);

	for (;;)
	{
		TimestampTz input_at =
			decider->input.kind == ROW_NONE ? DT_NOEND : decider->input.at;
		TimestampTz presence_at =
			has_changed_presence ? DT_NOEND : scd2_presence_instant(decider);
		TimestampTz at = Min(Min(input_at, presence_at), decider->next.at);

		if (at == DT_NOEND)
			break;

		CHECK_FOR_INTERRUPTS();
		move_to(decider, at);
		decide_instant(decider, at == input_at, at == presence_at);
		has_changed_presence |= at == presence_at;
		if (at == input_at)
			read_input(decider);
		MemoryContextReset(decider->scratch);
	}

	count_row(decider);
	scd2_builder_end(&decider->versions);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(decider->scratch);
}
