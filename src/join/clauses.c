/*
 * clauses.c
 *	  Recognizes an as-of join among a join's conditions.
 *
 * By now the planner has inlined scd2_asof and scd2_valid_at, so only their condition is
 * left.  The same condition written by hand is left to the server, unless its statement
 * calls one of them too.  A query that does not name scd2 thus gets the same plan whether
 * or not its connection has loaded the library.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "join/join.h"

#define VALID_AT_FUNCTION "scd2_valid_at"

/* A comparison of one end of a version's interval with a fact's instant. */
typedef struct Bound
{
	Node *end; /* NULL until one is found */
	Node *at;
} Bound;

typedef struct Matcher
{
	PlannerInfo *root;
	Relids relids[SIDES];
	List *parts[PART_JOIN_FILTER + 1];
	Bound from;
	Bound until;
	bool has_call; /* of scd2_valid_at, which has not been inlined */
} Matcher;

/* Has the planner inlined a function of this name?  If so, the plan depends on it. */
static bool
has_inlined(const PlannerInfo *root, const char *name)
{
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	bool found = false;

	for (int i = 0; i < functions->n_members; i++)
	{
		Oid function = ((Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple))->oid;
		uint32 hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
		ListCell *cell;

		foreach(cell, root->glob->invalItems)
			found |= lfirst_node(PlanInvalItem, cell)->cacheId == PROCOID &&
					 lfirst_node(PlanInvalItem, cell)->hashValue == hash;
	}
	ReleaseSysCacheList(functions);
	return found;
}

/* Can the expression be computed once for each row of this side? */
static bool
is_of_side(const Matcher *matcher, Node *expression, Side side)
{
	return bms_is_subset(pull_varnos(matcher->root, expression), matcher->relids[side]) &&
		   !contain_volatile_functions(expression);
}

static bool
take_equality(Matcher *matcher, const RestrictInfo *restriction)
{
	OpExpr *equality = (OpExpr *) restriction->clause;

	if (!restriction->can_join || !OidIsValid(restriction->hashjoinoperator) ||
		!op_strict(equality->opno))
		return false;
	if (!is_of_side(matcher, linitial(equality->args), SIDE_FACTS))
	{
		if (!OidIsValid(get_commutator(equality->opno)))
			return false;
		equality = copyObject(equality);
		CommuteOpExpr(equality);
	}

	if (!is_of_side(matcher, linitial(equality->args), SIDE_FACTS) ||
		!is_of_side(matcher, lsecond(equality->args), SIDE_VERSIONS))
		return false;
	for (Side side = 0; side < SIDES; side++)
		matcher->parts[side] =
			lappend(matcher->parts[side], list_nth(equality->args, side));
	matcher->parts[PART_EQUALITIES] = lappend(matcher->parts[PART_EQUALITIES], equality);
	return true;
}

static bool
is_bound(const Matcher *matcher, Bound bound)
{
	return is_of_side(matcher, bound.end, SIDE_VERSIONS) &&
		   is_of_side(matcher, bound.at, SIDE_FACTS);
}

/* Takes the clause as this bound, if it compares by this function and none was taken yet. */
static bool
take_bound(const Matcher *matcher, Node *clause, Oid function, Bound *bound)
{
	Bound found;

	if (bound->end != NULL || !is_opclause(clause) ||
		get_opcode(((OpExpr *) clause)->opno) != function)
		return false;
	found = (Bound){get_leftop(clause), get_rightop(clause)};
	if (is_bound(matcher, found))
		*bound = found;
	return bound->end != NULL;
}

/* Takes "until IS NULL OR until > at". */
static bool
take_until(Matcher *matcher, Node *clause)
{
	List *arms = is_orclause(clause) ? ((BoolExpr *) clause)->args : NIL;

	return list_length(arms) == 2 && IsA(linitial(arms), NullTest) &&
		   linitial_node(NullTest, arms)->nulltesttype == IS_NULL &&
		   is_opclause(lsecond(arms)) &&
		   equal(linitial_node(NullTest, arms)->arg, get_leftop(lsecond(arms))) &&
		   take_bound(matcher, lsecond(arms), F_TIMESTAMPTZ_GT, &matcher->until);
}

/* Takes a call of scd2_valid_at.  The planner leaves one whose arguments are costly. */
static bool
take_call(Matcher *matcher, Node *clause)
{
	const FuncExpr *call = (FuncExpr *) clause;
	Bound from;
	Bound until;

	if (matcher->from.end != NULL || matcher->until.end != NULL ||
		!is_funcclause(clause) || list_length(call->args) != 3 ||
		strcmp(get_func_name(call->funcid), VALID_AT_FUNCTION) != 0 ||
		!scd2_is_own_function(call->funcid))
		return false;
	from = (Bound){linitial(call->args), lthird(call->args)};
	until = (Bound){lsecond(call->args), from.at};
	if (!is_bound(matcher, from) || !is_bound(matcher, until))
		return false;
	matcher->from = from;
	matcher->until = until;
	matcher->has_call = true;
	return true;
}

static Cost
cost_of(PlannerInfo *root, Node *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, clause, root);
	return cost.per_tuple;
}

/* Inserts a condition in order of cost, which is how other joins test theirs. */
static List *
add_by_cost(PlannerInfo *root, List *conditions, Node *clause)
{
	int position = list_length(conditions);

	while (position > 0 &&
		   cost_of(root, list_nth(conditions, position - 1)) > cost_of(root, clause))
		position--;
	return list_insert_nth(conditions, position, clause);
}

/*
 * Sorts a join's RestrictInfos into "clauses".  False unless they make it an as-of join
 * of these two inputs, in a statement that asks for one.
 */
bool
scd2_match_asof_join(PlannerInfo *root, const RelOptInfo *join, const RelOptInfo *facts,
					 const RelOptInfo *versions, JoinType type, List *restrictions,
					 JoinClauses *clauses)
{
	Matcher matcher = {root, {facts->relids, versions->relids}};
	List **parts = matcher.parts;
	List *others = NIL;
	ListCell *cell;

	/* The bounds come first, since most joins have none and should cost nothing here. */
	*clauses = (JoinClauses){0};
	foreach(cell, restrictions)
	{
		RestrictInfo *restriction = lfirst(cell);
		Node *clause = (Node *) restriction->clause;

		if (IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(restriction, join->relids))
			clauses->filter = add_by_cost(root, clauses->filter, clause);
		else if (!take_bound(&matcher, clause, F_TIMESTAMPTZ_LE, &matcher.from) &&
				 !take_until(&matcher, clause) && !take_call(&matcher, clause))
			others = lappend(others, restriction);
	}
	if (matcher.from.end == NULL || matcher.until.end == NULL)
		return false;

	foreach(cell, others)
	{
		RestrictInfo *restriction = lfirst(cell);
		JoinPart part = is_of_side(&matcher, (Node *) restriction->clause, SIDE_FACTS)
							? PART_FACT_FILTER
							: PART_JOIN_FILTER;

		if (!take_equality(&matcher, restriction))
			parts[part] = add_by_cost(root, parts[part], (Node *) restriction->clause);
	}
	parts[PART_INTERVAL] = list_make2(matcher.from.end, matcher.until.end);
	parts[PART_INSTANTS] =
		list_append_unique(list_make1(matcher.from.at), matcher.until.at);
	for (size_t i = 0; i < lengthof(matcher.parts); i++)
		clauses->parts = lappend(clauses->parts, parts[i]);

	return parts[PART_EQUALITIES] != NIL &&
		   (matcher.has_call || has_inlined(root, "scd2_asof") ||
			has_inlined(root, VALID_AT_FUNCTION) ||
			has_inlined(root, "scd2_month_end_snapshot"));
}
