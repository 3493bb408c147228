/*
 * explain.c
 *	  Shows an as-of join in EXPLAIN.
 */
#include "postgres.h"

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "join/join.h"

/* Adds the join's kind and conditions, and under ANALYZE what the leader has used. */
void
scd2_explain_asof_join(CustomScanState *node, JoinUsage usage, List *ancestors,
					   ExplainState *explain)
{
	static const char *const types[] =
		{[JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left", [JOIN_SEMI] = "Semi", [JOIN_ANTI] = "Anti"};
	static const char *const labels[] = {[PART_EQUALITIES] = "Key Cond",
										 [PART_INTERVAL] = "Interval",
										 [PART_INSTANTS] = "As Of",
										 [PART_FACT_FILTER] = "Outer Filter",
										 [PART_JOIN_FILTER] = "Join Filter"};
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	List *context =
		set_deparse_context_plan(explain->deparse_cxt, &plan->scan.plan, ancestors);

	ExplainPropertyText("Join Type", types[JOIN_TYPE(plan)], explain);
	for (JoinPart part = PART_EQUALITIES; part <= PART_JOIN_FILTER; part++)
	{
		Node *shown = (Node *) JOIN_PART(plan, part);

		if (shown == NULL)
			continue;
		if (part != PART_INTERVAL && part != PART_INSTANTS)
			shown = (Node *) make_ands_explicit((List *) shown);
		ExplainPropertyText(labels[part], deparse_expression(shown, context, true, false),
							explain);
	}
	if (explain->analyze && usage.slices > 0)
	{
		ExplainPropertyInteger("Batches", NULL, usage.slices, explain);
		ExplainPropertyInteger("Peak Memory Usage", "kB",
							   (int64) (usage.peak_memory + 1023) / 1024, explain);
	}
}
