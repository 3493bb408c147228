/*
 * lookup.c
 *	  Runs statements that look up each row of a tuplestore (see scd2_register_rows) in
 *	  a table, caches their plans, and reads their results through cursors.
 *
 * These statements are forced to use nested loops.  Left alone, the planner prices
 * every lookup as a read from disk, and would scan the whole table for a batch of one
 * percent of it.  A cached plan must suit any size of table, so its statement must
 * leave no choice of join order: it joins by ctid, or has a LATERAL subquery that
 * cannot be pulled up.
 *
 * All but scd2_plan_cache need an SPI connection.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/plancache.h"

#include "common/common.h"

/* Rows per fetch.  Long values come as TOAST pointers, so this is 2 MB at worst. */
#define FETCH_SIZE 256

struct Cursor
{
	Portal portal;
	TupleTableSlot *slot;
	SPITupleTable *rows; /* of the last fetch */
	uint64 next;		 /* index in rows */
};

typedef struct KeptPlan
{
	char *sql;
	SPIPlanPtr plan;
} KeptPlan;

struct PlanCache
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	List *plans; /* of KeptPlan */
};

static void
free_plans(void *arg)
{
	ListCell *cell;

	foreach(cell, ((PlanCache *) arg)->plans)
		SPI_freeplan(((KeptPlan *) lfirst(cell))->plan);
}

/* Creates an empty cache.  It and its plans are freed with the current memory context. */
PlanCache *
scd2_plan_cache(void)
{
	PlanCache *cache = palloc0(sizeof(PlanCache));

	cache->context = CurrentMemoryContext;
	cache->on_reset = (MemoryContextCallback){.func = free_plans, .arg = cache};
	MemoryContextRegisterResetCallback(cache->context, &cache->on_reset);
	return cache;
}

/*
 * Builds a statement's generic plan with nested loops, unless it has a valid one.  The
 * planner's parameters are restored before execution, so that users' triggers do not
 * inherit them.
 */
static SPIPlanPtr
plan_as_lookup(SPIPlanPtr plan)
{
	CachedPlanSource *source = linitial(SPI_plan_get_plan_sources(plan));
	int level;

	if (source->is_valid && source->gplan != NULL && source->gplan->is_valid)
		return plan;

	level = NewGUCNestLevel();
	scd2_set_local("enable_seqscan", "off");
	scd2_set_local("enable_bitmapscan", "off");
	scd2_set_local("enable_hashjoin", "off");
	scd2_set_local("enable_mergejoin", "off");
	scd2_set_local("enable_memoize", "off");
	scd2_set_local("enable_nestloop", "on");
	scd2_set_local("enable_indexscan", "on");
	scd2_set_local("enable_tidscan", "on");
	scd2_set_local("jit", "off");
	ReleaseCachedPlan(SPI_plan_get_cached_plan(plan),
					  source->is_saved ? CurrentResourceOwner : NULL);
	scd2_unpin(level);
	return plan;
}

static SPIPlanPtr
parse(const char *sql)
{
	SPIPlanPtr plan =
		SPI_prepare_cursor(sql, 0, NULL, CURSOR_OPT_GENERIC_PLAN | CURSOR_OPT_NO_SCROLL);

	if (plan == NULL)
		scd2_check_spi(SPI_result, sql);
	return plan;
}

/*
 * Returns a prepared statement, from the cache if there is one.  The cache's key is the
 * SQL text, so after a rename no plan with the old name is found.
 */
static SPIPlanPtr
find_or_parse(PlanCache *cache, const char *sql)
{
	MemoryContext caller;
	KeptPlan *kept;
	SPIPlanPtr plan;
	ListCell *cell;

	if (cache == NULL)
		return parse(sql);
	foreach(cell, cache->plans)
	{
		kept = lfirst(cell);
		if (strcmp(kept->sql, sql) == 0)
			return kept->plan;
	}

	plan = parse(sql);
	scd2_check_spi(SPI_keepplan(plan), sql);
	caller = MemoryContextSwitchTo(cache->context);
	kept = palloc(sizeof(KeptPlan));
	*kept = (KeptPlan){pstrdup(sql), plan};
	cache->plans = lappend(cache->plans, kept);
	MemoryContextSwitchTo(caller);
	return plan;
}

/* Runs a statement with the pass.  For a NULL "dest" its rows go to SPI_tuptable. */
static uint64
execute(PlanCache *cache, const char *sql, DestReceiver *dest)
{
	MemoryContext caller = CurrentMemoryContext;
	SPIPlanPtr plan = plan_as_lookup(find_or_parse(cache, sql));
	ErrorContextCallback pass;

	scd2_begin_pass(&pass);
	scd2_check_spi(SPI_execute_plan_extended(plan, &(SPIExecuteOptions){.dest = dest}),
				   sql);
	scd2_end_pass(&pass);
	MemoryContextSwitchTo(caller);
	return SPI_processed;
}

/*
 * Runs a statement that may write, and returns its number of rows.  The snapshot is
 * chosen as for scd2_execute.  "cache" may be NULL; the plan then lasts as long as the
 * SPI connection.
 */
uint64
scd2_execute_lookup(PlanCache *cache, const char *sql)
{
	return execute(cache, sql, NULL);
}

/*
 * As scd2_execute_lookup, and passes each row of RETURNING to a callback as it is
 * written.
 */
uint64
scd2_execute_returning(PlanCache *cache, const char *sql, RowCallback callback, void *arg)
{
	return execute(cache, sql, scd2_row_receiver(callback, arg));
}

static Cursor *
open_cursor(SPIPlanPtr plan)
{
	Cursor *cursor = palloc0(sizeof(Cursor));

	cursor->portal = SPI_cursor_open(NULL, plan, NULL, NULL, true);
	cursor->slot = MakeSingleTupleTableSlot(cursor->portal->tupDesc, &TTSOpsHeapTuple);
	return cursor;
}

/*
 * Opens a read-only cursor under the active snapshot.  "cache" may be NULL.  The
 * current role's rights are checked now, so another role may fetch the rows.
 */
Cursor *
scd2_cursor_open(PlanCache *cache, const char *sql)
{
	return open_cursor(plan_as_lookup(find_or_parse(cache, sql)));
}

/*
 * As scd2_cursor_open, but planned normally, for a query that may have no index to use.
 */
Cursor *
scd2_cursor_open_scan(const char *sql)
{
	return open_cursor(parse(sql));
}

/* Returns the next row, which is valid until the next call, or NULL at the end. */
TupleTableSlot *
scd2_cursor_next(Cursor *cursor)
{
	if (cursor->rows == NULL || cursor->next == cursor->rows->numvals)
	{
		MemoryContext caller = CurrentMemoryContext;

		SPI_freetuptable(cursor->rows);
		SPI_cursor_fetch(cursor->portal, true, FETCH_SIZE);
		cursor->rows = SPI_tuptable;
		cursor->next = 0;
		MemoryContextSwitchTo(caller);
		if (SPI_processed == 0)
			return NULL;
	}
	return ExecStoreHeapTuple(cursor->rows->vals[cursor->next++], cursor->slot, false);
}

/* Closes the portal, and frees the rows last fetched. */
void
scd2_cursor_close(Cursor *cursor)
{
	ExecDropSingleTupleTableSlot(cursor->slot);
	SPI_freetuptable(cursor->rows);
	SPI_cursor_close(cursor->portal);
}
