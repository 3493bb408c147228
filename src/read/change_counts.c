/*
 * change_counts.c
 *	  scd2_change_counts: counts the changes that changes.c finds, by period and field.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "read/changes.h"

typedef struct Tally
{
	int64 changes;
	int64 entities;
	int64 last_entity;
} Tally;

typedef struct Counter
{
	Comparison comparison; /* first, so that its callback can find the rest */
	MemoryContext context;
	Calendar calendar;
	PeriodUnit unit;
	Periods *periods; /* NULL until the first change */

	/* For periods 0, 1 ... and -1, -2 ...: NULL, or one for each field. */
	List *tallies[2];
} Counter;

static Tally *
tallies_of(Counter *counter, int period)
{
	List **side = &counter->tallies[period < 0];
	int index = period < 0 ? -1 - period : period;
	ListCell *cell;

	while (list_length(*side) <= index)
		*side = lappend(*side, NULL);
	cell = list_nth_cell(*side, index);
	if (lfirst(cell) == NULL)
		lfirst(cell) =
			palloc0(sizeof(Tally) * list_length(counter->comparison.walk.fields));
	return lfirst(cell);
}

static void
count_change(Comparison *comparison, const Change *change)
{
	Counter *counter = (Counter *) comparison;
	MemoryContext caller = MemoryContextSwitchTo(counter->context);
	Tally *tally;

	if (counter->periods == NULL)
		counter->periods =
			scd2_periods_from(&counter->calendar, counter->unit, comparison->zone,
							  scd2_day_of(change->at, comparison->zone));
	tally = tallies_of(counter, scd2_period_of_instant(counter->periods, change->at)) +
			change->number;
	MemoryContextSwitchTo(caller);

	tally->changes++;
	tally->entities += tally->last_entity != comparison->walk.entities;
	tally->last_entity = comparison->walk.entities;
}

static void
return_counts(FunctionCallInfo fcinfo, const Counter *counter, int number,
			  const Tally *tallies)
{
	const Period *period = scd2_period(counter->periods, number);
	ListCell *cell;

	foreach(cell, counter->comparison.walk.fields)
	{
		const Tally *tally = &tallies[foreach_current_index(cell)];
		Datum values[5] = {DateADTGetDatum(period->first_day),
						   DateADTGetDatum(period->last_day), 0,
						   Int64GetDatum(tally->changes), Int64GetDatum(tally->entities)};
		bool nulls[5] = {false};

		if (tally->changes == 0)
			continue;
		values[2] = CStringGetTextDatum(((Field *) lfirst(cell))->name);
		scd2_return_row(fcinfo, values, nulls);
		pfree(DatumGetPointer(values[2]));
	}
}

/*
 * scd2_change_counts(history, fields, period, first_day, last_day, time_zone): counts
 * the rows of scd2_changed_fields, and their entities, by period and field.  Reads the
 * history as the caller.
 */
SCD2_FUNCTION(scd2_change_counts, 6, 5)
{
	Counter counter = {.context = CurrentMemoryContext};
	Comparison *comparison = &counter.comparison;
	const History *history = scd2_begin_comparison(comparison, fcinfo, 3, scd2_walk_init);
	List **tallies = counter.tallies;

	InitMaterializedSRF(fcinfo, 0);
	comparison->report = count_change;
	counter.unit =
		PG_ARGISNULL(2) ? UNIT_MONTH : scd2_period_unit(scd2_text_argument(fcinfo, 2));
	counter.calendar = scd2_calendar(history->settings.calendar,
									 scd2_fiscal_year_start(&history->settings));

	/* If both days are given, refuse too many periods before reading the history. */
	if (!TIMESTAMP_NOT_FINITE(comparison->since) &&
		!TIMESTAMP_NOT_FINITE(comparison->last) && comparison->since <= comparison->last)
	{
		counter.periods =
			scd2_periods_from(&counter.calendar, counter.unit, comparison->zone,
							  scd2_day_argument(fcinfo, 3, counter.unit));
		(void) scd2_period_of_day(counter.periods,
								  scd2_day_argument(fcinfo, 4, counter.unit));
	}
	scd2_compare_all(comparison, NULL);

	for (int number = -list_length(tallies[1]); number < list_length(tallies[0]);
		 number++)
	{
		const Tally *found =
			list_nth(tallies[number < 0], number < 0 ? -1 - number : number);

		if (found != NULL)
			return_counts(fcinfo, &counter, number, found);
	}
	return (Datum) 0;
}
