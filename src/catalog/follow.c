/*
 * follow.c
 *	  Keeps the companions with their history: its owner, schema, logging and readers.
 *
 * Left behind, they would go with the old schema or role, or show rows to those who
 * have lost the history.  So an event trigger moves them at once.  Event triggers can
 * be turned off, and so each write makes the same checks.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/histories.h"

PG_FUNCTION_INFO_V1(scd2_follow_ddl);

/* Gives one of scd2's own relations to the history's owner. */
void
scd2_follow_owner(const History *history, Oid relid)
{
	if (scd2_owner_of(relid) == history->owner)
		return;
	ATExecChangeOwner(relid, history->owner, true, AccessExclusiveLock);
	CommandCounterIncrement();
}

static void
follow_schema(const History *history, Oid relid)
{
	Oid schema = get_rel_namespace(history->relid);
	Relation table;

	if (get_rel_namespace(relid) == schema)
		return;
	table = table_open(relid, AccessExclusiveLock);
	AlterTableNamespaceInternal(table, get_rel_namespace(relid), schema,
								new_object_addresses());
	table_close(table, NoLock);
	CommandCounterIncrement();
}

static Acl *
acl_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool isnull;
	Datum value;
	Acl *acl;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	value = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	acl = isnull ? make_empty_acl() : DatumGetAclPCopy(value);
	ReleaseSysCache(tuple);
	return acl;
}

/* To the role itself, not through its memberships, which change without a word to us. */
static AclMode
granted(const Acl *acl, Oid role)
{
	AclMode rights = ACL_NO_RIGHTS;

	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		if (ACL_DAT(acl)[i].ai_grantee == role)
			rights |= ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]);
	}
	return rights;
}

static bool
sees_every_row(const History *history, Oid role)
{
	Relation table = table_open(history->relid, AccessShareLock);
	bool result = !table->rd_rel->relrowsecurity || has_bypassrls_privilege(role);

	table_close(table, NoLock);
	return result;
}

/* Runs a statement that has the table's name between its two parts. */
static void
alter(const History *history, const char *verb, Oid relid, const char *rest)
{
	RoleScope scope = scd2_enter_keeper(history);

	scd2_execute("%s %s %s", verb, scd2_relation_sql(relid), rest);
	scd2_leave_role(scope);
}

static void
set_rights(const History *history, Oid relid, Oid role, AclMode rights)
{
	const char *name = role == ACL_ID_PUBLIC
						   ? "PUBLIC"
						   : quote_identifier(GetUserNameFromId(role, false));

	alter(history, "REVOKE ALL ON", relid, psprintf("FROM %s CASCADE", name));
	if (rights != ACL_NO_RIGHTS)
		alter(history, "GRANT SELECT ON", relid, psprintf("TO %s", name));
}

/* Default privileges and grants on a whole schema reach a companion like any table. */
static void
follow_grants(const History *history, Oid relid)
{
	Acl *model = acl_of(history->relid);
	Acl *both = aclconcat(model, acl_of(relid));

	for (int i = 0; i < ACL_NUM(both); i++)
	{
		Oid role = ACL_DAT(both)[i].ai_grantee;
		AclMode wanted = sees_every_row(history, role) ? granted(model, role) & ACL_SELECT
													   : ACL_NO_RIGHTS;

		if (role != history->owner && granted(acl_of(relid), role) != wanted)
			set_rights(history, relid, role, wanted);
	}
}

/* A crash must empty both or neither. */
static void
follow_logging(const History *history, Oid relid)
{
	char persistence = get_rel_persistence(history->relid);

	if (get_rel_relkind(relid) == RELKIND_RELATION &&
		get_rel_relkind(history->relid) == RELKIND_RELATION &&
		get_rel_persistence(relid) != persistence)
		alter(history, "ALTER TABLE", relid,
			  persistence == RELPERSISTENCE_UNLOGGED ? "SET UNLOGGED" : "SET LOGGED");
}

/* Brings one companion or link in line. */
void
scd2_follow_history(const History *history, Oid relid)
{
	scd2_follow_owner(history, relid);
	if (!OidIsValid(
			get_relname_relid(get_rel_name(relid), get_rel_namespace(history->relid))))
		follow_schema(history, relid);
	if (!scd2_can_reach(relid, scd2_keeper(history)))
		return;
	follow_logging(history, relid);
	follow_grants(history, relid);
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
		scd2_follow_history(history, lfirst_oid(cell));
}

static bool
concerns_companions(const Node *statement)
{
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return IsA(statement, AlterObjectSchemaStmt);
	foreach(cell, ((const AlterTableStmt *) statement)->cmds)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if (type == AT_ChangeOwner || type == AT_SetLogged || type == AT_SetUnLogged ||
			type == AT_EnableRowSecurity)
			return true;
	}
	return false;
}

static List *
altered_tables(void)
{
	RoleScope scope = scd2_enter_role(GetUserId());
	List *tables = scd2_read_oids(
		"SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass");

	scd2_leave_role(scope);
	return tables;
}

/*
 * A grant on a named table shows nothing that it should not, so it can wait for the next
 * write.  Following it here would collide with the grants of a parallel restore.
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
		else if (!grant->is_grant)
			tables = lappend_oid(tables, RangeVarGetRelid(lfirst(cell), NoLock, true));
	}
	foreach(cell, schemas != NIL ? scd2_marked_relations() : NIL)
	{
		if (list_member_oid(schemas, get_rel_namespace(lfirst_oid(cell))))
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	return tables;
}

/* It must not fail users' DDL, so what the new owner cannot do is left for later. */
static void
follow(Oid relid)
{
	History *history = scd2_describe_if_sound(relid);
	RoleScope scope;

	if (history == NULL || scd2_companion_tables(history) == NIL)
		return;
	if (!scd2_can_reach(relid, scd2_keeper(history)) ||
		object_aclcheck(NamespaceRelationId, scd2_schema(), scd2_keeper(history),
						ACL_USAGE) != ACLCHECK_OK)
		return;

	scd2_gather_companions(history);
	scope = scd2_enter_keeper(history);
	scd2_write_marker(history);
	scd2_leave_role(scope);
}

/* _scd2_follow_ddl(), at the end of ALTER TABLE, GRANT and REVOKE.  It locks no other
 * tables. */
Datum
scd2_follow_ddl(PG_FUNCTION_ARGS)
{
	const Node *statement;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired by an event trigger",
					   "_scd2_follow_ddl"));
	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (!IsA(statement, GrantStmt) && !concerns_companions(statement))
		PG_RETURN_NULL();

	scd2_connect();
	foreach(cell, IsA(statement, GrantStmt)
					  ? granted_tables((const GrantStmt *) statement)
					  : altered_tables())
	{
		if (scd2_looks_marked(lfirst_oid(cell)))
			follow(lfirst_oid(cell));
	}
	scd2_disconnect();
	PG_RETURN_NULL();
}
