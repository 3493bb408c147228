/*
 * views.c
 *	  Current views: the open, undeleted versions of a history.
 *
 * A current view is known by the alias that it gives the history, so it can be
 * renamed, moved and restored without any record of it.  It checks the rights
 * and row security of whoever reads it, which makes it safe to grant to all.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/histories.h"

#define VIEW_ALIAS "scd2_current"
#define HISTORY_SUFFIX "_history"

PG_FUNCTION_INFO_V1(scd2_create_current_view);

typedef struct ViewName
{
	Oid schema;
	char *name;
} ViewName;

/* A view that this role does not own is not its to alter, whatever alias it uses. */
static bool
is_current_view(Oid candidate, Oid relid, Oid role)
{
	Relation view = try_relation_open(candidate, AccessShareLock);
	bool found = false;

	if (view == NULL)
		return false;
	if (view->rd_rel->relkind == RELKIND_VIEW &&
		object_ownercheck(RelationRelationId, candidate, role))
	{
		RangeTblEntry *entry = get_view_query(view)->rtable == NIL
								   ? NULL
								   : llast(get_view_query(view)->rtable);

		found = entry != NULL && entry->rtekind == RTE_RELATION &&
				entry->relid == relid && strcmp(entry->eref->aliasname, VIEW_ALIAS) == 0;
	}
	relation_close(view, AccessShareLock);
	return found;
}

/* The OIDs of the views and other relations whose rules read a relation. */
static List *
readers_of(Oid relid)
{
	RoleScope scope = scd2_enter_role(GetUserId());
	List *readers = scd2_read_oids(
		psprintf("SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid"
				 " WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass"
				 " AND d.refobjid = %u AND r.ev_class <> d.refobjid ORDER BY 1",
				 relid));

	scd2_leave_role(scope);
	return readers;
}

List *
scd2_current_views(Oid relid, Oid role)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, readers_of(relid))
	{
		if (is_current_view(lfirst_oid(cell), relid, role))
			views = lappend_oid(views, lfirst_oid(cell));
	}
	return views;
}

/* Before altering the table: a reader holds the view while it waits for the table. */
void
scd2_lock_current_views(Oid relid)
{
	ListCell *cell;

	foreach(cell, scd2_current_views(relid, GetUserId()))
		LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
}

/* Replacing a view resets its options, so those of the view at hand are repeated. */
static char *
view_definition(const char *view, Oid relid, const char *options)
{
	return psprintf("CREATE OR REPLACE VIEW %s WITH (%s) AS SELECT * FROM %s " VIEW_ALIAS
					" WHERE " UNTIL_COLUMN " IS NULL%s",
					view, options, scd2_relation_sql(relid),
					scd2_has_control_column(relid, DELETED_COLUMN)
						? " AND " DELETED_COLUMN " IS NOT TRUE"
						: "");
}

static char *
view_options(Oid view)
{
	RoleScope scope = scd2_enter_role(GetUserId());
	bool isnull;

	scd2_execute("SELECT coalesce(array_to_string(reloptions, ', '), 'security_invoker=false')"
				 " FROM pg_class WHERE oid = %u",
				 view);
	scd2_leave_role(scope);
	return TextDatumGetCString(scd2_result(0, &isnull));
}

/* Its columns are the first of the table's, since none that it shows can be dropped. */
static void
refresh_view(Oid view, Oid relid)
{
	List *shown = scd2_all_column_names(view);
	List *wanted = scd2_all_column_names(relid);

	scd2_rename_columns(scd2_relation_sql(view), shown, wanted);
	if (list_length(shown) < list_length(wanted))
		scd2_execute("%s",
					 view_definition(scd2_relation_sql(view), relid, view_options(view)));
}

void
scd2_refresh_current_views(Oid relid)
{
	ListCell *cell;

	foreach(cell, scd2_current_views(relid, GetUserId()))
		refresh_view(lfirst_oid(cell), relid);
}

/*
 * Drops the current views, so that a column can change its type.  Returns the
 * statements that bring them back, with owner, grants and comments.
 */
List *
scd2_drop_current_views(Oid relid)
{
	List *statements = NIL;
	ListCell *cell;

	scd2_lock_current_views(relid);
	foreach(cell, scd2_current_views(relid, GetUserId()))
	{
		Oid view = lfirst_oid(cell);
		char *name = scd2_relation_sql(view);
		RoleScope scope;

		refresh_view(view, relid);
		statements =
			lappend(statements, view_definition(name, relid, view_options(view)));

		scope = scd2_enter_role(GetUserId());
		scd2_execute(
			"WITH v AS (SELECT oid, relowner, relacl, %s AS name FROM pg_class WHERE oid = %u)"
			" SELECT format('ALTER VIEW %%s OWNER TO %%s', name, relowner::regrole) FROM v"
			" UNION ALL SELECT format('GRANT %%s%%s ON %%s TO %%s%%s', privilege_type, target, name,"
			"  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,"
			"  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)"
			" FROM v, LATERAL (SELECT '', relacl UNION ALL SELECT format(' (%%I)', attname), attacl"
			"  FROM pg_attribute WHERE attrelid = v.oid) a (target, acl), aclexplode(acl)"
			" UNION ALL SELECT format('COMMENT ON %%s IS %%L', coalesce('COLUMN ' || name || '.'"
			"  || quote_ident(attname), 'VIEW ' || name), description)"
			" FROM v JOIN pg_description ON objoid = v.oid AND classoid = 'pg_class'::regclass"
			" LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid",
			quote_literal_cstr(name), view);
		statements = list_concat(statements, scd2_result_texts());
		scd2_leave_role(scope);

		scd2_execute("DROP VIEW %s", name);
	}
	return statements;
}

/* A name without a schema, and the default for NULL, lie beside the history. */
static ViewName
view_name(Oid relid, const char *name)
{
	ViewName view = {get_rel_namespace(relid), NULL};

	if (name == NULL)
	{
		char *stem = get_rel_name(relid);
		int length = (int) strlen(stem) - (int) strlen(HISTORY_SUFFIX);

		if (length > 0 && strcmp(stem + length, HISTORY_SUFFIX) == 0)
			stem[length] = '\0';
		view.name = makeObjectName(stem, NULL, "current");
	}
	else
	{
		RangeVar *parsed = scd2_parse_relation_name(name, "the current view");

		if (parsed->schemaname != NULL)
			view.schema = RangeVarGetCreationNamespace(parsed);
		view.name = parsed->relname;
	}
	return view;
}

/*
 * A security_invoker view checks its reader's rights on the table, but not on the
 * table's schema.  Where that would close no door, all may select from it.
 */
void
scd2_share_view(Oid view, Oid table)
{
	if (get_rel_namespace(view) == get_rel_namespace(table) ||
		scd2_can_reach(table, ACL_ID_PUBLIC))
		scd2_execute("GRANT SELECT ON %s TO PUBLIC", scd2_relation_sql(view));
}

static Oid
ensure_view(const History *history, ViewName name)
{
	Oid view = get_relname_relid(name.name, name.schema);
	char *sql =
		quote_qualified_identifier(get_namespace_name_or_temp(name.schema), name.name);

	if (OidIsValid(view))
	{
		if (!is_current_view(view, history->relid, GetUserId()))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
					errmsg("cannot create the current view of \"%s\": relation \"%s\" already exists",
						   history->name, name.name),
					errhint(
						"Choose another name for the view, or pass current_view => '' to scd2_track for none."));
		refresh_view(view, history->relid);
		return view;
	}

	scd2_execute("%s", view_definition(sql, history->relid, "security_invoker=true"));
	view = get_relname_relid(name.name, name.schema);
	scd2_share_view(view, history->relid);

	/* The history's owner must be able to add columns to it. */
	scd2_follow_owner(history, view);
	return view;
}

/* Makes the view that the settings ask for, and retires the one they used to. */
void
scd2_sync_current_view(const History *history, const char *previous_setting)
{
	const char *setting = history->settings.current_view;
	Oid view = InvalidOid;
	Oid previous;
	ViewName name;

	scd2_refresh_current_views(history->relid);
	if (setting == NULL || *setting != '\0')
		view = ensure_view(history, view_name(history->relid, setting));
	if (previous_setting != NULL && *previous_setting == '\0')
		return;

	name = view_name(history->relid, previous_setting);
	previous = get_relname_relid(name.name, name.schema);
	if (!OidIsValid(previous) || previous == view ||
		!is_current_view(previous, history->relid, GetUserId()))
		return;
	if (readers_of(previous) == NIL)
		scd2_execute("DROP VIEW %s", scd2_relation_sql(previous));
	else
		ereport(NOTICE,
				errmsg("keeping view \"%s\" because other views read it", name.name));
}

Datum
scd2_create_current_view(PG_FUNCTION_ARGS)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	char *name = scd2_text_argument(fcinfo, 1);
	History *history;
	Oid view;

	scd2_require_owner(relid, "create its current view");
	scd2_lock_writers(relid);
	scd2_connect();

	history = scd2_describe_table(relid);
	scd2_require_validity(relid);
	if (name == NULL && scd2_read_marker(relid, &history->settings) &&
		history->settings.current_view != NULL && *history->settings.current_view != '\0')
		name = history->settings.current_view;
	view = ensure_view(history, view_name(relid, name));

	scd2_disconnect();
	PG_RETURN_OID(view);
}
