/*
 * status.c
 *	  The function behind the view scd2_status.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "read/read.h"
#include "trail/trail.h"

typedef enum StatusColumn
{
	STATUS_VERSIONS,
	STATUS_BYTES,
	STATUS_EVENTS,
	STATUS_REJECTS,
	STATUS_COMPANION_BYTES,
	STATUS_LAST_RUN,
	STATUS_PROTECTED,
	STATUS_AUDITED_SINCE,
	STATUS_PURGED_BEFORE,
	STATUS_COLUMNS
} StatusColumn;

typedef struct Status
{
	Datum values[STATUS_COLUMNS];
	bool nulls[STATUS_COLUMNS];
} Status;

static void
show(Status *status, StatusColumn column, Datum value)
{
	status->values[column] = value;
	status->nulls[column] = false;
}

/* Returns a list of the companion, locked; NIL if there is none with rows of its own. */
static List *
lock_companion(const History *history, CompanionKind kind)
{
	Oid relid =
		scd2_companions[kind].is_bare ? InvalidOid : scd2_find_companion(history, kind);

	if (!OidIsValid(relid))
		return NIL;
	LockRelationOid(relid, AccessShareLock);
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) ? list_make1_oid(relid)
																  : NIL;
}

static void
show_sizes(Status *status, const History *history, List *tables)
{
	int64 companion_bytes = 0;

	show(status, STATUS_VERSIONS, Int64GetDatum(scd2_estimate_rows(tables)));
	show(status, STATUS_BYTES, Int64GetDatum(scd2_total_bytes(tables)));
	foreach_companion(kind)
	{
		List *companion = lock_companion(history, kind);

		companion_bytes += scd2_total_bytes(companion);
		if (kind == COMPANION_EVENTS || kind == COMPANION_REJECTS)
			show(status, kind == COMPANION_EVENTS ? STATUS_EVENTS : STATUS_REJECTS,
				 Int64GetDatum(scd2_estimate_rows(companion)));
	}
	show(status, STATUS_COMPANION_BYTES, Int64GetDatum(companion_bytes));
}

static void
show_last_run(Status *status, Oid log)
{
	SavedRole saved = scd2_enter_owner(log);

	if (scd2_read(
			psprintf("SELECT start::timestamptz FROM %s ORDER BY run_id DESC LIMIT 1",
					 scd2_relation_sql(log))) > 0)
		status->values[STATUS_LAST_RUN] = scd2_result(0, &status->nulls[STATUS_LAST_RUN]);
	scd2_leave_role(saved);
}

static void
show_audit(Status *status, const History *history)
{
	TimestampTz since = scd2_audited_since(history);

	if (since != DT_NOEND)
		show(status, STATUS_AUDITED_SINCE, TimestampTzGetDatum(since));
}

/* Does each table have its protecting trigger, enabled?  The first is the history. */
static bool
are_guarded(List *tables)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		const TriggerRow *guard =
			scd2_find_trigger(lfirst_oid(cell), foreach_current_index(cell) == 0
													? SETTINGS_FUNCTION
													: PROTECT_FUNCTION);

		if (guard == NULL || guard->is_disabled)
			return false;
	}
	return true;
}

/*
 * _scd2_show_status(history): its row in scd2_status, or none if the caller may not
 * read it.  Takes AccessShareLock on it, its partitions and its companions.
 */
SCD2_FUNCTION(scd2_show_status, 1, STATUS_COLUMNS)
{
	History *history =
		scd2_describe_visible(scd2_relation_argument(fcinfo, 0, "history"));
	Status status = {0};
	List *tables;
	Oid log;
	Oid trail;

	InitMaterializedSRF(fcinfo, 0);
	if (history == NULL)
		return (Datum) 0;
	memset(status.nulls, true, sizeof(status.nulls));

	scd2_connect();
	tables = find_all_inheritors(history->relid, AccessShareLock, NULL);
	if (!scd2_is_adopted(history) && !scd2_is_remote(history->relid))
		show_sizes(&status, history, tables);
	if (OidIsValid(log = scd2_readable_log(history)))
		show_last_run(&status, log);
	show(&status, STATUS_PROTECTED,
		 BoolGetDatum(history->settings.protect && are_guarded(tables)));
	if (OidIsValid(trail = scd2_find_companion(history, COMPANION_TRAIL)) &&
		scd2_owner_can_reach(trail))
		show_audit(&status, history);
	if (history->settings.purged_before != NULL)
		show(&status, STATUS_PURGED_BEFORE,
			 TimestampTzGetDatum(scd2_cutoffs(&history->settings).versions));
	scd2_return_row(fcinfo, status.values, status.nulls);
	scd2_disconnect();
	return (Datum) 0;
}
