/*
 * corrections.c
 *	  Reads the rows that scd2_correct is given into the batch.
 *
 * Each object becomes one correction for each column that it sets.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "load/run/run.h"

#define ROWS_HINT                                                                        \
	"Pass a JSON object with the key and the new values, or an array of such objects."

typedef struct CorrectionReader
{
	Pipeline *pipeline;
	const History *history;
	List *names;
	Converter **converters; /* from text, by column */
	bool *is_prepared;		/* the column has been checked, and has its converter */
	MemoryContext context;	/* of those */

	/* For the object in hand. */
	Row values;
	bool *is_given;
	Row correction;
} CorrectionReader;

/* Why a column cannot be corrected, or NULL. */
static const char *
obstacle(const History *history, int c)
{
	if (c == history->effective || c == history->export)
		return "It gives rows their time.";
	if (scd2_is_member(history->order, c))
		return "It is in order_by.";
	if (c == history->deleted)
		return "It is the deleted_column.";
	return history->columns[c].is_fixed ? "It is GENERATED ALWAYS AS IDENTITY." : NULL;
}

static void
refuse_column(const History *history, const char *name, const char *detail,
			  const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cannot correct column \"%s\" of history \"%s\"", name, history->name),
			errdetail_internal("%s", detail), errhint("%s", hint),
			scd2_errcolumn(history, name));
}

static int
column_named(CorrectionReader *reader, const char *name)
{
	const History *history = reader->history;
	int c = scd2_exact_name(name, reader->names);
	MemoryContext caller;

	if (c == NAME_UNKNOWN && scd2_is_own_column(&history->settings, name))
		refuse_column(history, name, "No source has had it, so loads leave it alone.",
					  "Change it with UPDATE.");
	if (c == NAME_UNKNOWN && scd2_is_control_column(name))
		refuse_column(history, name, "It is a control column.",
					  "Give the span as since and until.");
	if (c == NAME_UNKNOWN && get_attnum(history->relid, name) > 0 &&
		get_attgenerated(history->relid, get_attnum(history->relid, name)) != '\0')
		refuse_column(history, name, "It is a generated column.",
					  "Correct the columns that it is computed from.");
	if (c == NAME_UNKNOWN)
		c = scd2_require_column(scd2_excerpt(name), reader->names, "rows", history->name);
	if (reader->is_prepared[c])
		return c;

	if (history->columns[c].use != COLUMN_KEY && obstacle(history, c) != NULL)
		refuse_column(history, history->columns[c].name, obstacle(history, c),
					  "To move or delete events, call scd2_replace_window or scd2_rewind.");
	caller = MemoryContextSwitchTo(reader->context);
	reader->converters[c] = scd2_converter(history, &history->columns[c], TEXTOID, -1);
	reader->is_prepared[c] = true;
	MemoryContextSwitchTo(caller);
	return c;
}

static void
refuse_rows(const History *history, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid correction for history \"%s\": %s", history->name, problem),
			errhint("%s", hint), scd2_errcolumn(history, NULL));
}

static void
read_member(CorrectionReader *reader, int c, JsonbValue *json)
{
	const History *history = reader->history;
	const Column *column = &history->columns[c];
	const char *cause;

	if (reader->is_given[c])
		refuse_rows(history,
					psprintf("an object names column \"%s\" twice", column->name),
					"Spell it in one way only.");
	reader->is_given[c] = true;
	cause = scd2_read_json_value(column, reader->converters[c], json,
								 &reader->values.values[c], &reader->values.nulls[c]);
	if (cause == NULL && reader->values.nulls[c] && scd2_forbids_null(column->type))
		cause = "its domain forbids null";
	if (cause != NULL)
		refuse_rows(history, psprintf("column \"%s\": %s", column->name, cause),
					"Give a value that the column can hold exactly.");
}

static void
put_corrections(CorrectionReader *reader)
{
	const History *history = reader->history;
	const LoadSpec *spec = reader->pipeline->spec;
	RowSink batch = scd2_batch_sink(reader->pipeline->batch);
	Row *row = &reader->correction;
	bool sets_column = false;

	foreach_column(c, history->key)
	{
		if (reader->values.nulls[c])
			refuse_rows(history,
						psprintf("key column \"%s\" has no value",
								 history->columns[c].name),
						ROWS_HINT);
	}
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (!reader->is_given[c] || history->columns[c].use == COLUMN_KEY)
			continue;
		scd2_row_clear(&reader->pipeline->target->format, row,
					   spec->corrections.until == DT_NOEND ? ROW_STANDING
														   : ROW_CORRECTION);
		scd2_row_take(row, &reader->values, history->key);
		scd2_row_take(row, &reader->values, ONLY(c));
		row->at = spec->corrections.since;
		row->until = spec->corrections.until;
		row->arrival = c;
		batch.put(batch.arg, row);
		sets_column = true;
	}
	if (!sets_column)
		refuse_rows(history, "an object has nothing but the key",
					"The key says which entity is meant, and cannot be corrected. Add the new values.");
}

static void
read_object(CorrectionReader *reader, JsonbContainer *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	JsonbValue value;

	scd2_tick(&reader->pipeline->tally->progress, "reading the corrections");
	scd2_row_clear(&reader->pipeline->target->format, &reader->values, ROW_LIVE);
	memset(reader->is_given, false, sizeof(bool) * reader->history->ncolumns);
	(void) JsonbIteratorNext(&iterator, &value, true);
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		int c = column_named(reader, scd2_json_text(&value));

		(void) JsonbIteratorNext(&iterator, &value, true);
		read_member(reader, c, &value);
	}
	put_corrections(reader);
}

static void
read_array(CorrectionReader *reader, JsonbContainer *array)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 correction",
												  ALLOCSET_DEFAULT_SIZES);
	JsonbIterator *iterator = JsonbIteratorInit(array);
	JsonbValue value;

	(void) JsonbIteratorNext(&iterator, &value, true);
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_ELEM)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		if (value.type != jbvBinary || !JsonContainerIsObject(value.val.binary.data))
			refuse_rows(reader->history, "a row is not an object", ROWS_HINT);
		read_object(reader, value.val.binary.data);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}

/* Puts the corrections of LoadSpec.corrections into the batch.  A bad one is an error. */
void
scd2_feed_corrections(Pipeline *pipeline)
{
	const RowFormat *format = &pipeline->target->format;
	Jsonb *rows = pipeline->spec->corrections.rows;
	CorrectionReader reader = {pipeline, format->history,
							   scd2_column_names(format->history),
							   .context = CurrentMemoryContext};
	int level = scd2_pin_styles();

	reader.converters = (Converter **) palloc(sizeof(Converter *) * format->ncolumns);
	reader.is_prepared = palloc0(sizeof(bool) * format->ncolumns);
	reader.is_given = palloc(sizeof(bool) * format->ncolumns);
	scd2_row_init(format, &reader.values);
	scd2_row_init(format, &reader.correction);

	/* A scalar is stored as an array of one element. */
	if (JB_ROOT_IS_OBJECT(rows))
		read_object(&reader, &rows->root);
	else
		read_array(&reader, &rows->root);
	scd2_unpin(level);
}

/* Raises the error for an ACTION_REFUSE_CORRECTION. */
void
scd2_refuse_correction(const History *history, const Action *action)
{
	const Row *row = action->row;
	char *key = scd2_describe_key(history, row->values, row->nulls);

	if (action->old == NULL)
		ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("history \"%s\" has no entity with key %s", history->name, key),
				errhint(
					"A correction creates no entity. Check the key, or load the entity first."),
				scd2_errcolumn(history, NULL));
	refuse_rows(history,
				psprintf("key %s has two values for column \"%s\"", key,
						 history->columns[row->arrival].name),
				"All rows of a call have one span. For another span, make another call.");
}
