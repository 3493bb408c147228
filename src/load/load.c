/*
 * load.c
 *	  Drives the pipeline.  A writer calls, in this order:
 *
 *		scd2_begin_load		locks, and finds the history's state
 *		(sets its options in the Load)
 *		scd2_prepare_load	follows the source's columns, sets up the stages
 *		(feeds the batch)
 *		scd2_decide_load	turns the batch into actions and counts
 *		(checks its guards)
 *		scd2_end_load		writes, unless it is a dry run
 *
 * The Load lives in the SPI connection's memory, until scd2_disconnect.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"

#include "load/load.h"

#define PROGRESS_INTERVAL_MS 10000
#define TICKS_PER_CLOCK_READING 1024

/* Under READ COMMITTED this is what sees the commit that we waited for. */
static void
push_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
}

static TimestampTz
horizon(const History *history, TimestampTz now)
{
	int level = scd2_pin_styles();
	Datum result =
		DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now),
							scd2_text_value(INTERVALOID, history->settings.max_future));

	scd2_unpin(level);
	return DatumGetTimestampTz(result);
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
	history = scd2_history_for_writing(relid);
	tables = list_concat(tables, scd2_lock_tables(relid));
	push_snapshot();
	scd2_require_visible(tables);

	load = palloc0(sizeof(Load));
	load->history = history;
	load->context = CurrentMemoryContext;
	load->dry_run = dry_run;
	load->on_late = LATE_RESTATE;
	load->window_start = load->window_end = DT_NOEND;
	load->reject_invalid = strcmp(history->settings.on_invalid, "reject") == 0;

	scd2_warn_of_lost_state(history);
	load->run.kind = kind;
	load->run.state = scd2_previous_run(history);
	load->run.state.run_id++;
	load->run.start = load->run.at = load->last_report = GetCurrentTimestamp();
	load->horizon = horizon(history, load->run.start);
	scd2_note_added_columns(history, load->run.start);
	if (!dry_run)
		scd2_maintain_companions(history);

	/* TRUNCATE starts a history afresh. */
	load->history_is_empty = !scd2_has_rows(history->sql);
	if (load->history_is_empty)
	{
		load->run.state.latest_at = DT_NOBEGIN;
		load->run.state.watermark = NULL;
		if (!dry_run)
			(void) scd2_clear_companion(history, COMPANION_EVENTS, "true");
	}
	return load;
}

LatePolicy
scd2_late_policy(const char *choice)
{
	choice = scd2_setting_choice("on_late", choice);
	if (strcmp(choice, "error") == 0)
		return LATE_ERROR;
	return strcmp(choice, "reject") == 0 ? LATE_REJECT : LATE_RESTATE;
}

void
scd2_prepare_load(Load *load, Oid source)
{
	if (OidIsValid(source))
	{
		load->source =
			scd2_map_source(load->history, source, load->run.start, load->dry_run);
		load->run.notices = load->source->notices;
	}

	/* Widening a column has rewritten the table. */
	PopActiveSnapshot();
	push_snapshot();

	scd2_layout_init(&load->layout, load->history);
	load->watermark = scd2_watermark_begin(load);
	load->rejects = scd2_rejects_begin(load);
	load->batch = scd2_batch_begin(load);
	if (load->complete)
		load->absence = scd2_absence_begin(load);
	load->filter = scd2_filter_begin(load);
}

void
scd2_decide_load(Load *load)
{
	Decider *decider = scd2_decider(load);
	Entity entity;

	scd2_row_init(&load->layout, &entity.open);
	load->stored = scd2_stored_begin(load, scd2_batch_sort(load->batch));
	while (scd2_batch_next_entity(load->batch, &entity))
	{
		scd2_stored_seek(load->stored, &entity);
		scd2_decide(decider, &entity);
	}
	scd2_stored_end(load->stored);
	scd2_batch_end(load->batch);
}

void
scd2_end_load(Load *load)
{
	if (!load->dry_run)
		scd2_apply(load);
	scd2_rejects_end(load);

	for (int action = 0; action < ACTIONS; action++)
	{
		if (load->actions[action] != NULL)
			tuplestore_end(load->actions[action]);
		load->actions[action] = NULL;
	}

	if (load->watermark != NULL)
		scd2_watermark_save(load->watermark, &load->run.state);
	if (!load->dry_run)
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

/* Called for each row in every long loop. */
void
scd2_tick(Load *load, const char *phase)
{
	CHECK_FOR_INTERRUPTS();
	if (++load->ticks % TICKS_PER_CLOCK_READING == 0)
		scd2_report_progress(load, phase);
}
