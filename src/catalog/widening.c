/*
 * widening.c
 *	  Says to which type a number column widens, and whether it can.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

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

/*
 * Does anything prevent changing the column to this type?  The current role's current
 * views do not count, since they can be created again.  It asks the catalogs instead of
 * trying, so that a dry run gets the same answer.  Needs an SPI connection.
 */
bool
scd2_blocks_widening(const History *history, const Column *column, Oid type)
{
	const char *leaves_integers =
		scd2_is_integer_type(column->type) && !scd2_is_integer_type(type) ? "true"
																		  : "false";
	const char *placed_by = scd2_placement_column(history->relid);
	StringInfoData views;
	SavedRole saved;
	ListCell *cell;
	bool is_blocked;

	if (history->given != NULL)
		return scd2_exact_name(column->name, history->given->widened) == NAME_UNKNOWN;
	if (placed_by != NULL && strcmp(placed_by, column->name) == 0)
		return true;

	initStringInfo(&views);
	appendStringInfoString(&views, "0");
	foreach(cell, scd2_current_views(history->relid, GetUserId()))
		appendStringInfo(&views, ",%u", lfirst_oid(cell));

	saved = scd2_enter_role(GetUserId());
	is_blocked =
		scd2_execute(
			"WITH ours AS (SELECT ev_class AS view, oid AS rule FROM pg_rewrite"
			"  WHERE ev_class = ANY ('{%s}') AND rulename = '_RETURN'),"
			" tables (id) AS (SELECT %u::oid UNION SELECT relid FROM pg_partition_tree(%u)),"
			" target AS (SELECT attrelid, attnum FROM pg_attribute JOIN tables ON attrelid = id"
			"  WHERE attname = %s),"
			" foreigners AS (SELECT * FROM pg_depend"
			"  WHERE (classid, objid) NOT IN (SELECT 'pg_rewrite'::regclass::oid, rule FROM ours))"

			/* Views, policies, triggers and generated columns that use the column. */
			" SELECT FROM foreigners JOIN target ON (refobjid, refobjsubid) = (attrelid, attnum)"
			" WHERE refclassid = 'pg_class'::regclass AND deptype = 'n'"
			"  AND classid <> 'pg_constraint'::regclass"

			/* A partition key. */
			" UNION ALL SELECT FROM pg_depend JOIN target ON (objid, objsubid) = (attrelid, attnum)"
			" WHERE classid = 'pg_class'::regclass AND deptype = 'i'"

			/* Foreign keys and expressions that were written for integers. */
			" UNION ALL SELECT FROM pg_constraint, target WHERE contype IN ('f', 'c') AND %s"
			"  AND conrelid = attrelid AND attnum = ANY (conkey)"
			" UNION ALL SELECT FROM pg_depend JOIN target ON (refobjid, refobjsubid) = (attrelid, attnum)"
			" JOIN pg_index ON indexrelid = objid WHERE classid = 'pg_class'::regclass"
			"  AND indexprs IS NOT NULL AND %s"

			/* Whatever uses our views, or the row type of them or of the table. */
			" UNION ALL SELECT FROM foreigners WHERE deptype <> 'i' AND (refclassid, refobjid) IN"
			"  (SELECT 'pg_class'::regclass::oid, view FROM ours UNION ALL"
			"   SELECT 'pg_type'::regclass, unnest(ARRAY[oid, typarray]) FROM pg_type"
			"   WHERE typrelid IN (SELECT view FROM ours UNION TABLE tables))",
			views.data, history->relid, history->relid, quote_literal_cstr(column->name),
			leaves_integers, leaves_integers) > 0;
	scd2_leave_role(saved);
	return is_blocked;
}
