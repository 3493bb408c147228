/*
 * rebuilt_views.c
 *	  Drops one of scd2's views and creates it again, with its owner, comments and grants.
 *
 * That is the only way in which a view can lose a column, or let one change its type.
 * The current role must have the rights of the view's owner.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

struct DroppedView
{
	Oid schema;
	char *name;
	List *statements; /* that create it again */
	List *grants;
};

/* One right that one role has given another, on a view or on one of its columns. */
typedef struct SavedGrant
{
	Oid grantor;
	char *statement;
	char *may_grant; /* a condition: the grantor holds the grant option */
} SavedGrant;

/* Returns a view's grants, its owner's own rights included, for restore_grants. */
static List *
save_grants(Oid view)
{
	List *grants = NIL;

	scd2_read_catalogs(
		"SELECT grantor, format('GRANT %%s%%s ON %%s TO %%s%%s', privilege_type,"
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
 * Revokes what default privileges have granted on a new view, and "with_owner" also the
 * owner's rights.  Call it inside scd2_enter_role.
 */
void
scd2_revoke_grants(Oid view, bool with_owner)
{
	ListCell *cell;

	scd2_read_catalogs("SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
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
static void
restore_grants(Oid view, List *grants)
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

/* Returns the statements that give a new view of this name the view's owner and comments. */
static List *
owner_and_comments(Oid view)
{
	scd2_read_catalogs(
		"WITH v AS (SELECT oid, relowner, %s AS name FROM pg_class WHERE oid = %u)"
		" SELECT format('ALTER VIEW %%s OWNER TO %%s', name, relowner::regrole) FROM v"
		" UNION ALL SELECT format('COMMENT ON %%s IS %%L', coalesce('COLUMN ' || name || '.'"
		"  || quote_ident(attname), 'VIEW ' || name), description)"
		" FROM v JOIN pg_description ON objoid = v.oid AND classoid = 'pg_class'::regclass"
		" LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid",
		quote_literal_cstr(scd2_relation_sql(view)), view);
	return scd2_result_texts();
}

/* Takes the grants and the comment off a column that a view is about to lose. */
void
scd2_strip_column(Oid view, const char *column)
{
	char *name = scd2_relation_sql(view);
	SavedRole saved = scd2_enter_role(GetUserId());
	ListCell *cell;

	scd2_read_catalogs(
		"SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
		" FROM pg_attribute, aclexplode(attacl) WHERE attrelid = %u AND attname = %s",
		view, quote_literal_cstr(column));
	foreach(cell, scd2_result_texts())
		scd2_execute("REVOKE ALL (%s) ON %s FROM %s CASCADE", quote_identifier(column),
					 name, (char *) lfirst(cell));
	scd2_execute("COMMENT ON COLUMN %s.%s IS NULL", name, quote_identifier(column));
	scd2_leave_role(saved);
}

/*
 * Drops a view, and returns what scd2_restore_views needs to create it again by the
 * statement "definition".  The caller holds AccessExclusiveLock on it.
 */
DroppedView *
scd2_drop_view(Oid view, char *definition)
{
	DroppedView *dropped = palloc(sizeof(DroppedView));
	SavedRole saved = scd2_enter_role(GetUserId());

	dropped->schema = get_rel_namespace(view);
	dropped->name = get_rel_name(view);
	dropped->statements = lcons(definition, owner_and_comments(view));
	dropped->grants = save_grants(view);
	scd2_leave_role(saved);

	scd2_execute("DROP VIEW %s", scd2_relation_sql(view));
	return dropped;
}

/* Creates each DroppedView of a list again.  Call it inside scd2_enter_role. */
void
scd2_restore_views(List *views)
{
	ListCell *cell;
	ListCell *statement;

	foreach(cell, views)
	{
		const DroppedView *view = lfirst(cell);

		foreach(statement, view->statements)
			scd2_execute("%s", (char *) lfirst(statement));
		restore_grants(get_relname_relid(view->name, view->schema), view->grants);
	}
}
