/*
 * filter.c
 *	  Skips source rows that repeat their entity's open version.
 *
 * It takes a fingerprint of each live open version, and of each row.  It decides
 * nothing: a row that it does not recognize, and a version that no row matched, go on
 * to the decider.  If the fingerprints spill, or are still being taken by a worker, rows
 * wait in deferral.c for their answer.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "load/load.h"

/*
 * An incremental load builds the filter only once it has read this many rows,
 * and this many for each page of the history.  From there on, one scan is
 * cheaper than a lookup for each row.
 */
#define MIN_ROWS 20000
#define MIN_ROWS_PER_PAGE 2

#define ROWS_PER_POLL 1024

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
	Survey *survey;			 /* NULL unless a worker reads the versions */
	int guc_level;			 /* if so */
	Coverage *deferred;		 /* NULL if rows are answered at once */
	Deferral *deferral;		 /* likewise */
	Tuplestorestate *unseen; /* versions that no row matched, in a complete load */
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
		if (column->use != COLUMN_IGNORED || (load->correcting && !history->event_time) ||
			c == history->effective || scd2_is_member(history->order, c) ||
			column->added_at == load->run.start ||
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
spool_unseen(Oid table, ItemPointer tid, void *arg)
{
	Filter *filter = arg;

	scd2_row_clear(&filter->load->format, &filter->row, ROW_PROBE);
	filter->row.table = table;
	filter->row.tid = *tid;
	scd2_row_spool(&filter->load->format, &filter->row, filter->unseen);
}

static void
add_version(SurveyedVersion *version, void *arg)
{
	Filter *filter = arg;
	uint32 place;

	scd2_tick(filter->load, "reading open versions");
	if (scd2_cover(filter->coverage, version->table, &version->tid, &place))
		scd2_matcher_add(filter->matcher, version->fingerprint, place);
	else if (filter->load->complete)
		spool_unseen(version->table, &version->tid, filter);
}

static void
take_version(TupleTableSlot *slot, void *arg)
{
	Filter *filter = arg;
	Row *row = &filter->row;

	scd2_row_from_slot(&filter->load->format, row, slot);
	add_version(&(SurveyedVersion){scd2_fingerprint(&filter->hasher, row), row->table,
								   row->tid},
				filter);
}

static void
defer_rows(Filter *filter)
{
	filter->deferred = scd2_coverage_begin(filter->load->context, FILTER_MEMORY / 2);
	filter->deferral = scd2_deferral_begin(filter->load, filter->deferred);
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
 * A worker pays only if rows can wait cheaply.  It knows the history as it is stored,
 * which a dry run may not, and a conversion may need a subtransaction.  Shards run side
 * by side already.
 */
static bool
wants_worker(const Load *load)
{
	return max_parallel_workers_per_gather > 0 && !IsInParallelMode() &&
		   load->history->given == NULL && scd2_short_cuts != SHORT_CUTS_OFF &&
		   load->watermark == NULL && load->converted.count == 0 &&
		   !(load->dry_run && load->source->alters_history) &&
		   get_rel_persistence(load->history->relid) != RELPERSISTENCE_TEMP &&
		   history_pages(load->history->relid) >= min_parallel_table_scan_size &&
		   is_stored(load->source->relid);
}

static void
build(Filter *filter, bool with_worker)
{
	Load *load = filter->load;
	char *query =
		psprintf("SELECT %s FROM %s h WHERE h._available_until IS NULL AND NOT h._deleted",
				 scd2_version_columns(&load->format, filter->hasher.columns),
				 load->history->sql);

	filter->rows_until_built = -1;
	filter->coverage =
		scd2_coverage_begin(load->context,
							scd2_short_cuts == SHORT_CUTS_OFF ? 0 : FILTER_MEMORY / 2);
	filter->matcher = scd2_matcher_begin(load->context, FILTER_MEMORY);
	if (load->complete)
		filter->unseen = tuplestore_begin_heap(false, false, SPOOL_MEMORY);

	if (with_worker)
		filter->survey = scd2_survey_begin(&filter->hasher, query, add_version, filter);
	if (filter->survey != NULL)
	{
		/* Rows that come through a Gather have lost their TIDs. */
		filter->guc_level = NewGUCNestLevel();
		scd2_set_local("max_parallel_workers_per_gather", "0");
		defer_rows(filter);
		return;
	}
	scd2_for_each_row(query, NULL, take_version, filter);
	if (!scd2_matcher_seal(filter->matcher))
		defer_rows(filter);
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

	scd2_hasher_init(&filter->hasher, &load->format, significant_columns(load),
					 load->history->event_time);
	scd2_row_init(&load->format, &filter->row);

	/* A complete load needs the scan in any case, to find the absent. */
	if (load->complete || scd2_short_cuts >= SHORT_CUTS_ON)
		filter->rows_until_built = 0;
	else if (scd2_short_cuts == SHORT_CUTS_AUTO)
		filter->rows_until_built =
			Max(MIN_ROWS, MIN_ROWS_PER_PAGE * history_pages(load->history->relid));
	return filter;
}

/* Before the source's first row.  Nothing may be written until scd2_filter_end. */
void
scd2_filter_start(Filter *filter)
{
	if (filter->rows_until_built == 0)
		build(filter, wants_worker(filter->load));
}

/*
 * False if the row is for the batch.  It skips at most one row for each version, which
 * scd2_filter_recall can then undo.
 */
bool
scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot)
{
	Fingerprint fingerprint;

	if (filter->rows_until_built > 0 && --filter->rows_until_built == 0)
		build(filter, false);
	if (filter->survey != NULL && filter->load->run.source_rows % ROWS_PER_POLL == 0)
		scd2_survey_poll(filter->survey);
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
	if (filter->survey != NULL)
	{
		scd2_unpin(filter->guc_level);
		scd2_survey_end(filter->survey);
		filter->survey = NULL;
		(void) scd2_matcher_seal(filter->matcher);
	}
	if (filter->deferral != NULL)
		load->live_entities +=
			scd2_match_deferred(filter->matcher, filter->coverage, filter->deferred);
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
	scd2_row_clear(&load->format, skipped, ROW_LIVE);
	for (int c = 0; c < load->format.ncolumns; c++)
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
	Row *version = &filter->row;
	Cursor *cursor;

	if (filter->coverage == NULL)
		return;
	scd2_visit_unseen(filter->coverage, spool_unseen, filter);

	scd2_register_rows("scd2_unseen", filter->unseen, load->format.desc, load->context);
	cursor =
		scd2_cursor_open(NULL,
						 psprintf("SELECT %s FROM scd2_unseen r JOIN %s h ON " SAME_TUPLE,
								  scd2_version_columns(&load->format, scd2_absence_columns(
																		  load->absence)),
								  load->history->sql));
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		scd2_row_from_slot(&load->format, version, slot);
		scd2_absence_note_version(load->absence, version);
	}
	scd2_cursor_close(cursor);
	tuplestore_end(filter->unseen);
}
