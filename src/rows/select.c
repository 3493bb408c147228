/*
 * select.c
 *	  Select lists that read a history or a companion as Rows.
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
	appendStringInfo(&sql,
					 "CASE WHEN h._deleted THEN '%c'::pg_catalog.\"char\" ELSE '%c' END,"
					 " h._available_from, h._available_until, h._recorded_at,"
					 " h.tableoid, h.ctid, NULL::bigint, %s::bigint, NULL::bigint",
					 ROW_TOMBSTONE, ROW_VERSION, entity);
	return sql.data;
}

/* The same for the events or rejects "h", with an expression for Row.arrival too. */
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
					 " h.tableoid, h.ctid, %s::bigint, %s::bigint, NULL::bigint",
					 arrival, entity);
	return sql.data;
}
