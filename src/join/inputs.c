/*
 * inputs.c
 *	  Moves the rows of one side of an as-of join between its plan, the node's scan tuple
 *	  and JoinRows.
 *
 * A JoinRow has only the columns that are read after it was made.  That leaves out a
 * version's interval, as a rule, which is half of a narrow row.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "join/join.h"

typedef struct Key
{
	ExprState *value;
	FmgrInfo hash;
	Oid collation;
} Key;

struct JoinInput
{
	Side side;
	PlanState *plan;
	ExprContext *context; /* the node's */
	Datum *values;		  /* this side's part of the scan tuple */
	bool *nulls;
	int ncolumns;

	Key *keys;
	int nkeys;
	ExprState *from; /* these two are NULL for the facts */
	ExprState *until;

	ColumnSet kept;			 /* positions in "values" */
	TupleTableSlot *packing; /* this and the next have those columns */
	TupleTableSlot *unpacking;
	JoinRow *row;
	Size row_capacity;
};

static void
prepare_keys(JoinInput *input, CustomScanState *node)
{
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	ListCell *cell;

	input->keys = palloc(sizeof(Key) * list_length(JOIN_PART(plan, PART_EQUALITIES)));
	foreach(cell, JOIN_PART(plan, PART_EQUALITIES))
	{
		const OpExpr *equality = lfirst(cell);
		Key *key = &input->keys[input->nkeys];
		Oid functions[SIDES];

		if (!get_op_hash_functions(equality->opno, &functions[SIDE_FACTS],
								   &functions[SIDE_VERSIONS]))
			elog(ERROR, "could not find hash function for hash operator %u",
				 equality->opno);
		fmgr_info(functions[input->side], &key->hash);
		key->collation = equality->inputcollid;
		key->value = ExecInitExpr(list_nth(JOIN_PART(plan, input->side), input->nkeys++),
								  &node->ss.ps);
	}
}

/* "offset" is the position of the side's first column in the scan tuple. */
static void
prepare_packing(JoinInput *input, CustomScanState *node, int offset)
{
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	EState *executor = node->ss.ps.state;
	Bitmapset *needed = NULL;
	TupleDesc desc;

	pull_varattnos((Node *) list_make2(plan->scan.plan.targetlist, plan->scan.plan.qual),
				   INDEX_VAR, &needed);
	for (JoinPart part = PART_EQUALITIES; part <= PART_JOIN_FILTER; part++)
	{
		if (part != PART_INTERVAL)
			pull_varattnos((Node *) JOIN_PART(plan, part), INDEX_VAR, &needed);
	}
	for (int c = 0; c < input->ncolumns; c++)
	{
		if (bms_is_member(offset + c + 1 - FirstLowInvalidHeapAttributeNumber, needed))
			scd2_add_member(&input->kept, c);
	}

	desc = CreateTemplateTupleDesc(input->kept.count);
	for (int i = 0; i < input->kept.count; i++)
		TupleDescCopyEntry(desc, (AttrNumber) (i + 1), ExecGetResultType(input->plan),
						   (AttrNumber) (input->kept.members[i] + 1));
	input->packing = ExecInitExtraTupleSlot(executor, desc, &TTSOpsVirtual);
	input->unpacking = ExecInitExtraTupleSlot(executor, desc, &TTSOpsMinimalTuple);
	input->row_capacity = BLCKSZ;
	input->row = palloc0(input->row_capacity);
}

/* Sets up one side of a node whose two plans have been started. */
JoinInput *
scd2_input_begin(CustomScanState *node, Side side)
{
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	JoinInput *input = palloc0(sizeof(JoinInput));
	int offset = side == SIDE_FACTS ? 0 : ExecGetResultType(outerPlanState(node))->natts;

	input->side = side;
	input->plan = side == SIDE_FACTS ? outerPlanState(node) : innerPlanState(node);
	input->context = node->ss.ps.ps_ExprContext;
	input->values = node->ss.ss_ScanTupleSlot->tts_values + offset;
	input->nulls = node->ss.ss_ScanTupleSlot->tts_isnull + offset;
	input->ncolumns = ExecGetResultType(input->plan)->natts;
	if (side == SIDE_VERSIONS)
	{
		input->from =
			ExecInitExpr(linitial(JOIN_PART(plan, PART_INTERVAL)), &node->ss.ps);
		input->until =
			ExecInitExpr(lsecond(JOIN_PART(plan, PART_INTERVAL)), &node->ss.ps);
	}
	prepare_keys(input, node);
	prepare_packing(input, node, offset);
	return input;
}

static bool
fetch(JoinInput *input)
{
	TupleTableSlot *slot = ExecProcNode(input->plan);

	if (TupIsNull(slot))
		return false;
	slot_getallattrs(slot);
	for (int c = 0; c < input->ncolumns; c++)
	{
		input->values[c] = slot->tts_values[c];
		input->nulls[c] = slot->tts_isnull[c];
	}
	ResetExprContext(input->context);
	return true;
}

/* False if a part of the key is null.  The hash is then that of the parts before it. */
static bool
hash_key(JoinInput *input, uint32 *hash)
{
	*hash = 0;
	for (Key *key = input->keys; key < input->keys + input->nkeys; key++)
	{
		bool isnull;
		Datum value = ExecEvalExpr(key->value, input->context, &isnull);

		if (isnull)
			return false;
		*hash = pg_rotate_left32(*hash, 1) ^
				DatumGetUInt32(FunctionCall1Coll(&key->hash, key->collation, value));
	}
	return true;
}

/* Puts the plan's next row into the scan tuple, and hashes its key.  False at the end. */
bool
scd2_input_fetch(JoinInput *input, uint32 *hash)
{
	MemoryContext caller;

	if (!fetch(input))
		return false;
	caller = MemoryContextSwitchTo(input->context->ecxt_per_tuple_memory);
	(void) hash_key(input, hash);
	MemoryContextSwitchTo(caller);
	return true;
}

/* False if the version is never in effect. */
static bool
read_interval(JoinInput *input)
{
	bool isnull;
	TimestampTz until;

	input->row->first =
		DatumGetTimestampTz(ExecEvalExpr(input->from, input->context, &isnull));
	if (isnull)
		return false;
	until = DatumGetTimestampTz(ExecEvalExpr(input->until, input->context, &isnull));
	if (!isnull && until == DT_NOBEGIN)
		return false;
	input->row->last = isnull ? DT_NOEND : until - 1;
	return true;
}

static void
pack(JoinInput *input)
{
	TupleTableSlot *slot = input->packing;
	TupleDesc desc = slot->tts_tupleDescriptor;
	MinimalTuple tuple;

	for (int i = 0; i < input->kept.count; i++)
	{
		slot->tts_values[i] = input->values[input->kept.members[i]];
		slot->tts_isnull[i] = input->nulls[input->kept.members[i]];
	}
	tuple = heap_form_minimal_tuple(desc, slot->tts_values, slot->tts_isnull, 0);
	input->row->size = sizeof(JoinRow) + tuple->t_len;
	if (input->row->size > input->row_capacity)
	{
		input->row_capacity = input->row->size;
		input->row = repalloc_huge(input->row, input->row_capacity);
	}
	memcpy(input->row + 1, tuple, tuple->t_len);
}

/*
 * The plan's next row, which is good until the next call; or NULL.  It passes over the
 * versions that no fact can match.
 */
const JoinRow *
scd2_input_next(JoinInput *input)
{
	while (fetch(input))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(input->context->ecxt_per_tuple_memory);
		bool has_key = hash_key(input, &input->row->hash);
		bool is_wanted = input->side == SIDE_FACTS || (has_key && read_interval(input));

		if (is_wanted)
			pack(input);
		MemoryContextSwitchTo(caller);
		if (is_wanted)
			return input->row;
	}
	return NULL;
}

/* Puts a row into the scan tuple, which borrows its values. */
void
scd2_input_restore(JoinInput *input, const JoinRow *row)
{
	TupleTableSlot *slot = input->unpacking;

	ExecStoreMinimalTuple(JOIN_ROW_TUPLE(unconstify(JoinRow *, row)), slot, false);
	slot_getallattrs(slot);
	for (int i = 0; i < input->kept.count; i++)
	{
		input->values[input->kept.members[i]] = slot->tts_values[i];
		input->nulls[input->kept.members[i]] = slot->tts_isnull[i];
	}
}

/* Makes the side's columns in the scan tuple null. */
void
scd2_input_pad(JoinInput *input)
{
	memset(input->nulls, true, sizeof(bool) * input->ncolumns);
}
