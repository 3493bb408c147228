/*
 * plan.c
 *	  Makes an as-of join's plan node of its path.
 *
 * The node's scan tuple has a fact's columns and then a version's, and all of its
 * expressions are computed on that.
 *
 * From PostgreSQL 16 on, a Var says which outer joins may have made it null.  So one
 * column is spelt differently in this join's conditions and in its result, whereas the
 * server finds a column of a scan tuple by one spelling only.  The result's spelling
 * is the one that the nodes above look for, so it is used throughout.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "join/join.h"

/*
 * Can a scan tuple name each column of this input?  It cannot name those that identify
 * the rows of a partitioned table that is being updated.
 */
bool
scd2_can_pass_columns(const RelOptInfo *input)
{
	ListCell *cell;

	foreach(cell, input->reltarget->exprs)
	{
		const Node *column = lfirst(cell);

		if (IsA(column, Var) ? ((const Var *) column)->varno == ROWID_VAR
							 : !IsA(column, PlaceHolderVar))
			return false;
	}
	return true;
}

static bool
is_same_column(const Node *a, const Node *b)
{
	if (IsA(a, Var) && IsA(b, Var))
		return ((const Var *) a)->varno == ((const Var *) b)->varno &&
			   ((const Var *) a)->varattno == ((const Var *) b)->varattno;
	return IsA(a, PlaceHolderVar) && IsA(b, PlaceHolderVar) &&
		   ((const PlaceHolderVar *) a)->phid == ((const PlaceHolderVar *) b)->phid;
}

/* Copies an expression, with each column spelt as in a target list that has it. */
static Node *
respell(Node *node, void *targets)
{
	ListCell *cell;

	if (node == NULL)
		return NULL;
	foreach(cell, (List *) targets)
	{
		Node *column = (Node *) lfirst_node(TargetEntry, cell)->expr;

		if (is_same_column(node, column))
			return copyObject(column);
	}
	return expression_tree_mutator(node, respell, targets);
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *join, CustomPath *path, List *targets,
		  List *clauses, List *inputs)
{
	CustomScan *node = makeNode(CustomScan);
	Plan *facts = list_nth(inputs, SIDE_FACTS);
	Plan *versions = list_nth(inputs, SIDE_VERSIONS);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, list_concat_copy(facts->targetlist, versions->targetlist))
	{
		Node *column = respell((Node *) lfirst_node(TargetEntry, cell)->expr, targets);

		columns =
			lappend(columns, makeTargetEntry((Expr *) column,
											 (AttrNumber) (list_length(columns) + 1),
											 NULL, false));
	}
	node->methods = &scd2_asof_plan_methods;
	node->custom_scan_tlist = columns;
	node->custom_private = linitial(path->custom_private);
	node->custom_exprs = (List *) respell(lsecond(path->custom_private), columns);
	node->scan.plan.qual = (List *) respell(lthird(path->custom_private), columns);
	node->scan.plan.targetlist = (List *) respell((Node *) targets, columns);
	node->scan.plan.lefttree = facts;
	node->scan.plan.righttree = versions;
	return &node->scan.plan;
}

const CustomPathMethods scd2_asof_path_methods = {ASOF_JOIN_NAME, plan_join};
