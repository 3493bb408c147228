/*
 * lists.c
 *	  Looks a row's entity up in the history's redactions and suppressions.
 *
 * Each lookup goes by index, so a list may have any length.  A load of many rows first
 * puts the listed keys into a Bloom filter, which answers for nearly all other entities.
 * Triggers keep that filter with their LoadTarget, so whoever adds an entry invalidates
 * the history.
 *
 * The tables are read without SQL, because a lookup happens inside the source's query.
 * That checks no rights, and shows the caller nothing of a list.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "common/hashfn.h"
#include "lib/bloomfilter.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "load/load.h"

/* The filter is built once lookups have cost about as much as reading the list does. */
#define MIN_LOOKUPS 200
#define LOOKUPS_PER_PAGE 10

/* One of the two companions. */
typedef struct ListTable
{
	CompanionKind kind;
	Oid relid;
	Oid index;			/* invalid if it is missing, and the table must be scanned */
	ScanKey keys;		/* on the table's columns, without arguments */
	AttrNumber *copies; /* by column; invalid where a dry run has not added one */
	List *copy_names;	/* as NULLS_COLUMN has them */
	List *names;		/* for each of those, the history's name for it, or NULL */

	/* By column.  NULL unless a dry run has left the copy with an older type. */
	Converter **to_copy;
	Converter **from_copy;

	TypeCacheEntry **key_types;
	bool can_hash;		  /* each of those has a hash function */
	int64 lookups_left;	  /* until the filter is built */
	bloom_filter *filter; /* or NULL */
} ListTable;

struct Lists
{
	const RowFormat *format;
	List *tables; /* of ListTable */
	MemoryContext context;
	MemoryContext scratch; /* reset after each lookup */
	Row entry;
};

static void
describe_key(ListTable *list, const History *history, TupleDesc desc)
{
	list->can_hash = true;
	list->keys = palloc(sizeof(ScanKeyData) * history->key.count);
	list->key_types = palloc(sizeof(TypeCacheEntry *) * history->key.count);
	for (int i = 0; i < history->key.count; i++)
	{
		AttrNumber attnum = list->copies[history->key.members[i]];
		Form_pg_attribute copy = TupleDescAttr(desc, attnum - 1);
		TypeCacheEntry *type =
			lookup_type_cache(copy->atttypid,
							  TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC_FINFO);

		ScanKeyEntryInitialize(&list->keys[i], 0, attnum, BTEqualStrategyNumber,
							   InvalidOid, copy->attcollation, get_opcode(type->eq_opr),
							   (Datum) 0);
		list->key_types[i] = type;
		list->can_hash &= OidIsValid(type->hash_proc);
	}
}

/* The column that a copy stands for, or NAME_UNKNOWN. */
static int
column_of(const ListTable *list, const History *history, const char *copy)
{
	int position = scd2_exact_name(copy, list->copy_names);
	const char *name = position != NAME_UNKNOWN ? list_nth(list->names, position) : NULL;

	return name != NULL ? scd2_exact_name(name, scd2_column_names(history))
						: NAME_UNKNOWN;
}

static void
describe_copy(ListTable *list, LoadTarget *target, int c, Form_pg_attribute copy)
{
	const History *history = target->history;
	const Column *column = &history->columns[c];
	Column *stored = palloc(sizeof(Column));

	list->copies[c] = copy->attnum;
	if (copy->atttypid == column->base_type ||
		(column->use != COLUMN_KEY && !scd2_is_member(history->order, c)))
		return;
	*stored =
		(Column){column->name, copy->atttypid, -1, copy->attcollation, copy->atttypid};
	list->to_copy[c] = scd2_converter(history, stored, column->base_type, -1);
	list->from_copy[c] = scd2_converter(history, column, copy->atttypid, -1);

	/* This has the source read before any row is parsed, as a conversion needs. */
	scd2_add_member(&target->converted, c);
}

static ListTable *
describe_list(LoadTarget *target, CompanionKind kind, Oid relid)
{
	const History *history = target->history;
	Relation table = table_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(table);
	ListTable *list = palloc(sizeof(ListTable));

	*list = (ListTable){kind,
						relid,
						scd2_find_entity_index(history, relid),
						.copies = palloc0(sizeof(AttrNumber) * history->ncolumns),
						.to_copy = palloc0(sizeof(Converter *) * history->ncolumns),
						.from_copy = palloc0(sizeof(Converter *) * history->ncolumns),
						.lookups_left =
							SIZED(MIN_LOOKUPS + (int64) LOOKUPS_PER_PAGE *
													RelationGetNumberOfBlocks(table))};
	list->names = scd2_present_names(history, relid, &list->copy_names);
	for (int i = 0; i < desc->natts; i++)
	{
		int c = column_of(list, history, NameStr(TupleDescAttr(desc, i)->attname));

		if (c != NAME_UNKNOWN)
			describe_copy(list, target, c, TupleDescAttr(desc, i));
	}
	foreach_column(c, history->key)
	{
		if (list->copies[c] == InvalidAttrNumber)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the %s of history \"%s\" lack key column \"%s\"",
						   scd2_companions[kind].contents, history->name,
						   history->columns[c].name),
					errhint("Call scd2_track before a dry run."),
					scd2_errcolumn(history, history->columns[c].name));
	}
	describe_key(list, history, desc);
	table_close(table, NoLock);
	return list;
}

/*
 * Prepares for lookups in the lists of a target, whose other fields are set.  NULL if the
 * history has none.  Takes and keeps AccessShareLock on them.
 */
Lists *
scd2_describe_lists(LoadTarget *target)
{
	List *tables = NIL;
	Lists *lists;

	foreach_companion(kind)
	{
		Oid relid = scd2_companions[kind].is_list
						? scd2_find_companion(target->history, kind)
						: InvalidOid;

		if (OidIsValid(relid))
			tables = lappend(tables, describe_list(target, kind, relid));
	}
	if (tables == NIL)
		return NULL;

	lists = palloc(sizeof(Lists));
	*lists = (Lists){&target->format, tables, CurrentMemoryContext,
					 AllocSetContextCreate(CurrentMemoryContext, "scd2 lists",
										   ALLOCSET_DEFAULT_SIZES)};
	scd2_row_init(lists->format, &lists->entry);
	return lists;
}

/* Does a lookup convert a row's values?  "lists" may be NULL. */
bool
scd2_lists_convert(const Lists *lists)
{
	ListCell *cell;

	foreach(cell, lists != NULL ? lists->tables : NIL)
	{
		const ListTable *list = lfirst(cell);

		foreach_column(c, lists->format->all)
		{
			if (list->to_copy[c] != NULL || list->from_copy[c] != NULL)
				return true;
		}
	}
	return false;
}

static uint64
hash_key(const ListTable *list, const Datum *key, int count)
{
	uint64 hash = 0;

	for (int i = 0; i < count; i++)
		hash = hash_combine64(hash,
							  DatumGetUInt32(
								  FunctionCall1Coll(&list->key_types[i]->hash_proc_finfo,
													list->keys[i].sk_collation, key[i])));
	return hash;
}

/* Adds a stored entry's key to the filter.  One with a null matches no row. */
static void
add_to_filter(ListTable *list, int count, HeapTuple tuple, TupleDesc desc)
{
	Datum key[MAX_KEY_COLUMNS];
	uint64 hash;

	for (int i = 0; i < count; i++)
	{
		bool isnull;

		key[i] = heap_getattr(tuple, list->keys[i].sk_attno, desc, &isnull);
		if (isnull)
			return;
	}
	hash = hash_key(list, key, count);
	bloom_add_element(list->filter, (unsigned char *) &hash, sizeof(hash));
}

static void
build_filter(Lists *lists, ListTable *list)
{
	Relation table = table_open(list->relid, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, GetActiveSnapshot(), 0, NULL);
	MemoryContext caller = MemoryContextSwitchTo(lists->context);
	ListTable built = *list;

	built.filter = bloom_create((RelationGetNumberOfBlocks(table) + (int64) 1) *
									MaxHeapTuplesPerPage,
								work_mem, 0);
	for (HeapTuple tuple; HeapTupleIsValid(tuple = systable_getnext(scan));)
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(lists->scratch);
		add_to_filter(&built, lists->format->history->key.count, tuple,
					  RelationGetDescr(table));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(lists->scratch);
	}
	MemoryContextSwitchTo(caller);
	systable_endscan(scan);
	table_close(table, NoLock);

	/* A trigger's target outlives a cancel, so it must never get half a filter. */
	list->filter = built.filter;
}

/* Gives a row's key the list's types.  False if the list cannot have it. */
static bool
may_be_listed(const ListTable *list, ColumnSet columns, const Row *row, Datum *key)
{
	uint64 hash;

	for (int i = 0; i < columns.count; i++)
	{
		int c = columns.members[i];
		bool isnull = row->nulls[c];

		key[i] = row->values[c];
		if (list->to_copy[c] != NULL)
			(void) scd2_convert(list->to_copy[c], &key[i], &isnull);
		if (isnull)
			return false;
	}
	if (list->filter == NULL)
		return true;
	hash = hash_key(list, key, columns.count);
	return !bloom_lacks_element(list->filter, (unsigned char *) &hash, sizeof(hash));
}

static Datum
own_column(HeapTuple tuple, TupleDesc desc, const char *name, bool *isnull)
{
	return heap_getattr(tuple, SPI_fnumber(desc, name), desc, isnull);
}

/*
 * Is the row no newer than the event up to which an entry redacts?  In sync time that is
 * so of a load that is made again, and never of a trigger's rows.
 */
static bool
is_covered(Lists *lists, const ListTable *list, HeapTuple tuple, TupleDesc desc,
		   const LoadSpec *spec, const Row *row)
{
	const History *history = lists->format->history;
	Row *entry = &lists->entry;
	bool isnull;
	TimestampTz at = DatumGetTimestampTz(own_column(tuple, desc, "_scd2_at", &isnull));

	if (!history->event_time)
		return spec->kind != LOAD_TRIGGER && row->at <= at;
	if (row->at != at)
		return row->at < at;

	scd2_row_clear(lists->format, entry, ROW_LIVE);
	foreach_column(c, history->order)
	{
		if (list->copies[c] != InvalidAttrNumber)
			entry->values[c] =
				heap_getattr(tuple, list->copies[c], desc, &entry->nulls[c]);
		if (list->from_copy[c] != NULL)
			(void) scd2_convert(list->from_copy[c], &entry->values[c], &entry->nulls[c]);

		/* The column may have joined order_by since, so any value may be the event's. */
		if (entry->nulls[c])
			scd2_row_take(entry, row, ONLY(c));
	}
	return scd2_compare_rank(lists->format, row, entry) <= 0;
}

static void
note_entry(Lists *lists, const ListTable *list, HeapTuple tuple, TupleDesc desc,
		   const LoadSpec *spec, const Row *row, Listing *listing)
{
	Secrecy secrecy = SECRECY_SUPPRESSED;
	bool isnull;
	Datum names;
	ListCell *cell;

	if (!listing->is_listed)
		memset(listing->columns, 0, sizeof(Secrecy) * lists->format->ncolumns);
	listing->is_listed = true;
	listing->is_skipped |=
		DatumGetChar(own_column(tuple, desc, "_scd2_kind", &isnull)) == ENTRY_SKIP;

	names = own_column(tuple, desc, NULLS_COLUMN, &isnull);
	if (isnull)
		return;
	if (list->kind == COMPANION_REDACTIONS)
		secrecy = is_covered(lists, list, tuple, desc, spec, row) ? SECRECY_REDACTED
																  : SECRECY_IF_INVALID;
	foreach(cell, scd2_text_list(names, NULLS_COLUMN))
	{
		int c = column_of(list, lists->format->history, lfirst(cell));

		/* The owner can edit a list, and a row must keep what a load needs of it. */
		if (c != NAME_UNKNOWN && scd2_column_duty(lists->format->history, c) == NULL)
			listing->columns[c] = Max(listing->columns[c], secrecy);
	}
}

static void
search(Lists *lists, const ListTable *list, const Datum *key, const LoadSpec *spec,
	   const Row *row, Listing *listing)
{
	int count = lists->format->history->key.count;
	Relation table = table_open(list->relid, AccessShareLock);
	ScanKeyData keys[MAX_KEY_COLUMNS];
	SysScanDesc scan;

	for (int i = 0; i < count; i++)
	{
		keys[i] = list->keys[i];
		keys[i].sk_argument = key[i];
	}
	scan = systable_beginscan(table, list->index, OidIsValid(list->index),
							  GetActiveSnapshot(), count, keys);
	for (HeapTuple tuple; HeapTupleIsValid(tuple = systable_getnext(scan));)
		note_entry(lists, list, tuple, RelationGetDescr(table), spec, row, listing);
	systable_endscan(scan);
	table_close(table, NoLock);
}

/* Sets up an empty listing for a target's rows. */
void
scd2_listing_init(const LoadTarget *target, Listing *listing)
{
	*listing = (Listing){0};
	if (target->lists != NULL)
		listing->columns = palloc(sizeof(Secrecy) * target->format.ncolumns);
}

/*
 * Fills in what the lists say of a row, by its key, its time and its rank.  Reads under
 * the active snapshot, and leaks nothing.  It may be called from inside a query.
 */
void
scd2_find_listing(const LoadTarget *target, const LoadSpec *spec, const Row *row,
				  Listing *listing)
{
	Lists *lists = target->lists;
	ListCell *cell;

	listing->is_listed = listing->is_skipped = false;
	foreach(cell, lists != NULL ? lists->tables : NIL)
	{
		ListTable *list = lfirst(cell);
		Datum key[MAX_KEY_COLUMNS] = {0};
		MemoryContext caller;

		if (--list->lookups_left == 0 && list->can_hash)
			build_filter(lists, list);
		caller = MemoryContextSwitchTo(lists->scratch);
		if (may_be_listed(list, target->history->key, row, key))
			search(lists, list, key, spec, row, listing);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(lists->scratch);
	}
}

/* Makes null those of a row's columns that are at least this secret. */
void
scd2_blank_columns(const RowFormat *format, const Listing *listing, Secrecy least,
				   Row *row)
{
	for (int c = 0; listing->is_listed && c < format->ncolumns; c++)
		row->nulls[c] |= listing->columns[c] >= least;
}

static TupleTableSlot *
copy_slot(TupleTableSlot *slot)
{
	TupleDesc desc = CreateTupleDescCopy(slot->tts_tupleDescriptor);
	TupleTableSlot *copy = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);

	memcpy(copy->tts_values, slot->tts_values, sizeof(Datum) * desc->natts);
	memcpy(copy->tts_isnull, slot->tts_isnull, sizeof(bool) * desc->natts);
	return ExecStoreVirtualTuple(copy);
}

/*
 * Replaces a row that is to be set aside, its source's tuple and its problem by copies
 * without the listed columns.  "*original" may be NULL.  Leaks into the current context.
 *
 * An invalid row loses a redacted column even if it is newer than the redaction.  It may
 * have been set aside before that, and nothing replays it.
 */
void
scd2_blank_reject(const LoadTarget *target, const LoadSpec *spec, RowKind kind,
				  const Row **row, TupleTableSlot **original, Problem *problem)
{
	Secrecy least = kind == ROW_INVALID || kind == ROW_DROPPED ? SECRECY_IF_INVALID
															   : SECRECY_REDACTED;
	Listing listing;
	Row *blanked;

	scd2_listing_init(target, &listing);
	scd2_find_listing(target, spec, *row, &listing);
	if (!listing.is_listed)
		return;

	blanked = palloc(sizeof(Row));
	scd2_row_init(&target->format, blanked);
	scd2_row_borrow(&target->format, blanked, *row);
	scd2_blank_columns(&target->format, &listing, least, blanked);
	*row = blanked;
	if (*original == NULL)
		return;

	*original = copy_slot(*original);
	for (int c = 0; c < target->format.ncolumns; c++)
	{
		int position = target->source->position[c];

		if (listing.columns[c] < least || position == NO_COLUMN)
			continue;
		(*original)->tts_isnull[position] = true;
		if (problem->reason_without_value != NULL &&
			strcmp(problem->column,
				   NameStr(TupleDescAttr(target->source->shape, position)->attname)) == 0)
			problem->reason = problem->reason_without_value;
	}
}
