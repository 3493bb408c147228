/*
 * interpret.c
 *	  Reads what a row says about itself: its time, and whether it is a deletion.
 *
 * Values are not NULL.  The result is NULL, or a clause that says why the value
 * cannot be read.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "rows/rows.h"

/* How many of this unit make a second. */
int
scd2_units_per_second(EpochUnit unit)
{
	static const int units[] = {[EPOCH_SECONDS] = 1,
								[EPOCH_MILLISECONDS] = 1000,
								[EPOCH_MICROSECONDS] = 1000000,
								[EPOCH_NANOSECONDS] = 1000000000};

	return units[unit];
}

/*
 * A number of units as whole microseconds.  Nanoseconds are rounded down, so that the
 * last ones of a day stay in it.  They are divided as an integer where they are one,
 * since a long double may have fewer than their 19 digits.
 */
static long double
microseconds_of(const char *number, EpochUnit unit)
{
	int64 whole;
	char *end;

	if (unit != EPOCH_NANOSECONDS)
		return rintl(strtold(number, NULL) *
					 ((long double) USECS_PER_SEC / scd2_units_per_second(unit)));

	errno = 0;
	whole = strtoi64(number, &end, 10);
	if (errno != 0 || *end != '\0' || whole < 0)
		return floorl(strtold(number, NULL) / 1000);
	whole /= 1000;
	return (long double) whole;
}

/* Reads a number of units since 1970 as an instant.  Returns NULL, or why it cannot. */
const char *
scd2_from_epoch(const char *number, EpochUnit unit, TimestampTz *result)
{
	long double microseconds = microseconds_of(number, unit) -
							   (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

	/* Written so that NaN fails too. */
	if (!(microseconds >= MIN_TIMESTAMP && microseconds < END_TIMESTAMP))
		return psprintf("it is out of range for epoch_unit '%s'",
						scd2_choice_name("epoch_unit", unit));
	*result = (TimestampTz) microseconds;
	return NULL;
}

/* Reads a value of the effective or the export column as an instant. */
const char *
scd2_column_time(const History *history, const Column *column, Datum value,
				 TimestampTz *result)
{
	EpochUnit unit = history->settings.epoch_unit;
	TimeValue time;

	if (column->base_type == DATEOID && !DATE_NOT_FINITE(DatumGetDateADT(value)) &&
		DatumGetDateADT(value) >= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE - 1)
		return "it is out of range";

	if (scd2_is_time_type(column->base_type))
		time = scd2_typed_time(column->base_type, value);
	else
	{
		/* A float's text depends on the connection. */
		char *text = column->base_type == FLOAT8OID
						 ? psprintf("%.6f", DatumGetFloat8(value))
					 : column->base_type == FLOAT4OID
						 ? psprintf("%.6f", DatumGetFloat4(value))
						 : scd2_trimmed_text(column->base_type, value);
		const char *locale = history->settings.source_locale;
		char *number = text;
		const char *no_number = scd2_is_number_type(column->base_type)
									? NULL
									: scd2_parse_number(locale, text, &number);
		const char *cause;

		if (unit != EPOCH_UNSET && no_number == NULL)
			return scd2_from_epoch(number, unit, result);

		cause = scd2_parse_time(locale, text, &time);
		if (cause != NULL && no_number == NULL)
			return "it is a number, and epoch_unit is not set";
		if (cause != NULL)
			return unit != EPOCH_UNSET && scd2_looks_numeric(text) ? no_number : cause;
		if (time.form == FORM_MONTH)
			return "it names a month, not a day";
	}

	if (TIMESTAMP_NOT_FINITE(time.value))
		return "it is infinite";
	*result = scd2_stored_instant(history, column->name, time);
	return NULL;
}

/* Reads a value of the effective column, in the history's type, as an instant. */
const char *
scd2_event_time(const History *history, Datum value, TimestampTz *result)
{
	return scd2_column_time(history, &history->columns[history->effective], value,
							result);
}

static bool
is_listed(const char *text, List *values)
{
	char *folded = scd2_fold_case(scd2_trim(text));
	ListCell *cell;

	foreach(cell, values)
	{
		if (strcmp(folded, scd2_fold_case(scd2_trim(lfirst(cell)))) == 0)
			return true;
	}
	return false;
}

static Timestamp
midnight(int year, int month, int day)
{
	return (date2j(year, month, day) - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
}

/*
 * Is it a time that programs write for "never": 1970-01-01, or the least or greatest that
 * they know?  An instant may be such a day's midnight in any zone.
 */
static bool
means_never(TimeValue time)
{
	int64 offset = time.form == FORM_INSTANT ? (MAX_TZDISP_HOUR + 1) * USECS_PER_HOUR : 0;

	return time.value < midnight(1, 1, 2) ||
		   time.value >= midnight(9999, 12, 31) - offset ||
		   (time.value >= midnight(1970, 1, 1) - offset &&
			time.value < midnight(1970, 1, 2));
}

static bool
time_marks_deletion(Oid type, Datum value)
{
	/* Such a date has no timestamp. */
	if (type == DATEOID &&
		DatumGetDateADT(value) >= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE)
		return false;
	return !means_never(scd2_typed_time(type, value));
}

/* Text is read as the boolean or the time that it spells. */
static const char *
text_marks_deletion(const char *text, const char *locale, bool *result)
{
	TimeValue time;
	const char *cause;

	if (parse_bool(text, result))
		return NULL;
	*result = false;
	if (*text == '\0' || pg_strcasecmp(text + (*text == '-'), "infinity") == 0)
		return NULL;
	cause = scd2_parse_time(locale, text, &time);
	if (cause != NULL && locale != NULL && scd2_looks_like_date(text))
		return cause;
	if (cause != NULL || time.form == FORM_MONTH)
		return "it is neither a boolean nor an ISO 8601 time, and deleted_values is not set";
	*result = !means_never(time);
	return NULL;
}

/* Reads whether a value of the deleted column, of this type, makes a delete row. */
const char *
scd2_marks_deletion(const History *history, Oid type, Datum value, bool *result)
{
	List *listed = history->settings.deleted_values;
	char *text;

	if (listed == NIL && (type == BOOLOID || scd2_is_time_type(type)))
	{
		*result =
			type == BOOLOID ? DatumGetBool(value) : time_marks_deletion(type, value);
		return NULL;
	}

	text = scd2_trimmed_text(type, value);
	if (listed != NIL)
		*result = is_listed(text, listed) ||
				  (type == BOOLOID && is_listed(pnstrdup(text, 1), listed));
	else if (scd2_is_number_type(type))
		*result = strtod(text, NULL) != 0;
	else
		return text_marks_deletion(text, history->settings.source_locale, result);
	return NULL;
}
