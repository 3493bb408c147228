/*
 * staging_triggers.c
 *	  Creates and drops the triggers on staging tables, and their permits.
 *
 * catalog/attachments.c describes both.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

/* A trigger that a staging table or one of its partitions should have. */
typedef struct TriggerSpec
{
	char *name;
	const char *events;	 /* such as "AFTER INSERT" */
	const char *options; /* REFERENCING or FOR EACH ROW, or empty */
} TriggerSpec;

/* _scd2_permit(), the function of a permit.  Always fails: its table has no rows. */
SCD2_FUNCTION(scd2_permit, 0, 0)
{
	ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("function \"%s\" is not meant to be fired", PERMIT_FUNCTION),
			errhint("Call scd2_attach, which makes the triggers."));
}

/*
 * Drops a trigger without checking rights.  DROP TRIGGER would require the history's
 * owner to own the staging table too.
 */
static void
drop_trigger(Oid trigger)
{
	ObjectAddress object;

	ObjectAddressSet(object, TriggerRelationId, trigger);
	performDeletion(&object, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

/* Returns a name that none of "triggers" has, except those that write to this history. */
static char *
choose_name(List *triggers, const History *history, const char *stem, const char *label)
{
	for (int pass = 0;; pass++)
	{
		char *name = makeObjectName("scd2", stem,
									pass == 0 ? label : psprintf("%s%d", label, pass));
		bool is_taken = false;
		ListCell *cell;

		foreach(cell, triggers)
		{
			const TriggerRow *row = lfirst(cell);

			is_taken |= row->history != history->relid && strcmp(row->name, name) == 0;
		}
		if (!is_taken)
			return name;
	}
}

static List *
add_spec(List *list, const History *history, Oid table, const char *label,
		 const char *events, const char *options)
{
	TriggerSpec *wanted = palloc(sizeof(TriggerSpec));

	*wanted =
		(TriggerSpec){choose_name(scd2_triggers_on(table), history, history->name, label),
					  events, options};
	return lappend(list, wanted);
}

/*
 * Returns the TriggerSpecs for the staging table or one of its partitions.  Statement
 * triggers come one per event, as the server requires for transition tables.
 */
static List *
wanted_triggers(const History *history, const Attachment *attachment, Oid table)
{
	const char *writes =
		attachment->deletes ? "INSERT OR UPDATE OR DELETE" : "INSERT OR UPDATE";
	List *list = NIL;

	if (attachment->deletes)
		list = add_spec(list, history, table, "truncate", "BEFORE TRUNCATE", "");
	if (attachment->row_level)
	{
		list = add_spec(list, history, table, "begin", psprintf("BEFORE %s", writes), "");
		list = add_spec(list, history, table, "end", psprintf("AFTER %s", writes), "");

		/* The server copies this one to the partitions, future ones included. */
		if (table == attachment->staging)
			list = add_spec(list, history, table, "row", psprintf("AFTER %s", writes),
							"FOR EACH ROW");
		return list;
	}

	list = add_spec(list, history, table, "insert", "AFTER INSERT",
					"REFERENCING NEW TABLE new_rows");
	list =
		add_spec(list, history, table, "update", "AFTER UPDATE",
				 attachment->deletes ? "REFERENCING OLD TABLE old_rows NEW TABLE new_rows"
									 : "REFERENCING NEW TABLE new_rows");
	if (attachment->deletes)
		list = add_spec(list, history, table, "delete", "AFTER DELETE",
						"REFERENCING OLD TABLE old_rows");
	return list;
}

/*
 * Gives one table the triggers that it should have, and drops the history's others.
 * Existing ones are replaced, because dropping a trigger would block queries.
 */
static void
install_on(const History *history, const Attachment *attachment, Oid table)
{
	List *list = wanted_triggers(history, attachment, table);
	char *sql = scd2_relation_sql(table);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, list)
		names = lappend(names, ((TriggerSpec *) lfirst(cell))->name);
	foreach(cell, scd2_triggers_on(table))
	{
		const TriggerRow *row = lfirst(cell);

		if (row->history == history->relid && !row->is_clone &&
			!scd2_has_name(row->name, names))
			drop_trigger(row->oid);
	}

	foreach(cell, list)
	{
		const TriggerSpec *wanted = lfirst(cell);
		const char *name = quote_identifier(wanted->name);

		scd2_execute("CREATE OR REPLACE TRIGGER %s %s ON %s %s"
					 " WHEN (%s::pg_catalog.regclass IS NOT NULL) EXECUTE FUNCTION %s(%s)",
					 name, wanted->events, sql, wanted->options,
					 quote_literal_cstr(history->sql),
					 scd2_function_name(TRIGGER_FUNCTION),
					 table == attachment->staging ? "" : "'partition'");
		if (attachment->on_replicas)
			scd2_execute("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", sql, name);
	}
}

static void
grant_permit(const History *history, const Attachment *attachment)
{
	Oid holder = scd2_ensure_companion(history, COMPANION_PERMITS);
	Permit *permit = scd2_find_permit(history, attachment->staging);
	const char *name;

	if (permit != NULL && permit->deletes == attachment->deletes)
		return;
	if (permit != NULL)
		drop_trigger(permit->trigger);

	name = quote_identifier(choose_name(scd2_triggers_on(holder), history,
										get_rel_name(attachment->staging), "permit"));
	scd2_execute("CREATE CONSTRAINT TRIGGER %s AFTER DELETE ON %s FROM %s FOR EACH ROW EXECUTE FUNCTION %s(%s)",
				 name, scd2_relation_sql(holder), scd2_relation_sql(attachment->staging),
				 scd2_function_name(PERMIT_FUNCTION),
				 attachment->deletes ? "'deletes'" : "");
	scd2_execute("ALTER TABLE %s DISABLE TRIGGER %s", scd2_relation_sql(holder), name);
}

/*
 * Creates or replaces the triggers on a staging table and its partitions, except
 * foreign ones, and records the permit.  The caller has locked all of those tables.
 * The current role must own the history.
 */
void
scd2_install_triggers(const History *history, const Attachment *attachment)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(attachment->staging, NoLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_FOREIGN_TABLE)
			install_on(history, attachment, lfirst_oid(cell));
	}
	grant_permit(history, attachment);
	scd2_comment_permits(history);
}

/*
 * Gives PERMIT_COMMENT to the valid permits that lack it.  Checks no rights.  Does
 * nothing while another transaction is dropping a staging table, since a load must not
 * wait for that.
 */
void
scd2_comment_permits(const History *history)
{
	Oid holder = scd2_find_companion(history, COMPANION_PERMITS);
	bool is_lacking = false;
	ListCell *cell;

	foreach(cell, scd2_permits(history))
		is_lacking |= !((Permit *) lfirst(cell))->has_comment;
	if (!is_lacking || !ConditionalLockRelationOid(holder, ShareUpdateExclusiveLock))
		return;

	/* Look again, since one may have been dropped before the lock was taken. */
	foreach(cell, scd2_permits(history))
		CreateComments(((Permit *) lfirst(cell))->trigger, TriggerRelationId, 0,
					   PERMIT_COMMENT);
	CommandCounterIncrement();
}

/*
 * Drops the history's triggers and permit for a staging table and its partitions, or
 * for all tables if "staging" is InvalidOid.  Returns false if there were none.  Takes
 * AccessExclusiveLock on each table that loses a trigger.  Checks no rights, so the
 * caller must have checked that the user owns the history.
 */
bool
scd2_remove_triggers(const History *history, Oid staging)
{
	List *tables = OidIsValid(staging) ? find_all_inheritors(staging, NoLock, NULL) : NIL;
	bool found = false;
	ListCell *cell;

	/*
	 * If this is the last staging table, drop all of the history's triggers, including
	 * those left on partitions that have since been detached.
	 */
	if (list_length(scd2_permits(history)) == 1 &&
		scd2_find_permit(history, staging) != NULL)
		tables = NIL;

	foreach(cell, scd2_triggers_on(InvalidOid))
	{
		const TriggerRow *row = lfirst(cell);

		if (row->history == history->relid && !row->is_clone &&
			(tables == NIL || list_member_oid(tables, row->table)))
		{
			drop_trigger(row->oid);
			found = true;
		}
	}
	foreach(cell, scd2_permits(history))
	{
		const Permit *permit = lfirst(cell);

		if (tables == NIL || list_member_oid(tables, permit->staging))
		{
			drop_trigger(permit->trigger);
			found = true;
		}
	}
	return found;
}
