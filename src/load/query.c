/*
 * query.c
 *	  The query that reads a source, with as much of the watermark as SQL can say.
 */
#include "postgres.h"

#include "load/load.h"

/*
 * In sync time a row does not say how it ranks against what is stored, so one
 * past the watermark must be ranked among all the rows of its entity.
 */
bool
scd2_reads_whole_entities(const Load *load)
{
	return !load->history->event_time && load->history->order.count > 0 &&
		   scd2_watermark_filters(load->watermark);
}

static Form_pg_attribute
source_column(const Load *load, int c)
{
	return TupleDescAttr(load->source->shape, load->source->position[c]);
}

/* Can the source's own key columns tell entities apart as the history's do? */
static bool
has_same_key(const Load *load)
{
	foreach_column(c, load->history->key)
	{
		const Column *column = &load->history->columns[c];
		Form_pg_attribute source = source_column(load, c);

		if (source->atttypid != column->type ||
			source->attcollation != column->collation ||
			strcmp(NameStr(source->attname), column->name) != 0)
			return false;
	}
	return true;
}

static char *
fresh_condition(const Load *load, const char *alias)
{
	if (!scd2_watermark_filters(load->watermark))
		return NULL;
	return scd2_watermark_condition(load->watermark,
									TupleDescAttr(load->source->shape,
												  load->source
													  ->position[load->history->watermark]),
									alias);
}

/* A condition that passes all the rows "s" that the load needs, or NULL. */
char *
scd2_fresh_rows_sql(const Load *load)
{
	return scd2_reads_whole_entities(load) ? NULL : fresh_condition(load, "s");
}

/* It may return rows from before the watermark; the reader has the last word. */
char *
scd2_source_query(const Load *load)
{
	const History *history = load->history;
	char *source = scd2_relation_sql(load->source->relid);
	char *everything = psprintf("SELECT * FROM %s s", source);
	char *is_fresh = fresh_condition(load, "s");

	if (is_fresh == NULL)
		return everything;
	if (!scd2_reads_whole_entities(load))
		return psprintf("%s WHERE %s", everything, is_fresh);
	if (!has_same_key(load) || scd2_reads_remote(load->source->relid))
		return everything;

	return psprintf("%s WHERE EXISTS (SELECT FROM %s f WHERE %s AND %s)"
					" UNION ALL %s WHERE %s AND pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.>) 0",
					everything, source, fresh_condition(load, "f"),
					scd2_same_key_sql(history, "f", "s"), everything, is_fresh,
					scd2_column_list(history, history->key, "s."));
}
