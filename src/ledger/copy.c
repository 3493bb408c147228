/*
 * copy.c
 *	  Copies a source's rows into a capture or a ledger.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ledger/ledger.h"

static void
count_row(TupleTableSlot *slot, void *arg)
{
	Progress *progress = arg;

	scd2_tick(progress, "copying the source");
	progress->rows_read++;
}

/*
 * Inserts the source's rows into the table, and sets the run's counts of rows read and
 * inserted.  "from" is a FROM clause that calls them "s".  control_names and
 * control_values are SQL lists for the control columns.  A measure that is not finite
 * is an error.
 */
void
scd2_copy_source(Target *target, const char *control_names, const char *control_values,
				 const char *from)
{
	const History *table = target->table;
	ColumnSet provided = scd2_provided_columns(target);
	ColumnSet measures = scd2_measures(target);
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();
	char *sql;

	foreach_column(c, provided)
	{
		char *value = scd2_source_value(target, c);

		appendStringInfo(names, "%s, ", quote_identifier(table->columns[c].name));
		appendStringInfo(values, "%s, ",
						 scd2_is_member(measures, c) ? scd2_finite_sql(target, c, value)
													 : value);
	}

	/* RETURNING lets count_row report progress while the statement runs. */
	sql =
		psprintf("INSERT INTO %s (%s%s) OVERRIDING SYSTEM VALUE SELECT %s%s FROM %s RETURNING true",
				 table->sql, names->data, control_names, values->data, control_values,
				 from);
	target->run.source_rows = target->run.counts[OUTCOME_INSERTED] =
		(int64) scd2_execute_each(sql, count_row, &target->progress);
}
