/*
 * adjust.c
 *	  scd2_adjust: books what the source now says differently about closed months.
 *
 * The source's rows, and the booked ones with their signs reversed, are summed by
 * group.  What does not cancel is the adjustment.  Months that were closed with the
 * same columns share one pass, and all passes one snapshot.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "ledger/ledger.h"

typedef enum AdjustArgument
{
	ARG_REASON = 2,
	ARG_MONTH,
	ARG_FOUND_ON,
	ARG_DRY_RUN
} AdjustArgument;

/* The columns of a row of differences.  Adjustment.columns start at AT_COLUMNS. */
typedef enum DifferenceColumn
{
	AT_MONTH,
	AT_ROWS,
	AT_COLUMNS
} DifferenceColumn;

typedef struct Adjustment
{
	Target *ledger;
	int month_column; /* or NO_COLUMN */
	ColumnSet measures;
	ColumnSet columns; /* the measures, and all that a month may be grouped by */
	List *months;	   /* the ClosedMonths to compare, in order */
	TupleDesc desc;	   /* of differences */
	Tuplestorestate *differences; /* the rows to book */
} Adjustment;

static void
begin(Adjustment *state, Target *ledger, List *months)
{
	const History *table = ledger->table;
	ColumnSet provided = scd2_provided_columns(ledger);
	AttrNumber count = AT_COLUMNS;

	/* Report no count of rows read, since the source is summed within a query. */
	ledger->progress.rows_read = -1;
	*state = (Adjustment){.ledger = ledger,
						  .month_column = scd2_month_column(ledger),
						  .measures = scd2_measures(ledger),
						  .months = months,
						  .differences = tuplestore_begin_heap(false, false, work_mem)};
	foreach_column(c, provided)
	{
		if (scd2_is_member(state->measures, c) ||
			(c != state->month_column &&
			 !scd2_is_loader_column(&table->settings, table->columns[c].name)))
			scd2_add_member(&state->columns, c);
	}

	state->desc = CreateTemplateTupleDesc(AT_COLUMNS + state->columns.count);
	TupleDescInitEntry(state->desc, AT_MONTH + 1, FOR_MONTH_COLUMN, DATEOID, -1, 0);
	TupleDescInitEntry(state->desc, AT_ROWS + 1, ROWS_COLUMN, INT8OID, -1, 0);
	foreach_column(c, state->columns)
		TupleDescInitEntry(state->desc, ++count, table->columns[c].name,
						   table->columns[c].base_type, -1, 0);
}

/* Raises an error unless found_on is after every closed month, and not in the future. */
static void
require_open(const Adjustment *state, DateADT found_on)
{
	const History *table = state->ledger->table;
	const ClosedMonth *latest = state->months != NIL ? llast(state->months) : NULL;

	scd2_require_reached(state->ledger, found_on, "found_on");
	if (latest != NULL && found_on <= latest->days.last)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot book a correction on %s in ledger \"%s\"",
					   scd2_day_text(found_on), table->name),
				errdetail("It is closed up to %s.", scd2_day_text(latest->days.last)),
				errhint("Pass a later found_on, or leave it out to use today."),
				scd2_errcolumn(table, NULL));
}

static void
pick_month(Adjustment *state, DayRange days)
{
	ClosedMonth *month = scd2_find_month(state->months, days.first);

	if (month == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("month %s of ledger \"%s\" is not closed",
					   scd2_day_text(days.first), state->ledger->table->name),
				errhint(
					"Close it with scd2_close_month, or pick one from scd2_closed_months."),
				scd2_errcolumn(state->ledger->table, NULL));
	state->months = list_make1(month);
}

/*
 * Returns SQL for a column's value in the ledger's row "b".  It is cast to the
 * described type, because a dry run does not widen the table.
 */
static char *
booked_value(const Adjustment *state, int c)
{
	const Column *column = &state->ledger->table->columns[c];

	return scd2_cast_sql(state->ledger->table, column,
						 psprintf("b.%s", quote_identifier(column->name)),
						 column->stored_type, column->typmod);
}

/* The day of the least value of the month column, or "fallback" if there is none. */
static DateADT
first_day(const Adjustment *state, const char *value, const char *from, DateADT fallback)
{
	const History *table = state->ledger->table;
	TimeValue time;
	bool isnull;
	Datum least;

	(void) scd2_read(psprintf("SELECT pg_catalog.min(%s) FROM %s", value, from));
	least = scd2_result(0, &isnull);
	if (isnull)
		return fallback;
	time = scd2_typed_time(table->columns[state->month_column].base_type, least);
	return scd2_day_of_time(time, table->zone);
}

/*
 * Returns the first day in the source, as read for this month, or DATEVAL_NOEND if it
 * has none.  If that is the month's first day or earlier, returns the month's first day
 * instead, which saves a full scan.
 */
static DateADT
source_start(const Adjustment *state, DayRange month)
{
	const Target *ledger = state->ledger;
	char *value = scd2_source_value(ledger, state->month_column);
	char *source = scd2_source_until(ledger, month.last);

	if (scd2_read(psprintf("SELECT FROM %s WHERE %s OPERATOR(pg_catalog.<) %s LIMIT 1",
						   source, value,
						   scd2_day_start_sql(ledger, state->month_column,
											  month.first + 1))) > 0)
		return month.first;
	return first_day(state, value, source, DATEVAL_NOEND);
}

/* Returns the first day among a month's closing rows, or its last day if it has none. */
static DateADT
first_frozen_day(const Adjustment *state, DayRange month)
{
	return first_day(
		state, booked_value(state, state->month_column),
		psprintf("%s b WHERE _for_month OPERATOR(pg_catalog.=) %s AND _kind OPERATOR(pg_catalog.=) 'closing'",
				 state->ledger->table->sql, scd2_day_sql(month.first)),
		month.last);
}

/*
 * Sets is_skipped for each month whose first frozen day is before the source's first
 * day.  Otherwise a source that keeps only a recent window would seem to cancel the
 * months before it.  A purged month is skipped for the same reason.
 */
static void
skip_uncovered(Adjustment *state)
{
	DateADT start = DATEVAL_NOEND;
	ListCell *cell;

	foreach(cell, state->months)
	{
		ClosedMonth *month = lfirst(cell);
		DayRange days = month->days;

		if ((month->is_skipped = scd2_is_purged_day(state->ledger, days.last)))
			continue;

		/* A history is read as of each month's end, and any other source once. */
		if (cell == list_head(state->months) || state->ledger->history != NULL)
			start = source_start(state, days);
		month->is_skipped = start > days.last;
		if (month->is_skipped || start <= days.first ||
			start <= first_frozen_day(state, days))
			continue;

		month->is_skipped = true;
		ereport(WARNING,
				errmsg("month %s of ledger \"%s\" is skipped, since the source starts on %s",
					   scd2_day_text(days.first), state->ledger->table->name,
					   scd2_day_text(start)),
				errhint(
					"If its first rows were deleted or moved, and have not merely expired, name it as month."));
	}
}

/*
 * Returns SQL for the month of the source's row "s": NULL if not among "months".  With
 * a single month it is a constant, and the caller's WHERE clause picks the rows.
 */
static char *
month_sql(const Adjustment *state, List *months)
{
	const Target *ledger = state->ledger;
	int c = state->month_column;
	StringInfoData labels;
	StringInfoData bounds;
	ListCell *cell;

	if (list_length(months) == 1)
		return scd2_day_sql(((ClosedMonth *) linitial(months))->days.first);

	initStringInfo(&labels);
	initStringInfo(&bounds);
	foreach(cell, months)
	{
		DayRange days = ((ClosedMonth *) lfirst(cell))->days;
		const char *separator = labels.len > 0 ? ", " : "";

		appendStringInfo(&labels, "%s%s, NULL", separator, scd2_day_sql(days.first));
		appendStringInfo(&bounds, "%s%s, %s", separator,
						 scd2_day_start_sql(ledger, c, days.first),
						 scd2_day_start_sql(ledger, c, days.last + 1));
	}
	return psprintf("(ARRAY[%s])[pg_catalog.width_bucket(%s, ARRAY[%s])]", labels.data,
					scd2_source_value(ledger, c), bounds.data);
}

/* Returns the query for the differences of months closed with the same columns. */
static char *
difference_query(const Adjustment *state, List *months)
{
	const Target *ledger = state->ledger;
	const ClosedMonth *first = linitial(months);
	DayRange days = {first->days.first, ((ClosedMonth *) llast(months))->days.last};
	StringInfo result = makeStringInfo();
	StringInfo now = makeStringInfo();
	StringInfo booked = makeStringInfo();
	StringInfo groups = makeStringInfo();
	StringInfo differs = makeStringInfo();
	StringInfo listed = makeStringInfo();
	ListCell *cell;

	foreach_column(c, state->columns)
	{
		const Column *column = &ledger->table->columns[c];
		char *type = scd2_type_sql(column->base_type, -1);
		char *alias = psprintf("c%d", c);

		if (!scd2_has_name(column->name, first->columns))
			appendStringInfo(result, ", NULL::%s", type);
		else if (scd2_is_member(state->measures, c))
		{
			appendStringInfo(result, ", %s", scd2_net_sql(ledger, c, alias));
			appendStringInfo(now, ", %s AS %s", scd2_source_value(ledger, c), alias);
			appendStringInfo(booked, ", OPERATOR(pg_catalog.-) %s",
							 booked_value(state, c));
			appendStringInfo(differs, " OR %s OPERATOR(pg_catalog.<>) 0",
							 scd2_net_sql(ledger, c, alias));
		}
		else
		{
			bool sorts = scd2_is_sortable(column);

			appendStringInfo(result, ", %s(%s)",
							 sorts ? "" : scd2_function_name("_scd2_any"), alias);
			appendStringInfo(now, ", %s AS %s", scd2_source_value(ledger, c), alias);
			appendStringInfo(booked, ", %s", booked_value(state, c));
			appendStringInfo(groups, ", %s(d.%s)",
							 sorts ? "" : scd2_function_name("_scd2_content"), alias);
		}
	}
	foreach(cell, months)
		appendStringInfo(listed, "%s%s", listed->len > 0 ? ", " : "",
						 scd2_day_sql(((ClosedMonth *) lfirst(cell))->days.first));

	return psprintf(
		"SELECT m, pg_catalog.sum(n)::bigint%s FROM (SELECT %s AS m, 1::bigint AS n%s FROM %s"
		" UNION ALL SELECT _for_month, OPERATOR(pg_catalog.-) _rows%s FROM %s b"
		" WHERE _for_month OPERATOR(pg_catalog.=) ANY (ARRAY[%s])) d"
		" WHERE m IS NOT NULL GROUP BY m%s HAVING pg_catalog.sum(n) OPERATOR(pg_catalog.<>) 0%s",
		result->data, month_sql(state, months), now->data,
		scd2_source_of_days(ledger, days), booked->data, ledger->table->sql, listed->data,
		groups->data, differs->data);
}

static void
take_difference(TupleTableSlot *slot, void *arg)
{
	Adjustment *state = arg;

	scd2_tick(&state->ledger->progress, "comparing months");
	scd2_find_month(state->months, DatumGetDateADT(slot->tts_values[AT_MONTH]))->written++;
	tuplestore_putvalues(state->differences, state->desc, slot->tts_values,
						 slot->tts_isnull);
}

static void
find_differences(Adjustment *state)
{
	List *pass = NIL;
	ListCell *cell;

	foreach(cell, state->months)
	{
		ClosedMonth *month = lfirst(cell);

		if (month->is_skipped)
			continue;
		if (pass != NIL &&
			(state->ledger->history != NULL ||
			 !scd2_same_names(month->columns, ((ClosedMonth *) linitial(pass))->columns)))
		{
			scd2_for_each_row(difference_query(state, pass), NULL, take_difference,
							  state);
			scd2_report_progress(&state->ledger->progress, "comparing months");
			pass = NIL;
		}
		pass = lappend(pass, month);
	}
	if (pass != NIL)
		scd2_for_each_row(difference_query(state, pass), NULL, take_difference, state);
}

/* Inserts the differences into the ledger, and counts them in the register. */
static void
book(Adjustment *state, DateADT found_on, const char *reason)
{
	Target *ledger = state->ledger;
	const History *table = ledger->table;
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();
	ListCell *cell;

	foreach_column(c, state->columns)
	{
		appendStringInfo(names, "%s, ", quote_identifier(table->columns[c].name));
		appendStringInfo(values, "%s, ", quote_identifier(table->columns[c].name));
	}
	if (state->month_column != NO_COLUMN)
	{
		appendStringInfo(names, "%s, ", quote_identifier(table->settings.month_column));
		appendStringInfo(values, "%s, ",
						 scd2_day_start_sql(ledger, state->month_column, found_on));
	}

	scd2_report_progress(&ledger->progress, "writing");
	scd2_ensure_register(ledger);
	scd2_register_rows("scd2_differences", state->differences, state->desc,
					   CurrentMemoryContext);
	ledger->run.counts[OUTCOME_INSERTED] = (int64) scd2_execute(
		"INSERT INTO %s (%s" LEDGER_COLUMNS
		") OVERRIDING SYSTEM VALUE SELECT %s_rows, _for_month, %s, 'adjustment', %s, %s FROM scd2_differences",
		table->sql, names->data, values->data,
		scd2_day_sql(scd2_ledger_month(ledger, found_on).first),
		scd2_nullable_literal(reason), scd2_instant_sql(ledger->run.at));

	foreach(cell, state->months)
	{
		const ClosedMonth *month = lfirst(cell);

		if (month->written > 0)
			scd2_register_adjustments(ledger, month->days, month->written);
	}
}

/*
 * scd2_adjust(ledger, source, reason, month, found_on, dry_run): appends the
 * differences between the source and what is booked for each closed month, or for the
 * one named.  Returns a row per month: month, booked_month, written, skipped.  Rights
 * and locks are those of scd2_open_target, also in a dry run.
 */
SCD2_FUNCTION(scd2_adjust, 6, 4)
{
	const char *reason = scd2_prose_argument(fcinfo, ARG_REASON);
	Target *ledger = scd2_open_target(fcinfo, KIND_LEDGER, "adjust",
									  scd2_flag_argument(fcinfo, ARG_DRY_RUN));
	Adjustment state;
	List *months;
	DateADT found_on;
	ListCell *cell;

	if (PG_ARGISNULL(ARG_MONTH) && ledger->table->settings.month_column == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("ledger \"%s\" has no month_column, so scd2_adjust needs month",
					   ledger->table->name),
				errhint(
					"Say which month the source recalculates, such as month => '2025-03'."),
				scd2_errcolumn(ledger->table, NULL));
	months = scd2_closed_months(ledger);
	scd2_prepare_target(ledger);
	begin(&state, ledger, months);
	found_on = PG_ARGISNULL(ARG_FOUND_ON) ? scd2_today(ledger->table->zone)
										  : PG_GETARG_DATEADT(ARG_FOUND_ON);
	require_open(&state, found_on);

	if (PG_ARGISNULL(ARG_MONTH))
		skip_uncovered(&state);
	else
		pick_month(&state, scd2_month_from_call(ledger, fcinfo, ARG_MONTH));
	find_differences(&state);
	if (!ledger->dry_run)
		book(&state, found_on, reason);
	tuplestore_end(state.differences);

	foreach(cell, state.months)
	{
		const ClosedMonth *month = lfirst(cell);

		scd2_return_row(fcinfo,
						(Datum[]){DateADTGetDatum(month->days.first),
								  DateADTGetDatum(
									  scd2_ledger_month(ledger, found_on).first),
								  Int64GetDatum(month->written),
								  BoolGetDatum(month->is_skipped)},
						(bool[4]){false});
	}
	scd2_close_target(ledger);
	return (Datum) 0;
}
