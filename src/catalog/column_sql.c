/*
 * column_sql.c
 *	  Spells columns and keys for generated SQL.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "catalog/catalog.h"

/* " COLLATE name", or nothing for a type without collations. */
char *
scd2_collation_sql(Oid collation)
{
	if (!OidIsValid(collation))
		return "";
	return psprintf(" COLLATE %s", generate_collation_name(collation));
}

char *
scd2_column_definition(const Column *column)
{
	return psprintf("%s %s%s", quote_identifier(column->name),
					scd2_type_sql(column->type, column->typmod),
					scd2_collation_sql(column->collation));
}

/* "h.a, h.b" for the prefix "h.". */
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

/* Adds to a condition, with the equality of the type's default index. */
void
scd2_append_equality(StringInfo sql, Oid type, const char *left, const char *right)
{
	if (sql->len > 0)
		appendStringInfoString(sql, " AND ");
	generate_operator_clause(sql, left, type,
							 lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR)->eq_opr,
							 right, type);
}

/* A join condition between two aliases, with the operators of the key's index. */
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

/* "(a, b)=(1, 2)", from values in column order.  The caller may read them. */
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
