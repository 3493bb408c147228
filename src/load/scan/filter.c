/*
 * filter.c
 *	  Skips source rows that repeat their entity's open version.
 *
 * It takes a fingerprint of each live open version, uncorrected, and of each row.  It
 * only saves work: a row that it does not recognize, and a version that no row matched,
 * go on to the decider.  If the fingerprints spill, or a worker is still taking them,
 * rows wait for their answer in pending.c.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "load/scan/scan.h"

/*
 * An incremental load builds the filter only once it has read this many rows,
 * and this many for each page of the history.  From there on, one scan is
 * cheaper than a lookup for each row.
 */
#define MIN_ROWS 20000
#define MIN_ROWS_PER_PAGE 2

#define ROWS_PER_POLL 1024

/* Bytes for the fingerprints.  Each of the two TidSets may take half as many. */
#define FILTER_MEMORY ((Size) maintenance_work_mem * 1024)

struct Filter
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Tally *tally;
	MemoryContext context;
	Hasher hasher;
	Row row;
	int64 rows_offered;
	int64 threshold; /* the number of rows at which it is built */
	int64 matches;	 /* versions that a row has matched, less those recalled */

	/* These are NULL until it is built. */
	bool is_corrected; /* the history has corrections */
	TidSet *versions;
	FingerprintJoin *join;

	HistoryWorker *worker; /* NULL unless one is reading the versions */
	int guc_level;		   /* to unpin when it has ended */
	TidSet *pending_tids;  /* NULL if rows are answered at once */
	PendingRows *pending;  /* likewise */
	Spool unmatched;	   /* TIDs of versions, in a complete load */
};

/* Could a different value in this column make a row anything but a repeat? */
static bool
is_significant(const History *history, const LoadSpec *spec, int c)
{
	const Column *column = &history->columns[c];

	if (column->use != COLUMN_IGNORED || c == history->effective ||
		scd2_is_member(history->order, c))
		return true;

	/* A version of the load's own instant has that instant there already. */
	if (c == history->export && c != history->watermark)
		return false;

	/* A load that corrects the previous one, or that adds the column, stores its values. */
	if ((spec->replaces == REPLACE_SAME_START && !history->event_time) ||
		(column->is_added && column->added_at == spec->start))
		return true;

	/*
	 * A skipped row advances the watermark, and may later be rejected as ambiguous.  That
	 * is harmless only if its value there is one that was loaded before.
	 */
	return c == history->watermark && spec->on_invalid == INVALID_REJECT;
}

/* May a version start later than the time of the row that made it? */
static bool
starts_late(const History *history, const LoadSpec *spec)
{
	return history->event_time &&
		   (spec->on_late == LATE_AT_LOAD || history->clock_changed_at != DT_NOBEGIN);
}

/*
 * Does the version show all that there is to know of such a row?  It does not show which
 * columns a partial row omits, nor in event time which ones its own event did.
 */
static bool
can_skip(const Filter *filter, const Row *row)
{
	const History *history = filter->target->history;

	foreach_column(c, history->omittable)
	{
		if (history->event_time || (row->unknown[c] && scd2_provides(filter->target, c)))
			return false;
	}
	return row->kind == ROW_LIVE;
}

static int64
history_pages(Oid relid)
{
	int64 pages = 0;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		if (RELKIND_HAS_STORAGE(table->rd_rel->relkind))
			pages += RelationGetNumberOfBlocks(table);
		table_close(table, NoLock);
	}
	return pages;
}

static void
spool_unmatched(Filter *filter, Oid table, ItemPointer tid)
{
	scd2_row_clear(&filter->target->format, &filter->row, ROW_KEY_ONLY);
	filter->row.table = table;
	filter->row.tid = *tid;
	scd2_spool_put(&filter->unmatched, &filter->row);
}

/* A version for which the TidSet has no room can match no row. */
static void
add_version(HashedVersion *version, void *arg)
{
	Filter *filter = arg;
	uint32 place;

	scd2_tick(&filter->tally->progress, "reading open versions");
	if (scd2_tid_set_add(filter->versions, version->table, &version->tid, &place))
		scd2_join_add_version(filter->join, version->fingerprint, place);
	else if (filter->spec->absence == ABSENCE_COMPLETE)
		spool_unmatched(filter, version->table, &version->tid);
}

static void
take_version(TupleTableSlot *slot, void *arg)
{
	Filter *filter = arg;
	Row *row = &filter->row;

	scd2_row_from_slot(&filter->target->format, row, slot);
	add_version(&(HashedVersion){scd2_fingerprint(&filter->hasher, row), row->table,
								 row->tid},
				filter);
}

/* Is reading it free of users' code, and can its rows be fetched again by TID? */
static bool
is_stored(Oid source)
{
	ListCell *cell;

	if (scd2_is_remote(source))
		return false;
	foreach(cell, find_all_inheritors(source, NoLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		bool is_plain = table->rd_rel->relkind != RELKIND_VIEW &&
						table->rd_rel->relkind != RELKIND_FOREIGN_TABLE &&
						!table->rd_rel->relrowsecurity;

		table_close(table, NoLock);
		if (!is_plain)
			return false;
	}
	return true;
}

/*
 * A worker pays only if rows can wait by TID, which a watermark or a conversion prevents.
 * It also knows the history only as it is stored, which a dry run may not.
 */
static bool
wants_worker(const Filter *filter)
{
	const LoadTarget *target = filter->target;

	return max_parallel_workers_per_gather > 0 && !IsInParallelMode() &&
		   !filter->spec->runs_in_parallel && scd2_short_cuts != SHORT_CUTS_OFF &&
		   filter->tally->watermark == NULL && target->converted.count == 0 &&
		   !(filter->spec->dry_run && target->source->alters_history) &&
		   get_rel_persistence(target->history->relid) != RELPERSISTENCE_TEMP &&
		   history_pages(target->history->relid) >= min_parallel_table_scan_size &&
		   (target->feed.read != NULL ? target->feed.is_stored
									  : is_stored(target->source->relid));
}

/*
 * Only the owner can read the corrections.  The caller's rights have been checked.  The
 * planner prices their look-ups for every version, which would set off JIT for nothing.
 * And old statistics may make a nested loop over all of them look cheap.
 */
static SavedRole
enter_reader(const Filter *filter)
{
	const History *history = filter->target->history;
	SavedRole saved =
		scd2_enter_role(filter->is_corrected ? history->owner : GetUserId());

	if (filter->is_corrected)
	{
		scd2_set_local("jit", "off");
		scd2_set_local("enable_nestloop", "off");
	}
	return saved;
}

/* Fingerprints the live open versions, or starts a worker on that. */
static void
build(Filter *filter, bool with_worker)
{
	const LoadTarget *target = filter->target;
	MemoryContext caller = MemoryContextSwitchTo(filter->context);
	SavedRole saved;
	char *versions = scd2_uncorrected_sql(target->history, false);
	char *query =
		psprintf("SELECT %s FROM %s h WHERE h._available_until IS NULL AND NOT h._deleted",
				 scd2_version_columns(&target->format, filter->hasher.columns, "NULL"),
				 versions);

	filter->is_corrected = versions != target->history->sql;
	filter->versions =
		scd2_tid_set_begin(filter->context,
						   scd2_short_cuts == SHORT_CUTS_OFF ? 0 : FILTER_MEMORY / 2);
	filter->join = scd2_join_begin(filter->context, FILTER_MEMORY);
	saved = enter_reader(filter);
	if (with_worker)
		filter->worker =
			scd2_history_worker_begin(&filter->hasher, query, add_version, filter);
	if (filter->worker == NULL)
		scd2_for_each_row(query, NULL, take_version, filter);
	scd2_leave_role(saved);

	if (filter->worker != NULL)
	{
		/* The source's query must not be parallel, since a Gather drops the TIDs. */
		filter->guc_level = NewGUCNestLevel();
		scd2_set_local("max_parallel_workers_per_gather", "0");
	}

	if (filter->worker != NULL || !scd2_join_seal(filter->join))
	{
		filter->pending_tids = scd2_tid_set_begin(filter->context, FILTER_MEMORY / 2);
		filter->pending =
			scd2_pending_begin(&target->format, filter->tally, filter->pending_tids);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Starts the filter, just before the source's first row.  NULL if this load cannot use
 * one.  If it returns one, write nothing until scd2_filter_finish.
 */
Filter *
scd2_filter_begin(const LoadTarget *target, const LoadSpec *spec, Tally *tally)
{
	const History *history = target->history;
	ColumnSet columns = {0};
	Filter *filter;

	if (target->is_empty || !IS_MERGE(spec->kind) ||
		scd2_reads_whole_entities(tally->watermark))
		return NULL;

	filter = palloc(sizeof(Filter));
	*filter = (Filter){target, spec, tally, CurrentMemoryContext};
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_provides(target, c) && is_significant(history, spec, c))
			scd2_add_member(&columns, c);
	}
	scd2_hasher_init(&filter->hasher, &target->format, columns,
					 history->event_time && !starts_late(history, spec));
	scd2_hasher_ignore_paths(&filter->hasher);
	scd2_row_init(&target->format, &filter->row);
	scd2_spool_init(&filter->unmatched, &target->format);

	/* A complete load must scan the versions in any case, to find the absent entities. */
	if (spec->absence == ABSENCE_COMPLETE || scd2_short_cuts >= SHORT_CUTS_ON)
		build(filter, wants_worker(filter));
	else if (scd2_short_cuts == SHORT_CUTS_AUTO &&
			 !(history->is_partial && history->event_time))
		filter->threshold =
			Max(MIN_ROWS, MIN_ROWS_PER_PAGE * history_pages(history->relid));
	return filter;
}

/*
 * Offers it a valid row that was made from this slot.  True if it has skipped the row, or
 * holds it as pending.  It skips at most one row for each version.
 */
bool
scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot)
{
	Fingerprint fingerprint;
	uint32 place;

	if (++filter->rows_offered == filter->threshold)
		build(filter, false);
	if (filter->worker != NULL && filter->rows_offered % ROWS_PER_POLL == 0)
		scd2_history_worker_poll(filter->worker);
	if (filter->join == NULL || !can_skip(filter, row))
		return false;

	fingerprint = scd2_fingerprint(&filter->hasher, row);
	if (filter->pending != NULL)
	{
		if (!scd2_pending_add(filter->pending, row, slot, &place))
			return false;
		scd2_join_row_later(filter->join, fingerprint, place);
		return true;
	}

	if (!scd2_join_row_now(filter->join, filter->versions, fingerprint))
		return false;
	filter->matches++;
	if (filter->tally->watermark != NULL)
		scd2_watermark_advance(filter->tally->watermark, row);
	return true;
}

/*
 * Ends the matching, after the source's last row.  Returns the pending rows, of which the
 * caller must take the unmatched ones back; NULL if there are none.
 */
PendingRows *
scd2_filter_finish(Filter *filter)
{
	if (filter->join == NULL)
		return NULL;
	if (filter->worker != NULL)
	{
		scd2_unpin(filter->guc_level);
		scd2_history_worker_end(filter->worker);
		(void) scd2_join_seal(filter->join);
	}
	if (filter->pending != NULL)
	{
		filter->matches +=
			scd2_join_pending_rows(filter->join, filter->versions, filter->pending_tids);
		scd2_tid_set_seal(filter->pending_tids);
	}
	scd2_join_end(filter->join);
	scd2_tid_set_seal(filter->versions);
	return filter->pending;
}

/* The number of entities that only the filter has dealt with.  All are live. */
int64
scd2_filter_matches(const Filter *filter)
{
	return filter->matches;
}

/*
 * Rebuilds the row that was skipped for repeating this open version; NULL if none was.
 * The row borrows from the version, and is good until the next call.
 */
const Row *
scd2_filter_recall(Filter *filter, const Row *open)
{
	const LoadTarget *target = filter->target;
	Row *row = &filter->row;

	if (open->kind != ROW_VERSION || filter->versions == NULL ||
		!scd2_tid_is_matched(filter->versions, open->table,
							 unconstify(ItemPointerData *, &open->tid)))
		return NULL;

	/*
	 * The version's ignored values stand in for the row's.  Its watermark value does not,
	 * unless it was compared, since it could advance the watermark past the row's.
	 */
	scd2_row_clear(&target->format, row, ROW_LIVE);
	for (int c = 0; c < target->format.ncolumns; c++)
	{
		if (scd2_provides(target, c) && (c != target->history->watermark ||
										 scd2_is_member(filter->hasher.columns, c)))
			scd2_row_take(row, open, ONLY(c));
	}
	foreach_column(c, target->history->omittable)
		row->unknown[c] = !scd2_provides(target, c);
	row->at = target->history->event_time ? open->at : filter->spec->at;

	/* The source had the same value, so this can be read. */
	if (starts_late(target->history, filter->spec))
	{
		row->at = UNTIMED;
		if (!open->nulls[target->history->effective])
			(void) scd2_event_time(target->history,
								   open->values[target->history->effective], &row->at);
	}
	filter->matches--;
	return row;
}

/*
 * In a complete load, after scd2_filter_finish: puts these columns of each live version
 * that no row matched into a sink.  Their entities have changed, or are absent.
 */
void
scd2_filter_list_unmatched(Filter *filter, ColumnSet columns, RowSink sink)
{
	const LoadTarget *target = filter->target;
	ItemPointerData tid;
	SavedRole saved;
	Cursor *cursor;
	Oid table;

	while (scd2_next_unmatched_tid(filter->versions, &table, &tid))
		spool_unmatched(filter, table, &tid);

	scd2_spool_register(&filter->unmatched, "scd2_unmatched");
	saved = enter_reader(filter);
	cursor =
		scd2_cursor_open(NULL,
						 psprintf("SELECT %s FROM scd2_unmatched r JOIN %s h ON " SAME_TUPLE,
								  scd2_version_columns(&target->format, columns, "NULL"),
								  scd2_uncorrected_sql(target->history, true)));
	scd2_leave_role(saved);
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		scd2_row_from_slot(&target->format, &filter->row, slot);
		sink.put(sink.arg, &filter->row);
	}
	scd2_cursor_close(cursor);
	scd2_spool_end(&filter->unmatched);
}
