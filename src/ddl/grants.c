/*
 * grants.c
 *	  Lets no role do more with a companion than with its history.
 *
 * Companions hold row data, and default privileges and grants on a whole schema reach
 * them like any table.  Backups need those, so SELECT stays where the history has it.
 * Like GRANT, this takes no lock on either.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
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
 * To the role itself, by this grantor or, for InvalidOid, any.  Memberships, and the
 * grants of others than the owner, can go without a word to us.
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

	scd2_alter_companion(history, "REVOKE ALL ON", relid,
						 psprintf("FROM %s CASCADE", name));
	for (size_t i = 0; i < lengthof(words); i++)
	{
		if ((rights & words[i].right) != 0)
			scd2_alter_companion(history, psprintf("GRANT %s ON", words[i].word), relid,
								 psprintf("TO %s", name));
	}
}

/* A loose companion is written with its caller's rights, and so always gets them. */
void
scd2_follow_grants(const History *history, Oid relid, bool is_new)
{
	bool is_detached = scd2_is_detached_companion(relid);
	Acl *model = acl_of(history->relid);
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
