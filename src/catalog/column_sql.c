/*
 * column_sql.c
 *	  Writes columns and keys as text, for generated SQL and for messages.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "catalog/history.h"

/* Returns " COLLATE name" for use under the current search path; "" for InvalidOid. */
char *
scd2_collation_sql(Oid collation)
{
	if (!OidIsValid(collation))
		return "";
	return psprintf(" COLLATE %s", generate_collation_name(collation));
}

/* Returns a column's name, type and collation, as in CREATE TABLE. */
char *
scd2_column_definition(const Column *column)
{
	return psprintf("%s %s%s", quote_identifier(column->name),
					scd2_type_sql(column->type, column->typmod),
					scd2_collation_sql(column->collation));
}

/* Returns the quoted names of a set of columns: "h.a, h.b" for the prefix "h.". */
char *
scd2_column_list(const History *history, ColumnSet set, const char *prefix)
{
	StringInfoData list;

	initStringInfo(&list);
	foreach_column(c, set)
		appendStringInfo(&list, "%s%s%s", list.len > 0 ? ", " : "", prefix,
						 quote_identifier(history->columns[c].name));
	return list.data;
}

/*
 * Appends "left = right" to a condition, after AND unless that is empty.  The operator
 * is the equality of the type's default operator class, qualified.
 */
void
scd2_append_equality(StringInfo sql, Oid type, const char *left, const char *right)
{
	if (sql->len > 0)
		appendStringInfoString(sql, " AND ");
	generate_operator_clause(sql, left, type,
							 lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR)->eq_opr,
							 right, type);
}

/* Returns a condition that joins two table aliases on the history's key. */
char *
scd2_same_key_sql(const History *history, const char *left, const char *right)
{
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_column(c, history->key)
	{
		const char *name = quote_identifier(history->columns[c].name);

		scd2_append_equality(&sql, history->columns[c].type,
							 psprintf("%s.%s", left, name),
							 psprintf("%s.%s", right, name));
	}
	return sql.data;
}

/*
 * Returns "(a, b)=(1, 2)" for a message, from arrays in the order of History.columns.
 * The caller must know that the user may read these values.
 */
char *
scd2_describe_key(const History *history, const Datum *values, const bool *nulls)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "(%s)=(", scd2_column_list(history, history->key, ""));
	foreach_column(c, history->key)
		appendStringInfo(&text, "%s%s", c == history->key.members[0] ? "" : ", ",
						 nulls[c] ? "null"
								  : scd2_value_excerpt(history->columns[c].base_type,
													   values[c]));
	appendStringInfoChar(&text, ')');
	return text.data;
}
