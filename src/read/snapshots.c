/*
 * snapshots.c
 *	  The query behind scd2_snapshots.
 *
 * It scans the history once, and repeats each version for the periods at whose end
 * it was in effect.  Nothing is sorted or joined, and a filter on the result still
 * reaches the scan.  scd2_snapshots is a SQL wrapper, inlined like scd2_asof, around
 *
 *		_scd2_snapshots(history, period, first_day, last_day, changes_only,
 *						include_deleted, time_zone)
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "read/read.h"

/* The arguments of _scd2_cuts.  _scd2_check_cuts and _scd2_first_cut have the first 7. */
typedef enum CutArgument
{
	ARG_PERIOD,
	ARG_FIRST_DAY,
	ARG_LAST_DAY,
	ARG_CALL_ZONE,
	ARG_BUSINESS_ZONE,
	ARG_CALENDAR,
	ARG_FISCAL_YEAR_START,
	ARG_CHANGES_ONLY,
	ARG_FROM,
	ARG_UNTIL
} CutArgument;

/* Only these can differ between calls, as in a lateral join. */
#define VARYING_ARGUMENTS (ARG_CALL_ZONE + 1)

typedef struct Cuts
{
	MemoryContext context; /* of what depends on the arguments */
	NullableDatum arguments[VARYING_ARGUMENTS];
	Periods *periods; /* number 0 is the last; NULL if there are none */
	bool is_bounded;
	int first; /* the first period's number, if is_bounded */
	TupleDesc desc;

	/* For the current version. */
	bool in_version;
	bool has_callback;
	int next;
	int last;
} Cuts;

/*
 * A condition that compares a version with the end of the period that holds a day.  It
 * only saves work: _scd2_cuts would give nothing for the versions that fail it.
 */
static char *
reaches_period(const History *history, const char *day, const char *comparison)
{
	const Settings *settings = &history->settings;

	return psprintf("(pg_catalog.isfinite(%1$s) IS NOT TRUE OR %2$s (SELECT ends_at FROM %3$s($2, %1$s, %1$s, coalesce($7, %4$s), %5$s, %6$d)))",
					day, comparison, scd2_function_name("scd2_periods"),
					scd2_nullable_literal(settings->time_zone),
					scd2_nullable_literal(settings->calendar),
					scd2_fiscal_year_start(settings));
}

/*
 * The query that takes the place of a call of _scd2_snapshots.  Takes AccessShareLock
 * on the history.
 */
char *
scd2_snapshots_query(const FuncExpr *call)
{
	History *history = scd2_describe_readable(exprType(linitial(call->args)));
	const Settings *settings = &history->settings;
	char *periods =
		psprintf("$2, $3, $4, $7, %s, %s, %d", scd2_nullable_literal(settings->time_zone),
				 scd2_nullable_literal(settings->calendar),
				 scd2_fiscal_year_start(settings));

	return psprintf(
		"SELECT (s.cut).period_start, (s.cut).period_end, %s"
		" FROM (SELECT %s, %s(%s, $5, h._available_from, h._available_until) AS cut"
		" FROM %s h WHERE %s($7) AND %s(%s) AND %s AND %s%s%s) s",
		scd2_numbered_row_sql(history, "s"), scd2_numbered_columns_sql(history, "h"),
		scd2_function_name("_scd2_cuts"), periods, scd2_versions_sql(history),
		scd2_function_name("_scd2_check_zone"), scd2_function_name("_scd2_check_cuts"),
		periods,
		reaches_period(history, "$3",
					   "h._available_until IS NULL OR h._available_until OPERATOR(pg_catalog.>=)"),
		reaches_period(history, "$4", "h._available_from OPERATOR(pg_catalog.<)"),
		scd2_purge_warning_sql(history,
							   psprintf("%s(%s)", scd2_function_name("_scd2_first_cut"),
										periods)),
		scd2_has_deleted(history) ? " AND ($6 OR h._deleted IS NOT TRUE)" : "");
}

static void
find_periods(Cuts *cuts, FunctionCallInfo fcinfo)
{
	Calendar calendar = scd2_calendar(scd2_text_argument(fcinfo, ARG_CALENDAR),
									  PG_ARGISNULL(ARG_FISCAL_YEAR_START)
										  ? 1
										  : PG_GETARG_INT32(ARG_FISCAL_YEAR_START));
	pg_tz *zone = scd2_business_zone(scd2_text_argument(fcinfo, ARG_CALL_ZONE),
									 scd2_text_argument(fcinfo, ARG_BUSINESS_ZONE));
	PeriodUnit unit;
	DateADT first;
	DateADT last;

	scd2_require_argument(fcinfo, ARG_PERIOD, "period");
	unit = scd2_period_unit(scd2_text_argument(fcinfo, ARG_PERIOD));
	first = PG_ARGISNULL(ARG_FIRST_DAY) ? DATEVAL_NOBEGIN
										: scd2_day_argument(fcinfo, ARG_FIRST_DAY, unit);
	last = PG_ARGISNULL(ARG_LAST_DAY) ? scd2_today(zone)
									  : scd2_day_argument(fcinfo, ARG_LAST_DAY, unit);
	cuts->periods = first > last ? NULL : scd2_periods_from(&calendar, unit, zone, last);
	cuts->is_bounded = cuts->periods != NULL && !DATE_IS_NOBEGIN(first);
	if (cuts->is_bounded)
		cuts->first = scd2_period_of_day(cuts->periods, first);
}

/*
 * _scd2_check_cuts: true, or an error for bad arguments.  The query calls it once, so
 * that the error also comes for an empty history, where _scd2_cuts is never called.
 */
SCD2_FUNCTION(scd2_check_cuts, 7, 0)
{
	Cuts cuts;

	find_periods(&cuts, fcinfo);
	PG_RETURN_BOOL(true);
}

/*
 * _scd2_first_cut: the last instant of the first period.  Without a first day, the
 * periods start with the history, whenever that is, and so it is -infinity.
 */
SCD2_FUNCTION(scd2_first_cut, 7, 0)
{
	Cuts cuts;

	find_periods(&cuts, fcinfo);
	if (cuts.periods == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(cuts.is_bounded
							  ? scd2_period(cuts.periods, cuts.first)->ends_at - 1
							  : DT_NOBEGIN);
}

static bool
is_text_argument(int argno)
{
	return argno == ARG_PERIOD || argno == ARG_CALL_ZONE;
}

static bool
has_same_arguments(const Cuts *cuts, FunctionCallInfo fcinfo)
{
	for (int i = 0; i < VARYING_ARGUMENTS; i++)
	{
		NullableDatum kept = cuts->arguments[i];

		if (kept.isnull != PG_ARGISNULL(i) ||
			!(kept.isnull || (is_text_argument(i)
								  ? datumIsEqual(kept.value, PG_GETARG_DATUM(i), false, -1)
								  : kept.value == PG_GETARG_DATUM(i))))
			return false;
	}
	return true;
}

static Cuts *
prepare(FunctionCallInfo fcinfo)
{
	Cuts *cuts = fcinfo->flinfo->fn_extra;
	MemoryContext caller;

	if (cuts != NULL && has_same_arguments(cuts, fcinfo))
		return cuts;
	if (cuts == NULL)
	{
		cuts = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Cuts));
		cuts->context = AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "scd2 cuts",
											  ALLOCSET_DEFAULT_SIZES);
	}

	MemoryContextReset(cuts->context);
	caller = MemoryContextSwitchTo(cuts->context);
	for (int i = 0; i < VARYING_ARGUMENTS; i++)
	{
		cuts->arguments[i] = fcinfo->args[i];
		if (is_text_argument(i) && !PG_ARGISNULL(i))
			cuts->arguments[i].value = datumCopy(PG_GETARG_DATUM(i), false, -1);
	}
	find_periods(cuts, fcinfo);
	(void) get_call_result_type(fcinfo, NULL, &cuts->desc);
	BlessTupleDesc(cuts->desc);
	MemoryContextSwitchTo(caller);
	return cuts;
}

static void
enter_version(Cuts *cuts, TimestampTz from, bool changes_only)
{
	cuts->in_version = true;
	cuts->next = 1;
	cuts->last = 0;
	if (cuts->periods == NULL || from >= scd2_period(cuts->periods, 0)->ends_at)
		return;

	if (!cuts->is_bounded || from >= scd2_period(cuts->periods, cuts->first)->starts_at)
	{
		cuts->next = scd2_period_of_instant(cuts->periods, from);
		cuts->last = changes_only ? cuts->next : 0;
	}
	else if (!changes_only)
		cuts->next = cuts->first;
}

/* Resets the state when the executor abandons a version's set before its end. */
static void
leave_version(Datum arg)
{
	Cuts *cuts = (Cuts *) DatumGetPointer(arg);

	cuts->in_version = cuts->has_callback = false;
}

/*
 * _scd2_cuts: the periods at whose end one version was in effect.  It keeps its
 * periods from one set to the next, so it cannot use the SRF macros.
 */
SCD2_FUNCTION(scd2_cuts, 10, 2)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Cuts *cuts = fcinfo->flinfo->fn_extra;
	const Period *period;

	if (result == NULL || !IsA(result, ReturnSetInfo))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));
	if (cuts == NULL || !cuts->in_version)
	{
		cuts = prepare(fcinfo);
		if (!cuts->has_callback)
			RegisterExprContextCallback(result->econtext, leave_version,
										PointerGetDatum(cuts));
		cuts->has_callback = true;
		enter_version(cuts,
					  PG_ARGISNULL(ARG_FROM) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(ARG_FROM),
					  scd2_flag_argument(fcinfo, ARG_CHANGES_ONLY));
	}

	period = cuts->next <= cuts->last ? scd2_period(cuts->periods, cuts->next++) : NULL;
	if (period == NULL ||
		(!PG_ARGISNULL(ARG_UNTIL) && PG_GETARG_TIMESTAMPTZ(ARG_UNTIL) < period->ends_at))
	{
		cuts->in_version = false;
		result->isDone = ExprEndResult;
		PG_RETURN_NULL();
	}
	result->isDone = ExprMultipleResult;
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(cuts->desc,
										  (Datum[]){DateADTGetDatum(period->first_day),
													DateADTGetDatum(period->last_day)},
										  (bool[]){false, false})));
}
