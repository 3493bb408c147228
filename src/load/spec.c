/*
 * spec.c
 *	  Gives a LoadSpec its defaults.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/fmgrprotos.h"

#include "load/load.h"

/* As the run log and messages between nodes spell the kinds.  The last is NULL. */
const char *const scd2_load_names[LOAD_KINDS + 1] = {[LOAD_MERGE] = "merge",
													 [LOAD_ATTACH] = "attach",
													 [LOAD_TRIGGER] = "trigger",
													 [LOAD_IMPORT] = "import",
													 [LOAD_REPLAY] = "replay",
													 [LOAD_DISCARD] = "discard",
													 [LOAD_WINDOW] = "replace_window",
													 [LOAD_REWIND] = "rewind",
													 [LOAD_PURGE] = "purge",
													 [LOAD_PURGE_EVENTS] = "purge_events",
													 [LOAD_CORRECT] = "correct",
													 [LOAD_REDACT] = "redact",
													 [LOAD_SUPPRESS] = "suppress",
													 [LOAD_UNSUPPRESS] = "unsuppress",
													 [LOAD_ERASE] = "erase"};

/*
 * Reads the clock for LoadSpec.start.  It never gives the transaction's start, because
 * that value of _recorded_at identifies a trigger's versions (see write/transaction.c).
 */
TimestampTz
scd2_load_clock(void)
{
	TimestampTz now = GetCurrentTimestamp();

	return now == GetCurrentTransactionStartTimestamp() ? now + 1 : now;
}

/*
 * The spec of a load that is given no options.  A merge follows the history's settings.
 * Any other load takes every row, however late.
 */
LoadSpec
scd2_default_spec(LoadKind kind, const History *history, TimestampTz start)
{
	const Settings *settings = &history->settings;

	/* The sum is made without a zone, so that a day is 24 hours on any connection. */
	Datum latest_allowed =
		DirectFunctionCall2(timestamp_pl_interval, TimestampGetDatum(start),
							IntervalPGetDatum(history->max_future));

	return (LoadSpec){.kind = kind,
					  .start = start,
					  .at = start,
					  .latest_allowed = DatumGetTimestamp(latest_allowed),
					  .dedupe = IS_MERGE(kind) ? settings->dedupe : DEDUPE_ALL,
					  .on_late = IS_MERGE(kind) ? settings->on_late : LATE_RESTATE,
					  .on_invalid = settings->on_invalid,
					  .window_start = DT_NOEND,
					  .window_end = DT_NOEND,
					  .allow_empty = true,
					  .max_deleted = 1};
}
