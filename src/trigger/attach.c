/*
 * attach.c
 *	  scd2_attach and scd2_detach.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "trigger/trigger.h"

/* Holds off its writers, so that no row falls between the load and the triggers. */
static List *
lock_staging(Oid staging)
{
	const char *name = get_rel_name(staging);
	char kind = get_rel_relkind(staging);
	AclMode rights = ACL_SELECT | ACL_TRIGGER;
	List *tables;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" cannot be a staging table", name),
				errdetail_relkind_not_supported(kind),
				errhint(
					"Attach the table that is written to, or load from this with scd2_merge."));
	if (pg_class_aclmask(staging, GetUserId(), rights, ACLMASK_ALL) != rights)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for staging table \"%s\"", name),
				errhint("Attaching it takes SELECT and TRIGGER on it."));

	LockRelationOid(staging, ShareRowExclusiveLock);
	tables = find_all_inheritors(staging, ShareRowExclusiveLock, NULL);
	if (kind == RELKIND_RELATION && list_length(tables) > 1)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("staging table \"%s\" has inheritance children", name),
				errdetail("Its triggers would miss what is written to them."),
				errhint("Attach each child, or load from the parent with scd2_merge."));
	return tables;
}

static bool
is_subscribed(Oid staging)
{
	return scd2_execute("SELECT FROM pg_catalog.pg_subscription_rel WHERE srrelid OPERATOR(pg_catalog.=) %u::pg_catalog.oid",
						staging) > 0;
}

static void
choose_level(Attachment *attachment, FunctionCallInfo fcinfo, int argno)
{
	Oid staging = attachment->staging;
	bool subscribed = is_subscribed(staging);
	bool is_needed = subscribed || has_superclass(staging) ||
					 get_rel_relkind(staging) == RELKIND_PARTITIONED_TABLE;

	attachment->on_replicas = subscribed || scd2_flag_argument(fcinfo, argno);
	attachment->row_level = is_needed || attachment->on_replicas;
	if (is_needed && !PG_ARGISNULL(argno) && !PG_GETARG_BOOL(argno))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("statement triggers would miss writes to \"%s\"",
					   get_rel_name(staging)),
				subscribed
					? errdetail("Logical replication does not fire them.")
					: errdetail(
						  "They fire only for the table that a statement names, not for its parent or partitions."),
				errhint("Leave out row_level."));
}

/* A table and one of its partitions would both load the partition's rows. */
static void
refuse_overlap(const History *history, Oid staging, List *partitions)
{
	List *relatives =
		list_concat(get_rel_relispartition(staging) ? get_partition_ancestors(staging)
													: NIL,
					partitions);
	ListCell *cell;

	foreach(cell, scd2_staging_tables(history))
	{
		if (lfirst_oid(cell) != staging && list_member_oid(relatives, lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("\"%s\" shares rows with \"%s\", which is attached to history \"%s\" already",
						   get_rel_name(staging), get_rel_name(lfirst_oid(cell)),
						   history->name),
					errhint("Keep that one, or first remove it with scd2_detach."),
					scd2_errcolumn(history, NULL));
	}
}

/* One on part of the key makes the whole unique too. */
static bool
is_unique_within(Oid relid, Bitmapset *columns)
{
	Relation index = index_open(relid, AccessShareLock);
	Form_pg_index form = index->rd_index;
	bool result =
		form->indisunique && form->indisvalid && RelationGetIndexPredicate(index) == NIL;

	for (int i = 0; result && i < form->indnkeyatts; i++)
		result = bms_is_member(form->indkey.values[i], columns);
	index_close(index, AccessShareLock);
	return result;
}

bool
scd2_has_unique_key(const Load *load)
{
	const SourceMap *map = load->source;
	Relation table = table_open(map->relid, NoLock);
	Bitmapset *key = NULL;
	bool is_unique = false;
	ListCell *cell;

	foreach_column(c, load->history->key)
		key =
			bms_add_member(key,
						   get_attnum(map->relid,
									  NameStr(TupleDescAttr(map->shape, map->position[c])
												  ->attname)));
	foreach(cell, RelationGetIndexList(table))
		is_unique |= is_unique_within(lfirst_oid(cell), key);
	table_close(table, NoLock);
	return is_unique;
}

static void
require_mirror(const Load *load)
{
	const SourceMap *map = load->source;

	if (!scd2_has_unique_key(load))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("staging table \"%s\" has no unique index on the key of history \"%s\"",
					   map->name, load->history->name),
				errdetail("Without one, deleting a row need not delete its entity."),
				errhint("Create one on (%s), or leave out deletes.",
						scd2_column_list(load->history, load->history->key, "")),
				scd2_errcolumn(load->history, NULL));
	if (check_enable_rls(map->relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security hides rows of staging table \"%s\" from this role",
					   map->name),
				errdetail("Their entities would be taken for deleted."),
				errhint("Attach it as a role that is not subject to its policies."));
}

static void
warn_of_others(const Load *load)
{
	if (load->absent_entities > 0 && list_length(scd2_staging_tables(load->history)) > 1)
		ereport(WARNING,
				errmsg("entities that \"%s\" lacks were deleted from history \"%s\", which has other staging tables",
					   load->source->name, load->history->name),
				errhint(
					"A history can mirror only one table. If the others have those entities, attach them again without deletes."));
}

SCD2_FUNCTION(scd2_attach, 4, 10)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Attachment attachment = {.staging = scd2_relation_argument(fcinfo, 1, "staging"),
							 .deletes = scd2_flag_argument(fcinfo, 2)};
	List *tables;
	Load *load;

	PreventCommandIfReadOnly("scd2_attach()");
	scd2_require_owner(relid, "attach a table to it");
	scd2_refuse_remote(relid, "attach", "Load it with scd2_merge.");
	scd2_refuse_remote(attachment.staging, "attach", "Load from it with scd2_merge.");
	tables = lock_staging(attachment.staging);

	load = scd2_begin_load("attach", relid, attachment.staging, false);
	choose_level(&attachment, fcinfo, 3);
	refuse_overlap(load->history, attachment.staging, tables);
	scd2_follow_settings(load, NULL);
	load->by_transaction = true;
	load->complete = load->marks = attachment.deletes;
	load->run.at =
		Max(GetCurrentTransactionStartTimestamp(), load->run.state.latest_at + 1);
	load->run.state.latest_at = load->run.at;

	scd2_prepare_load(load, attachment.staging);
	if (attachment.deletes)
		require_mirror(load);
	scd2_install_triggers(load->history, &attachment);

	/* No trigger has seen the rows that are newer than the transaction's snapshot either. */
	PushActiveSnapshot(GetLatestSnapshot());
	scd2_read_source(load);
	PopActiveSnapshot();

	scd2_decide_load(load);
	warn_of_others(load);
	scd2_end_load(load);

	scd2_return_counts(fcinfo, load);
	scd2_disconnect();
	return (Datum) 0;
}

SCD2_FUNCTION(scd2_detach, 2, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid staging = scd2_relation_argument(fcinfo, 1, "staging");
	History *history;
	bool is_attached;

	PreventCommandIfReadOnly("scd2_detach()");
	scd2_require_owner(relid, "detach a table from it");

	/* The right to lock the table comes from its being attached. */
	scd2_begin_trial();
	history = scd2_describe_history(relid);
	is_attached = scd2_find_permit(history, staging) != NULL;
	scd2_end_trial(false);
	if (is_attached)
	{
		LockRelationOid(staging, AccessExclusiveLock);
		(void) find_all_inheritors(staging, AccessExclusiveLock, NULL);
	}

	scd2_lock_writers(relid);
	if (!scd2_remove_triggers(scd2_describe_history(relid), staging))
		ereport(NOTICE, errmsg("\"%s\" is not attached to history \"%s\", skipping",
							   get_rel_name(staging), history->name));
	PG_RETURN_VOID();
}
