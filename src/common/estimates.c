/*
 * estimates.c
 *	  Says about how many rows and bytes some tables have, at a cost that their size does
 *	  not change.
 *
 * The server's statistics would be cheaper still.  But they are missing after a restore,
 * and out of date just after a load, which is when people look.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/common.h"

/* Tables of up to so many pages in all are counted exactly. */
#define SAMPLE_PAGES 300

static int64
count_page(Relation table, BlockNumber page, TupleTableSlot *slot)
{
	ItemPointerData first;
	ItemPointerData last;
	TableScanDesc scan;
	int64 count = 0;

	CHECK_FOR_INTERRUPTS();
	ItemPointerSet(&first, page, FirstOffsetNumber);
	ItemPointerSet(&last, page, MaxOffsetNumber);
	scan = table_beginscan_tidrange(table, GetActiveSnapshot(), &first, &last);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot))
		count++;
	table_endscan(scan);
	return count;
}

/* How many pages can be sampled.  A standby cannot read an unlogged table. */
static int64
pages_of(Relation table)
{
	return table->rd_tableam == GetHeapamTableAmRoutine() &&
				   (RelationIsPermanent(table) || !RecoveryInProgress())
			   ? RelationGetNumberOfBlocks(table)
			   : 0;
}

/*
 * Estimates the rows that the active snapshot sees in a list of tables, from evenly
 * spread pages.  For storage other than the heap it takes the statistics' count.  The
 * caller has locked the tables, and checked any rights.
 */
int64
scd2_estimate_rows(List *tables)
{
	double total_pages = 0;
	double rows = 0;
	double step;
	double next;
	ListCell *cell;

	foreach(cell, tables)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		total_pages += (double) pages_of(table);
		relation_close(table, NoLock);
	}
	step = Max(total_pages / SAMPLE_PAGES, 1);
	next = step / 2;

	foreach(cell, tables)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);
		double pages = (double) pages_of(table);
		TupleTableSlot *slot = table_slot_create(table, NULL);

		while (next < pages)
		{
			rows += step * (double) count_page(table, (BlockNumber) next, slot);
			next += step;
		}
		next -= pages;
		if (table->rd_tableam != NULL && table->rd_tableam != GetHeapamTableAmRoutine())
			rows += Max(table->rd_rel->reltuples, 0);
		ExecDropSingleTupleTableSlot(slot);
		relation_close(table, NoLock);
	}
	return (int64) rint(rows);
}

/*
 * The size of a list of tables, with their indexes and TOAST.  The caller has locked
 * them.
 */
int64
scd2_total_bytes(List *tables)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, tables)
		bytes += DatumGetInt64(DirectFunctionCall1(pg_total_relation_size,
												   ObjectIdGetDatum(lfirst_oid(cell))));
	return bytes;
}
