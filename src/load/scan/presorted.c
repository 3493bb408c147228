/*
 * presorted.c
 *	  Finds out whether a first load can do without its sort.
 *
 * Exports often come in the order of their key.  If the key rises strictly, each row is
 * an entity of its own, and in an empty history nothing else bears on it.  Looking at the
 * keys first costs a fifth of what sorting the rows does, and stops at the first that is
 * out of order.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/scan/scan.h"

/* The key's attribute numbers in the source, by column.  NULL if one would be converted. */
static AttrNumber *
key_attributes(const LoadTarget *target)
{
	AttrNumber *attnums = palloc(sizeof(AttrNumber) * target->history->ncolumns);

	foreach_column(c, target->history->key)
	{
		if (target->converters[c] != NULL)
			return NULL;
		attnums[c] = get_attnum(target->source->relid,
								NameStr(scd2_source_column(target, c)->attname));
	}
	return attnums;
}

/*
 * The number of the table's rows if their keys rise, else 0.  No rights are checked,
 * since only that answer leaves here.  A virtual column reads as null, and so does
 * not rise.
 */
static int64
count_rising_keys(const RowFormat *format, Progress *progress, Relation table,
				  const AttrNumber *attnums)
{
	ColumnSet key = format->history->key;
	int64 count = 0;
	TableScanDesc scan =
		table_beginscan_strat(table, GetActiveSnapshot(), 0, NULL, true, false);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 keys", ALLOCSET_DEFAULT_SIZES);
	bool rise = true;
	Row previous;
	Row row;

	scd2_row_init(format, &previous);
	scd2_row_init(format, &row);
	while (rise && table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		scd2_tick(progress, "reading the source's keys");
		foreach_column(c, key)
			row.values[c] = slot_getattr(slot, attnums[c], &row.nulls[c]);
		rise = scd2_rows_compare(format, &previous, &row, key) < 0;
		count++;
		scd2_row_take(&previous, &row, key);
		scd2_row_own(format, &previous);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	return rise ? count : 0;
}

/*
 * The number of the source's rows, if each can be decided as it is read; else 0.  The
 * source must be locked, and its query must run under the same snapshot.
 */
int64
scd2_count_presorted_rows(const LoadTarget *target, const LoadSpec *spec, Tally *tally)
{
	Oid source = target->source->relid;
	AttrNumber *attnums;
	Relation table;
	int64 count = 0;

	if (!target->is_empty || !IS_MERGE(spec->kind) || scd2_short_cuts == SHORT_CUTS_OFF ||
		scd2_reads_whole_entities(tally->watermark) || target->feed.read != NULL ||
		get_rel_relkind(source) != RELKIND_RELATION || scd2_is_remote(source) ||
		(attnums = key_attributes(target)) == NULL)
		return 0;

	table = table_open(source, NoLock);
	if (!table->rd_rel->relhassubclass)
		count = count_rising_keys(&target->format, &tally->progress, table, attnums);
	table_close(table, NoLock);
	return count;
}
