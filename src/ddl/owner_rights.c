/*
 * owner_rights.c
 *	  Lets a published view read its history with its owner's rights, where that is safe.
 *
 * A view on a table does so by itself.  But a security_invoker view, as an adopted history
 * is, checks the rights of whoever runs the query, even beneath a view that does not.  So
 * the published view gets a copy of that view's query, and reads the tables directly.
 *
 * An owner is exempt from its table's row security, and a published view would pass that
 * on to all who read it.  So the two are never allowed together.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "ddl/publishing.h"

typedef struct Expansion
{
	Oid history;
	List *views; /* those whose queries are being expanded, the innermost last */
} Expansion;

static Query *expanded_query(Oid view, Expansion *expansion);

static bool
is_invoker_view(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	bool result =
		relation->rd_rel->relkind == RELKIND_VIEW && RelationHasSecurityInvoker(relation);

	relation_close(relation, NoLock);
	return result;
}

/*
 * Raises an error if a security_invoker view lies beneath this relation.  A view with
 * its owner's rights is not expanded, so nothing beneath it can be.
 */
static void
require_no_invoker_below(Oid relid, const Expansion *expansion)
{
	ListCell *cell;

	/* A published view has passed this test, and only names its history. */
	if (scd2_is_published(relid))
		return;
	foreach(cell, scd2_lock_tables(relid))
	{
		if (is_invoker_view(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot publish history \"%s\"",
						   get_rel_name(expansion->history)),
					errdetail("It reads view \"%s\", which checks its reader's rights, through view \"%s\", which does not.",
							  get_rel_name(lfirst_oid(cell)), get_rel_name(relid)),
					errhint("Set security_invoker on view \"%s\" too.",
							get_rel_name(relid)));
	}
}

static void
expand_entry(RangeTblEntry *entry, Expansion *expansion)
{
	ListCell *cell;

	/* Before PostgreSQL 16, a view's query has two unused entries for the view itself. */
	if (entry->rtekind != RTE_RELATION ||
		(entry->relid == llast_oid(expansion->views) && !entry->inFromCl))
		return;
	if (!is_invoker_view(entry->relid))
	{
		require_no_invoker_below(entry->relid, expansion);
		return;
	}

	entry->subquery = expanded_query(entry->relid, expansion);
	entry->alias = makeAlias(entry->eref->aliasname, NIL);
	entry->eref->colnames = NIL;
	foreach(cell, scd2_all_column_names(entry->relid))
		entry->eref->colnames = lappend(entry->eref->colnames, makeString(lfirst(cell)));
	entry->rtekind = RTE_SUBQUERY;
	entry->relid = InvalidOid;
	entry->inh = false;
}

static bool
expand_views(Node *node, void *expansion)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		expand_entry((RangeTblEntry *) node, expansion);
		return false;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, expand_views, expansion,
								 QTW_EXAMINE_RTES_AFTER);
	return expression_tree_walker(node, expand_views, expansion);
}

/* A copy of a view's query, in which each security_invoker view is replaced by its own. */
static Query *
expanded_query(Oid view, Expansion *expansion)
{
	Relation relation = relation_open(view, AccessShareLock);
	Query *query = copyObject(get_view_query(relation));

	if (list_member_oid(expansion->views, view))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("view \"%s\" reads itself", RelationGetRelationName(relation)));

	/* The query does not know of columns that were renamed in the view. */
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
		list_nth_node(TargetEntry, query->targetList, i)->resname =
			pstrdup(NameStr(TupleDescAttr(RelationGetDescr(relation), i)->attname));
	relation_close(relation, NoLock);

	expansion->views = lappend_oid(expansion->views, view);
	(void) expand_views((Node *) query, expansion);
	expansion->views = list_delete_last(expansion->views);
	return query;
}

static void
require_publishable(Oid table, Oid history)
{
	scd2_refuse_remote(
		table, "publish",
		"Grant SELECT on the table, or copy the rows to share into a table of their own.");
	if (scd2_has_row_security(table, false))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot publish history \"%s\"", get_rel_name(history)),
				errdetail("Table \"%s\" has row security, which a published view would bypass.",
						  get_rel_name(table)),
				errhint("Grant SELECT on the table, and limit the role with a policy."));
}

/*
 * Returns the history as an item for the FROM clause of a published view, without an
 * alias.  Row security or a remote table anywhere beneath it is an error.  Takes
 * AccessShareLock on all that is there.  Call it inside scd2_enter_role.
 */
char *
scd2_owner_readable_sql(Oid history)
{
	Expansion expansion = {history};
	ListCell *cell;

	foreach(cell, scd2_lock_tables(history))
		require_publishable(lfirst_oid(cell), history);
	if (is_invoker_view(history))
		return psprintf("(%s)",
						pg_get_querydef(expanded_query(history, &expansion), false));
	require_no_invoker_below(history, &expansion);
	return scd2_relation_sql(history);
}

/*
 * Raises an error if the view's owner is exempt from the table's row security.  Any
 * other role's view obeys the policies, and must not be able to block the owner's DDL.
 */
static void
refuse_bypass(Oid view, Oid table)
{
	Oid owner = scd2_owner_of(view);

	if (object_ownercheck(RelationRelationId, table, owner) ||
		has_bypassrls_privilege(owner))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("published view \"%s\" would bypass the row security of table \"%s\"",
					   get_rel_name(view), get_rel_name(table)),
				errhint("Drop that view first."));
}

/*
 * After a relation was given row security or a new owner: raises an error if a published
 * view now bypasses row security.  The relation may be that view, or the table.
 */
void
scd2_check_row_security(Oid relid)
{
	ListCell *cell;

	foreach(cell, scd2_has_row_security(relid, false) ? scd2_published_above(relid) : NIL)
		refuse_bypass(lfirst_oid(cell), relid);
	foreach(cell, scd2_is_published(relid) ? scd2_lock_tables(relid) : NIL)
	{
		if (scd2_has_row_security(lfirst_oid(cell), false))
			refuse_bypass(relid, lfirst_oid(cell));
	}
}
