/*
 * zones.c
 *	  Turns a zone's name into the server's rules for it.
 *
 * The server also accepts POSIX specifications, in which "UTC-3" lies east of
 * Greenwich.  Those are refused here.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/common.h"
#include "time/time.h"

/* Every zone's name.  Listing them loads each file, so it is done once, if ever. */
static List *
zone_names(void)
{
	static List *cached = NIL;

	if (cached == NIL)
	{
		pg_tzenum *zones = pg_tzenumerate_start();
		List *names = NIL;
		pg_tz *zone;

		while ((zone = pg_tzenumerate_next(zones)) != NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

			names = lappend(names, pstrdup(pg_get_timezone_name(zone)));
			MemoryContextSwitchTo(caller);
		}
		pg_tzenumerate_end(zones);
		cached = names;
	}
	return cached;
}

static bool
has_digit(const char *name)
{
	return strpbrk(name, "0123456789") != NULL;
}

/*
 * Does the name mean a file of the zone directory that differs between machines, such
 * as "localtime"?  A name that starts with a colon could mean any file there.
 */
static bool
is_machine_specific(const char *name)
{
	return *name == ':' || pg_strcasecmp(name, "localtime") == 0 ||
		   pg_strcasecmp(name, "Factory") == 0 || pg_strncasecmp(name, "posix", 5) == 0 ||
		   pg_strncasecmp(name, "right/", 6) == 0;
}

static int
hint_at_zone(const char *name)
{
	const char *nearest;

	if (strstr(name, " Time") != NULL)
		return errhint(
			"Use an IANA name, or a Windows name such as \"Eastern Standard Time\", which covers summer too.");
	if (has_digit(name))
		return errhint(
			"Use an IANA name such as \"America/Sao_Paulo\". An offset knows no daylight saving time, and PostgreSQL reads its sign reversed.");

	/* Suggest nothing for an abbreviation, which resembles too many names. */
	nearest = strlen(name) > 5 ? scd2_nearest_name(name, zone_names()) : NULL;
	if (nearest != NULL && !is_machine_specific(nearest))
		return errhint("Use an IANA name from pg_timezone_names; the nearest is \"%s\".",
					   nearest);
	return errhint("Use an IANA name such as \"America/Sao_Paulo\", not an abbreviation.");
}

static pg_tz *
find_zone(const char *name)
{
	pg_tz *zone = NULL;

	/* A name with a digit may be a POSIX specification, so it must be a listed zone. */
	if (!is_machine_specific(name) &&
		(!has_digit(name) || scd2_match_any_case(name, zone_names()) != NAME_UNKNOWN))
		zone = pg_tzset(name);

	/* Try Windows' names, but not those without a space: "UTC-02" is just an offset. */
	if (zone == NULL && strchr(name, ' ') != NULL)
	{
		const char *iana = scd2_windows_zone(name, zone_names());

		zone = iana != NULL ? pg_tzset(iana) : NULL;
	}

	if (zone == NULL || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" is not recognized", name), hint_at_zone(name));
	return zone;
}

/*
 * The zone with this IANA or Windows name.  Any other name is an error.  The last
 * result is cached, since a join asks for it once for each row.
 */
pg_tz *
scd2_zone(const char *name)
{
	static char last_name[TZ_STRLEN_MAX + 1];
	static pg_tz *last_zone = NULL;

	if (last_zone == NULL || strcmp(name, last_name) != 0)
	{
		last_zone = find_zone(name);
		strlcpy(last_name, name, sizeof(last_name));
	}
	return last_zone;
}

/*
 * The zone of a call: its time_zone argument, else the history's setting.  Either may
 * be NULL; if both are, that is an error.
 */
pg_tz *
scd2_business_zone(const char *call_zone, const char *setting)
{
	if (call_zone == NULL && setting == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("this call needs a time zone"),
				errdetail(
					"The relation is not a tracked history, so it has no business time zone."),
				errhint("Pass time_zone, such as time_zone => 'America/Sao_Paulo'."));
	return scd2_zone(call_zone != NULL ? call_zone : setting);
}

/* True for UTC under any of its names. */
bool
scd2_zone_is_utc(pg_tz *zone)
{
	long offset;

	return pg_get_timezone_offset(zone, &offset) && offset == 0;
}

/*
 * A zone's name as a literal for AT TIME ZONE.  That would take a name such as CET for
 * an abbreviation, so such a name gets a leading colon, which is POSIX for "the zone of
 * this name".
 */
char *
scd2_zone_sql(const char *name)
{
	bool is_plain = strchr(name, '/') != NULL || strcmp(name, "UTC") == 0;

	return quote_literal_cstr(is_plain ? name : psprintf(":%s", name));
}

/* A zone's canonical IANA name, which settings store.  An unknown name is an error. */
char *
scd2_zone_name(const char *name)
{
	return pstrdup(pg_get_timezone_name(scd2_zone(name)));
}
