/*
 * diff.c
 *	  The query behind scd2_diff, which is a SQL wrapper around
 *
 *		_scd2_diff(history, old_at, new_at, fields, time_zone)
 *
 * The query pairs each entity's versions at the two moments, and then compares them.  A
 * full join would do the former, but no filter on its result could reach the scans.  So
 * it is done by a left join where that is sound, and otherwise by grouping.  Either way
 * the key of "version" is a plain column of one scan.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "read/read.h"

/*
 * Is always 0, but volatile.  The planner then expects a group for each row, which is
 * near the truth.  Through a security barrier it has no statistics, and would expect 200
 * groups.
 */
#define ONE_GROUP_A_ROW "(pg_catalog.clock_timestamp() IS NULL)::int"

/* One of an entity's two versions.  Each member is SQL. */
typedef struct Side
{
	const char *name;	 /* qualifies its columns */
	const char *is_live; /* never NULL */
	const char *row;	 /* NULL unless it is live */
} Side;

/* A FROM and a WHERE clause that give a row for each entity that may have changed. */
typedef struct Pairing
{
	const char *clauses;
	const char *key; /* qualifies the key's columns */
	Side a;
	Side b;
	const char *a_is_new; /* a condition; otherwise "b" is the new version */
} Pairing;

static char *
choice(const char *condition, const char *then, const char *otherwise)
{
	return psprintf("CASE WHEN %s THEN %s ELSE %s END", condition, then, otherwise);
}

static char *
column_of(const char *qualifier, const char *name)
{
	return psprintf("%s.%s", qualifier, quote_identifier(name));
}

/* A version as a ROW() of its columns, so that it is formed only where it is read. */
static char *
row_of(const History *history, const char *alias)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, scd2_all_column_names(history->relid))
		appendStringInfo(&list, "%s%s.%s", list.len > 0 ? ", " : "", alias,
						 scd2_own_column_sql(history, lfirst(cell)));
	return psprintf("ROW(%s)::%s", list.data, history->sql);
}

/* The conditions that hold for the whole call, and that raise its errors and warnings. */
static char *
checks(const History *history, const char *old_at, const char *new_at)
{
	return psprintf("%s($5) AND %s IS NOT TRUE%s", scd2_function_name("_scd2_check_zone"),
					scd2_is_field_sql(history, "$4", ""),
					scd2_purge_warning_sql(history,
										   psprintf("least(%s, %s)", old_at, new_at)));
}

/*
 * An entity can have changed only if its version at the later moment, which may be a
 * tombstone, began after the earlier one.  Those versions are joined to the earlier ones.
 * No version starts at -infinity, so that stands for a NULL moment.
 */
static Pairing
pair_by_join(const History *history, const char *old_at, const char *new_at)
{
	char *old_instant = psprintf("coalesce(%s, '-infinity')", old_at);
	char *new_instant = psprintf("coalesce(%s, '-infinity')", new_at);
	char *earlier = psprintf("least(%s, %s)", old_instant, new_instant);
	char *later = psprintf("greatest(%s, %s)", old_instant, new_instant);

	return (
		Pairing){.clauses =
					 psprintf("FROM %s a LEFT JOIN %s b ON %s AND NOT b._deleted"
							  " AND b._available_until OPERATOR(pg_catalog.<=) %s"
							  " AND b._available_until OPERATOR(pg_catalog.>) %s"
							  " AND b._available_from OPERATOR(pg_catalog.<=) %s"
							  " WHERE %s AND a._available_from OPERATOR(pg_catalog.>) %s"
							  " AND a._available_from OPERATOR(pg_catalog.<=) %s"
							  " AND (a._available_until IS NULL"
							  " OR a._available_until OPERATOR(pg_catalog.>) %s)",
							  history->sql, history->sql,
							  scd2_same_key_sql(history, "b", "a"), later, earlier,
							  earlier, checks(history, old_at, new_at), earlier, later,
							  later),
				 .key = "a",
				 .a = {"a", "NOT a._deleted",
					   choice("a._deleted", "NULL", row_of(history, "a"))},
				 .b = {"b", "b._available_from IS NOT NULL",
					   psprintf("b.*::%s", history->sql)},
				 .a_is_new =
					 psprintf("%s OPERATOR(pg_catalog.<=) %s", old_instant, new_instant)};
}

static char *
in_effect(const char *instant)
{
	return psprintf("(h._available_from OPERATOR(pg_catalog.<=) %s AND (h._available_until IS NULL"
					" OR h._available_until OPERATOR(pg_catalog.>) %s))",
					instant, instant);
}

/*
 * Groups the live versions of both moments by key.  This allows for gaps and overlaps,
 * and reads the history once.
 */
static Pairing
pair_by_groups(const History *history, const char *old_at, const char *new_at)
{
	char *key = scd2_column_list(history, history->key, "h.");
	char *latest = psprintf("%s(%s)", scd2_function_name("_scd2_latest_version"),
							row_of(history, "h"));
	char *is_old = in_effect(old_at);
	char *is_new = in_effect(new_at);
	char *narrowing =
		scd2_narrowing_sql(history, psprintf("least(%s, %s)", old_at, new_at),
						   psprintf("greatest(%s, %s)", old_at, new_at));
	char *condition =
		psprintf("(%s OR %s) AND h._deleted IS NOT TRUE%s", is_old, is_new, narrowing);
	char *versions = scd2_local_versions_sql(history, condition);
	const char *from = quote_identifier(scd2_house_name(history, FROM_COLUMN));

	return (
		Pairing){.clauses =
					 psprintf("FROM (SELECT %s, %s FILTER (WHERE %s) AS _scd2_new,"
							  " %s FILTER (WHERE %s) AS _scd2_old FROM %s h GROUP BY %s, " ONE_GROUP_A_ROW
							  " HAVING pg_catalog.bool_or((%s AND %s) IS NOT TRUE)) g WHERE %s",
							  key, latest, is_new, latest, is_old, versions, key, is_old,
							  is_new, checks(history, old_at, new_at)),
				 .key = "g",
				 .a = {"(g._scd2_new)", psprintf("(g._scd2_new).%s IS NOT NULL", from),
					   "g._scd2_new"},
				 .b = {"(g._scd2_old)", psprintf("(g._scd2_old).%s IS NOT NULL", from),
					   "g._scd2_old"},
				 .a_is_new = "true"};
}

/* The new version if it is live, else the old. */
static char *
version_of(const History *history, const Pairing *pairing)
{
	char *is_b = psprintf("NOT (%s) OR NOT (%s) AND %s", pairing->a.is_live,
						  pairing->a_is_new, pairing->b.is_live);
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, scd2_all_column_names(history->relid))
	{
		const char *name = lfirst(cell);

		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
						 scd2_has_name(name, history->settings.key)
							 ? column_of(pairing->key, name)
							 : choice(is_b, column_of(pairing->b.name, name),
									  column_of(pairing->a.name, name)));
	}
	return psprintf("ROW(%s)::%s", list.data, history->sql);
}

/*
 * Appends, for each column that can be a field, a condition that it is one and differs.
 * "any" gets them joined by OR, and "names" a list with the column's name where they
 * hold.  Given constant fields, the planner removes those of the other columns.
 */
static void
compare_fields(const History *history, const Pairing *pairing, StringInfo any,
			   StringInfo names)
{
	ListCell *cell;

	foreach(cell, scd2_readable_names(history))
	{
		const char *name = lfirst(cell);
		char *differs;

		if (scd2_is_control_column(name) || scd2_has_name(name, history->settings.key))
			continue;
		differs =
			psprintf("%s AND NOT %s", scd2_is_compared_sql(history, "$4", name),
					 scd2_same_value_sql(history, name, column_of(pairing->a.name, name),
										 column_of(pairing->b.name, name)));
		appendStringInfo(any, " OR %s", differs);
		appendStringInfo(names, ", CASE WHEN %s THEN %s END", differs,
						 quote_literal_cstr(name));
	}
}

/*
 * The query that takes the place of a call of _scd2_diff.  Takes AccessShareLock on the
 * history.
 */
char *
scd2_diff_query(const FuncExpr *call)
{
	History *history =
		scd2_describe_keyed(scd2_row_type_relation(exprType(linitial(call->args))));
	char *old_at = scd2_bound_sql(history, "$2", MOMENT_AT, "$5");
	char *new_at = scd2_bound_sql(history, "$3", MOMENT_AT, "$5");
	Pairing pairing = scd2_can_join(history) ? pair_by_join(history, old_at, new_at)
											 : pair_by_groups(history, old_at, new_at);
	Side a = pairing.a;
	Side b = pairing.b;
	char *has_both = psprintf("%s AND %s", a.is_live, b.is_live);
	StringInfoData any;
	StringInfoData names;

	initStringInfo(&any);
	initStringInfo(&names);
	compare_fields(history, &pairing, &any, &names);
	return psprintf("SELECT %s::pg_catalog.text, %s, %s, %s, %s %s AND %s",
					choice(has_both, "'changed'",
						   choice(choice(pairing.a_is_new, a.is_live, b.is_live),
								  "'added'", "'removed'")),
					choice(has_both,
						   psprintf("pg_catalog.array_remove(ARRAY[NULL::pg_catalog.text%s], NULL)",
									names.data),
						   "'{}'"),
					version_of(history, &pairing), choice(pairing.a_is_new, b.row, a.row),
					choice(pairing.a_is_new, a.row, b.row), pairing.clauses,
					choice(has_both, psprintf("false%s", any.data),
						   psprintf("%s OR %s", a.is_live, b.is_live)));
}

/* A time in a version; DT_NOEND if it is null, or if there is no such column. */
static TimestampTz
time_of(HeapTupleHeader version, const char *column)
{
	bool isnull = true;
	Datum value = column != NULL ? GetAttributeByName(version, column, &isnull) : 0;

	return isnull ? DT_NOEND : DatumGetTimestampTz(value);
}

/*
 * _scd2_later_version(a, b): of two versions that overlap, the one that scd2_import would
 * keep: that which starts later, else ends later, else was recorded later.  Then their
 * bytes decide, so that the plan does not.  The aggregate _scd2_latest_version calls it.
 */
SCD2_FUNCTION(scd2_later_version, 2, 0)
{
	static const char *const columns[] = {FROM_COLUMN, UNTIL_COLUMN, RECORDED_COLUMN};
	const History *history = scd2_describe_shown(
		scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, 0)));

	/* Anyone can call this, with any type. */
	if (history->house == NULL)
		scd2_require_control_columns(history->relid);
	for (size_t i = 0; i < lengthof(columns); i++)
	{
		const char *column = scd2_house_name(history, columns[i]);
		TimestampTz a = time_of(PG_GETARG_HEAPTUPLEHEADER(0), column);
		TimestampTz b = time_of(PG_GETARG_HEAPTUPLEHEADER(1), column);

		if (a != b)
			PG_RETURN_DATUM(PG_GETARG_DATUM(a > b ? 0 : 1));
	}
	PG_RETURN_DATUM(PG_GETARG_DATUM(DatumGetBool(record_image_ge(fcinfo)) ? 0 : 1));
}
