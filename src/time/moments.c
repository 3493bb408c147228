/*
 * moments.c
 *	  Resolves a moment, an argument of any time-like type, to an instant.
 *
 * 1.0's functions declare their moments anycompatible, and later ones scd2_moment. Either
 * way a literal arrives before the connection's TimeZone could touch it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"

#include "common/common.h"
#include "time/time.h"

/* The business day of a time.  One without a zone goes by its own date. */
DateADT
scd2_day_of_time(TimeValue time, pg_tz *zone)
{
	return time.form == FORM_INSTANT ? scd2_day_of(time.value, zone)
									 : scd2_date_part(time.value);
}

/*
 * Reads an argument of any type that can hold a moment.  It must not be NULL.  Text may
 * name a month only for MOMENT_MONTH; a scd2_moment may do so for any use.
 */
Moment
scd2_read_moment(FunctionCallInfo fcinfo, int argno, MomentUse use)
{
	Oid type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, argno));
	Datum value = PG_GETARG_DATUM(argno);
	Moment moment = {0};
	const char *text;
	const char *cause;

	if (scd2_is_time_type(type))
		return scd2_typed_moment(type, value);
	if (scd2_is_moment_type(type))
		return scd2_datum_moment(value);
	if (!scd2_is_text_type(type) && type != UNKNOWNOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a moment cannot be of type %s", format_type_be(type)),
				errhint(
					"Pass a timestamptz, a date, or ISO 8601 text such as '2025-03-10'."));

	text = scd2_value_text(type, value);
	scd2_limit_text(text, MAX_TEXT_BYTES, "a moment");
	cause = scd2_parse_iso8601(text, &moment.time);
	if (cause == NULL && moment.time.form == FORM_MONTH && use != MOMENT_MONTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("cannot read \"%s\" as a moment: it names a month, not a day",
					   text),
				errhint("Write a day, or cast the month: '%s'::scd2_moment.", text));
	if (cause != NULL)
		scd2_refuse_moment(text, cause, use);
	return moment;
}

static DayRange
period_of(const MomentContext *context, PeriodUnit unit, DateADT day)
{
	Calendar calendar = scd2_calendar(context->calendar, context->fiscal_year_start);

	return scd2_period_of(&calendar, unit, day);
}

/* A moment's day, or for a month the days of the business month that holds its first. */
static DayRange
days_of(Moment moment, pg_tz *zone, const MomentContext *context)
{
	DateADT day = scd2_day_of_time(moment.time, zone);

	return moment.time.form == FORM_MONTH ? period_of(context, UNIT_MONTH, day)
										  : (DayRange){day, day};
}

/*
 * The last instant of the period that a moment lies in.  A month goes by its last day,
 * and a timestamp by its own date.  Raises an error if the context has no zone.
 */
TimestampTz
scd2_period_end(Moment moment, PeriodUnit unit, const MomentContext *context)
{
	pg_tz *zone = scd2_business_zone(context->call_zone, context->business_zone);

	return scd2_day_end(period_of(context, unit, days_of(moment, zone, context).last).last,
						zone);
}

/*
 * The instant that a moment means for a use.  Raises an error if that takes a zone which
 * the context lacks, or leaves in doubt.
 */
TimestampTz
scd2_moment_instant(Moment moment, MomentUse use, const MomentContext *context)
{
	pg_tz *zone;
	DayRange days;

	if (use == MOMENT_MONTH)
		return scd2_period_end(moment, UNIT_MONTH, context);
	if (moment.time.form == FORM_INSTANT)
		return moment.time.value;

	zone = scd2_business_zone(context->call_zone, context->business_zone);
	if (moment.needs_zone && context->call_zone == NULL && !scd2_zone_is_utc(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a timestamp without time zone is ambiguous as a moment"),
				errdetail("It could be in UTC or in the business time zone, %s.",
						  pg_get_timezone_name(zone)),
				errhint(
					"Say which with AT TIME ZONE, or with the time_zone argument of a reader."));
	if (moment.time.form == FORM_WALL_CLOCK)
		return scd2_from_wall_clock(moment.time.value, zone);

	days = days_of(moment, zone, context);
	return use == MOMENT_BOUND ? scd2_day_start(days.first, zone)
							   : scd2_day_end(days.last, zone);
}

/*
 * Is the moment the connection's midnight on the 1st of a month, and in another business
 * period than that date?  date_trunc and generate_series turn a date into such an
 * instant, so the caller most likely meant the date.
 */
static bool
is_shifted_day(Moment moment, PeriodUnit unit, const MomentContext *context)
{
	TimestampTz instant = moment.time.value;
	struct pg_tm tm;
	fsec_t fsec;
	int offset;
	DateADT day;
	pg_tz *zone;

	if (moment.time.form != FORM_INSTANT || TIMESTAMP_NOT_FINITE(instant) ||
		timestamp2tm(instant, &offset, &tm, &fsec, NULL, session_timezone) != 0 ||
		tm.tm_mday != 1)
		return false;
	day = date2j(tm.tm_year, tm.tm_mon, 1) - POSTGRES_EPOCH_JDATE;
	if (instant != scd2_from_wall_clock(day * USECS_PER_DAY, session_timezone))
		return false;

	zone = scd2_business_zone(context->call_zone, context->business_zone);
	return period_of(context, unit, day).first !=
		   period_of(context, unit, scd2_day_of(instant, zone)).first;
}

static void
report_shifted_day(int level, TimestampTz instant, const MomentContext *context)
{
	pg_tz *zone = scd2_business_zone(context->call_zone, context->business_zone);

	ereport(level,
			errcode(level == ERROR ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_WARNING),
			errmsg("midnight of %s in this connection's time zone is on %s in the business time zone, %s",
				   scd2_day_text(scd2_day_of(instant, session_timezone)),
				   scd2_day_text(scd2_day_of(instant, zone)), pg_get_timezone_name(zone)),
			errdetail(
				"The two days are in different months. date_trunc and generate_series turn a date into such a timestamptz."),
			errhint("Cast the argument with ::date to get the month that it starts."));
}

/*
 * Warns once in a statement if a moment that is to name a month, quarter or year is a
 * date that the connection's zone has shifted into another.
 */
void
scd2_warn_of_shifted_day(Moment moment, PeriodUnit unit, const MomentContext *context)
{
	static TimestampTz warned;

	if (unit >= UNIT_MONTH && is_shifted_day(moment, unit, context) &&
		scd2_is_first_in_statement(&warned))
		report_shifted_day(WARNING, moment.time.value, context);
}

/*
 * Is the argument neither a timestamptz nor a scd2_moment?  An instant can then only
 * be text with an explicit offset, which the connection's zone cannot have shifted.
 */
static bool
is_written_out(FunctionCallInfo fcinfo, int argno)
{
	Oid type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, argno));

	return type != TIMESTAMPTZOID && !scd2_is_moment_type(type);
}

/*
 * A day of the month that a writer's argument means.  The argument must not be NULL.  A
 * date that the connection's zone has shifted into another month is an error.
 */
DateADT
scd2_month_argument(FunctionCallInfo fcinfo, int argno, const MomentContext *context)
{
	Moment moment = scd2_read_moment(fcinfo, argno, MOMENT_MONTH);

	if (is_shifted_day(moment, UNIT_MONTH, context) && !is_written_out(fcinfo, argno))
		report_shifted_day(ERROR, moment.time.value, context);
	return scd2_day_of_time(moment.time, scd2_business_zone(context->call_zone,
															context->business_zone));
}

/*
 * _scd2_moment(moment, month_end, call_zone, business_zone, calendar): the instant that a
 * moment means as "at", or with month_end as "month".  The readers' queries call it.
 */
SCD2_FUNCTION(scd2_resolve_moment, 5, 0)
{
	MomentUse use = scd2_flag_argument(fcinfo, 1) ? MOMENT_MONTH : MOMENT_AT;
	MomentContext context = {.call_zone = scd2_text_argument(fcinfo, 2),
							 .business_zone = scd2_text_argument(fcinfo, 3),
							 .calendar = scd2_text_argument(fcinfo, 4),
							 .fiscal_year_start = 1};
	Moment moment;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	moment = scd2_read_moment(fcinfo, 0, use);
	if (use == MOMENT_MONTH && !is_written_out(fcinfo, 0))
		scd2_warn_of_shifted_day(moment, UNIT_MONTH, &context);
	PG_RETURN_TIMESTAMPTZ(scd2_moment_instant(moment, use, &context));
}

/* _scd2_check_zone(time_zone): true for NULL and for a zone's name, else an error. */
SCD2_FUNCTION(scd2_check_zone, 1, 0)
{
	if (!PG_ARGISNULL(0))
		(void) scd2_zone(scd2_text_argument(fcinfo, 0));
	PG_RETURN_BOOL(true);
}
