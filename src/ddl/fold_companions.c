/*
 * fold_companions.c
 *	  Folds the events' and the rejects' copies of two columns; see fold_columns.c.
 *
 * A row takes the new column's value if it came with that column, and otherwise keeps the
 * old one's.  In the SQL here, "h" is the event or the reject.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/*
 * A condition: did the event or reject "alias" come with the new column, be it null?  A
 * partial row's null does not count beside the old column, nor under keep_if_null.
 */
char *
scd2_brings_sql(const Fold *fold, Oid companion, const char *alias)
{
	const char *name = fold->new->name;
	char *has_value = psprintf("pg_catalog.num_nonnulls(%s.%s)::boolean", alias,
							   quote_identifier(name));
	const char *has_null = "false";

	if (scd2_has_known_nulls(companion))
		has_null = psprintf("%s OPERATOR(pg_catalog.=) ANY (%s." NULLS_COLUMN ")",
							quote_literal_cstr(name), alias);
	if (fold->keeps_if_null)
		has_null = "false";
	if (!scd2_has_carried(companion))
		return psprintf("((%s OR %s) IS TRUE)", has_value, has_null);
	return psprintf("(coalesce(%s AND (%s OR %s AND NOT %s), %s OR %s) IS TRUE)",
					scd2_carries_sql(alias, name), has_value,
					fold->keeps_if_null ? "false" : "true",
					scd2_carries_sql(alias, fold->old->name), has_value, has_null);
}

/* The assignments that give a row's old column the new one's value, be it a known null. */
static char *
assignments(const Fold *fold, Oid companion)
{
	char *old = quote_literal_cstr(fold->old->name);
	char *sql = psprintf("%s = %s", quote_identifier(fold->old->name), fold->value);

	if (!scd2_has_known_nulls(companion))
		return sql;
	return psprintf("%s, " NULLS_COLUMN " = array_replace(array_remove(h." NULLS_COLUMN
					", %s), %s, %s)",
					sql, old, quote_literal_cstr(fold->new->name), old);
}

/*
 * Deletes the events whose null in the new column differs from their folded version.
 * They made no version, since that column was null before them too.  Each makes one
 * when it is loaded again, so the watermark is cleared as well.
 */
static void
forget_new_nulls(const Fold *fold)
{
	const History *history = fold->history;
	uint64 count =
		scd2_execute("DELETE FROM %s h USING %s v WHERE %s AND h._scd2_kind IN ('r', 'o') AND h._scd2_at > v._available_from"
					 " AND h._scd2_at < coalesce(v._available_until, 'infinity')"
					 " AND %s AND num_nulls(h.%s) = 1 AND num_nulls(v.%s) = 0",
					 scd2_relation_sql(fold->events), history->sql,
					 scd2_same_key_sql(history, "h", "v"),
					 scd2_brings_sql(fold, fold->events, "h"),
					 quote_identifier(fold->new->name),
					 quote_identifier(fold->old->name));

	if (count == 0)
		return;
	ereport(WARNING,
			errmsg_plural(
				"history \"%s\": %lld row had a null in column \"%s\" that no version shows",
				"history \"%s\": %lld rows had a null in column \"%s\" that no version shows",
				count, history->name, (long long) count, fold->new->name),
			scd2_forget_watermark(history)
				? errdetail("Such rows are forgotten, and so is the watermark.")
				: errdetail("Such rows are forgotten."),
			errhint("Load the source again, and they make their versions."));
}

static void
fold_events(const Fold *fold)
{
	SavedRole saved = scd2_enter_owner(fold->events);
	char *brings = scd2_brings_sql(fold, fold->events, "h");

	if (fold->old->use == COLUMN_TRACKED)
		forget_new_nulls(fold);

	/* A partial event also holds the values that flow into it. */
	scd2_execute("UPDATE %s h SET %s WHERE %s OR num_nulls(h.%s) = 0",
				 scd2_relation_sql(fold->events), assignments(fold, fold->events), brings,
				 quote_identifier(fold->new->name));
	scd2_add_carried(fold->history, fold->events, fold->old->name, brings);
	scd2_leave_role(saved);
}

/* A condition: did the reject come with a value in this column?  It need not have fitted. */
static char *
came_with_value(const Column *column)
{
	return psprintf("(h._scd2_row ->> %s IS NOT NULL)",
					scd2_written_name_sql(column->name));
}

/* Did a reject come with different values in the two columns? */
bool
scd2_rejects_disagree(const Fold *fold)
{
	if (!OidIsValid(fold->rejects))
		return false;
	return scd2_execute_as(scd2_owner_role(fold->rejects),
						   "SELECT FROM %s h WHERE h._scd2_row ->> %s <> h._scd2_row ->> %s LIMIT 1",
						   scd2_relation_sql(fold->rejects),
						   scd2_written_name_sql(fold->old->name),
						   scd2_written_name_sql(fold->new->name)) > 0;
}

static void
fold_rejects(const Fold *fold)
{
	SavedRole saved = scd2_enter_owner(fold->rejects);
	char *table = scd2_relation_sql(fold->rejects);
	char *old = scd2_written_name_sql(fold->old->name);
	char *new = scd2_written_name_sql(fold->new->name);

	scd2_execute("UPDATE %s h SET %s, _scd2_row = (_scd2_row - %s - %s) || jsonb_build_object(%s, _scd2_row -> %s)"
				 " WHERE _scd2_row ? %s AND (%s OR NOT %s)",
				 table, assignments(fold, fold->rejects), old, new,
				 quote_literal_cstr(fold->old->name), new, new,
				 came_with_value(fold->new), came_with_value(fold->old));
	scd2_execute("UPDATE %s h SET _scd2_row = _scd2_row - %s WHERE _scd2_row ? %s", table,
				 new, new);
	scd2_add_carried(fold->history, fold->rejects, fold->old->name,
					 scd2_brings_sql(fold, fold->rejects, "h"));
	scd2_leave_role(saved);
}

/* Folds the copies.  The versions have been folded already. */
void
scd2_fold_companions(const Fold *fold)
{
	if (OidIsValid(fold->events))
		fold_events(fold);
	if (OidIsValid(fold->rejects))
		fold_rejects(fold);
	scd2_fold_lists(fold);
}
