/*
 * cutoffs.c
 *	  Keeps every later load of a purged history from going by what is no longer there.
 *
 * The rule for a new row has two parts:
 *
 * Before both Cutoffs.versions and its entity's first version, it is dropped.
 *
 * Before Cutoffs.events, it is never restated, because a forgotten event may have undone
 * its change.  A window is exempt, since its rows are all the events that it has.
 *
 * A window or a rewind may reach before a cut-off.  It is refused at the first entity
 * whose versions would then depend on purged rows.
 *
 * An entity's events may all be gone, where its first version starts with a presence
 * change.  VersionBuilder.last_event is then a stand-in, whose time is DT_NOBEGIN.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Sets up the remains, which can then serve any number of entities. */
void
scd2_remains_init(Remains *remains, const RowFormat *format)
{
	Cutoffs cutoffs = format->history->cutoffs;

	remains->is_purged = Max(cutoffs.versions, cutoffs.events) != DT_NOBEGIN;
	if (!remains->is_purged)
		return;
	scd2_row_init(format, &remains->dropped);
	scd2_row_init(format, &remains->last_stored);
}

/* Starts an entity, before its first instant. */
void
scd2_remains_begin(Remains *remains)
{
	remains->dropped.kind = remains->last_stored.kind = ROW_NONE;
	remains->is_blank = remains->has_passed_window = false;
}

/*
 * Are the new rows of the instant in hand older than both the cut-off and their known
 * entity's first version?  The past starts with the version in effect before any new row,
 * so if none has been entered yet, there is none.
 */
bool
scd2_is_before_purge(const Decider *decider)
{
	return decider->input.at < decider->history->cutoffs.versions &&
		   decider->entity->open.kind != ROW_NONE &&
		   decider->versions.stored.kind == ROW_NONE;
}

static void
take_given(Decider *decider, const Row *row)
{
	foreach_column(c, decider->format->all)
	{
		if (!scd2_lacks(decider, row, c))
			scd2_row_take(&decider->remains.dropped, row, ONLY(c));
	}
}

/* Notes the values of such rows, in case they bring their entity back from an absence. */
void
scd2_drop_purged_input(Decider *decider)
{
	Row *dropped = &decider->remains.dropped;

	if (decider->spec->absence == ABSENCE_NONE ||
		decider->entity->open.kind != ROW_TOMBSTONE)
		return;
	if (dropped->kind == ROW_NONE)
		scd2_row_clear(decider->format, dropped, ROW_LIVE);
	foreach_row(row, decider->outranked_input)
		take_given(decider, row);
	if (decider->input.kind == ROW_LIVE)
		take_given(decider, &decider->input);
	scd2_row_own(decider->format, dropped);
}

/* May events that a purge has forgotten follow this new row? */
bool
scd2_is_among_forgotten(const Decider *decider, const Row *row)
{
	return row->at < decider->history->cutoffs.events &&
		   decider->spec->kind != LOAD_WINDOW;
}

/*
 * Would two partial events hand the same tracked and overwrite values on?  True for
 * whole ones.
 */
bool
scd2_same_outflow(const Decider *decider, const Row *a, const Row *b)
{
	foreach_column(c, decider->history->omittable)
	{
		if (decider->history->columns[c].use != COLUMN_IGNORED &&
			!scd2_rows_equal(decider->format, a, b, ONLY(c)))
			return false;
	}
	return true;
}

/* Has the window left the entity otherwise than a forgotten event would find it? */
static bool
window_ends_otherwise(const Decider *decider)
{
	const VersionBuilder *versions = &decider->versions;
	const Row *stored = &decider->remains.last_stored;

	if (versions->version.kind == ROW_NONE ||
		!scd2_same_state(decider->format, &versions->stored_filled, &versions->version))
		return true;
	return stored->kind != ROW_NONE &&
		   (stored->kind != versions->last_event.kind ||
			!scd2_same_outflow(decider, stored, &decider->flow.values));
}

/*
 * Before the stored rows of the first instant after a window are taken in: refuses a
 * change that outlasts the window, if forgotten events may have come next.
 */
void
scd2_check_window_end(Decider *decider)
{
	const Instant *now = &decider->now;
	TimestampTz end = decider->spec->window_end;
	bool follows_at_once = now->at == end && !decider->history->is_partial;

	if (end >= decider->history->cutoffs.events || now->at < end ||
		decider->remains.has_passed_window)
		return;
	decider->remains.has_passed_window = true;
	if (decider->versions.stored.kind == ROW_NONE ||
		decider->entity->newest_event <= end ||
		(follows_at_once && now->presence.kind == ROW_NONE))
		return;
	if (window_ends_otherwise(decider))
		scd2_emit(decider->sink,
				  (Action){ACTION_LACK_EVENTS, .old = &decider->versions.stored});
}

/* Does the first version fetched start at the instant in hand, and by the cut-off? */
static bool
is_at_first_version(const Decider *decider)
{
	return decider->now.version.kind != ROW_NONE && !decider->versions.has_previous &&
		   decider->now.at <= decider->history->cutoffs.versions;
}

static void
stand_in(Decider *decider, const Row *values)
{
	Row *event = &decider->versions.last_event;

	scd2_derive(decider, event, values, ROW_LIVE);
	event->at = DT_NOBEGIN;
}

/*
 * The tombstone has only its key, so a return takes its values from the dropped rows.  A
 * delete row that comes again needs those that the tombstone cannot do without.
 */
static void
enter_blank_tombstone(Decider *decider)
{
	Remains *remains = &decider->remains;
	const Instant *next = &decider->next;
	Row *input = &decider->input;

	remains->is_blank = decider->now.event.kind == ROW_NONE;
	if (remains->is_blank && remains->dropped.kind != ROW_NONE)
		stand_in(decider, &remains->dropped);

	/* The version that a return has brought back has them too, for a late partial row. */
	if (remains->is_blank && decider->history->is_partial &&
		next->version.kind == ROW_VERSION && next->presence.kind == ROW_RETURN &&
		next->event.kind == ROW_NONE)
		scd2_derive(decider, &decider->flow.values, &next->version, ROW_LIVE);

	if (input->kind != ROW_DELETE || input->at != decider->now.at)
		return;
	foreach_column(c, decider->format->required)
	{
		if (input->nulls[c])
			scd2_row_take(input, &decider->now.version, ONLY(c));
	}
	scd2_row_own(decider->format, input);
}

/*
 * A stored return brings back purged values, which only its version still has.  That is
 * not so if a window has removed an event before it.
 */
static void
enter_first_return(Decider *decider)
{
	const Row *version = &decider->now.version;

	if (version->kind != ROW_VERSION || decider->remains.last_stored.kind != ROW_NONE)
		scd2_emit(decider->sink,
				  (Action){ACTION_LACK_VERSIONS, .old = &decider->versions.stored});
	decider->remains.is_blank = false;
	stand_in(decider, version);
	if (decider->history->is_partial)
		scd2_derive(decider, &decider->flow.values, version, ROW_LIVE);
}

/*
 * A window is about to remove the partial rows of the instant in hand.  What has flowed
 * into their event may have come from purged rows, and goes on flowing.
 */
static void
keep_inflow(Decider *decider)
{
	const Instant *now = &decider->now;
	Flow *flow = &decider->flow;

	if (now->event.kind != ROW_LIVE)
	{
		if (is_at_first_version(decider) && flow->values.kind == ROW_NONE)
			scd2_derive(decider, &flow->values, &now->version, ROW_LIVE);
		return;
	}
	foreach_column(c, decider->history->omittable)
	{
		if (!flow->is_moved[c] && scd2_flow_source(now, c) == NULL)
			scd2_row_take(&flow->values, &now->event, ONLY(c));
	}
	flow->values.kind = ROW_LIVE;
	scd2_row_own(decider->format, &flow->values);
}

/*
 * Once the stored rows of the instant in hand have been taken in: supplies the values
 * that would have come from purged events.
 */
void
scd2_stand_in_for_purged(Decider *decider, bool in_window)
{
	Remains *remains = &decider->remains;
	const Instant *now = &decider->now;

	if (!remains->is_purged)
		return;
	if (is_at_first_version(decider) && now->version.kind == ROW_TOMBSTONE)
		enter_blank_tombstone(decider);
	if (remains->is_blank && now->presence.kind == ROW_RETURN &&
		now->event.kind == ROW_NONE && decider->versions.last_event.at == DT_NOBEGIN &&
		!(in_window && decider->spec->kind == LOAD_REWIND))
		enter_first_return(decider);

	if (in_window && decider->history->is_partial)
		keep_inflow(decider);
	if (now->event.kind != ROW_NONE && decider->spec->kind == LOAD_WINDOW)
		scd2_row_copy(decider->format, &remains->last_stored, &now->event);
}

/*
 * Once the instant in hand is settled: refuses a window that has left nothing at the
 * start of the first version.  The purged version before it would have to take its place.
 * A rewind from -infinity would have removed that one too.
 */
void
scd2_check_first_version(Decider *decider, bool in_window)
{
	const Instant *now = &decider->now;

	if (decider->spec->kind == LOAD_REWIND && decider->spec->window_start == MIN_TIMESTAMP)
		return;
	if (in_window && is_at_first_version(decider) && now->event.kind == ROW_NONE &&
		now->presence.kind == ROW_NONE)
		scd2_emit(decider->sink, (Action){ACTION_LACK_VERSIONS, .old = &now->version});
}
