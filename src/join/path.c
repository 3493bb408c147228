/*
 * path.c
 *	  Offers the planner an as-of join, and says what it costs.
 *
 * It is priced as a hash join that tests one version for each fact, plus its sorting and
 * searching.  So the hash join still wins where entities have one version each, and a
 * nested loop where there are few facts.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/guc.h"
#include "utils/selfuncs.h"

#include "join/join.h"

/* The cost of one step of a sort or a search, which compares two integers. */
#define STEP_COST (0.25 * cpu_operator_cost)

/* What the paths of one join have in common. */
typedef struct Candidate
{
	PlannerInfo *root;
	RelOptInfo *join;
	JoinType type;
	JoinClauses clauses;
	double versions_per_key;
	double matches_per_fact;
} Candidate;

static bool is_enabled = true;
static set_join_pathlist_hook_type previous_hook;

static List *
part_of(const Candidate *candidate, JoinPart part)
{
	return list_nth(candidate->clauses.parts, part);
}

/* Adds what it costs to compute some expressions for so many rows. */
static void
charge(const Candidate *candidate, Path *path, List *expressions, double rows,
	   bool is_at_start)
{
	QualCost cost;

	cost_qual_eval(&cost, expressions, candidate->root);
	path->startup_cost += cost.startup + (is_at_start ? cost.per_tuple * rows : 0);
	path->total_cost += cost.startup + cost.per_tuple * rows;
}

/* The pages that a hash join would count for the rows of a path. */
static double
pages_of(const Path *path)
{
	Size width = MAXALIGN(path->pathtarget->width) + MAXALIGN(SizeofHeapTupleHeader);

	return ceil(path->rows * (double) width / BLCKSZ);
}

static void
set_costs(const Candidate *candidate, Path *path, const Path *facts, const Path *versions)
{
	double matches = Max(facts->rows * candidate->matches_per_fact, path->rows);
	Cost per_row =
		cpu_operator_cost * (list_length(part_of(candidate, PART_EQUALITIES)) + 1) +
		STEP_COST * log2(candidate->versions_per_key);
	Cost probing = facts->total_cost - facts->startup_cost + facts->rows * per_row;

	path->startup_cost = facts->startup_cost + versions->total_cost +
						 versions->rows * (cpu_tuple_cost + per_row);

	/* Both sides are written and read again, and the facts are written before any match. */
	if (path->parallel_aware ||
		scd2_interval_bytes(versions->rows, versions->pathtarget->width) >
			(double) get_hash_memory_limit())
	{
		Cost one_way = seq_page_cost * (pages_of(facts) + pages_of(versions));

		path->startup_cost += probing + one_way;
		probing = one_way;
	}
	path->total_cost = path->startup_cost + probing + matches * cpu_tuple_cost +
					   path->rows * path->pathtarget->cost.per_tuple;

	charge(candidate, path, part_of(candidate, PART_VERSION_KEYS), versions->rows, true);
	charge(candidate, path, part_of(candidate, PART_INTERVAL), versions->rows, true);
	charge(candidate, path, part_of(candidate, PART_FACT_KEYS), facts->rows, false);
	charge(candidate, path, part_of(candidate, PART_FACT_FILTER), facts->rows, false);
	charge(candidate, path, part_of(candidate, PART_INSTANTS), facts->rows, false);
	charge(candidate, path, part_of(candidate, PART_EQUALITIES), matches, false);
	charge(candidate, path, part_of(candidate, PART_JOIN_FILTER), matches, false);
	charge(candidate, path, candidate->clauses.filter, matches, false);
}

/* With "shares_versions", both inputs are partial. */
static Path *
make_path(const Candidate *candidate, Path *facts, Path *versions, bool shares_versions)
{
	RelOptInfo *join = candidate->join;
	CustomPath *custom = makeNode(CustomPath);
	Path *path = &custom->path;

	path->pathtype = T_CustomScan;
	path->parent = join;
	path->pathtarget = join->reltarget;
	path->parallel_aware = shares_versions;
	path->parallel_safe =
		join->consider_parallel && facts->parallel_safe && versions->parallel_safe;
	path->parallel_workers = facts->parallel_workers;
	path->rows = facts->parallel_workers == 0
					 ? join->rows
					 : clamp_row_est(join->rows * facts->rows / facts->parent->rows);
#if PG_VERSION_NUM >= 180000
	path->disabled_nodes = facts->disabled_nodes + versions->disabled_nodes;
#endif
	set_costs(candidate, path, facts, versions);

	custom->custom_paths = list_make2(facts, versions);
	custom->custom_private =
		list_make3(list_make1_int(candidate->type), candidate->clauses.parts,
				   candidate->clauses.filter);
	custom->methods = &scd2_asof_path_methods;
	return path;
}

static void
scale_rows(List *paths, double factor)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL)
			path->rows = clamp_row_est(path->rows * factor);
	}
}

/*
 * Estimates how many versions a fact meets, taking as many to be in effect at any time as
 * are open now.  The planner's own guess is a ninth of the key's versions, which would
 * have it plan and compile all that follows for far too many rows.  So that is lowered.
 */
static void
estimate_matches(Candidate *candidate, const RelOptInfo *facts,
				 const RelOptInfo *versions)
{
	RelOptInfo *join = candidate->join;
	NullTest *is_open = makeNode(NullTest);
	double rows;

	is_open->arg = lsecond(part_of(candidate, PART_INTERVAL));
	is_open->nulltesttype = IS_NULL;
	candidate->versions_per_key =
		Max(versions->rows / estimate_num_groups(candidate->root,
												 part_of(candidate, PART_VERSION_KEYS),
												 versions->rows, NULL, NULL),
			1);
	candidate->matches_per_fact =
		Max(candidate->versions_per_key *
				clause_selectivity(candidate->root, (Node *) is_open, 0, JOIN_INNER, NULL),
			1);

	rows = clamp_row_est(facts->rows * candidate->matches_per_fact);
	if (rows < join->rows)
	{
		scale_rows(join->pathlist, rows / join->rows);
		scale_rows(join->partial_pathlist, rows / join->rows);
		join->rows = rows;
	}
}

/* Each process reads some facts.  It reads all the versions, or else some of those too. */
static void
add_partial_paths(const Candidate *candidate, Path *facts, const RelOptInfo *versions)
{
	Path *all_versions = get_cheapest_parallel_safe_total_inner(versions->pathlist);

	if (all_versions != NULL)
		add_partial_path(candidate->join,
						 make_path(candidate, facts, all_versions, false));
	if (versions->partial_pathlist != NIL)
		add_partial_path(candidate->join,
						 make_path(candidate, facts, linitial(versions->partial_pathlist),
								   true));
}

static void
join_hook(PlannerInfo *root, RelOptInfo *join, RelOptInfo *facts, RelOptInfo *versions,
		  JoinType type, JoinPathExtraData *extra)
{
	Candidate candidate = {root, join, type};

	if (previous_hook != NULL)
		previous_hook(root, join, facts, versions, type, extra);
	if (!is_enabled || join->reloptkind != RELOPT_JOINREL ||
		(type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI &&
		 type != JOIN_ANTI) ||
		facts->cheapest_total_path->param_info != NULL ||
		versions->cheapest_total_path->param_info != NULL ||
		!bms_is_empty(join->lateral_relids) ||
		!scd2_match_asof_join(root, join, facts, versions, type, extra->restrictlist,
							  &candidate.clauses) ||
		!scd2_can_pass_columns(facts) || !scd2_can_pass_columns(versions))
		return;

	estimate_matches(&candidate, facts, versions);
	add_path(join, make_path(&candidate, facts->cheapest_total_path,
							 versions->cheapest_total_path, false));
	if (join->consider_parallel && facts->partial_pathlist != NIL)
		add_partial_paths(&candidate, linitial(facts->partial_pathlist), versions);
}

/*
 * The planner support function of scd2_valid_at.  It does nothing, but calling it
 * loads this library before the statement's joins are planned.
 */
SCD2_FUNCTION(scd2_valid_at_support, 1, 0)
{
	PG_RETURN_POINTER(NULL);
}

/* Installs the planner hook and its parameter.  _PG_init calls this once. */
void
scd2_install_asof_join(void)
{
	DefineCustomBoolVariable("scd2.enable_asof_join",
							 "Enables the planner's use of as-of joins.", NULL,
							 &is_enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
							 NULL);
	RegisterCustomScanMethods(&scd2_asof_plan_methods);
	previous_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = join_hook;
}
