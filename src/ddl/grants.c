/*
 * grants.c
 *	  Lets no role do more with a companion than with its history.
 *
 * Companions hold row data, and default privileges and grants on a whole schema apply
 * to them as to any table.  Backups need such grants, so a role keeps SELECT if it has
 * that on the history.  Like GRANT, this takes no lock on either table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/ddl.h"

static Acl *
acl_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool isnull;
	Datum value;
	Acl *acl;

	if (!HeapTupleIsValid(tuple))
		return make_empty_acl();
	value = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	acl = isnull ? make_empty_acl() : DatumGetAclPCopy(value);
	ReleaseSysCache(tuple);
	return acl;
}

/*
 * Returns the rights granted directly to a role by "grantor", or by anyone for
 * InvalidOid.  Rights through membership are left out, and callers may ask for only the
 * owner's grants, because the others can be lost without our event trigger firing.
 */
static AclMode
granted(const Acl *acl, Oid role, Oid grantor)
{
	AclMode rights = ACL_NO_RIGHTS;

	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		AclItem item = ACL_DAT(acl)[i];

		if (item.ai_grantee == role &&
			(!OidIsValid(grantor) || item.ai_grantor == grantor))
			rights |= ACLITEM_GET_PRIVS(item);
	}
	return rights;
}

static void
set_rights(const History *history, Oid relid, Oid role, AclMode rights)
{
	static const struct
	{
		AclMode right;
		const char *word;
	} words[] = {{ACL_SELECT, "SELECT"},
				 {ACL_INSERT, "INSERT"},
				 {ACL_UPDATE, "UPDATE"},
				 {ACL_DELETE, "DELETE"}};
	const char *name = role == ACL_ID_PUBLIC
						   ? "PUBLIC"
						   : quote_identifier(GetUserNameFromId(role, false));

	scd2_execute_as(scd2_ddl_role(history), "REVOKE ALL ON %s FROM %s CASCADE",
					scd2_relation_sql(relid), name);
	for (size_t i = 0; i < lengthof(words); i++)
	{
		if ((rights & words[i].right) != 0)
			scd2_execute_as(scd2_ddl_role(history), "GRANT %s ON %s TO %s", words[i].word,
							scd2_relation_sql(relid), name);
	}
}

/*
 * Adjusts the grants on a companion or link, as the DDL role.
 *
 * A role keeps only SELECT, and only if the history's owner has granted it that on the
 * history.  If is_new, all such roles are given SELECT.  A detached companion instead
 * always gets each role's WRITER_RIGHTS on the history, because it is written with the
 * caller's rights.  The suppressions get none, since they outlast an erasure.
 */
void
scd2_align_grants(const History *history, Oid relid, bool is_new)
{
	bool is_detached = scd2_is_detached_companion(relid);
	bool is_private =
		get_attnum(relid, scd2_companions[COMPANION_SUPPRESSIONS].first_column) == 1;
	Acl *model = is_private ? make_empty_acl() : acl_of(history->relid);
	Acl *both = aclconcat(model, acl_of(relid));

	for (int i = 0; i < ACL_NUM(both); i++)
	{
		Oid role = ACL_DAT(both)[i].ai_grantee;
		AclMode present = granted(acl_of(relid), role, InvalidOid);
		AclMode wanted = is_detached ? granted(model, role, InvalidOid) & WRITER_RIGHTS
									 : granted(model, role, history->owner) &
										   (is_new ? ACL_SELECT : present & ACL_SELECT);

		if (role != history->owner && present != wanted)
			set_rights(history, relid, role, wanted);
	}
}
