/*
 * rekey_indexes.c
 *	  Takes the indexes, the NOT NULL constraints and the replica identities of a history
 *	  and its companions from one key to another.
 *
 * What the user's constraints rest on is never dropped.  It stays if it does no harm, and
 * is otherwise an error.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

static void
drop_unless_needed(Oid index)
{
	if (OidIsValid(index) && !get_rel_relispartition(index) &&
		scd2_read_catalogs("SELECT FROM pg_constraint WHERE conindid = %u", index) == 0)
		scd2_execute("DROP INDEX %s", scd2_relation_sql(index));
}

/* Must the column stay NOT NULL, as part of a primary key or a replica identity? */
static bool
must_stay_required(Oid table, const char *name)
{
	return scd2_read_catalogs(
			   "SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)"
			   " WHERE (indisprimary OR indisreplident) AND attname = %s"
			   " AND (indrelid = %u OR indrelid IN (SELECT relid FROM pg_partition_tree(%u)))",
			   quote_literal_cstr(name), table, table) > 0;
}

/* Lets the columns that leave the key be null in a table. */
static void
release_columns(const KeyChange *change, Oid table)
{
	foreach_column(c, change->former->key)
	{
		const Column *column = &change->history->columns[c];

		if (column->use != COLUMN_KEY && !must_stay_required(table, column->name))
			scd2_execute("ALTER TABLE %s ALTER %s DROP NOT NULL",
						 scd2_relation_sql(table), quote_identifier(column->name));
	}
}

/* Drops a companion's indexes on the former key.  Call it inside scd2_enter_owner. */
void
scd2_drop_entity_indexes(const KeyChange *change, Oid companion)
{
	IndexSpec specs[] = {{scd2_events_key(change->former)},
						 {scd2_corrections_key(change->former)},
						 scd2_entity_index(change->former)};

	for (size_t i = 0; i < lengthof(specs); i++)
		drop_unless_needed(scd2_find_index(companion, specs[i], false));
	release_columns(change, companion);
}

static char *
name_array(List *names)
{
	return psprintf("%s::name[]", scd2_text_array_sql(names));
}

/* Refuses a unique index on the former key that would refuse rows under the new one. */
static void
refuse_former_uniqueness(const KeyChange *change, Oid table)
{
	const History *history = change->history;
	List *former = change->former->settings.key;

	if (scd2_read_catalogs(
			"SELECT indexrelid::regclass::text FROM pg_index, LATERAL (SELECT array_agg(attname)"
			"  FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])) c (names)"
			" WHERE indrelid = %u AND indisunique AND indexprs IS NULL AND names @> %s"
			" AND names <@ (%s || '{" FROM_COLUMN "," UNTIL_COLUMN
			"}'::name[]) AND NOT names @> %s",
			table, name_array(former), name_array(former),
			name_array(history->settings.key)) > 0)
		scd2_refuse_key(
			history, ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
			psprintf("Index %s is unique on the former key, and would refuse rows that the new one allows.",
					 (char *) linitial(scd2_result_texts())),
			"Drop it, or the constraints that use it. A foreign key can refer to _version_id instead.");
}

/*
 * Gives the history's table the indexes of its new key, in place of the former key's.  A
 * table that had one of those as its replica identity gets the new one as that.
 */
void
scd2_rekey_indexes(const KeyChange *change)
{
	const History *history = change->history;
	IndexSpec former = scd2_start_index(change->former->settings.key);
	IndexSpec start = scd2_start_index(history->settings.key);
	List *tables = find_all_inheritors(history->relid, NoLock, NULL);
	SavedRole saved = scd2_enter_role(GetUserId());
	List *identified = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid index = scd2_find_index(lfirst_oid(cell), former, true);

		if (OidIsValid(index) && get_index_isreplident(index))
			identified = lappend_oid(identified, lfirst_oid(cell));
	}
	drop_unless_needed(scd2_find_index(history->relid, former, false));
	drop_unless_needed(scd2_find_index(history->relid,
									   scd2_open_index(change->former->settings.key),
									   false));
	foreach(cell, tables)
		refuse_former_uniqueness(change, lfirst_oid(cell));

	release_columns(change, history->relid);
	foreach_column(c, history->key)
		scd2_execute("ALTER TABLE %s ALTER %s SET NOT NULL", history->sql,
					 quote_identifier(history->columns[c].name));
	scd2_ensure_indexes(history);
	foreach(cell, identified)
	{
		if (OidIsValid(scd2_find_index(lfirst_oid(cell), start, true)))
			scd2_ensure_key_identity(lfirst_oid(cell), start.columns);
	}
	scd2_leave_role(saved);
}
