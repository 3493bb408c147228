/*
 * tables.c
 *	  Locks the tables under a relation, takes snapshots that see their rows, and looks
 *	  up a few facts about relations.
 *
 * Locks must come before the snapshot, because TRUNCATE and table rewrites are not
 * MVCC-safe: to an older snapshot the table looks empty, and a load would take every
 * entity for absent, or for new.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/common.h"

/*
 * Takes AccessShareLock on a relation, its partitions and children, and whatever lies
 * under its views, and returns all their OIDs.  The locks are held to the end of the
 * transaction, so a snapshot taken afterwards sees their rows.  Checks no rights.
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

/*
 * Raises a serialization failure if one of the tables was created, truncated or
 * rewritten after the active snapshot was taken.  The caller has locked them with
 * scd2_lock_tables.  Does nothing under READ COMMITTED, where the snapshot is taken
 * after the locks.
 */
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

/*
 * Returns the relations in a view's top-level range table, or NIL if it has been
 * dropped.  Locks the view only while reading it.
 */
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

/* Returns a relation's owner, or InvalidOid if it has been dropped. */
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

/*
 * Pushes an active snapshot that sees this transaction's changes so far; the caller
 * pops it.  Call it after taking locks: under READ COMMITTED it then also sees what
 * their previous holder committed.
 */
void
scd2_push_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
}

/* Replaces the snapshot that scd2_push_snapshot pushed with a new one. */
void
scd2_renew_snapshot(void)
{
	PopActiveSnapshot();
	scd2_push_snapshot();
}

/*
 * Returns the table in a stored WHEN or CHECK clause of the form "'t'::regclass IS NOT
 * NULL".  Returns InvalidOid if "condition" is NULL or has another form.
 */
Oid
scd2_named_table(const char *condition)
{
	NullTest *test = condition != NULL ? stringToNode(condition) : NULL;

	if (test == NULL || !IsA(test, NullTest) || !IsA(test->arg, Const) ||
		((Const *) test->arg)->consttype != REGCLASSOID)
		return InvalidOid;
	return DatumGetObjectId(((Const *) test->arg)->constvalue);
}

/* Returns the names of a locked table's generated columns that read one of these columns. */
List *
scd2_generated_from(Oid relid, List *names)
{
	Relation table = table_open(relid, NoLock);
	List *generated = NIL;

	for (int i = 0; i < RelationGetDescr(table)->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);
		Bitmapset *read = NULL;
		bool reads_one = false;
		ListCell *cell;

		if (column->attisdropped || column->attgenerated == '\0')
			continue;
		pull_varattnos(build_column_default(table, column->attnum), 1, &read);
		foreach(cell, names)
			reads_one |= bms_is_member(get_attnum(relid, lfirst(cell)) -
										   FirstLowInvalidHeapAttributeNumber,
									   read);
		if (reads_one)
			generated = lappend(generated, pstrdup(NameStr(column->attname)));
	}
	table_close(table, NoLock);
	return generated;
}

/*
 * Is row security enabled?  Takes no lock, because a transaction that drops a staging
 * table holds one on the permits companion, and this must not wait for it.
 */
bool
scd2_has_row_security(Oid relid, bool missing_ok)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result;

	if (!HeapTupleIsValid(tuple))
	{
		if (missing_ok)
			return false;
		elog(ERROR, "cache lookup failed for relation %u", relid);
	}
	result = ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;
	ReleaseSysCache(tuple);
	return result;
}
