/*
 * presorted.c
 *	  Finds out whether a first load can do without its sort.
 *
 * Exports often come in the order of their key.  If it rises strictly, each row is an
 * entity of its own, and in an empty history nothing else bears on it.  Looking at the
 * keys first costs a fifth of what sorting the rows does, and stops at the first that
 * is out of order.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/load.h"

/* In the table, by position in History.columns.  NULL if a key would be converted. */
static AttrNumber *
key_attributes(const Load *load)
{
	const SourceMap *map = load->source;
	AttrNumber *attnums = palloc(sizeof(AttrNumber) * load->history->ncolumns);

	foreach_column(c, load->history->key)
	{
		Form_pg_attribute column = TupleDescAttr(map->shape, map->position[c]);

		if (load->converters[c] != NULL)
			return NULL;
		attnums[c] = get_attnum(map->relid, NameStr(column->attname));
	}
	return attnums;
}

/* The source's query returns none but these rows, so no rights are needed to look. */
static bool
keys_rise(Load *load, Relation table, const AttrNumber *attnums)
{
	const RowFormat *format = &load->format;
	ColumnSet key = load->history->key;
	TableScanDesc scan =
		table_beginscan_strat(table, GetActiveSnapshot(), 0, NULL, true, false);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(load->context, "scd2 keys", ALLOCSET_DEFAULT_SIZES);
	bool rise = true;
	Row previous;
	Row row;

	scd2_row_init(format, &previous);
	scd2_row_init(format, &row);
	while (rise && table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		scd2_tick(load, "reading the source's keys");
		foreach_column(c, key)
			row.values[c] = slot_getattr(slot, attnums[c], &row.nulls[c]);
		rise = scd2_rows_compare(format, &previous, &row, key) < 0;
		load->keys_checked++;
		scd2_row_take(&previous, &row, key);
		scd2_row_own(format, &previous);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	return rise;
}

/* Under the snapshot that will read the rows.  A key that is not stored reads as null,
 * and fails. */
bool
scd2_is_presorted(Load *load)
{
	AttrNumber *attnums;
	Relation table;
	bool result;

	if (!load->history_is_empty || !load->is_merge || scd2_short_cuts == SHORT_CUTS_OFF ||
		get_rel_relkind(load->source->relid) != RELKIND_RELATION ||
		scd2_is_remote(load->source->relid) || (attnums = key_attributes(load)) == NULL)
		return false;

	table = table_open(load->source->relid, NoLock);
	result = !table->rd_rel->relhassubclass && keys_rise(load, table, attnums);
	table_close(table, NoLock);
	return result;
}
