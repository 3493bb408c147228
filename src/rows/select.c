/*
 * select.c
 *	  Select lists that read a history or a companion as Rows, and store Rows in a
 *	  companion.  Also the join by which a companion's rows are found from keys.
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
		format->history->added.count > 0 || format->history->settings.audit
			? "h._version_id"
			: "NULL");
	return sql.data;
}

/* A select list for the history "h": the hasher's columns, then the start, table and TID. */
char *
scd2_hashed_columns(const Hasher *hasher)
{
	StringInfo sql = makeStringInfo();

	foreach_column(c, hasher->columns)
	{
		const Column *column = &hasher->format->history->columns[c];

		append_column(sql, column, column->stored_type);
	}
	appendStringInfoString(sql, "h._available_from, h.tableoid, h.ctid");
	return sql->data;
}

/* 1 if the whole row "h" does not know this added column, else 0. */
static char *
is_unknown(Oid companion, const char *name)
{
	/* In a dry run the companion may lack the column. */
	if (get_attnum(companion, name) == InvalidAttrNumber)
		return "1";
	return psprintf("CASE WHEN %s = ANY (%s::text[]) THEN 0 ELSE num_nulls(h.%s) END",
					quote_literal_cstr(name),
					scd2_has_known_nulls(companion) ? "h." NULLS_COLUMN : "NULL",
					quote_identifier(name));
}

static char *
whole_row_mask(const RowFormat *format, Oid companion)
{
	StringInfo flags = makeStringInfo();

	if (format->history->added.count == 0)
		return "NULL::pg_catalog.text";
	foreach_column(c, format->masked)
	{
		const Column *column = &format->history->columns[c];

		appendStringInfo(flags, "%s%s", flags->len > 0 ? ", " : "",
						 column->is_added ? is_unknown(companion, column->name) : "0");
	}
	return psprintf("array_to_string(ARRAY[%s], '')", flags->data);
}

/* An expression for FIELD_UNKNOWN of the event or reject "h". */
char *
scd2_unknown_sql(const RowFormat *format, Oid companion)
{
	StringInfo flags = makeStringInfo();

	if (!format->history->is_partial || !scd2_has_carried(companion))
		return whole_row_mask(format, companion);

	foreach_column(c, format->masked)
		appendStringInfo(flags,
						 "%sCASE WHEN %s = ANY (h." CARRIED_COLUMN
						 ") THEN '0' ELSE '1' END",
						 flags->len > 0 ? ", " : "",
						 quote_literal_cstr(format->history->columns[c].name));
	return psprintf("CASE WHEN h." CARRIED_COLUMN
					" IS NOT NULL THEN array_to_string(ARRAY[%s], '')"
					" WHEN h._scd2_kind <> '%c' THEN %s END",
					flags->data, ROW_DELETE, whole_row_mask(format, companion));
}

static void
append_copies(StringInfo sql, const RowFormat *format, Oid companion)
{
	for (int c = 0; c < format->ncolumns; c++)
	{
		const Column *column = &format->history->columns[c];

		append_column(sql, column,
					  get_atttype(companion, get_attnum(companion, column->name)));
	}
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
	append_copies(&sql, format, companion);
	appendStringInfo(&sql,
					 "h._scd2_kind::pg_catalog.\"char\", h._scd2_at::pg_catalog.timestamptz,"
					 " NULL::pg_catalog.timestamptz, NULL::pg_catalog.timestamptz,"
					 " h.tableoid, h.ctid, %s::bigint, %s::bigint, NULL::bigint, %s",
					 arrival, entity, scd2_unknown_sql(format, companion));
	return sql.data;
}

static char *
known_nulls(const RowFormat *format)
{
	StringInfo names = makeStringInfo();

	for (int i = 0; i < format->masked.count; i++)
	{
		const Column *column = &format->history->columns[format->masked.members[i]];

		if (column->is_added)
			appendStringInfo(
				names,
				"%sCASE WHEN num_nulls(%s) = 1 AND substr(_scd2_unknown, %d, 1) IS DISTINCT FROM '1' THEN %s END",
				names->len > 0 ? ", " : "", quote_identifier(column->name), i + 1,
				quote_literal_cstr(column->name));
	}
	return psprintf("CASE WHEN _scd2_kind = '%c' THEN nullif(array_remove(ARRAY[%s], NULL), '{}') END",
					ROW_LIVE, names->data);
}

/* Under partial rows: an expression for CARRIED_COLUMN of the spool's row "alias". */
char *
scd2_carried_sql(const RowFormat *format, const char *alias)
{
	StringInfo names = makeStringInfo();

	foreach_column(c, format->masked)
		appendStringInfo(names,
						 "%sCASE substr(%s._scd2_unknown, %d, 1) WHEN '0' THEN %s END",
						 names->len > 0 ? ", " : "", alias, c + 1,
						 quote_literal_cstr(format->history->columns[c].name));
	return psprintf("CASE WHEN %s._scd2_unknown IS NOT NULL THEN array_remove(ARRAY[%s], NULL) END",
					alias, names->data);
}

/*
 * Gives the list of a companion's columns that hold an event's values, and the select
 * list that fills them from a spool that is registered as "scd2_rows".
 */
void
scd2_companion_values(const RowFormat *format, char **columns, char **values)
{
	*columns = *values = scd2_column_list(format->history, format->all, "");
	if (format->history->added.count > 0)
	{
		*columns = psprintf("%s, " NULLS_COLUMN, *columns);
		*values = psprintf("%s, %s", *values, known_nulls(format));
	}
	if (format->history->is_partial)
	{
		*columns = psprintf("%s, " CARRIED_COLUMN, *columns);
		*values = psprintf("%s, %s", *values, scd2_carried_sql(format, "scd2_rows"));
	}
}

static char *
column_names_sql(const RowFormat *format)
{
	StringInfo names = makeStringInfo();

	for (int c = 0; c < format->ncolumns; c++)
		appendStringInfo(names, "%s%s", c > 0 ? ", " : "",
						 quote_literal_cstr(format->history->columns[c].name));
	return psprintf("(ARRAY[%s])", names->data);
}

/* As scd2_version_columns, for the corrections table "h". */
char *
scd2_correction_columns(const RowFormat *format, Oid companion, const char *entity)
{
	StringInfoData sql;

	initStringInfo(&sql);
	append_copies(&sql, format, companion);
	appendStringInfo(&sql,
					 "h._scd2_kind, h._scd2_at, h._scd2_until, h._scd2_recorded_at, h.tableoid, h.ctid,"
					 " coalesce(array_position(%s, h." CORRECTED_COLUMN
					 ") - 1, %d)::bigint,"
					 " %s::bigint, NULL::bigint, NULL::text",
					 column_names_sql(format), NO_COLUMN, entity);
	return sql.data;
}

/* As scd2_companion_values, for all the columns of the corrections table. */
void
scd2_correction_values(const RowFormat *format, char **columns, char **values)
{
	char *copies = scd2_column_list(format->history, format->all, "");

	*columns =
		psprintf("%s, _scd2_kind, _scd2_until, _scd2_recorded_at, _scd2_at, " CORRECTED_COLUMN,
				 copies);
	*values =
		psprintf("%s, _scd2_kind, _scd2_until, _scd2_recorded_at, coalesce(_scd2_at, '-infinity'),"
				 " coalesce(%s[coalesce(_scd2_arrival, 0) + 1], '')",
				 copies, column_names_sql(format));
}

/*
 * A FROM item "r" and a WHERE clause that pick those rows "h" of a companion that belong
 * to one of the keys and meet a condition.  A plain join would let the planner scan a
 * companion that it thinks small, and compare each row with every key.
 */
char *
scd2_rows_of_keys(const History *history, Oid companion, const char *keys,
				  const char *condition)
{
	return psprintf("(SELECT f.* FROM %s r, LATERAL (SELECT h.tableoid, h.ctid FROM %s h"
					" WHERE %s AND (%s) OFFSET 0) f) r (_scd2_table, _scd2_tid) WHERE " SAME_TUPLE,
					keys, scd2_relation_sql(companion),
					scd2_same_key_sql(history, "h", "r"), condition);
}
