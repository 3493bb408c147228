/*
 * query.c
 *	  The query that reads a source, with as much of the watermark as SQL can say.
 */
#include "postgres.h"

#include "load/scan/scan.h"

/* Can the source's own key columns tell entities apart as the history's do? */
static bool
has_same_key(const LoadTarget *target)
{
	foreach_column(c, target->history->key)
	{
		const Column *column = &target->history->columns[c];
		Form_pg_attribute source = scd2_source_column(target, c);

		if (source->atttypid != column->type || OidIsValid(column->lookup_type) ||
			source->attcollation != column->collation ||
			strcmp(NameStr(source->attname), column->name) != 0)
			return false;
	}
	return true;
}

static char *
fresh_condition(const LoadTarget *target, const Watermark *watermark, const char *alias)
{
	if (watermark == NULL)
		return NULL;
	return scd2_watermark_condition(watermark,
									scd2_source_column(target, target->history->watermark),
									alias);
}

/*
 * A condition that passes at least the rows "s" that the load needs; NULL if there
 * is none.  The watermark may be NULL.
 */
char *
scd2_fresh_rows_sql(const LoadTarget *target, const Watermark *watermark)
{
	return scd2_reads_whole_entities(watermark) ? NULL
												: fresh_condition(target, watermark, "s");
}

/* A query for at least the rows that the load needs.  The parser skips any stale ones. */
char *
scd2_source_query(const LoadTarget *target, const Watermark *watermark)
{
	const History *history = target->history;
	char *source = scd2_relation_sql(target->source->relid);
	char *everything = psprintf("SELECT * FROM %s s", source);
	char *is_fresh = fresh_condition(target, watermark, "s");

	if (is_fresh == NULL)
		return everything;
	if (!scd2_reads_whole_entities(watermark))
		return psprintf("%s WHERE %s", everything, is_fresh);
	if (!has_same_key(target) || scd2_reads_remote(target->source->relid))
		return everything;

	return psprintf("%s WHERE EXISTS (SELECT FROM %s f WHERE %s AND %s)"
					" UNION ALL %s WHERE %s AND pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.>) 0",
					everything, source, fresh_condition(target, watermark, "f"),
					scd2_same_key_sql(history, "f", "s"), everything, is_fresh,
					scd2_column_list(history, history->key, "s."));
}

/* Passes at least the rows that the load needs to a callback, as scd2_for_each_row does. */
void
scd2_read_source(const LoadTarget *target, const Watermark *watermark,
				 RowCallback callback, void *arg)
{
	if (target->feed.read != NULL)
		target->feed.read(target->feed.arg, callback, arg);
	else
		scd2_for_each_row(scd2_source_query(target, watermark), NULL, callback, arg);
}
