/*
 * repair.c
 *	  scd2_replay, scd2_replace_window and scd2_rewind.
 *
 * They feed the same pipeline as a merge.  Replay's source is the rejects
 * table.  The other two set a window, in which stored events give way to the
 * batch's; a rewind is a window without end and without rows.
 */
#include "postgres.h"

#include "funcapi.h"

#include "load/load.h"

typedef struct Feeder
{
	Load *load;
	Row row;
} Feeder;

static void
feed(Load *load, Oid table, const char *query, RowCallback callback)
{
	SavedRole saved = scd2_enter_owner(table);
	Feeder feeder = {.load = load};

	scd2_row_init(&load->format, &feeder.row);
	scd2_for_each_row(query, NULL, callback, &feeder);
	scd2_leave_role(saved);
}

static void
take_reject(TupleTableSlot *slot, void *arg)
{
	Feeder *feeder = arg;

	scd2_tick(feeder->load, "reading rejects");
	scd2_row_from_slot(&feeder->load->format, &feeder->row, slot);
	feeder->row.table = InvalidOid;
	feeder->load->run.source_rows++;
	scd2_batch_add(feeder->load->batch, &feeder->row);
}

static void
take_key(TupleTableSlot *slot, void *arg)
{
	Feeder *feeder = arg;

	scd2_tick(feeder->load, "finding the entities in the window");
	scd2_row_from_slot(&feeder->load->format, &feeder->row, slot);
	scd2_batch_add_key(feeder->load->batch, &feeder->row, ROW_PROBE);
}

static char *
window_condition(const Load *load, const char *column)
{
	return psprintf("h.%s >= %s AND h.%s < %s", column,
					scd2_instant_sql(load->window_start), column,
					scd2_instant_sql(load->window_end));
}

/* Puts every entity that has something stored in the window into the batch. */
static void
probe_window(Load *load)
{
	const History *history = load->history;
	Oid events = scd2_find_companion(history, COMPANION_EVENTS);

	feed(load, history->relid,
		 psprintf("SELECT %s FROM %s h WHERE %s",
				  scd2_version_columns(&load->format, history->key), history->sql,
				  window_condition(load, FROM_COLUMN)),
		 take_key);
	if (OidIsValid(events))
		feed(load, events,
			 psprintf("SELECT %s FROM %s h WHERE %s",
					  scd2_companion_columns(&load->format, events, "NULL"),
					  scd2_relation_sql(events), window_condition(load, "_scd2_at")),
			 take_key);
}

void
scd2_feed_window(Load *load)
{
	if (load->source != NULL)
		scd2_read_source(load);
	probe_window(load);
	if (!load->dry_run)
		(void) scd2_clear_companion(load->history, COMPANION_REJECTS,
									window_condition(load, "_scd2_at"));
}

static TimestampTz
bound_argument(const Load *load, FunctionCallInfo fcinfo, int argno)
{
	return scd2_moment_argument(fcinfo, argno, MOMENT_BOUND,
								load->history->settings.time_zone);
}

/* DT_NOBEGIN means "no time" in a Row, so a window from -infinity starts just after. */
static void
set_window(Load *load, TimestampTz start, TimestampTz end)
{
	load->window_start = Max(start, MIN_TIMESTAMP);
	load->window_end = end;
	load->correcting = true;
}

void
scd2_feed_replay(Load *load)
{
	Oid rejects = scd2_find_companion(load->history, COMPANION_REJECTS);
	char *is_late = psprintf("h._scd2_kind IN ('%c', '%c')", ROW_LIVE, ROW_DELETE);

	if (load->discards)
		load->run.source_rows = load->run.counts[OUTCOME_REJECTED] =
			(int64) scd2_clear_companion(load->history, COMPANION_REJECTS, "true");
	else if (OidIsValid(rejects))
	{
		feed(load, rejects,
			 psprintf("SELECT %s FROM %s h WHERE %s",
					  scd2_companion_columns(&load->format, rejects, "h._scd2_arrival"),
					  scd2_relation_sql(rejects), is_late),
			 take_reject);
		(void) scd2_clear_companion(load->history, COMPANION_REJECTS, is_late);
	}
}

SCD2_FUNCTION(scd2_replay, 2, 10)
{
	Load *load = scd2_begin_load("replay", scd2_relation_argument(fcinfo, 0, "history"),
								 InvalidOid, false);

	load->discards = scd2_flag_argument(fcinfo, 1);
	scd2_feed_load(load, InvalidOid);
	scd2_decide_load(load);
	scd2_end_load(load);

	scd2_return_counts(fcinfo, load);
	scd2_disconnect();
	return (Datum) 0;
}

SCD2_FUNCTION(scd2_replace_window, 6, 10)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid source = scd2_relation_argument(fcinfo, 1, "source");
	Load *load;

	scd2_require_argument(fcinfo, 2, "since");
	scd2_require_argument(fcinfo, 3, "until");
	load =
		scd2_begin_load("replace_window", relid, source, scd2_flag_argument(fcinfo, 5));
	if (!load->history->event_time)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("history \"%s\" runs on sync time, so its rows have no time to fall in a window",
					   load->history->name),
				errhint("Undo loads with scd2_rewind, and merge the right exports again."),
				scd2_errcolumn(load->history, NULL));

	/* Setting a row aside would delete the event that it stands for. */
	load->reject_invalid = false;
	set_window(load, bound_argument(load, fcinfo, 2), bound_argument(load, fcinfo, 3));
	if (load->window_start >= load->window_end)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the window from %s until %s is empty",
					   scd2_instant_text(load->window_start),
					   scd2_instant_text(load->window_end)),
				errhint(
					"\"until\" is exclusive: for one day, pass that day and the next."));

	scd2_feed_load(load, source);
	if (!scd2_flag_argument(fcinfo, 4))
		scd2_require_rows(
			load,
			"None lies in the window, so every event stored there would be removed.");

	scd2_decide_load(load);

	/* The counts are of rows, and no row stands for an event that is gone. */
	if (load->removed > 0)
	{
		char *notice = psprintf("%s %lld %s", load->dry_run ? "would remove" : "removing",
								(long long) load->removed,
								load->removed == 1 ? "version" : "versions");

		load->run.notices = lappend(load->run.notices, notice);
		ereport(NOTICE, errmsg("history \"%s\": %s", load->history->name, notice));
	}
	scd2_end_load(load);

	scd2_return_counts(fcinfo, load);
	scd2_disconnect();
	return (Datum) 0;
}

SCD2_FUNCTION(scd2_rewind, 3, 2)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Datum values[2];
	bool nulls[2] = {false, false};
	Load *load;

	scd2_require_argument(fcinfo, 1, "since");
	load = scd2_begin_load("rewind", relid, InvalidOid, scd2_flag_argument(fcinfo, 2));
	set_window(load, bound_argument(load, fcinfo, 1), DT_NOEND);
	load->forgets_marks = true;

	scd2_feed_load(load, InvalidOid);
	scd2_decide_load(load);

	load->run.state.watermark = NULL;
	if (load->run.state.latest_at >= load->window_start)
		load->run.state.latest_at = DT_NOBEGIN;
	load->run.notices =
		list_make1(psprintf("since %s: %lld removed, %lld reopened",
							scd2_instant_text(load->window_start),
							(long long) load->removed, (long long) load->reopened));
	scd2_end_load(load);

	values[0] = Int64GetDatum(load->removed);
	values[1] = Int64GetDatum(load->reopened);
	InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo, values, nulls);
	scd2_disconnect();
	return (Datum) 0;
}
