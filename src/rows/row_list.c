/*
 * row_list.c
 *	  A short list of Rows in memory.
 */
#include "postgres.h"

#include "rows/rows.h"

/* Sets up an empty list, whose memory will come from the current context. */
void
scd2_row_list_init(RowList *list, const RowFormat *format)
{
	*list = (RowList){format, CurrentMemoryContext};
}

static void
allocate_row(RowList *list)
{
	MemoryContext caller = MemoryContextSwitchTo(list->context);
	Size size = sizeof(Row *) * (list->allocated + 1);

	list->rows = (Row **) (list->rows != NULL ? repalloc((void *) list->rows, size)
											  : palloc(size));
	list->rows[list->allocated] = palloc(sizeof(Row));
	scd2_row_init(list->format, list->rows[list->allocated++]);
	MemoryContextSwitchTo(caller);
}

/* Makes room for a row at this position, and returns it for the caller to fill. */
Row *
scd2_row_list_insert(RowList *list, int position)
{
	Row *row;

	if (list->count == list->allocated)
		allocate_row(list);
	row = list->rows[list->count];
	for (int i = list->count++; i > position; i--)
		list->rows[i] = list->rows[i - 1];
	return list->rows[position] = row;
}

/* Takes the row at this position out.  The others keep their order and their addresses. */
void
scd2_row_list_delete(RowList *list, int position)
{
	Row *row = list->rows[position];

	for (int i = position + 1; i < list->count; i++)
		list->rows[i - 1] = list->rows[i];
	list->rows[--list->count] = row;
}
