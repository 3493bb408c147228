/*
 * instants.h
 *	  Zones, business days and moments.  Nothing here looks at the connection's
 *	  TimeZone or DateStyle.
 */
#ifndef SCD2_INSTANTS_H
#define SCD2_INSTANTS_H

#include "fmgr.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/timestamp.h"

/* zones.c */
extern pg_tz *scd2_zone(const char *name);
extern bool scd2_zone_is_utc(pg_tz *zone);

/* days.c */
extern TimestampTz scd2_day_start(DateADT day, pg_tz *zone);
extern TimestampTz scd2_day_end(DateADT day, pg_tz *zone);
extern DateADT scd2_day_of(TimestampTz instant, pg_tz *zone);
extern DateADT scd2_date_part(Timestamp wall_clock);
extern DateADT scd2_last_day_of_month(DateADT day);
extern TimestampTz scd2_from_wall_clock(Timestamp wall_clock, pg_tz *zone);
extern Timestamp scd2_to_wall_clock(TimestampTz instant, pg_tz *zone);

/* iso8601.c */
typedef enum TimeShape
{
	SHAPE_MONTH,
	SHAPE_DAY,
	SHAPE_WALL_CLOCK,
	SHAPE_INSTANT
} TimeShape;

typedef struct TimeValue
{
	TimeShape shape;
	Timestamp value; /* UTC for an instant; midnight for a day or month */
	bool rounded;	 /* the text was finer than a microsecond */
} TimeValue;

extern bool scd2_is_too_fine(const char *fraction);
extern const char *scd2_parse_iso8601(const char *text, TimeValue *result);
extern TimeValue scd2_typed_time(Oid type, Datum value);

/* moments.c */
typedef enum MomentRole
{
	MOMENT_AT,	  /* a day means its last instant */
	MOMENT_BOUND, /* a day means its first instant */
	MOMENT_MONTH  /* anything means the last instant of its month */
} MomentRole;

extern TimestampTz scd2_moment_argument(FunctionCallInfo fcinfo, int argno,
										MomentRole role, const char *business_zone);

#endif
