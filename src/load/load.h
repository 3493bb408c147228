/*
 * load.h
 *	  What the stages of a load share.
 *
 * A load is given a LoadTarget and a LoadSpec, changes neither, and gives a LoadResult.
 * Its stages are in the folders below this one, and run/ connects them:
 *
 * 		scan -> batch -> decide -> write
 * 		         past -----^
 *
 * Unless it says otherwise, a function of any stage expects an SPI connection, the
 * writers' lock on the history, and a snapshot taken after that lock.  A stage keeps its
 * memory in the context that is current when it begins.
 */
#ifndef SCD2_LOAD_H
#define SCD2_LOAD_H

#include "ddl/ddl.h"
#include "rows/rows.h"

/*
 * Some of a source's tuples.  "read" passes each to a callback, as scd2_for_each_row
 * does.
 */
typedef struct TupleFeed
{
	void (*read)(void *feed_arg, RowCallback callback, void *arg);
	void *arg;
} TupleFeed;

typedef struct Omissions Omissions;
typedef struct Lists Lists;

/* What the catalogs say of a history and a source.  Triggers keep it between loads. */
typedef struct LoadTarget
{
	History *history;
	RowFormat format;
	Storage *storage; /* NULL in a dry run */
	Trail *trail;	  /* likewise, and unless the history is audited */
	Oid rejects;	  /* the companion; invalid if there is none yet */
	Lists *lists;	  /* NULL if nothing was ever redacted or suppressed */
	PlanCache *plans;
	bool is_empty;	/* the history is known to have no rows */
	bool is_shared; /* the writers' lock is shared, so other triggers may be writing */

	SourceMap *source;		/* NULL for a repair that has none */
	ColumnSet missing;		/* the columns that it lacks */
	ColumnSet converted;	/* those whose values need converting */
	Converter **converters; /* by column; NULL for the others */
	Omissions *omissions;	/* NULL unless its rows are partial */

	/* If it has a "read", the load takes that in place of the whole source. */
	TupleFeed feed;
} LoadTarget;

typedef enum LoadKind
{
	/* Merges, which add a source's rows under the history's settings. */
	LOAD_MERGE,
	LOAD_ATTACH,
	LOAD_TRIGGER,

	LOAD_IMPORT,

	/* Repairs. */
	LOAD_REPLAY,
	LOAD_DISCARD, /* a replay that only clears the rejects */
	LOAD_WINDOW,
	LOAD_REWIND,
	LOAD_PURGE,
	LOAD_PURGE_EVENTS, /* a purge with events_only */
	LOAD_CORRECT,
	LOAD_REDACT,
	LOAD_SUPPRESS,
	LOAD_UNSUPPRESS,
	LOAD_ERASE
} LoadKind;

#define LOAD_KINDS (LOAD_ERASE + 1)

#define WRITES_LIST(kind) ((kind) >= LOAD_REDACT && (kind) <= LOAD_UNSUPPRESS)

/* Which entities without a row are absent. */
typedef enum AbsenceRule
{
	ABSENCE_NONE,
	ABSENCE_NAMED,	 /* those whose keys a mirroring trigger names */
	ABSENCE_COMPLETE /* all that are live and in scope */
} AbsenceRule;

/* Which stored versions a load rewrites in place, instead of closing them. */
typedef enum Replacement
{
	REPLACE_NONE,
	REPLACE_SAME_START, /* in sync time, those that start at its instant or in its window */
	REPLACE_OWN			/* those that triggers wrote in this transaction */
} Replacement;

/* A watermark as the run log keeps it. */
typedef struct SavedWatermark
{
	char *value; /* NULL if there is none */
	Oid type;	 /* for a text column, what it was found to hold */
} SavedWatermark;

/* The arguments of scd2_correct. */
typedef struct Corrections
{
	Jsonb *rows;
	TimestampTz since; /* MIN_TIMESTAMP if there is no bound */
	TimestampTz until; /* DT_NOEND likewise */
} Corrections;

/* What a load is asked to do.  It names no table, so it can be sent to another node. */
typedef struct LoadSpec
{
	LoadKind kind;
	bool dry_run;
	int64 run_id;				/* 0 for a trigger, which logs no run */
	const char *reason;			/* for the trail; NULL to give the kind's name */
	TimestampTz start;			/* the clock, read after the locks were taken */
	TimestampTz at;				/* of versions in sync time, and of presence changes */
	TimestampTz latest_allowed; /* start plus max_future */

	AbsenceRule absence;
	Replacement replaces;
	Dedupe dedupe;
	LatePolicy on_late;
	InvalidPolicy on_invalid;
	SavedWatermark watermark; /* as the previous run left it */

	/*
	 * Stored events from window_start until window_end give way to the batch's.  DT_NOEND
	 * if none do.  A purge's window is all time before its cut-off.
	 */
	TimestampTz window_start;
	TimestampTz window_end;

	List *scope;   /* names of columns */
	char *key;	   /* of the entities to erase, redact or suppress, as JSON */
	List *columns; /* names of those to redact or suppress */

	Corrections corrections;

	/* See run/checks.c. */
	bool allow_empty;
	double max_deleted;

	/* New versions are numbered from first_id by id_step; by the sequence if that is 0. */
	int64 first_id;
	int64 id_step;

	/* For a load that is one part of a larger one. */
	List *other_scopes; /* source rows, as text, that have the other parts' scopes */
} LoadSpec;

/* What a load did.  scd2_tally_add sums the results of the parts of a history. */
typedef struct LoadResult
{
	int64 source_rows;
	int64 counts[OUTCOMES];
	int64 live_entities; /* live before the load, among those in it or found absent */
	int64 absent_entities;
	int64 inserted_versions;
	int64 corrected_versions;
	int64 removed_versions;
	int64 window_versions; /* that started in the window before the load */
	int64 reopened_versions;
	int64 purged_events;
	int64 purged_rejects;
	int64 displaced_versions; /* whose first event gave way to a delete row of its time */
	int64 blank_rows;		  /* that were skipped; they are not among source_rows */
	int64 affected;			  /* versions that were redacted, or keys listed or struck */
	int64 last_id; /* the greatest that was given out by LoadSpec.id_step, or 0 */
	SavedWatermark watermark;
} LoadResult;

/* What the lists ask for one column of a row.  Each value asks more than the one before. */
typedef enum Secrecy
{
	SECRECY_NONE,
	SECRECY_IF_INVALID, /* it was redacted, but the row is newer */
	SECRECY_REDACTED,
	SECRECY_SUPPRESSED
} Secrecy;

/* What the lists say of a row. */
typedef struct Listing
{
	bool is_listed;	  /* its entity has an entry */
	bool is_skipped;  /* that is suppressed as a whole */
	Secrecy *columns; /* by column, if is_listed */
} Listing;

/* Does a load take this column of the row as null? */
static inline bool
scd2_is_blanked(const Listing *listing, int c)
{
	return listing->is_listed && listing->columns[c] >= SECRECY_REDACTED;
}

/* The entity that is being decided. */
typedef struct Entity
{
	/* From the batch. */
	int64 number;	   /* counted from 1, in the order of the key */
	TimestampTz since; /* the load changes nothing before this */
	bool is_absent;

	/* From its stored past.  A time is DT_NOBEGIN if there is no such row. */
	Row open;			  /* its open version, or ROW_NONE */
	bool owns_open;		  /* a trigger wrote that in this transaction */
	bool has_corrections; /* its past has rows of the corrections table */
	TimestampTz newest_event;
	TimestampTz newest_presence; /* of the presence changes that are remembered */

	Listing listing; /* of its open version */
} Entity;

/* Why a row cannot be loaded. */
typedef struct Problem
{
	int sqlstate; /* 0 if there is no problem */
	const char *column;
	const char *reason;
	const char *hint;
	const char *reason_without_value; /* NULL if the reason quotes no value */
} Problem;

/* short_cuts.c */
typedef enum ShortCuts
{
	SHORT_CUTS_OFF,
	SHORT_CUTS_AUTO,
	SHORT_CUTS_ON,
	SHORT_CUTS_TINY /* on, as if there were hardly any memory */
} ShortCuts;

/* The parameter scd2.filter, one of ShortCuts. */
extern int scd2_short_cuts;

/* A threshold, which SHORT_CUTS_TINY lowers so that small tests cross it. */
#define SIZED(count) (scd2_short_cuts == SHORT_CUTS_TINY ? 1 : (count))

extern void scd2_define_short_cuts(void);

/* defaults.c */
typedef struct RowFiller
{
	void (*fill)(void *arg, Row *row); /* NULL if there is nothing to fill in */
	void *arg;
} RowFiller;

extern RowFiller scd2_missing_defaults(const LoadTarget *target, const LoadSpec *spec);

/* omissions.c */
extern Omissions *scd2_describe_omissions(const History *history, const SourceMap *map);
extern bool scd2_parses_sent_column(const Omissions *omissions);
extern const char *scd2_omit_before_converting(Omissions *omissions, Row *row);
extern void scd2_omit_nulls(const Omissions *omissions, Row *row, ColumnSet unreadable);

/* placeholders.c */
extern List *scd2_placeholder_forms(const char *mark, Oid type);

/* blanking.c */
extern const char *scd2_column_duty(const History *history, int c);
extern void scd2_refuse_blanking(const History *table, const char *verb,
								 const char *column, const char *detail,
								 const char *hint);
extern List *scd2_columns_to_blank(const History *table, List *given, const char *verb);
extern void scd2_require_nullable(const History *table, const char *verb,
								  const char *name);
extern void scd2_check_listed_columns(const History *history);
extern List *scd2_copied_names(const History *history, List *names);
extern void scd2_require_forgotten(const History *table, List *names);

/* lists.c */
extern Lists *scd2_describe_lists(LoadTarget *target);
extern bool scd2_lists_convert(const Lists *lists);
extern void scd2_listing_init(const LoadTarget *target, Listing *listing);
extern void scd2_find_listing(const LoadTarget *target, const LoadSpec *spec,
							  const Row *row, Listing *listing);
extern void scd2_blank_columns(const RowFormat *format, const Listing *listing,
							   Secrecy least, Row *row);
extern void scd2_blank_reject(const LoadTarget *target, const LoadSpec *spec,
							  RowKind kind, const Row **row, TupleTableSlot **original,
							  Problem *problem);

/* target.c */
extern LoadTarget *scd2_describe_rows(History *history, SourceMap *source,
									  ColumnSet required);
extern LoadTarget *scd2_describe_target(History *history, SourceMap *source,
										bool dry_run);
extern bool scd2_provides(const LoadTarget *target, int column);
extern Form_pg_attribute scd2_source_column(const LoadTarget *target, int column);
extern Problem scd2_null_problem(const LoadTarget *target, const Row *row, int c);

/* spec.c */
extern const char *const scd2_load_names[LOAD_KINDS + 1];

#define IS_MERGE(kind) ((kind) <= LOAD_TRIGGER)
#define IS_PURGE(kind) ((kind) == LOAD_PURGE || (kind) == LOAD_PURGE_EVENTS)

extern TimestampTz scd2_load_clock(void);
extern LoadSpec scd2_default_spec(LoadKind kind, const History *history,
								  TimestampTz start);

/* progress.c */
typedef struct Progress
{
	const char *noun; /* see scd2_noun */
	const char *name;
	TimestampTz start;
	TimestampTz last_report;

	/*
	 * Negative if they are not counted.  It also tells whether the source is empty, and
	 * how much an import has read.
	 */
	int64 rows_read;
	int64 ticks;
} Progress;

extern Progress scd2_progress_begin(const History *history, TimestampTz start);
extern void scd2_report_progress(Progress *progress, const char *phase);

/* Checks for interrupts, and reports progress.  Call it for each row of a long loop. */
static inline void
scd2_tick(Progress *progress, const char *phase)
{
	CHECK_FOR_INTERRUPTS();

	/* The first rows may be slow ones.  Later the clock is read seldom, to save time. */
	if (++progress->ticks < 1024 || progress->ticks % 64 == 0)
		scd2_report_progress(progress, phase);
}

/* watermark.c */
typedef struct Watermark Watermark;

extern void scd2_check_lookback(const History *history);
extern Watermark *scd2_watermark_begin(const LoadTarget *target, const LoadSpec *spec);
extern bool scd2_watermark_has_bound(const Watermark *watermark);
extern bool scd2_reads_whole_entities(const Watermark *watermark);
extern void scd2_watermark_reach_back(Watermark *watermark, const Row *row);
extern bool scd2_needs_stale_rows(const Watermark *watermark);
extern char *scd2_watermark_condition(const Watermark *watermark,
									  Form_pg_attribute source, const char *alias);
extern const char *scd2_watermark_test(Watermark *watermark, const Row *row, bool *stale);
extern int scd2_watermark_compare(Watermark *watermark, const Row *a, const Row *b);
extern void scd2_watermark_advance(Watermark *watermark, const Row *row);
extern bool scd2_watermark_is_settled(const Watermark *watermark);
extern bool scd2_watermark_shadow(Watermark *watermark, const Row *row);
extern void scd2_watermark_absorb(Watermark *watermark, SavedWatermark saved);
extern SavedWatermark scd2_watermark_save(const Watermark *watermark);
extern char *scd2_lower_watermark(const LoadTarget *target, LoadSpec *spec);

/* obstacles.c */
/* What a search for an obstacle to a change of type has found. */
typedef struct Finding
{
	const char *reason; /* a clause; NULL if there is no obstacle */
	List *witnesses;	/* version ids, as text */
	bool awaits_rows;	/* the obstacle is only that the source has no values */

	/* For a dry run, if there is no obstacle. */
	bool is_reversible; /* converting back would restore every stored value */
	bool casts_alike;	/* a cast by way of text converts them as a load does */
} Finding;

extern Finding scd2_find_obstacle(const History *before, const History *after,
								  const SourceMap *map, int c, const LoadSpec *spec);

/* follow.c */
extern void scd2_follow_types(History *history, SourceMap *map, LoadSpec *spec);

/* tally.c */
typedef struct Tally
{
	LoadResult result;	  /* so far, and without the watermark */
	Watermark *watermark; /* NULL if the load has none */
	Progress progress;
} Tally;

extern Tally *scd2_tally_begin(const LoadTarget *target, const LoadSpec *spec);
extern void scd2_count_rows(Tally *tally, Outcome outcome, int64 rows);
extern void scd2_count_row(Tally *tally, const Row *row, Outcome outcome);
extern void scd2_tally_add(Tally *tally, const LoadResult *part);
extern LoadResult scd2_tally_result(const Tally *tally);

/* twins.c */
extern void scd2_drop_twins(const LoadTarget *target, const LoadSpec *spec,
							Oid companion);

/* rejects.c */
typedef struct Rejects Rejects;

/* The digest of a queued reject, as SQL. */
#define REJECT_DIGEST                                                                    \
	"sha256(convert_to(concat(_scd2_kind, _scd2_source_kind,"                            \
	" jsonb_strip_nulls(_scd2_identity)), getdatabaseencoding()))"

extern Rejects *scd2_rejects_begin(const LoadTarget *target, const LoadSpec *spec,
								   Tally *tally);
extern void scd2_supersede_rejects(Rejects *rejects, Row *event);
extern void scd2_raise_problem(const Rejects *rejects, const Row *row, Problem problem);
extern void scd2_refuse_invalid(Rejects *rejects, const Row *row,
								TupleTableSlot *original, Problem problem);
extern void scd2_set_version_aside(Rejects *rejects, const Row *row,
								   TupleTableSlot *original, Problem problem);
extern void scd2_refuse_late(Rejects *rejects, const Row *row, TimestampTz newest);
extern void scd2_rejects_end(Rejects *rejects);
extern char *scd2_warn_of_rejects(const History *history, const LoadSpec *spec,
								  const LoadResult *result);

/* ties.c */
/* Starts the reason of an ambiguous reject.  Stored rejects are recognized by it. */
#define AMBIGUITY_REASON "rows with the same key"

extern int scd2_compare_precedence(const RowFormat *format, const Row *a, const Row *b);
extern bool scd2_is_preferred(const RowFormat *format, Watermark *watermark,
							  const Row *row, const Row *other);
extern Problem scd2_ambiguity(const History *history, const char *column);

/* ranking.c */
typedef struct Ranker Ranker;

extern Ranker *scd2_ranker_begin(const RowFormat *format, Tally *tally, Rejects *rejects);
extern void scd2_ranker_add(Ranker *ranker, Row *row);
extern void scd2_ranker_close(Ranker *ranker);
extern bool scd2_ranker_next(Ranker *ranker, Row *row);
extern void scd2_ranker_end(Ranker *ranker);

/* batch.c */
typedef struct Batch Batch;

extern Batch *scd2_batch_begin(const LoadTarget *target, const LoadSpec *spec,
							   Tally *tally, Rejects *rejects);
extern RowSink scd2_batch_sink(Batch *batch);
extern void scd2_batch_skip_entity(Batch *batch);
extern void scd2_batch_sort(Batch *batch);
extern void scd2_batch_rewind(Batch *batch);
extern Row *scd2_batch_next_entity(Batch *batch, Entity *entity);
extern void scd2_batch_seek(Batch *batch, Entity *entity, int64 number);
extern bool scd2_batch_has_rows(const Batch *batch);
extern void scd2_batch_add_to_entity(Batch *batch, const Row *row);
extern RowStream scd2_batch_rows(Batch *batch);
extern void scd2_batch_end(Batch *batch);

#endif
