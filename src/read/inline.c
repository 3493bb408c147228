/*
 * inline.c
 *	  Makes readers such as scd2_asof transparent to the planner, and runs them
 *	  where they cannot be.
 *
 * Each is a SQL wrapper around a C function, whose query is written in terms of
 * that function's arguments.  The planner inlines a SQL function, but no SQL body
 * can name a table that its argument's type picks.  So when the planner parses a
 * wrapper's body, a hook puts the query in its place.  The planner calls the
 * wrappers' support function just before then, which also loads this library.
 */
#include "postgres.h"

#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"

#include "read/read.h"

/* Starts the wrappers' bodies, so that every other query costs one comparison. */
#define BODY_TAG "/* scd2: inlined */"

/* A statement is warned after so many calls, or a few that return so many rows. */
#define MANY_CALLS 100
#define FEW_CALLS 3
#define MANY_ROWS 100000

typedef char *(*QueryBuilder)(const FuncExpr *call);

/* A C function that a SQL wrapper calls, and that is replaced by its query. */
typedef struct InlinedReader
{
	const char *function;
	int arguments;
	int columns; /* ANY_COUNT if it returns the history's own rows */
	QueryBuilder build;
	int key; /* the position of an argument that picks one entity, or 0 */
} InlinedReader;

static const InlinedReader readers[] = {
	{"_scd2_asof", 6, ANY_COUNT, scd2_asof_query},
	{"_scd2_between", 5, ANY_COUNT, scd2_between_query},
	{"_scd2_changed_fields", 5, 6, scd2_changed_fields_query},
	{"_scd2_spans", 2, 4, scd2_spans_query},
	{"_scd2_diff", 5, 5, scd2_diff_query},
	{"_scd2_known", 7, ANY_COUNT, scd2_known_query, .key = 4},
	{"_scd2_snapshots", 7, 3, scd2_snapshots_query},
};

static post_parse_analyze_hook_type previous_hook;

/* The next wrapper's body is parsed to be inlined, not to be run. */
static bool is_inlining = false;

/* NULL if it is no call of a reader's C function. */
static const InlinedReader *
find_reader(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	for (size_t i = 0; node != NULL && IsA(node, FuncExpr) && i < lengthof(readers); i++)
	{
		if (list_length(call->args) == readers[i].arguments &&
			strcmp(get_func_name(call->funcid), readers[i].function) == 0 &&
			get_func_namespace(call->funcid) == scd2_schema())
			return &readers[i];
	}
	return NULL;
}

/*
 * Will the planner inline this call of a wrapper?  This repeats the planner's own
 * tests.  If it wrongly says yes, the result is still right, and only the warning of
 * count_call is lost.
 */
static bool
can_inline(const PlannerInfo *root, const FuncExpr *call)
{
	ListCell *cell;

	if (root == NULL || root->parse == NULL ||
		contain_volatile_functions((Node *) call->args) ||
		contain_subplans((Node *) call->args))
		return false;

	/* A remote table must be in the query before planning starts, to be planned as one. */
	if (scd2_reads_remote(get_typ_typrelid(exprType(linitial(call->args)))))
		return false;
	foreach(cell, root->parse->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);
		const Node *function =
			entry->rtekind == RTE_FUNCTION && list_length(entry->functions) == 1
				? linitial_node(RangeTblFunction, entry->functions)->funcexpr
				: NULL;

		if (function != NULL && !entry->funcordinality && IsA(function, FuncExpr) &&
			((const FuncExpr *) function)->funcid == call->funcid)
			return true;
	}
	return false;
}

/*
 * The planner support function of the SQL wrappers.  It simplifies nothing, but tells
 * analyze_hook whether the wrapper's body is about to be parsed for inlining.
 */
SCD2_FUNCTION(scd2_support, 1, 0)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
		is_inlining = can_inline(request->root, request->fcall);
	PG_RETURN_POINTER(NULL);
}

/* The same for the wrappers that read a trail, of which fewer calls may be inlined. */
SCD2_FUNCTION(scd2_known_support, 1, 0)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
		is_inlining = can_inline(request->root, request->fcall) &&
					  scd2_can_inline_known(request->fcall);
	PG_RETURN_POINTER(NULL);
}

/* Resolves $n to the call's nth argument, a parameter of the wrapper or a constant. */
static Node *
call_argument(ParseState *state, ParamRef *reference)
{
	return copyObject(list_nth(state->p_ref_hook_state, reference->number - 1));
}

/* Replaces SELECT * FROM a reader's C function with that reader's query. */
static void
replace_body(Query *query)
{
	RangeTblEntry *entry =
		list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;
	const InlinedReader *reader;
	ParseState *state;
	Node *call;

	if (query->commandType != CMD_SELECT || entry == NULL ||
		entry->rtekind != RTE_FUNCTION)
		return;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	if ((reader = find_reader(call)) == NULL)
		return;

	state = make_parsestate(NULL);
	state->p_sourcetext = reader->build((FuncExpr *) call);
	state->p_paramref_hook = call_argument;
	state->p_ref_hook_state = ((FuncExpr *) call)->args;
	*query =
		*transformTopLevelStmt(state, linitial_node(RawStmt,
													pg_parse_query(state->p_sourcetext)));
	free_parsestate(state);
}

static void
analyze_hook(ParseState *state, Query *query, JumbleState *jumble)
{
	if (previous_hook != NULL)
		previous_hook(state, query, jumble);

	if (is_inlining && state->p_sourcetext != NULL &&
		strncmp(state->p_sourcetext, BODY_TAG, sizeof(BODY_TAG) - 1) == 0)
	{
		is_inlining = false;
		replace_body(query);
	}
}

/* Installs the parser hook.  _PG_init calls this once. */
void
scd2_install_inlining(void)
{
	previous_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = analyze_hook;
}

/*
 * Warns once if a statement calls a reader that was not inlined many times.  The counts
 * are static, because each call of a wrapper has an executor of its own.
 */
static void
count_call(Oid row_type, int64 returned)
{
	static TimestampTz statement = 0;
	static int64 calls;
	static int64 rows;
	static bool is_warned;

	if (scd2_is_first_in_statement(&statement))
	{
		calls = rows = 0;
		is_warned = false;
	}
	calls++;
	rows += returned;
	if (is_warned || (calls < MANY_CALLS && (calls < FEW_CALLS || rows < MANY_ROWS)))
		return;

	is_warned = true;
	ereport(WARNING,
			errmsg("this statement reads all of history \"%s\" again and again",
				   get_rel_name(get_typ_typrelid(row_type))),
			errdetail(
				"The planner cannot see into a reader that has a sub-select or a volatile function among its arguments, is used WITH ORDINALITY, stands outside FROM, or reads a distributed table."),
			errhint(
				"Compute the argument as a column first, or join the history on scd2_valid_at()."),
			errhidecontext(true));
}

/*
 * The C function of each of "readers": runs its query as the caller, when its
 * wrapper has not been inlined.
 */
SCD2_FUNCTION(scd2_run_reader, ANY_COUNT, ANY_COUNT)
{
	const InlinedReader *reader = find_reader(fcinfo->flinfo->fn_expr);
	ParamListInfo params = makeParamList(PG_NARGS());

	if (reader == NULL ||
		(reader->columns == ANY_COUNT &&
		 get_fn_expr_rettype(fcinfo->flinfo) != get_fn_expr_argtype(fcinfo->flinfo, 0)))
		scd2_refuse_declaration(fcinfo);
	scd2_check_declaration(fcinfo, reader->arguments, reader->columns);
	for (int i = 0; i < PG_NARGS(); i++)
		params->params[i] =
			(ParamExternData){PG_GETARG_DATUM(i), PG_ARGISNULL(i), PARAM_FLAG_CONST,
							  get_fn_expr_argtype(fcinfo->flinfo, i)};

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	scd2_return_query(fcinfo, reader->build((FuncExpr *) fcinfo->flinfo->fn_expr),
					  params);
	if (reader->key == 0 || PG_ARGISNULL(reader->key))
		count_call(params->params[0].ptype,
				   tuplestore_tuple_count(
					   ((ReturnSetInfo *) fcinfo->resultinfo)->setResult));
	return (Datum) 0;
}
