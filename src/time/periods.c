/*
 * periods.c
 *	  Consecutive periods with their cuts in a zone; scd2_periods and
 *	  scd2_last_instant.
 *
 * Periods are numbered from the one that holds a given day, and are worked out
 * as far in either direction as they are asked for.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"

#include "common/common.h"
#include "time/time.h"

#define MAX_PERIODS 100000

typedef struct Side
{
	Period *items;
	int count;
	int allocated;
} Side;

struct Periods
{
	Calendar calendar;
	PeriodUnit unit;
	pg_tz *zone;
	Side later;	  /* numbers 0, 1, 2 ... */
	Side earlier; /* numbers -1, -2 ... */
};

static void
refuse_count(void)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a call can cover at most %d periods", MAX_PERIODS),
			errhint("Pass a first_day and last_day that are closer, or a longer period."));
}

static void
append(Periods *periods, Side *side, DateADT day)
{
	DayRange range;

	CHECK_FOR_INTERRUPTS();
	if (periods->later.count + periods->earlier.count == MAX_PERIODS ||
		DATE_NOT_FINITE(day))
		refuse_count();
	if (side->count == side->allocated)
	{
		side->allocated *= 2;
		side->items = repalloc(side->items, sizeof(Period) * side->allocated);
	}
	range = scd2_period_of(&periods->calendar, periods->unit, day);
	side->items[side->count++] =
		(Period){range.first, range.last, scd2_day_start(range.first, periods->zone),
				 scd2_day_start(range.last + 1, periods->zone)};
}

/*
 * Starts a series of periods whose number 0 holds "day".  It is allocated in the
 * current memory context, and grows there.
 */
Periods *
scd2_periods_from(const Calendar *calendar, PeriodUnit unit, pg_tz *zone, DateADT day)
{
	Periods *periods = palloc(sizeof(Periods));

	*periods = (Periods){*calendar,
						 unit,
						 zone,
						 {palloc(sizeof(Period)), 0, 1},
						 {palloc(sizeof(Period)), 0, 1}};
	append(periods, &periods->later, day);
	return periods;
}

/*
 * The period of this number, which a search must have returned, or which must lie
 * between two that searches returned.  The pointer is valid until the next search.
 */
const Period *
scd2_period(const Periods *periods, int number)
{
	return number >= 0 ? &periods->later.items[number]
					   : &periods->earlier.items[-1 - number];
}

/*
 * Refuses a day that is surely over MAX_PERIODS away, without working the periods out.
 * With an ICU calendar that would take seconds.
 */
static void
check_distance(const Periods *periods, DateADT day)
{
	static const int longest[] = {[UNIT_DAY] = 1,
								  [UNIT_WEEK] = 7,
								  [UNIT_MONTH] = 31,
								  [UNIT_QUARTER] = 120,
								  [UNIT_YEAR] = 385};

	if (llabs((long long) day - scd2_period(periods, 0)->first_day) /
			longest[periods->unit] >
		MAX_PERIODS)
		refuse_count();
}

static void
reach(Periods *periods, DateADT day)
{
	DateADT edge;

	check_distance(periods, day);
	while ((edge = scd2_period(periods, -periods->earlier.count)->first_day) > day)
		append(periods, &periods->earlier, edge - 1);
	while ((edge = scd2_period(periods, periods->later.count - 1)->last_day) < day)
		append(periods, &periods->later, edge + 1);
}

/* The number of the period that holds a day.  Over MAX_PERIODS in all is an error. */
int
scd2_period_of_day(Periods *periods, DateADT day)
{
	int number = 0;

	reach(periods, day);
	while (scd2_period(periods, number)->first_day > day)
		number--;
	while (scd2_period(periods, number)->last_day < day)
		number++;
	return number;
}

/*
 * The number of the first period that ends after an instant.  Over MAX_PERIODS in all
 * is an error.
 */
int
scd2_period_of_instant(Periods *periods, TimestampTz instant)
{
	int low;
	int high;

	if (instant < scd2_period(periods, -periods->earlier.count)->starts_at ||
		instant >= scd2_period(periods, periods->later.count - 1)->ends_at)
		reach(periods, scd2_day_of(instant, periods->zone));

	low = -periods->earlier.count;
	high = periods->later.count - 1;
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (scd2_period(periods, middle)->ends_at > instant)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/*
 * scd2_periods(period, first_day, last_day, time_zone, calendar, fiscal_year_start):
 * the periods that touch those days, in order.  Like generate_series, it returns no
 * rows for a NULL bound.
 */
SCD2_FUNCTION(scd2_periods, 6, 4)
{
	char *zone_name = scd2_text_argument(fcinfo, 3);
	pg_tz *zone = scd2_zone(zone_name != NULL ? zone_name : "UTC");
	Calendar calendar = scd2_calendar(scd2_text_argument(fcinfo, 4),
									  PG_ARGISNULL(5) ? 1 : PG_GETARG_INT32(5));
	PeriodUnit unit;
	Periods *periods;
	int last;

	scd2_require_argument(fcinfo, 0, "period");
	unit = scd2_period_unit(scd2_text_argument(fcinfo, 0));
	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(1) || PG_ARGISNULL(2) || PG_GETARG_DATEADT(1) > PG_GETARG_DATEADT(2))
		return (Datum) 0;

	periods =
		scd2_periods_from(&calendar, unit, zone, scd2_day_argument(fcinfo, 1, unit));
	last = scd2_period_of_day(periods, scd2_day_argument(fcinfo, 2, unit));
	for (int number = 0; number <= last; number++)
	{
		const Period *period = scd2_period(periods, number);
		Datum values[4] = {DateADTGetDatum(period->first_day),
						   DateADTGetDatum(period->last_day),
						   TimestampTzGetDatum(period->starts_at),
						   TimestampTzGetDatum(period->ends_at)};
		bool nulls[4] = {false};

		scd2_return_row(fcinfo, values, nulls);
	}
	return (Datum) 0;
}

/*
 * scd2_last_instant(day, time_zone, period): the last instant of the ISO period that
 * holds the day; NULL for a NULL day.  Adopted views call it.
 */
SCD2_FUNCTION(scd2_last_instant, 3, 0)
{
	Calendar calendar = scd2_calendar(NULL, 1);
	PeriodUnit unit =
		PG_ARGISNULL(2) ? UNIT_DAY : scd2_period_unit(scd2_text_argument(fcinfo, 2));
	pg_tz *zone;

	scd2_require_argument(fcinfo, 1, "time_zone");
	zone = scd2_zone(scd2_text_argument(fcinfo, 1));
	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(
		scd2_day_end(scd2_period_of(&calendar, unit, scd2_day_argument(fcinfo, 0, unit))
						 .last,
					 zone));
}
