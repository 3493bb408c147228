/*
 * rekey.c
 *	  scd2_rekey: gives a history that has rows another key.
 *
 * Versions keep their ids and intervals.  So the new key must make sound entities of them
 * as they are, which the walk of scd2_check decides.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "commands/commands.h"
#include "read/read.h"

/* The type of a new column that is to hold this value. */
static Oid
type_for(const JsonbValue *value)
{
	if (value->type == jbvNumeric)
		return strchr(scd2_value_text(NUMERICOID, PointerGetDatum(value->val.numeric)),
					  '.')
				   ? NUMERICOID
				   : INT8OID;
	return value->type == jbvBool ? BOOLOID : TEXTOID;
}

static void
describe_new_column(History *history, const char *name, const JsonbValue *value)
{
	FormData_pg_attribute model = {.atttypid = type_for(value)};

	if (*name == '\0' || strlen(name) >= NAMEDATALEN || scd2_is_reserved_name(name) ||
		value->type == jbvBinary || get_attnum(history->relid, name) != InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot add key column \"%s\" to history \"%s\"",
					   scd2_excerpt(name), history->name),
				errhint(
					"Its name must be free, and its value a string, a number or a boolean. For another type, add it with ALTER TABLE first."),
				scd2_errcolumn(history, NULL));
	namestrcpy(&model.attname, name);
	model.attcollation = get_typcollation(model.atttypid);
	(void) scd2_append_column(history, &model);
}

/*
 * Returns the names in "fill", as "key" spells them.  Adds those that the history lacks
 * to its description.
 */
static List *
filled_names(History *history, List *key, Jsonb *fill)
{
	JsonbIterator *iterator = JsonbIteratorInit(&fill->root);
	List *names = NIL;
	JsonbValue value;

	if (JsonbIteratorNext(&iterator, &value, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("fill must be a JSON object"),
				errhint("Write it as '{\"tenant\": \"br\"}'."));
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		char *given = scd2_json_text(&value);
		int position = scd2_match_name(given, key);

		if (position < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("column \"%s\" named in fill is not in the key",
						   scd2_excerpt(given)),
					errhint("Name only columns of the new key: %s.", scd2_name_list(key)));
		(void) JsonbIteratorNext(&iterator, &value, true);
		names = lappend(names, list_nth(key, position));
		if (scd2_match_name(llast(names), scd2_column_names(history)) == NAME_UNKNOWN)
			describe_new_column(history, llast(names), &value);
	}
	return names;
}

/* The history's own spellings of these columns, without repeats. */
static List *
spelt_names(const History *history, List *given)
{
	List *names = scd2_column_names(history);
	List *spelt = NIL;
	ListCell *cell;

	foreach(cell, given)
	{
		const char *likely = scd2_near_miss(lfirst(cell), names);
		char *name;

		if (scd2_match_name(lfirst(cell), names) == NAME_UNKNOWN &&
			scd2_match_name(lfirst(cell), scd2_all_column_names(history->relid)) !=
				NAME_UNKNOWN)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("column \"%s\" of history \"%s\" cannot be part of its key",
						   (char *) lfirst(cell), history->name),
					errhint(
						"Name columns that a source supplies, and no generated or control column."),
					scd2_errcolumn(history, NULL));
		if (scd2_match_name(lfirst(cell), names) == NAME_UNKNOWN)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" named in key does not exist in \"%s\"",
						   (char *) lfirst(cell), history->name),
					likely != NULL
						? errhint("Perhaps you meant \"%s\". To add a column, give its value in fill.",
								  likely)
						: errhint("To add a column, give its value in fill."));
		name = list_nth(names,
						scd2_require_column(lfirst(cell), names, "key", history->name));
		spelt = scd2_add_name(spelt, name);
	}
	return spelt;
}

/* Makes these columns the key in the description.  They lose any other use. */
static void
set_key(History *history, List *key)
{
	Settings *settings = &history->settings;
	List *added_at = NIL;
	ListCell *name;
	ListCell *time;

	forboth(name, settings->added_columns, time, settings->added_at)
	{
		if (!scd2_has_name(lfirst(name), key))
			added_at = lappend(added_at, lfirst(time));
	}
	settings->added_at = added_at;
	settings->added_columns = scd2_names_without(settings->added_columns, key);
	settings->ignore = scd2_names_without(settings->ignore, key);
	settings->overwrite = scd2_names_without(settings->overwrite, key);
	settings->key = key;
	scd2_validate_settings(history);
}

/* Reads the values of "fill" as those of a key that had only its columns. */
static char **
read_fill(const History *history, List *names, Jsonb *fill)
{
	char **constants = palloc0(sizeof(char *) * history->ncolumns);
	Datum *values = palloc(sizeof(Datum) * history->ncolumns);
	bool *nulls = palloc(sizeof(bool) * history->ncolumns);
	History part = *history;
	ListCell *cell;

	if (names == NIL)
		return constants;
	part.settings.key = names;
	part.key = (ColumnSet){0};
	foreach(cell, names)
		scd2_add_member(&part.key, scd2_column_position(history, lfirst(cell)));
	scd2_read_key(&part, fill, values, nulls);
	foreach_column(c, part.key)
		constants[c] = scd2_value_sql(history->columns[c].base_type, values[c]);
	return constants;
}

static void
fill_versions(const KeyChange *change)
{
	const History *history = change->history;

	foreach_column(c, history->key)
	{
		const char *name = quote_identifier(history->columns[c].name);
		char *is_null = psprintf("pg_catalog.num_nulls(%s)::boolean", name);

		if (change->fill[c] != NULL)
			scd2_execute("UPDATE %s SET %s = %s WHERE %s", history->sql, name,
						 change->fill[c], is_null);
		else if (scd2_execute("SELECT FROM %s WHERE %s LIMIT 1", history->sql, is_null) >
				 0)
			scd2_refuse_key(history, ERRCODE_NOT_NULL_VIOLATION,
							psprintf("Some versions have a null in column \"%s\".",
									 history->columns[c].name),
							"Give them a value with fill, or with UPDATE.");
	}
}

/* Refuses a key of over MAX_KEY_BYTES, since no load could change its entity again. */
static void
check_width(TupleTableSlot *slot, void *history)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	Size width = 0;

	for (int i = 1; i < desc->natts; i++)
		width += scd2_key_width(TupleDescAttr(desc, i)->attlen, slot->tts_values[i]);
	if (width > MAX_KEY_BYTES)
		scd2_refuse_key(history, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						psprintf("The version with _version_id %lld would have a key of more than %d bytes.",
								 (long long) DatumGetInt64(slot->tts_values[0]),
								 MAX_KEY_BYTES),
						"Use a hash of the long column in the key.");
}

static void
require_sound(void *history)
{
	scd2_require_sound(history);
}

static void
check_versions(History *history)
{
	ErrorData *error;

	scd2_push_snapshot();
	scd2_for_each_row(psprintf("SELECT _version_id::bigint, %s FROM %s",
							   scd2_column_list(history, history->key, ""), history->sql),
					  NULL, check_width, history);
	error = scd2_catch(require_sound, history);
	if (error != NULL)
		scd2_refuse_key(
			history, error->sqlerrcode, error->detail ? error->detail : error->message,
			"Under the new key, each entity's versions must follow one another without gap or overlap, and end with an open one.");
	PopActiveSnapshot();
}

static void
add_new_columns(History *history)
{
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (!OidIsValid(column->stored_type))
			ereport(NOTICE,
					errmsg("history \"%s\": adding column \"%s\" of type %s",
						   history->name, column->name, format_type_be(column->type)));
	}
	scd2_add_new_columns(history);
	scd2_refresh_current_views(history->relid);
}

/* Refuses a history that a combined history reads, whose join has the former key. */
static void
refuse_if_combined(const History *history)
{
	List *views = scd2_combined_views(history->relid);

	if (views != NIL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot change the key of history \"%s\", which combined history \"%s\" reads",
					   history->name, get_rel_name(linitial_oid(views))),
				errhint("Drop that view, and call scd2_combine again afterwards."),
				scd2_errcolumn(history, NULL));
}

static void
rekey(History *history, List *key, List *filled, Jsonb *fill)
{
	History former;
	KeyChange change = {history, &former};

	/* Under the former key, the companions get their copies of all the columns. */
	scd2_lock_to_reshape(history);
	refuse_if_combined(history);
	add_new_columns(history);
	scd2_maintain_companions(history);

	former = *history;
	set_key(history, key);
	scd2_check_attachments(history);
	change.fill = read_fill(history, filled, fill);

	scd2_trace_filling(&change);
	fill_versions(&change);
	check_versions(history);
	scd2_rekey_companions(&change);
	scd2_rekey_indexes(&change);
	scd2_maintain_companions(history);
	scd2_finish_setup(history);
}

/*
 * scd2_rekey(history, key, fill).  The caller must own the history.
 *
 * Takes the writers' lock.  Unless the history has that key already, it then takes
 * AccessExclusiveLock on the current views and on the table.
 */
SCD2_FUNCTION(scd2_rekey, 3, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Jsonb *fill = PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2);
	History *history;
	List *filled;
	List *key;

	scd2_require_argument(fcinfo, 1, "key");
	key = scd2_list_argument(fcinfo, 1, "key");
	history = scd2_open_to_reshape(relid, "rekey", "change its key");
	scd2_require_key(&(Settings){.key = key}, history->name);
	scd2_connect();

	/* An own column that joins the key is loaded from then on. */
	filled = fill != NULL ? filled_names(history, key, fill) : NIL;
	filled = spelt_names(history, filled);
	key = spelt_names(history, key);
	history->settings.own_columns =
		scd2_names_without(history->settings.own_columns, key);
	scd2_resolve_settings(history);

	if (!scd2_same_names(key, history->settings.key))
	{
		int level = scd2_pin_ddl();

		rekey(history, key, filled, fill);
		scd2_unpin(level);
	}
	scd2_disconnect();
	PG_RETURN_VOID();
}
