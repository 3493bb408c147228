/*
 * changed_fields.c
 *	  scd2_changed_fields, which is a SQL wrapper around
 *
 *		_scd2_changed_fields(history, fields, first_day, last_day, time_zone)
 *
 * Where it is inlined, a walker finds each version's changes.  Otherwise, and in
 * a database that still has release 1.0's declaration, the function walks the history.
 * changes.c compares the versions for both.
 */
#include "postgres.h"

#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "read/changes.h"
#include "read/walkers.h"

typedef enum ChangesArgument
{
	ARG_HISTORY,
	ARG_FIELDS,
	ARG_FIRST_DAY,
	ARG_LAST_DAY,
	ARG_TIME_ZONE,
	ARGUMENTS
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

	/* For the walker. */
	TupleDesc desc;
	Datum *changes; /* of the current version; one for each field, and a gap */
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
SCD2_FUNCTION(scd2_changed_fields, ARGUMENTS, CHANGE_COLUMNS)
{
	ChangeList list = {.fcinfo = fcinfo};
	const History *history =
		scd2_begin_comparison(&list.comparison, fcinfo, ARG_FIRST_DAY, scd2_walk_init);

	InitMaterializedSRF(fcinfo, 0);
	list.comparison.report = return_change;
	scd2_compare_all(&list.comparison, scd2_own_row_sql(history, "h"));
	return (Datum) 0;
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
begin_changes(FunctionCallInfo fcinfo)
{
	ChangeList *list = palloc0(sizeof(ChangeList));
	Oid type = get_element_type(get_fn_expr_rettype(fcinfo->flinfo));

	if (!OidIsValid(type) ||
		(list->desc = lookup_rowtype_tupdesc_copy(type, -1))->natts != AT_VERSION)
		scd2_refuse_declaration(fcinfo);
	(void) scd2_begin_comparison(&list->comparison, fcinfo, ARG_FIRST_DAY,
								 scd2_walker_init);
	list->comparison.report = list_change;
	list->comparison.looks_ahead = true;
	list->comparison.walk.after_entity = NULL;
	list->changes =
		palloc(sizeof(Datum) * (list_length(list->comparison.walk.fields) + 1));
	return &list->comparison.walk;
}

/* Holds a version that has changes, or that a gap may yet follow. */
static bool
find_changes(Walk *walk, TupleTableSlot *version, bool is_first)
{
	ChangeList *list = (ChangeList *) walk;

	list->count = 0;
	scd2_walk_visit(walk, version, is_first);
	return list->count > 0 || list->comparison.shows_gaps;
}

static bool
take_changes(Walk *walk, TimestampTz next, Datum *changes)
{
	ChangeList *list = (ChangeList *) walk;

	if (list->comparison.shows_gaps)
		scd2_report_gap(&list->comparison, next);
	*changes =
		PointerGetDatum(construct_array(list->changes, list->count, list->desc->tdtypeid,
										-1, false, TYPALIGN_DOUBLE));
	return list->count > 0;
}

/*
 * Is the live version before this one needed?  The query may leave out those that
 * ended before first_day.
 */
static bool
lacks_live_version(const Walk *walk, const TupleTableSlot *first)
{
	Extent extent = scd2_walk_extent(first);

	return extent.deleted || extent.from >= ((const Comparison *) walk)->since;
}

/* Guesses that half of the versions that are not an entity's first have changes. */
static double
estimate_changes(double versions, double entities)
{
	return Max(versions - entities, versions / 4) / 2;
}

const Walker scd2_change_walker = {"_scd2_changes",
								   ARGUMENTS,
								   begin_changes,
								   find_changes,
								   .result = take_changes,
								   .wants_earlier = lacks_live_version,
								   .estimate = estimate_changes};

/*
 * An instant of a day, or "otherwise" for a null.  A day of another year than 1 to 9999
 * is left to the walker, which has the better error.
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
		scd2_walker_row_sql(history, "e"), scd2_versions_sql(history),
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

	appendStringInfo(condition,
					 "($4 IS NULL OR h._available_from OPERATOR(pg_catalog.<=) %s)%s",
					 day_bound_sql(history, "$4", MOMENT_AT, "infinity"),
					 scd2_is_adopted(history) ? " AND " LASTS("h") : "");
	if (has_lower_bound)
		appendStringInfo(
			condition,
			" AND ($3 IS NULL OR h._available_until IS NULL OR h._available_until OPERATOR(pg_catalog.>=) %s)",
			day_bound_sql(history, "$3", MOMENT_BOUND, "-infinity"));
	return psprintf("SELECT (s.change).*, %s FROM (SELECT *, %s(v.changes) AS change"
					" FROM (SELECT %s, %s AS changes FROM %s h WHERE %s) v) s",
					scd2_numbered_row_sql(history, "s"),
					scd2_function_name("_scd2_each_change"),
					scd2_numbered_columns_sql(history, "h"),
					scd2_walker_sql(&scd2_change_walker, history,
									has_lower_bound ? earlier_sql(history) : "NULL"),
					scd2_versions_sql(history), condition->data);
}
