/*
 * blank_rows.c
 *	  Recognizes a source's blank rows, such as a spreadsheet's empty lines.
 *
 * A row is blank if each of its values is null, or text of nothing but white space.  The
 * rule is here twice: for a tuple, and as SQL.
 *
 * Blank text is a valid key, so a blank row can be a real entity's.  A table with a key
 * therefore takes one whose key it has, and skips the others.  A table without a key
 * takes any that it can hold.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

/* Can a value of this column be blank without being null? */
static bool
holds_text(Form_pg_attribute column)
{
	return column->attlen == -1 && scd2_is_text_type(column->atttypid);
}

static bool
is_blank_value(TupleTableSlot *slot, TupleDesc shape, int position)
{
	Form_pg_attribute column = TupleDescAttr(shape, position);
	const text *value;

	if (slot->tts_isnull[position])
		return true;
	if (column->attlen != -1)
		return false;

	/* Test the bytes before the type: that needs no catalog, and settles most rows. */
	value = DatumGetTextPP(slot->tts_values[position]);
	return scd2_leading_spaces(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)) ==
			   VARSIZE_ANY_EXHDR(value) &&
		   holds_text(column);
}

/*
 * Is this deformed tuple of the source blank?  It looks at a column of the key first,
 * which is short and seldom blank.  May leak into the current memory context.
 */
bool
scd2_is_blank_row(const History *history, const SourceMap *map, TupleTableSlot *slot)
{
	if (!is_blank_value(slot, map->shape, map->position[history->key.members[0]]))
		return false;
	for (int i = 0; i < map->shape->natts; i++)
	{
		if (!is_blank_value(slot, map->shape, i))
			return false;
	}
	return true;
}

/* The message that so many rows of a source were skipped. */
char *
scd2_blank_rows_message(const char *source, int64 count)
{
	return psprintf("source \"%s\": skipping %lld blank row%s", source, (long long) count,
					count == 1 ? "" : "s");
}

/* Gives the NOTICE that so many rows of a source were skipped, if any were. */
void
scd2_note_blank_rows(const char *source, int64 count)
{
	if (count > 0)
		ereport(NOTICE, errmsg("%s", scd2_blank_rows_message(source, count)));
}

/* A condition that an SQL value of a text type is blank.  It is null for a null. */
char *
scd2_blank_text_sql(const char *value)
{
	return psprintf("pg_catalog.octet_length(pg_catalog.ltrim(%s::pg_catalog.text, '%s')) OPERATOR(pg_catalog.=) 0",
					value, scd2_spaces());
}

/* A condition for the blank rows "s".  It is a conjunction, so that an index can serve. */
static char *
blank_condition(TupleDesc shape)
{
	StringInfo sql = makeStringInfo();

	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(shape, i);
		const char *name = quote_identifier(NameStr(column->attname));

		appendStringInfoString(sql, i > 0 ? " AND " : "");
		if (holds_text(column))
			appendStringInfo(sql, "(s.%s IS NULL OR %s)", name,
							 scd2_blank_text_sql(psprintf("s.%s", name)));
		else
			appendStringInfo(sql, "s.%s IS NOT DISTINCT FROM NULL", name);
	}
	return sql->data;
}

static int64
count_rows(const char *relation, const char *condition)
{
	(void) scd2_read(
		psprintf("SELECT pg_catalog.count(*) FROM %s s WHERE %s", relation, condition));
	return scd2_result_int64(0);
}

/*
 * Returns what to write after FROM, before an alias, to read a source without its blank
 * rows.  Those rows "s" for which the condition "kept" is true stay; it may be NULL.
 *
 * It counts the skipped rows with a query, as the current role, and gives the NOTICE.  It
 * also appends that to "notices", unless that is NULL.  Needs an SPI connection.
 */
char *
scd2_source_without_blanks(Oid source, TupleDesc shape, const char *kept, List **notices)
{
	char *relation = scd2_relation_sql(source);
	char *is_skipped = blank_condition(shape);
	int64 count = shape->natts > 0 ? count_rows(relation, is_skipped) : 0;

	/* "kept" may be costly, and most sources have no blank row to try it on. */
	if (count > 0 && kept != NULL)
	{
		is_skipped = psprintf("%s AND (%s) IS NOT TRUE", is_skipped, kept);
		count = count_rows(relation, is_skipped);
	}
	if (count == 0)
		return relation;

	scd2_note_blank_rows(get_rel_name(source), count);
	if (notices != NULL)
		*notices =
			lappend(*notices, scd2_blank_rows_message(get_rel_name(source), count));
	return psprintf("(SELECT %s FROM %s s WHERE NOT (%s))",
					scd2_name_list(scd2_shape_names(shape)), relation, is_skipped);
}
