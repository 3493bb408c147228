/*
 * cutoffs.c
 *	  Reads and sets the cut-offs that purges leave in a history's settings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "catalog/history.h"

static TimestampTz
from_setting(const char *text)
{
	return text != NULL ? DatumGetTimestampTz(scd2_text_value(TIMESTAMPTZOID, text))
						: DT_NOBEGIN;
}

static char *
to_setting(TimestampTz cutoff)
{
	return cutoff != DT_NOBEGIN ? scd2_instant_text(cutoff) : NULL;
}

/* The cut-offs in these settings, which need not be resolved. */
Cutoffs
scd2_cutoffs(const Settings *settings)
{
	return (Cutoffs){from_setting(settings->purged_before),
					 from_setting(settings->events_purged_before)};
}

/* Sets History.cutoffs, and the settings to match.  The caller stores those. */
void
scd2_set_cutoffs(History *history, Cutoffs cutoffs)
{
	history->cutoffs = cutoffs;
	history->settings.purged_before = to_setting(cutoffs.versions);
	history->settings.events_purged_before = to_setting(cutoffs.events);
}
