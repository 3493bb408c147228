/*
 * combine.c
 *	  scd2_combine: makes a view that is one history of two.
 *
 * This checks the arguments, chooses the columns and creates the view.  query.c has the
 * view's query.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "combine/combine.h"
#include "ddl/ddl.h"

typedef enum CombineArgument
{
	ARG_NAME,
	ARG_HISTORY,
	ARG_OTHER,
	ARG_ON_COLUMNS,
	ARG_COLUMNS,
	ARG_PREFIX
} CombineArgument;

static History *
input_argument(FunctionCallInfo fcinfo, int argno, const char *argument)
{
	Oid relid = scd2_relation_argument(fcinfo, argno, argument);
	ListCell *cell;

	foreach(cell, scd2_lock_tables(relid))
		scd2_refuse_remote(lfirst_oid(cell), "combine",
						   "Join the two histories' scd2_asof in a query.");
	return scd2_describe_keyed(relid);
}

/* The history's own spellings of the columns that an argument names, without repeats. */
static List *
named_columns(FunctionCallInfo fcinfo, int argno, const char *argument,
			  const History *history)
{
	List *names = scd2_readable_names(history);
	List *named = NIL;
	ListCell *cell;

	foreach(cell, scd2_list_argument(fcinfo, argno, argument))
	{
		char *name = list_nth(names, scd2_require_column(lfirst(cell), names, argument,
														 history->name));

		if (scd2_is_reserved_name(name))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("control column \"%s\" cannot be named in %s", name, argument),
					errdetail("A combined history has control columns of its own."),
					scd2_errcolumn(history, name));
		named = list_append_unique_ptr(named, name);
	}
	return named;
}

static List *
on_columns(FunctionCallInfo fcinfo, const History *history, const History *other)
{
	List *key = other->settings.key;
	List *names = scd2_readable_data_names(history);
	List *on = named_columns(fcinfo, ARG_ON_COLUMNS, "on_columns", history);
	ListCell *cell;

	foreach(cell, PG_ARGISNULL(ARG_ON_COLUMNS) ? key : NIL)
	{
		int position = scd2_match_name(lfirst(cell), names);

		if (position < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("history \"%s\" has no column \"%s\" to match the key of \"%s\"",
						   history->name, (char *) lfirst(cell), other->name),
					errhint("Pass on_columns: the columns of \"%s\" that hold (%s).",
							history->name, scd2_name_list(key)));
		on = lappend(on, list_nth(names, position));
	}
	if (list_length(on) != list_length(key))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("on_columns names %d column, but the key of \"%s\" has %d",
							  "on_columns names %d columns, but the key of \"%s\" has %d",
							  list_length(on), list_length(on), other->name,
							  list_length(key)),
				errhint("Name the columns of \"%s\" that hold (%s), in that order.",
						history->name, scd2_name_list(key)));
	return on;
}

static List *
other_columns(FunctionCallInfo fcinfo, const History *other)
{
	List *names = named_columns(fcinfo, ARG_COLUMNS, "columns", other);
	ListCell *cell;

	foreach(cell, PG_ARGISNULL(ARG_COLUMNS) ? scd2_readable_data_names(other) : NIL)
	{
		if (!scd2_has_name(lfirst(cell), other->settings.key))
			names = lappend(names, lfirst(cell));
	}
	return names;
}

/* The view's name for a column of "other".  "taken" are the history's. */
static char *
prefixed_name(const History *other, const char *column, const char *prefix, List *taken)
{
	char *name = psprintf("%s%s", prefix, column);

	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("with its prefix, the name of column \"%s\" of \"%s\" is longer than %d bytes",
					   column, other->name, NAMEDATALEN - 1),
				errhint("Pass a shorter prefix, or leave that column out of columns."),
				scd2_errcolumn(other, column));
	if (scd2_is_reserved_name(name) || scd2_has_name(name, taken))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("column \"%s\" of \"%s\" cannot be named \"%s\" in the combined history",
					   column, other->name, name),
				scd2_is_reserved_name(name)
					? errdetail("That name is reserved.")
					: errdetail("The first history has a column of that name."),
				errhint("Pass %s prefix for the columns of \"%s\", or leave that one out of columns.",
						*prefix != '\0' ? "another" : "a", other->name),
				scd2_errcolumn(other, column));
	return name;
}

static void
add_column(Combining *combining, CombinedColumn column)
{
	CombinedColumn *copy = palloc(sizeof(CombinedColumn));

	*copy = column;
	combining->columns = lappend(combining->columns, copy);
}

static void
choose_columns(Combining *combining, FunctionCallInfo fcinfo)
{
	const History *other = combining->other;
	const char *prefix =
		PG_ARGISNULL(ARG_PREFIX) ? "" : scd2_text_argument(fcinfo, ARG_PREFIX);
	List *own = scd2_readable_data_names(combining->history);
	ListCell *cell;

	foreach(cell, own)
		add_column(combining, (CombinedColumn){lfirst(cell), lfirst(cell), false});
	foreach(cell, other_columns(fcinfo, other))
		add_column(combining,
				   (CombinedColumn){prefixed_name(other, lfirst(cell), prefix, own),
									lfirst(cell), true});
	for (int i = 0; i < CONTROL_COLUMNS; i++)
		add_column(combining, (CombinedColumn){pstrdup(scd2_control_columns[i].name)});
}

/* Has a table a plain index whose first column has one of these names? */
static bool
has_index_on(Oid relid, List *names)
{
	Relation table = table_open(relid, AccessShareLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		char *first = get_attname(relid, index->rd_index->indkey.values[0], true);

		found |= first != NULL && scd2_has_name(first, names) &&
				 index->rd_index->indisvalid && RelationGetIndexPredicate(index) == NIL;
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
	return found;
}

/*
 * Should "other" be read one key at a time?  Only if it is a view, since the planner
 * can choose that for a table.  Not if the on_columns are in the history's key, since
 * a filter on that key then reaches the view.  And not without an index, since each
 * look-up would read a whole table.
 */
static bool
needs_look_ups(const Combining *combining)
{
	const History *history = combining->history;
	const History *other = combining->other;
	bool is_foreign = false;
	ListCell *cell;

	foreach(cell, combining->on_columns)
		is_foreign |= !scd2_has_name(lfirst(cell), history->settings.key);
	if (!is_foreign || get_rel_relkind(other->relid) != RELKIND_VIEW)
		return false;

	foreach(cell, scd2_lock_tables(other->relid))
	{
		Oid relid = lfirst_oid(cell);

		if (get_rel_relkind(relid) != RELKIND_VIEW && !get_rel_relispartition(relid) &&
			!scd2_has_settings(relid) && !has_index_on(relid, other->settings.key))
			return false;
	}
	return true;
}

/*
 * Returns the view's schema.  Refuses a view that would read itself, and a permanent
 * one on a temporary table.
 */
static Oid
check_name(RangeVar *name, Oid view, const Combining *combining)
{
	Oid schema =
		OidIsValid(view) ? get_rel_namespace(view) : RangeVarGetCreationNamespace(name);
	ListCell *cell;

	foreach(cell, list_concat(scd2_lock_tables(combining->history->relid),
							  scd2_lock_tables(combining->other->relid)))
	{
		if (lfirst_oid(cell) == view)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("combined history \"%s\" would read itself", name->relname),
					errhint("Pass another name for the new view."));
		if (get_rel_persistence(lfirst_oid(cell)) == RELPERSISTENCE_TEMP &&
			!isTempNamespace(schema))
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("cannot combine temporary history \"%s\" under a permanent name",
						   get_rel_name(lfirst_oid(cell))),
					errhint("Put \"pg_temp.\" before the name."));
	}
	return schema;
}

/* Locks the combined history of this name.  If the name is free, reserves it instead. */
static Oid
find_view(RangeVar *name)
{
	Oid view = scd2_find_or_reserve(name);

	if (!OidIsValid(view))
		return view;
	if (scd2_find_combination(view) == NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name->relname),
				errhint("Pass a name that is not in use; scd2_combine creates a view."));
	scd2_require_owner(view, "replace it");
	LockRelationOid(view, AccessExclusiveLock);
	return view;
}

/* Moves an existing view's columns to the front, since new ones must come last. */
static void
keep_order(Combining *combining, Oid view)
{
	List *ordered = NIL;
	ListCell *name;
	ListCell *cell;

	foreach(name, scd2_all_column_names(view))
	{
		foreach(cell, combining->columns)
		{
			if (strcmp(((CombinedColumn *) lfirst(cell))->name, lfirst(name)) == 0)
				ordered = lappend(ordered, lfirst(cell));
		}
		if (list_length(ordered) <= foreach_current_index(name))
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("combined history \"%s\" would lose column \"%s\"",
						   get_rel_name(view), (char *) lfirst(name)),
					errhint("Drop the view, and call scd2_combine again."));
	}
	combining->columns = list_concat_unique_ptr(ordered, combining->columns);
}

/*
 * scd2_combine(name, history, other, on_columns, columns, prefix): creates or replaces
 * the view, and returns it.  Takes AccessExclusiveLock on an existing view, which the
 * caller must own, and then AccessShareLock on the two histories.
 */
SCD2_FUNCTION(scd2_combine, 6, 0)
{
	Combining combining = {0};
	RangeVar *name;
	Oid schema;
	Oid view;

	PreventCommandIfReadOnly("scd2_combine()");
	scd2_require_argument(fcinfo, ARG_NAME, "name");
	name = scd2_parse_relation_name(scd2_text_argument(fcinfo, ARG_NAME), "name");
	scd2_connect();
	view = find_view(name);

	combining.history = input_argument(fcinfo, ARG_HISTORY, "history");
	combining.other = input_argument(fcinfo, ARG_OTHER, "other");
	schema = check_name(name, view, &combining);
	combining.on_columns = on_columns(fcinfo, combining.history, combining.other);
	combining.looks_up = needs_look_ups(&combining);
	choose_columns(&combining, fcinfo);
	if (OidIsValid(view))
		keep_order(&combining, view);

	scd2_execute("CREATE OR REPLACE VIEW %s WITH (security_invoker) AS %s",
				 quote_qualified_identifier(get_namespace_name_or_temp(schema),
											name->relname),
				 scd2_combined_sql(&combining));
	if (!OidIsValid(view))
	{
		view = get_relname_relid(name->relname, schema);
		scd2_share_view(view, combining.history->relid);
	}
	scd2_disconnect();
	PG_RETURN_OID(view);
}
