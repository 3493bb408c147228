/*
 * walker_sql.c
 *	  Writes the call of a walker, for a reader whose second argument is "fields".
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "read/walkers.h"

/*
 * The version "alias" as a walk's row.  The columns that are neither in the key nor
 * fields are null, so that the planner does not fetch them.
 */
char *
scd2_walker_row_sql(const History *history, const char *alias)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	appendStringInfo(sql,
					 "ROW(%1$s._available_from, %1$s._available_until, %1$s._deleted",
					 alias);
	foreach(cell, scd2_readable_data_names(history))
		appendStringInfo(sql, ", CASE WHEN %s THEN %s.%s END",
						 scd2_has_name(lfirst(cell), history->settings.key)
							 ? "true"
							 : scd2_is_compared_sql(history, "$2", lfirst(cell)),
						 alias, quote_identifier(lfirst(cell)));
	appendStringInfoChar(sql, ')');
	return sql->data;
}

/* Prepares a walk over such rows. */
void
scd2_walker_init(Walk *walk, const History *history, List *fields)
{
	scd2_walk_init_with(walk, history, fields, scd2_readable_data_names(history));
}

/*
 * The call on the versions "h".  It must be its query's only window function.  "earlier"
 * is the expression for Walker.wants_earlier, or NULL.
 */
char *
scd2_walker_sql(const Walker *walker, const History *history, const char *earlier)
{
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "%s(", scd2_function_name(walker->function));
	for (int number = 1; number <= walker->arguments; number++)
		appendStringInfo(sql, "$%d, ", number);
	appendStringInfoString(sql, scd2_walker_row_sql(history, "h"));
	if (earlier != NULL)
		appendStringInfo(sql, ", %s", earlier);
	appendStringInfo(sql, ") OVER (PARTITION BY %s ORDER BY %s)",
					 scd2_column_list(history, history->key, "h."),
					 scd2_walk_order_sql(history));
	return sql->data;
}
