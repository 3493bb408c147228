/*
 * alignment.c
 *	  Gives the companions their history's owner, schema, logging and row security.
 *
 * Otherwise they would be dropped with the old schema or role.  event_triggers.c calls
 * this as soon as the history is altered.  Event triggers can be turned off, so each
 * write calls it too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/publishing.h"

/*
 * Gives a companion, link or current view to the history's owner.  If it has another
 * owner, takes AccessExclusiveLock on it.  Checks no rights, unless the relation is or
 * reads a remote table, which must be altered by a statement.
 */
void
scd2_align_owner(const History *history, Oid relid)
{
	if (scd2_owner_of(relid) == history->owner)
		return;
	if (scd2_reads_remote(relid))
		scd2_execute("ALTER TABLE %s OWNER TO %s", scd2_relation_sql(relid),
					 quote_identifier(GetUserNameFromId(history->owner, false)));
	else
		ATExecChangeOwner(relid, history->owner, true, AccessExclusiveLock);
	CommandCounterIncrement();
}

static bool
is_taken(const char *name, Oid schema)
{
	return OidIsValid(get_relname_relid(name, schema)) ||
		   SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name),
								 ObjectIdGetDatum(schema));
}

/*
 * Renames a companion or index if its name is taken in the schema to which it will
 * move.  That is safe, since nothing finds them by name.
 */
static void
rename_if_taken(Oid relid, Oid schema)
{
	char *name = get_rel_name(relid);

	if (!is_taken(name, schema))
		return;
	for (int pass = 1; is_taken(name, schema) || is_taken(name, get_rel_namespace(relid));
		 pass++)
		name = makeObjectName(get_rel_name(relid), NULL, psprintf("%d", pass));
	RenameRelationInternal(relid, name, true, get_rel_relkind(relid) == RELKIND_INDEX);
	CommandCounterIncrement();
}

static void
align_schema(const History *history, Oid relid)
{
	Oid schema = get_rel_namespace(history->relid);
	Relation table;
	ListCell *cell;

	if (get_rel_namespace(relid) == schema)
		return;
	if (scd2_is_remote(relid))
	{
		scd2_execute("ALTER TABLE %s SET SCHEMA %s", scd2_relation_sql(relid),
					 quote_identifier(get_namespace_name(schema)));
		return;
	}
	table = table_open(relid, AccessExclusiveLock);
	foreach(cell, lappend_oid(RelationGetIndexList(table), relid))
		rename_if_taken(lfirst_oid(cell), schema);
	AlterTableNamespaceInternal(table, get_rel_namespace(relid), schema,
								new_object_addresses());
	table_close(table, NoLock);
	CommandCounterIncrement();
}

/* Makes a logged history's companion logged, so that a crash cannot empty it alone. */
static void
align_logging(const History *history, Oid relid)
{
	if (get_rel_persistence(relid) == RELPERSISTENCE_UNLOGGED &&
		get_rel_persistence(history->relid) == RELPERSISTENCE_PERMANENT)
		scd2_execute_as(scd2_ddl_role(history), "ALTER TABLE %s SET LOGGED",
						scd2_relation_sql(relid));
}

/*
 * Enables or disables row security as on the history.  The companion gets no policy, so
 * only roles that are exempt from row security can read it.
 */
static void
align_row_security(const History *history, Oid relid)
{
	bool is_wanted = scd2_has_row_security(history->relid, false);

	if (scd2_has_row_security(relid, false) != is_wanted)
		scd2_execute_as(scd2_ddl_role(history), "ALTER TABLE %s %s ROW LEVEL SECURITY",
						scd2_relation_sql(relid), is_wanted ? "ENABLE" : "DISABLE");
}

/*
 * Records that a detached companion is dropped with its history, unless pg_depend says
 * so already.  No DDL can state this dependency, so a restore loses it.
 */
static void
align_drop(const History *history, Oid relid)
{
	if (scd2_read_catalogs(
			"SELECT FROM pg_depend WHERE (classid, objid, refclassid, refobjid) = (%u, %u, %u, %u)",
			RelationRelationId, relid, RelationRelationId, history->relid) == 0)
		recordDependencyOn(&(ObjectAddress){RelationRelationId, relid},
						   &(ObjectAddress){RelationRelationId, history->relid},
						   DEPENDENCY_AUTO);
}

/*
 * Gives one companion or link the history's owner, schema, logging, row security and
 * grants; see scd2_align_grants for is_new.  The last three are set as the DDL role,
 * and are skipped if that lacks USAGE on the schema.  Takes AccessExclusiveLock on it
 * only if more than its grants must change.
 */
void
scd2_align_companion(const History *history, Oid relid, bool is_new)
{
	if (scd2_is_detached_companion(relid))
		align_drop(history, relid);
	scd2_align_owner(history, relid);
	align_schema(history, relid);
	if (!scd2_can_reach(relid, scd2_ddl_role(history)))
		return;
	align_logging(history, relid);
	align_row_security(history, relid);
	scd2_align_grants(history, relid, is_new);
}

/*
 * Calls scd2_align_companion for all companions and links, and gives the former owner's
 * current and published views to the present owner.  The caller must store the settings
 * next, so that they record the present owner.
 */
void
scd2_gather_companions(const History *history)
{
	Oid former_owner = scd2_recorded_owner(history);
	ListCell *cell;

	if (OidIsValid(former_owner) && former_owner != history->owner)
	{
		foreach(cell, scd2_current_views(history->relid, former_owner))
		{
			if (scd2_owner_of(lfirst_oid(cell)) == former_owner)
				scd2_align_owner(history, lfirst_oid(cell));
		}
		foreach(cell, scd2_published_views(history->relid, former_owner))
		{
			Oid view = ((PublishedView *) lfirst(cell))->relid;

			if (scd2_owner_of(view) == former_owner)
				scd2_align_owner(history, view);
		}
	}
	foreach(cell, scd2_companion_tables(history))
		scd2_align_companion(history, lfirst_oid(cell), false);
}
