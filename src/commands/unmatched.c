/*
 * unmatched.c
 *	  _scd2_unmatched, by which a dbt snapshot's strategy is spared the unchanged rows.
 *
 * Values are compared in just the columns that the caller names.  None of the history's
 * settings holds but its key.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "commands/commands.h"
#include "read/read.h"

/* One of the result's two columns, with room for the fields of its next value. */
typedef struct ResultColumn
{
	FunctionCallInfo fcinfo;
	int position;
	TupleDesc desc;
	Datum *values;
	bool *nulls;
	MemoryContext scratch;
	const History *history;
} ResultColumn;

/* Each column has the type of the argument at its position. */
static ResultColumn *
result_column(FunctionCallInfo fcinfo, int position, const History *history)
{
	ResultColumn *column = palloc(sizeof(ResultColumn));
	TupleDesc desc =
		lookup_rowtype_tupdesc_copy(get_fn_expr_argtype(fcinfo->flinfo, position), -1);

	*column = (ResultColumn){fcinfo,
							 position,
							 desc,
							 palloc0(sizeof(Datum) * desc->natts),
							 palloc(sizeof(bool) * desc->natts),
							 AllocSetContextCreate(CurrentMemoryContext, "scd2 unmatched",
												   ALLOCSET_DEFAULT_SIZES),
							 history};
	memset(column->nulls, true, sizeof(bool) * desc->natts);
	return column;
}

/* Returns a row in which the other column is null. */
static void
return_value(ResultColumn *column)
{
	MemoryContext caller = MemoryContextSwitchTo(column->scratch);
	Datum values[2] = {0};
	bool nulls[2] = {true, true};

	CHECK_FOR_INTERRUPTS();
	values[column->position] =
		HeapTupleGetDatum(heap_form_tuple(column->desc, column->values, column->nulls));
	nulls[column->position] = false;
	scd2_return_row(column->fcinfo, values, nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(column->scratch);
}

static void
return_key(void *arg, Row *version)
{
	ResultColumn *column = arg;
	const History *history = column->history;

	foreach_column(c, history->key)
	{
		int field = get_attnum(history->relid, history->columns[c].name) - 1;

		column->values[field] = version->values[c];
		column->nulls[field] = version->nulls[c];
	}
	return_value(column);
}

static void
return_source_row(TupleTableSlot *slot, void *arg)
{
	ResultColumn *column = arg;
	int position = 0;

	for (int field = 0; field < column->desc->natts; field++)
	{
		if (TupleDescAttr(column->desc, field)->attisdropped)
			continue;
		column->values[field] = slot->tts_values[position];
		column->nulls[field] = slot->tts_isnull[position++];
	}
	return_value(column);
}

/* Describes the history as if it were in sync time, and tracked every column. */
static History *
describe_plainly(const History *stored)
{
	History *history = scd2_describe_table(stored->relid);

	history->settings.key = stored->settings.key;
	history->settings.owner = stored->settings.owner;
	scd2_resolve_settings(history);
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (history->columns[c].use != COLUMN_KEY)
			history->columns[c].use = COLUMN_TRACKED;
	}
	return history;
}

/* Maps the key and the named columns, as if the source had no others. */
static SourceMap *
map_columns(const History *history, Oid source, List *compared)
{
	SourceMap *map = scd2_empty_source_map(history, source);
	List *names = scd2_column_names(history);
	ListCell *cell;

	foreach(cell, list_concat_copy(history->settings.key, compared))
		map->position[scd2_require_column(lfirst(cell), names, "columns", history->name)] =
			scd2_require_column(lfirst(cell), scd2_shape_names(map->shape), "columns",
								map->name);
	return map;
}

/*
 * Might a load take two values for equal that SQL does not?  The two convert times in
 * different zones, and fractions in different ways.
 */
static bool
compares_otherwise(const LoadTarget *target)
{
	foreach_column(c, target->converted)
	{
		Oid stored = target->history->columns[c].base_type;
		Oid given = getBaseType(scd2_source_column(target, c)->atttypid);

		if (stored != given && !(scd2_is_text_type(stored) && scd2_is_text_type(given)) &&
			!(scd2_is_integer_type(stored) && scd2_is_integer_type(given)))
			return true;
	}
	return false;
}

/*
 * _scd2_unmatched(history, source, columns, complete): takes both tables as nulls of
 * their row types.  It leaves out pairs of a source row and a live open version that are
 * equal in the key and these columns.  Of the rest it returns each row, and if
 * "complete" each version with only its key.  A corrected version counts as it was
 * before.  Its locks and rights are those of a merge.
 */
SCD2_FUNCTION(scd2_unmatched, 4, 2)
{
	Oid relid = scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, 0));
	Oid source = scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, 1));
	List *compared = scd2_list_argument(fcinfo, 2, "columns");
	LoadCall *call;
	History *history;
	LoadTarget *target;
	LoadSpec spec;

	InitMaterializedSRF(fcinfo, 0);
	call = scd2_begin_call(LOAD_MERGE, relid, source, true);
	scd2_refuse_remote(relid, "unmatched",
					   "Keep the snapshot's history on the coordinator.");
	history = describe_plainly(call->history);
	target = scd2_describe_rows(history, map_columns(history, source, compared),
								(ColumnSet){0});
	target->is_empty = call->is_empty;
	spec = scd2_default_spec(LOAD_MERGE, history, call->spec.start);
	spec.absence = scd2_flag_argument(fcinfo, 3) ? ABSENCE_COMPLETE : ABSENCE_NONE;

	scd2_find_unmatched(target, &spec, !compares_otherwise(target), return_source_row,
						result_column(fcinfo, 1, history),
						(RowSink){return_key, result_column(fcinfo, 0, history)});
	PopActiveSnapshot();
	scd2_disconnect();
	return (Datum) 0;
}
