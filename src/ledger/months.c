/*
 * months.c
 *	  A ledger's months, and which rows of the source belong to one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "ledger/ledger.h"

/* Returns the first and last day of a day's month, in the ledger's calendar. */
DayRange
scd2_ledger_month(const Target *ledger, DateADT day)
{
	Calendar calendar = scd2_calendar(ledger->table->settings.calendar, 1);

	return scd2_period_of(&calendar, UNIT_MONTH, day);
}

/* Returns the ledger's month that a "month" argument, not NULL, falls in. */
DayRange
scd2_month_from_call(const Target *ledger, FunctionCallInfo fcinfo, int argno)
{
	const Settings *settings = &ledger->table->settings;
	MomentContext context = {.business_zone = settings->time_zone,
							 .calendar = settings->calendar,
							 .fiscal_year_start = 1};
	DateADT day = scd2_month_argument(fcinfo, argno, &context);

	if (DATE_NOT_FINITE(day))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("a month of ledger \"%s\" cannot be infinite", ledger->table->name),
				errhint("Pass a month such as '2025-03'."));
	return scd2_ledger_month(ledger, day);
}

/*
 * Returns the month_column's position, or NO_COLUMN if it is unset.  Raises an error if
 * the source lacks it, or it is no date or timestamp.
 */
int
scd2_month_column(const Target *ledger)
{
	const History *table = ledger->table;
	const char *name = table->settings.month_column;
	int c = name != NULL ? scd2_setting_column(ledger, name, "month_column") : NO_COLUMN;

	if (c != NO_COLUMN && !scd2_is_time_type(table->columns[c].base_type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("month_column \"%s\" of ledger \"%s\" has type %s", name,
					   table->name, format_type_be(table->columns[c].type)),
				errhint("Cast it to date, timestamp or timestamptz in a view."),
				scd2_errcolumn(table, name));
	return c;
}

/*
 * Returns an SQL constant for the start of a day, in the type of column "c".  A
 * timestamptz day starts in the ledger's zone; a timestamp's at its own midnight.
 */
char *
scd2_day_start_sql(const Target *ledger, int c, DateADT day)
{
	Oid type = ledger->table->columns[c].base_type;

	if (type == TIMESTAMPTZOID)
		return scd2_instant_sql(scd2_day_start(day, ledger->table->zone));
	return psprintf("%s::%s", scd2_day_sql(day), scd2_type_sql(type, -1));
}

/* Is the source a history that a purge has cut off after the end of this day? */
bool
scd2_is_purged_day(const Target *ledger, DateADT day)
{
	return ledger->history != NULL &&
		   scd2_day_end(day, ledger->table->zone) <
			   scd2_cutoffs(&ledger->history->settings).versions;
}

/*
 * Returns a FROM item for the source, with the alias "s".  A history is read as of the
 * end of last_day, which must not be purged; any other source is read whole.
 */
char *
scd2_source_until(const Target *ledger, DateADT last_day)
{
	char *source = ledger->source_sql;

	if (ledger->history == NULL)
		return psprintf("%s s", source);
	if (scd2_is_purged_day(ledger, last_day))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot read history \"%s\" as of %s for ledger \"%s\"",
					   ledger->history->name, scd2_day_text(last_day),
					   ledger->table->name),
				errdetail("It has been purged before %s.",
						  ledger->history->settings.purged_before),
				errhint("Close and adjust a month before its history is purged."),
				scd2_errcolumn(ledger->table, NULL));
	return psprintf("%s(NULL::%s, %s) s", scd2_function_name("scd2_asof"), source,
					scd2_instant_sql(scd2_day_end(last_day, ledger->table->zone)));
}

/*
 * Returns what follows FROM in a query for the source's rows "s" whose month_column
 * lies in these days.  Without a month_column, it gives all rows.
 */
char *
scd2_source_of_days(const Target *ledger, DayRange days)
{
	int c = scd2_month_column(ledger);
	char *source = scd2_source_until(ledger, days.last);

	if (c == NO_COLUMN)
		return source;
	return psprintf("%s WHERE %s OPERATOR(pg_catalog.>=) %s AND %s OPERATOR(pg_catalog.<) %s",
					source, scd2_source_value(ledger, c),
					scd2_day_start_sql(ledger, c, days.first),
					scd2_source_value(ledger, c),
					scd2_day_start_sql(ledger, c, days.last + 1));
}
