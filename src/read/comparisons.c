/*
 * comparisons.c
 *	  Lets an inlined reader choose and compare columns as a load does.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "read/read.h"

/* A call site's last list of fields, and whether that names its column. */
typedef struct LastFields
{
	Datum fields;
	bool is_named;
} LastFields;

static List *
named_fields(const History *history, List *given)
{
	List *columns = scd2_readable_names(history);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, given)
	{
		char *name = list_nth(columns, scd2_require_column(lfirst(cell), columns,
														   "fields", history->name));

		if (scd2_is_control_column(name) && strcmp(name, DELETED_COLUMN) != 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("control column \"%s\" is not a field of history \"%s\"", name,
						   history->name),
					errhint(
						"Of the control columns only _deleted can be named; the others are in the column \"version\" of the result."),
					scd2_errcolumn(history, name));
		names = list_append_unique_ptr(names, name);
	}
	return names;
}

/*
 * The columns that a reader's argument "fields" names, each once, or the tracked ones for
 * NULL.  A bad name is an error.
 */
List *
scd2_fields_argument(const History *history, FunctionCallInfo fcinfo, int argno)
{
	return PG_ARGISNULL(argno)
			   ? scd2_tracked_names(history)
			   : named_fields(history, scd2_list_argument(fcinfo, argno, "fields"));
}

/*
 * Returns a condition that the expression "fields" names a column.  It is NULL if
 * "fields" is, and raises the error for a bad name.
 */
char *
scd2_is_field_sql(const History *history, const char *fields, const char *column)
{
	return psprintf("%s('%u', %s, %s)", scd2_function_name("_scd2_is_field"),
					history->relid, fields, quote_literal_cstr(column));
}

/* The same, except that NULL stands for the tracked columns. */
char *
scd2_is_compared_sql(const History *history, const char *fields, const char *column)
{
	int c = scd2_exact_name(column, scd2_column_names(history));

	return psprintf("coalesce(%s, %s)", scd2_is_field_sql(history, fields, column),
					c != NAME_UNKNOWN && history->columns[c].use == COLUMN_TRACKED
						? "true"
						: "false");
}

/*
 * _scd2_is_field(history, fields, name): is "name" among the fields?  It reads the
 * history's column names, yet is immutable, so that the planner folds it.  That is
 * safe in a query on the history, which is planned anew when they change.
 */
SCD2_FUNCTION(scd2_is_field, 3, 0)
{
	FmgrInfo *call = fcinfo->flinfo;
	LastFields *last = call->fn_extra;
	Datum fields = PointerGetDatum(PG_GETARG_ARRAYTYPE_P(1));
	List *names;
	MemoryContext caller;

	if (last != NULL && datumIsEqual(last->fields, fields, false, -1))
		PG_RETURN_BOOL(last->is_named);
	names = named_fields(scd2_describe_shown(PG_GETARG_OID(0)),
						 scd2_list_argument(fcinfo, 1, "fields"));

	caller = MemoryContextSwitchTo(call->fn_mcxt);
	if (last == NULL)
		last = call->fn_extra = palloc(sizeof(LastFields));
	else
		pfree(DatumGetPointer(last->fields));
	last->fields = datumCopy(fields, false, -1);
	MemoryContextSwitchTo(caller);
	last->is_named = scd2_has_name(scd2_text_argument(fcinfo, 2), names);
	PG_RETURN_BOOL(last->is_named);
}

/*
 * Returns a condition that the expressions "a" and "b", two values of a column, are the
 * same for a load.  It is never NULL.  The history's settings must be resolved.
 */
char *
scd2_same_value_sql(const History *history, const char *column, const char *a,
					const char *b)
{
	int c = scd2_exact_name(column, scd2_column_names(history));
	List *paths = NIL;
	ListCell *cell;

	if (c == NAME_UNKNOWN || history->columns[c].ignored_paths == NIL)
		return psprintf("%s(%s, %s)", scd2_function_name("_scd2_same"), a, b);

	foreach(cell, history->settings.ignore_paths)
	{
		if (strcmp(scd2_parse_json_path(lfirst(cell)).column, column) == 0)
			paths = lappend(paths, lfirst(cell));
	}
	return psprintf("%s(%s, %s, %s)", scd2_function_name("_scd2_same_but"), a, b,
					scd2_text_array_sql(paths));
}

/*
 * _scd2_same_but(a, b, paths): are two json or jsonb values the same outside these of
 * ignore_paths?  The paths are read once for each call site.
 */
SCD2_FUNCTION(scd2_same_but, 3, 0)
{
	FmgrInfo *call = fcinfo->flinfo;

	if (call->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->fn_mcxt);
		Oid type = getBaseType(get_fn_expr_argtype(call, 0));
		Equality *equality;
		List *keys = NIL;
		ListCell *cell;

		if (type != JSONOID && type != JSONBOID)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("type %s has no paths", format_type_be(type)));
		foreach(cell, scd2_list_argument(fcinfo, 2, "paths"))
			keys = lappend(keys, scd2_parse_json_path(lfirst(cell)).keys);
		equality = scd2_equality(type, InvalidOid);
		scd2_ignore_paths(equality, keys);
		call->fn_extra = equality;
		MemoryContextSwitchTo(caller);
	}
	PG_RETURN_BOOL(scd2_values_equal(call->fn_extra, PG_GETARG_DATUM(0), PG_ARGISNULL(0),
									 PG_GETARG_DATUM(1), PG_ARGISNULL(1)));
}
