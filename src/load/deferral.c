/*
 * deferral.c
 *	  Keeps a source's rows until the matcher can answer for them.
 *
 * Most will prove unchanged.  So of a row that comes straight from a table's page only
 * the TID is kept, by which the few others are fetched again.  The rest are spooled,
 * under TIDs that are made up.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/load.h"

/* Fills one group of a Coverage, whose first offset is never used. */
#define SPOOLED_PER_BLOCK (TIDS_PER_GROUP - 1)

struct Deferral
{
	Load *load;
	Coverage *rows; /* those that are seen have matched */
	Tuplestorestate *spool;
	int64 uncounted; /* rows that have come, and have not been passed on */
	MemoryContext scratch;

	/* For fetching. */
	Reader *reader;
	Relation table; /* or NULL */
	TupleTableSlot *slot;
};

/* "rows" is empty. */
Deferral *
scd2_deferral_begin(Load *load, Coverage *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(load->context);
	Deferral *deferral = palloc0(sizeof(Deferral));

	deferral->load = load;
	deferral->rows = rows;
	deferral->spool = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	deferral->scratch =
		AllocSetContextCreate(load->context, "scd2 deferral", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
	return deferral;
}

static ItemPointerData
spooled_tid(int64 number)
{
	ItemPointerData tid;

	ItemPointerSet(&tid, number / SPOOLED_PER_BLOCK, number % SPOOLED_PER_BLOCK + 1);
	return tid;
}

/* "slot" is what the row was made from.  False if there is no room. */
bool
scd2_defer(Deferral *deferral, Matcher *matcher, Fingerprint fingerprint, Row *row,
		   const TupleTableSlot *slot)
{
	const Load *load = deferral->load;

	/* A watermark looks at every row, also those that are skipped. */
	bool is_stored = TTS_IS_BUFFERTUPLE(slot) && ItemPointerIsValid(&slot->tts_tid) &&
					 load->watermark == NULL;
	ItemPointerData tid =
		is_stored ? slot->tts_tid : spooled_tid(tuplestore_tuple_count(deferral->spool));
	uint32 place;

	if (!scd2_cover(deferral->rows, is_stored ? slot->tts_tableOid : InvalidOid, &tid,
					&place))
		return false;
	scd2_match_later(matcher, fingerprint, place);
	deferral->uncounted++;
	if (!is_stored)
		scd2_row_spool(&load->format, row, deferral->spool);
	return true;
}

static void
close_table(Deferral *deferral)
{
	if (deferral->table == NULL)
		return;
	ExecDropSingleTupleTableSlot(deferral->slot);
	table_close(deferral->table, NoLock);
}

/* The source's query has returned this row, under the same snapshot, and has locked its
 * table. */
static void
fetch_again(Oid relid, ItemPointer tid, void *arg)
{
	Deferral *deferral = arg;
	MemoryContext caller;

	if (!OidIsValid(relid))
		return;
	if (deferral->table == NULL || RelationGetRelid(deferral->table) != relid)
	{
		close_table(deferral);
		deferral->table = table_open(relid, NoLock);
		deferral->slot = table_slot_create(deferral->table, NULL);
	}
	if (!table_tuple_fetch_row_version(deferral->table, tid, GetActiveSnapshot(),
									   deferral->slot))
		elog(ERROR, "could not fetch a source row again");

	caller = MemoryContextSwitchTo(deferral->scratch);
	slot_getallattrs(deferral->slot);
	deferral->uncounted--;
	deferral->load->run.source_rows--;
	scd2_take_row(deferral->reader, deferral->slot, 0);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(deferral->scratch);
}

static void
release_spooled(Deferral *deferral)
{
	Load *load = deferral->load;
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(load->format.desc, &TTSOpsMinimalTuple);
	Row row;

	scd2_row_init(&load->format, &row);
	for (int64 number = 0; scd2_row_unspool(&load->format, &row, deferral->spool, slot);
		 number++)
	{
		MemoryContext caller = MemoryContextSwitchTo(deferral->scratch);
		ItemPointerData tid = spooled_tid(number);

		scd2_tick(load, "sorting out the unchanged rows");
		if (!scd2_was_seen(deferral->rows, InvalidOid, &tid))
		{
			deferral->uncounted--;
			scd2_batch_add(load->batch, &row);
		}
		else if (load->watermark != NULL)
			scd2_watermark_advance(load->watermark, &row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(deferral->scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
}

/* Sends the rows that have not matched to the batch.  The filter must take no more. */
void
scd2_deferral_end(Deferral *deferral, Reader *reader)
{
	deferral->reader = reader;
	scd2_coverage_seal(deferral->rows);
	scd2_visit_unseen(deferral->rows, fetch_again, deferral);
	close_table(deferral);
	release_spooled(deferral);
	tuplestore_end(deferral->spool);

	/* Those that matched, and any that a view returned again from the same tuple. */
	deferral->load->run.counts[OUTCOME_UNCHANGED] += deferral->uncounted;
}
