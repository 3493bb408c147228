/*
 * sorter.c
 *	  The server's external sort, for Rows.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "load/load.h"

void
scd2_sorter_begin(Sorter *sorter, const Layout *layout, const SortColumn *columns,
				  int count, int memory, bool rescan)
{
	AttrNumber *attnums = palloc(sizeof(AttrNumber) * count);
	Oid *operators = palloc(sizeof(Oid) * count);
	Oid *collations = palloc(sizeof(Oid) * count);
	bool *nulls_first = palloc(sizeof(bool) * count);

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(layout->desc, columns[i].position);
		TypeCacheEntry *type = lookup_type_cache(getBaseType(column->atttypid),
												 TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

		attnums[i] = column->attnum;
		operators[i] = columns[i].descending ? type->gt_opr : type->lt_opr;
		collations[i] = column->attcollation;
		nulls_first[i] = columns[i].nulls_first;
	}

	sorter->layout = layout;
	sorter->sort = tuplesort_begin_heap(layout->desc, count, attnums, operators,
										collations, nulls_first, memory, NULL,
										rescan ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE);
	sorter->input = MakeSingleTupleTableSlot(layout->desc, &TTSOpsVirtual);
	sorter->output = MakeSingleTupleTableSlot(layout->desc, &TTSOpsMinimalTuple);
}

void
scd2_sorter_put(Sorter *sorter, Row *row)
{
	TupleTableSlot *slot = ExecClearTuple(sorter->input);
	int count = sorter->layout->desc->natts;

	scd2_row_pack(sorter->layout, row);
	memcpy(slot->tts_values, row->values, sizeof(Datum) * count);
	memcpy(slot->tts_isnull, row->nulls, sizeof(bool) * count);
	tuplesort_puttupleslot(sorter->sort, ExecStoreVirtualTuple(slot));
}

/* The row is borrowed until the next call.  At the end it becomes ROW_NONE. */
bool
scd2_sorter_get(Sorter *sorter, Row *row)
{
	row->kind = ROW_NONE;
	if (!tuplesort_gettupleslot(sorter->sort, true, false, sorter->output, NULL))
		return false;
	scd2_row_from_slot(sorter->layout, row, sorter->output);
	return true;
}

void
scd2_sorter_end(Sorter *sorter)
{
	ExecDropSingleTupleTableSlot(sorter->input);
	ExecDropSingleTupleTableSlot(sorter->output);
	tuplesort_end(sorter->sort);
}
