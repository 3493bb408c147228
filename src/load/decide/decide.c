/*
 * decide.c
 *	  Walks an entity's new rows and its stored past together, in order of time.
 *
 * whole_rows.c or partial_rows.c settles which event holds at each instant.  This file
 * says how each new row counts and what must be remembered, and versions.c makes versions
 * of the result.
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

static void
init_instant(const RowFormat *format, Instant *instant)
{
	scd2_row_init(format, &instant->version);
	scd2_row_init(format, &instant->event);
	scd2_row_init(format, &instant->presence);
	scd2_row_list_init(&instant->outranked, format);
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
	scd2_row_list_init(&decider->outranked_input, format);
	if (format->history->is_partial)
		scd2_flow_init(&decider->flow, format);
	if (IS_PURGE(spec->kind))
		scd2_purge_init(&decider->purge, format);
	scd2_remains_init(&decider->remains, format);
	init_instant(format, &decider->now);
	init_instant(format, &decider->next);
	return decider;
}

static void
empty_instant(Instant *instant)
{
	instant->version.kind = instant->event.kind = instant->presence.kind = ROW_NONE;
	instant->outranked.count = 0;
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
	else if (is_first && (now->event.kind != ROW_NONE || now->presence.kind != ROW_NONE))
	{
		/*
		 * These rows lie before the first version fetched.  Old ones belong to the part
		 * of the past that stays as it is.  Others are left from versions deleted by hand.
		 */
		if (now->at < decider->since)
			empty_instant(now);
		scd2_forget_outranked(decider);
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
		if (starts_version && !has_presence && now->event.kind == ROW_LIVE &&
			scd2_can_imply(decider))
			scd2_builder_imply(&decider->versions, &now->event);
		else
			scd2_emit(decider->sink, (Action){ACTION_REMEMBER, &now->event});
	}
	if (has_presence && !scd2_is_remembered(&now->presence) &&
		(!starts_version || has_event || changes_presence))
		scd2_emit(decider->sink, (Action){ACTION_REMEMBER, &now->presence});
	foreach_row(row, now->outranked)
	{
		if (!scd2_is_remembered(row))
			scd2_emit(decider->sink, (Action){ACTION_REMEMBER, row});
	}
}

/* Counts the outranked new rows, which go the way of the one that outranks them. */
static Verdict
pass_over(Decider *decider)
{
	foreach_row(row, decider->outranked_input)
		scd2_emit(decider->sink,
				  (Action){ACTION_COUNT_ROW, row, .outcome = OUTCOME_UNCHANGED});
	return VERDICT_NONE;
}

static Verdict
admit(Decider *decider, Timing timing, bool in_window)
{
	Verdict verdict = timing == TIMING_REPEAT ? pass_over(decider)
					  : decider->history->is_partial
						  ? scd2_admit_partial_rows(decider, in_window)
						  : scd2_admit_whole_row(decider, in_window);

	if (decider->input.kind != ROW_NONE)
		decider->last_input = decider->input.at;
	return verdict;
}

/*
 * "changes_presence" says that this is the instant of the load's absence or return.  True
 * if the next new row has been dealt with.
 */
static bool
decide_instant(Decider *decider, bool has_input, bool changes_presence)
{
	const History *history = decider->history;
	Instant *now = &decider->now;
	bool in_window =
		now->at >= decider->spec->window_start && now->at < decider->spec->window_end;
	RowKind before = decider->versions.version.kind;
	Verdict verdict = VERDICT_NONE;
	bool starts_version = false;
	Timing timing;

	scd2_check_window_end(decider);
	expand_stored(decider);
	scd2_stand_in_for_purged(decider, in_window);
	if (has_input && decider->entity->listing.is_listed)
		scd2_restore_suppressed(decider);
	if (history->is_partial)
		scd2_flow_enter(decider, in_window);

	has_input = has_input && (timing = scd2_review_timing(decider)) != TIMING_MOVED;
	if (has_input)
		verdict = admit(decider, timing, in_window);
	else if (in_window)
		scd2_forget(decider, &now->event);

	scd2_review_presence(decider, in_window);
	scd2_check_first_version(decider, in_window);
	if (changes_presence)
		scd2_change_presence(decider);

	if (now->event.kind != ROW_NONE || now->presence.kind != ROW_NONE)
		starts_version =
			scd2_builder_place(&decider->versions, now,
							   history->is_partial ? scd2_flow_has_changed_event(decider)
												   : verdict != VERDICT_NONE);
	if (history->event_time)
		remember(decider, starts_version, changes_presence);
	if (has_input)
		decider->outcome = outcome_of(decider, verdict, starts_version, before);
	return has_input;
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
	decider->outranked_input.count = 0;
	for (Row *last = &decider->input; last->has_outranked;)
	{
		last = scd2_row_list_insert(&decider->outranked_input,
									decider->outranked_input.count);
		(void) decider->rows.next(decider->rows.arg, last);
	}
	scd2_date_input(decider);
	count_row(decider);
}

/* Gathers the stored rows of the next instant. */
static void
read_stored(Decider *decider)
{
	Instant *next = &decider->next;
	Row *row = &decider->past_ahead;

	empty_instant(next);
	next->at = row->kind == ROW_NONE ? DT_NOEND : row->at;
	while (row->kind != ROW_NONE && row->at == next->at)
	{
		Row *part = &next->version;

		if (row->kind == ROW_LIVE || row->kind == ROW_DELETE)
			part = &next->event;
		else if (row->kind == ROW_ABSENT || row->kind == ROW_RETURN)
			part = &next->presence;
		else if (row->kind == ROW_OUTRANKED)
			part = scd2_row_list_insert(&next->outranked, next->outranked.count);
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
		empty_instant(now);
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
 * "rows" has its new events in order of time, one for each instant, which partial
 * rows that it outranks may follow.  "past" has its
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
	scd2_purge_begin(&decider->purge);
	scd2_remains_begin(&decider->remains);
	if (decider->history->is_partial)
		scd2_flow_begin(decider);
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
		if (IS_PURGE(decider->spec->kind))
			scd2_purge_instant(decider);
		else if (decide_instant(decider, at == input_at, at == presence_at))
			read_input(decider);
		has_changed_presence |= at == presence_at;
		MemoryContextReset(decider->scratch);
	}

	count_row(decider);
	scd2_builder_end(&decider->versions);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(decider->scratch);
}
