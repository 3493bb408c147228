/*
 * saved_grants.c
 *	  Carries a view's grants over to the view that replaces it.
 *
 * Call these inside scd2_enter_role, as a role that has the view's owner's rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "ddl/ddl.h"

/* One right that one role has given another, on a view or on one of its columns. */
typedef struct SavedGrant
{
	Oid grantor;
	char *statement;
	char *may_grant; /* a condition: the grantor holds the grant option */
} SavedGrant;

/* Returns a view's grants, its owner's own rights included, for scd2_restore_grants. */
List *
scd2_save_grants(Oid view)
{
	List *grants = NIL;

	scd2_execute("SELECT grantor, format('GRANT %%s%%s ON %%s TO %%s%%s', privilege_type,"
				 "  ' (' || quote_ident(col) || ')', view,"
				 "  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,"
				 "  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END),"
				 " format('has_%%s_privilege(%%s::oid, %%L, %%s%%L)',"
				 "  CASE WHEN col IS NULL THEN 'table' ELSE 'column' END, grantor, view,"
				 "  quote_literal(col) || ', ', privilege_type || ' WITH GRANT OPTION')"
				 " FROM (SELECT NULL::text, coalesce(relacl, acldefault('r', relowner))"
				 "       FROM pg_class WHERE oid = %u UNION ALL"
				 "       SELECT attname, attacl FROM pg_attribute WHERE attrelid = %u) a (col, acl),"
				 " aclexplode(acl) WITH ORDINALITY, CAST(%s AS text) view"
				 " ORDER BY col NULLS FIRST, ordinality",
				 view, view, quote_literal_cstr(scd2_relation_sql(view)));

	for (uint64 i = 0; i < SPI_processed; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];
		TupleDesc desc = SPI_tuptable->tupdesc;
		SavedGrant *grant = palloc(sizeof(SavedGrant));
		bool isnull;

		*grant = (SavedGrant){DatumGetObjectId(SPI_getbinval(row, desc, 1, &isnull)),
							  SPI_getvalue(row, desc, 2), SPI_getvalue(row, desc, 3)};
		grants = lappend(grants, grant);
	}
	return grants;
}

/*
 * Revokes what default privileges have granted on a new view, and perhaps the owner's
 * rights.
 */
void
scd2_revoke_grants(Oid view, bool with_owner)
{
	ListCell *cell;

	scd2_execute("SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
				 " FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))"
				 " WHERE oid = %u%s",
				 view, with_owner ? "" : " AND grantee <> relowner");
	foreach(cell, scd2_result_texts())
		scd2_execute("REVOKE ALL ON %s FROM %s", scd2_relation_sql(view),
					 (char *) lfirst(cell));
}

/*
 * Gives a new view exactly the grants of the one that had its name and owner.  What
 * default privileges gave it is revoked.  Each grant is made by its former grantor, so
 * that the same REVOKE undoes it, or by the owner if that role no longer could make it.
 */
void
scd2_restore_grants(Oid view, List *grants)
{
	ListCell *cell;

	scd2_revoke_grants(view, true);
	foreach(cell, grants)
	{
		const SavedGrant *grant = lfirst(cell);
		bool by_grantor = grant->grantor != scd2_owner_of(view) &&
						  scd2_can_reach(view, grant->grantor) &&
						  scd2_execute("SELECT WHERE %s", grant->may_grant) > 0;

		scd2_execute_as(by_grantor ? grant->grantor : GetUserId(), "%s",
						grant->statement);
	}
}
