/*
 * fold_corrections.c
 *	  Carries corrections through the folding of two columns; see fold_columns.c.
 *
 * What is folded is what the source said.  So both columns' corrections are first taken
 * off the versions, and afterwards laid on the one column.  In the SQL here, "h" is a
 * version, "s" its original and "c" a correction.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/* A condition: "s" is the original of "h". */
static char *
is_original(const Fold *fold)
{
	return psprintf("%s AND s._scd2_at OPERATOR(pg_catalog.=) h._available_from"
					" AND s." CORRECTED_COLUMN " OPERATOR(pg_catalog.=) ''",
					scd2_same_key_sql(fold->history, "s", "h"));
}

/* A subquery for something about the original of "h"; null if it has none. */
char *
scd2_of_original_sql(const Fold *fold, const char *expression)
{
	if (!OidIsValid(fold->corrections))
		return "NULL";
	return psprintf("(SELECT %s FROM %s s WHERE %s)", expression,
					scd2_relation_sql(fold->corrections), is_original(fold));
}

/*
 * A condition: "h" has the original "s", and shows the correction "c" of this column.  A
 * tombstone shows those of the version before it.
 */
static char *
shows(const Fold *fold, const Column *column)
{
	const History *history = fold->history;

	return psprintf(
		"%s AND %s AND c." CORRECTED_COLUMN " OPERATOR(pg_catalog.=) %s"
		" AND pg_catalog.tstzrange(c._scd2_at, c._scd2_until) OPERATOR(pg_catalog.@>)"
		" CASE WHEN NOT h._deleted THEN h._available_from ELSE (SELECT p._available_from"
		" FROM %s p WHERE %s AND p._available_until OPERATOR(pg_catalog.=) h._available_from) END",
		is_original(fold), scd2_same_key_sql(history, "c", "h"),
		quote_literal_cstr(column->name), history->sql,
		scd2_same_key_sql(history, "p", "h"));
}

/* Gives the versions that show a correction of this column the value of "s" or of "c". */
static void
set_versions(const Fold *fold, const Column *column, const char *alias)
{
	const char *name = quote_identifier(column->name);
	char *table = scd2_relation_sql(fold->corrections);

	scd2_execute("UPDATE %s h SET %s = %s.%s FROM %s s, %s c WHERE %s",
				 fold->history->sql, name, alias, name, table, table,
				 shows(fold, column));
}

/*
 * Ends the old column's standing corrections where the new column first has another
 * value.  Loads could not, since the old column no longer changed.
 */
static void
end_standing(const Fold *fold)
{
	char *table = scd2_relation_sql(fold->corrections);

	scd2_execute("UPDATE %s c SET _scd2_until = (SELECT min(h._available_from) FROM %s h WHERE %s"
				 " AND h._available_from >= c._scd2_at AND NOT h._deleted AND num_nulls(h.%s) = 0"
				 " AND NOT %s(h.%s::%s, %s)) WHERE " CORRECTED_COLUMN
				 " = %s AND _scd2_until IS NULL",
				 table, fold->history->sql, scd2_same_key_sql(fold->history, "c", "h"),
				 quote_identifier(fold->new->name), fold->same,
				 quote_identifier(fold->old->name),
				 scd2_type_sql(fold->old->base_type, -1), fold->value,
				 quote_literal_cstr(fold->old->name));
	scd2_execute("DELETE FROM %s WHERE _scd2_until <= _scd2_at", table);
}

/* Gives the versions the source's values in both columns. */
void
scd2_lift_corrections(const Fold *fold)
{
	SavedRole saved;

	if (!OidIsValid(fold->corrections))
		return;
	set_versions(fold, fold->old, "s");
	set_versions(fold, fold->new, "s");
	saved = scd2_enter_owner(fold->corrections);
	end_standing(fold);
	scd2_leave_role(saved);
}

/*
 * Makes both columns' corrections the old column's.  Where they overlap, the new one's
 * holds.
 */
static void
join_corrections(const Fold *fold)
{
	const History *history = fold->history;
	const char *old = quote_identifier(fold->old->name);
	char *old_name = quote_literal_cstr(fold->old->name);
	char *new_name = quote_literal_cstr(fold->new->name);
	char *table = scd2_relation_sql(fold->corrections);

	scd2_execute("WITH c AS (DELETE FROM %s WHERE " CORRECTED_COLUMN " = %s RETURNING *)"
				 " INSERT INTO %s (" CORRECTED_COLUMN
				 ", _scd2_kind, _scd2_at, _scd2_until, %s, %s)"
				 " SELECT %s, c._scd2_kind, lower(_scd2_rest), upper(_scd2_rest), %s, c.%s FROM c,"
				 " unnest(multirange(tstzrange(c._scd2_at, c._scd2_until)) - coalesce("
				 "  (SELECT range_agg(tstzrange(n._scd2_at, n._scd2_until)) FROM %s n"
				 "   WHERE %s AND n." CORRECTED_COLUMN " = %s), '{}')) _scd2_rest",
				 table, old_name, table, scd2_column_list(history, history->key, ""), old,
				 old_name, scd2_column_list(history, history->key, "c."), old, table,
				 scd2_same_key_sql(history, "n", "c"), new_name);
	scd2_execute("UPDATE %s h SET " CORRECTED_COLUMN
				 " = %s, %s = %s WHERE " CORRECTED_COLUMN " = %s",
				 table, old_name, old, fold->value, new_name);
}

/*
 * Lays both columns' corrections on the old one, into which the versions have been
 * folded.
 */
void
scd2_fold_corrections(const Fold *fold)
{
	const char *old = quote_identifier(fold->old->name);
	SavedRole saved;
	char *table;

	/* A key has no corrections, and those of the new column go with it. */
	if (!OidIsValid(fold->corrections) || fold->old->use == COLUMN_KEY)
		return;
	table = scd2_relation_sql(fold->corrections);
	saved = scd2_enter_owner(fold->corrections);
	join_corrections(fold);
	scd2_execute("UPDATE %s s SET %s = h.%s FROM %s h, %s c WHERE %s", table, old, old,
				 fold->history->sql, table, shows(fold, fold->old));
	scd2_leave_role(saved);
	set_versions(fold, fold->old, "c");
}
