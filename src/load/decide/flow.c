/*
 * flow.c
 *	  Carries values from each partial event to the next.
 *
 * At an instant, a column is carried by its event, by one of its outranked rows, or by
 * none.  In the last case the value of the instant before holds.  An event is stored
 * with the values that result, and with the list of those that it carries itself.
 *
 * A stored event takes another value only where this load has given or removed the row
 * that the value comes from.  So the past before Decider.since never changes, nor does a
 * value that was put into the history by other means.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Sets up the flow, which can then serve any number of entities. */
void
scd2_flow_init(Flow *flow, const RowFormat *format)
{
	scd2_row_init(format, &flow->values);
	scd2_row_init(format, &flow->stored);
	scd2_row_init(format, &flow->trial);
	flow->is_moved = palloc(sizeof(bool) * format->ncolumns);
	flow->is_sealed = palloc(sizeof(bool) * format->ncolumns);
	flow->won.members = palloc(sizeof(int) * format->ncolumns);
}

/* Starts an entity, before its first instant. */
void
scd2_flow_begin(Decider *decider)
{
	scd2_row_clear(decider->format, &decider->flow.values, ROW_NONE);
	memset(decider->flow.is_moved, false, sizeof(bool) * decider->format->ncolumns);
}

/* The row of an instant that carries this column, or NULL. */
const Row *
scd2_flow_source(const Instant *instant, int c)
{
	if (instant->event.kind != ROW_NONE && scd2_row_carries(&instant->event, c))
		return &instant->event;
	foreach_row(row, instant->outranked)
	{
		if (scd2_row_carries(row, c))
			return row;
	}
	return NULL;
}

/*
 * A delete row that was stored whole has values that mean nothing now.  It gets those
 * that flow through it, and if there are none, those of its tombstone.
 */
static void
empty_whole_delete(Decider *decider)
{
	ColumnSet omittable = decider->history->omittable;
	const Row *values = &decider->flow.values;
	Row *event = &decider->now.event;
	bool is_whole = false;

	foreach_column(c, omittable)
	{
		is_whole |= !event->unknown[c];
		event->unknown[c] = true;
	}
	if (!is_whole)
		return;
	scd2_row_take(event, values->kind != ROW_NONE ? values : &decider->versions.stored,
				  omittable);
	scd2_row_own(decider->format, event);
}

static void
remove_stored(Decider *decider)
{
	foreach_column(c, decider->history->omittable)
		decider->flow.is_moved[c] |= scd2_flow_source(&decider->now, c) != NULL;
	scd2_forget(decider, &decider->now.event);
	scd2_forget_outranked(decider);
}

static void
pass_through_stored(Decider *decider)
{
	Flow *flow = &decider->flow;
	Row *event = &decider->now.event;
	bool has_changed = false;

	foreach_column(c, decider->history->omittable)
	{
		const Row *source = scd2_flow_source(&decider->now, c);

		flow->is_moved[c] &= source == NULL;
		if (event->kind == ROW_NONE)
			scd2_row_take(&flow->values, source != NULL ? source : &flow->values,
						  ONLY(c));
		else if (!flow->is_moved[c])
			scd2_row_take(&flow->values, event, ONLY(c));
		else
			has_changed |=
				!scd2_rows_equal(decider->format, event, &flow->values, ONLY(c));
	}
	flow->values.kind = ROW_LIVE;
	scd2_row_own(decider->format, &flow->values);

	if (!has_changed)
		return;
	scd2_release(decider, event);
	scd2_row_take(event, &flow->values, decider->history->omittable);
	scd2_row_own(decider->format, event);
}

/*
 * Takes in what is stored for the instant in hand, and gives its event the values that
 * now flow into it.  In a window it removes the stored rows instead.
 */
void
scd2_flow_enter(Decider *decider, bool in_window)
{
	Flow *flow = &decider->flow;
	Instant *now = &decider->now;

	memset(flow->is_sealed, false, sizeof(bool) * decider->format->ncolumns);
	flow->has_leader = false;
	flow->stored.kind = ROW_NONE;
	if (now->event.kind == ROW_DELETE)
		empty_whole_delete(decider);
	if (now->event.kind != ROW_NONE)
		scd2_row_copy(decider->format, &flow->stored, &now->event);

	/* In sync time the past may start with a tombstone, which has the values before it. */
	if (flow->values.kind == ROW_NONE && now->event.kind == ROW_NONE &&
		now->version.kind != ROW_NONE && !decider->versions.has_previous && !in_window)
		scd2_derive(decider, &flow->values, &now->version, ROW_LIVE);

	if (in_window)
		remove_stored(decider);
	else if (now->event.kind != ROW_NONE || now->outranked.count > 0)
		pass_through_stored(decider);

	/* An event may have a value that its version lacks, from before that was tracked. */
	if (now->event.kind == ROW_LIVE && now->at < decider->since &&
		!scd2_same_state(decider->format, &now->event, &decider->versions.stored))
	{
		scd2_row_take(&now->event, &decider->versions.stored, decider->history->tracked);
		scd2_row_own(decider->format, &now->event);
		scd2_row_copy(decider->format, &flow->stored, &now->event);
	}
}

/* Keeps a row among the outranked ones, as the source of just these columns. */
static void
add_outranked(Decider *decider, const Row *row, const bool *unknown)
{
	RowList *outranked = &decider->now.outranked;
	Row *added = scd2_row_list_insert(outranked, outranked->count);

	scd2_row_borrow(decider->format, added, row);
	foreach_column(c, decider->history->omittable)
	{
		added->unknown[c] = unknown[c];
		added->nulls[c] |= unknown[c];
	}
	added->kind = ROW_OUTRANKED;
	added->table = InvalidOid;
	scd2_row_own(decider->format, added);
}

static void
drop_empty_outranked(Decider *decider)
{
	RowList *outranked = &decider->now.outranked;

	for (int i = outranked->count - 1; i >= 0; i--)
	{
		bool carries = false;

		foreach_column(c, decider->history->omittable)
			carries |= scd2_row_carries(outranked->rows[i], c);
		if (!carries)
			scd2_row_list_delete(outranked, i);
	}
}

/*
 * Makes a new row the source of the columns Flow.won at the instant in hand, and its
 * event if it "leads".  Flow.trial has the values that result.
 */
void
scd2_flow_take(Decider *decider, const Row *row, bool leads)
{
	ColumnSet omittable = decider->history->omittable;
	Flow *flow = &decider->flow;
	Instant *now = &decider->now;
	Row *trial = &flow->trial;

	scd2_row_take(&flow->values, trial, omittable);
	flow->values.kind = ROW_LIVE;
	scd2_row_own(decider->format, &flow->values);

	/* An instant's rows are stored anew together, which keeps their places distinct. */
	scd2_release(decider, &now->event);
	foreach_row(outranked, now->outranked)
		scd2_release(decider, outranked);

	foreach_column(c, omittable)
		trial->unknown[c] = true;
	foreach_column(c, flow->won)
	{
		trial->unknown[c] = false;
		flow->is_moved[c] = now->event.unknown[c] = true;
		foreach_row(outranked, now->outranked)
			outranked->unknown[c] = outranked->nulls[c] = true;
	}

	if (!leads)
		add_outranked(decider, row, trial->unknown);
	else
	{
		if (now->event.kind == ROW_LIVE)
			add_outranked(decider, &now->event, now->event.unknown);
		scd2_row_borrow(decider->format, &now->event, row);
		scd2_row_take_unknown(&now->event, trial, omittable);
		now->event.table = InvalidOid;
	}
	drop_empty_outranked(decider);

	if (now->event.kind == ROW_NONE)
		return;
	scd2_row_take(&now->event, &flow->values, omittable);
	scd2_row_own(decider->format, &now->event);
}

/* Is the event of the instant in hand a new one, or has it other values than it had? */
bool
scd2_flow_has_changed_event(const Decider *decider)
{
	const Row *event = &decider->now.event;
	const Row *stored = &decider->flow.stored;

	return event->kind != ROW_NONE &&
		   (event->kind != stored->kind ||
			!scd2_rows_equal(decider->format, event, stored, decider->format->all));
}

/*
 * Could a version stand for the live event in hand?  It would say that the event carries
 * every column, except for added ones, which versions.c checks.
 */
bool
scd2_can_imply(const Decider *decider)
{
	foreach_column(c, decider->history->omittable)
	{
		if (decider->now.event.unknown[c] && !decider->history->columns[c].is_added)
			return false;
	}
	return decider->now.outranked.count == 0;
}
