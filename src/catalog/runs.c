/*
 * runs.c
 *	  The run log, and the functions behind scd2_runs and scd2_tables.
 *
 * The newest run also holds the history's state: the latest "at" and the
 * watermark.  They move only when that run's transaction commits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/histories.h"

#define LOG_COLUMNS                                                                      \
	"run_id, kind, at, source_rows, inserted, changed, deleted, revived, restated,"      \
	" unchanged, rejected, role, start, duration, notices"

PG_FUNCTION_INFO_V1(scd2_list_histories);
PG_FUNCTION_INFO_V1(scd2_show_history);
PG_FUNCTION_INFO_V1(scd2_list_runs);

/*
 * A watermark means nothing for another column, nor once its own has another
 * kind of type.
 */
static char *
watermark_source(const History *history)
{
	const char *name = history->settings.watermark_column;
	int c = name ? scd2_exact_name(name, scd2_column_names(history)) : NAME_UNKNOWN;
	Oid type;

	if (c == NAME_UNKNOWN)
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

static RunState
read_state(const History *history, Oid log, bool latest)
{
	RoleScope scope = scd2_enter_owner(log);
	char *query = state_query(history, log);
	RunState state = {.latest_at = DT_NOBEGIN};
	bool isnull;

	if ((latest ? scd2_read_latest(query) : scd2_read(query)) > 0)
	{
		state.run_id = DatumGetInt64(scd2_result(0, &isnull));
		state.latest_at = DatumGetTimestampTz(scd2_result(1, &isnull));
		state.watermark = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 3);
		state.watermark_type = DatumGetObjectId(scd2_result(3, &isnull));
	}
	scd2_leave_role(scope);
	return state;
}

/*
 * The caller holds the writers' lock and a snapshot taken since.  At the
 * stricter isolation levels that is still the transaction's first, which may
 * predate a run that committed while we waited.
 */
RunState
scd2_previous_run(const History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	RunState state = {.latest_at = DT_NOBEGIN};

	if (!OidIsValid(log))
		return state;

	state = read_state(history, log, false);
	if (IsolationUsesXactSnapshot() &&
		read_state(history, log, true).run_id != state.run_id)
		scd2_raise_race(history);
	return state;
}

void
scd2_log_run(const History *history, const Run *run)
{
	Oid log = scd2_ensure_companion(history, COMPANION_RUNS);
	char *role = GetUserNameFromId(GetUserId(), false);
	StringInfoData counts;
	StringInfoData notices;
	RoleScope scope;
	ListCell *cell;

	initStringInfo(&counts);
	appendStringInfo(&counts, INT64_FORMAT, run->source_rows);
	for (int i = 0; i < OUTCOMES; i++)
		appendStringInfo(&counts, ", " INT64_FORMAT, run->counts[i]);

	initStringInfo(&notices);
	foreach(cell, run->notices)
		appendStringInfo(&notices, "%s%s", notices.len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));

	scope = scd2_enter_owner(log);
	scd2_execute("INSERT INTO %s (" LOG_COLUMNS
				 ", latest_at, watermark_column, watermark,"
				 " watermark_type)"
				 " SELECT " INT64_FORMAT
				 ", '%s', %s, %s, %s, start, clock_timestamp() - start,"
				 " ARRAY[%s]::text[], %s, %s, %s, nullif(%u::oid, 0) FROM (VALUES (%s)) v (start)",
				 scd2_relation_sql(log), run->state.run_id, run->kind,
				 scd2_instant_sql(run->at), counts.data, quote_literal_cstr(role),
				 notices.data, scd2_instant_sql(run->state.latest_at),
				 watermark_source(history), scd2_nullable_literal(run->state.watermark),
				 run->state.watermark_type, scd2_instant_sql(run->start));
	scd2_leave_role(scope);
}

/* So that the next merge takes any "at", and reads every row. */
void
scd2_forget_state(const History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	RoleScope scope;

	if (!OidIsValid(log))
		return;
	scope = scd2_enter_owner(log);
	scd2_execute("UPDATE %s SET latest_at = '-infinity', watermark = NULL"
				 " WHERE run_id = (SELECT max(run_id) FROM %s)",
				 scd2_relation_sql(log), scd2_relation_sql(log));
	scd2_leave_role(scope);
}

static Datum
regclass_array(List *relations)
{
	ArrayBuildState *array = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, relations)
		(void) accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false,
								REGCLASSOID, CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

/*
 * One history whose owner is locked out of its schema must not break the views
 * for all.
 */
static Oid
readable_log(const History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);

	return OidIsValid(log) && scd2_owner_can_reach(log) ? log : InvalidOid;
}

/* Anyone may select from an adopted history; the rights on its table decide. */
static bool
may_read_below(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_VIEW)
		return true;
	foreach(cell, scd2_view_sources(relid))
	{
		if (!scd2_may_read(lfirst_oid(cell), GetUserId()))
			return false;
	}
	return true;
}

/* _scd2_histories() */
Datum
scd2_list_histories(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach(cell, scd2_marked_relations())
	{
		Datum relid = ObjectIdGetDatum(lfirst_oid(cell));
		bool isnull = false;

		if (scd2_may_read(lfirst_oid(cell), GetUserId()) &&
			!isOtherTempNamespace(get_rel_namespace(lfirst_oid(cell))) &&
			may_read_below(lfirst_oid(cell)))
			scd2_return_row(fcinfo, &relid, &isnull);
	}
	return (Datum) 0;
}

/* _scd2_history(history): its row in scd2_tables */
Datum
scd2_show_history(PG_FUNCTION_ARGS)
{
	History *history =
		scd2_describe_visible(scd2_relation_argument(fcinfo, 0, "history"));
	Datum values[6] = {0};
	bool nulls[6] = {false, false, false, true, true, false};
	Oid log;

	InitMaterializedSRF(fcinfo, 0);
	if (history == NULL)
		return (Datum) 0;

	scd2_connect();
	values[0] = CStringGetTextDatum(scd2_is_adopted(history) ? "adopted"
															 : history->settings.kind);
	nulls[1] = scd2_is_adopted(history) || scd2_kind(&history->settings) != KIND_HISTORY;
	values[1] =
		CStringGetTextDatum(history->settings.effective_column ? "event" : "sync");
	values[2] = JsonbPGetDatum(scd2_settings_to_json(&history->settings, false));
	values[5] = regclass_array(scd2_staging_tables(history));

	log = readable_log(history);
	if (OidIsValid(log))
	{
		RunState state = read_state(history, log, false);

		nulls[3] = state.watermark == NULL;
		values[3] = nulls[3] ? (Datum) 0 : CStringGetTextDatum(state.watermark);
		nulls[4] = TIMESTAMP_IS_NOBEGIN(state.latest_at);
		values[4] = TimestampTzGetDatum(state.latest_at);
	}
	scd2_return_row(fcinfo, values, nulls);
	scd2_disconnect();
	return (Datum) 0;
}

/* _scd2_list_runs(history): its rows in scd2_runs */
Datum
scd2_list_runs(PG_FUNCTION_ARGS)
{
	History *history =
		scd2_describe_visible(scd2_relation_argument(fcinfo, 0, "history"));
	Oid log = history ? readable_log(history) : InvalidOid;

	InitMaterializedSRF(fcinfo, 0);
	if (OidIsValid(log))
	{
		RoleScope scope = scd2_enter_owner(log);

		scd2_return_query(fcinfo,
						  psprintf("SELECT " LOG_COLUMNS " FROM %s ORDER BY run_id",
								   scd2_relation_sql(log)),
						  NULL);
		scd2_leave_role(scope);
	}
	return (Datum) 0;
}
