/*
 * sorter.c
 *	  The server's external sort, for Rows.
 *
 * A trigger mostly has one row, so the server's sort is set up only when a second comes.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "rows/rows.h"

/*
 * Sets up a sorter in the current memory context.  "columns" must last as long as it
 * does, and "memory" is in kilobytes.
 */
void
scd2_sorter_begin(Sorter *sorter, const RowFormat *format, const SortColumn *columns,
				  int count, int memory, bool can_rewind)
{
	*sorter = (Sorter){format, columns, count, memory, can_rewind, CurrentMemoryContext};
	scd2_row_init(format, &sorter->first);
}

static void
begin_sort(Sorter *sorter)
{
	const RowFormat *format = sorter->format;
	const SortColumn *columns = sorter->columns;
	int count = sorter->count;
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	AttrNumber *attnums = palloc(sizeof(AttrNumber) * count);
	Oid *operators = palloc(sizeof(Oid) * count);
	Oid *collations = palloc(sizeof(Oid) * count);
	bool *nulls_first = palloc(sizeof(bool) * count);

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(format->desc, columns[i].position);
		TypeCacheEntry *type = lookup_type_cache(getBaseType(column->atttypid),
												 TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

		attnums[i] = column->attnum;
		operators[i] = columns[i].descending ? type->gt_opr : type->lt_opr;
		collations[i] = column->attcollation;
		nulls_first[i] = columns[i].nulls_first;
	}

	sorter->sort = tuplesort_begin_heap(format->desc, count, attnums, operators,
										collations, nulls_first, sorter->memory, NULL,
										sorter->can_rewind ? TUPLESORT_RANDOMACCESS
														   : TUPLESORT_NONE);
	sorter->input = MakeSingleTupleTableSlot(format->desc, &TTSOpsVirtual);
	sorter->output = MakeSingleTupleTableSlot(format->desc, &TTSOpsMinimalTuple);
	MemoryContextSwitchTo(caller);
}

static void
put(Sorter *sorter, Row *row)
{
	TupleTableSlot *slot = ExecClearTuple(sorter->input);
	int count = sorter->format->desc->natts;

	scd2_row_pack(sorter->format, row);
	memcpy(slot->tts_values, row->values, sizeof(Datum) * count);
	memcpy(slot->tts_isnull, row->nulls, sizeof(bool) * count);
	tuplesort_puttupleslot(sorter->sort, ExecStoreVirtualTuple(slot));
}

/* Adds a copy of the row. */
void
scd2_sorter_put(Sorter *sorter, Row *row)
{
	if (sorter->first.kind == ROW_NONE)
	{
		scd2_row_copy(sorter->format, &sorter->first, row);
		return;
	}
	if (sorter->sort == NULL)
	{
		begin_sort(sorter);
		put(sorter, &sorter->first);
	}
	put(sorter, row);
}

/* Ends the input.  The rows can then be read. */
void
scd2_sorter_sort(Sorter *sorter)
{
	if (sorter->sort != NULL)
		tuplesort_performsort(sorter->sort);
}

/* Starts reading from the first row again.  It must have been begun with can_rewind. */
void
scd2_sorter_rewind(Sorter *sorter)
{
	sorter->is_read = false;
	if (sorter->sort != NULL)
		tuplesort_rescan(sorter->sort);
}

/* Lends out the next row until the next call.  At the end it becomes ROW_NONE. */
bool
scd2_sorter_get(Sorter *sorter, Row *row)
{
	row->kind = ROW_NONE;
	if (sorter->sort == NULL && !sorter->is_read)
		scd2_row_borrow(sorter->format, row, &sorter->first);
	else if (sorter->sort != NULL &&
			 tuplesort_gettupleslot(sorter->sort, true, false, sorter->output, NULL))
		scd2_row_from_slot(sorter->format, row, sorter->output);
	sorter->is_read = true;
	return row->kind != ROW_NONE;
}

/* Frees the sort's memory and files. */
void
scd2_sorter_end(Sorter *sorter)
{
	if (sorter->sort == NULL)
		return;
	ExecDropSingleTupleTableSlot(sorter->input);
	ExecDropSingleTupleTableSlot(sorter->output);
	tuplesort_end(sorter->sort);
}
