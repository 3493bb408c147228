/*
 * row.c
 *	  Rows in the pipeline: their memory, their form as tuples, and comparisons.
 *
 * A Row is a variable, not a pointer to shared data.  It reuses its own two
 * buffers, so memory does not grow with the number of rows of an entity.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "rows/rows.h"

static const struct
{
	const char *name;
	Oid type;
} fields[ROW_FIELDS] = {[FIELD_KIND] = {"_scd2_kind", CHAROID},
						[FIELD_AT] = {"_scd2_at", TIMESTAMPTZOID},
						[FIELD_SERIAL] = {"_scd2_serial", INT8OID},
						[FIELD_UNTIL] = {"_scd2_until", TIMESTAMPTZOID},
						[FIELD_RECORDED_AT] = {"_scd2_recorded_at", TIMESTAMPTZOID},
						[FIELD_TABLE] = {"_scd2_table", OIDOID},
						[FIELD_TID] = {"_scd2_tid", TIDOID}};

void
scd2_row_format_init(RowFormat *format, const History *history)
{
	int count = history->ncolumns;

	*format = (RowFormat){.history = history,
						  .ncolumns = count,
						  .desc = CreateTemplateTupleDesc(count + ROW_FIELDS),
						  .equality = palloc(sizeof(Equality *) * count),
						  .ordering = palloc0(sizeof(SortSupportData) * count),
						  .lengths = palloc(sizeof(int16) * count),
						  .context = CurrentMemoryContext};

	for (int c = 0; c < count; c++)
	{
		const Column *column = &history->columns[c];

		TupleDescInitEntry(format->desc, (AttrNumber) (c + 1), column->name, column->type,
						   column->typmod, 0);
		TupleDescInitEntryCollation(format->desc, (AttrNumber) (c + 1),
									column->collation);
		format->equality[c] = scd2_equality(column->type, column->collation);
		scd2_add_member(&format->all, c);
		format->lengths[c] = TupleDescAttr(format->desc, c)->attlen;
		if (!TupleDescAttr(format->desc, c)->attbyval)
			scd2_add_member(&format->by_reference, c);
	}
	for (int i = 0; i < ROW_FIELDS; i++)
		TupleDescInitEntry(format->desc, (AttrNumber) (count + i + 1), fields[i].name,
						   fields[i].type, -1, 0);
}

void
scd2_row_init(const RowFormat *format, Row *row)
{
	int count = format->desc->natts;

	row->values =
		MemoryContextAllocZero(format->context, (sizeof(Datum) + sizeof(bool)) * count);
	row->nulls = (bool *) (row->values + count);
	row->capacity[0] = row->capacity[1] = 0;
	row->storage[0] = row->storage[1] = NULL;
	scd2_row_clear(format, row, ROW_NONE);
}

/* Makes it a row of nulls, at no time and stored nowhere. */
void
scd2_row_clear(const RowFormat *format, Row *row, RowKind kind)
{
	row->kind = kind;
	row->at = row->recorded_at = DT_NOBEGIN;
	row->until = DT_NOEND;
	row->serial = 0;
	row->copies = 1;
	row->table = InvalidOid;
	memset(row->nulls, true, sizeof(bool) * format->ncolumns);
}

/* Good for as long as "from" does not change. */
void
scd2_row_borrow(const RowFormat *format, Row *row, const Row *from)
{
	memmove(row, from, offsetof(Row, values));
	memmove(row->values, from->values, sizeof(Datum) * format->ncolumns);
	memmove(row->nulls, from->nulls, sizeof(bool) * format->ncolumns);
}

/* Borrows some of the values. */
void
scd2_row_take(Row *row, const Row *from, ColumnSet columns)
{
	foreach_column(c, columns)
	{
		row->values[c] = from->values[c];
		row->nulls[c] = from->nulls[c];
	}
}

static inline Size
referenced_size(const RowFormat *format, const char *value, int c)
{
	return format->lengths[c] == -1 ? VARSIZE_ANY(value) : (Size) format->lengths[c];
}

/* Makes the spare buffer large enough for the row's values.  False if it has none to
 * copy. */
static bool
reserve(const RowFormat *format, Row *row)
{
	Size total = 0;

	foreach_column(c, format->by_reference)
	{
		struct varlena *value = (struct varlena *) DatumGetPointer(row->values[c]);

		if (row->nulls[c])
			continue;

		/* An expanded value points into memory that is its maker's. */
		if (format->lengths[c] == -1 && VARATT_IS_EXTERNAL(value) &&
			!VARATT_IS_EXTERNAL_ONDISK(value))
			row->values[c] = PointerGetDatum(detoast_external_attr(value));
		total += MAXALIGN(referenced_size(format, DatumGetPointer(row->values[c]), c));
	}
	if (total > row->capacity[1])
	{
		if (row->storage[1] != NULL)
			pfree(row->storage[1]);
		row->capacity[1] = total + total / 2;
		row->storage[1] =
			MemoryContextAllocHuge(GetMemoryChunkContext(row->values), row->capacity[1]);
	}
	return total > 0;
}

/*
 * Copies the values into the row's spare buffer, since some may lie in the one
 * in use.  Values on disk stay pointers, which the load's snapshot keeps
 * good.  Values that lie side by side and need no alignment are copied as one.
 */
void
scd2_row_own(const RowFormat *format, Row *row)
{
	const char *run = NULL;
	Size run_length = 0;
	Size capacity;
	char *buffer;
	char *next;

	if (!reserve(format, row))
		return;
	next = buffer = row->storage[1];
	capacity = row->capacity[1];

	foreach_column(c, format->by_reference)
	{
		const char *value = DatumGetPointer(row->values[c]);

		if (row->nulls[c])
			continue;
		if (run == NULL)
			run = value;
		else if (value != run + run_length || format->lengths[c] != -1 ||
				 !VARATT_IS_1B(value))
		{
			next = (char *) memcpy(next, run, run_length) + MAXALIGN(run_length);
			run = value;
			run_length = 0;
		}
		row->values[c] = PointerGetDatum(next + run_length);
		run_length += referenced_size(format, value, c);
	}
	if (run != NULL)
		memcpy(next, run, run_length);

	row->storage[1] = row->storage[0];
	row->capacity[1] = row->capacity[0];
	row->storage[0] = buffer;
	row->capacity[0] = capacity;
}

void
scd2_row_copy(const RowFormat *format, Row *row, const Row *from)
{
	scd2_row_borrow(format, row, from);
	scd2_row_own(format, row);
}

/* Borrows from a tuple of the format's descriptor. */
void
scd2_row_from_slot(const RowFormat *format, Row *row, TupleTableSlot *slot)
{
	const Datum *values = slot->tts_values + format->ncolumns;
	const bool *nulls = slot->tts_isnull + format->ncolumns;

	slot_getallattrs(slot);
	memcpy(row->values, slot->tts_values, sizeof(Datum) * format->ncolumns);
	memcpy(row->nulls, slot->tts_isnull, sizeof(bool) * format->ncolumns);

	row->kind = (RowKind) DatumGetChar(values[FIELD_KIND]);
	row->at = nulls[FIELD_AT] ? DT_NOBEGIN : DatumGetTimestampTz(values[FIELD_AT]);
	row->serial = nulls[FIELD_SERIAL] ? 0 : DatumGetInt64(values[FIELD_SERIAL]);
	row->until = nulls[FIELD_UNTIL] ? DT_NOEND : DatumGetTimestampTz(values[FIELD_UNTIL]);
	row->recorded_at = nulls[FIELD_RECORDED_AT]
						   ? DT_NOBEGIN
						   : DatumGetTimestampTz(values[FIELD_RECORDED_AT]);
	row->copies = 1;
	row->table = nulls[FIELD_TABLE] ? InvalidOid : DatumGetObjectId(values[FIELD_TABLE]);
	if (OidIsValid(row->table))
		row->tid = *(ItemPointer) DatumGetPointer(values[FIELD_TID]);
}

/* Extends values and nulls to a whole tuple.  Nulls take no room in a spill file. */
void
scd2_row_pack(const RowFormat *format, Row *row)
{
	Datum *values = row->values + format->ncolumns;
	bool *nulls = row->nulls + format->ncolumns;

	values[FIELD_KIND] = CharGetDatum((char) row->kind);
	nulls[FIELD_KIND] = false;
	values[FIELD_AT] = TimestampTzGetDatum(row->at);
	nulls[FIELD_AT] = row->at == DT_NOBEGIN;
	values[FIELD_SERIAL] = Int64GetDatum(row->serial);
	nulls[FIELD_SERIAL] = row->serial == 0;
	values[FIELD_UNTIL] = TimestampTzGetDatum(row->until);
	nulls[FIELD_UNTIL] = row->until == DT_NOEND;
	values[FIELD_RECORDED_AT] = TimestampTzGetDatum(row->recorded_at);
	nulls[FIELD_RECORDED_AT] = row->recorded_at == DT_NOBEGIN;
	values[FIELD_TABLE] = ObjectIdGetDatum(row->table);
	values[FIELD_TID] = PointerGetDatum(&row->tid);
	nulls[FIELD_TABLE] = nulls[FIELD_TID] = !OidIsValid(row->table);
}

void
scd2_row_spool(const RowFormat *format, Row *row, Tuplestorestate *store)
{
	scd2_row_pack(format, row);
	tuplestore_putvalues(store, format->desc, row->values, row->nulls);
}

/* The row is borrowed until the next call.  At the end it becomes ROW_NONE. */
bool
scd2_row_unspool(const RowFormat *format, Row *row, Tuplestorestate *store,
				 TupleTableSlot *slot)
{
	/* A row read back from disk is allocated now, and freed by the next call. */
	MemoryContext caller = MemoryContextSwitchTo(format->context);

	row->kind = ROW_NONE;
	if (tuplestore_gettupleslot(store, true, false, slot))
		scd2_row_from_slot(format, row, slot);
	MemoryContextSwitchTo(caller);
	return row->kind != ROW_NONE;
}

bool
scd2_row_is_deleted(const Row *row)
{
	return row->kind == ROW_DELETE || row->kind == ROW_ABSENT ||
		   row->kind == ROW_TOMBSTONE;
}

bool
scd2_rows_equal(const RowFormat *format, const Row *a, const Row *b, ColumnSet columns)
{
	foreach_column(c, columns)
	{
		if (a->nulls[c] == b->nulls[c] && a->values[c] == b->values[c])
			continue;
		if (!scd2_values_equal(format->equality[c], a->values[c], a->nulls[c],
							   b->values[c], b->nulls[c]))
			return false;
	}
	return true;
}

/* Would the one, after the other, make no version? */
bool
scd2_same_state(const RowFormat *format, const Row *a, const Row *b)
{
	if (scd2_row_is_deleted(a) || scd2_row_is_deleted(b))
		return scd2_row_is_deleted(a) == scd2_row_is_deleted(b);
	return scd2_rows_equal(format, a, b, format->history->tracked);
}

static SortSupport
ordering_of(const RowFormat *format, int c)
{
	SortSupport ordering = &format->ordering[c];

	if (ordering->comparator == NULL)
	{
		const Column *column = &format->history->columns[c];
		MemoryContext lasting = GetMemoryChunkContext(format->ordering);
		MemoryContext caller = MemoryContextSwitchTo(lasting);

		ordering->ssup_cxt = lasting;
		ordering->ssup_collation = column->collation;
		ordering->ssup_nulls_first = true;
		PrepareSortSupportFromOrderingOp(lookup_type_cache(column->base_type,
														   TYPECACHE_LT_OPR)
											 ->lt_opr,
										 ordering);
		MemoryContextSwitchTo(caller);
	}
	return ordering;
}

/* In the order of the columns' types and collations.  NULL is least. */
int
scd2_rows_compare(const RowFormat *format, const Row *a, const Row *b, ColumnSet columns)
{
	foreach_column(c, columns)
	{
		int order = ApplySortComparator(a->values[c], a->nulls[c], b->values[c],
										b->nulls[c], ordering_of(format, c));

		if (order != 0)
			return order;
	}
	return 0;
}
