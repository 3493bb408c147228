/*
 * walker_path.c
 *	  Plans a walker's node in place of the window that a query has for it.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "utils/selfuncs.h"

#include "read/walkers.h"

/* What the node costs for each version, in operators. */
#define VERSION_COST 4

static create_upper_paths_hook_type previous_hook;

/*
 * The node's scan tuple has the columns of its input and then the walker's result.  A call
 * without arguments stands for that, since EXPLAIN cannot show a window function here.
 */
static Plan *
plan_walker(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *targets,
			List *clauses, List *inputs)
{
	const WindowFunc *call = linitial(path->custom_private);
	Expr *result = (Expr *) makeFuncExpr(call->winfnoid, call->wintype, NIL, InvalidOid,
										 InvalidOid, COERCE_EXPLICIT_CALL);
	Plan *input = linitial(inputs);
	CustomScan *node = makeNode(CustomScan);
	ListCell *cell;

	foreach(cell, targets)
	{
		if (IsA(lfirst_node(TargetEntry, cell)->expr, WindowFunc))
			lfirst_node(TargetEntry, cell)->expr = result;
	}
	node->methods = &scd2_walker_plan_methods;
	node->scan.plan.targetlist = targets;
	node->scan.plan.lefttree = input;
	node->custom_exprs = copyObject(call->args);
	node->custom_scan_tlist =
		lappend(copyObject(input->targetlist),
				makeTargetEntry(result, (AttrNumber) (list_length(input->targetlist) + 1),
								NULL, false));
	return &node->scan.plan;
}

static const CustomPathMethods path_methods = {"scd2 walk", plan_walker};

static Path *
walker_path(PlannerInfo *root, const WindowAggPath *window, const Walker *walker,
			WindowFunc *call)
{
	Path *input = window->subpath;
	List *key = get_sortgrouplist_exprs(window->winclause->partitionClause,
										root->processed_tlist);
	CustomPath *path = makeNode(CustomPath);

	path->path = window->path;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe = false;
	path->path.rows = clamp_row_est(
		walker->estimate(input->rows,
						 estimate_num_groups(root, key, input->rows, NULL, NULL)));
	path->path.startup_cost = input->startup_cost;
	path->path.total_cost =
		input->total_cost + input->rows * VERSION_COST * cpu_operator_cost;
	path->custom_paths = list_make1(input);
	path->custom_private = list_make1(call);
	path->methods = &path_methods;
	return &path->path;
}

/* The query's only window function, or NULL. */
static WindowFunc *
only_window_function(const PlannerInfo *root)
{
	const WindowFuncLists *found =
		find_window_functions((Node *) root->processed_tlist,
							  list_length(root->parse->windowClause));

	return found->maxWinRef == 1 && found->numWindowFuncs == 1
			   ? linitial(found->windowFuncs[1])
			   : NULL;
}

static void
upper_paths_hook(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				 RelOptInfo *output, void *extra)
{
	WindowFunc *call = stage == UPPERREL_WINDOW ? only_window_function(root) : NULL;
	const Walker *walker =
		call != NULL ? scd2_find_walker(call->winfnoid, call->args) : NULL;
	ListCell *cell;

	if (previous_hook != NULL)
		previous_hook(root, stage, input, output, extra);
	foreach(cell, walker != NULL ? output->pathlist : NIL)
	{
		if (IsA(lfirst(cell), WindowAggPath))
			lfirst(cell) = walker_path(root, lfirst(cell), walker, call);
	}
}

/* Installs the planner hook.  _PG_init calls this once. */
void
scd2_install_walkers(void)
{
	RegisterCustomScanMethods(&scd2_walker_plan_methods);
	previous_hook = create_upper_paths_hook;
	create_upper_paths_hook = upper_paths_hook;
}
