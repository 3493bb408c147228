/*
 * attached_tables.c
 *	  Checks that a history's staging tables can still feed it after a change of shape.
 *
 * The tables are only looked up in the catalogs.  The caller holds the writers' lock,
 * which comes after a lock on a source.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "commands/commands.h"

static List *
names_in(Oid staging)
{
	scd2_read_catalogs("SELECT attname::text FROM pg_attribute"
					   " WHERE attrelid = %u AND attnum > 0 AND NOT attisdropped",
					   staging);
	return scd2_result_texts();
}

/* The staging table's name for a column of the history.  Lacking it is an error. */
static char *
require_column(const History *history, Oid staging, List *names, int c)
{
	const char *name = history->columns[c].name;
	int position = scd2_match_name(name, names);

	if (position < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("staging table \"%s\" lacks column \"%s\", which history \"%s\" would need",
					   get_rel_name(staging), name, history->name),
				errhint("Add the column to it, or call scd2_detach first."),
				scd2_errcolumn(history, name));
	return list_nth(names, position);
}

/* "key" has the staging table's names, as SQL literals with commas between them. */
static void
require_unique_key(const History *history, Oid staging, const char *key)
{
	if (scd2_read_catalogs(
			"SELECT FROM pg_index WHERE indrelid = %u AND indisunique AND indisvalid"
			" AND indpred IS NULL AND indkey[:indnkeyatts - 1] <@ ARRAY(SELECT attnum"
			"  FROM pg_attribute WHERE attrelid = indrelid AND attname IN (%s))",
			staging, key) == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("staging table \"%s\" has no unique index on the key of history \"%s\"",
					   get_rel_name(staging), history->name),
				errdetail("Without one, deleting a row need not delete its entity."),
				errhint("Create one on (%s), or call scd2_detach first.",
						scd2_column_list(history, history->key, "")),
				scd2_errcolumn(history, NULL));
}

/*
 * Raises an error if a staging table lacks the key or the effective column of the resolved
 * settings, or a mirrored one has no unique index on that key.  Needs an SPI connection.
 */
void
scd2_check_attachments(const History *history)
{
	ListCell *cell;

	foreach(cell, scd2_staging_tables(history))
	{
		Oid staging = lfirst_oid(cell);
		List *names = names_in(staging);
		StringInfo key = makeStringInfo();

		foreach_column(c, history->key)
			appendStringInfo(key, "%s%s", key->len > 0 ? ", " : "",
							 quote_literal_cstr(
								 require_column(history, staging, names, c)));
		if (history->event_time)
			(void) require_column(history, staging, names, history->effective);
		if (scd2_find_permit(history, staging)->deletes)
			require_unique_key(history, staging, key->data);
	}
}

/*
 * Warns of each staging table that still has a column's former name.  It is no error,
 * since the two may be renamed in either order.  Needs an SPI connection.
 */
void
scd2_warn_of_attached_name(const History *history, const char *from, const char *to)
{
	ListCell *cell;

	foreach(cell, scd2_staging_tables(history))
	{
		if (scd2_match_name(from, list_make1(unconstify(char *, to))) == NAME_UNKNOWN &&
			scd2_match_name(from, names_in(lfirst_oid(cell))) != NAME_UNKNOWN)
			ereport(WARNING,
					errmsg("staging table \"%s\" still has column \"%s\"",
						   get_rel_name(lfirst_oid(cell)), from),
					errhint(
						"Rename or drop it before the next write, which would take it for a new column."));
	}
}
