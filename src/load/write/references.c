/*
 * references.c
 *	  Explains the error that a foreign key to a history gives when a version is removed.
 *
 * The server's error has only the referenced values, usually a _version_id, and a
 * statement that the user never wrote.
 */
#include "postgres.h"

#include "load/write/write.h"

/* Is this the error of a foreign key that points at the history? */
bool
scd2_is_reference_error(const LoadTarget *target, const ErrorData *error)
{
	return (error->sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION ||
			error->sqlerrcode == ERRCODE_RESTRICT_VIOLATION) &&
		   error->constraint_name != NULL && error->table_name != NULL &&
		   error->schema_name != NULL &&
		   scd2_has_name(error->constraint_name, target->storage->references);
}

/*
 * Raises such an error again, with the same code and fields.  "row" has the entity's key,
 * and in "at" the version's start or DT_NOBEGIN.  It is NULL if the caller may not see it.
 */
void
scd2_raise_referenced(const History *history, const ErrorData *error, const Row *row)
{
	char *key = row != NULL ? scd2_describe_key(history, row->values, row->nulls) : NULL;

	ereport(ERROR, errcode(error->sqlerrcode),
			errmsg("foreign key \"%s\" of table \"%s\" points at a version of history \"%s\" that would be removed or changed",
				   error->constraint_name, error->table_name, history->name),
			row == NULL ? 0
			: row->at == DT_NOBEGIN
				? errdetail("The version has key %s.", key)
				: errdetail("The version has key %s and starts at %s.", key,
							scd2_instant_text(row->at)),
			errhint(
				"Delete the rows that point at it, or set their reference to null. Then repeat the call, and look up their versions again."),
			err_generic_string(PG_DIAG_SCHEMA_NAME, error->schema_name),
			err_generic_string(PG_DIAG_TABLE_NAME, error->table_name),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, error->constraint_name));
}
