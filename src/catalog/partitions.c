/*
 * partitions.c
 *	  Tells which of a history's partitions can hold an entity's open version.
 *
 * A level is narrowed to one partition if it goes by columns whose values are known:
 * those of the key, and the end, which is null.  Any other level is taken whole.
 */
#include "postgres.h"

#include "access/table.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "catalog/history.h"

/* Is this part of a partition key the column of this name? */
static bool
goes_by(Relation table, int part, const char *name)
{
	AttrNumber attnum = RelationGetPartitionKey(table)->partattrs[part];

	return attnum != InvalidAttrNumber &&
		   strcmp(NameStr(TupleDescAttr(RelationGetDescr(table), attnum - 1)->attname),
				  name) == 0;
}

/*
 * The column of the history's key that a part of a partition key is; or NO_COLUMN.  It
 * must keep equal keys together, which another collation or operator class might not.
 */
static int
key_column(const History *history, Relation table, int part)
{
	PartitionKey key = RelationGetPartitionKey(table);

	foreach_column(c, history->key)
	{
		const Column *column = &history->columns[c];

		if (goes_by(table, part, column->name) &&
			key->partcollation[part] == column->collation &&
			op_in_opfamily(lookup_type_cache(column->base_type, TYPECACHE_EQ_OPR)->eq_opr,
						   key->partopfamily[part]))
			return c;
	}
	return NO_COLUMN;
}

/* Does a partitioned table go by nothing but columns of the key, and the start? */
bool
scd2_goes_by_key_and_start(const History *history, Relation table)
{
	for (int part = 0; part < RelationGetPartitionKey(table)->partnatts; part++)
	{
		if (key_column(history, table, part) == NO_COLUMN &&
			!goes_by(table, part, FROM_COLUMN))
			return false;
	}
	return true;
}

/* The position of the partition for these values of a partition key; or -1. */
static int
find_partition(PartitionKey key, PartitionBoundInfo bounds, Datum *values, bool *nulls)
{
	int position = -1;
	int offset;
	bool is_equal;

	if (key->strategy == PARTITION_STRATEGY_HASH)
		position =
			bounds->indexes[compute_partition_hash_value(key->partnatts, key->partsupfunc,
														 key->partcollation, values, nulls) %
							bounds->nindexes];
	else if (memchr(nulls, true, key->partnatts) != NULL)
		position = bounds->null_index;
	else if (key->strategy == PARTITION_STRATEGY_RANGE)
		position = bounds->indexes[partition_range_datum_bsearch(key->partsupfunc,
																 key->partcollation,
																 bounds, key->partnatts,
																 values, &is_equal) +
								   1];
	else if ((offset = partition_list_bsearch(key->partsupfunc, key->partcollation,
											  bounds, values[0], &is_equal)) >= 0 &&
			 is_equal)
		position = bounds->indexes[offset];
	return position >= 0 ? position : bounds->default_index;
}

/* Narrows the positions from *first to *last, if the table goes by known values. */
static void
narrow(const History *history, Relation table, PartitionBoundInfo bounds,
	   const Datum *row, int *first, int *last)
{
	PartitionKey key = RelationGetPartitionKey(table);
	Datum values[PARTITION_MAX_KEYS] = {0};
	bool nulls[PARTITION_MAX_KEYS];

	for (int part = 0; part < key->partnatts; part++)
	{
		int c = key_column(history, table, part);

		if (c == NO_COLUMN && !goes_by(table, part, UNTIL_COLUMN))
			return;
		nulls[part] = c == NO_COLUMN;
		values[part] = nulls[part] ? (Datum) 0 : row[c];
	}
	*last = find_partition(key, bounds, values, nulls);
	*first = Max(*last, 0);
}

static List *add_leaves(List *leaves, const History *history, Oid relid,
						const Datum *row);

static List *
add_partition(List *leaves, const History *history, PartitionDesc partitions,
			  int position, const Datum *row)
{
	return partitions->is_leaf[position]
			   ? lappend_oid(leaves, partitions->oids[position])
			   : add_leaves(leaves, history, partitions->oids[position], row);
}

static List *
add_leaves(List *leaves, const History *history, Oid relid, const Datum *row)
{
	Relation table = table_open(relid, AccessShareLock);
	PartitionDesc partitions = RelationGetPartitionDesc(table, true);
	int fallback = -1;
	int first = 0;
	int last = partitions->nparts - 1;

	if (partitions->nparts > 0)
		narrow(history, table, partitions->boundinfo, row, &first, &last);

	/* The default partition has the last position, but is the least likely. */
	if (first < last && partitions->boundinfo->default_index == last)
		fallback = last--;
	for (int i = last; i >= first; i--)
		leaves = add_partition(leaves, history, partitions, i, row);
	if (fallback >= 0)
		leaves = add_partition(leaves, history, partitions, fallback, row);
	table_close(table, NoLock);
	return leaves;
}

/*
 * The partitions of a partitioned history that can hold the open version of this row's
 * entity, those of later ranges first.  It locks only the partitioned tables on the way.
 */
List *
scd2_open_partitions(const History *history, const Datum *row)
{
	return add_leaves(NIL, history, history->relid, row);
}
