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
 * Gives each entry its entity's values in the columns that join the key.  A suppressed
 * entity may have no version, and then only "fill" can tell.  Runs as the list's owner.
 */
void
scd2_rekey_list(const KeyChange *change, CompanionKind kind, Oid list)
{
	const History *history = change->history;
	char *table = scd2_relation_sql(list);
	char *is_unplaced =
		psprintf("num_nulls(%s) > 0", scd2_column_list(history, history->key, ""));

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

	if (kind == COMPANION_REDACTIONS)
		scd2_execute("DELETE FROM %s WHERE %s", table, is_unplaced);
	else if (scd2_execute("SELECT FROM %s WHERE %s LIMIT 1", table, is_unplaced) > 0)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("history \"%s\" cannot have the key (%s)", history->name,
					   scd2_name_list(history->settings.key)),
				errdetail(
					"A suppressed entity has no version that would tell its new key."),
				errhint(
					"Give the new columns a value with fill. Or lift the suppression, and make it again under the new key."),
				scd2_errcolumn(history, NULL));

	/* A column that leaves the key may be redacted, so entries must not keep its values. */
	foreach_column(c, change->former->key)
	{
		if (!scd2_is_member(history->key, c) && !scd2_is_member(history->order, c))
			scd2_execute("UPDATE %s SET %s = NULL", table,
						 quote_identifier(history->columns[c].name));
	}
}

/* Has each entry that names the new column name the old one, and take its rank from it. */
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
