/*
 * known_nulls.c
 *	  Maintains NULLS_COLUMN of the events and rejects.  See added_columns.c.
 *
 * Everything here runs as the companion's owner.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * Follows the renaming of copies "from" to "to", where NULL stands for a dropped one.
 * It does so in CARRIED_COLUMN too.  Does nothing if no name changes.
 */
void
scd2_rename_known_nulls(Oid companion, List *from, List *to)
{
	StringInfoData changed;
	StringInfoData cases;
	ListCell *old;
	ListCell *new;

	initStringInfo(&changed);
	initStringInfo(&cases);
	forboth(old, from, new, to)
	{
		char *name = quote_literal_cstr(lfirst(old));

		if (scd2_same_text(lfirst(old), lfirst(new)))
			continue;
		appendStringInfo(&changed, "%s%s", changed.len > 0 ? ", " : "", name);
		appendStringInfo(&cases, " WHEN %s THEN %s", name,
						 scd2_nullable_literal(lfirst(new)));
	}
	if (changed.len > 0 && scd2_has_carried(companion))
		scd2_execute("UPDATE %s SET " CARRIED_COLUMN
					 " = array_remove(ARRAY(SELECT CASE n%s ELSE n END FROM unnest(" CARRIED_COLUMN
					 ") n), NULL) WHERE " CARRIED_COLUMN " && ARRAY[%s]",
					 scd2_relation_sql(companion), cases.data, changed.data);
	if (changed.len > 0 && scd2_has_known_nulls(companion))
		scd2_execute("UPDATE %s SET " NULLS_COLUMN
					 " = nullif(array_remove(ARRAY(SELECT CASE n%s ELSE n END"
					 " FROM unnest(" NULLS_COLUMN ") n), NULL), '{}') WHERE " NULLS_COLUMN
					 " && ARRAY[%s]",
					 scd2_relation_sql(companion), cases.data, changed.data);
}

/* Under release 1.0, did the version "h" have a known null in this column? */
static char *
was_known_null(const Column *column)
{
	return psprintf("num_nulls(h.%s) = 1 AND h._recorded_at >= %s",
					quote_identifier(column->name), scd2_instant_sql(column->added_at));
}

/*
 * Remembers the first events of versions that know this column although their ids are
 * older.
 */
static void
remember_starts(const History *history, const char *events, const Column *column)
{
	ColumnSet kept = {0};

	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_event_keeps(&history->columns[c]))
			scd2_add_member(&kept, c);
	}
	scd2_execute("INSERT INTO %s (_scd2_kind, _scd2_at, %s) SELECT 'r', h._available_from, %s FROM %s h"
				 " WHERE NOT h._deleted AND h._version_id <= " INT64_FORMAT " AND %s"
				 " AND NOT EXISTS (SELECT FROM %s e WHERE %s AND e._scd2_at = h._available_from)",
				 events, scd2_column_list(history, kept, ""),
				 scd2_column_list(history, kept, "h."), history->sql, column->added_after,
				 was_known_null(column), events, scd2_same_key_sql(history, "e", "h"));
}

/* Lists the nulls that release 1.0 took for known, in a companion that it wrote. */
static void
list_known_nulls(const History *history, CompanionKind kind, const char *table)
{
	foreach_column(c, history->added)
	{
		if (kind == COMPANION_EVENTS && history->columns[c].added_at != DT_NOEND)
			remember_starts(history, table, &history->columns[c]);
	}
	foreach_column(c, history->added)
	{
		const Column *column = &history->columns[c];
		char *name = quote_literal_cstr(column->name);
		char *was_known =
			kind == COMPANION_REJECTS
				? psprintf("e._scd2_row ? %s", name)
				: psprintf("EXISTS (SELECT FROM %s h WHERE %s AND e._scd2_at >= h._available_from"
						   " AND e._scd2_at < coalesce(h._available_until, 'infinity') AND %s)",
						   history->sql, scd2_same_key_sql(history, "e", "h"),
						   was_known_null(column));

		if (column->added_at != DT_NOEND)
			scd2_execute("UPDATE %s e SET " NULLS_COLUMN " = array_append(" NULLS_COLUMN
						 ", %s)"
						 " WHERE e._scd2_kind = 'r' AND num_nulls(e.%s) = 1 AND %s",
						 table, name, quote_identifier(column->name), was_known);
	}
}

/*
 * Adds NULLS_COLUMN through the link, if the companion lacks it.  One that release 1.0
 * made gets it only once a column has been added, because a new column stops a
 * subscription until the subscriber has it too.
 */
void
scd2_ensure_known_nulls(const History *history, CompanionKind kind, Oid companion,
						const char *link, bool is_new)
{
	if (scd2_has_known_nulls(companion) || (!is_new && history->added.count == 0))
		return;
	scd2_execute("ALTER TABLE %s ADD " NULLS_COLUMN " text[]", link);
	if (!is_new)
		list_known_nulls(history, kind, scd2_relation_sql(companion));
}
