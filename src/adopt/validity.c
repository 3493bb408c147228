/*
 * validity.c
 *	  The expressions by which an adopted view gets a version's start and end.
 *
 * They are on the other tool's table "s", and are stored with users' data.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "adopt/adopt.h"

#define LEAST_STEP "1 microsecond"

/* A time in the table: a column, or a bound of the range in one. */
typedef struct TimeSql
{
	const char *column;
	Oid type;
	char *sql;
} TimeSql;

/* The base type of one of the table's columns. */
Oid
scd2_foreign_type(const AdoptedTable *table, const char *column)
{
	return getBaseType(get_atttype(table->relid, get_attnum(table->relid, column)));
}

/* Raises the error for a column whose type cannot be read as "wanted". */
void
scd2_refuse_foreign_type(const AdoptedTable *table, const char *column,
						 const char *wanted)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of \"%s\" has type %s", column,
				   get_rel_name(table->relid),
				   format_type_be(scd2_foreign_type(table, column))),
			errhint("Cast it to %s in a view, and adopt that.", wanted));
}

/* "bound" is the function that takes the time out of a range. */
static TimeSql
time_of(const AdoptedTable *table, const char *column, const char *bound)
{
	Oid type = scd2_foreign_type(table, column);
	char *sql = psprintf("s.%s", quote_identifier(column));

	if (!type_is_range(type))
		return (TimeSql){column, type, sql};
	return (TimeSql){column, getBaseType(get_range_subtype(type)),
					 psprintf("pg_catalog.%s(%s)", bound, sql)};
}

/* The zone of the table's timestamps, from the settings or the layout; or NULL. */
static const char *
source_zone(const AdoptedTable *table)
{
	return table->settings->source_time_zone != NULL ? table->settings->source_time_zone
													 : table->layout->zone;
}

static char *
instant_of(const AdoptedTable *table, TimeSql time)
{
	if (time.type == TIMESTAMPTZOID)
		return psprintf("%s::timestamptz", time.sql);
	if (time.type == DATEOID)
		return psprintf("(%s(%s - 1, %s) + interval '" LEAST_STEP "')",
						scd2_function_name("scd2_last_instant"), time.sql,
						quote_literal_cstr(table->settings->time_zone));
	if (time.type != TIMESTAMPOID)
		scd2_refuse_foreign_type(table, time.column, "timestamptz");
	if (source_zone(table) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of \"%s\" has times without a time zone",
					   time.column, get_rel_name(table->relid)),
				errdetail("They are often in the zone of the connection that wrote them."),
				errhint(
					"Say which zone by passing source_time_zone, such as source_time_zone => 'UTC'."));
	return psprintf("(%s AT TIME ZONE %s)", time.sql, scd2_zone_sql(source_zone(table)));
}

/* SQL for an instant, plus a microsecond if "condition" holds of a range column. */
static char *
next_if(const char *instant, const char *condition, const char *column)
{
	return psprintf("%s + CASE WHEN %s(s.%s) THEN interval '" LEAST_STEP "' ELSE '0' END",
					instant, condition, quote_identifier(column));
}

/* The expression for _available_from.  An empty range has none. */
char *
scd2_start_sql(const AdoptedTable *table, const char *column)
{
	char *start = instant_of(table, time_of(table, column, "lower"));

	if (!type_is_range(scd2_foreign_type(table, column)))
		return start;
	return psprintf("CASE WHEN pg_catalog.lower_inf(s.%s) THEN '-infinity' ELSE %s END",
					quote_identifier(column),
					next_if(start, "NOT pg_catalog.lower_inc", column));
}

/* Replaces the text that "step" points to by its interval. */
static void
parse_step(void *step)
{
	*(Datum *) step = scd2_text_value(INTERVALOID, DatumGetCString(*(Datum *) step));
}

/* Reads until_step, which is whole days or less than a day. */
static const Interval *
checked_step(const AdoptedTable *table, TimeSql end, const char *text)
{
	static const Interval none = {0};
	Datum value = CStringGetDatum(text);
	const Interval *step =
		scd2_try(parse_step, &value) == NULL ? DatumGetIntervalP(value) : &none;
	bool is_days = step->day > 0 && step->day <= DAYS_PER_YEAR && step->time == 0;
	bool is_time = step->day == 0 && step->time > 0 && step->time <= USECS_PER_DAY;

	if (step->month != 0 || !(is_days || is_time))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value \"%s\" for until_step", text),
				errhint(
					"Pass the distance from an end to the next start: whole days, or a positive time of at most 24 hours."));
	if (end.type == DATEOID && !is_days && table->settings->until_step != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("until_step must be whole days, since column \"%s\" of \"%s\" holds dates",
					   end.column, get_rel_name(table->relid)),
				errhint("Pass '1 day'."));
	return step;
}

/* The instant one step after an inclusive end.  A step of days is in calendar days. */
static char *
stepped(const AdoptedTable *table, TimeSql end, const char *text)
{
	const Interval *step = checked_step(table, end, text);
	char *zone = scd2_zone_sql(table->settings->time_zone);

	if (step->day == 0)
		return psprintf("%s + interval '" INT64_FORMAT " microseconds'",
						instant_of(table, end), step->time);
	if (end.type == DATEOID)
		end.sql = psprintf("(%s + %d)", end.sql, step->day);
	else if (end.type == TIMESTAMPTZOID)
		end.sql = psprintf("((%s AT TIME ZONE %s + interval '%d days') AT TIME ZONE %s)",
						   end.sql, zone, step->day, zone);
	else
		end.sql = psprintf("(%s + interval '%d days')", end.sql, step->day);
	return instant_of(table, end);
}

/*
 * The expression for _available_until.  The year 9999, in any zone, and all after it
 * mean "open".
 */
char *
scd2_end_sql(const AdoptedTable *table, const char *column)
{
	const char *step = table->settings->until_step != NULL ? table->settings->until_step
														   : table->layout->end_step;
	TimeSql end = time_of(table, column, "upper");
	char *instant = instant_of(table, end);

	if (step != NULL)
		instant = stepped(table, end, step);
	else if (type_is_range(scd2_foreign_type(table, column)))
		instant = next_if(instant, "pg_catalog.upper_inc", column);
	return psprintf("CASE WHEN %s < '9998-12-31%s' THEN %s END", end.sql,
					end.type == TIMESTAMPTZOID ? " 00:00+00" : "", instant);
}

/*
 * The expression for _recorded_at.  It is the version's start if the tool's own column is
 * missing, null, or in an unknown zone.
 */
char *
scd2_recording_sql(const AdoptedTable *table, const char *column, const char *from)
{
	Oid type = column != NULL ? scd2_foreign_type(table, column) : InvalidOid;

	if (type == TIMESTAMPTZOID || (type == TIMESTAMPOID && source_zone(table) != NULL))
		return psprintf("coalesce(%s, %s)", scd2_start_sql(table, column),
						scd2_start_sql(table, from));
	return scd2_start_sql(table, from);
}
