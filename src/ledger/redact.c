/*
 * redact.c
 *	  scd2_redact on a guarded table: makes columns null in the rows that match.
 *
 * Such a table has no entities, so rows are matched by any of their columns.  No entry is
 * made in a list, so a later call can store the same values again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "ledger/ledger.h"

static bool
is_setting(const char *setting, const char *name)
{
	return setting != NULL && strcmp(setting, name) == 0;
}

static void
check_column(const History *table, const char *name)
{
	const Settings *settings = &table->settings;

	if (scd2_has_name(name, settings->measures))
		scd2_refuse_blanking(table, "redact", name,
							 "It is a measure, and closed months keep their sums.",
							 "Redact the columns that say whose the amounts are.");
	if (scd2_has_name(name, settings->key) || is_setting(settings->day_column, name) ||
		is_setting(settings->month_column, name))
		scd2_refuse_blanking(table, "redact", name,
							 "It says which row this is, or of which day.",
							 "To delete such rows, lift the guard with scd2_untrack.");
	scd2_require_nullable(table, "redact", name);
}

/* The argument's first object, which names the columns to match; NULL for []. */
static Jsonb *
first_object(const History *table, Jsonb *keys)
{
	JsonbValue *first;

	if (JB_ROOT_IS_ARRAY(keys) && !JB_ROOT_IS_SCALAR(keys))
	{
		if ((first = getIthJsonbValueFromContainer(&keys->root, 0)) == NULL)
			return NULL;
		keys = JsonbValueToJsonb(first);
	}
	if (!JB_ROOT_IS_OBJECT(keys) || JB_ROOT_COUNT(keys) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid key for %s \"%s\": it names no column", scd2_noun(table),
					   table->name),
				errhint(
					"Pass a JSON object of the values to match, such as '{\"customer_id\": 7}', or an array of such objects."),
				scd2_errcolumn(table, NULL));
	return keys;
}

/* Describes the table as if the object's columns were its key. */
static History *
keyed_by(const History *table, Jsonb *object)
{
	History *keyed = scd2_describe_table(table->relid);
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue value;

	keyed->settings = table->settings;
	keyed->settings.key = NIL;
	scd2_resolve_zones(keyed);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		int c;

		if (token != WJB_KEY)
			continue;
		c = scd2_require_column(scd2_json_text(&value), scd2_column_names(keyed), "key",
								table->name);
		scd2_require_sortable(keyed, c, "key");
		if (scd2_is_member(keyed->key, c))
			continue;
		scd2_add_member(&keyed->key, c);
		keyed->settings.key = lappend(keyed->settings.key, keyed->columns[c].name);
	}
	return keyed;
}

static int64
update_rows(const History *table, Jsonb *keys, List *names)
{
	Jsonb *object = first_object(table, keys);
	RowFormat format;
	Spool rows;
	uint64 count;

	if (object == NULL)
		return 0;
	scd2_row_format_init(&format, keyed_by(table, object));
	scd2_spool_init(&rows, &format);
	scd2_read_keys(keys, &rows);
	scd2_spool_register(&rows, "scd2_rows");
	count = scd2_execute("UPDATE %s h SET %s FROM scd2_rows r WHERE %s", table->sql,
						 scd2_null_assignments(names),
						 scd2_same_key_sql(format.history, "h", "r"));
	scd2_require_forgotten(format.history, names);
	scd2_spool_end(&rows);
	return (int64) count;
}

/*
 * Makes columns null in the rows of a guarded table that match one of the keys, logs the
 * run, and returns the number of those rows.  Opens its own SPI connection.  Rights and
 * locks are those of scd2_lock_for_load.
 */
int64
scd2_redact_rows(Oid relid, Jsonb *keys, List *columns)
{
	Run run = {"redact"};
	History *table;
	ListCell *cell;
	int64 count;

	PreventCommandIfReadOnly("scd2_redact()");
	scd2_connect();
	scd2_lock_for_load(relid);
	table = scd2_describe_tracked(relid);
	scd2_refuse_remote(relid, "redact", "Keep this table on the coordinator.");
	columns = scd2_columns_to_blank(table, columns, "redact");
	foreach(cell, columns)
		check_column(table, lfirst(cell));

	scd2_push_snapshot();
	scd2_require_visible(list_make1_oid(relid));
	run.state = scd2_previous_run(table);
	run.state.run_id++;
	run.start = run.at = GetCurrentTimestamp();
	scd2_gather_companions(table);
	scd2_ensure_companions(table);

	count = update_rows(table, keys, columns);
	run.notices = list_make1(
		psprintf("%lld redacted in %s", (long long) count, scd2_name_list(columns)));
	scd2_log_run(table, &run);
	PopActiveSnapshot();
	scd2_disconnect();
	return count;
}
