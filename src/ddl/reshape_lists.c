/*
 * reshape_lists.c
 *	  Takes the entries of the redactions and suppressions through a change of key, and
 *	  through the folding of two columns.
 *
 * A renamed or retyped column needs nothing here: an entry has copies of the columns, and
 * their names in NULLS_COLUMN, as an event has.  In the SQL, "h" is an entry.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * A condition: the entry's entity has no version, and its new key is another entity's.
 * The entry would then keep that one's rows or values out.
 */
static char *
is_misplaced(const KeyChange *change)
{
	const History *history = change->history;

	return psprintf("EXISTS (SELECT FROM %s v WHERE %s) AND NOT EXISTS (SELECT FROM %s v WHERE %s)",
					history->sql, scd2_same_key_sql(history, "h", "v"), history->sql,
					scd2_same_key_sql(change->former, "h", "v"));
}

/* Raises an error unless each entry has a new key, and that is still its own entity's. */
static void
check_new_keys(const KeyChange *change, CompanionKind kind, const char *table)
{
	const History *history = change->history;
	bool is_redaction = kind == COMPANION_REDACTIONS;
	const char *listed = is_redaction ? "redacted" : "suppressed";

	if (scd2_execute("SELECT FROM %s WHERE num_nulls(%s) > 0 LIMIT 1", table,
					 scd2_column_list(history, history->key, "")) > 0)
		scd2_refuse_key(
			history, ERRCODE_NOT_NULL_VIOLATION,
			psprintf("A %s entity has no version that would tell its new key.", listed),
			is_redaction
				? "Give the new columns a value with fill. Or end the redaction with scd2_erase, and suppress the columns under the new key."
				: "Give the new columns a value with fill. Or lift the suppression, and make it again under the new key.");
	if (scd2_execute("SELECT FROM %s h WHERE %s LIMIT 1", table, is_misplaced(change)) > 0)
		scd2_refuse_key(
			history, ERRCODE_UNIQUE_VIOLATION,
			psprintf("A %s entity without versions would get the key of another entity, which would then be %s.",
					 listed, listed),
			is_redaction
				? "End that redaction with scd2_erase, and keep its rows out of the source."
				: "Lift that suppression with scd2_suppress and enabled => false, and keep its rows out of the source.");
}

/*
 * Gives each entry its entity's values in the columns that join the key.  A listed
 * entity may have no version, and then only "fill" can tell.  Runs as the list's owner.
 */
void
scd2_rekey_list(const KeyChange *change, CompanionKind kind, Oid list)
{
	const History *history = change->history;
	char *table = scd2_relation_sql(list);

	foreach_column(c, history->key)
	{
		const char *name = quote_identifier(history->columns[c].name);

		if (!scd2_is_member(change->former->key, c))
			scd2_execute("UPDATE %s h SET %s = coalesce((SELECT v.%s FROM %s v WHERE %s"
						 " AND v._available_until IS NULL LIMIT 1), %s)",
						 table, name, name, history->sql,
						 scd2_same_key_sql(change->former, "h", "v"),
						 change->fill[c] != NULL ? change->fill[c] : "NULL");
	}

	check_new_keys(change, kind, table);

	/* Clear the columns that leave the key, since they may be redacted from now on. */
	foreach_column(c, change->former->key)
	{
		if (!scd2_is_member(history->key, c) && !scd2_is_member(history->order, c))
			scd2_execute("UPDATE %s SET %s = NULL", table,
						 quote_identifier(history->columns[c].name));
	}
}

/*
 * Does a table have a value in the column "other", where an entry of the list covers
 * the column "listed" alone?  "time" is the table's column that the entries go by.
 */
static bool
has_unlisted_value(const Fold *fold, Oid list, const Column *listed, const Column *other,
				   Oid table, const char *time)
{
	return scd2_execute_as(scd2_owner_role(list),
						   "SELECT FROM %s h, %s v WHERE %s AND %s = ANY (h." NULLS_COLUMN
						   ") AND %s <> ALL (h." NULLS_COLUMN
						   ") AND v.%s <= h._scd2_at AND num_nulls(v.%s) = 0 LIMIT 1",
						   scd2_relation_sql(list), scd2_relation_sql(table),
						   scd2_same_key_sql(fold->history, "h", "v"),
						   quote_literal_cstr(listed->name),
						   quote_literal_cstr(other->name), time,
						   quote_identifier(other->name)) > 0;
}

static void
refuse_unredacted(const Fold *fold, Oid list, const Column *listed, const Column *other)
{
	const History *history = fold->history;
	bool is_found =
		has_unlisted_value(fold, list, listed, other, history->relid, FROM_COLUMN);

	foreach_companion(kind)
	{
		Oid companion = scd2_find_companion(history, kind);

		if (!is_found && scd2_companions[kind].has_entities &&
			!scd2_companions[kind].is_list && OidIsValid(companion))
			is_found =
				has_unlisted_value(fold, list, listed, other, companion, "_scd2_at");
	}
	if (is_found)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot fold columns \"%s\" and \"%s\" of history \"%s\" into one",
					   fold->old->name, fold->new->name, history->name),
				errdetail("An entity is redacted in \"%s\", but has values of that time in \"%s\".",
						  listed->name, other->name),
				errhint("First redact both columns of such entities with scd2_redact. Table %s has their keys.",
						scd2_relation_sql(list)),
				scd2_errcolumn(history, other->name));
}

/*
 * Raises an error if a fold would put values where a redaction has removed them.  Loads
 * would blank those events when they come again, and find them late.  A suppression
 * leaves stored values alone, so those that got past it under the new name are a warning.
 */
void
scd2_check_fold_lists(const Fold *fold)
{
	const History *history = fold->history;
	Oid redactions = scd2_find_companion(history, COMPANION_REDACTIONS);
	Oid suppressions = scd2_find_companion(history, COMPANION_SUPPRESSIONS);

	if (OidIsValid(redactions))
	{
		refuse_unredacted(fold, redactions, fold->old, fold->new);
		refuse_unredacted(fold, redactions, fold->new, fold->old);
	}
	if (OidIsValid(suppressions) &&
		has_unlisted_value(fold, suppressions, fold->old, fold->new, history->relid,
						   FROM_COLUMN))
		ereport(WARNING,
				errmsg("history \"%s\": values of the suppressed column \"%s\" were loaded as \"%s\"",
					   history->name, fold->old->name, fold->new->name),
				errhint("Remove them with scd2_redact. Table %s has the suppressed keys.",
						scd2_relation_sql(suppressions)));
}

/* Replaces the new column by the old one in each entry, in its names and in its rank. */
void
scd2_fold_lists(const Fold *fold)
{
	const char *old = quote_identifier(fold->old->name);
	char *old_name = quote_literal_cstr(fold->old->name);
	char *new_name = quote_literal_cstr(fold->new->name);

	foreach_companion(kind)
	{
		Oid list = scd2_companions[kind].is_list
					   ? scd2_find_companion(fold->history, kind)
					   : InvalidOid;
		SavedRole saved;

		if (!OidIsValid(list))
			continue;
		saved = scd2_enter_owner(list);
		scd2_execute("UPDATE %s h SET " NULLS_COLUMN
					 " = array_replace(array_remove(" NULLS_COLUMN
					 ", %s), %s, %s) WHERE %s = ANY (" NULLS_COLUMN ")",
					 scd2_relation_sql(list), old_name, new_name, old_name, new_name);
		scd2_execute("UPDATE %s h SET %s = %s WHERE num_nulls(h.%s) = 0",
					 scd2_relation_sql(list), old, fold->value,
					 quote_identifier(fold->new->name));
		scd2_leave_role(saved);
	}
}
