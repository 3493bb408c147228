/*
 * repair.c
 *	  scd2_replay, scd2_replace_window and scd2_rewind.
 *
 * Each holds the writers' lock exclusively.  load/run/repairs.c does their work.
 */
#include "postgres.h"

#include "funcapi.h"

#include "commands/commands.h"

/* scd2_replay(history, discard): restates the late rejects, or discards all rejects. */
SCD2_FUNCTION(scd2_replay, 2, 10)
{
	LoadCall *call =
		scd2_begin_call(LOAD_REPLAY, scd2_relation_argument(fcinfo, 0, "history"),
						InvalidOid, false);
	LoadResult result;

	if (scd2_flag_argument(fcinfo, 1))
		call->spec.kind = LOAD_DISCARD;
	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	scd2_end_call(call, &result);

	scd2_return_counts(fcinfo, call);
	scd2_disconnect();
	return (Datum) 0;
}

static TimestampTz
bound_argument(const LoadCall *call, FunctionCallInfo fcinfo, int argno)
{
	return scd2_moment_argument(fcinfo, argno, MOMENT_BOUND,
								call->history->settings.time_zone);
}

/* A window from -infinity starts at the least finite time, since DT_NOBEGIN is no time. */
static void
set_window(LoadSpec *spec, TimestampTz start, TimestampTz end)
{
	spec->window_start = Max(start, MIN_TIMESTAMP);
	spec->window_end = end;
	spec->replaces = REPLACE_SAME_START;
}

/* Reports the versions that a window removes, which the counts of source rows omit. */
static void
report_removed(LoadCall *call, int64 versions)
{
	char *notice =
		psprintf("%s %lld %s", call->spec.dry_run ? "would remove" : "removing",
				 (long long) versions, versions == 1 ? "version" : "versions");

	call->run.notices = lappend(call->run.notices, notice);
	ereport(NOTICE, errmsg("history \"%s\": %s", call->history->name, notice));
}

/*
 * scd2_replace_window(history, source, since, until, allow_empty, dry_run): makes the
 * source's rows the only events of a window.
 */
SCD2_FUNCTION(scd2_replace_window, 6, 10)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid source = scd2_relation_argument(fcinfo, 1, "source");
	LoadResult result;
	LoadCall *call;
	LoadSpec *spec;

	scd2_require_argument(fcinfo, 2, "since");
	scd2_require_argument(fcinfo, 3, "until");
	call = scd2_begin_call(LOAD_WINDOW, relid, source, scd2_flag_argument(fcinfo, 5));
	spec = &call->spec;
	if (!call->history->event_time)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("history \"%s\" runs on sync time, so its rows have no time to fall in a window",
					   call->history->name),
				errhint("Undo loads with scd2_rewind, and merge the right exports again."),
				scd2_errcolumn(call->history, NULL));

	/* No row is set aside, because that would delete the stored event that it stands for. */
	spec->on_invalid = INVALID_ERROR;
	spec->allow_empty = scd2_flag_argument(fcinfo, 4);
	set_window(spec, bound_argument(call, fcinfo, 2), bound_argument(call, fcinfo, 3));
	if (spec->window_start >= spec->window_end)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the window from %s until %s is empty",
					   scd2_instant_text(spec->window_start),
					   scd2_instant_text(spec->window_end)),
				errhint(
					"\"until\" is exclusive: for one day, pass that day and the next."));

	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	if (result.removed_versions > 0)
		report_removed(call, result.removed_versions);
	scd2_end_call(call, &result);

	scd2_return_counts(fcinfo, call);
	scd2_disconnect();
	return (Datum) 0;
}

/* scd2_rewind(history, since, dry_run): forgets all from a moment on, and the watermark. */
SCD2_FUNCTION(scd2_rewind, 3, 2)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Datum values[2];
	bool nulls[2] = {false, false};
	LoadResult result;
	LoadCall *call;

	scd2_require_argument(fcinfo, 1, "since");
	call = scd2_begin_call(LOAD_REWIND, relid, InvalidOid, scd2_flag_argument(fcinfo, 2));
	set_window(&call->spec, bound_argument(call, fcinfo, 1), DT_NOEND);
	call->spec.watermark.value = NULL;
	if (call->run.state.latest_at >= call->spec.window_start)
		call->run.state.latest_at = DT_NOBEGIN;

	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	call->run.notices = list_make1(psprintf("since %s: %lld removed, %lld reopened",
											scd2_instant_text(call->spec.window_start),
											(long long) result.removed_versions,
											(long long) result.reopened_versions));
	scd2_end_call(call, &result);

	values[0] = Int64GetDatum(result.removed_versions);
	values[1] = Int64GetDatum(result.reopened_versions);
	InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo, values, nulls);
	scd2_disconnect();
	return (Datum) 0;
}
