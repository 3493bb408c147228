/*
 * direct.c
 *	  Closes and inserts versions without a statement.
 *
 * These two actions are nearly all that loads do, and for a single row the
 * executor's start-up costs as much as the write.  Only a plain history is written
 * this way: one table, on which a write runs no trigger, rule, check or other code
 * of its users (see catalog/storage.c).  So it does not matter which role is
 * current.  Rights and row security have been checked.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/load.h"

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
};

Writer *
scd2_writer_begin(Load *load)
{
	const Storage *storage = load->storage;
	Writer *writer = palloc(sizeof(Writer));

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

	if (scd2_action_count(load, ACTION_CLOSE) > 0)
		CheckCmdReplicaIdentity(writer->table, CMD_UPDATE);
	return writer;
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
	for (int c = 0; c < writer->load->layout.ncolumns; c++)
		set_value(writer, heap->data[c], row->values[c], row->nulls[c]);
	set_value(writer, heap->id,
			  Int64GetDatum(
				  writer->load->keeps_ids
					  ? row->serial
					  : nextval_internal(writer->load->storage->sequence, false)),
			  false);
	set_value(writer, heap->from, TimestampTzGetDatum(row->at), false);
	set_value(writer, heap->deleted, BoolGetDatum(row->kind == ROW_TOMBSTONE), false);
	set_value(writer, heap->recorded, TimestampTzGetDatum(row->recorded_at), false);
	complete_tuple(writer, row);
}

/* False if UNIQUE_CHECK_PARTIAL has found a possible duplicate. */
static bool
add_entry(const Writer *writer, int position, IndexUniqueCheck check, bool is_unchanged)
{
	Relation index = writer->indexes[position];
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < index->rd_index->indnatts; i++)
		values[i] =
			slot_getattr(writer->slot, index->rd_index->indkey.values[i], &nulls[i]);
	return index_insert(index, values, nulls, &writer->slot->tts_tid, writer->table,
						index->rd_index->indisunique ? check : UNIQUE_CHECK_NO,
						is_unchanged,
						list_nth(writer->load->storage->index_infos, position));
}

static void
add_entries(const Writer *writer, int first)
{
	for (int i = first; i < writer->count; i++)
		(void) add_entry(writer, i, UNIQUE_CHECK_YES, false);
}

static bool
close_version(Writer *writer, Row *row)
{
	int count = RelationGetDescr(writer->table)->natts;
	TU_UpdateIndexes indexes;
	TM_FailureData failure;
	LockTupleMode mode;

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
		(void) add_entry(writer, 0, UNIQUE_CHECK_YES, false);
	for (int i = 1; i < writer->count; i++)
		(void) add_entry(writer, i, UNIQUE_CHECK_NO, true);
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
		is_first = add_entry(writer, 0, UNIQUE_CHECK_PARTIAL, false);
		table_tuple_complete_speculative(writer->table, writer->slot, token, is_first);
		SpeculativeInsertionLockRelease(xid);
		if (is_first)
		{
			add_entries(writer, 1);
			return true;
		}
	} while (!scd2_await_entity(writer->load, row));
	return false;
}

static bool
write_row(Writer *writer, Action action, Row *row)
{
	if (action == ACTION_CLOSE)
		return close_version(writer, row);

	form_version(writer, row);
	if (action == ACTION_FOUND)
		return found_entity(writer, row);
	simple_table_tuple_insert(writer->table, writer->slot);
	add_entries(writer, row->until == DT_NOEND ? 0 : 1);
	return true;
}

/* For ACTION_FOUND, ACTION_CLOSE and ACTION_INSERT.  False if another writer was first. */
bool
scd2_write(Writer *writer, Action action, Row *row)
{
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
	ExecDropSingleTupleTableSlot(writer->old);
	ExecDropSingleTupleTableSlot(writer->slot);
	for (int i = 0; i < writer->count; i++)
		index_close(writer->indexes[i], NoLock);
	table_close(writer->table, NoLock);
}
