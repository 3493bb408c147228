/*
 * key.c
 *	  Reads an entity's key from the JSON that users give it as.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "load/load.h"

static void
refuse_key(const History *history, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid key for history \"%s\": %s", history->name, problem),
			errhint("Pass a JSON object with a value for each key column: %s.",
					scd2_column_list(history, history->key, "")),
			scd2_errcolumn(history, NULL));
}

/* Reads a JSON value as a load would read the same value in a text column. */
static void
read_value(const History *history, int c, JsonbValue *json, Datum *values, bool *nulls)
{
	const Column *column = &history->columns[c];
	Converter *converter = scd2_converter(history, column, TEXTOID, -1);
	const char *cause = NULL;
	char *text;

	if (json->type == jbvString && column->base_type != JSONBOID)
		text = pnstrdup(json->val.string.val, json->val.string.len);
	else
		text = JsonbToCString(NULL, &JsonbValueToJsonb(json)->root, 0);

	values[c] = CStringGetTextDatum(text);
	nulls[c] = json->type == jbvNull;
	if (converter != NULL)
		cause = scd2_convert(converter, &values[c], &nulls[c]);
	if (cause != NULL)
		refuse_key(history, psprintf("column \"%s\": %s", column->name, cause));
}

/* An object of the key's columns; for a single column, also its bare value. */
void
scd2_read_key(const History *history, Jsonb *json, Datum *values, bool *nulls)
{
	int level = scd2_pin_styles();
	JsonbValue value;

	memset(nulls, true, sizeof(bool) * history->ncolumns);
	if (JB_ROOT_IS_OBJECT(json))
	{
		JsonbIterator *iterator = JsonbIteratorInit(&json->root);

		(void) JsonbIteratorNext(&iterator, &value, true);
		while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
		{
			char *name = pnstrdup(value.val.string.val, value.val.string.len);
			int position = scd2_match_name(name, history->settings.key);

			if (position < 0)
				refuse_key(history, psprintf("\"%s\" is not a key column", name));
			(void) JsonbIteratorNext(&iterator, &value, true);
			read_value(history, history->key.members[position], &value, values, nulls);
		}
	}
	else if (history->key.count == 1 && JsonbExtractScalar(&json->root, &value))
		read_value(history, history->key.members[0], &value, values, nulls);

	foreach_column(c, history->key)
	{
		if (nulls[c])
			refuse_key(history,
					   psprintf("column \"%s\" has no value", history->columns[c].name));
	}
	scd2_unpin(level);
}
