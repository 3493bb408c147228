/*
 * filter.c
 *	  Skips source rows that repeat their entity's open version.
 *
 * It takes a fingerprint of each live open version, and of each row.  It decides
 * nothing: a row that it does not recognize, and a version that no row matched, go on
 * to the decider.  If the fingerprints spill, rows wait in deferral.c for their answer.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "load/load.h"

/*
 * An incremental load builds the filter only once it has read this many rows,
 * and this many for each page of the history.  From there on, one scan is
 * cheaper than a lookup for each row.
 */
#define MIN_ROWS 20000
#define MIN_ROWS_PER_PAGE 2

/* Bytes for the fingerprints.  The versions' TIDs take half as much, as do deferred
 * rows'. */
#define FILTER_MEMORY ((Size) maintenance_work_mem * 1024)

struct Filter
{
	Load *load;
	Hasher hasher;
	int64 rows_until_built; /* negative once it is, or if it never will be */
	Row row;
	Coverage *coverage; /* NULL until it is built */
	Matcher *matcher;
	Deferral *deferral; /* NULL unless the matcher has spilled */
	Tuplestorestate *unseen;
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
	if (scd2_cover(filter->coverage, filter->row.table, &filter->row.tid, &place))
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
		filter->deferral = scd2_deferral_begin(load, FILTER_MEMORY / 2);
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

/*
 * False if the row is for the batch.  It skips at most one row for each version, which
 * scd2_filter_recall can then undo.
 */
bool
scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot)
{
	Fingerprint fingerprint;

	if (filter->rows_until_built >= 0 && filter->rows_until_built-- == 0)
		build(filter);
	if (filter->matcher == NULL || row->kind != ROW_LIVE)
		return false;

	fingerprint = scd2_fingerprint(&filter->hasher, row);
	if (filter->deferral != NULL)
		return scd2_defer(filter->deferral, filter->matcher, fingerprint, row, slot);
	if (!scd2_match_now(filter->matcher, filter->coverage, fingerprint))
		return false;
	filter->load->live_entities++;
	scd2_count(filter->load, row, OUTCOME_UNCHANGED);
	return true;
}

/* After the source's last row. */
void
scd2_filter_end(Filter *filter, Reader *reader)
{
	Load *load = filter->load;

	if (filter->matcher == NULL)
		return;
	if (filter->deferral != NULL)
		load->live_entities +=
			scd2_deferral_match(filter->deferral, filter->matcher, filter->coverage);
	scd2_matcher_end(filter->matcher);
	filter->matcher = NULL;
	scd2_coverage_seal(filter->coverage);
	if (filter->deferral != NULL)
		scd2_deferral_end(filter->deferral, reader);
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
		!scd2_was_seen(filter->coverage, open->table,
					   unconstify(ItemPointerData *, &open->tid)))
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

static void
spool_unseen(Oid table, ItemPointer tid, void *arg)
{
	Filter *filter = arg;

	filter->row.table = table;
	filter->row.tid = *tid;
	scd2_row_spool(&filter->load->layout, &filter->row, filter->unseen);
}

/* Fetches the keys of the versions that no row matched: the changed and the absent. */
void
scd2_filter_report_unseen(Filter *filter)
{
	Load *load = filter->load;
	Row *version = &filter->row;
	Cursor *cursor;

	if (filter->coverage == NULL)
		return;
	filter->unseen = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	scd2_row_clear(&load->layout, version, ROW_PROBE);
	scd2_visit_unseen(filter->coverage, spool_unseen, filter);

	scd2_register_rows("scd2_unseen", filter->unseen, load->layout.desc, load->context);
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
	tuplestore_end(filter->unseen);
}
