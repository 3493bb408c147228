/*
 * corrected_columns.c
 *	  Keeps the names in the corrections table in line with the history's columns.
 *
 * Everything here runs as the companion's owner.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * Deletes the corrections of a column, and returns whether it had any.  The versions keep
 * their values, which count as the source's from then on.
 */
bool
scd2_drop_corrections(Oid companion, const char *name)
{
	SavedRole saved = scd2_enter_owner(companion);
	uint64 count = scd2_execute("DELETE FROM %s WHERE " CORRECTED_COLUMN " = %s",
								scd2_relation_sql(companion), quote_literal_cstr(name));

	scd2_execute("UPDATE %s SET %s = NULL WHERE num_nulls(%s) = 0",
				 scd2_relation_sql(companion), quote_identifier(name),
				 quote_identifier(name));
	scd2_leave_role(saved);
	return count > 0;
}

static void
rename_corrections(Oid companion, const char *from, const char *to)
{
	scd2_execute("UPDATE %s SET " CORRECTED_COLUMN " = %s WHERE " CORRECTED_COLUMN
				 " = %s",
				 scd2_relation_sql(companion), quote_literal_cstr(to),
				 quote_literal_cstr(from));
}

/*
 * Follows the renaming of copies "from" to "to", where NULL stands for a dropped one.  It
 * goes by way of reserved names, since two columns may have swapped theirs.
 */
void
scd2_rename_in_corrections(Oid companion, List *from, List *to)
{
	List *renamed = NIL;
	ListCell *old;
	ListCell *new;

	forboth(old, from, new, to)
	{
		if (lfirst(new) == NULL)
			(void) scd2_drop_corrections(companion, lfirst(old));
		else if (strcmp(lfirst(old), lfirst(new)) != 0)
		{
			rename_corrections(companion, lfirst(old),
							   psprintf(RESERVED_PREFIX "%s", (char *) lfirst(new)));
			renamed = lappend(renamed, lfirst(new));
		}
	}
	foreach(new, renamed)
		rename_corrections(companion,
						   psprintf(RESERVED_PREFIX "%s", (char *) lfirst(new)),
						   lfirst(new));
}
