/*
 * load.c
 *	  Drives the pipeline.  A writer calls, in this order:
 *
 *		scd2_begin_load		locks, and finds the history's state
 *		(sets its options in the Load)
 *		scd2_feed_load		follows the source's columns, and fills the batch
 *		scd2_decide_load	turns the batch into actions and counts
 *		(checks its guards)
 *		scd2_end_load		writes, unless it is a dry run
 *
 * Writers that never run on shards call scd2_prepare_load, and fill the batch themselves.
 * A trigger does the first two steps at once, with scd2_begin_trigger_load.
 *
 * The Load lives in the SPI connection's memory, until scd2_disconnect.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"

#include "load/load.h"

#define PROGRESS_INTERVAL_MS 10000

/* Never the transaction's start, which as a _recorded_at marks a trigger's versions. */
TimestampTz
scd2_load_clock(void)
{
	TimestampTz now = GetCurrentTimestamp();

	return now == GetCurrentTransactionStartTimestamp() ? now + 1 : now;
}

static void
start(Load *load, TimestampTz now)
{
	const Settings *settings = &load->history->settings;

	load->context = CurrentMemoryContext;

	load->on_late = LATE_RESTATE;
	load->window_start = load->window_end = DT_NOEND;
	load->reject_invalid = settings->on_invalid == INVALID_REJECT;
	load->run.start = load->run.at = load->last_report = now;

	/* Without a zone, so that a day is 24 hours on any connection. */
	load->horizon = DatumGetTimestamp(
		DirectFunctionCall2(timestamp_pl_interval, TimestampGetDatum(now),
							IntervalPGetDatum(load->history->max_future)));
}

/* Deleting every row starts a history afresh, as TRUNCATE does. */
static void
note_emptiness(Load *load)
{
	load->history_is_empty = scd2_is_empty(load->history);
	if (load->history_is_empty && !load->dry_run)
		(void) scd2_clear_companion(load->history, COMPANION_EVENTS, "true");
}

/* "kind" is what the run log calls it; "source" may be invalid. */
Load *
scd2_begin_load(const char *kind, Oid relid, Oid source, bool dry_run)
{
	Load *load;
	History *history;
	List *tables;

	if (!dry_run)
		PreventCommandIfReadOnly(psprintf("scd2_%s()", kind));
	scd2_connect();

	/* A loader that holds the source may be about to queue for the history. */
	tables = OidIsValid(source) ? scd2_lock_tables(source) : NIL;
	scd2_lock_for_load(relid);
	history = scd2_open_history(relid);
	tables = list_concat(tables, scd2_lock_tables(relid));
	scd2_push_snapshot();
	scd2_require_visible(tables);

	load = palloc0(sizeof(Load));
	load->history = history;
	load->dry_run = dry_run;
	start(load, scd2_load_clock());

	scd2_warn_of_lost_state(history);
	load->run.kind = kind;
	load->run.state = scd2_previous_run(history);
	load->run.state.run_id++;
	scd2_note_added_columns(history, load->run.start);
	if (!dry_run)
	{
		scd2_maintain_companions(history);
		scd2_ensure_companions(history);
	}

	note_emptiness(load);
	if (load->history_is_empty)
	{
		load->run.state.latest_at = DT_NOBEGIN;
		load->run.state.watermark = NULL;
	}
	return load;
}

/* For a Load that has its history, which is locked, and the coordinator's options. */
void
scd2_begin_shard_load(Load *load, Oid source)
{
	LatePolicy on_late = load->on_late;

	if (OidIsValid(source))
		(void) scd2_lock_tables(source);
	(void) scd2_lock_tables(load->history->relid);
	scd2_push_snapshot();

	load->context = CurrentMemoryContext;
	load->last_report = GetCurrentTimestamp();
	if (strcmp(load->run.kind, "merge") == 0)
		scd2_follow_settings(load, NULL);
	load->on_late = on_late;
	load->marks = load->complete &= load->is_merge;
	note_emptiness(load);
}

/* Makes it read its source as the history's settings say. */
void
scd2_follow_settings(Load *load, const char *on_late)
{
	const Settings *settings = &load->history->settings;

	load->is_merge = true;
	load->writes_early = !load->dry_run;
	load->latest_only = settings->dedupe == DEDUPE_LATEST;
	load->on_late = on_late != NULL ? scd2_choice("on_late", on_late) : settings->on_late;
}

/* Derives the rest of the Load's first part from its history and source. */
void
scd2_describe_load(Load *load)
{
	History *history = load->history;

	scd2_row_format_init(&load->format, history);
	load->storage = load->dry_run ? NULL : scd2_describe_storage(history);
	load->plans = scd2_plan_cache();
	load->reject_table = scd2_find_companion(history, COMPANION_REJECTS);
	if (load->by_transaction && !load->dry_run && !load->storage->is_indexed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("history \"%s\" lacks an index that triggers need", history->name),
				errhint("Its owner can make it again by calling scd2_track."),
				scd2_errcolumn(history, NULL));

	load->converters = palloc0(sizeof(Converter *) * history->ncolumns);
	for (int c = 0; load->source != NULL && c < history->ncolumns; c++)
	{
		Form_pg_attribute source;

		if (!scd2_provides(load, c))
			continue;
		source = TupleDescAttr(load->source->shape, load->source->position[c]);
		load->converters[c] = scd2_converter(history, &history->columns[c],
											 source->atttypid, source->atttypmod);
		if (load->converters[c] != NULL)
			scd2_add_member(&load->converted, c);
	}
}

static void
begin_stages(Load *load)
{
	load->watermark = scd2_watermark_begin(load);
	load->rejects = scd2_rejects_begin(load);
	load->batch = scd2_batch_begin(load);
	if (load->complete)
		load->absence = scd2_absence_begin(load);
	load->filter = scd2_filter_begin(load);
}

/* For some of the source's columns. */
void
scd2_prepare_load_of(Load *load, Oid source, TupleDesc shape)
{
	if (OidIsValid(source))
	{
		load->source = scd2_map_source(load->history, source, shape, load->run.start);
		if (load->history->given != NULL)
		{
			load->source->name =
				load->source_name != NULL ? load->source_name : load->source->name;
			load->source->notices = NIL;
		}
		load->run.notices = load->source->notices;
		scd2_follow_source(load->history, load->source, load->dry_run);
	}

	/* Widening a column has rewritten the table. */
	scd2_renew_snapshot();
	scd2_describe_load(load);
	if (scd2_is_remote(load->history->relid))
		load->watermark = scd2_watermark_begin(load);
	else
		begin_stages(load);
}

void
scd2_prepare_load(Load *load, Oid source)
{
	scd2_prepare_load_of(load, source,
						 OidIsValid(source)
							 ? scd2_source_shape(source, &load->history->settings)
							 : NULL);
}

/* The caller has connected to SPI, and locked the history. */
Load *
scd2_begin_trigger_load(const Load *model, TimestampTz now)
{
	Load *load = palloc(sizeof(Load));

	*load = *model;
	load->format.context = CurrentMemoryContext;
	start(load, now);
	scd2_follow_settings(load, NULL);
	load->run.at = GetCurrentTransactionStartTimestamp();

	scd2_push_snapshot();
	if (IsolationUsesXactSnapshot())
		(void) scd2_previous_run(load->history); /* fails if our snapshot misses one */
	begin_stages(load);
	return load;
}

void
scd2_end_load(Load *load)
{
	if (!load->dry_run)
		scd2_apply(load, ACTION_REMEMBER);
	if (load->is_shared)
		scd2_retry_lost_entities(load);
	if (load->writer != NULL)
		scd2_writer_end(load->writer);
	scd2_rejects_end(load);
	scd2_report_progress(load, "finishing");
	for (int action = 0; action < ACTIONS; action++)
		scd2_discard_action(load, action);

	if (load->watermark != NULL)
		scd2_watermark_save(load->watermark, &load->run.state);
	if (!load->dry_run && !load->is_trigger && load->history->given == NULL)
		scd2_log_run(load->history, &load->run);
	PopActiveSnapshot();
}

/* The row that scd2_merge and its kin return. */
void
scd2_return_counts(FunctionCallInfo fcinfo, const Load *load)
{
	Datum values[3 + OUTCOMES] = {Int64GetDatum(load->run.state.run_id),
								  TimestampTzGetDatum(load->run.at),
								  Int64GetDatum(load->run.source_rows)};
	bool nulls[3 + OUTCOMES] = {load->dry_run};

	for (int i = 0; i < OUTCOMES; i++)
		values[3 + i] = Int64GetDatum(load->run.counts[i]);
	InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo, values, nulls);
}

/* Do this load's rows have a value for the column? */
bool
scd2_provides(const Load *load, int column)
{
	return load->source == NULL || load->source->position[column] != NO_COLUMN;
}

/*
 * Every source row ends here, once.  Further copies of a row that is taken add
 * nothing.
 */
void
scd2_count(Load *load, const Row *row, Outcome outcome)
{
	load->run.counts[outcome]++;
	load->run.counts[outcome == OUTCOME_REJECTED ? outcome : OUTCOME_UNCHANGED] +=
		row->copies - 1;
	if (load->watermark != NULL && outcome != OUTCOME_REJECTED)
		scd2_watermark_advance(load->watermark, row);
}

void
scd2_report_progress(Load *load, const char *phase)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(load->last_report, now, PROGRESS_INTERVAL_MS))
		return;
	load->last_report = now;
	ereport(NOTICE,
			errmsg("history \"%s\": %s; %lld source rows read in %ld s",
				   load->history->name, phase, (long long) load->run.source_rows,
				   TimestampDifferenceMilliseconds(load->run.start, now) / 1000),
			errhidecontext(true));
}
