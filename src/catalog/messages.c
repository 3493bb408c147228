/*
 * messages.c
 *	  The words and errors that many files use for a history.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/history.h"

/* Returns what messages call the table: "history", "ledger" or "table". */
const char *
scd2_noun(const History *history)
{
	TableKind kind = history->settings.kind;

	return kind == KIND_HISTORY || kind == KIND_LEDGER ? scd2_choice_name("kind", kind)
													   : "table";
}

/* Inside ereport, sets the schema and table fields, and the column unless it is NULL. */
int
scd2_errcolumn(const History *history, const char *column)
{
	if (OidIsValid(history->relid))
		err_generic_string(PG_DIAG_SCHEMA_NAME,
						   get_namespace_name(get_rel_namespace(history->relid)));
	err_generic_string(PG_DIAG_TABLE_NAME, history->name);
	return column == NULL ? 0 : err_generic_string(PG_DIAG_COLUMN_NAME, column);
}

/* Raises the serialization failure for a snapshot that misses another writer's work. */
void
scd2_raise_race(const History *history)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to a concurrent load of %s \"%s\"",
				   scd2_noun(history), history->name),
			errhint("Retry the transaction."), scd2_errcolumn(history, NULL));
}

/* Raises the error for a write to the adopted history of this name. */
void
scd2_refuse_adopted(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot write to \"%s\", which is an adopted history", name),
			errdetail("Its table is another tool's to write."),
			errhint("Copy it into a tracked history with scd2_import."));
}

/* Raises the error that a history cannot have the key that its settings now name. */
void
scd2_refuse_key(const History *history, int sqlstate, const char *detail,
				const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("history \"%s\" cannot have the key (%s)", history->name,
				   scd2_name_list(history->settings.key)),
			errdetail_internal("%s", detail), errhint("%s", hint),
			scd2_errcolumn(history, NULL));
}

/*
 * Returns the zone in which to read stored times that carry none.  If the settings do
 * not determine one, raises an error that names "column", where such a time was met.
 */
pg_tz *
scd2_source_zone(const History *history, const char *column)
{
	if (history->source_zone == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of %s \"%s\" involves a time without a time zone",
					   column, scd2_noun(history), history->name),
				errdetail("It could be in UTC or in the business time zone, %s.",
						  history->settings.time_zone),
				history->settings.kind == KIND_HISTORY
					? errhint("Say which by setting source_time_zone.")
					: errhint("Say which with AT TIME ZONE in a view."),
				scd2_errcolumn(history, column));
	return history->source_zone;
}
