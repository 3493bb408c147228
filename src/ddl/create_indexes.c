/*
 * create_indexes.c
 *	  Creates the indexes that a history or a companion lacks, and drops those of a
 *	  former key.
 *
 * Statements run as the current role, which must own the table.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "ddl/ddl.h"

/* An index on a partitioned table can be unique only if it holds every partition key. */
static bool
can_be_unique(Oid relid, List *columns)
{
	bool possible = true;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		PartitionKey key = RelationGetPartitionKey(table);

		for (int i = 0; key != NULL && i < key->partnatts; i++)
		{
			if (key->partattrs[i] == InvalidAttrNumber ||
				!scd2_has_name(get_attname(lfirst_oid(cell), key->partattrs[i], false),
							   columns))
				possible = false;
		}
		table_close(table, NoLock);
	}
	return possible;
}

static void
ensure_index(Oid relid, IndexSpec spec, bool unique)
{
	if (OidIsValid(scd2_find_index(relid, spec, unique)))
		return;
	scd2_execute("CREATE %sINDEX ON %s (%s)%s", unique ? "UNIQUE " : "",
				 scd2_relation_sql(relid), scd2_name_list(spec.columns),
				 spec.open_only ? " WHERE " UNTIL_COLUMN " IS NULL" : "");
}

/* Creates a btree index on the named columns, unless scd2_find_index finds one. */
void
scd2_ensure_index(Oid relid, List *columns, bool unique)
{
	ensure_index(relid, (IndexSpec){columns, .any_order = true}, unique);
}

/*
 * Creates whichever of a history's three indexes are missing: on _version_id, on the
 * key of open versions, and on the key and _available_from.  Each is unique if the
 * table's partitioning allows it.
 */
void
scd2_ensure_indexes(const History *history)
{
	char *placed_by = scd2_placement_column(history->relid);
	IndexSpec specs[] = {{placed_by != NULL ? list_make2(VERSION_ID_COLUMN, placed_by)
											: list_make1(VERSION_ID_COLUMN),
						  false},
						 scd2_open_index(history->settings.key),
						 scd2_start_index(history->settings.key)};

	for (size_t i = 0; i < lengthof(specs); i++)
		ensure_index(history->relid, specs[i],
					 can_be_unique(history->relid, specs[i].columns));
}

/* Creates a companion's index on key and time, unless it exists. */
void
scd2_ensure_entity_index(const History *history, Oid companion)
{
	if (!OidIsValid(scd2_find_entity_index(history, companion)))
		ensure_index(companion, scd2_entity_index(history), false);
}

static void
drop_key_indexes(const History *history, List *key)
{
	IndexSpec specs[] = {scd2_open_index(key), scd2_start_index(key)};

	for (size_t i = 0; i < lengthof(specs); i++)
	{
		Oid index = scd2_find_index(history->relid, specs[i], false);

		if (OidIsValid(index) && !OidIsValid(get_index_constraint(index)))
			scd2_execute("DROP INDEX %s", scd2_relation_sql(index));
	}
}

/*
 * Prepares an empty history for a new key: moves NOT NULL from the columns of the
 * former key, "key", to the new ones, and drops the former key's indexes, which would
 * refuse rows that the new key allows.  An index of a constraint stays.
 */
void
scd2_replace_key(const History *history, List *key)
{
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if ((column->use == COLUMN_KEY) != scd2_has_name(column->name, key))
			scd2_execute("ALTER TABLE %s ALTER %s %s NOT NULL", history->sql,
						 quote_identifier(column->name),
						 column->use == COLUMN_KEY ? "SET" : "DROP");
	}
	drop_key_indexes(history, key);
}

/*
 * Deals with the indexes that are left from when a table was tracked under another key.
 * They are known by coming as the pair that scd2_ensure_indexes makes.  A pair on a part
 * of the present key contradicts it, and is dropped.  A pair on other columns may be a
 * second key of the user's, so it stays, with a warning.
 */
void
scd2_drop_former_keys(const History *history)
{
	ListCell *cell;

	foreach(cell, scd2_unique_open_keys(history->relid))
	{
		List *key = lfirst(cell);
		Oid open = scd2_find_index(history->relid, scd2_open_index(key), true);
		Oid start = scd2_find_index(history->relid, scd2_start_index(key), true);

		if (scd2_names_without(history->settings.key, key) == NIL || !OidIsValid(open) ||
			!OidIsValid(start) || OidIsValid(get_index_constraint(start)))
			continue;
		if (scd2_names_without(key, history->settings.key) == NIL)
		{
			ereport(NOTICE,
					errmsg("dropping indexes \"%s\" and \"%s\", which are for the former key (%s)",
						   get_rel_name(open), get_rel_name(start), scd2_name_list(key)));
			drop_key_indexes(history, key);
		}
		else
			ereport(WARNING,
					errmsg("history \"%s\" also allows only one open version for each (%s)",
						   history->name, scd2_name_list(key)),
					errhint("If that was its key before, drop indexes \"%s\" and \"%s\".",
							get_rel_name(open), get_rel_name(start)),
					scd2_errcolumn(history, NULL));
	}
}
