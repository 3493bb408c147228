/*
 * rows.h
 *	  Rows in memory: how they are held, compared, sorted, hashed and converted.
 *
 * Nothing here takes a lock, or knows of loads.
 */
#ifndef SCD2_ROWS_H
#define SCD2_ROWS_H

#include "storage/itemptr.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "catalog/catalog.h"

/* The first four are stored in companion tables. */
typedef enum RowKind
{
	ROW_NONE = 0,
	ROW_LIVE = 'r',		 /* an event with values */
	ROW_DELETE = 'd',	 /* a delete row */
	ROW_ABSENT = 'a',	 /* a mark: a complete load lacked the entity */
	ROW_RETURN = 'b',	 /* a mark: one had it again, with an old time */
	ROW_INVALID = 'x',	 /* a row that was set aside; also stored, in rejects */
	ROW_DROPPED = 'i',	 /* a version that an import set aside; likewise */
	ROW_VERSION = 'v',	 /* a row of the history */
	ROW_TOMBSTONE = 't', /* the same, with _deleted */
	ROW_PROBE = 'p',	 /* just a key: this entity needs looking at */
	ROW_FRESH = 'f'		 /* just a key: a row of it passed the watermark */
} RowKind;

/*
 * What travels through the pipeline.  Values are in the order of
 * History.columns.  They are borrowed from elsewhere until scd2_row_own.
 */
typedef struct Row
{
	RowKind kind;
	TimestampTz at;	   /* an event's time or a version's start; DT_NOBEGIN if none */
	TimestampTz until; /* DT_NOEND if open */
	TimestampTz recorded_at;
	int64 serial; /* order of arrival; or the entity's number in the batch */
	int64 copies; /* source rows that it stands for */
	Oid table;	  /* with tid, where it is stored; invalid if nowhere */
	ItemPointerData tid;
	Datum *values;
	bool *nulls;
	char *storage[2]; /* allocated when first needed */
	Size capacity[2];
} Row;

/* As a tuple, a Row has these after its values. */
typedef enum RowField
{
	FIELD_KIND,
	FIELD_AT,
	FIELD_SERIAL,
	FIELD_UNTIL,
	FIELD_RECORDED_AT,
	FIELD_TABLE,
	FIELD_TID
} RowField;

#define ROW_FIELDS (FIELD_TID + 1)

/* How to hold and compare the rows of one history. */
typedef struct RowFormat
{
	const History *history;
	int ncolumns;
	TupleDesc desc;
	ColumnSet all;
	ColumnSet by_reference;
	int16 *lengths; /* of each column's type */
	Equality **equality;
	SortSupport ordering; /* each prepared at first use */
	MemoryContext context;
} RowFormat;

/* row.c */
extern void scd2_row_format_init(RowFormat *format, const History *history);
extern void scd2_row_init(const RowFormat *format, Row *row);
extern void scd2_row_clear(const RowFormat *format, Row *row, RowKind kind);
extern void scd2_row_borrow(const RowFormat *format, Row *row, const Row *from);
extern void scd2_row_take(Row *row, const Row *from, ColumnSet columns);
extern void scd2_row_own(const RowFormat *format, Row *row);
extern void scd2_row_copy(const RowFormat *format, Row *row, const Row *from);
extern void scd2_row_from_slot(const RowFormat *format, Row *row, TupleTableSlot *slot);
extern void scd2_row_pack(const RowFormat *format, Row *row);
extern void scd2_row_spool(const RowFormat *format, Row *row, Tuplestorestate *store);
extern bool scd2_row_unspool(const RowFormat *format, Row *row, Tuplestorestate *store,
							 TupleTableSlot *slot);
extern bool scd2_row_is_deleted(const Row *row);
extern bool scd2_rows_equal(const RowFormat *format, const Row *a, const Row *b,
							ColumnSet columns);
extern bool scd2_same_state(const RowFormat *format, const Row *a, const Row *b);
extern int scd2_rows_compare(const RowFormat *format, const Row *a, const Row *b,
							 ColumnSet columns);

/* rank.c */
extern bool scd2_is_plain_number(const char *text);
extern int scd2_compare_rank(const RowFormat *format, const Row *a, const Row *b);
extern char *scd2_compare_rank_sql(const History *history, const char *a, const char *b);

/* sorter.c */
typedef struct SortColumn
{
	int position; /* in the tuple */
	bool descending;
	bool nulls_first;
} SortColumn;

typedef struct Sorter
{
	const RowFormat *format;
	const SortColumn *columns;
	int count;
	int memory;
	bool rescan;

	Row first; /* until there is a second */
	bool is_read;

	Tuplesortstate *sort;
	TupleTableSlot *input;
	TupleTableSlot *output;
} Sorter;

extern void scd2_sorter_begin(Sorter *sorter, const RowFormat *format,
							  const SortColumn *columns, int count, int memory,
							  bool rescan);
extern void scd2_sorter_put(Sorter *sorter, Row *row);
extern void scd2_sorter_sort(Sorter *sorter);
extern void scd2_sorter_rewind(Sorter *sorter);
extern bool scd2_sorter_get(Sorter *sorter, Row *row);
extern void scd2_sorter_end(Sorter *sorter);

/* convert.c */
typedef struct Converter Converter;

extern TimestampTz scd2_stored_instant(const History *history, const char *column,
									   TimeValue time);
extern bool scd2_looks_numeric(const char *text);
extern Converter *scd2_converter(const History *history, const Column *column, Oid from,
								 int32 from_typmod);
extern const char *scd2_convert(Converter *converter, Datum *value, bool *isnull);

/* key.c */
extern void scd2_read_key(const History *history, Jsonb *json, Datum *values,
						  bool *nulls);

/* interpret.c */
extern const char *scd2_event_time(const History *history, Datum value,
								   TimestampTz *result);
extern const char *scd2_marks_deletion(const History *history, Oid type, Datum value,
									   bool *result);

/* fingerprint.c */
typedef struct Fingerprint
{
	uint64 low;
	uint64 high;
} Fingerprint;

typedef struct Hasher
{
	const RowFormat *format;
	ColumnSet columns;
	bool with_time;
	uint64 seed;
	ColumnSet by_value;
	ColumnSet by_reference;
	char *buffer;
} Hasher;

static inline bool
scd2_same_fingerprint(Fingerprint a, Fingerprint b)
{
	return a.low == b.low && a.high == b.high;
}

extern void scd2_hasher_init(Hasher *hasher, const RowFormat *format, ColumnSet columns,
							 bool with_time);
extern Fingerprint scd2_fingerprint(const Hasher *hasher, const Row *row);

/* cast.c */
extern char *scd2_cast_sql(const History *table, const Column *column, const char *value,
						   Oid type, int32 typmod);

#endif
