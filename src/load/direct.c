/*
 * direct.c
 *	  Closes and inserts versions without a statement.
 *
 * These two actions are nearly all that loads do, and for a single row the
 * executor's start-up costs as much as the write.  Only a plain history is written
 * this way: one table, on which a write runs no trigger, rule, check or other code
 * of its users (see catalog/storage.c).  So it does not matter which role is
 * current.  Rights and row security have been checked.
 *
 * Inserts are collected, and written a page at a time as COPY's are.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "load/load.h"

/* The limits of one multi-insert. */
#define PENDING_ROWS 500
#define PENDING_BYTES ((Size) 16 * BLCKSZ)

/* Below so many rows, rebuilding the indexes would cost more than it saves. */
#define MIN_ROWS_TO_REBUILD 2000

typedef struct Pending
{
	TupleTableSlot **slots;		 /* allocated as they are needed, like each slot */
	bool succeeds[PENDING_ROWS]; /* it follows an open version that we have closed */
	int allocated;
	int count;
	Size bytes;
} Pending;

struct Writer
{
	Load *load;
	const Heap *heap;
	Relation table;
	Relation *indexes; /* as in Storage: that of open versions first */
	int count;
	TupleTableSlot *old;
	TupleTableSlot *slot;
	MemoryContext scratch;
	bool has_closed;

	/* Closed versions, and open ones.  Apart, the open ones lie on few pages. */
	Pending pending[2];
	BulkInsertState bulk; /* for an empty history */
	bool rebuilds;		  /* the indexes are built at the end */
	int64 last_id;		  /* if so, and the ids are counted here; else 0 */
};

/*
 * A rebuild blocks readers, so it is only for a history that this transaction has
 * locked them out of anyway, as by creating it.
 */
static bool
may_rebuild(const Writer *writer)
{
	const Load *load = writer->load;

	if (!load->history_is_empty ||
		Max(load->run.source_rows, load->keys_checked) < SIZED(MIN_ROWS_TO_REBUILD) ||
		!CheckRelationLockedByMe(writer->table, AccessExclusiveLock, false))
		return false;

	/* A query that calls us may be using one. */
	for (int i = 0; i < writer->count; i++)
	{
		if (writer->indexes[i]->rd_refcnt > 1)
			return false;
	}
	return true;
}

static Writer *
begin(Load *load)
{
	MemoryContext caller = MemoryContextSwitchTo(load->context);
	const Storage *storage = load->storage;
	Writer *writer = palloc0(sizeof(Writer));

	writer->load = load;
	writer->heap = linitial(storage->heaps);
	writer->table = table_open(writer->heap->relid, NoLock);
	writer->count = list_length(storage->indexes);
	writer->indexes = palloc(sizeof(Relation) * writer->count);
	for (int i = 0; i < writer->count; i++)
		writer->indexes[i] =
			index_open(list_nth_oid(storage->indexes, i), RowExclusiveLock);
	writer->old = table_slot_create(writer->table, NULL);
	writer->slot = table_slot_create(writer->table, NULL);
	writer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 write", ALLOCSET_DEFAULT_SIZES);
	writer->bulk = load->history_is_empty ? GetBulkInsertState() : NULL;
	writer->rebuilds = may_rebuild(writer);
	MemoryContextSwitchTo(caller);
	return writer;
}

/* A cache would leave connections holding ids that we are about to use. */
static bool
counts_by_one(Oid sequence)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for sequence %u", sequence);
	result = ((Form_pg_sequence) GETSTRUCT(tuple))->seqincrement == 1 &&
			 ((Form_pg_sequence) GETSTRUCT(tuple))->seqcache == 1;
	ReleaseSysCache(tuple);
	return result;
}

/* While nobody else can insert, the sequence need only hear of the first and the last. */
static int64
next_id(Writer *writer)
{
	Oid sequence = writer->load->storage->sequence;
	int64 id =
		writer->last_id > 0 ? writer->last_id + 1 : nextval_internal(sequence, false);

	if (writer->last_id > 0 || (writer->rebuilds && counts_by_one(sequence)))
		writer->last_id = id;
	return id;
}

static void
set_value(Writer *writer, AttrNumber attnum, Datum value, bool isnull)
{
	writer->slot->tts_values[attnum - 1] = value;
	writer->slot->tts_isnull[attnum - 1] = isnull;
}

/* Leaves the error to the executor, which also knows who may see the row. */
static void
check_nulls(const Writer *writer)
{
	TupleDesc desc = RelationGetDescr(writer->table);

	for (int i = 0; i < desc->natts; i++)
	{
		if (writer->slot->tts_isnull[i] && TupleDescAttr(desc, i)->attnotnull)
		{
			ResultRelInfo *target = makeNode(ResultRelInfo);

			InitResultRelInfo(target, writer->table, 0, NULL, 0);
			ExecConstraints(target, writer->slot, CreateExecutorState());
		}
	}
}

static void
complete_tuple(Writer *writer, const Row *row)
{
	set_value(writer, writer->heap->until, TimestampTzGetDatum(row->until),
			  row->until == DT_NOEND);
	ExecStoreVirtualTuple(writer->slot);
	check_nulls(writer);
}

static void
form_version(Writer *writer, const Row *row)
{
	const Heap *heap = writer->heap;

	memset(writer->slot->tts_isnull, true,
		   sizeof(bool) * RelationGetDescr(writer->table)->natts);
	for (int c = 0; c < writer->load->format.ncolumns; c++)
		set_value(writer, heap->data[c], row->values[c], row->nulls[c]);
	set_value(writer, heap->id,
			  Int64GetDatum(writer->load->keeps_ids ? row->serial : next_id(writer)),
			  false);
	set_value(writer, heap->from, TimestampTzGetDatum(row->at), false);
	set_value(writer, heap->deleted, BoolGetDatum(row->kind == ROW_TOMBSTONE), false);
	set_value(writer, heap->recorded, TimestampTzGetDatum(row->recorded_at), false);
	complete_tuple(writer, row);
}

/* False if UNIQUE_CHECK_PARTIAL has found a possible duplicate. */
static bool
add_entry(const Writer *writer, TupleTableSlot *slot, int position,
		  IndexUniqueCheck check, bool is_unchanged)
{
	Relation index = writer->indexes[position];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < index->rd_index->indnatts; i++)
		values[i] = slot_getattr(slot, index->rd_index->indkey.values[i], &nulls[i]);
	return index_insert(index, values, nulls, &slot->tts_tid, writer->table,
						index->rd_index->indisunique ? check : UNIQUE_CHECK_NO,
						is_unchanged,
						list_nth(writer->load->storage->index_infos, position));
}

static bool
close_version(Writer *writer, Row *row)
{
	int count = RelationGetDescr(writer->table)->natts;
	TU_UpdateIndexes indexes;
	TM_FailureData failure;
	LockTupleMode mode;

	if (!writer->has_closed)
		CheckCmdReplicaIdentity(writer->table, CMD_UPDATE);
	writer->has_closed = true;

	if (!table_tuple_fetch_row_version(writer->table, &row->tid, SnapshotAny, writer->old))
		return false;
	slot_getallattrs(writer->old);
	memcpy(writer->slot->tts_values, writer->old->tts_values, sizeof(Datum) * count);
	memcpy(writer->slot->tts_isnull, writer->old->tts_isnull, sizeof(bool) * count);
	complete_tuple(writer, row);

	if (table_tuple_update(writer->table, &row->tid, writer->slot,
						   GetCurrentCommandId(true), GetActiveSnapshot(),
						   InvalidSnapshot, true, &failure, &mode, &indexes) != TM_Ok)
		return false;
	if (indexes == TU_None)
		return true;

	/* No other unique index has _available_until, so none can gain a duplicate. */
	if (row->until == DT_NOEND)
		(void) add_entry(writer, writer->slot, 0, UNIQUE_CHECK_YES, false);
	for (int i = 1; i < writer->count; i++)
		(void) add_entry(writer, writer->slot, i, UNIQUE_CHECK_NO, true);
	return true;
}

/* As ON CONFLICT DO NOTHING, less the first check, which the probe has just made. */
static bool
found_entity(Writer *writer, const Row *row)
{
	TransactionId xid = GetCurrentTransactionId();

	do
	{
		uint32 token = SpeculativeInsertionLockAcquire(xid);
		bool is_first;

		table_tuple_insert_speculative(writer->table, writer->slot,
									   GetCurrentCommandId(true), 0, NULL, token);
		is_first = add_entry(writer, writer->slot, 0, UNIQUE_CHECK_PARTIAL, false);
		table_tuple_complete_speculative(writer->table, writer->slot, token, is_first);
		SpeculativeInsertionLockRelease(xid);
		if (is_first)
		{
			for (int i = 1; i < writer->count; i++)
				(void) add_entry(writer, writer->slot, i, UNIQUE_CHECK_YES, false);
			return true;
		}
	} while (!scd2_await_entity(writer->load, row));
	return false;
}

/* Index by index, so that each one's pages stay in the processor's cache. */
static void
flush(Writer *writer, bool are_open)
{
	Pending *pending = &writer->pending[are_open];

	if (pending->count == 0)
		return;
	table_multi_insert(writer->table, pending->slots, pending->count,
					   GetCurrentCommandId(true), 0, writer->bulk);
	for (int i = are_open ? 0 : 1; i < writer->count && !writer->rebuilds; i++)
	{
		for (int n = 0; n < pending->count; n++)
		{
			/* Until we commit, the version that it follows stops any rival. */
			bool is_safe = i == 0 && pending->succeeds[n];

			(void) add_entry(writer, pending->slots[n], i,
							 is_safe ? UNIQUE_CHECK_NO : UNIQUE_CHECK_YES, false);
		}
	}
	for (int n = 0; n < pending->count; n++)
		ExecClearTuple(pending->slots[n]);
	pending->count = 0;
	pending->bytes = 0;
}

static void
add_slot(Writer *writer, Pending *pending)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->load->context);

	if (pending->slots == NULL)
		pending->slots = palloc(sizeof(TupleTableSlot *) * PENDING_ROWS);
	pending->slots[pending->allocated++] = table_slot_create(writer->table, NULL);
	MemoryContextSwitchTo(caller);
}

static void
insert_later(Writer *writer, const Row *row)
{
	bool is_open = row->until == DT_NOEND;
	Pending *pending = &writer->pending[is_open];
	TupleTableSlot *slot = writer->slot;

	/* It trades places with an empty one. */
	if (pending->count == pending->allocated)
		add_slot(writer, pending);
	writer->slot = pending->slots[pending->count];
	pending->succeeds[pending->count] = OidIsValid(row->table);
	pending->slots[pending->count++] = slot;
	pending->bytes += ExecFetchSlotHeapTuple(slot, true, NULL)->t_len;
	if (pending->count == PENDING_ROWS || pending->bytes >= PENDING_BYTES)
		flush(writer, is_open);
}

static bool
write_row(Writer *writer, Action action, Row *row)
{
	if (action == ACTION_CLOSE)
		return close_version(writer, row);

	form_version(writer, row);
	if (action == ACTION_FOUND)
		return found_entity(writer, row);
	insert_later(writer, row);
	return true;
}

/*
 * For ACTION_FOUND, ACTION_CLOSE and ACTION_INSERT, the last of which may wait for
 * scd2_writer_end.  False if another writer was first.
 */
bool
scd2_write(Load *load, Action action, Row *row)
{
	Writer *writer = load->writer != NULL ? load->writer : (load->writer = begin(load));
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	bool is_written = write_row(writer, action, row);

	ExecClearTuple(writer->slot);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->scratch);
	return is_written;
}

void
scd2_writer_end(Writer *writer)
{
	for (int are_open = 0; are_open < 2; are_open++)
	{
		flush(writer, are_open);
		for (int n = 0; n < writer->pending[are_open].allocated; n++)
			ExecDropSingleTupleTableSlot(writer->pending[are_open].slots[n]);
	}
	if (writer->bulk != NULL)
		FreeBulkInsertState(writer->bulk);
	ExecDropSingleTupleTableSlot(writer->old);
	ExecDropSingleTupleTableSlot(writer->slot);
	for (int i = 0; i < writer->count; i++)
		index_close(writer->indexes[i], NoLock);
	table_close(writer->table, NoLock);
	CommandCounterIncrement();

	if (writer->rebuilds)
	{
		scd2_report_progress(writer->load, "building the indexes");
		(void) reindex_relation(NULL, writer->heap->relid, REINDEX_REL_CHECK_CONSTRAINTS,
								&(ReindexParams){0});
	}
	if (writer->last_id > 0)
		scd2_ensure_version_ids(writer->load->history);
}
