/*
 * writer.c
 *	  Adds traces to a trail.  Nothing else does.
 *
 * The traces of one load wait in a tuplestore, because they all get the time of its end.
 * They are then inserted without a statement, whose start-up would cost a one-row trigger
 * more than the insert does.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "trail/trail.h"

/* Consecutive ids that are to become one TRACE_ADDED. */
typedef struct Additions
{
	int64 first;
	int count;
	bool has_closed;
	Datum closed[MAX_ADDED];
	bool closes_none[MAX_ADDED];
} Additions;

struct TrailWriter
{
	const Trail *trail;
	int64 run_id;
	const char *reason;
	Oid role;
	MemoryContext context;
	TupleTableSlot *slot;	  /* a trace in the making */
	Tuplestorestate *waiting; /* NULL until a trace has to wait */
	Additions additions;
};

/*
 * Starts the traces of one load, or of one change of shape, by the current role. "run_id"
 * is 0 if that logs no run.  The writer lives in the current memory context.
 */
TrailWriter *
scd2_trail_begin(const Trail *trail, int64 run_id, const char *reason)
{
	TrailWriter *writer = palloc(sizeof(TrailWriter));

	writer->trail = trail;
	writer->run_id = run_id;
	writer->reason = reason;
	writer->role = GetUserId();
	writer->context = CurrentMemoryContext;
	writer->slot = MakeSingleTupleTableSlot(trail->desc, &TTSOpsVirtual);
	writer->waiting = NULL;
	writer->additions.count = 0;
	return writer;
}

static void
set_value(TupleTableSlot *slot, TraceColumn column, Datum value)
{
	slot->tts_values[column] = value;
	slot->tts_isnull[column] = false;
}

/* Empties the writer's slot, and gives it a kind and a version. */
static TupleTableSlot *
begin_trace(TrailWriter *writer, TraceKind kind, int64 version_id)
{
	TupleTableSlot *slot = ExecClearTuple(writer->slot);

	memset(slot->tts_isnull, true, sizeof(bool) * slot->tts_tupleDescriptor->natts);
	set_value(slot, TRACE_KIND, CharGetDatum(kind));
	set_value(slot, TRACE_VERSION_ID, Int64GetDatum(version_id));
	return slot;
}

static void
keep_waiting(TupleTableSlot *trace, void *arg)
{
	TrailWriter *writer = arg;

	if (writer->waiting == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->context);

		writer->waiting = tuplestore_begin_heap(false, false, work_mem);
		MemoryContextSwitchTo(caller);
	}
	tuplestore_putvalues(writer->waiting, writer->trail->desc, trace->tts_values,
						 trace->tts_isnull);
}

/* Moves the additions into the writer's slot. */
static TupleTableSlot *
take_additions(TrailWriter *writer)
{
	Additions *added = &writer->additions;
	TupleTableSlot *slot = begin_trace(writer, TRACE_ADDED, added->first);

	set_value(slot, TRACE_LAST_ID, Int64GetDatum(added->first + (added->count - 1)));
	if (added->has_closed)
		set_value(slot, TRACE_CLOSED,
				  PointerGetDatum(construct_md_array(added->closed, added->closes_none, 1,
													 &added->count, (int[]){1}, INT8OID,
													 sizeof(int64), FLOAT8PASSBYVAL,
													 TYPALIGN_DOUBLE)));
	added->count = 0;
	return slot;
}

/*
 * Notes that a version has been added.  "closed" points to the id of the open version
 * that it has closed, or is NULL.
 */
void
scd2_trace_addition(TrailWriter *writer, int64 version_id, const int64 *closed)
{
	Additions *added = &writer->additions;

	if (added->count == MAX_ADDED ||
		(added->count > 0 && (uint64) version_id - (uint64) added->first != added->count))
	{
		TupleTableSlot *trace = take_additions(writer);

		keep_waiting(trace, writer);
		if (!trace->tts_isnull[TRACE_CLOSED])
			pfree(DatumGetPointer(trace->tts_values[TRACE_CLOSED]));
	}
	if (added->count == 0)
	{
		added->first = version_id;
		added->has_closed = false;
	}
	added->has_closed |= closed != NULL;
	added->closed[added->count] = Int64GetDatum(closed != NULL ? *closed : 0);
	added->closes_none[added->count++] = closed == NULL;
}

/* A query for traces of the versions "h" in a FROM clause.  "unknown" columns are null. */
static char *
former_rows_sql(const Trail *trail, TraceKind kind, const char *from, List *unknown)
{
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql,
					 "SELECT NULL, '%c'::\"char\", h._version_id::bigint, NULL, NULL, NULL, NULL, NULL,"
					 " h._available_from, h._available_until, h._deleted, h._recorded_at",
					 kind);
	for (int i = TRACE_COPIES; i < trail->desc->natts; i++)
	{
		Form_pg_attribute copy = TupleDescAttr(trail->desc, i);
		const char *name = NameStr(copy->attname);

		if (copy->attisdropped || scd2_has_name(name, unknown))
			appendStringInfoString(sql, ", NULL");
		else
			appendStringInfo(sql, ", h.%s::%s", quote_identifier(name),
							 scd2_type_sql(copy->atttypid, -1));
	}
	return psprintf("%s FROM %s", sql->data, from);
}

/*
 * Traces the versions "h" of a FROM clause, before they are changed or removed.  The
 * clause looks them up as scd2_execute_lookup requires, and runs as the trail's owner.
 */
void
scd2_trace_former_rows(TrailWriter *writer, TraceKind kind, const char *from,
					   PlanCache *plans)
{
	SavedRole saved = scd2_enter_owner(writer->trail->relid);

	(void) scd2_execute_returning(plans, former_rows_sql(writer->trail, kind, from, NIL),
								  keep_waiting, writer);
	scd2_leave_role(saved);
}

/*
 * The clock, or just after the newest trace if the clock has stepped back.  That trace
 * need not be visible: under REPEATABLE READ the previous writer's may not be.
 */
static TimestampTz
next_time(const Trail *trail, Relation table)
{
	Relation index = index_open(trail->time_index, AccessShareLock);
	SysScanDesc scan = systable_beginscan_ordered(table, index, SnapshotAny, 0, NULL);
	HeapTuple newest = systable_getnext_ordered(scan, BackwardScanDirection);
	TimestampTz time = GetCurrentTimestamp();
	bool isnull;

	if (newest != NULL)
	{
		Datum latest = heap_getattr(newest, TRACE_WRITTEN_AT + 1, trail->desc, &isnull);

		time = Max(time, DatumGetTimestampTz(latest) + 1);
	}
	systable_endscan_ordered(scan);
	index_close(index, NoLock);
	return time;
}

/* The trail, opened for inserts, and what all of a writer's traces have in common. */
typedef struct Insertion
{
	const TrailWriter *writer;
	EState *state;
	ResultRelInfo *target;
	TupleTableSlot *slot;
	TimestampTz written_at;
	Datum role;
	Datum reason;
} Insertion;

static Insertion
begin_insertion(const TrailWriter *writer)
{
	Relation table = table_open(writer->trail->relid, RowExclusiveLock);
	Insertion insertion = {writer,
						   CreateExecutorState(),
						   makeNode(ResultRelInfo),
						   table_slot_create(table, NULL),
						   next_time(writer->trail, table),
						   CStringGetTextDatum(GetUserNameFromId(writer->role, false)),
						   CStringGetTextDatum(writer->reason)};

	insertion.state->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(insertion.target, table, 0, NULL, 0);
	ExecOpenIndices(insertion.target, false);
	AfterTriggerBeginQuery();
	return insertion;
}

static void
insert(Insertion *insertion, const TupleTableSlot *trace)
{
	TupleTableSlot *slot = ExecClearTuple(insertion->slot);
	int count = slot->tts_tupleDescriptor->natts;
	MemoryContext caller =
		MemoryContextSwitchTo(GetPerTupleMemoryContext(insertion->state));

	CHECK_FOR_INTERRUPTS();
	Assert(count == trace->tts_tupleDescriptor->natts);
	memcpy(slot->tts_values, trace->tts_values, sizeof(Datum) * count);
	memcpy(slot->tts_isnull, trace->tts_isnull, sizeof(bool) * count);
	set_value(slot, TRACE_WRITTEN_AT, TimestampTzGetDatum(insertion->written_at));
	set_value(slot, TRACE_ROLE, insertion->role);
	set_value(slot, TRACE_REASON, insertion->reason);
	if (insertion->writer->run_id != 0)
		set_value(slot, TRACE_RUN_ID, Int64GetDatum(insertion->writer->run_id));
	ExecSimpleRelationInsert(insertion->target, insertion->state,
							 ExecStoreVirtualTuple(slot));
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(insertion->state);
}

static void
insert_waiting(Insertion *insertion, Tuplestorestate *waiting)
{
	TupleTableSlot *trace =
		MakeSingleTupleTableSlot(insertion->writer->trail->desc, &TTSOpsMinimalTuple);

	while (tuplestore_gettupleslot(waiting, true, false, trace))
	{
		slot_getallattrs(trace);
		insert(insertion, trace);
	}
	ExecDropSingleTupleTableSlot(trace);
	tuplestore_end(waiting);
}

static TimestampTz
end_insertion(Insertion *insertion)
{
	AfterTriggerEndQuery(insertion->state);
	ExecCloseIndices(insertion->target);
	ExecDropSingleTupleTableSlot(insertion->slot);
	FreeExecutorState(insertion->state);
	table_close(insertion->target->ri_RelationDesc, NoLock);
	CommandCounterIncrement();
	return insertion->written_at;
}

/*
 * Dates the traces and stores them, under RowExclusiveLock on the trail.  The caller must
 * still hold the locks of its writes.  Returns their time, or DT_NOEND if there are none.
 */
TimestampTz
scd2_trail_end(TrailWriter *writer)
{
	Insertion insertion;

	if (writer->waiting == NULL && writer->additions.count == 0)
		return DT_NOEND;
	insertion = begin_insertion(writer);
	if (writer->waiting != NULL)
		insert_waiting(&insertion, writer->waiting);
	if (writer->additions.count > 0)
		insert(&insertion, take_additions(writer));
	return end_insertion(&insertion);
}

/* Gives a new trail its TRACE_BEGAN. */
void
scd2_trace_beginning(const History *history)
{
	TrailWriter *writer = scd2_trail_begin(scd2_describe_trail(history), 0, "audit");

	keep_waiting(begin_trace(writer, TRACE_BEGAN, 0), writer);
	(void) scd2_trail_end(writer);
}

/*
 * For a change of shape: traces the versions "h" that meet a condition as rewritten,
 * without the "unknown" columns.  The caller holds AccessExclusiveLock, and has
 * aligned the trail.  Returns as scd2_trail_end does; DT_NOEND if the history is not
 * audited.
 */
TimestampTz
scd2_trace_reshaping(const History *history, const char *condition, List *unknown,
					 const char *reason)
{
	const Trail *trail = scd2_describe_trail(history);
	TrailWriter *writer;
	SavedRole saved;

	if (trail == NULL)
		return DT_NOEND;
	writer = scd2_trail_begin(trail, 0, reason);
	saved = scd2_enter_owner(trail->relid);

	/* An ALTER TABLE changes all rows, also those that its snapshot does not show. */
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	scd2_for_each_row(former_rows_sql(trail, TRACE_REWRITTEN,
									  psprintf("%s h WHERE %s", history->sql, condition),
									  unknown),
					  NULL, keep_waiting, writer);
	PopActiveSnapshot();
	scd2_leave_role(saved);
	return scd2_trail_end(writer);
}
