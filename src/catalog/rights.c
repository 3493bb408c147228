/*
 * rights.c
 *	  Checks the caller's rights on a history, and picks the role that alters it.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/catalog.h"

void
scd2_require_owner(Oid relid, const char *action)
{
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of \"%s\" to %s", get_rel_name(relid), action),
				errhint("Make this call as its owner."));
}

/* A regclass can be given as a number, which passes by the rights on its schema. */
bool
scd2_can_reach(Oid relid, Oid role)
{
	Oid schema = get_rel_namespace(relid);

	return OidIsValid(schema) &&
		   object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE) == ACLCHECK_OK;
}

/*
 * Part of the work is done as the owner, and logs hold data of every row, so
 * rights on some columns or some rows are not enough.
 */
void
scd2_require_rights(Oid relid, AclMode rights)
{
	if (pg_class_aclmask(relid, GetUserId(), rights, ACLMASK_ALL) != rights ||
		!scd2_can_reach(relid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table \"%s\"", get_rel_name(relid)),
				errhint("This call takes %s on it.",
						rights == ACL_SELECT ? "SELECT"
											 : "SELECT, INSERT, UPDATE and DELETE"));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security hides rows of table \"%s\" from this role",
					   get_rel_name(relid)),
				errhint("Make this call as a role that is not subject to its policies."));
}

/* May a role see every row and column of a table?  False if it has been dropped. */
bool
scd2_may_read(Oid relid, Oid role)
{
	bool missing = false;

	return scd2_can_reach(relid, role) &&
		   pg_class_aclcheck_ext(relid, role, ACL_SELECT, &missing) == ACLCHECK_OK &&
		   check_enable_rls(relid, role, true) != RLS_ENABLED;
}

/* Who runs DDL for a history: the caller if that has the owner's rights, else the owner. */
Oid
scd2_ddl_role(const History *history)
{
	return object_ownercheck(RelationRelationId, history->relid, GetUserId())
			   ? GetUserId()
			   : history->owner;
}

SavedRole
scd2_enter_ddl_role(const History *history)
{
	return scd2_enter_role(scd2_ddl_role(history));
}

/* Statements name their tables, which takes rights on the schema. */
bool
scd2_owner_can_reach(Oid relid)
{
	return scd2_can_reach(relid, scd2_owner_of(relid));
}
