/*
 * cutoffs.c
 *	  Reads and sets the cut-offs that purges leave in a history's settings.
 *
 * The run log has them too, since replication carries that and not the settings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "catalog/history.h"

/* A purge's first notice is one of these and its cut-off.  They are a stored format. */
#define VERSIONS_NOTICE "versions before "
#define EVENTS_NOTICE "events before "

static TimestampTz
from_setting(const char *text)
{
	return text != NULL ? DatumGetTimestampTz(scd2_text_value(TIMESTAMPTZOID, text))
						: DT_NOBEGIN;
}

static char *
to_setting(TimestampTz cutoff)
{
	return cutoff != DT_NOBEGIN ? scd2_instant_text(cutoff) : NULL;
}

/* The cut-offs in these settings, which need not be resolved. */
Cutoffs
scd2_cutoffs(const Settings *settings)
{
	return (Cutoffs){from_setting(settings->purged_before),
					 from_setting(settings->events_purged_before)};
}

/* Sets History.cutoffs, and the settings to match.  The caller stores those. */
void
scd2_set_cutoffs(History *history, Cutoffs cutoffs)
{
	history->cutoffs = cutoffs;
	history->settings.purged_before = to_setting(cutoffs.versions);
	history->settings.events_purged_before = to_setting(cutoffs.events);
}

/* The first notice of a purge's run. */
char *
scd2_cutoff_notice(TimestampTz cutoff, bool events_only)
{
	return psprintf("%s%s", events_only ? EVENTS_NOTICE : VERSIONS_NOTICE,
					scd2_instant_text(cutoff));
}

/*
 * Returns the latest cut-off in the run log with this notice, or DT_NOBEGIN.  A purge
 * that is older than every version does not count, since the history has been emptied
 * since.
 */
static TimestampTz
logged_cutoff(const History *history, Oid log, const char *notice)
{
	scd2_execute_as(scd2_owner_role(log),
					"SELECT max(substr(notices[1], %d)::timestamptz) FROM %s"
					" WHERE kind = 'purge' AND starts_with(notices[1], '%s')"
					" AND start >= (SELECT min(_recorded_at) FROM %s)",
					(int) strlen(notice) + 1, scd2_relation_sql(log), notice,
					history->sql);
	return scd2_result_int64(DT_NOBEGIN);
}

/*
 * Moves the cut-offs up to those in the run log, as by scd2_set_cutoffs.  True if either
 * has moved.  It scans the log, and after a purge the history.  Needs an SPI connection.
 */
bool
scd2_recall_cutoffs(History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	Cutoffs stored = history->cutoffs;
	Cutoffs logged;

	if (!OidIsValid(log) || scd2_is_remote(history->relid))
		return false;
	logged.versions = logged_cutoff(history, log, VERSIONS_NOTICE);
	logged.events =
		history->event_time ? logged_cutoff(history, log, EVENTS_NOTICE) : DT_NOBEGIN;

	scd2_set_cutoffs(history, (Cutoffs){Max(stored.versions, logged.versions),
										Max(stored.events, logged.events)});
	return logged.versions > stored.versions || logged.events > stored.events;
}
