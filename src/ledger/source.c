/*
 * source.c
 *	  Says which of a guarded table's columns its source has, and writes SQL for the
 *	  source's rows and their values.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "ledger/ledger.h"

/* Returns the positions of the table's columns that the source has. */
ColumnSet
scd2_provided_columns(const Target *target)
{
	ColumnSet provided = {0};

	for (int c = 0; c < target->table->ncolumns; c++)
	{
		if (target->map->position[c] != NO_COLUMN)
			scd2_add_member(&provided, c);
	}
	return provided;
}

/*
 * Returns SQL for the value of column "c" in the source's row "s", converted to the
 * column's type.  The source must have the column.
 */
char *
scd2_source_value(const Target *target, int c)
{
	Form_pg_attribute source = TupleDescAttr(target->shape, target->map->position[c]);

	return scd2_cast_sql(target->table, &target->table->columns[c],
						 psprintf("s.%s", quote_identifier(NameStr(source->attname))),
						 source->atttypid, source->atttypmod);
}

/* A condition that the blank row "s" has a stored row's key.  NULL if none can. */
static char *
stored_key_condition(const Target *target)
{
	const History *table = target->table;
	StringInfo values = makeStringInfo();
	StringInfo is_blank = makeStringInfo();

	foreach_column(c, table->key)
	{
		const Column *column = &table->columns[c];

		if (!scd2_is_text_type(column->base_type))
			return NULL;
		appendStringInfo(values, "%s%s", values->len > 0 ? ", " : "",
						 scd2_source_value(target, c));
		appendStringInfo(is_blank, "%s%s", is_blank->len > 0 ? " AND " : "",
						 scd2_blank_text_sql(
							 psprintf("t.%s", quote_identifier(column->name))));
	}

	/* The subquery is not correlated, since a remote source could not run that. */
	return psprintf("(%s) OPERATOR(pg_catalog.=) ANY (SELECT %s FROM ONLY %s t WHERE %s)",
					values->data, scd2_column_list(table, table->key, "t."), table->sql,
					is_blank->data);
}

static bool
is_not_null(Oid relid, const char *column)
{
	HeapTuple tuple = SearchSysCacheAttName(relid, column);
	bool result;

	/* A dry run describes columns that it has not added. */
	if (!HeapTupleIsValid(tuple))
		return false;
	result = ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull;
	ReleaseSysCache(tuple);
	return result;
}

/* A condition that row "s" fills the table's NOT NULL columns.  NULL if there are none. */
static char *
not_null_condition(const Target *target)
{
	const History *table = target->table;
	ColumnSet provided = scd2_provided_columns(target);
	StringInfo sql = makeStringInfo();

	foreach_column(c, provided)
	{
		if (is_not_null(table->relid, table->columns[c].name))
			appendStringInfo(sql, "%s%s IS DISTINCT FROM NULL",
							 sql->len > 0 ? " AND " : "", scd2_source_value(target, c));
	}
	return sql->len > 0 ? sql->data : NULL;
}

/*
 * Sets target->source_sql, which leaves out the blank rows that the table does not take.
 * Unless the table is new, target->map must be set.
 */
void
scd2_choose_source_rows(Target *target)
{
	bool has_key = target->kind == KIND_ACCUMULATE;
	char *kept = NULL;

	if (!target->is_new && target->history == NULL)
		kept = has_key ? stored_key_condition(target) : not_null_condition(target);
	target->source_sql = has_key || kept != NULL
							 ? scd2_source_without_blanks(target->source, target->shape,
														  kept, &target->run.notices)
							 : scd2_relation_sql(target->source);
}
