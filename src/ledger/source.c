/*
 * source.c
 *	  Says which of a guarded table's columns its source has, and writes SQL for their
 *	  values.
 */
#include "postgres.h"

#include "utils/builtins.h"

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
