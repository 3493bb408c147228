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

/* Raises an error unless the companion is distributed as its history is. */
static Oid
colocated_companion(const History *history, CompanionKind kind)
{
	Distribution distribution = scd2_distribution(history->relid);
	Oid companion = scd2_find_companion(history, kind);

	if (distribution.column == NULL ||
		!scd2_has_name(distribution.column, history->settings.key))
		refuse_unready(history,
					   "Citus manages it, but does not distribute it by a column of its key.");
	if (scd2_distribution(companion).colocation != distribution.colocation)
		refuse_unready(history, "Its companion tables are not distributed with it.");
	return companion;
}

/* The names of a table's shards.  Those of co-located tables come in the same order. */
static List *
shard_names(Oid relid)
{
	int level = scd2_pin_styles();
	List *names;

	scd2_read_catalogs(
		"SELECT shard_name(logicalrelid, shardid, false) FROM pg_dist_shard WHERE logicalrelid = %u::regclass ORDER BY shardminvalue::int",
		relid);
	names = scd2_result_texts();
	scd2_unpin(level);
	return names;
}

/* A list of ShardTables, without their sources. */
static List *
list_shards(const History *history)
{
	List *names[COMPANION_KINDS] = {NIL};
	List *shards = NIL;
	ListCell *cell;

	foreach_companion(kind)
	{
		if (IS_SHARDED(history, kind))
			names[kind] = shard_names(colocated_companion(history, kind));
	}
	foreach(cell, shard_names(history->relid))
	{
		ShardTables *tables = palloc(sizeof(ShardTables));

		*tables = (ShardTables){foreach_current_index(cell), lfirst(cell)};
		foreach_companion(kind)
		{
			if (tables->number < list_length(names[kind]))
				tables->companions[kind] = list_nth(names[kind], (int) tables->number);
			else if (IS_SHARDED(history, kind))
				refuse_unready(history, "The number of its shards has changed.");
		}
		shards = lappend(shards, tables);
	}
	return shards;
}

static char *
source_column_sql(const LoadTarget *target, int position)
{
	return psprintf("s.%s",
					quote_identifier(NameStr(
						TupleDescAttr(target->source->shape, position)->attname)));
}

/*
 * Returns one source row, as text, for each scope on any shard, since each shard must
 * find the absences of all those scopes.  NIL if each scope lies on one shard.  A
 * delete row with a null in its scope is grouped apart, so that it never stands in for
 * a live row.
 */
static List *
find_scope_rows(const LoadTarget *target, const LoadSpec *spec, Oid source)
{
	const History *history = target->history;
	ColumnSet scope = scd2_scope_columns(target, spec);
	StringInfo values = makeStringInfo();
	const char *distributed_by = scd2_distribution(history->relid).column;
	List *rows;
	int level;

	foreach_column(c, scope)
	{
		if (strcmp(history->columns[c].name, distributed_by) == 0)
			return NIL;
		appendStringInfo(values, "%s%s::text COLLATE \"C\"", values->len > 0 ? ", " : "",
						 source_column_sql(target, target->source->position[c]));
	}
	if (target->source->deleted != NO_COLUMN)
		appendStringInfo(values, ", CASE WHEN num_nulls(%s) > 0 THEN %s::text END",
						 pstrdup(values->data),
						 source_column_sql(target, target->source->deleted));

	level = scd2_pin_styles();
	scd2_execute("SELECT min(ROW(s.*)::text) FROM %s s GROUP BY %s",
				 scd2_relation_sql(source), values->data);
	rows = scd2_result_texts();
	scd2_unpin(level);
	return rows;
}

/* Sends the request to every shard, and adds their results to the tally. */
static void
exchange(const History *history, const Request *request, List *shards, Tally *tally)
{
	Oid mailbox = scd2_find_companion(history, COMPANION_MAILBOX);
	Jsonb *message = scd2_write_request(request, shards);
	uint64 count =
		scd2_execute("UPDATE %s SET " MESSAGE_COLUMN " = %s RETURNING " MESSAGE_COLUMN,
					 scd2_relation_sql(mailbox),
					 scd2_value_sql(JSONBOID, JsonbPGetDatum(message)));
	SPITupleTable *responses = SPI_tuptable;

	if (count != (uint64) list_length(shards))
		refuse_unready(history, "The number of its shards has changed.");
	for (uint64 i = 0; i < count; i++)
	{
		bool isnull;
		LoadResult result = scd2_read_response(DatumGetJsonbP(
			SPI_getbinval(responses->vals[i], responses->tupdesc, 1, &isnull)));

		scd2_tally_add(tally, &result);
	}
}

/* Routes the rows that the load needs, with the stale ones that a shard may ask for. */
static Oid
route_source(const LoadTarget *target, const LoadSpec *spec, Watermark *watermark)
{
	(void) scd2_disputes_begin(target, spec, watermark);
	return scd2_route_source(target, watermark);
}

/*
 * Adds the source to a request and its shards, and returns the table whose shards they
 * will read.  If that is not the source itself, the caller must drop it.
 */
static Oid
add_source(const LoadTarget *target, const Tally *tally, Request *request, List *shards)
{
	const SourceMap *map = target->source;
	Oid colocated = scd2_is_colocated(target)
						? map->relid
						: route_source(target, &request->spec, tally->watermark);
	List *names = shard_names(colocated);
	ListCell *shard;
	ListCell *name;

	forboth(shard, shards, name, names)
		((ShardTables *) lfirst(shard))->source = lfirst(name);
	request->source = map->name;
	foreach_column(c, map->widened)
		request->widened = lappend(request->widened, target->history->columns[c].name);
	if (request->spec.scope != NIL)
		request->spec.other_scopes = find_scope_rows(target, &request->spec, colocated);
	return colocated;
}

/*
 * Does what scd2_run_load does, for a distributed history.  The caller holds the writers'
 * lock on the coordinator, and each shard takes its own.
 *
 * The shards take turns at the ids that follow the last in use.  The workers' sequences
 * cannot serve, because Citus resets them with a node's metadata.
 */
LoadResult
scd2_run_on_cluster(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	List *shards = list_shards(history);
	Tally *tally = scd2_tally_begin(target, spec);
	Request request = {*spec, history->name,
					   .settings = scd2_json_to_text(
						   scd2_settings_to_json(&history->settings, true))};
	Oid colocated =
		target->source != NULL ? add_source(target, tally, &request, shards) : InvalidOid;

	foreach_column(c, history->added)
		request.added_after =
			lappend(request.added_after,
					psprintf(INT64_FORMAT, history->columns[c].added_after));
	request.spec.first_id = scd2_last_version_id(history) + 1;
	request.spec.id_step = list_length(shards);
	exchange(history, &request, shards, tally);

	if (tally->result.last_id > 0)
		scd2_reserve_version_ids(history, psprintf(INT64_FORMAT, tally->result.last_id));
	if (target->source != NULL && colocated != target->source->relid)
		scd2_execute("DROP TABLE %s", scd2_relation_sql(colocated));

	scd2_check_source_rows(target, spec, tally->result.source_rows);
	scd2_check_absences(target, spec, &tally->result);
	scd2_check_removals(target, spec, &tally->result);
	return scd2_tally_result(tally);
}
