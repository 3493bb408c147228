/*
 * functions.c
 *	  The functions that a combined history's view calls.  Users' dumps name them.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "utils/timestamp.h"

#include "common/common.h"

/* The finalizer of SplitMix64, which maps 64 bits one to one. */
static uint64
scramble(uint64 bits)
{
	bits = (bits ^ (bits >> 30)) * UINT64CONST(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64CONST(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

/*
 * _scd2_cut_id(version_id, cut): the id of the part of a version that starts at "cut".
 * It is negative, unlike those that a history gives out.  Users store these ids, so
 * the formula must never change.
 */
SCD2_FUNCTION(scd2_cut_id, 2, 0)
{
	uint64 bits = scramble(scramble((uint64) PG_GETARG_INT64(0)) +
						   (uint64) PG_GETARG_TIMESTAMPTZ(1));

	PG_RETURN_INT64(-1 - (int64) (bits >> 1));
}

/* _scd2_may_hide_rows(relation): is row security enabled on it? */
SCD2_FUNCTION(scd2_may_hide_rows, 1, 0)
{
	PG_RETURN_BOOL(scd2_has_row_security(PG_GETARG_OID(0), true));
}

/* Its planner support function, which folds it and makes the plan depend on the table. */
SCD2_FUNCTION(scd2_may_hide_rows_support, 1, 0)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	const Const *relation;
	PlannerGlobal *plan;

	if (!IsA(request, SupportRequestSimplify) || request->root == NULL ||
		request->root->glob == NULL || request->fcall->args == NIL ||
		!IsA(linitial(request->fcall->args), Const))
		PG_RETURN_POINTER(NULL);
	relation = linitial(request->fcall->args);
	plan = request->root->glob;
	plan->relationOids = list_append_unique_oid(plan->relationOids,
												DatumGetObjectId(relation->constvalue));
	PG_RETURN_POINTER(
		makeBoolConst(scd2_has_row_security(DatumGetObjectId(relation->constvalue), true),
					  false));
}
