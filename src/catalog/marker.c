/*
 * marker.c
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
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/histories.h"

#define MARKER_FUNCTION "_scd2_marker"
#define MARKER_TRIGGER "scd2_settings"

PG_FUNCTION_INFO_V1(scd2_marker);

typedef struct Marker
{
	char *trigger; /* NULL if there is none */
	char *json;
} Marker;

/* TRUNCATE starts a history afresh, so nothing may bring back bits of the old one. */
Datum
scd2_marker(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	History *history;

	if (CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_INSTEAD(trigger->tg_event))
		scd2_refuse_adopted(RelationGetRelationName(trigger->tg_relation));
	if (CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_BEFORE(trigger->tg_event) &&
		TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event))
	{
		scd2_guard(trigger);
		return PointerGetDatum(NULL);
	}
	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired by TRUNCATE", MARKER_FUNCTION));

	scd2_connect();
	history = scd2_describe_history(RelationGetRelid(trigger->tg_relation));
	(void) scd2_clear_companion(history, COMPANION_REJECTS, "true");
	(void) scd2_clear_companion(history, COMPANION_EVENTS, "true");
	scd2_forget_state(history);
	scd2_disconnect();
	return PointerGetDatum(NULL);
}

/* Leaves the relation locked. */
static Marker
find_marker(Oid relid)
{
	Oid function = scd2_trigger_function(MARKER_FUNCTION);
	Relation relation = relation_open(relid, AccessShareLock);
	TriggerDesc *triggers = relation->trigdesc;
	Marker marker = {0};

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgfoid == function)
		{
			marker.trigger = pstrdup(trigger->tgname);
			marker.json = pstrdup(trigger->tgnargs == 1 ? trigger->tgargs[0] : "null");
			break;
		}
	}
	relation_close(relation, NoLock);
	return marker;
}

bool
scd2_is_marked(Oid relid)
{
	return find_marker(relid).trigger != NULL;
}

/* False if the relation has none. */
bool
scd2_read_marker(Oid relid, Settings *settings)
{
	Marker marker = find_marker(relid);

	if (marker.trigger == NULL)
		return false;
	*settings = scd2_settings_from_json(marker.json, get_rel_name(relid));
	return true;
}

static char *
wanted_json(const History *history)
{
	Settings settings = history->settings;

	settings.owner = GetUserNameFromId(history->owner, false);
	return scd2_json_to_text(scd2_settings_to_json(&settings, true));
}

bool
scd2_marker_is_current(const History *history)
{
	Marker marker = find_marker(history->relid);

	return marker.trigger != NULL && strcmp(marker.json, wanted_json(history)) == 0;
}

static const char *
firing_events(const History *history)
{
	if (scd2_kind(&history->settings) != KIND_HISTORY)
		return "BEFORE UPDATE OR DELETE OR TRUNCATE";
	return scd2_is_adopted(history) ? "INSTEAD OF INSERT OR UPDATE OR DELETE"
									: "AFTER TRUNCATE";
}

/* Does nothing, and so takes no further lock, if nothing has changed. */
void
scd2_write_marker(History *history)
{
	Marker marker = find_marker(history->relid);
	int level;

	if (scd2_marker_is_current(history))
		return;
	level = scd2_pin_citus();

	/* Replacing a trigger, unlike dropping one, does not make readers wait. */
	scd2_execute("CREATE OR REPLACE TRIGGER %s %s ON %s%s EXECUTE FUNCTION %s(%s)",
				 quote_identifier(marker.trigger ? marker.trigger : MARKER_TRIGGER),
				 firing_events(history), history->sql,
				 scd2_is_adopted(history) ? " FOR EACH ROW" : "",
				 scd2_function_name(MARKER_FUNCTION),
				 quote_literal_cstr(wanted_json(history)));
	scd2_unpin(level);
	history->settings.owner = GetUserNameFromId(history->owner, false);
}

void
scd2_drop_marker(Oid relid)
{
	int level = scd2_pin_citus();
	Marker marker;

	while ((marker = find_marker(relid)).trigger != NULL)
		scd2_execute("DROP TRIGGER %s ON %s", quote_identifier(marker.trigger),
					 scd2_relation_sql(relid));
	scd2_unpin(level);
}

/* Among one relation, or all for InvalidOid.  In OID order, and not locked. */
static List *
marked_among(Oid relid)
{
	Oid function = scd2_trigger_function(MARKER_FUNCTION);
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
scd2_marked_relations(void)
{
	return marked_among(InvalidOid);
}

/* As scd2_is_marked, without a lock. */
bool
scd2_looks_marked(Oid relid)
{
	return OidIsValid(relid) && marked_among(relid) != NIL;
}
