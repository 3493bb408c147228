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

#include "port/atomics.h"
#include "storage/buffile.h"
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
extern bool scd2_parses_in_query(const LoadTarget *target);
extern void scd2_parser_enter_query(RowParser *parser);
extern ParsedRow *scd2_parse_row(RowParser *parser, TupleTableSlot *slot);
extern ParsedRow *scd2_parse_values(RowParser *parser, TupleTableSlot *slot);
extern ParsedRow *scd2_parse_scope(RowParser *parser, TupleTableSlot *slot);
extern const Row *scd2_parse_key(RowParser *parser, TupleTableSlot *slot);

/* query.c */
extern char *scd2_fresh_rows_sql(const LoadTarget *target, const Watermark *watermark);
extern char *scd2_source_query(const LoadTarget *target, const Watermark *watermark);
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
extern Size scd2_tid_marks_size(const TidSet *set);
extern void scd2_share_tid_marks(TidSet *set, pg_atomic_uint32 *marks);
extern TidSet *scd2_attach_tid_marks(pg_atomic_uint32 *marks);
extern void scd2_unshare_tid_marks(TidSet *set);
extern void scd2_tid_set_seal(TidSet *set);
extern bool scd2_tid_is_matched(const TidSet *set, Oid table, ItemPointer tid);
extern bool scd2_next_unmatched_tid(TidSet *set, Oid *table, ItemPointer tid);

/* fingerprint_join.c */
typedef struct FingerprintJoin FingerprintJoin;

extern FingerprintJoin *scd2_join_begin(MemoryContext parent, Size memory);
extern void scd2_join_add_version(FingerprintJoin *join, Fingerprint fingerprint,
								  uint32 place);
extern bool scd2_join_seal(FingerprintJoin *join);
extern void scd2_join_export(const FingerprintJoin *join, BufFile *file);
extern FingerprintJoin *scd2_join_import(BufFile *file);
extern bool scd2_join_find(FingerprintJoin *join, Fingerprint fingerprint, uint32 *place);
extern void scd2_join_row_later(FingerprintJoin *join, Fingerprint fingerprint,
								uint32 place);
extern int64 scd2_join_pending_rows(FingerprintJoin *join, TidSet *versions,
									TidSet *rows);
extern void scd2_join_end(FingerprintJoin *join);

/* repeats.c */
/* A stored version or source row, by its fingerprint. */
typedef struct HashedTuple
{
	Fingerprint fingerprint;
	Oid table;
	ItemPointerData tid;
} HashedTuple;

typedef struct HashedSink
{
	void (*put)(void *arg, const HashedTuple *tuple);
	void *arg;
} HashedSink;

/* What a process has of the open versions' fingerprints. */
typedef struct Repeats
{
	Hasher hasher;
	TidSet *versions;	   /* NULL until they have been read */
	FingerprintJoin *join; /* likewise; a worker has neither if they have spilled */
	bool has_spilled;
} Repeats;

extern bool scd2_starts_late(const History *history, const LoadSpec *spec);
extern void scd2_repeats_init(Repeats *repeats, const LoadTarget *target,
							  const LoadSpec *spec);
extern bool scd2_can_skip(const LoadTarget *target, const Row *row);
extern bool scd2_is_stored_tuple(const TupleTableSlot *slot);

/* scopes.c */
typedef struct RecentScopes RecentScopes;

extern ColumnSet scd2_scope_columns(const LoadTarget *target, const LoadSpec *spec);
extern RecentScopes *scd2_recent_scopes(const RowFormat *format, ColumnSet scope);
extern bool scd2_is_new_scope(RecentScopes *recent, const Row *row);

/* sieve.c */
typedef struct Sieve
{
	const LoadTarget *target;
	RowParser *parser;
	Repeats *repeats;
	Watermark *watermark; /* a copy of the load's; or NULL */
	RecentScopes *scopes; /* or NULL */
	HashedSink pending;	  /* takes stored rows, if the fingerprints have spilled */
	int64 skipped;		  /* rows, each of which has matched a version */
} Sieve;

extern bool scd2_can_sift(const LoadTarget *target, const LoadSpec *spec,
						  const Watermark *watermark);
extern Sieve *scd2_sieve_begin(const LoadTarget *target, const LoadSpec *spec,
							   Repeats *repeats, HashedSink pending);
extern bool scd2_sieve_fingerprint(Sieve *sieve, TupleTableSlot *slot,
								   Fingerprint *fingerprint);
extern bool scd2_sieve_keeps(Sieve *sieve, TupleTableSlot *slot);

/* task.c */
/* What a worker knows of its leader's load. */
typedef struct Task
{
	LoadTarget *target; /* as scd2_describe_rows makes it */
	LoadSpec spec;
	Repeats repeats; /* only its hasher */
	dsm_handle segment;
} Task;

extern List *scd2_write_task(const LoadTarget *target, const LoadSpec *spec,
							 const Hasher *hasher, bool with_source, dsm_handle segment);
extern Task *scd2_read_task(List *nodes);
extern PGDLLEXPORT void scd2_survey_main(dsm_segment *segment, shm_toc *toc);

/* workers.c */
extern void scd2_install_workers(void);
extern GatedQuery *scd2_plan_for_workers(const LoadTarget *target, const LoadSpec *spec,
										 const char *sql);
extern void scd2_hash_versions(const LoadTarget *target, const LoadSpec *spec,
							   const Hasher *hasher, const char *sql, HashedSink sink);
extern bool scd2_sift_in_workers(GatedQuery *query, const LoadSpec *spec, Sieve *sieve,
								 RowCallback callback, void *arg);

/* pending.c */
typedef struct PendingRows PendingRows;

extern PendingRows *scd2_pending_begin(const RowFormat *format, Tally *tally,
									   TidSet *tids);
extern bool scd2_pending_add_numbered(PendingRows *pending, int64 number, uint32 *place);
extern bool scd2_numbered_is_matched(const PendingRows *pending, int64 number);
extern bool scd2_pending_add(PendingRows *pending, Row *row, const TupleTableSlot *slot,
							 uint32 *place);
extern bool scd2_pending_add_stored(PendingRows *pending, const HashedTuple *tuple,
									uint32 *place);
extern TupleTableSlot *scd2_fetch_pending(PendingRows *pending, Oid table,
										  ItemPointerData tid);
extern TupleTableSlot *scd2_next_pending_tuple(PendingRows *pending);
extern Row *scd2_next_pending_row(PendingRows *pending, bool *is_matched);

/* filter.c */
typedef struct Filter Filter;

extern Filter *scd2_filter_begin(const LoadTarget *target, const LoadSpec *spec,
								 Tally *tally, double expected_rows);
extern Repeats *scd2_filter_repeats(Filter *filter);
extern void scd2_filter_count_row(Filter *filter);
extern bool scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot);
extern TupleTableSlot *scd2_filter_hold(Filter *filter, const HashedTuple *row);
extern bool scd2_filter_hold_numbered(Filter *filter, Fingerprint fingerprint,
									  int64 number);
extern void scd2_filter_add_matches(Filter *filter, int64 matches);
extern PendingRows *scd2_filter_finish(Filter *filter);
extern int64 scd2_filter_matches(const Filter *filter);
extern const Row *scd2_filter_recall(Filter *filter, const Row *open);
extern void scd2_filter_list_unmatched(Filter *filter, ColumnSet columns, RowSink sink);

/* unmatched.c */
extern void scd2_find_unmatched(const LoadTarget *target, const LoadSpec *spec,
								bool may_pair, RowCallback callback, void *arg,
								RowSink keys);

/* absence.c */
typedef struct Absences Absences;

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
