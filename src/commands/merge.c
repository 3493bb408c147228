/*
 * merge.c
 *	  scd2_merge: its arguments and its instant.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"

#include "commands/commands.h"

#define AT_ARGNO 3
#define DEFAULT_MAX_DELETED 0.25

/*
 * The previous merge's instant, or DT_NOBEGIN.  A table that was tracked with rows in it,
 * or rewound, has no such merge; in sync time its latest version stands in for that.
 */
static TimestampTz
previous_instant(const LoadCall *call)
{
	if (call->run.state.latest_at != DT_NOBEGIN || call->is_empty ||
		call->history->event_time)
		return call->run.state.latest_at;

	scd2_execute("SELECT pg_catalog.max(_available_from) FROM %s", call->history->sql);
	return scd2_result_int64(DT_NOBEGIN);
}

static void
check_instant(const LoadCall *call, TimestampTz at, TimestampTz previous)
{
	const History *history = call->history;

	if (TIMESTAMP_NOT_FINITE(at) || at > call->spec.latest_allowed)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("cannot merge into history \"%s\" at %s", history->name,
					   scd2_instant_text(at)),
				errdetail("The instant must be finite, and at most %s ahead of the clock.",
						  history->settings.max_future),
				errhint("Check the argument \"at\", or set a greater max_future."),
				scd2_errcolumn(history, NULL));
	if (at < previous && !history->event_time)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot merge into history \"%s\" at %s, before its previous merge",
					   history->name, scd2_instant_text(at)),
				errdetail("The previous merge was at %s.", scd2_instant_text(previous)),
				errhint(
					"Merge old exports oldest first; scd2_rewind undoes the later ones."),
				scd2_errcolumn(history, NULL));
}

static void
choose_instant(LoadCall *call, FunctionCallInfo fcinfo)
{
	TimestampTz previous = previous_instant(call);
	LoadSpec *spec = &call->spec;

	if (PG_ARGISNULL(AT_ARGNO))
		spec->at = Max(spec->start, previous + 1);
	else
	{
		spec->at = scd2_moment_argument(fcinfo, AT_ARGNO, MOMENT_AT,
										call->history->settings.time_zone);
		check_instant(call, spec->at, previous);
	}
	if (spec->at == previous)
		spec->replaces = REPLACE_SAME_START;
	call->run.state.latest_at = Max(spec->at, previous);
}

static void
warn_of_ignored_scope(const LoadCall *call)
{
	const History *history = call->history;
	ColumnSet scope = scd2_scope_columns(call->target, &call->spec);

	foreach_column(c, scope)
	{
		if (history->columns[c].use == COLUMN_IGNORED)
			ereport(WARNING,
					errmsg("column \"%s\" named in scope is not tracked by history \"%s\"",
						   history->columns[c].name, history->name),
					errdetail(
						"An entity that moves to another scope stays in the old one, and is deleted with it."),
					errhint("Name the column in track or overwrite."));
	}
}

static void
merge_once(LoadCall *call, FunctionCallInfo fcinfo)
{
	LoadResult result;

	choose_instant(call, fcinfo);
	scd2_prepare_call(call, NULL);
	warn_of_ignored_scope(call);
	result = scd2_run_call(call);
	scd2_end_call(call, &result);
	scd2_return_counts(fcinfo, call);
}

static void
merge_stacked(LoadCall *call, FunctionCallInfo fcinfo)
{
	const History *history = call->history;

	if (!PG_ARGISNULL(AT_ARGNO))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot pass \"at\" for history \"%s\", which has an export_column",
					   history->name),
				errdetail("Each export is loaded at the instant in column \"%s\".",
						  history->settings.export_column),
				errhint("Leave out \"at\"."), scd2_errcolumn(history, NULL));
	scd2_refuse_remote(
		history->relid, "merge with export_column",
		"Clear the setting export_column, and merge a view of each export with its \"at\".");

	scd2_prepare_call(call, NULL);
	warn_of_ignored_scope(call);
	InitMaterializedSRF(fcinfo, 0);
	scd2_merge_exports(fcinfo, call, previous_instant(call));
}

/*
 * scd2_merge(history, source, complete, at, scope, max_deleted, allow_empty, on_late,
 * dry_run): loads a source's rows.  It holds the writers' lock exclusively.
 */
SCD2_FUNCTION(scd2_merge, 9, 10)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid source = scd2_relation_argument(fcinfo, 1, "source");
	bool complete = scd2_flag_argument(fcinfo, 2);
	List *scope = scd2_list_argument(fcinfo, 4, "scope");
	double max_deleted = PG_ARGISNULL(5) ? DEFAULT_MAX_DELETED : PG_GETARG_FLOAT8(5);
	char *on_late = scd2_text_argument(fcinfo, 7);
	LoadCall *call;

	if (isnan(max_deleted) || max_deleted < 0 || max_deleted > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_deleted must be between 0 and 1"),
				errhint("It is a fraction: pass 0.5 for half of the live entities."));
	if (scope != NIL && !complete)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("scope applies only to a complete load"),
				errhint("Pass complete => true as well."));

	call = scd2_begin_call(LOAD_MERGE, relid, source, scd2_flag_argument(fcinfo, 8));
	if (on_late != NULL)
		call->spec.on_late = scd2_choice("on_late", on_late);
	if (complete)
	{
		call->spec.absence = ABSENCE_COMPLETE;
		call->spec.scope = scope;
		call->spec.max_deleted = max_deleted;
		call->spec.allow_empty = scd2_flag_argument(fcinfo, 6);
	}
	if (call->history->settings.export_column != NULL)
		merge_stacked(call, fcinfo);
	else
		merge_once(call, fcinfo);
	scd2_disconnect();
	return (Datum) 0;
}
