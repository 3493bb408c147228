/*
 * statements.c
 *	  DDL statements that several files of this folder run.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/* Pair by pair, and by way of spare names, since one may take another's. */
void
scd2_rename_columns(const char *relation, List *from, List *to)
{
	for (int pass = 0; pass < 2; pass++)
	{
		for (int i = 0; i < Min(list_length(from), list_length(to)); i++)
		{
			const char *spare = psprintf(RESERVED_PREFIX "%d", i);

			if (strcmp(list_nth(from, i), list_nth(to, i)) != 0)
				scd2_execute("ALTER TABLE %s RENAME %s TO %s", relation,
							 pass == 0 ? quote_identifier(list_nth(from, i)) : spare,
							 pass == 0 ? spare : quote_identifier(list_nth(to, i)));
		}
	}
}

/* Runs a statement that has the table's name between its two parts. */
void
scd2_alter_companion(const History *history, const char *verb, Oid relid,
					 const char *rest)
{
	SavedRole saved = scd2_enter_ddl_role(history);

	scd2_execute("%s %s %s", verb, scd2_relation_sql(relid), rest);
	scd2_leave_role(saved);
}
