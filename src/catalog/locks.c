/*
 * locks.c
 *	  Takes the locks by which the writers of a table queue.
 *
 * All are held to the end of the transaction. src/README gives their order.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

/* Raises an error on a standby.  The lock would fail too, but without a useful hint. */
static void
require_primary(const char *name)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot write to \"%s\" during recovery", name),
				errhint("Make this call on the primary, even as a dry run."));
}

/*
 * Returns the OID of the named relation, not locked.  If there is none, takes an
 * exclusive lock on the name and returns InvalidOid, so that the caller can create it.
 * A second caller waits for that lock, and then finds the table.
 */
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
 * Takes the writers' lock exclusively, waiting for all other writers of the table.
 * Raises an error on a standby, on a node that lacks the table's companions, and if the
 * table was dropped meanwhile.  Checks no rights.
 *
 * It locks the table as a database object, which, unlike a relation lock, conflicts
 * with neither queries nor autovacuum.  Take it before any relation lock on the table:
 * a waiter that held one would deadlock with a holder that adds a column.
 */
void
scd2_lock_writers(Oid relid)
{
	require_primary(get_rel_name(relid));
	scd2_require_local_state(relid);
	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	(void) scd2_relation_sql(relid); /* raises an error if it has been dropped */
}

/*
 * Takes the writers' lock in a mode that conflicts with scd2_lock_writers but not with
 * itself.  It is for triggers, which exclude one another by locking each entity's open
 * version.
 */
void
scd2_share_writers(Oid relid)
{
	LockDatabaseObject(RelationRelationId, relid, 0, RowExclusiveLock);
}

/*
 * Checks that the current role has WRITER_RIGHTS, and takes the writers' lock
 * exclusively and then RowExclusiveLock on the table.  Lock the source first.
 */
void
scd2_lock_for_load(Oid relid)
{
	scd2_require_rights(relid, WRITER_RIGHTS);
	scd2_lock_writers(relid);
	LockRelationOid(relid, RowExclusiveLock);
}
