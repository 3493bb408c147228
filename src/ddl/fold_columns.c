/*
 * fold_columns.c
 *	  Makes one column of two that hold the same thing, under its old and its new name.
 *
 * When a source renames a column, loads add the new name, and carry the old column's last
 * value on from version to version.  So the old column has the early values and the new
 * one the later values, and these rules put them together:
 *
 * - A value in the new column counts.  If the version also brought another value in the
 *   old column, rather than carry one on, one of them would be lost, and that is an error.
 * - A null there counts if a source sent it: the version was written after the new column
 *   came, and after the last load that brought a value in the old one.
 * - Otherwise the old column's value stays.
 *
 * Under partial rows, a version that brought neither column has the result of the one
 * before it.  If the old column is in keep_if_null, a null in the new one brings nothing.
 *
 * The result goes into the old column, which has the user's indexes, constraints and
 * grants.  The statements on the history qualify every name, since its triggers run under
 * the caller's search path.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/publishing.h"

static void
refuse(const Fold *fold, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot fold columns \"%s\" and \"%s\" of history \"%s\" into one",
				   fold->old->name, fold->new->name, fold->history->name),
			errdetail("%s", detail), errhint("%s", hint),
			scd2_errcolumn(fold->history, fold->new->name));
}

static const Column *
loaded_column(const History *history, const char *name)
{
	int c = scd2_column_position(history, name);

	if (c == NO_COLUMN)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("history \"%s\" has both columns, and fills \"%s\" by itself",
					   history->name, name),
				errhint("Drop one of them, or choose another name."),
				scd2_errcolumn(history, name));
	return &history->columns[c];
}

static bool
is_text_or_number(Oid type)
{
	return scd2_is_text_type(type) || scd2_is_number_type(type);
}

/* Has the new column text, which loads would have converted under the old name? */
static bool
reads_text(const Fold *fold)
{
	return scd2_is_text_type(fold->new->base_type) &&
		   !scd2_is_text_type(fold->old->base_type);
}

/* An expression for the new column of the row "h", in the old column's type. */
static char *
converted(const Fold *fold)
{
	int32 typmod = fold->old->typmod;
	Oid type = getBaseTypeAndTypmod(fold->old->type, &typmod);

	if (reads_text(fold))
		return scd2_source_text_sql(fold->history, fold->old,
									psprintf("h.%s", quote_identifier(fold->new->name)));
	return psprintf("(h.%s%s::%s%s)", quote_identifier(fold->new->name),
					type != fold->new->base_type ? "::pg_catalog.text" : "",
					scd2_type_sql(type, typmod),
					scd2_collation_sql(fold->old->collation));
}

/* A query, and whether it has a row. */
typedef struct Search
{
	char *sql;
	bool has_found;
} Search;

static void
run_search(void *arg)
{
	Search *search = arg;

	search->has_found = scd2_execute("%s LIMIT 1", search->sql) > 0;
}

/*
 * A condition: the new column's value in the row "h" does not fit the old column.  NULL
 * if no value does.  Text must convert, or be blank where that means no more than null.
 * Any other value must come back unchanged.
 */
static char *
misfit_sql(const Fold *fold)
{
	char *given = psprintf("h.%s", quote_identifier(fold->new->name));
	char *type = scd2_type_sql(fold->new->base_type, -1);
	bool is_same_type = fold->old->base_type == fold->new->base_type;

	if (reads_text(fold))
		return psprintf("%s IS NOT NULL AND pg_catalog.num_nulls(%s)::boolean AND NOT (%s)",
						given, fold->value,
						fold->keeps_if_null ? "false" : scd2_blank_text_sql(given));
	if (!is_same_type && !(is_text_or_number(fold->old->base_type) &&
						   is_text_or_number(fold->new->base_type)))
		return NULL;
	return psprintf("NOT %s(%s::%s, %s%s::%s%s)", fold->same, given, type, fold->value,
					is_same_type ? "" : "::pg_catalog.text", type,
					scd2_collation_sql(fold->new->collation));
}

static bool
values_fit(const Fold *fold, Oid table)
{
	char *condition = misfit_sql(fold);
	Search misfit = {0};

	if (condition == NULL)
		return false;
	misfit.sql =
		psprintf("SELECT FROM %s h WHERE %s", scd2_relation_sql(table), condition);
	return scd2_catch(run_search, &misfit) == NULL && !misfit.has_found;
}

static void
check_columns(const Fold *fold)
{
	const History *history = fold->history;
	const char *blockers = scd2_type_blockers(history, fold->new, fold->new->type);
	bool fits = true;
	ListCell *cell;

	if (fold->new->use == COLUMN_KEY)
		refuse(fold, psprintf("Column \"%s\" is part of the key.", fold->new->name),
			   "Choose another name, or first take it out of the key with scd2_rekey.");
	if (blockers != NULL)
		refuse(fold,
			   psprintf("Column \"%s\" cannot be dropped because of %s.", fold->new->name,
						blockers),
			   "Remove what is in the way, call this again, and then put it back.");

	foreach(cell, lcons_oid(history->relid, scd2_entity_companions(history)))
		fits = fits && values_fit(fold, lfirst_oid(cell));
	if (!fits)
		refuse(fold,
			   psprintf("Column \"%s\" has type %s, which cannot hold all values of type %s.",
						fold->old->name,
						format_type_with_typemod(fold->old->type, fold->old->typmod),
						format_type_with_typemod(fold->new->type, fold->new->typmod)),
			   reads_text(fold)
				   ? "A load could not convert some of the new column's text. Correct that, or check source_locale and source_time_zone."
				   : "First give them one type with ALTER TABLE.");
	scd2_check_fold_lists(fold);
}

/* An expression for when a load wrote the version "h", whatever has corrected it since. */
static char *
loaded_at(const Fold *fold)
{
	return psprintf("coalesce(%s, h._recorded_at)",
					scd2_of_original_sql(fold, "s._scd2_recorded_at"));
}

/* A condition: a correction has split the version "h" off. */
static char *
starts_at_cut(const Fold *fold)
{
	return psprintf("coalesce(%s, false)",
					scd2_of_original_sql(fold, "s._scd2_kind OPERATOR(pg_catalog.=) 'j'"));
}

/*
 * The greatest _version_id from before a source had the new column.  Sync time keeps no
 * record of that, so it goes by the first load that gave the column a value.
 */
static int64
last_unaware_id(const Fold *fold)
{
	if (fold->new->is_added)
		return fold->new->added_after;
	scd2_execute_as(GetUserId(),
					"SELECT max(_version_id)::bigint FROM %s h WHERE NOT %s AND %s <"
					" (SELECT coalesce(min(%s), 'infinity') FROM %s h WHERE num_nulls(%s) = 0)",
					fold->history->sql, starts_at_cut(fold), loaded_at(fold),
					loaded_at(fold), fold->history->sql,
					quote_identifier(fold->new->name));
	return scd2_result_int64(PG_INT64_MIN);
}

/* A subquery for something about the remembered row of a kind at the start of "h". */
static char *
at_start(const Fold *fold, char kind, const char *expression)
{
	return psprintf("(SELECT %s FROM %s e WHERE %s AND e._scd2_at OPERATOR(pg_catalog.=) h._available_from"
					" AND e._scd2_kind OPERATOR(pg_catalog.=) '%c' LIMIT 1)",
					expression, scd2_relation_sql(fold->events),
					scd2_same_key_sql(fold->history, "e", "h"), kind);
}

/* A condition: "h" differs in a column from the version before it, in the window "w". */
static char *
has_changed(const Fold *fold, const Column *column)
{
	const char *name = quote_identifier(column->name);

	return psprintf("NOT %s(h.%s, pg_catalog.lag(h.%s) OVER w)", fold->same, name, name);
}

/*
 * A condition: did a partial row bring the new column to the version "h"?  A null that
 * came while the column was still null has made no version, and shows only as an event.
 */
static char *
partial_awareness(const Fold *fold)
{
	char *sql = psprintf("pg_catalog.num_nonnulls(h.%s)::boolean",
						 quote_identifier(fold->new->name));

	if (fold->keeps_if_null)
		return sql;
	sql = psprintf("%s OR %s", sql, has_changed(fold, fold->new));
	if (OidIsValid(fold->events))
		sql =
			psprintf("%s OR EXISTS (SELECT FROM %s e, %s p WHERE %s AND %s"
					 " AND p._available_until OPERATOR(pg_catalog.=) h._available_from"
					 " AND e._scd2_at OPERATOR(pg_catalog.>) p._available_from"
					 " AND e._scd2_at OPERATOR(pg_catalog.<=) h._available_from AND %s)",
					 sql, scd2_relation_sql(fold->events), fold->history->sql,
					 scd2_same_key_sql(fold->history, "e", "h"),
					 scd2_same_key_sql(fold->history, "p", "h"),
					 scd2_brings_sql(fold, fold->events, "e"));
	return psprintf("(%s)", sql);
}

/*
 * A query for the versions, with each one's "old" and "new" values, and:
 *
 *	 is_fresh	it brought its old value, and did not carry it on
 *	 is_later	it was written after a source had the new column
 *	 is_aware	it came with the new column, be it null
 *	 is_copy	it has the values of the version before, as at a tombstone, return or cut
 */
static char *
versions_query(const Fold *fold)
{
	const History *history = fold->history;
	const char *old = quote_identifier(fold->old->name);
	char *is_fresh =
		psprintf("pg_catalog.num_nonnulls(h.%s)::boolean AND %s", old,
				 fold->old->use == COLUMN_KEY ? "true" : has_changed(fold, fold->old));
	char *is_later =
		psprintf("h._version_id OPERATOR(pg_catalog.>) '" INT64_FORMAT "'::bigint",
				 last_unaware_id(fold));
	char *is_aware = is_later;
	char *is_copy = "h._deleted";

	if (history->is_partial)
	{
		is_aware = partial_awareness(fold);
		is_copy = psprintf("NOT (%s OR %s)", is_fresh, is_aware);

		/* The order of loads says nothing here, since each row lists its columns. */
		is_later = "false";
	}
	else if (OidIsValid(fold->events))
	{
		is_aware = psprintf("coalesce(%s, %s)",
							at_start(fold, 'r', scd2_brings_sql(fold, fold->events, "e")),
							is_later);
		is_copy =
			psprintf("h._deleted OR coalesce(%s, false)", at_start(fold, 'b', "true"));
	}

	return psprintf(
		"SELECT h.tableoid AS relid, h.ctid AS tid, h._version_id AS id, %s AS recorded,"
		" pg_catalog.first_value(h._version_id) OVER w AS entity, h._available_from AS start,"
		" h.%s::%s AS old, %s AS new, %s AS is_fresh, %s AS is_later, %s AS is_aware, %s OR %s AS is_copy"
		" FROM %s h WINDOW w AS (PARTITION BY %s ORDER BY h._available_from)",
		loaded_at(fold), old, scd2_type_sql(fold->old->base_type, -1), fold->value,
		is_fresh, is_later, is_aware, is_copy, starts_at_cut(fold), history->sql,
		scd2_column_list(history, history->key, "h."));
}

static void
refuse_lost_values(const Fold *fold, const char *versions)
{
	/* An overwrite column loses its earlier values anyway. */
	if (fold->new->use != COLUMN_OVERWRITE || fold->old->use == COLUMN_KEY)
	{
		if (scd2_execute("SELECT id::bigint FROM (%s) v WHERE is_fresh AND pg_catalog.num_nonnulls(new)::boolean"
						 " AND NOT %s(old, new) ORDER BY 1 LIMIT 1",
						 versions, fold->same) > 0)
			refuse(fold,
				   psprintf("The version with _version_id %lld was loaded with a different value in each.",
							(long long) scd2_result_int64(0)),
				   "If they are one column, update such versions to have one value. Otherwise choose another name.");
	}
	if (scd2_rejects_disagree(fold))
		refuse(fold, "A reject came with a different value in each.",
			   "Replay or discard the rejects with scd2_replay, or choose another name.");
}

static uint64
fold_versions(const Fold *fold, const char *versions)
{
	return scd2_execute(
		"WITH runs AS (SELECT *, pg_catalog.count(*) FILTER (WHERE NOT is_copy) OVER (PARTITION BY entity ORDER BY start) AS run,"
		"  is_aware AND coalesce(recorded OPERATOR(pg_catalog.>) pg_catalog.max(recorded) FILTER (WHERE is_fresh AND is_later) OVER (), true)"
		"  AND NOT is_fresh AS null_counts FROM (%s) v),"
		" folded AS (SELECT relid, tid, old, CASE WHEN pg_catalog.num_nonnulls(new)::boolean"
		"  OR pg_catalog.first_value(null_counts) OVER r AND pg_catalog.num_nulls(pg_catalog.first_value(new) OVER r)::boolean"
		"  THEN new WHEN is_copy THEN coalesce(pg_catalog.first_value(new) OVER r, old) ELSE old END AS value"
		"  FROM runs WINDOW r AS (PARTITION BY entity, run ORDER BY start))"
		" UPDATE %s h SET %s = f.value FROM folded f WHERE h.tableoid OPERATOR(pg_catalog.=) f.relid"
		" AND h.ctid OPERATOR(pg_catalog.=) f.tid AND NOT %s(f.old, f.value)",
		versions, fold->history->sql, quote_identifier(fold->old->name), fold->same);
}

/*
 * Warns if the old column is the deleted_column, the sent_column or in order_by.
 * Loads ran without it after the source renamed it, and a fold does not redo them.
 */
static void
warn_of_missed_role(const Fold *fold)
{
	const History *history = fold->history;
	int c = (int) (fold->old - history->columns);
	const char *setting = c == history->deleted				  ? "deleted_column"
						  : c == history->sent				  ? "sent_column"
						  : scd2_is_member(history->order, c) ? "order_by"
															  : NULL;

	if (setting != NULL)
		ereport(WARNING,
				errmsg("history \"%s\": rows that came with column \"%s\" were loaded without their %s",
					   history->name, fold->new->name, setting),
				errdetail("The versions that they made stay as they are."),
				errhint(
					"To correct those, call scd2_rewind from when the source changed, and load the rows again."));
}

/*
 * Drops the new column, after making the settings, the watermark and the views name
 * the old one.  Returns the history, described anew.
 */
static History *
drop_new_column(History *history, const char *old, const char *new)
{
	List *views = scd2_drop_current_views_without(history->relid, new);
	SavedRole saved = scd2_enter_role(GetUserId());

	views = list_concat(views, scd2_drop_published_for_fold(history->relid, old, new));
	scd2_rename_in_settings(&history->settings, new, old);
	scd2_rename_watermark(history, new, old);
	scd2_resolve_settings(history);
	scd2_check_settings(history);
	scd2_store_settings(history);

	scd2_execute("ALTER TABLE %s DROP %s", history->sql, quote_identifier(new));
	scd2_restore_views(views);
	scd2_leave_role(saved);

	history = scd2_describe_history(history->relid);
	scd2_resolve_settings(history);
	scd2_maintain_companions(history);
	return history;
}

/*
 * Moves what column "new" holds into column "old", in the history and its companions, and
 * drops it.  Returns the history, described anew.  The caller owns it, and holds the
 * writers' lock and AccessExclusiveLock.
 */
History *
scd2_fold_columns(History *history, const char *old, const char *new)
{
	Fold fold = {history, .same = scd2_function_name("_scd2_same")};
	TimestampTz traced_at;
	char *versions;
	uint64 count;

	scd2_resolve_settings(history);
	scd2_maintain_companions(history);
	fold.old = loaded_column(history, old);
	fold.new = loaded_column(history, new);
	fold.value = converted(&fold);
	fold.keeps_if_null = scd2_keeps_if_null(&history->settings, old);
	fold.events = scd2_find_companion(history, COMPANION_EVENTS);
	fold.rejects = scd2_find_companion(history, COMPANION_REJECTS);
	fold.corrections = scd2_find_companion(history, COMPANION_CORRECTIONS);

	check_columns(&fold);

	/* Trace every version, since it is not yet known which will change. */
	traced_at = scd2_trace_reshaping(history, "true", NIL, "rename_column");
	scd2_lift_corrections(&fold);
	versions = versions_query(&fold);
	refuse_lost_values(&fold, versions);

	count = fold_versions(&fold, versions);
	ereport(NOTICE,
			errmsg("history \"%s\": folding columns \"%s\" and \"%s\" into one",
				   history->name, old, new),
			errdetail_plural("%lld version takes its value from \"%s\".",
							 "%lld versions take their values from \"%s\".", count,
							 (long long) count, new));
	if (count > 0)
		warn_of_missed_role(&fold);
	scd2_fold_companions(&fold);
	scd2_fold_corrections(&fold);
	scd2_fold_trail(&fold, traced_at);
	return drop_new_column(history, old, new);
}
