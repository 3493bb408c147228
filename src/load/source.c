/*
 * source.c
 *	  Reads a source, and feeds its valid rows through the filter into the batch.
 *
 * The source's query runs as the caller and under the caller's parameters, so a
 * view gives what the caller sees.  Conversions need pinned parameters and
 * subtransactions, so a source that needs any is spooled first.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "load/load.h"

struct Reader
{
	Load *load;
	const History *history;
	const SourceMap *map;
	Tuplestorestate *spool;
	Round *round;	  /* if rows are decided as they come; else NULL */
	Oid deleted_type; /* of the source's deleted_column */
	bool is_aligned;  /* it has the history's columns, in their order */

	/* For the row in hand. */
	TupleTableSlot *slot;
	Row row;
	Problem problem;	  /* the first that it has */
	ColumnSet unreadable; /* columns left NULL because they do not convert */
};

static void
note_problem(Reader *reader, int sqlstate, const char *column, const char *reason,
			 const char *hint)
{
	if (reader->problem.sqlstate == 0)
		reader->problem = (Problem){sqlstate, column, reason, hint};
}

static void
note_bad_value(Reader *reader, int position, int sqlstate, const char *what,
			   const char *cause, const char *hint)
{
	Form_pg_attribute column = TupleDescAttr(reader->map->shape, position);
	char *value = scd2_value_excerpt(getBaseType(column->atttypid),
									 reader->slot->tts_values[position]);
	const char *name = NameStr(column->attname);

	if (reader->problem.sqlstate == 0)
		reader->problem =
			(Problem){sqlstate, name,
					  psprintf("value \"%s\" in column \"%s\" %s: %s", value, name, what,
							   cause),
					  hint, psprintf("a value in column \"%s\" %s", name, what)};
}

static void
convert(Reader *reader, int c, bool must_fit)
{
	const Column *column = &reader->history->columns[c];
	const char *cause;

	if (reader->load->converters[c] == NULL)
		return;
	cause = scd2_convert(reader->load->converters[c], &reader->row.values[c],
						 &reader->row.nulls[c]);
	if (cause == NULL)
		return;

	scd2_add_member(&reader->unreadable, c);
	if (must_fit)
		note_bad_value(reader, reader->map->position[c],
					   scd2_is_time_type(column->base_type)
						   ? ERRCODE_INVALID_DATETIME_FORMAT
						   : ERRCODE_INVALID_TEXT_REPRESENTATION,
					   psprintf("does not fit type %s",
								format_type_with_typemod(column->type, column->typmod)),
					   cause, "Correct the value, or convert it in a view.");
}

static bool
is_stale(Reader *reader)
{
	const char *cause;
	bool stale;

	if (reader->load->watermark == NULL)
		return false;
	cause = scd2_watermark_test(reader->load->watermark, &reader->row, &stale);
	if (cause != NULL)
		note_bad_value(reader, reader->map->position[reader->history->watermark],
					   ERRCODE_INVALID_TEXT_REPRESENTATION,
					   "cannot be read as a watermark", cause,
					   "Write ISO 8601 times or plain numbers, or cast the column in a view.");
	return stale;
}

/* True if the row has a key that an index can hold; if not, one column of it is null. */
static bool
check_key(Reader *reader)
{
	Row *row = &reader->row;
	Size width = 0;

	foreach_column(c, reader->history->key)
	{
		const char *name = reader->history->columns[c].name;
		int16 length = TupleDescAttr(reader->load->format.desc, c)->attlen;

		if (row->nulls[c])
		{
			note_problem(reader, ERRCODE_NOT_NULL_VIOLATION, name,
						 psprintf("a row of source \"%s\" has a null in key column \"%s\"",
								  reader->map->name, name),
						 "Give every row a key, or leave such rows out in a view.");
			return false;
		}

		width += length == -1 ? toast_raw_datum_size(row->values[c]) - VARHDRSZ
							  : (Size) length;
		if (width > MAX_KEY_BYTES)
		{
			note_bad_value(reader, reader->map->position[c],
						   ERRCODE_PROGRAM_LIMIT_EXCEEDED, "is too long",
						   psprintf("a key has at most %d bytes", MAX_KEY_BYTES),
						   "Use a hash of it as the key, in a view.");
			row->nulls[c] = true;
			return false;
		}
	}
	return true;
}

static void
read_time(Reader *reader)
{
	const History *history = reader->history;
	Row *row = &reader->row;
	int c = history->effective;
	const char *cause;

	if (!history->event_time)
	{
		row->at = reader->load->run.at;
		return;
	}

	if (row->nulls[c])
		note_problem(reader, ERRCODE_NOT_NULL_VIOLATION, history->columns[c].name,
					 psprintf("a row has a null in effective_column \"%s\"",
							  history->columns[c].name),
					 "Give every row a time, with coalesce() in a view if need be.");
	else if ((cause = scd2_event_time(history, row->values[c], &row->at)) != NULL)
		note_bad_value(reader, reader->map->position[c], ERRCODE_INVALID_DATETIME_FORMAT,
					   "cannot be read as a time", cause,
					   "Write times like 2025-03-10T14:00:00Z, or convert them in a view.");
	else if (row->at > reader->load->horizon)
		note_bad_value(reader, reader->map->position[c],
					   ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "is too far in the future",
					   psprintf("max_future is %s", history->settings.max_future),
					   "Check the time and its unit, or pass a greater max_future to scd2_track.");
}

static void
read_deletion(Reader *reader)
{
	const History *history = reader->history;
	int position = reader->map->deleted;
	bool deleted = false;
	const char *cause = NULL;

	if (position == NO_COLUMN)
		return;

	/* A listed value may be spelt as in the source, or as in the history. */
	if ((history->deleted == NO_COLUMN || history->settings.deleted_values != NIL) &&
		!reader->slot->tts_isnull[position])
		cause = scd2_marks_deletion(history, reader->deleted_type,
									reader->slot->tts_values[position], &deleted);
	if (!deleted && history->deleted != NO_COLUMN && !reader->row.nulls[history->deleted])
		cause = scd2_marks_deletion(history, history->columns[history->deleted].base_type,
									reader->row.values[history->deleted], &deleted);

	if (cause != NULL)
		note_bad_value(reader, position, ERRCODE_INVALID_TEXT_REPRESENTATION,
					   "does not say whether the row is deleted", cause,
					   "Pass the values that mark a deletion to scd2_track as deleted_values.");
	if (deleted)
		reader->row.kind = ROW_DELETE;
}

/* Columns that say which entity, when and how are needed even in a delete row. */
static bool
is_structural(const History *history, int c)
{
	return history->columns[c].use == COLUMN_KEY || c == history->effective ||
		   c == history->deleted || scd2_is_member(history->order, c);
}

static void
refuse(Reader *reader, bool has_key)
{
	Load *load = reader->load;

	/* It might be any entity's row, and then that entity would not be absent. */
	if (load->complete && !has_key)
		scd2_raise_problem(load, &reader->row, reader->problem);

	scd2_refuse_invalid(load, &reader->row, reader->slot, reader->problem);
	if (load->marks && has_key && !load->history_is_empty)
		scd2_batch_add_key(load->batch, &reader->row, ROW_INVALID);
}

static void
start_row(Reader *reader, TupleTableSlot *slot)
{
	Row *row = &reader->row;
	const int *positions = reader->map->position;
	Datum *values = row->values;
	bool *nulls = row->nulls;
	int count = reader->history->ncolumns;

	scd2_tick(reader->load, "reading the source");
	reader->slot = slot;
	reader->problem.sqlstate = 0;
	reader->unreadable.count = 0;
	scd2_row_clear(&reader->load->format, row, ROW_LIVE);
	if (reader->is_aligned)
	{
		memcpy(values, slot->tts_values, sizeof(Datum) * count);
		memcpy(nulls, slot->tts_isnull, sizeof(bool) * count);
		return;
	}
	for (int c = 0; c < count; c++)
	{
		if (positions[c] != NO_COLUMN)
		{
			values[c] = slot->tts_values[positions[c]];
			nulls[c] = slot->tts_isnull[positions[c]];
		}
	}
}

/* The row's values alone, good until the next call.  Its problem may be none. */
Row *
scd2_convert_row(Reader *reader, TupleTableSlot *slot, Problem *problem)
{
	start_row(reader, slot);
	foreach_column(c, reader->load->converted)
		convert(reader, c, true);
	(void) check_key(reader);
	*problem = reader->problem;
	return &reader->row;
}

/* A row that has left the source.  One without a sound key never got in, and gives false. */
bool
scd2_take_key(Reader *reader, TupleTableSlot *slot)
{
	start_row(reader, slot);
	foreach_column(c, reader->history->key)
		convert(reader, c, false);
	if (!check_key(reader))
		return false;
	scd2_batch_add_key(reader->load->batch, &reader->row, ROW_PROBE);
	return true;
}

/*
 * The slot has the source's shape.  Of rows that rank alike, the greatest "arrival"
 * wins.  This leaks, and a conversion needs pinned styles.
 */
void
scd2_take_row(Reader *reader, TupleTableSlot *slot, int64 arrival)
{
	Load *load = reader->load;
	const History *history = reader->history;
	Row *row = &reader->row;
	bool has_key;
	bool stale;

	start_row(reader, slot);
	row->serial = arrival;
	if (history->watermark != NO_COLUMN)
		convert(reader, history->watermark, true);
	stale = is_stale(reader);
	if (stale && !scd2_reads_whole_entities(load))
		return;

	foreach_column(c, load->converted)
	{
		if (c != history->watermark && is_structural(history, c))
			convert(reader, c, true);
	}
	has_key = check_key(reader);
	read_time(reader);
	if (!load->is_merge && row->at != DT_NOBEGIN &&
		(row->at < load->window_start || row->at >= load->window_end))
		return;

	read_deletion(reader);
	foreach_column(c, load->converted)
	{
		if (c != history->watermark && !is_structural(history, c))
			convert(reader, c, row->kind != ROW_DELETE);
	}

	/* An invalid row from before the watermark has had its say. */
	if (stale && reader->problem.sqlstate != 0)
		return;

	load->run.source_rows++;
	if (load->complete)
		scd2_absence_note_row(load->absence, row, reader->unreadable);

	if (reader->problem.sqlstate != 0)
		refuse(reader, has_key);
	else if (reader->round != NULL)
		scd2_decide_alone(reader->round, row);
	else if (!scd2_filter_takes(load->filter, row, slot))
	{
		scd2_batch_add(load->batch, row);
		if (!stale && scd2_reads_whole_entities(load))
			scd2_batch_add_key(load->batch, row, ROW_FRESH);
	}
}

static void
take_row(TupleTableSlot *slot, void *arg)
{
	scd2_take_row(arg, slot, 0);
}

static void
spool_row(TupleTableSlot *slot, void *arg)
{
	Reader *reader = arg;

	scd2_tick(reader->load, "reading the source");
	tuplestore_puttupleslot(reader->spool, slot);
}

static void
read_spooled(Reader *reader, const char *query)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(reader->map->shape, &TTSOpsMinimalTuple);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 convert",
												  ALLOCSET_DEFAULT_SIZES);
	int level;

	reader->spool = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	scd2_for_each_row(query, NULL, spool_row, reader);

	level = scd2_pin_styles();
	while (tuplestore_gettupleslot(reader->spool, true, false, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		slot_getallattrs(slot);
		take_row(slot, reader);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	scd2_unpin(level);

	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(reader->spool);
}

/* They count for nothing else. */
static void
read_scope_rows(Reader *reader)
{
	Load *load = reader->load;
	int level = scd2_pin_styles();
	StringInfo rows = makeStringInfo();
	Cursor *cursor;
	ListCell *cell;

	foreach(cell, load->scope_rows)
		appendStringInfo(rows, "%s%s", rows->len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));
	cursor = scd2_cursor_open_scan(psprintf("SELECT * FROM unnest(ARRAY[%s]::%s[])",
											rows->data,
											scd2_relation_sql(reader->map->relid)));
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		slot_getallattrs(slot);
		start_row(reader, slot);
		foreach_column(c, load->converted)
			convert(reader, c, false);
		read_deletion(reader);
		scd2_absence_note_row(load->absence, &reader->row, reader->unreadable);
	}
	scd2_cursor_close(cursor);
	scd2_unpin(level);
}

Reader *
scd2_reader_begin(Load *load)
{
	Reader *reader = palloc0(sizeof(Reader));
	const SourceMap *map = load->source;

	reader->load = load;
	reader->history = load->history;
	reader->map = map;
	reader->is_aligned = true;
	for (int c = 0; c < load->history->ncolumns; c++)
		reader->is_aligned &= map->position[c] == c;
	if (map->deleted != NO_COLUMN)
		reader->deleted_type =
			getBaseType(TupleDescAttr(map->shape, map->deleted)->atttypid);
	scd2_row_init(&load->format, &reader->row);
	return reader;
}

void
scd2_read_source(Load *load)
{
	Reader *reader = scd2_reader_begin(load);
	int level = 0;

	if (load->complete && load->scope_rows != NIL)
		read_scope_rows(reader);

	/* Deciding writes, which a parallel query forbids. */
	if (scd2_is_presorted(load))
	{
		reader->round = scd2_round_begin(load);
		level = NewGUCNestLevel();
		scd2_set_local("max_parallel_workers_per_gather", "0");
	}
	scd2_filter_start(load->filter);
	if (load->converted.count > 0)
		read_spooled(reader, scd2_source_query(load));
	else
		scd2_for_each_row(scd2_source_query(load), NULL, take_row, reader);
	if (reader->round != NULL)
		scd2_unpin(level);

	scd2_filter_end(load->filter, reader);
	if (load->complete)
		scd2_absence_end(load->absence);
}

/* For loads in which what the source lacks is taken to be gone. */
void
scd2_require_rows(const Load *load, const char *consequence)
{
	if (load->run.source_rows == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("source \"%s\" has no rows for history \"%s\"", load->source->name,
					   load->history->name),
				errdetail("%s", consequence),
				errhint(
					"Check that the export ran. If it is really empty, pass allow_empty => true."),
				scd2_errcolumn(load->history, NULL));
}
