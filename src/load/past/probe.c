/*
 * probe.c
 *	  Finds an entity's open version through the index, and locks it if need be.
 *
 * Where writers share a history, the lock on that row is the lock on the entity.
 *
 * Like the server's check of a unique index, a probe reads with a dirty snapshot.  So it
 * sees whom to wait for, and what a transaction's own snapshot misses.  It also takes no
 * predicate locks, which would make writers of other entities fail.
 *
 * A partition is locked and opened only when an entity's open version may be in it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/past/past.h"

/* A scan of one table by its index on the key. */
typedef struct Search
{
	const Heap *heap;
	Relation table;
	Relation index;
	IndexScanDesc scan;
	ScanKey keys;
	TupleTableSlot *slot;
} Search;

/* Index scans leak a little each time, so they are begun afresh after so many. */
#define PROBES_PER_SCAN 1024

struct Probe
{
	const LoadTarget *target;
	SnapshotData dirty;
	MemoryContext context; /* of the scans */
	int64 uses;
	List *versions;	   /* a Search for each table that has been opened */
	Location location; /* of the entity in hand */
	Search events;
	Search corrections;

	/*
	 * For PAST_RECENT: the open version and its events, and how many have been handed
	 * out.
	 */
	RowList recent;
	int handed_out;
};

static void
begin_scan(Search *scan, const Heap *heap, Snapshot snapshot)
{
	int count;

	scan->heap = heap;
	scan->table = table_open(heap->relid, AccessShareLock);
	scan->index = index_open(heap->index, AccessShareLock);
	count = IndexRelationGetNumberOfKeyAttributes(scan->index);
	scan->scan = index_beginscan(scan->table, scan->index, snapshot, NULL, count, 0);
	scan->slot = table_slot_create(scan->table, NULL);
	scan->keys = memcpy(palloc(sizeof(ScanKeyData) * count), heap->keys,
						sizeof(ScanKeyData) * count);
	for (int i = 0; i < count; i++)
		scan->keys[i].sk_func.fn_mcxt = CurrentMemoryContext;
}

static void
end_scan(Search *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
}

/* "since" counts only in an index that has a time after the key. */
static void
restart(const Probe *probe, Search *scan, const Row *key, TimestampTz since)
{
	ColumnSet columns = probe->target->history->key;
	int count = IndexRelationGetNumberOfKeyAttributes(scan->index);
	ScanKey keys = scan->keys;

	for (int i = 0; i < Min(count, columns.count + 1); i++)
		keys[i].sk_argument = i < columns.count ? key->values[columns.members[i]]
												: TimestampTzGetDatum(since);
	index_rescan(scan->scan, keys, count, NULL, 0);
}

static bool
seek(const Probe *probe, Search *scan, const Row *key, TimestampTz since)
{
	restart(probe, scan, key, since);
	return index_getnext_slot(scan->scan, ForwardScanDirection, scan->slot);
}

/* The tables that can hold the open version of this key's entity. */
List *
scd2_tables_to_probe(const LoadTarget *target, const Row *key)
{
	List *tables = NIL;
	ListCell *cell;

	if (target->storage->is_partitioned)
		return scd2_open_partitions(target->history, key->values);
	foreach(cell, target->storage->heaps)
		tables = lappend_oid(tables, ((Heap *) lfirst(cell))->relid);
	return tables;
}

static Search *
search_of(Probe *probe, Oid table)
{
	const LoadTarget *target = probe->target;
	int position = 0;
	int end = list_length(probe->versions);
	Search *scan;

	/* The list is in the order of the OIDs. */
	while (position < end)
	{
		int middle = (position + end) / 2;

		scan = list_nth(probe->versions, middle);
		if (scan->heap->relid == table)
			return scan;
		if (scan->heap->relid < table)
			position = middle + 1;
		else
			end = middle;
	}
	scan = palloc(sizeof(Search));
	begin_scan(scan, scd2_lock_heap(target->history, target->storage, table),
			   &probe->dirty);
	probe->versions = list_insert_nth(probe->versions, position, scan);
	return scan;
}

static Search *
seek_open(Probe *probe, const Row *key)
{
	Location location = probe->location;
	Search *scan;
	List *tables;
	ListCell *cell;

	if (OidIsValid(location.table) &&
		seek(probe, scan = search_of(probe, location.table), key, DT_NOBEGIN))
		return scan;
	if (location.is_nowhere)
		return NULL;

	scan = NULL;
	tables = scd2_tables_to_probe(probe->target, key);
	foreach(cell, tables)
	{
		if (scan == NULL &&
			seek(probe, search_of(probe, lfirst_oid(cell)), key, DT_NOBEGIN))
			scan = search_of(probe, lfirst_oid(cell));
	}
	list_free(tables);
	return scan;
}

/*
 * Does the entity have an open version under the latest snapshot?  A dirty scan can
 * pass between two versions, if their writer commits meanwhile.  An insert would
 * notice that by its conflict, but an absence would not.
 */
static bool
was_missed(Probe *probe, const Row *key)
{
	Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
	bool found = false;
	ListCell *cell;

	foreach(cell, scd2_tables_to_probe(probe->target, key))
	{
		Search scan;

		begin_scan(&scan, search_of(probe, lfirst_oid(cell))->heap, latest);
		found |= seek(probe, &scan, key, DT_NOBEGIN);
		end_scan(&scan);
	}
	UnregisterSnapshot(latest);
	return found;
}

static bool
was_written_here(const Search *scan)
{
	bool isnull;

	return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
		slot_getsysattr(scan->slot, MinTransactionIdAttributeNumber, &isnull)));
}

/*
 * False if the version was replaced meanwhile.  The lock lets foreign keys to it be
 * checked.
 */
static bool
lock_version(Search *scan)
{
	ItemPointerData tid = scan->slot->tts_tid;
	TM_FailureData failure;

	return table_tuple_lock(scan->table, &tid, GetActiveSnapshot(), scan->slot,
							GetCurrentCommandId(false), LockTupleNoKeyExclusive,
							LockWaitBlock, 0, &failure) == TM_Ok;
}

/*
 * Waits until no other transaction is writing the entity, and in a shared history
 * locks it.  NULL if it has no open version, which "must_be_sure" checks a second
 * time.
 */
static Search *
acquire(Probe *probe, const Row *key, bool must_be_sure)
{
	const LoadTarget *target = probe->target;

	for (;;)
	{
		Search *scan = seek_open(probe, key);
		TransactionId writer;

		CHECK_FOR_INTERRUPTS();
		if (scan == NULL)
		{
			if (target->is_shared && must_be_sure && was_missed(probe, key))
				continue;
			return NULL;
		}

		writer = TransactionIdIsValid(probe->dirty.xmin) ? probe->dirty.xmin
														 : probe->dirty.xmax;
		if (TransactionIdIsValid(writer))
			XactLockTableWait(writer, scan->table, &scan->slot->tts_tid, XLTW_Lock);
		else if (IsolationUsesXactSnapshot() &&
				 !table_tuple_satisfies_snapshot(scan->table, scan->slot,
												 GetActiveSnapshot()))
			scd2_raise_race(target->history);
		else if (!target->is_shared || was_written_here(scan) || lock_version(scan))
			return scan;
	}
}

static void
read_values(const RowFormat *format, const Search *scan, Row *row)
{
	slot_getallattrs(scan->slot);
	scd2_row_clear(format, row, ROW_NONE);
	for (int c = 0; c < format->ncolumns; c++)
	{
		row->values[c] = scan->slot->tts_values[scan->heap->data[c] - 1];
		row->nulls[c] = scan->slot->tts_isnull[scan->heap->data[c] - 1];
	}
	row->table = scan->heap->relid;
	row->tid = scan->slot->tts_tid;
}

static void
read_version(const RowFormat *format, const Search *scan, Row *row)
{
	const Heap *heap = scan->heap;
	const Datum *values = scan->slot->tts_values;

	read_values(format, scan, row);
	row->kind = DatumGetBool(values[heap->deleted - 1]) ? ROW_TOMBSTONE : ROW_VERSION;
	row->at = DatumGetTimestampTz(values[heap->from - 1]);
	row->recorded_at = DatumGetTimestampTz(values[heap->recorded - 1]);
	row->id = DatumGetInt64(values[heap->id - 1]);
}

/* Appends the remembered row that the scan is on to Probe.recent, without Row.unknown. */
static const Row *
add_recent_event(Probe *probe)
{
	const Search *scan = &probe->events;
	Row *row = scd2_row_list_insert(&probe->recent, probe->recent.count);

	read_values(&probe->target->format, scan, row);
	row->kind = (RowKind) DatumGetChar(scan->slot->tts_values[scan->heap->kind - 1]);
	row->at = DatumGetTimestampTz(scan->slot->tts_values[scan->heap->at - 1]);
	scd2_row_own(&probe->target->format, row);
	return row;
}

/*
 * With the scan on the first remembered row of a live open version: reads the events at its
 * start and at its end.  False unless both are live and older than the load's rows, since
 * only then does nothing else matter.  The index gives an instant's live event last.
 */
static bool
read_recent_events(Probe *probe, const Row *key, Entity *entity)
{
	const History *history = probe->target->history;
	Search *scan = &probe->events;
	const Row *last;

	/* Whole rows need to know which added columns their events know. */
	if ((history->added.count > 0 && !history->is_partial) ||
		IndexRelationGetNumberOfKeyAttributes(scan->index) < history->key.count + 2)
		return false;

	probe->recent.count = probe->handed_out = 0;
	scd2_row_borrow(&probe->target->format, scd2_row_list_insert(&probe->recent, 0),
					&entity->open);
	last = add_recent_event(probe);
	if (last->kind != ROW_LIVE)
		return false;

	if (index_getnext_slot(scan->scan, ForwardScanDirection, scan->slot))
	{
		if (last->at > entity->open.at)
			probe->recent.count--;
		restart(probe, scan, key, entity->open.at);
		if (!index_getnext_slot(scan->scan, BackwardScanDirection, scan->slot))
			return false;
		last = add_recent_event(probe);
	}
	entity->newest_event = last->at;
	entity->newest_presence = DT_NOBEGIN;
	return last->kind == ROW_LIVE && last->at < entity->since;
}

static bool
has_events(Probe *probe, const Row *key, TimestampTz since)
{
	return probe->events.heap != NULL && seek(probe, &probe->events, key, since);
}

/* A version that a correction touches has an original at its start. */
static bool
has_corrections(Probe *probe, const Row *key, TimestampTz since)
{
	return probe->corrections.heap != NULL &&
		   seek(probe, &probe->corrections, key, since);
}

static bool
has_companion_rows(Probe *probe, const Row *key)
{
	return has_events(probe, key, DT_NOBEGIN) || has_corrections(probe, key, DT_NOBEGIN);
}

static void
end_scans(Probe *probe)
{
	ListCell *cell;

	foreach(cell, probe->versions)
		end_scan(lfirst(cell));
	if (probe->events.heap != NULL)
		end_scan(&probe->events);
	if (probe->corrections.heap != NULL)
		end_scan(&probe->corrections);
}

/* Readies the scans for an entity, and switches to their memory context. */
static MemoryContext
enter(Probe *probe)
{
	const Storage *storage = probe->target->storage;
	MemoryContext caller = MemoryContextSwitchTo(probe->context);

	if (probe->uses++ % PROBES_PER_SCAN != 0)
		return caller;

	end_scans(probe);
	MemoryContextReset(probe->context);
	probe->versions = NIL;
	if (storage->events != NULL)
		begin_scan(&probe->events, storage->events, &probe->dirty);
	if (storage->corrections != NULL)
		begin_scan(&probe->corrections, storage->corrections, &probe->dirty);
	return caller;
}

/* Starts a probe.  The target's Storage must be indexed. */
Probe *
scd2_probe_begin(const LoadTarget *target)
{
	Probe *probe = palloc0(sizeof(Probe));

	probe->target = target;
	probe->context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 probe", ALLOCSET_DEFAULT_SIZES);
	InitDirtySnapshot(probe->dirty);
	scd2_row_list_init(&probe->recent, &target->format);
	return probe;
}

/* Says where the open versions of the entities that come next are, to save searching. */
void
scd2_probe_at(Probe *probe, Location location)
{
	probe->location = location;
}

static PastKind
find(Probe *probe, const LoadSpec *spec, const Row *key, Entity *entity, bool may_lock)
{
	Row *open = &entity->open;
	Search *scan = may_lock ? acquire(probe, key, false) : seek_open(probe, key);

	open->kind = ROW_NONE;
	if (scan == NULL && !entity->is_absent && !has_companion_rows(probe, key))
		return PAST_NONE;
	if (!may_lock)
		return PAST_MUST_WAIT;

	/* The events may belong to a version that was written after the first look. */
	if (scan == NULL && (scan = acquire(probe, key, true)) == NULL)
		return has_companion_rows(probe, key) ? PAST_ORPHAN_EVENTS : PAST_NONE;

	read_version(&probe->target->format, scan, open);
	if (spec->replaces == REPLACE_OWN && was_written_here(scan) &&
		open->recorded_at == GetCurrentTransactionStartTimestamp())
		return PAST_OWN_VERSION;
	if (has_corrections(probe, key, open->at))
		return PAST_NEEDS_QUERY;
	if (!probe->target->history->event_time)
		return open->at < entity->since || spec->replaces != REPLACE_SAME_START
				   ? PAST_OPEN_ONLY
				   : PAST_NEEDS_QUERY;
	if (open->kind != ROW_VERSION || open->at >= entity->since)
		return PAST_NEEDS_QUERY;
	if (!has_events(probe, key, open->at))
		return PAST_OPEN_ONLY;
	return read_recent_events(probe, key, entity) ? PAST_RECENT : PAST_NEEDS_QUERY;
}

/*
 * Looks an entity up, and sets its Entity.open, which is borrowed until the next call.
 * This waits for any transaction that is writing the entity, and in a shared history
 * locks it.  A version that the snapshot cannot see raises 40001.
 *
 * Entities must be locked in key order, and a new one is locked by inserting it.  So pass
 * may_lock = false while earlier new entities are still queued.
 */
PastKind
scd2_probe(Probe *probe, const LoadSpec *spec, const Row *key, Entity *entity,
		   bool may_lock)
{
	MemoryContext caller = enter(probe);
	PastKind kind = find(probe, spec, key, entity, may_lock);

	MemoryContextSwitchTo(caller);
	return kind;
}

static bool
next_recent(void *arg, Row *row)
{
	Probe *probe = arg;

	row->kind = ROW_NONE;
	if (probe->handed_out < probe->recent.count)
		scd2_row_borrow(&probe->target->format, row,
						probe->recent.rows[probe->handed_out++]);
	return row->kind != ROW_NONE;
}

/*
 * After PAST_RECENT: the entity's past, which has been summarized.  Good until the next
 * probe.
 */
RowStream
scd2_recent_past(Probe *probe)
{
	return (RowStream){next_recent, probe};
}

/*
 * Waits for whoever is inserting a new entity.  True if it then exists; it is now
 * locked.
 */
bool
scd2_await_entity(const LoadTarget *target, const Row *key)
{
	Probe *probe = scd2_probe_begin(target);
	MemoryContext caller = enter(probe);
	bool exists = acquire(probe, key, false) != NULL;

	MemoryContextSwitchTo(caller);
	scd2_probe_end(probe);
	return exists;
}

/* Waits for and locks the entity.  True if this transaction wrote its open version. */
bool
scd2_probe_holds(Probe *probe, const Row *key)
{
	MemoryContext caller = enter(probe);
	Search *scan = acquire(probe, key, false);

	MemoryContextSwitchTo(caller);
	return scan != NULL && was_written_here(scan);
}

/* Closes the scans.  The locks stay. */
void
scd2_probe_end(Probe *probe)
{
	end_scans(probe);
	MemoryContextDelete(probe->context);
}
