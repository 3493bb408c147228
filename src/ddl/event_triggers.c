/*
 * event_triggers.c
 *	  The event triggers that apply a history's ALTER TABLE, GRANT and REVOKE to its
 *	  companions and settings, and changes of views to the published views above them.
 *
 * They make users' DDL fail only where it would part an entity from its events, or where
 * a published view would bypass row security.  What else cannot be done now is left to
 * the next write.  For a table without a settings trigger they take no lock, except to
 * find and update the published views that read it.
 *
 * They also hand each statement to protect_ddl.c.  Sharing one function with release 1.0
 * lets that release's library run under the event triggers that later ones have added.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "ddl/publishing.h"

/* The statement's last command of this type, or NULL. */
static const AlterTableCmd *
find_command(const Node *statement, AlterTableType type)
{
	const AlterTableCmd *found = NULL;
	ListCell *cell;

	foreach(cell, IsA(statement, AlterTableStmt)
					  ? ((const AlterTableStmt *) statement)->cmds
					  : NIL)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == type)
			found = lfirst(cell);
	}
	return found;
}

static bool
has_command(const Node *statement, AlterTableType type)
{
	return find_command(statement, type) != NULL;
}

static bool
can_store_settings(const History *history)
{
	Oid ddl_role = scd2_ddl_role(history);

	return scd2_can_reach(history->relid, ddl_role) &&
		   pg_class_aclcheck(history->relid, ddl_role, ACL_TRIGGER) == ACLCHECK_OK &&
		   object_aclcheck(NamespaceRelationId, scd2_schema(), ddl_role, ACL_USAGE) ==
			   ACLCHECK_OK;
}

/* Can this history's companions be updated now?  It may be NULL. */
static bool
can_align(const History *history)
{
	return history != NULL && scd2_companion_tables(history) != NIL &&
		   (scd2_settings_are_stored(history) || can_store_settings(history));
}

/*
 * Updates a history's companions, and stores the settings again, since those must name
 * the companions' owner.
 */
static void
align(History *history)
{
	SavedRole saved;

	if (!can_align(history))
		return;
	scd2_gather_companions(history);
	saved = scd2_enter_ddl_role(history);
	scd2_store_settings(history);
	scd2_leave_role(saved);
}

static void
update_copies(void *history)
{
	scd2_resolve_settings(history);
	scd2_maintain_companions(history);
}

/*
 * Brings the companions' copies in line with a history's columns, unless that cannot be
 * done now, as when the settings name a column that is gone.  The history may be NULL.
 */
static void
align_columns(History *history)
{
	if (can_align(history) && history->settings.kind == KIND_HISTORY &&
		scd2_has_named_columns(history))
		(void) scd2_catch(update_copies, history);
}

/* Does the table have settings, and does the current role own it? */
static bool
is_ours_to_alter(Oid relid)
{
	return scd2_has_settings_nolock(relid) &&
		   object_ownercheck(RelationRelationId, relid, GetUserId());
}

/*
 * Describes a history whose settings cannot be read, as far as its index tells.  Its
 * companions are still there for when the settings are mended.
 */
static History *
describe_unsound(Oid relid)
{
	History *history = scd2_describe_table(relid);
	List *keys = scd2_unique_open_keys(relid);

	history->settings.key = keys != NIL ? linitial(keys) : NIL;
	return history;
}

/*
 * Applies changes of type to a history's companions.  It does so even if they cannot
 * be aligned now, since no later write would know the expressions.
 */
static void
convert_copies(Oid relid, const AlterTableStmt *statement)
{
	History *history;
	ListCell *cell;

	LockRelationOid(relid, AccessExclusiveLock);
	history = scd2_describe_if_sound(relid);
	if (history == NULL && !scd2_has_settings_nolock(relid))
		return;
	if (history == NULL)
		history = describe_unsound(relid);
	else if (history->settings.kind != KIND_HISTORY)
		return;
	else
		align_columns(history);
	foreach(cell, statement->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AlterColumnType)
			scd2_convert_copies(history, lfirst(cell));
	}
}

/*
 * Converts the copies of the statement's table, and of histories that inherit from it.
 */
static void
before_types_change(const AlterTableStmt *statement)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	ListCell *cell;

	if (!OidIsValid(relid))
		return;
	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
	{
		if (is_ours_to_alter(lfirst_oid(cell)) &&
			get_rel_relkind(lfirst_oid(cell)) != RELKIND_VIEW)
			convert_copies(lfirst_oid(cell), statement);
	}
}

/*
 * Records the present owner in the settings trigger before ALTER TABLE changes it.
 * REASSIGN OWNED, a role's rename and a restore without owners all leave the wrong name
 * there, and afterwards the companions could not be found.
 *
 * The current views will be altered too.  They are locked before the table, which is
 * the order in which a query on a view locks them.
 */
static void
before_owner_changes(const AlterTableStmt *statement)
{
	const AlterTableCmd *change = find_command((const Node *) statement, AT_ChangeOwner);
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);

	if (get_rel_relkind(relid) == RELKIND_VIEW &&
		object_ownercheck(RelationRelationId, relid, GetUserId()))
		scd2_hand_over_published(relid, get_rolespec_oid(change->newowner, false));
	if (!is_ours_to_alter(relid))
		return;
	scd2_lock_current_views(relid);
	LockRelationOid(relid, AccessExclusiveLock);
	align(scd2_describe_if_sound(relid));
}

static bool
affects_companions(const Node *statement)
{
	return IsA(statement, AlterObjectSchemaStmt) ||
		   has_command(statement, AT_ChangeOwner) ||
		   has_command(statement, AT_SetLogged) ||
		   has_command(statement, AT_EnableRowSecurity) ||
		   has_command(statement, AT_DisableRowSecurity);
}

static bool
affects_own_columns(const Node *statement)
{
	return (IsA(statement, RenameStmt) &&
			((const RenameStmt *) statement)->renameType == OBJECT_COLUMN) ||
		   has_command(statement, AT_AddColumn) ||
		   has_command(statement, AT_DropColumn) ||
		   has_command(statement, AT_ColumnDefault);
}

/* The relations that the statement has just created or altered. */
static List *
altered_relations(void)
{
	return scd2_read_oids(
		"SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass");
}

static void
after_alter(const Node *statement)
{
	ListCell *cell;

	foreach(cell, altered_relations())
	{
		History *history = scd2_has_settings_nolock(lfirst_oid(cell))
							   ? scd2_describe_if_sound(lfirst_oid(cell))
							   : NULL;
		bool has_changed = history != NULL && affects_own_columns(statement) &&
						   scd2_update_own_columns(history, statement);

		if (has_changed || affects_companions(statement))
			align(history);
		if (has_command(statement, AT_EnableRowSecurity) ||
			has_command(statement, AT_ChangeOwner))
			scd2_check_row_security(lfirst_oid(cell));
		if (history != NULL && has_command(statement, AT_AddColumn))
			scd2_trace_new_columns(history->relid,
								   scd2_filled_new_columns(history->relid));

		/*
		 * Remove a dropped column's values from the companions now, not at the next
		 * write.
		 */
		if (has_command(statement, AT_DropColumn))
			align_columns(history);
	}
}

/*
 * Returns the tables whose companions a GRANT or REVOKE may affect.  A GRANT on a named
 * table is skipped unless the table is remote: it exposes no companion, and passing it
 * on would collide with the grants of a parallel restore.
 */
static List *
granted_tables(const GrantStmt *grant)
{
	List *schemas = NIL;
	List *tables = NIL;
	ListCell *cell;

	if (grant->objtype != OBJECT_TABLE)
		return NIL;
	foreach(cell, grant->objects)
	{
		if (grant->targtype == ACL_TARGET_ALL_IN_SCHEMA)
			schemas = lappend_oid(schemas, LookupNamespaceNoError(strVal(lfirst(cell))));
		else if (!grant->is_grant ||
				 scd2_is_remote(RangeVarGetRelid(lfirst(cell), NoLock, true)))
			tables = lappend_oid(tables, RangeVarGetRelid(lfirst(cell), NoLock, true));
	}
	foreach(cell, schemas != NIL ? scd2_relations_with_settings() : NIL)
	{
		if (list_member_oid(schemas, get_rel_namespace(lfirst_oid(cell))))
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	return tables;
}

/*
 * Updates the grants on a history's companions.  It does not read the settings, because
 * that would lock the history, which GRANT does not.
 */
static void
after_grant(Oid relid)
{
	History history = {.relid = relid, .owner = scd2_owner_of(relid)};
	ListCell *cell;

	foreach(cell, scd2_has_settings_nolock(relid) ? scd2_companion_tables(&history) : NIL)
	{
		if (scd2_can_reach(lfirst_oid(cell), scd2_ddl_role(&history)))
			scd2_align_grants(&history, lfirst_oid(cell), false);
	}
}

/*
 * _scd2_follow_ddl(), the function of all the event triggers.  Opens its own SPI
 * connection.  Its name has nothing to do with on_schema_change 'follow'.
 */
SCD2_FUNCTION(scd2_follow_ddl, 0, 0)
{
	const EventTriggerData *trigger = (EventTriggerData *) fcinfo->context;
	const Node *statement;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired by an event trigger",
					   "_scd2_follow_ddl"));
	statement = trigger->parsetree;
	if (trigger->tag == CMDTAG_ALTER_VIEW && !has_command(statement, AT_ChangeOwner))
		PG_RETURN_NULL();

	scd2_connect();
	if (!scd2_has_pass())
		scd2_protect_ddl(trigger);
	if (strcmp(trigger->event, "ddl_command_start") == 0)
	{
		if (has_command(statement, AT_ChangeOwner))
			before_owner_changes((const AlterTableStmt *) statement);

		/* A load's own statement has the pass, and the load converts the copies. */
		if (has_command(statement, AT_AlterColumnType) && !scd2_has_pass())
			before_types_change((const AlterTableStmt *) statement);
	}
	else if (IsA(statement, ViewStmt))
	{
		foreach(cell, ((const ViewStmt *) statement)->replace ? altered_relations() : NIL)
			scd2_refresh_published_views(lfirst_oid(cell));
	}
	else if (IsA(statement, GrantStmt))
	{
		foreach(cell, granted_tables((const GrantStmt *) statement))
			after_grant(lfirst_oid(cell));
	}
	else if (strcmp(trigger->event, "ddl_command_end") == 0 &&
			 (affects_companions(statement) || affects_own_columns(statement)))
		after_alter(statement);
	scd2_disconnect();
	PG_RETURN_NULL();
}
