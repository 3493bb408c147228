/*
 * obstacles.c
 *	  Searches a history's and a source's rows for a reason not to change a column's type.
 *
 * A search of the whole history is made only when nothing cheaper has found one.  What it
 * finds has witnesses: versions whose entities show the obstacle.  Later loads search
 * those entities first.  So they stop at once while the obstacle stands, and notice by
 * themselves when it has been corrected or erased.
 *
 * No reason quotes a value, since any role that writes to a staging table may be told it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/load.h"

typedef struct Search
{
	const History *before;
	const History *after;
	const SourceMap *map;
	int c;
	const char *name;	/* the column's, quoted */
	TypeChange *change; /* NULL if the values stay as they are */
	List *witnesses;	/* search only their entities; NIL for all */
	bool is_for_trigger;
	Finding found;
} Search;

static char *
as_new(const Search *search, const char *value)
{
	return scd2_conversion_sql(search->before, &search->after->columns[search->c], value,
							   false);
}

/* A condition: the row "h" belongs to an entity that is being searched. */
static char *
is_searched(const Search *search)
{
	StringInfoData ids;
	ListCell *cell;

	if (search->witnesses == NIL)
		return "true";
	initStringInfo(&ids);
	foreach(cell, search->witnesses)
		appendStringInfo(&ids, "%s%s", ids.len > 0 ? ", " : "",
						 scd2_nullable_literal(lfirst(cell)));
	return psprintf("EXISTS (SELECT FROM %s w WHERE w._version_id IN (%s) AND %s)",
					search->before->sql, ids.data,
					scd2_same_key_sql(search->before, "h", "w"));
}

/* A dry run does not align the companions, so one may lack these columns. */
static bool
has_copies(const Search *search, Oid companion)
{
	for (int c = 0; c < search->before->ncolumns; c++)
	{
		const Column *column = &search->before->columns[c];

		if ((c == search->c || column->use == COLUMN_KEY) &&
			get_atttype(companion, get_attnum(companion, column->name)) !=
				getBaseType(column->stored_type))
			return false;
	}
	return true;
}

/*
 * A query for the column's values in the searched entities: "value", "id" of a version
 * of its entity, and "holder" for messages.  A reject, an entry or a trace may have no
 * version to be its witness, so all of those are in it.
 */
static char *
stored_values(const Search *search)
{
	const History *history = search->before;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "SELECT h.%s AS value, h._version_id::bigint AS id, NULL::pg_catalog.text AS holder"
					 " FROM %s h WHERE %s",
					 search->name, history->sql, is_searched(search));
	foreach_companion(kind)
	{
		Oid companion = scd2_companions[kind].has_entities
							? scd2_find_companion(history, kind)
							: InvalidOid;

		if (!OidIsValid(companion) || !has_copies(search, companion))
			continue;
		appendStringInfo(&sql,
						 " UNION ALL SELECT h.%s, (SELECT v._version_id::bigint FROM %s v WHERE %s"
						 " AND v._available_until IS NULL LIMIT 1), '%s' FROM %s h WHERE %s",
						 search->name, history->sql, scd2_same_key_sql(history, "v", "h"),
						 kind == COMPANION_REJECTS		 ? "a reject"
						 : scd2_companions[kind].is_list ? "a redaction or suppression"
						 : kind == COMPANION_CORRECTIONS ? "a correction"
						 : kind == COMPANION_TRAIL		 ? "the audit trail"
														 : "a remembered event",
						 scd2_relation_sql(companion),
						 kind == COMPANION_REJECTS || kind == COMPANION_TRAIL ||
								 scd2_companions[kind].is_list
							 ? "true"
							 : is_searched(search));
	}
	return psprintf("SELECT * FROM (%s) s WHERE pg_catalog.num_nulls(value) OPERATOR(pg_catalog.=) 0",
					sql.data);
}

static void
add_witness(Search *search, Datum id, bool isnull)
{
	if (!isnull)
		search->found.witnesses =
			lappend(search->found.witnesses, psprintf(INT64_FORMAT, DatumGetInt64(id)));
}

/* Each of the next functions returns whether it has found an obstacle. */

static bool
find_lossy_value(Search *search)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 value", ALLOCSET_DEFAULT_SIZES);
	Cursor *cursor = scd2_cursor_open_scan(stored_values(search));
	const char *loss = NULL;
	TupleTableSlot *slot;

	while (loss == NULL && (slot = scd2_cursor_next(cursor)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		loss = scd2_value_loss(search->change, slot->tts_values[0]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
	}
	if (loss != NULL)
	{
		add_witness(search, slot->tts_values[1], slot->tts_isnull[1]);
		search->found.reason =
			psprintf("the value in %s %s",
					 slot->tts_isnull[2] ? psprintf("version " INT64_FORMAT,
													DatumGetInt64(slot->tts_values[1]))
										 : TextDatumGetCString(slot->tts_values[2]),
					 loss);
	}
	scd2_cursor_close(cursor);
	MemoryContextDelete(context);
	return loss != NULL;
}

/* Runs a query whose rows, if any, are the obstacle and have two witnesses each. */
static bool
find_pair(Search *search, const char *sql, const char *reason)
{
	if (scd2_read(psprintf("%s LIMIT 1", sql)) == 0)
		return false;
	for (int i = 0; i < 2; i++)
	{
		bool isnull;
		Datum id = scd2_result(i, &isnull);

		add_witness(search, id, isnull);
	}
	search->found.reason = reason;
	return true;
}

/* A query for the keys that are equal in their "old" or "new" form, but not in both. */
static char *
regrouped_keys(const Search *search, const char *form)
{
	return psprintf("SELECT min(id), max(id) FROM (SELECT value AS old, %s AS new, min(id) AS id"
					" FROM (%s) s GROUP BY 1, 2) k GROUP BY %s HAVING count(*) > 1",
					as_new(search, "value"), stored_values(search), form);
}

/* The texts "1" and "1.0" are one number, and the numbers 1 and 1.0 two texts. */
static bool
find_changed_entities(Search *search)
{
	if (!scd2_is_reversible(search->change) &&
		find_pair(search, regrouped_keys(search, "new"), "two keys would become equal"))
		return true;
	return !scd2_is_integer_type(search->before->columns[search->c].base_type) &&
		   find_pair(search, regrouped_keys(search, "old"),
					 "one key would become two, being written in two ways");
}

static bool
find_lost_change(Search *search)
{
	const History *history = search->before;
	char *same = scd2_function_name("_scd2_same");
	char *earlier = psprintf("h.%s", search->name);
	char *later = psprintf("n.%s", search->name);

	return !scd2_is_reversible(search->change) &&
		   find_pair(search,
					 psprintf("SELECT h._version_id::bigint, NULL::bigint FROM %s h JOIN %s n ON %s"
							  " AND n._available_from = h._available_until"
							  " WHERE %s AND NOT %s(%s, %s) AND %s(%s, %s)",
							  history->sql, history->sql,
							  scd2_same_key_sql(history, "h", "n"), is_searched(search),
							  same, earlier, later, same, as_new(search, earlier),
							  as_new(search, later)),
					 "a change between two versions would vanish");
}

static bool
find_in_history(Search *search, List *witnesses)
{
	ColumnUse use = search->before->columns[search->c].use;
	SavedRole saved = scd2_enter_role(GetUserId());
	bool is_found;

	search->witnesses = witnesses;
	is_found = find_lossy_value(search) ||
			   (use == COLUMN_KEY && find_changed_entities(search)) ||
			   (use == COLUMN_TRACKED && find_lost_change(search));
	scd2_leave_role(saved);
	return is_found;
}

/* The value of the source's row "alias" for column "c". */
static char *
source_value(const Search *search, const char *alias, int c)
{
	Form_pg_attribute source =
		TupleDescAttr(search->map->shape, search->map->position[c]);

	return psprintf("%s.%s", alias, quote_identifier(NameStr(source->attname)));
}

/*
 * The value of the source's row "s" in the type that the table has; null if it does not
 * fit.
 */
static char *
as_stored(const Search *search, int c)
{
	Column column = search->before->columns[c];

	column.base_type = getBaseType(column.stored_type);
	return scd2_conversion_sql(search->before, &column, source_value(search, "s", c),
							   true);
}

static char *
texts_differ(const char *a, const char *b)
{
	return psprintf("%s::pg_catalog.text COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.<>) %s::pg_catalog.text",
					a, b);
}

/*
 * A condition: the source's row "s" writes its entity's stored number otherwise.  A new
 * code such as "007" is none.  Nor is a key "007" if the source has "7" as well.
 */
static char *
respells_number(const Search *search)
{
	const History *history = search->before;
	char *stored = psprintf("h.%s", search->name);
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_column(c, history->key)
		scd2_append_equality(&sql, history->columns[c].stored_type,
							 psprintf("h.%s", quote_identifier(history->columns[c].name)),
							 as_stored(search, c));
	appendStringInfo(&sql, " AND %s(%s, %s) AND %s", scd2_function_name("_scd2_same"),
					 stored, as_stored(search, search->c),
					 texts_differ(as_new(search, stored),
								  source_value(search, "s", search->c)));
	if (history->columns[search->c].use == COLUMN_KEY)
		appendStringInfo(&sql, " AND NOT EXISTS (SELECT FROM %s o WHERE NOT %s)",
						 scd2_relation_sql(search->map->relid),
						 texts_differ(as_new(search, stored),
									  source_value(search, "o", search->c)));

	/* OFFSET keeps this a look-up by index for each row. */
	return psprintf("EXISTS (SELECT FROM %s h WHERE h._available_until IS NULL AND %s OFFSET 0)",
					history->sql, sql.data);
}

/* A condition: the source's text is a value, and no placeholder for one. */
static char *
is_given(const Search *search, const char *value)
{
	const char *placeholder = search->before->settings.keep_if_value;

	return placeholder != NULL ? texts_differ(value, quote_literal_cstr(placeholder))
							   : psprintf("%s IS NOT NULL", value);
}

/*
 * As text, a stored true is "true".  A source that writes "t" would then seem to have
 * changed every entity.  The source is read as in a load, under the caller's parameters.
 */
static bool
find_other_spelling(Search *search)
{
	const Column *column = &search->before->columns[search->c];
	char *source = scd2_relation_sql(search->map->relid);
	char *value = source_value(search, "s", search->c);
	char *is_respelled;

	if (!scd2_is_text_type(search->after->columns[search->c].base_type) ||
		scd2_is_text_type(column->base_type) ||
		(column->use != COLUMN_KEY && column->use != COLUMN_TRACKED))
		return false;

	/* A trigger runs as the history's owner, who need have no right on the staging table. */
	if (search->is_for_trigger && !scd2_may_read(search->map->relid, GetUserId()))
	{
		if (!scd2_is_integer_type(column->base_type))
			search->found.reason =
				"the history's owner may not read the source, to see how it writes such values";
		return search->found.reason != NULL;
	}

	is_respelled =
		scd2_is_number_type(column->base_type)
			? respells_number(search)
			: texts_differ(as_new(search, as_stored(search, search->c)), value);
	if (scd2_read(psprintf("SELECT FROM %s s WHERE %s LIMIT 1", source, is_respelled)) > 0)
		search->found.reason =
			"the source writes the stored values in another way, so they would seem changed";
	else if (!scd2_is_integer_type(column->base_type) &&
			 scd2_read(psprintf("SELECT FROM %s s WHERE %s LIMIT 1", source,
								is_given(search, value))) == 0)
	{
		search->found.reason =
			"the source has no value yet that shows how it writes them";
		search->found.awaits_rows = true;
	}
	return search->found.reason != NULL;
}

/* Goes from the cheapest search to the dearest. */
static void
search_all(void *arg)
{
	Search *search = arg;
	List *witnesses = search->before->settings.witnesses;

	/*
	 * A null id is no version's, so without witnesses the first search has just the
	 * rejects.
	 */
	if (find_in_history(search, witnesses != NIL ? witnesses : list_make1(NULL)) ||
		find_other_spelling(search) || find_in_history(search, NIL))
		return;
	search->found.is_reversible = scd2_is_reversible(search->change);
}

static void
compare_casts(void *arg)
{
	Search *search = arg;
	const Column *column = &search->after->columns[search->c];

	search->found.casts_alike =
		scd2_read(
			psprintf("SELECT FROM (%s) s WHERE NOT %s(%s, value::pg_catalog.text::%s) LIMIT 1",
					 stored_values(search), scd2_function_name("_scd2_same"),
					 as_new(search, "value"), scd2_type_sql(column->base_type, -1))) == 0;
}

/*
 * Searches for an obstacle to giving column "c" the type that it has in "after".  The
 * current role must own the history, and hold its writers' lock exclusively.  It reads
 * what is committed now, as ALTER TABLE would.
 */
Finding
scd2_find_obstacle(const History *before, const History *after, const SourceMap *map,
				   int c, const LoadSpec *spec)
{
	Search search = {before,
					 after,
					 map,
					 c,
					 quote_identifier(before->columns[c].name),
					 scd2_type_change(before, after, c),
					 .is_for_trigger = spec->kind == LOAD_TRIGGER};
	ErrorData *error;

	if (search.change == NULL)
		return (Finding){.is_reversible = true, .casts_alike = true};

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	if ((error = scd2_catch(search_all, &search)) != NULL)
		search.found.reason = error->sqlerrcode == ERRCODE_INVALID_PARAMETER_VALUE
								  ? error->message
								  : "a value cannot be read in the new type";
	if (search.found.reason == NULL && spec->dry_run)
		(void) scd2_catch(compare_casts, &search);
	PopActiveSnapshot();
	return search.found;
}
