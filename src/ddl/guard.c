/*
 * guard.c
 *	  What the settings trigger and those of protect_triggers.c do when they fire.
 *
 * On a protected or audited table they refuse all writes, and on any other guarded table
 * UPDATE, DELETE and TRUNCATE, unless the statement has the pass (common/pass.c).  That
 * only prevents mistakes: the owner can always drop or disable a trigger.  On an adopted
 * history the settings trigger refuses all writes.  On any other history it clears the
 * companions after TRUNCATE.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "ddl/ddl.h"

/* What to do in place of a write by hand. */
static const char *const cures[] =
	{[KIND_HISTORY] = "Use scd2_merge, scd2_correct or scd2_erase.",
	 [KIND_ACCUMULATE] = "Pass corrected rows to scd2_accumulate.",
	 [KIND_CAPTURE] = "Redo a day with scd2_capture and replace => true.",
	 [KIND_LEDGER] = "Book a correction with scd2_adjust."};

static bool
is_before_statement(FunctionCallInfo fcinfo)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	return CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_BEFORE(trigger->tg_event) &&
		   TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event);
}

static const char *
action_of(const TriggerData *trigger)
{
	return TRIGGER_FIRED_BY_INSERT(trigger->tg_event)	? "insert into"
		   : TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? "update"
		   : TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ? "delete from"
														: "truncate";
}

/*
 * Is this a client's COPY into a table that has no pages?  A data-only restore fills a
 * table in that way, and there is nothing to lose.
 */
static bool
is_restore(const TriggerData *trigger)
{
	return TRIGGER_FIRED_BY_INSERT(trigger->tg_event) && ActivePortal != NULL &&
		   ActivePortal->commandTag == CMDTAG_COPY &&
		   DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) == 1 &&
		   trigger->tg_relation->rd_rel->relkind == RELKIND_RELATION &&
		   RelationGetNumberOfBlocks(trigger->tg_relation) == 0;
}

/*
 * Is the table audited, with a trail that a restore has not just made?  A COPY is then
 * refused even into an empty table, since it would leave no trace.
 */
static bool
has_live_trail(Oid table)
{
	const History *history;
	Oid trail;

	if (scd2_find_audited(table, NULL) != table)
		return false;
	history = scd2_describe_tracked(table);
	trail = scd2_find_companion(history, COMPANION_TRAIL);
	return OidIsValid(trail) && !scd2_was_restored(history, trail);
}

/* Refuses a write to the protected or audited "table", or to its partition or companion. */
static void
refuse_protected_write(const TriggerData *trigger, Oid table)
{
	const char *part = RelationGetRelid(trigger->tg_relation) != table
						   ? RelationGetRelationName(trigger->tg_relation)
						   : NULL;
	const History *history;

	if (is_restore(trigger) && !has_live_trail(table))
		return;
	history = scd2_describe_tracked(table);
	(history->settings.audit && !history->settings.protect
		 ? scd2_refuse_audited
		 : scd2_refuse_protected)(action_of(trigger), part, history->name,
								  cures[history->settings.kind]);
}

static void
refuse_guarded_write(const TriggerData *trigger)
{
	const History *table = scd2_describe_tracked(RelationGetRelid(trigger->tg_relation));

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s %s \"%s\", which scd2 guards", action_of(trigger),
				   scd2_noun(table), table->name),
			errhint("%s To edit it by hand, lift the guard with scd2_untrack.",
					table->settings.kind == KIND_HISTORY
						? "Call scd2_track to mend its trigger."
						: cures[table->settings.kind]),
			scd2_errcolumn(table, NULL));
}

static void
guard(const TriggerData *trigger)
{
	if (scd2_has_pass())
		return;
	if (scd2_is_protecting(trigger->tg_trigger->tgtype))
		refuse_protected_write(trigger, RelationGetRelid(trigger->tg_relation));
	else
		refuse_guarded_write(trigger);
}

/*
 * _scd2_protect(), the function of a partition's or companion's trigger.  It does nothing
 * unless the table above is still protected or audited, so a trigger that is left over
 * does no harm.
 */
SCD2_FUNCTION(scd2_protect, 0, 0)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	Oid table;

	if (!is_before_statement(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired before a statement",
					   PROTECT_FUNCTION));
	table = scd2_has_pass() ? InvalidOid
							: scd2_find_refusing(RelationGetRelid(trigger->tg_relation));
	if (OidIsValid(table))
		refuse_protected_write(trigger, table);
	return PointerGetDatum(NULL);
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
	if (is_before_statement(fcinfo))
	{
		guard(trigger);
		return PointerGetDatum(NULL);
	}
	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired by TRUNCATE", SETTINGS_FUNCTION));

	scd2_connect();
	history = scd2_describe_history(RelationGetRelid(trigger->tg_relation));
	foreach_companion(kind)
	{
		if (scd2_companions[kind].has_entities && kind != COMPANION_SUPPRESSIONS)
			(void) scd2_clear_companion(history, kind, "true");
	}
	scd2_forget_state(history);
	scd2_disconnect();
	return PointerGetDatum(NULL);
}
