/*
 * loss.c
 *	  Says whether a stored value would lose anything if its column changed type.
 *
 * That is stricter than convert.c.  A load may read "007" as 7, since the source still
 * has its value, whereas a change of type replaces the only copy.  The value must also
 * keep its meaning to the settings that name its column.  Callers pin styles.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "rows/rows.h"

#define LOSES "does not convert without loss"

struct TypeChange
{
	const History *before;
	const History *after;
	int c;
	Oid from; /* base types */
	Oid to;
	Converter *forward;
	Converter *backward;
	Converter *local;	/* as "forward", under source_locale; NULL if there is none */
	Equality *equality; /* of the old type */
	Equality *new_equality;
	bool is_reversible;
};

/* A converter into the column's base type, without any limit that the column has. */
static Converter *
bare_converter(const History *history, Column column, Oid from)
{
	column.type = column.base_type;
	column.typmod = -1;
	return scd2_converter(history, &column, from, -1);
}

/*
 * Prepares to judge the values of column "c", whose type differs between two descriptions
 * of a history.  Returns NULL if both types store values alike.
 */
TypeChange *
scd2_type_change(const History *before, const History *after, int c)
{
	const Column *old = &before->columns[c];
	const Column *new = &after->columns[c];
	TypeChange *change = palloc(sizeof(TypeChange));

	*change = (TypeChange){before,
						   after,
						   c,
						   old->base_type,
						   new->base_type,
						   .forward = bare_converter(before, *new, old->base_type),
						   .backward = bare_converter(before, *old, new->base_type),
						   .equality = scd2_equality(old->base_type, old->collation),
						   .is_reversible = true};
	if (before->settings.source_locale != NULL)
	{
		change->local = scd2_source_converter(after, c, old->base_type, -1);
		change->new_equality = scd2_equality(new->base_type, new->collation);
	}
	return change->forward != NULL ? change : NULL;
}

/* Is it written as a code or a telephone number is, with a start that no number keeps? */
static bool
is_code(const char *text)
{
	text += *text == '-';
	return *text == '+' || (text[0] == '0' && isdigit((unsigned char) text[1]));
}

/* How many members do all the objects in a valid JSON text have? */
static int64
count_members(const char *json)
{
	bool in_string = false;
	int64 count = 0;

	for (const char *c = json; *c != '\0'; c++)
	{
		if (*c == '\\')
			c++;
		else if (*c == '"')
			in_string = !in_string;
		else if (*c == ':' && !in_string)
			count++;
	}
	return count;
}

/* Does the new value lack more than the way in which the old one was written? */
static bool
drops_text(const TypeChange *change, Datum old, Datum new)
{
	char *text = scd2_value_text(change->from, old);

	/* Of two members of one name, jsonb keeps the last. */
	if (change->to == JSONBOID)
		return count_members(text) != count_members(scd2_value_text(JSONBOID, new));
	return scd2_is_number_type(change->to) && is_code(scd2_trim(text));
}

/*
 * Will the value sort as it did?  Text ranks as the number or time that it spells; see
 * rank.c.  Any other type has an order of its own.
 */
static bool
keeps_order(const TypeChange *change, Datum old, Datum new)
{
	bool was_text = scd2_is_text_type(change->from);
	Oid typed = was_text ? change->to : change->from;
	Oid other = was_text ? change->from : change->to;
	TimeValue time;
	char *text;

	if (scd2_is_text_type(typed))
		return true;
	if (!scd2_is_text_type(other))
		return scd2_is_number_type(typed)
				   ? scd2_is_number_type(other)
				   : scd2_is_time_type(typed) && scd2_is_time_type(other);

	text = scd2_trimmed_text(other, was_text ? old : new);
	return scd2_is_number_type(typed)
			   ? scd2_is_plain_number(text)
			   : scd2_is_time_type(typed) && scd2_parse_iso8601(text, &time) == NULL;
}

/* A value that was no time, as an invalid reject may have, has none to keep. */
static bool
keeps_time(const TypeChange *change, Datum old, Datum new)
{
	TimestampTz was;
	TimestampTz is;

	return scd2_event_time(change->before, old, &was) != NULL ||
		   (scd2_event_time(change->after, new, &is) == NULL && is == was);
}

static bool
keeps_deletion(const TypeChange *change, Datum old, Datum new)
{
	bool was;
	bool is;

	return scd2_marks_deletion(change->before, change->from, old, &was) != NULL ||
		   (scd2_marks_deletion(change->after, change->to, new, &is) == NULL && is == was);
}

static bool
comes_back(const TypeChange *change, Datum old, Datum new)
{
	bool isnull = false;

	if (change->backward != NULL)
		(void) scd2_convert(change->backward, &new, &isnull);
	return scd2_values_equal(change->equality, old, false, new, isnull);
}

/* Stored text does not say whether it was written in the locale, as "1.234" may be. */
static bool
depends_on_locale(const TypeChange *change, Datum old, Datum new)
{
	bool isnull = false;

	if (change->local == NULL)
		return false;
	(void) scd2_convert(change->local, &old, &isnull);
	return !scd2_values_equal(change->new_equality, new, false, old, isnull);
}

/*
 * Judges a value that is not null.  Returns NULL, or a clause that says what it would
 * lose and does not quote it.  Leaks into the current memory context.
 */
const char *
scd2_value_loss(TypeChange *change, Datum old)
{
	const History *history = change->before;
	bool is_written = scd2_is_text_type(change->from) || change->from == JSONOID;
	bool isnull = false;
	Datum new = old;

	/* Blank text would become null, and so be lost too. */
	(void) scd2_convert(change->forward, &new, &isnull);
	if (isnull || (is_written && drops_text(change, old, new)))
		return LOSES;
	if (depends_on_locale(change, old, new))
		return "reads otherwise under source_locale";
	if (!comes_back(change, old, new))
	{
		if (!is_written)
			return LOSES;
		change->is_reversible = false;
	}

	if (change->c == history->effective && !keeps_time(change, old, new))
		return "would mean another time";
	if (change->c == history->deleted && !keeps_deletion(change, old, new))
		return "would mark deletions otherwise";
	if ((change->c == history->watermark || scd2_is_member(history->order, change->c)) &&
		!keeps_order(change, old, new))
		return "would sort otherwise";
	return NULL;
}

/* Would converting back restore each value judged so far?  Then no two become equal. */
bool
scd2_is_reversible(const TypeChange *change)
{
	return change->is_reversible;
}
