/*
 * dispatch.c
 *	  Has the shards of a distributed history carry out a load, and adds up their results.
 *
 * All of it runs as the caller.  Citus keeps a connection for each role, and a second
 * one would neither see the first one's writes nor get past its locks.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "cluster/cluster.h"

static void
refuse_unready(const History *history, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("history \"%s\" is not ready for distributed loads", history->name),
			errdetail("%s", detail), errhint(DISTRIBUTE_HINT),
			scd2_errcolumn(history, NULL));
}

/* Invalid if the history needs none. */
static Oid
colocated_companion(const History *history, CompanionKind kind)
{
	Distribution distribution = scd2_distribution(history->relid);
	Oid companion = scd2_find_companion(history, kind);

	if (kind == COMPANION_EVENTS && !history->event_time)
		return InvalidOid;
	if (distribution.column == NULL ||
		scd2_exact_name(distribution.column, history->settings.key) == NAME_UNKNOWN)
		refuse_unready(history,
					   "Citus manages it, but does not distribute it by a column of its key.");
	if (scd2_distribution(companion).colocation != distribution.colocation)
		refuse_unready(history, "Its companion tables are not distributed with it.");
	return companion;
}

/* Those of co-located tables come in the same order.  For no table, "count" empty names. */
static List *
shard_names(Oid relid, int count)
{
	int level = scd2_pin_styles();
	List *names;

	scd2_execute("SELECT shard_name(logicalrelid, shardid, false) FROM pg_dist_shard WHERE logicalrelid = %u::regclass ORDER BY shardminvalue::int",
				 relid);
	names = scd2_result_texts();
	while (list_length(names) < count)
		names = lappend(names, "");
	scd2_unpin(level);
	return names;
}

static List *
list_parts(const History *history, Oid source, int count)
{
	List *names[SHARD_PARTS] =
		{[PART_HISTORY] = shard_names(history->relid, count),
		 [PART_EVENTS] =
			 shard_names(colocated_companion(history, COMPANION_EVENTS), count),
		 [PART_REJECTS] =
			 shard_names(colocated_companion(history, COMPANION_REJECTS), count),
		 [PART_SOURCE] = shard_names(source, count)};
	List *shards = NIL;

	for (int number = 0; number < count; number++)
	{
		List *parts = list_make1(psprintf("%d", number));

		for (ShardPart part = PART_HISTORY; part < SHARD_PARTS; part++)
			parts = lappend(parts, list_nth(names[part], number));
		shards = lappend(shards, parts);
	}
	return shards;
}

static char *
source_column_sql(const Load *load, int position)
{
	return psprintf("s.%s", quote_identifier(NameStr(
								TupleDescAttr(load->source->shape, position)->attname)));
}

/*
 * An entity can be absent if its scope occurs on any shard.  The nulls of a delete row
 * are no values, so such a row must not stand in for a live one.
 */
static List *
find_scope_rows(const Load *load, Oid source)
{
	const History *history = load->history;
	ColumnSet scope = scd2_scope_columns(load);
	StringInfo values = makeStringInfo();
	const char *distributed_by = scd2_distribution(history->relid).column;
	List *rows;
	int level;

	foreach_column(c, scope)
	{
		if (strcmp(history->columns[c].name, distributed_by) == 0)
			return NIL;
		appendStringInfo(values, "%s%s::text COLLATE \"C\"", values->len > 0 ? ", " : "",
						 source_column_sql(load, load->source->position[c]));
	}
	if (load->source->deleted != NO_COLUMN)
		appendStringInfo(values, ", CASE WHEN num_nulls(%s) > 0 THEN %s::text END",
						 pstrdup(values->data),
						 source_column_sql(load, load->source->deleted));

	level = scd2_pin_styles();
	scd2_execute("SELECT min(ROW(s.*)::text) FROM %s s GROUP BY %s",
				 scd2_relation_sql(source), values->data);
	rows = scd2_result_texts();
	scd2_unpin(level);
	return rows;
}

static void
add_response(Load *load, Jsonb *message)
{
	Load *shard = palloc0(sizeof(Load));

	scd2_read_response(message, shard);
	load->run.source_rows += shard->run.source_rows;
	for (int i = 0; i < OUTCOMES; i++)
		load->run.counts[i] += shard->run.counts[i];
	load->live_entities += shard->live_entities;
	load->absent_entities += shard->absent_entities;
	load->reopened += shard->reopened;
	load->removed += shard->removed;
	load->last_id = Max(load->last_id, shard->last_id);
	if (load->watermark != NULL)
		scd2_watermark_absorb(load->watermark, &shard->run.state);
	pfree(shard);
}

static void
exchange(Load *load, Oid anchor, Jsonb *request, int shards)
{
	uint64 count =
		scd2_execute("UPDATE %s SET " MESSAGE_COLUMN " = %s RETURNING " MESSAGE_COLUMN,
					 scd2_relation_sql(anchor),
					 scd2_value_sql(JSONBOID, JsonbPGetDatum(request)));
	SPITupleTable *responses = SPI_tuptable;
	bool isnull;

	if (count != (uint64) shards)
		refuse_unready(load->history, "The number of its shards has changed.");
	for (uint64 i = 0; i < count; i++)
		add_response(load, DatumGetJsonbP(SPI_getbinval(responses->vals[i],
														responses->tupdesc, 1, &isnull)));
}

/* The load has followed its source's columns.  "source" may be invalid. */
void
scd2_dispatch(Load *load, Oid source)
{
	const History *history = load->history;
	Oid anchor = colocated_companion(history, COMPANION_MAILBOX);
	List *anchors = shard_names(anchor, 0);
	Oid shared =
		!OidIsValid(source) || scd2_is_colocated(load) ? source : scd2_route_source(load);
	Request request = {.history = history->name,
					   .source = OidIsValid(source) ? load->source->name : NULL,
					   .settings = scd2_json_to_text(
						   scd2_settings_to_json(&history->settings, true)),
					   .key = load->key != NULL ? scd2_json_to_text(load->key) : NULL,
					   .last_id = scd2_last_version_id(history),
					   .shards = list_length(anchors),
					   .scope_rows =
						   load->scope != NIL ? find_scope_rows(load, shared) : NIL};

	if (OidIsValid(source))
	{
		foreach_column(c, load->source->widened)
			request.widened = lappend(request.widened, history->columns[c].name);
	}
	exchange(load, anchor,
			 scd2_write_request(load, &request, anchors,
								list_parts(history, shared, list_length(anchors))),
			 list_length(anchors));

	if (load->last_id > 0)
		scd2_reserve_version_ids(history, psprintf(INT64_FORMAT, load->last_id));
	if (shared != source)
		scd2_execute("DROP TABLE %s", scd2_relation_sql(shared));
}
