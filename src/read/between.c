/*
 * between.c
 *	  The query behind scd2_between, which is a SQL wrapper around
 *
 *		_scd2_between(history, first, last, include_deleted, time_zone)
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "read/read.h"

/*
 * The query that takes the place of a call of _scd2_between.  With constant arguments it
 * folds to the predicate that one would write by hand.  Takes AccessShareLock on the
 * history.
 */
char *
scd2_between_query(const FuncExpr *call)
{
	History *history = scd2_describe_readable(exprType(linitial(call->args)));
	char *first = scd2_bound_sql(history, "$2", MOMENT_BOUND, "$5");
	char *last = scd2_bound_sql(history, "$3", MOMENT_AT, "$5");
	char *since = psprintf("coalesce(%s, '-infinity')", first);
	char *through = psprintf("coalesce(%s, 'infinity')", last);
	char *overlaps =
		psprintf("h._available_from OPERATOR(pg_catalog.<=) %s AND (h._available_until IS NULL"
				 " OR h._available_until OPERATOR(pg_catalog.>) %s)",
				 through, since);
	char *narrowing = scd2_narrowing_sql(history, since, through);
	StringInfoData sql;

	/* The narrowing repeats the test, and the planner would multiply both estimates. */
	if (*narrowing != '\0')
		overlaps = psprintf(LIKELY("%s") "%s", overlaps, narrowing);
	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "SELECT %s FROM %s h WHERE %s($5) AND %s OPERATOR(pg_catalog.<=) %s AND %s",
					 scd2_own_columns_sql(history, "h"), scd2_versions_sql(history),
					 scd2_function_name("_scd2_check_zone"), since, through, overlaps);

	/* A table that scd2 does not keep may have versions that were never in effect. */
	if (history->settings.key == NIL || scd2_is_adopted(history))
		appendStringInfoString(&sql, " AND " LASTS("h"));
	if (scd2_has_deleted(history))
		appendStringInfoString(&sql, " AND ($4 OR h._deleted IS NOT TRUE)");

	/* Warn if the first moment is purged or, if there is none, the last. */
	appendStringInfoString(&sql, scd2_purge_warning_sql(history, psprintf("least(%s, %s)",
																		  first, last)));
	return sql.data;
}
