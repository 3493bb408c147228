/*
 * bounds.c
 *	  Resolves the scd2_moment arguments of an inlined reader.
 */
#include "postgres.h"

#include "read/read.h"

typedef enum BoundArgument
{
	ARG_MOMENT,
	ARG_IS_FIRST,
	ARG_CALL_ZONE,
	ARG_BUSINESS_ZONE,
	ARG_CALENDAR
} BoundArgument;

/* A call site's last result. */
typedef struct Resolved
{
	Moment moment;
	TimestampTz instant;
} Resolved;

/*
 * Returns an expression for the instant that a reader's argument means, as MOMENT_AT or
 * MOMENT_BOUND.  "moment" and "zone" are expressions.  It is NULL for a NULL moment, and
 * warns of one from before a purge.
 */
char *
scd2_bound_sql(const History *history, const char *moment, MomentUse use,
			   const char *zone)
{
	char *instant = psprintf("%s(%s, %s, %s, %s, %s)", scd2_function_name("_scd2_bound"),
							 moment, use == MOMENT_BOUND ? "true" : "false", zone,
							 scd2_nullable_literal(history->settings.time_zone),
							 scd2_nullable_literal(history->settings.calendar));

	return scd2_purge_noting_sql(history, instant);
}

static bool
is_same_moment(Moment a, Moment b)
{
	return a.time.form == b.time.form && a.time.value == b.time.value &&
		   a.needs_zone == b.needs_zone;
}

/*
 * _scd2_bound(moment, is_first, call_zone, business_zone, calendar): the instant that a
 * moment means.  Unless the moment is a constant, a scan calls this for every row, so it
 * keeps its last result.  Of the other arguments only the call's zone can vary.
 */
SCD2_FUNCTION(scd2_bound, 5, 0)
{
	FmgrInfo *call = fcinfo->flinfo;
	Resolved *last = call->fn_extra;
	Resolved result;
	MomentContext context = {.fiscal_year_start = 1};
	MomentUse use;

	if (PG_ARGISNULL(ARG_MOMENT))
		PG_RETURN_NULL();
	result.moment = scd2_datum_moment(PG_GETARG_DATUM(ARG_MOMENT));
	if (result.moment.time.form == FORM_INSTANT)
		PG_RETURN_TIMESTAMPTZ(result.moment.time.value);
	if (last != NULL && is_same_moment(last->moment, result.moment))
		PG_RETURN_TIMESTAMPTZ(last->instant);

	context.call_zone = scd2_text_argument(fcinfo, ARG_CALL_ZONE);
	context.business_zone = scd2_text_argument(fcinfo, ARG_BUSINESS_ZONE);
	context.calendar = scd2_text_argument(fcinfo, ARG_CALENDAR);
	use = scd2_flag_argument(fcinfo, ARG_IS_FIRST) ? MOMENT_BOUND : MOMENT_AT;
	result.instant = scd2_moment_instant(result.moment, use, &context);
	if (last == NULL && get_fn_expr_arg_stable(call, ARG_CALL_ZONE))
		last = call->fn_extra = MemoryContextAlloc(call->fn_mcxt, sizeof(Resolved));
	if (last != NULL)
		*last = result;
	PG_RETURN_TIMESTAMPTZ(result.instant);
}
