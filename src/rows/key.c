/*
 * key.c
 *	  Reads entities' keys, and other values, from the JSON that users give them as.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "rows/rows.h"

static void
refuse_key(const History *history, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid key for %s \"%s\": %s", scd2_noun(history), history->name,
				   problem),
			errhint("Pass a JSON object with a value for each key column: %s.",
					scd2_column_list(history, history->key, "")),
			scd2_errcolumn(history, NULL));
}

/* A cause from an input function quotes the whole value. */
static const char *
excerpt_of_cause(const char *cause)
{
	return strlen(cause) > MAX_TEXT_BYTES ? scd2_excerpt(cause) : cause;
}

typedef struct Structure
{
	const Column *column;
	Jsonb *json;
	Datum value;
	MemoryContext context;
} Structure;

static void
keep_structure(TupleTableSlot *slot, void *arg)
{
	Structure *structure = arg;
	MemoryContext caller = MemoryContextSwitchTo(structure->context);

	structure->value = PointerGetDatum(PG_DETOAST_DATUM_COPY(slot->tts_values[0]));
	MemoryContextSwitchTo(caller);
}

/* Reads an array or composite, in the form that scd2_rejects and scd2_check show. */
static void
read_structure(void *arg)
{
	Structure *structure = arg;

	/* The result must convert back, since the server rounds and skips unknown fields. */
	scd2_for_each_row(
		psprintf("SELECT v FROM (SELECT %s) j (given), jsonb_to_record(jsonb_build_object('v', given)) r (v %s) WHERE to_jsonb(v) = given",
				 scd2_value_sql(JSONBOID, JsonbPGetDatum(structure->json)),
				 scd2_type_sql(structure->column->base_type, -1)),
		NULL, keep_structure, structure);
}

/*
 * Reads a JSON value for a column, as a load would read the same value in a text column.
 * "converter" is from text.  Returns NULL, or a clause that says why the value does not
 * fit.  The caller has pinned the styles.
 */
const char *
scd2_read_json_value(const Column *column, Converter *converter, JsonbValue *json,
					 Datum *value, bool *isnull)
{
	bool is_json = column->base_type == JSONBOID || column->base_type == JSONOID;
	const char *cause = NULL;

	*isnull = json->type == jbvNull;
	if (json->type == jbvBinary &&
		(scd2_is_true_array(column->base_type) || type_is_rowtype(column->base_type)))
	{
		Structure structure = {column, JsonbValueToJsonb(json),
							   .context = CurrentMemoryContext};

		cause = scd2_try(read_structure, &structure);
		if (cause == NULL && structure.value == (Datum) 0)
			cause = "it does not give every field exactly";
		*value = structure.value;
	}
	else
	{
		*value = CStringGetTextDatum(json->type == jbvString && !is_json
										 ? scd2_json_text(json)
										 : scd2_json_to_text(JsonbValueToJsonb(json)));
		if (converter != NULL)
			cause = scd2_convert(converter, value, isnull);
	}
	return cause != NULL ? excerpt_of_cause(cause) : NULL;
}

static void
read_value(const History *history, int c, Converter *converter, JsonbValue *json,
		   Datum *values, bool *nulls)
{
	const Column *column = &history->columns[c];
	const char *cause =
		scd2_read_json_value(column, converter, json, &values[c], &nulls[c]);

	if (cause != NULL)
		refuse_key(history, psprintf("column \"%s\": %s", column->name, cause));
}

/* A converter from text for each column of the key, in its order. */
static Converter **
key_converters(const History *history)
{
	Converter **converters = palloc(sizeof(Converter *) * history->key.count);

	for (int i = 0; i < history->key.count; i++)
		converters[i] =
			scd2_converter(history, &history->columns[history->key.members[i]], TEXTOID,
						   -1);
	return converters;
}

/* Styles must be pinned. */
static void
read_key(const History *history, Converter **converters, Jsonb *json, Datum *values,
		 bool *nulls)
{
	JsonbValue value;

	memset(nulls, true, sizeof(bool) * history->ncolumns);
	if (JB_ROOT_IS_OBJECT(json))
	{
		JsonbIterator *iterator = JsonbIteratorInit(&json->root);

		(void) JsonbIteratorNext(&iterator, &value, true);
		while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
		{
			char *name = scd2_json_text(&value);
			int position = scd2_match_name(name, history->settings.key);

			if (position < 0)
				refuse_key(history,
						   psprintf("\"%s\" is not a key column", scd2_excerpt(name)));
			if (!nulls[history->key.members[position]])
				refuse_key(history,
						   psprintf("it names column \"%s\" twice",
									(char *) list_nth(history->settings.key, position)));
			(void) JsonbIteratorNext(&iterator, &value, true);
			read_value(history, history->key.members[position], converters[position],
					   &value, values, nulls);
		}
	}
	else if (history->key.count == 1)
	{
		int c = history->key.members[0];

		value = (JsonbValue){jbvBinary,
							 .val.binary = {(int) VARSIZE(json) - VARHDRSZ, &json->root}};
		if (JB_ROOT_IS_SCALAR(json))
			(void) JsonbExtractScalar(&json->root, &value);
		if (JB_ROOT_IS_SCALAR(json) || type_is_array(history->columns[c].base_type))
			read_value(history, c, converters[0], &value, values, nulls);
	}

	foreach_column(c, history->key)
	{
		if (nulls[c])
			refuse_key(history,
					   psprintf("column \"%s\" has no value", history->columns[c].name));
	}
}

/*
 * Reads a key into arrays in the order of History.columns; the other columns become
 * nulls.  The JSON is an object of the key's columns, or for a single column its
 * bare value.  Anything else is an error.
 */
void
scd2_read_key(const History *history, Jsonb *json, Datum *values, bool *nulls)
{
	int level = scd2_pin_styles();

	read_key(history, key_converters(history), json, values, nulls);
	scd2_unpin(level);
}

/*
 * Is it an array of keys?  Where the only key column is itself an array, it is one key's
 * bare value instead, unless its first element names just that column.  Elsewhere an
 * array of anything but objects is an error.
 */
static bool
has_many_keys(const History *history, Jsonb *json)
{
	const Column *column = &history->columns[history->key.members[0]];
	JsonbIterator *iterator;
	JsonbValue *first;
	JsonbValue name;

	if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_IS_SCALAR(json))
		return false;
	if (history->key.count > 1 || !type_is_array(column->base_type))
	{
		if (!scd2_is_array_of_objects(json))
			refuse_key(history, "an element of the array is not an object");
		return true;
	}
	if (!scd2_is_array_of_objects(json))
		return false;
	first = getIthJsonbValueFromContainer(&json->root, 0);
	if (first == NULL || JsonContainerSize(first->val.binary.data) != 1)
		return false;
	iterator = JsonbIteratorInit(first->val.binary.data);
	(void) JsonbIteratorNext(&iterator, &name, true);
	(void) JsonbIteratorNext(&iterator, &name, true);
	return scd2_match_name(scd2_json_text(&name), history->settings.key) >= 0;
}

/*
 * Reads one key as scd2_read_key does, or an array of objects, into a spool.  They are
 * sorted, and each is there once.
 */
void
scd2_read_keys(Jsonb *json, Spool *keys)
{
	const RowFormat *format = keys->format;
	const History *history = format->history;
	bool is_many = has_many_keys(history, json);
	int level = scd2_pin_styles();
	Converter **converters = key_converters(history);
	SortColumn *order = palloc0(sizeof(SortColumn) * history->key.count);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	Sorter sorter;
	Row previous;
	Row key;

	for (int i = 0; i < history->key.count; i++)
		order[i].position = history->key.members[i];
	scd2_sorter_begin(&sorter, format, order, history->key.count, work_mem, false);
	scd2_row_init(format, &previous);
	scd2_row_init(format, &key);

	caller = MemoryContextSwitchTo(scratch);
	for (uint32 i = 0; i < (is_many ? JB_ROOT_COUNT(json) : 1); i++)
	{
		CHECK_FOR_INTERRUPTS();
		scd2_row_clear(format, &key, ROW_KEY_ONLY);
		read_key(history, converters,
				 is_many
					 ? JsonbValueToJsonb(getIthJsonbValueFromContainer(&json->root, i))
					 : json,
				 key.values, key.nulls);
		scd2_sorter_put(&sorter, &key);
		MemoryContextReset(scratch);
	}
	scd2_sorter_sort(&sorter);
	while (scd2_sorter_get(&sorter, &key))
	{
		CHECK_FOR_INTERRUPTS();
		if (previous.kind == ROW_NONE ||
			scd2_rows_compare(format, &previous, &key, history->key) != 0)
			scd2_spool_put(keys, &key);
		scd2_row_copy(format, &previous, &key);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	scd2_sorter_end(&sorter);
	MemoryContextDelete(scratch);
	scd2_unpin(level);
}
