/*
 * misreadings.c
 *	  Finds signs that an adopted view misreads its table.
 *
 * They concern the table as a whole.  scd2_check lists them, and scd2_adopt and
 * scd2_import warn of them.  The queries run as the caller, under the active snapshot.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "read/read.h"

/* So many versions, the first by key, are enough to tell how a table writes its ends. */
#define SAMPLED_VERSIONS 10000

#define MAX_MISREADINGS 2

typedef struct Misreading
{
	const char *problem; /* its name in scd2_check */
	const char *detail;
	const char *hint;
} Misreading;

/* The distance from an inclusive end to the next start. */
typedef struct EndStep
{
	const char *length;
	const char *least; /* a day varies with daylight saving time */
	const char *greatest;
} EndStep;

/* SQL Server's datetime ends a day 3 ms early. */
static const EndStep end_steps[] = {{"1 day", "23 hours", "25 hours"},
									{"1 minute"},
									{"1 second"},
									{"3 milliseconds"},
									{"1 millisecond"},
									{"1 microsecond"}};

/* Counts the pairs of neighbours, and then those that are each of end_steps apart. */
static char *
gaps_query(const History *history)
{
	char *key = scd2_column_list(history, history->key, "");
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT pg_catalog.count(*)");
	for (size_t i = 0; i < lengthof(end_steps); i++)
	{
		const EndStep *step = &end_steps[i];

		appendStringInfo(
			&sql,
			", pg_catalog.count(*) FILTER (WHERE gap OPERATOR(pg_catalog.>=) '%s' AND gap OPERATOR(pg_catalog.<=) '%s')",
			step->least != NULL ? step->least : step->length,
			step->greatest != NULL ? step->greatest : step->length);
	}
	appendStringInfo(
		&sql,
		" FROM (SELECT pg_catalog.lead(_available_from) OVER (PARTITION BY %s ORDER BY _available_from, _available_until)"
		" OPERATOR(pg_catalog.-) CASE WHEN pg_catalog.isfinite(_available_until) THEN _available_until END"
		" FROM (SELECT %s, _available_from, _available_until FROM %s WHERE pg_catalog.isfinite(_available_from)"
		" ORDER BY %s, _available_from LIMIT %d) v) g (gap) WHERE gap IS NOT NULL",
		key, key, history->sql, key, SAMPLED_VERSIONS);
	return sql.data;
}

/* Copies a row of counts into an array of int64. */
static void
keep_counts(TupleTableSlot *slot, void *counts)
{
	for (int i = 0; i < slot->tts_nvalid; i++)
		((int64 *) counts)[i] = DatumGetInt64(slot->tts_values[i]);
}

/* Ends are taken for inclusive if four pairs of neighbours in five are one step apart. */
static bool
find_inclusive_ends(const History *history, Misreading *found)
{
	int64 counts[1 + lengthof(end_steps)] = {0};

	scd2_for_each_row(gaps_query(history), NULL, keep_counts, counts);
	for (size_t i = 0; counts[0] > 0 && i < lengthof(end_steps); i++)
	{
		if (counts[1 + i] * 5 < counts[0] * 4)
			continue;
		*found = (Misreading){
			"inclusive ends",
			psprintf("nearly every version ends %s before the next starts, and each such gap counts as a deletion",
					 end_steps[i].length),
			psprintf("If the ends are inclusive, say so with scd2_configure and '{\"until_step\": \"%s\"}'.",
					 end_steps[i].length)};
		return true;
	}
	return false;
}

static bool
find_unreadable_deletion(const History *history, Misreading *found)
{
	int64 count = 0;

	scd2_for_each_row(psprintf("SELECT pg_catalog.count(*) FROM %s WHERE _deleted IS NULL",
							   history->sql),
					  NULL, keep_counts, &count);
	if (count == 0)
		return false;
	*found = (Misreading){
		"unreadable deletion",
		psprintf("the deleted column is neither a boolean nor a time in %lld %s, which readers take for live",
				 (long long) count, count == 1 ? "version" : "versions"),
		UNREADABLE_DELETION_HINT};
	return true;
}

/*
 * Fills "found", and returns how many misreadings there are.  Only an adopted history can
 * have any.  In a combined history or a published view with house names, even regular
 * gaps are deletions.
 */
static int
find_misreadings(const History *history, Misreading found[MAX_MISREADINGS])
{
	int count = 0;

	if (!scd2_is_adopted(history) || history->house != NULL ||
		scd2_find_combination(history->relid) != NULL)
		return 0;
	if (find_inclusive_ends(history, &found[count]))
		count++;
	if (find_unreadable_deletion(history, &found[count]))
		count++;
	return count;
}

/* Gives a WARNING for each misreading. */
void
scd2_warn_of_misreadings(const History *history)
{
	Misreading found[MAX_MISREADINGS];
	int count = find_misreadings(history, found);

	for (int i = 0; i < count; i++)
		ereport(WARNING,
				errmsg("adopted history \"%s\": %s", history->name, found[i].detail),
				errhint("%s", found[i].hint), scd2_errcolumn(history, NULL));
}

/* Adds a row for each misreading to scd2_check's result. */
void
scd2_return_misreadings(const History *history, FunctionCallInfo fcinfo)
{
	Misreading found[MAX_MISREADINGS];
	int count = find_misreadings(history, found);

	for (int i = 0; i < count; i++)
		scd2_return_row(fcinfo,
						(Datum[]){CStringGetTextDatum(found[i].problem), 0, 0,
								  CStringGetTextDatum(found[i].detail)},
						(bool[]){false, true, true, false});
}
