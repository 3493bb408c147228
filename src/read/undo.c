/*
 * undo.c
 *	  Takes versions back through their revisions.
 *
 * The revisions are spooled, and one query sorts them together with the history's rows:
 * by version, and then from the present back.  Only two rows are held at a time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "read/known.h"

/* The columns of the spool and of the query.  The history's follow. */
typedef enum SpoolColumn
{
	AT_VERSION_ID,
	AT_WRITTEN,
	AT_KIND, /* null in a row of the history */
	AT_AUTHOR,
	AT_ROW = AT_AUTHOR + AUTHOR_COLUMNS
} SpoolColumn;

typedef struct Spooled
{
	Undo *undo;
	TupleDesc desc;
	Tuplestorestate *rows;
	Datum *values;
	bool *nulls;
} Spooled;

/* The version at hand.  An empty slot means that it did not exist. */
typedef struct Progress
{
	Undo *undo;
	int64 version_id;
	TupleTableSlot *row; /* as it was before the revisions undone so far */
	TupleTableSlot *spare;
} Progress;

static TupleDesc
spool_desc(TupleDesc row)
{
	static const Oid types[AT_ROW] = {INT8OID, TIMESTAMPTZOID, INT4OID,
									  TEXTOID, INT8OID,		   TEXTOID};
	TupleDesc desc = CreateTemplateTupleDesc(AT_ROW + row->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute model = i >= AT_ROW ? TupleDescAttr(row, i - AT_ROW) : NULL;
		bool has_model = model != NULL && !model->attisdropped;

		TupleDescInitEntry(desc, (AttrNumber) (i + 1), psprintf("c%d", i),
						   has_model	   ? model->atttypid
						   : model == NULL ? types[i]
										   : INT4OID,
						   -1, 0);
		if (has_model)
			TupleDescInitEntryCollation(desc, (AttrNumber) (i + 1), model->attcollation);
	}
	return desc;
}

static void
spool_revision(const Revision *revision, void *arg)
{
	Spooled *spool = arg;
	int count = spool->desc->natts - AT_AUTHOR;

	if (spool->undo->wants != NULL &&
		!spool->undo->wants(spool->undo, revision->version_id))
		return;
	spool->values[AT_VERSION_ID] = Int64GetDatum(revision->version_id);
	spool->values[AT_WRITTEN] = TimestampTzGetDatum(revision->written_at);
	spool->values[AT_KIND] = Int32GetDatum(revision->kind);
	memcpy(spool->values + AT_AUTHOR, revision->values, sizeof(Datum) * count);
	memcpy(spool->nulls + AT_AUTHOR, revision->nulls, sizeof(bool) * count);
	tuplestore_putvalues(spool->rows, spool->desc, spool->values, spool->nulls);
}

static char *
sorting_sql(const Undo *undo)
{
	const TrailReader *reader = undo->reader;
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql,
						   "TABLE scd2_revisions UNION ALL"
						   " SELECT _version_id, 'infinity', NULL, NULL, NULL, NULL");
	for (int i = 0; i < reader->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(reader->desc, i);

		appendStringInfo(sql, ", %s",
						 attribute->attisdropped
							 ? "NULL"
							 : quote_identifier(NameStr(attribute->attname)));
	}
	appendStringInfo(sql, " FROM %s h WHERE %s", reader->history->sql,
					 reader->entity_in_history != NULL ? reader->entity_in_history
													   : "true");
	if (!undo->has_all)
		appendStringInfoString(sql,
							   " AND _version_id IN (SELECT c0 FROM scd2_revisions)");
	appendStringInfoString(sql, " ORDER BY 1, 2 DESC");
	return sql->data;
}

/* Copies a row into a slot, without its end if "as_open". */
static void
hold(const TrailReader *reader, TupleTableSlot *slot, const Datum *values,
	 const bool *nulls, bool as_open)
{
	ExecClearTuple(slot);
	memcpy(slot->tts_values, values, sizeof(Datum) * reader->desc->natts);
	memcpy(slot->tts_isnull, nulls, sizeof(bool) * reader->desc->natts);
	slot->tts_isnull[reader->until] |= as_open;
	ExecMaterializeSlot(ExecStoreVirtualTuple(slot));
}

static TupleTableSlot *
if_held(TupleTableSlot *slot)
{
	return TTS_EMPTY(slot) ? NULL : slot;
}

static void
undo_revision(Progress *progress, const Revision *revision)
{
	Undo *undo = progress->undo;
	const TrailReader *reader = undo->reader;
	const Datum *values = revision->values + AUTHOR_COLUMNS;
	const bool *nulls = revision->nulls + AUTHOR_COLUMNS;
	TupleTableSlot *left = progress->row;
	TupleTableSlot *found = progress->spare;

	/* It vanished without a revision, so it has been erased or purged. */
	if (TTS_EMPTY(left) && revision->kind != REVISION_REMOVED)
		return;

	switch (revision->kind)
	{
		case REVISION_ADDED:
			ExecClearTuple(found);
			break;
		case REVISION_CLOSED:
			hold(reader, found, left->tts_values, left->tts_isnull, true);
			break;
		case REVISION_END:
		case REVISION_REWRITTEN:
		case REVISION_REMOVED:
			hold(reader, found, values, nulls, false);
			break;
	}
	if (undo->undone != NULL)
		undo->undone(undo, revision, if_held(left), if_held(found));
	progress->row = found;
	progress->spare = left;
}

static void
end_version(Progress *progress)
{
	Undo *undo = progress->undo;

	if (!TTS_EMPTY(progress->row) && undo->restored != NULL)
		undo->restored(undo, progress->row);
	ExecClearTuple(progress->row);
}

static void
take_sorted(TupleTableSlot *slot, void *arg)
{
	Progress *progress = arg;
	const Datum *values = slot->tts_values;
	Revision revision = {DatumGetInt64(values[AT_VERSION_ID]),
						 DatumGetTimestampTz(values[AT_WRITTEN]),
						 (RevisionKind) DatumGetInt32(values[AT_KIND]),
						 values + AT_AUTHOR, slot->tts_isnull + AT_AUTHOR};

	if (revision.version_id != progress->version_id || slot->tts_isnull[AT_KIND])
		end_version(progress);
	progress->version_id = revision.version_id;

	if (slot->tts_isnull[AT_KIND])
		hold(progress->undo->reader, progress->row, values + AT_ROW,
			 slot->tts_isnull + AT_ROW, false);
	else
		undo_revision(progress, &revision);
}

/* Visits versions by id, and undoes the revisions of each from the newest back. */
void
scd2_undo(Undo *undo)
{
	const TrailReader *reader = undo->reader;
	Spooled spool = {undo};
	Progress progress = {undo};
	SavedRole saved;

	scd2_connect();
	spool.desc = spool_desc(reader->desc);
	spool.rows = tuplestore_begin_heap(false, false, work_mem);
	spool.values = palloc(sizeof(Datum) * spool.desc->natts);
	spool.nulls = palloc0(sizeof(bool) * spool.desc->natts);
	scd2_scan_trail(reader, undo->after, true, spool_revision, &spool);
	scd2_register_rows("scd2_revisions", spool.rows, spool.desc, CurrentMemoryContext);

	progress.row = MakeSingleTupleTableSlot(reader->desc, &TTSOpsVirtual);
	progress.spare = MakeSingleTupleTableSlot(reader->desc, &TTSOpsVirtual);
	saved = scd2_enter_owner(reader->trail);
	scd2_read_each(sorting_sql(undo), reader->params, take_sorted, &progress);
	scd2_leave_role(saved);
	end_version(&progress);

	tuplestore_end(spool.rows);
	scd2_disconnect();
}
