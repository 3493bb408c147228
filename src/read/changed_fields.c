/*
 * changed_fields.c
 *	  scd2_changed_fields, which is a SQL wrapper around
 *
 *		_scd2_changed_fields(history, fields, first_day, last_day, time_zone)
 *
 * Where it is inlined, a window function finds each version's changes.  Otherwise, and in
 * a database that still has release 1.0's declaration, the function walks the history.
 * changes.c compares the versions for both.
 */
#include "postgres.h"

#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "read/changes.h"
#include "read/windows.h"

typedef enum ChangesArgument
{
	ARG_HISTORY,
	ARG_FIELDS,
	ARG_FIRST_DAY,
	ARG_LAST_DAY,
	ARG_TIME_ZONE,
	ARG_VERSION,
	ARG_EARLIER
} ChangesArgument;

/* The result's columns.  Those before the last are the type _scd2_change. */
typedef enum ChangeColumn
{
	AT_FROM,
	AT_DAY,
	AT_FIELD,
	AT_OLD,
	AT_NEW,
	AT_VERSION,
	CHANGE_COLUMNS
} ChangeColumn;

typedef struct ChangeList
{
	Comparison comparison; /* first, so that its callback can find the rest */

	/* For the walk. */
	FunctionCallInfo fcinfo;

	/* For the window function. */
	TupleDesc desc;
	Datum *changes; /* of the current version; a field has at most two */
	int count;
} ChangeList;

static void
describe_change(const Comparison *comparison, const Change *change, Datum *values,
				bool *nulls)
{
	const Field *field = list_nth(comparison->walk.fields, change->number);

	memset(nulls, false, sizeof(bool) * CHANGE_COLUMNS);
	values[AT_FROM] = TimestampTzGetDatum(change->at);
	values[AT_DAY] = DateADTGetDatum(scd2_day_of(change->at, comparison->zone));
	values[AT_FIELD] = CStringGetTextDatum(field->name);
	if (!(nulls[AT_OLD] = change->old_value.isnull))
		values[AT_OLD] = CStringGetTextDatum(
			scd2_stable_text(field->type, change->old_value.value, "UTC"));
	if (!(nulls[AT_NEW] = change->new_value.isnull))
		values[AT_NEW] = CStringGetTextDatum(
			scd2_stable_text(field->type, change->new_value.value, "UTC"));
}

static void
return_change(Comparison *comparison, const Change *change)
{
	const Walk *walk = &comparison->walk;
	Datum values[CHANGE_COLUMNS];
	bool nulls[CHANGE_COLUMNS];

	describe_change(comparison, change, values, nulls);
	values[AT_VERSION] =
		change->is_gap ? comparison->previous_row : walk->row->tts_values[walk->extra];
	scd2_return_row(((ChangeList *) comparison)->fcinfo, values, nulls);
}

/*
 * _scd2_changed_fields: a row for each field in which a version that starts on those days
 * differs from the live one before it.  Reads the history as the caller.
 */
SCD2_FUNCTION(scd2_changed_fields, 5, CHANGE_COLUMNS)
{
	ChangeList list = {.fcinfo = fcinfo};
	const History *history =
		scd2_begin_comparison(&list.comparison, fcinfo, ARG_FIRST_DAY, scd2_walk_init);

	InitMaterializedSRF(fcinfo, 0);
	list.comparison.report = return_change;
	scd2_compare_all(&list.comparison, scd2_own_row_sql(history, "h"));
	return (Datum) 0;
}

/*
 * _scd2_check_changes: true, or the error for bad arguments.  The query calls it once, so
 * that errors and warnings also come for an empty history.
 */
SCD2_FUNCTION(scd2_check_changes, 5, 0)
{
	Comparison comparison;

	(void) scd2_begin_comparison(&comparison, fcinfo, ARG_FIRST_DAY, scd2_walk_init);
	PG_RETURN_BOOL(true);
}

static void
list_change(Comparison *comparison, const Change *change)
{
	ChangeList *list = (ChangeList *) comparison;
	Datum values[CHANGE_COLUMNS];
	bool nulls[CHANGE_COLUMNS];

	describe_change(comparison, change, values, nulls);
	list->changes[list->count++] =
		HeapTupleGetDatum(heap_form_tuple(list->desc, values, nulls));
}

static Walk *
begin_window(FunctionCallInfo fcinfo)
{
	ChangeList *list = palloc0(sizeof(ChangeList));
	Oid type = get_element_type(get_fn_expr_rettype(fcinfo->flinfo));

	if (!OidIsValid(type) ||
		(list->desc = lookup_rowtype_tupdesc_copy(type, -1))->natts != AT_VERSION)
		scd2_refuse_declaration(fcinfo);
	(void) scd2_begin_comparison(&list->comparison, fcinfo, ARG_FIRST_DAY,
								 scd2_window_walk_init);
	list->comparison.report = list_change;
	list->comparison.looks_ahead = true;
	list->changes =
		palloc(sizeof(Datum) * (list_length(list->comparison.walk.fields) + 1));
	return &list->comparison.walk;
}

/* Starts an entity.  True if it has taken the live version before those in the window. */
static bool
take_earlier(WindowCall *call)
{
	const Comparison *comparison = (Comparison *) call->walk;
	TupleTableSlot *version = scd2_window_version(call, ARG_VERSION, 0);
	Extent first = version != NULL ? scd2_walk_extent(version) : (Extent){DT_NOBEGIN};

	if ((!first.deleted && first.from < comparison->since) ||
		(version = scd2_window_version(call, ARG_EARLIER, 0)) == NULL)
		return false;
	scd2_walk_visit(call->walk, version, true);
	return true;
}

/*
 * _scd2_changes(history, fields, first_day, last_day, time_zone, version, earlier), a
 * window function: the changes that belong to a version, or NULL.  The window may lack
 * the versions that ended before first_day.  "earlier" is then the last live one of
 * those.
 */
SCD2_FUNCTION(scd2_changes, 7, 0)
{
	WindowCall *call = scd2_window_call(fcinfo, ARG_VERSION, begin_window);
	ChangeList *list = (ChangeList *) call->walk;
	bool is_first = call->position == 0 && !take_earlier(call);
	TupleTableSlot *version = scd2_window_version(call, ARG_VERSION, 0);

	if (version == NULL)
		PG_RETURN_NULL();
	list->count = 0;
	scd2_walk_visit(call->walk, version, is_first);
	if (list->comparison.shows_gaps)
	{
		version = scd2_window_version(call, ARG_VERSION, 1);
		scd2_report_gap(&list->comparison,
						version != NULL ? scd2_walk_extent(version).from : DT_NOEND);
	}
	if (list->count == 0)
		PG_RETURN_NULL();
	PG_RETURN_POINTER(construct_array(list->changes, list->count, list->desc->tdtypeid,
									  -1, false, TYPALIGN_DOUBLE));
}

/*
 * An instant of a day, or "otherwise" for a null.  A day of another year than 1 to 9999
 * is left to _scd2_check_changes, which has the better error.
 */
static char *
day_bound_sql(const History *history, const char *day, MomentUse use,
			  const char *otherwise)
{
	char *moment =
		psprintf("CASE WHEN %1$s OPERATOR(pg_catalog.>=) '0001-01-01' AND %1$s OPERATOR(pg_catalog.<=) '9999-12-31' THEN %1$s END::%2$s",
				 day, scd2_function_name("scd2_moment"));

	return psprintf("coalesce(%s, '%s')", scd2_bound_sql(history, moment, use, "$5"),
					otherwise);
}

/* The last live version before "h", if there is a first_day. */
static char *
earlier_sql(const History *history)
{
	return psprintf(
		"CASE WHEN $3 IS NOT NULL THEN (SELECT %s FROM %s e WHERE %s AND NOT e._deleted"
		" AND e._available_from OPERATOR(pg_catalog.<) h._available_from ORDER BY e._available_from DESC LIMIT 1) END",
		scd2_window_row_sql(history, "e", "$2"), scd2_versions_sql(history),
		scd2_same_key_sql(history, "e", "h"));
}

/*
 * The query that takes the place of a call of _scd2_changed_fields.  Takes
 * AccessShareLock on the history.  The versions that ended before first_day are left out
 * only if the last live one can be looked up.
 */
char *
scd2_changed_fields_query(const FuncExpr *call)
{
	History *history =
		scd2_describe_keyed(scd2_row_type_relation(exprType(linitial(call->args))));
	bool has_lower_bound = scd2_can_look_up(history);
	StringInfo condition = makeStringInfo();

	appendStringInfo(
		condition,
		"%s($1, $2, $3, $4, $5) AND ($4 IS NULL OR h._available_from OPERATOR(pg_catalog.<=) %s)%s",
		scd2_function_name("_scd2_check_changes"),
		day_bound_sql(history, "$4", MOMENT_AT, "infinity"),
		scd2_is_adopted(history) ? " AND " LASTS("h") : "");
	if (has_lower_bound)
		appendStringInfo(
			condition,
			" AND ($3 IS NULL OR h._available_until IS NULL OR h._available_until OPERATOR(pg_catalog.>=) %s)",
			day_bound_sql(history, "$3", MOMENT_BOUND, "-infinity"));
	return psprintf("SELECT (s.change).*, %s FROM (SELECT *, %s(v.changes) AS change"
					" FROM (SELECT %s, %s($1, $2, $3, $4, $5, %s, %s) %s AS changes FROM %s h WHERE %s) v"
					" WHERE pg_catalog.cardinality(v.changes) OPERATOR(pg_catalog.>) 0) s",
					scd2_numbered_row_sql(history, "s"),
					scd2_function_name("_scd2_each_change"),
					scd2_numbered_columns_sql(history, "h"),
					scd2_function_name("_scd2_changes"),
					scd2_window_row_sql(history, "h", "$2"),
					has_lower_bound ? earlier_sql(history) : "NULL",
					scd2_window_sql(history), scd2_versions_sql(history),
					condition->data);
}
