/*
 * progress.c
 *	  Tells the client how far a long load, or a call on a guarded table, has come.
 */
#include "postgres.h"

#include "load/load.h"

#define PROGRESS_INTERVAL_MS 10000

/* Starts the reports of a call on a history or a guarded table. */
Progress
scd2_progress_begin(const History *history, TimestampTz start)
{
	return (Progress){scd2_noun(history), history->name, start, start};
}

/* Sends a NOTICE, if the last one or the load's start is long enough ago. */
void
scd2_report_progress(Progress *progress, const char *phase)
{
	TimestampTz now = GetCurrentTimestamp();
	long seconds;

	if (!TimestampDifferenceExceeds(progress->last_report, now, PROGRESS_INTERVAL_MS))
		return;
	progress->last_report = now;
	seconds = TimestampDifferenceMilliseconds(progress->start, now) / 1000;
	ereport(NOTICE,
			progress->rows_read < 0
				? errmsg("%s \"%s\": %s; %ld s so far", progress->noun, progress->name,
						 phase, seconds)
				: errmsg("%s \"%s\": %s; %lld source rows read in %ld s", progress->noun,
						 progress->name, phase, (long long) progress->rows_read, seconds),
			errhidecontext(true));
}
