/*
 * close.c
 *	  scd2_close_month: freezes a month's rows in a ledger.
 */
#include "postgres.h"

#include "ledger/ledger.h"

typedef enum CloseArgument
{
	ARG_MONTH = 2,
	ARG_MEASURES,
	ARG_MONTH_COLUMN,
	ARG_TIME_ZONE,
	ARG_ALLOW_EMPTY,
	ARG_REPLACE
} CloseArgument;

static void
read_settings(Target *ledger, FunctionCallInfo fcinfo)
{
	Settings *settings = &ledger->table->settings;
	List *measures;

	if (ledger->is_first && PG_ARGISNULL(ARG_MEASURES))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the first close of ledger \"%s\" needs measures",
					   ledger->table->name),
				errhint(
					"Name the columns that are summed, such as measures => '{amount}', or pass '{}' to count rows alone."));
	measures = scd2_columns_from_call(ledger, fcinfo, ARG_MEASURES, "measures");
	if (!PG_ARGISNULL(ARG_MEASURES) && !scd2_same_names(measures, settings->measures))
		settings->measures = measures;
	scd2_column_from_call(ledger, fcinfo, ARG_MONTH_COLUMN, "month_column",
						  &settings->month_column);

	/* Take a source history's zone and calendar, so that their months end together. */
	if (ledger->is_first && ledger->history != NULL)
	{
		settings->time_zone = ledger->history->settings.time_zone;
		settings->calendar = ledger->history->settings.calendar;
	}
	scd2_zone_from_call(ledger, fcinfo, ARG_TIME_ZONE);
}

/* Was a month closed with this column as one to group by? */
static bool
is_grouped_by(const Target *ledger, List *closed, const char *name)
{
	ListCell *cell;

	foreach(cell, closed)
	{
		if (scd2_has_name(name, ((ClosedMonth *) lfirst(cell))->columns))
			return !scd2_has_name(name, ledger->before.measures);
	}
	return false;
}

/*
 * Raises an error if the call changes a setting that closed months depend on: the
 * month_column, the time_zone or the measures.  Only a column that no month was closed
 * with can become a measure.
 */
static void
check_setting_changes(const Target *ledger, List *closed)
{
	const Settings *before = &ledger->before;
	const Settings *after = &ledger->table->settings;
	ListCell *cell;

	if (closed == NIL)
		return;
	scd2_keep_setting(ledger, "measures", before->measures, after->measures);
	foreach(cell, after->measures)
	{
		if (is_grouped_by(ledger, closed, lfirst(cell)))
			scd2_refuse_setting_change(ledger, "measures");
	}
	if (!scd2_same_setting(before, after, "month_column"))
		scd2_refuse_setting_change(ledger, "month_column");
	if (strcmp(before->time_zone, after->time_zone) != 0)
		scd2_refuse_setting_change(ledger, "time_zone");
}

static void
require_ended(const History *table, DayRange month)
{
	if (scd2_today(table->zone) <= month.last)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot close month %s of ledger \"%s\", which has not ended",
					   scd2_day_text(month.first), table->name),
				errdetail("Its last day is %s, in %s.", scd2_day_text(month.last),
						  table->settings.time_zone),
				errhint(
					"Close it after that day. To keep a running month's numbers, use scd2_capture."),
				scd2_errcolumn(table, NULL));
}

/* Prepares the table, and checks the measures and the month_column against the source. */
static void
prepare(Target *ledger)
{
	scd2_prepare_target(ledger);
	(void) scd2_measures(ledger);
	(void) scd2_month_column(ledger);
}

/*
 * Deletes a month's closing rows; adjustments for that month are an error.  Adjustments
 * that were only booked in it are for other months, and stay.
 */
static void
reopen(Target *ledger, DayRange month)
{
	const History *table = ledger->table;
	char *rows = psprintf("FROM %s WHERE _for_month OPERATOR(pg_catalog.=) %s",
						  table->sql, scd2_day_sql(month.first));

	if (scd2_read(psprintf("SELECT %s AND _kind OPERATOR(pg_catalog.<>) 'closing' LIMIT 1",
						   rows)) > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot replace month %s of ledger \"%s\", which has adjustments",
					   scd2_day_text(month.first), table->name),
				errhint("Correct it with scd2_adjust."), scd2_errcolumn(table, NULL));
	ledger->run.counts[OUTCOME_DELETED] = (int64) scd2_execute("DELETE %s", rows);
}

/*
 * Warns if the source is a history that no load has reached since the month began.
 * Attached and adopted histories are not checked, since their writes log no runs.
 */
static void
warn_of_idle_history(const Target *ledger, DayRange month)
{
	const History *history = ledger->history;
	TimestampTz start = scd2_day_start(month.first, ledger->table->zone);
	Oid log = history != NULL ? scd2_find_companion(history, COMPANION_RUNS) : InvalidOid;
	TimestampTz latest;
	bool isnull;
	Datum newest;

	if (!OidIsValid(log) || scd2_permits(history) != NIL || !scd2_owner_can_reach(log))
		return;
	latest = scd2_read_run_state(history, log, false).latest_at;
	if (latest >= start)
		return;

	/* Check the versions too: a repair does not set latest_at, and a rewind clears it. */
	(void) scd2_read(
		psprintf("SELECT pg_catalog.max(_available_from) FROM %s", history->sql));
	newest = scd2_result(0, &isnull);
	if (isnull || DatumGetTimestampTz(newest) >= start)
		return;
	latest = Max(latest, DatumGetTimestampTz(newest));
	ereport(WARNING,
			errmsg("month %s of ledger \"%s\" is closed from history \"%s\", which has no load after %s",
				   scd2_day_text(month.first), ledger->table->name, history->name,
				   scd2_day_text(scd2_day_of(latest, ledger->table->zone))),
			errdetail("The month shows the state of that day."),
			errhint(
				"If loads are missing, make them, and close the month again with replace => true."));
}

/* Copies the month's rows from the source, and registers it as closed. */
static void
freeze(Target *ledger, DayRange month, bool allow_empty)
{
	char *day = scd2_day_sql(month.first);

	scd2_copy_source(ledger, LEDGER_COLUMNS,
					 psprintf("1, %s, %s, 'closing', NULL, %s", day, day,
							  scd2_instant_sql(ledger->run.at)),
					 scd2_source_of_days(ledger, month));
	if (ledger->run.source_rows == 0 && !allow_empty)
		scd2_refuse_empty(ledger, psprintf(" of month %s", scd2_day_text(month.first)));
	warn_of_idle_history(ledger, month);
	scd2_register_month(ledger, month, ledger->run.source_rows);
	if (ledger->is_first)
		scd2_ensure_index(ledger->table->relid, list_make1(FOR_MONTH_COLUMN), false);
}

/*
 * scd2_close_month(ledger, source, month, measures, month_column, time_zone,
 * allow_empty, replace): copies the source's rows of a month that has ended into the
 * ledger, creating that on the first call.  A month that is already closed stays as it
 * is, unless "replace".  Returns one row: month, written.  Rights and locks are those
 * of scd2_open_target.
 */
SCD2_FUNCTION(scd2_close_month, 8, 2)
{
	Target *ledger = scd2_open_target(fcinfo, KIND_LEDGER, "close_month", false);
	bool replace = scd2_flag_argument(fcinfo, ARG_REPLACE);
	ClosedMonth *earlier;
	DayRange month;
	List *closed;

	scd2_require_argument(fcinfo, ARG_MONTH, "month");
	read_settings(ledger, fcinfo);
	month = scd2_month_from_call(ledger, fcinfo, ARG_MONTH);
	require_ended(ledger->table, month);

	/*
	 * On the first call, prepare the table now: scd2_closed_months reads its control
	 * columns, which a user's table may not have yet.
	 */
	if (ledger->is_first)
	{
		prepare(ledger);
		ledger->before = ledger->table->settings;
	}
	closed = scd2_closed_months(ledger);
	earlier = scd2_find_month(closed, month.first);
	check_setting_changes(ledger, replace ? list_delete_ptr(closed, earlier) : closed);
	if (!ledger->is_first &&
		(earlier == NULL || replace ||
		 !scd2_same_settings(&ledger->before, &ledger->table->settings)))
		prepare(ledger);

	scd2_ensure_register(ledger);
	if (earlier != NULL && replace)
		reopen(ledger, month);
	if (earlier == NULL || replace)
		freeze(ledger, month, scd2_flag_argument(fcinfo, ARG_ALLOW_EMPTY));

	scd2_return_row(fcinfo,
					(Datum[]){DateADTGetDatum(month.first),
							  Int64GetDatum(ledger->run.source_rows)},
					(bool[2]){false});
	scd2_close_target(ledger);
	return (Datum) 0;
}
