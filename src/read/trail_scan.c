/*
 * trail_scan.c
 *	  Turns a trail's traces into revisions, of which each concerns one version.
 *
 * Among the readers, only this file and open_trail.c know the trail's stored format.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "read/known.h"
#include "trail/trail.h"

/* The columns of the query.  Revision.values follow. */
typedef enum ScanColumn
{
	AT_WRITTEN,
	AT_KIND,
	AT_FIRST_ID,
	AT_LAST_ID,
	AT_CLOSED,
	AT_VALUES
} ScanColumn;

typedef struct TrailScan
{
	RevisionCallback callback;
	void *arg;
} TrailScan;

/* The select list after AT_CLOSED, for a trace "h". */
static char *
values_sql(const TrailReader *reader)
{
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, ", h._scd2_role, h._scd2_run_id, h._scd2_reason");
	for (int i = 0; i < reader->desc->natts; i++)
		appendStringInfo(sql, ", %s", reader->kept[i]);
	return sql->data;
}

/* A query for the traces "h" that meet a condition. */
static char *
traces_sql(const TrailReader *reader, const char *values, const char *condition)
{
	return psprintf("SELECT _scd2_written_at, _scd2_kind, _scd2_version_id, _scd2_last_id,"
					" _scd2_closed%s FROM %s h WHERE %s",
					values, reader->sql, condition);
}

/* A query for the trace that added the version "v.id", cut down to that version. */
static char *
addition_sql(const TrailReader *reader, const char *values)
{
	return psprintf("SELECT _scd2_written_at, _scd2_kind, v.id, v.id,"
					" ARRAY[_scd2_closed[v.id - _scd2_version_id + 1]]%s"
					" FROM (SELECT * FROM %s WHERE _scd2_kind = '%c' AND _scd2_version_id <= v.id"
					" ORDER BY _scd2_version_id DESC LIMIT 1) h WHERE _scd2_last_id >= v.id",
					values, reader->sql, TRACE_ADDED);
}

/* One entity's traces are looked up by the ids of the versions that it has or had. */
static char *
scan_sql(const TrailReader *reader, TimestampTz after, const char *values)
{
	char *is_later = psprintf("_scd2_written_at > %s", scd2_instant_sql(after));

	if (reader->entity_in_trail == NULL)
		return traces_sql(reader, values, is_later);
	return psprintf("SELECT t.* FROM (SELECT _version_id FROM %s h WHERE %s UNION ALL"
					" SELECT _scd2_version_id FROM %s h WHERE %s AND _scd2_kind = '%c') v (id),"
					" LATERAL (%s UNION ALL %s OFFSET 0) t WHERE %s",
					reader->history->sql, reader->entity_in_history, reader->sql,
					reader->entity_in_trail, TRACE_REMOVED,
					traces_sql(reader, values,
							   HAS_FORMER_ROW " AND _scd2_version_id = v.id"),
					addition_sql(reader, values), is_later);
}

/* Passes on each version of a TRACE_ADDED, and each that one of those closed. */
static void
take_additions(const TrailScan *scan, TupleTableSlot *slot, Revision *revision)
{
	int64 first = revision->version_id;
	uint64 span = (uint64) DatumGetInt64(slot->tts_values[AT_LAST_ID]) - (uint64) first;
	Datum *closed;
	bool *nulls;
	int count;

	if (slot->tts_isnull[AT_LAST_ID] || span >= MAX_ADDED)
		elog(ERROR, "a trace of added versions has no valid range of ids");
	revision->kind = REVISION_ADDED;
	for (uint64 n = 0; n <= span; n++)
	{
		revision->version_id = first + (int64) n;
		scan->callback(revision, scan->arg);
	}
	if (slot->tts_isnull[AT_CLOSED])
		return;

	deconstruct_array(DatumGetArrayTypeP(slot->tts_values[AT_CLOSED]), INT8OID,
					  sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &closed, &nulls,
					  &count);
	revision->kind = REVISION_CLOSED;
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			continue;
		revision->version_id = DatumGetInt64(closed[i]);
		scan->callback(revision, scan->arg);
	}
}

static void
take_trace(TupleTableSlot *slot, void *arg)
{
	const TrailScan *scan = arg;
	Revision revision = {DatumGetInt64(slot->tts_values[AT_FIRST_ID]),
						 DatumGetTimestampTz(slot->tts_values[AT_WRITTEN]),
						 .values = slot->tts_values + AT_VALUES,
						 .nulls = slot->tts_isnull + AT_VALUES};

	switch (DatumGetChar(slot->tts_values[AT_KIND]))
	{
		case TRACE_ADDED:
			take_additions(scan, slot, &revision);
			return;
		case TRACE_END:
			revision.kind = REVISION_END;
			break;
		case TRACE_REWRITTEN:
			revision.kind = REVISION_REWRITTEN;
			break;
		case TRACE_REMOVED:
			revision.kind = REVISION_REMOVED;
			break;
		default:
			return;
	}
	scan->callback(&revision, scan->arg);
}

/*
 * Passes each revision that was written after an instant to a callback, in no order.
 * The callback may read Revision.values only if "with_values".  It may leak memory,
 * and must not write.  Some revisions may be of versions that have been erased or
 * purged.
 */
void
scd2_scan_trail(const TrailReader *reader, TimestampTz after, bool with_values,
				RevisionCallback callback, void *arg)
{
	SavedRole saved = scd2_enter_owner(reader->trail);

	scd2_for_each_row(scan_sql(reader, after, with_values ? values_sql(reader) : ""),
					  reader->params, take_trace, &(TrailScan){callback, arg});
	scd2_leave_role(saved);
}
