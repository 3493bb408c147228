/*
 * windows.c
 *	  Lets a window function walk an entity's versions.
 *
 * The planner sees through a reader that is a query with a window: a filter on the key
 * reaches the scan, and a LIMIT ends it.  One call of a function in C takes the place of
 *the several windows that SQL would need.
 *
 * Such a function's first arguments are the reader's own, starting with the history.
 *Those after them are versions, as scd2_window_row_sql writes them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "read/windows.h"

/*
 * The version "alias" as a record for a window function.  "fields" is the reader's
 * argument. The other columns are null, so that the planner does not fetch them.
 */
char *
scd2_window_row_sql(const History *history, const char *alias, const char *fields)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	appendStringInfo(sql,
					 "ROW(%1$s._available_from, %1$s._available_until, %1$s._deleted",
					 alias);
	foreach(cell, scd2_readable_data_names(history))
		appendStringInfo(sql, ", CASE WHEN %s THEN %s.%s END",
						 scd2_is_compared_sql(history, fields, lfirst(cell)), alias,
						 quote_identifier(lfirst(cell)));
	appendStringInfoChar(sql, ')');
	return sql->data;
}

/* The OVER clause that gives a window function each entity's versions "h" in a walk's
 * order. */
char *
scd2_window_sql(const History *history)
{
	return psprintf("OVER (PARTITION BY %s ORDER BY %s)",
					scd2_column_list(history, history->key, "h."),
					scd2_walk_order_sql(history));
}

/* Prepares the walk of a window function. */
void
scd2_window_walk_init(Walk *walk, const History *history, List *fields)
{
	scd2_walk_init_with(walk, history, NIL, fields, scd2_readable_data_names(history));
}

/* Evaluates the reader's arguments into the call.  Are they those that it has kept? */
static bool
has_same_arguments(const WindowCall *call, FunctionCallInfo fcinfo)
{
	bool is_same = call->walk != NULL;

	for (int i = 1; i < call->count; i++)
	{
		NullableDatum *now = &fcinfo->args[i];
		const NullableDatum *kept = &call->arguments[i];

		now->value = WinGetFuncArgCurrent(call->window, i, &now->isnull);
		is_same = is_same && now->isnull == kept->isnull &&
				  (now->isnull || datumIsEqual(now->value, kept->value, call->by_value[i],
											   call->lengths[i]));
	}
	return is_same;
}

static WindowCall *
make_call(FunctionCallInfo fcinfo, int count)
{
	MemoryContext context = fcinfo->flinfo->fn_mcxt;
	WindowCall *call = MemoryContextAllocZero(context, sizeof(WindowCall));

	Assert(count <= MAX_READER_ARGUMENTS);
	if (!WindowObjectIsValid(PG_WINDOW_OBJECT()))
		scd2_refuse_declaration(fcinfo);
	call->window = PG_WINDOW_OBJECT();
	call->count = count;
	call->context = AllocSetContextCreate(context, "scd2 window", ALLOCSET_DEFAULT_SIZES);
	call->scratch =
		AllocSetContextCreate(context, "scd2 window row", ALLOCSET_DEFAULT_SIZES);
	for (int i = 1; i < count; i++)
		get_typlenbyval(get_fn_expr_argtype(fcinfo->flinfo, i), &call->lengths[i],
						&call->by_value[i]);
	return call;
}

/*
 * Returns the state of a window function, whose first "count" arguments are the reader's.
 * "begin" makes its walk, and may read those as any function does.  It is called again if
 * they change, as in a lateral join.  No earlier row can be read after this.
 */
WindowCall *
scd2_window_call(FunctionCallInfo fcinfo, int count,
				 Walk *(*begin)(FunctionCallInfo fcinfo))
{
	WindowCall *call = fcinfo->flinfo->fn_extra;
	MemoryContext caller;

	if (call == NULL)
		call = fcinfo->flinfo->fn_extra = make_call(fcinfo, count);
	call->position = WinGetCurrentPosition(call->window);
	WinSetMarkPosition(call->window, call->position);
	if (call->position > 0 || has_same_arguments(call, fcinfo))
		return call;

	call->walk = NULL;
	call->slot = NULL;
	MemoryContextReset(call->context);
	caller = MemoryContextSwitchTo(call->context);
	for (int i = 1; i < count; i++)
	{
		call->arguments[i] = fcinfo->args[i];
		if (!PG_ARGISNULL(i))
			call->arguments[i].value =
				datumCopy(PG_GETARG_DATUM(i), call->by_value[i], call->lengths[i]);
	}
	call->walk = begin(fcinfo);
	MemoryContextSwitchTo(caller);
	return call;
}

static bool
has_type(TupleDesc desc, int position, Oid type)
{
	return position < desc->natts &&
		   getBaseType(TupleDescAttr(desc, position)->atttypid) == type;
}

/* Anyone can call the function, with any record. */
static void
prepare_slot(WindowCall *call, HeapTupleHeader record)
{
	MemoryContext caller = MemoryContextSwitchTo(call->context);
	TupleDesc desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(record),
												 HeapTupleHeaderGetTypMod(record));
	bool fits = has_type(desc, WALK_FROM, TIMESTAMPTZOID) &&
				has_type(desc, WALK_UNTIL, TIMESTAMPTZOID) &&
				has_type(desc, WALK_DELETED, BOOLOID);
	ListCell *cell;

	foreach(cell, call->walk->fields)
		fits &= has_type(desc, ((Field *) lfirst(cell))->position,
						 ((Field *) lfirst(cell))->type);
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the record is no version of history \"%s\"",
					   call->walk->history->name));
	call->slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
}

/*
 * Reads an argument that is a version, for the row so far "ahead" of the current one. NULL
 * if that is null, or the entity has no such row.  The result lasts until the next call.
 */
TupleTableSlot *
scd2_window_version(WindowCall *call, int argno, int ahead)
{
	MemoryContext caller = MemoryContextSwitchTo(call->scratch);
	HeapTupleHeader record = NULL;
	bool isnull;
	bool is_past;
	Datum value;

	MemoryContextReset(call->scratch);
	value = ahead == 0
				? WinGetFuncArgCurrent(call->window, argno, &isnull)
				: WinGetFuncArgInPartition(call->window, argno, ahead,
										   WINDOW_SEEK_CURRENT, false, &isnull, &is_past);
	if (!isnull)
		record = DatumGetHeapTupleHeader(value);
	MemoryContextSwitchTo(caller);
	if (record == NULL)
		return NULL;

	if (call->slot == NULL ||
		call->slot->tts_tupleDescriptor->tdtypeid != HeapTupleHeaderGetTypeId(record) ||
		call->slot->tts_tupleDescriptor->tdtypmod != HeapTupleHeaderGetTypMod(record))
		prepare_slot(call, record);
	ExecStoreHeapTupleDatum(PointerGetDatum(record), call->slot);
	return call->slot;
}
