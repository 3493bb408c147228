/*
 * citus.c
 *	  Tells which tables are remote, that is, managed by Citus, and sets the parameters
 *	  that Citus needs.
 *
 * The rows of a remote table are on other nodes.  Its local relation is empty, so it
 * must be scanned, written and altered only through SQL, which Citus intercepts.  Citus
 * is optional: scd2 knows it only by its catalogs and SQL functions.  Nothing here
 * needs an SPI connection.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/common.h"

/* Column numbers in pg_dist_partition. */
#define Anum_logicalrelid 1
#define Anum_partmethod 2
#define Anum_partkey 3
#define Anum_colocationid 4
#define Anum_repmodel 5

static Oid
citus_catalog(void)
{
	return get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
}

/* Is Citus installed in this database? */
bool
scd2_has_citus(void)
{
	return OidIsValid(citus_catalog());
}

static Distribution
read_distribution(Oid relid, HeapTuple tuple, TupleDesc desc)
{
	Distribution distribution = {.is_managed = true};
	bool isnull;

	/* Fill in the rest only for hash distribution with one placement per shard. */
	if (DatumGetChar(heap_getattr(tuple, Anum_partmethod, desc, &isnull)) == 'h' &&
		DatumGetChar(heap_getattr(tuple, Anum_repmodel, desc, &isnull)) == 's')
	{
		Var *column =
			castNode(Var, stringToNode(TextDatumGetCString(
							  heap_getattr(tuple, Anum_partkey, desc, &isnull))));

		distribution.column = get_attname(relid, column->varattno, false);
		distribution.colocation =
			DatumGetInt32(heap_getattr(tuple, Anum_colocationid, desc, &isnull));
	}
	return distribution;
}

/* Returns how a table is distributed; all zeroes for a local one.  Does not lock it. */
Distribution
scd2_distribution(Oid relid)
{
	Distribution distribution = {0};
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!scd2_has_citus())
		return distribution;

	catalog = table_open(citus_catalog(), AccessShareLock);
	ScanKeyInit(&key, Anum_logicalrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog,
							  get_relname_relid("pg_dist_partition_logical_relid_index",
												PG_CATALOG_NAMESPACE),
							  true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
		distribution = read_distribution(relid, tuple, RelationGetDescr(catalog));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return distribution;
}

/* Does Citus manage this table, in any way?  Does not lock it. */
bool
scd2_is_remote(Oid relid)
{
	return scd2_distribution(relid).is_managed;
}

/* Returns the column whose value decides on which node a row lies, or NULL if none. */
char *
scd2_placement_column(Oid relid)
{
	return scd2_distribution(relid).column;
}

/*
 * Is this relation remote, or any table under it?  If Citus is installed, leaves them
 * all locked as scd2_lock_tables does.  False for InvalidOid.
 */
bool
scd2_reads_remote(Oid relid)
{
	ListCell *cell;

	foreach(cell, scd2_has_citus() && OidIsValid(relid) ? scd2_lock_tables(relid) : NIL)
	{
		if (scd2_is_remote(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * Is this a remote table, and this node a worker?  Then its companions cannot be found
 * here, because only the coordinator has the links to them.
 */
bool
scd2_has_remote_state(Oid relid)
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;
	bool result;

	if (!scd2_is_remote(relid))
		return false;
	catalog = table_open(get_relname_relid("pg_dist_local_group", PG_CATALOG_NAMESPACE),
						 AccessShareLock);
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	tuple = systable_getnext(scan);
	result =
		HeapTupleIsValid(tuple) &&
		DatumGetInt32(heap_getattr(tuple, 1, RelationGetDescr(catalog), &isnull)) != 0;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return result;
}

/* Raises an error if scd2_has_remote_state is true. */
void
scd2_require_local_state(Oid relid)
{
	if (scd2_has_remote_state(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the state of history \"%s\" is not on this worker",
					   get_rel_name(relid)),
				errhint("Make this call on the coordinator."));
}

/* Raises an error if the table is remote.  "call" is a function name without "scd2_". */
void
scd2_refuse_remote(Oid relid, const char *call, const char *hint)
{
	if (scd2_is_remote(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("scd2_%s cannot work on \"%s\", which Citus manages", call,
					   get_rel_name(relid)),
				errhint("%s", hint));
}

/*
 * Sets Citus's parameters for scd2's own DDL, and returns a level for scd2_unpin.
 *
 * Triggers on distributed tables are allowed.  Citus calls them unsafe, since one fires
 * on each shard and cannot see the others, but ours are written for that.  And shards
 * are accessed sequentially, because Citus alters a view only in a transaction that has
 * done nothing in parallel so far.
 */
int
scd2_pin_ddl(void)
{
	int level = NewGUCNestLevel();

	if (scd2_has_citus())
	{
		scd2_set_local("citus.enable_unsafe_triggers", "on");
		scd2_set_local("citus.multi_shard_modify_mode", "sequential");
	}
	return level;
}

/*
 * If Citus is installed, sets the output styles of dates, intervals and floats to
 * unambiguous ones.  Returns a level for scd2_unpin.
 *
 * Citus prints a query's constants in this connection's styles, and the workers read
 * them in their own, so the first of April could become the fourth of January.
 */
int
scd2_pin_constants(void)
{
	int level = NewGUCNestLevel();

	if ((DateStyle != USE_ISO_DATES || IntervalStyle != INTSTYLE_POSTGRES ||
		 extra_float_digits < 1) &&
		scd2_has_citus())
	{
		scd2_set_local("datestyle", "ISO");
		scd2_set_local("intervalstyle", "postgres");
		scd2_set_local("extra_float_digits", "1");
	}
	return level;
}
