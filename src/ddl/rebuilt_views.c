/*
 * rebuilt_views.c
 *	  Drops one of scd2's views and creates it again, with its owner, comments and grants.
 *
 * That is the only way in which a view can lose a column, or let one change its type.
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

/* Returns the statements that give a new view of this name the view's owner and comments. */
static List *
owner_and_comments(Oid view)
{
	scd2_execute(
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

	scd2_execute("SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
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
	dropped->grants = scd2_save_grants(view);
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
		scd2_restore_grants(get_relname_relid(view->name, view->schema), view->grants);
	}
}
