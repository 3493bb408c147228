/*
 * forget.c
 *	  The loads that forget: an erasure deletes all that is stored of some entities, and a
 *	  redaction makes some of its columns null.
 *
 * Neither changes an interval, so nothing is left to decide.  Each is one statement for
 * the history and one for each companion that has entities, in which "h" is the stored
 * row and "r" its key.  A new companion of that sort is thus reached without more code,
 * unless it holds values outside its copies of the columns.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "load/run/run.h"

/* Writes the statement for one companion. */
typedef char *(*Statement)(const LoadTarget *target, const LoadSpec *spec,
						   CompanionKind kind, Oid table);

/*
 * Runs a statement on each companion that has entities, as its owner.  NULL skips one.
 * The trail is left to trail/forget.c, since its rows are not found by their keys.
 */
static void
walk_companions(const LoadTarget *target, const LoadSpec *spec, Statement statement)
{
	foreach_companion(kind)
	{
		Oid companion = scd2_companions[kind].has_entities && kind != COMPANION_TRAIL
							? scd2_find_companion(target->history, kind)
							: InvalidOid;
		SavedRole saved;
		char *sql;

		if (!OidIsValid(companion))
			continue;
		saved = scd2_enter_owner(companion);
		if ((sql = statement(target, spec, kind, companion)) != NULL)
			(void) scd2_execute_lookup(NULL, sql);
		scd2_leave_role(saved);
	}
}

static char *
erase_from_companion(const LoadTarget *target, const LoadSpec *spec, CompanionKind kind,
					 Oid table)
{
	if (kind == COMPANION_SUPPRESSIONS)
		return NULL;
	return psprintf("DELETE FROM %s h USING %s", scd2_relation_sql(table),
					scd2_rows_of_keys(target->history, table, "scd2_rows", "true"));
}

typedef struct Erasure
{
	const History *history;
	int64 versions;
} Erasure;

static void
delete_versions(void *arg)
{
	Erasure *erasure = arg;

	erasure->versions = (int64)
		scd2_execute_lookup(NULL,
							psprintf("DELETE FROM %s h USING scd2_rows r WHERE %s",
									 erasure->history->sql,
									 scd2_same_key_sql(erasure->history, "h", "r")));
}

/*
 * Deletes all that is stored of the entities LoadSpec.key, but their suppressions.
 * Returns how many versions they had.
 */
int64
scd2_erase_entities(const LoadTarget *target, const LoadSpec *spec)
{
	Spool *keys = scd2_register_keys(target, spec);
	Erasure erasure = {target->history};
	ErrorData *error;
	Row key;

	scd2_erase_traces(target->history, "scd2_rows");
	if (target->storage->references == NIL)
		delete_versions(&erasure);
	else if ((error = scd2_catch(delete_versions, &erasure)) != NULL)
	{
		if (!scd2_is_reference_error(target, error))
			ReThrowError(error);
		scd2_row_init(&target->format, &key);
		scd2_raise_referenced(target->history, error,
							  scd2_spool_count(keys) == 1 && scd2_spool_get(keys, &key)
								  ? &key
								  : NULL);
	}
	if (!target->storage->is_plain)
		scd2_require_forgotten(target->history, NIL);
	walk_companions(target, spec, erase_from_companion);
	scd2_spool_end(keys);
	return erasure.versions;
}

/* In an added column a null is unknown, and may be filled in, unless it is listed. */
static void
keep_known(StringInfo assignments, const History *history, List *names)
{
	StringInfo known = makeStringInfo();

	foreach_column(c, history->added)
	{
		const char *name = history->columns[c].name;

		if (scd2_has_name(name, names))
			appendStringInfo(known,
							 " || CASE WHEN h._scd2_kind = '%c' AND num_nulls(h.%s) = 0"
							 " THEN ARRAY[%s] END",
							 ROW_LIVE, quote_identifier(name), quote_literal_cstr(name));
	}
	if (known->len > 0)
		appendStringInfo(assignments, ", " NULLS_COLUMN " = h." NULLS_COLUMN "%s",
						 known->data);
}

static char *
redact_in_companion(const LoadTarget *target, const LoadSpec *spec, CompanionKind kind,
					Oid table)
{
	const History *history = target->history;
	List *names = scd2_copied_names(history, spec->columns);
	StringInfo assignments = makeStringInfo();
	StringInfo has_value = makeStringInfo();
	ListCell *cell;

	if (names == NIL)
		return NULL;
	appendStringInfoString(assignments, scd2_null_assignments(names));
	foreach(cell, names)
		appendStringInfo(has_value, " OR num_nulls(h.%s) = 0",
						 quote_identifier(lfirst(cell)));
	if (scd2_has_known_nulls(table))
		keep_known(assignments, history, names);
	if (kind == COMPANION_REJECTS)
		scd2_redact_reject_texts(names, assignments, has_value);
	return psprintf("UPDATE %s h SET %s FROM %s", scd2_relation_sql(table),
					assignments->data,
					scd2_rows_of_keys(history, table, "scd2_rows",
									  psprintf("false%s", has_value->data)));
}

/*
 * Makes LoadSpec.columns null in all that is stored of the entities LoadSpec.key, and
 * lists them so that what is known stays so.  Returns how many versions they have.
 */
int64
scd2_redact_entities(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	Spool *keys = scd2_register_keys(target, spec);
	uint64 versions =
		scd2_execute_lookup(NULL,
							psprintf("UPDATE %s h SET %s FROM scd2_rows r WHERE %s",
									 history->sql, scd2_null_assignments(spec->columns),
									 scd2_same_key_sql(history, "h", "r")));

	if (!target->storage->is_plain)
		scd2_require_forgotten(history, spec->columns);
	walk_companions(target, spec, redact_in_companion);
	scd2_redact_traces(history, "scd2_rows", spec->columns);
	scd2_list_redactions(target, spec);
	scd2_spool_end(keys);
	return (int64) versions;
}

/* Does a key to be erased lie at the watermark, or within its lookback? */
static bool
has_fresh_key(const LoadTarget *target, const LoadSpec *spec, Watermark *watermark)
{
	Spool *keys = scd2_register_keys(target, spec);
	bool is_stale = true;
	Row key;

	scd2_row_init(&target->format, &key);
	while (is_stale && scd2_spool_get(keys, &key))
		(void) scd2_watermark_test(watermark, &key, &is_stale);
	scd2_spool_end(keys);
	return !is_stale;
}

typedef struct Survey
{
	const RowFormat *format;
	Watermark *watermark;
	Row row;
} Survey;

static void
take_remaining(TupleTableSlot *slot, void *arg)
{
	Survey *survey = arg;
	int c = survey->format->history->watermark;

	survey->row.values[c] = slot->tts_values[0];
	survey->row.nulls[c] = slot->tts_isnull[0];
	scd2_watermark_advance(survey->watermark, &survey->row);
}

/*
 * Returns the watermark for after an erasure.  One that is taken from a key column may be
 * an erased key, and goes back to the greatest that remains.  Any other only says how far
 * the source has been read.  It stays, or the next merge would bring old rows back.
 */
SavedWatermark
scd2_watermark_after_erasure(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	Survey survey = {&target->format};
	LoadSpec merge = *spec;
	const Column *column;
	Watermark *former;
	SavedWatermark lowered;

	merge.kind = LOAD_MERGE;
	if (spec->watermark.value == NULL ||
		!scd2_is_member(history->key, history->watermark) ||
		!has_fresh_key(target, spec, former = scd2_watermark_begin(target, &merge)))
		return spec->watermark;

	/* Text does not sort as the numbers and times that it may hold. */
	column = &history->columns[history->watermark];
	merge.watermark.value = NULL;
	survey.watermark = scd2_watermark_begin(target, &merge);
	scd2_row_init(&target->format, &survey.row);
	scd2_renew_snapshot();
	scd2_for_each_row(psprintf("SELECT %s FROM %s WHERE _available_until IS NULL%s",
							   quote_identifier(column->name), history->sql,
							   scd2_is_text_type(column->base_type)
								   ? ""
								   : " ORDER BY 1 DESC LIMIT 1"),
					  NULL, take_remaining, &survey);
	lowered = scd2_watermark_save(survey.watermark);

	/* A trigger may have loaded greater keys, which must not raise it. */
	scd2_watermark_absorb(former, lowered);
	return strcmp(scd2_watermark_save(former).value, spec->watermark.value) == 0
			   ? lowered
			   : (SavedWatermark){NULL};
}
