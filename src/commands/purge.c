/*
 * purge.c
 *	  scd2_purge.
 *
 * It holds the writers' lock exclusively, and ShareRowExclusiveLock on the history if it
 * moves a cut-off.  Neither blocks readers.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "commands/commands.h"

static TimestampTz
cutoff_argument(const LoadCall *call, FunctionCallInfo fcinfo)
{
	TimestampTz cutoff =
		scd2_moment_argument(fcinfo, 1, MOMENT_BOUND, call->history->settings.time_zone);

	if (cutoff > call->spec.start)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot purge history \"%s\" before %s, which lies in the future",
					   call->history->name, scd2_instant_text(cutoff)),
				errhint("Pass now() to keep only the present state."),
				scd2_errcolumn(call->history, NULL));
	return cutoff;
}

/* Is the column NOT NULL in one of the history's tables, or does it choose a partition? */
static bool
needs_value(List *tables, const char *name)
{
	bool is_needed = false;
	ListCell *cell;

	foreach(cell, tables)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		AttrNumber number = get_attnum(lfirst_oid(cell), name);

		is_needed |= TupleDescAttr(RelationGetDescr(table), number - 1)->attnotnull ||
					 has_partition_attrs(table,
										 bms_make_singleton(
											 number - FirstLowInvalidHeapAttributeNumber),
										 NULL);
		table_close(table, NoLock);
	}
	return is_needed;
}

/*
 * Adds such columns to RowFormat.required, so that tombstones keep their values there. It
 * warns of all that they keep beside the key.
 */
static void
keep_needed_values(LoadCall *call)
{
	const History *history = call->history;
	ColumnSet *required = &call->target->format.required;
	List *tables = find_all_inheritors(history->relid, AccessShareLock, NULL);
	ColumnSet kept = {0};
	char *before = scd2_instant_sql(call->spec.window_end);
	char *notice;

	for (int c = 0; c < history->ncolumns; c++)
	{
		if (history->columns[c].use != COLUMN_KEY &&
			(scd2_is_member(*required, c) ||
			 needs_value(tables, history->columns[c].name)))
			scd2_add_member(&kept, c);
	}
	*required = kept;
	if (kept.count == 0 ||
		scd2_execute(
			"SELECT FROM %s WHERE _deleted AND _available_from OPERATOR(pg_catalog.<=) %s"
			" AND coalesce(_available_until, 'infinity') OPERATOR(pg_catalog.>) %s LIMIT 1",
			history->sql, before, before) == 0)
		return;

	notice = psprintf("deleted entities keep their values in %s",
					  scd2_column_list(history, kept, ""));
	call->run.notices = lappend(call->run.notices, notice);
	ereport(WARNING, errmsg("history \"%s\": %s", history->name, notice),
			errdetail(
				"A purge leaves alone a column that forbids null, or that chooses a partition."));
}

/*
 * Stores the new cut-off, unless it is no later than the stored one, the history is
 * empty, or it is for events and the history is in sync time.
 */
static void
store_cutoff(LoadCall *call)
{
	History *history = call->history;
	Cutoffs cutoffs = history->cutoffs;
	TimestampTz *cutoff =
		call->spec.kind == LOAD_PURGE ? &cutoffs.versions : &cutoffs.events;

	if (call->spec.window_end <= *cutoff || call->is_empty ||
		(call->spec.kind == LOAD_PURGE_EVENTS && !history->event_time))
		return;
	*cutoff = call->spec.window_end;
	scd2_set_cutoffs(history, cutoffs);
	scd2_do_upkeep(history);
}

/*
 * scd2_purge(history, before, events_only, dry_run): removes the versions that had ended
 * by a moment with all behind them, or just the events from before it that changed nothing.
 */
SCD2_FUNCTION(scd2_purge, 4, 3)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	bool events_only = scd2_flag_argument(fcinfo, 2);
	LoadResult result;
	LoadCall *call;
	LoadSpec *spec;

	scd2_require_argument(fcinfo, 1, "before");
	scd2_refuse_remote(relid, "purge", "To remove an entity, call scd2_erase.");
	call = scd2_begin_call(LOAD_PURGE, relid, InvalidOid, scd2_flag_argument(fcinfo, 3));
	spec = &call->spec;
	if (events_only)
		spec->kind = LOAD_PURGE_EVENTS;
	spec->window_start = MIN_TIMESTAMP;
	spec->window_end = cutoff_argument(call, fcinfo);
	spec->replaces = REPLACE_SAME_START;
	if (!spec->dry_run)
		store_cutoff(call);

	scd2_prepare_call(call, NULL);
	call->run.notices = list_make1(scd2_cutoff_notice(spec->window_end, events_only));
	if (!events_only)
		keep_needed_values(call);
	result = scd2_run_call(call);
	if (!events_only && !spec->dry_run)
		scd2_purge_traces(call->history, spec->window_end);
	call->run.notices =
		lappend(call->run.notices,
				psprintf("removed: versions %lld, events %lld, rejects %lld",
						 (long long) result.removed_versions,
						 (long long) result.purged_events,
						 (long long) result.purged_rejects));
	scd2_end_call(call, &result);

	InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo,
					(Datum[]){Int64GetDatum(result.removed_versions),
							  Int64GetDatum(result.purged_events),
							  Int64GetDatum(result.purged_rejects)},
					(bool[]){false, false, false});
	scd2_disconnect();
	return (Datum) 0;
}
