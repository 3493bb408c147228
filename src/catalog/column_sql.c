/*
 * column_sql.c
 *	  Writes columns and keys as text, for generated SQL and for messages.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/history.h"

/* Returns " COLLATE name" for use under any search path; "" for InvalidOid. */
char *
scd2_collation_sql(Oid collation)
{
	if (!OidIsValid(collation))
		return "";
	return psprintf(" COLLATE %s",
					getObjectIdentity(&(ObjectAddress){CollationRelationId, collation},
									  false));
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

/*
 * Returns an expression that converts a value to a column's base type as a load would,
 * whatever the connection's parameters.  One that does not fit is an error, or with
 * "or_null" a null.
 */
char *
scd2_conversion_sql(const History *history, const Column *column, const char *value,
					bool or_null)
{
	return psprintf("(%s(%s, NULL::%s, -1, %s, %s, %s, %s)%s)",
					scd2_function_name(CAST_FUNCTION), value,
					scd2_type_sql(column->base_type, -1),
					scd2_nullable_literal(or_null ? NULL : history->name),
					quote_literal_cstr(column->name),
					quote_literal_cstr(history->settings.time_zone),
					scd2_nullable_literal(history->settings.source_time_zone),
					scd2_collation_sql(column->collation));
}

/*
 * Converts text that came from a source as a load would for this column, under the
 * history's source_locale and the column's limit.  The result is null if it does not fit.
 */
char *
scd2_source_text_sql(const History *history, const Column *column, const char *value)
{
	const char *locale = history->settings.source_locale;
	int32 typmod = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &typmod);

	return psprintf("(%s(%s, NULL::%s, %d, NULL, %s, %s, %s%s)%s)",
					scd2_function_name(locale != NULL ? "_scd2_local_cast"
													  : CAST_FUNCTION),
					value, scd2_type_sql(type, -1), typmod,
					quote_literal_cstr(column->name),
					quote_literal_cstr(history->settings.time_zone),
					scd2_nullable_literal(history->settings.source_time_zone),
					locale != NULL ? psprintf(", %s", quote_literal_cstr(locale)) : "",
					scd2_collation_sql(column->collation));
}

/*
 * For a dry run: marks a column that has its new type in the description, but not in
 * the table.  The mark is a stored_type of UNKNOWNOID, and queries then convert the
 * column as they read it.  If "is_reversible", each stored value converts back
 * exactly, so they can still find a key through the indexes on the old type.
 */
void
scd2_pretend_retyped(Column *column, bool is_reversible)
{
	column->lookup_type = is_reversible ? column->stored_type : InvalidOid;
	column->stored_type = UNKNOWNOID;
}

/* The equality of such a column.  "stored" has the old type, and "other" either. */
static void
append_retyped_equality(StringInfo sql, const History *history, const Column *column,
						const char *stored, const char *other)
{
	Column old = {.name = column->name, .base_type = column->lookup_type};

	scd2_append_equality(sql, column->type,
						 scd2_conversion_sql(history, column, stored, false),
						 scd2_conversion_sql(history, column, other, false));
	if (OidIsValid(old.base_type))
		scd2_append_equality(sql, old.base_type, stored,
							 scd2_conversion_sql(history, &old, other, true));
}

/*
 * Returns a condition that joins two table aliases on the history's key.  In a dry run,
 * "left" must be the history or a companion.
 */
char *
scd2_same_key_sql(const History *history, const char *left, const char *right)
{
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_column(c, history->key)
	{
		const Column *column = &history->columns[c];
		char *a = psprintf("%s.%s", left, quote_identifier(column->name));
		char *b = psprintf("%s.%s", right, quote_identifier(column->name));

		if (column->stored_type == UNKNOWNOID)
			append_retyped_equality(&sql, history, column, a, b);
		else
			scd2_append_equality(&sql, column->type, a, b);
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

/* Returns a constant for a value that is not null, which compares as its column does. */
char *
scd2_constant_sql(const Column *column, Datum value)
{
	return psprintf("(%s%s)", scd2_value_sql(column->base_type, value),
					scd2_collation_sql(column->collation));
}
