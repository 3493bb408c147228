/*
 * reshape_trail.c
 *	  Keeps an audit trail true when a change of shape gives versions other values.
 *
 * Each function does nothing unless the history is audited.  The caller holds
 * AccessExclusiveLock on it.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * After ALTER TABLE has added columns with a default or an expression: traces the
 * versions that got a value, as they were without those columns.
 */
void
scd2_trace_new_columns(Oid relid, List *names)
{
	History *history;
	Oid trail;

	if (names == NIL || scd2_find_audited(relid, NULL) != relid)
		return;
	history = scd2_describe_history(relid);
	scd2_resolve_settings(history);
	if (!OidIsValid(trail = scd2_find_companion(history, COMPANION_TRAIL)))
		return;
	scd2_sync_companion_columns(history, COMPANION_TRAIL, trail);
	(void) scd2_trace_reshaping(history,
								psprintf("num_nonnulls(%s) > 0", scd2_name_list(names)),
								names, "add_column");
}

/* Traces the versions whose nulls a change of key is about to fill. */
void
scd2_trace_filling(const KeyChange *change)
{
	ColumnSet filled = {0};

	foreach_column(c, change->history->key)
	{
		if (change->fill[c] != NULL)
			scd2_add_member(&filled, c);
	}
	if (filled.count > 0)
		(void) scd2_trace_reshaping(change->history,
									psprintf("num_nulls(%s) > 0",
											 scd2_column_list(change->history, filled,
															  "")),
									NIL, "rekey");
}

/* Gives the removed versions that lack a key column their entity's value, or else fill's. */
static void
fill_removed(const KeyChange *change, const char *trail, int c)
{
	const History *history = change->history;
	const char *name = quote_identifier(history->columns[c].name);
	char *lacks_value =
		psprintf("_scd2_kind = '%c' AND num_nulls(%s) = 1", TRACE_REMOVED, name);

	scd2_execute("UPDATE %s h SET %s = coalesce((SELECT v.%s FROM %s v"
				 " WHERE %s AND v._available_until IS NULL LIMIT 1), %s) WHERE %s",
				 trail, name, name, history->sql,
				 scd2_same_key_sql(change->former, "h", "v"),
				 change->fill[c] != NULL ? change->fill[c] : "NULL", lacks_value);
	if (scd2_execute("SELECT FROM %s WHERE %s LIMIT 1", trail, lacks_value) > 0)
		scd2_refuse_key(history, ERRCODE_NOT_NULL_VIOLATION,
						psprintf("Some removed versions in its audit trail have a null in column \"%s\".",
								 history->columns[c].name),
						"Give them a value with fill.");
}

/*
 * Gives the removed versions the new key too, since an erasure can find them by nothing
 * else.  One with a value of its own keeps that: it may be outdated, but it may as well
 * tell of another entity.  Runs as the current role.
 */
void
scd2_rekey_trail(const KeyChange *change, Oid trail)
{
	const History *history = change->history;
	char *table = scd2_relation_sql(trail);

	foreach_column(c, history->key)
		fill_removed(change, table, c);

	if (scd2_execute("SELECT FROM %s h JOIN %s v ON %s AND v._available_until IS NULL"
					 " WHERE h._scd2_kind = '%c' AND NOT (%s) LIMIT 1",
					 table, history->sql, scd2_same_key_sql(change->former, "h", "v"),
					 TRACE_REMOVED, scd2_same_key_sql(history, "h", "v")) > 0)
		ereport(WARNING,
				errmsg("history \"%s\": under the new key, some removed versions in its audit trail belong to other entities than before",
					   history->name),
				errdetail("An erasure or a redaction finds them only by the values that they had in (%s).",
						  scd2_name_list(history->settings.key)),
				errhint("scd2_revisions lists them, with the action 'removed'."));
}

/*
 * After a fold: gives each former row its value under the new name, or else under the
 * old. A version that has come out with just that value is not revised, and loses the
 * trace that the fold gave it at "traced_at".
 */
void
scd2_fold_trail(const Fold *fold, TimestampTz traced_at)
{
	Oid trail = scd2_find_companion(fold->history, COMPANION_TRAIL);
	const char *old = quote_identifier(fold->old->name);
	SavedRole saved;

	if (!OidIsValid(trail))
		return;
	saved = scd2_enter_owner(trail);
	scd2_execute("UPDATE %s h SET %s = %s WHERE num_nulls(h.%s) = 0",
				 scd2_relation_sql(trail), old, fold->value,
				 quote_identifier(fold->new->name));
	scd2_execute("DELETE FROM %s h USING %s v WHERE h._scd2_written_at = %s"
				 " AND h._scd2_version_id = v._version_id AND %s(h.%s, v.%s::%s)",
				 scd2_relation_sql(trail), fold->history->sql,
				 scd2_instant_sql(traced_at), fold->same, old, old,
				 scd2_type_sql(fold->old->base_type, -1));
	scd2_leave_role(saved);
}
