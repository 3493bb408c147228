/*
 * distribute.c
 *	  scd2_distribute: has Citus distribute a history and its companions.
 *
 * Like scd2_track it makes only what is missing, and so can be repeated.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/published.h"
#include "cluster/cluster.h"

/* Values that are tried in search of one for each shard.  A smallint holds them all. */
#define CANDIDATES_PER_SHARD 40

/* With longer names the shards' array types collide, and Citus deadlocks with itself. */
#define MAX_NAME_BYTES 52

/* The oldest release of Citus on which a load reaches the shards. */
#define OLDEST_MAJOR 13
#define OLDEST_MINOR 1

static void
refuse(const History *history, int sqlstate, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("cannot distribute history \"%s\"", history->name),
			errdetail("%s", detail), errhint("%s", hint), scd2_errcolumn(history, NULL));
}

/* Raises an error unless Citus is installed, in a release on which loads work. */
static void
require_citus(const History *history)
{
	const char *release = GetConfigOption("citus.version", true, false);

	if (release != NULL && release[0] != '\0')
	{
		char *end;
		long major = strtol(release, &end, 10);
		long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;

		if (major < OLDEST_MAJOR || (major == OLDEST_MAJOR && minor < OLDEST_MINOR))
			refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
				   psprintf("It could not be loaded on Citus %s.", release),
				   psprintf("Update Citus to %d.%d or later, or keep the history on the coordinator.",
							OLDEST_MAJOR, OLDEST_MINOR));
	}
	if (!scd2_has_citus())
		refuse(history, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			   "Extension \"citus\" is not installed in this database.",
			   "Install it, and add its worker nodes. On one server a history needs no distributing.");
}

static const Column *
choose_column(const History *history, const char *name)
{
	char *present = scd2_distribution(history->relid).column;
	List *names = scd2_column_names(history);
	const Column *column;

	if (name == NULL)
		name = present != NULL ? present : linitial(history->settings.key);
	column = &history->columns[scd2_require_column(name, names, "distribution_column",
												   history->name)];
	if (column->use != COLUMN_KEY)
		refuse(history, ERRCODE_INVALID_PARAMETER_VALUE,
			   psprintf("Column \"%s\" is not part of its key, so an entity's versions could lie on several shards.",
						column->name),
			   psprintf("Pass one of: %s.", scd2_name_list(history->settings.key)));
	if (scd2_is_remote(history->relid) &&
		(present == NULL || strcmp(present, column->name) != 0))
		refuse(history, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			   "Citus already manages it in another way.",
			   "Copy its rows into a new table, take that up with scd2_track, and distribute it.");
	return column;
}

/* An expression that gives a different value of the column's type for each number "n". */
static char *
candidate_sql(const History *history, const Column *column)
{
	Oid type = column->base_type;
	const char *value = NULL;

	if (type == UUIDOID)
		value = "lpad(to_hex(n), 32, '0')";
	else if (scd2_is_time_type(type))
		value = "date '2000-01-01' + n";
	else if (scd2_is_number_type(type) || scd2_is_text_type(type) || type == BYTEAOID)
		value = "n";
	if (value == NULL || column->type != type)
		refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
			   psprintf("Column \"%s\" has type %s.", column->name,
						format_type_be(column->type)),
			   "Pass a distribution_column that is a number, text, uuid, bytea, date or timestamp, and no domain.");
	return psprintf("(%s)::text::%s", value, scd2_type_sql(type, -1));
}

static void
require_standalone(const History *history)
{
	if (strlen(history->name) > MAX_NAME_BYTES)
		refuse(history, ERRCODE_NAME_TOO_LONG,
			   "Its name leaves no room for the numbers of its shards.",
			   psprintf("Rename it to at most %d bytes.", MAX_NAME_BYTES));
	if (history->settings.protect)
		refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "It is protected, and its shards could not be.",
			   "Call scd2_configure with '{\"protect\": false}'.");
	if (history->settings.audit)
		refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "It is audited, and its shards could not be.",
			   "Call scd2_configure with '{\"audit\": false}', which deletes the audit trail.");
	if (OidIsValid(scd2_find_companion(history, COMPANION_CORRECTIONS)))
		refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "It has been corrected with scd2_correct.",
			   "Import its versions into a new history, and distribute that.");
	if (scd2_published_above(history->relid) != NIL)
		refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "It has a published view, whose barrier the workers would not keep.",
			   "Drop the views that scd2_publish has made of it.");
	if (scd2_permits(history) != NIL)
		refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "A staging table is attached to it.",
			   "Call scd2_detach, and load the history with scd2_merge.");
	if (scd2_read_catalogs("SELECT conrelid::regclass FROM pg_constraint WHERE confrelid = %u",
						   history->relid) > 0)
		refuse(history, ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
			   psprintf("Table %s has a foreign key to it.",
						SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1)),
			   "Drop that key. Afterwards it can be made again, with the distribution column after _version_id.");
}

/*
 * Has Citus distribute a table.  "table" and "colocate_with" are names in SQL, and
 * the latter may be NULL.
 */
void
scd2_distribute_table(const char *table, const char *column, const char *colocate_with)
{
	int level = scd2_pin_styles();

	scd2_execute("SELECT create_distributed_table(%s, %s, colocate_with => %s)",
				 quote_literal_cstr(table), quote_literal_cstr(column),
				 quote_literal_cstr(colocate_with != NULL ? colocate_with : "default"));
	scd2_unpin(level);
}

/*
 * Distributes a table.  Citus leaves the rows in the coordinator's shell too, where
 * scd2_erase would miss them, so that is emptied.
 */
static void
move_to_shards(Oid relid, const Column *column, const char *colocate_with)
{
	char *table = scd2_relation_sql(relid);
	bool has_rows = scd2_read_latest(psprintf("SELECT FROM %s LIMIT 1", table)) > 0;
	int level = NewGUCNestLevel();

	scd2_set_local("client_min_messages", "warning");
	scd2_set_local("citus.shard_replication_factor", "1");
	scd2_distribute_table(table, column->name, colocate_with);
	if (has_rows)
		scd2_execute("SELECT truncate_local_data_after_distributing_table(%s)",
					 quote_literal_cstr(table));
	scd2_unpin(level);
}

/* Adds the distribution column to a unique index, since Citus can enforce no other. */
static void
extend_unique_index(Oid relid, const char *first, const Column *column)
{
	Oid index;
	List *columns = scd2_unique_columns(relid, first, &index);
	char *table = scd2_relation_sql(relid);
	const char *name = quote_identifier(column->name);

	if (list_length(columns) != 1)
		return;
	if (OidIsValid(get_index_constraint(index)))
		scd2_execute("ALTER TABLE %s DROP CONSTRAINT %s, ADD PRIMARY KEY (%s, %s)", table,
					 quote_identifier(get_constraint_name(get_index_constraint(index))),
					 first, name);
	else
	{
		scd2_execute("DROP INDEX %s", scd2_relation_sql(index));
		scd2_execute("CREATE UNIQUE INDEX ON %s (%s, %s) NULLS NOT DISTINCT", table,
					 first, name);
	}
}

/* Renames a companion if its name is too long for its shards. */
static void
shorten_name(Oid companion)
{
	char *name = get_rel_name(companion);
	const char *label = strrchr(name, '_');
	char *stem =
		pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), MAX_NAME_BYTES / 2));

	if (strlen(name) <= MAX_NAME_BYTES)
		return;
	name =
		ChooseRelationName(stem, NULL, psprintf("scd2%.12s", label != NULL ? label : ""),
						   get_rel_namespace(companion), false);
	scd2_execute("ALTER TABLE %s RENAME TO %s", scd2_relation_sql(companion),
				 quote_identifier(name));
}

/* Readies a companion for distribution.  Invalid if it stays local or is distributed. */
static Oid
prepare_companion(const History *history, CompanionKind kind, const Column *column)
{
	Oid companion;

	if (!IS_SHARDED(history, kind) || scd2_is_remote(scd2_find_companion(history, kind)))
		return InvalidOid;

	/* A restored mailbox has no row in each shard, so it is made anew. */
	if (kind == COMPANION_MAILBOX)
		scd2_drop_companion(history, kind);
	companion = scd2_ensure_companion(history, kind);

	shorten_name(companion);
	scd2_detach_companion(history, kind);
	if (kind == COMPANION_MAILBOX)
	{
		Column key = {"_scd2_key", column->type, -1, column->collation};

		scd2_execute("ALTER TABLE %s ADD %s", scd2_relation_sql(companion),
					 scd2_column_definition(&key));
	}
	else if (scd2_execute("SELECT FROM %s WHERE %s IS NULL LIMIT 1",
						  scd2_relation_sql(companion),
						  quote_identifier(column->name)) > 0)
		refuse(history, ERRCODE_NOT_NULL_VIOLATION,
			   psprintf("It has rejects without a value in column \"%s\".", column->name),
			   "Clear them with scd2_replay and discard => true.");

	/* The column may be null in a reject, so the longer index cannot be its identity. */
	extend_unique_index(companion, "_scd2_digest", column);
	if (kind == COMPANION_REJECTS)
		scd2_execute("ALTER TABLE %s REPLICA IDENTITY FULL",
					 scd2_relation_sql(companion));
	return companion;
}

/* Drops the history's lists, and refuses one with entries: shards cannot apply them. */
static void
drop_empty_lists(const History *history)
{
	foreach_companion(kind)
	{
		Oid list = scd2_companions[kind].is_list ? scd2_find_companion(history, kind)
												 : InvalidOid;

		if (!OidIsValid(list))
			continue;
		if (scd2_companion_has_rows(list))
			refuse(history, ERRCODE_FEATURE_NOT_SUPPORTED,
				   psprintf("It has %s, which distributed loads cannot apply.",
							scd2_companions[kind].contents),
				   psprintf("Keep those values out of the source, and then delete the rows of %s.",
							scd2_relation_sql(list)));
		scd2_drop_companion(history, kind);
	}
}

/* Gives the mailbox one row in each shard, and its trigger. */
static void
fill_mailbox(const History *history, const char *candidate)
{
	Oid mailbox = scd2_find_companion(history, COMPANION_MAILBOX);
	char *table = scd2_relation_sql(mailbox);
	int level = scd2_pin_ddl();
	uint64 shards =
		scd2_read_catalogs("SELECT FROM pg_dist_shard WHERE logicalrelid = %u::regclass",
						   mailbox);

	scd2_execute("CREATE OR REPLACE TRIGGER scd2_load BEFORE UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION %s()",
				 table, scd2_function_name(SHARD_FUNCTION));
	scd2_execute("DELETE FROM %s", table);
	if (scd2_execute("INSERT INTO %s (_scd2_key) SELECT DISTINCT ON (get_shard_id_for_distribution_column(%u::regclass, key)) key"
					 " FROM generate_series(1, %d) n, LATERAL (SELECT %s) c (key)",
					 table, mailbox,
					 (int) Min(shards * CANDIDATES_PER_SHARD, PG_INT16_MAX),
					 candidate) != shards)
		refuse(history, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			   "Some of its shards cover too narrow a range of hash values.",
			   "Use at most 2,000 shards, of about equal ranges.");
	scd2_unpin(level);
}

/*
 * scd2_distribute(history, distribution_column, colocate_with).  It takes the
 * writers' lock, and AccessExclusiveLock on the current views and the history.
 */
SCD2_FUNCTION(scd2_distribute, 3, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid companions[COMPANION_KINDS];
	const Column *column;
	History *history;
	char *candidate;
	SavedRole saved;

	PreventCommandIfReadOnly("scd2_distribute()");
	scd2_require_owner(relid, "distribute it");
	scd2_lock_writers(relid);
	scd2_connect();
	saved = scd2_enter_role(GetUserId());

	history = scd2_open_history(relid);
	require_citus(history);
	column = choose_column(history, scd2_text_argument(fcinfo, 1));
	candidate = candidate_sql(history, column);
	if (!scd2_is_remote(relid))
		require_standalone(history);

	scd2_lock_current_views(relid);
	LockRelationOid(relid, AccessExclusiveLock);
	scd2_maintain_companions(history);
	drop_empty_lists(history);
	(void) scd2_catch_up_version_ids(history, scd2_greatest_traced_id(history));
	foreach_companion(kind)
		companions[kind] = prepare_companion(history, kind, column);

	/* The settings trigger is dropped meanwhile, or emptying the shell would fire it. */
	if (!scd2_is_remote(relid))
	{
		extend_unique_index(relid, VERSION_ID_COLUMN, column);
		scd2_drop_settings(relid);
		move_to_shards(relid, column,
					   PG_ARGISNULL(2) ? NULL : scd2_relation_sql(PG_GETARG_OID(2)));
		scd2_store_settings(history);
	}
	else if (!PG_ARGISNULL(2) && scd2_distribution(PG_GETARG_OID(2)).colocation !=
									 scd2_distribution(relid).colocation)
		refuse(history, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			   "It is distributed already, and not with that table.",
			   "Leave out colocate_with, or co-locate the other table with the history.");

	foreach_companion(kind)
	{
		if (OidIsValid(companions[kind]))
			move_to_shards(companions[kind],
						   kind == COMPANION_MAILBOX ? &(Column){"_scd2_key"} : column,
						   history->sql);
	}
	fill_mailbox(history, candidate);

	scd2_leave_role(saved);
	scd2_disconnect();
	PG_RETURN_VOID();
}
