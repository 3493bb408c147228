/*
 * reconfigure.c
 *	  Brings a history in line with new settings, for scd2_track and scd2_configure.
 *
 * The callers decide what the settings are.  This file decides whether the stored rows
 * allow the change, and runs the DDL that it needs.  With unchanged settings it runs
 * none.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "commands/commands.h"

static bool
was_renamed(const History *history, const char *name)
{
	return get_attnum(history->relid, name) == InvalidAttrNumber;
}

/* Is it the key that the rows were stored under, if perhaps by other names? */
bool
scd2_keeps_key(const History *history, const Settings *before)
{
	ListCell *cell;

	foreach(cell, before->key)
	{
		if (was_renamed(history, lfirst(cell)))
			return list_length(before->key) == history->key.count &&
				   scd2_has_key_index(history, history->settings.key);
	}
	return scd2_same_names(before->key, history->settings.key);
}

/* The present name of a column that is gone under this one; NULL if that is not known. */
static const char *
renamed_to(const History *history, const char *name)
{
	Oid events = scd2_find_companion(history, COMPANION_EVENTS);
	List *copies = NIL;
	List *present =
		OidIsValid(events) ? scd2_present_names(history, events, &copies) : NIL;
	int copy = scd2_exact_name(name, copies);

	return copy == NAME_UNKNOWN ? NULL : list_nth(present, copy);
}

/* Is it the clock that the rows were stored under, if perhaps by another name? */
bool
scd2_keeps_clock(const History *history, const Settings *before)
{
	const char *name;

	if (before->effective_column == NULL || !history->event_time)
		return before->effective_column == NULL && !history->event_time;
	if (!was_renamed(history, before->effective_column))
		return strcmp(before->effective_column, history->settings.effective_column) == 0;

	/*
	 * If the column was renamed, compare its new name.  If it was dropped, accept one
	 * of the same name or any that the table has, which may be a copy of it.
	 */
	name = renamed_to(history, before->effective_column);
	return name != NULL
			   ? strcmp(name, history->settings.effective_column) == 0
			   : strcmp(before->effective_column, history->settings.effective_column) ==
						 0 ||
					 OidIsValid(history->columns[history->effective].stored_type);
}

/*
 * Does the history have rows?  The caller holds the writers' lock.  This takes
 * ShareRowExclusiveLock on the table too, so that no direct write can change the answer.
 */
bool
scd2_is_filled(const History *history)
{
	LockRelationOid(history->relid, ShareRowExclusiveLock);
	scd2_require_rights(history->relid, ACL_SELECT);
	scd2_require_visible(scd2_lock_tables(history->relid));
	(void) scd2_previous_run(history); /* fails if our snapshot misses a load */
	return !scd2_is_empty(history);
}

static void
refuse_change(const History *history, bool of_clock)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot change the %s of history \"%s\", which has rows",
				   of_clock ? "clock" : "key", history->name),
			of_clock
				? errhint(
					  "Repeat the effective_column that scd2_tables shows, or change it with scd2_configure.")
				: errhint(
					  "Repeat the key that scd2_tables shows, or change it with scd2_rekey."),
			scd2_errcolumn(history, NULL));
}

/* Refuses another key for an empty history whose suppressions have outlasted its rows. */
static void
refuse_losing_suppressions(const History *history)
{
	Oid list = scd2_find_companion(history, COMPANION_SUPPRESSIONS);

	if (OidIsValid(list) && scd2_companion_has_rows(list))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change the key of history \"%s\", which has suppressions",
					   history->name),
				errhint(
					"Use scd2_rekey, or lift them with scd2_suppress and enabled => false."),
				scd2_errcolumn(history, NULL));
}

/* Changes the key or the clock, if the settings do.  Returns whether they do. */
static bool
change_identity(History *history, const Settings *before, bool may_change_clock)
{
	bool same_key = scd2_keeps_key(history, before);

	if (same_key && scd2_same_names(before->key, history->settings.key))
	{
		/* The indexes have the columns in the order first given. */
		history->settings.key = before->key;
		scd2_resolve_settings(history);
	}
	if (same_key && scd2_keeps_clock(history, before))
		return false;

	if (scd2_is_filled(history))
	{
		if (!same_key || !may_change_clock)
			refuse_change(history, same_key);
		scd2_change_clock(history, before);
		return true;
	}

	history->settings.clock_changed_at = NULL;
	scd2_add_new_columns(history);
	if (!same_key)
	{
		scd2_replace_key(history, before->key);
		refuse_losing_suppressions(history);
	}
	foreach_companion(kind)
	{
		if (scd2_companions[kind].has_entities && kind != COMPANION_TRAIL &&
			(kind != COMPANION_SUPPRESSIONS || !same_key))
			scd2_drop_companion(history, kind);
	}
	return true;
}

/* The setting through which values of the effective column become instants, or NULL. */
static const char *
time_basis(const History *history, const Settings *settings)
{
	Oid type = history->columns[history->effective].base_type;

	if (type == TIMESTAMPTZOID)
		return NULL;
	if (type == DATEOID)
		return settings->time_zone;
	if (scd2_is_number_type(type) ||
		(type != TIMESTAMPOID && settings->epoch_unit != EPOCH_UNSET))
		return scd2_choice_name("epoch_unit", settings->epoch_unit);
	if (settings->source_time_zone != NULL)
		return settings->source_time_zone;
	return scd2_zone_is_utc(scd2_zone(settings->time_zone)) ? "UTC" : NULL;
}

/*
 * Warns if stored event times would now be read as other instants.  It is no error, since
 * the column may hold text with offsets, which the settings do not affect.
 */
static void
warn_of_moved_times(const History *history, const Settings *before)
{
	const Settings *after = &history->settings;
	const char *old_basis = history->event_time ? time_basis(history, before) : NULL;
	const char *new_basis = history->event_time ? time_basis(history, after) : NULL;

	if (old_basis != NULL && new_basis == NULL)
		ereport(WARNING,
				errmsg("under the new settings, history \"%s\" cannot read a time without a zone in column \"%s\"",
					   history->name, after->effective_column),
				errhint("If the source has such times, set source_time_zone to their zone, which was taken to be \"%s\".",
						old_basis));
	else if (old_basis != NULL && strcmp(old_basis, new_basis) != 0 &&
			 scd2_has_rows(history->sql))
		ereport(
			WARNING,
			errmsg("the new settings change how history \"%s\" reads column \"%s\"",
				   history->name, after->effective_column),
			errdetail(
				"Stored versions keep their times, so a row that comes again may count as a new event."),
			errhint(
				"To start over, call scd2_rewind from '-infinity'::timestamptz and load all rows again."));
}

/*
 * Says how a new source_locale reads text.  A watermark that another locale has read may
 * be too high, and so is cleared.
 */
static void
change_locale(const History *history, const Settings *before)
{
	const char *name = history->settings.source_locale;
	bool ranks_text = false;

	if (scd2_same_text(name, before->source_locale))
		return;
	if (name != NULL)
	{
		const Locale *locale = scd2_locale(name);

		ereport(NOTICE,
				errmsg("history \"%s\" now reads numbers like %s and dates like %s",
					   history->name, scd2_sample_number(locale),
					   scd2_sample_date(locale)));
	}
	if (before->source_locale != NULL && scd2_forget_watermark(history))
		ereport(NOTICE,
				errmsg("the watermark of history \"%s\" is cleared", history->name),
				errdetail("The next merge reads all of its source."));

	foreach_column(c, history->order)
		ranks_text |= scd2_is_text_type(history->columns[c].base_type);
	if ((before->source_locale != NULL || ranks_text) && scd2_has_rows(history->sql))
		ereport(
			WARNING,
			errmsg("history \"%s\" has rows that were not read under its new source_locale",
				   history->name),
			ranks_text
				? errdetail(
					  "They keep their values and times, but their text in order_by now ranks under the new setting.")
				: errdetail("They keep their values and times."),
			errhint(
				"To start over, call scd2_rewind from '-infinity'::timestamptz and load all rows again."));
}

/*
 * Copies into the remembered events the values of columns that are no longer tracked.
 * Events take tracked values from their version, and must store the others.
 */
static void
refill_untracked(const History *history, const Settings *before)
{
	Oid events = scd2_find_companion(history, COMPANION_EVENTS);

	for (int c = 0; OidIsValid(events) && c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (column->use != COLUMN_TRACKED && column->use != COLUMN_KEY &&
			scd2_use_under(before, column->name) == COLUMN_TRACKED)
			scd2_refill_events(history, events, column);
	}
}

/* Gives a NOTICE if one of deleted_values looks like a pattern. */
static void
note_wildcard_value(const History *history)
{
	ListCell *cell;

	foreach(cell, history->settings.deleted_values)
	{
		if (!scd2_is_wildcard(lfirst(cell)))
			continue;
		ereport(NOTICE,
				errmsg("history \"%s\": \"*\" is no wildcard in deleted_values",
					   history->name),
				errdetail("Only a value that has the asterisk itself marks a deletion."),
				errhint(
					"To have any time or true boolean mark one, set deleted_values to '{}'."));
		return;
	}
}

static void
refuse_attached_exports(const History *history)
{
	if (history->settings.export_column != NULL && scd2_staging_tables(history) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot set the export_column of history \"%s\", to which a table is attached",
					   history->name),
				errdetail(TRIGGERS_AND_EXPORTS),
				errhint("Call scd2_detach, and then scd2_merge after each export."),
				scd2_errcolumn(history, NULL));
}

/* Resolves a history's new settings against its columns, and refuses unworkable ones. */
void
scd2_validate_settings(History *history)
{
	scd2_resolve_settings(history);
	scd2_check_settings(history);
	scd2_check_lookback(history);
}

/*
 * Takes a tracked history from the settings "before" to history->settings, which
 * scd2_validate_settings has passed, and stores them.  The current view is left to the
 * caller, who must call scd2_finish_setup next.  If the history has rows, another key is
 * refused, and so is another clock unless "may_change_clock".
 *
 * The caller holds the writers' lock, and has pushed a snapshot taken since.
 */
void
scd2_reconfigure(History *history, const Settings *before, bool may_change_clock)
{
	bool has_new_identity;

	refuse_attached_exports(history);
	has_new_identity = change_identity(history, before, may_change_clock);
	scd2_add_new_columns(history);
	scd2_require_control_columns(history->relid);
	scd2_maintain_companions(history);

	scd2_warn_of_lost_state(history);
	if (!has_new_identity)
		warn_of_moved_times(history, before);
	change_locale(history, before);
	refill_untracked(history, before);
}

/*
 * Gives a history whichever of its indexes, replica identity, settings trigger and
 * companions it lacks, and a NOTICE for each setting that looks mistaken.  The caller
 * holds the writers' lock, or has just created the table.
 */
void
scd2_finish_setup(History *history)
{
	scd2_check_listed_columns(history);
	note_wildcard_value(history);
	scd2_note_json_patterns(history);
	scd2_ensure_indexes(history);
	scd2_ensure_history_identity(history);
	scd2_warn_of_missing_identity(history);
	if (scd2_catch_up_version_ids(history, scd2_greatest_traced_id(history)))
		(void) scd2_recall_cutoffs(history);
	scd2_store_settings(history);
	scd2_ensure_companions(history);
	if (scd2_refuses_writes(&history->settings))
		scd2_guard_all(history);
}
