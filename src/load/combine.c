/*
 * combine.c
 *	  Chooses among partial rows that compete: those of one instant, or under
 *	  DEDUPE_LATEST all of an entity's.
 *
 * Rows that rank alike form a group, which goes on as one row with the columns of all.
 * A group is kept if it is the highest, or carries a column that no higher one does.  So
 * there is at most one more group than there are columns, however many rows compete.
 *
 * A group is refused as ambiguous if its rows differ in a column that it would give.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "load/load.h"

typedef struct RowGroup
{
	Row row;
	bool *differs;		  /* by column: its rows have different values there */
	bool has_both_kinds;  /* it has live rows and delete rows */
	const char *disputed; /* the column that makes it ambiguous, or NULL */
} RowGroup;

struct Combiner
{
	const RowFormat *format;
	Tally *tally;
	Rejects *rejects;
	MemoryContext context;
	MemoryContext scratch; /* reset for each row counted */

	List *groups;	/* the highest first */
	List *spare;	/* groups to use again */
	bool *is_given; /* by column: a higher group carries it */
	Spool rows;		/* all that compete, to be counted when the groups are known */
	Row row;
	TimestampTz newest;
};

/* Starts a combiner, which can then serve any number of instants. */
Combiner *
scd2_combiner_begin(const RowFormat *format, Tally *tally, Rejects *rejects)
{
	Combiner *combiner = palloc(sizeof(Combiner));

	*combiner = (Combiner){format, tally, rejects, CurrentMemoryContext};
	combiner->scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 combine",
											  ALLOCSET_DEFAULT_SIZES);
	combiner->is_given = palloc(sizeof(bool) * format->ncolumns);
	scd2_spool_init(&combiner->rows, format);
	scd2_row_init(format, &combiner->row);
	return combiner;
}

/* Returns the row's group, or NULL.  Sets *position to where that is, or would be. */
static RowGroup *
find_group(const Combiner *combiner, const Row *row, int *position)
{
	for (*position = 0; *position < list_length(combiner->groups); ++*position)
	{
		RowGroup *group = list_nth(combiner->groups, *position);
		int order = row->at != group->row.at
						? timestamp_cmp_internal(row->at, group->row.at)
						: scd2_compare_precedence(combiner->format, row, &group->row);

		if (order >= 0)
			return order == 0 ? group : NULL;
	}
	return NULL;
}

static void
start_group(Combiner *combiner, int position, const Row *row)
{
	const RowFormat *format = combiner->format;
	MemoryContext caller = MemoryContextSwitchTo(combiner->context);
	RowGroup *group;

	if (combiner->spare == NIL)
	{
		group = palloc(sizeof(RowGroup));
		group->differs = palloc(sizeof(bool) * format->ncolumns);
		scd2_row_init(format, &group->row);
	}
	else
	{
		group = llast(combiner->spare);
		combiner->spare = list_delete_last(combiner->spare);
	}
	combiner->groups = list_insert_nth(combiner->groups, position, group);
	MemoryContextSwitchTo(caller);

	scd2_row_copy(format, &group->row, row);
	memset(group->differs, false, sizeof(bool) * format->ncolumns);
	group->has_both_kinds = false;
	group->row.copies = 0;
}

static void
end_group(Combiner *combiner, int position)
{
	MemoryContext caller = MemoryContextSwitchTo(combiner->context);

	combiner->spare = lappend(combiner->spare, list_nth(combiner->groups, position));
	combiner->groups = list_delete_nth_cell(combiner->groups, position);
	MemoryContextSwitchTo(caller);
}

/*
 * The preferred row of the two is the base, and takes the columns that only the other
 * has.
 */
static void
join_group(Combiner *combiner, RowGroup *group, const Row *row)
{
	const RowFormat *format = combiner->format;
	bool is_base =
		row->kind == group->row.kind
			? scd2_is_preferred(format, combiner->tally->watermark, row, &group->row)
			: row->kind == ROW_LIVE;
	const Row *other = is_base ? &group->row : row;
	Row *joined = &combiner->row;

	group->has_both_kinds |= row->kind != group->row.kind;
	scd2_row_borrow(format, joined, is_base ? row : &group->row);
	foreach_column(c, format->history->omittable)
	{
		if (!scd2_row_carries(other, c))
			continue;
		if (!scd2_row_carries(joined, c))
			scd2_row_take(joined, other, ONLY(c));
		else if (format->history->columns[c].use != COLUMN_IGNORED)
			group->differs[c] |= !scd2_rows_equal(format, joined, other, ONLY(c));
		joined->unknown[c] = false;
	}
	foreach_column(c, format->history->unomittable)
	{
		if (other->kind == ROW_LIVE && format->history->columns[c].use != COLUMN_IGNORED)
			group->differs[c] |= !scd2_rows_equal(format, joined, other, ONLY(c));
	}
	scd2_row_copy(format, &group->row, joined);
	group->row.copies = 0;
}

/* Drops the groups that give nothing, and finds the disputes of the others. */
static void
review_groups(Combiner *combiner)
{
	const History *history = combiner->format->history;

	memset(combiner->is_given, false, sizeof(bool) * history->ncolumns);
	for (int position = 0; position < list_length(combiner->groups);)
	{
		RowGroup *group = list_nth(combiner->groups, position);
		bool is_needed = position == 0;

		group->disputed = position == 0 && group->has_both_kinds
							  ? history->settings.deleted_column
							  : NULL;
		foreach_column(c, history->unomittable)
		{
			if (position == 0 && group->differs[c] && group->disputed == NULL)
				group->disputed = history->columns[c].name;
		}
		foreach_column(c, history->omittable)
		{
			if (combiner->is_given[c] || !scd2_row_carries(&group->row, c))
				continue;
			is_needed = combiner->is_given[c] = true;
			if (group->differs[c] && group->disputed == NULL)
				group->disputed = history->columns[c].name;
		}
		if (is_needed)
			position++;
		else
			end_group(combiner, position);
	}
}

/* Adds a row that competes with those added since the last was handed out. */
void
scd2_combiner_add(Combiner *combiner, Row *row)
{
	int position;
	RowGroup *group = find_group(combiner, row, &position);

	scd2_spool_put(&combiner->rows, row);
	if (group != NULL)
		join_group(combiner, group, row);
	else
		start_group(combiner, position, row);
	review_groups(combiner);
}

/* Ends the input.  Counts the rows that give nothing, and refuses the ambiguous ones. */
void
scd2_combiner_close(Combiner *combiner)
{
	MemoryContext caller = MemoryContextSwitchTo(combiner->scratch);
	Row *row = &combiner->row;

	while (scd2_spool_get(&combiner->rows, row))
	{
		int position;
		RowGroup *group = find_group(combiner, row, &position);

		scd2_tick(&combiner->tally->progress, "comparing with the history");
		if (group == NULL)
			scd2_count_row(combiner->tally, row, OUTCOME_UNCHANGED);
		else if (group->disputed == NULL)
			group->row.copies++;
		else
			scd2_refuse_invalid(combiner->rejects, row, NULL,
								scd2_ambiguity(combiner->format->history,
											   group->disputed));
		MemoryContextReset(combiner->scratch);
	}
	MemoryContextSwitchTo(caller);
	scd2_spool_clear(&combiner->rows);

	combiner->newest = ((RowGroup *) linitial(combiner->groups))->row.at;
	for (int position = list_length(combiner->groups) - 1; position >= 0; position--)
	{
		if (((RowGroup *) list_nth(combiner->groups, position))->row.copies == 0)
			end_group(combiner, position);
	}
}

/*
 * Hands out the next group as a row with values of its own: oldest instant first, and
 * within one the highest first.  At the end the row becomes ROW_NONE.
 */
bool
scd2_combiner_next(Combiner *combiner, Row *row)
{
	int last = list_length(combiner->groups) - 1;
	int position = last;

	row->kind = ROW_NONE;
	if (last < 0)
		return false;
	while (position > 0 &&
		   ((RowGroup *) list_nth(combiner->groups, position - 1))->row.at ==
			   ((RowGroup *) llast(combiner->groups))->row.at)
		position--;

	scd2_row_copy(combiner->format, row,
				  &((RowGroup *) list_nth(combiner->groups, position))->row);
	row->has_newer = row->at < combiner->newest;
	row->has_outranked = position < last;
	end_group(combiner, position);
	return true;
}

/* Frees the rows. */
void
scd2_combiner_end(Combiner *combiner)
{
	scd2_spool_end(&combiner->rows);
}
