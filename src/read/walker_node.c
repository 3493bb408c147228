/*
 * walker_node.c
 *	  The plan node that takes ordered versions through a walker.  See walkers.h.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "read/walkers.h"

/* A column of the version's row that is not always null. */
typedef struct RowPart
{
	int position;
	ExprState *value;
} RowPart;

typedef struct WalkerState
{
	CustomScanState node; /* its scan tuple is the held row */
	const Walker *walker;
	FunctionCallInfo call; /* with the reader's arguments, as the walk was given them */
	List *arguments;	   /* an ExprState for each of those */
	ExprState *earlier;
	RowPart *parts;
	int nparts;

	Walk *walk; /* NULL until the first fetch */
	MemoryContext walk_context;
	MemoryContext held_context;
	bool has_begun; /* this scan */
	bool is_holding;

	/* The row that has been fetched, and its version. */
	ExprContext *row_context;
	TupleTableSlot *row;
	TupleTableSlot *version;
	bool is_first;
	bool is_pending; /* the walker has yet to take it */
	bool is_at_end;
} WalkerState;

/* Returns the walker that a call is for; NULL if none, or if its version is no ROW(). */
const Walker *
scd2_find_walker(Oid function, List *arguments)
{
	static const Walker *const walkers[] = {&scd2_change_walker, &scd2_span_walker};

	for (size_t i = 0; i < lengthof(walkers); i++)
	{
		const Walker *walker = walkers[i];

		if (list_length(arguments) ==
				walker->arguments + 1 + (walker->wants_earlier != NULL) &&
			IsA(list_nth(arguments, walker->arguments), RowExpr) &&
			strcmp(get_func_name(function), walker->function) == 0 &&
			get_func_namespace(function) == scd2_schema())
			return walker;
	}
	return NULL;
}

static Datum
refuse_call(FunctionCallInfo fcinfo)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("function \"%s\" is only for scd2's own queries",
				   get_func_name(fcinfo->flinfo->fn_oid)));
}

/* _scd2_changes.  A walker's function is called only in a query that the node cannot run. */
SCD2_FUNCTION(scd2_changes, 7, 0)
{
	return refuse_call(fcinfo);
}

/* _scd2_span_end, likewise. */
SCD2_FUNCTION(scd2_span_end, 3, 0)
{
	return refuse_call(fcinfo);
}

static void
prepare_version(WalkerState *state, const RowExpr *row)
{
	ListCell *cell;

	state->version =
		ExecInitExtraTupleSlot(state->node.ss.ps.state, ExecTypeFromExprList(row->args),
							   &TTSOpsVirtual);
	ExecStoreAllNullTuple(state->version);
	state->parts = palloc(sizeof(RowPart) * list_length(row->args));
	foreach(cell, row->args)
	{
		if (!IsA(lfirst(cell), Const) || !lfirst_node(Const, cell)->constisnull)
			state->parts[state->nparts++] =
				(RowPart){foreach_current_index(cell),
						  ExecInitExpr(lfirst(cell), &state->node.ss.ps)};
	}
}

static void
begin_node(CustomScanState *node, EState *estate, int flags)
{
	WalkerState *state = (WalkerState *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	FuncExpr *call = copyObject(
		castNode(FuncExpr, llast_node(TargetEntry, plan->custom_scan_tlist)->expr));
	FmgrInfo *function = palloc(sizeof(FmgrInfo));
	int count;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, flags);
	call->args = plan->custom_exprs;
	state->walker = scd2_find_walker(call->funcid, call->args);
	count = state->walker->arguments;

	fmgr_info(call->funcid, function);
	fmgr_info_set_expr((Node *) call, function);
	state->call = palloc0(SizeForFunctionCallInfo(count));
	InitFunctionCallInfoData(*state->call, function, (short) count, InvalidOid, NULL,
							 NULL);
	state->arguments =
		ExecInitExprList(list_truncate(list_copy(call->args), count), &node->ss.ps);
	prepare_version(state, list_nth_node(RowExpr, call->args, count));
	if (state->walker->wants_earlier != NULL)
		state->earlier = ExecInitExpr(llast(call->args), &node->ss.ps);

	state->walk_context = AllocSetContextCreate(CurrentMemoryContext, "scd2 walker",
												ALLOCSET_DEFAULT_SIZES);
	state->held_context = AllocSetContextCreate(CurrentMemoryContext, "scd2 held version",
												ALLOCSET_DEFAULT_SIZES);
	state->row =
		ExecInitExtraTupleSlot(estate, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
							   &TTSOpsVirtual);
	state->row_context = CreateExprContext(estate);
	state->row_context->ecxt_scantuple = state->row;
}

static bool
has_type(TupleDesc desc, int position, Oid type)
{
	return position < desc->natts &&
		   getBaseType(TupleDescAttr(desc, position)->atttypid) == type;
}

/* Raises an error unless a row has the walk's columns.  Anyone can call a walker. */
static void
require_version(const Walk *walk, TupleDesc desc)
{
	bool fits = has_type(desc, WALK_FROM, TIMESTAMPTZOID) &&
				has_type(desc, WALK_UNTIL, TIMESTAMPTZOID) &&
				has_type(desc, WALK_DELETED, BOOLOID) && desc->natts == walk->extra;
	ListCell *cell;

	foreach(cell, list_concat_copy(walk->key, walk->fields))
		fits &= has_type(desc, ((Field *) lfirst(cell))->position,
						 ((Field *) lfirst(cell))->type);
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the row is no version of history \"%s\"", walk->history->name));
}

/* Evaluates the reader's arguments, and begins a new walk if they have changed. */
static void
begin_scan(WalkerState *state)
{
	FunctionCallInfo call = state->call;
	NullableDatum given[MAX_WALKER_ARGUMENTS];
	int16 lengths[MAX_WALKER_ARGUMENTS];
	bool by_value[MAX_WALKER_ARGUMENTS];
	bool is_same = state->walk != NULL;
	int count = call->nargs;
	MemoryContext caller;

	/* Argument 0 is the history, whose value is never read. */
	ExecStoreAllNullTuple(state->row);
	for (int i = 1; i < count; i++)
	{
		get_typlenbyval(get_fn_expr_argtype(call->flinfo, i), &lengths[i], &by_value[i]);
		given[i].value = ExecEvalExprSwitchContext(list_nth(state->arguments, i),
												   state->row_context, &given[i].isnull);
		is_same = is_same && given[i].isnull == call->args[i].isnull &&
				  (given[i].isnull || datumIsEqual(given[i].value, call->args[i].value,
												   by_value[i], lengths[i]));
	}
	if (!is_same)
	{
		MemoryContextReset(state->walk_context);
		caller = MemoryContextSwitchTo(state->walk_context);
		for (int i = 1; i < count; i++)
			call->args[i] =
				(NullableDatum){given[i].isnull
									? 0
									: datumCopy(given[i].value, by_value[i], lengths[i]),
								given[i].isnull};
		state->walk = state->walker->begin(call);
		require_version(state->walk, state->version->tts_tupleDescriptor);
		MemoryContextSwitchTo(caller);
	}
	state->walk->entities = 0;
	state->has_begun = true;
}

/* Copies the pointers of a row's first columns. */
static void
borrow_row(TupleTableSlot *to, const TupleTableSlot *from, int count)
{
	memcpy(to->tts_values, from->tts_values, sizeof(Datum) * count);
	memcpy(to->tts_isnull, from->tts_isnull, sizeof(bool) * count);
}

static void
fetch(WalkerState *state)
{
	TupleTableSlot *input = ExecProcNode(outerPlanState(state));
	TupleTableSlot *version = state->version;
	MemoryContext caller;

	state->is_at_end = TupIsNull(input);
	state->is_pending = !state->is_at_end;
	if (state->is_at_end)
		return;
	slot_getallattrs(input);
	borrow_row(state->row, input, input->tts_nvalid);

	ResetExprContext(state->row_context);
	caller = MemoryContextSwitchTo(state->row_context->ecxt_per_tuple_memory);
	for (const RowPart *part = state->parts; part < state->parts + state->nparts; part++)
		version->tts_values[part->position] =
			ExecEvalExpr(part->value, state->row_context,
						 &version->tts_isnull[part->position]);
	state->is_first = scd2_walk_enters(state->walk, version);
	state->is_pending = state->is_first || !state->is_holding ||
						state->walker->absorbs == NULL ||
						!state->walker->absorbs(state->walk, version);
	MemoryContextSwitchTo(caller);
}

/* Gives the walker the version before the entity's first.  False if there is none. */
static bool
offer_earlier(WalkerState *state)
{
	bool isnull;
	Datum value = ExecEvalExprSwitchContext(state->earlier, state->row_context, &isnull);
	HeapTupleHeader record = isnull ? NULL : DatumGetHeapTupleHeader(value);
	TupleTableSlot *version;
	TupleDesc desc;

	if (record == NULL)
		return false;
	desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(record),
									   HeapTupleHeaderGetTypMod(record));
	require_version(state->walk, desc);
	version = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	ExecStoreHeapTupleDatum(PointerGetDatum(record), version);
	(void) state->walker->holds(state->walk, version, true);
	return true;
}

static void
offer(WalkerState *state)
{
	TupleTableSlot *held = state->node.ss.ss_ScanTupleSlot;
	MemoryContext caller = MemoryContextSwitchTo(state->held_context);

	MemoryContextReset(state->held_context);
	if (state->is_first && state->earlier != NULL &&
		state->walker->wants_earlier(state->walk, state->version))
		state->is_first = !offer_earlier(state);
	state->is_holding =
		state->walker->holds(state->walk, state->version, state->is_first);
	state->is_pending = false;
	MemoryContextSwitchTo(caller);
	if (!state->is_holding)
		return;

	borrow_row(ExecClearTuple(held), state->row, state->row->tts_nvalid);
	ExecMaterializeSlot(ExecStoreVirtualTuple(held));
}

/* Puts the result into the held row's last column.  False if there is none. */
static bool
release(WalkerState *state)
{
	TupleTableSlot *held = state->node.ss.ss_ScanTupleSlot;
	int last = held->tts_nvalid - 1;
	MemoryContext caller = MemoryContextSwitchTo(state->held_context);
	TimestampTz next = state->is_at_end || state->is_first
						   ? DT_NOEND
						   : scd2_walk_extent(state->version).from;

	held->tts_isnull[last] =
		!state->walker->result(state->walk, next, &held->tts_values[last]);
	state->is_holding = false;
	MemoryContextSwitchTo(caller);
	return !held->tts_isnull[last];
}

static TupleTableSlot *
next_result(WalkerState *state)
{
	if (!state->has_begun)
		begin_scan(state);
	for (;;)
	{
		if (!state->is_pending && !state->is_at_end)
			fetch(state);
		else if (state->is_holding)
		{
			if (release(state))
				return state->node.ss.ss_ScanTupleSlot;
		}
		else if (state->is_pending)
			offer(state);
		else
			return NULL;
	}
}

/* Avoids ExecScan, which would skip the scan in an EvalPlanQual recheck. */
static TupleTableSlot *
execute_node(CustomScanState *node)
{
	TupleTableSlot *held = next_result((WalkerState *) node);

	if (held == NULL || node->ss.ps.ps_ProjInfo == NULL)
		return held;
	ResetExprContext(node->ss.ps.ps_ExprContext);
	node->ss.ps.ps_ExprContext->ecxt_scantuple = held;
	return ExecProject(node->ss.ps.ps_ProjInfo);
}

static void
end_node(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
rescan_node(CustomScanState *node)
{
	WalkerState *state = (WalkerState *) node;

	state->has_begun = state->is_holding = state->is_pending = state->is_at_end = false;
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {"scd2 walk", begin_node, execute_node,
											  end_node, rescan_node};
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(WalkerState), T_CustomScanState);

	node->methods = &methods;
	return (Node *) node;
}

const CustomScanMethods scd2_walker_plan_methods = {"scd2 walk", create_state};
