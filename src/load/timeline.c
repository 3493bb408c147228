/*
 * timeline.c
 *	  Folds an entity's events into versions, and matches those to the stored ones.
 *
 * decide.c says what holds at each instant, in order of time.  A run of equal
 * states is one version.  It takes the id of a stored version that it overlaps
 * and equals; failing that, of one that it corrects at the same start.  What
 * differs between the two then becomes an action, and a stored version whose id
 * nobody took is removed.
 *
 * Ids pass on in order of time, so no update moves a version to a start that
 * another still holds.
 */
#include "postgres.h"

#include "access/xact.h"

#include "load/load.h"

void
scd2_timeline_init(Timeline *timeline, Load *load)
{
	timeline->load = load;
	scd2_row_init(&load->format, &timeline->stored);
	scd2_row_init(&load->format, &timeline->cover);
	scd2_row_init(&load->format, &timeline->version);
	scd2_row_init(&load->format, &timeline->founder);
	scd2_row_init(&load->format, &timeline->claim);
	scd2_row_init(&load->format, &timeline->last_event);
}

void
scd2_timeline_begin(Timeline *timeline, const Entity *entity)
{
	timeline->entity = entity;
	timeline->emitted = timeline->load->emitted;
	timeline->pending = false;
	timeline->stored.kind = timeline->cover.kind = ROW_NONE;
	timeline->version.kind = timeline->claim.kind = timeline->last_event.kind = ROW_NONE;
}

static void
drop_pending(Timeline *timeline)
{
	if (timeline->pending)
		scd2_emit(timeline->load, ACTION_REMOVE, &timeline->stored);
	timeline->pending = false;
}

/* Passes the start of a stored version. */
void
scd2_timeline_enter(Timeline *timeline, const Row *stored)
{
	const RowFormat *format = &timeline->load->format;

	drop_pending(timeline);
	timeline->follows = timeline->stored.kind != ROW_NONE;
	timeline->has_twin =
		timeline->follows && scd2_same_state(format, &timeline->stored, stored);
	timeline->pending = true;
	scd2_row_copy(format, &timeline->stored, stored);
	scd2_row_copy(format, &timeline->cover, stored);
}

static void
overwrite_from(Timeline *timeline, const Row *row)
{
	const RowFormat *format = &timeline->load->format;

	if (format->history->overwrite.count == 0 || timeline->version.kind != ROW_VERSION ||
		scd2_row_is_deleted(row))
		return;
	scd2_row_take(&timeline->version, row, format->history->overwrite);
	scd2_row_own(format, &timeline->version);
}

/*
 * A transaction knows the versions that it may correct by their xmin and by its
 * start in _recorded_at.  Those that it only overwrites have the first as well.
 */
static TimestampTz
recording_time(const Timeline *timeline)
{
	const Load *load = timeline->load;
	bool is_own = timeline->claim.kind == ROW_NONE ||
				  (timeline->entity->owns_open && timeline->claim.until == DT_NOEND);

	if (load->by_transaction && is_own &&
		!(load->history->event_time && timeline->is_renewed))
		return GetCurrentTransactionStartTimestamp();
	return load->run.start;
}

/* As when another transaction that began in the same microsecond wrote it. */
static bool
would_pass_for_own(const Timeline *timeline)
{
	return timeline->load->by_transaction &&
		   timeline->claim.recorded_at == GetCurrentTransactionStartTimestamp() &&
		   timeline->version.recorded_at != timeline->claim.recorded_at;
}

/*
 * A writer with an older snapshot must notice any change to the entity.  A
 * trigger logs no run to tell it, so it leaves its trace on the open version.
 */
static bool
must_touch(const Timeline *timeline)
{
	return timeline->load->is_trigger && timeline->version.until == DT_NOEND &&
		   timeline->load->emitted > timeline->emitted;
}

static void
finish_version(Timeline *timeline, TimestampTz until)
{
	Load *load = timeline->load;
	Row *version = &timeline->version;
	const Row *claim = &timeline->claim;

	if (version->kind == ROW_NONE)
		return;

	/*
	 * As if each row had come in a load of its own: the newest overwrites.  A window
	 * may remove the newest, so it counts as a new load of the versions that it meets.
	 */
	if (until == DT_NOEND || timeline->last_event.at >= timeline->entity->newest ||
		(version->at < load->window_end && until >= load->window_start))
		overwrite_from(timeline, &timeline->last_event);

	/* Once overwritten or filled in, it no longer tells what its first event was. */
	if (timeline->founder.kind != ROW_NONE &&
		!scd2_rows_equal(&load->format, version, &timeline->founder, load->format.all))
		scd2_emit(load, ACTION_REMEMBER, &timeline->founder);

	version->until = until;
	version->table = InvalidOid;
	version->recorded_at = recording_time(timeline);
	if (claim->kind == ROW_NONE)
	{
		const Row *open = &timeline->entity->open;
		bool may_collide = load->is_shared && !load->insists && until == DT_NOEND &&
						   open->kind == ROW_NONE;

		if (open->kind != ROW_NONE)
		{
			version->table = open->table;
			version->tid = open->tid;
		}
		scd2_emit(load, may_collide ? ACTION_FOUND : ACTION_INSERT, version);
		return;
	}

	version->table = claim->table;
	version->tid = claim->tid;
	if (timeline->is_renewed || version->at != claim->at ||
		version->kind != claim->kind ||
		!scd2_rows_equal(&load->format, version, claim, load->format.all))
		scd2_emit(load, ACTION_REWRITE, version);
	else if (until != claim->until || must_touch(timeline))
		scd2_emit(load,
				  until == DT_NOEND && would_pass_for_own(timeline) ? ACTION_REWRITE
																	: ACTION_CLOSE,
				  version);
	load->reopened += version->until == DT_NOEND && claim->until != DT_NOEND;
}

static void
start_version(Timeline *timeline, TimestampTz at, const Row *state, bool is_stored)
{
	const RowFormat *format = &timeline->load->format;
	Row *version = &timeline->version;
	bool deleted = scd2_row_is_deleted(state);

	finish_version(timeline, at);

	/* A tombstone keeps the values of the version before it, if there is one. */
	if (!deleted || version->kind == ROW_NONE)
		scd2_row_copy(format, version, is_stored ? &timeline->cover : state);
	version->kind = deleted ? ROW_TOMBSTONE : ROW_VERSION;
	version->at = at;
	timeline->claim.kind = timeline->founder.kind = ROW_NONE;
}

static void
claim_pending(Timeline *timeline, bool starts_here, bool is_intact)
{
	const RowFormat *format = &timeline->load->format;
	bool has_claim = timeline->claim.kind != ROW_NONE;

	if (has_claim ? !(is_intact && timeline->is_weak) : !(is_intact || starts_here))
		return;

	if (has_claim)
		scd2_emit(timeline->load, ACTION_REMOVE, &timeline->claim);
	scd2_row_copy(format, &timeline->claim, &timeline->stored);
	timeline->is_weak = !is_intact;
	timeline->pending = false;

	/* It keeps what newer rows wrote over it, whichever event now starts it. */
	if (is_intact)
		overwrite_from(timeline, &timeline->cover);
}

/*
 * Takes in an instant that has an event or a mark; of both, the event counts.
 * is_new says that the event came in this load.  Returns whether a version
 * starts here.
 */
bool
scd2_timeline_place(Timeline *timeline, const Instant *instant, bool is_new)
{
	const RowFormat *format = &timeline->load->format;
	const Row *state = &instant->event;
	bool starts_here = instant->version.kind != ROW_NONE;
	bool is_intact;
	bool is_boundary;

	if (state->kind == ROW_NONE)
		state = instant->mark.kind == ROW_RETURN ? &timeline->last_event : &instant->mark;
	is_intact = timeline->pending && scd2_same_state(format, state, &timeline->cover);

	/* Neighbours that were stored equal, under other settings, stay apart. */
	is_boundary = timeline->version.kind == ROW_NONE ||
				  !scd2_same_state(format, state, &timeline->version) ||
				  (starts_here && is_intact && timeline->has_twin);

	if (is_boundary)
	{
		/* A tombstone that is left first shows its delete row. */
		bool is_stored = starts_here && is_intact && !is_new &&
						 !(state->kind == ROW_DELETE && timeline->follows);

		start_version(timeline, instant->at, state, is_stored);

		/* Even with equal values: its nulls in new columns are now known to be nulls. */
		timeline->is_renewed = is_new && state->kind == ROW_LIVE;
	}
	if (timeline->pending)
		claim_pending(timeline, starts_here, is_intact);
	if (instant->event.kind != ROW_NONE)
		scd2_row_copy(format, &timeline->last_event, &instant->event);
	return is_boundary;
}

/* Can a version's values come to differ from those of the event that started it? */
bool
scd2_versions_drift(const History *history)
{
	return history->overwrite.count > 0 || history->settings.added_columns != NIL;
}

/* Says that the version just started is the only record of this event. */
void
scd2_timeline_imply(Timeline *timeline, const Row *event)
{
	const History *history = timeline->load->history;

	if (scd2_versions_drift(history))
		scd2_row_copy(&timeline->load->format, &timeline->founder, event);
}

void
scd2_timeline_end(Timeline *timeline)
{
	drop_pending(timeline);
	finish_version(timeline, DT_NOEND);
}
