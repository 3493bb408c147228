/*
 * companions.c
 *	  The tables beside a history: its runs, remembered events, rejects and permits.
 *	  A ledger has its closed months in one.
 *
 * A companion must be found from its history, and be dropped with it, also
 * after renames and after a restore.  The only dependency of a whole table on
 * another that DDL can state is a regclass constant in a partition key.  So
 * each companion is the one partition of an otherwise idle "link" table.
 *
 * Citus would carry that dependency to the shards, and drop them whenever it renews a
 * node's metadata.  So a distributed companion is "loose": no partition, but named by a
 * check on its link, which stays on the coordinator.
 *
 * Anyone can write such a key, so a link counts only if the history's owner
 * owns it, or the owner before that, whom the settings record.  They are read and
 * written as their owner.  follow.c keeps them with the history.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/histories.h"

typedef struct CompanionSpec
{
	const char *label;
	const char *first_column; /* tells the kinds apart */
	const char *columns;	  /* the rest of its definition, and the other columns */
	const char *unique;		  /* an index, or NULL */
	bool mirrors;			  /* it also has the history's columns */
	bool is_bare;			  /* it holds no rows, and so is its own link */
} CompanionSpec;

static const CompanionSpec specs[] =
	{[COMPANION_RUNS] =
		 {"scd2_runs", "run_id",
		  "bigint NOT NULL, kind text NOT NULL, at timestamptz NOT NULL, source_rows bigint,"
		  " inserted bigint, changed bigint, deleted bigint, revived bigint, restated bigint,"
		  " unchanged bigint, rejected bigint, role text, start timestamptz, duration interval,"
		  " notices text[], latest_at timestamptz NOT NULL, watermark_column text,"
		  " watermark text, watermark_type regtype",
		  "run_id", false},
	 [COMPANION_EVENTS] = {"scd2_events", "_scd2_kind",
						   "\"char\" NOT NULL, _scd2_at timestamptz NOT NULL", NULL, true},
	 [COMPANION_REJECTS] =
		 {"scd2_rejects", "_scd2_digest",
		  "bytea NOT NULL, _scd2_kind \"char\" NOT NULL, _scd2_at timestamptz,"
		  " _scd2_run_id bigint NOT NULL, _scd2_arrival bigint NOT NULL, _scd2_reason text NOT NULL,"
		  " _scd2_key jsonb NOT NULL, _scd2_row jsonb NOT NULL",
		  "_scd2_digest", true},
	 [COMPANION_PERMITS] = {"scd2_permits", "_scd2_permit", "int", .is_bare = true},
	 [COMPANION_MONTHS] =
		 {"scd2_months", "month",
		  "date NOT NULL, closed_at timestamptz NOT NULL, closed_by text,"
		  " frozen_rows bigint NOT NULL, adjustments bigint NOT NULL, closed_with text[] NOT NULL",
		  "month", false},
	 [COMPANION_ANCHOR] = {"scd2_shards", "_scd2_message", "jsonb"}};

/* The partitioned tables that depend on a relation and look like this kind. */
static List *
links_to(Oid relid, CompanionKind kind)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *links = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend link = (Form_pg_depend) GETSTRUCT(tuple);

		if (link->classid == RelationRelationId && link->objsubid == 0 &&
			link->deptype == DEPENDENCY_NORMAL &&
			get_rel_relkind(link->objid) == RELKIND_PARTITIONED_TABLE &&
			get_attnum(link->objid, specs[kind].first_column) == 1)
			links = lappend_oid(links, link->objid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return links;
}

/* Who owned the history at its last write; InvalidOid if that is not known. */
Oid
scd2_recorded_owner(const History *history)
{
	return history->settings.owner ? get_role_oid(history->settings.owner, true)
								   : InvalidOid;
}

static Oid
find_link(const History *history, CompanionKind kind)
{
	Oid former_owner = scd2_recorded_owner(history);
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, links_to(history->relid, kind))
	{
		Oid owner = scd2_owner_of(lfirst_oid(cell));

		if (owner == history->owner)
			return lfirst_oid(cell);
		if (OidIsValid(owner) && owner == former_owner)
			found = lfirst_oid(cell);
	}
	return found;
}

static Oid
loose_companion(Oid link)
{
	Relation table = table_open(link, AccessShareLock);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	Oid companion = constraints != NULL && constraints->num_check > 0
						? scd2_named_table(constraints->check[0].ccbin)
						: InvalidOid;

	table_close(table, AccessShareLock);
	return scd2_is_loose_companion(companion) &&
				   scd2_owner_of(companion) == scd2_owner_of(link)
			   ? companion
			   : InvalidOid;
}

/* The table that holds the rows, or InvalidOid.  Use it inside scd2_enter_owner. */
Oid
scd2_find_companion(const History *history, CompanionKind kind)
{
	Oid link;

	if (history->shard != NULL)
		return kind == COMPANION_EVENTS	   ? history->shard->events
			   : kind == COMPANION_REJECTS ? history->shard->rejects
										   : InvalidOid;

	link = find_link(history, kind);
	if (!OidIsValid(link) || specs[kind].is_bare)
		return link;
	return OidIsValid(get_default_partition_oid(link)) ? get_default_partition_oid(link)
													   : loose_companion(link);
}

/* Or a shard of one. */
bool
scd2_is_loose_companion(Oid relid)
{
	char *first = get_attname(relid, 1, true);

	return first != NULL &&
		   strncmp(first, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) == 0 &&
		   get_rel_relkind(relid) == RELKIND_RELATION && !get_rel_relispartition(relid);
}

void
scd2_loosen_companion(const History *history, CompanionKind kind)
{
	Oid companion = scd2_find_companion(history, kind);
	char *link = scd2_relation_sql(find_link(history, kind));

	if (scd2_is_loose_companion(companion))
		return;
	scd2_execute("ALTER TABLE %s DETACH PARTITION %s", link,
				 scd2_relation_sql(companion));
	scd2_execute("ALTER TABLE %s ADD CHECK (%s::regclass IS NOT NULL)", link,
				 quote_literal_cstr(scd2_relation_sql(companion)));
	scd2_follow_history(history, companion, false);
}

/* Those that exist, and their links. */
List *
scd2_companion_tables(const History *history)
{
	List *tables = NIL;

	for (CompanionKind kind = 0; kind < lengthof(specs); kind++)
	{
		tables = list_append_unique_oid(tables, find_link(history, kind));
		tables = list_append_unique_oid(tables, scd2_find_companion(history, kind));
	}
	return list_delete_oid(tables, InvalidOid);
}

/* Who runs DDL for a history: the caller if that has the owner's rights, else the owner. */
Oid
scd2_keeper(const History *history)
{
	return object_ownercheck(RelationRelationId, history->relid, GetUserId())
			   ? GetUserId()
			   : history->owner;
}

RoleScope
scd2_enter_keeper(const History *history)
{
	return scd2_enter_role(scd2_keeper(history));
}

/*
 * Acts as a table's owner.  A companion's is the history's, unless that just changed.  A
 * loose one has the history's grants instead, since Citus cannot mix roles in a
 * transaction.
 */
RoleScope
scd2_enter_owner(Oid relid)
{
	return scd2_enter_role(scd2_is_loose_companion(relid) ? GetUserId()
														  : scd2_owner_of(relid));
}

/* Statements name their tables, which takes rights on the schema. */
bool
scd2_owner_can_reach(Oid relid)
{
	return scd2_can_reach(relid, scd2_owner_of(relid));
}

bool
scd2_companion_has_rows(Oid companion)
{
	RoleScope scope = scd2_enter_owner(companion);
	bool has_rows = scd2_has_rows(scd2_relation_sql(companion));

	scd2_leave_role(scope);
	return has_rows;
}

/* Deletes the rows "h" that meet a condition from a companion, if there is one. */
uint64
scd2_clear_companion(const History *history, CompanionKind kind, const char *condition)
{
	Oid companion = scd2_find_companion(history, kind);
	RoleScope scope;
	uint64 count;

	if (!OidIsValid(companion))
		return 0;
	scope = scd2_enter_owner(companion);
	count = scd2_execute("DELETE FROM %s h WHERE %s", scd2_relation_sql(companion),
						 condition);
	scd2_leave_role(scope);
	return count;
}

static Oid
create_table(const History *history, const char *label, const char *persistence,
			 const char *definition)
{
	Oid schema = get_rel_namespace(history->relid);
	char *name = ChooseRelationName(history->name, NULL, label, schema, false);
	char *sql = quote_qualified_identifier(get_namespace_name_or_temp(schema), name);
	Oid relid;

	scd2_execute("CREATE %sTABLE %s %s", persistence, sql, definition);
	scd2_execute("COMMENT ON TABLE %s IS 'Kept by scd2; dropped with its history.'", sql);
	relid = get_relname_relid(name, schema);
	scd2_follow_history(history, relid, true);
	return relid;
}

/* Without one, a publication FOR ALL TABLES would forbid deleting its rows. */
static void
ensure_replica_identity(Oid companion)
{
	Relation table = table_open(companion, AccessShareLock);
	bool has_one = table->rd_rel->relreplident != REPLICA_IDENTITY_DEFAULT;
	RoleScope scope;

	table_close(table, NoLock);
	if (has_one)
		return;
	scope = scd2_enter_owner(companion);
	scd2_execute("ALTER TABLE %s REPLICA IDENTITY FULL", scd2_relation_sql(companion));
	scd2_leave_role(scope);
}

static Oid
create_companion(const History *history, CompanionKind kind)
{
	const CompanionSpec *spec = &specs[kind];
	RoleScope scope = scd2_enter_keeper(history);
	Oid link = find_link(history, kind);
	Oid companion;

	if (!OidIsValid(link))
		link =
			create_table(history,
						 spec->is_bare ? spec->label : psprintf("%s_link", spec->label),
						 "",
						 psprintf("(%s %s) PARTITION BY LIST"
								  " ((CASE WHEN %s IS NULL THEN %s::regclass END))",
								  spec->first_column, spec->columns, spec->first_column,
								  quote_literal_cstr(history->sql)));

	if (spec->is_bare)
	{
		scd2_leave_role(scope);
		return link;
	}

	/* A crash must empty the companions of an unlogged history too. */
	companion =
		create_table(history, spec->label,
					 get_rel_persistence(history->relid) == RELPERSISTENCE_UNLOGGED
						 ? "UNLOGGED "
						 : "",
					 psprintf("PARTITION OF %s DEFAULT", scd2_relation_sql(link)));

	ensure_replica_identity(companion);
	if (spec->unique != NULL)
		scd2_execute("CREATE UNIQUE INDEX ON %s (%s)", scd2_relation_sql(companion),
					 spec->unique);
	if (spec->mirrors)
		scd2_sync_mirror(history, kind, companion);
	scd2_leave_role(scope);
	return companion;
}

Oid
scd2_ensure_companion(const History *history, CompanionKind kind)
{
	Oid companion = scd2_find_companion(history, kind);

	return OidIsValid(companion) ? companion : create_companion(history, kind);
}

static bool
is_needed(const History *history, CompanionKind kind)
{
	if (kind == COMPANION_REJECTS)
		return strcmp(history->settings.on_invalid, "reject") == 0 ||
			   strcmp(history->settings.on_late, "reject") == 0;
	return kind == COMPANION_RUNS || (kind == COMPANION_EVENTS && history->event_time);
}

/* Those that the settings call for. */
void
scd2_ensure_companions(const History *history)
{
	for (CompanionKind kind = 0; kind < lengthof(specs); kind++)
	{
		if (is_needed(history, kind))
			(void) scd2_ensure_companion(history, kind);
	}
}

/* As after a restore of the history alone. */
void
scd2_warn_of_lost_state(const History *history)
{
	if (!OidIsValid(scd2_find_companion(history, COMPANION_RUNS)))
		ereport(
			WARNING,
			errmsg("the companion tables of history \"%s\" are gone", history->name),
			errdetail(
				"Its versions are whole, but its runs, watermark, rejects and remembered events start afresh."),
			errhint(
				"Keep the tables with \"_scd2_\" in their names together with the history."));
}

/* Can a load go ahead without scd2_maintain_companions and scd2_ensure_companions? */
bool
scd2_companions_are_current(History *history)
{
	for (CompanionKind kind = 0; kind < lengthof(specs); kind++)
	{
		Oid companion = scd2_find_companion(history, kind);

		if (!OidIsValid(companion)
				? is_needed(history, kind)
				: specs[kind].mirrors && !scd2_mirror_is_current(history, companion))
			return false;
	}
	return scd2_marker_is_current(history);
}

/* Catches up with whatever DDL has done to the history.  Usually a few lookups. */
void
scd2_maintain_companions(History *history)
{
	RoleScope scope;

	scd2_gather_companions(history);
	for (CompanionKind kind = 0; kind < lengthof(specs); kind++)
	{
		Oid companion = scd2_find_companion(history, kind);

		if (!OidIsValid(companion))
			continue;
		if (!specs[kind].is_bare)
			ensure_replica_identity(companion);
		if (specs[kind].mirrors)
			scd2_sync_mirror(history, kind, companion);
	}

	scope = scd2_enter_keeper(history);
	scd2_write_marker(history);
	scd2_leave_role(scope);
}

void
scd2_drop_companion(const History *history, CompanionKind kind)
{
	Oid link = find_link(history, kind);
	RoleScope scope;
	Oid companion;

	if (!OidIsValid(link))
		return;
	companion = scd2_find_companion(history, kind);
	scope = scd2_enter_owner(link);
	scd2_execute("DROP TABLE %s", scd2_relation_sql(link));
	scd2_leave_role(scope);
	if (scd2_is_loose_companion(companion))
		scd2_execute("DROP TABLE %s", scd2_relation_sql(companion));
}
