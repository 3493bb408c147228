/*
 * rows.h
 *	  Rows in memory: how they are held, compared, sorted, hashed and converted.
 *
 * Nothing here takes a lock, or knows of loads.
 */
#ifndef SCD2_ROWS_H
#define SCD2_ROWS_H

#include "miscadmin.h"
#include "storage/itemptr.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "catalog/history.h"

typedef enum RowKind
{
	ROW_NONE = 0, /* there is no row */

	/* Events.  Companion tables store these letters, and those of the next four groups. */
	ROW_LIVE = 'r',	  /* it gives the entity's values */
	ROW_DELETE = 'd', /* it deletes the entity */

	/* A partial row that has lost to a newer one, but still gives it columns. */
	ROW_OUTRANKED = 'o',

	/* Presence changes. */
	ROW_ABSENT = 'a', /* a complete load lacked the entity */
	ROW_RETURN = 'b', /* one had it again, with a time before its absence */

	/* Rejects that are no events. */
	ROW_INVALID = 'x', /* a row that could not be read */
	ROW_DROPPED = 'i', /* a version that an import set aside */

	/* Rows of the corrections table.  Row.arrival has the column that a correction sets. */
	ROW_CORRECTION = 'c', /* it ends where it was told to */
	ROW_STANDING = 'u',	  /* a correction that lasts until the source's value changes */
	ROW_ORIGINAL = 's',	  /* what the source said of a version */
	ROW_CUT = 'j',		  /* the same, where the source had no new version */

	/* Rows of the history. */
	ROW_VERSION = 'v',
	ROW_TOMBSTONE = 't',

	/* Bare keys, which have no time and no other values. */
	ROW_KEY_ONLY = 'k',	   /* the entity must be decided, with or without rows */
	ROW_KEY_PRESENT = 'p', /* it has a row that was set aside, so it is not absent */
	ROW_KEY_FRESH = 'f'	   /* it has a row at or past the watermark */
} RowKind;

/* As Row.at, under LATE_AT_LOAD: the row has no time, and is older than any that has. */
#define UNTIMED MIN_TIMESTAMP

/* As Row.id. */
#define NO_VERSION_ID PG_INT64_MIN

/*
 * A row of any kind.  Its values are in the order of History.columns, and are
 * borrowed from elsewhere until scd2_row_own copies them.
 */
typedef struct Row
{
	RowKind kind;
	TimestampTz at;	   /* an event's time or a version's start; DT_NOBEGIN if none */
	TimestampTz until; /* a version's end; DT_NOEND if it is open */
	TimestampTz recorded_at;
	int64 arrival; /* of events that rank alike, the greatest wins; usually 0 */
	int64 entity;  /* its entity's number in the batch, or 0 */
	int64 id;	   /* its _version_id, where that matters; or NO_VERSION_ID */
	int64 copies;  /* the number of equal source rows that it stands for */
	Oid table;	   /* with tid, where it is stored; invalid if nowhere */
	ItemPointerData tid;

	/* Of a row that the batch hands out. */
	bool has_newer;		/* the batch has a row of its entity with a later time */
	bool has_outranked; /* the next row has the same time, and gives other columns */

	Datum *values;
	bool *nulls;
	bool *unknown;	  /* of an event: it omits this column, or is older than it */
	text *mask;		  /* room for FIELD_UNKNOWN */
	char *storage[2]; /* the buffer in use and the spare; allocated when needed */
	Size capacity[2];
} Row;

/* As a tuple, a Row has these after its values. */
typedef enum RowField
{
	FIELD_KIND,
	FIELD_AT,
	FIELD_UNTIL,
	FIELD_RECORDED_AT,
	FIELD_TABLE,
	FIELD_TID,
	FIELD_ARRIVAL,
	FIELD_ENTITY,
	FIELD_ID,
	FIELD_UNKNOWN /* '1' or '0' for each of RowFormat.masked; null for all '0' */
} RowField;

#define ROW_FIELDS (FIELD_UNKNOWN + 1)

/* How to hold and compare the rows of one history. */
typedef struct RowFormat
{
	const History *history;
	int ncolumns;
	TupleDesc desc; /* of a Row as a tuple */
	ColumnSet all;
	ColumnSet by_reference;
	ColumnSet masked;	/* those for which Row.unknown is kept up */
	ColumnSet required; /* those whose domains forbid null; set only for a load */
	int16 *lengths;		/* of each column's type */
	Equality **equality;
	SortSupport ordering; /* each is prepared at its first use */
} RowFormat;

/* Gives rows one by one.  At the end, "next" returns false and sets ROW_NONE. */
typedef struct RowStream
{
	bool (*next)(void *arg, Row *row);
	void *arg;
} RowStream;

/* Takes rows one by one, and keeps no pointer to them. */
typedef struct RowSink
{
	void (*put)(void *arg, Row *row);
	void *arg;
} RowSink;

/* Under partial rows: has this event a value of its own in an omittable column? */
static inline bool
scd2_row_carries(const Row *row, int c)
{
	return row->kind != ROW_DELETE && !row->unknown[c];
}

/* Does the row belong in the corrections table? */
static inline bool
scd2_is_of_corrections(const Row *row)
{
	return row->kind == ROW_CORRECTION || row->kind == ROW_STANDING ||
		   row->kind == ROW_ORIGINAL || row->kind == ROW_CUT;
}

/* row.c */
typedef struct SingleRow
{
	const RowFormat *format;
	const Row *row;
} SingleRow;

extern void scd2_row_format_init(RowFormat *format, const History *history);
extern void scd2_row_init(const RowFormat *format, Row *row);
extern void scd2_row_clear(const RowFormat *format, Row *row, RowKind kind);
extern void scd2_row_borrow(const RowFormat *format, Row *row, const Row *from);
extern void scd2_row_take(Row *row, const Row *from, ColumnSet columns);
extern void scd2_row_take_unknown(Row *row, const Row *from, ColumnSet columns);
extern void scd2_row_drop_unknown(const RowFormat *format, Row *row);
extern void scd2_row_own(const RowFormat *format, Row *row);
extern void scd2_row_copy(const RowFormat *format, Row *row, const Row *from);
extern void scd2_row_from_slot(const RowFormat *format, Row *row, TupleTableSlot *slot);
extern void scd2_row_pack(const RowFormat *format, Row *row);
extern bool scd2_row_is_deleted(const Row *row);
extern int scd2_row_forbidden_null(const RowFormat *format, const Row *row);
extern bool scd2_rows_equal(const RowFormat *format, const Row *a, const Row *b,
							ColumnSet columns);
extern bool scd2_rows_identical(const RowFormat *format, const Row *a, const Row *b,
								ColumnSet columns);
extern bool scd2_same_state(const RowFormat *format, const Row *a, const Row *b);
extern int scd2_rows_compare(const RowFormat *format, const Row *a, const Row *b,
							 ColumnSet columns);
extern RowStream scd2_single_row(SingleRow *single);

/* row_list.c */
/* A few rows in memory.  They keep their buffers when the list is emptied. */
typedef struct RowList
{
	const RowFormat *format;
	MemoryContext context;
	Row **rows;
	int count; /* set it to 0 to empty the list */
	int allocated;
} RowList;

/* Declares a Row pointer, and runs it over a list. */
#define foreach_row(row, list)                                                           \
	for (Row **row##_at = (list).rows, *row;                                             \
		 row##_at != NULL && row##_at < (list).rows + (list).count &&                    \
		 (row = *row##_at, true);                                                        \
		 row##_at++)

extern void scd2_row_list_init(RowList *list, const RowFormat *format);
extern Row *scd2_row_list_insert(RowList *list, int position);
extern void scd2_row_list_delete(RowList *list, int position);

/* spool.c */

/* Kilobytes for each of a load's several tuplestores. */
#define SPOOL_MEMORY Max(work_mem / 4, 64)

typedef struct Spool
{
	const RowFormat *format;
	MemoryContext context;
	Tuplestorestate *store; /* NULL until the first row */
	TupleTableSlot *slot;	/* NULL until the first is read */
} Spool;

extern void scd2_spool_init(Spool *spool, const RowFormat *format);
extern void scd2_spool_put(Spool *spool, Row *row);
extern bool scd2_spool_get(Spool *spool, Row *row);
extern void scd2_spool_rewind(Spool *spool);
extern int64 scd2_spool_count(const Spool *spool);
extern void scd2_spool_register(Spool *spool, const char *name);
extern void scd2_spool_clear(Spool *spool);
extern void scd2_spool_end(Spool *spool);

/* select.c */
struct Hasher;

/* Joins a registered spool "r" to the tuples "h" that its rows were read from. */
#define SAME_TUPLE                                                                       \
	"h.ctid OPERATOR(pg_catalog.=) r._scd2_tid"                                          \
	" AND h.tableoid OPERATOR(pg_catalog.=) r._scd2_table"

extern char *scd2_version_columns(const RowFormat *format, ColumnSet wanted,
								  const char *entity);
extern char *scd2_hashed_columns(const struct Hasher *hasher);
extern char *scd2_unknown_sql(const RowFormat *format, Oid companion);
extern char *scd2_carried_sql(const RowFormat *format, const char *alias);
extern char *scd2_companion_columns(const RowFormat *format, Oid companion,
									const char *arrival, const char *entity);
extern char *scd2_correction_columns(const RowFormat *format, Oid companion,
									 const char *entity);
extern void scd2_correction_values(const RowFormat *format, char **columns,
								   char **values);
extern void scd2_companion_values(const RowFormat *format, char **columns, char **values);
extern char *scd2_rows_of_keys(const History *history, Oid companion, const char *keys,
							   const char *condition);

/* rank.c */
extern bool scd2_is_plain_number(const char *text);
extern const char *scd2_check_rank_text(const char *locale, const char *text);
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
	int memory; /* in kilobytes */
	bool can_rewind;
	MemoryContext context;

	Row first; /* the only row, until there is a second */
	bool is_read;

	Tuplesortstate *sort; /* NULL until the second row */
	TupleTableSlot *input;
	TupleTableSlot *output;
} Sorter;

extern void scd2_sorter_begin(Sorter *sorter, const RowFormat *format,
							  const SortColumn *columns, int count, int memory,
							  bool can_rewind);
extern void scd2_sorter_put(Sorter *sorter, Row *row);
extern void scd2_sorter_sort(Sorter *sorter);
extern void scd2_sorter_rewind(Sorter *sorter);
extern bool scd2_sorter_get(Sorter *sorter, Row *row);
extern void scd2_sorter_end(Sorter *sorter);

/* numbers.c */
extern bool scd2_looks_numeric(const char *text);
extern bool scd2_looks_like_number(const char *text);
extern bool scd2_depends_on_locale(const char *text, bool has_locale);
extern char *scd2_sample_number(const Locale *locale);
extern const char *scd2_parse_number(const char *locale_name, const char *text,
									 char **plain);
extern char *scd2_spell_number(const char *locale_name, const char *plain);

/* input.c */
extern bool scd2_has_soft_errors(Oid type);
extern const char *scd2_input(Oid type, const char *text, Datum *value);
extern bool scd2_read_integer(Oid type, const char *text, Datum *value);
extern bool scd2_is_safe_input(Oid type, const char *text);
extern bool scd2_has_simple_limit(Oid type);
extern bool scd2_is_safe_to_limit(Oid type, int32 typmod, Datum value);

/* convert.c */
typedef struct Converter Converter;

extern TimestampTz scd2_stored_instant(const History *history, const char *column,
									   TimeValue time);
extern bool scd2_forbids_null(Oid type);
extern bool scd2_is_true_array(Oid type);
extern Converter *scd2_converter(const History *history, const Column *column, Oid from,
								 int32 from_typmod);
extern Converter *scd2_source_converter(const History *history, int c, Oid from,
										int32 from_typmod);
extern const char *scd2_convert(Converter *converter, Datum *value, bool *isnull);
extern bool scd2_converts_in_query(const Converter *converter);
extern bool scd2_convert_in_query(Converter *converter, Datum *value, bool *isnull);

/* cast.c */
extern char *scd2_cast_sql(const History *table, const Column *column, const char *value,
						   Oid type, int32 typmod);

/* loss.c */
typedef struct TypeChange TypeChange;

extern TypeChange *scd2_type_change(const History *before, const History *after, int c);
extern const char *scd2_value_loss(TypeChange *change, Datum old);
extern bool scd2_is_reversible(const TypeChange *change);

/* key.c */
extern const char *scd2_read_json_value(const Column *column, Converter *converter,
										JsonbValue *json, Datum *value, bool *isnull);
extern void scd2_read_key(const History *history, Jsonb *json, Datum *values,
						  bool *nulls);
extern void scd2_read_keys(Jsonb *json, Spool *keys);

/* interpret.c */
extern int scd2_units_per_second(EpochUnit unit);
extern const char *scd2_from_epoch(const char *number, EpochUnit unit,
								   TimestampTz *result);
extern const char *scd2_column_time(const History *history, const Column *column,
									Datum value, TimestampTz *result);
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
	bool with_time; /* Row.at is hashed too */
	uint64 seed;
	ColumnSet by_value;
	ColumnSet by_reference;
	ColumnSet in_part; /* hashed without their ignored paths */
	char *buffer;
} Hasher;

extern void scd2_hasher_init(Hasher *hasher, const RowFormat *format, ColumnSet columns,
							 bool with_time);
extern void scd2_hasher_ignore_paths(Hasher *hasher);
extern Fingerprint scd2_fingerprint(const Hasher *hasher, const Row *row);

#endif
