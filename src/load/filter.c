/*
 * filter.c
 *	  Skips source rows that repeat their entity's open version.
 *
 * It takes a fingerprint of each live open version, and of each row.  It decides
 * nothing: a row that it does not recognize, and a version that no row matched, go on
 * to the decider.  If the fingerprints spill, rows wait in a spool for their answer.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "load/load.h"

/*
 * An incremental load builds the filter only once it has read this many rows,
 * and this many for each page of the history.  From there on, one scan is
 * cheaper than a lookup for each row.
 */
#define MIN_ROWS 20000
#define MIN_ROWS_PER_PAGE 2

/* Bytes for the fingerprints.  The versions' bits take half as much, the rows' a quarter. */
#define FILTER_MEMORY ((Size) maintenance_work_mem * 1024)

struct Filter
{
	Load *load;
	Hasher hasher;
	int64 rows_until_built; /* negative once it is, or if it never will be */
	Row row;
	Coverage *coverage; /* NULL until it is built */
	Matcher *matcher;
	Tuplestorestate *deferred; /* NULL unless the matcher has spilled */
	uint32 ndeferred;
};

/* All that could make a row count as anything but a repeat. */
static ColumnSet
significant_columns(const Load *load)
{
	const History *history = load->history;
	ColumnSet columns = {0};

	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (!scd2_provides(load, c))
			continue;
		if (column->role != COLUMN_IGNORED ||
			(load->correcting && !history->event_time) || c == history->effective ||
			scd2_is_member(history->order, c) || column->added_at == load->run.start ||
			/* A skipped row advances it, and may yet be rejected with a twin. */
			(c == history->watermark && load->reject_invalid))
			scd2_add_member(&columns, c);
	}
	return columns;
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
take_version(TupleTableSlot *slot, void *arg)
{
	Filter *filter = arg;
	Load *load = filter->load;
	uint32 place;

	scd2_tick(load, "reading open versions");
	scd2_row_from_slot(&load->layout, &filter->row, slot);
	if (scd2_cover(filter->coverage, &filter->row, &place))
		scd2_matcher_add(filter->matcher, scd2_fingerprint(&filter->hasher, &filter->row),
						 place);
	else if (load->complete)
		scd2_absence_note_version(load->absence, &filter->row);
}

static void
build(Filter *filter)
{
	Load *load = filter->load;
	ColumnSet wanted = {0};

	foreach_column(c, filter->hasher.columns)
		scd2_add_member(&wanted, c);
	if (load->complete)
	{
		foreach_column(c, scd2_absence_columns(load->absence))
			scd2_add_member(&wanted, c);
	}

	filter->coverage =
		scd2_coverage_begin(load->context,
							scd2_filter_mode == FILTER_OFF ? 0 : FILTER_MEMORY / 2);
	filter->matcher = scd2_matcher_begin(load->context, FILTER_MEMORY);
	scd2_scan(psprintf("SELECT %s FROM %s h WHERE h._available_until IS NULL AND NOT h._deleted",
					   scd2_version_columns(&load->layout, wanted), load->history->sql),
			  NULL, take_version, filter);

	if (!scd2_matcher_seal(filter->matcher))
	{
		MemoryContext caller = MemoryContextSwitchTo(load->context);

		filter->deferred = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		MemoryContextSwitchTo(caller);
	}
}

Filter *
scd2_filter_begin(Load *load)
{
	Filter *filter = palloc0(sizeof(Filter));

	filter->load = load;
	filter->rows_until_built = -1;
	if (load->history_is_empty || !load->is_merge || load->is_trigger ||
		scd2_reads_whole_entities(load))
		return filter;

	scd2_hasher_init(&filter->hasher, &load->layout, significant_columns(load),
					 load->history->event_time);
	scd2_row_init(&load->layout, &filter->row);

	/* A complete load needs the scan in any case, to find the absent. */
	if (load->complete || scd2_filter_mode >= FILTER_ON)
		build(filter);
	else if (scd2_filter_mode == FILTER_AUTO)
		filter->rows_until_built =
			Max(MIN_ROWS, MIN_ROWS_PER_PAGE * history_pages(load->history->relid));
	return filter;
}

static void
skip(Load *load, const Row *row)
{
	load->live_entities++;
	scd2_count(load, row, OUTCOME_UNCHANGED);
}

/*
 * False if the row is for the batch.  It skips at most one row for each version, which
 * scd2_filter_recall can then undo.
 */
bool
scd2_filter_takes(Filter *filter, Row *row)
{
	if (filter->rows_until_built >= 0 && filter->rows_until_built-- == 0)
		build(filter);
	if (filter->matcher == NULL || row->kind != ROW_LIVE)
		return false;

	if (filter->deferred == NULL)
	{
		if (!scd2_match_now(filter->matcher, filter->coverage,
							scd2_fingerprint(&filter->hasher, row)))
			return false;
		skip(filter->load, row);
		return true;
	}

	if (filter->ndeferred == Min(FILTER_MEMORY / 4 * BITS_PER_BYTE, PG_UINT32_MAX))
		return false;
	scd2_match_later(filter->matcher, scd2_fingerprint(&filter->hasher, row),
					 filter->ndeferred++);
	scd2_row_spool(&filter->load->layout, row, filter->deferred);
	return true;
}

static void
release_deferred(Filter *filter, const bits8 *matched)
{
	Load *load = filter->load;
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(load->layout.desc, &TTSOpsMinimalTuple);
	MemoryContext scratch =
		AllocSetContextCreate(load->context, "scd2 filter", ALLOCSET_DEFAULT_SIZES);

	for (uint32 i = 0; tuplestore_gettupleslot(filter->deferred, true, false, slot); i++)
	{
		bool is_matched = (matched[i / BITS_PER_BYTE] >> i % BITS_PER_BYTE & 1) != 0;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		/* Only a watermark looks at the values of a row that is skipped. */
		scd2_tick(load, "sorting out the unchanged rows");
		if (!is_matched || load->watermark != NULL)
			scd2_row_from_slot(&load->layout, &filter->row, slot);
		if (is_matched)
			skip(load, &filter->row);
		else
			scd2_batch_add(load->batch, &filter->row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(filter->deferred);
}

/* After the source's last row. */
void
scd2_filter_end(Filter *filter)
{
	bits8 *matched = NULL;

	if (filter->matcher == NULL)
		return;
	if (filter->deferred != NULL)
	{
		matched = palloc0(filter->ndeferred / BITS_PER_BYTE + 1);
		scd2_match_deferred(filter->matcher, filter->coverage, matched);
	}
	scd2_matcher_end(filter->matcher);
	scd2_coverage_seal(filter->coverage);
	if (matched != NULL)
	{
		release_deferred(filter, matched);
		pfree(matched);
	}
}

/*
 * If a row was skipped for equalling this open version, rebuilds it.  An entity
 * with further rows must have them all judged together: the skipped one may
 * outrank another, or contradict it.
 */
bool
scd2_filter_recall(Filter *filter, const Row *open, Row *skipped)
{
	Load *load = filter->load;

	if (open->kind != ROW_VERSION || filter->coverage == NULL ||
		!scd2_was_seen(filter->coverage, open))
		return false;
	scd2_row_clear(&load->layout, skipped, ROW_LIVE);
	for (int c = 0; c < load->layout.ncolumns; c++)
	{
		/*
		 * The version's ignored values stand in for the row's, but must move no
		 * watermark.
		 */
		if (scd2_provides(load, c) &&
			(c != load->history->watermark || scd2_is_member(filter->hasher.columns, c)))
			scd2_row_take(skipped, open, ONLY(c));
	}
	skipped->at = load->history->event_time ? open->at : load->run.at;
	return true;
}

/* Fetches the keys of the versions that no row matched: the changed and the absent. */
void
scd2_filter_report_unseen(Filter *filter)
{
	Load *load = filter->load;
	Tuplestorestate *unseen = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	Row *version = &filter->row;
	Cursor *cursor;

	if (filter->coverage != NULL)
		scd2_spool_unseen(filter->coverage, &load->layout, version, unseen);
	scd2_register_rows("scd2_unseen", unseen, load->layout.desc, load->context);
	cursor =
		scd2_cursor_open(NULL,
						 psprintf("SELECT %s FROM scd2_unseen r JOIN %s h ON " SAME_TUPLE,
								  scd2_version_columns(&load->layout, scd2_absence_columns(
																		  load->absence)),
								  load->history->sql));
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		scd2_row_from_slot(&load->layout, version, slot);
		scd2_absence_note_version(load->absence, version);
	}
	scd2_cursor_close(cursor);
	tuplestore_end(unseen);
}
