/*
 * inline.c
 *	  Makes scd2_asof and scd2_month_end_snapshot transparent to the planner.
 *
 * The planner inlines a SQL function, but no SQL body can name a table that its
 * argument's type picks.  So when the server parses a wrapper's body, a hook
 * puts the query for that table in its place.  The wrappers' support function
 * does nothing, but calling it loads this library just before then.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_param.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"

#include "read/read.h"

/* Starts the wrappers' bodies, so that every other query costs one comparison. */
#define BODY_TAG "/* scd2: inlined */"

PG_FUNCTION_INFO_V1(scd2_support);

static post_parse_analyze_hook_type previous_hook;

Datum
scd2_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

/* The call, if the query is SELECT * FROM _scd2_asof(...). */
static FuncExpr *
reader_call(const Query *query)
{
	RangeTblEntry *entry =
		list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;
	Node *call;

	if (query->commandType != CMD_SELECT || entry == NULL ||
		entry->rtekind != RTE_FUNCTION)
		return NULL;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	if (!IsA(call, FuncExpr) ||
		list_length(((FuncExpr *) call)->args) != ASOF_ARGUMENTS ||
		strcmp(get_func_name(((FuncExpr *) call)->funcid), ASOF_FUNCTION) != 0 ||
		get_func_namespace(((FuncExpr *) call)->funcid) != scd2_schema() ||
		!IsA(llast(((FuncExpr *) call)->args), Const))
		return NULL;
	return (FuncExpr *) call;
}

/* Resolves $n to the call's nth argument, a parameter of the wrapper or a constant. */
static Node *
call_argument(ParseState *state, ParamRef *reference)
{
	return copyObject(list_nth(state->p_ref_hook_state, reference->number - 1));
}

static void
replace_body(Query *query, const FuncExpr *call)
{
	ParseState *state = make_parsestate(NULL);

	state->p_sourcetext =
		scd2_asof_query(exprType(linitial(call->args)), exprType(lsecond(call->args)),
						DatumGetBool(llast_node(Const, call->args)->constvalue));
	state->p_paramref_hook = call_argument;
	state->p_ref_hook_state = call->args;
	*query =
		*transformTopLevelStmt(state, linitial_node(RawStmt,
													pg_parse_query(state->p_sourcetext)));
	free_parsestate(state);
}

static void
analyze_hook(ParseState *state, Query *query, JumbleState *jumble)
{
	FuncExpr *call;

	if (previous_hook != NULL)
		previous_hook(state, query, jumble);

	if (state->p_sourcetext != NULL &&
		strncmp(state->p_sourcetext, BODY_TAG, sizeof(BODY_TAG) - 1) == 0 &&
		(call = reader_call(query)) != NULL)
		replace_body(query, call);
}

void
scd2_install_inlining(void)
{
	previous_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = analyze_hook;
}
