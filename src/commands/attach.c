/*
 * attach.c
 *	  scd2_attach and scd2_detach.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "commands/commands.h"
#include "trigger/trigger.h"

/*
 * Checks a staging table and locks out its writers, so that each row is either loaded
 * now or seen by the triggers.  Returns the table and its partitions.
 */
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
	return scd2_read_catalogs("SELECT FROM pg_subscription_rel WHERE srrelid = %u",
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

/* Refuses a parent or partition of an attached table, since both would load its rows. */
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

/* Raises an error unless deleting a row is sure to mean deleting its entity. */
static void
require_mirror(const LoadTarget *target)
{
	const SourceMap *map = target->source;

	if (!scd2_has_unique_key(target))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("staging table \"%s\" has no unique index on the key of history \"%s\"",
					   map->name, target->history->name),
				errdetail("Without one, deleting a row need not delete its entity."),
				errhint("Create one on (%s), or leave out deletes.",
						scd2_column_list(target->history, target->history->key, "")),
				scd2_errcolumn(target->history, NULL));
	if (check_enable_rls(map->relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security hides rows of staging table \"%s\" from this role",
					   map->name),
				errdetail("Their entities would be taken for deleted."),
				errhint("Attach it as a role that is not subject to its policies."));
}

static void
warn_of_others(const LoadTarget *target)
{
	if (list_length(scd2_staging_tables(target->history)) > 1)
		ereport(WARNING,
				errmsg("entities that \"%s\" lacks were deleted from history \"%s\", which has other staging tables",
					   target->source->name, target->history->name),
				errhint(
					"A history can mirror only one table. If the others have those entities, attach them again without deletes."));
}

/*
 * scd2_attach(history, staging, deletes, row_level): installs the triggers, and loads the
 * rows that are there.  It locks out the staging table's writers, and the history's.
 */
SCD2_FUNCTION(scd2_attach, 4, 10)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Attachment attachment = {.staging = scd2_relation_argument(fcinfo, 1, "staging"),
							 .deletes = scd2_flag_argument(fcinfo, 2)};
	Pipeline *pipeline;
	LoadResult result;
	LoadCall *call;
	List *tables;

	PreventCommandIfReadOnly("scd2_attach()");
	scd2_require_owner(relid, "attach a table to it");
	scd2_refuse_remote(relid, "attach", "Load it with scd2_merge.");
	scd2_refuse_remote(attachment.staging, "attach", "Load from it with scd2_merge.");
	tables = lock_staging(attachment.staging);

	call = scd2_begin_call(LOAD_ATTACH, relid, attachment.staging, false);
	if (call->history->settings.export_column != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot attach a table to history \"%s\", which has an export_column",
					   call->history->name),
				errdetail(TRIGGERS_AND_EXPORTS),
				errhint("Call scd2_merge after each export."),
				scd2_errcolumn(call->history, NULL));
	choose_level(&attachment, fcinfo, 3);
	refuse_overlap(call->history, attachment.staging, tables);
	call->spec.replaces = REPLACE_OWN;
	call->spec.absence = attachment.deletes ? ABSENCE_COMPLETE : ABSENCE_NONE;
	call->spec.at =
		Max(GetCurrentTransactionStartTimestamp(), call->run.state.latest_at + 1);
	call->run.state.latest_at = call->spec.at;

	scd2_prepare_call(call, NULL);
	scd2_require_trigger_indexes(call->target);
	if (attachment.deletes)
		require_mirror(call->target);
	scd2_install_triggers(call->history, &attachment);

	/* Rows newer than the transaction's snapshot are read too, since no trigger saw them. */
	pipeline = scd2_pipeline_begin(call->target, &call->spec);
	PushActiveSnapshot(GetLatestSnapshot());
	scd2_pipeline_read_source(pipeline);
	PopActiveSnapshot();
	result = scd2_pipeline_end(pipeline);

	if (result.absent_entities > 0)
		warn_of_others(call->target);
	scd2_end_call(call, &result);

	scd2_return_counts(fcinfo, call);
	scd2_disconnect();
	return (Datum) 0;
}

/*
 * scd2_detach(history, staging): drops the triggers.  It takes AccessExclusiveLock
 * on the staging table, and then the writers' lock.
 */
SCD2_FUNCTION(scd2_detach, 2, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid staging = scd2_relation_argument(fcinfo, 1, "staging");
	History *history;
	bool is_attached;

	PreventCommandIfReadOnly("scd2_detach()");
	scd2_require_owner(relid, "detach a table from it");

	/* The caller need not own the staging table, so it is locked only if it is attached. */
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
