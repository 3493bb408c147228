/*
 * companions.c
 *	  Defines and finds the companions, the tables that scd2 keeps beside a history.
 *
 * A companion must be found from its history, and be dropped with it, also after
 * renames and after a restore.  The only dependency of a whole table on another that
 * DDL can state is a regclass constant in a partition key.  So each companion is the
 * only partition of a "link" table, whose partition key names the history.
 *
 * A remote companion is "detached": it is no partition, and a check constraint on its
 * link names it.  The link stays on the coordinator.  Otherwise the dependency would be
 * copied to the other nodes, and the companion's parts there would be dropped whenever
 * a node's metadata is renewed.
 *
 * Anyone can create a table with such a partition key, so a link counts only if it
 * belongs to the history's owner, or to the previous owner, whom the settings record.
 * Companions are read and written inside scd2_enter_owner.  ddl/create_companions.c
 * creates them, and ddl/alignment.c keeps their owner and schema the same as the
 * history's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/history.h"

static bool
always(const Settings *settings)
{
	return true;
}

static bool
in_event_time(const Settings *settings)
{
	return settings->effective_column != NULL;
}

static bool
if_rows_are_set_aside(const Settings *settings)
{
	return settings->on_invalid == INVALID_REJECT || settings->on_late == LATE_REJECT ||
		   (settings->on_late == LATE_RESTATE && settings->events_purged_before != NULL);
}

static bool
if_audited(const Settings *settings)
{
	return settings->audit;
}

#define LIST_COLUMNS                                                                              \
	"bigint NOT NULL, _scd2_kind \"char\" NOT NULL, _scd2_at timestamptz NOT NULL, " NULLS_COLUMN \
	" text[]"

/* A new companion is a new entry here.  The columns are a stored format. */
const CompanionSpec scd2_companions[COMPANION_KINDS] =
	{[COMPANION_RUNS] =
		 {"scd2_runs", "run_id",
		  "bigint NOT NULL, kind text NOT NULL, at timestamptz NOT NULL, source_rows bigint,"
		  " inserted bigint, changed bigint, deleted bigint, revived bigint, restated bigint,"
		  " unchanged bigint, rejected bigint, role text, start timestamptz, duration interval,"
		  " notices text[], latest_at timestamptz NOT NULL, watermark_column text,"
		  " watermark text, watermark_type regtype",
		  .unique = "run_id", .is_needed = always},
	 [COMPANION_EVENTS] = {"scd2_events", "_scd2_kind",
						   "\"char\" NOT NULL, _scd2_at timestamptz NOT NULL",
						   .has_entities = true, .contents = "remembered events",
						   .is_needed = in_event_time},
	 [COMPANION_REJECTS] =
		 {"scd2_rejects", "_scd2_digest",
		  "bytea NOT NULL, _scd2_kind \"char\" NOT NULL, _scd2_at timestamptz,"
		  " _scd2_run_id bigint NOT NULL, _scd2_arrival bigint NOT NULL, _scd2_reason text NOT NULL,"
		  " _scd2_key jsonb NOT NULL, _scd2_row jsonb NOT NULL",
		  .unique = "_scd2_digest", .has_entities = true, .contents = "rejects",
		  .is_needed = if_rows_are_set_aside},
	 [COMPANION_CORRECTIONS] =
		 {"scd2_corrections", CORRECTED_COLUMN,
		  "text NOT NULL, _scd2_kind \"char\" NOT NULL, _scd2_at timestamptz NOT NULL,"
		  " _scd2_until timestamptz, _scd2_recorded_at timestamptz",
		  .has_entities = true, .contents = "corrections"},
	 [COMPANION_REDACTIONS] = {"scd2_redactions", "_scd2_redaction", LIST_COLUMNS,
							   .unique = "_scd2_redaction", .has_entities = true,
							   .contents = "redactions", .is_list = true},
	 [COMPANION_SUPPRESSIONS] = {"scd2_suppressions", "_scd2_suppression", LIST_COLUMNS,
								 .unique = "_scd2_suppression", .has_entities = true,
								 .contents = "suppressions", .is_list = true},
	 [COMPANION_TRAIL] =
		 {"scd2_trail", "_scd2_written_at",
		  "timestamptz NOT NULL, _scd2_kind \"char\" NOT NULL, _scd2_version_id bigint NOT NULL,"
		  " _scd2_role text, _scd2_run_id bigint, _scd2_reason text, _scd2_last_id bigint,"
		  " _scd2_closed bigint[], _scd2_at timestamptz, _scd2_until timestamptz,"
		  " _scd2_deleted boolean, _scd2_recorded_at timestamptz",
		  .has_entities = true, .contents = "former versions", .is_needed = if_audited},
	 [COMPANION_PERMITS] = {"scd2_permits", "_scd2_permit", "int", .is_bare = true},
	 [COMPANION_MONTHS] =
		 {"scd2_months", "month",
		  "date NOT NULL, closed_at timestamptz NOT NULL, closed_by text,"
		  " frozen_rows bigint NOT NULL, adjustments bigint NOT NULL, closed_with text[] NOT NULL",
		  .unique = "month"},
	 [COMPANION_MAILBOX] = {"scd2_shards", "_scd2_message", "jsonb"}};

/*
 * Returns the partitioned tables that depend on a relation and have this kind's first
 * column, whoever owns them.
 */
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
			get_attnum(link->objid, scd2_companions[kind].first_column) == 1)
			links = lappend_oid(links, link->objid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return links;
}

/* Returns the history's owner when its settings were stored; InvalidOid if unknown. */
Oid
scd2_recorded_owner(const History *history)
{
	return history->settings.owner ? get_role_oid(history->settings.owner, true)
								   : InvalidOid;
}

/*
 * Returns the link of a kind of companion, not locked, or InvalidOid.  A link of the
 * present owner is preferred to one of the recorded owner.
 */
Oid
scd2_find_link(const History *history, CompanionKind kind)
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

/* Returns the detached companion that a link's check names, if both have one owner. */
static Oid
detached_companion(Oid link)
{
	Relation table = table_open(link, AccessShareLock);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	Oid companion = constraints != NULL && constraints->num_check > 0
						? scd2_named_table(constraints->check[0].ccbin)
						: InvalidOid;

	table_close(table, AccessShareLock);
	return scd2_is_detached_companion(companion) &&
				   scd2_owner_of(companion) == scd2_owner_of(link)
			   ? companion
			   : InvalidOid;
}

/*
 * Returns the table that holds a companion's rows, not locked, or InvalidOid if there
 * is none.  Run statements on it inside scd2_enter_owner.
 */
Oid
scd2_find_companion(const History *history, CompanionKind kind)
{
	Oid link;

	if (history->given != NULL)
		return history->given->companions[kind];

	link = scd2_find_link(history, kind);
	if (!OidIsValid(link) || scd2_companions[kind].is_bare)
		return link;
	return OidIsValid(get_default_partition_oid(link)) ? get_default_partition_oid(link)
													   : detached_companion(link);
}

/*
 * Does the table look like a detached companion, or like one node's part of one?  It
 * does if it is no partition and its first column's name has RESERVED_PREFIX.
 */
bool
scd2_is_detached_companion(Oid relid)
{
	char *first = get_attname(relid, 1, true);

	return first != NULL &&
		   strncmp(first, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) == 0 &&
		   get_rel_relkind(relid) == RELKIND_RELATION && !get_rel_relispartition(relid);
}

/* Returns the OIDs of the history's existing companions and of their links. */
List *
scd2_companion_tables(const History *history)
{
	List *tables = NIL;

	foreach_companion(kind)
	{
		tables = list_append_unique_oid(tables, scd2_find_link(history, kind));
		tables = list_append_unique_oid(tables, scd2_find_companion(history, kind));
	}
	return list_delete_oid(tables, InvalidOid);
}

/* Returns the OIDs of the history's existing companions that have entities. */
List *
scd2_entity_companions(const History *history)
{
	List *tables = NIL;

	foreach_companion(kind)
	{
		Oid companion = scd2_find_companion(history, kind);

		if (scd2_companions[kind].has_entities && OidIsValid(companion))
			tables = lappend_oid(tables, companion);
	}
	return tables;
}

/*
 * Returns the role that runs scd2's statements on a table: its owner.  A companion's
 * owner is the history's, unless that has just changed.
 *
 * For a detached companion it is the current role, because one transaction cannot reach
 * remote tables as several roles.  Such a companion has the history's grants instead.
 */
Oid
scd2_owner_role(Oid relid)
{
	return scd2_is_detached_companion(relid) ? GetUserId() : scd2_owner_of(relid);
}

/* Acts as scd2_owner_role, until scd2_leave_role. */
SavedRole
scd2_enter_owner(Oid relid)
{
	return scd2_enter_role(scd2_owner_role(relid));
}

/*
 * Does a companion have a row?  Reads inside scd2_enter_owner; needs an SPI connection.
 */
bool
scd2_companion_has_rows(Oid companion)
{
	return scd2_execute_as(scd2_owner_role(companion), "SELECT FROM %s LIMIT 1",
						   scd2_relation_sql(companion)) > 0;
}

/*
 * Deletes a companion's rows that meet an SQL condition on the alias "h", and returns
 * their number; 0 if there is no such companion.  Runs inside scd2_enter_owner, and
 * needs an SPI connection.
 */
uint64
scd2_clear_companion(const History *history, CompanionKind kind, const char *condition)
{
	Oid companion = scd2_find_companion(history, kind);

	if (!OidIsValid(companion))
		return 0;
	return scd2_execute_as(scd2_owner_role(companion), "DELETE FROM %s h WHERE %s",
						   scd2_relation_sql(companion), condition);
}

/* Do the history's settings call for this companion? */
bool
scd2_needs_companion(const History *history, CompanionKind kind)
{
	return scd2_companions[kind].is_needed != NULL &&
		   scd2_companions[kind].is_needed(&history->settings);
}

/*
 * Warns if the history has no run log, as after a restore without its companions, or has
 * versions in event time but no events table.  Needs an SPI connection.
 */
void
scd2_warn_of_lost_state(const History *history)
{
	const char *detail = NULL;

	if (!OidIsValid(scd2_find_companion(history, COMPANION_RUNS)))
		detail =
			"Its versions are whole, but its runs, watermark, rejects and remembered events start afresh.";
	else if (scd2_needs_companion(history, COMPANION_EVENTS) &&
			 !OidIsValid(scd2_find_companion(history, COMPANION_EVENTS)) &&
			 scd2_has_rows(history->sql))
		detail =
			"Its versions are whole, but its remembered events start afresh, so a late row may be taken for the newest.";
	if (detail != NULL)
		ereport(WARNING,
				errmsg("the companion tables of history \"%s\" are gone", history->name),
				errdetail("%s", detail),
				errhint(
					"Keep the tables with \"_scd2_\" in their names together with the history."));
}
