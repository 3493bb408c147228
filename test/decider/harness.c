/*
 * harness.c
 *	  Runs the decider on rows that SQL passes in, and returns its actions.
 *
 * There is no table and no SPI connection.  The module is linked with only the decider
 * and the files for rows, so it would not load if the decider needed anything else.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "load/decide/decide.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(decide);

/* The columns of the made-up history.  decider.sql's type "item" starts with them. */
typedef enum TestColumn
{
	TEST_VALUE,
	TEST_OVERWRITE,
	TEST_RANK,
	TEST_COLUMNS
} TestColumn;

typedef enum Argument
{
	ARG_PAST,
	ARG_ROWS,
	ARG_OPTIONS,
	ARG_AT,
	ARG_WINDOW_START,
	ARG_WINDOW_END
} Argument;

typedef struct Items
{
	const RowFormat *format;
	Datum *items;
	int count;
	int next;
} Items;

typedef struct Output
{
	const RowFormat *format;
	ReturnSetInfo *result;
} Output;

/* Stands in for rank.c, which would bring in the code for times and zones. */
int
scd2_compare_rank(const RowFormat *format, const Row *a, const Row *b)
{
	return scd2_rows_compare(format, a, b, format->history->order);
}

/* No column here has ignored paths. */
Jsonb *
scd2_json_without(Jsonb *json, List *keys)
{
	elog(ERROR, "the harness cannot leave paths out");
}

static bool
has_option(FunctionCallInfo fcinfo, const char *option)
{
	return strstr(TextDatumGetCString(PG_GETARG_DATUM(ARG_OPTIONS)), option) != NULL;
}

static History *
make_history(FunctionCallInfo fcinfo)
{
	static Column columns[TEST_COLUMNS] =
		{[TEST_VALUE] = {"v", TEXTOID, -1, C_COLLATION_OID, TEXTOID,
						 .use = COLUMN_TRACKED},
		 [TEST_OVERWRITE] = {"o", INT4OID, -1, InvalidOid, INT4OID,
							 .use = COLUMN_OVERWRITE},
		 [TEST_RANK] = {"seq", INT4OID, -1, InvalidOid, INT4OID, .use = COLUMN_IGNORED}};
	History *history = palloc0(sizeof(History));

	history->ncolumns = TEST_COLUMNS;
	history->columns = columns;
	history->clock_changed_at = DT_NOBEGIN;
	history->event_time = !has_option(fcinfo, "sync");
	scd2_add_member(&history->tracked, TEST_VALUE);
	scd2_add_member(&history->overwrite, TEST_OVERWRITE);
	scd2_add_member(&history->order, TEST_RANK);
	return history;
}

static LoadSpec
make_spec(FunctionCallInfo fcinfo)
{
	LoadSpec spec = {.kind = LOAD_MERGE,
					 .at = PG_GETARG_INT64(ARG_AT),
					 .absence =
						 has_option(fcinfo, "complete") ? ABSENCE_COMPLETE : ABSENCE_NONE,
					 .on_late = has_option(fcinfo, "refuse") ? LATE_ERROR : LATE_RESTATE,
					 .window_start = PG_GETARG_INT64(ARG_WINDOW_START),
					 .window_end = PG_GETARG_INT64(ARG_WINDOW_END)};

	if (spec.window_start != DT_NOEND)
		spec.kind = spec.window_end == DT_NOEND ? LOAD_REWIND : LOAD_WINDOW;
	if (has_option(fcinfo, "correct") || spec.kind != LOAD_MERGE)
		spec.replaces = REPLACE_SAME_START;
	else if (has_option(fcinfo, "own"))
		spec.replaces = REPLACE_OWN;
	return spec;
}

static Items
items_of(FunctionCallInfo fcinfo, Argument argument, const RowFormat *format)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(argument);
	Items items = {format};

	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_DOUBLE,
					  &items.items, NULL, &items.count);
	return items;
}

/* An item is a Row as a tuple. */
static bool
next_item(void *arg, Row *row)
{
	Items *items = arg;
	TupleTableSlot *slot;

	row->kind = ROW_NONE;
	if (items->next == items->count)
		return false;
	slot = MakeSingleTupleTableSlot(items->format->desc, &TTSOpsVirtual);
	ExecStoreHeapTupleDatum(items->items[items->next++], slot);
	scd2_row_from_slot(items->format, row, slot);
	return true;
}

static Datum
item_of(const Output *output, const Row *from, bool *isnull)
{
	TupleDesc desc =
		TypeGetTupleDesc(TupleDescAttr(output->result->setDesc, 1)->atttypid, NIL);
	Row row;

	if ((*isnull = from == NULL))
		return (Datum) 0;
	scd2_row_init(output->format, &row);
	scd2_row_borrow(output->format, &row, from);
	scd2_row_pack(output->format, &row);
	return HeapTupleGetDatum(heap_form_tuple(desc, row.values, row.nulls));
}

static void
put_action(void *arg, const Action *action)
{
	static const char *const kinds[] = {[ACTION_INSERT] = "insert",
										[ACTION_SET_END] = "set_end",
										[ACTION_REWRITE] = "rewrite",
										[ACTION_REMOVE] = "remove",
										[ACTION_REMEMBER] = "remember",
										[ACTION_FORGET] = "forget",
										[ACTION_SUPERSEDE] = "supersede",
										[ACTION_REFUSE_LATE] = "late",
										[ACTION_REFUSE_NULL] = "null",
										[ACTION_COUNT_ABSENCE] = "absent",
										[ACTION_COUNT_DISPLACED] = "displaced"};
	static const char *const outcomes[] =
		{[OUTCOME_INSERTED] = "inserted", [OUTCOME_CHANGED] = "changed",
		 [OUTCOME_DELETED] = "deleted",	  [OUTCOME_REVIVED] = "revived",
		 [OUTCOME_RESTATED] = "restated", [OUTCOME_UNCHANGED] = "unchanged"};
	const Output *output = arg;
	Datum values[3] = {CStringGetTextDatum(action->kind == ACTION_COUNT_ROW
											   ? outcomes[action->outcome]
											   : kinds[action->kind])};
	bool nulls[3] = {false};

	values[1] = item_of(output, action->old, &nulls[1]);
	values[2] = item_of(output, action->row, &nulls[2]);
	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values,
						 nulls);
}

/* decide(past item[], rows item[], options text, at, window_start, window_end bigint) */
Datum
decide(PG_FUNCTION_ARGS)
{
	LoadSpec spec = make_spec(fcinfo);
	RowFormat format;
	Output output = {&format, (ReturnSetInfo *) fcinfo->resultinfo};
	Entity entity = {.owns_open = spec.replaces == REPLACE_OWN};
	Items past;
	Items rows;
	Row row;

	InitMaterializedSRF(fcinfo, 0);
	scd2_row_format_init(&format, make_history(fcinfo));
	scd2_row_init(&format, &row);
	scd2_row_init(&format, &entity.open);
	past = items_of(fcinfo, ARG_PAST, &format);
	rows = items_of(fcinfo, ARG_ROWS, &format);

	/* This is what the batch and the fetcher would have found. */
	entity.is_absent = spec.absence != ABSENCE_NONE && rows.count == 0;
	entity.since = Min(next_item(&rows, &row) ? row.at : DT_NOEND, spec.window_start);
	if (spec.absence != ABSENCE_NONE)
		entity.since = Min(entity.since, spec.at);
	scd2_summarize_past(&format, &entity, (RowStream){next_item, &past}, &row);
	past.next = rows.next = 0;

	scd2_decide(scd2_decider_begin(&format, &spec, (ColumnSet){0}, (RowFiller){0},
								   (ActionSink){put_action, &output}),
				&entity, (RowStream){next_item, &rows}, (RowStream){next_item, &past});
	return (Datum) 0;
}
