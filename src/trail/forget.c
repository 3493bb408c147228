/*
 * forget.c
 *	  Lets erasures, redactions and purges reach a trail.
 *
 * A trace belongs to the entity of its version, and scd2_rekey may have changed that
 * one's key since.  So traces are found by their versions' ids, and only those of
 * removals by the key.
 *
 * Each function does nothing unless the history has a trail.  It acts as that table's
 * owner, and needs an SPI connection and the writers' lock.
 */
#include "postgres.h"

#include "trail/trail.h"

/*
 * Runs a statement that ends with FROM or USING on the traces "h" of the entities in the
 * registered rows "keys".  OFFSET 0 keeps the subqueries from being pulled up.
 */
static void
change_traces(const History *history, Oid trail, const char *statement, const char *keys)
{
	char *table = scd2_relation_sql(trail);
	char *same_key = scd2_same_key_sql(history, "v", "r");
	SavedRole saved = scd2_enter_owner(trail);

	(void) scd2_execute_lookup(
		NULL,
		psprintf("%s %s r, LATERAL (SELECT _version_id FROM %s v WHERE %s UNION ALL"
				 " SELECT _scd2_version_id FROM %s v WHERE %s AND _scd2_kind = '%c' OFFSET 0) v (id),"
				 " LATERAL (SELECT ctid FROM %s WHERE " HAS_FORMER_ROW
				 " AND _scd2_version_id = v.id OFFSET 0) t (tid) WHERE h.ctid = t.tid",
				 statement, keys, history->sql, same_key, table, same_key, TRACE_REMOVED,
				 table));
	scd2_leave_role(saved);
}

/*
 * Deletes the former rows of the entities in "keys", which must still have their
 * versions.
 */
void
scd2_erase_traces(const History *history, const char *keys)
{
	Oid trail = scd2_find_companion(history, COMPANION_TRAIL);

	if (OidIsValid(trail))
		change_traces(history, trail,
					  psprintf("DELETE FROM %s h USING", scd2_relation_sql(trail)), keys);
}

/* Makes these columns null in those entities' former rows, and any generated from them. */
void
scd2_redact_traces(const History *history, const char *keys, List *names)
{
	Oid trail = scd2_find_companion(history, COMPANION_TRAIL);

	if (OidIsValid(trail))
		change_traces(history, trail,
					  psprintf("UPDATE %s h SET %s FROM", scd2_relation_sql(trail),
							   scd2_null_assignments(
								   list_concat_copy(names,
													scd2_generated_from(history->relid,
																		names)))),
					  keys);
}

/*
 * Deletes the traces of the versions that a purge has just removed or blanked.  A version
 * that an earlier load removed goes too if it had ended by the cut-off, if it was removed
 * by then, or if its entity was deleted by then.
 */
void
scd2_purge_traces(const History *history, TimestampTz cutoff)
{
	Oid trail = scd2_find_companion(history, COMPANION_TRAIL);
	char *before = scd2_instant_sql(cutoff);
	char *is_blanked = psprintf("v._deleted AND v._available_from <= %s", before);
	SavedRole saved;
	char *table;

	if (!OidIsValid(trail))
		return;
	table = scd2_relation_sql(trail);
	saved = scd2_enter_owner(trail);
	scd2_execute(
		"DELETE FROM %s h WHERE " HAS_FORMER_ROW
		" AND NOT EXISTS (SELECT FROM %s v WHERE v._version_id = h._scd2_version_id AND NOT (%s))"
		" AND NOT EXISTS (SELECT FROM %s r WHERE r._scd2_kind = '%c'"
		" AND r._scd2_version_id = h._scd2_version_id AND least(r._scd2_until, r._scd2_written_at) > %s"
		" AND NOT EXISTS (SELECT FROM %s v WHERE %s AND v._available_until IS NULL AND %s))",
		table, history->sql, is_blanked, table, TRACE_REMOVED, before, history->sql,
		scd2_same_key_sql(history, "v", "r"), is_blanked);

	/* Delete a TRACE_ADDED, which holds no values, once all its versions are gone. */
	scd2_execute(
		"DELETE FROM %s h WHERE _scd2_kind = '%c'"
		" AND NOT EXISTS (SELECT FROM %s v WHERE v._version_id"
		" BETWEEN h._scd2_version_id AND h._scd2_last_id OFFSET 0)"
		" AND NOT EXISTS (SELECT FROM %s v WHERE v._version_id = ANY (h._scd2_closed) OFFSET 0)"
		" AND NOT EXISTS (SELECT FROM %s r WHERE r._scd2_kind = '%c' AND r._scd2_version_id"
		" = ANY (h._scd2_closed || ARRAY(SELECT generate_series(h._scd2_version_id, h._scd2_last_id))) OFFSET 0)",
		table, TRACE_ADDED, history->sql, history->sql, table, TRACE_REMOVED);
	scd2_leave_role(saved);
}
