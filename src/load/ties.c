/*
 * ties.c
 *	  Says which of two rows of one entity and instant wins, or why neither does.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "load/load.h"

/* Positive if "a" wins over "b": by order_by, then by order of arrival. */
int
scd2_compare_precedence(const RowFormat *format, const Row *a, const Row *b)
{
	int order = scd2_compare_rank(format, a, b);

	return order != 0 ? order : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/*
 * Should this row stand for another that it equals?  The one with the greater
 * watermark does, so that the watermark advances to it, and then the one with the
 * greater ignored values.  A batch thus stores the same row in whatever order it is
 * read.  The watermark may be NULL.
 */
bool
scd2_is_preferred(const RowFormat *format, Watermark *watermark, const Row *row,
				  const Row *other)
{
	int order = watermark != NULL ? scd2_watermark_compare(watermark, row, other) : 0;

	for (int c = 0; order == 0 && c < format->ncolumns; c++)
	{
		const Column *column = &format->history->columns[c];
		Form_pg_attribute type = TupleDescAttr(format->desc, c);

		if (column->use != COLUMN_IGNORED && row->kind == ROW_LIVE)
			continue;
		if (row->nulls[c] || other->nulls[c])
			order = other->nulls[c] - row->nulls[c];
		else if (scd2_is_sortable(column))
			order = scd2_rows_compare(format, row, other, ONLY(c));
		else
		{
			uint32 own = datum_image_hash(row->values[c], type->attbyval, type->attlen);
			uint32 others =
				datum_image_hash(other->values[c], type->attbyval, type->attlen);

			order = (own > others) - (own < others);
		}
	}
	return order > 0;
}

/* The problem of rows that rank alike, and differ in this column. */
Problem
scd2_ambiguity(const History *history, const char *column)
{
	return (Problem){
		ERRCODE_CARDINALITY_VIOLATION, column,
		psprintf(AMBIGUITY_REASON "%s differ in column \"%s\"",
				 history->event_time ? " and time" : "", column),
		history->order.count > 0
			? "Add a column that ranks them to the setting order_by, or remove the duplicate."
			: "Say which row wins by setting order_by, or check that the key is complete."};
}
