/*
 * blank_rows.c
 *	  Recognizes a source's blank rows, such as a spreadsheet's empty lines.
 *
 * A row is blank if each of its values is null, or text of nothing but white space. Every
 * way in skips such rows.  The rule is here twice: for a tuple, and as SQL.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

#define SPACES " \t\n\r\f\v"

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

	/* The bytes come first, since they settle most rows faster than the catalog can. */
	value = DatumGetTextPP(slot->tts_values[position]);
	for (size_t i = 0; i < VARSIZE_ANY_EXHDR(value); i++)
	{
		char byte = VARDATA_ANY(value)[i];

		if (byte == '\0' || strchr(SPACES, byte) == NULL)
			return false;
	}
	return holds_text(column);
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

/* Gives the NOTICE that so many rows of a source were skipped, if any were. */
void
scd2_note_blank_rows(const char *source, int64 count)
{
	if (count > 0)
		ereport(NOTICE, errmsg_plural("source \"%s\": skipping %lld blank row",
									  "source \"%s\": skipping %lld blank rows",
									  (unsigned long) count, source, (long long) count));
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
			appendStringInfo(sql,
							 "(s.%s IS NULL OR pg_catalog.octet_length(pg_catalog.ltrim("
							 "s.%s::pg_catalog.text, '" SPACES
							 "')) OPERATOR(pg_catalog.=) 0)",
							 name, name);
		else
			appendStringInfo(sql, "s.%s IS NOT DISTINCT FROM NULL", name);
	}
	return sql->data;
}

/*
 * Returns what to write after FROM, before an alias, to read a source without its blank
 * rows.  It counts those with a query, as the current role, and gives the NOTICE.  Needs
 * an SPI connection.
 */
char *
scd2_source_without_blanks(Oid source, TupleDesc shape)
{
	char *relation = scd2_relation_sql(source);
	char *is_blank = blank_condition(shape);
	bool isnull;
	int64 count;

	if (shape->natts == 0)
		return relation;
	(void) scd2_read(
		psprintf("SELECT pg_catalog.count(*) FROM %s s WHERE %s", relation, is_blank));
	count = DatumGetInt64(scd2_result(0, &isnull));
	scd2_note_blank_rows(get_rel_name(source), count);
	return count == 0
			   ? relation
			   : psprintf("(SELECT %s FROM %s s WHERE NOT (%s))",
						  scd2_name_list(scd2_shape_names(shape)), relation, is_blank);
}
