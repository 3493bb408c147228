/*
 * locks.c
 *	  The locks by which the writers of a table queue.  src/README gives their order.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "catalog/catalog.h"

/* The server would refuse the lock that comes next, in words that name no cure. */
static void
require_primary(const char *name)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot write to \"%s\" during recovery", name),
				errhint("Make this call on the primary, even as a dry run."));
}

/* Of two calls that would both create the table, the second waits, and then finds it. */
Oid
scd2_find_or_reserve(RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (OidIsValid(relid))
		return relid;
	require_primary(name->relname);
	LockDatabaseObject(NamespaceRelationId, RangeVarGetCreationNamespace(name),
					   string_hash(name->relname, NAMEDATALEN) % PG_UINT16_MAX + 1,
					   ExclusiveLock);
	return RangeVarGetRelid(name, NoLock, true);
}

/*
 * Queues behind the other writers of a history.  A lock on the object, unlike
 * one on the table, conflicts with neither readers nor autovacuum.  Take it
 * before any table lock: a waiter that held one would deadlock with a holder
 * that adds a column.
 */
void
scd2_lock_writers(Oid relid)
{
	require_primary(get_rel_name(relid));
	scd2_require_local_state(relid);
	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	(void) scd2_relation_sql(relid); /* complains if it is gone by now */
}

/* For triggers, which exclude merges this way, and one another entity by entity. */
void
scd2_share_writers(Oid relid)
{
	LockDatabaseObject(RelationRelationId, relid, 0, RowExclusiveLock);
}

/* Checks a writer's rights, and takes its locks in their order. */
void
scd2_lock_for_load(Oid relid)
{
	scd2_require_rights(relid, WRITER_RIGHTS);
	scd2_lock_writers(relid);
	LockRelationOid(relid, RowExclusiveLock);
}
