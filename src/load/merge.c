/*
 * merge.c
 *	  scd2_merge: its instant and its guards.
 */
#include "postgres.h"

#include <math.h>

#include "load/load.h"

/* So few absences never trip max_deleted: in a small table they are ordinary. */
#define MIN_GUARDED_ABSENCES 100

#define DEFAULT_MAX_DELETED 0.25

/* A table that was taken up or rewound has no previous merge, but has its versions. */
static TimestampTz
previous_instant(const Load *load)
{
	bool isnull;
	Datum latest;

	if (load->run.state.latest_at != DT_NOBEGIN || load->history_is_empty ||
		load->history->event_time)
		return load->run.state.latest_at;

	scd2_execute("SELECT pg_catalog.max(_available_from) FROM %s", load->history->sql);
	latest = scd2_result(0, &isnull);
	return isnull ? DT_NOBEGIN : DatumGetTimestampTz(latest);
}

static void
check_instant(const Load *load, TimestampTz at, TimestampTz previous)
{
	const History *history = load->history;

	if (TIMESTAMP_NOT_FINITE(at) || at > load->horizon)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("cannot merge into history \"%s\" at %s", history->name,
					   scd2_instant_text(at)),
				errdetail("The instant must be finite, and at most %s ahead of the clock.",
						  history->settings.max_future),
				errhint(
					"Check the argument \"at\", or pass a greater max_future to scd2_track."),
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
choose_instant(Load *load, FunctionCallInfo fcinfo, int argno)
{
	TimestampTz previous = previous_instant(load);
	Run *run = &load->run;

	if (PG_ARGISNULL(argno))
		run->at = Max(run->start, previous + 1);
	else
	{
		run->at = scd2_moment_argument(fcinfo, argno, MOMENT_AT,
									   load->history->settings.time_zone);
		check_instant(load, run->at, previous);
	}
	load->correcting = run->at == previous;
	run->state.latest_at = Max(run->at, previous);
}

/* A failed export looks just like the deletion of everything that it lacks. */
static bool
are_too_many(int64 absent, int64 live, double max_deleted)
{
	return absent > MIN_GUARDED_ABSENCES && (double) absent > max_deleted * (double) live;
}

static void
check_absences(const Load *load, double max_deleted)
{
	if (!are_too_many(load->absent_entities, load->live_entities, max_deleted))
		return;

	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("a complete load from \"%s\" would delete %lld of the %lld live entities of history \"%s\"",
				   load->source->name, (long long) load->absent_entities,
				   (long long) load->live_entities, load->history->name),
			errdetail("That is more than max_deleted, %g.", max_deleted),
			errhint(
				"Check that the export is whole. If they are really gone, pass max_deleted => 1."),
			scd2_errcolumn(load->history, NULL));
}

SCD2_FUNCTION(scd2_merge, 9, 10)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid source = scd2_relation_argument(fcinfo, 1, "source");
	bool complete = scd2_flag_argument(fcinfo, 2);
	List *scope = scd2_list_argument(fcinfo, 4, "scope");
	double max_deleted = PG_ARGISNULL(5) ? DEFAULT_MAX_DELETED : PG_GETARG_FLOAT8(5);
	bool allow_empty = scd2_flag_argument(fcinfo, 6);
	char *on_late = scd2_text_argument(fcinfo, 7);
	Load *load;

	if (isnan(max_deleted) || max_deleted < 0 || max_deleted > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_deleted must be between 0 and 1"),
				errhint("It is a fraction: pass 0.5 for half of the live entities."));
	if (scope != NIL && !complete)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("scope applies only to a complete load"),
				errhint("Pass complete => true as well."));

	load = scd2_begin_load("merge", relid, source, scd2_flag_argument(fcinfo, 8));
	scd2_follow_settings(load, on_late);
	load->complete = load->marks = complete;
	load->scope = scope;
	choose_instant(load, fcinfo, 3);

	scd2_feed_load(load, source);
	if (complete && !allow_empty)
		scd2_require_rows(load, "A complete load from it would delete every entity.");

	/* What the guard may yet refuse should not leave dead rows behind. */
	if (are_too_many(load->suspects, load->live_entities + load->suspects, max_deleted))
		load->writes_early = false;
	scd2_decide_load(load);

	/* allow_empty has said that everything may go. */
	if (complete && load->run.source_rows > 0)
		check_absences(load, max_deleted);
	scd2_end_load(load);

	scd2_return_counts(fcinfo, load);
	scd2_disconnect();
	return (Datum) 0;
}
