/*
 * instant.c
 *	  scd2_instant: the instant that a moment means for a history.
 *
 * The function is STABLE, since it reads the history's settings.  Its support function
 * folds a call with constant arguments all the same, so that the planner can prune
 * partitions by it, and makes the plan depend on the history.  Storing settings replaces
 * a trigger on the history, which invalidates such plans.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "read/read.h"

typedef enum InstantArgument
{
	ARG_HISTORY,
	ARG_AT,
	ARG_PERIOD,
	ARG_TIME_ZONE
} InstantArgument;

/* The history's settings, which are read once for each call site of a statement. */
static const Settings *
settings_of(FmgrInfo *function)
{
	if (function->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);

		function->fn_extra =
			&scd2_describe_readable(get_fn_expr_argtype(function, ARG_HISTORY))->settings;
		MemoryContextSwitchTo(caller);
	}
	return function->fn_extra;
}

/*
 * scd2_instant(history, at, period, time_zone): the instant that readers use for "at", or
 * the last of the period that it lies in; NULL for a NULL moment.  It takes
 * AccessShareLock on the history, but reads no row and so needs no right on it.
 */
SCD2_FUNCTION(scd2_instant, 4, 0)
{
	const Settings *settings = settings_of(fcinfo->flinfo);
	MomentContext context = {.call_zone = scd2_text_argument(fcinfo, ARG_TIME_ZONE),
							 .business_zone = settings->time_zone,
							 .calendar = settings->calendar,
							 .fiscal_year_start = scd2_fiscal_year_start(settings)};
	char *period = scd2_text_argument(fcinfo, ARG_PERIOD);
	PeriodUnit unit = period != NULL ? scd2_period_unit(period) : UNIT_DAY;
	Moment at;

	/* As in the readers, a bad zone is an error even if this moment needs none. */
	if (context.call_zone != NULL)
		(void) scd2_zone(context.call_zone);
	if (PG_ARGISNULL(ARG_AT))
		PG_RETURN_NULL();

	at = scd2_datum_moment(PG_GETARG_DATUM(ARG_AT));
	scd2_warn_of_shifted_day(at, unit, &context);
	PG_RETURN_TIMESTAMPTZ(period != NULL ? scd2_period_end(at, unit, &context)
										 : scd2_moment_instant(at, MOMENT_AT, &context));
}

static bool
has_constant_arguments(const FuncExpr *call)
{
	ListCell *cell;

	foreach(cell, call->args)
	{
		if (!IsA(lfirst(cell), Const))
			return false;
	}
	return true;
}

/*
 * Could a constant be misread?  A query on a remote table is sent on as text, with its
 * constants in this connection's DateStyle, and only the ISO style is read alike
 * everywhere.
 */
static bool
garbles_constants(const Query *query, Oid history)
{
	ListCell *cell;

	if (DateStyle == USE_ISO_DATES)
		return false;
	foreach(cell, query != NULL ? query->rtable : NIL)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && scd2_is_remote(entry->relid))
			return true;
	}
	return scd2_is_remote(history);
}

/*
 * The planner support function of scd2_instant.  Makes the plan depend on the history,
 * and returns the call's result as a constant if its arguments are constants.
 */
SCD2_FUNCTION(scd2_instant_support, 1, 0)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	PlannerGlobal *plan;
	FuncExpr *call;
	Oid relid;

	/* Without a plan to record it in, a constant could outlive the settings. */
	if (!IsA(request, SupportRequestSimplify) || request->root == NULL ||
		request->root->glob == NULL || request->fcall->args == NIL)
		PG_RETURN_POINTER(NULL);
	plan = request->root->glob;
	call = request->fcall;
	relid = get_typ_typrelid(exprType(linitial(call->args)));
	if (!OidIsValid(relid) || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE)
		PG_RETURN_POINTER(NULL);

	/* An unfolded call needs this too: PL/pgSQL keeps fn_extra as long as the plan. */
	plan->relationOids =
		list_concat_unique_oid(plan->relationOids, scd2_find_origin(relid).relations);
	if (!has_constant_arguments(call) || garbles_constants(request->root->parse, relid))
		PG_RETURN_POINTER(NULL);

	PG_RETURN_POINTER(evaluate_expr((Expr *) call, call->funcresulttype, -1, InvalidOid));
}
