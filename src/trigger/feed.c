/*
 * feed.c
 *	  Makes a load of one statement's changes to a staging table.
 *
 * The new rows are the batch.  If the history mirrors the table, each key that has gone
 * joins it as a bare key, which is an absence unless the table still has a row for it.
 *
 * A statement is overtaken if a later command has changed its rows before its trigger
 * fires.  The table's present rows must then be read as well.  That is done as the
 * table's owner, as a foreign key would do it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "trigger/trigger.h"

typedef struct Feeder
{
	const AttachedTable *attached;
	const Changes *changes;
	const LoadTarget *target;
	SourceScan *scan;
	MemoryContext load_context;
	ExprContext *context; /* reset after each row */
	ExprState **virtuals;
	TupleTableSlot *shaped; /* a row, with the source's shape */
	Tuplestorestate *keys;	/* rows whose keys are to be looked up; or NULL */
} Feeder;

/* Gives a row the source's shape: no dropped columns, and virtual ones computed. */
static TupleTableSlot *
shape(Feeder *feeder, TupleTableSlot *row)
{
	TupleTableSlot *shaped = ExecClearTuple(feeder->shaped);

	slot_getallattrs(row);
	feeder->context->ecxt_scantuple = row;
	for (int i = 0; i < shaped->tts_tupleDescriptor->natts; i++)
	{
		int index = feeder->attached->attnums[i] - 1;

		shaped->tts_values[i] = row->tts_values[index];
		shaped->tts_isnull[i] = row->tts_isnull[index];
		if (feeder->virtuals != NULL && feeder->virtuals[i] != NULL)
			shaped->tts_values[i] = ExecEvalExpr(feeder->virtuals[i], feeder->context,
												 &shaped->tts_isnull[i]);
	}
	return ExecStoreVirtualTuple(shaped);
}

static void
look_up_later(Feeder *feeder, TupleTableSlot *shaped)
{
	if (feeder->keys == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(feeder->load_context);

		feeder->keys = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		MemoryContextSwitchTo(caller);
	}
	tuplestore_puttupleslot(feeder->keys, shaped);
}

static bool
have_same_key(const Feeder *feeder, TupleTableSlot *a, TupleTableSlot *b)
{
	foreach_column(c, feeder->target->history->key)
	{
		AttrNumber attnum =
			feeder->attached->attnums[feeder->target->source->position[c]];
		Form_pg_attribute column = TupleDescAttr(feeder->attached->desc, attnum - 1);
		bool nulls[2];
		Datum left = slot_getattr(a, attnum, &nulls[0]);
		Datum right = slot_getattr(b, attnum, &nulls[1]);

		if (nulls[0] || nulls[1] ||
			!datum_image_eq(left, right, column->attbyval, column->attlen))
			return false;
	}
	return true;
}

/* Rewinds a transition table, which all the triggers of its statement share. */
static TupleTableSlot *
begin_reading(const Feeder *feeder, Tuplestorestate *rows)
{
	if (rows == NULL)
		return NULL;
	tuplestore_select_read_pointer(rows, 0);
	tuplestore_rescan(rows);
	return MakeSingleTupleTableSlot(feeder->attached->desc, &TTSOpsMinimalTuple);
}

static bool
read_next(Tuplestorestate *rows, TupleTableSlot *slot)
{
	return rows != NULL && tuplestore_gettupleslot(rows, true, false, slot);
}

/*
 * Passes a new row to the scan.  If a mirror's statement is overtaken, only the key is
 * passed, and feed_present_rows supplies the values.  A row whose key is invalid is
 * passed whole, so that it is refused.
 */
static void
feed_new_row(Feeder *feeder, TupleTableSlot *row, bool is_overtaken)
{
	if (!(is_overtaken && feeder->attached->deletes && scd2_scan_key(feeder->scan, row)))
		scd2_scan_row(feeder->scan, row, 0);
	if (is_overtaken)
		look_up_later(feeder, row);
}

/*
 * Passes on the new rows and, for a mirror, the keys that may have gone.  An update
 * lists old and new rows in step, so a pair with one key needs no lookup.  Any other
 * order would only cost lookups.
 */
static void
feed_rows(Feeder *feeder, bool is_overtaken)
{
	bool mirrors = feeder->attached->deletes;
	Tuplestorestate *old_rows = mirrors ? feeder->changes->old_rows : NULL;
	Tuplestorestate *new_rows = feeder->changes->new_rows;
	TupleTableSlot *old_row = begin_reading(feeder, old_rows);
	TupleTableSlot *new_row = begin_reading(feeder, new_rows);

	for (;;)
	{
		bool has_old = read_next(old_rows, old_row);
		bool has_new = read_next(new_rows, new_row);
		MemoryContext caller;

		if (!has_old && !has_new)
			break;
		caller = MemoryContextSwitchTo(feeder->context->ecxt_per_tuple_memory);
		if (has_old && !(has_new && have_same_key(feeder, old_row, new_row)))
		{
			(void) scd2_scan_key(feeder->scan, shape(feeder, old_row));
			look_up_later(feeder, feeder->shaped);
		}

		if (has_new)
			feed_new_row(feeder, shape(feeder, new_row), is_overtaken);
		MemoryContextSwitchTo(caller);
		ResetExprContext(feeder->context);
	}

	if (old_row != NULL)
		ExecDropSingleTupleTableSlot(old_row);
	if (new_row != NULL)
		ExecDropSingleTupleTableSlot(new_row);
}

/* The staging table's rows with one of the keys, followed by xmin, tableoid and ctid. */
static Cursor *
open_present_rows(const Feeder *feeder)
{
	const LoadTarget *target = feeder->target;
	SavedRole saved = scd2_enter_owner(target->source->relid);
	StringInfoData same_key;
	Cursor *cursor;
	char *sql;

	initStringInfo(&same_key);
	foreach_column(c, target->history->key)
	{
		Form_pg_attribute column = scd2_source_column(target, c);
		const char *name = quote_identifier(NameStr(column->attname));

		scd2_append_equality(&same_key, column->atttypid, psprintf("s.%s", name),
							 psprintf("k.%s", name));
	}
	sql = psprintf("SELECT s.*, s.xmin, s.tableoid, s.ctid FROM %s s WHERE",
				   scd2_relation_sql(target->source->relid));

	scd2_register_rows("scd2_keys", feeder->keys, target->source->shape,
					   feeder->load_context);
	if (feeder->attached->has_unique_key)
		cursor =
			scd2_cursor_open(target->plans,
							 psprintf("SELECT s.* FROM scd2_keys k, LATERAL (%s %s OFFSET 0) s",
									  sql, same_key.data));
	else
		cursor = scd2_cursor_open_scan(
			psprintf("%s EXISTS (SELECT FROM scd2_keys k WHERE %s)", sql, same_key.data));
	scd2_leave_role(saved);
	return cursor;
}

/*
 * The command that wrote a row, given its xmin, tableoid and ctid; FirstCommandId if the
 * row is another transaction's or frozen.  It is read from the tuple, because the column
 * cmin shows a combo command id once a change to the row has been rolled back.
 */
static CommandId
writing_command(const Datum *system)
{
	CommandId command = FirstCommandId;
	Relation table;
	TupleTableSlot *slot;
	HeapTupleHeader header;

	if (!TransactionIdIsCurrentTransactionId(DatumGetTransactionId(system[0])))
		return command;
	table = table_open(DatumGetObjectId(system[1]), AccessShareLock);
	slot = table_slot_create(table, NULL);
	if (!table_tuple_fetch_row_version(table, (ItemPointer) DatumGetPointer(system[2]),
									   SnapshotAny, slot))
		elog(ERROR, "could not fetch a row of a staging table again");
	header = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data;
	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)))
		command = HeapTupleHeaderGetCmin(header);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	return command;
}

/*
 * Passes on the staging table's present rows for Feeder.keys.  A mirror takes them
 * all.  Any other history takes those that later commands of this transaction wrote,
 * and prefers them to the statement's own.
 */
static void
feed_present_rows(Feeder *feeder)
{
	Cursor *cursor = open_present_rows(feeder);
	int count = feeder->target->source->shape->natts;

	for (TupleTableSlot *row; (row = scd2_cursor_next(cursor)) != NULL;)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(feeder->context->ecxt_per_tuple_memory);
		TupleTableSlot *shaped = ExecClearTuple(feeder->shaped);
		CommandId command;

		slot_getallattrs(row);
		memcpy(shaped->tts_values, row->tts_values, sizeof(Datum) * count);
		memcpy(shaped->tts_isnull, row->tts_isnull, sizeof(bool) * count);
		ExecStoreVirtualTuple(shaped);
		if (feeder->attached->deletes)
			scd2_scan_row(feeder->scan, shaped, 0);
		else if ((command = writing_command(row->tts_values + count)) >
				 feeder->changes->command)
			scd2_scan_row(feeder->scan, shaped, command);
		MemoryContextSwitchTo(caller);
		ResetExprContext(feeder->context);
	}
	scd2_cursor_close(cursor);
	tuplestore_end(feeder->keys);
}

/*
 * Opens the rows that TRUNCATE is about to remove.  It uses the latest snapshot, since
 * the active one may not show them all.
 */
static Cursor *
open_truncated_rows(const Feeder *feeder)
{
	Oid table = feeder->changes->truncated;
	SavedRole saved = scd2_enter_owner(table);
	Cursor *cursor;

	/* By name, since a partition may have them in another order. */
	PushActiveSnapshot(GetLatestSnapshot());
	cursor = scd2_cursor_open_scan(
		psprintf("SELECT %s FROM %s",
				 scd2_name_list(scd2_shape_names(feeder->target->source->shape)),
				 scd2_relation_sql(table)));
	PopActiveSnapshot();
	scd2_leave_role(saved);
	return cursor;
}

static void
feed_truncated_keys(Feeder *feeder)
{
	Cursor *cursor = open_truncated_rows(feeder);

	for (TupleTableSlot *row; (row = scd2_cursor_next(cursor)) != NULL;)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(feeder->context->ecxt_per_tuple_memory);

		slot_getallattrs(row);
		(void) scd2_scan_key(feeder->scan, row);
		MemoryContextSwitchTo(caller);
		ResetExprContext(feeder->context);
	}
	scd2_cursor_close(cursor);
}

/*
 * Might later commands have changed the statement's rows?  Users' triggers and foreign
 * keys run such commands before our trigger fires, and a foreign key's rows even come
 * mixed with the statement's own.  Without a unique index, looking the rows up takes a
 * scan.  So the answer is then yes only if a later statement was loaded first, or a
 * foreign key may have updated rows.
 */
static bool
may_be_overtaken(const AttachedTable *attached, const Changes *changes)
{
	if (attached->has_unique_key)
		return changes->has_later_commands;
	return scd2_note_statement(changes) ||
		   (changes->has_later_commands && changes->has_updates &&
			attached->has_foreign_keys);
}

static void
feed(const AttachedTable *attached, const Changes *changes, SourceScan *scan)
{
	TupleDesc desc = attached->target->source->shape;
	Feeder feeder = {.attached = attached,
					 .changes = changes,
					 .target = attached->target,
					 .scan = scan,
					 .load_context = CurrentMemoryContext,
					 .context = CreateStandaloneExprContext(),
					 .shaped = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual)};

	if (attached->virtuals != NULL)
		feeder.virtuals = palloc(sizeof(ExprState *) * desc->natts);
	for (int i = 0; attached->virtuals != NULL && i < desc->natts; i++)
		feeder.virtuals[i] = ExecInitExpr(attached->virtuals[i], NULL);

	if (!OidIsValid(changes->truncated))
		feed_rows(&feeder, may_be_overtaken(attached, changes));
	else if (attached->deletes)
		feed_truncated_keys(&feeder);
	if (feeder.keys != NULL)
		feed_present_rows(&feeder);
}

static void
run_load(const AttachedTable *attached, const Changes *changes, TimestampTz now)
{
	const LoadTarget *target = attached->target;
	LoadSpec spec = scd2_default_spec(LOAD_TRIGGER, target->history, now);
	bool converts = target->converted.count > 0;
	Pipeline *pipeline;
	LoadResult result;
	int level;

	spec.at = GetCurrentTransactionStartTimestamp();
	spec.replaces = REPLACE_OWN;
	spec.absence = attached->deletes ? ABSENCE_NAMED : ABSENCE_NONE;

	/* Reading the run log raises 40001 if the snapshot misses a load. */
	scd2_push_snapshot();
	if (IsolationUsesXactSnapshot())
		(void) scd2_previous_run(target->history);

	pipeline = scd2_pipeline_begin(target, &spec);
	level = converts ? scd2_pin_styles() : 0;
	feed(attached, changes, scd2_pipeline_scan(pipeline));
	if (converts)
		scd2_unpin(level);
	result = scd2_pipeline_end(pipeline);

	(void) scd2_warn_of_rejects(target->history, &spec, &result);
	(void) scd2_warn_of_displaced(target->history, &spec, &result);
	PopActiveSnapshot();
}

static void
changes_context(void *arg)
{
	const Changes *changes = arg;
	char *staging = get_rel_name(changes->staging);
	char *history = get_rel_name(changes->history);

	if (staging != NULL && history != NULL)
		errcontext("scd2 trigger on \"%s\", for history \"%s\"", staging, history);
}

/*
 * Loads one statement's changes into their history.  It connects to SPI, and takes
 * the locks of scd2_acquire_attached.
 */
void
scd2_load_changes(Changes *changes)
{
	ErrorContextCallback context = {error_context_stack, changes_context, changes};
	TimestampTz now;
	AttachedTable *attached;

	changes->has_later_commands = GetCurrentCommandId(false) > changes->command;
	error_context_stack = &context;
	scd2_connect();
	attached = scd2_acquire_attached(changes->history, changes->staging, &now);
	PG_TRY();
	{
		run_load(attached, changes, now);
	}
	PG_FINALLY();
	{
		scd2_release_attached(attached);
	}
	PG_END_TRY();
	scd2_disconnect();
	error_context_stack = context.previous;
}
