/*
 * protection.c
 *	  Tells whether a table is protected or audited, and words the refusal.
 *
 * A settings trigger fires before INSERT only under the settings "protect" and "audit".
 * That can be seen without a lock and without parsing settings, and dropping the trigger
 * lifts all protection at once.  A search of its argument's text tells the two apart.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "catalog/history.h"

/* Why a table refuses writes by hand.  These are bits. */
#define FOR_PROTECT 1
#define FOR_AUDIT 2

/* Do these settings refuse all writes by hand? */
bool
scd2_refuses_writes(const Settings *settings)
{
	return settings->protect || settings->audit;
}

/* Is this the tgtype of the settings trigger of such a table? */
bool
scd2_is_protecting(int16 trigger_type)
{
	return TRIGGER_TYPE_MATCHES(trigger_type, TRIGGER_TYPE_STATEMENT, TRIGGER_TYPE_BEFORE,
								TRIGGER_TYPE_INSERT);
}

/*
 * Returns the FOR_ bits of a protecting settings trigger, given its arguments.  A text
 * search is safe, since quotes within a JSON string are escaped.
 */
static int
reasons_in(Datum arguments)
{
	bytea *bytes = DatumGetByteaPP(arguments);
	char *json = pnstrdup(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));

	if (strstr(json, "\"audit\": \"true\"") == NULL)
		return FOR_PROTECT;
	return strstr(json, "\"protect\": \"true\"") == NULL ? FOR_AUDIT
														 : FOR_AUDIT | FOR_PROTECT;
}

static int
reasons_of(Oid relid, Oid function, Snapshot snapshot)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	int reasons = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, snapshot, 1, &key);
	while (reasons == 0 && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);
		bool isnull;

		if (trigger->tgfoid == function && scd2_is_protecting(trigger->tgtype))
			reasons = reasons_in(heap_getattr(tuple, Anum_pg_trigger_tgargs,
											  RelationGetDescr(catalog), &isnull));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return reasons;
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

static Oid
find_above(Oid relid, int reasons, Snapshot snapshot)
{
	Oid function = scd2_trigger_function(SETTINGS_FUNCTION);
	List *tables = OidIsValid(relid) ? list_make1_oid(relid) : NIL;

	/* The list grows as it is walked. */
	for (int i = 0; i < list_length(tables); i++)
	{
		if (reasons_of(list_nth_oid(tables, i), function, snapshot) & reasons)
			return list_nth_oid(tables, i);
		tables = add_tables_above(tables, list_nth_oid(tables, i), snapshot);
	}
	return InvalidOid;
}

/*
 * Returns the protected table that this table is, or of which it is a partition, a child,
 * a companion or a link; else InvalidOid.  Takes no lock on either.  It reads the
 * catalogs as "snapshot" shows them, or for NULL as they are now.
 */
Oid
scd2_find_protected(Oid relid, Snapshot snapshot)
{
	return find_above(relid, FOR_PROTECT, snapshot);
}

/* The same for an audited history. */
Oid
scd2_find_audited(Oid relid, Snapshot snapshot)
{
	return find_above(relid, FOR_AUDIT, snapshot);
}

/* The same for a table that is now either. */
Oid
scd2_find_refusing(Oid relid)
{
	return find_above(relid, FOR_PROTECT | FOR_AUDIT, NULL);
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

/* As scd2_refuse_protected, for what would make an audit trail untrue. */
void
scd2_refuse_audited(const char *action, const char *part, const char *table,
					const char *advice)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			part != NULL
				? errmsg("cannot %s \"%s\", which belongs to audited history \"%s\"",
						 action, part, table)
				: errmsg("cannot %s audited history \"%s\"", action, table),
			errhint("%s%sCalling scd2_configure with '{\"audit\": false}' allows this, but deletes the audit trail.",
					advice != NULL ? advice : "", advice != NULL ? " " : ""),
			err_generic_string(PG_DIAG_TABLE_NAME, table));
}
