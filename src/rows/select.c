/*
 * select.c
 *	  Select lists that read a history or a companion as Rows, and store Rows in a
 *	  companion.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "rows/rows.h"

/*
 * Appends a column of "h", cast to the format's type.  In a dry run the table may
 * lack the column, or have an older type; an invalid stored_type gives a null.
 */
static void
append_column(StringInfo sql, const Column *column, Oid stored_type)
{
	const char *name = quote_identifier(column->name);

	/* Casts go to base types, because a domain might refuse a null. */
	if (stored_type == column->type || stored_type == column->base_type)
		appendStringInfo(sql, "h.%s, ", name);
	else
		appendStringInfo(sql, "%s::%s%s, ",
						 OidIsValid(stored_type) ? psprintf("h.%s::pg_catalog.text", name)
												 : "NULL",
						 scd2_type_sql(column->base_type, -1),
						 scd2_collation_sql(column->collation));
}

/*
 * A select list for the history "h", with nulls for the columns that are not wanted.
 * "entity" is an expression for Row.entity, or "NULL".
 */
char *
scd2_version_columns(const RowFormat *format, ColumnSet wanted, const char *entity)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < format->ncolumns; c++)
	{
		const Column *column = &format->history->columns[c];

		append_column(&sql, column,
					  scd2_is_member(wanted, c) ? column->stored_type : InvalidOid);
	}
	appendStringInfo(
		&sql,
		"CASE WHEN h._deleted THEN '%c'::pg_catalog.\"char\" ELSE '%c' END,"
		" h._available_from, h._available_until, h._recorded_at,"
		" h.tableoid, h.ctid, NULL::bigint, %s::bigint, %s::bigint, NULL::pg_catalog.text",
		ROW_TOMBSTONE, ROW_VERSION, entity,
		format->history->added.count > 0 ? "h._version_id" : "NULL");
	return sql.data;
}

/* An expression for FIELD_UNKNOWN of the event or reject "h". */
char *
scd2_unknown_sql(const History *history, Oid companion)
{
	const char *known = scd2_has_known_nulls(companion) ? "h." NULLS_COLUMN : "NULL";
	StringInfoData flags;

	if (history->added.count == 0)
		return "NULL::pg_catalog.text";

	initStringInfo(&flags);
	foreach_column(c, history->added)
	{
		const char *name = history->columns[c].name;

		appendStringInfoString(&flags, flags.len > 0 ? ", " : "");

		/* In a dry run the companion may lack the column. */
		if (get_attnum(companion, name) == InvalidAttrNumber)
			appendStringInfoChar(&flags, '1');
		else
			appendStringInfo(&flags,
							 "CASE WHEN %s = ANY (%s::text[]) THEN 0 ELSE num_nulls(h.%s) END",
							 quote_literal_cstr(name), known, quote_identifier(name));
	}
	return psprintf("array_to_string(ARRAY[%s], '')", flags.data);
}

/*
 * As scd2_version_columns, for the events or rejects "h", with an expression for
 * Row.arrival too.
 */
char *
scd2_companion_columns(const RowFormat *format, Oid companion, const char *arrival,
					   const char *entity)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < format->ncolumns; c++)
	{
		const Column *column = &format->history->columns[c];

		append_column(&sql, column,
					  get_atttype(companion, get_attnum(companion, column->name)));
	}
	appendStringInfo(&sql,
					 "h._scd2_kind::pg_catalog.\"char\", h._scd2_at::pg_catalog.timestamptz,"
					 " NULL::pg_catalog.timestamptz, NULL::pg_catalog.timestamptz,"
					 " h.tableoid, h.ctid, %s::bigint, %s::bigint, NULL::bigint, %s",
					 arrival, entity, scd2_unknown_sql(format->history, companion));
	return sql.data;
}

static char *
known_nulls(const History *history)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < history->added.count; i++)
	{
		const char *name = history->columns[history->added.members[i]].name;

		appendStringInfo(
			&names,
			"%sCASE WHEN num_nulls(%s) = 1 AND substr(_scd2_unknown, %d, 1) IS DISTINCT FROM '1' THEN %s END",
			i > 0 ? ", " : "", quote_identifier(name), i + 1, quote_literal_cstr(name));
	}
	return psprintf("CASE WHEN _scd2_kind = '%c' THEN nullif(array_remove(ARRAY[%s], NULL), '{}') END",
					ROW_LIVE, names.data);
}

/*
 * Gives the list of a companion's columns that hold an event's values, and the select
 * list that fills them from a registered spool.
 */
void
scd2_companion_values(const RowFormat *format, char **columns, char **values)
{
	*columns = *values = scd2_column_list(format->history, format->all, "");
	if (format->history->added.count == 0)
		return;
	*columns = psprintf("%s, " NULLS_COLUMN, *columns);
	*values = psprintf("%s, %s", *values, known_nulls(format->history));
}
