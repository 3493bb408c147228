/*
 * settings_trigger.c
 *	  Finds and reads the settings trigger, whose argument holds a table's settings.
 *
 * Stored there, they follow the table through renames, dumps and upgrades, need no
 * shared registry, and invalidate cached plans when they change.  ddl/store_settings.c
 * creates the trigger, and ddl/guard.c has what it does when it fires.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/history.h"

/*
 * Returns the name and argument of a relation's settings trigger, or NULLs if it has
 * none.  Takes and keeps AccessShareLock.
 */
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

/* Does the relation have a settings trigger?  Takes and keeps AccessShareLock. */
bool
scd2_has_settings(Oid relid)
{
	return scd2_stored_settings(relid).trigger != NULL;
}

/*
 * Parses a relation's stored settings into *settings, or returns false if it has none.
 * Invalid settings are an error.  Takes and keeps AccessShareLock.
 */
bool
scd2_read_settings(Oid relid, Settings *settings)
{
	StoredSettings stored = scd2_stored_settings(relid);

	if (stored.trigger == NULL)
		return false;
	*settings = scd2_settings_from_json(stored.json, get_rel_name(relid));
	return true;
}

/* Returns the JSON for the settings trigger's argument, naming the present owner. */
char *
scd2_settings_to_store(const History *history)
{
	Settings settings = history->settings;

	settings.owner = GetUserNameFromId(history->owner, false);
	if (settings.on_schema_change != SCHEMA_FOLLOW)
		settings.narrowed = settings.witnesses = NIL;
	return scd2_json_to_text(scd2_settings_to_json(&settings, true));
}

/* Does the settings trigger already hold what scd2_settings_to_store returns? */
bool
scd2_settings_are_stored(const History *history)
{
	StoredSettings stored = scd2_stored_settings(history->relid);

	return stored.trigger != NULL &&
		   strcmp(stored.json, scd2_settings_to_store(history)) == 0;
}

/* Returns all histories and guarded tables of the database, in OID order, not locked. */
List *
scd2_relations_with_settings(void)
{
	Oid function = scd2_trigger_function(SETTINGS_FUNCTION);
	List *relations = NIL;
	ListCell *cell;

	foreach(cell, scd2_triggers_on(InvalidOid))
	{
		const TriggerRow *row = lfirst(cell);

		if (row->function == function)
			relations = lappend_oid(relations, row->table);
	}
	list_sort(relations, list_oid_cmp);
	list_deduplicate_oid(relations);
	return relations;
}

/* As scd2_has_settings, but does not lock the relation.  False for InvalidOid. */
bool
scd2_has_settings_nolock(Oid relid)
{
	return OidIsValid(relid) && scd2_find_trigger(relid, SETTINGS_FUNCTION) != NULL;
}
