/*
 * progress.c
 *	  Tells the client how far a long load has come.
 */
#include "postgres.h"

#include "load/load.h"

#define PROGRESS_INTERVAL_MS 10000

/* Sends a NOTICE, if the last one or the load's start is long enough ago. */
void
scd2_report_progress(Progress *progress, const char *phase)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(progress->last_report, now, PROGRESS_INTERVAL_MS))
		return;
	progress->last_report = now;
	ereport(NOTICE,
			errmsg("history \"%s\": %s; %lld source rows read in %ld s",
				   progress->history, phase, (long long) progress->rows_read,
				   TimestampDifferenceMilliseconds(progress->start, now) / 1000),
			errhidecontext(true));
}
