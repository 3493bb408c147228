/*
 * reshape.c
 *	  What scd2_rename_column and scd2_rekey do before they alter a history.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "commands/commands.h"

/*
 * Checks that the caller owns the history, takes the writers' lock, and describes it. The
 * settings are not resolved.  "call" is the function's name without "scd2_", and "action"
 * says what it does.
 */
History *
scd2_open_to_reshape(Oid relid, const char *call, const char *action)
{
	History *history;

	PreventCommandIfReadOnly(psprintf("scd2_%s()", call));
	scd2_require_owner(relid, action);
	scd2_refuse_remote(relid, call,
					   "Restore a dump of it, which gives plain tables, or track a new history.");
	scd2_lock_writers(relid);

	history = scd2_describe_tracked(relid);
	if (scd2_is_adopted(history) || history->settings.kind != KIND_HISTORY)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("scd2_%s cannot work on %s \"%s\"", call,
					   scd2_is_adopted(history) ? "adopted history" : scd2_noun(history),
					   history->name),
				scd2_is_adopted(history)
					? errhint(
						  "Drop the view, change the table behind it, and call scd2_adopt again.")
					: errhint(
						  "Call scd2_untrack, alter the table, and pass the present names in the next call that writes to it."),
				scd2_errcolumn(history, NULL));
	scd2_require_control_columns(relid);
	return history;
}

/* Returns a digest of a table's rows, under the latest snapshot or the transaction's. */
static char *
mark_of_writes(Oid table, bool latest)
{
	char *query =
		psprintf("SELECT concat(count(*), ' ', sum(xmin::text::bigint)) FROM %s",
				 scd2_relation_sql(table));
	bool isnull;

	(void) (latest ? scd2_read_latest(query) : scd2_execute("%s", query));
	return TextDatumGetCString(scd2_result(0, &isnull));
}

/*
 * Raises a serialization failure if the transaction's snapshot misses a write.  It
 * compares the tables under both snapshots, since a trigger logs no run.
 */
static void
require_latest_rows(const History *history)
{
	SavedRole saved = scd2_enter_role(GetUserId());
	ListCell *cell;

	foreach(cell, lcons_oid(history->relid, scd2_entity_companions(history)))
	{
		if (strcmp(mark_of_writes(lfirst_oid(cell), false),
				   mark_of_writes(lfirst_oid(cell), true)) != 0)
			scd2_raise_race(history);
	}
	scd2_leave_role(saved);
}

/*
 * Takes AccessExclusiveLock on the current views, and then on the table and its
 * partitions.  Raises a serialization failure if the transaction's snapshot misses a
 * write, whose rows the change would leave behind.  Needs an SPI connection.
 */
void
scd2_lock_to_reshape(const History *history)
{
	scd2_lock_current_views(history->relid);
	LockRelationOid(history->relid, AccessExclusiveLock);
	(void) find_all_inheritors(history->relid, AccessExclusiveLock, NULL);
	scd2_gather_companions(history);

	scd2_push_snapshot();
	(void) scd2_is_filled(history); /* for its checks */
	PopActiveSnapshot();
	if (IsolationUsesXactSnapshot())
		require_latest_rows(history);
}
