/*
 * transaction.c
 *	  Lets triggers recognize the versions of their own transaction.
 *
 * A transaction makes at most one version of an entity, so a trigger replaces a version
 * that an earlier statement of its transaction wrote.  probe.c knows such a version by
 * two signs together: its xmin, and the transaction's start as its _recorded_at.  The
 * first alone is not enough, because a version that was merely overwritten has it too.
 */
#include "postgres.h"

#include "access/xact.h"

#include "load/write/write.h"

/*
 * The _recorded_at of the version that an action writes.  In event time only the versions
 * that presence changes start are replaced, so one that a new row starts gets the clock.
 */
TimestampTz
scd2_recording_time(const LoadTarget *target, const LoadSpec *spec, const Entity *entity,
					const Action *action)
{
	bool is_own =
		action->old == NULL || (entity->owns_open && action->old->until == DT_NOEND);

	if (spec->replaces == REPLACE_OWN && is_own &&
		!(target->history->event_time && action->starts_with_new_row))
		return GetCurrentTransactionStartTimestamp();
	return spec->start;
}

/*
 * Must an update of this version's end write its _recorded_at too?  That is so if another
 * transaction that began in the same microsecond wrote it, and it stays open: with our
 * xmin it would then show both signs.
 */
bool
scd2_needs_new_recording(const LoadSpec *spec, const Row *old, const Row *version)
{
	return spec->replaces == REPLACE_OWN && version->until == DT_NOEND &&
		   old->recorded_at == GetCurrentTransactionStartTimestamp() &&
		   version->recorded_at != old->recorded_at;
}
