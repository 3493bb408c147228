/*
 * store_settings.c
 *	  Creates, replaces and drops the trigger that holds a table's settings.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "ddl/ddl.h"

#define SETTINGS_TRIGGER "scd2_settings"

static const char *
firing_events(const History *history)
{
	if (scd2_refuses_writes(&history->settings))
		return "BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE";
	if (history->settings.kind != KIND_HISTORY)
		return "BEFORE UPDATE OR DELETE OR TRUNCATE";
	return scd2_is_adopted(history) ? "INSTEAD OF INSERT OR UPDATE OR DELETE"
									: "AFTER TRUNCATE";
}

/*
 * Creates or replaces the settings trigger, and records the present owner, also in
 * history->settings.  That takes ShareRowExclusiveLock, and rights that the DDL role
 * has.  Does nothing, and so needs neither, if the stored settings are the same.
 */
void
scd2_store_settings(History *history)
{
	StoredSettings stored = scd2_stored_settings(history->relid);
	int level;

	if (scd2_settings_are_stored(history))
		return;
	level = scd2_pin_ddl();

	/* Replace the trigger, because dropping it would block queries on the table. */
	scd2_execute("CREATE OR REPLACE TRIGGER %s %s ON %s%s EXECUTE FUNCTION %s(%s)",
				 quote_identifier(stored.trigger ? stored.trigger : SETTINGS_TRIGGER),
				 firing_events(history), history->sql,
				 scd2_is_adopted(history) ? " FOR EACH ROW" : "",
				 scd2_function_name(SETTINGS_FUNCTION),
				 quote_literal_cstr(scd2_settings_to_store(history)));
	scd2_unpin(level);
	history->settings.owner = GetUserNameFromId(history->owner, false);
}

/* Drops the relation's settings triggers, if any, under AccessExclusiveLock. */
void
scd2_drop_settings(Oid relid)
{
	int level = scd2_pin_ddl();
	StoredSettings stored;

	while ((stored = scd2_stored_settings(relid)).trigger != NULL)
		scd2_execute("DROP TRIGGER %s ON %s", quote_identifier(stored.trigger),
					 scd2_relation_sql(relid));
	scd2_unpin(level);
}
