/*
 * walk.c
 *	  Goes through a history once, entity by entity and in order of time.
 *
 * It selects only the columns that its caller asks for, and holds one version.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "read/read.h"

static Field *
make_field(const History *history, const char *name, List *columns)
{
	int position = WALK_DELETED;
	Field *field = palloc(sizeof(Field));
	int c = scd2_exact_name(name, scd2_column_names(history));
	Oid type = BOOLOID;
	int32 typmod;
	Oid collation = InvalidOid;

	/* A published view may have _deleted under a house name, or not at all. */
	if (strcmp(name, DELETED_COLUMN) != 0)
	{
		position = WALK_COLUMNS + scd2_exact_name(name, columns);
		get_atttypetypmodcoll(history->relid, get_attnum(history->relid, name), &type,
							  &typmod, &collation);
	}
	*field = (Field){name, position, getBaseType(type), scd2_equality(type, collation)};
	if (c != NAME_UNKNOWN)
		scd2_ignore_paths(field->equality, history->columns[c].ignored_paths);
	get_typlenbyval(type, &field->length, &field->by_value);
	return field;
}

static void
init_values(Values *values, int count)
{
	values->values = palloc0(sizeof(Datum) * count);
	values->nulls = palloc0(sizeof(bool) * count);
	values->context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 walk", ALLOCSET_DEFAULT_SIZES);
}

/*
 * Prepares a walk over rows that have these "columns" after the first three.  The key and
 * "fields" are among them.  The history's settings must be resolved.
 */
void
scd2_walk_init_with(Walk *walk, const History *history, List *fields, List *columns)
{
	ListCell *cell;

	*walk = (Walk){.history = history, .extra = WALK_COLUMNS + list_length(columns)};
	foreach(cell, history->settings.key)
		walk->key = lappend(walk->key, make_field(history, lfirst(cell), columns));
	foreach(cell, fields)
		walk->fields = lappend(walk->fields, make_field(history, lfirst(cell), columns));
	init_values(&walk->entity, walk->extra);
	init_values(&walk->kept, walk->extra);
}

/* The same for scd2_walk, which selects the key and fields.  Set the callbacks next. */
void
scd2_walk_init(Walk *walk, const History *history, List *fields)
{
	scd2_walk_init_with(walk, history, fields,
						list_concat_copy(history->settings.key, fields));
}

static void
keep(const Walk *walk, Values *values, List *fields)
{
	MemoryContext caller = MemoryContextSwitchTo(values->context);
	ListCell *cell;

	MemoryContextReset(values->context);
	foreach(cell, fields)
	{
		const Field *field = lfirst(cell);
		int i = field->position;

		values->nulls[i] = walk->row->tts_isnull[i];
		if (!values->nulls[i])
			values->values[i] =
				datumCopy(walk->row->tts_values[i], field->by_value, field->length);
	}
	MemoryContextSwitchTo(caller);
}

/* Copies the fields of the current version into Walk.kept. */
void
scd2_walk_keep(Walk *walk)
{
	keep(walk, &walk->kept, walk->fields);
}

/* Does the current version differ from "values" in this field? */
bool
scd2_walk_differs(const Walk *walk, const Values *values, const Field *field)
{
	int i = field->position;

	return !scd2_values_equal(field->equality, values->values[i], values->nulls[i],
							  walk->row->tts_values[i], walk->row->tts_isnull[i]);
}

static bool
is_new_entity(const Walk *walk)
{
	ListCell *cell;

	foreach(cell, walk->key)
	{
		if (walk->entities == 0 || scd2_walk_differs(walk, &walk->entity, lfirst(cell)))
			return true;
	}
	return false;
}

static void
end_entity(Walk *walk)
{
	if (walk->entities > 0 && walk->after_entity != NULL)
		walk->after_entity(walk);
}

/* The first three columns of a walk's row.  A null start, like a null end, is DT_NOEND. */
Extent
scd2_walk_extent(const TupleTableSlot *row)
{
	const Datum *values = row->tts_values;
	const bool *nulls = row->tts_isnull;

	return (Extent){nulls[WALK_FROM] ? DT_NOEND : DatumGetTimestampTz(values[WALK_FROM]),
					nulls[WALK_UNTIL] ? DT_NOEND
									  : DatumGetTimestampTz(values[WALK_UNTIL]),
					!nulls[WALK_DELETED] && DatumGetBool(values[WALK_DELETED])};
}

/* Makes a row Walk.row.  If it is another entity's, ends the last one and returns true. */
bool
scd2_walk_enters(Walk *walk, TupleTableSlot *row)
{
	walk->row = row;
	if (!is_new_entity(walk))
		return false;
	end_entity(walk);
	keep(walk, &walk->entity, walk->key);
	walk->entities++;
	return true;
}

/* Visits the next version.  "is_first" says that it is another entity's. */
void
scd2_walk_visit(Walk *walk, TupleTableSlot *row, bool is_first)
{
	walk->is_first = is_first;
	walk->has_furthest &= !is_first;
	walk->row = row;
	walk->previous = walk->version;
	walk->version = scd2_walk_extent(row);
	walk->visit(walk);

	/* Skip an empty or inverted version, which another tool may have written. */
	if (walk->version.from < walk->version.until &&
		(!walk->has_furthest || walk->version.until > walk->furthest.until))
	{
		walk->furthest = walk->version;
		walk->has_furthest = true;
	}
}

static void
take_version(TupleTableSlot *slot, void *walk)
{
	scd2_walk_visit(walk, slot, scd2_walk_enters(walk, slot));
}

/*
 * The ORDER BY list for an entity's versions "h".  Another tool's can share a start,
 * so they are ordered by their end too.  Ours are not, so that an index gives the
 * order.
 */
const char *
scd2_walk_order_sql(const History *history)
{
	return scd2_is_adopted(history) ? "h._available_from, h._available_until"
									: "h._available_from";
}

/*
 * Visits the versions "h" that meet a condition, by key and then by start.  "extra" is
 * an expression to select as well, or NULL.  The query runs as the current user, under
 * the active snapshot.
 */
void
scd2_walk(Walk *walk, const char *extra, const char *condition, ParamListInfo params)
{
	const History *history = walk->history;
	char *key = scd2_column_list(history, history->key, "h.");
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT h._available_from, h._available_until, h._deleted, %s",
					 key);
	foreach(cell, walk->fields)
		appendStringInfo(&sql, ", h.%s",
						 quote_identifier(((Field *) lfirst(cell))->name));
	if (extra != NULL)
		appendStringInfo(&sql, ", %s", extra);

	appendStringInfo(&sql, " FROM %s h WHERE %s ORDER BY %s, %s",
					 scd2_versions_sql(history), condition, key,
					 scd2_walk_order_sql(history));

	walk->entities = 0;
	scd2_for_each_row(sql.data, params, take_version, walk);
	end_entity(walk);
}

/* The current entity's key as a JSON object. */
Datum
scd2_walk_key(const Walk *walk)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(walk->key));
	bool *wanted = palloc(sizeof(bool) * desc->natts);
	ListCell *cell;

	foreach(cell, walk->key)
	{
		const Field *field = lfirst(cell);

		TupleDescInitEntry(desc, (AttrNumber) (foreach_current_index(cell) + 1),
						   field->name, field->type, -1, 0);
		wanted[foreach_current_index(cell)] = true;
	}
	return scd2_jsonb_object(desc, walk->entity.values + WALK_COLUMNS,
							 walk->entity.nulls + WALK_COLUMNS, wanted);
}
