/*
 * follow.c
 *	  Keeps the companions with their history: its owner, schema, logging and row security.
 *
 * Left behind, they would go with the old schema or role.  ddl.c calls this at once. Event
 * triggers can be turned off, and so each write calls it too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/ddl.h"

/* Gives one of scd2's own relations to the history's owner. */
void
scd2_follow_owner(const History *history, Oid relid)
{
	if (scd2_owner_of(relid) == history->owner)
		return;
	if (scd2_reads_remote(relid))
		scd2_execute("ALTER TABLE %s OWNER TO %s", scd2_relation_sql(relid),
					 quote_identifier(GetUserNameFromId(history->owner, false)));
	else
		ATExecChangeOwner(relid, history->owner, true, AccessExclusiveLock);
	CommandCounterIncrement();
}

static bool
is_taken(const char *name, Oid schema)
{
	return OidIsValid(get_relname_relid(name, schema)) ||
		   SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name),
								 ObjectIdGetDatum(schema));
}

/* Nothing finds a companion or its indexes by name. */
static void
make_room(Oid relid, Oid schema)
{
	char *name = get_rel_name(relid);

	if (!is_taken(name, schema))
		return;
	for (int pass = 1; is_taken(name, schema) || is_taken(name, get_rel_namespace(relid));
		 pass++)
		name = makeObjectName(get_rel_name(relid), NULL, psprintf("%d", pass));
	RenameRelationInternal(relid, name, true, get_rel_relkind(relid) == RELKIND_INDEX);
	CommandCounterIncrement();
}

static void
follow_schema(const History *history, Oid relid)
{
	Oid schema = get_rel_namespace(history->relid);
	Relation table;
	ListCell *cell;

	if (get_rel_namespace(relid) == schema)
		return;
	if (scd2_is_remote(relid))
	{
		scd2_execute("ALTER TABLE %s SET SCHEMA %s", scd2_relation_sql(relid),
					 quote_identifier(get_namespace_name(schema)));
		return;
	}
	table = table_open(relid, AccessExclusiveLock);
	foreach(cell, lappend_oid(RelationGetIndexList(table), relid))
		make_room(lfirst_oid(cell), schema);
	AlterTableNamespaceInternal(table, get_rel_namespace(relid), schema,
								new_object_addresses());
	table_close(table, NoLock);
	CommandCounterIncrement();
}

/* A crash must not empty them alone. */
static void
follow_logging(const History *history, Oid relid)
{
	if (get_rel_persistence(relid) == RELPERSISTENCE_UNLOGGED &&
		get_rel_persistence(history->relid) == RELPERSISTENCE_PERMANENT)
		scd2_alter_companion(history, "ALTER TABLE", relid, "SET LOGGED");
}

/* Without a lock, since dropping a staging table holds one on the permits. */
static bool
has_row_security(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	result = ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;
	ReleaseSysCache(tuple);
	return result;
}

/* Without a policy, which leaves them to those whom the history's policies do not bind. */
static void
follow_row_security(const History *history, Oid relid)
{
	if (has_row_security(relid) != has_row_security(history->relid))
		scd2_alter_companion(history, "ALTER TABLE", relid,
							 has_row_security(relid) ? "DISABLE ROW LEVEL SECURITY"
													 : "ENABLE ROW LEVEL SECURITY");
}

/* No DDL can state this for a loose companion, so a restore loses it. */
static void
follow_drop(const History *history, Oid relid)
{
	SavedRole saved = scd2_enter_role(GetUserId());

	if (scd2_execute("SELECT FROM pg_depend WHERE (classid, objid, refclassid, refobjid) = (%u, %u, %u, %u)",
					 RelationRelationId, relid, RelationRelationId, history->relid) == 0)
		recordDependencyOn(&(ObjectAddress){RelationRelationId, relid},
						   &(ObjectAddress){RelationRelationId, history->relid},
						   DEPENDENCY_AUTO);
	scd2_leave_role(saved);
}

/* Brings one companion or link in line.  A new one gets the history's grants. */
void
scd2_follow_history(const History *history, Oid relid, bool is_new)
{
	if (scd2_is_detached_companion(relid))
		follow_drop(history, relid);
	scd2_follow_owner(history, relid);
	follow_schema(history, relid);
	if (!scd2_can_reach(relid, scd2_ddl_role(history)))
		return;
	follow_logging(history, relid);
	follow_row_security(history, relid);
	scd2_follow_grants(history, relid, is_new);
}

/* All of them, and the current views' owner.  The marker must be written next. */
void
scd2_gather_companions(const History *history)
{
	Oid former_owner = scd2_recorded_owner(history);
	ListCell *cell;

	if (OidIsValid(former_owner) && former_owner != history->owner)
	{
		foreach(cell, scd2_current_views(history->relid, former_owner))
		{
			if (scd2_owner_of(lfirst_oid(cell)) == former_owner)
				scd2_follow_owner(history, lfirst_oid(cell));
		}
	}
	foreach(cell, scd2_companion_tables(history))
		scd2_follow_history(history, lfirst_oid(cell), false);
}
