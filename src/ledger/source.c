/*
 * source.c
 *	  Spells the values of a guarded table's source in SQL.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ledger/ledger.h"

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

/* A column's value in the source's row "s". */
char *
scd2_source_value(const Target *target, int c)
{
	Form_pg_attribute source = TupleDescAttr(target->shape, target->map->position[c]);

	return scd2_cast_sql(target->table, &target->table->columns[c],
						 psprintf("s.%s", quote_identifier(NameStr(source->attname))),
						 source->atttypid, source->atttypmod);
}
