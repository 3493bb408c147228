/*
 * ranking.c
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

struct Ranker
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

/* Starts a ranker, which can then serve any number of instants. */
Ranker *
scd2_ranker_begin(const RowFormat *format, Tally *tally, Rejects *rejects)
{
	Ranker *ranker = palloc(sizeof(Ranker));

	*ranker = (Ranker){format, tally, rejects, CurrentMemoryContext};
	ranker->scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 ranking",
											ALLOCSET_DEFAULT_SIZES);
	ranker->is_given = palloc(sizeof(bool) * format->ncolumns);
	scd2_spool_init(&ranker->rows, format);
	scd2_row_init(format, &ranker->row);
	return ranker;
}

/* Returns the row's group, or NULL.  Sets *position to where that is, or would be. */
static RowGroup *
find_group(const Ranker *ranker, const Row *row, int *position)
{
	for (*position = 0; *position < list_length(ranker->groups); ++*position)
	{
		RowGroup *group = list_nth(ranker->groups, *position);
		int order = row->at != group->row.at
						? timestamp_cmp_internal(row->at, group->row.at)
						: scd2_compare_precedence(ranker->format, row, &group->row);

		if (order >= 0)
			return order == 0 ? group : NULL;
	}
	return NULL;
}

static void
start_group(Ranker *ranker, int position, const Row *row)
{
	const RowFormat *format = ranker->format;
	MemoryContext caller = MemoryContextSwitchTo(ranker->context);
	RowGroup *group;

	if (ranker->spare == NIL)
	{
		group = palloc(sizeof(RowGroup));
		group->differs = palloc(sizeof(bool) * format->ncolumns);
		scd2_row_init(format, &group->row);
	}
	else
	{
		group = llast(ranker->spare);
		ranker->spare = list_delete_last(ranker->spare);
	}
	ranker->groups = list_insert_nth(ranker->groups, position, group);
	MemoryContextSwitchTo(caller);

	scd2_row_copy(format, &group->row, row);
	memset(group->differs, false, sizeof(bool) * format->ncolumns);
	group->has_both_kinds = false;
	group->row.copies = 0;
}

static void
end_group(Ranker *ranker, int position)
{
	MemoryContext caller = MemoryContextSwitchTo(ranker->context);

	ranker->spare = lappend(ranker->spare, list_nth(ranker->groups, position));
	ranker->groups = list_delete_nth_cell(ranker->groups, position);
	MemoryContextSwitchTo(caller);
}

/*
 * The preferred row of the two is the base, and takes the columns that only the other
 * has.
 */
static void
join_group(Ranker *ranker, RowGroup *group, const Row *row)
{
	const RowFormat *format = ranker->format;
	bool is_base =
		row->kind == group->row.kind
			? scd2_is_preferred(format, ranker->tally->watermark, row, &group->row)
			: row->kind == ROW_LIVE;
	const Row *other = is_base ? &group->row : row;
	Row *joined = &ranker->row;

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
review_groups(Ranker *ranker)
{
	const History *history = ranker->format->history;

	memset(ranker->is_given, false, sizeof(bool) * history->ncolumns);
	for (int position = 0; position < list_length(ranker->groups);)
	{
		RowGroup *group = list_nth(ranker->groups, position);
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
			if (ranker->is_given[c] || !scd2_row_carries(&group->row, c))
				continue;
			is_needed = ranker->is_given[c] = true;
			if (group->differs[c] && group->disputed == NULL)
				group->disputed = history->columns[c].name;
		}
		if (is_needed)
			position++;
		else
			end_group(ranker, position);
	}
}

/* Adds a row that competes with those added since the last was handed out. */
void
scd2_ranker_add(Ranker *ranker, Row *row)
{
	int position;
	RowGroup *group = find_group(ranker, row, &position);

	scd2_spool_put(&ranker->rows, row);
	if (group != NULL)
		join_group(ranker, group, row);
	else
		start_group(ranker, position, row);
	review_groups(ranker);
}

/* Ends the input.  Counts the rows that give nothing, and refuses the ambiguous ones. */
void
scd2_ranker_close(Ranker *ranker)
{
	MemoryContext caller = MemoryContextSwitchTo(ranker->scratch);
	Row *row = &ranker->row;

	while (scd2_spool_get(&ranker->rows, row))
	{
		int position;
		RowGroup *group = find_group(ranker, row, &position);

		scd2_tick(&ranker->tally->progress, "comparing with the history");
		if (group == NULL)
			scd2_count_row(ranker->tally, row, OUTCOME_UNCHANGED);
		else if (group->disputed == NULL)
			group->row.copies++;
		else
			scd2_refuse_invalid(ranker->rejects, row, NULL,
								scd2_ambiguity(ranker->format->history, group->disputed));
		MemoryContextReset(ranker->scratch);
	}
	MemoryContextSwitchTo(caller);
	scd2_spool_clear(&ranker->rows);

	ranker->newest = ((RowGroup *) linitial(ranker->groups))->row.at;
	for (int position = list_length(ranker->groups) - 1; position >= 0; position--)
	{
		if (((RowGroup *) list_nth(ranker->groups, position))->row.copies == 0)
			end_group(ranker, position);
	}
}

/*
 * Hands out the next group as a row with values of its own: oldest instant first, and
 * within one the highest first.  At the end the row becomes ROW_NONE.
 */
bool
scd2_ranker_next(Ranker *ranker, Row *row)
{
	int last = list_length(ranker->groups) - 1;
	int position = last;

	row->kind = ROW_NONE;
	if (last < 0)
		return false;
	while (position > 0 && ((RowGroup *) list_nth(ranker->groups, position - 1))->row.at ==
							   ((RowGroup *) llast(ranker->groups))->row.at)
		position--;

	scd2_row_copy(ranker->format, row,
				  &((RowGroup *) list_nth(ranker->groups, position))->row);
	row->has_newer = row->at < ranker->newest;
	row->has_outranked = position < last;
	end_group(ranker, position);
	return true;
}

/* Frees the rows. */
void
scd2_ranker_end(Ranker *ranker)
{
	scd2_spool_end(&ranker->rows);
}
