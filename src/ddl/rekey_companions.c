/*
 * rekey_companions.c
 *	  Gives the companions' rows their values in a history's new key.
 *
 * The versions have theirs already.  Statements run as the companion's owner.  In their
 * SQL, "h" is the event or the reject, and "v" a version.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/* The columns that join the key. */
static ColumnSet
joining_columns(const KeyChange *change)
{
	ColumnSet joining = {0};

	foreach_column(c, change->history->key)
	{
		if (!scd2_is_member(change->former->key, c))
			scd2_add_member(&joining, c);
	}
	return joining;
}

/*
 * Gives each event the new key of the version in effect at its time.  An event with
 * another value in a joining column was of another entity, and is deleted.  An
 * outranked row that is older than the first version goes with that version.
 */
static void
rekey_events(const KeyChange *change, Oid events)
{
	const History *history = change->history;
	ColumnSet joining = joining_columns(change);
	char *table = scd2_relation_sql(events);
	char *in_effect =
		psprintf("%s AND h._scd2_at < coalesce(v._available_until, 'infinity')"
				 " AND (h._scd2_at >= v._available_from OR h._scd2_kind = 'o' AND NOT EXISTS"
				 " (SELECT FROM %s p WHERE %s AND p._available_from < v._available_from))",
				 scd2_same_key_sql(change->former, "h", "v"), history->sql,
				 scd2_same_key_sql(change->former, "p", "v"));
	StringInfo agrees = makeStringInfo();
	uint64 count;

	appendStringInfoString(agrees, in_effect);
	foreach_column(c, joining)
	{
		const char *name = quote_identifier(history->columns[c].name);

		scd2_append_equality(agrees, history->columns[c].base_type,
							 psprintf("coalesce(h.%s, v.%s)", name, name),
							 psprintf("v.%s", name));
	}
	count = scd2_execute("DELETE FROM %s h WHERE NOT EXISTS (SELECT FROM %s v WHERE %s)",
						 table, history->sql, agrees->data);
	if (count > 0)
		ereport(NOTICE,
				errmsg("history \"%s\": dropping %lld remembered %s", history->name,
					   (long long) count, count == 1 ? "event" : "events"),
				errdetail("Under the new key, no version was in effect for them."));

	if (joining.count > 0)
		scd2_execute("UPDATE %s h SET (%s) = ROW(%s) FROM %s v WHERE %s", table,
					 scd2_column_list(history, joining, ""),
					 scd2_column_list(history, joining, "v."), history->sql, in_effect);
}

/*
 * Gives a column's value to the rejects that came without one: that of "fill", or for a
 * late row that of its entity.
 *
 * Their digests no longer describe them, so they get others, which match no row.  When
 * such a row comes again, load/twins.c knows it by its values.
 */
static void
fill_rejects(const KeyChange *change, const char *table, int c)
{
	const Column *column = &change->history->columns[c];
	const char *name = quote_identifier(column->name);
	char *written = scd2_written_name_sql(column->name);
	char *value = change->fill[c];

	if (value == NULL)
		value = psprintf("(SELECT v.%s FROM %s v WHERE %s AND v._available_until IS NULL"
						 " AND h._scd2_kind IN ('r', 'd'))",
						 name, change->history->sql,
						 scd2_same_key_sql(change->former, "h", "v"));
	scd2_execute("UPDATE %s h SET %s = %s, _scd2_digest = sha256(_scd2_digest),"
				 " _scd2_row = _scd2_row || jsonb_build_object(%s, %s)"
				 " WHERE num_nulls(h.%s) = 1 AND _scd2_row ->> %s IS NULL AND num_nulls(%s) = 0",
				 table, name, value, written, value, name, written, value);
}

/* An expression for _scd2_key.  A value that did not fit is shown as it was written. */
static char *
key_json(const History *history)
{
	StringInfo pairs = makeStringInfo();

	foreach_column(c, history->key)
	{
		const char *name = history->columns[c].name;

		appendStringInfo(pairs, "%s%s, coalesce(to_jsonb(h.%s), h._scd2_row -> %s)",
						 pairs->len > 0 ? ", " : "", quote_literal_cstr(name),
						 quote_identifier(name), scd2_written_name_sql(name));
	}
	return psprintf("jsonb_build_object(%s)", pairs->data);
}

static void
rekey_rejects(const KeyChange *change, Oid rejects)
{
	const History *history = change->history;
	ColumnSet joining = joining_columns(change);
	char *table = scd2_relation_sql(rejects);
	uint64 count;

	foreach_column(c, joining)
		fill_rejects(change, table, c);
	scd2_execute("UPDATE %s h SET _scd2_key = %s", table, key_json(history));

	count = scd2_execute(
		"UPDATE %s SET _scd2_kind = 'x' WHERE _scd2_kind IN ('r', 'd') AND num_nulls(%s) > 0",
		table, scd2_column_list(history, history->key, ""));
	if (count > 0)
		ereport(NOTICE,
				errmsg("history \"%s\": %lld late %s can no longer be replayed",
					   history->name, (long long) count, count == 1 ? "row" : "rows"),
				errdetail(
					"Such rows lack a part of the new key. scd2_rejects still lists them."));
}

/* Refuses a key that would divide the versions of an entity that has corrections. */
static void
refuse_divided_corrections(const KeyChange *change, const char *table)
{
	const History *history = change->history;

	if (scd2_execute("SELECT FROM %s v, %s o WHERE %s AND o._available_until IS NULL AND NOT (%s)"
					 " AND EXISTS (SELECT FROM %s h WHERE %s) LIMIT 1",
					 history->sql, history->sql,
					 scd2_same_key_sql(change->former, "v", "o"),
					 scd2_same_key_sql(history, "v", "o"), table,
					 scd2_same_key_sql(change->former, "h", "v")) > 0)
		scd2_refuse_key(
			history, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			"The versions of an entity that has corrections would go to several entities.",
			"Import the versions into a new history, where corrected values count as the source's.");
}

/* Gives the corrections their new key.  A column that joins it loses its corrections. */
static void
rekey_corrections(const KeyChange *change, Oid corrections)
{
	const History *history = change->history;
	ColumnSet joining = joining_columns(change);
	char *table = scd2_relation_sql(corrections);

	scd2_execute("DELETE FROM %s h WHERE NOT EXISTS (SELECT FROM %s v WHERE %s)", table,
				 history->sql, scd2_same_key_sql(change->former, "h", "v"));
	refuse_divided_corrections(change, table);
	foreach_column(c, joining)
	{
		if (scd2_drop_corrections(corrections, history->columns[c].name))
			ereport(WARNING,
					errmsg("history \"%s\": column \"%s\" joins the key with its corrected values",
						   history->name, history->columns[c].name),
					errdetail(
						"A row that still has the uncorrected value will make another entity."));
	}
	if (joining.count > 0)
		scd2_execute("UPDATE %s h SET (%s) = ROW(%s) FROM %s v WHERE %s AND v._available_until IS NULL",
					 table, scd2_column_list(history, joining, ""),
					 scd2_column_list(history, joining, "v."), history->sql,
					 scd2_same_key_sql(change->former, "h", "v"));
}

/*
 * Gives the companions' rows their new key, and drops the indexes on the former one.
 * The caller then calls scd2_maintain_companions, which makes the new indexes.
 */
void
scd2_rekey_companions(const KeyChange *change)
{
	foreach_companion(kind)
	{
		Oid companion = scd2_find_companion(change->history, kind);
		SavedRole saved;

		if (!scd2_companions[kind].has_entities || !OidIsValid(companion))
			continue;
		saved = scd2_enter_owner(companion);
		if (kind == COMPANION_EVENTS)
			rekey_events(change, companion);
		else if (scd2_companions[kind].is_list)
			scd2_rekey_list(change, kind, companion);
		else if (kind == COMPANION_CORRECTIONS)
			rekey_corrections(change, companion);
		else if (kind == COMPANION_TRAIL)
			scd2_rekey_trail(change, companion);
		else
			rekey_rejects(change, companion);
		foreach_column(c, change->history->key)
			scd2_add_carried(change->history, companion, change->history->columns[c].name,
							 "true");
		scd2_drop_entity_indexes(change, companion);
		scd2_leave_role(saved);
	}
}
