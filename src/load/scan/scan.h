/*
 * scan.h
 *	  The first stage: turns a source's tuples into valid Rows, and puts them into a
 *	  RowSink.
 *
 * scan.c drives it.  Invalid rows are refused here, and rows that repeat their entity's
 * open version are skipped here; every other row is left to the later stages.
 */
#ifndef SCD2_SCAN_H
#define SCD2_SCAN_H

#include "storage/dsm.h"
#include "storage/shm_toc.h"
#include "utils/logtape.h"

#include "load/load.h"

/* parser.c */
typedef struct RowParser RowParser;

typedef struct ParsedRow
{
	Row row;
	Problem problem;	  /* the first that it has */
	ColumnSet unreadable; /* columns left null because their values do not convert */
	Listing listing;	  /* by which columns have been blanked */
	bool has_key;
	bool is_stale; /* it lies before the watermark's bound */
} ParsedRow;

extern RowParser *scd2_parser_begin(const LoadTarget *target, const LoadSpec *spec,
									Watermark *watermark);
extern ParsedRow *scd2_parse_row(RowParser *parser, TupleTableSlot *slot);
extern ParsedRow *scd2_parse_values(RowParser *parser, TupleTableSlot *slot);
extern ParsedRow *scd2_parse_scope(RowParser *parser, TupleTableSlot *slot);
extern const Row *scd2_parse_key(RowParser *parser, TupleTableSlot *slot);

/* query.c */
extern char *scd2_fresh_rows_sql(const LoadTarget *target, const Watermark *watermark);
extern void scd2_read_source(const LoadTarget *target, const Watermark *watermark,
							 RowCallback callback, void *arg);

/* stack_access.c */
extern char *scd2_new_exports_sql(const LoadTarget *target, TimestampTz since);
extern List *scd2_scannable_tables(const LoadTarget *target, bool has_condition);

/* stack.c */
typedef struct Export
{
	TimestampTz at; /* the key of a hash table, so it stays the first field */
	struct Stack *stack;
	LogicalTape *tape;
	int64 rows;
	int64 copied_rows;
} Export;

typedef struct Stack
{
	const LoadTarget *target;
	Column column; /* the export column, with the base type that it has in the source */
	int position;  /* of that, in the source's shape */
	TimestampTz since;
	TimestampTz latest_allowed;
	LogicalTapeSet *tapes;

	List *exports; /* oldest first */
	Export strays; /* the rows whose value in the export column is not valid */
	int64 blank_rows;
	bool is_empty; /* the source has nothing but those, not even an old export */
} Stack;

extern Problem scd2_export_instant(const Stack *stack, TupleTableSlot *slot,
								   TimestampTz *at);
extern Stack *scd2_stack_begin(const LoadTarget *target, const LoadSpec *spec,
							   TimestampTz since, Progress *progress);
extern TupleFeed scd2_export_feed(Export *export);
extern void scd2_stack_end(Stack *stack);

/* disputes.c */
typedef struct Disputes Disputes;

extern Disputes *scd2_disputes_begin(const LoadTarget *target, const LoadSpec *spec,
									 Watermark *watermark);
extern bool scd2_disputes_take(Disputes *disputes, ParsedRow *parsed);
extern Row *scd2_next_rival(Disputes *disputes);

/* presorted.c */
extern int64 scd2_count_presorted_rows(const LoadTarget *target, const LoadSpec *spec,
									   Tally *tally);

/* tid_set.c */
#define TIDS_PER_GROUP 32

typedef struct TidSet TidSet;

extern TidSet *scd2_tid_set_begin(MemoryContext context, Size memory);
extern bool scd2_tid_set_add(TidSet *set, Oid table, ItemPointer tid, uint32 *place);
extern bool scd2_tid_set_match(TidSet *set, uint32 place);
extern void scd2_tid_set_seal(TidSet *set);
extern bool scd2_tid_is_matched(const TidSet *set, Oid table, ItemPointer tid);
extern bool scd2_next_unmatched_tid(TidSet *set, Oid *table, ItemPointer tid);

/* fingerprint_join.c */
typedef struct FingerprintJoin FingerprintJoin;

extern FingerprintJoin *scd2_join_begin(MemoryContext parent, Size memory);
extern void scd2_join_add_version(FingerprintJoin *join, Fingerprint fingerprint,
								  uint32 place);
extern bool scd2_join_seal(FingerprintJoin *join);
extern bool scd2_join_row_now(FingerprintJoin *join, TidSet *versions,
							  Fingerprint fingerprint);
extern void scd2_join_row_later(FingerprintJoin *join, Fingerprint fingerprint,
								uint32 place);
extern int64 scd2_join_pending_rows(FingerprintJoin *join, TidSet *versions,
									TidSet *rows);
extern void scd2_join_end(FingerprintJoin *join);

/* history_worker.c */
typedef struct HistoryWorker HistoryWorker;

typedef struct HashedVersion
{
	Fingerprint fingerprint;
	Oid table;
	ItemPointerData tid;
} HashedVersion;

typedef void (*VersionCallback)(HashedVersion *version, void *arg);

extern HistoryWorker *scd2_history_worker_begin(const Hasher *hasher, const char *query,
												VersionCallback callback, void *arg);
extern void scd2_history_worker_poll(HistoryWorker *worker);
extern void scd2_history_worker_end(HistoryWorker *worker);
extern PGDLLEXPORT void scd2_history_worker_main(dsm_segment *segment, shm_toc *toc);
extern PGDLLEXPORT void scd2_survey_main(dsm_segment *segment, shm_toc *toc);

/* pending.c */
typedef struct PendingRows PendingRows;

extern PendingRows *scd2_pending_begin(const RowFormat *format, Tally *tally,
									   TidSet *tids);
extern bool scd2_pending_add(PendingRows *pending, Row *row, const TupleTableSlot *slot,
							 uint32 *place);
extern TupleTableSlot *scd2_next_pending_tuple(PendingRows *pending);
extern Row *scd2_next_pending_row(PendingRows *pending, bool *is_matched);

/* filter.c */
typedef struct Filter Filter;

extern Filter *scd2_filter_begin(const LoadTarget *target, const LoadSpec *spec,
								 Tally *tally);
extern bool scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot);
extern PendingRows *scd2_filter_finish(Filter *filter);
extern int64 scd2_filter_matches(const Filter *filter);
extern const Row *scd2_filter_recall(Filter *filter, const Row *open);
extern void scd2_filter_list_unmatched(Filter *filter, ColumnSet columns, RowSink sink);

/* absence.c */
typedef struct Absences Absences;

extern ColumnSet scd2_scope_columns(const LoadTarget *target, const LoadSpec *spec);
extern Absences *scd2_absences_begin(const LoadTarget *target, const LoadSpec *spec,
									 Progress *progress, RowSink sink);
extern void scd2_absences_note_row(Absences *absences, const ParsedRow *parsed);
extern int64 scd2_absences_end(Absences *absences, Filter *filter);

/* scan.c */
typedef struct SourceScan SourceScan;

extern SourceScan *scd2_scan_begin(const LoadTarget *target, const LoadSpec *spec,
								   Tally *tally, Rejects *rejects, RowSink sink);
extern void scd2_scan_row(SourceScan *scan, TupleTableSlot *slot, int64 arrival);
extern bool scd2_scan_key(SourceScan *scan, TupleTableSlot *slot);
extern void scd2_scan_source(SourceScan *scan);
extern int64 scd2_most_absences(const SourceScan *scan, int64 *live);
extern const Row *scd2_scan_recall(SourceScan *scan, const Row *open);
extern void scd2_scan_end(SourceScan *scan);

#endif
