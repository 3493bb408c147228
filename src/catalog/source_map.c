/*
 * source_map.c
 *	  Matches a source's columns to a history's, and decides which to add or widen.
 *
 * Only the description is changed here; ddl/schema_change.c then alters the table,
 * except in a dry run.  Until it does, Column.stored_type tells queries how the table
 * differs from the description.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

/*
 * Handles a difference as on_schema_change asks: ignores it, raises an error, or adds a
 * notice.  Returns true in the last case, where the history may be altered.
 */
static bool
note_change(const History *history, SourceMap *map, const char *column,
			const char *difference, const char *consequence)
{
	SchemaPolicy policy = history->settings.on_schema_change;
	char *notice = psprintf("%s; %s", difference, consequence);

	if (policy == SCHEMA_IGNORE)
		return false;
	if (policy == SCHEMA_ERROR)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("source \"%s\" does not match history \"%s\"", map->name,
					   history->name),
				errdetail("In the source, %s.", difference),
				errhint(
					"Alter one of them, or set on_schema_change to 'add' or 'ignore' with scd2_track."),
				scd2_errcolumn(history, column));

	map->notices = lappend(map->notices, notice);
	return true;
}

/*
 * Fills map->position, and sets "taken" for each source column that is matched.  Exact
 * matches come first, so that a name in another letter case matches only a column that
 * is left over.
 */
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

	if (column->use == COLUMN_KEY || c == history->effective)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("source \"%s\" lacks column \"%s\", %s of %s \"%s\"", map->name,
					   column->name,
					   column->use == COLUMN_KEY ? "a key column" : "the effective_column",
					   scd2_noun(history), history->name),
				errhint("Give the column that name in the source, or in a view of it."),
				scd2_errcolumn(history, column->name));
	(void) note_change(history, map, column->name,
					   psprintf("column \"%s\" is missing", column->name),
					   history->settings.kind > KIND_ACCUMULATE
						   ? "leaving it null"
						   : "keeping its previous values");
}

/*
 * Notes any difference in a column's type.  If the column is to be widened, changes its
 * description and returns true.
 */
static bool
compare_types(History *history, SourceMap *map, int c)
{
	Column *column = &history->columns[c];
	Form_pg_attribute source = TupleDescAttr(map->shape, map->position[c]);
	int32 typmod = source->atttypmod;
	Oid type = getBaseTypeAndTypmod(source->atttypid, &typmod);
	Oid wider = scd2_wider_type(column, type, typmod);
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
	else if (scd2_blocks_widening(history, column, wider))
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
add_column(History *history, SourceMap *map, int position)
{
	Form_pg_attribute source = TupleDescAttr(map->shape, position);
	char *name = NameStr(source->attname);

	/* If the table has a column of this name, it is a generated one; skip it. */
	if (get_attnum(history->relid, name) != InvalidAttrNumber ||
		!note_change(history, map, name, psprintf("column \"%s\" is new", name),
					 psprintf("adding it to the %s", scd2_noun(history))))
		return false;

	map->position[history->ncolumns] = position;
	(void) scd2_append_column(history, source);
	return true;
}

/*
 * Returns the source's position of the deleted_column, or NO_COLUMN.  If it is called
 * "_deleted", it identifies delete rows but is not among History.columns.
 */
static int
match_deleted(const History *history, SourceMap *map, bool *taken)
{
	int position;

	if (history->deleted != NO_COLUMN)
		return map->position[history->deleted];
	if (history->settings.deleted_column == NULL)
		return NO_COLUMN;

	position = scd2_match_name(DELETED_COLUMN, scd2_shape_names(map->shape));
	if (position < 0)
	{
		(void) note_change(history, map, DELETED_COLUMN,
						   "column \"" DELETED_COLUMN "\" is missing",
						   "no row is a delete row");
		return NO_COLUMN;
	}
	taken[position] = true;
	return position;
}

/*
 * Updates added_columns and added_at in the settings, in memory only.  In event time
 * they list the columns that were added after the history was created, whoever added
 * them, and when each was first seen; one not seen before gets "now".  Such columns are
 * recognized by lying after the control columns.
 */
void
scd2_note_added_columns(History *history, TimestampTz now)
{
	Settings *settings = &history->settings;
	AttrNumber last_original = get_attnum(history->relid, RECORDED_COLUMN);

	settings->added_columns = settings->added_at = NIL;
	for (int c = 0; history->event_time && c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		if (OidIsValid(column->stored_type) &&
			get_attnum(history->relid, column->name) < last_original)
			continue;
		if (column->added_at == DT_NOBEGIN)
			column->added_at = now;
		settings->added_columns = lappend(settings->added_columns, column->name);
		settings->added_at =
			lappend(settings->added_at, scd2_instant_text(column->added_at));
	}
}

/*
 * Matches the columns in "shape" to the history's, whose settings must be resolved.
 * Columns to be added or widened are changed in the description, which is then resolved
 * again; the current role must own the history for that.  "now" becomes a new column's
 * added_at.  Needs an SPI connection.
 */
SourceMap *
scd2_map_source(History *history, Oid source, TupleDesc shape, TimestampTz now)
{
	SourceMap *map = palloc0(sizeof(SourceMap));
	bool added = false;
	bool *taken;

	map->relid = source;
	map->shape = shape;
	map->name = get_rel_name(source);
	map->position = palloc(sizeof(int) * (history->ncolumns + map->shape->natts));
	taken = palloc0(sizeof(bool) * map->shape->natts);

	match_columns(history, map, taken);
	map->deleted = match_deleted(history, map, taken);
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (map->position[c] == NO_COLUMN)
			note_missing(history, map, c);
		else if (compare_types(history, map, c))
			scd2_add_member(&map->widened, c);
	}
	for (int position = 0; position < map->shape->natts; position++)
	{
		if (!taken[position] && add_column(history, map, position))
			added = true;
	}

	map->alters_history = added || map->widened.count > 0;
	if (map->alters_history)
	{
		scd2_require_owner(history->relid, "add or widen its columns");
		scd2_resolve_settings(history);
		scd2_check_settings(history);
		scd2_note_added_columns(history, now);
	}
	return map;
}
