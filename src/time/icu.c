/*
 * icu.c
 *	  All that scd2 asks of ICU: Windows' zone names, and locales' calendars and marks.
 *
 * Zone rules stay the server's.  Nothing is shared with the server's own ICU,
 * which may be another version, or absent.  Names cross the boundary as ASCII, and
 * other text as UTF-8.
 */
#include "postgres.h"

#include "time/time.h"

#ifdef SCD2_WITH_ICU

#include <unicode/ucal.h>
#include <unicode/uchar.h>
#include <unicode/udat.h>
#include <unicode/uloc.h>
#include <unicode/unum.h>
#include <unicode/ustring.h>

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/datetime.h"

#include "common/common.h"

#define ID_LENGTH 128

/* The locale last asked for.  ICU's memory has no context, so only one is kept open. */
static char open_name[ID_LENGTH];
static UCalendar *open_calendar = NULL;
static int open_week_start;

typedef int32_t (*ZoneMapping)(const UChar *id, UChar *result, UErrorCode *status);

static int32_t
from_windows(const UChar *id, UChar *result, UErrorCode *status)
{
	return ucal_getTimeZoneIDForWindowsID(id, -1, NULL, result, ID_LENGTH - 1, status);
}

static int32_t
to_windows(const UChar *id, UChar *result, UErrorCode *status)
{
	return ucal_getWindowsTimeZoneID(id, -1, result, ID_LENGTH - 1, status);
}

static int32_t
to_canonical(const UChar *id, UChar *result, UErrorCode *status)
{
	return ucal_getCanonicalTimeZoneID(id, -1, result, ID_LENGTH - 1, NULL, status);
}

/* Maps a zone's name by one of the functions above.  Returns "" if ICU has no answer. */
static const char *
map_zone(ZoneMapping mapping, const char *name)
{
	UErrorCode status = U_ZERO_ERROR;
	UChar id[ID_LENGTH];
	UChar result[ID_LENGTH] = {0};
	int32_t length;

	if (strlen(name) >= ID_LENGTH || !pg_is_ascii(name))
		return "";
	length = mapping(u_uastrcpy(id, name), result, &status);
	return U_FAILURE(status) || length == 0 ? "" : u_austrcpy(palloc(ID_LENGTH), result);
}

/* Which of the server's zones a Windows name, in any case, stands for; NULL if none. */
const char *
scd2_windows_zone(const char *name, List *zones)
{
	const char *wanted = "";
	const char *found = NULL;
	ListCell *cell;

	foreach(cell, zones)
	{
		const char *windows = map_zone(to_windows, lfirst(cell));

		if (*wanted == '\0' && pg_strcasecmp(windows, name) == 0)
			wanted = map_zone(from_windows, windows);
	}

	/* ICU keeps names such as Asia/Calcutta, which a server may have dropped. */
	foreach(cell, zones)
	{
		if (strcmp(lfirst(cell), wanted) == 0)
			return wanted;
		if (*wanted != '\0' && strcmp(map_zone(to_canonical, lfirst(cell)), wanted) == 0)
			found = lfirst(cell);
	}
	return found;
}

/* A setting that names a locale. */
typedef struct LocaleUse
{
	const char *setting;
	const char *example;
} LocaleUse;

static const LocaleUse for_calendar = {"calendar", "fa-IR-u-ca-persian"};
static const LocaleUse for_source = {"source_locale", "en-US"};

static void
refuse_locale(LocaleUse use, const char *name, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s \"%s\" is not recognized", use.setting, name),
			errdetail("%s", detail),
			errhint("Use an ICU locale such as 'pt-BR' or '%s'.", use.example));
}

/*
 * Turns a language tag or locale ID into ICU's ID, and refuses one with an unknown
 * part.  ICU itself would silently use its defaults.
 */
static void
parse_locale(LocaleUse use, const char *name, char *locale)
{
	UErrorCode status = U_ZERO_ERROR;
	int32_t parsed = (int32_t) strlen(name);
	char part[ID_LENGTH];

	if (strlen(name) >= ID_LENGTH || !pg_is_ascii(name))
		refuse_locale(use, name, "It is not a language tag.");
	if (strpbrk(name, "_@") != NULL)
		(void) uloc_canonicalize(name, locale, ULOC_FULLNAME_CAPACITY - 1, &status);
	else
		(void) uloc_forLanguageTag(name, locale, ULOC_FULLNAME_CAPACITY - 1, &parsed,
								   &status);
	if (status != U_ZERO_ERROR || parsed != (int32_t) strlen(name))
		refuse_locale(use, name, "It is not a language tag.");

	if (pg_strncasecmp(name, "und", 3) != 0 && *uloc_getISO3Language(locale) == '\0')
		refuse_locale(use, name, "Its language is unknown.");
	if (uloc_getCountry(locale, part, ID_LENGTH, &status) == 2 &&
		*uloc_getISO3Country(locale) == '\0')
		refuse_locale(use, name, "Its region is unknown.");
	if (uloc_getVariant(locale, part, ID_LENGTH, &status) > 0)
		refuse_locale(use, name, "A calendar system follows \"-u-ca-\".");
}

static const char *
keyword(const char *locale, const char *name)
{
	UErrorCode status = U_ZERO_ERROR;
	char *value = palloc0(ID_LENGTH);

	(void) uloc_getKeywordValue(locale, name, value, ID_LENGTH - 1, &status);
	return value;
}

/*
 * The first day of the week.  It reads "fw" itself, since older versions of ICU do not.
 */
static int
week_start(const char *locale, const UCalendar *calendar)
{
	for (int day = 0; day < 7; day++)
	{
		if (pg_strcasecmp(keyword(locale, "fw"), pnstrdup(days[day], 3)) == 0)
			return day;
	}
	return ucal_getAttribute(calendar, UCAL_FIRST_DAY_OF_WEEK) - UCAL_SUNDAY;
}

static const char *
system_of(const UCalendar *calendar)
{
	UErrorCode status = U_ZERO_ERROR;

	return ucal_getType(calendar, &status);
}

static UCalendar *
calendar_of(const char *name)
{
	static const UChar utc[] = {'U', 'T', 'C', 0};
	UErrorCode status = U_ZERO_ERROR;
	char locale[ULOC_FULLNAME_CAPACITY] = "";
	bool is_iso;

	if (open_calendar != NULL && *open_name != '\0' && strcmp(name, open_name) == 0)
		return open_calendar;

	/* Default to Gregorian: a region's own default differs between ICU's versions. */
	parse_locale(for_calendar, name, locale);
	is_iso = pg_strcasecmp(keyword(locale, "calendar"), "iso8601") == 0;
	if (is_iso || *keyword(locale, "calendar") == '\0')
		uloc_setKeywordValue("calendar", "gregorian", locale, sizeof(locale), &status);

	/* ISO 8601 is the Gregorian calendar with weeks from Monday, in every region. */
	if (is_iso && *keyword(locale, "fw") == '\0')
		uloc_setKeywordValue("fw", "mon", locale, sizeof(locale), &status);
	if (open_calendar != NULL)
		ucal_close(open_calendar);
	*open_name = '\0';
	open_calendar = ucal_open(utc, -1, locale, UCAL_DEFAULT, &status);
	if (U_FAILURE(status))
		refuse_locale(for_calendar, name,
					  psprintf("ICU reports %s.", u_errorName(status)));
	if (pg_strcasecmp(keyword(locale, "calendar"), system_of(open_calendar)) != 0)
		refuse_locale(for_calendar, name, "Its calendar system is unknown.");

	open_week_start = week_start(locale, open_calendar);
	strlcpy(open_name, name, sizeof(open_name));
	return open_calendar;
}

/*
 * Sets the calendar's week_start, and its locale if months are not Gregorian.  An
 * unknown locale is an error.
 */
void
scd2_read_locale(const char *name, Calendar *calendar)
{
	/* These systems have Gregorian months, and differ only in how they number years. */
	static const char *const gregorian[] = {"gregorian", "buddhist", "japanese", "roc"};
	const char *system = system_of(calendar_of(name));

	calendar->week_start = open_week_start;
	for (size_t i = 0; i < lengthof(gregorian); i++)
	{
		if (strcmp(system, gregorian[i]) == 0)
			return;
	}
	calendar->locale = name;
}

/*
 * The first day of the month that holds "day" in a locale's calendar.  Sets *number to
 * the month's, from 1 to 12; a thirteenth month repeats its neighbour's.
 */
DateADT
scd2_locale_month(const char *locale, DateADT day, int *number)
{
	UCalendar *calendar = calendar_of(locale);
	UErrorCode status = U_ZERO_ERROR;
	int day_of_month;

	ucal_setMillis(calendar,
				   (day + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE + 0.5) * SECS_PER_DAY *
					   1000,
				   &status);
	day_of_month = ucal_get(calendar, UCAL_DAY_OF_MONTH, &status);
	*number = ucal_get(calendar, UCAL_MONTH, &status) + 1;
	if (U_FAILURE(status) || day_of_month < 1 || day_of_month > 31 ||
		day < date2j(1, 1, 1) - POSTGRES_EPOCH_JDATE ||
		day > date2j(9999, 12, 31) - POSTGRES_EPOCH_JDATE)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("date out of range for calendar \"%s\"", locale),
				errhint("Keep to the years 1 to 9999."));

	/* ICU numbers the leap month Adar I even in years that lack it, so close the gap. */
	if (strcmp(system_of(calendar), "hebrew") == 0 && *number > 6)
		(*number)--;
	*number = Min(*number, MONTHS_PER_YEAR);
	return day - day_of_month + 1;
}

/* The ASCII character that stands for a code point; else 0. */
static char
folded_character(const Locale *locale, UChar32 code)
{
	if (u_isdigit(code))
		return (char) ('0' + u_charDigitValue(code));
	if (u_charType(code) == U_SPACE_SEPARATOR)
		return ' ';
	if (code >= 0xFF01 && code <= 0xFF5E) /* ASCII at full width */
		return (char) (code - 0xFF01 + '!');
	switch (code)
	{
		case 0x2212: /* minus sign */
			return '-';
		case 0x2019: /* right single quotation mark */
			return '\'';
		case 0x060C: /* Arabic comma */
			return ',';
		case 0x066B: /* Arabic decimal separator */
			return locale->decimal;
		case 0x066C: /* Arabic thousands separator */
			return locale->grouping;
		default:
			return '\0';
	}
}

static char *
fold_utf8(const Locale *locale, const char *text)
{
	int32_t length = (int32_t) strlen(text);
	StringInfoData folded;

	initStringInfo(&folded);
	for (int32_t next = 0; next < length;)
	{
		int32_t start = next;
		UChar32 code;
		char ascii;

		U8_NEXT(text, next, length, code);
		if ((ascii = folded_character(locale, code)) != '\0')
			appendStringInfoChar(&folded, ascii);
		else if (!u_hasBinaryProperty(code, UCHAR_BIDI_CONTROL))
			appendBinaryStringInfo(&folded, text + start, next - start);
	}
	return scd2_trim(folded.data);
}

/*
 * Returns trimmed text in which any script's digits, spaces and signs are ASCII's, and no
 * mark sets the direction of writing.  The rest is UTF-8, so it is not for messages.
 */
char *
scd2_fold_text(const Locale *locale, const char *text)
{
	if (pg_is_ascii(text))
		return scd2_trim(text);
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		text = pg_server_to_any(text, (int) strlen(text), PG_UTF8);
	return fold_utf8(locale, text);
}

/* All that is asked of a locale's formats.  They are closed before any error is raised. */
typedef struct Symbols
{
	char found[ULOC_FULLNAME_CAPACITY]; /* the locale whose data ICU used */
	char system[ID_LENGTH];				/* of its calendar */
	UChar decimal[ID_LENGTH];
	UChar grouping[ID_LENGTH];
	int group_size;
	UChar pattern[ID_LENGTH]; /* of a short date and time */
	UChar halves[2][ID_LENGTH];
} Symbols;

static UErrorCode
get_symbols(const char *id, Symbols *symbols)
{
	UErrorCode status = U_ZERO_ERROR;
	UNumberFormat *numbers = unum_open(UNUM_DECIMAL, NULL, 0, id, NULL, &status);
	UDateFormat *times = udat_open(UDAT_SHORT, UDAT_SHORT, id, NULL, 0, NULL, 0, &status);

	if (U_SUCCESS(status))
	{
		const char *found = unum_getLocaleByType(numbers, ULOC_VALID_LOCALE, &status);

		strlcpy(symbols->found, found != NULL ? found : "", sizeof(symbols->found));
		strlcpy(symbols->system, system_of(udat_getCalendar(times)), ID_LENGTH);
		symbols->group_size = unum_getAttribute(numbers, UNUM_SECONDARY_GROUPING_SIZE);
		(void) unum_getSymbol(numbers, UNUM_DECIMAL_SEPARATOR_SYMBOL, symbols->decimal,
							  ID_LENGTH - 1, &status);
		(void) unum_getSymbol(numbers, UNUM_GROUPING_SEPARATOR_SYMBOL, symbols->grouping,
							  ID_LENGTH - 1, &status);
		(void) udat_toPattern(times, false, symbols->pattern, ID_LENGTH - 1, &status);
		for (int half = 0; half < 2; half++)
			(void) udat_getSymbols(times, UDAT_AM_PMS, half, symbols->halves[half],
								   ID_LENGTH - 1, &status);
	}
	unum_close(numbers);
	udat_close(times);
	return status;
}

static char *
folded_symbol(const Locale *locale, const UChar *symbol)
{
	UErrorCode status = U_ZERO_ERROR;
	char utf8[ID_LENGTH * U8_MAX_LENGTH] = "";

	(void) u_strToUTF8(utf8, sizeof(utf8), NULL, symbol, -1, &status);
	return fold_utf8(locale, utf8);
}

/* Does the locale that ICU found have this part of the one that was asked for? */
static bool
has_part(int32_t (*get)(const char *, char *, int32_t, UErrorCode *), const char *id,
		 const char *found)
{
	UErrorCode status = U_ZERO_ERROR;
	char wanted[ID_LENGTH] = "";
	char given[ID_LENGTH] = "";

	(void) get(id, wanted, ID_LENGTH - 1, &status);
	(void) get(found, given, ID_LENGTH - 1, &status);
	return *wanted == '\0' || strcmp(wanted, given) == 0;
}

/* Refuses a locale for which ICU would use another's data, or whose years are not ours. */
static void
check_symbols(const char *name, const char *id, const Symbols *symbols)
{
	if (pg_strncasecmp(name, "und", 3) == 0 ||
		!has_part(uloc_getLanguage, id, symbols->found))
		refuse_locale(for_source, name, "ICU has no formats for its language.");
	if (!has_part(uloc_getCountry, id, symbols->found))
		refuse_locale(for_source, name,
					  "ICU has no formats for its language in that region.");
	if (strcmp(symbols->system, "gregorian") != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("source_locale \"%s\" writes dates in the %s calendar", name,
					   symbols->system),
				errdetail("Only Gregorian dates can be read."),
				errhint(
					"If the source's dates are Gregorian, say so as in 'th-TH-u-ca-gregory'. Otherwise convert them in a view."));
}

/* The order of a pattern's fields.  Its text between quotes is no field. */
static FieldOrder
order_in(const char *pattern)
{
	bool is_quoted = false;

	for (; *pattern != '\0'; pattern++)
	{
		is_quoted ^= *pattern == '\'';
		if (!is_quoted && strchr("dMy", *pattern) != NULL)
			break;
	}
	return *pattern == 'd' ? DAY_FIRST : *pattern == 'M' ? MONTH_FIRST : YEAR_FIRST;
}

/*
 * How the locale of this name writes numbers and times.  An unknown one is an error.  The
 * result is good until another locale is asked for.
 */
const Locale *
scd2_locale(const char *name)
{
	static Locale last;
	char id[ULOC_FULLNAME_CAPACITY];
	Symbols *symbols;
	UErrorCode status;
	Locale locale;
	char *pattern;

	if (*last.name != '\0' && strcmp(name, last.name) == 0)
		return &last;

	parse_locale(for_source, name, id);
	symbols = palloc0(sizeof(Symbols));
	status = get_symbols(id, symbols);
	if (U_FAILURE(status))
		refuse_locale(for_source, name, psprintf("ICU reports %s.", u_errorName(status)));
	check_symbols(name, id, symbols);

	/*
	 * Arabic separators fold to the locale's own, so start with a point and a comma.
	 * A grouping mark other than a point, comma or apostrophe counts as a space.
	 */
	locale = (Locale){.decimal = '.', .grouping = ','};
	locale.decimal = *folded_symbol(&locale, symbols->decimal) == ',' ? ',' : '.';
	locale.grouping = *folded_symbol(&locale, symbols->grouping);
	if (locale.grouping == '\0' || locale.grouping == locale.decimal ||
		strchr(".,'", locale.grouping) == NULL)
		locale.grouping = ' ';
	locale.group_size = symbols->group_size == 2 ? 2 : 3;

	pattern = folded_symbol(&locale, symbols->pattern);
	locale.date_order = order_in(pattern);
	locale.time_separator = strstr(pattern, ".mm") != NULL ? '.' : ':';
	for (int half = 0; half < 2; half++)
		strlcpy(locale.halves[half], folded_symbol(&locale, symbols->halves[half]),
				LOCALE_TEXT_SIZE);
	strlcpy(locale.name, name, LOCALE_TEXT_SIZE);
	last = locale;
	return &last;
}

#else

static void
require_icu(const char *what, const char *name, const char *instead)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s \"%s\" needs ICU, and scd2 was built without it", what, name),
			errhint("%s, or install ICU's development files and build scd2 again.",
					instead));
}

/* Without ICU, refuses what looks like a Windows name, and returns NULL for any other. */
const char *
scd2_windows_zone(const char *name, List *zones)
{
	if (strstr(name, " Time") != NULL)
		require_icu("time zone", name, "Use an IANA name such as \"America/Sao_Paulo\"");
	return NULL;
}

/* Without ICU, refuses every locale. */
void
scd2_read_locale(const char *name, Calendar *calendar)
{
	require_icu("calendar", name, "Use the ISO calendar");
}

/* Not reached without ICU, since scd2_read_locale sets no locale. */
DateADT
scd2_locale_month(const char *locale, DateADT day, int *number)
{
	elog(ERROR, "no calendar has a locale without ICU");
}

/* Without ICU, refuses every locale. */
const Locale *
scd2_locale(const char *name)
{
	require_icu("source_locale", name,
				"Clear that setting and convert the text in a view");
	return NULL;
}

/* Not reached without ICU, since there is no Locale. */
char *
scd2_fold_text(const Locale *locale, const char *text)
{
	elog(ERROR, "there is no locale without ICU");
}

#endif
