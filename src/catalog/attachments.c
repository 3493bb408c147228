/*
 * attachments.c
 *	  Finds the triggers and permits that attach a staging table to a history.
 *	  ddl/staging_triggers.c creates them.
 *
 * A trigger on the staging table names its history by a regclass constant in its WHEN
 * clause.  That follows renames and restores, and makes DROP ...  CASCADE on the
 * history drop the trigger too.
 *
 * Anyone can create such a trigger, so it may write to the history only if there is a
 * permit.  A permit is a constraint trigger on a companion of the history, declared
 * FROM the staging table, and so is dropped with either table.  That companion is used
 * for nothing else, because dropping the staging table locks it.
 *
 * The TRIGGER privilege is enough to create a trigger, so a permit is valid only if it is
 * disabled or has PERMIT_COMMENT, both of which take ownership.  It is given both, since
 * ENABLE TRIGGER ALL undoes the one, and a restore without comments the other.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/comment.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "catalog/history.h"

/*
 * Returns a TriggerRow for each trigger on a table, or in the database for InvalidOid.
 * Reads pg_trigger directly, and does not lock the table.
 */
List *
scd2_triggers_on(Oid table)
{
	Oid ours = scd2_trigger_function(TRIGGER_FUNCTION);
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL,
							  OidIsValid(table) ? 1 : 0, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
		TriggerRow *row = palloc(sizeof(TriggerRow));
		bool isnull;
		Datum condition = heap_getattr(tuple, Anum_pg_trigger_tgqual,
									   RelationGetDescr(catalog), &isnull);

		*row = (TriggerRow){.oid = form->oid,
							.table = form->tgrelid,
							.name = pstrdup(NameStr(form->tgname)),
							.function = form->tgfoid,
							.from = form->tgconstrrelid,
							.has_argument = form->tgnargs > 0,
							.is_clone = OidIsValid(form->tgparentid),
							.is_disabled = form->tgenabled == TRIGGER_DISABLED ||
										   form->tgenabled == TRIGGER_FIRES_ON_REPLICA};
		if (form->tgfoid == ours && !isnull)
			row->history = scd2_named_table(TextDatumGetCString(condition));
		rows = lappend(rows, row);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

/* Returns a table's trigger that calls this function of scd2's, or NULL.  Takes no lock. */
const TriggerRow *
scd2_find_trigger(Oid table, const char *function)
{
	Oid wanted = scd2_trigger_function(function);
	ListCell *cell;

	foreach(cell, scd2_triggers_on(table))
	{
		if (((TriggerRow *) lfirst(cell))->function == wanted)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns the history's valid permits, as a list of Permit.  Locks no staging table. */
List *
scd2_permits(const History *history)
{
	Oid holder = scd2_find_companion(history, COMPANION_PERMITS);
	Oid function = scd2_trigger_function(PERMIT_FUNCTION);
	List *permits = NIL;
	ListCell *cell;

	if (!OidIsValid(holder))
		return NIL;
	foreach(cell, scd2_triggers_on(holder))
	{
		const TriggerRow *row = lfirst(cell);
		bool has_comment =
			scd2_same_text(GetComment(row->oid, TriggerRelationId, 0), PERMIT_COMMENT);
		Permit *permit;

		if (row->function != function || !OidIsValid(row->from) ||
			!(row->is_disabled || has_comment))
			continue;
		permit = palloc(sizeof(Permit));
		*permit = (Permit){row->from, row->has_argument, row->oid, has_comment};
		permits = lappend(permits, permit);
	}
	return permits;
}

/* Returns the history's valid permit for a staging table, or NULL if there is none. */
Permit *
scd2_find_permit(const History *history, Oid staging)
{
	ListCell *cell;

	foreach(cell, scd2_permits(history))
	{
		if (((Permit *) lfirst(cell))->staging == staging)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns the tables that have both a permit and triggers, in OID order, not locked. */
List *
scd2_staging_tables(const History *history)
{
	List *tables = NIL;
	ListCell *permit;
	ListCell *cell;

	foreach(permit, scd2_permits(history))
	{
		foreach(cell, scd2_triggers_on(((Permit *) lfirst(permit))->staging))
		{
			const TriggerRow *row = lfirst(cell);

			if (row->history == history->relid)
				tables = list_append_unique_oid(tables, row->table);
		}
	}
	list_sort(tables, list_oid_cmp);
	return tables;
}
