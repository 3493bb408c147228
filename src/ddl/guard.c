/*
 * guard.c
 *	  What the settings trigger does when it fires.
 *
 * On a guarded table it refuses UPDATE, DELETE and TRUNCATE, except scd2's own.  That
 * only prevents mistakes: the owner can always drop or disable the trigger.  On an
 * adopted history it refuses all writes.  On any other history it clears the companions
 * after TRUNCATE.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/rel.h"

#include "ddl/ddl.h"

/* The table for which scd2 is about to run a statement of its own. */
static Oid unguarded = InvalidOid;

/*
 * Raises the error for an UPDATE, DELETE or TRUNCATE of a guarded table, unless
 * scd2_execute_unguarded runs the statement.  Needs no SPI connection.
 */
void
scd2_guard(const TriggerData *trigger)
{
	static const char *const cures[] =
		{[KIND_HISTORY] = "Call scd2_track to mend its trigger.",
		 [KIND_ACCUMULATE] = "Pass corrected rows to scd2_accumulate.",
		 [KIND_CAPTURE] = "Redo a day with scd2_capture and replace => true.",
		 [KIND_LEDGER] = "Book a correction with scd2_adjust."};
	Oid relid = RelationGetRelid(trigger->tg_relation);
	History *table;

	/* Allow one statement only, and not those of the triggers that it fires. */
	if (relid == unguarded)
	{
		unguarded = InvalidOid;
		return;
	}

	table = scd2_describe_tracked(relid);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s %s \"%s\", which scd2 guards",
				   TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)	? "update"
				   : TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "delete from"
																: "truncate",
				   scd2_noun(table), table->name),
			errhint("%s To edit it by hand, lift the guard with scd2_untrack.",
					cures[table->settings.kind]),
			scd2_errcolumn(table, NULL));
}

/*
 * Runs one UPDATE or DELETE that the guard of "relid" lets through, as scd2_execute
 * does, and returns its number of rows.
 */
uint64
scd2_execute_unguarded(Oid relid, const char *sql)
{
	uint64 count;

	unguarded = relid;
	PG_TRY();
	{
		count = scd2_execute("%s", sql);
	}
	PG_FINALLY();
	{
		unguarded = InvalidOid;
	}
	PG_END_TRY();
	return count;
}

/*
 * _scd2_marker(), the function of the settings trigger; see the head of this file.
 *
 * After a history's TRUNCATE it deletes the remembered events and rejects, and clears
 * the watermark and latest "at", so that no later load brings back parts of the old
 * contents.  For that it opens its own SPI connection, and relies on TRUNCATE's lock.
 */
SCD2_FUNCTION(scd2_marker, 0, 0)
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
				errmsg("function \"%s\" must be fired by TRUNCATE", SETTINGS_FUNCTION));

	scd2_connect();
	history = scd2_describe_history(RelationGetRelid(trigger->tg_relation));
	foreach_companion(kind)
	{
		if (scd2_companions[kind].has_entities)
			(void) scd2_clear_companion(history, kind, "true");
	}
	scd2_forget_state(history);
	scd2_disconnect();
	return PointerGetDatum(NULL);
}
