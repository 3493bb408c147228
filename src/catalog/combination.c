/*
 * combination.c
 *	  Finds combined histories, and reads from a view's query what it combines.
 *
 * This is the inverse of combine/query.c.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/combination.h"

static List *
variables_in(const void *expression)
{
	return pull_var_clause(unconstify(void *, expression),
						   PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS);
}

/*
 * Follows a variable through subqueries, by the last variable of each expression, to a
 * column of *relid.  Returns its name, or NULL if it leads elsewhere.  An invalid *relid
 * is set to whichever relation it leads to.
 */
static char *
source_column(const Query *query, const Var *variable, Oid *relid)
{
	const RangeTblEntry *entry = rt_fetch(variable->varno, query->rtable);

	while (entry->rtekind == RTE_SUBQUERY)
	{
		const TargetEntry *target =
			get_tle_by_resno(entry->subquery->targetList, variable->varattno);
		List *variables = target != NULL && !entry->subquery->hasSubLinks
							  ? variables_in(target->expr)
							  : NIL;

		if (variables == NIL)
			return NULL;
		variable = llast(variables);
		entry = rt_fetch(variable->varno, entry->subquery->rtable);
	}
	if (entry->rtekind != RTE_RELATION || (OidIsValid(*relid) && *relid != entry->relid))
		return NULL;
	*relid = entry->relid;
	return get_attname(entry->relid, variable->varattno, true);
}

/* The range table entry of one side of a join, if it has this alias; else NULL. */
static const RangeTblEntry *
join_side(const Query *query, const Node *side, const char *alias)
{
	const RangeTblEntry *entry =
		IsA(side, RangeTblRef)
			? rt_fetch(((const RangeTblRef *) side)->rtindex, query->rtable)
			: NULL;

	return entry != NULL && strcmp(entry->eref->aliasname, alias) == 0 ? entry : NULL;
}

/*
 * Fills in Combination.other_key from the join's condition, which starts with one
 * "column of the history = key column" for each.  False if it has another form.
 */
static bool
read_match(Combination *combination, const Query *query, const JoinExpr *join)
{
	ListCell *cell;

	foreach(cell, make_ands_implicit((Expr *) join->quals))
	{
		List *variables = variables_in(lfirst(cell));
		const Var *key = list_length(variables) == 2 ? lsecond(variables) : NULL;

		if (key == NULL ||
			strncmp(get_rte_attribute_name(rt_fetch(key->varno, query->rtable),
										   key->varattno),
					OTHER_KEY_PREFIX, strlen(OTHER_KEY_PREFIX)) != 0)
			break;
		combination->other_key = lappend(combination->other_key,
										 source_column(query, key, &combination->other));
		if (source_column(query, linitial(variables), &combination->history) == NULL ||
			llast(combination->other_key) == NULL)
			return false;
	}
	return combination->other_key != NIL;
}

static bool
read_columns(Combination *combination, const Query *query, const JoinExpr *join,
			 List *names)
{
	ListCell *name;
	ListCell *cell;

	forboth(name, names, cell, query->targetList)
	{
		const Var *variable = (Var *) lfirst_node(TargetEntry, cell)->expr;
		CombinedColumn *column = palloc0(sizeof(CombinedColumn));

		column->name = lfirst(name);
		combination->columns = lappend(combination->columns, column);
		if (scd2_is_control_column(column->name))
			continue;
		if (!IsA(variable, Var))
			return false;
		column->is_other = variable->varno == ((RangeTblRef *) join->rarg)->rtindex;
		column->source =
			source_column(query, variable,
						  column->is_other ? &combination->other : &combination->history);
		if (column->source == NULL)
			return false;
	}
	return true;
}

static Combination *
read_query(const Query *query, Oid view)
{
	List *from = query->jointree->fromlist;
	const JoinExpr *join = list_length(from) == 1 ? linitial(from) : NULL;
	const RangeTblEntry *other;
	Combination *combination;

	if (join == NULL || !IsA(join, JoinExpr) || join->jointype != JOIN_LEFT ||
		query->hasSubLinks)
		return NULL;
	other = join_side(query, join->rarg, OTHER_ALIAS);
	if (other == NULL || join_side(query, join->larg, HISTORY_ALIAS) == NULL ||
		other->lateral != (query->jointree->quals != NULL))
		return NULL;

	combination = palloc0(sizeof(Combination));
	return read_match(combination, query, join) &&
				   read_columns(combination, query, join, scd2_all_column_names(view))
			   ? combination
			   : NULL;
}

/*
 * Describes a combined history.  Returns NULL for any other relation.  Anyone can write
 * such a view, so it tells nothing of rights.  Locks a view only while reading it.
 */
Combination *
scd2_find_combination(Oid relid)
{
	Relation view = get_rel_relkind(relid) == RELKIND_VIEW
						? try_relation_open(relid, AccessShareLock)
						: NULL;
	Combination *combination;

	if (view == NULL)
		return NULL;
	combination = read_query(copyObject(get_view_query(view)), relid);
	relation_close(view, AccessShareLock);
	return combination;
}

static bool
is_combined(Oid relid)
{
	return scd2_find_combination(relid) != NULL;
}

/* As scd2_views_above, for combined histories. */
List *
scd2_combined_views(Oid relid)
{
	return scd2_views_above(relid, is_combined);
}
