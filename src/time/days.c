/*
 * days.c
 *	  Cuts time into business days.
 *
 * A day starts when the local date first reaches it.  That is well defined
 * where midnight is skipped or repeated, which AT TIME ZONE is not, and gives
 * a day that a zone left out no instants at all.  Infinities pass through.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"

#include "time/time.h"

#define UNIX_EPOCH_OFFSET                                                                \
	((pg_time_t) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

static void
check_range(bool in_range)
{
	if (!in_range)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range"));
}

/* Seconds east of Greenwich at a time, and when that next changes, if it does. */
static long
zone_offset(pg_time_t time, pg_tz *zone, pg_time_t *next_change)
{
	long offset;
	long next_offset;
	int is_dst;
	int next_is_dst;
	int found = pg_next_dst_boundary(&time, &offset, &is_dst, next_change, &next_offset,
									 &next_is_dst, zone);

	check_range(found >= 0);
	if (found == 0)
		*next_change = PG_INT64_MAX;
	return offset;
}

/* The first instant at which the zone's date is this day or a later one. */
TimestampTz
scd2_day_start(DateADT day, pg_tz *zone)
{
	pg_time_t midnight = (pg_time_t) day * SECS_PER_DAY + UNIX_EPOCH_OFFSET;
	pg_time_t from = midnight - SECS_PER_DAY; /* no zone is a whole day ahead */

	if (DATE_NOT_FINITE(day))
		return DATE_IS_NOBEGIN(day) ? DT_NOBEGIN : DT_NOEND;
	check_range(day < TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE - 1);

	/* Walk the stretches of constant offset until one reaches midnight. */
	for (;;)
	{
		pg_time_t until;
		pg_time_t reached = midnight - zone_offset(from, zone, &until);

		if (reached < until)
			return (Max(reached, from) - UNIX_EPOCH_OFFSET) * USECS_PER_SEC;
		from = until;
	}
}

/* The last instant before the next day starts. */
TimestampTz
scd2_day_end(DateADT day, pg_tz *zone)
{
	if (DATE_NOT_FINITE(day))
		return scd2_day_start(day, zone);
	return scd2_day_start(day + 1, zone) - 1;
}

/* The business day that an instant lies in, by the cuts of scd2_day_start. */
DateADT
scd2_day_of(TimestampTz instant, pg_tz *zone)
{
	DateADT day = scd2_date_part(scd2_to_wall_clock(instant, zone));

	/* Clocks that are set back across midnight do not reopen the day before. */
	while (!DATE_NOT_FINITE(day) && scd2_day_start(day + 1, zone) <= instant)
		day++;
	return day;
}

/* The date of a wall-clock time. */
DateADT
scd2_date_part(Timestamp wall_clock)
{
	return DatumGetDateADT(
		DirectFunctionCall1(timestamp_date, TimestampGetDatum(wall_clock)));
}

/* The business day on which the current transaction started. */
DateADT
scd2_today(pg_tz *zone)
{
	return scd2_day_of(GetCurrentTransactionStartTimestamp(), zone);
}

/*
 * The instant at which the zone's clocks show this time.  A skipped or repeated time is
 * resolved as AT TIME ZONE does.
 */
TimestampTz
scd2_from_wall_clock(Timestamp wall_clock, pg_tz *zone)
{
	struct pg_tm tm;
	fsec_t fsec;
	TimestampTz instant;

	if (TIMESTAMP_NOT_FINITE(wall_clock))
		return wall_clock;
	check_range(timestamp2tm(wall_clock, NULL, &tm, &fsec, NULL, NULL) == 0);
	instant = wall_clock + DetermineTimeZoneOffset(&tm, zone) * USECS_PER_SEC;
	check_range(IS_VALID_TIMESTAMP(instant));
	return instant;
}

/* The time that the zone's clocks show at an instant. */
Timestamp
scd2_to_wall_clock(TimestampTz instant, pg_tz *zone)
{
	struct pg_tm tm;
	fsec_t fsec;
	int seconds_west;

	if (TIMESTAMP_NOT_FINITE(instant))
		return instant;
	check_range(timestamp2tm(instant, &seconds_west, &tm, &fsec, NULL, zone) == 0);
	return instant - seconds_west * USECS_PER_SEC;
}
