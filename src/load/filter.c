/*
 * filter.c
 *	  Skips source rows that repeat their entity's open version.
 *
 * It holds a fingerprint of each live open version, as far as
 * maintenance_work_mem goes.  It decides nothing: a row that it does not
 * recognize, and a version that no row matched, go on to the decider.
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

#define MAX_TABLES (1 << 15)

typedef struct Entry
{
	Fingerprint fingerprint;
	ItemPointerData tid;
	uint16 table : 15; /* position in Filter.tables */
	uint16 seen : 1;
} Entry;

#define SLOTS_PER_ENTRY 2

struct Filter
{
	Load *load;
	Hasher hasher;
	int64 rows_until_built; /* negative once it is, or if it never will be */
	Row version;

	Entry *entries; /* in the order of the scan */
	uint32 count;
	uint32 allocated;
	uint32 capacity;
	uint32 *slots;	 /* open addressing; an entry's position plus one */
	uint32 expected; /* the entry after the last that matched */
	List *tables;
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

static inline uint32
first_slot(const Filter *filter, Fingerprint fingerprint)
{
	return (uint32) (((fingerprint.low >> 32) * filter->count * SLOTS_PER_ENTRY) >> 32);
}

static inline uint32
next_slot(const Filter *filter, uint32 slot)
{
	return slot + 1 == filter->count * SLOTS_PER_ENTRY ? 0 : slot + 1;
}

/* False if there is no room. */
static bool
add_entry(Filter *filter, const Row *version)
{
	if (filter->count == filter->capacity)
		return false;

	/* A scan takes the partitions one after another. */
	if (filter->tables == NIL || llast_oid(filter->tables) != version->table)
	{
		MemoryContext caller;

		if (list_length(filter->tables) == MAX_TABLES)
			return false;
		caller = MemoryContextSwitchTo(filter->load->context);
		filter->tables = lappend_oid(filter->tables, version->table);
		MemoryContextSwitchTo(caller);
	}
	if (filter->count == filter->allocated)
	{
		filter->allocated = Min(filter->allocated * 2, filter->capacity);
		filter->entries =
			repalloc_huge(filter->entries, sizeof(Entry) * filter->allocated);
	}
	filter->entries[filter->count++] =
		(Entry){.fingerprint = scd2_fingerprint(&filter->hasher, version),
				.tid = version->tid,
				.table = list_length(filter->tables) - 1};
	return true;
}

static void
take_version(TupleTableSlot *slot, void *arg)
{
	Filter *filter = arg;
	Load *load = filter->load;

	scd2_tick(load, "reading open versions");
	scd2_row_from_slot(&load->layout, &filter->version, slot);
	if (!add_entry(filter, &filter->version) && load->complete)
		scd2_absence_note_version(load->absence, &filter->version);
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

	filter->allocated = 1024;
	filter->entries =
		MemoryContextAlloc(load->context, sizeof(Entry) * filter->allocated);
	scd2_scan(psprintf("SELECT %s FROM %s h WHERE h._available_until IS NULL AND NOT h._deleted",
					   scd2_version_columns(&load->layout, wanted), load->history->sql),
			  NULL, take_version, filter);

	filter->slots =
		MemoryContextAllocExtended(load->context,
								   sizeof(uint32) * SLOTS_PER_ENTRY * filter->count,
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (uint32 i = 0; i < filter->count; i++)
	{
		uint32 slot = first_slot(filter, filter->entries[i].fingerprint);

		CHECK_FOR_INTERRUPTS();
		while (filter->slots[slot] != 0)
			slot = next_slot(filter, slot);
		filter->slots[slot] = i + 1;
	}
}

Filter *
scd2_filter_begin(Load *load)
{
	Filter *filter = palloc0(sizeof(Filter));
	size_t entry_size = sizeof(Entry) + sizeof(uint32) * SLOTS_PER_ENTRY;

	filter->load = load;
	filter->rows_until_built = -1;
	if (load->history_is_empty || !load->is_merge || load->is_trigger ||
		scd2_reads_whole_entities(load))
		return filter;

	scd2_hasher_init(&filter->hasher, &load->layout, significant_columns(load),
					 load->history->event_time);
	scd2_row_init(&load->layout, &filter->version);
	if (scd2_filter_mode != FILTER_OFF)
		filter->capacity = Min((uint64) maintenance_work_mem * 1024 / entry_size,
							   PG_INT32_MAX / SLOTS_PER_ENTRY);

	/* A complete load needs the scan in any case, to find the absent. */
	if (load->complete || scd2_filter_mode == FILTER_ON)
		build(filter);
	else if (scd2_filter_mode == FILTER_AUTO)
		filter->rows_until_built =
			Max(MIN_ROWS, MIN_ROWS_PER_PAGE * history_pages(load->history->relid));
	return filter;
}

static Entry *
find_entry(Filter *filter, const Row *row)
{
	Fingerprint fingerprint;

	if (filter->count == 0)
		return NULL;
	fingerprint = scd2_fingerprint(&filter->hasher, row);

	/* Exports tend to keep their order, and a good guess saves two cache misses. */
	if (filter->expected < filter->count &&
		scd2_same_fingerprint(filter->entries[filter->expected].fingerprint, fingerprint))
		return &filter->entries[filter->expected++];

	for (uint32 slot = first_slot(filter, fingerprint); filter->slots[slot] != 0;
		 slot = next_slot(filter, slot))
	{
		Entry *entry = &filter->entries[filter->slots[slot] - 1];

		if (scd2_same_fingerprint(entry->fingerprint, fingerprint))
		{
			filter->expected = filter->slots[slot];
			return entry;
		}
	}
	return NULL;
}

/* Skips at most one row for each version, which scd2_filter_recall can then undo. */
bool
scd2_filter_skips(Filter *filter, const Row *row)
{
	Entry *entry;

	if (filter->rows_until_built >= 0 && filter->rows_until_built-- == 0)
		build(filter);

	entry = row->kind == ROW_LIVE ? find_entry(filter, row) : NULL;
	if (entry == NULL || entry->seen)
		return false;
	entry->seen = true;
	filter->load->live_entities++;
	return true;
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
	Entry *entry = open->kind == ROW_VERSION ? find_entry(filter, open) : NULL;

	if (entry == NULL || !entry->seen)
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
	Tuplestorestate *unseen;
	Row *version = &filter->version;
	Cursor *cursor;

	if (filter->count == 0)
		return;

	unseen = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	scd2_row_clear(&load->layout, version, ROW_PROBE);
	for (uint32 i = 0; i < filter->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (filter->entries[i].seen)
			continue;
		version->table = list_nth_oid(filter->tables, filter->entries[i].table);
		version->tid = filter->entries[i].tid;
		scd2_row_spool(&load->layout, version, unseen);
	}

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
