/*
 * shard.c
 *	  Runs one shard's part of a load, where the shard is.
 *
 * It reads none of Citus's metadata, since a table that this transaction distributed has
 * none here yet.  The request names the tables instead.  A forged request gains nothing,
 * because every table is reached with the caller's own rights.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "cluster/cluster.h"

/* The table of this name, not locked; InvalidOid if the name is NULL. */
static Oid
find_table(const char *name)
{
	return name == NULL ? InvalidOid
						: RangeVarGetRelid(scd2_parse_relation_name(name, "a shard"),
										   NoLock, false);
}

static Oid
find_companion(const History *history, const ShardTables *tables, CompanionKind kind)
{
	Oid relid = find_table(tables->companions[kind]);

	if (OidIsValid(relid) && !scd2_is_detached_companion(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a shard of a companion table", get_rel_name(relid)));
	if (OidIsValid(relid) != IS_SHARDED(history, kind))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a shard of history \"%s\" lacks a companion table", history->name),
				errhint(DISTRIBUTE_HINT));
	return relid;
}

/* Locks the shard as scd2_lock_for_load does, and describes it as a history. */
static History *
open_shard(const Request *request, const ShardTables *tables)
{
	Oid relid = find_table(tables->history);
	History *history;

	scd2_lock_for_load(relid);
	history = scd2_describe_table(relid);
	history->name = request->history;
	history->settings = scd2_settings_from_json(request->settings, history->name);

	/* The coordinator has already altered every shard, as far as it may. */
	if (!request->spec.dry_run)
		history->settings.on_schema_change = SCHEMA_IGNORE;
	scd2_require_kind(relid, &history->settings, KIND_HISTORY);
	scd2_require_control_columns(relid);
	history->given = palloc(sizeof(GivenFacts));
	*history->given =
		(GivenFacts){.widened = request->widened, .added_after = request->added_after};
	scd2_resolve_settings(history);
	scd2_check_settings(history);

	foreach_companion(kind)
	{
		if (scd2_companions[kind].has_entities)
			history->given->companions[kind] = find_companion(history, tables, kind);
	}
	return history;
}

static Jsonb *
serve(Jsonb *message, const char *mailbox)
{
	ShardTables tables;
	Request request = scd2_read_request(message, mailbox, &tables);
	LoadSpec *spec = &request.spec;
	History *history = open_shard(&request, &tables);
	Oid source = find_table(tables.source);
	SourceMap *map = NULL;
	LoadTarget *target;
	LoadResult result;

	if (OidIsValid(source))
	{
		(void) scd2_lock_tables(source);
		map = scd2_map_source(history, source,
							  scd2_source_shape(source, &history->settings));
		map->name = request.source;
	}
	(void) scd2_lock_tables(history->relid);
	target = scd2_describe_target(history, map, spec->dry_run);
	target->is_empty = scd2_restart_if_empty(history, spec->dry_run);
	scd2_push_snapshot();

	spec->first_id += tables.number;
	result = scd2_run_load(target, spec);
	PopActiveSnapshot();
	return scd2_write_response(&result);
}

/* _scd2_load_shard(): the mailbox's trigger.  It replaces the request by the response. */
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
