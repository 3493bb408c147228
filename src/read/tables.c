/*
 * tables.c
 *	  The functions behind the views scd2_tables and scd2_runs.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "read/read.h"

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
 * The run log, or InvalidOid if there is none or its owner cannot use its schema.
 * Reading it would then fail, and break the views for every history.
 */
Oid
scd2_readable_log(const History *history)
{
	Oid log = scd2_find_companion(history, COMPANION_RUNS);

	return OidIsValid(log) && scd2_owner_can_reach(log) ? log : InvalidOid;
}

/*
 * May the caller read the tables under an adopted history?  The view's own grant says
 * nothing, since it is to PUBLIC.
 */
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

/* _scd2_histories(): the relations with settings that the caller may read in full. */
SCD2_FUNCTION(scd2_list_histories, 0, 1)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach(cell, scd2_relations_with_settings())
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

/*
 * _scd2_history(history): its row in scd2_tables, or none if the caller may not read
 * it.  Takes AccessShareLock on it and on its run log.
 */
SCD2_FUNCTION(scd2_show_history, 1, 6)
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
	values[0] = CStringGetTextDatum(
		scd2_is_adopted(history) ? "adopted"
								 : scd2_choice_name("kind", history->settings.kind));
	nulls[1] = scd2_is_adopted(history) || history->settings.kind != KIND_HISTORY;
	values[1] =
		CStringGetTextDatum(history->settings.effective_column ? "event" : "sync");
	values[2] = JsonbPGetDatum(scd2_settings_to_json(&history->settings, false));
	values[5] = regclass_array(scd2_staging_tables(history));

	log = scd2_readable_log(history);
	if (OidIsValid(log))
	{
		RunState state = scd2_read_run_state(history, log, false);

		nulls[3] = state.watermark == NULL;
		values[3] = nulls[3] ? (Datum) 0 : CStringGetTextDatum(state.watermark);
		nulls[4] = TIMESTAMP_IS_NOBEGIN(state.latest_at);
		values[4] = TimestampTzGetDatum(state.latest_at);
	}
	scd2_return_row(fcinfo, values, nulls);
	scd2_disconnect();
	return (Datum) 0;
}

/*
 * _scd2_list_runs(history): its rows in scd2_runs, or none if the caller may not read
 * it.  Takes AccessShareLock on it and on its run log.
 */
SCD2_FUNCTION(scd2_list_runs, 1, 15)
{
	History *history =
		scd2_describe_visible(scd2_relation_argument(fcinfo, 0, "history"));
	Oid log = history ? scd2_readable_log(history) : InvalidOid;

	InitMaterializedSRF(fcinfo, 0);
	if (OidIsValid(log))
	{
		SavedRole saved = scd2_enter_owner(log);

		scd2_return_query(fcinfo,
						  psprintf("SELECT " RUN_COLUMNS " FROM %s ORDER BY run_id",
								   scd2_relation_sql(log)),
						  NULL);
		scd2_leave_role(saved);
	}
	return (Datum) 0;
}
