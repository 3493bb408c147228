/*
 * configure.c
 *	  scd2_configure: changes settings by name, on any table that has them.
 *
 * catalog/settings.c knows which settings each kind of table takes.  For a history the
 * change itself is made by reconfigure.c, as it is for scd2_track.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "adopt/adopt.h"
#include "commands/commands.h"

/* The names that the settings may use.  A source's "_deleted" is stored in no column. */
static List *
nameable_columns(const History *history)
{
	const char *deleted = history->settings.deleted_column;
	List *names = scd2_column_names(history);

	if (deleted != NULL && scd2_match_name(deleted, names) == NAME_UNKNOWN)
		names = lappend(names, DELETED_COLUMN);
	return names;
}

/* What to do instead of changing a setting that is not configurable on this table. */
static const char *
advice(const History *history, const char *setting)
{
	TableKind kind = history->settings.kind;

	if (scd2_is_adopted(history))
		return "To change key, layout or source_time_zone, call scd2_adopt again. The settings for loading do not apply.";
	if (kind == KIND_ACCUMULATE)
		return "Pass key and day_column to scd2_accumulate. The other settings of a history do not apply.";
	if (kind == KIND_CAPTURE)
		return "A capture's only settings are time_zone and protect.";
	if (kind == KIND_LEDGER)
		return "Its closed months depend on its settings. Pass a new measure to scd2_close_month, or start a new ledger.";
	if (strcmp(setting, "key") == 0)
		return "Change the key with scd2_rekey.";
	return "That setting is for another kind of table.";
}

/*
 * Do the settings differ in no more than "protect", and an end of "audit"?  That change
 * does not look at the columns, so that a table whose other settings no longer fit can
 * still be unprotected.
 */
static bool
changes_only_protection(const Settings *before, const Settings *after)
{
	Settings same = *after;

	same.protect = before->protect;
	same.audit |= before->audit;
	return scd2_same_settings(before, &same);
}

/*
 * Describes the table as it would be with the changes, and sets *before to its stored
 * settings.  Changes nothing.  A trial takes only AccessShareLock, and so stops at a
 * change of loader, whose outcome depends on whether the table has rows.
 */
static History *
describe_changed(Oid relid, Jsonb *changes, Settings *before, bool is_trial)
{
	History *history = scd2_describe_tracked(relid);
	Settings *settings = &history->settings;
	const char *refused;

	*before = *settings;
	refused = scd2_settings_from_object(settings, scd2_is_adopted(history), changes);
	if (refused != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot configure the %s of %s \"%s\"", refused,
					   scd2_is_adopted(history) ? "adopted history" : scd2_noun(history),
					   history->name),
				errhint("%s", advice(history, refused)), scd2_errcolumn(history, NULL));
	if (settings->loader != before->loader)
	{
		if (is_trial)
			return history;
		scd2_change_loader(history, before, changes);
	}
	scd2_apply_loader(history, before);
	if (settings->kind != KIND_HISTORY || changes_only_protection(before, settings))
		return history;

	(void) scd2_calendar(settings->calendar, scd2_fiscal_year_start(settings));
	scd2_canonicalize_names(settings, nameable_columns(history), history->name);
	scd2_ignore_surrogate(settings);
	scd2_validate_settings(history);
	scd2_check_new_paths(history, before);
	return history;
}

static void
change_history(History *history, const Settings *before)
{
	PushActiveSnapshot(GetTransactionSnapshot());
	scd2_reconfigure(history, before, true);

	/* Unless that setting changes, a view that was dropped or renamed stays so. */
	if (!scd2_same_text(before->current_view, history->settings.current_view))
		scd2_sync_current_view(history, before->current_view);
	PopActiveSnapshot();
	scd2_finish_setup(history);
	if (history->settings.loader != before->loader &&
		history->settings.loader != LOADER_NONE)
		scd2_note_supplied(history);
}

/* Warns of the ways to lose a table's rows that come from how it was made. */
static void
warn_of_weak_protection(const History *history)
{
	ListCell *cell;

	if (has_superclass(history->relid))
		ereport(WARNING,
				errmsg("writes through the parent of table \"%s\" are not refused",
					   history->name),
				errhint("Detach it from its parent."));
	foreach(cell, find_all_inheritors(history->relid, AccessShareLock, NULL))
	{
		if (get_rel_persistence(lfirst_oid(cell)) == RELPERSISTENCE_UNLOGGED)
			ereport(WARNING,
					errmsg("table \"%s\" is unlogged, so a crash would empty it",
						   get_rel_name(lfirst_oid(cell))),
					errhint("Use ALTER TABLE ... SET LOGGED."));
	}
}

/* Warns of disabled triggers, which asking for protection again does not enable. */
static void
warn_of_disabled_guards(const History *history)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(history->relid, AccessShareLock, NULL))
	{
		const TriggerRow *guard =
			scd2_find_trigger(lfirst_oid(cell), lfirst_oid(cell) == history->relid
													? SETTINGS_FUNCTION
													: PROTECT_FUNCTION);

		if (guard != NULL && guard->is_disabled)
			ereport(WARNING,
					errmsg("writes to table \"%s\" are not refused, since its trigger \"%s\" is disabled",
						   get_rel_name(guard->table), guard->name),
					errhint("Use ALTER TABLE ... ENABLE TRIGGER."));
	}
}

/* Checks a change of "audit", and drops the trail that there is. */
static void
change_audit(const History *history, const Settings *before)
{
	if (before->audit && before->protect)
		scd2_refuse_protected("turn off the audit of", NULL, history->name,
							  "That would delete its audit trail.");
	if (!before->audit)
	{
		scd2_refuse_remote(history->relid, "configure with audit",
						   "Audit a history that is not distributed.");
		if (has_superclass(history->relid))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot audit history \"%s\", which has a parent table",
						   history->name),
					errdetail("Writes through the parent could not be refused."),
					errhint("Detach it from its parent."));
		if (OidIsValid(scd2_find_link(history, COMPANION_TRAIL)))
			ereport(WARNING,
					errmsg("the former audit trail of history \"%s\" is deleted",
						   history->name),
					errdetail(
						"It lacks the writes that were made since the settings trigger was dropped."));
	}
	scd2_drop_companion(history, COMPANION_TRAIL);
}

/*
 * Makes a change of settings, on any kind of table.  The caller holds the writers'
 * lock.
 */
static void
change(History *history, const Settings *before)
{
	int level;

	if (history->settings.protect && !before->protect)
	{
		scd2_refuse_remote(history->relid, "configure with protect",
						   "Revoke the rights to write to it from the roles that do not load it.");
		warn_of_weak_protection(history);
	}
	scd2_connect();
	level = scd2_pin_ddl();
	if (history->settings.audit != before->audit)
		change_audit(history, before);
	if (scd2_is_adopted(history))
		scd2_reconfigure_adopted(history, before);
	else if (changes_only_protection(before, &history->settings))
	{
		scd2_gather_companions(history);
		scd2_store_settings(history);
	}
	else if (history->settings.kind == KIND_HISTORY)
		change_history(history, before);
	else
		scd2_maintain_companions(history); /* which also stores the settings */
	if (history->settings.protect != before->protect ||
		history->settings.audit != before->audit)
		scd2_guard_all(history);
	scd2_unpin(level);
	scd2_disconnect();
}

/*
 * scd2_configure(history, settings): changes the settings that a JSON object names, and
 * returns all that then hold, as scd2_tables shows them.  The caller must own the table.
 *
 * A call that changes nothing takes only AccessShareLock.  Any other takes the writers'
 * lock, and ShareRowExclusiveLock on the table.  Turning "protect" or "audit" off also
 * takes AccessExclusiveLock on its partitions and companions.
 */
SCD2_FUNCTION(scd2_configure, 2, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	History *history;
	Settings before;
	Jsonb *changes;
	bool is_repeat;

	scd2_require_argument(fcinfo, 1, "settings");
	changes = PG_GETARG_JSONB_P(1);
	scd2_require_owner(relid, "configure it");

	/* The writers' lock comes before any table lock, so a change gives this one back. */
	scd2_begin_trial();
	history = describe_changed(relid, changes, &before, true);
	is_repeat = scd2_same_settings(&before, &history->settings);
	scd2_end_trial(is_repeat);

	if (!is_repeat)
	{
		/* Start again from the settings that the previous holder left. */
		scd2_lock_writers(relid);
		history = describe_changed(relid, changes, &before, false);
		change(history, &before);
		history = scd2_describe_tracked(relid);
	}
	if (scd2_refuses_writes(&history->settings))
		warn_of_disabled_guards(history);
	PG_RETURN_JSONB_P(scd2_settings_to_json(&history->settings, false));
}
