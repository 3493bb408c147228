/*
 * node.c
 *	  Runs an as-of join.
 *
 * It reads the versions into memory, and then looks each fact up.  If they outgrow the
 * memory of a hash table, it splits both sides and does the same for each slice.  The
 * versions of one key cannot be split, so as in a hash join they may exceed that memory.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "join/join.h"

typedef enum Step
{
	STEP_START,
	STEP_NEXT_SLICE,
	STEP_NEXT_FACT,
	STEP_NEXT_VERSION,
	STEP_DONE
} Step;

typedef struct AsofJoinState
{
	CustomScanState node;
	JoinType type;
	JoinInput *inputs[SIDES];
	ExprState *fact_filter;
	ExprState *condition; /* the rest that a match must meet, besides the interval */
	ExprState *started_by;
	ExprState *lasts_at;  /* NULL if it is the same */
	SharedSlices *shared; /* NULL unless processes share the join */

	Step step;
	Intervals *intervals;
	Slices *slices; /* NULL as long as the rows come straight from the plans */
	IntervalSearch search;
	bool is_matched; /* of the fact in hand */
	JoinUsage usage;
} AsofJoinState;

static void
begin_node(CustomScanState *node, EState *executor, int flags)
{
	AsofJoinState *state = (AsofJoinState *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	List *instants = JOIN_PART(plan, PART_INSTANTS);

	outerPlanState(node) = ExecInitNode(outerPlan(plan), executor, flags);
	innerPlanState(node) = ExecInitNode(innerPlan(plan), executor, flags);
	node->ss.ps.ps_ExprContext->ecxt_scantuple =
		ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);

	/* Always project: a trigger may modify the result, and the scan tuple is reused. */
	if (node->ss.ps.ps_ProjInfo == NULL)
		ExecAssignProjectionInfo(&node->ss.ps,
								 node->ss.ss_ScanTupleSlot->tts_tupleDescriptor);

	state->type = JOIN_TYPE(plan);
	state->fact_filter = ExecInitQual(JOIN_PART(plan, PART_FACT_FILTER), &node->ss.ps);
	for (Side side = 0; side < SIDES; side++)
		state->inputs[side] = scd2_input_begin(node, side);
	state->condition = ExecInitQual(list_concat_copy(JOIN_PART(plan, PART_EQUALITIES),
													 JOIN_PART(plan, PART_JOIN_FILTER)),
									&node->ss.ps);
	state->started_by = ExecInitExpr(linitial(instants), &node->ss.ps);
	if (list_length(instants) > 1)
		state->lasts_at = ExecInitExpr(lsecond(instants), &node->ss.ps);
	state->intervals = scd2_intervals_create();
}

/* About how much memory the versions that one process reads would take. */
static double
estimated_bytes(const CustomScanState *node)
{
	const Plan *versions = innerPlan(node->ss.ps.plan);

	return scd2_interval_bytes(versions->plan_rows, versions->plan_width);
}

static const JoinRow *
next_row(AsofJoinState *state, Side side, bool is_from_plan)
{
	return is_from_plan ? scd2_input_next(state->inputs[side])
						: scd2_slices_get(state->slices, side);
}

/*
 * Splits into new slices the versions that are in memory, and all rows that are still
 * unread in the plans or in the current slice.
 */
static void
split(AsofJoinState *state)
{
	bool is_from_plan = state->slices == NULL;
	const JoinRow *row = NULL;

	if (is_from_plan)
		state->slices = scd2_slices_begin(state->shared);
	if (!scd2_begin_split(state->slices, is_from_plan ? estimated_bytes(&state->node) : 0))
		return;
	while ((row = scd2_intervals_after(state->intervals, row)) != NULL)
		scd2_slices_put(state->slices, SIDE_VERSIONS, row);
	scd2_intervals_clear(state->intervals);

	while ((row = next_row(state, SIDE_VERSIONS, is_from_plan)) != NULL)
		scd2_slices_put(state->slices, SIDE_VERSIONS, row);
	while ((row = next_row(state, SIDE_FACTS, is_from_plan)) != NULL)
		scd2_slices_put(state->slices, SIDE_FACTS, row);
	scd2_end_split(state->slices);
}

static bool
keeps_unmatched(const AsofJoinState *state)
{
	return state->type == JOIN_LEFT || state->type == JOIN_ANTI;
}

/* Reads the versions of the plan or of the slice.  False if its facts are not to be read. */
static bool
read_versions(AsofJoinState *state)
{
	Intervals *intervals = state->intervals;
	Size memory = get_hash_memory_limit();
	bool fits = true;
	const JoinRow *version;

	scd2_intervals_clear(intervals);
	while (fits &&
		   (version = next_row(state, SIDE_VERSIONS, state->slices == NULL)) != NULL)
	{
		scd2_intervals_add(intervals, version);
		fits = scd2_intervals_size(intervals) <= memory ||
			   !scd2_intervals_can_split(intervals);
	}
	state->usage.peak_memory =
		Max(state->usage.peak_memory, scd2_intervals_size(intervals));
	if (!fits)
	{
		split(state);
		return false;
	}
	state->usage.slices++;
	scd2_intervals_seal(intervals);
	return scd2_intervals_size(intervals) > 0 || keeps_unmatched(state);
}

static Step
start(AsofJoinState *state)
{
	state->usage.slices = 0;
	if (state->shared != NULL)
		split(state);
	else if (read_versions(state))
		return STEP_NEXT_FACT;
	return STEP_NEXT_SLICE;
}

static Step
next_slice(AsofJoinState *state)
{
	if (state->slices == NULL || !scd2_next_slice(state->slices))
		return STEP_DONE;
	return read_versions(state) ? STEP_NEXT_FACT : STEP_NEXT_SLICE;
}

/*
 * Computes the fact's instant, and narrows the search to it.  As in a hash join, the
 * instant is not computed for a fact that cannot match anyway, and so raises no error.
 */
static void
search_time(AsofJoinState *state)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;
	bool isnull = true;
	Datum started_by =
		ExecQual(state->fact_filter, context)
			? ExecEvalExprSwitchContext(state->started_by, context, &isnull)
			: (Datum) 0;
	Datum lasts_at = started_by;

	if (isnull)
	{
		state->search.end = state->search.first;
		return;
	}

	/* A null lasts_at matches only open versions, whose "last" is DT_NOEND. */
	if (state->lasts_at != NULL)
		lasts_at = ExecEvalExprSwitchContext(state->lasts_at, context, &isnull);
	scd2_search_time(state->intervals, &state->search, DatumGetTimestampTz(started_by),
					 isnull ? DT_NOEND : DatumGetTimestampTz(lasts_at));
}

static Step
next_fact(AsofJoinState *state)
{
	const JoinRow *fact;
	uint32 hash;

	if (state->slices == NULL)
	{
		if (!scd2_input_fetch(state->inputs[SIDE_FACTS], &hash))
			return STEP_DONE;
	}
	else if ((fact = scd2_slices_get(state->slices, SIDE_FACTS)) == NULL)
		return STEP_NEXT_SLICE;
	else
	{
		scd2_input_restore(state->inputs[SIDE_FACTS], fact);
		hash = fact->hash;
	}

	state->is_matched = false;
	if (scd2_search_key(state->intervals, hash, &state->search))
		search_time(state);
	return STEP_NEXT_VERSION;
}

/* Puts the fact's next row into the scan tuple, and sets the step.  False if it has none. */
static bool
next_version(AsofJoinState *state)
{
	ExprContext *context = state->node.ss.ps.ps_ExprContext;
	const JoinRow *version;

	while ((version = scd2_search_next(&state->search)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		scd2_input_restore(state->inputs[SIDE_VERSIONS], version);
		if (!ExecQualAndReset(state->condition, context))
			continue;
		state->is_matched = true;
		if (state->type == JOIN_SEMI || state->type == JOIN_ANTI)
			state->step = STEP_NEXT_FACT;
		return state->type != JOIN_ANTI;
	}

	state->step = STEP_NEXT_FACT;
	if (state->is_matched || !keeps_unmatched(state))
		return false;
	scd2_input_pad(state->inputs[SIDE_VERSIONS]);
	return true;
}

/* Avoids ExecScan, which would skip the scan in an EvalPlanQual recheck. */
static TupleTableSlot *
execute_node(CustomScanState *node)
{
	AsofJoinState *state = (AsofJoinState *) node;
	PlanState *plan = &node->ss.ps;

	while (state->step != STEP_DONE)
	{
		if (state->step == STEP_START)
			state->step = start(state);
		else if (state->step == STEP_NEXT_SLICE)
			state->step = next_slice(state);
		else if (state->step == STEP_NEXT_FACT)
		{
			ResetExprContext(plan->ps_ExprContext);
			state->step = next_fact(state);
		}
		else if (next_version(state))
		{
			if (ExecQual(plan->qual, plan->ps_ExprContext))
				return ExecProject(plan->ps_ProjInfo);
			InstrCountFiltered1(node, 1);
		}
	}
	return NULL;
}

static void
close_slices(AsofJoinState *state)
{
	if (state->slices != NULL)
		scd2_slices_end(state->slices);
	state->slices = NULL;
}

static void
end_node(CustomScanState *node)
{
	close_slices((AsofJoinState *) node);
	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
}

static void
rescan_node(CustomScanState *node)
{
	AsofJoinState *state = (AsofJoinState *) node;

	close_slices(state);
	scd2_intervals_clear(state->intervals);
	state->step = STEP_START;
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
	if (innerPlanState(node)->chgParam == NULL)
		ExecReScan(innerPlanState(node));
}

static Size
estimate_shared(CustomScanState *node, ParallelContext *parallel)
{
	return scd2_shared_slices_size();
}

/* Without a segment there are no workers, and the leader's plans give all rows. */
static void
begin_shared(CustomScanState *node, ParallelContext *parallel, void *shared)
{
	int processes = parallel->nworkers + 1;

	if (parallel->seg == NULL)
		return;
	((AsofJoinState *) node)->shared = shared;
	scd2_share_slices(shared, parallel->seg, processes,
					  estimated_bytes(node) * processes);
}

static void
reset_shared(CustomScanState *node, ParallelContext *parallel, void *shared)
{
	close_slices((AsofJoinState *) node);
	if (parallel->seg != NULL)
		scd2_reset_shared_slices(shared);
}

static void
attach_shared(CustomScanState *node, shm_toc *toc, void *shared)
{
	((AsofJoinState *) node)->shared = shared;
	scd2_attach_slices(shared);
}

/*
 * Ends a shared join, since its files are about to be removed.  A join that is not
 * shared keeps its files, since a cursor may fetch more rows.
 */
static void
leave_shared(CustomScanState *node)
{
	AsofJoinState *state = (AsofJoinState *) node;

	if (state->shared == NULL)
		return;
	close_slices(state);
	state->shared = NULL;
	state->step = STEP_DONE;
}

static void
explain_node(CustomScanState *node, List *ancestors, struct ExplainState *explain)
{
	scd2_explain_asof_join(node, ((AsofJoinState *) node)->usage, ancestors, explain);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = ASOF_JOIN_NAME,
											  .BeginCustomScan = begin_node,
											  .ExecCustomScan = execute_node,
											  .EndCustomScan = end_node,
											  .ReScanCustomScan = rescan_node,
											  .EstimateDSMCustomScan = estimate_shared,
											  .InitializeDSMCustomScan = begin_shared,
											  .ReInitializeDSMCustomScan = reset_shared,
											  .InitializeWorkerCustomScan = attach_shared,
											  .ShutdownCustomScan = leave_shared,
											  .ExplainCustomScan = explain_node};
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(AsofJoinState), T_CustomScanState);

	node->methods = &methods;
	return (Node *) node;
}

const CustomScanMethods scd2_asof_plan_methods = {ASOF_JOIN_NAME, create_state};
