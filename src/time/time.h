/*
 * time.h
 *	  Zones, business days, calendars and moments.
 *
 * No result here depends on the connection's TimeZone or DateStyle.
 */
#ifndef SCD2_TIME_H
#define SCD2_TIME_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/timestamp.h"

/* zones.c */
extern pg_tz *scd2_zone(const char *name);
extern pg_tz *scd2_business_zone(const char *call_zone, const char *setting);
extern bool scd2_zone_is_utc(pg_tz *zone);
extern char *scd2_zone_sql(const char *name);
extern char *scd2_zone_name(const char *name);

/* days.c */
extern TimestampTz scd2_day_start(DateADT day, pg_tz *zone);
extern TimestampTz scd2_day_end(DateADT day, pg_tz *zone);
extern DateADT scd2_day_of(TimestampTz instant, pg_tz *zone);
extern DateADT scd2_date_part(Timestamp wall_clock);
extern DateADT scd2_today(pg_tz *zone);
extern TimestampTz scd2_from_wall_clock(Timestamp wall_clock, pg_tz *zone);
extern Timestamp scd2_to_wall_clock(TimestampTz instant, pg_tz *zone);

/* calendar.c */
typedef enum PeriodUnit
{
	UNIT_DAY,
	UNIT_WEEK,
	UNIT_MONTH,
	UNIT_QUARTER,
	UNIT_YEAR
} PeriodUnit;

typedef struct Calendar
{
	int week_start;		/* 0 for Sunday */
	const char *locale; /* NULL if months are Gregorian */
	int fiscal_year_start;
} Calendar;

typedef struct DayRange
{
	DateADT first;
	DateADT last;
} DayRange;

extern PeriodUnit scd2_period_unit(const char *name);
extern Calendar scd2_calendar(const char *name, int fiscal_year_start);
extern DateADT scd2_day_argument(FunctionCallInfo fcinfo, int argno, PeriodUnit unit);
extern DayRange scd2_period_of(const Calendar *calendar, PeriodUnit unit, DateADT day);

/* periods.c */
typedef struct Period
{
	DateADT first_day;
	DateADT last_day;
	TimestampTz starts_at;
	TimestampTz ends_at; /* exclusive */
} Period;

typedef struct Periods Periods;

extern Periods *scd2_periods_from(const Calendar *calendar, PeriodUnit unit, pg_tz *zone,
								  DateADT day);
extern const Period *scd2_period(const Periods *periods, int number);
extern int scd2_period_of_day(Periods *periods, DateADT day);
extern int scd2_period_of_instant(Periods *periods, TimestampTz instant);

/* icu.c */
#define LOCALE_TEXT_SIZE 128

typedef enum FieldOrder
{
	DAY_FIRST,
	MONTH_FIRST,
	YEAR_FIRST
} FieldOrder;

/* How a locale writes numbers and times.  Marks and words are as scd2_fold_text gives. */
typedef struct Locale
{
	char name[LOCALE_TEXT_SIZE];
	char decimal;
	char grouping;
	int group_size; /* of the groups before the last, which has three digits */
	FieldOrder date_order;
	char time_separator;
	char halves[2][LOCALE_TEXT_SIZE]; /* its words for AM and PM */
} Locale;

extern const Locale *scd2_locale(const char *name);
extern char *scd2_fold_text(const Locale *locale, const char *text);
extern const char *scd2_windows_zone(const char *name, List *zones);
extern void scd2_read_locale(const char *name, Calendar *calendar);
extern DateADT scd2_locale_month(const char *locale, DateADT day, int *number);

/* iso8601.c */
typedef enum TimeForm
{
	FORM_MONTH,
	FORM_DAY,
	FORM_WALL_CLOCK,
	FORM_INSTANT
} TimeForm;

typedef struct TimeValue
{
	TimeForm form;
	Timestamp value; /* UTC for an instant; midnight for a day or month */
	bool rounded;	 /* the text was finer than a microsecond */
} TimeValue;

extern bool scd2_is_too_fine(const char *fraction);
extern const char *scd2_parse_iso8601(const char *text, TimeValue *result);
extern TimeValue scd2_typed_time(Oid type, Datum value);

/* local_times.c */
extern bool scd2_looks_like_date(const char *text);
extern const char *scd2_sample_date(const Locale *locale);
extern const char *scd2_parse_time(const char *locale_name, const char *text,
								   TimeValue *result);

/* moment_type.c */
/* A time as a caller gave it, before any zone is applied. */
typedef struct Moment
{
	TimeValue time;
	bool needs_zone; /* it was a timestamp, which may be in UTC or in local time */
} Moment;

typedef enum MomentUse
{
	MOMENT_AT,	  /* a day or month means its last instant */
	MOMENT_BOUND, /* a day or month means its first instant */
	MOMENT_MONTH  /* anything means the last instant of its month */
} MomentUse;

extern Moment scd2_datum_moment(Datum datum);
extern bool scd2_is_moment_type(Oid type);
extern Moment scd2_typed_moment(Oid type, Datum value);
extern void scd2_refuse_moment(const char *text, const char *cause, MomentUse use);

/* moments.c */
/* What gives a moment its meaning.  Each of the names may be NULL. */
typedef struct MomentContext
{
	const char *call_zone;	   /* the call's time_zone argument */
	const char *business_zone; /* the history's time_zone setting */
	const char *calendar;
	int fiscal_year_start;
} MomentContext;

extern DateADT scd2_day_of_time(TimeValue time, pg_tz *zone);
extern Moment scd2_read_moment(FunctionCallInfo fcinfo, int argno, MomentUse use);
extern TimestampTz scd2_period_end(Moment moment, PeriodUnit unit,
								   const MomentContext *context);
extern TimestampTz scd2_moment_instant(Moment moment, MomentUse use,
									   const MomentContext *context);
extern void scd2_warn_of_shifted_day(Moment moment, PeriodUnit unit,
									 const MomentContext *context);
extern DateADT scd2_month_argument(FunctionCallInfo fcinfo, int argno,
								   const MomentContext *context);

#endif
