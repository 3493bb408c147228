/*
 * filter.c
 *	  Skips source rows that repeat their entity's open version.
 *
 * It takes a fingerprint of each live open version, uncorrected, and of each row.  It
 * only saves work: a row that it does not recognize, and a version that no row
 * matched, go on to the decider.  If the fingerprints spill, rows wait for their
 * answer in pending.c.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "load/scan/scan.h"

/*
 * An incremental load builds the filter only if it expects or has read this many rows,
 * and this many for each page of the history.  From there on, one scan is
 * cheaper than a lookup for each row.
 */
#define MIN_ROWS 20000
#define MIN_ROWS_PER_PAGE 2

/* Bytes for the fingerprints.  Each of the two TidSets may take half as many. */
#define FILTER_MEMORY ((Size) maintenance_work_mem * 1024)

struct Filter
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Tally *tally;
	MemoryContext context;
	Repeats repeats;
	Row row;
	int64 rows_offered;
	int64 threshold; /* the number of rows at which it is built */
	int64 matches;	 /* versions that a row has matched, less those recalled */

	/* Once it is built. */
	bool is_corrected;	  /* the history has corrections */
	TidSet *pending_tids; /* NULL if rows are answered at once */
	PendingRows *pending; /* likewise */
	Spool unmatched;	  /* TIDs of versions, in a complete load */
};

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
spool_unmatched(Filter *filter, Oid table, ItemPointerData tid)
{
	scd2_row_clear(&filter->target->format, &filter->row, ROW_KEY_ONLY);
	filter->row.table = table;
	filter->row.tid = tid;
	scd2_spool_put(&filter->unmatched, &filter->row);
}

/* A version for which the TidSet has no room can match no row. */
static void
add_version(void *arg, const HashedTuple *version)
{
	Filter *filter = arg;
	ItemPointerData tid = version->tid;
	uint32 place;

	scd2_tick(&filter->tally->progress, "reading open versions");
	if (scd2_tid_set_add(filter->repeats.versions, version->table, &tid, &place))
		scd2_join_add_version(filter->repeats.join, version->fingerprint, place);
	else if (filter->spec->absence == ABSENCE_COMPLETE)
		spool_unmatched(filter, version->table, tid);
}

/*
 * Only the owner can read the corrections.  The caller's rights have been checked.  The
 * planner prices their look-ups for every version, and old statistics may make a nested
 * loop over all of them look cheap.  JIT would compile those, or each partition's scan,
 * for nothing.
 */
static SavedRole
enter_reader(const Filter *filter)
{
	const History *history = filter->target->history;
	SavedRole saved =
		scd2_enter_role(filter->is_corrected ? history->owner : GetUserId());

	scd2_set_local("jit", "off");
	if (filter->is_corrected)
		scd2_set_local("enable_nestloop", "off");
	return saved;
}

/* Fingerprints the live open versions. */
static void
build(Filter *filter)
{
	const LoadTarget *target = filter->target;
	Repeats *repeats = &filter->repeats;
	MemoryContext caller = MemoryContextSwitchTo(filter->context);
	SavedRole saved;
	char *versions = scd2_uncorrected_sql(target->history, false);
	char *query =
		psprintf("SELECT %s FROM %s h WHERE h._available_until IS NULL AND NOT h._deleted",
				 scd2_hashed_columns(&repeats->hasher), versions);

	filter->is_corrected = versions != target->history->sql;
	repeats->versions =
		scd2_tid_set_begin(filter->context,
						   scd2_short_cuts == SHORT_CUTS_OFF ? 0 : FILTER_MEMORY / 2);
	repeats->join = scd2_join_begin(filter->context, FILTER_MEMORY);
	saved = enter_reader(filter);
	scd2_hash_versions(target, filter->spec, &repeats->hasher, query,
					   (HashedSink){add_version, filter});
	scd2_leave_role(saved);

	repeats->has_spilled = !scd2_join_seal(repeats->join);
	if (repeats->has_spilled)
	{
		filter->pending_tids = scd2_tid_set_begin(filter->context, FILTER_MEMORY / 2);
		filter->pending =
			scd2_pending_begin(&target->format, filter->tally, filter->pending_tids);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Starts the filter, just before the source's first row.  NULL if this load cannot use
 * one.  If it returns one, write nothing until scd2_filter_finish.  "expected_rows" is 0
 * if that is not known.
 */
Filter *
scd2_filter_begin(const LoadTarget *target, const LoadSpec *spec, Tally *tally,
				  double expected_rows)
{
	const History *history = target->history;
	Filter *filter;

	if (target->is_empty || !IS_MERGE(spec->kind) ||
		scd2_reads_whole_entities(tally->watermark))
		return NULL;

	filter = palloc(sizeof(Filter));
	*filter = (Filter){target, spec, tally, CurrentMemoryContext};
	scd2_repeats_init(&filter->repeats, target, spec);
	scd2_row_init(&target->format, &filter->row);
	scd2_spool_init(&filter->unmatched, &target->format);

	/* A complete load must scan the versions in any case, to find the absent entities. */
	if (spec->absence == ABSENCE_COMPLETE || scd2_short_cuts >= SHORT_CUTS_ON)
		build(filter);
	else if (scd2_short_cuts == SHORT_CUTS_AUTO &&
			 !(history->is_partial && history->event_time))
	{
		filter->threshold =
			Max(MIN_ROWS, MIN_ROWS_PER_PAGE * history_pages(history->relid));
		if (expected_rows >= (double) filter->threshold)
			build(filter);
	}
	return filter;
}

/* Its fingerprints, for a sieve.  They last until scd2_filter_finish. */
Repeats *
scd2_filter_repeats(Filter *filter)
{
	return &filter->repeats;
}

/* Counts a row that it might skip, and builds the filter once there have been enough. */
void
scd2_filter_count_row(Filter *filter)
{
	if (filter->repeats.join == NULL && ++filter->rows_offered == filter->threshold)
		build(filter);
}

/*
 * Offers it a valid row that was made from this slot.  True if it has skipped the row, or
 * holds it as pending.  It skips at most one row for each version.
 */
bool
scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot)
{
	Repeats *repeats = &filter->repeats;
	Fingerprint fingerprint;
	uint32 place;

	scd2_filter_count_row(filter);
	if (repeats->join == NULL || !scd2_can_skip(filter->target, row))
		return false;

	fingerprint = scd2_fingerprint(&repeats->hasher, row);
	if (repeats->has_spilled)
	{
		if (!scd2_pending_add(filter->pending, row, slot, &place))
			return false;
		scd2_join_row_later(repeats->join, fingerprint, place);
		return true;
	}

	if (!scd2_join_find(repeats->join, fingerprint, &place) ||
		!scd2_tid_set_match(repeats->versions, place))
		return false;
	filter->matches++;
	if (filter->tally->watermark != NULL)
		scd2_watermark_advance(filter->tally->watermark, row);
	return true;
}

/*
 * Holds a row from a sieve as pending, and returns NULL.  If there is no room, it fetches
 * the row's tuple for the caller instead.
 */
TupleTableSlot *
scd2_filter_hold(Filter *filter, const HashedTuple *row)
{
	uint32 place;

	if (!scd2_pending_add_stored(filter->pending, row, &place))
		return scd2_fetch_pending(filter->pending, row->table, row->tid);
	scd2_join_row_later(filter->repeats.join, row->fingerprint, place);
	return NULL;
}

/* Holds a row as scd2_pending_add_numbered does. */
bool
scd2_filter_hold_numbered(Filter *filter, Fingerprint fingerprint, int64 number)
{
	uint32 place;

	if (!scd2_pending_add_numbered(filter->pending, number, &place))
		return false;
	scd2_join_row_later(filter->repeats.join, fingerprint, place);
	return true;
}

/* Counts the versions that sieves have matched. */
void
scd2_filter_add_matches(Filter *filter, int64 matches)
{
	filter->matches += matches;
}

/*
 * Ends the matching, after the source's last row.  Returns the pending rows, of which the
 * caller must take the unmatched ones back; NULL if there are none.
 */
PendingRows *
scd2_filter_finish(Filter *filter)
{
	Repeats *repeats = &filter->repeats;

	if (repeats->join == NULL)
		return NULL;
	if (repeats->has_spilled)
	{
		filter->matches += scd2_join_pending_rows(repeats->join, repeats->versions,
												  filter->pending_tids);
		scd2_tid_set_seal(filter->pending_tids);
	}
	scd2_join_end(repeats->join);
	scd2_tid_set_seal(repeats->versions);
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

	if (open->kind != ROW_VERSION || filter->repeats.versions == NULL ||
		!scd2_tid_is_matched(filter->repeats.versions, open->table,
							 unconstify(ItemPointerData *, &open->tid)))
		return NULL;

	/*
	 * The version's ignored values stand in for the row's.  Its watermark value does not,
	 * unless it was compared, since it could advance the watermark past the row's.
	 */
	scd2_row_clear(&target->format, row, ROW_LIVE);
	for (int c = 0; c < target->format.ncolumns; c++)
	{
		if (scd2_provides(target, c) &&
			(c != target->history->watermark ||
			 scd2_is_member(filter->repeats.hasher.columns, c)))
			scd2_row_take(row, open, ONLY(c));
	}
	foreach_column(c, target->history->omittable)
		row->unknown[c] = !scd2_provides(target, c);
	row->at = target->history->event_time ? open->at : filter->spec->at;

	/* The source had the same value, so this can be read. */
	if (scd2_starts_late(target->history, filter->spec))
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
	char *query;
	Oid table;

	/* A lookup by TID tries every partition, so one scan may be cheaper. */
	bool may_scan = has_subclass(target->history->relid);

	while (scd2_next_unmatched_tid(filter->repeats.versions, &table, &tid))
		spool_unmatched(filter, table, tid);

	scd2_spool_register(&filter->unmatched, "scd2_unmatched");
	saved = enter_reader(filter);
	query = psprintf("SELECT %s FROM scd2_unmatched r JOIN %s h ON " SAME_TUPLE "%s",
					 scd2_version_columns(&target->format, columns, "NULL"),
					 scd2_uncorrected_sql(target->history, !may_scan),
					 may_scan ? " WHERE h._available_until IS NULL" : "");
	cursor = may_scan ? scd2_cursor_open_scan(query) : scd2_cursor_open(NULL, query);
	scd2_leave_role(saved);
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		scd2_row_from_slot(&target->format, &filter->row, slot);
		sink.put(sink.arg, &filter->row);
	}
	scd2_cursor_close(cursor);
	scd2_spool_end(&filter->unmatched);
}
