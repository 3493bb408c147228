/*
 * iso8601.c
 *	  Reads dates and times that can mean only one thing.
 *
 * The server's parser is of no use here: it follows DateStyle, accepts "now"
 * and zone abbreviations, and does not say whether the text had an offset.
 *
 *		date:	YYYY-MM | YYYY-MM-DD | YYYYMMDD | YYYY.MM.DD | YYYY/[M]M/[D]D
 *		time:	date ("T" | spaces) hh[:]mm[[:]ss[.fraction]] [spaces] [offset]
 *		offset:	"Z" | "UTC" | "GMT" | ("+" | "-") hh[[:]mm[[:]ss]]
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"

#include "common/common.h"
#include "time/time.h"

#define DIGITS "0123456789"

static const char *const not_iso = "it is not in ISO 8601 form";

/* Consumes one of the given characters, if it comes next. */
static inline bool
take(const char **cursor, const char *characters)
{
	for (; *characters != '\0'; characters++)
	{
		if (**cursor == *characters)
		{
			(*cursor)++;
			return true;
		}
	}
	return false;
}

static inline bool
take_number(const char **cursor, int digits, int *number)
{
	int value = 0;

	for (int i = 0; i < digits; i++)
	{
		if ((*cursor)[i] < '0' || (*cursor)[i] > '9')
			return false;
		value = value * 10 + ((*cursor)[i] - '0');
	}
	*cursor += digits;
	*number = value;
	return true;
}

/* Consumes hh[[:]mm[[:]ss]], and returns the number of fields. */
static int
take_clock(const char **cursor, int fields[3])
{
	int count = 0;

	fields[0] = fields[1] = fields[2] = 0;
	while (count < 3)
	{
		const char *ahead = *cursor;

		if (count > 0)
			take(&ahead, ":");
		if (!take_number(&ahead, 2, &fields[count]))
			break;
		*cursor = ahead;
		count++;
	}
	return count;
}

static int64
clock_microseconds(const int fields[3])
{
	return fields[0] * USECS_PER_HOUR + fields[1] * USECS_PER_MINUTE +
		   fields[2] * USECS_PER_SEC;
}

/* Do the digits of a fraction of a second say more than microseconds can hold? */
bool
scd2_is_too_fine(const char *fraction)
{
	size_t length = strspn(fraction, DIGITS);

	return length > 6 && strspn(fraction + 6, "0") < length - 6;
}

/* Rounds as the server's own input does. */
static int64
take_fraction(const char **cursor, bool *rounded)
{
	size_t length = strspn(*cursor, DIGITS);
	int64 microseconds = 0;

	for (size_t i = 0; i < 6; i++)
		microseconds = microseconds * 10 + (i < length ? (*cursor)[i] - '0' : 0);
	*rounded = scd2_is_too_fine(*cursor);
	if (*rounded)
		microseconds = (int64) rint(
			strtod(psprintf("0.%.*s", (int) Min(length, 20), *cursor), NULL) *
			USECS_PER_SEC);
	*cursor += length;
	return microseconds;
}

static const char *
parse_offset(const char *cursor, TimeValue *result)
{
	int sign = *cursor == '-' ? -1 : 1;
	int fields[3];

	result->form = FORM_INSTANT;
	if (*cursor != '+' && *cursor != '-' &&
		(pg_strcasecmp(cursor, "Z") == 0 || pg_strcasecmp(cursor, "UTC") == 0 ||
		 pg_strcasecmp(cursor, "GMT") == 0))
		return NULL;
	if (!take(&cursor, "+-") || take_clock(&cursor, fields) == 0 || *cursor != '\0')
		return "what follows the time is neither Z nor an offset such as -03:00";
	if (fields[0] > MAX_TZDISP_HOUR || fields[1] >= MINS_PER_HOUR ||
		fields[2] >= SECS_PER_MINUTE)
		return "its offset is out of range";
	result->value -= sign * clock_microseconds(fields);
	return NULL;
}

static const char *
parse_time(const char *cursor, TimeValue *result)
{
	int fields[3];
	int count = take_clock(&cursor, fields);
	int64 fraction = 0;

	if (count < 2)
		return not_iso;
	if (count == 3 && take(&cursor, ".,"))
	{
		if (!isdigit((unsigned char) *cursor))
			return not_iso;
		fraction = take_fraction(&cursor, &result->rounded);
	}
	if (time_overflows(fields[0], fields[1], fields[2], (fsec_t) fraction))
		return "there is no such time of day";

	result->form = FORM_WALL_CLOCK;
	result->value += clock_microseconds(fields) + fraction;
	cursor += strspn(cursor, " ");
	return *cursor == '\0' ? NULL : parse_offset(cursor, result);
}

/* Consumes a month or a day.  Beside slashes, spreadsheets leave out a leading zero. */
static bool
take_date_field(const char **cursor, const char *separator, int *number)
{
	return take_number(cursor, 2, number) ||
		   (*separator == '/' && take_number(cursor, 1, number));
}

/*
 * Parses text into *result and returns NULL, or returns a clause that says why it
 * cannot be read.  White space around the text is ignored.
 */
const char *
scd2_parse_iso8601(const char *text, TimeValue *result)
{
	const char *cursor = scd2_trim(text);
	size_t leading = strspn(cursor, DIGITS);
	int year;
	int month;
	int day = 1;
	char separator[2] = "";

	if (leading >= 1 && leading <= 2 && cursor[leading] != '\0' &&
		strchr("/.-", cursor[leading]) != NULL)
		return "it does not start with the year, so the order of day and month is ambiguous";
	if (!take_number(&cursor, 4, &year))
		return not_iso;
	if (take(&cursor, "-/."))
		separator[0] = cursor[-1];
	if (!take_date_field(&cursor, separator, &month))
		return not_iso;

	result->form = *separator == '-' && *cursor == '\0' ? FORM_MONTH : FORM_DAY;
	if (result->form == FORM_DAY && ((*separator != '\0' && !take(&cursor, separator)) ||
									 !take_date_field(&cursor, separator, &day)))
		return not_iso;
	if (year < 1 || month < 1 || month > MONTHS_PER_YEAR || day < 1 ||
		day > day_tab[isleap(year)][month - 1])
		return "there is no such date";

	result->value = (date2j(year, month, day) - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
	result->rounded = false;
	if (*cursor == '\0')
		return NULL;
	if (!take(&cursor, "Tt "))
		return not_iso;
	return parse_time(cursor + strspn(cursor, " "), result);
}

/* A date, timestamp or timestamptz, in the form that parsed text has. */
TimeValue
scd2_typed_time(Oid type, Datum value)
{
	TimeValue time = {.form = type == TIMESTAMPOID ? FORM_WALL_CLOCK : FORM_INSTANT};

	if (type == DATEOID)
	{
		time.form = FORM_DAY;
		value = DirectFunctionCall1(date_timestamp, value);
	}
	time.value = DatumGetTimestamp(value);
	return time;
}
