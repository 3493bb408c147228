/*
 * partial_rows.c
 *	  Gives the events and rejects the columns that partial rows need, and takes them away.
 *
 * The companions have them just while the settings make rows partial.  The statements here
 * run as the companion's owner.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * Adds PLACE_COLUMN to the events.  It drops their unique index, which lacks that
 * column and would refuse several outranked rows of one instant.
 */
static void
add_place(const History *history, Oid events, const char *link)
{
	List *key = lappend(scd2_entity_index(history).columns, "_scd2_kind");
	Oid index = scd2_find_index(events, (IndexSpec){key}, true);

	if (OidIsValid(index))
		scd2_execute("DROP INDEX %s", scd2_relation_sql(index));
	scd2_execute("ALTER TABLE %s ADD " PLACE_COLUMN " bigint NOT NULL DEFAULT 0", link);
}

static void
make_events_whole(const History *history, const char *link)
{
	if (scd2_execute("SELECT FROM %s WHERE " CARRIED_COLUMN " IS NOT NULL LIMIT 1",
					 link) > 0)
		ereport(NOTICE,
				errmsg("history \"%s\": its partial rows count as whole ones from now on",
					   history->name),
				errdetail(
					"A late row's values no longer flow into the columns that they omitted."));
	scd2_execute("DELETE FROM %s WHERE _scd2_kind = 'o'", link);
	scd2_execute("ALTER TABLE %s DROP " PLACE_COLUMN, link);
}

/*
 * Raises an error if there are partial late rejects.  Without CARRIED_COLUMN, they
 * would be replayed with nulls for the columns that they omit.
 */
static void
refuse_partial_rejects(const History *history)
{
	Oid rejects = scd2_find_companion(history, COMPANION_REJECTS);

	if (OidIsValid(rejects) && scd2_has_carried(rejects) &&
		scd2_execute("SELECT FROM %s WHERE _scd2_kind = 'r' AND " CARRIED_COLUMN
					 " IS NOT NULL LIMIT 1",
					 scd2_relation_sql(rejects)) > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot turn partial rows off for history \"%s\", which has set some aside as late",
					   history->name),
				errhint("Call scd2_replay first, with discard => true to drop them."),
				scd2_errcolumn(history, NULL));
}

/* Adds or drops those columns through the link, as the settings ask. */
void
scd2_sync_partial_rows(const History *history, CompanionKind kind, Oid companion,
					   const char *link)
{
	if (scd2_has_carried(companion) == history->is_partial)
		return;
	if (scd2_is_remote(companion))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot turn partial rows on or off for history \"%s\", which is distributed",
					   history->name),
				errhint(
					"Set keep_if_null, keep_if_value or sent_column before scd2_distribute."),
				scd2_errcolumn(history, NULL));

	if (history->is_partial)
	{
		if (kind == COMPANION_EVENTS)
			add_place(history, companion, link);
		scd2_execute("ALTER TABLE %s ADD " CARRIED_COLUMN " text[]", link);
		return;
	}
	refuse_partial_rejects(history);
	if (kind == COMPANION_EVENTS)
		make_events_whole(history, link);
	scd2_execute("ALTER TABLE %s DROP " CARRIED_COLUMN, link);
}

/* A condition: does the partial row "alias" carry this column?  Null for a whole row. */
char *
scd2_carries_sql(const char *alias, const char *name)
{
	return psprintf("(%s OPERATOR(pg_catalog.=) ANY (%s%s" CARRIED_COLUMN "))",
					quote_literal_cstr(name), alias, *alias != '\0' ? "." : "");
}

/*
 * Makes the partial rows "h" that meet a condition carry a column.  Their lists keep the
 * order of the history's columns, since load/twins.c compares them as arrays.
 */
void
scd2_add_carried(const History *history, Oid companion, const char *name,
				 const char *condition)
{
	if (scd2_has_carried(companion))
		scd2_execute("UPDATE %s h SET " CARRIED_COLUMN
					 " = ARRAY(SELECT n FROM unnest(%s::text[]) WITH ORDINALITY c (n, i)"
					 " WHERE n = %s OR n = ANY (h." CARRIED_COLUMN ") ORDER BY i)"
					 " WHERE NOT %s AND %s",
					 scd2_relation_sql(companion),
					 scd2_text_array_sql(scd2_column_names(history)),
					 quote_literal_cstr(name), scd2_carries_sql("h", name), condition);
}
