/*
 * direct.c
 *	  Inserts versions and sets their ends without a statement.
 *
 * Those two are nearly all that loads do, and for a single row the executor's start-up
 * costs as much as the write.  Only a plain history is written this way: one table, on
 * which a write runs no trigger, rule, check or other code of its users (see
 * catalog/storage.c).  So it does not matter which role is current.  The caller's rights
 * and row security have been checked.
 *
 * Inserts are buffered, and written a page at a time as COPY's are.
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
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "load/write/write.h"

/* The limits of one multi-insert. */
#define BUFFER_ROWS 500
#define BUFFER_BYTES ((Size) 16 * BLCKSZ)

/* Below so many rows, rebuilding the indexes would cost more than it saves. */
#define MIN_ROWS_TO_REBUILD 2000

typedef struct InsertBuffer
{
	TupleTableSlot **slots; /* allocated when first needed, as is each slot */
	int allocated;
	int count;
	Size bytes;
} InsertBuffer;

struct DirectWriter
{
	const LoadTarget *target;
	const Heap *heap;
	Relation table;
	Relation *indexes; /* as in Storage: that of open versions first */
	int count;
	TupleDesc desc; /* see new_slot */
	TupleTableSlot *old;
	TupleTableSlot *slot;
	MemoryContext context;
	MemoryContext scratch; /* reset after each row */
	bool has_updated;

	/*
	 * By column, what applies its length limit, or NULL; and where that runs, if any
	 * does.
	 */
	ExprState **limits;
	ExprContext *limit_context;

	/*
	 * Closed versions, and open ones.  They are kept apart so that the latter fill few
	 * pages.
	 */
	InsertBuffer buffers[2];
	BulkInsertState bulk; /* for an empty history */
	bool rebuilds;		  /* the indexes are built at the end, not row by row */
	int64 last_id;		  /* if the ids are counted here; else 0 */
};

/*
 * Should the indexes be built at the end?  That blocks readers, so it is done only
 * if this transaction has locked them out anyway, as by creating the history.
 */
static bool
may_rebuild(const DirectWriter *writer, int64 expected_rows)
{
	if (!writer->target->is_empty || expected_rows < SIZED(MIN_ROWS_TO_REBUILD) ||
		!CheckRelationLockedByMe(writer->table, AccessExclusiveLock, false))
		return false;

	/* The query that called the load may have one of the indexes open. */
	for (int i = 0; i < writer->count; i++)
	{
		if (writer->indexes[i]->rd_refcnt > 1)
			return false;
	}
	return true;
}

/*
 * Prepares the length limits, as INSERT applies them.  The scan has checked a source's
 * values, but those from a companion may be older than the limit.
 */
static void
prepare_limits(DirectWriter *writer)
{
	const History *history = writer->target->history;

	writer->limits = palloc0(sizeof(ExprState *) * history->ncolumns);
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];
		CaseTestExpr *input;

		if (column->typmod < 0)
			continue;
		input = makeNode(CaseTestExpr);
		input->typeId = column->type;
		input->typeMod = -1;
		writer->limits[c] =
			ExecInitExpr((Expr *) coerce_to_target_type(NULL, (Node *) input, column->type,
														column->type, column->typmod,
														COERCION_ASSIGNMENT,
														COERCE_IMPLICIT_CAST, -1),
						 NULL);
		if (writer->limit_context == NULL)
			writer->limit_context = CreateStandaloneExprContext();
	}
}

/*
 * A slot for a new tuple.  It has a copy of the table's descriptor, because each check of
 * a unique index pins the original, and hundreds of pins on it make that slow.
 */
static TupleTableSlot *
new_slot(const DirectWriter *writer)
{
	return MakeSingleTupleTableSlot(writer->desc, table_slot_callbacks(writer->table));
}

/*
 * Opens a plain history and its indexes.  "expected_rows" is about how many versions are
 * to come.
 */
DirectWriter *
scd2_direct_begin(const LoadTarget *target, int64 expected_rows)
{
	const Storage *storage = target->storage;
	DirectWriter *writer = palloc0(sizeof(DirectWriter));

	writer->target = target;
	writer->context = CurrentMemoryContext;
	writer->heap = linitial(storage->heaps);
	writer->table = table_open(writer->heap->relid, NoLock);
	writer->count = list_length(storage->indexes);
	writer->indexes = palloc(sizeof(Relation) * writer->count);
	for (int i = 0; i < writer->count; i++)
		writer->indexes[i] =
			index_open(list_nth_oid(storage->indexes, i), RowExclusiveLock);
	writer->old = table_slot_create(writer->table, NULL);
	writer->desc = CreateTupleDescCopyConstr(RelationGetDescr(writer->table));
	writer->slot = new_slot(writer);
	writer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 write", ALLOCSET_DEFAULT_SIZES);
	writer->bulk = target->is_empty ? GetBulkInsertState() : NULL;
	writer->rebuilds = may_rebuild(writer, expected_rows);
	prepare_limits(writer);
	return writer;
}

/* Does it rise by one, with no cache?  Other connections would hold cached ids. */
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

/*
 * Gives out a _version_id.  While no one else can insert, only the first comes from the
 * sequence, and scd2_direct_end advances that to the last.
 */
static int64
next_id(DirectWriter *writer)
{
	Oid sequence = writer->target->storage->sequence;
	int64 id;

	if (writer->last_id > 0)
		return ++writer->last_id;
	id = nextval_internal(sequence, false);

	/* A sequence that is near the end of its type is left to refuse the overflow. */
	if (writer->rebuilds && id > 0 && id < PG_INT64_MAX / 2 && counts_by_one(sequence))
		writer->last_id = id;
	return id;
}

static void
set_value(DirectWriter *writer, AttrNumber attnum, Datum value, bool isnull)
{
	writer->slot->tts_values[attnum - 1] = value;
	writer->slot->tts_isnull[attnum - 1] = isnull;
}

/*
 * Enforces NOT NULL.  The executor raises the error, since it knows who may see the
 * row.
 */
static void
check_nulls(const DirectWriter *writer)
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
complete_tuple(DirectWriter *writer, const Row *row)
{
	set_value(writer, writer->heap->until, TimestampTzGetDatum(row->until),
			  row->until == DT_NOEND);
	ExecStoreVirtualTuple(writer->slot);
	check_nulls(writer);
}

static void
form_version(DirectWriter *writer, Row *row)
{
	const Heap *heap = writer->heap;

	memset(writer->slot->tts_isnull, true,
		   sizeof(bool) * RelationGetDescr(writer->table)->natts);
	for (int c = 0; c < writer->target->format.ncolumns; c++)
	{
		Datum value = row->values[c];
		bool isnull = row->nulls[c];

		if (writer->limits[c] != NULL)
		{
			writer->limit_context->caseValue_datum = value;
			writer->limit_context->caseValue_isNull = isnull;
			value = ExecEvalExpr(writer->limits[c], writer->limit_context, &isnull);
		}
		set_value(writer, heap->data[c], value, isnull);
	}
	if (row->id == NO_VERSION_ID)
		row->id = next_id(writer);
	set_value(writer, heap->id, Int64GetDatum(row->id), false);
	set_value(writer, heap->from, TimestampTzGetDatum(row->at), false);
	set_value(writer, heap->deleted, BoolGetDatum(row->kind == ROW_TOMBSTONE), false);
	set_value(writer, heap->recorded, TimestampTzGetDatum(row->recorded_at), false);
	complete_tuple(writer, row);
}

/* False if UNIQUE_CHECK_PARTIAL has found a possible duplicate. */
static bool
add_entry(const DirectWriter *writer, TupleTableSlot *slot, int position,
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
						list_nth(writer->target->storage->index_infos, position));
}

/* False if the version has been changed or deleted since it was read. */
static bool
set_end(DirectWriter *writer, Row *row)
{
	int count = RelationGetDescr(writer->table)->natts;
	TU_UpdateIndexes indexes;
	TM_FailureData failure;
	LockTupleMode mode;

	if (!writer->has_updated)
		CheckCmdReplicaIdentity(writer->table, CMD_UPDATE);
	writer->has_updated = true;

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

	if (row->until == DT_NOEND)
		(void) add_entry(writer, writer->slot, 0, UNIQUE_CHECK_YES, false);

	/*
	 * The other unique indexes lack _available_until, so the new entry equals the old one,
	 * on which any rival waits.  An index that is still being built may lack the old one.
	 */
	for (int i = 1; i < writer->count; i++)
		(void) add_entry(writer, writer->slot, i,
						 writer->indexes[i]->rd_index->indisvalid ? UNIQUE_CHECK_NO
																  : UNIQUE_CHECK_YES,
						 true);
	return true;
}

/*
 * Inserts as ON CONFLICT DO NOTHING does, but without its first look for a conflict,
 * which the probe has just taken.  False if another writer was first; the entity is
 * then locked.
 */
static bool
insert_if_new(DirectWriter *writer, const Row *row)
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
	} while (!scd2_await_entity(writer->target, row));
	return false;
}

/*
 * Writes a buffer's versions, and then their entries index by index, which keeps
 * each index's pages in the processor's cache.
 */
static void
flush(DirectWriter *writer, bool are_open)
{
	InsertBuffer *buffer = &writer->buffers[are_open];

	if (buffer->count == 0)
		return;
	table_multi_insert(writer->table, buffer->slots, buffer->count,
					   GetCurrentCommandId(true), 0, writer->bulk);
	for (int i = are_open ? 0 : 1; i < writer->count && !writer->rebuilds; i++)
	{
		for (int n = 0; n < buffer->count; n++)
			(void) add_entry(writer, buffer->slots[n], i, UNIQUE_CHECK_YES, false);
	}
	for (int n = 0; n < buffer->count; n++)
		ExecClearTuple(buffer->slots[n]);
	buffer->count = 0;
	buffer->bytes = 0;
}

static void
add_slot(DirectWriter *writer, InsertBuffer *buffer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	if (buffer->slots == NULL)
		buffer->slots = palloc(sizeof(TupleTableSlot *) * BUFFER_ROWS);
	buffer->slots[buffer->allocated++] = new_slot(writer);
	MemoryContextSwitchTo(caller);
}

static void
insert_later(DirectWriter *writer, const Row *row)
{
	bool is_open = row->until == DT_NOEND;
	InsertBuffer *buffer = &writer->buffers[is_open];
	TupleTableSlot *slot = writer->slot;

	/*
	 * The writer's slot, which has the version, is swapped for an empty one of the
	 * buffer's.
	 */
	if (buffer->count == buffer->allocated)
		add_slot(writer, buffer);
	writer->slot = buffer->slots[buffer->count];
	buffer->slots[buffer->count++] = slot;
	buffer->bytes += ExecFetchSlotHeapTuple(slot, true, NULL)->t_len;
	if (buffer->count == BUFFER_ROWS || buffer->bytes >= BUFFER_BYTES)
		flush(writer, is_open);
}

static bool
write_row(DirectWriter *writer, WriteKind kind, Row *row)
{
	if (SETS_END(kind))
		return set_end(writer, row);

	form_version(writer, row);
	if (kind == WRITE_INSERT_IF_NEW)
		return insert_if_new(writer, row);
	insert_later(writer, row);
	return true;
}

/*
 * Inserts a version, which gets its Row.id, or sets its end.  A WRITE_INSERT may stay in
 * a buffer until scd2_direct_end.  False if another writer was first.
 */
bool
scd2_direct_write(DirectWriter *writer, WriteKind kind, Row *row)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	bool is_written = write_row(writer, kind, row);

	ExecClearTuple(writer->slot);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->scratch);
	return is_written;
}

/*
 * Writes what is buffered, closes the history, and builds its indexes if they were
 * left out.
 */
void
scd2_direct_end(DirectWriter *writer, Progress *progress)
{
	for (int are_open = 0; are_open < 2; are_open++)
	{
		flush(writer, are_open);
		for (int n = 0; n < writer->buffers[are_open].allocated; n++)
			ExecDropSingleTupleTableSlot(writer->buffers[are_open].slots[n]);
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
		scd2_report_progress(progress, "building the indexes");
		(void) reindex_relation(NULL, writer->heap->relid, REINDEX_REL_CHECK_CONSTRAINTS,
								&(ReindexParams){0});
	}
	if (writer->last_id > 0)
		scd2_reserve_version_ids(writer->target->history,
								 psprintf(INT64_FORMAT, writer->last_id));
}
