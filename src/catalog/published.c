/*
 * published.c
 *	  Recognizes and finds published views.
 *
 * All that is known of one is read from its query, which has this form:
 *
 *		WITH scd2_published AS (SELECT 'the history'::regclass)
 *		SELECT ... FROM the history h WHERE ...
 *
 * So it can be renamed, moved and restored without any record of it, and no right but
 * ownership can change what scd2 takes it for.  If the history is a security_invoker
 * view, FROM has that view's query in its place; see ddl/owner_rights.c.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/published.h"

/* Does a query do no more than choose rows and compute columns? */
static bool
is_simple(const Query *query)
{
	return !query->hasAggs && !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   !query->hasSubLinks && !query->hasForUpdate && query->setOperations == NULL &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->havingQual == NULL && query->distinctClause == NIL &&
		   query->sortClause == NIL && query->limitCount == NULL &&
		   query->limitOffset == NULL;
}

/* The history that a query's mark names, or InvalidOid if it has no mark. */
static Oid
marked_history(const Query *query)
{
	const CommonTableExpr *mark =
		list_length(query->cteList) == 1 ? linitial(query->cteList) : NULL;
	List *targets;
	const Const *name;

	if (mark == NULL || strcmp(mark->ctename, PUBLISHED_MARK) != 0)
		return InvalidOid;
	targets = castNode(Query, mark->ctequery)->targetList;
	name = targets != NIL ? (Const *) linitial_node(TargetEntry, targets)->expr : NULL;
	return name != NULL && IsA(name, Const) && name->consttype == REGCLASSOID
			   ? DatumGetObjectId(name->constvalue)
			   : InvalidOid;
}

/* The range table index of the history, or 0 if it is not all of the FROM clause. */
static int
history_index(const Query *query, Oid history)
{
	List *from = query->jointree->fromlist;
	const RangeTblEntry *entry;
	int index;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return 0;
	index = linitial_node(RangeTblRef, from)->rtindex;
	entry = rt_fetch(index, query->rtable);
	if (entry->rtekind == RTE_SUBQUERY)
		return get_rel_relkind(history) == RELKIND_VIEW ? index : 0;
	return entry->rtekind == RTE_RELATION && entry->relid == history && entry->inh &&
				   entry->tablesample == NULL
			   ? index
			   : 0;
}

/* A copy of an expression in which the history is the first range table entry. */
static Node *
on_history(const void *expression, int index)
{
	Node *copy = copyObjectImpl(expression);

	ChangeVarNodes(copy, index, 1, 0);
	return copy;
}

/* The first of the history's columns that an expression uses, or NULL. */
static char *
source_of(Node *expression, Oid history)
{
	List *used = pull_var_clause(expression, 0);

	return used != NIL ? get_attname(history, linitial_node(Var, used)->varattno, true)
					   : NULL;
}

/* Is this condition "_deleted IS NOT TRUE"? */
static bool
hides_only_tombstones(Node *condition, Oid history)
{
	const BooleanTest *test = (BooleanTest *) condition;

	return IsA(test, BooleanTest) && test->booltesttype == IS_NOT_TRUE &&
		   IsA(test->arg, Var) &&
		   scd2_same_text(source_of(condition, history), DELETED_COLUMN);
}

static PublishedView *
describe(Relation relation)
{
	const Query *query = get_view_query(relation);
	Oid history = marked_history(query);
	int index =
		OidIsValid(history) && is_simple(query) ? history_index(query, history) : 0;
	PublishedView *view;

	if (index == 0)
		return NULL;
	view = palloc0(sizeof(PublishedView));
	view->relid = RelationGetRelid(relation);
	view->history = history;
	view->condition = on_history(query->jointree->quals, index);
	view->has_past =
		view->condition == NULL || hides_only_tombstones(view->condition, history);

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		Node *expression =
			on_history(list_nth_node(TargetEntry, query->targetList, i)->expr, index);
		PublishedColumn *column = palloc(sizeof(PublishedColumn));

		*column = (PublishedColumn){.name = pstrdup(NameStr(attribute->attname)),
									.source = source_of(expression, history),
									.type = attribute->atttypid,
									.typmod = attribute->atttypmod,
									.expression = expression};
		view->columns = lappend(view->columns, column);
	}
	return view;
}

/*
 * Describes a published view.  Returns NULL for any other relation, or a dropped one.
 * Anyone can write such a view, so it tells nothing of its owner's rights.  Locks the
 * relation only while reading it.
 */
PublishedView *
scd2_describe_published(Oid relid)
{
	Relation relation = get_rel_relkind(relid) == RELKIND_VIEW
							? try_relation_open(relid, AccessShareLock)
							: NULL;
	PublishedView *view;

	if (relation == NULL)
		return NULL;
	view = describe(relation);
	relation_close(relation, AccessShareLock);
	return view;
}

/*
 * The first of these PublishedColumns that is made from the history's column "source" and
 * has this type, or any type for InvalidOid.  NULL if there is none.
 */
const PublishedColumn *
scd2_published_column(List *columns, const char *source, Oid type)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const PublishedColumn *column = lfirst(cell);

		if (scd2_same_text(column->source, source) &&
			(!OidIsValid(type) || column->type == type))
			return column;
	}
	return NULL;
}

/*
 * Returns a PublishedView for each of the history's on which "role" has the owner's
 * rights, in OID order and not locked.  Needs an SPI connection.
 */
List *
scd2_published_views(Oid relid, Oid role)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, scd2_dependent_views(relid))
	{
		PublishedView *view = scd2_describe_published(lfirst_oid(cell));

		if (view != NULL && view->history == relid &&
			object_ownercheck(RelationRelationId, view->relid, role))
			views = lappend(views, view);
	}
	return views;
}

/* As scd2_published_views for the current role, but only those that show this column. */
List *
scd2_views_publishing(Oid relid, const char *column)
{
	List *views = scd2_published_views(relid, GetUserId());
	ListCell *cell;

	foreach(cell, views)
	{
		const PublishedView *view = lfirst(cell);

		if (scd2_published_column(view->columns, column, InvalidOid) == NULL)
			views = foreach_delete_current(views, cell);
	}
	return views;
}

/* Does scd2_describe_published take this for a published view? */
bool
scd2_is_published(Oid relid)
{
	return scd2_describe_published(relid) != NULL;
}

/* As scd2_views_above, for published views, whoever owns them. */
List *
scd2_published_above(Oid relid)
{
	return scd2_views_above(relid, scd2_is_published);
}
