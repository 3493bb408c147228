/*
 * local_times.c
 *	  Reads dates and times as a locale writes them.
 *
 * The locale gives the order of day and month, and its words for AM and PM.  The fields
 * are then handed to the reader of ISO 8601.  ICU's own parser is of no use here: it
 * takes one pattern where sources have many, and guesses the century of a two-digit year.
 *
 *		date:	three numbers between "/", "." or "-"; the year has four digits
 *		time:	date [","] spaces [half] h:mm[:ss[.fraction]] [half] [offset]
 */
#include "postgres.h"

#include <ctype.h>

#include "utils/builtins.h"

#include "common/common.h"
#include "time/time.h"

#define DIGITS "0123456789"
#define DATE_SEPARATORS "/.-"

/* Which half of the day a clock says, as a position in Locale.halves. */
#define NO_HALF (-1)
#define HOURS_PER_HALF (HOURS_PER_DAY / 2)

typedef struct Field
{
	const char *text;
	int length;
} Field;

static void
skip_spaces(const char **cursor)
{
	*cursor += strspn(*cursor, " ");
}

static Field
take_digits(const char **cursor)
{
	Field field = {*cursor, (int) strspn(*cursor, DIGITS)};

	*cursor += field.length;
	return field;
}

static bool
is_short(Field field)
{
	return field.length == 1 || field.length == 2;
}

/* The value of a field of at most four digits. */
static int
value_of(Field field)
{
	return pg_strtoint32(pnstrdup(field.text, field.length));
}

/* Consumes three numbers with one kind of separator, as in 31/03/2025 or "2025. 3. 31.". */
static bool
take_date(const char **cursor, Field fields[3])
{
	char separator;

	fields[0] = take_digits(cursor);
	separator = **cursor;
	if (fields[0].length == 0 || separator == '\0' ||
		strchr(DATE_SEPARATORS, separator) == NULL)
		return false;
	for (int i = 1; i < 3; i++)
	{
		if (**cursor != separator)
			return false;
		(*cursor)++;
		skip_spaces(cursor);
		fields[i] = take_digits(cursor);
	}
	*cursor += separator == '.' && **cursor == '.';
	return is_short(fields[1]) && fields[2].length > 0;
}

/* Does the text start as a date of three numbers does, in whatever order? */
bool
scd2_looks_like_date(const char *text)
{
	Field fields[3];

	return take_date(&text, fields) && fields[0].length <= 4;
}

/* Consumes a word, whatever its ASCII letters' case, and its dots and spaces. */
static bool
take_word(const char **cursor, const char *word)
{
	const char *ahead = *cursor;

	for (; *word != '\0'; word++)
	{
		if (*word == '.' || *word == ' ')
			continue;
		if (pg_ascii_tolower(*ahead) != pg_ascii_tolower(*word))
			return false;
		ahead += 1 + strspn(ahead + 1, ". ");
	}
	if (ahead == *cursor)
		return false;
	*cursor = ahead;
	return true;
}

static int
take_half(const char **cursor, const Locale *locale)
{
	static const char *const english[] = {"AM", "PM"};

	for (int half = 0; half < 2; half++)
	{
		if (take_word(cursor, locale->halves[half]) || take_word(cursor, english[half]))
			return half;
	}
	return NO_HALF;
}

/* Consumes the minutes or the seconds, with the separator before them. */
static bool
take_sixtieths(const char **cursor, const Locale *locale, Field *field)
{
	if ((**cursor != ':' && **cursor != locale->time_separator) ||
		strspn(*cursor + 1, DIGITS) != 2)
		return false;
	(*cursor)++;
	*field = take_digits(cursor);
	return true;
}

/* Appends what follows a date to the same date in ISO 8601.  Returns NULL, or why not. */
static const char *
append_clock(StringInfo iso, const char *cursor, const Locale *locale)
{
	Field seconds = {"00", 2};
	Field fraction = {"0", 1};
	Field minutes;
	Field hours;
	int half;
	int hour;

	cursor += *cursor == ',';
	skip_spaces(&cursor);
	half = take_half(&cursor, locale);
	hours = take_digits(&cursor);
	if (!is_short(hours) || !take_sixtieths(&cursor, locale, &minutes))
		return "what follows the date is not a time such as 14:00";
	if (take_sixtieths(&cursor, locale, &seconds) && (*cursor == '.' || *cursor == ',') &&
		isdigit((unsigned char) cursor[1]))
	{
		cursor++;
		fraction = take_digits(&cursor);
	}
	skip_spaces(&cursor);
	if (half == NO_HALF)
		half = take_half(&cursor, locale);

	hour = value_of(hours);
	if (half != NO_HALF && hour > HOURS_PER_HALF)
		return "its hour is over 12, yet it has AM or PM";
	if (half != NO_HALF)
		hour = hour % HOURS_PER_HALF + half * HOURS_PER_HALF;
	appendStringInfo(iso, " %02d:%.2s:%.2s.%.*s %s", hour, minutes.text, seconds.text,
					 fraction.length, fraction.text, cursor);
	return NULL;
}

/* The last day of 2025, as the locale orders it. */
const char *
scd2_sample_date(const Locale *locale)
{
	return locale->date_order == DAY_FIRST	   ? "31/12/2025"
		   : locale->date_order == MONTH_FIRST ? "12/31/2025"
											   : "2025/12/31";
}

static const char *
with_sample(const char *cause, const Locale *locale)
{
	return psprintf("%s; %s writes dates like %s", cause, locale->name,
					scd2_sample_date(locale));
}

static const char *
parse_local(const Locale *locale, const char *cursor, TimeValue *result)
{
	FieldOrder order = locale->date_order;
	StringInfoData iso;
	Field fields[3];
	Field year;
	Field day;
	const char *cause;

	if (!take_date(&cursor, fields))
		return with_sample("it is not a date of three numbers", locale);
	if (fields[0].length == 4)
		order = YEAR_FIRST;
	else if (order == YEAR_FIRST && fields[2].length == 4)
		return with_sample("it does not start with the year", locale);

	year = fields[order == YEAR_FIRST ? 0 : 2];
	day = fields[order == YEAR_FIRST ? 2 : order == DAY_FIRST ? 0 : 1];
	if (year.length != 4)
		return with_sample("its year does not have four digits", locale);
	if (!is_short(day) || !is_short(fields[order == MONTH_FIRST ? 0 : 1]))
		return with_sample("there is no such date", locale);

	initStringInfo(&iso);
	appendStringInfo(&iso, "%.4s-%02d-%02d", year.text,
					 value_of(fields[order == MONTH_FIRST ? 0 : 1]), value_of(day));
	if ((cause = scd2_parse_iso8601(iso.data, result)) != NULL)
		return order == YEAR_FIRST ? cause : with_sample(cause, locale);
	if (*cursor == '\0')
		return NULL;
	cause = append_clock(&iso, cursor, locale);
	return cause != NULL ? cause : scd2_parse_iso8601(iso.data, result);
}

/*
 * Parses a source's text as scd2_parse_iso8601 does, and else as the locale of this name
 * writes times.  The name may be NULL.
 */
const char *
scd2_parse_time(const char *locale_name, const char *text, TimeValue *result)
{
	const Locale *locale;

	if (locale_name == NULL)
		return scd2_parse_iso8601(text, result);
	locale = scd2_locale(locale_name);
	text = scd2_fold_text(locale, text);
	return scd2_parse_iso8601(text, result) == NULL ? NULL
													: parse_local(locale, text, result);
}
