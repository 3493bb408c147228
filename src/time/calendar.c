/*
 * calendar.c
 *	  Groups days into weeks, months, quarters and years.  No zone is involved.
 *
 * Quarters and years are runs of months, so a fiscal year works on any calendar.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "common/common.h"
#include "time/time.h"

#define MONDAY 1

static const char *const unit_names[] = {[UNIT_DAY] = "day",
										 [UNIT_WEEK] = "week",
										 [UNIT_MONTH] = "month",
										 [UNIT_QUARTER] = "quarter",
										 [UNIT_YEAR] = "year"};

/*
 * The unit that a period argument names, in any letter case.  Another name is an error.
 */
PeriodUnit
scd2_period_unit(const char *name)
{
	for (PeriodUnit unit = 0; unit < lengthof(unit_names); unit++)
	{
		if (pg_strcasecmp(name, unit_names[unit]) == 0)
			return unit;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value \"%s\" for period", name),
			errhint("Use one of 'day', 'week', 'month', 'quarter', 'year'."));
}

/*
 * The calendar of this name, with its years starting in the given month.  NULL, '' and
 * 'ISO' name the ISO calendar; an unknown name or month is an error.  The result may
 * point to the name.
 */
Calendar
scd2_calendar(const char *name, int fiscal_year_start)
{
	Calendar calendar = {.week_start = MONDAY, .fiscal_year_start = fiscal_year_start};

	if (fiscal_year_start < 1 || fiscal_year_start > MONTHS_PER_YEAR)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value %d for fiscal_year_start", fiscal_year_start),
				errhint("Pass the number of the year's first month, from 1 to 12."));
	if (name != NULL && *name != '\0' && pg_strcasecmp(name, "ISO") != 0)
		scd2_read_locale(name, &calendar);
	return calendar;
}

static DateADT
month_start(const Calendar *calendar, DateADT day, int *number)
{
	int year;
	int day_of_month;

	if (calendar->locale != NULL)
		return scd2_locale_month(calendar->locale, day, number);
	j2date(day + POSTGRES_EPOCH_JDATE, &year, number, &day_of_month);
	return day - day_of_month + 1;
}

/*
 * The first day of the month after the one that starts on "first".  Going 31 days ahead
 * can skip a short month, such as the Coptic thirteenth, so it then steps back.
 */
static DateADT
next_month(const Calendar *calendar, DateADT first)
{
	int number;
	DateADT next = month_start(calendar, first + 31, &number);
	DateADT between;

	while ((between = month_start(calendar, next - 1, &number)) > first)
		next = between;
	return Max(next, first + 1);
}

/* Does a run of so many months start with this month?  A leap month starts none. */
static bool
starts_run(const Calendar *calendar, DateADT first, int months)
{
	int number;
	int previous;

	if (months == 1)
		return true;
	(void) month_start(calendar, first, &number);
	if ((number - calendar->fiscal_year_start) % months != 0)
		return false;
	(void) month_start(calendar, first - 1, &previous);
	return number != previous;
}

static DayRange
run_of_months(const Calendar *calendar, DateADT day, int months)
{
	int number;
	DateADT first = month_start(calendar, day, &number);
	DateADT next = next_month(calendar, first);

	while (!starts_run(calendar, first, months))
		first = month_start(calendar, first - 1, &number);
	while (!starts_run(calendar, next, months))
		next = next_month(calendar, next);
	return (DayRange){first, next - 1};
}

/* Do timestamps reach far enough on either side of a finite day to cut its period? */
static bool
has_room(DateADT day, PeriodUnit unit)
{
	int room = unit == UNIT_DAY ? 3 : 400; /* over a zone's offset, or the longest year */

	return day >= room - POSTGRES_EPOCH_JDATE &&
		   day <= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE - room;
}

/*
 * Returns a date argument, which must not be NULL.  A finite day whose period of this
 * unit cannot be cut is an error that names the argument.
 */
DateADT
scd2_day_argument(FunctionCallInfo fcinfo, int argno, PeriodUnit unit)
{
	DateADT day = PG_GETARG_DATEADT(argno);

	if (!DATE_NOT_FINITE(day) && !has_room(day, unit))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("%s is out of range: %s", scd2_argument_name(fcinfo, argno),
					   scd2_day_text(day)),
				errhint("Pass a day of the years 4711 BC to 294274."));
	return day;
}

/* The period that a day lies in.  An infinite day is its own. */
DayRange
scd2_period_of(const Calendar *calendar, PeriodUnit unit, DateADT day)
{
	DateADT first;

	if (unit == UNIT_DAY || DATE_NOT_FINITE(day))
		return (DayRange){day, day};

	if (!has_room(day, unit))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("date out of range"));
	if (unit != UNIT_WEEK)
		return run_of_months(calendar, day,
							 unit == UNIT_MONTH		? 1
							 : unit == UNIT_QUARTER ? 3
													: MONTHS_PER_YEAR);

	first = day - (j2day(day + POSTGRES_EPOCH_JDATE) - calendar->week_start + 7) % 7;
	return (DayRange){first, first + 6};
}
