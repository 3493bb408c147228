/*
 * row.c
 *	  A Row's memory, its form as a tuple, and comparisons.
 *
 * A Row is a variable, not a pointer to shared data.  It reuses its own two buffers, so
 * memory does not grow with the number of rows that pass through it.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "rows/rows.h"

static const struct
{
	const char *name;
	Oid type;
} fields[ROW_FIELDS] = {[FIELD_KIND] = {"_scd2_kind", CHAROID},
						[FIELD_AT] = {"_scd2_at", TIMESTAMPTZOID},
						[FIELD_UNTIL] = {"_scd2_until", TIMESTAMPTZOID},
						[FIELD_RECORDED_AT] = {"_scd2_recorded_at", TIMESTAMPTZOID},
						[FIELD_TABLE] = {"_scd2_table", OIDOID},
						[FIELD_TID] = {"_scd2_tid", TIDOID},
						[FIELD_ARRIVAL] = {"_scd2_arrival", INT8OID},
						[FIELD_ENTITY] = {"_scd2_entity", INT8OID},
						[FIELD_ID] = {"_scd2_id", INT8OID},
						[FIELD_UNKNOWN] = {"_scd2_unknown", TEXTOID}};

/* Describes the rows of a history, which must outlast the format. */
void
scd2_row_format_init(RowFormat *format, const History *history)
{
	int count = history->ncolumns;

	*format = (RowFormat){.history = history,
						  .ncolumns = count,
						  .desc = CreateTemplateTupleDesc(count + ROW_FIELDS),
						  .equality = palloc(sizeof(Equality *) * count),
						  .ordering = palloc0(sizeof(SortSupportData) * count),
						  .lengths = palloc(sizeof(int16) * count)};

	for (int c = 0; c < count; c++)
	{
		const Column *column = &history->columns[c];

		TupleDescInitEntry(format->desc, (AttrNumber) (c + 1), column->name, column->type,
						   column->typmod, 0);
		TupleDescInitEntryCollation(format->desc, (AttrNumber) (c + 1),
									column->collation);
		format->equality[c] = scd2_equality(column->type, column->collation);
		scd2_ignore_paths(format->equality[c], column->ignored_paths);
		scd2_add_member(&format->all, c);
		format->lengths[c] = TupleDescAttr(format->desc, c)->attlen;
		if (!TupleDescAttr(format->desc, c)->attbyval)
			scd2_add_member(&format->by_reference, c);
	}
	format->masked = history->is_partial ? format->all : history->added;
	for (int i = 0; i < ROW_FIELDS; i++)
		TupleDescInitEntry(format->desc, (AttrNumber) (count + i + 1), fields[i].name,
						   fields[i].type, -1, 0);
}

/* Sets up a Row as ROW_NONE.  All of its memory comes from the current context. */
void
scd2_row_init(const RowFormat *format, Row *row)
{
	int count = format->desc->natts;
	int masked = format->masked.count;

	row->values = palloc0((sizeof(Datum) + 2 * sizeof(bool)) * count);
	row->nulls = (bool *) (row->values + count);
	row->unknown = row->nulls + count;
	row->mask = masked > 0 ? palloc(VARHDRSZ + masked) : NULL;
	row->capacity[0] = row->capacity[1] = 0;
	row->storage[0] = row->storage[1] = NULL;
	scd2_row_clear(format, row, ROW_NONE);
}

/* Makes it a row of nulls, with no time and stored nowhere. */
void
scd2_row_clear(const RowFormat *format, Row *row, RowKind kind)
{
	row->kind = kind;
	row->at = row->recorded_at = DT_NOBEGIN;
	row->until = DT_NOEND;
	row->arrival = row->entity = 0;
	row->id = NO_VERSION_ID;
	row->copies = 1;
	row->has_newer = row->has_outranked = false;
	row->table = InvalidOid;
	memset(row->nulls, true, sizeof(bool) * format->ncolumns);
	foreach_column(c, format->masked)
		row->unknown[c] = false;
}

/* Makes it equal to "from".  Its values are good until "from" changes. */
void
scd2_row_borrow(const RowFormat *format, Row *row, const Row *from)
{
	memmove(row, from, offsetof(Row, values));
	memmove(row->values, from->values, sizeof(Datum) * format->ncolumns);
	memmove(row->nulls, from->nulls, sizeof(bool) * format->ncolumns);
	scd2_row_take_unknown(row, from, format->masked);
}

/* Makes some columns known or unknown, as they are in "from". */
void
scd2_row_take_unknown(Row *row, const Row *from, ColumnSet columns)
{
	foreach_column(c, columns)
		row->unknown[c] = from->unknown[c];
}

/* Makes the unknown columns null, as a companion stores them. */
void
scd2_row_drop_unknown(const RowFormat *format, Row *row)
{
	foreach_column(c, format->masked)
		row->nulls[c] |= row->unknown[c];
}

/* Borrows the values of some columns only. */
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

/* Makes the spare buffer large enough for the values.  False if none needs copying. */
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
 * Copies the row's values into its own memory.
 *
 * They go into the spare buffer, because some may lie in the one in use.  Values
 * stored out of line stay pointers, which the caller's snapshot keeps valid.  Values
 * that lie side by side and need no alignment are copied in one piece.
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

/* Makes it equal to "from", with values of its own. */
void
scd2_row_copy(const RowFormat *format, Row *row, const Row *from)
{
	scd2_row_borrow(format, row, from);
	scd2_row_own(format, row);
}

static void
unpack_unknown(const RowFormat *format, Row *row, Datum mask, bool isnull)
{
	const char *flag = isnull ? NULL : VARDATA_ANY(DatumGetTextPP(mask));

	foreach_column(c, format->masked)
		row->unknown[c] = flag != NULL && *flag++ == '1';
}

/* Fills in Row.mask.  False if no column is unknown. */
static bool
pack_unknown(const RowFormat *format, Row *row)
{
	ColumnSet masked = format->masked;
	bool has_unknown = false;

	for (int i = 0; i < masked.count; i++)
	{
		has_unknown |= row->unknown[masked.members[i]];
		VARDATA(row->mask)[i] = row->unknown[masked.members[i]] ? '1' : '0';
	}
	if (has_unknown)
		SET_VARSIZE(row->mask, VARHDRSZ + masked.count);
	return has_unknown;
}

/* Borrows from a tuple that has the format's descriptor. */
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
	row->until = nulls[FIELD_UNTIL] ? DT_NOEND : DatumGetTimestampTz(values[FIELD_UNTIL]);
	row->recorded_at = nulls[FIELD_RECORDED_AT]
						   ? DT_NOBEGIN
						   : DatumGetTimestampTz(values[FIELD_RECORDED_AT]);
	row->arrival = nulls[FIELD_ARRIVAL] ? 0 : DatumGetInt64(values[FIELD_ARRIVAL]);
	row->entity = nulls[FIELD_ENTITY] ? 0 : DatumGetInt64(values[FIELD_ENTITY]);
	row->id = nulls[FIELD_ID] ? NO_VERSION_ID : DatumGetInt64(values[FIELD_ID]);
	unpack_unknown(format, row, values[FIELD_UNKNOWN], nulls[FIELD_UNKNOWN]);
	row->copies = 1;
	row->has_newer = row->has_outranked = false;
	row->table = nulls[FIELD_TABLE] ? InvalidOid : DatumGetObjectId(values[FIELD_TABLE]);
	if (OidIsValid(row->table))
		row->tid = *(ItemPointer) DatumGetPointer(values[FIELD_TID]);
}

/*
 * Fills in the RowFields after the values, so that the two arrays form a whole
 * tuple.  A field that is not in use becomes a null, which takes no room in a spill
 * file.
 */
void
scd2_row_pack(const RowFormat *format, Row *row)
{
	Datum *values = row->values + format->ncolumns;
	bool *nulls = row->nulls + format->ncolumns;

	values[FIELD_KIND] = CharGetDatum((char) row->kind);
	nulls[FIELD_KIND] = false;
	values[FIELD_AT] = TimestampTzGetDatum(row->at);
	nulls[FIELD_AT] = row->at == DT_NOBEGIN;
	values[FIELD_UNTIL] = TimestampTzGetDatum(row->until);
	nulls[FIELD_UNTIL] = row->until == DT_NOEND;
	values[FIELD_RECORDED_AT] = TimestampTzGetDatum(row->recorded_at);
	nulls[FIELD_RECORDED_AT] = row->recorded_at == DT_NOBEGIN;
	values[FIELD_TABLE] = ObjectIdGetDatum(row->table);
	values[FIELD_TID] = PointerGetDatum(&row->tid);
	nulls[FIELD_TABLE] = nulls[FIELD_TID] = !OidIsValid(row->table);
	values[FIELD_ARRIVAL] = Int64GetDatum(row->arrival);
	nulls[FIELD_ARRIVAL] = row->arrival == 0;
	values[FIELD_ENTITY] = Int64GetDatum(row->entity);
	nulls[FIELD_ENTITY] = row->entity == 0;
	values[FIELD_ID] = Int64GetDatum(row->id);
	nulls[FIELD_ID] = row->id == NO_VERSION_ID;
	values[FIELD_UNKNOWN] = PointerGetDatum(row->mask);
	nulls[FIELD_UNKNOWN] = !pack_unknown(format, row);
}

/* Does the row say that its entity does not exist? */
bool
scd2_row_is_deleted(const Row *row)
{
	return row->kind == ROW_DELETE || row->kind == ROW_ABSENT ||
		   row->kind == ROW_TOMBSTONE;
}

/* Are the values of these columns unchanged between two rows?  See equality.c. */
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

/* Do they have the same bytes there, however those are stored? */
bool
scd2_rows_identical(const RowFormat *format, const Row *a, const Row *b,
					ColumnSet columns)
{
	foreach_column(c, columns)
	{
		if (a->nulls[c] != b->nulls[c] ||
			(!a->nulls[c] && a->values[c] != b->values[c] &&
			 !datum_image_eq(a->values[c], b->values[c],
							 TupleDescAttr(format->desc, c)->attbyval,
							 format->lengths[c])))
			return false;
	}
	return true;
}

/* Are both deleted, or both live with equal tracked values? */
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

/* Compares some columns by their types and collations.  NULL is least. */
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

static bool
next_single_row(void *arg, Row *row)
{
	SingleRow *single = arg;

	row->kind = ROW_NONE;
	if (single->row != NULL && single->row->kind != ROW_NONE)
		scd2_row_borrow(single->format, row, single->row);
	single->row = NULL;
	return row->kind != ROW_NONE;
}

/* A stream that lends out just that row, or none if it is ROW_NONE. */
RowStream
scd2_single_row(SingleRow *single)
{
	return (RowStream){next_single_row, single};
}

/* The first column in which a domain forbids the row's null; or NO_COLUMN. */
int
scd2_row_forbidden_null(const RowFormat *format, const Row *row)
{
	foreach_column(c, format->required)
	{
		if (row->nulls[c])
			return c;
	}
	return NO_COLUMN;
}
