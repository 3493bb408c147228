/*
 * capture.c
 *	  scd2_capture: stores a result under a business day.
 */
#include "postgres.h"

#include "ledger/ledger.h"

typedef enum CaptureArgument
{
	ARG_DAY = 2,
	ARG_TIME_ZONE,
	ARG_ALLOW_EMPTY,
	ARG_REPLACE
} CaptureArgument;

/*
 * Raises an error if the table has this day and a later one.  The source shows today's
 * state, so capturing an old day again is usually a mistake.
 */
static void
refuse_old_day(const History *table, DateADT day)
{
	char *literal = scd2_day_sql(day);

	if (scd2_read(psprintf(
			"SELECT WHERE (SELECT pg_catalog.max(_day) FROM %s) OPERATOR(pg_catalog.>) %s"
			" AND (SELECT pg_catalog.min(_day) FROM %s WHERE _day OPERATOR(pg_catalog.>=) %s) OPERATOR(pg_catalog.=) %s",
			table->sql, literal, table->sql, literal, literal)) > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" already has day %s, and later ones", table->name,
					   scd2_day_text(day)),
				errhint(
					"To overwrite that day with what the source shows now, pass replace => true."),
				scd2_errcolumn(table, DAY_COLUMN));
}

/*
 * scd2_capture(target, source, day, time_zone, allow_empty, replace): replaces one
 * day's rows with the source's, creating the table on the first call.  Returns one row:
 * day, written, replaced.  Rights and locks are those of scd2_open_target.
 */
SCD2_FUNCTION(scd2_capture, 6, 3)
{
	Target *target = scd2_open_target(fcinfo, KIND_CAPTURE, "capture", false);
	int64 *counts = target->run.counts;
	const History *table;
	DateADT day;

	scd2_zone_from_call(target, fcinfo, ARG_TIME_ZONE);
	day = PG_ARGISNULL(ARG_DAY) ? scd2_today(target->table->zone)
								: PG_GETARG_DATEADT(ARG_DAY);
	scd2_require_reached(target, day, "day");
	scd2_prepare_target(target);
	table = target->table;
	if (!scd2_flag_argument(fcinfo, ARG_REPLACE))
		refuse_old_day(table, day);

	/*
	 * Delete the day before reading the source, so that a source that reads this table
	 * gives the same rows on a second run.
	 */
	counts[OUTCOME_DELETED] =
		(int64) scd2_execute("DELETE FROM %s WHERE _day OPERATOR(pg_catalog.=) %s",
							 table->sql, scd2_day_sql(day));
	scd2_copy_source(target, DAY_COLUMN, scd2_day_sql(day),
					 psprintf("%s s", target->source_sql));
	if (counts[OUTCOME_INSERTED] == 0 && !scd2_flag_argument(fcinfo, ARG_ALLOW_EMPTY))
		scd2_refuse_empty(target, "");
	if (target->is_first)
		scd2_ensure_index(table->relid, list_make1(DAY_COLUMN), false);

	scd2_return_row(fcinfo,
					(Datum[]){DateADTGetDatum(day),
							  Int64GetDatum(counts[OUTCOME_INSERTED]),
							  Int64GetDatum(counts[OUTCOME_DELETED])},
					(bool[3]){false});
	scd2_close_target(target);
	return (Datum) 0;
}
