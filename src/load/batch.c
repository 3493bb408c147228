/*
 * batch.c
 *	  Sorts a load's rows, and hands them out by entity, one for each instant.
 *
 * Within an entity, bare keys come first, then rows by time (the newest first if
 * only that counts).  Of the rows at one instant the highest in rank wins: by
 * order_by, then by order of arrival.  Nothing stored is consulted here.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "load/load.h"

struct Batch
{
	Load *load;
	const RowFormat *format;
	Sorter sorter;
	MemoryContext scratch; /* reset for each row read */
	int64 entities;

	Row key;		/* of the current entity */
	Row ahead;		/* the next in the sort */
	bool in_entity; /* "ahead" belongs to the current entity */
	Row recalled;	/* a row of it that the filter skipped */

	/* Rows that rank with the winner so far, once one has contradicted it. */
	const char *disputed; /* the column in which it did */
	Tuplestorestate *rivals;
	TupleTableSlot *rival_slot;
	Row rival;
};

Batch *
scd2_batch_begin(Load *load)
{
	const History *history = load->history;
	Batch *batch = palloc0(sizeof(Batch));
	SortColumn *order = palloc0(sizeof(SortColumn) * (history->key.count + 1));
	int count = 0;

	foreach_column(c, history->key)
		order[count++].position = c;
	order[count++] = (SortColumn){history->ncolumns + FIELD_AT,
								  .descending = load->latest_only, .nulls_first = true};
	scd2_sorter_begin(&batch->sorter, &load->format, order, count, maintenance_work_mem,
					  !load->history_is_empty);

	batch->load = load;
	batch->format = &load->format;
	batch->scratch =
		AllocSetContextCreate(load->context, "scd2 batch", ALLOCSET_DEFAULT_SIZES);
	scd2_row_init(batch->format, &batch->key);
	scd2_row_init(batch->format, &batch->ahead);
	scd2_row_init(batch->format, &batch->recalled);
	return batch;
}

void
scd2_batch_add(Batch *batch, Row *row)
{
	scd2_sorter_put(&batch->sorter, row);
}

void
scd2_batch_add_key(Batch *batch, const Row *row, RowKind kind)
{
	scd2_row_clear(batch->format, &batch->key, kind);
	scd2_row_take(&batch->key, row, batch->load->history->key);
	scd2_sorter_put(&batch->sorter, &batch->key);
}

static void
advance(Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->scratch);

	scd2_tick(batch->load, "comparing with the history");
	batch->in_entity = scd2_sorter_get(&batch->sorter, &batch->ahead) &&
					   batch->key.kind != ROW_NONE &&
					   scd2_rows_compare(batch->format, &batch->ahead, &batch->key,
										 batch->load->history->key) == 0;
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

/* Returns the number of rows that it passes. */
int64
scd2_batch_skip_entity(Batch *batch)
{
	int64 rows = 0;

	for (; batch->in_entity; rows++)
		advance(batch);
	return rows;
}

/* Moves to the next entity and past its bare keys.  Says whether one was ROW_FRESH. */
static bool
enter_entity(Batch *batch, Entity *entity)
{
	const Load *load = batch->load;
	bool fresh = false;
	bool present = false;

	scd2_row_clear(batch->format, &batch->key, ROW_PROBE);
	scd2_row_take(&batch->key, &batch->ahead, load->history->key);
	scd2_row_own(batch->format, &batch->key);

	for (batch->in_entity = true; batch->in_entity && batch->ahead.at == DT_NOBEGIN;
		 advance(batch))
	{
		fresh |= batch->ahead.kind == ROW_FRESH;
		present |= batch->ahead.kind == ROW_INVALID;
	}

	entity->serial = ++batch->entities;
	entity->absent = load->marks && !present && !batch->in_entity;
	entity->since = batch->in_entity ? batch->ahead.at : DT_NOEND;
	if (load->marks)
		entity->since = Min(entity->since, load->run.at);
	entity->since = Min(entity->since, load->window_start);
	return fresh;
}

/* Makes one row, which it borrows, all that there is to read.  Nothing may have been
 * added. */
void
scd2_batch_hold(Batch *batch, const Row *row)
{
	scd2_row_borrow(batch->format, &batch->ahead, row);
}

/* Ends the input. */
void
scd2_batch_sort(Batch *batch)
{
	scd2_sorter_sort(&batch->sorter);
	start_reading(batch);
}

/* Not possible if the history is empty. */
void
scd2_batch_rewind(Batch *batch)
{
	scd2_sorter_rewind(&batch->sorter);
	start_reading(batch);
}

/*
 * Returns a row with the key; NULL at the end.  The rows of the entity before must
 * have been read to their end.
 */
Row *
scd2_batch_next_entity(Batch *batch, Entity *entity)
{
	Load *load = batch->load;

	while (batch->ahead.kind != ROW_NONE)
	{
		if (enter_entity(batch, entity) || !scd2_reads_whole_entities(load))
			return &batch->key;
		load->run.source_rows -= scd2_batch_skip_entity(batch);
	}
	return NULL;
}

/* The same for a later entity that an earlier pass has returned. */
void
scd2_batch_seek(Batch *batch, Entity *entity, int64 serial)
{
	for ((void) enter_entity(batch, entity); entity->serial < serial;
		 (void) enter_entity(batch, entity))
		(void) scd2_batch_skip_entity(batch);
}

/* Puts back the row, if any, that the filter skipped for this entity. */
bool
scd2_batch_recall(Batch *batch, const Entity *entity)
{
	Load *load = batch->load;

	if (!batch->in_entity ||
		!scd2_filter_recall(load->filter, &entity->open, &batch->recalled))
		return false;
	load->run.counts[OUTCOME_UNCHANGED]--;
	return true;
}

static int
compare_rank(const Batch *batch, const Row *a, const Row *b)
{
	int order = scd2_compare_rank(batch->format, a, b);

	return order != 0 ? order : (a->serial > b->serial) - (a->serial < b->serial);
}

/* The entity's next row in sort order, with the recalled one in its place. */
static Row *
peek(Batch *batch)
{
	Row *recalled = &batch->recalled;
	Row *ahead = &batch->ahead;

	if (recalled->kind == ROW_NONE)
		return batch->in_entity ? ahead : NULL;
	if (!batch->in_entity)
		return recalled;
	return (recalled->at > ahead->at) == batch->load->latest_only ? recalled : ahead;
}

static void
consume(Batch *batch, Row *row)
{
	if (row == &batch->recalled)
		row->kind = ROW_NONE;
	else
		advance(batch);
}

/* The first column in which two rows contradict each other, or NULL. */
static const char *
contradiction(const Batch *batch, const Row *a, const Row *b)
{
	const History *history = batch->load->history;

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

static Problem
ambiguity(const Batch *batch)
{
	const char *column = batch->disputed;
	const History *history = batch->load->history;

	return (Problem){
		ERRCODE_CARDINALITY_VIOLATION, column,
		psprintf("rows with the same key%s differ in column \"%s\"",
				 history->event_time ? " and time" : "", column),
		history->order.count > 0
			? "Add a column that ranks them to order_by with scd2_track, or remove the duplicate."
			: "Say which row wins by passing order_by to scd2_track, or check that the key is complete."};
}

static void
give_up_row(Batch *batch, const Row *row, bool is_outranked)
{
	if (is_outranked)
		scd2_count(batch->load, row, OUTCOME_UNCHANGED);
	else
		scd2_refuse_invalid(batch->load, row, NULL, ambiguity(batch));
	MemoryContextReset(batch->scratch);
}

/* The winner so far and its rivals either are outranked, or stay in dispute. */
static void
give_up(Batch *batch, const Row *winner, bool is_outranked)
{
	give_up_row(batch, winner, is_outranked);
	if (batch->disputed == NULL)
		return;

	while (
		scd2_row_unspool(batch->format, &batch->rival, batch->rivals, batch->rival_slot))
		give_up_row(batch, &batch->rival, is_outranked);
	tuplestore_clear(batch->rivals);
	batch->disputed = NULL;
}

/*
 * Which of two equal rows goes on: the one with the greater watermark, which it
 * must carry, then with the greater ignored values.  The same batch thus stores
 * the same row, in whatever order it is read.
 */
static bool
is_preferred(const Batch *batch, const Row *row, const Row *other)
{
	Watermark *watermark = batch->load->watermark;
	int order = watermark != NULL ? scd2_watermark_compare(watermark, row, other) : 0;

	for (int c = 0; order == 0 && c < batch->format->ncolumns; c++)
	{
		const Column *column = &batch->load->history->columns[c];
		Form_pg_attribute type = TupleDescAttr(batch->format->desc, c);

		if (column->use != COLUMN_IGNORED && row->kind == ROW_LIVE)
			continue;
		if (row->nulls[c] || other->nulls[c])
			order = other->nulls[c] - row->nulls[c];
		else if (scd2_is_sortable(column))
			order = scd2_rows_compare(batch->format, row, other, ONLY(c));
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

static void
add_rival(Batch *batch, Row *row)
{
	if (batch->rivals == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch->load->context);

		batch->rivals = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		batch->rival_slot =
			MakeSingleTupleTableSlot(batch->format->desc, &TTSOpsMinimalTuple);
		scd2_row_init(batch->format, &batch->rival);
		MemoryContextSwitchTo(caller);
	}
	scd2_row_spool(batch->format, row, batch->rivals);
}

static void
challenge(Batch *batch, Row *row, Row *winner)
{
	Load *load = batch->load;
	int rank = row->at == winner->at ? compare_rank(batch, row, winner) : -1;

	if (rank < 0)
		scd2_count(load, row, OUTCOME_UNCHANGED);
	else if (rank > 0)
	{
		give_up(batch, winner, true);
		scd2_row_copy(batch->format, winner, row);
	}
	else if (batch->disputed != NULL ||
			 (batch->disputed = contradiction(batch, row, winner)) != NULL)
		add_rival(batch, row);
	else
	{
		/* Equal rows share a fate. */
		int64 copies = winner->copies + 1;

		if (is_preferred(batch, row, winner))
			scd2_row_copy(batch->format, winner, row);
		winner->copies = copies;
	}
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
	while ((row = peek(batch)) != NULL &&
		   (row->at == winner->at || batch->load->latest_only))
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

/* The entity's next row that counts, in order of time; ROW_NONE at the end. */
bool
scd2_batch_next_row(Batch *batch, Row *winner)
{
	while (peek(batch) != NULL)
	{
		if (choose_winner(batch, winner))
			return true;
	}
	winner->kind = ROW_NONE;
	return false;
}

void
scd2_batch_end(Batch *batch)
{
	scd2_sorter_end(&batch->sorter);
	if (batch->rivals != NULL)
		tuplestore_end(batch->rivals);
}
