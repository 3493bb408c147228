/*
 * deletion.c
 *	  The expression by which an adopted view reads another tool's deleted column.
 *
 * It follows scd2_marks_deletion, for a history without deleted_values.  The view is
 * stored with users' data, so the rule is spelt out in plain SQL.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "adopt/adopt.h"

/* Patterns for trimmed text in lower case.  The booleans are the server's. */
#define TRUE_TEXT "t|tr|tru|true|y|ye|yes|on|1"
#define FALSE_TEXT "f|fa|fal|fals|false|n|no|of|off|0"
#define DAY(year, month, day) year "[-/.]?" month "[-/.]?" day
#define CLOCK "[t ] *[0-9]{2}:?[0-9]{2}[0-9:.,]* *"
#define OFFSET "(z|utc|gmt|[-+][0-9:]+)"
#define ANY_CLOCK "(" CLOCK OFFSET "?)?"
#define TIME_TEXT DAY("[0-9]{4}", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])") ANY_CLOCK

/* The days that mean "not deleted", and the eves on which another zone has them start. */
#define NEVER_DAYS DAY("(0001|1970)", "01", "01") "|" DAY("9999", "12", "31")
#define NEVER_EVES DAY("1969", "12", "31") "|" DAY("9999", "12", "30")
#define NEVER_TEXT                                                                       \
	"-?infinity|(" NEVER_DAYS ")" ANY_CLOCK "|(" NEVER_EVES ")" CLOCK OFFSET

/*
 * A time marks a deletion unless it is on one of NEVER_DAYS.  For a timestamptz that
 * includes the start of such a day in any zone.
 */
static char *
time_deletion(const char *value, Oid type)
{
	if (type == TIMESTAMPTZOID)
		return psprintf("(%s >= '0001-01-02 00:00+00' AND %s < '1969-12-31 08:00+00'"
						" OR %s >= '1970-01-02 00:00+00' AND %s < '9999-12-30 08:00+00') IS TRUE",
						value, value, value, value);
	return psprintf("(%s >= '0001-01-02' AND %s < '1970-01-01'"
					" OR %s >= '1970-01-02' AND %s < '9999-12-31') IS TRUE",
					value, value, value, value);
}

static char *
text_deletion(const char *value)
{
	char *text =
		psprintf("lower(btrim(%s::text, E' \\t\\n\\r\\f\\013') COLLATE \"C\")", value);
	const char *live = "^(|" FALSE_TEXT "|" NEVER_TEXT ")$";
	const char *deleted = "^(" TRUE_TEXT "|" TIME_TEXT ")$";

	return psprintf("CASE WHEN %s IS NULL OR %s ~ '%s' THEN false WHEN %s ~ '%s' THEN true END",
					value, text, live, text, deleted);
}

/*
 * Returns the expression for _deleted, given one for a value of this base type, or NULL
 * if the type cannot mark a deletion.  The expression is null only for text that is
 * neither a boolean nor a time.
 */
char *
scd2_deletion_sql(const char *value, Oid type)
{
	if (type == BOOLOID)
		return psprintf("%s IS TRUE", value);
	if (scd2_is_number_type(type))
		return psprintf("(%s <> 0) IS TRUE", value);
	if (scd2_is_time_type(type))
		return time_deletion(value, type);
	return scd2_is_text_type(type) ? text_deletion(value) : NULL;
}
