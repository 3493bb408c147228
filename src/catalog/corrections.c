/*
 * corrections.c
 *	  Describes the corrections table, and reads a history without its corrections.
 *
 * src/README has the table's format, and load/decide/overlay.c its meaning.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

/* Is this companion a corrections table? */
bool
scd2_holds_corrections(Oid companion)
{
	return get_attnum(companion, CORRECTED_COLUMN) == 1;
}

typedef struct ColumnSearch
{
	const History *history;
	bool *is_corrected; /* by column */
	bool has_any;
} ColumnSearch;

static void
note_column(TupleTableSlot *slot, void *arg)
{
	ColumnSearch *search = arg;
	int c =
		scd2_column_position(search->history, TextDatumGetCString(slot->tts_values[0]));

	if (c != NO_COLUMN)
		search->is_corrected[c] = search->has_any = true;
}

static ColumnSearch
find_corrected_columns(const History *history, Oid companion)
{
	ColumnSearch search = {history, palloc0(sizeof(bool) * history->ncolumns)};
	SavedRole saved = scd2_enter_owner(companion);

	scd2_for_each_row(psprintf("SELECT DISTINCT " CORRECTED_COLUMN " FROM %s",
							   scd2_relation_sql(companion)),
					  NULL, note_column, &search);
	scd2_leave_role(saved);
	return search;
}

/*
 * An expression for what the source said in a column of the live version "h", whose
 * original is "s".  In a dry run the copy may have another type than the column.
 */
static char *
uncorrected_value(const History *history, Oid companion, const Column *column)
{
	const char *name = quote_identifier(column->name);
	Oid type = getBaseType(column->stored_type);
	bool has_type = get_atttype(companion, get_attnum(companion, column->name)) == type;

	return psprintf("CASE WHEN s._scd2_at IS NOT NULL AND (SELECT true FROM %s c WHERE %s"
					" AND c." CORRECTED_COLUMN " = %s AND c._scd2_at <= s._scd2_at"
					" AND s._scd2_at < coalesce(c._scd2_until, 'infinity') LIMIT 1)"
					" THEN (s.%s%s::%s%s) ELSE h.%s END",
					scd2_relation_sql(companion), scd2_same_key_sql(history, "c", "s"),
					quote_literal_cstr(column->name), name, has_type ? "" : "::text",
					scd2_type_sql(type, -1), scd2_collation_sql(column->collation), name);
}

/*
 * Returns a FROM item with the history's rows and their TIDs, in which live versions have
 * the source's values.  If nothing is corrected, that is History.sql itself.  Any other
 * must be read as the owner.  This reads under the active snapshot, and may be called
 * during a parallel query.
 *
 * "for_lookup" makes it fit for common/lookup.c.  A plain join would there read all the
 * originals for each row, if the statistics are from when there were none.
 */
char *
scd2_uncorrected_sql(const History *history, bool for_lookup)
{
	Oid companion = scd2_find_companion(history, COMPANION_CORRECTIONS);
	ColumnSearch search;
	StringInfoData sql;

	if (!OidIsValid(companion) ||
		!(search = find_corrected_columns(history, companion)).has_any)
		return history->sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "(SELECT h.tableoid, h.ctid");
	for (int i = 0; i < CONTROL_COLUMNS; i++)
		appendStringInfo(&sql, ", h.%s", scd2_control_columns[i].name);
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];
		const char *name = quote_identifier(column->name);

		if (!OidIsValid(column->stored_type))
			continue;
		if (!search.is_corrected[c])
			appendStringInfo(&sql, ", h.%s", name);
		else
			appendStringInfo(&sql, ", %s AS %s",
							 uncorrected_value(history, companion, column), name);
	}

	/* Without statistics, a test for equality would be taken to leave hardly a row. */
	appendStringInfo(&sql,
					 " FROM %s h LEFT JOIN %s%s s %s %s AND s._scd2_at = h._available_from"
					 " AND s._scd2_kind NOT IN ('c', 'u')%s)",
					 history->sql, for_lookup ? "LATERAL (SELECT * FROM " : "",
					 scd2_relation_sql(companion), for_lookup ? "WHERE" : "ON",
					 scd2_same_key_sql(history, "s", "h"),
					 for_lookup ? " OFFSET 0) s ON true" : "");
	return sql.data;
}
