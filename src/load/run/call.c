/*
 * call.c
 *	  What a SQL function does around its load: the locks, the upkeep, and the log.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/snapmgr.h"

#include "load/run/run.h"

/*
 * Is the history empty?  If so, and unless it is a dry run, this deletes its remembered
 * events and corrections: deleting every row starts a history afresh, as TRUNCATE does.
 */
bool
scd2_restart_if_empty(const History *history, bool dry_run)
{
	bool is_empty = scd2_is_empty(history);

	if (is_empty && !dry_run)
	{
		(void) scd2_clear_companion(history, COMPANION_EVENTS, "true");
		(void) scd2_clear_companion(history, COMPANION_CORRECTIONS, "true");
	}
	return is_empty;
}

/*
 * Connects to SPI, checks the caller's rights, and waits for the history's other writers.
 * It takes locks 1 to 3 of src/README, and pushes a snapshot.  "source" may be invalid.
 */
LoadCall *
scd2_begin_call(LoadKind kind, Oid relid, Oid source, bool dry_run)
{
	LoadCall *call;
	History *history;
	RunState *state;
	List *tables;

	if (!dry_run)
		PreventCommandIfReadOnly(psprintf("scd2_%s()", scd2_load_names[kind]));
	scd2_connect();

	/* The source comes first, since a loader that holds it may want the history next. */
	tables = OidIsValid(source) ? scd2_lock_tables(source) : NIL;
	scd2_lock_for_load(relid);
	history = scd2_open_history(relid);
	tables = list_concat(tables, scd2_lock_tables(relid));
	scd2_push_snapshot();
	scd2_require_visible(tables);

	call = palloc(sizeof(LoadCall));
	*call = (LoadCall){history, source,
					   .spec = scd2_default_spec(kind, history, scd2_load_clock()),
					   .run.kind = scd2_load_names[kind]};
	state = &call->run.state;

	scd2_warn_of_lost_state(history);
	*state = scd2_previous_run(history);
	if (dry_run)
		scd2_note_added_columns(history);
	else
		scd2_do_upkeep(history);

	call->is_empty = scd2_restart_if_empty(history, dry_run);
	if (call->is_empty)
	{
		state->latest_at = DT_NOBEGIN;
		state->watermark = NULL;
	}
	call->spec.dry_run = dry_run;
	call->spec.run_id = ++state->run_id;
	call->spec.watermark = (SavedWatermark){state->watermark, state->watermark_type};
	return call;
}

/*
 * Matches the source's columns to the history's, and makes the LoadTarget.  Adding or
 * widening a column takes AccessExclusiveLock.  "shape" has the source's columns to load;
 * NULL means all.  A watermark that lies in the future is lowered.
 */
void
scd2_prepare_call(LoadCall *call, TupleDesc shape)
{
	History *history = call->history;
	SourceMap *map = NULL;
	char *notice;

	if (OidIsValid(call->source))
	{
		map = scd2_map_source(history, call->source,
							  shape != NULL
								  ? shape
								  : scd2_source_shape(call->source, &history->settings));
		scd2_follow_types(history, map, &call->spec);
		call->run.notices = map->notices;
		scd2_adapt_to_source(history, map, call->spec.start, call->spec.dry_run);
	}

	if (IS_MERGE(call->spec.kind))
		call->run.notices =
			list_concat_copy(call->run.notices, scd2_warn_of_idle_paths(history));

	/* Widening a column rewrites the table, which an older snapshot would see as empty. */
	scd2_renew_snapshot();
	call->target = scd2_describe_target(history, map, call->spec.dry_run);
	call->target->is_empty = call->is_empty;

	if ((notice = scd2_lower_watermark(call->target, &call->spec)) != NULL)
		call->run.notices = lappend(call->run.notices, notice);
}

/*
 * Warns of any rejects, logs the run unless it is a dry run, and pops the snapshot.  The
 * caller then disconnects from SPI.
 */
void
scd2_end_call(LoadCall *call, const LoadResult *result)
{
	char *notice = scd2_warn_of_rejects(call->history, &call->spec, result);
	Run *run = &call->run;

	if (notice != NULL)
		run->notices = lappend(run->notices, notice);
	if ((notice = scd2_warn_of_displaced(call->history, &call->spec, result)) != NULL)
		run->notices = lappend(run->notices, notice);
	if (result->blank_rows > 0)
		run->notices =
			lappend(run->notices, scd2_blank_rows_message(call->target->source->name,
														  result->blank_rows));
	run->start = call->spec.start;
	run->at = call->spec.at;
	run->source_rows = result->source_rows;
	memcpy(run->counts, result->counts, sizeof(run->counts));
	run->state.watermark = result->watermark.value;
	run->state.watermark_type = result->watermark.type;
	if (!call->spec.dry_run)
		scd2_log_run(call->history, run);
	PopActiveSnapshot();
}

/* Adds a row to the result of scd2_merge or its kin, after scd2_end_call. */
void
scd2_return_counts(FunctionCallInfo fcinfo, const LoadCall *call)
{
	const Run *run = &call->run;
	Datum values[3 + OUTCOMES] = {Int64GetDatum(run->state.run_id),
								  TimestampTzGetDatum(run->at),
								  Int64GetDatum(run->source_rows)};
	bool nulls[3 + OUTCOMES] = {call->spec.dry_run};

	for (int i = 0; i < OUTCOMES; i++)
		values[3 + i] = Int64GetDatum(run->counts[i]);
	if (fcinfo->resultinfo == NULL ||
		((ReturnSetInfo *) fcinfo->resultinfo)->setResult == NULL)
		InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo, values, nulls);
}
