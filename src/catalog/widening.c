/*
 * widening.c
 *	  Says to which type a number column widens, and what blocks a change of type.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/published.h"

/*
 * Returns the type to which a number column must widen to hold a source's values, or
 * InvalidOid if it need not, or if either is no number.  "source" is a base type.
 */
Oid
scd2_wider_type(const Column *column, Oid source, int32 source_typmod)
{
	Oid stored = column->type;

	if (!scd2_is_number_type(stored) || !scd2_is_number_type(source))
		return InvalidOid;
	if (source == NUMERICOID)
		return stored != NUMERICOID ||
					   (column->typmod >= 0 && column->typmod != source_typmod)
				   ? NUMERICOID
				   : InvalidOid;
	if (stored == NUMERICOID)
		return InvalidOid;

	/* Neither float holds every bigint. */
	if (scd2_is_integer_type(stored) && !scd2_is_integer_type(source))
		return stored == INT8OID ? NUMERICOID : FLOAT8OID;
	if (scd2_is_integer_type(stored) == scd2_is_integer_type(source) &&
		get_typlen(source) > get_typlen(stored))
		return source;
	return InvalidOid;
}

/* Parts of the query in scd2_type_blockers, each for the class, id and column of objects. */

/* Views, policies, triggers and generated columns that use the column. */
#define USERS                                                                            \
	"SELECT classid, objid, objsubid FROM foreigners"                                    \
	" JOIN target ON (refobjid, refobjsubid) = (attrelid, attnum)"                       \
	" WHERE refclassid = 'pg_class'::regclass AND deptype = 'n'"                         \
	" AND classid <> 'pg_constraint'::regclass"

/* Whatever uses our views, or the row type of them or of the table. */
#define USERS_OF_ROWS                                                                    \
	"SELECT classid, objid, objsubid FROM foreigners WHERE deptype <> 'i'"               \
	" AND (refclassid, refobjid) IN (SELECT 'pg_class'::regclass::oid, view FROM ours"   \
	" UNION ALL SELECT 'pg_type'::regclass, unnest(ARRAY[oid, typarray]) FROM pg_type"   \
	" WHERE typrelid IN (SELECT view FROM ours UNION TABLE tables))"

/* The table whose partition key has the column. */
#define PARTITION_KEYS                                                                   \
	"SELECT 'pg_partitioned_table'::regclass, objid, 0 FROM pg_depend"                   \
	" JOIN target ON (objid, objsubid) = (attrelid, attnum)"                             \
	" WHERE classid = 'pg_class'::regclass AND deptype = 'i'"

#define CONSTRAINTS                                                                      \
	"SELECT 'pg_constraint'::regclass, oid, 0 FROM pg_constraint, target"                \
	" WHERE contype IN ('f', 'c') AND conrelid = attrelid AND attnum = ANY (conkey)"

#define EXPRESSION_INDEXES                                                               \
	"SELECT classid, objid, 0 FROM pg_depend"                                            \
	" JOIN target ON (refobjid, refobjsubid) = (attrelid, attnum)"                       \
	" JOIN pg_index ON indexrelid = objid"                                               \
	" WHERE classid = 'pg_class'::regclass AND indexprs IS NOT NULL"

/*
 * Indexes that test the column, or hold it otherwise than a plain btree does.  The
 * argument says whether the new type has no order, and so suits no btree either.
 */
#define SPECIAL_INDEXES                                                                                   \
	"SELECT 'pg_class'::regclass, indexrelid, 0 FROM pg_index JOIN target ON indrelid = attrelid"         \
	" WHERE strpos(indpred::text, ':varattno ' || attnum || ' ') > 0 OR EXISTS ("                         \
	"SELECT FROM unnest(indkey::int2[], indclass::oid[], indcollation::oid[]) k (number, class, sorting)" \
	" JOIN pg_opclass o ON o.oid = class WHERE number = attnum AND (%s OR NOT opcdefault"                 \
	" OR opcmethod <> " CppAsString2(BTREE_AM_OID) " OR sorting <> attcollation))"

/* Statistics on expressions, and the tables that the history inherits the column from. */
#define OTHER_OBJECTS                                                                    \
	"SELECT classid, objid, 0 FROM pg_depend"                                            \
	" JOIN target ON (refobjid, refobjsubid) = (attrelid, attnum)"                       \
	" JOIN pg_statistic_ext s ON s.oid = objid"                                          \
	" WHERE classid = 'pg_statistic_ext'::regclass AND stxexprs IS NOT NULL"             \
	" UNION ALL SELECT 'pg_class'::regclass, inhparent, 0 FROM pg_inherits"              \
	" JOIN target ON inhrelid = attrelid WHERE attinhcount > 0 AND inhparent NOT IN (TABLE tables)"

/* The most objects that a message names. */
#define MAX_NAMED 5

/* A query for the objects that would not hold under the new type. */
static char *
blockers_sql(const Column *column, Oid type)
{
	const char *always = USERS " UNION ALL " USERS_OF_ROWS " UNION ALL " PARTITION_KEYS;
	const char *expressions = CONSTRAINTS " UNION ALL " EXPRESSION_INDEXES;

	if (scd2_wider_type(column, type, -1) != type)
		return psprintf("%s UNION ALL %s UNION ALL " OTHER_OBJECTS
						" UNION ALL " SPECIAL_INDEXES,
						always, expressions,
						scd2_is_sortable(&(Column){.base_type = type}) ? "false"
																	   : "true");

	/*
	 * A widening can break expressions only if it goes from an integer to another
	 * kind.
	 */
	if (scd2_is_integer_type(column->type) && !scd2_is_integer_type(type))
		return psprintf("%s UNION ALL %s", always, expressions);
	return pstrdup(always);
}

/* Would the server refuse to convert the column's default, or its identity? */
static bool
default_blocks(const History *history, const Column *column, Oid type)
{
	Node *value = column->has_default ? scd2_column_default(history, column) : NULL;
	Oid from;

	if (value == NULL)
		return false;
	if (IsA(value, NextValueExpr))
		return !scd2_is_integer_type(type);
	from = exprType(strip_implicit_coercions(value));
	return !can_coerce_type(1, &from, &type, COERCION_ASSIGNMENT);
}

/*
 * Names what prevents changing the column to this type, or returns NULL if nothing does.
 * The current role's current and published views do not count, since they can be created
 * again.  It asks the catalogs instead of trying, so that a dry run gets the same answer.
 * Needs an SPI connection.
 */
const char *
scd2_type_blockers(const History *history, const Column *column, Oid type)
{
	StringInfoData views;
	ListCell *cell;

	if (history->given != NULL)
		return scd2_has_name(column->name, history->given->widened) ? NULL
																	: "other objects";
	if (scd2_same_text(scd2_placement_column(history->relid), column->name))
		return "the table's distribution";
	if (default_blocks(history, column, type))
		return "its default";

	initStringInfo(&views);
	appendStringInfoString(&views, "0");
	foreach(cell, scd2_current_views(history->relid, GetUserId()))
		appendStringInfo(&views, ",%u", lfirst_oid(cell));
	foreach(cell, scd2_views_publishing(history->relid, column->name))
		appendStringInfo(&views, ",%u", ((PublishedView *) lfirst(cell))->relid);

	scd2_read_catalogs(
		"WITH ours AS (SELECT ev_class AS view, oid AS rule FROM pg_rewrite"
		"  WHERE ev_class = ANY ('{%s}') AND rulename = '_RETURN'),"
		" tables (id) AS (SELECT %u::oid UNION SELECT relid FROM pg_partition_tree(%u)),"
		" target AS (SELECT attrelid, attnum, attcollation, attinhcount FROM pg_attribute"
		"  JOIN tables ON attrelid = id WHERE attname = %s),"
		" foreigners AS (SELECT * FROM pg_depend"
		"  WHERE (classid, objid) NOT IN (SELECT 'pg_rewrite'::regclass::oid, rule FROM ours)),"
		" names (name) AS (SELECT DISTINCT CASE"
		"  WHEN classid = 'pg_partitioned_table'::regclass THEN 'the partition key of ' || objid::regclass"
		"  WHEN r.oid IS NOT NULL THEN pg_describe_object('pg_class'::regclass, ev_class, 0)"
		"  ELSE pg_describe_object(classid, objid, objsubid) END COLLATE \"C\""
		"  FROM (%s) b LEFT JOIN pg_rewrite r"
		"  ON (classid, objid, rulename) = ('pg_rewrite'::regclass, r.oid, '_RETURN'))"
		" SELECT array_to_string((array_agg(name ORDER BY name))[:%d], ', ')"
		"  || CASE WHEN count(*) > %d THEN ' and more' ELSE '' END FROM names",
		views.data, history->relid, history->relid, quote_literal_cstr(column->name),
		blockers_sql(column, type), MAX_NAMED, MAX_NAMED);
	return linitial(scd2_result_texts());
}

/*
 * The hint for a value that does not fit a column whose change of type these objects
 * block.
 */
char *
scd2_blockers_hint(const char *blockers)
{
	return psprintf("The column cannot take the source's type because of %s. Remove what is in the way, load again, and then put it back.",
					blockers);
}
