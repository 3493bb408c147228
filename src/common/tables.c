/*
 * tables.c
 *	  Makes sure that a snapshot sees the rows of a relation.
 *
 * TRUNCATE and table rewrites are not MVCC-safe: to an older snapshot the table
 * looks empty, and a load would take every entity for absent, or for new.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/common.h"

/*
 * Locks a relation, its partitions and whatever lies under its views, and
 * returns them all.  A snapshot taken afterwards is safe.
 */
List *
scd2_lock_tables(Oid relid)
{
	List *tables = list_make1_oid(relid);

	/* The list grows as it is walked. */
	for (int i = 0; i < list_length(tables); i++)
	{
		Relation relation = try_relation_open(list_nth_oid(tables, i), AccessShareLock);
		List *below = NIL;
		List *other_objects;
		bool has_row_security;

		if (relation == NULL)
			continue;
		if (relation->rd_rel->relkind == RELKIND_VIEW)
			extract_query_dependencies((Node *) get_view_query(relation), &below,
									   &other_objects, &has_row_security);
		else
			below =
				find_inheritance_children(RelationGetRelid(relation), AccessShareLock);
		tables = list_concat_unique_oid(tables, below);
		relation_close(relation, NoLock);
	}
	return tables;
}

/*
 * Did the relation have the storage that it has now when the active snapshot
 * was taken?
 */
static bool
is_visible(Relation catalog, Relation relation)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool visible;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(relation)));
	scan =
		systable_beginscan(catalog, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
	tuple = systable_getnext(scan);
	visible =
		HeapTupleIsValid(tuple) &&
		((Form_pg_class) GETSTRUCT(tuple))->relfilenode == relation->rd_rel->relfilenode;
	systable_endscan(scan);
	return visible;
}

/* At the stricter isolation levels the snapshot is older than the locks. */
void
scd2_require_visible(List *tables)
{
	Relation catalog;
	ListCell *cell;

	if (!IsolationUsesXactSnapshot())
		return;

	catalog = table_open(RelationRelationId, AccessShareLock);
	foreach(cell, tables)
	{
		Relation relation = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (relation == NULL)
			continue;
		if (RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind) &&
			!is_visible(catalog, relation))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to a concurrent rewrite of \"%s\"",
						   RelationGetRelationName(relation)),
					errhint("Retry the transaction."));
		relation_close(relation, NoLock);
	}
	table_close(catalog, AccessShareLock);
}

/* The relations that a view names; NIL if it has been dropped. */
List *
scd2_view_sources(Oid relid)
{
	Relation view = try_relation_open(relid, AccessShareLock);
	List *sources = NIL;
	ListCell *cell;

	if (view == NULL)
		return NIL;
	foreach(cell, get_view_query(view)->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid != relid)
			sources = lappend_oid(sources, entry->relid);
	}
	relation_close(view, AccessShareLock);
	return sources;
}

/* InvalidOid if it has been dropped. */
Oid
scd2_owner_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* After the locks.  Under READ COMMITTED this is what sees the commit that we waited for. */
void
scd2_push_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
}

void
scd2_renew_snapshot(void)
{
	PopActiveSnapshot();
	scd2_push_snapshot();
}

/* From a stored WHEN or CHECK clause, which may be NULL.  Invalid if it names none. */
Oid
scd2_named_table(const char *condition)
{
	NullTest *test = condition != NULL ? stringToNode(condition) : NULL;

	if (test == NULL || !IsA(test, NullTest) || !IsA(test->arg, Const) ||
		((Const *) test->arg)->consttype != REGCLASSOID)
		return InvalidOid;
	return DatumGetObjectId(((Const *) test->arg)->constvalue);
}
