/*
 * batch.c
 *	  Sorts a load's rows, and hands them out by entity, one for each instant.
 *
 * Within an entity, bare keys come first, then rows by time; under DEDUPE_LATEST, the
 * newest first.  Of the rows at one instant the highest in rank wins: by order_by, then
 * by order of arrival.  The losers are counted here.  Nothing stored is consulted.
 *
 * Partial rows always come oldest first, and ranking.c chooses among them.  It keeps each
 * loser that gives a column, so an instant may have several.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "load/load.h"

struct Batch
{
	const RowFormat *format;
	const History *history;
	const LoadSpec *spec;
	Tally *tally;
	Rejects *rejects;
	Sorter sorter;
	MemoryContext scratch; /* reset for each row read */
	int64 entities;		   /* that have been entered */

	Row key;		/* of the current entity */
	Row ahead;		/* the next in the sort */
	bool in_entity; /* "ahead" belongs to the current entity */
	Row extra;		/* from scd2_batch_add_to_entity, or ROW_NONE */

	/* Once a row of the winner's rank has contradicted it: that row and the later such. */
	const char *disputed; /* the column in which it did; NULL until then */
	Spool rivals;
	Row rival;

	bool is_newest_first;
	Ranker *ranker; /* NULL unless rows are partial */
};

/* Starts an empty batch.  Its sort takes up to maintenance_work_mem. */
Batch *
scd2_batch_begin(const LoadTarget *target, const LoadSpec *spec, Tally *tally,
				 Rejects *rejects)
{
	const History *history = target->history;
	Batch *batch = palloc(sizeof(Batch));
	SortColumn *order = palloc0(sizeof(SortColumn) * (history->key.count + 1));
	int count = 0;

	*batch = (Batch){&target->format, history, spec, tally, rejects};
	batch->is_newest_first = spec->dedupe == DEDUPE_LATEST && !history->is_partial;
	if (history->is_partial)
		batch->ranker = scd2_ranker_begin(batch->format, tally, rejects);
	foreach_column(c, history->key)
		order[count++].position = c;
	order[count++] =
		(SortColumn){history->ncolumns + FIELD_AT, .descending = batch->is_newest_first,
					 .nulls_first = true};
	scd2_sorter_begin(&batch->sorter, batch->format, order, count, maintenance_work_mem,
					  !target->is_empty);

	batch->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 batch", ALLOCSET_DEFAULT_SIZES);
	scd2_row_init(batch->format, &batch->key);
	scd2_row_init(batch->format, &batch->ahead);
	scd2_row_init(batch->format, &batch->extra);
	scd2_row_init(batch->format, &batch->rival);
	scd2_spool_init(&batch->rivals, batch->format);
	return batch;
}

static void
add_row(void *batch, Row *row)
{
	scd2_sorter_put(&((Batch *) batch)->sorter, row);
}

/* The way into the batch, for events and bare keys, until scd2_batch_sort. */
RowSink
scd2_batch_sink(Batch *batch)
{
	return (RowSink){add_row, batch};
}

static void
advance(Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->scratch);

	scd2_tick(&batch->tally->progress, "comparing with the history");
	batch->in_entity = scd2_sorter_get(&batch->sorter, &batch->ahead) &&
					   batch->key.kind != ROW_NONE &&
					   scd2_rows_compare(batch->format, &batch->ahead, &batch->key,
										 batch->history->key) == 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->scratch);
}

static void
start_reading(Batch *batch)
{
	batch->entities = 0;
	batch->key.kind = ROW_NONE;
	advance(batch);
}

/* Passes over the rest of the current entity's rows, without counting them. */
void
scd2_batch_skip_entity(Batch *batch)
{
	while (batch->in_entity)
		advance(batch);
}

/* Moves to the next entity and past its bare keys.  True if one was ROW_KEY_FRESH. */
static bool
enter_entity(Batch *batch, Entity *entity)
{
	const LoadSpec *spec = batch->spec;
	bool fresh = false;
	bool present = false;

	scd2_row_clear(batch->format, &batch->key, ROW_KEY_ONLY);
	scd2_row_take(&batch->key, &batch->ahead, batch->history->key);
	scd2_row_own(batch->format, &batch->key);

	for (batch->in_entity = true; batch->in_entity && batch->ahead.at == DT_NOBEGIN;
		 advance(batch))
	{
		fresh |= batch->ahead.kind == ROW_KEY_FRESH;
		present |= batch->ahead.kind == ROW_KEY_PRESENT;
	}

	entity->number = ++batch->entities;
	entity->is_absent = spec->absence != ABSENCE_NONE && !present && !batch->in_entity;
	entity->since = batch->in_entity ? batch->ahead.at : DT_NOEND;
	if (spec->absence != ABSENCE_NONE)
		entity->since = Min(entity->since, spec->at);
	entity->since = Min(entity->since, spec->window_start);
	return fresh;
}

/* Ends the input.  The entities can then be read. */
void
scd2_batch_sort(Batch *batch)
{
	scd2_sorter_sort(&batch->sorter);
	start_reading(batch);
}

/* Starts from the first entity again.  Not possible if the history is empty. */
void
scd2_batch_rewind(Batch *batch)
{
	scd2_sorter_rewind(&batch->sorter);
	start_reading(batch);
}

/*
 * Moves to the next entity, fills in the batch's part of "entity", and returns a row
 * with its key; NULL at the end.  The rows of the one before must have been read or
 * skipped.  An entity whose rows are all stale is passed over.
 */
Row *
scd2_batch_next_entity(Batch *batch, Entity *entity)
{
	while (batch->ahead.kind != ROW_NONE)
	{
		if (enter_entity(batch, entity) ||
			!scd2_reads_whole_entities(batch->tally->watermark))
			return &batch->key;
		scd2_batch_skip_entity(batch);
	}
	return NULL;
}

/* The same for a later entity, whose number an earlier pass has given. */
void
scd2_batch_seek(Batch *batch, Entity *entity, int64 number)
{
	for ((void) enter_entity(batch, entity); entity->number < number;
		 (void) enter_entity(batch, entity))
		scd2_batch_skip_entity(batch);
}

/* Has the current entity any rows left, as opposed to bare keys? */
bool
scd2_batch_has_rows(const Batch *batch)
{
	return batch->in_entity;
}

/* Gives the current entity one more row, which is borrowed until the entity is read. */
void
scd2_batch_add_to_entity(Batch *batch, const Row *row)
{
	scd2_row_borrow(batch->format, &batch->extra, row);
}

/* The entity's next row in sort order, with the extra one in its place. */
static Row *
peek(Batch *batch)
{
	Row *extra = &batch->extra;
	Row *ahead = &batch->ahead;

	if (extra->kind == ROW_NONE)
		return batch->in_entity ? ahead : NULL;
	if (!batch->in_entity)
		return extra;
	return (extra->at > ahead->at) == batch->is_newest_first ? extra : ahead;
}

static void
consume(Batch *batch, Row *row)
{
	if (row == &batch->extra)
		row->kind = ROW_NONE;
	else
		advance(batch);
}

/* The first column in which two rows contradict each other, or NULL. */
static const char *
contradiction(const Batch *batch, const Row *a, const Row *b)
{
	const History *history = batch->history;

	if (a->kind != b->kind)
		return history->settings.deleted_column;
	for (int c = 0; a->kind == ROW_LIVE && c < history->ncolumns; c++)
	{
		ColumnUse use = history->columns[c].use;

		if ((use == COLUMN_TRACKED || use == COLUMN_OVERWRITE) &&
			!scd2_rows_equal(batch->format, a, b, ONLY(c)))
			return history->columns[c].name;
	}
	return NULL;
}

static void
give_up_row(Batch *batch, const Row *row, bool is_outranked)
{
	if (is_outranked)
		scd2_count_row(batch->tally, row, OUTCOME_UNCHANGED);
	else
		scd2_refuse_invalid(batch->rejects, row, NULL,
							scd2_ambiguity(batch->history, batch->disputed));
	MemoryContextReset(batch->scratch);
}

/* Counts the winner so far and its rivals as outranked, or refuses them as ambiguous. */
static void
give_up(Batch *batch, const Row *winner, bool is_outranked)
{
	give_up_row(batch, winner, is_outranked);
	if (batch->disputed == NULL)
		return;

	while (scd2_spool_get(&batch->rivals, &batch->rival))
		give_up_row(batch, &batch->rival, is_outranked);
	scd2_spool_clear(&batch->rivals);
	batch->disputed = NULL;
}

/* Lets a further row compete with the winner so far. */
static void
challenge(Batch *batch, Row *row, Row *winner)
{
	int rank =
		row->at == winner->at ? scd2_compare_precedence(batch->format, row, winner) : -1;

	if (rank < 0)
		scd2_count_row(batch->tally, row, OUTCOME_UNCHANGED);
	else if (rank > 0)
	{
		give_up(batch, winner, true);
		scd2_row_copy(batch->format, winner, row);
	}
	else if (batch->disputed != NULL ||
			 (batch->disputed = contradiction(batch, row, winner)) != NULL)
		scd2_spool_put(&batch->rivals, row);
	else
	{
		/* Equal rows go on as one, so that they are all taken or all rejected. */
		int64 copies = winner->copies + 1;

		if (scd2_is_preferred(batch->format, batch->tally->watermark, row, winner))
			scd2_row_copy(batch->format, winner, row);
		winner->copies = copies;
	}
}

/* The entity's next row if it competes with those of this time; else NULL. */
static Row *
peek_rival(Batch *batch, TimestampTz at)
{
	Row *row = peek(batch);

	return row != NULL && (row->at == at || batch->spec->dedupe == DEDUPE_LATEST) ? row
																				  : NULL;
}

/*
 * Reads the rows of one instant.  False if those of the highest rank contradict
 * each other.
 */
static bool
choose_winner(Batch *batch, Row *winner)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->scratch);
	Row *row = peek(batch);
	bool is_agreed;

	scd2_row_copy(batch->format, winner, row);
	consume(batch, row);
	while ((row = peek_rival(batch, winner->at)) != NULL)
	{
		challenge(batch, row, winner);
		consume(batch, row);
	}

	is_agreed = batch->disputed == NULL;
	if (!is_agreed)
		give_up(batch, winner, false);
	MemoryContextSwitchTo(caller);
	return is_agreed;
}

static bool
next_row(void *batch, Row *winner)
{
	while (peek(batch) != NULL)
	{
		if (choose_winner(batch, winner))
		{
			winner->has_newer = peek(batch) != NULL;
			return true;
		}
	}
	winner->kind = ROW_NONE;
	return false;
}

/*
 * Reads the partial rows of one instant.  True if it has just one, which is then in
 * "first".
 */
static bool
rank_rivals(Batch *batch, Row *first)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->scratch);
	Row *row = peek(batch);
	bool is_alone;

	scd2_row_copy(batch->format, first, row);
	consume(batch, row);
	is_alone = peek_rival(batch, first->at) == NULL;
	if (!is_alone)
	{
		scd2_ranker_add(batch->ranker, first);
		while ((row = peek_rival(batch, first->at)) != NULL)
		{
			scd2_ranker_add(batch->ranker, row);
			consume(batch, row);
		}
		scd2_ranker_close(batch->ranker);
	}
	MemoryContextSwitchTo(caller);
	return is_alone;
}

static bool
next_partial_row(void *arg, Row *row)
{
	Batch *batch = arg;

	while (!scd2_ranker_next(batch->ranker, row))
	{
		if (peek(batch) == NULL)
			return false;
		if (rank_rivals(batch, row))
			break;
	}
	row->has_newer |= peek(batch) != NULL;
	return true;
}

/* Corrections do not compete, since each is of one column. */
static bool
next_correction(void *arg, Row *row)
{
	Batch *batch = arg;

	row->kind = ROW_NONE;
	if (!batch->in_entity)
		return false;
	scd2_row_copy(batch->format, row, &batch->ahead);
	advance(batch);
	return true;
}

/* The current entity's winning rows in order of time, each with values of its own. */
RowStream
scd2_batch_rows(Batch *batch)
{
	if (batch->spec->kind == LOAD_CORRECT)
		return (RowStream){next_correction, batch};
	return (RowStream){batch->ranker != NULL ? next_partial_row : next_row, batch};
}

/* Frees the batch's rows. */
void
scd2_batch_end(Batch *batch)
{
	scd2_sorter_end(&batch->sorter);
	scd2_spool_end(&batch->rivals);
	if (batch->ranker != NULL)
		scd2_ranker_end(batch->ranker);
}
