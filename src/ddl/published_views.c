/*
 * published_views.c
 *	  Creates, replaces and rebuilds published views.  catalog/published.c finds them.
 *
 * The WITH query that marks one also makes it read-only, since the server writes through
 * no view that has one.  A trigger would not do: a role that was granted ALL could
 * replace it, and then write with the owner's rights.
 *
 * Only scd2_publish adds a column.  Whatever else rebuilds a view takes its columns and
 * its condition from the view itself.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "ddl/publishing.h"

/* The statement that creates or replaces a view.  Call it inside scd2_enter_role. */
static char *
view_definition(const char *view, Oid history, List *columns, const char *condition)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "CREATE OR REPLACE VIEW %s WITH (security_barrier) AS WITH " PUBLISHED_MARK
					 " AS (SELECT '%u'::regclass AS history) SELECT",
					 view, history);
	foreach(cell, columns)
	{
		const PublishedColumn *column = lfirst(cell);

		appendStringInfo(&sql, "%s %s AS %s", foreach_current_index(cell) > 0 ? "," : "",
						 column->sql, quote_identifier(column->name));
	}
	appendStringInfo(&sql, " FROM %s " PUBLISHED_ALIAS, scd2_owner_readable_sql(history));
	if (condition != NULL)
		appendStringInfo(&sql, " WHERE %s", condition);
	return sql.data;
}

/* The same for an existing view as it stands, but with only these of its columns. */
static char *
present_definition(const PublishedView *view, List *columns)
{
	SavedRole saved = scd2_enter_role(GetUserId());
	List *context = deparse_context_for(PUBLISHED_ALIAS, view->history);
	char *definition;
	ListCell *cell;

	foreach(cell, columns)
	{
		PublishedColumn *column = lfirst(cell);

		column->sql = deparse_expression(column->expression, context, true, false);
	}
	definition =
		view_definition(scd2_relation_sql(view->relid), view->history, columns,
						view->condition != NULL
							? deparse_expression(view->condition, context, true, false)
							: NULL);
	scd2_leave_role(saved);
	return definition;
}

/*
 * Creates a published view for the history's owner, without any grant, and returns its
 * OID.  "columns" has a PublishedColumn for each, and "condition" may be NULL.  The name
 * must be free.  Call it inside scd2_enter_role.
 */
Oid
scd2_create_published(const History *history, const char *name, Oid schema, List *columns,
					  const char *condition)
{
	char *sql = quote_qualified_identifier(get_namespace_name_or_temp(schema), name);
	Oid view;

	scd2_execute("%s", view_definition(sql, history->relid, columns, condition));
	view = get_relname_relid(name, schema);
	scd2_revoke_grants(view, false);
	scd2_align_owner(history, view);
	return view;
}

static List *
names_of(List *columns)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, columns)
		names = lappend(names, ((PublishedColumn *) lfirst(cell))->name);
	return names;
}

static void
rename_column(Oid view, const char *from, const char *to)
{
	scd2_execute("ALTER VIEW %s RENAME %s TO %s", scd2_relation_sql(view),
				 quote_identifier(from), quote_identifier(to));
}

/*
 * Which of the "wanted" columns takes the place of one that the view has?  It is that of
 * the same name, or else one with a new name and the same contents.  NULL if none does.
 */
static PublishedColumn *
successor_of(const PublishedView *view, const PublishedColumn *column, List *wanted)
{
	int position = scd2_exact_name(column->name, names_of(wanted));
	List *present = names_of(view->columns);
	List *new = NIL;
	ListCell *cell;

	if (position != NAME_UNKNOWN)
		return list_nth(wanted, position);
	foreach(cell, wanted)
	{
		if (!scd2_has_name(((PublishedColumn *) lfirst(cell))->name, present))
			new = lappend(new, lfirst(cell));
	}
	return column->source != NULL
			   ? unconstify(PublishedColumn *,
							scd2_published_column(new, column->source, column->type))
			   : NULL;
}

/* Raises an error if other views keep this one from being dropped and made anew. */
static void
require_no_dependents(Oid view, const char *column)
{
	List *dependents = scd2_dependent_views(view);

	if (dependents != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot remove or retype column \"%s\" of published view \"%s\"",
					   column, get_rel_name(view)),
				errdetail("The view has to be made anew for that, and \"%s\" depends on it.",
						  get_rel_name(linitial_oid(dependents))),
				errhint(
					"Drop the views that depend on it, and create them again afterwards."));
}

/*
 * Gives a published view these columns and this condition, and keeps its grants.  Columns
 * that stay keep their places.  If one goes or changes its type, the view is made anew,
 * and so gets another OID.  The caller holds AccessExclusiveLock on it.  Call it inside
 * scd2_enter_role.
 */
void
scd2_replace_published(const PublishedView *view, List *columns, const char *condition)
{
	List *added = list_copy(columns);
	List *kept = NIL;
	const char *lost = NULL;
	char *definition;
	ListCell *cell;

	foreach(cell, view->columns)
	{
		const PublishedColumn *column = lfirst(cell);
		PublishedColumn *successor = successor_of(view, column, added);

		if (successor == NULL)
		{
			scd2_strip_column(view->relid, column->name);
			lost = column->name;
			continue;
		}
		if (strcmp(successor->name, column->name) != 0)
			rename_column(view->relid, column->name, successor->name);
		if (successor->type != column->type || successor->typmod != column->typmod)
			lost = column->name;
		added = list_delete_ptr(added, successor);
		kept = lappend(kept, successor);
	}

	definition = view_definition(scd2_relation_sql(view->relid), view->history,
								 list_concat(kept, added), condition);
	if (lost == NULL)
	{
		scd2_execute("%s", definition);
		return;
	}
	require_no_dependents(view->relid, lost);
	scd2_restore_views(list_make1(scd2_drop_view(view->relid, definition)));
}

/*
 * Renews the copies that published views have of a view's query, after it was replaced.
 * Takes AccessExclusiveLock on them.  Warns of those that the current role does not own.
 */
void
scd2_refresh_published_views(Oid view)
{
	ListCell *cell;

	/* No view has a copy of a published one. */
	if (scd2_is_published(view))
		return;
	foreach(cell, scd2_published_above(view))
	{
		Oid relid = lfirst_oid(cell);
		const PublishedView *published;

		if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		{
			ereport(WARNING,
					errmsg("published view \"%s\" may still read \"%s\" as it was defined before",
						   get_rel_name(relid), get_rel_name(view)),
					errhint("Have its owner call scd2_publish again."));
			continue;
		}

		/* Describe it again, since scd2_publish may have narrowed it meanwhile. */
		LockRelationOid(relid, AccessExclusiveLock);
		if ((published = scd2_describe_published(relid)) == NULL)
			continue;
		scd2_execute_as(GetUserId(), "%s",
						present_definition(published, published->columns));
	}
}

/*
 * Before an adopted or combined history gets a new owner: gives that role the present
 * owner's published views.  Afterwards they could not be told from anyone else's.
 */
void
scd2_hand_over_published(Oid history, Oid new_owner)
{
	Oid owner = scd2_owner_of(history);
	ListCell *cell;

	foreach(cell, scd2_published_views(history, owner))
	{
		Oid view = ((PublishedView *) lfirst(cell))->relid;

		if (scd2_owner_of(view) == owner)
			scd2_execute("ALTER VIEW %s OWNER TO %s", scd2_relation_sql(view),
						 quote_identifier(GetUserNameFromId(new_owner, false)));
	}
}

/*
 * Renames a column in the current role's published views, after it was renamed in the
 * history.  A view that has the new name already, as a house name, is left as it is.
 */
void
scd2_rename_published_column(Oid relid, const char *from, const char *to)
{
	ListCell *cell;

	foreach(cell, scd2_views_publishing(relid, to))
	{
		const PublishedView *view = lfirst(cell);

		if (strcmp(scd2_published_column(view->columns, to, InvalidOid)->name, from) ==
				0 &&
			get_attnum(view->relid, to) == InvalidAttrNumber)
			rename_column(view->relid, from, to);
	}
}

/*
 * Drops the current role's published views that show any of these columns, so that those
 * can change their types.  Returns what scd2_restore_views needs.  The caller has called
 * scd2_lock_current_views.
 */
List *
scd2_drop_published_views(const History *history, ColumnSet columns)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach_column(c, columns)
	{
		foreach(cell, scd2_views_publishing(history->relid, history->columns[c].name))
		{
			const PublishedView *view = lfirst(cell);

			dropped =
				lappend(dropped, scd2_drop_view(view->relid,
												present_definition(view, view->columns)));
		}
	}
	return dropped;
}

/*
 * The same for the views that show column "new", which is being folded into "old".  They
 * will come back without it.  One that hides "old" is an error, since it would either
 * lose the column or show values that it was not meant to.
 */
List *
scd2_drop_published_for_fold(Oid relid, const char *old, const char *new)
{
	List *dropped = NIL;
	ListCell *cell;

	foreach(cell, scd2_views_publishing(relid, new))
	{
		const PublishedView *view = lfirst(cell);
		const PublishedColumn *column =
			scd2_published_column(view->columns, new, InvalidOid);
		List *others = list_delete_ptr(list_copy(view->columns),
									   unconstify(PublishedColumn *, column));

		if (scd2_published_column(others, old, InvalidOid) == NULL)
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot fold columns \"%s\" and \"%s\" of history \"%s\"", old,
						   new, get_rel_name(relid)),
					errdetail("Published view \"%s\" shows the second, but hides the first.",
							  get_rel_name(view->relid)),
					errhint("Publish it again with both columns, or with neither."));
		require_no_dependents(view->relid, column->name);
		scd2_strip_column(view->relid, column->name);
		dropped = lappend(dropped,
						  scd2_drop_view(view->relid, present_definition(view, others)));
	}
	return dropped;
}
