/*
 * asof.c
 *	  The query behind scd2_asof and scd2_month_end_snapshot.
 *
 * Both are SQL wrappers around
 *
 *		_scd2_asof(history, moment, include_deleted, extend_first, time_zone, month_end)
 *
 * The query is written in terms of those arguments, for inline.c.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "read/read.h"

/*
 * _scd2_lacks_key(relation): raises the error for extend_first on a relation whose key
 * is not known.  The query calls it only if extend_first is true.
 */
SCD2_FUNCTION(scd2_lacks_key, 1, 0)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("extend_first needs the key of \"%s\"", scd2_text_argument(fcinfo, 0)),
			errhint(
				"Pass a tracked history. If a key column was renamed, call scd2_rename_column."));
}

/* Is "h" its entity's first version?  NULL if the key is not known. */
static char *
first_version_test(History *history)
{
	List *names = scd2_column_names(history);
	ListCell *cell;

	foreach(cell, history->settings.key)
	{
		int c = scd2_exact_name(lfirst(cell), names);

		if (c == NAME_UNKNOWN)
			return NULL;
		scd2_add_member(&history->key, c);
	}
	if (history->key.count == 0)
		return NULL;
	return psprintf("NOT EXISTS (SELECT FROM %s p WHERE %s"
					" AND p._available_from OPERATOR(pg_catalog.<) h._available_from%s",
					scd2_versions_sql(history), scd2_same_key_sql(history, "p", "h"),
					scd2_is_adopted(history) ? " AND " LASTS("p") ") AND " LASTS("h")
											 : ")");
}

/*
 * The query that takes the place of a call of _scd2_asof.  With constant flags it folds
 * to the predicate that one would write by hand.  Takes AccessShareLock on the history.
 */
char *
scd2_asof_query(const FuncExpr *call)
{
	History *history = scd2_describe_readable(exprType(linitial(call->args)));
	const Const *flag = llast(call->args);
	bool is_day = IsA(flag, Const) && !DatumGetBool(flag->constvalue);
	Oid type = exprType(lsecond(call->args));
	bool needs_calendar = !is_day || scd2_is_moment_type(getBaseType(type));
	char *is_first = first_version_test(history);
	TimestampTz cutoff = scd2_cutoffs(&history->settings).versions;
	char *instant = "$2";
	char *noted;
	StringInfoData sql;

	if (type != TIMESTAMPTZOID || !is_day)
		instant = psprintf("%s($2, $6, $5, %s, %s)", scd2_function_name("_scd2_moment"),
						   scd2_nullable_literal(history->settings.time_zone),
						   scd2_nullable_literal(
							   needs_calendar ? history->settings.calendar : NULL));
	noted = scd2_purge_noting_sql(history, instant);

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "SELECT %s FROM %s h WHERE %s($5) AND (h._available_until IS NULL"
					 " OR h._available_until OPERATOR(pg_catalog.>) %s)"
					 " AND (h._available_from OPERATOR(pg_catalog.<=) %s",
					 scd2_own_columns_sql(history, "h"), scd2_versions_sql(history),
					 scd2_function_name("_scd2_check_zone"), instant, noted);

	/* Extend nothing to before the cut-off, where earlier versions may be purged. */
	if (is_first != NULL && cutoff != DT_NOBEGIN)
		is_first = psprintf("%s OPERATOR(pg_catalog.>=) %s AND %s", instant,
							scd2_instant_sql(cutoff), is_first);
	if (is_first != NULL)
		appendStringInfo(&sql,
						 " OR $4 AND h._available_from OPERATOR(pg_catalog.>) %s AND %s)",
						 instant, is_first);
	else
		appendStringInfo(&sql, ") AND CASE WHEN $4 THEN %s(%s) ELSE true END",
						 scd2_function_name("_scd2_lacks_key"),
						 quote_literal_cstr(history->name));

	/* Warn at a tombstone too, since a purge may have left an entity nothing else. */
	if (scd2_has_deleted(history))
		appendStringInfo(&sql, " AND ($3 OR h._deleted IS NOT TRUE%s)",
						 cutoff != DT_NOBEGIN ? psprintf(" OR %s IS NULL", noted) : "");
	appendStringInfoString(&sql,
						   scd2_narrowing_sql(history, instant,
											  psprintf("CASE WHEN $4 THEN 'infinity' ELSE %s END",
													   instant)));
	appendStringInfoString(&sql, scd2_purge_warning_sql(history, instant));
	return sql.data;
}
