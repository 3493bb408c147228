/*
 * upkeep.c
 *	  Mends, before a load, what DDL, a restore or replication has left out of date.
 */
#include "postgres.h"

#include "ddl/ddl.h"

/* Is the history empty, yet its settings record a change of clock or a purge? */
static bool
was_emptied(const History *history)
{
	const Settings *settings = &history->settings;

	return (settings->clock_changed_at != NULL || settings->purged_before != NULL ||
			settings->events_purged_before != NULL) &&
		   scd2_is_empty(history);
}

/*
 * Can a load go ahead without scd2_do_upkeep?  Changes nothing, so the shared writers'
 * lock is enough.
 */
bool
scd2_is_kept_up(History *history)
{
	return scd2_companions_are_current(history) &&
		   !scd2_history_needs_identity(history) &&
		   !scd2_version_ids_lag(history, scd2_greatest_traced_id(history)) &&
		   !was_emptied(history);
}

/*
 * Updates and creates a history's companions, gives it a replica identity if it is
 * published, and moves its sequence past the stored ids.  It picks the roles itself.  The
 * caller holds the writers' lock exclusively.
 */
void
scd2_do_upkeep(History *history)
{
	if (was_emptied(history))
	{
		history->settings.clock_changed_at = NULL;
		history->clock_changed_at = DT_NOBEGIN;
		scd2_set_cutoffs(history, (Cutoffs){DT_NOBEGIN, DT_NOBEGIN});
	}
	scd2_maintain_companions(history);
	scd2_ensure_companions(history);
	scd2_comment_permits(history);
	if (scd2_history_needs_identity(history))
	{
		scd2_ensure_history_identity(history);
		scd2_warn_of_missing_identity(history);
	}

	/*
	 * Lagging ids mean that the rows came by replication, which brings no settings.
	 * So take the cut-offs from the run log, and go round again to store them.
	 */
	if (scd2_catch_up_version_ids(history, scd2_greatest_traced_id(history)) &&
		scd2_recall_cutoffs(history))
		scd2_do_upkeep(history);
}
