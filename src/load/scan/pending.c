/*
 * pending.c
 *	  Holds source rows until the fingerprint join can answer for them.
 *
 * Most will prove unchanged.  So of a row that comes straight from a table's page only
 * the TID is kept, by which the few unmatched ones are fetched again.  Any other row is
 * spooled, under a TID that is made up from its number.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "load/scan/scan.h"

/* Fills one group of a TidSet, whose offset 0 is never used. */
#define SPOOLED_PER_BLOCK (TIDS_PER_GROUP - 1)

struct PendingRows
{
	Tally *tally;
	TidSet *tids;
	Spool spool;

	/* For giving the unmatched rows back. */
	Relation table; /* or NULL */
	TupleTableSlot *slot;
	int64 unspooled;
	Row row;
};

/* Starts to hold rows in "tids", which is empty. */
PendingRows *
scd2_pending_begin(const RowFormat *format, Tally *tally, TidSet *tids)
{
	PendingRows *pending = palloc0(sizeof(PendingRows));

	pending->tally = tally;
	pending->tids = tids;
	scd2_spool_init(&pending->spool, format);
	scd2_row_init(format, &pending->row);
	return pending;
}

static ItemPointerData
spooled_tid(int64 number)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, number / SPOOLED_PER_BLOCK, number % SPOOLED_PER_BLOCK + 1);
	return tid;
}

/*
 * Gives a place in the TidSet to a row that has no TID, and that the caller keeps.  Such
 * rows are numbered from 0.  False if there is no room.
 */
bool
scd2_pending_add_numbered(PendingRows *pending, int64 number, uint32 *place)
{
	ItemPointerData tid = spooled_tid(number);

	return scd2_tid_set_add(pending->tids, InvalidOid, &tid, place);
}

/* Has such a row matched a version?  The TidSet must be sealed. */
bool
scd2_numbered_is_matched(const PendingRows *pending, int64 number)
{
	ItemPointerData tid = spooled_tid(number);

	return scd2_tid_is_matched(pending->tids, InvalidOid, &tid);
}

/*
 * Holds a row that was made from this slot, and gives its place in the TidSet.  False if
 * there is no room.
 */
bool
scd2_pending_add(PendingRows *pending, Row *row, const TupleTableSlot *slot,
				 uint32 *place)
{
	ItemPointerData tid;

	/* With a watermark the whole row is kept, since matched rows advance it too. */
	if (scd2_is_stored_tuple(slot) && pending->tally->watermark == NULL)
	{
		tid = slot->tts_tid;
		return scd2_tid_set_add(pending->tids, slot->tts_tableOid, &tid, place);
	}

	if (!scd2_pending_add_numbered(pending, scd2_spool_count(&pending->spool), place))
		return false;
	scd2_spool_put(&pending->spool, row);
	return true;
}

/* The same for a row that is known only by where it is stored. */
bool
scd2_pending_add_stored(PendingRows *pending, const HashedTuple *tuple, uint32 *place)
{
	ItemPointerData tid = tuple->tid;

	return scd2_tid_set_add(pending->tids, tuple->table, &tid, place);
}

/* Makes it the open table, or closes that for InvalidOid.  The source's query locked it. */
static void
switch_table(PendingRows *pending, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(pending->spool.context);

	if (pending->table != NULL)
	{
		ExecDropSingleTupleTableSlot(pending->slot);
		table_close(pending->table, NoLock);
		pending->table = NULL;
	}
	if (OidIsValid(relid))
	{
		pending->table = table_open(relid, NoLock);
		pending->slot = table_slot_create(pending->table, NULL);
	}
	MemoryContextSwitchTo(caller);
}

/* Fetches a source row again.  The snapshot must be that of the source's query. */
TupleTableSlot *
scd2_fetch_pending(PendingRows *pending, Oid table, ItemPointerData tid)
{
	if (pending->table == NULL || RelationGetRelid(pending->table) != table)
		switch_table(pending, table);
	if (!table_tuple_fetch_row_version(pending->table, &tid, GetActiveSnapshot(),
									   pending->slot))
		elog(ERROR, "could not fetch a source row again");
	slot_getallattrs(pending->slot);
	return pending->slot;
}

/*
 * Fetches the next unmatched row that was held by TID; NULL at the end.  The TidSet
 * must be sealed.
 */
TupleTableSlot *
scd2_next_pending_tuple(PendingRows *pending)
{
	ItemPointerData tid;
	Oid table;

	while (scd2_next_unmatched_tid(pending->tids, &table, &tid))
	{
		if (OidIsValid(table))
			return scd2_fetch_pending(pending, table, tid);
	}
	switch_table(pending, InvalidOid);
	return NULL;
}

/*
 * Lends out the next spooled row, and says whether it has matched.  NULL at the end,
 * which also frees the spool.  The TidSet must be sealed.
 */
Row *
scd2_next_pending_row(PendingRows *pending, bool *is_matched)
{
	if (!scd2_spool_get(&pending->spool, &pending->row))
	{
		scd2_spool_end(&pending->spool);
		return NULL;
	}
	*is_matched = scd2_numbered_is_matched(pending, pending->unspooled++);
	return &pending->row;
}
