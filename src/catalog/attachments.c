/*
 * attachments.c
 *	  The triggers that tie a staging table to a history.
 *
 * A trigger on the staging table names its history by a regclass constant in its
 * WHEN clause.  That follows renames and restores, and makes DROP ... CASCADE on
 * the history take the trigger along.
 *
 * Anyone can write such a trigger, so it counts only with a permit: a constraint
 * trigger, declared FROM the staging table, on a companion of the history.  That
 * goes with either table.  Dropping the staging table locks the companion, so it is
 * one that nothing else uses.  A permit is valid once it is disabled, which no grant
 * allows, but only ownership.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/histories.h"

#define PERMIT_FUNCTION "_scd2_permit"

PG_FUNCTION_INFO_V1(scd2_permit);

/* What is needed of a row of pg_trigger. */
typedef struct TriggerRow
{
	Oid oid;
	Oid table;
	char *name;
	Oid function;
	Oid from;	 /* a constraint trigger's other table */
	Oid history; /* that its WHEN clause names */
	bool has_argument;
	bool is_clone;
	bool is_disabled;
} TriggerRow;

/* One that a table should have. */
typedef struct Wanted
{
	char *name;
	const char *events;
	const char *options;
} Wanted;

Datum
scd2_permit(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("function \"%s\" is not meant to be fired", PERMIT_FUNCTION),
			errhint("Call scd2_attach, which makes the triggers."));
}

/* From a stored WHEN or CHECK clause, which may be NULL.  Invalid if it names none. */
Oid
scd2_named_table(const char *condition)
{
	NullTest *test = condition != NULL ? stringToNode(condition) : NULL;

	if (test == NULL || !IsA(test, NullTest) || !IsA(test->arg, Const) ||
		((Const *) test->arg)->consttype != REGCLASSOID)
		return InvalidOid;
	return DatumGetObjectId(((Const *) test->arg)->constvalue);
}

/* Those of one table, or of all for InvalidOid.  No table is locked. */
static List *
triggers_on(Oid table)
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
							.is_disabled = form->tgenabled == TRIGGER_DISABLED};
		if (form->tgfoid == ours && !isnull)
			row->history = scd2_named_table(TextDatumGetCString(condition));
		rows = lappend(rows, row);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

List *
scd2_permits(const History *history)
{
	Oid holder = scd2_find_companion(history, COMPANION_PERMITS);
	Oid function = scd2_trigger_function(PERMIT_FUNCTION);
	List *permits = NIL;
	ListCell *cell;

	if (!OidIsValid(holder))
		return NIL;
	foreach(cell, triggers_on(holder))
	{
		const TriggerRow *row = lfirst(cell);
		Permit *permit;

		if (row->function != function || !OidIsValid(row->from) || !row->is_disabled)
			continue;
		permit = palloc(sizeof(Permit));
		*permit = (Permit){row->from, row->has_argument, row->oid};
		permits = lappend(permits, permit);
	}
	return permits;
}

/* NULL if there is none. */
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

/* The tables that have both a permit and triggers, in OID order. */
List *
scd2_staging_tables(const History *history)
{
	List *tables = NIL;
	ListCell *permit;
	ListCell *cell;

	foreach(permit, scd2_permits(history))
	{
		foreach(cell, triggers_on(((Permit *) lfirst(permit))->staging))
		{
			const TriggerRow *row = lfirst(cell);

			if (row->history == history->relid)
				tables = list_append_unique_oid(tables, row->table);
		}
	}
	list_sort(tables, list_oid_cmp);
	return tables;
}

/* Not by statement, which would take ownership of the staging table too. */
static void
drop_trigger(Oid trigger)
{
	ObjectAddress object;

	ObjectAddressSet(object, TriggerRelationId, trigger);
	performDeletion(&object, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

/* A name that none of the triggers has, bar those that write to this history. */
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
want(List *list, const History *history, Oid table, const char *label, const char *events,
	 const char *options)
{
	Wanted *wanted = palloc(sizeof(Wanted));

	*wanted = (Wanted){choose_name(triggers_on(table), history, history->name, label),
					   events, options};
	return lappend(list, wanted);
}

/* A transition table takes a trigger for each event. */
static List *
wanted_triggers(const History *history, const Attachment *attachment, Oid table)
{
	const char *writes =
		attachment->deletes ? "INSERT OR UPDATE OR DELETE" : "INSERT OR UPDATE";
	List *list = NIL;

	if (attachment->deletes)
		list = want(list, history, table, "truncate", "BEFORE TRUNCATE", "");
	if (attachment->row_level)
	{
		list = want(list, history, table, "begin", psprintf("BEFORE %s", writes), "");
		list = want(list, history, table, "end", psprintf("AFTER %s", writes), "");

		/* The server copies this one to the partitions, future ones included. */
		if (table == attachment->staging)
			list = want(list, history, table, "row", psprintf("AFTER %s", writes),
						"FOR EACH ROW");
		return list;
	}

	list = want(list, history, table, "insert", "AFTER INSERT",
				"REFERENCING NEW TABLE new_rows");
	list = want(list, history, table, "update", "AFTER UPDATE",
				attachment->deletes ? "REFERENCING OLD TABLE old_rows NEW TABLE new_rows"
									: "REFERENCING NEW TABLE new_rows");
	if (attachment->deletes)
		list = want(list, history, table, "delete", "AFTER DELETE",
					"REFERENCING OLD TABLE old_rows");
	return list;
}

/* Replacing a trigger, unlike dropping one, does not make readers wait. */
static void
install_on(const History *history, const Attachment *attachment, Oid table)
{
	List *list = wanted_triggers(history, attachment, table);
	char *sql = scd2_relation_sql(table);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, list)
		names = lappend(names, ((Wanted *) lfirst(cell))->name);
	foreach(cell, triggers_on(table))
	{
		const TriggerRow *row = lfirst(cell);

		if (row->history == history->relid && !row->is_clone &&
			scd2_exact_name(row->name, names) == NAME_UNKNOWN)
			drop_trigger(row->oid);
	}

	foreach(cell, list)
	{
		const Wanted *wanted = lfirst(cell);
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

	name = quote_identifier(choose_name(triggers_on(holder), history,
										get_rel_name(attachment->staging), "permit"));
	scd2_execute("CREATE CONSTRAINT TRIGGER %s AFTER DELETE ON %s FROM %s FOR EACH ROW EXECUTE FUNCTION %s(%s)",
				 name, scd2_relation_sql(holder), scd2_relation_sql(attachment->staging),
				 scd2_function_name(PERMIT_FUNCTION),
				 attachment->deletes ? "'deletes'" : "");
	scd2_execute("ALTER TABLE %s DISABLE TRIGGER %s", scd2_relation_sql(holder), name);
}

/* The staging table and its partitions are locked. */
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
}

/* Of one staging table, or of all for InvalidOid.  False if there were none. */
bool
scd2_remove_triggers(const History *history, Oid staging)
{
	List *tables = OidIsValid(staging) ? find_all_inheritors(staging, NoLock, NULL) : NIL;
	bool found = false;
	ListCell *cell;

	/* With the last attachment go the triggers that detached partitions took along. */
	if (list_length(scd2_permits(history)) == 1 &&
		scd2_find_permit(history, staging) != NULL)
		tables = NIL;

	foreach(cell, triggers_on(InvalidOid))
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
