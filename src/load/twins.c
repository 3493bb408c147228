/*
 * twins.c
 *	  Drops a stored reject once its source row has been set aside again in another form.
 *
 * The digest recognizes a row that comes again just as it came before.  It misses one
 * whose columns were since added, dropped, renamed, converted or left untracked, and one
 * that is now late where it was invalid, or the reverse.  The earlier reject is then a
 * twin of the new one.  Twins are found by their copies of the columns, which follow the
 * history.
 *
 * In the SQL here, "h" is a stored reject and "r" a queued one.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"

#include "load/load.h"

/* How many rejects of one key and time are compared, so that the work stays linear. */
#define MAX_CANDIDATES 100

/* The names that a column has in a reject's JSON: the source's, and the history's. */
typedef struct Spellings
{
	char *source;
	char *history;
} Spellings;

static Spellings
spellings(const LoadTarget *target, int position, const char *name)
{
	return (Spellings){quote_literal_cstr(NameStr(
						   TupleDescAttr(target->source->shape, position)->attname)),
					   quote_literal_cstr(name)};
}

/* A value as the source wrote it, as text. */
static char *
written(const char *alias, Spellings names)
{
	return psprintf("coalesce(%s._scd2_row ->> %s, %s._scd2_row ->> %s)", alias,
					names.source, alias, names.history);
}

static char *
same_copy(const Column *column)
{
	const char *name = quote_identifier(column->name);

	return psprintf("%s(h.%s, r.%s::%s)", scd2_function_name("_scd2_same"), name, name,
					scd2_type_sql(column->base_type, -1));
}

/*
 * Do both have the same value in a column that the source has?  A copy is null also if
 * the value did not fit, so then the written values decide.  A column that came after "h"
 * does not tell them apart.
 */
static char *
same_value(const LoadTarget *target, int c, Spellings names)
{
	const Column *column = &target->history->columns[c];
	const char *name = quote_identifier(column->name);
	char *stored = written("h", names);
	char *queued = written("r", names);

	/* Blank text is null in a column of another type. */
	if (!scd2_is_text_type(column->base_type))
	{
		stored = psprintf("nullif(btrim(%s), '')", stored);
		queued = psprintf("nullif(btrim(%s), '')", queued);
	}
	return psprintf("CASE WHEN num_nulls(h.%s, r.%s) = 0 THEN %s"
					" WHEN h._scd2_row ?| ARRAY[%s, %s] THEN %s IS NOT DISTINCT FROM %s"
					" ELSE num_nulls(h.%s) = 1 END",
					name, name, same_copy(column), names.source, names.history, stored,
					queued, name);
}

/* Are both delete rows, or both live?  The kind of an invalid one does not say. */
static char *
same_kind(const LoadTarget *target)
{
	const History *history = target->history;
	int position = target->source->deleted;
	const char *if_invalid = "true";

	if (position != NO_COLUMN && history->deleted != NO_COLUMN)
		if_invalid = same_value(target, history->deleted,
								spellings(target, position,
										  history->columns[history->deleted].name));
	else if (position != NO_COLUMN)
	{
		Spellings names = spellings(target, position, DELETED_COLUMN);

		if_invalid =
			psprintf("coalesce(%s, 'false') = coalesce(%s, (r._scd2_source_kind = %d)::text)",
					 written("h", names), written("r", names), ROW_DELETE);
	}
	return psprintf("CASE h._scd2_kind WHEN '%c' THEN %s ELSE ascii(h._scd2_kind) = r._scd2_source_kind END",
					ROW_INVALID, if_invalid);
}

/* Given the same key and time: is "h" from an earlier load, and a twin of "r"? */
static char *
twin_condition(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "h._scd2_arrival <> " INT64_FORMAT " AND %s", spec->start,
					 same_kind(target));

	/* A partial row is no twin of one that gives other columns. */
	if (history->is_partial)
		appendStringInfo(sql,
						 " AND (h._scd2_kind = '%c' OR h." CARRIED_COLUMN
						 " IS NOT DISTINCT FROM %s)",
						 ROW_INVALID, scd2_carried_sql(&target->format, "r"));
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (scd2_provides(target, c))
		{
			Spellings names =
				spellings(target, target->source->position[c], column->name);

			appendStringInfo(sql, " AND (NOT r._scd2_identity ?| ARRAY[%s, %s] OR %s)",
							 names.source, names.history, same_value(target, c, names));
		}
		/* A value that the source no longer has must not go with its reject. */
		else if (column->use != COLUMN_IGNORED)
			appendStringInfo(sql, " AND (num_nulls(h.%s) = 1 OR %s)",
							 quote_identifier(column->name), same_copy(column));
	}
	return sql->data;
}

/* Does the reject lack the key or the time by which the index would find it? */
static char *
is_unplaced(const History *history, const char *alias)
{
	return psprintf("num_nulls(%s%s) > 0",
					scd2_column_list(history, history->key, psprintf("%s.", alias)),
					history->event_time ? psprintf(", %s._scd2_at", alias) : "");
}

/*
 * The tracked columns in which some earlier reject of that sort has a value.  That leaves
 * out those that were added since.
 */
static ColumnSet
filled_columns(const History *history, const LoadSpec *spec, const char *table)
{
	StringInfo counts = makeStringInfo();
	ColumnSet filled = {0};
	int position = 1;
	bool isnull;

	foreach_column(c, history->tracked)
		appendStringInfo(counts, ", count(h.%s)",
						 quote_identifier(history->columns[c].name));
	scd2_execute("SELECT count(*)%s FROM %s h WHERE %s AND h._scd2_arrival <> " INT64_FORMAT,
				 counts->data, table, is_unplaced(history, "h"), spec->start);
	foreach_column(c, history->tracked)
	{
		if (DatumGetInt64(scd2_result(position++, &isnull)) > 0)
			scd2_add_member(&filled, c);
	}
	return filled;
}

/* What such rejects are joined by instead: their written key, and their values in these. */
static char *
content(const History *history, ColumnSet columns, const char *alias)
{
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "ARRAY[jsonb_path_query_array(%s._scd2_key, '$.*')", alias);
	foreach_column(c, columns)
		appendStringInfo(sql, ", %s(%s.%s)", scd2_function_name("_scd2_content"), alias,
						 quote_identifier(history->columns[c].name));
	appendStringInfoChar(sql, ']');
	return sql->data;
}

/* A query for the digests of such twins and their queued rejects; NULL if none is queued. */
static char *
unplaced_twins(const History *history, const LoadSpec *spec, const char *table,
			   const char *is_twin)
{
	ColumnSet columns;

	if (scd2_execute("SELECT FROM scd2_rows r WHERE %s LIMIT 1",
					 is_unplaced(history, "r")) == 0)
		return NULL;
	columns = filled_columns(history, spec, table);
	return psprintf("SELECT h._scd2_digest, r._scd2_digest FROM queue r JOIN"
					" (SELECT *, row_number() OVER (PARTITION BY _scd2_content) AS _scd2_number"
					"  FROM (SELECT *, %s AS _scd2_content FROM %s h WHERE %s) h) h"
					" ON h._scd2_content = %s WHERE %s AND h._scd2_number <= %d AND %s",
					content(history, columns, "h"), table, is_unplaced(history, "h"),
					content(history, columns, "r"), is_unplaced(history, "r"),
					MAX_CANDIDATES, is_twin);
}

/*
 * Deletes the twins of the rejects that have just been stored from the registered queue
 * "scd2_rows" and were new, and gives those the id of the twin's run.  The target must
 * have a source. The caller is the companion's owner.
 */
void
scd2_drop_twins(const LoadTarget *target, const LoadSpec *spec, Oid companion)
{
	const History *history = target->history;
	char *table = scd2_relation_sql(companion);
	char *is_twin = twin_condition(target, spec);
	char *placed =
		psprintf("SELECT h._scd2_digest, r._scd2_digest FROM queue r,"
				 " LATERAL (SELECT * FROM %s h WHERE %s%s LIMIT %d) h WHERE %s",
				 table, scd2_same_key_sql(history, "h", "r"),
				 history->event_time ? " AND h._scd2_at = r._scd2_at" : "",
				 MAX_CANDIDATES, is_twin);
	char *unplaced = unplaced_twins(history, spec, table, is_twin);
	int level;

	/* Only an index scan stops at MAX_CANDIDATES. */
	level = NewGUCNestLevel();
	scd2_set_local("enable_seqscan", "off");
	scd2_set_local("enable_bitmapscan", "off");
	scd2_set_local("jit", "off");
	scd2_execute("WITH queue AS (SELECT *, " REJECT_DIGEST
				 " AS _scd2_digest FROM scd2_rows"
				 " WHERE " REJECT_DIGEST
				 " IN (SELECT _scd2_digest FROM %s WHERE _scd2_run_id = " INT64_FORMAT
				 ")),"
				 " twins (earlier, later) AS (%s),"
				 " dropped AS (DELETE FROM %s h USING twins t WHERE h._scd2_digest = t.earlier"
				 "  RETURNING t.later, h._scd2_run_id)"
				 " UPDATE %s h SET _scd2_run_id = least(h._scd2_run_id, d.run_id)"
				 " FROM (SELECT later, min(_scd2_run_id) FROM dropped GROUP BY later) d (later, run_id)"
				 " WHERE h._scd2_digest = d.later",
				 table, spec->run_id,
				 unplaced != NULL ? psprintf("%s UNION ALL %s", placed, unplaced)
								  : placed,
				 table, table);
	scd2_unpin(level);
}
