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
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "commands/commands.h"
#include "read/read.h"

#define RESET_ARGNO 23

/*
 * May a column become an own column?  Only in an existing table with a default and no
 * rows, since any row may have come from a source that had the column.
 */
static bool
may_gain_own_columns(const History *history)
{
	bool has_default = false;

	for (int c = 0; c < history->ncolumns; c++)
		has_default |= history->columns[c].has_default;
	return has_default && scd2_may_read(history->relid, GetUserId()) &&
		   scd2_is_empty(history);
}

/* Brings the settings in line with the call, and the description with the settings. */
static void
apply_arguments(History *history, FunctionCallInfo fcinfo, Oid source)
{
	Settings *settings = &history->settings;
	Settings before = *settings;
	bool is_new = !OidIsValid(history->relid);
	bool had_deleted = scd2_same_text(settings->deleted_column, DELETED_COLUMN);
	List *own_names = scd2_column_names(history);
	TupleDesc shape;
	List *names;
	List *named;

	if (scd2_flag_argument(fcinfo, RESET_ARGNO))
		scd2_reset_settings(settings);
	scd2_settings_from_call(settings, fcinfo);
	scd2_apply_loader(history, &before);
	scd2_require_key(settings, history->name);
	(void) scd2_calendar(settings->calendar, scd2_fiscal_year_start(settings));

	/*
	 * A setting may name a column of the history or of the source.  It may also go on
	 * naming "_deleted", which an earlier source had.
	 */
	shape = scd2_source_shape(source, settings);
	names = scd2_names_of_both(history, shape);
	if (had_deleted)
		names = scd2_add_name(names, DELETED_COLUMN);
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
		if (is_new || (scd2_has_name(name, named) &&
					   get_attnum(history->relid, name) == InvalidAttrNumber))
			(void) scd2_append_column(history, column);
	}

	if (may_gain_own_columns(history))
		scd2_note_own_columns(history, shape);
	scd2_validate_settings(history);
}

/* Makes a history of a table that has no settings.  Its rows, if any, must be sound. */
static void
take_up(History *history)
{
	bool filled;

	scd2_note_added_columns(history);
	scd2_add_new_columns(history);
	filled = scd2_is_filled(history);
	if (filled)
	{
		scd2_require_control_columns(history->relid);
		CommandCounterIncrement();
		PushActiveSnapshot(GetTransactionSnapshot());
		scd2_require_sound(history);
		PopActiveSnapshot();
	}
	scd2_take_up_table(history, filled);
	scd2_require_control_columns(history->relid);
	scd2_maintain_companions(history);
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
	{
		scd2_check_precision(history, WARNING);
		scd2_reconfigure(history, &before, false);
	}
	else
		take_up(history);
	scd2_sync_current_view(history, was_tracked ? before.current_view : "");

	PopActiveSnapshot();
	return history;
}

/*
 * scd2_track(history, source, key, ...): creates a history, takes up an existing table,
 * or changes a history's settings, and returns the table.  The caller must own an
 * existing one.
 *
 * Takes AccessShareLock on the source, and then the writers' lock, or for a new table a
 * lock on its name.  Stronger locks on the table come only with DDL that is needed.
 */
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
	scd2_finish_setup(history);
	scd2_suggest_loader(history);

	relid = history->relid;
	scd2_unpin(level);
	scd2_disconnect();
	PG_RETURN_OID(relid);
}

/*
 * scd2_untrack(history): drops a table's settings trigger and companions, and the
 * triggers on its staging tables.  The caller must own it.  Takes the writers' lock,
 * and then AccessExclusiveLock.
 */
SCD2_FUNCTION(scd2_untrack, 1, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	History *history;

	scd2_require_owner(relid, "untrack it");
	scd2_lock_writers(relid);
	scd2_connect();

	history = scd2_describe_tracked(relid);

	/* Refuse an adopted history: without its trigger, writes would reach the table. */
	if (scd2_is_adopted(history))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot untrack \"%s\", which is an adopted history",
					   history->name),
				errhint("Use DROP VIEW; the table behind it stays."));
	if (history->settings.protect)
		scd2_refuse_protected("untrack", NULL, history->name, NULL);
	(void) scd2_remove_triggers(history, InvalidOid);
	foreach_companion(kind)
		scd2_drop_companion(history, kind);
	scd2_drop_settings(relid);

	scd2_disconnect();
	PG_RETURN_VOID();
}
