/*
 * current_views.c
 *	  Creates, refreshes and drops current views.  catalog/views.c finds them.
 *
 * A current view is created with security_invoker, so it checks the rights and row
 * security of whoever queries it.  Statements here run as the current role, and touch
 * only views that it owns.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

#define HISTORY_SUFFIX "_history"

typedef struct ViewName
{
	Oid schema;
	char *name;
} ViewName;

/*
 * Returns the statement that creates or replaces a current view.  Replacing a view
 * resets its options, so pass those that an existing view has.
 */
static char *
view_definition(const char *view, Oid relid, const char *options)
{
	return psprintf("CREATE OR REPLACE VIEW %s WITH (%s) AS SELECT * FROM %s " CURRENT_VIEW_ALIAS
					" WHERE " UNTIL_COLUMN " IS NULL%s",
					view, options, scd2_relation_sql(relid),
					scd2_has_control_column(relid, DELETED_COLUMN)
						? " AND " DELETED_COLUMN " IS NOT TRUE"
						: "");
}

static char *
view_options(Oid view)
{
	bool isnull;

	scd2_read_catalogs("SELECT coalesce(array_to_string(reloptions, ', '), 'security_invoker=false')"
					   " FROM pg_class WHERE oid = %u",
					   view);
	return TextDatumGetCString(scd2_result(0, &isnull));
}

/*
 * Gives a view the table's present column names, and any new columns.  They match by
 * position, since a column that the view shows cannot be dropped from the table.
 */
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

/*
 * Updates the current views after columns were renamed or added.  Takes
 * AccessExclusiveLock only on a view that has to change.
 */
void
scd2_refresh_current_views(Oid relid)
{
	ListCell *cell;

	foreach(cell, scd2_current_views(relid, GetUserId()))
		refresh_view(lfirst_oid(cell), relid);
}

/*
 * Locks and drops the current views, so that a column can change its type.  Returns what
 * scd2_restore_views needs.
 */
List *
scd2_drop_current_views(Oid relid)
{
	List *views = NIL;
	ListCell *cell;

	scd2_lock_current_views(relid);
	foreach(cell, scd2_current_views(relid, GetUserId()))
	{
		Oid view = lfirst_oid(cell);

		refresh_view(view, relid);
		views = lappend(views,
						scd2_drop_view(view, view_definition(scd2_relation_sql(view),
															 relid, view_options(view))));
	}
	return views;
}

/* As scd2_drop_current_views, for views that will come back without this column. */
List *
scd2_drop_current_views_without(Oid relid, const char *column)
{
	ListCell *cell;

	scd2_refresh_current_views(relid);
	foreach(cell, scd2_current_views(relid, GetUserId()))
		scd2_strip_column(lfirst_oid(cell), column);
	return scd2_drop_current_views(relid);
}

/*
 * Resolves the current_view setting; NULL stands for the default name.  The schema is
 * the history's unless the name has one.
 */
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
 * Grants SELECT on a security_invoker view to PUBLIC, but only if that cannot bypass
 * USAGE on its table's schema: both are in one schema, or PUBLIC has that right anyway.
 * Such a view checks the user's rights on the table, but not on the schema.
 */
void
scd2_share_view(Oid view, Oid table)
{
	if (get_rel_namespace(view) == get_rel_namespace(table) ||
		scd2_can_reach(table, ACL_ID_PUBLIC))
		scd2_execute("GRANT SELECT ON %s TO PUBLIC", scd2_relation_sql(view));
}

/*
 * Creates a current view, or refreshes the one of that name, and returns its OID.
 * "given_name" is NULL for the default.  Another relation of that name is an error.
 */
Oid
scd2_ensure_current_view(const History *history, const char *given_name)
{
	ViewName name = view_name(history->relid, given_name);
	Oid view = get_relname_relid(name.name, name.schema);
	char *sql =
		quote_qualified_identifier(get_namespace_name_or_temp(name.schema), name.name);

	if (OidIsValid(view))
	{
		if (!scd2_is_current_view(view, history->relid, GetUserId()))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
					errmsg("cannot create the current view of \"%s\": relation \"%s\" already exists",
						   history->name, name.name),
					errhint(
						"Choose another name for the view, or set current_view to '' for none."));
		refresh_view(view, history->relid);
		return view;
	}

	scd2_execute("%s", view_definition(sql, history->relid, "security_invoker=true"));
	view = get_relname_relid(name.name, name.schema);
	scd2_share_view(view, history->relid);

	/* Give it to the history's owner, who must be able to add columns to it. */
	scd2_align_owner(history, view);
	return view;
}

/*
 * Refreshes the current views, and creates the one that the settings ask for.  Drops
 * the one that the previous current_view setting named, if that is another and no view
 * depends on it.
 */
void
scd2_sync_current_view(const History *history, const char *previous_setting)
{
	const char *setting = history->settings.current_view;
	Oid view = InvalidOid;
	Oid previous;
	ViewName name;

	scd2_refresh_current_views(history->relid);
	if (setting == NULL || *setting != '\0')
		view = scd2_ensure_current_view(history, setting);
	if (previous_setting != NULL && *previous_setting == '\0')
		return;

	name = view_name(history->relid, previous_setting);
	previous = get_relname_relid(name.name, name.schema);
	if (!OidIsValid(previous) || previous == view ||
		!scd2_is_current_view(previous, history->relid, GetUserId()))
		return;
	if (scd2_dependent_views(previous) == NIL)
		scd2_execute("DROP VIEW %s", scd2_relation_sql(previous));
	else
		ereport(NOTICE,
				errmsg("keeping view \"%s\" because other views read it", name.name));
}
