/*
 * join.h
 *	  The as-of join: a plan node that finds each fact's versions by binary search.
 *
 * It stands for a join on equal keys and on the condition of scd2_valid_at,
 *
 *		from <= at AND (until IS NULL OR until > at)
 *
 * The side with "at" is called the facts, and the other the versions.  Nothing is
 * assumed of either: versions may overlap, and need not be a history's.
 *
 * clauses.c recognizes such a join, path.c offers it to the planner, and plan.c makes the
 * node.  node.c runs it, with the versions in intervals.c.  If they do not fit in memory,
 * or processes share the work, slices.c first splits both sides by their hashes.
 */
#ifndef SCD2_JOIN_H
#define SCD2_JOIN_H

#include "access/htup_details.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"
#include "storage/dsm.h"

#include "common/common.h"

#define ASOF_JOIN_NAME "scd2 as-of join"

typedef enum Side
{
	SIDE_FACTS,
	SIDE_VERSIONS
} Side;

#define SIDES (SIDE_VERSIONS + 1)

/* A join's conditions are a List with a List of expressions for each of these. */
typedef enum JoinPart
{
	PART_FACT_KEYS = SIDE_FACTS,
	PART_VERSION_KEYS = SIDE_VERSIONS,
	PART_EQUALITIES,  /* of those keys, with the fact's on the left */
	PART_INTERVAL,	  /* a version's "from" and "until" */
	PART_INSTANTS,	  /* a fact's "at"; two if "from" and "until" meet different ones */
	PART_FACT_FILTER, /* conditions on the fact alone, which may guard its "at" */
	PART_JOIN_FILTER  /* the other conditions that a match must meet */
} JoinPart;

/* clauses.c */
typedef struct JoinClauses
{
	List *parts;  /* by JoinPart */
	List *filter; /* conditions on an outer join's result */
} JoinClauses;

extern bool scd2_match_asof_join(PlannerInfo *root, const RelOptInfo *join,
								 const RelOptInfo *facts, const RelOptInfo *versions,
								 JoinType type, List *restrictions, JoinClauses *clauses);

/* path.c */
extern void scd2_install_asof_join(void);

/* plan.c */
extern bool scd2_can_pass_columns(const RelOptInfo *input);
extern const CustomPathMethods scd2_asof_path_methods;

/* A fact or a version, as it is kept in memory and in files.  A MinimalTuple follows it. */
typedef struct JoinRow
{
	uint32 size; /* with the tuple */
	uint32 hash; /* of its key */

	/* A version's first and last instant.  The last is DT_NOEND only if it is open. */
	TimestampTz first;
	TimestampTz last;
} JoinRow;

#define JOIN_ROW_TUPLE(row) ((MinimalTuple) ((row) + 1))

/* intervals.c */
typedef struct Intervals Intervals;

/* The versions that a search has yet to look at. */
typedef struct IntervalSearch
{
	const struct IntervalEntry *first;
	const struct IntervalEntry *end;
	TimestampTz at;
} IntervalSearch;

extern double scd2_interval_bytes(double versions, int width);
extern Intervals *scd2_intervals_create(void);
extern void scd2_intervals_clear(Intervals *intervals);
extern void scd2_intervals_add(Intervals *intervals, const JoinRow *version);
extern Size scd2_intervals_size(const Intervals *intervals);
extern bool scd2_intervals_can_split(const Intervals *intervals);
extern const JoinRow *scd2_intervals_after(const Intervals *intervals,
										   const JoinRow *version);
extern void scd2_intervals_seal(Intervals *intervals);
extern bool scd2_search_key(const Intervals *intervals, uint32 hash,
							IntervalSearch *search);
extern void scd2_search_time(const Intervals *intervals, IntervalSearch *search,
							 TimestampTz started_by, TimestampTz lasts_at);
extern const JoinRow *scd2_search_next(IntervalSearch *search);

/* slices.c */
typedef struct Slices Slices;
typedef struct SharedSlices SharedSlices;

extern Size scd2_shared_slices_size(void);
extern void scd2_share_slices(SharedSlices *shared, dsm_segment *segment, int processes,
							  double bytes);
extern void scd2_attach_slices(SharedSlices *shared);
extern void scd2_reset_shared_slices(SharedSlices *shared);
extern Slices *scd2_slices_begin(SharedSlices *shared);
extern bool scd2_begin_split(Slices *slices, double bytes);
extern void scd2_slices_put(Slices *slices, Side side, const JoinRow *row);
extern void scd2_end_split(Slices *slices);
extern bool scd2_next_slice(Slices *slices);
extern const JoinRow *scd2_slices_get(Slices *slices, Side side);
extern void scd2_slices_end(Slices *slices);

/* inputs.c */
typedef struct JoinInput JoinInput;

extern JoinInput *scd2_input_begin(CustomScanState *node, Side side);
extern bool scd2_input_fetch(JoinInput *input, uint32 *hash);
extern const JoinRow *scd2_input_next(JoinInput *input);
extern void scd2_input_restore(JoinInput *input, const JoinRow *row);
extern void scd2_input_pad(JoinInput *input);

/* explain.c */
typedef struct JoinUsage
{
	int64 slices; /* that this process has joined; 1 if all was done in memory */
	Size peak_memory;
} JoinUsage;

extern void scd2_explain_asof_join(CustomScanState *node, JoinUsage usage,
								   List *ancestors, struct ExplainState *explain);

/* node.c */
extern const CustomScanMethods scd2_asof_plan_methods;

/* The plan's custom_private. */
#define JOIN_TYPE(plan) ((JoinType) linitial_int((plan)->custom_private))

/* The plan's custom_exprs. */
#define JOIN_PART(plan, part) ((List *) list_nth((plan)->custom_exprs, part))

#endif
