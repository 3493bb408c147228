/*
 * rank.c
 *	  Ranks rows by order_by.
 *
 * In a text column, two numbers compare as numbers and two ISO 8601 times as times, so
 * that a CSV load ranks as a typed one would.  That is no total order over mixed text,
 * so rows are never sorted by it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "rows/rows.h"

/* Is the text a number?  1.0E7 is, but 0001E5 is taken for a hexadecimal position. */
bool
scd2_is_plain_number(const char *text)
{
	return scd2_looks_numeric(text) &&
		   (strpbrk(text, "eE") == NULL || strchr(text, '.') != NULL);
}

/* Times without a zone are in "zone"; if that is not known, in UTC. */
static bool
read_instant(const char *text, pg_tz *zone, TimestampTz *instant)
{
	TimeValue time;

	if (scd2_parse_iso8601(text, &time) != NULL)
		return false;
	*instant = time.form == FORM_INSTANT || zone == NULL
				   ? time.value
				   : scd2_from_wall_clock(time.value, zone);
	return true;
}

static int
compare_text(const char *a, const char *b, pg_tz *zone, Oid collation)
{
	char *left = scd2_trim(a);
	char *right = scd2_trim(b);
	TimestampTz instants[2];

	if (scd2_is_plain_number(left) && scd2_is_plain_number(right))
		return DatumGetInt32(DirectFunctionCall2(numeric_cmp,
												 scd2_text_value(NUMERICOID, left),
												 scd2_text_value(NUMERICOID, right)));
	if (read_instant(left, zone, &instants[0]) && read_instant(right, zone, &instants[1]))
		return timestamp_cmp_internal(instants[0], instants[1]);
	return varstr_cmp(a, (int) strlen(a), b, (int) strlen(b), collation);
}

/* Positive if "a" outranks "b".  NULL ranks lowest. */
int
scd2_compare_rank(const RowFormat *format, const Row *a, const Row *b)
{
	const History *history = format->history;

	foreach_column(c, history->order)
	{
		const Column *column = &history->columns[c];
		int order;

		if (a->nulls[c] || b->nulls[c] || !scd2_is_text_type(column->base_type))
			order = scd2_rows_compare(format, a, b, ONLY(c));
		else
			order = compare_text(scd2_value_text(column->base_type, a->values[c]),
								 scd2_value_text(column->base_type, b->values[c]),
								 history->source_zone, column->collation);
		if (order != 0)
			return order;
	}
	return 0;
}

/* _scd2_rank_text(a, b, zone): compares two values of a text column in order_by. */
SCD2_FUNCTION(scd2_rank_text, 3, 0)
{
	PG_RETURN_INT32(compare_text(TextDatumGetCString(PG_GETARG_DATUM(0)),
								 TextDatumGetCString(PG_GETARG_DATUM(1)),
								 scd2_zone(scd2_text_argument(fcinfo, 2)),
								 PG_GET_COLLATION()));
}

/* scd2_compare_rank for two aliases, as SQL for a pinned search path. */
char *
scd2_compare_rank_sql(const History *history, const char *a, const char *b)
{
	const char *zone =
		history->source_zone ? pg_get_timezone_name(history->source_zone) : "UTC";
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_column(c, history->order)
	{
		const char *name = quote_identifier(history->columns[c].name);
		char *left = psprintf("%s.%s", a, name);
		char *right = psprintf("%s.%s", b, name);

		appendStringInfo(&sql, "nullif(num_nulls(%s) - num_nulls(%s), 0), ", right, left);
		if (scd2_is_text_type(history->columns[c].base_type))
			appendStringInfo(&sql, "nullif(%s(%s::text, %s::text, %s), 0), ",
							 scd2_function_name("_scd2_rank_text"), left, right,
							 quote_literal_cstr(zone));
		else
			appendStringInfo(&sql, "nullif(btrecordcmp(ROW(%s), ROW(%s)), 0), ", left,
							 right);
	}
	return psprintf("coalesce(%s0)", sql.data);
}
