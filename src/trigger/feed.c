/*
 * feed.c
 *	  Makes a load of one statement's changes to a staging table.
 *
 * New rows are the batch.  In a mirror, each key that has gone joins it as a bare
 * key, which is an absence unless the table still has a row for it.
 *
 * The staging table is read as its owner, as a foreign key would read it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "trigger/trigger.h"

typedef struct Feeder
{
	const Route *route;
	const Changes *changes;
	Load *load;
	Reader *reader;
	ExprContext *context; /* reset after each row */
	ExprState **virtuals;
	TupleTableSlot *shaped; /* a row, with the source's shape */
	Tuplestorestate *keys;	/* rows whose keys are to be looked up; or NULL */
} Feeder;

static void
store_shaped(Feeder *feeder, const Datum *values, const bool *nulls)
{
	TupleTableSlot *shaped = ExecClearTuple(feeder->shaped);
	int count = shaped->tts_tupleDescriptor->natts;

	memcpy(shaped->tts_values, values, sizeof(Datum) * count);
	memcpy(shaped->tts_isnull, nulls, sizeof(bool) * count);
	ExecStoreVirtualTuple(shaped);
}

/* Drops the dropped columns, and computes those that are not stored. */
static TupleTableSlot *
shape(Feeder *feeder, TupleTableSlot *row)
{
	TupleTableSlot *shaped = ExecClearTuple(feeder->shaped);

	slot_getallattrs(row);
	feeder->context->ecxt_scantuple = row;
	for (int i = 0; i < shaped->tts_tupleDescriptor->natts; i++)
	{
		int index = feeder->route->attnums[i] - 1;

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
		MemoryContext caller = MemoryContextSwitchTo(feeder->load->context);

		feeder->keys = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		MemoryContextSwitchTo(caller);
	}
	tuplestore_puttupleslot(feeder->keys, shaped);
}

static bool
have_same_key(const Feeder *feeder, TupleTableSlot *a, TupleTableSlot *b)
{
	foreach_column(c, feeder->load->history->key)
	{
		AttrNumber attnum = feeder->route->attnums[feeder->load->source->position[c]];
		Form_pg_attribute column = TupleDescAttr(feeder->route->desc, attnum - 1);
		bool nulls[2];
		Datum left = slot_getattr(a, attnum, &nulls[0]);
		Datum right = slot_getattr(b, attnum, &nulls[1]);

		if (nulls[0] || nulls[1] ||
			!datum_image_eq(left, right, column->attbyval, column->attlen))
			return false;
	}
	return true;
}

/* A transition table is shared by all the triggers of its statement. */
static TupleTableSlot *
begin_reading(const Feeder *feeder, Tuplestorestate *rows)
{
	if (rows == NULL)
		return NULL;
	tuplestore_select_read_pointer(rows, 0);
	tuplestore_rescan(rows);
	return MakeSingleTupleTableSlot(feeder->route->desc, &TTSOpsMinimalTuple);
}

static bool
read_next(Tuplestorestate *rows, TupleTableSlot *slot)
{
	return rows != NULL && tuplestore_gettupleslot(rows, true, false, slot);
}

/* A mirror that was overtaken takes the table's word, if the row has a key to ask by. */
static void
feed_new_row(Feeder *feeder, TupleTableSlot *row, bool is_overtaken)
{
	if (!(is_overtaken && feeder->load->marks && scd2_take_key(feeder->reader, row)))
		scd2_take_row(feeder->reader, row, 0);
	if (is_overtaken)
		look_up_later(feeder, row);
}

/*
 * An update lists old and new rows in step, which shows most old keys to be there
 * still.  Any other order would only cost lookups.
 */
static void
feed_rows(Feeder *feeder, bool is_overtaken)
{
	bool mirrors = feeder->load->marks;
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
			(void) scd2_take_key(feeder->reader, shape(feeder, old_row));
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

/* The staging table's rows that have one of the keys, followed by their xmin and cmin. */
static Cursor *
open_present_rows(const Feeder *feeder)
{
	const Load *load = feeder->load;
	SavedRole saved = scd2_enter_owner(load->source->relid);
	StringInfoData same_key;
	Cursor *cursor;
	char *sql;

	initStringInfo(&same_key);
	foreach_column(c, load->history->key)
	{
		Form_pg_attribute column =
			TupleDescAttr(load->source->shape, load->source->position[c]);
		const char *name = quote_identifier(NameStr(column->attname));

		scd2_append_equality(&same_key, column->atttypid, psprintf("s.%s", name),
							 psprintf("k.%s", name));
	}
	sql = psprintf("SELECT s.*, s.xmin, s.cmin FROM %s s WHERE",
				   scd2_relation_sql(load->source->relid));

	scd2_register_rows("scd2_keys", feeder->keys, load->source->shape, load->context);
	if (feeder->route->has_unique_key)
		cursor =
			scd2_cursor_open(load->plans,
							 psprintf("SELECT s.* FROM scd2_keys k, LATERAL (%s %s OFFSET 0) s",
									  sql, same_key.data));
	else
		cursor = scd2_cursor_open_scan(
			psprintf("%s EXISTS (SELECT FROM scd2_keys k WHERE %s)", sql, same_key.data));
	scd2_leave_role(saved);
	return cursor;
}

/* A mirror takes them all.  Otherwise those that later statements wrote outrank ours. */
static void
feed_present_rows(Feeder *feeder)
{
	Cursor *cursor = open_present_rows(feeder);
	int count = feeder->load->source->shape->natts;

	for (TupleTableSlot *row; (row = scd2_cursor_next(cursor)) != NULL;)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(feeder->context->ecxt_per_tuple_memory);
		CommandId command;

		slot_getallattrs(row);
		store_shaped(feeder, row->tts_values, row->tts_isnull);
		command = DatumGetCommandId(row->tts_values[count + 1]);
		if (feeder->load->marks)
			scd2_take_row(feeder->reader, feeder->shaped, 0);
		else if (command > feeder->changes->command &&
				 TransactionIdIsCurrentTransactionId(
					 DatumGetTransactionId(row->tts_values[count])))
			scd2_take_row(feeder->reader, feeder->shaped, command);
		MemoryContextSwitchTo(caller);
		ResetExprContext(feeder->context);
	}
	scd2_cursor_close(cursor);
	tuplestore_end(feeder->keys);
}

/* TRUNCATE also removes rows that the transaction's snapshot does not show. */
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
				 scd2_name_list(scd2_shape_names(feeder->load->source->shape)),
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
		(void) scd2_take_key(feeder->reader, row);
		MemoryContextSwitchTo(caller);
		ResetExprContext(feeder->context);
	}
	scd2_cursor_close(cursor);
}

/*
 * Might later commands have changed the statement's rows?  Users' triggers and foreign
 * keys run such commands before we are fired; a foreign key's rows even come mixed
 * with the statement's own.  Without an index, finding out is a scan, so there must
 * be more of a sign than that some command has run.
 */
static bool
may_be_overtaken(const Route *route, const Changes *changes)
{
	if (route->has_unique_key)
		return changes->has_later_commands;
	return scd2_note_statement(changes) ||
		   (changes->has_later_commands && changes->has_updates &&
			route->has_foreign_keys);
}

static void
feed(const Route *route, const Changes *changes, Load *load)
{
	TupleDesc desc = load->source->shape;
	Feeder feeder = {.route = route,
					 .changes = changes,
					 .load = load,
					 .reader = scd2_reader_begin(load),
					 .context = CreateStandaloneExprContext(),
					 .shaped = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual)};

	if (route->virtuals != NULL)
		feeder.virtuals = palloc(sizeof(ExprState *) * desc->natts);
	for (int i = 0; route->virtuals != NULL && i < desc->natts; i++)
		feeder.virtuals[i] = ExecInitExpr(route->virtuals[i], NULL);

	if (!OidIsValid(changes->truncated))
		feed_rows(&feeder, may_be_overtaken(route, changes));
	else if (load->marks)
		feed_truncated_keys(&feeder);
	if (feeder.keys != NULL)
		feed_present_rows(&feeder);
}

static void
run_load(const Route *route, const Changes *changes, TimestampTz now)
{
	Load *load = scd2_begin_trigger_load(&route->model, now);
	int level = load->converted.count > 0 ? scd2_pin_styles() : 0;

	feed(route, changes, load);
	if (load->converted.count > 0)
		scd2_unpin(level);
	scd2_decide_load(load);
	scd2_end_load(load);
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

void
scd2_load_changes(Changes *changes)
{
	ErrorContextCallback context = {error_context_stack, changes_context, changes};
	TimestampTz now;
	Route *route;

	changes->has_later_commands = GetCurrentCommandId(false) > changes->command;
	error_context_stack = &context;
	scd2_connect();
	route = scd2_acquire_route(changes->history, changes->staging, &now);
	PG_TRY();
	{
		run_load(route, changes, now);
	}
	PG_FINALLY();
	{
		scd2_release_route(route);
	}
	PG_END_TRY();
	scd2_disconnect();
	error_context_stack = context.previous;
}
