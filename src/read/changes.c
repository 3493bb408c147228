/*
 * changes.c
 *	  scd2_changed_fields and scd2_change_counts: compare each version with the live
 *	  one before it.
 *
 * In an adopted history a deletion may be a mere gap.  It is reported as a change
 * of _deleted all the same, with the version that ended.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "read/read.h"

typedef struct Comparison Comparison;

typedef struct Change
{
	int number; /* of the field */
	TimestampTz at;
	NullableDatum old_value;
	NullableDatum new_value;
	bool is_gap; /* it belongs to the version before the current one */
} Change;

typedef struct Tally
{
	int64 changes;
	int64 entities;
	int64 last_entity;
} Tally;

struct Comparison
{
	Walk walk; /* first, so that its callbacks can find the rest */
	FunctionCallInfo fcinfo;
	pg_tz *zone;
	TimestampTz since;
	TimestampTz last;
	int deleted;   /* the number of the field _deleted, or NAME_UNKNOWN */
	bool has_live; /* Walk.kept has a live version of this entity */
	bool shows_gaps;
	void (*report)(Comparison *comparison, const Change *change);

	/* For scd2_changed_fields. */
	Datum previous_row; /* kept only if it shows gaps */

	/* For scd2_change_counts. */
	MemoryContext context;
	Calendar calendar;
	PeriodUnit unit;
	Periods *periods; /* NULL until the first change */

	/* For periods 0, 1 ... and -1, -2 ...: NULL, or one for each field. */
	List *tallies[2];
};

static bool
is_asked(const Comparison *comparison, TimestampTz at)
{
	return at >= comparison->since && at <= comparison->last && at != DT_NOEND;
}

static void
report_deleted(Comparison *comparison, int number, TimestampTz at, bool is_deleted,
			   bool is_gap)
{
	if (is_asked(comparison, at))
		comparison->report(comparison, &(Change){number,
												 at,
												 {BoolGetDatum(!is_deleted)},
												 {BoolGetDatum(is_deleted)},
												 is_gap});
}

static void
report_gap(Comparison *comparison)
{
	Span before = comparison->walk.furthest;

	if (!before.deleted)
		report_deleted(comparison, comparison->deleted, before.until, true, true);
}

static void
compare_deleted(Comparison *comparison)
{
	const Walk *walk = &comparison->walk;
	bool was_deleted = walk->previous.deleted;

	if (comparison->shows_gaps && walk->furthest.until < walk->version.from)
	{
		report_gap(comparison);
		was_deleted = true;
	}
	if (walk->version.deleted != was_deleted)
		report_deleted(comparison, comparison->deleted, walk->version.from, !was_deleted,
					   false);
}

static void
compare_version(Walk *walk)
{
	Comparison *comparison = (Comparison *) walk;
	bool compares = !walk->is_first && comparison->has_live && !walk->version.deleted &&
					is_asked(comparison, walk->version.from);
	ListCell *cell;

	foreach(cell, walk->fields)
	{
		const Field *field = lfirst(cell);
		int i = field->position;

		if (foreach_current_index(cell) == comparison->deleted)
		{
			if (!walk->is_first)
				compare_deleted(comparison);
		}
		else if (compares && scd2_walk_differs(walk, &walk->kept, field))
			comparison->report(comparison,
							   &(Change){foreach_current_index(cell),
										 walk->version.from,
										 {walk->kept.values[i], walk->kept.nulls[i]},
										 {walk->row->tts_values[i],
										  walk->row->tts_isnull[i]}});
	}

	comparison->has_live =
		!walk->version.deleted || (comparison->has_live && !walk->is_first);
	if (walk->version.deleted)
		return;
	scd2_walk_keep(walk);
	if (comparison->shows_gaps && walk->row->tts_nvalid > walk->extra)
	{
		MemoryContext caller = MemoryContextSwitchTo(walk->kept.context);

		comparison->previous_row =
			datumCopy(walk->row->tts_values[walk->extra], false, -1);
		MemoryContextSwitchTo(caller);
	}
}

static void
report_closed_end(Walk *walk)
{
	report_gap((Comparison *) walk);
}

/*
 * Sets up a comparison from the call's arguments.  first_day, last_day and time_zone
 * are those from "argno" on.
 */
static History *
begin(Comparison *comparison, FunctionCallInfo fcinfo, int argno)
{
	History *history = scd2_describe_keyed(
		scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, 0)));
	List *names =
		PG_ARGISNULL(1)
			? scd2_tracked_names(history)
			: scd2_named_fields(history, scd2_list_argument(fcinfo, 1, "fields"));
	pg_tz *zone = scd2_business_zone(scd2_text_argument(fcinfo, argno + 2),
									 history->settings.time_zone);

	*comparison =
		(Comparison){.fcinfo = fcinfo,
					 .zone = zone,
					 .since =
						 PG_ARGISNULL(argno)
							 ? DT_NOBEGIN
							 : scd2_day_start(scd2_day_argument(fcinfo, argno, UNIT_DAY),
											  zone),
					 .last = PG_ARGISNULL(argno + 1)
								 ? DT_NOEND
								 : scd2_day_end(scd2_day_argument(fcinfo, argno + 1,
																  UNIT_DAY),
												zone),
					 .deleted = scd2_exact_name(DELETED_COLUMN, names),
					 .context = CurrentMemoryContext};
	comparison->shows_gaps =
		comparison->deleted != NAME_UNKNOWN && scd2_is_adopted(history);

	/* Without a first day, it is asked for what the history still has. */
	scd2_warn_if_purged(history,
						PG_ARGISNULL(argno) ? comparison->last : comparison->since);

	scd2_walk_init(&comparison->walk, history, names);
	comparison->walk.visit = compare_version;
	comparison->walk.after_entity = comparison->shows_gaps ? report_closed_end : NULL;
	InitMaterializedSRF(fcinfo, 0);
	return history;
}

static void
run(Comparison *comparison, const char *extra)
{
	const char *condition =
		scd2_is_adopted(comparison->walk.history) ? LASTS("h") : "true";

	if (comparison->last != DT_NOEND)
		condition = psprintf("%s AND h._available_from OPERATOR(pg_catalog.<=) %s",
							 condition, scd2_instant_sql(comparison->last));
	scd2_walk(&comparison->walk, extra, condition, NULL);
}

static void
return_change(Comparison *comparison, const Change *change)
{
	const Walk *walk = &comparison->walk;
	const Field *field = list_nth(walk->fields, change->number);
	Datum values[6] = {TimestampTzGetDatum(change->at),
					   DateADTGetDatum(scd2_day_of(change->at, comparison->zone)),
					   CStringGetTextDatum(field->name),
					   [5] = change->is_gap ? comparison->previous_row
											: walk->row->tts_values[walk->extra]};
	bool nulls[6] = {[3] = change->old_value.isnull, [4] = change->new_value.isnull};

	if (!nulls[3])
		values[3] = CStringGetTextDatum(
			scd2_stable_text(field->type, change->old_value.value, "UTC"));
	if (!nulls[4])
		values[4] = CStringGetTextDatum(
			scd2_stable_text(field->type, change->new_value.value, "UTC"));
	scd2_return_row(comparison->fcinfo, values, nulls);
}

/*
 * scd2_changed_fields(history, fields, first_day, last_day, time_zone): a row for each
 * field in which a version that starts on those days differs from the live one before
 * it.  Reads the history as the caller.
 */
SCD2_FUNCTION(scd2_changed_fields, 5, 6)
{
	Comparison comparison;
	History *history = begin(&comparison, fcinfo, 2);

	comparison.report = return_change;
	run(&comparison, scd2_own_row_sql(history, "h"));
	return (Datum) 0;
}

static Tally *
tallies_of(Comparison *comparison, int period)
{
	List **side = &comparison->tallies[period < 0];
	int index = period < 0 ? -1 - period : period;
	ListCell *cell;

	while (list_length(*side) <= index)
		*side = lappend(*side, NULL);
	cell = list_nth_cell(*side, index);
	if (lfirst(cell) == NULL)
		lfirst(cell) = palloc0(sizeof(Tally) * list_length(comparison->walk.fields));
	return lfirst(cell);
}

static void
count_change(Comparison *comparison, const Change *change)
{
	MemoryContext caller = MemoryContextSwitchTo(comparison->context);
	Tally *tally;

	if (comparison->periods == NULL)
		comparison->periods =
			scd2_periods_from(&comparison->calendar, comparison->unit, comparison->zone,
							  scd2_day_of(change->at, comparison->zone));
	tally =
		tallies_of(comparison, scd2_period_of_instant(comparison->periods, change->at)) +
		change->number;
	MemoryContextSwitchTo(caller);

	tally->changes++;
	tally->entities += tally->last_entity != comparison->walk.entities;
	tally->last_entity = comparison->walk.entities;
}

static void
return_counts(const Comparison *comparison, int number, const Tally *tallies)
{
	const Period *period = scd2_period(comparison->periods, number);
	ListCell *cell;

	foreach(cell, comparison->walk.fields)
	{
		const Tally *tally = &tallies[foreach_current_index(cell)];
		Datum values[5] = {DateADTGetDatum(period->first_day),
						   DateADTGetDatum(period->last_day), 0,
						   Int64GetDatum(tally->changes), Int64GetDatum(tally->entities)};
		bool nulls[5] = {false};

		if (tally->changes == 0)
			continue;
		values[2] = CStringGetTextDatum(((Field *) lfirst(cell))->name);
		scd2_return_row(comparison->fcinfo, values, nulls);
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
	Comparison comparison;
	History *history = begin(&comparison, fcinfo, 3);
	List **tallies = comparison.tallies;

	comparison.report = count_change;
	comparison.unit =
		PG_ARGISNULL(2) ? UNIT_MONTH : scd2_period_unit(scd2_text_argument(fcinfo, 2));
	comparison.calendar = scd2_calendar(history->settings.calendar,
										scd2_fiscal_year_start(&history->settings));

	/* Days that are given are held to the limit before anything is read. */
	if (!TIMESTAMP_NOT_FINITE(comparison.since) &&
		!TIMESTAMP_NOT_FINITE(comparison.last) && comparison.since <= comparison.last)
	{
		comparison.periods =
			scd2_periods_from(&comparison.calendar, comparison.unit, comparison.zone,
							  scd2_day_argument(fcinfo, 3, comparison.unit));
		(void) scd2_period_of_day(comparison.periods,
								  scd2_day_argument(fcinfo, 4, comparison.unit));
	}
	run(&comparison, NULL);

	for (int number = -list_length(tallies[1]); number < list_length(tallies[0]);
		 number++)
	{
		const Tally *found =
			list_nth(tallies[number < 0], number < 0 ? -1 - number : number);

		if (found != NULL)
			return_counts(&comparison, number, found);
	}
	return (Datum) 0;
}
