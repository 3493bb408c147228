/*
 * walkers.h
 *	  Lets a query walk each entity's versions, in a plan node of scd2's own.
 *
 * A walker is declared as a window function, and called by scd2_walker_sql.  For a window
 * the planner puts the versions in order, passes a filter on the key down to the scan,
 * and leaves out the columns that nobody reads.  walker_path.c then puts walker_node.c in
 * the window's place.  That takes half the time or less, since it buffers no rows.
 *
 * Unlike a window, the node gives only the versions for which the walker has a result.
 */
#ifndef SCD2_WALKERS_H
#define SCD2_WALKERS_H

#include "nodes/extensible.h"

#include "read/read.h"

#define MAX_WALKER_ARGUMENTS 5

/*
 * The node holds one version at a time, until its result is known.  The callbacks may
 * leak memory.  What "holds" allocates lasts until the result has been used.
 */
typedef struct Walker
{
	const char *function;
	int arguments; /* the reader's, starting with the history; the version follows */

	/* Reads those arguments, and makes a walk with scd2_walker_init. */
	Walk *(*begin)(FunctionCallInfo fcinfo);

	/* Takes a version while none is held.  Is this one to be held? */
	bool (*holds)(Walk *walk, TupleTableSlot *version, bool is_first);

	/* Optional.  Takes the entity's next version if it is part of the held result. */
	bool (*absorbs)(Walk *walk, TupleTableSlot *version);

	/* False if the held version has none.  "next" is DT_NOEND after the entity's last. */
	bool (*result)(Walk *walk, TimestampTz next, Datum *result);

	/*
	 * Optional.  Given an entity's first version, is the one before it needed?  The
	 * function then has that as one more argument, which is computed only on demand.
	 */
	bool (*wants_earlier)(const Walk *walk, const TupleTableSlot *version);

	/* About how many results there are. */
	double (*estimate)(double versions, double entities);
} Walker;

/* changed_fields.c and spans.c */
extern const Walker scd2_change_walker;
extern const Walker scd2_span_walker;

/* walker_sql.c */
extern char *scd2_walker_row_sql(const History *history, const char *alias);
extern char *scd2_walker_sql(const Walker *walker, const History *history,
							 const char *earlier);
extern void scd2_walker_init(Walk *walk, const History *history, List *fields);

/* walker_node.c */
extern const CustomScanMethods scd2_walker_plan_methods;

extern const Walker *scd2_find_walker(Oid function, List *arguments);

#endif
