/*
 * protection.c
 *	  Tells whether a table is protected, and words the refusal.
 *
 * A table is protected if its settings trigger fires before INSERT, as it does only under
 * the setting "protect".  That can be seen without a lock and without parsing settings,
 * and dropping the trigger lifts all protection at once.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"

#include "catalog/history.h"

/* Is this the tgtype of a protected table's settings trigger? */
bool
scd2_is_protecting(int16 trigger_type)
{
	return TRIGGER_TYPE_MATCHES(trigger_type, TRIGGER_TYPE_STATEMENT, TRIGGER_TYPE_BEFORE,
								TRIGGER_TYPE_INSERT);
}

static bool
is_protected(Oid relid, Oid function, Snapshot snapshot)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, snapshot, 1, &key);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		found = trigger->tgfoid == function && scd2_is_protecting(trigger->tgtype);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/*
 * Adds to a list the tables on which a whole table depends.  Those are its parents and,
 * for a link or a detached companion, its history.
 */
static List *
add_tables_above(List *tables, Oid relid, Snapshot snapshot)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, DependDependerIndexId, true, snapshot, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend above = (Form_pg_depend) GETSTRUCT(tuple);

		if (above->objsubid == 0 && above->refclassid == RelationRelationId &&
			above->refobjsubid == 0)
			tables = list_append_unique_oid(tables, above->refobjid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tables;
}

/*
 * Returns the protected table that this table is, or of which it is a partition, a child,
 * a companion or a link; else InvalidOid.  Takes no lock on either.  It reads the
 * catalogs as "snapshot" shows them, or for NULL as they are now.
 */
Oid
scd2_find_protected(Oid relid, Snapshot snapshot)
{
	Oid function = scd2_trigger_function(SETTINGS_FUNCTION);
	List *tables = OidIsValid(relid) ? list_make1_oid(relid) : NIL;

	/* The list grows as it is walked. */
	for (int i = 0; i < list_length(tables); i++)
	{
		if (is_protected(list_nth_oid(tables, i), function, snapshot))
			return list_nth_oid(tables, i);
		tables = add_tables_above(tables, list_nth_oid(tables, i), snapshot);
	}
	return InvalidOid;
}

/*
 * Raises the error for what protection forbids.  "action" completes "cannot", and is
 * followed by the name of the protected table.  "part" is the name of the partition or
 * companion that the action is aimed at, if it is.  "advice" is a sentence, or NULL.
 */
void
scd2_refuse_protected(const char *action, const char *part, const char *table,
					  const char *advice)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			part != NULL
				? errmsg("cannot %s \"%s\", which belongs to protected table \"%s\"",
						 action, part, table)
				: errmsg("cannot %s protected table \"%s\"", action, table),
			errhint("%s%sIf you mean to do this, first call scd2_configure with '{\"protect\": false}'.",
					advice != NULL ? advice : "", advice != NULL ? " " : ""),
			err_generic_string(PG_DIAG_TABLE_NAME, table));
}
