/*
 * correct.c
 *	  scd2_correct: sets columns of some entities over a span of time.
 *
 * load/run/corrections.c reads its rows, and load/decide/overlay.c applies them.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/inval.h"

#include "commands/commands.h"

/* Reads "since" or "until", which must not lie in the future.  A null gives "none". */
static TimestampTz
bound_argument(const LoadCall *call, FunctionCallInfo fcinfo, int argno, TimestampTz none)
{
	TimestampTz bound;

	if (PG_ARGISNULL(argno))
		return none;
	bound = scd2_moment_argument(fcinfo, argno, MOMENT_BOUND,
								 call->history->settings.time_zone);
	if (bound > call->spec.start)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a correction's \"%s\" cannot lie in the future",
					   scd2_argument_name(fcinfo, argno)),
				errdetail("It is %s.", scd2_instant_text(bound)),
				errhint(
					"Leave out \"until\" to correct a column until the source's value changes."));
	return Max(bound, MIN_TIMESTAMP);
}

static Corrections
corrections_argument(const LoadCall *call, FunctionCallInfo fcinfo)
{
	Corrections corrections = {PG_GETARG_JSONB_P(1),
							   bound_argument(call, fcinfo, 2, MIN_TIMESTAMP),
							   bound_argument(call, fcinfo, 3, DT_NOEND)};

	if (corrections.since >= corrections.until)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a correction's \"until\" must be later than its \"since\""),
				errhint(
					"\"until\" is exclusive: for one day, pass that day and the next."));
	return corrections;
}

/* Creates the corrections table, and invalidates the triggers' cached descriptions. */
static void
ensure_corrections_table(const History *history)
{
	if (OidIsValid(scd2_find_companion(history, COMPANION_CORRECTIONS)))
		return;
	(void) scd2_ensure_companion(history, COMPANION_CORRECTIONS);
	CacheInvalidateRelcacheByRelid(history->relid);
}

/*
 * scd2_correct(history, rows, since, until, reason, dry_run).  It holds the writers'
 * lock exclusively.  The log has the reason and the span, but neither keys nor values.
 */
SCD2_FUNCTION(scd2_correct, 6, 3)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	char *reason = scd2_prose_argument(fcinfo, 4);
	Datum values[3];
	bool nulls[3] = {false, false, false};
	LoadResult result;
	LoadCall *call;
	Corrections *given;

	scd2_require_argument(fcinfo, 1, "rows");
	scd2_refuse_remote(relid, "correct",
					   "Correct the source, and call scd2_replace_window or scd2_rewind.");
	call =
		scd2_begin_call(LOAD_CORRECT, relid, InvalidOid, scd2_flag_argument(fcinfo, 5));
	given = &call->spec.corrections;
	*given = corrections_argument(call, fcinfo);
	call->spec.reason = reason;
	call->spec.replaces = REPLACE_SAME_START;
	if (!call->spec.dry_run)
		ensure_corrections_table(call->history);

	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	call->run.notices = list_make1(
		psprintf("from %s until %s: %lld changed, %lld split",
				 scd2_instant_text(given->since == MIN_TIMESTAMP ? DT_NOBEGIN
																 : given->since),
				 scd2_instant_text(given->until), (long long) result.corrected_versions,
				 (long long) result.inserted_versions));
	if (reason != NULL)
		call->run.notices = lappend(call->run.notices, reason);
	scd2_end_call(call, &result);

	values[0] = Int64GetDatum(result.source_rows);
	values[1] = Int64GetDatum(result.corrected_versions);
	values[2] = Int64GetDatum(result.inserted_versions);
	InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo, values, nulls);
	scd2_disconnect();
	return (Datum) 0;
}
