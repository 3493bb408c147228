/*
 * moments.c
 *	  Resolves a moment, an argument of any time-like type, to an instant.
 *
 * Moments are declared anycompatible, so a literal arrives as text, before the
 * connection's TimeZone could touch it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/common.h"
#include "time/time.h"

static TimeValue
read_moment(Oid type, Datum value, MomentUse use)
{
	TimeValue time;
	const char *text;
	const char *cause;

	if (scd2_is_time_type(type))
		return scd2_typed_time(type, value);
	if (!scd2_is_text_type(type) && type != UNKNOWNOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a moment cannot be of type %s", format_type_be(type)),
				errhint(
					"Pass a timestamptz, a date, or ISO 8601 text such as '2025-03-10'."));

	text = scd2_value_text(type, value);
	cause = scd2_parse_iso8601(text, &time);
	if (cause == NULL && time.form == FORM_MONTH && use != MOMENT_MONTH)
		cause = "it names a month, not a day";
	if (cause != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("cannot read \"%s\" as a moment: %s", text, cause),
				use == MOMENT_MONTH
					? errhint("Write '2025-03', or any day of the month as '2025-03-10'.")
					: errhint(
						  "Write '2025-03-10', '2025-03-10 14:00' or '2025-03-10T14:00:00-03:00', or pass a timestamptz such as now()."));
	return time;
}

/* A time without a zone goes by its own date. */
DateADT
scd2_day_of_time(TimeValue time, pg_tz *zone)
{
	return time.form == FORM_INSTANT ? scd2_day_of(time.value, zone)
									 : scd2_date_part(time.value);
}

/*
 * call_zone is the call's time_zone argument and business_zone the history's
 * setting.  Either may be NULL.  The calendar counts only for a month.
 */
static TimestampTz
resolve(Oid type, Datum value, MomentUse use, const char *call_zone,
		const char *business_zone, const Calendar *calendar)
{
	TimeValue time = read_moment(type, value, use);
	pg_tz *zone;
	DateADT day;

	if (time.form == FORM_INSTANT && use != MOMENT_MONTH)
		return time.value;

	zone = scd2_business_zone(call_zone, business_zone);

	if (time.form == FORM_WALL_CLOCK && use != MOMENT_MONTH)
	{
		/* Stored timestamps are as often UTC as local; text is typed by a person. */
		if (type == TIMESTAMPOID && call_zone == NULL && !scd2_zone_is_utc(zone))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a timestamp without time zone is ambiguous as a moment"),
					errdetail("It could be in UTC or in the business time zone, %s.",
							  pg_get_timezone_name(zone)),
					errhint(
						"Say which with AT TIME ZONE, or with the time_zone argument of a reader."));
		return scd2_from_wall_clock(time.value, zone);
	}

	day = scd2_day_of_time(time, zone);
	if (use == MOMENT_BOUND)
		return scd2_day_start(day, zone);
	return scd2_day_end(use == MOMENT_MONTH
							? scd2_period_of(calendar, UNIT_MONTH, day).last
							: day,
						zone);
}

/* The argument must not be NULL, nor the use MOMENT_MONTH. */
TimestampTz
scd2_moment_argument(FunctionCallInfo fcinfo, int argno, MomentUse use,
					 const char *business_zone)
{
	return resolve(getBaseType(get_fn_expr_argtype(fcinfo->flinfo, argno)),
				   PG_GETARG_DATUM(argno), use, NULL, business_zone, NULL);
}

/* A day of the month that an argument means.  It must not be NULL. */
DateADT
scd2_month_argument(FunctionCallInfo fcinfo, int argno, pg_tz *zone)
{
	return scd2_day_of_time(read_moment(getBaseType(
											get_fn_expr_argtype(fcinfo->flinfo, argno)),
										PG_GETARG_DATUM(argno), MOMENT_MONTH),
							zone);
}

/*
 * _scd2_moment(moment, month_end, call_zone, business_zone, calendar), which the
 * readers' queries call.
 */
SCD2_FUNCTION(scd2_resolve_moment, 5, 0)
{
	Calendar calendar = scd2_calendar(scd2_text_argument(fcinfo, 4), 1);

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(
		resolve(getBaseType(get_fn_expr_argtype(fcinfo->flinfo, 0)), PG_GETARG_DATUM(0),
				scd2_flag_argument(fcinfo, 1) ? MOMENT_MONTH : MOMENT_AT,
				scd2_text_argument(fcinfo, 2), scd2_text_argument(fcinfo, 3), &calendar));
}

/* _scd2_check_zone(time_zone): true, unless it names no zone. */
SCD2_FUNCTION(scd2_check_zone, 1, 0)
{
	if (!PG_ARGISNULL(0))
		(void) scd2_zone(scd2_text_argument(fcinfo, 0));
	PG_RETURN_BOOL(true);
}
