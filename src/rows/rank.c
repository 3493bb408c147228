/*
 * rank.c
 *	  Ranks rows by order_by.
 *
 * In a text column, two numbers compare as numbers and two times as times, under
 * source_locale if it is set, so that a CSV load ranks as a typed one would.  That is no
 * total order over mixed text, so rows are never sorted by it.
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

/* Reads a number that is no token.  "locale" may be NULL. */
static bool
read_number(const char *text, const char *locale, char **plain)
{
	return scd2_parse_number(locale, text, plain) == NULL && scd2_is_plain_number(*plain);
}

/*
 * Returns NULL, or why text that looks like a number or a date is none under the locale.
 * Such text would rank alphabetically among its like.
 */
const char *
scd2_check_rank_text(const char *locale, const char *text)
{
	char *folded = scd2_fold_text(scd2_locale(locale), text);
	const char *no_number;
	const char *no_time;
	TimeValue time;
	char *plain;

	if ((no_number = scd2_parse_number(locale, text, &plain)) == NULL ||
		(no_time = scd2_parse_time(locale, text, &time)) == NULL)
		return NULL;
	if (scd2_looks_like_date(folded))
		return no_time;
	return scd2_looks_like_number(folded) ? no_number : NULL;
}

/* Times without a zone are in "zone"; if that is not known, in UTC. */
static bool
read_instant(const char *text, const char *locale, pg_tz *zone, TimestampTz *instant)
{
	TimeValue time;

	if (scd2_parse_time(locale, text, &time) != NULL)
		return false;
	*instant = time.form == FORM_INSTANT || zone == NULL
				   ? time.value
				   : scd2_from_wall_clock(time.value, zone);
	return true;
}

static int
compare_text(const char *a, const char *b, const char *locale, pg_tz *zone, Oid collation)
{
	char *left = scd2_trim(a);
	char *right = scd2_trim(b);
	TimestampTz instants[2];
	char *numbers[2];

	if (read_number(left, locale, &numbers[0]) && read_number(right, locale, &numbers[1]))
		return DatumGetInt32(
			DirectFunctionCall2(numeric_cmp, scd2_text_value(NUMERICOID, numbers[0]),
								scd2_text_value(NUMERICOID, numbers[1])));
	if (read_instant(left, locale, zone, &instants[0]) &&
		read_instant(right, locale, zone, &instants[1]))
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
								 history->settings.source_locale, history->source_zone,
								 column->collation);
		if (order != 0)
			return order;
	}
	return 0;
}

/* _scd2_rank_text(a, b, zone): compares two values of a text column in order_by. */
SCD2_FUNCTION(scd2_rank_text, 3, 0)
{
	PG_RETURN_INT32(compare_text(TextDatumGetCString(PG_GETARG_DATUM(0)),
								 TextDatumGetCString(PG_GETARG_DATUM(1)), NULL,
								 scd2_zone(scd2_text_argument(fcinfo, 2)),
								 PG_GET_COLLATION()));
}

/* _scd2_rank_local_text(a, b, zone, locale): the same under a source_locale. */
SCD2_FUNCTION(scd2_rank_local_text, 4, 0)
{
	PG_RETURN_INT32(compare_text(TextDatumGetCString(PG_GETARG_DATUM(0)),
								 TextDatumGetCString(PG_GETARG_DATUM(1)),
								 scd2_text_argument(fcinfo, 3),
								 scd2_zone(scd2_text_argument(fcinfo, 2)),
								 PG_GET_COLLATION()));
}

static char *
compare_text_sql(const History *history, const char *left, const char *right)
{
	const char *locale = history->settings.source_locale;
	const char *zone =
		history->source_zone ? pg_get_timezone_name(history->source_zone) : "UTC";
	char *arguments =
		psprintf("%s::text, %s::text, %s", left, right, quote_literal_cstr(zone));

	if (locale == NULL)
		return psprintf("%s(%s)", scd2_function_name("_scd2_rank_text"), arguments);
	return psprintf("%s(%s, %s)", scd2_function_name("_scd2_rank_local_text"), arguments,
					quote_literal_cstr(locale));
}

/* scd2_compare_rank for two aliases, as SQL for a pinned search path. */
char *
scd2_compare_rank_sql(const History *history, const char *a, const char *b)
{
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_column(c, history->order)
	{
		const char *name = quote_identifier(history->columns[c].name);
		char *left = psprintf("%s.%s", a, name);
		char *right = psprintf("%s.%s", b, name);

		appendStringInfo(&sql, "nullif(num_nulls(%s) - num_nulls(%s), 0), ", right, left);
		if (scd2_is_text_type(history->columns[c].base_type))
			appendStringInfo(&sql, "nullif(%s, 0), ",
							 compare_text_sql(history, left, right));
		else
			appendStringInfo(&sql, "nullif(btrecordcmp(ROW(%s), ROW(%s)), 0), ", left,
							 right);
	}
	return psprintf("coalesce(%s0)", sql.data);
}
