/*
 * runs.c
 *	  Reads and writes the run log.
 *
 * The newest run also holds the history's state: the latest "at" and the watermark.  So
 * they advance only when that run's transaction commits.
 *
 * Every exported function here needs an SPI connection, and reaches the log as its
 * owner.  The caller checks the user's rights on the history.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/history.h"

/*
 * Returns an SQL literal with the watermark column's name and family of types, or the
 * keyword NULL.  It is stored with the watermark, which is ignored once either has
 * changed.
 */
static char *
watermark_source(const History *history)
{
	const char *name = history->settings.watermark_column;
	int c = scd2_column_position(history, name);
	Oid type;

	if (c == NO_COLUMN)
		return scd2_nullable_literal(NULL);
	type = history->columns[c].base_type;
	return scd2_nullable_literal(psprintf("%s %s", quote_identifier(name),
										  scd2_is_number_type(type) ? "number"
										  : scd2_is_text_type(type)
											  ? "text"
											  : scd2_type_sql(type, -1)));
}

static char *
state_query(const History *history, Oid log)
{
	return psprintf("SELECT run_id::bigint, latest_at::timestamptz, CASE watermark_column WHEN %s THEN watermark END,"
					" watermark_type::regtype"
					" FROM %s ORDER BY run_id DESC LIMIT 1",
					watermark_source(history), scd2_relation_sql(log));
}

/*
 * Returns the state in the newest row of the run log "log", or the initial state if it
 * is empty.  Reads under the active snapshot or, if "latest", under a new one.
 */
RunState
scd2_read_run_state(const History *history, Oid log, bool latest)
{
	SavedRole saved = scd2_enter_owner(log);
	char *query = state_query(history, log);
	RunState state = {.latest_at = DT_NOBEGIN};
	bool isnull;

	if ((latest ? scd2_read_latest(query) : scd2_read(query)) > 0)
	{
		state.run_id = scd2_result_int64(0);
		state.latest_at = DatumGetTimestampTz(scd2_result(1, &isnull));
		state.watermark = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 3);
		state.watermark_type = DatumGetObjectId(scd2_result(3, &isnull));
	}
	scd2_leave_role(saved);
	return state;
}

/*
 * Returns the state that the previous run left, or the initial state.  The caller holds
 * the writers' lock, and has pushed a snapshot since.
 *
 * At the stricter isolation levels that snapshot is still the transaction's first.  If
 * it misses a run that has committed, this raises a serialization failure.
 */
RunState
scd2_previous_run(const History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	RunState state = {.latest_at = DT_NOBEGIN};

	if (!OidIsValid(log))
		return state;

	state = scd2_read_run_state(history, log, false);
	if (IsolationUsesXactSnapshot() &&
		scd2_read_run_state(history, log, true).run_id != state.run_id)
		scd2_raise_race(history);
	return state;
}

/*
 * Returns when the oldest version was written, or DT_NOEND.  Earlier runs loaded rows
 * that are now gone, so their watermarks do not count.
 */
static TimestampTz
first_recorded(const History *history)
{
	scd2_execute("SELECT pg_catalog.min(_recorded_at) FROM %s", history->sql);
	return scd2_result_int64(DT_NOEND);
}

/*
 * Returns the newest watermark in the log that passes a test, which is also given its
 * run's start.  Returns NULL if none has passed since the watermark last started afresh.
 * "type" is what a text column must have held, and is otherwise invalid.  The log must
 * exist, and the caller must be able to read the history.
 */
char *
scd2_find_logged_watermark(const History *history, Oid type, WatermarkTest test,
						   void *arg)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	TimestampTz since = first_recorded(history);
	SavedRole saved = scd2_enter_owner(log);
	Cursor *cursor = scd2_cursor_open_scan(psprintf(
		"SELECT CASE WHEN watermark_column = %s AND %u::oid IN (0, watermark_type::oid)"
		" THEN watermark::text END, start::timestamptz FROM %s WHERE start >= %s ORDER BY run_id DESC",
		watermark_source(history), type, scd2_relation_sql(log), scd2_instant_sql(since)));
	TupleTableSlot *slot;
	char *found = NULL;

	while (found == NULL && (slot = scd2_cursor_next(cursor)) != NULL &&
		   !slot_attisnull(slot, 1))
	{
		char *watermark;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		watermark = TextDatumGetCString(slot->tts_values[0]);
		if (test(watermark, DatumGetTimestampTz(slot->tts_values[1]), arg))
			found = watermark;
		else
			pfree(watermark);
	}
	scd2_cursor_close(cursor);
	scd2_leave_role(saved);
	return found;
}

/*
 * Appends a run to the log, which must exist, in the name of the current role.  The
 * caller holds the writers' lock exclusively.
 */
void
scd2_log_run(const History *history, const Run *run)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	char *role = GetUserNameFromId(GetUserId(), false);
	StringInfoData counts;
	StringInfoData notices;
	ListCell *cell;

	initStringInfo(&counts);
	appendStringInfo(&counts, INT64_FORMAT, run->source_rows);
	for (int i = 0; i < OUTCOMES; i++)
		appendStringInfo(&counts, ", " INT64_FORMAT, run->counts[i]);

	initStringInfo(&notices);
	foreach(cell, run->notices)
		appendStringInfo(&notices, "%s%s", notices.len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));

	scd2_execute_as(scd2_owner_role(log),
					"INSERT INTO %s (" RUN_COLUMNS
					", latest_at, watermark_column, watermark, watermark_type)"
					" SELECT " INT64_FORMAT
					", '%s', %s, %s, %s, start, clock_timestamp() - start,"
					" ARRAY[%s]::text[], %s, %s, %s, nullif(%u::oid, 0) FROM (VALUES (%s)) v (start)",
					scd2_relation_sql(log), run->state.run_id, run->kind,
					scd2_instant_sql(run->at), counts.data, quote_literal_cstr(role),
					notices.data, scd2_instant_sql(run->state.latest_at),
					watermark_source(history),
					scd2_nullable_literal(run->state.watermark),
					run->state.watermark_type, scd2_instant_sql(run->start));
}

static void
update_newest_run(const History *history, const char *assignments)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);

	if (!OidIsValid(log))
		return;
	scd2_execute_as(scd2_owner_role(log),
					"UPDATE %s SET %s WHERE run_id = (SELECT max(run_id) FROM %s)",
					scd2_relation_sql(log), assignments, scd2_relation_sql(log));
}

/* Clears the latest "at" in the newest run.  The caller must keep other writers out. */
void
scd2_forget_instant(const History *history)
{
	update_newest_run(history, "latest_at = '-infinity'");
}

/*
 * Clears the latest "at" and the watermark in the newest run, so that the next merge
 * accepts any "at" and reads every row.  The caller must keep other writers out.
 */
void
scd2_forget_state(const History *history)
{
	update_newest_run(history, "latest_at = '-infinity', watermark = NULL");
}

/* Clears the watermarks of all runs, as the log's owner.  False if there was none. */
bool
scd2_forget_watermark(const History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);

	return OidIsValid(log) &&
		   scd2_execute_as(scd2_owner_role(log),
						   "UPDATE %s SET watermark = NULL WHERE watermark IS NOT NULL",
						   scd2_relation_sql(log)) > 0;
}

/*
 * Gives the newest run a watermark for the type in which its column is described.  The
 * caller holds the writers' lock exclusively.
 */
void
scd2_replace_watermark(const History *history, const char *watermark, Oid type)
{
	update_newest_run(history,
					  psprintf("watermark = %s, watermark_type = %u::oid, watermark_column = %s",
							   quote_literal_cstr(watermark), type,
							   watermark_source(history)));
}

/* Keeps the watermarks of a column valid under its new name. */
void
scd2_rename_watermark(const History *history, const char *from, const char *to)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	char *prefix = quote_literal_cstr(psprintf("%s ", quote_identifier(from)));

	if (!OidIsValid(log))
		return;
	scd2_execute_as(scd2_owner_role(log),
					"UPDATE %s SET watermark_column = %s || substr(watermark_column, length(%s))"
					" WHERE starts_with(watermark_column, %s)",
					scd2_relation_sql(log), quote_literal_cstr(quote_identifier(to)),
					prefix, prefix);
}
