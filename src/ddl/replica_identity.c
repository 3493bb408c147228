/*
 * replica_identity.c
 *	  Gives tables the keys by which a logical replication subscriber finds their rows.
 *
 * REPLICA IDENTITY FULL is a last resort.  With it a subscriber scans the table for each
 * changed row, and stops at a type without equality, such as json.
 *
 * Statements run inside scd2_enter_owner, since any writer may be the first to come to a
 * table that lacks its key.  They take AccessExclusiveLock.  A table that has its key
 * costs a few lookups, under AccessShareLock.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "ddl/ddl.h"

/* What identifies a table's rows to a subscriber. */
typedef enum Identity
{
	IDENTITY_MISSING, /* it has no primary key, or the chosen index was dropped */
	IDENTITY_KEY,
	IDENTITY_FULL,
	IDENTITY_DECLINED /* REPLICA IDENTITY NOTHING */
} Identity;

static Identity
identity_of(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	char choice = table->rd_rel->relreplident;
	bool has_key = OidIsValid(RelationGetReplicaIndex(table));

	table_close(table, NoLock);
	if (choice == REPLICA_IDENTITY_FULL)
		return IDENTITY_FULL;
	if (choice == REPLICA_IDENTITY_NOTHING)
		return IDENTITY_DECLINED;
	return has_key ? IDENTITY_KEY : IDENTITY_MISSING;
}

static bool
is_nullable(Oid relid, const char *name)
{
	Relation table = table_open(relid, AccessShareLock);
	bool result =
		!TupleDescAttr(RelationGetDescr(table), get_attnum(relid, name) - 1)->attnotnull;

	table_close(table, NoLock);
	return result;
}

static bool
is_deferrable(Oid index)
{
	Relation relation = index_open(index, AccessShareLock);
	bool result = !relation->rd_index->indimmediate;

	index_close(relation, NoLock);
	return result;
}

/* Would ALTER TABLE fail, because a statement of this session is using the table? */
static bool
is_in_use(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	bool result = table->rd_refcnt > 1 || AfterTriggerPendingOnRel(relid);

	table_close(table, NoLock);
	return result;
}

/*
 * Runs ALTER TABLE, and returns false if the table's use or contents forbid that.  The
 * call that writes to it can do without, and the next one tries again.
 */
static bool
try_to_alter(Oid relid, const char *changes)
{
	return !is_in_use(relid) &&
		   scd2_catch_statement(
			   psprintf("ALTER TABLE %s %s", scd2_relation_sql(relid), changes)) == NULL;
}

/* Makes a unique index on these columns the identity, and so makes them NOT NULL. */
static void
identify_by(Oid relid, List *columns, Oid index)
{
	ListCell *cell;

	if (is_deferrable(index))
		return;
	foreach(cell, columns)
	{
		if (is_nullable(relid, lfirst(cell)) &&
			!try_to_alter(relid, psprintf("ALTER %s SET NOT NULL",
										  quote_identifier(lfirst(cell)))))
			return;
	}
	(void) try_to_alter(relid, psprintf("REPLICA IDENTITY USING INDEX %s",
										quote_identifier(get_rel_name(index))));
}

static Oid
unique_index(Oid relid, List *columns)
{
	return scd2_find_index(relid, (IndexSpec){columns, false}, true);
}

/* Returns the columns of a companion's unique index, or NIL if it can have none. */
static List *
companion_key(const History *history, CompanionKind kind, Oid companion)
{
	const char *unique = scd2_companions[kind].unique;
	char *placed_by = scd2_placement_column(companion);

	if (kind == COMPANION_EVENTS)
		return scd2_events_key(history);
	if (kind == COMPANION_CORRECTIONS)
		return scd2_corrections_key(history);
	if (kind == COMPANION_TRAIL)
		return scd2_trail_key();
	if (unique == NULL)
		return NIL;
	return placed_by != NULL ? list_make2(pstrdup(unique), placed_by)
							 : list_make1(pstrdup(unique));
}

/*
 * Does a companion have all that scd2_ensure_companion_key would give it?
 *
 * A remote companion is left as scd2_distribute made it, since a writer may lack the
 * right to alter it.  But rejects cannot be stored without a unique index on their
 * digest.  After a restore that index has the former placement column too.
 */
bool
scd2_companion_has_key(const History *history, CompanionKind kind, Oid companion)
{
	List *key = companion_key(history, kind, companion);
	Oid index;

	if (scd2_companions[kind].is_bare)
		return true;
	if (scd2_is_detached_companion(companion))
		return kind != COMPANION_REJECTS ||
			   scd2_unique_columns(companion, linitial(key), &index) != NIL;
	if (identity_of(get_partition_parent(companion, false)) == IDENTITY_MISSING ||
		identity_of(companion) == IDENTITY_MISSING)
		return false;
	return key == NIL || (identity_of(companion) != IDENTITY_FULL &&
						  OidIsValid(unique_index(companion, key)));
}

static void
key_local_companion(const History *history, CompanionKind kind, Oid companion, List *key)
{
	/*
	 * Under publish_via_partition_root, changes are sent as the link's.  A link can have
	 * no unique index, since its partition key is an expression.  FULL there only offers
	 * the subscriber every column, and it still searches by its companion's key.
	 */
	(void) try_to_alter(get_partition_parent(companion, false), "REPLICA IDENTITY FULL");

	if (key != NIL)
	{
		scd2_ensure_index(companion, key, true);
		identify_by(companion, key, unique_index(companion, key));
	}
	if (identity_of(companion) == IDENTITY_MISSING)
		(void) try_to_alter(companion, "REPLICA IDENTITY FULL");

	/* The key also finds an entity's rows, so they need no second index. */
	if ((kind == COMPANION_EVENTS || kind == COMPANION_CORRECTIONS) && key != NIL)
	{
		Oid spare = scd2_find_index(companion, scd2_entity_index(history), false);

		if (OidIsValid(spare) && !get_rel_relispartition(spare) &&
			!OidIsValid(get_index_constraint(spare)))
			scd2_execute("DROP INDEX %s", scd2_relation_sql(spare));
	}
}

/*
 * Creates a companion's unique index if that is missing, and gives it and its link their
 * identities.  Its copies of the history's columns must be up to date.
 */
void
scd2_ensure_companion_key(const History *history, CompanionKind kind, Oid companion)
{
	List *key = companion_key(history, kind, companion);
	SavedRole saved;

	if (scd2_companion_has_key(history, kind, companion) || is_in_use(companion))
		return;
	saved = scd2_enter_owner(companion);
	if (scd2_is_detached_companion(companion))
		scd2_execute("CREATE UNIQUE INDEX ON %s (%s) NULLS NOT DISTINCT",
					 scd2_relation_sql(companion), scd2_name_list(key));
	else
		key_local_companion(history, kind, companion, key);
	scd2_leave_role(saved);
}

/*
 * Gives a table that has no identity a unique index on these columns as one, creating
 * the index if need be.  If the columns have nulls, it stays without.
 */
void
scd2_ensure_key_identity(Oid relid, List *columns)
{
	SavedRole saved;

	if (identity_of(relid) != IDENTITY_MISSING || is_in_use(relid))
		return;
	saved = scd2_enter_owner(relid);
	scd2_ensure_index(relid, columns, true);
	identify_by(relid, columns, unique_index(relid, columns));
	scd2_leave_role(saved);
}

/* Does a publication send this table's updates or deletes under the table's own name? */
static bool
is_published(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	PublicationDesc publication;
	bool result;

	RelationBuildPublicationDesc(table, &publication);
	table_close(table, NoLock);
	result = publication.pubactions.pubupdate || publication.pubactions.pubdelete;
	if (!result || get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return result;
	return scd2_read_catalogs("SELECT FROM pg_publication p, pg_get_publication_tables(p.pubname::text) t"
							  " WHERE p.pubviaroot AND t.relid = %u",
							  relid) > 0;
}

/* Could a subscriber find this table's rows by comparing all their columns? */
static bool
is_comparable(const History *table)
{
	for (int c = 0; c < table->ncolumns; c++)
	{
		if (!OidIsValid(
				lookup_type_cache(table->columns[c].type, TYPECACHE_EQ_OPR)->eq_opr))
			return false;
	}
	return true;
}

/*
 * Gives an identity to a table whose rows may repeat, unless it has a key or has declined
 * one.  The best is a primary key on "period" and ROW_ID_COLUMN.  But a new column
 * changes SELECT *, and stops a subscriber that lacks it.  So it is added only where it
 * is needed, and only to a new table: a subscriber's old rows would get other ids.
 *
 * The ids are random, so that there is no sequence to advance after a switch-over, or to
 * grant to the role that takes dumps.  "period" keeps one call's index entries together.
 */
void
scd2_ensure_row_identity(const History *table, const char *period, bool is_new)
{
	Oid relid = table->relid;
	Identity identity = identity_of(relid);
	char *changes =
		psprintf("ADD " ROW_ID_COLUMN
				 " uuid DEFAULT gen_random_uuid(), ADD PRIMARY KEY (%s, " ROW_ID_COLUMN
				 "), REPLICA IDENTITY DEFAULT",
				 quote_identifier(period));
	Oid primary_key;
	SavedRole saved;

	(void) get_primary_key_attnos(relid, true, &primary_key);
	if (OidIsValid(primary_key) || identity == IDENTITY_KEY ||
		identity == IDENTITY_DECLINED)
		return;

	saved = scd2_enter_owner(relid);
	if (!is_new || (!is_published(relid) && is_comparable(table)) ||
		!try_to_alter(relid, changes))
	{
		if (identity == IDENTITY_MISSING)
			(void) try_to_alter(relid, "REPLICA IDENTITY FULL");
		if (is_published(relid))
			ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("%s \"%s\" is published, but has no key", scd2_noun(table),
						   table->name),
					is_comparable(table)
						? errdetail(
							  "A subscriber scans the table for each row that is replaced.")
						: errdetail(
							  "A subscriber cannot compare its rows, and stops when one is replaced."),
					errhint("Run ALTER TABLE %s %s, and copy the table to the subscribers again.",
							table->sql, changes));
	}
	scd2_leave_role(saved);
}

/* Returns those of a history and its partitions that have no identity. */
static List *
unidentified_tables(const History *history)
{
	List *tables = NIL;
	ListCell *cell;

	if (history->settings.kind != KIND_HISTORY || scd2_is_adopted(history) ||
		scd2_is_remote(history->relid))
		return NIL;
	foreach(cell, find_all_inheritors(history->relid, AccessShareLock, NULL))
	{
		if (identity_of(lfirst_oid(cell)) == IDENTITY_MISSING)
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	return tables;
}

/* Is a table of the history published without an identity? */
bool
scd2_history_needs_identity(const History *history)
{
	ListCell *cell;

	foreach(cell, unidentified_tables(history))
	{
		if (is_published(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * Makes the unique index on _version_id the identity of each table of a history that has
 * none.  A table that scd2 made has its primary key, so this is for those of users.
 */
void
scd2_ensure_history_identity(const History *history)
{
	List *id = list_make1(VERSION_ID_COLUMN);
	ListCell *cell;

	foreach(cell, unidentified_tables(history))
	{
		Oid relid = lfirst_oid(cell);

		if (!OidIsValid(unique_index(relid, id)) ||
			scd2_owner_of(relid) != history->owner)
			continue;
		scd2_lock_current_views(history->relid);
		scd2_ensure_key_identity(relid, id);
	}
}

/*
 * Warns if scd2_history_needs_identity.  It is no error, since the server lets a load
 * through that only inserts.
 */
void
scd2_warn_of_missing_identity(const History *history)
{
	if (scd2_history_needs_identity(history))
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("history \"%s\" is published, but has no replica identity",
					   history->name),
				errdetail("No version can be closed or removed until it has one."),
				errhint(
					"Add a primary key on _version_id and any columns that it is partitioned by, here and on the subscribers."));
}
