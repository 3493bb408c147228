/*
 * zones.c
 *	  Turns a zone's name into the server's rules for it.
 *
 * The server also accepts POSIX specifications, in which "UTC-3" lies east of
 * Greenwich.  Those are refused here.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/common.h"
#include "time/instants.h"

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

/* Files that live beside the zones, and mean something else on each machine. */
static bool
is_machine_specific(const char *name)
{
	return pg_strcasecmp(name, "localtime") == 0 || pg_strcasecmp(name, "Factory") == 0 ||
		   pg_strncasecmp(name, "posix", 5) == 0 ||
		   pg_strncasecmp(name, "right/", 6) == 0;
}

static int
hint_at_zone(const char *name)
{
	const char *nearest;

	if (has_digit(name))
		return errhint(
			"Use an IANA name such as \"America/Sao_Paulo\". An offset knows no daylight saving time, and PostgreSQL reads its sign reversed.");

	/* An abbreviation resembles too many names. */
	nearest = strlen(name) > 5 ? scd2_nearest_name(name, zone_names()) : NULL;
	if (nearest != NULL && !is_machine_specific(nearest))
		return errhint("Use an IANA name from pg_timezone_names; the nearest is \"%s\".",
					   nearest);
	return errhint("Use an IANA name such as \"America/Sao_Paulo\", not an abbreviation.");
}

pg_tz *
scd2_zone(const char *name)
{
	pg_tz *zone = NULL;

	/* A POSIX specification always has a digit. */
	if (!is_machine_specific(name) &&
		(!has_digit(name) || scd2_match_name(name, zone_names()) != NAME_UNKNOWN))
		zone = pg_tzset(name);

	if (zone == NULL || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" is not recognized", name), hint_at_zone(name));
	return zone;
}

/* True for UTC under any of its names. */
bool
scd2_zone_is_utc(pg_tz *zone)
{
	long offset;

	return pg_get_timezone_offset(zone, &offset) && offset == 0;
}
