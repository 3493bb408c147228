/*
 * icu.c
 *	  All that scd2 asks of ICU: Windows' zone names, and locales' calendars.
 *
 * Zone rules stay the server's.  Nothing is shared with the server's own ICU,
 * which may be another version, or absent.  Only ASCII crosses the boundary.
 */
#include "postgres.h"

#include "time/time.h"

#ifdef SCD2_WITH_ICU

#include <unicode/ucal.h>
#include <unicode/uloc.h>
#include <unicode/ustring.h>

#include "common/string.h"
#include "utils/datetime.h"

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

/* "" if there is no answer. */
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

static void
refuse_locale(const char *name, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("calendar \"%s\" is not recognized", name), errdetail("%s", detail),
			errhint("Use an ICU locale such as 'pt-BR' or 'fa-IR-u-ca-persian'."));
}

/*
 * Turns a language tag or locale ID into ICU's ID, and refuses one with an unknown
 * part.  ICU itself would silently use its defaults.
 */
static void
parse_locale(const char *name, char *locale)
{
	UErrorCode status = U_ZERO_ERROR;
	int32_t parsed = (int32_t) strlen(name);
	char part[ID_LENGTH];

	if (strlen(name) >= ID_LENGTH || !pg_is_ascii(name))
		refuse_locale(name, "It is not a language tag.");
	if (strpbrk(name, "_@") != NULL)
		(void) uloc_canonicalize(name, locale, ULOC_FULLNAME_CAPACITY - 1, &status);
	else
		(void) uloc_forLanguageTag(name, locale, ULOC_FULLNAME_CAPACITY - 1, &parsed,
								   &status);
	if (status != U_ZERO_ERROR || parsed != (int32_t) strlen(name))
		refuse_locale(name, "It is not a language tag.");

	if (pg_strncasecmp(name, "und", 3) != 0 && *uloc_getISO3Language(locale) == '\0')
		refuse_locale(name, "Its language is unknown.");
	if (uloc_getCountry(locale, part, ID_LENGTH, &status) == 2 &&
		*uloc_getISO3Country(locale) == '\0')
		refuse_locale(name, "Its region is unknown.");
	if (uloc_getVariant(locale, part, ID_LENGTH, &status) > 0)
		refuse_locale(name, "A calendar system follows \"-u-ca-\".");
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
	parse_locale(name, locale);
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
		refuse_locale(name, psprintf("ICU reports %s.", u_errorName(status)));
	if (pg_strcasecmp(keyword(locale, "calendar"), system_of(open_calendar)) != 0)
		refuse_locale(name, "Its calendar system is unknown.");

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
	/* These only number the years differently. */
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

	/* ICU counts Adar I in every year. */
	if (strcmp(system_of(calendar), "hebrew") == 0 && *number > 6)
		(*number)--;
	*number = Min(*number, MONTHS_PER_YEAR);
	return day - day_of_month + 1;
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

#endif
