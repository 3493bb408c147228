/*
 * purges.c
 *	  A purge's keys and rejects, and the errors of the repairs that it prevents.
 *
 * The batch has only keys.  decide/purge.c says what goes of each of those entities.
 */
#include "postgres.h"

#include "load/run/run.h"

/*
 * A condition for a reject "h" that is older than the cut-off and than all of its
 * entity's remaining versions.  One without a time goes by the last load that brought it.
 */
static char *
is_purged_reject(const History *history, TimestampTz cutoff)
{
	char *before = scd2_instant_sql(cutoff);

	return psprintf("coalesce(h._scd2_at < %s, h._scd2_arrival < " INT64_FORMAT ")"
					" AND NOT EXISTS (SELECT FROM %s v WHERE %s"
					" AND v._available_from <= h._scd2_at"
					" AND coalesce(v._available_until, 'infinity') > %s)",
					before, cutoff, history->sql, scd2_same_key_sql(history, "v", "h"),
					before);
}

/* Returns how many rejects it deletes, or in a dry run would. */
static int64
purge_rejects(const LoadTarget *target, const LoadSpec *spec)
{
	char *condition = is_purged_reject(target->history, spec->window_end);
	SavedRole saved;
	int64 count;

	if (!spec->dry_run || !OidIsValid(target->rejects))
		return (int64) scd2_clear_companion(target->history, COMPANION_REJECTS,
											condition);

	saved = scd2_enter_owner(target->rejects);
	scd2_execute("SELECT count(*) FROM %s h WHERE %s", scd2_relation_sql(target->rejects),
				 condition);
	count = scd2_result_int64(0);
	scd2_leave_role(saved);
	return count;
}

/*
 * Puts the key of each entity that may have something to purge into the batch, and
 * deletes the rejects that go.
 */
void
scd2_feed_purge(Pipeline *pipeline)
{
	char *before = scd2_instant_sql(pipeline->spec->window_end);

	if (pipeline->spec->kind == LOAD_PURGE_EVENTS)
	{
		scd2_feed_keys(pipeline, NULL, psprintf("h._scd2_at < %s", before));
		return;
	}
	scd2_feed_keys(pipeline,
				   psprintf("h._available_until <= %s OR h._deleted AND h._available_from <= %s",
							before, before),
				   NULL);
	scd2_feed_corrected(pipeline, psprintf("h._scd2_until <= %s", before));
	pipeline->tally->result.purged_rejects =
		purge_rejects(pipeline->target, pipeline->spec);
}

/* Raises the error for ACTION_LACK_VERSIONS or ACTION_LACK_EVENTS. */
void
scd2_refuse_repair(const Pipeline *pipeline, const Action *action)
{
	const History *history = pipeline->target->history;
	char *key = scd2_describe_key(history, action->old->values, action->old->nulls);

	if (action->kind == ACTION_LACK_EVENTS)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot replace this window of history \"%s\", whose events before %s are purged",
					   history->name, scd2_instant_text(history->cutoffs.events)),
				errdetail("It changes the state of key %s at its end, and the events that came next are no longer known.",
						  key),
				errhint("Let the window last until that cut-off, or longer."),
				scd2_errcolumn(history, NULL));
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("cannot repair history \"%s\" without its versions before %s, which are purged",
			   history->name, scd2_instant_text(history->cutoffs.versions)),
		errdetail("The version of key %s from %s would give way to values that are no longer known.",
				  key, scd2_instant_text(action->old->at)),
		errhint(
			"Start after that version does, or give a window a row at its start. To remove the entity, call scd2_erase."),
		scd2_errcolumn(history, NULL));
}
