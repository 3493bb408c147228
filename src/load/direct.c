/*
 * direct.c
 *	  Closes and inserts versions without a statement.
 *
 * These two actions are nearly all that loads do, and for a single row the
 * executor's start-up costs more than the write.  Only a plain history is written
 * this way: one table, with no trigger, rule or generated column that could tell
 * the difference.  Constraints and indexes are the server's work here too.  The
 * caller has checked rights and row security.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "load/load.h"

struct Writer
{
	const Layout *layout;
	const Heap *heap;
	Relation table;
	EState *estate;
	ResultRelInfo *target;
	ExprState *next_id;
	TupleTableSlot *old;
	TupleTableSlot *slot;
};

Writer *
scd2_writer_begin(const Load *load)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Writer *writer = palloc(sizeof(Writer));

	writer->layout = &load->layout;
	writer->heap = linitial(load->storage->heaps);
	writer->table = table_open(writer->heap->relid, RowExclusiveLock);
	writer->estate = estate;
	writer->target = makeNode(ResultRelInfo);
	InitResultRelInfo(writer->target, writer->table, 0, NULL, 0);
	ExecOpenIndices(writer->target, scd2_action_count(load, ACTION_FOUND) > 0);
	writer->next_id = ExecInitExpr(load->storage->next_id, NULL);
	writer->old = table_slot_create(writer->table, &estate->es_tupleTable);
	writer->slot = table_slot_create(writer->table, &estate->es_tupleTable);

	if (scd2_action_count(load, ACTION_CLOSE) > 0)
		CheckCmdReplicaIdentity(writer->table, CMD_UPDATE);
	MemoryContextSwitchTo(caller);
	return writer;
}

static void
set_value(Writer *writer, AttrNumber attnum, Datum value, bool isnull)
{
	writer->slot->tts_values[attnum - 1] = value;
	writer->slot->tts_isnull[attnum - 1] = isnull;
}

static void
complete_tuple(Writer *writer, const Row *row)
{
	set_value(writer, writer->heap->until, TimestampTzGetDatum(row->until),
			  row->until == DT_NOEND);
	ExecStoreVirtualTuple(writer->slot);
	if (RelationGetDescr(writer->table)->constr != NULL)
		ExecConstraints(writer->target, writer->slot, writer->estate);
}

static void
form_version(Writer *writer, const Row *row)
{
	const Heap *heap = writer->heap;
	bool isnull;
	Datum id =
		ExecEvalExpr(writer->next_id, GetPerTupleExprContext(writer->estate), &isnull);

	memset(writer->slot->tts_isnull, true,
		   sizeof(bool) * RelationGetDescr(writer->table)->natts);
	for (int c = 0; c < writer->layout->ncolumns; c++)
		set_value(writer, heap->data[c], row->values[c], row->nulls[c]);
	set_value(writer, heap->id, id, isnull);
	set_value(writer, heap->from, TimestampTzGetDatum(row->at), false);
	set_value(writer, heap->deleted, BoolGetDatum(row->kind == ROW_TOMBSTONE), false);
	set_value(writer, heap->recorded, TimestampTzGetDatum(row->recorded_at), false);
	complete_tuple(writer, row);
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
	if (indexes != TU_None)
		(void) ExecInsertIndexTuples(writer->target, writer->slot, writer->estate, true,
									 false, NULL, NIL, indexes == TU_Summarizing);
	return true;
}

static void
insert_version(Writer *writer)
{
	simple_table_tuple_insert(writer->table, writer->slot);
	(void) ExecInsertIndexTuples(writer->target, writer->slot, writer->estate, false,
								 false, NULL, NIL, false);
}

/* As ON CONFLICT DO NOTHING, less the first check, which the probe has just made. */
static bool
insert_unless_taken(Writer *writer)
{
	TransactionId xid = GetCurrentTransactionId();
	ItemPointerData other;
	ItemPointerData none;

	ItemPointerSetInvalid(&none);
	do
	{
		uint32 token = SpeculativeInsertionLockAcquire(xid);
		bool conflict = false;

		table_tuple_insert_speculative(writer->table, writer->slot,
									   GetCurrentCommandId(true), 0, NULL, token);
		(void) ExecInsertIndexTuples(writer->target, writer->slot, writer->estate, false,
									 true, &conflict, NIL, false);
		table_tuple_complete_speculative(writer->table, writer->slot, token, !conflict);
		SpeculativeInsertionLockRelease(xid);
		if (!conflict)
			return true;
	} while (ExecCheckIndexConstraints(writer->target, writer->slot, writer->estate,
									   &other, &none, NIL));
	return false;
}

/* For ACTION_FOUND, ACTION_CLOSE and ACTION_INSERT.  False if another writer was first. */
bool
scd2_write(Writer *writer, Action action, Row *row)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->estate));
	bool is_written = true;

	ExecClearTuple(writer->slot);
	if (action == ACTION_CLOSE)
		is_written = close_version(writer, row);
	else
	{
		form_version(writer, row);
		if (action == ACTION_FOUND)
			is_written = insert_unless_taken(writer);
		else
			insert_version(writer);
	}
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(writer->estate);
	return is_written;
}

void
scd2_writer_end(Writer *writer)
{
	ExecCloseIndices(writer->target);
	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	table_close(writer->table, NoLock);
	FreeExecutorState(writer->estate);
}
