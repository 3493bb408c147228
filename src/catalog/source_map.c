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
					"Alter one of them, or set on_schema_change to 'add' or 'ignore'."),
				scd2_errcolumn(history, column));

	map->notices = lappend(map->notices, notice);
	return true;
}

/* Is the deleted_column the source's "_deleted", which is not among History.columns? */
static bool
has_deleted_flag(const History *history)
{
	return history->settings.deleted_column != NULL && history->deleted == NO_COLUMN;
}

/*
 * Fills map->position and map->deleted, and sets "taken" for each source column that is
 * matched.  Exact matches come first, so that a name that is written otherwise matches
 * only a column that is left over.  No source column is matched twice.
 */
static void
match_columns(const History *history, SourceMap *map, bool *taken)
{
	List *names = scd2_shape_names(map->shape);
	List *wanted = scd2_column_names(history);
	int *positions = palloc(sizeof(int) * (history->ncolumns + 1));

	if (has_deleted_flag(history))
		wanted = lappend(wanted, DELETED_COLUMN);
	for (int c = 0; c < list_length(wanted); c++)
	{
		int position = scd2_exact_name(list_nth(wanted, c), names);

		positions[c] = position == NAME_UNKNOWN ? NO_COLUMN : position;
		if (position != NAME_UNKNOWN)
		{
			taken[position] = true;
			lfirst(list_nth_cell(names, position)) = "";
		}
	}
	for (int c = 0; c < list_length(wanted); c++)
	{
		const char *name = list_nth(wanted, c);
		int position;

		if (positions[c] != NO_COLUMN || scd2_match_name(name, names) == NAME_UNKNOWN)
			continue;
		position = scd2_require_column(name, names, "the history", map->name);
		if (scd2_require_column(list_nth(names, position), wanted, "the source",
								history->name) != c)
			continue;
		positions[c] = position;
		taken[position] = true;
	}

	memcpy(map->position, positions, sizeof(int) * history->ncolumns);
	if (has_deleted_flag(history))
		map->deleted = positions[history->ncolumns];
	else
		map->deleted =
			history->deleted != NO_COLUMN ? positions[history->deleted] : NO_COLUMN;
}

/* The names of the source's columns that match none of the history's. */
static List *
unmatched_names(const SourceMap *map, const bool *taken)
{
	List *names = NIL;

	for (int position = 0; position < map->shape->natts; position++)
	{
		if (!taken[position])
			names = lappend(names, NameStr(TupleDescAttr(map->shape, position)->attname));
	}
	return names;
}

/* What a load does with a column that its source lacks. */
static const char *
fate_of_missing(const History *history)
{
	if (history->settings.kind > KIND_ACCUMULATE)
		return "leaving it null";
	if (history->settings.on_schema_change == SCHEMA_FOLLOW && !history->is_partial)
		return "not comparing it, and leaving it null in new versions";
	return "keeping its previous values";
}

static void
note_missing(const History *history, SourceMap *map, int c, const bool *taken)
{
	const Column *column = &history->columns[c];
	const char *likely = scd2_near_miss(column->name, unmatched_names(map, taken));

	if (column->use == COLUMN_KEY || c == history->effective)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("source \"%s\" lacks column \"%s\", %s of %s \"%s\"", map->name,
					   column->name,
					   column->use == COLUMN_KEY ? "a key column" : "the effective_column",
					   scd2_noun(history), history->name),
				errhint("%s%s%s",
						likely != NULL
							? psprintf("Perhaps it is the source's column \"%s\". ",
									   likely)
							: "",
						likely != NULL
							? "Rename that in the source, or in a view of it."
							: "Give the column that name in the source, or in a view of it.",
						history->settings.kind == KIND_HISTORY
							? " If the source has renamed it, call scd2_rename_column."
							: ""),
				scd2_errcolumn(history, column->name));
	(void) note_change(history, map, column->name,
					   psprintf("column \"%s\" is missing%s", column->name,
								likely != NULL
									? psprintf(" (if it is \"%s\", rename that)", likely)
									: ""),
					   fate_of_missing(history));
}

/* A clause that says how the type of the source's column differs from that of column "c". */
char *
scd2_type_difference(const History *history, const SourceMap *map, int c)
{
	const Column *column = &history->columns[c];
	Form_pg_attribute source = TupleDescAttr(map->shape, map->position[c]);
	int32 typmod = source->atttypmod;
	Oid type = getBaseTypeAndTypmod(source->atttypid, &typmod);

	return psprintf("column \"%s\" has type %s, not %s", column->name,
					format_type_with_typemod(type, typmod),
					format_type_with_typemod(column->type, column->typmod));
}

/* Do two base types count as one?  All kinds of text do. */
static bool
is_same_type(Oid a, Oid b)
{
	return a == b || (scd2_is_text_type(a) && scd2_is_text_type(b));
}

/*
 * Under 'follow', may a column that need not widen take this type?  A number column never
 * narrows to a float: it may have just been widened for one, to a type that holds more.
 */
static bool
is_candidate(const Column *column, Oid type, int32 typmod)
{
	if (is_same_type(type, column->base_type))
		return column->typmod >= 0 && (typmod < 0 || typmod > column->typmod);
	return !scd2_is_number_type(column->base_type) ||
		   (type != FLOAT4OID && type != FLOAT8OID);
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
	const char *blockers;
	const char *consequence;

	if (!OidIsValid(wider) && history->settings.on_schema_change == SCHEMA_FOLLOW &&
		is_candidate(column, type, typmod))
	{
		scd2_add_member(&map->candidates, c);
		return false;
	}
	if (!OidIsValid(wider) && is_same_type(type, column->base_type))
		return false;

	if (!OidIsValid(wider))
	{
		consequence = "converting its values";
		if (history->settings.on_schema_change == SCHEMA_ADD)
			map->hints[c] =
				"Correct the value, or convert it in a view. If the source's type has changed, set on_schema_change to 'follow'.";
	}
	else if ((blockers = scd2_type_blockers(history, column, wider)) != NULL)
	{
		if (history->settings.on_schema_change != SCHEMA_IGNORE)
			map->hints[c] = scd2_blockers_hint(blockers);
		consequence = "converting its values, since other objects depend on the column";
		wider = InvalidOid;
	}
	else
		consequence = psprintf("widening it to %s", format_type_be(wider));

	if (!note_change(history, map, column->name, scd2_type_difference(history, map, c),
					 consequence) ||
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

	/* "_deleted" is allowed only as the deleted_column, and another column is that. */
	if (strcmp(name, DELETED_COLUMN) == 0)
		scd2_refuse_source_column(name, map->name, NULL);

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
 * Sets map->deleted, with a notice, if a column that was just added has become the
 * deleted_column.  Some loaders add theirs only with the first deletion.
 */
static void
note_deleted_column(const History *history, SourceMap *map)
{
	int c = history->deleted;

	if (c == NO_COLUMN || map->deleted == map->position[c])
		return;
	map->deleted = map->position[c];
	map->notices =
		lappend(map->notices,
				psprintf("column \"%s\" marks deletions; making it the deleted_column",
						 history->columns[c].name));
}

/* A map in which the source has none of the history's columns, for the caller to fill. */
SourceMap *
scd2_empty_source_map(const History *history, Oid source)
{
	SourceMap *map = palloc(sizeof(SourceMap));

	*map = (SourceMap){source,
					   get_rel_name(source),
					   scd2_source_shape(source, &history->settings),
					   .position = palloc(sizeof(int) * history->ncolumns),
					   .deleted = NO_COLUMN,
					   .hints = palloc0(sizeof(char *) * history->ncolumns)};
	for (int c = 0; c < history->ncolumns; c++)
		map->position[c] = NO_COLUMN;
	return map;
}

/*
 * Matches the columns in "shape" to the history's, whose settings must be resolved.
 * Columns to be added or widened are changed in the description, which is then resolved
 * again; the current role must own the history for that.  Needs an SPI connection.
 */
SourceMap *
scd2_map_source(History *history, Oid source, TupleDesc shape)
{
	SourceMap *map = palloc0(sizeof(SourceMap));
	ColumnSet returned = {0};
	bool changes_own = scd2_match_own_columns(history, shape, &returned);
	bool added = false;
	bool *taken;

	if (changes_own)
		scd2_resolve_settings(history);
	map->relid = source;
	map->shape = shape;
	map->name = get_rel_name(source);
	map->position = palloc(sizeof(int) * (history->ncolumns + map->shape->natts));
	map->hints = palloc0(sizeof(char *) * (history->ncolumns + map->shape->natts));
	taken = palloc0(sizeof(bool) * map->shape->natts);

	match_columns(history, map, taken);
	if (has_deleted_flag(history) && map->deleted == NO_COLUMN)
		(void) note_change(history, map, DELETED_COLUMN,
						   "column \"" DELETED_COLUMN "\" is missing",
						   "no row is a delete row");
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (map->position[c] == NO_COLUMN)
			note_missing(history, map, c, taken);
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
		note_deleted_column(history, map);
	}
	for (int c = 0; history->event_time && c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (map->position[c] != NO_COLUMN &&
			(column->is_added
				 ? column->added_at == DT_NOEND
				 : !OidIsValid(column->stored_type) || scd2_is_member(returned, c)))
			scd2_add_member(&map->first_supplied, c);
	}
	map->needs_ddl = map->alters_history || map->first_supplied.count > 0 || changes_own;
	return map;
}
