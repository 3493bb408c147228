/*
 * columns.c
 *	  Defines the control columns, and lists and checks the columns of histories and
 *	  sources.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/relation.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "catalog/history.h"

const ControlColumn scd2_control_columns[CONTROL_COLUMNS] =
	{{VERSION_ID_COLUMN, INT8OID, "bigint NOT NULL"},
	 {FROM_COLUMN, TIMESTAMPTZOID, "pg_catalog.timestamptz NOT NULL"},
	 {UNTIL_COLUMN, TIMESTAMPTZOID, "pg_catalog.timestamptz"},
	 {DELETED_COLUMN, BOOLOID, "boolean NOT NULL"},
	 {RECORDED_COLUMN, TIMESTAMPTZOID, "pg_catalog.timestamptz NOT NULL"}};

static const ControlColumn *
find_control_column(const char *name)
{
	for (int i = 0; i < CONTROL_COLUMNS; i++)
	{
		if (strcmp(scd2_control_columns[i].name, name) == 0)
			return &scd2_control_columns[i];
	}
	return NULL;
}

/* Is this the name of one of a history's five control columns? */
bool
scd2_is_control_column(const char *name)
{
	return find_control_column(name) != NULL;
}

/*
 * Does the relation have this column?  "name" must be a control column's.  Raises an
 * error if the column has the wrong type.
 */
bool
scd2_has_control_column(Oid relid, const char *name)
{
	AttrNumber attnum = get_attnum(relid, name);
	Oid expected = find_control_column(name)->type;

	if (attnum == InvalidAttrNumber)
		return false;
	if (get_atttype(relid, attnum) != expected)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of \"%s\" has type %s", name, get_rel_name(relid),
					   format_type_be(get_atttype(relid, attnum))),
				errhint("Change it to %s, or cast it in a view.",
						format_type_be(expected)));
	return true;
}

/*
 * Raises an error unless the relation has _available_from and _available_until, which
 * is the least that a reader needs.
 */
void
scd2_require_validity(Oid relid)
{
	if (!scd2_has_control_column(relid, FROM_COLUMN) ||
		!scd2_has_control_column(relid, UNTIL_COLUMN))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a history", get_rel_name(relid)),
				errdetail("It lacks the column " FROM_COLUMN " or " UNTIL_COLUMN "."),
				errhint("Pass the history, not its source; scd2_tables lists them."));
}

/*
 * Raises an error unless the relation has all five control columns, of the right types.
 */
void
scd2_require_control_columns(Oid relid)
{
	for (int i = 0; i < CONTROL_COLUMNS; i++)
	{
		if (!scd2_has_control_column(relid, scd2_control_columns[i].name))
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("table \"%s\" lacks the control column \"%s\"",
						   get_rel_name(relid), scd2_control_columns[i].name),
					errhint(
						"A history with rows needs all five control columns. To start a new history, give scd2_track a name that is not in use."));
	}
}

/* Is this name taken by a control column, a system column or RESERVED_PREFIX? */
bool
scd2_is_reserved_name(const char *name)
{
	return scd2_is_control_column(name) || SystemAttributeByName(name) != NULL ||
		   strncmp(name, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) == 0;
}

/* Raises the error for a source column with a reserved name.  "hint" may be NULL. */
void
scd2_refuse_source_column(const char *name, const char *source, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
			errmsg("column \"%s\" of source \"%s\" is named like a control column", name,
				   source),
			errhint("%s", hint != NULL ? hint : "Rename it, or leave it out, in a view."));
}

/*
 * Raises an error if a source's column has a reserved name.  "_deleted" is allowed if
 * it is the deleted_column.  "source" is the source's name, for the message.
 */
void
scd2_check_source_column(const char *name, const char *source, const Settings *settings)
{
	if (strcmp(name, DELETED_COLUMN) != 0)
	{
		if (scd2_is_reserved_name(name))
			scd2_refuse_source_column(name, source, NULL);
	}
	else if (settings->deleted_column == NULL ||
			 pg_strcasecmp(settings->deleted_column, name) != 0)
		scd2_refuse_source_column(
			name, source,
			"If it marks deleted rows, set deleted_column to '_deleted'. Otherwise rename it in a view.");
}

static bool
is_in_shape(Form_pg_attribute column, bool with_control)
{
	return !column->attisdropped &&
		   strcmp(NameStr(column->attname), ROW_ID_COLUMN) != 0 &&
		   (with_control || !scd2_is_control_column(NameStr(column->attname)));
}

/*
 * Returns a source's columns, without dropped ones, and without control columns unless
 * with_control.  Takes and keeps AccessShareLock.  Raises an error if it is not a kind
 * of table or view.
 */
TupleDesc
scd2_relation_shape(Oid source, bool with_control)
{
	Relation relation = relation_open(source, AccessShareLock);
	const char *name = RelationGetRelationName(relation);
	TupleDesc desc = RelationGetDescr(relation);
	char kind = relation->rd_rel->relkind;
	TupleDesc shape;
	int count = 0;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
		kind != RELKIND_VIEW && kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" cannot be a source", name),
				errdetail_relkind_not_supported(kind),
				errhint("Pass a table or a view."));

	for (int i = 0; i < desc->natts; i++)
		count += is_in_shape(TupleDescAttr(desc, i), with_control);
	shape = CreateTemplateTupleDesc(count);

	count = 0;
	for (int i = 0; i < desc->natts; i++)
	{
		if (is_in_shape(TupleDescAttr(desc, i), with_control))
			TupleDescCopyEntry(shape, (AttrNumber) ++count, desc, (AttrNumber) (i + 1));
	}
	relation_close(relation, NoLock);
	return shape;
}

/* As scd2_relation_shape, for a history's source: reserved names are an error. */
TupleDesc
scd2_source_shape(Oid source, const Settings *settings)
{
	TupleDesc shape = scd2_relation_shape(source, true);

	for (int i = 0; i < shape->natts; i++)
		scd2_check_source_column(NameStr(TupleDescAttr(shape, i)->attname),
								 get_rel_name(source), settings);
	return shape;
}

/* Returns a descriptor's column names.  They point into the descriptor. */
List *
scd2_shape_names(TupleDesc shape)
{
	List *names = NIL;

	for (int i = 0; i < shape->natts; i++)
		names = lappend(names, NameStr(TupleDescAttr(shape, i)->attname));
	return names;
}

/*
 * Returns the names of a relation's columns, control and generated ones included.
 * Takes and keeps AccessShareLock.
 */
List *
scd2_all_column_names(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(relation);
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped)
			names = lappend(names, pstrdup(NameStr(TupleDescAttr(desc, i)->attname)));
	}
	relation_close(relation, NoLock);
	return names;
}

/* Returns the names of History.columns, in order.  The strings are not copied. */
List *
scd2_column_names(const History *history)
{
	List *names = NIL;

	for (int c = 0; c < history->ncolumns; c++)
		names = lappend(names, history->columns[c].name);
	return names;
}

/* Returns a column's position in History.columns, or NO_COLUMN.  "name" may be NULL. */
int
scd2_column_position(const History *history, const char *name)
{
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_same_text(history->columns[c].name, name))
			return c;
	}
	return NO_COLUMN;
}

/* Returns the history's column names, then those of "shape" that match none of them. */
List *
scd2_names_of_both(const History *history, TupleDesc shape)
{
	List *own_names = scd2_column_names(history);
	List *names = list_copy(own_names);
	ListCell *cell;

	foreach(cell, scd2_shape_names(shape))
	{
		if (scd2_match_name(lfirst(cell), own_names) == NAME_UNKNOWN)
			names = lappend(names, lfirst(cell));
	}
	return names;
}

/* Returns the names of the tracked columns.  The settings must have been resolved. */
List *
scd2_tracked_names(const History *history)
{
	List *names = NIL;

	foreach_column(c, history->tracked)
		names = lappend(names, history->columns[c].name);
	return names;
}

/*
 * Adds a source's column to the description, not yet to the table, and returns it.
 * History.columns may move.  The column gets the base type without a typmod, because
 * the source's length limits and domains may change while the history must go on
 * accepting its values.
 */
Column *
scd2_append_column(History *history, Form_pg_attribute model)
{
	Oid type = getBaseType(model->atttypid);
	Column *column;

	history->columns =
		repalloc(history->columns, sizeof(Column) * (history->ncolumns + 1));
	column = &history->columns[history->ncolumns++];
	*column = (Column){.name = pstrdup(NameStr(model->attname)),
					   .type = type,
					   .typmod = -1,
					   .collation = model->attcollation,
					   .base_type = type};
	return column;
}

/* Does the column's type have a default btree ordering? */
bool
scd2_is_sortable(const Column *column)
{
	return OidIsValid(lookup_type_cache(column->base_type, TYPECACHE_LT_OPR)->lt_opr);
}

/* Raises an error unless the column is sortable.  "argument" is the setting naming it. */
void
scd2_require_sortable(const History *history, int column, const char *argument)
{
	const Column *subject = &history->columns[column];

	if (!scd2_is_sortable(subject))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of \"%s\" cannot be used in %s", subject->name,
					   history->name, argument),
				errdetail("Its type, %s, has no sort order.",
						  format_type_be(subject->type)),
				errhint("Cast it to a type that has one in a view."),
				scd2_errcolumn(history, subject->name));
}

/* What a value that is not null counts towards MAX_KEY_BYTES.  "length" is its type's. */
Size
scd2_key_width(int16 length, Datum value)
{
	return length == -1 ? toast_raw_datum_size(value) - VARHDRSZ : (Size) length;
}

/*
 * Does a remembered live event hold its own value of this column?  It leaves out the
 * tracked values, which its version has, except in added columns.
 */
bool
scd2_event_keeps(const Column *column)
{
	return column->use != COLUMN_TRACKED || column->is_added;
}

/* Does this companion have CARRIED_COLUMN? */
bool
scd2_has_carried(Oid companion)
{
	return get_attnum(companion, CARRIED_COLUMN) != InvalidAttrNumber;
}

/* Does this companion have NULLS_COLUMN? */
bool
scd2_has_known_nulls(Oid companion)
{
	return get_attnum(companion, NULLS_COLUMN) != InvalidAttrNumber;
}
