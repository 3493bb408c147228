/*
 * check.c
 *	  scd2_check: finds where a history breaks the invariants.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "read/read.h"

typedef struct Checker
{
	Walk walk;				 /* first, so that its callbacks can find the rest */
	FunctionCallInfo fcinfo; /* NULL if the first problem is an error */
	bool allows_gaps;
} Checker;

static void
report(const Checker *checker, const char *problem, TimestampTz at, const char *detail)
{
	const History *history = checker->walk.history;
	Datum values[4] = {CStringGetTextDatum(problem), scd2_walk_key(&checker->walk),
					   TimestampTzGetDatum(at), CStringGetTextDatum(detail)};
	bool nulls[4] = {[2] = at == DT_NOEND};

	if (checker->fcinfo == NULL)
		ereport(ERROR, errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
				errmsg("table \"%s\" is not a sound history: %s", history->name, problem),
				errdetail("For key %s, %s.", scd2_value_excerpt(JSONBOID, values[1]),
						  detail),
				errhint(
					"Mend the rows, or bring them into a new history with scd2_adopt and scd2_import."),
				scd2_errcolumn(history, NULL));
	scd2_return_row(checker->fcinfo, values, nulls);
}

static bool
has_null_key(const Walk *walk)
{
	ListCell *cell;

	foreach(cell, walk->key)
	{
		if (walk->row->tts_isnull[((Field *) lfirst(cell))->position])
			return true;
	}
	return false;
}

/*
 * Reports a version's own damage, and returns false if it has any.  Such a version is
 * not compared with the others.
 */
static bool
check_alone(const Checker *checker)
{
	const Walk *walk = &checker->walk;
	Extent version = walk->version;

	if (has_null_key(walk))
		report(checker, "null key", version.from, "a version belongs to no entity");
	else if (version.from == DT_NOEND)
		report(checker, "null start", version.from, "a version has no start");
	else if (version.until == version.from)
		report(checker, "empty interval", version.from, "a version ends as it starts");
	else if (version.until < version.from)
		report(checker, "inverted interval", version.from,
			   psprintf("a version ends at %s, before it starts",
						scd2_instant_text(version.until)));
	else
		return true;
	return false;
}

static void
check_against_earlier(const Checker *checker)
{
	Extent version = checker->walk.version;
	Extent earlier = checker->walk.furthest;

	if (earlier.until == DT_NOEND && version.until == DT_NOEND)
		report(checker, "several open versions", version.from,
			   psprintf("the version from %s is open too",
						scd2_instant_text(earlier.from)));
	else if (earlier.until == DT_NOEND)
		report(checker, "overlap", version.from,
			   psprintf("the version from %s is still open",
						scd2_instant_text(earlier.from)));
	else if (earlier.until > version.from)
		report(checker, "overlap", version.from,
			   psprintf("the version from %s lasts until %s",
						scd2_instant_text(earlier.from),
						scd2_instant_text(earlier.until)));
	else if (earlier.until < version.from && !checker->allows_gaps)
		report(checker, "gap", earlier.until,
			   psprintf("no version starts before %s", scd2_instant_text(version.from)));
}

static void
check_version(Walk *walk)
{
	Checker *checker = (Checker *) walk;

	if (!check_alone(checker))
		return;
	if (!checker->allows_gaps && DatumGetBool(walk->row->tts_values[walk->extra]))
		report(checker, "null control column", walk->version.from,
			   "a version lacks _version_id, _deleted or _recorded_at, or ends at infinity");

	if (walk->has_furthest)
		check_against_earlier(checker);
}

static void
check_end(Walk *walk)
{
	Checker *checker = (Checker *) walk;

	if (walk->has_furthest && walk->furthest.until != DT_NOEND && !checker->allows_gaps)
		report(checker, "gap", walk->furthest.until, "the last version is not open");
}

static void
report_repeated_id(Walk *walk)
{
	report((Checker *) walk, "repeated id", walk->version.from,
		   psprintf("another version has _version_id %lld too",
					(long long) DatumGetInt64(walk->row->tts_values[walk->extra])));
}

/* Does a unique index cover all the ids?  None covers children by plain inheritance. */
static bool
has_unique_ids(Oid relid)
{
	return (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ||
			!has_subclass(relid)) &&
		   OidIsValid(scd2_find_index(relid,
									  (IndexSpec){list_make1(VERSION_ID_COLUMN), false},
									  true));
}

/* Reports each version that shares its id.  Another tool's ids need not be unique. */
static void
check_ids(const History *history, FunctionCallInfo fcinfo)
{
	Checker checker = {.fcinfo = fcinfo};

	if (scd2_is_adopted(history) || has_unique_ids(history->relid))
		return;
	scd2_walk_init(&checker.walk, history, NIL);
	checker.walk.visit = report_repeated_id;
	scd2_walk(&checker.walk, "h._version_id::bigint",
			  psprintf("h._version_id OPERATOR(pg_catalog.=) ANY (SELECT _version_id FROM %s"
					   " GROUP BY 1 HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1)",
					   history->sql),
			  NULL);
}

static void
check(const History *history, FunctionCallInfo fcinfo)
{
	Checker checker = {.fcinfo = fcinfo, .allows_gaps = scd2_is_adopted(history)};

	scd2_walk_init(&checker.walk, history, NIL);
	checker.walk.visit = check_version;
	checker.walk.after_entity = check_end;
	scd2_walk(&checker.walk,
			  "h._version_id IS NULL OR h._deleted IS NULL OR h._recorded_at IS NULL"
			  " OR pg_catalog.isfinite(h._available_until) IS FALSE",
			  "true", NULL);
	check_ids(history, fcinfo);
}

/*
 * Raises an error at the first problem that scd2_check would list.  Reads the table as
 * its owner, under the active snapshot; the caller's lock must keep writers out.
 */
void
scd2_require_sound(const History *history)
{
	SavedRole saved = scd2_enter_role(history->owner);

	check(history, NULL);
	scd2_leave_role(saved);
}

/*
 * scd2_check(history): a row for each broken invariant.  Gaps are no problem in an
 * adopted history.  Reads the history as the caller.
 */
SCD2_FUNCTION(scd2_check, 1, 4)
{
	History *history = scd2_describe_keyed(scd2_relation_argument(fcinfo, 0, "history"));

	InitMaterializedSRF(fcinfo, 0);
	scd2_return_misreadings(history, fcinfo);
	check(history, fcinfo);
	return (Datum) 0;
}
