/*
 * spool.c
 *	  A queue of Rows, which spills to disk and which SQL can read.
 *
 * Most of a small load's spools stay empty, so nothing is allocated until it is needed.
 */
#include "postgres.h"

#include "rows/rows.h"

/* Sets up an empty spool, whose memory will come from the current context. */
void
scd2_spool_init(Spool *spool, const RowFormat *format)
{
	*spool = (Spool){format, CurrentMemoryContext};
}

static Tuplestorestate *
store_of(Spool *spool)
{
	if (spool->store == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(spool->context);

		spool->store = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		MemoryContextSwitchTo(caller);
	}
	return spool->store;
}

/* Adds a copy of the row.  Once it has been read to its end, clear it first. */
void
scd2_spool_put(Spool *spool, Row *row)
{
	scd2_row_pack(spool->format, row);
	tuplestore_putvalues(store_of(spool), spool->format->desc, row->values, row->nulls);
}

/* Lends out the next row until the next call.  At the end it becomes ROW_NONE. */
bool
scd2_spool_get(Spool *spool, Row *row)
{
	MemoryContext caller;

	row->kind = ROW_NONE;
	if (spool->store == NULL)
		return false;

	/* A row that is read back from disk is allocated now, and freed by the next call. */
	caller = MemoryContextSwitchTo(spool->context);
	if (spool->slot == NULL)
		spool->slot = MakeSingleTupleTableSlot(spool->format->desc, &TTSOpsMinimalTuple);

	/* A query that reads the spool selects a read pointer of its own. */
	tuplestore_select_read_pointer(spool->store, 0);
	if (tuplestore_gettupleslot(spool->store, true, false, spool->slot))
		scd2_row_from_slot(spool->format, row, spool->slot);
	MemoryContextSwitchTo(caller);
	return row->kind != ROW_NONE;
}

/* Makes its first row the next again. */
void
scd2_spool_rewind(Spool *spool)
{
	if (spool->store == NULL)
		return;
	tuplestore_select_read_pointer(spool->store, 0);
	tuplestore_rescan(spool->store);
}

/* The number of rows that it holds, read or not. */
int64
scd2_spool_count(const Spool *spool)
{
	return spool->store != NULL ? tuplestore_tuple_count(spool->store) : 0;
}

/* Lets statements on the current SPI connection read it as a table of this name. */
void
scd2_spool_register(Spool *spool, const char *name)
{
	scd2_register_rows(name, store_of(spool), spool->format->desc, spool->context);
}

/* Empties it.  Not for one that a statement has read; use scd2_spool_end for that. */
void
scd2_spool_clear(Spool *spool)
{
	if (spool->slot != NULL)
		ExecClearTuple(spool->slot);
	if (spool->store != NULL)
		tuplestore_clear(spool->store);
}

/* Frees its memory and its file.  It is then empty, and can be used again. */
void
scd2_spool_end(Spool *spool)
{
	if (spool->slot != NULL)
		ExecDropSingleTupleTableSlot(spool->slot);
	if (spool->store != NULL)
		tuplestore_end(spool->store);
	spool->slot = NULL;
	spool->store = NULL;
}
