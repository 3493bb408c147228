/*
 * settings_trigger.c
 *	  Keeps a history's settings in the argument of a trigger.
 *
 * So stored, they follow the table through renames, dumps and upgrades, need no
 * shared registry, and invalidate cached plans when they change.  On an adopted
 * history, which is a view, the trigger also stops writes to the table behind it.
 * On a guarded table it is the guard.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/catalog.h"

/* Leaves the relation locked. */
StoredSettings
scd2_stored_settings(Oid relid)
{
	Oid function = scd2_trigger_function(SETTINGS_FUNCTION);
	Relation relation = relation_open(relid, AccessShareLock);
	TriggerDesc *triggers = relation->trigdesc;
	StoredSettings stored = {0};

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgfoid == function)
		{
			stored.trigger = pstrdup(trigger->tgname);
			stored.json = pstrdup(trigger->tgnargs == 1 ? trigger->tgargs[0] : "null");
			break;
		}
	}
	relation_close(relation, NoLock);
	return stored;
}

bool
scd2_has_settings(Oid relid)
{
	return scd2_stored_settings(relid).trigger != NULL;
}

/* False if the relation has none. */
bool
scd2_read_settings(Oid relid, Settings *settings)
{
	StoredSettings stored = scd2_stored_settings(relid);

	if (stored.trigger == NULL)
		return false;
	*settings = scd2_settings_from_json(stored.json, get_rel_name(relid));
	return true;
}

char *
scd2_settings_to_store(const History *history)
{
	Settings settings = history->settings;

	settings.owner = GetUserNameFromId(history->owner, false);
	return scd2_json_to_text(scd2_settings_to_json(&settings, true));
}

bool
scd2_settings_are_stored(const History *history)
{
	StoredSettings stored = scd2_stored_settings(history->relid);

	return stored.trigger != NULL &&
		   strcmp(stored.json, scd2_settings_to_store(history)) == 0;
}

/* Among one relation, or all for InvalidOid.  In OID order, and not locked. */
static List *
with_settings_among(Oid relid)
{
	Oid function = scd2_trigger_function(SETTINGS_FUNCTION);
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	List *relations = NIL;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, OidIsValid(relid), NULL,
							  OidIsValid(relid) ? 1 : 0, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		if (trigger->tgfoid == function)
			relations = lappend_oid(relations, trigger->tgrelid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	list_sort(relations, list_oid_cmp);
	list_deduplicate_oid(relations);
	return relations;
}

/* Every history in the database. */
List *
scd2_relations_with_settings(void)
{
	return with_settings_among(InvalidOid);
}

/* As scd2_has_settings, without a lock. */
bool
scd2_has_settings_nolock(Oid relid)
{
	return OidIsValid(relid) && with_settings_among(relid) != NIL;
}
