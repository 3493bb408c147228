/*
 * format.c
 *	  Says which columns and indexes a trail has, and when it began.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "trail/trail.h"

/* Is this companion, or this link, a trail's?  Takes no lock. */
bool
scd2_is_trail(Oid companion)
{
	return get_attnum(companion, scd2_companions[COMPANION_TRAIL].first_column) == 1;
}

/*
 * Describes a history by the columns of which its trail has copies.  Those are all that
 * the table has now, in its order, bar the control columns: own and generated ones too.
 * Each counts as tracked unless it is in the key, and no ColumnSet but the key is filled.
 */
History *
scd2_traced_columns(const History *history)
{
	Relation table = relation_open(history->relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(table);
	History *traced = palloc(sizeof(History));
	ListCell *cell;

	*traced = (History){history->relid,		   history->name,
						history->sql,		   history->owner,
						history->settings,	   .columns = palloc(sizeof(Column)),
						.zone = history->zone, .source_zone = history->source_zone};
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (!attribute->attisdropped &&
			!scd2_is_control_column(NameStr(attribute->attname)))
			scd2_append_column(traced, attribute)->use = COLUMN_TRACKED;
	}
	relation_close(table, NoLock);

	foreach(cell, history->settings.key)
	{
		int c = scd2_column_position(traced, lfirst(cell));

		if (c == NO_COLUMN)
			continue;
		traced->columns[c].use = COLUMN_KEY;
		scd2_add_member(&traced->key, c);
	}
	return traced;
}

/* The columns of a trail's unique index. */
List *
scd2_trail_key(void)
{
	return list_make3("_scd2_written_at", "_scd2_version_id", "_scd2_kind");
}

/* The columns of the index that finds a version's traces. */
List *
scd2_trail_version_index(void)
{
	return list_make2("_scd2_kind", "_scd2_version_id");
}

/* Returns an audited history's trail; InvalidOid if it is not audited, or that is gone. */
static Oid
find_trail(const History *history)
{
	return history->settings.audit ? scd2_find_companion(history, COMPANION_TRAIL)
								   : InvalidOid;
}

/*
 * Describes a history's trail, or returns NULL if it has none.  The trail must have been
 * brought up to date.  Takes and keeps AccessShareLock on it.
 */
Trail *
scd2_describe_trail(const History *history)
{
	Oid relid = find_trail(history);
	Relation table;
	Trail *trail;

	if (!OidIsValid(relid))
		return NULL;
	table = relation_open(relid, AccessShareLock);
	trail = palloc(sizeof(Trail));
	*trail = (Trail){relid, scd2_find_index(relid, (IndexSpec){scd2_trail_key()}, true),
					 CreateTupleDescCopy(RelationGetDescr(table))};
	relation_close(table, NoLock);
	return trail;
}

/* A column of the trace of this kind that has the greatest id, or PG_INT64_MIN. */
static int64
of_last_trace(Relation table, Relation index, TraceKind kind, TraceColumn column)
{
	int64 id = PG_INT64_MIN;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple trace;
	bool isnull;

	ScanKeyInit(&key, TRACE_KIND + 1, BTEqualStrategyNumber, F_CHAREQ,
				CharGetDatum(kind));
	scan = systable_beginscan_ordered(table, index, SnapshotSelf, 1, &key);
	if ((trace = systable_getnext_ordered(scan, BackwardScanDirection)) != NULL)
		id = DatumGetInt64(
			heap_getattr(trace, column + 1, RelationGetDescr(table), &isnull));
	systable_endscan_ordered(scan);
	return id;
}

/*
 * Returns the greatest id of a version that a history's trail shows as added or removed,
 * or PG_INT64_MIN.  No later version may get such an id.  A query would take a predicate
 * lock, on which serializable writers would conflict.
 */
int64
scd2_greatest_traced_id(const History *history)
{
	Oid trail = find_trail(history);
	Oid by_version =
		OidIsValid(trail)
			? scd2_find_index(trail, (IndexSpec){scd2_trail_version_index()}, false)
			: InvalidOid;
	Relation table;
	Relation index;
	int64 added;
	int64 removed;

	/* The next load makes a missing index, and then asks again. */
	if (!OidIsValid(by_version))
		return PG_INT64_MIN;
	table = relation_open(trail, AccessShareLock);
	index = index_open(by_version, AccessShareLock);
	added = of_last_trace(table, index, TRACE_ADDED, TRACE_LAST_ID);
	removed = of_last_trace(table, index, TRACE_REMOVED, TRACE_VERSION_ID);
	index_close(index, NoLock);
	relation_close(table, NoLock);
	return Max(added, removed);
}

/*
 * Returns when a history's trail began, as the active snapshot shows it; DT_NOEND if the
 * history is not audited, or its trail is gone.  Reads as the trail's owner, under
 * AccessShareLock, and needs an SPI connection.
 */
TimestampTz
scd2_audited_since(const History *history)
{
	Oid trail = find_trail(history);
	TimestampTz since = DT_NOEND;
	SavedRole saved;

	if (!OidIsValid(trail))
		return since;
	saved = scd2_enter_owner(trail);

	/* A data-only restore into a history that is audited anew leaves two. */
	if (scd2_read(psprintf("SELECT _scd2_written_at FROM %s WHERE _scd2_kind = '%c'"
						   " AND _scd2_version_id = 0 ORDER BY 1 LIMIT 1",
						   scd2_relation_sql(trail), TRACE_BEGAN)) > 0)
		since = scd2_result_int64(DT_NOEND);
	scd2_leave_role(saved);
	return since;
}
