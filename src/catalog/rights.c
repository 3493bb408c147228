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

#include "catalog/history.h"

/*
 * Raises an error unless the current role has the owner's rights.  "action" completes
 * the message "must be owner of ... to".
 */
void
scd2_require_owner(Oid relid, const char *action)
{
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of \"%s\" to %s", get_rel_name(relid), action),
				errhint("Make this call as its owner."));
}

/*
 * Does a role have USAGE on a relation's schema?  False if the relation has been
 * dropped.  This needs a check of its own, since a regclass given as a number bypasses
 * the one in name lookup.
 */
bool
scd2_can_reach(Oid relid, Oid role)
{
	Oid schema = get_rel_namespace(relid);

	return OidIsValid(schema) &&
		   object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE) == ACLCHECK_OK;
}

/*
 * Raises an error unless the current role has all of "rights" (ACL_SELECT or
 * WRITER_RIGHTS) on the whole table and USAGE on its schema, and is not subject to row
 * security.  Rights on some columns or rows are not enough, because part of the work is
 * done as the owner, and the companions hold data of every row.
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

/*
 * Returns the DDL role, which alters a history and its companions: the current role if
 * that has the owner's rights, else the owner.
 */
Oid
scd2_ddl_role(const History *history)
{
	return object_ownercheck(RelationRelationId, history->relid, GetUserId())
			   ? GetUserId()
			   : history->owner;
}

/* Acts as the DDL role, as by scd2_enter_role, until scd2_leave_role. */
SavedRole
scd2_enter_ddl_role(const History *history)
{
	return scd2_enter_role(scd2_ddl_role(history));
}

/*
 * Does a relation's owner have USAGE on its schema?  If not, statements run as the
 * owner cannot name it.
 */
bool
scd2_owner_can_reach(Oid relid)
{
	return scd2_can_reach(relid, scd2_owner_of(relid));
}
