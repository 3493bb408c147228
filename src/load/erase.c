/*
 * erase.c
 *	  scd2_erase: removes every trace of one entity.
 *
 * No version is left to decide, so the batch stays empty.  The run is logged
 * without the key.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"

#include "load/load.h"

PG_FUNCTION_INFO_V1(scd2_erase);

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
read_value(const History *history, int c, JsonbValue *json, Row *key)
{
	const Column *column = &history->columns[c];
	Converter *converter = scd2_converter(history, column, TEXTOID, -1);
	const char *cause = NULL;
	char *text;

	if (json->type == jbvString && column->base_type != JSONBOID)
		text = pnstrdup(json->val.string.val, json->val.string.len);
	else
		text = JsonbToCString(NULL, &JsonbValueToJsonb(json)->root, 0);

	key->values[c] = CStringGetTextDatum(text);
	key->nulls[c] = json->type == jbvNull;
	if (converter != NULL)
		cause = scd2_convert(converter, &key->values[c], &key->nulls[c]);
	if (cause != NULL)
		refuse_key(history, psprintf("column \"%s\": %s", column->name, cause));
}

/* An object of the key's columns; for a single column, also its bare value. */
static void
read_key(const History *history, Jsonb *json, Row *key)
{
	int level = scd2_pin_styles();
	JsonbValue value;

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
			read_value(history, history->key.members[position], &value, key);
		}
	}
	else if (history->key.count == 1 && JsonbExtractScalar(&json->root, &value))
		read_value(history, history->key.members[0], &value, key);

	foreach_column(c, history->key)
	{
		if (key->nulls[c])
			refuse_key(history,
					   psprintf("column \"%s\" has no value", history->columns[c].name));
	}
	scd2_unpin(level);
}

static uint64
delete_entity(const History *history, Oid table)
{
	return scd2_execute_lookup(NULL,
							   psprintf("DELETE FROM %s h USING scd2_rows r WHERE %s",
										scd2_relation_sql(table),
										scd2_same_key_sql(history, "h", "r")));
}

Datum
scd2_erase(PG_FUNCTION_ARGS)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Tuplestorestate *rows;
	uint64 removed;
	Load *load;
	Row key;

	scd2_require_argument(fcinfo, 1, "key");
	load = scd2_begin_load("erase", relid, InvalidOid, false);
	scd2_prepare_load(load, InvalidOid);
	scd2_decide_load(load);

	scd2_row_init(&load->layout, &key);
	read_key(load->history, PG_GETARG_JSONB_P(1), &key);
	rows = tuplestore_begin_heap(false, false, 64);
	scd2_row_spool(&load->layout, &key, rows);
	scd2_register_rows("scd2_rows", rows, load->layout.desc, load->context);

	removed = delete_entity(load->history, relid);
	for (CompanionKind kind = COMPANION_EVENTS; kind <= COMPANION_REJECTS; kind++)
	{
		Oid companion = scd2_find_companion(load->history, kind);
		RoleScope scope;

		if (!OidIsValid(companion))
			continue;
		scope = scd2_enter_owner(companion);
		(void) delete_entity(load->history, companion);
		scd2_leave_role(scope);
	}
	tuplestore_end(rows);

	load->run.notices =
		list_make1(psprintf("%llu removed", (unsigned long long) removed));
	scd2_end_load(load);
	scd2_disconnect();
	PG_RETURN_INT64((int64) removed);
}
