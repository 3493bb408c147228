/*
 * track.c
 *	  scd2_track and scd2_untrack.
 *
 * scd2_track states what should be, and makes only what is missing.  Repeated
 * with the same arguments it runs no DDL, and keeps no reader waiting.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "commands/commands.h"
#include "read/read.h"

#define RESET_ARGNO 23

/* Brings the settings in line with the call, and the description with the settings. */
static void
apply_arguments(History *history, FunctionCallInfo fcinfo, Oid source)
{
	Settings *settings = &history->settings;
	bool is_new = !OidIsValid(history->relid);
	bool had_deleted = settings->deleted_column != NULL &&
					   strcmp(settings->deleted_column, DELETED_COLUMN) == 0;
	List *own_names = scd2_column_names(history);
	TupleDesc shape;
	List *names;
	List *named;

	if (scd2_flag_argument(fcinfo, RESET_ARGNO))
	{
		Settings defaults = scd2_default_settings();

		defaults.owner = settings->owner;
		defaults.added_columns = settings->added_columns;
		defaults.added_at = settings->added_at;
		*settings = defaults;
	}
	scd2_settings_from_call(settings, fcinfo);
	scd2_require_key(settings, history->name);
	(void) scd2_calendar(settings->calendar, scd2_fiscal_year_start(settings));

	/*
	 * A setting may name a column of either; also the source's "_deleted", or
	 * the last one's.
	 */
	shape = scd2_source_shape(source, settings);
	names = scd2_names_of_both(history, shape);
	if (had_deleted && scd2_exact_name(DELETED_COLUMN, names) == NAME_UNKNOWN)
		names = lappend(names, DELETED_COLUMN);
	scd2_canonicalize_names(settings, names, get_rel_name(source));

	/* An existing table gains only what the settings need; merges bring the rest. */
	named = scd2_named_columns(settings);
	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(shape, i);
		char *name = NameStr(column->attname);

		if (scd2_is_control_column(name) ||
			scd2_match_name(name, own_names) != NAME_UNKNOWN)
			continue;
		if (is_new || (scd2_exact_name(name, named) != NAME_UNKNOWN &&
					   get_attnum(history->relid, name) == InvalidAttrNumber))
			(void) scd2_append_column(history, column);
	}

	scd2_resolve_settings(history);
	scd2_check_settings(history);
	scd2_check_lookback(history);
}

static bool
was_renamed(const History *history, const char *name)
{
	return get_attnum(history->relid, name) == InvalidAttrNumber;
}

/* Is it the key that the rows were stored under, if perhaps by other names? */
static bool
keeps_key(const History *history, const Settings *before)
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

static bool
keeps_clock(const History *history, const Settings *before)
{
	if (before->effective_column == NULL || !history->event_time)
		return before->effective_column == NULL && !history->event_time;
	return strcmp(before->effective_column, history->settings.effective_column) == 0 ||
		   (was_renamed(history, before->effective_column) &&
			OidIsValid(history->columns[history->effective].stored_type));
}

/* Holds off direct writers too, so that the answer stays true. */
static bool
is_filled(const History *history)
{
	LockRelationOid(history->relid, ShareRowExclusiveLock);
	scd2_require_rights(history->relid, ACL_SELECT);
	scd2_require_visible(scd2_lock_tables(history->relid));
	(void) scd2_previous_run(history); /* fails if our snapshot misses a load */
	return !scd2_is_empty(history);
}

static void
change_identity(History *history, const Settings *before)
{
	bool same_key = keeps_key(history, before);

	if (same_key && scd2_same_names(before->key, history->settings.key))
	{
		/* The indexes have the columns in the order first given. */
		history->settings.key = before->key;
		scd2_resolve_settings(history);
	}
	if (same_key && keeps_clock(history, before))
		return;

	if (is_filled(history))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change the %s of history \"%s\", which has rows",
					   same_key ? "clock" : "key", history->name),
				errhint("Repeat the %s that scd2_tables shows, or track a new history.",
						same_key ? "effective_column" : "key"),
				scd2_errcolumn(history, NULL));

	scd2_add_new_columns(history);
	if (!same_key)
		scd2_replace_key(history, before->key);
	foreach_companion(kind)
	{
		if (scd2_companions[kind].has_entities)
			scd2_drop_companion(history, kind);
	}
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

/* Only a warning, since text with offsets never needed the old setting. */
static void
warn_of_moved_times(const History *history, const Settings *before)
{
	const Settings *after = &history->settings;
	const char *old_basis = history->event_time ? time_basis(history, before) : NULL;
	const char *new_basis = history->event_time ? time_basis(history, after) : NULL;

	if (old_basis != NULL && new_basis != NULL && strcmp(old_basis, new_basis) != 0 &&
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

/* Remembered events need the values of columns that are tracked no longer. */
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

static void
take_up(History *history)
{
	bool filled = is_filled(history);

	if (filled)
	{
		scd2_require_control_columns(history->relid);
		CommandCounterIncrement();
		PushActiveSnapshot(GetTransactionSnapshot());
		scd2_require_sound(history);
		PopActiveSnapshot();
	}
	scd2_take_up_table(history, filled);
}

static History *
track_new(RangeVar *name, FunctionCallInfo fcinfo, Oid source)
{
	History *history = palloc0(sizeof(History));

	history->name = name->relname;
	history->owner = GetUserId();
	history->settings = scd2_default_settings();
	history->columns = palloc0(sizeof(Column));

	apply_arguments(history, fcinfo, source);
	scd2_create_table(history, name);
	scd2_sync_current_view(history, "");
	return history;
}

static History *
track_existing(Oid relid, FunctionCallInfo fcinfo, Oid source)
{
	char kind = get_rel_relkind(relid);
	History *history;
	Settings before;
	bool was_tracked;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		relid == source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" cannot be the history: %s", get_rel_name(relid),
					   relid == source ? "it is the source" : "it is not a table"),
				errhint(
					"Pass a name that is not in use, and scd2_track creates the table."));
	scd2_require_owner(relid, "track it");
	scd2_lock_writers(relid);
	PushActiveSnapshot(GetTransactionSnapshot());

	history = scd2_describe_table(relid);
	was_tracked = scd2_read_settings(relid, &history->settings);
	scd2_require_kind(relid, &history->settings, KIND_HISTORY);
	before = history->settings;
	apply_arguments(history, fcinfo, source);

	if (was_tracked)
		change_identity(history, &before);
	scd2_add_new_columns(history);
	if (!was_tracked)
		take_up(history);
	scd2_require_control_columns(relid);

	scd2_note_added_columns(history, GetCurrentTimestamp());
	scd2_maintain_companions(history);
	if (was_tracked)
	{
		scd2_warn_of_lost_state(history);
		warn_of_moved_times(history, &before);
		refill_untracked(history, &before);
	}
	scd2_sync_current_view(history, was_tracked ? before.current_view : "");

	PopActiveSnapshot();
	return history;
}

SCD2_FUNCTION(scd2_track, 24, 0)
{
	Oid source = scd2_relation_argument(fcinfo, 1, "source");
	History *history;
	RangeVar *name;
	Oid relid;
	int level;

	scd2_require_argument(fcinfo, 0, "history");
	scd2_require_argument(fcinfo, 2, "key");
	name = scd2_parse_relation_name(scd2_text_argument(fcinfo, 0), "history");

	LockRelationOid(source, AccessShareLock);
	scd2_connect();
	level = scd2_pin_ddl();
	relid = scd2_find_or_reserve(name);
	history = OidIsValid(relid) ? track_existing(relid, fcinfo, source)
								: track_new(name, fcinfo, source);

	scd2_ensure_indexes(history);
	scd2_store_settings(history);
	scd2_ensure_companions(history);

	relid = history->relid;
	scd2_unpin(level);
	scd2_disconnect();
	PG_RETURN_OID(relid);
}

SCD2_FUNCTION(scd2_untrack, 1, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	History *history;

	scd2_require_owner(relid, "untrack it");
	scd2_lock_writers(relid);
	scd2_connect();

	history = scd2_describe_tracked(relid);

	/* Without its marker the view would pass writes on to the other tool's table. */
	if (scd2_is_adopted(history))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot untrack \"%s\", which is an adopted history",
					   history->name),
				errhint("Use DROP VIEW; the table behind it stays."));
	(void) scd2_remove_triggers(history, InvalidOid);
	foreach_companion(kind)
		scd2_drop_companion(history, kind);
	scd2_drop_settings(relid);

	scd2_disconnect();
	PG_RETURN_VOID();
}
