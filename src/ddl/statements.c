/*
 * statements.c
 *	  DDL statements that several files of this folder run.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * Renames each column in "from" to the name at the same position in "to"; the rest of
 * the longer list is ignored.  "relation" is quoted for SQL.  Each gets a temporary
 * name first, since its new name may be another's old one.
 */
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
