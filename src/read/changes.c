/*
 * changes.c
 *	  Compares each version with the live one before it.
 *
 * In an adopted history a deletion may be a mere gap.  It is reported as a change
 * of _deleted all the same, with the version that ended.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "read/changes.h"

static bool
is_asked(const Comparison *comparison, TimestampTz at)
{
	return at >= comparison->since && at <= comparison->last && at != DT_NOEND;
}

static void
report_deleted(Comparison *comparison, TimestampTz at, bool is_deleted, bool is_gap)
{
	if (is_asked(comparison, at))
		comparison->report(comparison, &(Change){comparison->deleted,
												 at,
												 {BoolGetDatum(!is_deleted)},
												 {BoolGetDatum(is_deleted)},
												 is_gap});
}

/* Reports a deletion if the entity's versions so far end before the "next" starts. */
void
scd2_report_gap(Comparison *comparison, TimestampTz next)
{
	Extent before = comparison->walk.furthest;

	if (before.until < next && !before.deleted)
		report_deleted(comparison, before.until, true, true);
}

static void
compare_deleted(Comparison *comparison)
{
	const Walk *walk = &comparison->walk;
	bool was_deleted = walk->previous.deleted;

	if (comparison->shows_gaps && walk->furthest.until < walk->version.from)
	{
		if (!comparison->looks_ahead)
			scd2_report_gap(comparison, walk->version.from);
		was_deleted = true;
	}
	if (walk->version.deleted != was_deleted)
		report_deleted(comparison, walk->version.from, !was_deleted, false);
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
	scd2_report_gap((Comparison *) walk, DT_NOEND);
}

/*
 * Sets up a comparison from the call's arguments.  first_day, last_day and time_zone
 * are those from "argno" on.  "init" prepares its walk.
 */
const History *
scd2_begin_comparison(Comparison *comparison, FunctionCallInfo fcinfo, int argno,
					  WalkInit init)
{
	History *history = scd2_describe_keyed(
		scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, 0)));
	List *names = scd2_fields_argument(history, fcinfo, 1);
	pg_tz *zone = scd2_business_zone(scd2_text_argument(fcinfo, argno + 2),
									 history->settings.time_zone);

	*comparison = (Comparison){.zone = zone,
							   .since = DT_NOBEGIN,
							   .last = DT_NOEND,
							   .deleted = scd2_exact_name(DELETED_COLUMN, names)};
	if (!PG_ARGISNULL(argno))
		comparison->since =
			scd2_day_start(scd2_day_argument(fcinfo, argno, UNIT_DAY), zone);
	if (!PG_ARGISNULL(argno + 1))
		comparison->last =
			scd2_day_end(scd2_day_argument(fcinfo, argno + 1, UNIT_DAY), zone);
	comparison->shows_gaps =
		comparison->deleted != NAME_UNKNOWN && scd2_is_adopted(history);

	/* Warn if the first day is purged or, if there is none, the last. */
	scd2_warn_if_purged(history,
						PG_ARGISNULL(argno) ? comparison->last : comparison->since);

	init(&comparison->walk, history, names);
	comparison->walk.visit = compare_version;
	comparison->walk.after_entity = comparison->shows_gaps ? report_closed_end : NULL;
	return history;
}

/* Walks the whole history.  "extra" is as for scd2_walk. */
void
scd2_compare_all(Comparison *comparison, const char *extra)
{
	const char *condition =
		scd2_is_adopted(comparison->walk.history) ? LASTS("h") : "true";

	if (comparison->last != DT_NOEND)
		condition = psprintf("%s AND h._available_from OPERATOR(pg_catalog.<=) %s",
							 condition, scd2_instant_sql(comparison->last));
	scd2_walk(&comparison->walk, extra, condition, NULL);
}
