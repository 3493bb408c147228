/*
 * stack.c
 *	  Splits a source of stacked exports into one TupleFeed for each instant.
 *
 * The source is read once, and each export gets a tape in one temporary file.  A row is
 * copied to its export's tape.  But a table's exports mostly lie one after another, and
 * for such a stretch of rows the tape has only where it starts and ends.  Its rows then
 * come straight from the table's pages, which is also what the filter is fastest with.
 *
 * Memory is one block for each export, so their number is limited.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "load/scan/scan.h"

#define MAX_EXPORTS 10000

/* So many rows of each stretch are copied, since a scan of its own would cost more. */
#define COPIED_ROWS 32

#define KNOWN_VALUES 1024
#define READ_BUFFER_BYTES ((size_t) 32 * BLCKSZ)

/* Rows that follow one another in a table.  On a tape, a length of 0 comes before it. */
typedef struct Stretch
{
	Oid table;
	ItemPointerData first;
	ItemPointerData last;
} Stretch;

/* A value of the export column, so that it need not be read as a time again. */
typedef struct KnownValue
{
	Datum value;
	Export *export; /* NULL if the entry is unused */
} KnownValue;

/* The state of the one pass over the source. */
typedef struct Splitter
{
	Stack *stack;
	Progress *progress;
	MemoryContext context;
	HTAB *exports; /* by instant */
	Export old;	   /* stands for all that are skipped; it has no tape */
	KnownValue known[KNOWN_VALUES];
	KnownValue *last_known;

	Export *export; /* of the previous row; NULL at the start of a table */
	int64 length;	/* of the stretch that ends with that row */
	Stretch stretch;
} Splitter;

/* Reads a value of the export column as an instant, or says why it cannot be one. */
Problem
scd2_export_instant(const Stack *stack, TupleTableSlot *slot, TimestampTz *at)
{
	const History *history = stack->target->history;
	const char *name = stack->column.name;
	Problem problem =
		{ERRCODE_INVALID_DATETIME_FORMAT, name,
		 .hint = "Write times like 2025-03-10T14:00:00Z, or convert them in a view."};
	const char *what = "cannot be read as a time";
	bool isnull;
	Datum value = slot_getattr(slot, stack->position + 1, &isnull);
	const char *cause;

	if (isnull)
		return (
			Problem){ERRCODE_NOT_NULL_VIOLATION, name,
					 psprintf("a row has a null in export_column \"%s\"", name),
					 "Give every row its export's time, or leave such rows out in a view."};

	if ((cause = scd2_column_time(history, &stack->column, value, at)) == NULL)
	{
		if (*at <= stack->latest_allowed)
			return (Problem){0};
		what = "is too far in the future";
		cause = psprintf("max_future is %s", history->settings.max_future);
		problem.sqlstate = ERRCODE_DATETIME_VALUE_OUT_OF_RANGE;
		problem.hint = "Check the time and its unit, or set a greater max_future.";
	}
	problem.reason =
		psprintf("value \"%s\" in export_column \"%s\" %s: %s",
				 scd2_value_excerpt(stack->column.base_type, value), name, what, cause);
	return problem;
}

static Export *
export_at(Splitter *splitter, TimestampTz at)
{
	Stack *stack = splitter->stack;
	const LoadTarget *target = stack->target;
	MemoryContext caller;
	Export *export;
	bool found;

	if (at < stack->since)
		return &splitter->old;
	export = hash_search(splitter->exports, &at, HASH_ENTER, &found);
	if (found)
		return export;

	if (list_length(stack->exports) == MAX_EXPORTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("source \"%s\" has more than %d exports to load into history \"%s\"",
					   target->source->name, MAX_EXPORTS, target->history->name),
				errdetail("Each instant in column \"%s\" is an export.",
						  stack->column.name),
				errhint(
					"If each row has a time of its own, make that the effective_column. Otherwise merge the older exports first, through a view."),
				scd2_errcolumn(target->history, stack->column.name));

	caller = MemoryContextSwitchTo(splitter->context);
	*export = (Export){at, stack, LogicalTapeCreate(stack->tapes)};
	stack->exports = lappend(stack->exports, export);
	MemoryContextSwitchTo(caller);
	return export;
}

/* The export that a row belongs to: one of the stack's, its strays, or the old ones. */
static Export *
export_of(Splitter *splitter, TupleTableSlot *slot)
{
	Stack *stack = splitter->stack;
	Form_pg_attribute type = TupleDescAttr(stack->target->source->shape, stack->position);
	KnownValue *known = splitter->last_known;
	bool isnull;
	Datum value = slot_getattr(slot, stack->position + 1, &isnull);
	MemoryContext caller;
	TimestampTz at = DT_NOBEGIN;

	if (isnull)
		return &stack->strays;
	if (known != NULL && datum_image_eq(known->value, value, type->attbyval, type->attlen))
		return known->export;

	known = &splitter->known[datum_image_hash(value, type->attbyval, type->attlen) %
							 KNOWN_VALUES];
	if (known->export == NULL ||
		!datum_image_eq(known->value, value, type->attbyval, type->attlen))
	{
		if (scd2_export_instant(stack, slot, &at).sqlstate != 0)
			return &stack->strays;
		if (known->export != NULL && !type->attbyval)
			pfree(DatumGetPointer(known->value));
		known->export = export_at(splitter, at);
		caller = MemoryContextSwitchTo(splitter->context);
		known->value = datumCopy(value, type->attbyval, type->attlen);
		MemoryContextSwitchTo(caller);
	}
	splitter->last_known = known;
	return known->export;
}

/* A tape allocates its buffer when it is first written to. */
static void
write_tape(Splitter *splitter, Export *export, void *data, size_t size)
{
	MemoryContext caller = MemoryContextSwitchTo(splitter->context);

	LogicalTapeWrite(export->tape, data, size);
	MemoryContextSwitchTo(caller);
}

static void
end_stretch(Splitter *splitter)
{
	if (splitter->length > COPIED_ROWS)
	{
		write_tape(splitter, splitter->export, &(uint32){0}, sizeof(uint32));
		write_tape(splitter, splitter->export, &splitter->stretch, sizeof(Stretch));
	}
	splitter->export = NULL;
	splitter->length = 0;
}

/* "is_scanned" says that the slot has the next row of a table that is being read whole. */
static void
take_row(Splitter *splitter, TupleTableSlot *slot, bool is_scanned)
{
	Stack *stack = splitter->stack;
	Export *export = export_of(splitter, slot);
	MinimalTuple tuple;
	bool should_free;

	scd2_tick(splitter->progress, "finding the exports");
	splitter->progress->rows_read++;
	if (export != splitter->export)
		end_stretch(splitter);
	if (export == &stack->strays)
	{
		slot_getallattrs(slot);
		if (scd2_is_blank_row(stack->target->history, stack->target->source, slot))
		{
			end_stretch(splitter);
			stack->blank_rows++;
			return;
		}
	}

	export->rows++;
	splitter->export = export;
	if (export == &splitter->old)
		return;
	if (is_scanned && ++splitter->length > COPIED_ROWS)
	{
		if (splitter->length == COPIED_ROWS + 1)
			splitter->stretch = (Stretch){slot->tts_tableOid, slot->tts_tid};
		splitter->stretch.last = slot->tts_tid;
		return;
	}

	/* A minimal tuple starts with its length. */
	tuple = ExecFetchSlotMinimalTuple(slot, &should_free);
	write_tape(splitter, export, tuple, tuple->t_len);
}

static void
take_queried_row(TupleTableSlot *slot, void *arg)
{
	take_row(arg, slot, false);
}

static void
split_table(Splitter *splitter, Oid relid)
{
	Relation table = table_open(relid, NoLock);
	TableScanDesc scan =
		table_beginscan_strat(table, GetActiveSnapshot(), 0, NULL, true, false);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 stack", ALLOCSET_DEFAULT_SIZES);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		take_row(splitter, slot, true);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	end_stretch(splitter);
	MemoryContextDelete(scratch);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	table_close(table, NoLock);
}

static int
compare_exports(const ListCell *a, const ListCell *b)
{
	return timestamptz_cmp_internal(((Export *) lfirst(a))->at,
									((Export *) lfirst(b))->at);
}

/*
 * Reads the target's source under the active snapshot, and sorts out its exports from
 * "since" on.  The source must be locked, and provide the export column.  The caller must
 * keep that snapshot, and read the exports under it or a copy of it.
 */
Stack *
scd2_stack_begin(const LoadTarget *target, const LoadSpec *spec, TimestampTz since,
				 Progress *progress)
{
	const History *history = target->history;
	Stack *stack = palloc(sizeof(Stack));
	Splitter *splitter = palloc0(sizeof(Splitter));
	HASHCTL options = {.keysize = sizeof(TimestampTz),
					   .entrysize = sizeof(Export),
					   .hcxt = CurrentMemoryContext};
	char *source = scd2_relation_sql(target->source->relid);
	char *condition = scd2_new_exports_sql(target, since);
	List *tables = scd2_scannable_tables(target, condition != NULL);
	ListCell *cell;

	*stack = (Stack){target,
					 history->columns[history->export],
					 target->source->position[history->export],
					 since,
					 spec->latest_allowed,
					 LogicalTapeSetCreate(true, NULL, -1)};
	stack->column.base_type =
		getBaseType(scd2_source_column(target, history->export)->atttypid);
	stack->strays = (Export){DT_NOBEGIN, stack, LogicalTapeCreate(stack->tapes)};

	splitter->stack = stack;
	splitter->progress = progress;
	splitter->context = CurrentMemoryContext;
	splitter->exports =
		hash_create("scd2 exports", 64, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	/* For tables that are scanned directly, the query only checks the caller's rights. */
	scd2_for_each_row(psprintf("SELECT * FROM %s s WHERE %s%s", source,
							   condition != NULL ? condition : "true",
							   tables != NIL ? " LIMIT 0" : ""),
					  NULL, take_queried_row, splitter);
	foreach(cell, tables)
		split_table(splitter, lfirst_oid(cell));

	/* Blocks are not reused from here on, so they need not be listed as they are read. */
	LogicalTapeSetForgetFreeSpace(stack->tapes);
	list_sort(stack->exports, compare_exports);
	stack->is_empty =
		stack->exports == NIL && stack->strays.rows == 0 && splitter->old.rows == 0 &&
		(condition == NULL ||
		 scd2_read(
			 psprintf("SELECT FROM %s s WHERE s.%s IS NOT NULL LIMIT 1", source,
					  quote_identifier(NameStr(
						  scd2_source_column(target, history->export)->attname)))) == 0);
	return stack;
}

static void
read_tape(Export *export, void *data, size_t size)
{
	if (LogicalTapeRead(export->tape, data, size) != size)
		elog(ERROR, "unexpected end of an export's tape");
}

/* Sends the rows of the stretch that comes next on the tape, and returns their number. */
static int64
send_stretch(Export *export, DestReceiver *receiver)
{
	Stretch stretch;
	Relation table;
	TableScanDesc scan;
	TupleTableSlot *slot;
	int64 rows = 0;

	read_tape(export, &stretch, sizeof(stretch));
	table = table_open(stretch.table, NoLock);
	scan = table_beginscan_tidrange(table, GetActiveSnapshot(), &stretch.first,
									&stretch.last);
	slot = table_slot_create(table, NULL);
	for (; table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot); rows++)
		(void) receiver->receiveSlot(slot, receiver);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	table_close(table, NoLock);
	return rows;
}

static void
read_export(void *feed_arg, RowCallback callback, void *arg)
{
	Export *export = feed_arg;
	const SourceMap *source = export->stack->target->source;
	TupleTableSlot *slot = MakeSingleTupleTableSlot(source->shape, &TTSOpsMinimalTuple);
	DestReceiver *receiver = scd2_row_receiver(callback, arg);
	int64 rows = 0;
	uint32 length;

	LogicalTapeRewindForRead(export->tape, READ_BUFFER_BYTES);
	while (LogicalTapeRead(export->tape, &length, sizeof(length)) == sizeof(length))
	{
		MinimalTuple tuple;

		if (length == 0)
		{
			rows += send_stretch(export, receiver);
			continue;
		}
		tuple = palloc(length);
		tuple->t_len = length;
		read_tape(export, (char *) tuple + sizeof(length), length - sizeof(length));
		(void) receiver->receiveSlot(ExecStoreMinimalTuple(tuple, slot, true), receiver);
		rows++;
	}
	ExecDropSingleTupleTableSlot(slot);
	LogicalTapeClose(export->tape);

	/* The snapshot hides other transactions' changes, but not this one's. */
	if (rows != export->rows)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("source \"%s\" changed while its exports were being loaded",
					   source->name),
				errhint("Have the history's triggers leave the source alone."));
}

/* Gives the rows of an export that has some.  It can be read only once. */
TupleFeed
scd2_export_feed(Export *export)
{
	return (TupleFeed){read_export, export};
}

/* Deletes the stack's temporary file. */
void
scd2_stack_end(Stack *stack)
{
	LogicalTapeSetClose(stack->tapes);
}
