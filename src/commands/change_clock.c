/*
 * change_clock.c
 *	  Takes a history that has rows to another clock, for scd2_configure.
 *
 * Stored times never move.  Versions, remembered events and rejects keep those that the
 * former clock gave them, and later rows are placed among them by the new one.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "commands/commands.h"

/* Returns the start of the history's latest version. */
static TimestampTz
latest_start(const History *history)
{
	scd2_execute("SELECT pg_catalog.max(" FROM_COLUMN ") FROM %s", history->sql);
	return scd2_result_int64(DT_NOBEGIN);
}

/*
 * Refuses a change to sync time while a version starts in the future.  Later versions
 * would have to start after it, and so would not show until then.
 */
static void
refuse_future_versions(const History *history)
{
	TimestampTz latest = latest_start(history);

	if (latest > GetCurrentTimestamp())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change history \"%s\" to sync time while a version starts in the future",
					   history->name),
				errdetail("The last one starts at %s.", scd2_instant_text(latest)),
				errhint(
					"Wait until then, or remove such versions with scd2_rewind from now()."),
				scd2_errcolumn(history, NULL));
}

static void
forget_events(const History *history)
{
	uint64 count = scd2_clear_companion(history, COMPANION_EVENTS, "true");

	scd2_drop_companion(history, COMPANION_EVENTS);
	if (count > 0)
		ereport(NOTICE,
				errmsg("history \"%s\": dropping %lld remembered %s", history->name,
					   (long long) count, count == 1 ? "event" : "events"),
				errdetail("Sync time has no use for them. Every version stays."));
}

/*
 * In event time a first tombstone would imply a delete row, after which no return is
 * possible.  So those that a purge has left in sync time are remembered as absences.
 */
static void
remember_purged_absences(const History *history, Oid events)
{
	if (history->cutoffs.versions == DT_NOBEGIN)
		return;
	scd2_execute_as(scd2_owner_role(events),
					"INSERT INTO %s (%s, _scd2_kind, _scd2_at)"
					" SELECT %s, '%c', h._available_from FROM %s h"
					" WHERE h._deleted AND h._available_from <= %s AND NOT EXISTS"
					" (SELECT FROM %s p WHERE %s AND p._available_from < h._available_from)",
					scd2_relation_sql(events),
					scd2_column_list(history, history->key, ""),
					scd2_column_list(history, history->key, "h."), ROW_ABSENT,
					history->sql, scd2_instant_sql(history->cutoffs.versions),
					history->sql, scd2_same_key_sql(history, "p", "h"));
}

/* No row is late in sync time, so a late reject becomes one that is only listed. */
static void
retire_late_rejects(const History *history)
{
	Oid rejects = scd2_find_companion(history, COMPANION_REJECTS);
	uint64 count;

	if (!OidIsValid(rejects))
		return;
	count =
		scd2_execute_as(scd2_owner_role(rejects),
						"UPDATE %s SET _scd2_kind = '%c' WHERE _scd2_kind IN ('%c', '%c')",
						scd2_relation_sql(rejects), ROW_INVALID, ROW_LIVE, ROW_DELETE);
	if (count > 0)
		ereport(NOTICE,
				errmsg("history \"%s\": %lld late %s can no longer be replayed",
					   history->name, (long long) count, count == 1 ? "row" : "rows"),
				errdetail("scd2_rejects still lists such rows."));
}

/*
 * The instant for History.clock_changed_at.  Any role can read the settings, so a start
 * that lies in the future, which is a row's value, is rounded up to a whole day.
 */
static TimestampTz
instant_of_change(const History *history)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz latest = latest_start(history);

	return latest <= now ? now : (latest / USECS_PER_DAY + 1) * USECS_PER_DAY;
}

/* Gives a NOTICE if the former effective_column, which was ignored, becomes tracked. */
static void
note_tracked_time(const History *history, const Settings *before)
{
	int c = scd2_column_position(history, before->effective_column);

	if (c != NO_COLUMN && history->columns[c].use == COLUMN_TRACKED &&
		scd2_use_under(before, before->effective_column) != COLUMN_TRACKED)
		ereport(NOTICE,
				errmsg("history \"%s\": column \"%s\" is tracked from now on",
					   history->name, before->effective_column),
				errhint(
					"If a new value there is not to make a version, add it to ignore."));
}

/*
 * Goes from the clock of the settings "before" to that of history->settings.  The history
 * has rows.  The caller holds the writers' lock, and then maintains the companions and
 * stores the settings.
 */
void
scd2_change_clock(History *history, const Settings *before)
{
	scd2_refuse_remote(history->relid, "configure",
					   "Its clock can change only while it has no rows.");
	scd2_check_attachments(history);
	if (!history->event_time)
		refuse_future_versions(history);
	note_tracked_time(history, before);

	if (history->event_time)
	{
		history->settings.clock_changed_at =
			scd2_instant_text(instant_of_change(history));
		if (before->effective_column == NULL)
			remember_purged_absences(history,
									 scd2_ensure_companion(history, COMPANION_EVENTS));
	}
	else
	{
		history->settings.clock_changed_at = NULL;
		forget_events(history);
		retire_late_rejects(history);

		/*
		 * Clear the latest "at", which may lie before some versions' starts.  The next
		 * merge then goes by the latest start.
		 */
		scd2_forget_instant(history);
	}
	scd2_resolve_settings(history);
}
