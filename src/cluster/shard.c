/*
 * shard.c
 *	  Runs one shard's part of a load, where the shard is.
 *
 * It reads no metadata of Citus's: a table that this transaction distributed has none
 * here yet.  The request names the tables instead.  A forged one gains nothing, since
 * every table is reached with the caller's own rights.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "cluster/cluster.h"

static Oid
find_part(List *parts, ShardPart part)
{
	const char *name = list_nth(parts, part);

	return *name == '\0' ? InvalidOid
						 : RangeVarGetRelid(scd2_parse_relation_name(name, "a shard"),
											NoLock, false);
}

static Oid
find_companion(List *parts, ShardPart part)
{
	Oid relid = find_part(parts, part);

	if (OidIsValid(relid) && !scd2_is_detached_companion(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a shard of a companion table", get_rel_name(relid)));
	return relid;
}

static History *
open_shard(const Request *request, List *parts, bool dry_run)
{
	Oid relid = find_part(parts, PART_HISTORY);
	History *history;

	scd2_lock_for_load(relid);
	history = scd2_describe_table(relid);
	history->name = request->history;
	history->settings = scd2_settings_from_json(request->settings, history->name);
	history->given = palloc(sizeof(GivenFacts));
	*history->given =
		(GivenFacts){{[COMPANION_EVENTS] = find_companion(parts, PART_EVENTS),
					  [COMPANION_REJECTS] = find_companion(parts, PART_REJECTS)},
					 request->widened};

	/* The coordinator has altered every shard, as far as it may. */
	if (!dry_run)
		history->settings.on_schema_change = SCHEMA_IGNORE;
	scd2_require_kind(relid, &history->settings, KIND_HISTORY);
	scd2_require_control_columns(relid);
	scd2_resolve_settings(history);
	scd2_check_settings(history);
	if (!OidIsValid(history->given->companions[COMPANION_REJECTS]) ||
		history->event_time != OidIsValid(history->given->companions[COMPANION_EVENTS]))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a shard of history \"%s\" lacks a companion table", history->name),
				errhint(DISTRIBUTE_HINT));
	return history;
}

static Jsonb *
serve(Jsonb *message, const char *anchor)
{
	List *parts = scd2_requested_parts(message, anchor);
	Oid source = find_part(parts, PART_SOURCE);
	Load *load = palloc0(sizeof(Load));
	Request request;

	scd2_read_request(message, load, &request);
	load->history = open_shard(&request, parts, load->dry_run);
	load->source_name = request.source;
	load->scope_rows = request.scope_rows;
	if (request.key != NULL)
		load->key =
			DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(request.key)));

	/* The shards take turns at the numbers that follow the last. */
	load->keeps_ids = true;
	load->id_step = request.shards;
	load->next_id = request.last_id + 1 + pg_strtoint32(list_nth(parts, PART_NUMBER));

	scd2_begin_shard_load(load, source);
	scd2_feed_load(load, source);
	scd2_decide_load(load);
	scd2_end_load(load);
	return scd2_write_response(load);
}

/* _scd2_load_shard(): replaces the request in an anchor's row by the response. */
SCD2_FUNCTION(scd2_load_shard, 0, 0)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	int column = CALLED_AS_TRIGGER(fcinfo)
					 ? get_attnum(RelationGetRelid(trigger->tg_relation), MESSAGE_COLUMN)
					 : InvalidAttrNumber;
	HeapTuple result;
	Datum message;
	bool isnull;

	if (column == InvalidAttrNumber || !TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		SPI_gettypeid(RelationGetDescr(trigger->tg_relation), column) != JSONBOID)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired by the trigger that scd2_distribute makes",
					   SHARD_FUNCTION));
	message = heap_getattr(trigger->tg_newtuple, column,
						   RelationGetDescr(trigger->tg_relation), &isnull);
	if (isnull)
		return PointerGetDatum(trigger->tg_newtuple);

	scd2_connect();
	message =
		JsonbPGetDatum(serve(DatumGetJsonbP(message),
							 scd2_relation_sql(RelationGetRelid(trigger->tg_relation))));
	result = SPI_modifytuple(trigger->tg_relation, trigger->tg_newtuple, 1, &column,
							 &message, NULL);
	scd2_disconnect();
	return PointerGetDatum(result);
}
