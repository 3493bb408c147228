/*
 * presence.c
 *	  Decides when an entity becomes absent, and when it returns.
 *
 * An absence or return copies the values of the row before it.  It is no event, so it is
 * ignored in deciding whether a row is late.  An absence and a return at one instant
 * cancel.
 */
#include "postgres.h"

#include "load/decide/state.h"

/*
 * The load's instant, or for a trigger just after all that is stored.  A transaction that
 * began earlier but writes later must still come last.  It may replace its own version.
 */
TimestampTz
scd2_earliest_change(const LoadSpec *spec, const Entity *entity)
{
	TimestampTz latest;

	if (spec->replaces != REPLACE_OWN || entity->open.kind == ROW_NONE)
		return spec->at;
	latest = Max(entity->open.at, entity->newest_presence);
	if (entity->owns_open && latest == entity->open.at)
		return Max(spec->at, latest);
	return Max(spec->at, latest + 1);
}

/*
 * The instant at which the entity becomes absent or may return.  DT_NOEND if it does
 * neither, or if new rows are still to come.
 */
TimestampTz
scd2_presence_instant(const Decider *decider)
{
	const Entity *entity = decider->entity;
	bool may_return =
		decider->uncounted.kind == ROW_LIVE && entity->open.kind == ROW_TOMBSTONE;
	TimestampTz earliest;

	if (decider->spec->absence == ABSENCE_NONE || decider->input.kind != ROW_NONE)
		return DT_NOEND;
	if (!decider->history->event_time)
		return entity->is_absent ? decider->since : DT_NOEND;
	if (!entity->is_absent && !may_return)
		return DT_NOEND;
	earliest = scd2_earliest_change(decider->spec, entity);
	return Max(earliest, Max(entity->newest_event, decider->last_input) + 1);
}

static void
become_absent(Decider *decider)
{
	Instant *now = &decider->now;
	const Row *version = &decider->versions.version;
	bool is_live = version->kind == ROW_VERSION;

	if (now->presence.kind == ROW_ABSENT ||
		(!is_live && now->presence.kind == ROW_NONE && now->event.kind == ROW_NONE))
		return;

	/* There is an event here only when a load in sync time is being corrected. */
	scd2_forget(decider, &now->presence);
	scd2_forget(decider, &now->event);
	if (is_live)
		scd2_derive(decider, &now->presence, version, ROW_ABSENT);
	scd2_emit(decider->sink, (Action){ACTION_COUNT_ABSENCE});
}

/* The load has the entity again, by a row that is older than its absence. */
static void
come_back(Decider *decider)
{
	Instant *now = &decider->now;
	const Row *version = &decider->versions.version;
	bool is_absent = version->kind == ROW_TOMBSTONE;

	if (decider->versions.last_event.kind != ROW_LIVE ||
		now->presence.kind == ROW_RETURN ||
		(!is_absent && now->presence.kind == ROW_NONE))
		return;

	scd2_forget(decider, &now->presence);
	if (is_absent)
		scd2_derive(decider, &now->presence, version, ROW_RETURN);

	/* A row is counted once, and the return is the most that this one did. */
	decider->outcome = is_absent ? OUTCOME_REVIVED : OUTCOME_RESTATED;
}

/* Makes the absence or return, at the instant that scd2_presence_instant gave. */
void
scd2_change_presence(Decider *decider)
{
	if (decider->entity->is_absent)
		become_absent(decider);
	else
		come_back(decider);
}

/* Drops the stored presence change of the instant in hand, if it no longer stands. */
void
scd2_review_presence(Decider *decider, bool in_window)
{
	const Entity *entity = decider->entity;
	Instant *now = &decider->now;
	bool is_rewound = in_window && decider->spec->kind == LOAD_REWIND;

	/* No event is left for it to take its values from. */
	bool is_orphan =
		decider->versions.last_event.kind == ROW_NONE && now->event.kind == ROW_NONE;

	/* This transaction made the absence, and has the entity again. */
	bool is_withdrawn = entity->owns_open && !entity->is_absent &&
						decider->spec->absence != ABSENCE_NONE &&
						now->at == entity->open.at && now->presence.kind == ROW_ABSENT;

	if (is_rewound || is_orphan || is_withdrawn)
		scd2_forget(decider, &now->presence);
}
