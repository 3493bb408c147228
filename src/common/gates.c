/*
 * gates.c
 *	  Runs a parallel query with a gate in each process, which may keep rows from the
 *	  leader.
 *
 * The query is planned as if passing a row to the leader cost nothing.  If a Gather
 * then comes out on top, a node for the gate is put just below it.  So the planner
 * decides what is safe in a worker, and the gate sees the query's finished rows, each
 * once.  A function in the query could not do this, since the planner might call it
 * before a view's joins.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "common/common.h"

#define NODE_NAME "scd2 gate"

struct GatedQuery
{
	const char *sql;
	PlannedStmt *statement;
};

typedef struct GateState
{
	CustomScanState node;
	Gate gate;
} GateState;

static GateMaker make_worker_gate;

static void
begin_node(CustomScanState *node, EState *executor, int flags)
{
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), executor, flags);

	/* The node hands on its input's slots, of whatever kind. */
	node->ss.ps.resultopsset = true;
	node->ss.ps.resultopsfixed = false;
	if (IsParallelWorker())
		((GateState *) node)->gate = make_worker_gate(plan->custom_private);
}

static TupleTableSlot *
execute_node(CustomScanState *node)
{
	Gate *gate = &((GateState *) node)->gate;
	MemoryContext scratch = node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory;

	for (;;)
	{
		TupleTableSlot *slot = ExecProcNode(outerPlanState(node));
		MemoryContext caller;
		bool is_kept;

		if (TupIsNull(slot))
			break;
		slot_getallattrs(slot);
		caller = MemoryContextSwitchTo(scratch);
		is_kept = gate->keeps(slot, gate->arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (!is_kept)
			return slot;
	}
	return NULL;
}

static void
end_node(CustomScanState *node)
{
	const Gate *gate = &((GateState *) node)->gate;

	if (gate->finish != NULL)
		gate->finish(gate->arg);
	ExecEndNode(outerPlanState(node));
}

static void
rescan_node(CustomScanState *node)
{
	elog(ERROR, "a gate cannot be scanned again");
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {NODE_NAME, begin_node, execute_node,
											  end_node, rescan_node};
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(GateState), T_CustomScanState);

	node->methods = &methods;
	return (Node *) node;
}

static const CustomScanMethods plan_methods = {NODE_NAME, create_state};

/* Says how a worker makes its gate.  Call it once, when the library is loaded. */
void
scd2_install_gates(GateMaker maker)
{
	make_worker_gate = maker;
	RegisterCustomScanMethods(&plan_methods);
}

/* Where a query selects one thing twice, a Gather takes both from its first place. */
static bool
is_same_column(const Plan *plan, AttrNumber a, AttrNumber b)
{
	Expr *first = list_nth_node(TargetEntry, plan->targetlist, a - 1)->expr;

	return a == b ||
		   (equal(first, list_nth_node(TargetEntry, plan->targetlist, b - 1)->expr) &&
			!contain_volatile_functions((Node *) first));
}

/* Does the plan only gather rows that several processes have finished? */
static bool
only_gathers(const Plan *plan)
{
	ListCell *cell;

	if (!IsA(plan, Gather) || ((const Gather *) plan)->single_copy ||
		list_length(plan->targetlist) != list_length(outerPlan(plan)->targetlist))
		return false;
	foreach(cell, plan->targetlist)
	{
		const TargetEntry *target = lfirst(cell);

		if (target->resjunk || !IsA(target->expr, Var) ||
			!is_same_column(outerPlan(plan), ((Var *) target->expr)->varattno,
							target->resno))
			return false;
	}
	return true;
}

/* Plans a query as the current role.  NULL unless workers would make its rows. */
GatedQuery *
scd2_plan_gated(const char *sql)
{
	List *queries =
		pg_analyze_and_rewrite_fixedparams(linitial_node(RawStmt, pg_parse_query(sql)),
										   sql, NULL, 0, NULL);
	GatedQuery *query = palloc(sizeof(GatedQuery));
	int level = NewGUCNestLevel();

	scd2_set_local("parallel_tuple_cost", "0");
	*query = (GatedQuery){sql, pg_plan_query(linitial_node(Query, queries), sql,
											 CURSOR_OPT_PARALLEL_OK, NULL)};
	scd2_unpin(level);
	return only_gathers(query->statement->planTree) ? query : NULL;
}

/* The planner's estimate of its rows. */
double
scd2_gated_rows(const GatedQuery *query)
{
	return query->statement->planTree->plan_rows;
}

/* The most workers that it can have.  Their ParallelWorkerNumbers are below this. */
int
scd2_gated_workers(const GatedQuery *query)
{
	return ((Gather *) query->statement->planTree)->num_workers;
}

/*
 * Builds the gate's node, to go below the Gather.  The planner has finished, so the
 * node's Vars are made as set_plan_references would leave them.
 */
static Plan *
plan_gate(const Plan *gather, List *task)
{
	CustomScan *node = makeNode(CustomScan);
	Plan *input = outerPlan(gather);
	ListCell *cell;

	foreach(cell, gather->targetlist)
		node->scan.plan.targetlist =
			lappend(node->scan.plan.targetlist,
					makeTargetEntry((Expr *) makeVarFromTargetEntry(INDEX_VAR,
																	lfirst(cell)),
									lfirst_node(TargetEntry, cell)->resno, NULL, false));
	node->custom_scan_tlist = gather->targetlist;
	node->custom_private = task;
	node->methods = &plan_methods;
	node->scan.plan.plan_node_id = gather->plan_node_id;
	node->scan.plan.parallel_safe = true;
	node->scan.plan.lefttree = input;
	return &node->scan.plan;
}

/*
 * Runs the query once, under the active snapshot.  The leader has this gate, and each
 * worker makes its own of "task", a list of nodes.  The rows that no gate keeps go to the
 * callback, as for scd2_for_each_row.  All gates have finished when this returns.
 */
void
scd2_run_gated(GatedQuery *query, List *task, Gate gate, RowCallback callback, void *arg)
{
	Plan *gather = query->statement->planTree;
	QueryDesc *run;

	gather->lefttree = plan_gate(gather, task);
	run =
		CreateQueryDesc(query->statement, query->sql, GetActiveSnapshot(),
						InvalidSnapshot, scd2_row_receiver(callback, arg), NULL, NULL, 0);
	ExecutorStart(run, EXEC_FLAG_SKIP_TRIGGERS);
	((GateState *) outerPlanState(run->planstate))->gate = gate;
	ExecutorRun(run, ForwardScanDirection, 0);
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
}
