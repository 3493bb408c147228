/*
 * stack_access.c
 *	  Chooses how stack.c reads a source: table by table, or with a query.
 *
 * Scanning the tables saves copying their rows.  A query can read any relation, and may
 * avoid reading the exports that have been loaded before.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "load/scan/scan.h"

/* More than any zone's offset, and the length of a day. */
#define MARGIN (2 * USECS_PER_DAY)

/*
 * A condition that passes at least the rows "s" that are not of an export before "since".
 * NULL if there is none, as for text, whose spellings of times do not sort.
 */
char *
scd2_new_exports_sql(const LoadTarget *target, TimestampTz since)
{
	Form_pg_attribute column = scd2_source_column(target, target->history->export);
	const char *name = quote_identifier(NameStr(column->attname));
	Oid type = getBaseType(column->atttypid);
	Datum bound;

	if (!scd2_is_time_type(type) || since < MIN_TIMESTAMP + MARGIN)
		return NULL;
	if (type == DATEOID)
		bound = DateADTGetDatum(scd2_date_part(since - MARGIN));
	else
		bound = TimestampGetDatum(type == TIMESTAMPOID ? since - MARGIN : since);
	return psprintf("(s.%s OPERATOR(pg_catalog.>=) %s OR s.%s OPERATOR(pg_catalog.=) '-infinity'::%s OR s.%s IS NULL)",
					name, scd2_value_sql(type, bound), name, scd2_type_sql(type, -1),
					name);
}

/* Can a query find a range of this column's values without reading the whole table? */
static bool
is_searchable(Relation table, const char *column)
{
	AttrNumber number = get_attnum(RelationGetRelid(table), column);
	bool result = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
				  get_partition_col_attnum(RelationGetPartitionKey(table), 0) == number;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		result |= index->rd_index->indkey.values[0] == number;
		index_close(index, AccessShareLock);
	}
	return result;
}

/* Are the table's tuples, as they are stored, rows of this shape? */
static bool
stores_shape(Relation table, TupleDesc shape)
{
	TupleDesc desc = RelationGetDescr(table);

	if (!RELKIND_HAS_TABLE_AM(table->rd_rel->relkind) || RELATION_IS_OTHER_TEMP(table) ||
		table->rd_tableam->scan_getnextslot_tidrange == NULL ||
		desc->natts != shape->natts)
		return false;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		/* A copied tuple would lack a column that was added with a default after it. */
		if (column->attisdropped || column->atthasmissing ||
			(column->attgenerated != '\0' &&
			 column->attgenerated != ATTRIBUTE_GENERATED_STORED) ||
			strcmp(NameStr(column->attname), NameStr(TupleDescAttr(shape, i)->attname)) !=
				0)
			return false;
	}
	return true;
}

/*
 * The tables whose tuples are just the rows of the source, which must be locked.  NIL if
 * a query must read it, or if one with the above condition would read less.
 */
List *
scd2_scannable_tables(const LoadTarget *target, bool has_condition)
{
	const SourceMap *source = target->source;
	const char *column =
		NameStr(scd2_source_column(target, target->history->export)->attname);
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, find_all_inheritors(source->relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		bool is_parent = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
		bool can_scan = (is_parent || stores_shape(table, source->shape)) &&
						!table->rd_rel->relrowsecurity &&
						!scd2_is_remote(lfirst_oid(cell)) &&
						!(has_condition && is_searchable(table, column));

		table_close(table, NoLock);
		if (!can_scan)
			return NIL;
		if (!is_parent)
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	return tables;
}
