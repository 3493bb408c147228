/*
 * schema_change.c
 *	  Matches a source's columns to a history's, and lets the history follow.
 *
 * A dry run changes only the description.  Column.stored_type then tells
 * queries how the table still differs from it.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/histories.h"

/* Reports a difference as on_schema_change asks.  True if the history may follow it. */
static bool
note_change(const History *history, SourceMap *map, const char *column,
			const char *difference, const char *consequence)
{
	const char *policy = history->settings.on_schema_change;
	char *notice = psprintf("%s; %s", difference, consequence);

	if (strcmp(policy, "ignore") == 0)
		return false;
	if (strcmp(policy, "error") == 0)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("source \"%s\" does not match history \"%s\"", map->name,
				   history->name),
			errdetail("In the source, %s.", difference),
			errhint(
				"Alter one of them, or set on_schema_change to 'add' or 'ignore' with scd2_track."),
			scd2_errcolumn(history, column));

	map->notices = lappend(map->notices, notice);
	return true;
}

/* Exact matches come first, so that a name in another case takes only what is left. */
static void
match_columns(const History *history, SourceMap *map, bool *taken)
{
	List *names = scd2_shape_names(map->shape);

	for (int c = 0; c < history->ncolumns; c++)
	{
		int position = scd2_exact_name(history->columns[c].name, names);

		map->position[c] = position == NAME_UNKNOWN ? NO_COLUMN : position;
		if (position != NAME_UNKNOWN)
		{
			taken[position] = true;
			lfirst(list_nth_cell(names, position)) = "";
		}
	}
	for (int c = 0; c < history->ncolumns; c++)
	{
		const char *name = history->columns[c].name;
		int position;

		if (map->position[c] != NO_COLUMN || scd2_match_name(name, names) == NAME_UNKNOWN)
			continue;
		position = scd2_require_column(name, names, "the history", map->name);
		(void) scd2_require_column(list_nth(names, position), scd2_column_names(history),
								   "the source", history->name);
		map->position[c] = position;
		taken[position] = true;
	}
}

static void
note_missing(const History *history, SourceMap *map, int c)
{
	const Column *column = &history->columns[c];

	if (column->role == COLUMN_KEY || c == history->effective)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("source \"%s\" lacks column \"%s\", %s of history \"%s\"", map->name,
				   column->name,
				   column->role == COLUMN_KEY ? "a key column" : "the effective_column",
				   history->name),
			errhint("Give the column that name in the source, or in a view of it."),
			scd2_errcolumn(history, column->name));
	(void) note_change(history, map, column->name,
					   psprintf("column \"%s\" is missing", column->name),
					   "keeping its previous values");
}

/* The type to which a number column widens for a source's, or InvalidOid. */
static Oid
wider_type(const Column *column, Oid source, int32 source_typmod)
{
	Oid stored = column->type;

	if (!scd2_is_number_type(stored) || !scd2_is_number_type(source))
		return InvalidOid;
	if (source == NUMERICOID)
		return stored != NUMERICOID ||
					   (column->typmod >= 0 && column->typmod != source_typmod)
				   ? NUMERICOID
				   : InvalidOid;
	if (stored == NUMERICOID)
		return InvalidOid;

	/* Neither float holds every bigint. */
	if (scd2_is_integer_type(stored) && !scd2_is_integer_type(source))
		return stored == INT8OID ? NUMERICOID : FLOAT8OID;
	if (scd2_is_integer_type(stored) == scd2_is_integer_type(source) &&
		get_typlen(source) > get_typlen(stored))
		return source;
	return InvalidOid;
}

/* Does anything but our own views stand in the way of ALTER COLUMN TYPE? */
static bool
is_pinned(const History *history, const Column *column)
{
	StringInfoData views;
	RoleScope scope;
	ListCell *cell;
	bool pinned;

	initStringInfo(&views);
	appendStringInfoString(&views, "0");
	foreach(cell, scd2_current_views(history->relid, GetUserId()))
		appendStringInfo(&views, ",%u", lfirst_oid(cell));

	scope = scd2_enter_role(GetUserId());
	pinned =
		scd2_execute(
			"WITH ours AS (SELECT c.oid, c.reltype, r.oid AS rule FROM pg_class c"
			"  JOIN pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'"
			"  WHERE c.oid = ANY ('{%s}')),"
			" target AS (SELECT attrelid, attnum FROM pg_attribute WHERE attname = %s AND attrelid IN"
			"  (SELECT %u::oid UNION SELECT relid FROM pg_partition_tree(%u)))"
			" SELECT FROM pg_depend JOIN target ON refobjid = attrelid AND refobjsubid = attnum"
			" WHERE refclassid = 'pg_class'::regclass AND deptype = 'n'"
			"  AND classid <> 'pg_constraint'::regclass"
			"  AND (classid, objid) NOT IN (SELECT 'pg_rewrite'::regclass::oid, rule FROM ours)"
			" UNION ALL SELECT FROM pg_depend JOIN target ON objid = attrelid AND objsubid = attnum"
			" WHERE classid = 'pg_class'::regclass AND deptype = 'i'" /* a partition key
																	   */
			" UNION ALL SELECT FROM pg_depend JOIN ours ON (refclassid, refobjid) IN"
			"  (('pg_class'::regclass, ours.oid), ('pg_type'::regclass, reltype))"
			" WHERE deptype <> 'i' AND (classid, objid) <> ('pg_rewrite'::regclass, rule)",
			views.data, quote_literal_cstr(column->name), history->relid,
			history->relid) > 0;
	scd2_leave_role(scope);
	return pinned;
}

/* True if the column is to be widened. */
static bool
compare_types(History *history, SourceMap *map, int c)
{
	Column *column = &history->columns[c];
	Form_pg_attribute source = TupleDescAttr(map->shape, map->position[c]);
	int32 typmod = source->atttypmod;
	Oid type = getBaseTypeAndTypmod(source->atttypid, &typmod);
	Oid wider = wider_type(column, type, typmod);
	const char *consequence;
	char *difference;

	if (!OidIsValid(wider) &&
		(type == column->base_type ||
		 (scd2_is_text_type(type) && scd2_is_text_type(column->base_type))))
		return false;

	difference = psprintf("column \"%s\" has type %s, not %s", column->name,
						  format_type_with_typemod(type, typmod),
						  format_type_with_typemod(column->type, column->typmod));
	if (!OidIsValid(wider))
		consequence = "converting its values";
	else if (is_pinned(history, column))
	{
		consequence = "converting its values, since other objects depend on the column";
		wider = InvalidOid;
	}
	else
		consequence = psprintf("widening it to %s", format_type_be(wider));

	if (!note_change(history, map, column->name, difference, consequence) ||
		!OidIsValid(wider))
		return false;
	column->type = column->base_type = wider;
	column->typmod = -1;
	return true;
}

static bool
add_column(History *history, SourceMap *map, int position, TimestampTz now)
{
	Form_pg_attribute source = TupleDescAttr(map->shape, position);
	Settings *settings = &history->settings;
	char *name = NameStr(source->attname);
	int known;

	/* "_deleted", or a generated column. */
	if (get_attnum(history->relid, name) != InvalidAttrNumber)
		return false;
	if (!note_change(history, map, name, psprintf("column \"%s\" is new", name),
					 "adding it to the history"))
		return false;

	map->position[history->ncolumns] = position;
	(void) scd2_append_column(history, source);
	if (!history->event_time)
		return true;

	known = scd2_exact_name(name, settings->added_columns);
	if (known != NAME_UNKNOWN)
	{
		settings->added_columns = list_delete_nth_cell(settings->added_columns, known);
		settings->added_at = list_delete_nth_cell(settings->added_at, known);
	}
	settings->added_columns = lappend(settings->added_columns, name);
	settings->added_at = lappend(settings->added_at, scd2_instant_text(now));
	return true;
}

/* Adds the columns that only the description has. */
void
scd2_add_new_columns(History *history)
{
	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		if (OidIsValid(column->stored_type))
			continue;
		scd2_execute("ALTER TABLE %s ADD %s", history->sql,
					 scd2_column_definition(column));
		column->stored_type = column->type;
	}
}

/* Through text, so that the real 0.1 becomes the 0.1 that a wider source holds. */
static void
widen_columns(History *history, ColumnSet widened)
{
	List *restore = scd2_drop_current_views(history->relid);
	StringInfoData changes;
	RoleScope scope = scd2_enter_role(GetUserId());
	ListCell *cell;

	initStringInfo(&changes);
	foreach_column(c, widened)
	{
		Column *column = &history->columns[c];
		const char *name = quote_identifier(column->name);
		char *type = scd2_type_sql(column->type, -1);

		appendStringInfo(&changes, "%sALTER %s TYPE %s USING %s::text::%s",
						 changes.len > 0 ? ", " : "", name, type, name, type);
		column->stored_type = column->type;
	}
	scd2_execute("ALTER TABLE %s %s", history->sql, changes.data);
	foreach(cell, restore)
		scd2_execute("%s", (char *) lfirst(cell));
	scd2_leave_role(scope);
}

/* The history must be open for writing; it is resolved anew if it changes. */
SourceMap *
scd2_map_source(History *history, Oid source, TimestampTz now, bool dry_run)
{
	SourceMap *map = palloc0(sizeof(SourceMap));
	ColumnSet widened = {0};
	bool added = false;
	bool *taken;
	ListCell *cell;

	map->relid = source;
	map->shape = scd2_source_shape(source, &history->settings);
	map->name = get_rel_name(source);
	map->position = palloc(sizeof(int) * (history->ncolumns + map->shape->natts));
	taken = palloc0(sizeof(bool) * map->shape->natts);

	match_columns(history, map, taken);
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (map->position[c] == NO_COLUMN)
			note_missing(history, map, c);
		else if (compare_types(history, map, c))
			scd2_add_member(&widened, c);
	}
	for (int position = 0; position < map->shape->natts; position++)
	{
		if (!taken[position] && add_column(history, map, position, now))
			added = true;
	}

	if (added || widened.count > 0)
	{
		scd2_require_owner(history->relid, "add or widen its columns");
		scd2_resolve_settings(history);
		scd2_check_settings(history);
	}
	foreach(cell, map->notices)
		ereport(NOTICE, errmsg("source \"%s\": %s", map->name, (char *) lfirst(cell)));

	if (!dry_run && (added || widened.count > 0))
	{
		scd2_add_new_columns(history);
		if (widened.count > 0)
			widen_columns(history, widened);
		scd2_refresh_current_views(history->relid);
		scd2_maintain_companions(history);
	}

	if (history->deleted != NO_COLUMN)
		map->deleted = map->position[history->deleted];
	else
		map->deleted =
			Max(scd2_exact_name(DELETED_COLUMN, scd2_shape_names(map->shape)), NO_COLUMN);
	return map;
}
