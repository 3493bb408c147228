/*
 * ddl.c
 *	  The event triggers that take the companions along with ALTER TABLE, GRANT and REVOKE.
 *
 * They lock no table but a history, and must not fail users' DDL.  What cannot be done
 * now is left to the next write.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "catalog/histories.h"

PG_FUNCTION_INFO_V1(scd2_follow_ddl);

static bool
has_command(const Node *statement, AlterTableType type)
{
	ListCell *cell;

	foreach(cell, IsA(statement, AlterTableStmt)
					  ? ((const AlterTableStmt *) statement)->cmds
					  : NIL)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == type)
			return true;
	}
	return false;
}

static bool
can_write_marker(const History *history)
{
	Oid keeper = scd2_keeper(history);

	return scd2_can_reach(history->relid, keeper) &&
		   pg_class_aclcheck(history->relid, keeper, ACL_TRIGGER) == ACLCHECK_OK &&
		   object_aclcheck(NamespaceRelationId, scd2_schema(), keeper, ACL_USAGE) ==
			   ACLCHECK_OK;
}

/* The marker must go on naming the companions' owner. */
static void
follow(Oid relid)
{
	History *history = scd2_describe_if_sound(relid);
	RoleScope scope;

	if (history == NULL || scd2_companion_tables(history) == NIL ||
		!(scd2_marker_is_current(history) || can_write_marker(history)))
		return;
	scd2_gather_companions(history);
	scope = scd2_enter_keeper(history);
	scd2_write_marker(history);
	scd2_leave_role(scope);
}

/*
 * REASSIGN OWNED, a role's rename and a restore without owners all leave the wrong name
 * in the marker, and this is the last chance to mend that.  The views will be altered
 * too, so they are locked first, as a reader does.
 */
static void
before_owner_changes(const AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);

	if (!scd2_looks_marked(relid) ||
		!object_ownercheck(RelationRelationId, relid, GetUserId()))
		return;
	scd2_lock_current_views(relid);
	LockRelationOid(relid, AccessExclusiveLock);
	follow(relid);
}

static void
after_alter(void)
{
	RoleScope scope = scd2_enter_role(GetUserId());
	List *tables = scd2_read_oids(
		"SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass");
	ListCell *cell;

	scd2_leave_role(scope);
	foreach(cell, tables)
	{
		if (scd2_looks_marked(lfirst_oid(cell)))
			follow(lfirst_oid(cell));
	}
}

/*
 * A grant on a named table exposes nothing, and so concerns only distributed companions.
 * Passing it on to others would collide with the grants of a parallel restore.
 */
static List *
granted_tables(const GrantStmt *grant)
{
	List *schemas = NIL;
	List *tables = NIL;
	ListCell *cell;

	if (grant->objtype != OBJECT_TABLE)
		return NIL;
	foreach(cell, grant->objects)
	{
		if (grant->targtype == ACL_TARGET_ALL_IN_SCHEMA)
			schemas = lappend_oid(schemas, LookupNamespaceNoError(strVal(lfirst(cell))));
		else if (!grant->is_grant ||
				 scd2_is_distributed(RangeVarGetRelid(lfirst(cell), NoLock, true)))
			tables = lappend_oid(tables, RangeVarGetRelid(lfirst(cell), NoLock, true));
	}
	foreach(cell, schemas != NIL ? scd2_marked_relations() : NIL)
	{
		if (list_member_oid(schemas, get_rel_namespace(lfirst_oid(cell))))
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	return tables;
}

/* Without the settings, which would take a lock. */
static void
after_grant(Oid relid)
{
	History history = {.relid = relid, .owner = scd2_owner_of(relid)};
	ListCell *cell;

	foreach(cell, scd2_looks_marked(relid) ? scd2_companion_tables(&history) : NIL)
	{
		if (scd2_can_reach(lfirst_oid(cell), scd2_keeper(&history)))
			scd2_follow_grants(&history, lfirst_oid(cell), false);
	}
}

Datum
scd2_follow_ddl(PG_FUNCTION_ARGS)
{
	const EventTriggerData *trigger = (EventTriggerData *) fcinfo->context;
	const Node *statement;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired by an event trigger",
					   "_scd2_follow_ddl"));
	statement = trigger->parsetree;

	scd2_connect();
	if (strcmp(trigger->event, "ddl_command_start") == 0)
	{
		if (has_command(statement, AT_ChangeOwner))
			before_owner_changes((const AlterTableStmt *) statement);
	}
	else if (IsA(statement, GrantStmt))
	{
		foreach(cell, granted_tables((const GrantStmt *) statement))
			after_grant(lfirst_oid(cell));
	}
	else if (IsA(statement, AlterObjectSchemaStmt) ||
			 has_command(statement, AT_ChangeOwner) ||
			 has_command(statement, AT_SetLogged) ||
			 has_command(statement, AT_EnableRowSecurity) ||
			 has_command(statement, AT_DisableRowSecurity))
		after_alter();
	scd2_disconnect();
	PG_RETURN_NULL();
}
