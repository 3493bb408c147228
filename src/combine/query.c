/*
 * query.c
 *	  Writes the query of a combined history.
 *
 * The versions of "other" are first made into tiles, which cover all time for each of its
 * keys: a live version is a tile with values, and the rest of time is tiles with nulls.
 * An open tile ends at infinity.  The query is then one left join, of each version of the
 * history with the tiles that it overlaps.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "combine/combine.h"

#define EARLIER " OPERATOR(pg_catalog.<) "
#define NO_START "'-infinity'::pg_catalog.timestamptz"
#define NO_END "'infinity'::pg_catalog.timestamptz"
#define END_OF(alias) "coalesce(" alias "." UNTIL_COLUMN ", " NO_END ")"

typedef struct ColumnType
{
	Oid type; /* with domains resolved */
	int32 typmod;
	Oid collation;
} ColumnType;

static ColumnType
type_of(const History *history, const char *name)
{
	ColumnType column = {TIMESTAMPTZOID, -1};

	/* A published view may have this under a house name, or not at all. */
	if (strcmp(name, RECORDED_COLUMN) == 0)
		return column;
	get_atttypetypmodcoll(history->relid, get_attnum(history->relid, name), &column.type,
						  &column.typmod, &column.collation);
	column.type = getBaseTypeAndTypmod(column.type, &column.typmod);
	return column;
}

static bool
is_exact_number(Oid type)
{
	return scd2_is_integer_type(type) || type == NUMERICOID;
}

/* The equality operator of two base types; InvalidOid if there is no immutable one. */
static Oid
equality_of(Oid left, Oid right)
{
	const int flags = TYPECACHE_EQ_OPR | TYPECACHE_BTREE_OPFAMILY;
	const TypeCacheEntry *a = lookup_type_cache(left, flags);
	const TypeCacheEntry *b = lookup_type_cache(right, flags);
	Oid equality;

	if (left == right)
		return a->eq_opr;
	if (a->btree_opf != b->btree_opf)
		return is_exact_number(left) && is_exact_number(right)
				   ? lookup_type_cache(NUMERICOID, flags)->eq_opr
				   : InvalidOid;
	equality = get_opfamily_member(a->btree_opf, a->btree_opintype, b->btree_opintype,
								   BTEqualStrategyNumber);

	/* The classes for any enum, array or record compare only values of one type. */
	return OidIsValid(equality) && get_typtype(a->btree_opintype) != TYPTYPE_PSEUDO &&
				   op_volatile(equality) == PROVOLATILE_IMMUTABLE
			   ? equality
			   : InvalidOid;
}

/*
 * Returns the condition that a value of one of the on_columns, "left", matches one of the
 * key column at that position.  It compares under the key's collation, in which alone the
 * key is unique.  Types that cannot be compared are an error.
 */
static char *
match_sql(const Combining *combining, int position, const char *left, const char *right)
{
	const char *on_name = list_nth(combining->on_columns, position);
	const char *key_name = list_nth(combining->other->settings.key, position);
	ColumnType on = type_of(combining->history, on_name);
	ColumnType key = type_of(combining->other, key_name);
	Oid equality = equality_of(on.type, key.type);
	StringInfoData sql;

	if (!OidIsValid(equality))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of \"%s\" cannot match key column \"%s\" of \"%s\"",
					   on_name, combining->history->name, key_name,
					   combining->other->name),
				errdetail("Their types are %s and %s.", format_type_be(on.type),
						  format_type_be(key.type)),
				errhint(
					"List on_columns in the order of the key, or give the two columns one type."));
	if (on.collation != key.collation)
		left = psprintf("(%s%s)", left, scd2_collation_sql(key.collation));

	initStringInfo(&sql);
	generate_operator_clause(&sql, left, on.type, equality, right, key.type);
	return sql.data;
}

/* Matches the history's on_columns with the tiles' key or, given its alias, "other". */
static char *
all_match_sql(const Combining *combining, const char *alias)
{
	StringInfoData sql;
	ListCell *on;
	ListCell *key;

	initStringInfo(&sql);
	forboth(on, combining->on_columns, key, combining->other->settings.key)
	{
		int position = foreach_current_index(on);
		char *left = psprintf(HISTORY_ALIAS ".%s", quote_identifier(lfirst(on)));
		char *right = alias != NULL
						  ? psprintf("%s.%s", alias, quote_identifier(lfirst(key)))
						  : psprintf(OTHER_ALIAS "." OTHER_KEY_PREFIX "%d", position + 1);

		appendStringInfo(&sql, "%s%s", position > 0 ? " AND " : "",
						 match_sql(combining, position, left, right));
	}
	return sql.data;
}

/* The names of the columns of "other" that the view shows. */
static List *
shown_columns(const Combining *combining)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, combining->columns)
	{
		const CombinedColumn *column = lfirst(cell);

		if (column->is_other)
			names = lappend(names, column->source);
	}
	return names;
}

/*
 * The select list of a tile that is made from the version "o".  It has o's values where
 * "is_live" holds, and never if that is NULL.  The casts keep type modifiers, and drop
 * domains, which might not allow a null.
 */
static char *
tile_sql(const Combining *combining, const char *start, const char *end,
		 const char *is_live)
{
	List *values = lcons(RECORDED_COLUMN, shown_columns(combining));
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, combining->other->settings.key)
		appendStringInfo(&sql, "o.%s AS " OTHER_KEY_PREFIX "%d, ",
						 quote_identifier(lfirst(cell)), foreach_current_index(cell) + 1);
	appendStringInfo(&sql, "%s AS starts, %s AS ends", start, end);
	foreach(cell, values)
	{
		ColumnType column = type_of(combining->other, lfirst(cell));

		appendStringInfo(&sql, ", CAST(%s AS %s) AS value_%d",
						 is_live != NULL ? psprintf("CASE WHEN %s THEN o.%s END", is_live,
													quote_identifier(lfirst(cell)))
										 : "NULL",
						 scd2_type_sql(column.type, column.typmod),
						 foreach_current_index(cell));
	}
	return sql.data;
}

/* The first start among the versions "p" of o's entity that meet a condition, or null. */
static char *
first_start_sql(const Combining *combining, const char *condition)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, combining->other->settings.key)
	{
		const char *name = quote_identifier(lfirst(cell));

		scd2_append_equality(&sql, type_of(combining->other, lfirst(cell)).type,
							 psprintf("p.%s", name), psprintf("o.%s", name));
	}
	return psprintf("(SELECT p." FROM_COLUMN " FROM %s p WHERE %s%s ORDER BY 1 LIMIT 1)",
					scd2_versions_sql(combining->other), sql.data, condition);
}

/*
 * The tiles of a table.  Its versions have no gaps, so they only lack the time before
 * each entity's first, which is found from the open one.  Row security may hide any of
 * them, though.  The planner drops the work for that case where the table has none.
 *
 * Each branch is a bare scan, and its condition is the column "counts".  Only such a
 * union can be both hashed whole and searched by the key of each row of a join.
 */
static char *
table_tiles_sql(const Combining *combining)
{
	char *table = scd2_versions_sql(combining->other);
	char *hides =
		psprintf("%s(%s::pg_catalog.regclass)", scd2_function_name("_scd2_may_hide_rows"),
				 quote_literal_cstr(table));
	char *first = first_start_sql(combining, "");
	char *next =
		psprintf("coalesce(%s, " NO_END ")",
				 first_start_sql(combining, " AND p." FROM_COLUMN
											" OPERATOR(pg_catalog.>=) o." UNTIL_COLUMN));
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT %s, true AS counts FROM %s o",
					 tile_sql(combining, "o." FROM_COLUMN, END_OF("o"),
							  "NOT o." DELETED_COLUMN),
					 table);
	appendStringInfo(&sql,
					 " UNION ALL SELECT %s, CASE WHEN %s THEN o." FROM_COLUMN
					 " OPERATOR(pg_catalog.=) %s ELSE o." UNTIL_COLUMN
					 " IS NULL END FROM %s o",
					 tile_sql(combining, NO_START, first, NULL), hides, first, table);
	appendStringInfo(&sql,
					 " UNION ALL SELECT %s, %s AND o." UNTIL_COLUMN EARLIER
					 "%s FROM %s o",
					 tile_sql(combining, "o." UNTIL_COLUMN, next, NULL), hides, next,
					 table);
	return sql.data;
}

/*
 * The tiles of a view, which may have gaps and no index.  It is read once.  Each live
 * version gives its own tile, the gap after it and, if it is the first, the time before.
 */
static char *
view_tiles_sql(const Combining *combining)
{
	const char *end = END_OF("o");
	List *names = list_copy(combining->other->settings.key);
	ListCell *cell;

	foreach(cell, shown_columns(combining))
	{
		if (!scd2_has_name(lfirst(cell), names))
			names = lappend(names, lfirst(cell));
	}
	return psprintf("SELECT %s, true AS counts FROM (SELECT %s, _available_from, _recorded_at,"
					" %s AS _available_until,"
					" pg_catalog.lag(_available_from) OVER w IS NULL AS _scd2_is_first,"
					" pg_catalog.max(%s) OVER w AS _scd2_furthest,"
					" pg_catalog.lead(_available_from, 1, " NO_END
					") OVER w AS _scd2_next"
					" FROM %s o WHERE _deleted IS NOT TRUE AND _available_from" EARLIER
					"%s%s"
					" WINDOW w AS (PARTITION BY %s ORDER BY _available_from)) o,"
					" LATERAL (VALUES (o._available_from, o._available_until, true),"
					" (o._scd2_furthest, o._scd2_next, false),"
					" (" NO_START
					", CASE WHEN o._scd2_is_first THEN o._available_from END, false))"
					" t (starts, ends, is_live) WHERE t.starts" EARLIER "t.ends%s",
					tile_sql(combining, "t.starts", "t.ends", "t.is_live"),
					scd2_name_list(names), end, end, scd2_versions_sql(combining->other),
					end,
					combining->looks_up
						? psprintf(" AND %s", all_match_sql(combining, "o"))
						: "",
					scd2_name_list(combining->other->settings.key),
					combining->looks_up ? " OFFSET 0" : "");
}

/*
 * The expression for a control column.  A version's first part keeps its id.  A null
 * start, which another tool may have written, matches no tile and so stays null.
 */
static char *
control_sql(const char *name)
{
	if (strcmp(name, VERSION_ID_COLUMN) == 0)
		return psprintf("CASE WHEN " HISTORY_ALIAS "." FROM_COLUMN EARLIER OTHER_ALIAS
						".starts THEN %s(" HISTORY_ALIAS "." VERSION_ID_COLUMN
						", " OTHER_ALIAS ".starts) ELSE " HISTORY_ALIAS
						"." VERSION_ID_COLUMN " END",
						scd2_function_name("_scd2_cut_id"));
	if (strcmp(name, FROM_COLUMN) == 0)
		return "greatest(" HISTORY_ALIAS "." FROM_COLUMN ", " OTHER_ALIAS ".starts)";
	if (strcmp(name, UNTIL_COLUMN) == 0)
		return "least(" HISTORY_ALIAS "." UNTIL_COLUMN ", CASE WHEN " OTHER_ALIAS
			   ".ends" EARLIER NO_END " THEN " OTHER_ALIAS ".ends END)";
	if (strcmp(name, RECORDED_COLUMN) == 0)
		return "greatest(" HISTORY_ALIAS "." RECORDED_COLUMN ", " OTHER_ALIAS ".value_0)";
	return HISTORY_ALIAS "." DELETED_COLUMN;
}

static char *
select_list_sql(const Combining *combining)
{
	int values = 0;
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, combining->columns)
	{
		const CombinedColumn *column = lfirst(cell);

		appendStringInfo(&sql, "%s%s AS %s", sql.len > 0 ? ", " : "",
						 column->source == NULL ? control_sql(column->name)
						 : column->is_other ? psprintf(OTHER_ALIAS ".value_%d", ++values)
											: psprintf(HISTORY_ALIAS ".%s",
													   quote_identifier(column->source)),
						 quote_identifier(column->name));
	}
	return sql.data;
}

/* Returns the view's query, for any search path.  Its shape is a stored format. */
char *
scd2_combined_sql(const Combining *combining)
{
	char *overlaps = psprintf(OTHER_ALIAS ".starts" EARLIER "%s AND " HISTORY_ALIAS
										  "._available_from" EARLIER OTHER_ALIAS ".ends",
							  END_OF(HISTORY_ALIAS));
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "SELECT %s FROM %s " HISTORY_ALIAS " LEFT JOIN %s(%s) " OTHER_ALIAS
					 " ON %s",
					 select_list_sql(combining), scd2_versions_sql(combining->history),
					 combining->looks_up ? "LATERAL " : "",
					 get_rel_relkind(combining->other->relid) == RELKIND_VIEW
						 ? view_tiles_sql(combining)
						 : table_tiles_sql(combining),
					 all_match_sql(combining, NULL));

	/* With only the key in the join's condition, the server can cache each look-up. */
	if (combining->looks_up)
		appendStringInfo(&sql, " WHERE " LIKELY(OTHER_ALIAS ".starts IS NULL OR %s"),
						 overlaps);
	else
		appendStringInfo(&sql, " AND %s AND " OTHER_ALIAS ".counts", overlaps);
	return sql.data;
}
