/*
 * load.h
 *	  The one pipeline that writes versions:
 *
 *		source -> filter -> batch -> decide -> apply
 *		                    stored -^
 *
 * Each stage keeps its state private, and spills to disk what does not fit in its share
 *of memory.
 */
#ifndef SCD2_LOAD_H
#define SCD2_LOAD_H

#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/itemptr.h"
#include "storage/shm_toc.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "ddl/ddl.h"
#include "rows/rows.h"

typedef enum ShortCuts
{
	SHORT_CUTS_OFF,
	SHORT_CUTS_AUTO,
	SHORT_CUTS_ON,
	SHORT_CUTS_TINY /* on, as if there were hardly any memory */
} ShortCuts;

/* The parameter scd2.filter, a ShortCuts. */
extern int scd2_short_cuts;

/* What is stored for one entity at one instant; any part may be ROW_NONE. */
typedef struct Instant
{
	TimestampTz at;
	Row version; /* that starts here */
	Row mark;
	Row event;
} Instant;

typedef struct Entity
{
	/* From the batch. */
	int64 serial;
	TimestampTz since; /* nothing earlier can change */
	bool absent;

	/* From what is stored. */
	Row open;			/* its open version, or ROW_NONE */
	bool owns_open;		/* a trigger made that in this transaction */
	TimestampTz newest; /* its newest event, marks aside; or DT_NOBEGIN */
	TimestampTz marked; /* its newest remembered mark; or DT_NOBEGIN */
} Entity;

/* In the order in which they are applied. */
typedef enum Action
{
	ACTION_FOUND,	 /* insert a new entity's open version, unless another writer has */
	ACTION_REMOVE,	 /* a version */
	ACTION_CLOSE,	 /* change only its end; this also reopens */
	ACTION_REWRITE,	 /* change anything but its id */
	ACTION_INSERT,	 /* a version, with the TID of the entity's open one if it has one */
	ACTION_FORGET,	 /* an event or mark */
	ACTION_REMEMBER, /* an event or mark */
	ACTION_SUPERSEDE /* the rejects that this event makes obsolete */
} Action;

#define ACTIONS (ACTION_SUPERSEDE + 1)

/* Why a row cannot be loaded. */
typedef struct Problem
{
	int sqlstate; /* 0 if there is none */
	const char *column;
	const char *reason;
	const char *hint;
	const char *discreet; /* the reason without the value that it quotes, if any */
} Problem;

typedef struct Absence Absence;
typedef struct Batch Batch;
typedef struct Coverage Coverage;
typedef struct Decider Decider;
typedef struct Deferral Deferral;
typedef struct Filter Filter;
typedef struct Matcher Matcher;
typedef struct Probe Probe;
typedef struct Reader Reader;
typedef struct Rejects Rejects;
typedef struct Round Round;
typedef struct Stored Stored;
typedef struct Survey Survey;
typedef struct Watermark Watermark;
typedef struct Writer Writer;

typedef struct Load
{
	/* What depends only on the catalogs.  Triggers keep it between statements. */
	History *history;
	SourceMap *source; /* NULL for a repair that has none */
	RowFormat format;
	Storage *storage;		/* NULL in a dry run */
	Converter **converters; /* by history column; NULL where none is needed */
	ColumnSet converted;
	Oid reject_table; /* or invalid */
	PlanCache *plans;

	Run run;
	MemoryContext context;

	/* What the caller asks for, between scd2_begin_load and scd2_prepare_load. */
	bool dry_run;
	bool complete;
	bool marks;			 /* an entity with a key and no row is absent */
	bool by_transaction; /* "at" is the transaction's, which corrects its own versions */
	bool is_trigger;	 /* it logs no run, and its caller may have no rights */
	bool is_shared;		 /* other triggers may be writing too */
	bool latest_only;	 /* use only each entity's newest row */
	bool correcting;	 /* sync time: versions that start at "at" are replaced */
	bool is_merge;		 /* as opposed to a repair, which leaves the watermark alone */
	bool writes_early;	 /* entities may be written before the last is decided */
	bool forgets_marks;	 /* in the window, as well as events */
	bool discards;		 /* a replay only clears the rejects */
	bool keeps_ids;		 /* what is inserted gets Load.entity as its _version_id */
	LatePolicy on_late;
	List *scope;
	Jsonb *key;				  /* of the entity to erase */
	TimestampTz window_start; /* stored events in [start, end) give way */
	TimestampTz window_end;

	/* On a shard. */
	int64 id_step; /* if not 0, the ids that it keeps are these instead */
	int64 next_id;
	int64 last_id; /* that it has used, or 0 */
	char *source_name;
	List *scope_rows; /* as text; they stand for the other shards' rows */

	/* What the pipeline finds. */
	bool history_is_empty;
	bool reject_invalid;
	int64 keys_checked;	 /* by presorted.c, ahead of the rows */
	TimestampTz horizon; /* the latest time that max_future allows */
	int64 live_entities; /* of those that the load has, or could find absent */
	int64 suspects;		 /* live entities that no row repeats: changed or absent */
	int64 absent_entities;
	int64 reopened;
	int64 removed;	 /* versions */
	int64 entity;	 /* the number of the one being decided, for its actions */
	int64 emitted;	 /* actions so far */
	Bitmapset *lost; /* entities that another writer brought first */

	bool writes_at_once; /* the entity in hand */
	bool defers_locks;	 /* closing an entity's version may be what locks it */
	bool insists;		 /* what is in the way is no other writer */
	int64 ticks;
	TimestampTz last_report;

	Watermark *watermark; /* NULL if there is none to use */
	Absence *absence;
	Filter *filter;
	Batch *batch; /* NULL, like the other stages, if shards do the work */
	Stored *stored;
	Rejects *rejects;
	Writer *writer; /* NULL until it is needed */
	Tuplestorestate *actions[ACTIONS];
} Load;

/* Kilobytes for each of a load's several tuplestores. */
#define SPOOL_MEMORY Max(work_mem / 4, 64)

/* A threshold, which scd2.filter = 'tiny' lowers so that small tests cross it. */
#define SIZED(count) (scd2_short_cuts == SHORT_CUTS_TINY ? 1 : (count))

/* Joins registered rows "r" to the tuples "h" that they were read from. */
#define SAME_TUPLE                                                                       \
	"h.ctid OPERATOR(pg_catalog.=) r._scd2_tid"                                          \
	" AND h.tableoid OPERATOR(pg_catalog.=) r._scd2_table"

/* load.c */
extern TimestampTz scd2_load_clock(void);
extern Load *scd2_begin_load(const char *kind, Oid relid, Oid source, bool dry_run);
extern void scd2_begin_shard_load(Load *load, Oid source);
extern void scd2_follow_settings(Load *load, const char *on_late);
extern void scd2_describe_load(Load *load);
extern void scd2_prepare_load_of(Load *load, Oid source, TupleDesc shape);
extern void scd2_prepare_load(Load *load, Oid source);
extern Load *scd2_begin_trigger_load(const Load *model, TimestampTz now);
extern void scd2_end_load(Load *load);
extern void scd2_return_counts(FunctionCallInfo fcinfo, const Load *load);
extern bool scd2_provides(const Load *load, int column);
extern void scd2_count(Load *load, const Row *row, Outcome outcome);
extern void scd2_report_progress(Load *load, const char *phase);

/* short_cuts.c */
/* Called for each row in every long loop. */
static inline void
scd2_tick(Load *load, const char *phase)
{
	CHECK_FOR_INTERRUPTS();

	/* A short load may have slow rows, and a long one must not keep reading the clock. */
	if (++load->ticks < 1024 || load->ticks % 64 == 0)
		scd2_report_progress(load, phase);
}

extern void scd2_define_short_cuts(void);

/* work.c */
extern void scd2_feed_load(Load *load, Oid source);

/* repair.c */
extern void scd2_feed_window(Load *load);
extern void scd2_feed_replay(Load *load);

/* erase.c */
extern void scd2_feed_erase(Load *load);

/* rounds.c */
extern Round *scd2_round_begin(Load *load);
extern void scd2_decide_alone(Round *round, const Row *row);
extern void scd2_decide_load(Load *load);
extern void scd2_lose_entity(Load *load, int64 serial);
extern void scd2_postpone_entity(Load *load, const Row *key);
extern void scd2_retry_lost_entities(Load *load);

/* watermark.c */
extern void scd2_check_lookback(const History *history);
extern Watermark *scd2_watermark_begin(const Load *load);
extern bool scd2_watermark_filters(const Watermark *watermark);
extern char *scd2_watermark_condition(const Watermark *watermark,
									  Form_pg_attribute source, const char *alias);
extern const char *scd2_watermark_test(Watermark *watermark, const Row *row, bool *stale);
extern int scd2_watermark_compare(Watermark *watermark, const Row *a, const Row *b);
extern void scd2_watermark_advance(Watermark *watermark, const Row *row);
extern void scd2_watermark_absorb(Watermark *watermark, const RunState *state);
extern void scd2_watermark_save(const Watermark *watermark, RunState *state);

/* query.c */
extern bool scd2_reads_whole_entities(const Load *load);
extern char *scd2_fresh_rows_sql(const Load *load);
extern char *scd2_source_query(const Load *load);

/* source.c */
extern Row *scd2_convert_row(Reader *reader, TupleTableSlot *slot, Problem *problem);
extern bool scd2_take_key(Reader *reader, TupleTableSlot *slot);
extern void scd2_take_row(Reader *reader, TupleTableSlot *slot, int64 arrival);
extern Reader *scd2_reader_begin(Load *load);
extern void scd2_read_source(Load *load);
extern void scd2_require_rows(const Load *load, const char *consequence);

/* presorted.c */
extern bool scd2_is_presorted(Load *load);

/* filter.c */
extern Filter *scd2_filter_begin(Load *load);
extern void scd2_filter_start(Filter *filter);
extern bool scd2_filter_takes(Filter *filter, Row *row, const TupleTableSlot *slot);
extern void scd2_filter_end(Filter *filter, Reader *reader);
extern bool scd2_filter_recall(Filter *filter, const Row *open, Row *skipped);
extern void scd2_filter_report_unseen(Filter *filter);

/* absence.c */
extern ColumnSet scd2_scope_columns(const Load *load);
extern Absence *scd2_absence_begin(Load *load);
extern ColumnSet scd2_absence_columns(const Absence *absence);
extern void scd2_absence_note_row(Absence *absence, const Row *row, ColumnSet unreadable);
extern void scd2_absence_note_version(Absence *absence, const Row *version);
extern void scd2_absence_end(Absence *absence);

/* survey.c */
typedef struct SurveyedVersion
{
	Fingerprint fingerprint;
	Oid table;
	ItemPointerData tid;
} SurveyedVersion;

typedef void (*SurveyCallback)(SurveyedVersion *version, void *arg);

extern Survey *scd2_survey_begin(const Hasher *hasher, const char *query,
								 SurveyCallback callback, void *arg);
extern void scd2_survey_poll(Survey *survey);
extern void scd2_survey_end(Survey *survey);
extern PGDLLEXPORT void scd2_survey_main(dsm_segment *segment, shm_toc *toc);

/* coverage.c */
#define TIDS_PER_GROUP 32

typedef void (*TidCallback)(Oid table, ItemPointer tid, void *arg);

extern Coverage *scd2_coverage_begin(MemoryContext context, Size memory);
extern bool scd2_cover(Coverage *coverage, Oid table, ItemPointer tid, uint32 *place);
extern bool scd2_mark_seen(Coverage *coverage, uint32 place);
extern void scd2_coverage_seal(Coverage *coverage);
extern bool scd2_was_seen(const Coverage *coverage, Oid table, ItemPointer tid);
extern void scd2_visit_unseen(const Coverage *coverage, TidCallback visit, void *arg);

/* deferral.c */
extern Deferral *scd2_deferral_begin(Load *load, Coverage *rows);
extern bool scd2_defer(Deferral *deferral, Matcher *matcher, Fingerprint fingerprint,
					   Row *row, const TupleTableSlot *slot);
extern void scd2_deferral_end(Deferral *deferral, Reader *reader);

/* matcher.c */
extern Matcher *scd2_matcher_begin(MemoryContext parent, Size memory);
extern void scd2_matcher_add(Matcher *matcher, Fingerprint fingerprint, uint32 place);
extern bool scd2_matcher_seal(Matcher *matcher);
extern bool scd2_match_now(Matcher *matcher, Coverage *versions, Fingerprint fingerprint);
extern void scd2_match_later(Matcher *matcher, Fingerprint fingerprint, uint32 place);
extern int64 scd2_match_deferred(Matcher *matcher, Coverage *versions, Coverage *rows);
extern void scd2_matcher_end(Matcher *matcher);

/* batch.c */
extern Batch *scd2_batch_begin(Load *load);
extern void scd2_batch_add(Batch *batch, Row *row);
extern void scd2_batch_add_key(Batch *batch, const Row *row, RowKind kind);
extern int64 scd2_batch_skip_entity(Batch *batch);
extern void scd2_batch_hold(Batch *batch, const Row *row);
extern void scd2_batch_sort(Batch *batch);
extern void scd2_batch_rewind(Batch *batch);
extern Row *scd2_batch_next_entity(Batch *batch, Entity *entity);
extern void scd2_batch_seek(Batch *batch, Entity *entity, int64 serial);
extern bool scd2_batch_recall(Batch *batch, const Entity *entity);
extern bool scd2_batch_next_row(Batch *batch, Row *winner);
extern void scd2_batch_end(Batch *batch);

/* probe.c */
typedef enum Finding
{
	FOUND_NOTHING = 1,
	FOUND_LEFTOVERS, /* events, of versions that were deleted by hand */
	FOUND_ALL,		 /* an open version, and no more of the past can matter */
	FOUND_PART,
	FOUND_TOO_SOON, /* one that must not be locked before the new entities ahead of it */
	FOUND_OWN		/* an open version that this load may correct */
} Finding;

extern Probe *scd2_probe_begin(Load *load);
extern Finding scd2_probe(Probe *probe, const Row *key, const Entity *entity, bool locks,
						  Row *open);
extern bool scd2_probe_lock(Probe *probe);
extern bool scd2_await_entity(Load *load, const Row *key);
extern bool scd2_probe_holds(Probe *probe, const Row *key);
extern void scd2_probe_end(Probe *probe);

/* stored.c */
extern char *scd2_version_columns(const RowFormat *format, ColumnSet wanted);
extern char *scd2_companion_columns(const RowFormat *format, Oid companion,
									const char *serial);
extern Stored *scd2_stored_begin(Load *load);
extern void scd2_stored_assume(Stored *stored, Entity *entity);
extern void scd2_stored_request(Stored *stored, Row *key, const Entity *entity,
								Finding finding);
extern bool scd2_stored_has_requests(const Stored *stored);
extern void scd2_stored_open(Stored *stored);
extern int64 scd2_stored_next_request(Stored *stored, Finding *finding);
extern void scd2_stored_fetch(Stored *stored, Entity *entity);
extern void scd2_stored_next(Stored *stored, Instant *instant);
extern void scd2_stored_end(Stored *stored);

/* timeline.c */
typedef struct Timeline
{
	Load *load;
	const Entity *entity;
	int64 emitted; /* Load.emitted, before this entity */

	Row stored;	   /* the stored version in effect, as it is in the table */
	Row cover;	   /* the same, with new columns filled in */
	bool pending;  /* no resulting version has its id yet */
	bool follows;  /* another stored version came before it */
	bool has_twin; /* and the two are equal */

	Row version;	 /* the resulting version in effect */
	bool is_renewed; /* a row of this load started it */
	Row founder;	 /* the event that only it implies, in event time; or ROW_NONE */
	Row claim;		 /* the stored version whose id that gets */
	bool is_weak;	 /* they share their start only, not their values */
	Row last_event;	 /* the latest event so far, marks aside */
} Timeline;

extern void scd2_timeline_init(Timeline *timeline, Load *load);
extern void scd2_timeline_begin(Timeline *timeline, const Entity *entity);
extern void scd2_timeline_enter(Timeline *timeline, const Row *stored);
extern bool scd2_timeline_place(Timeline *timeline, const Instant *instant, bool is_new);
extern bool scd2_versions_drift(const History *history);
extern void scd2_timeline_imply(Timeline *timeline, const Row *event);
extern void scd2_timeline_end(Timeline *timeline);

/* decide.c */
extern Decider *scd2_decider(Load *load);
extern void scd2_decide(Decider *decider, const Entity *entity);

/* apply.c */
extern void scd2_emit(Load *load, Action action, Row *row);
extern int64 scd2_action_count(const Load *load, Action action);
extern void scd2_discard_action(Load *load, Action action);
extern void scd2_apply(Load *load, Action last);

/* direct.c */
extern bool scd2_write(Load *load, Action action, Row *row);
extern void scd2_writer_end(Writer *writer);

/* rejects.c */
extern Rejects *scd2_rejects_begin(Load *load);
extern bool scd2_has_old_rejects(const Rejects *rejects);
extern void scd2_raise_problem(const Load *load, const Row *row, Problem problem);
extern void scd2_refuse_invalid(Load *load, const Row *row, TupleTableSlot *original,
								Problem problem);
extern void scd2_set_version_aside(Load *load, const Row *row, TupleTableSlot *original,
								   Problem problem);
extern void scd2_refuse_late(Load *load, const Row *row, TimestampTz newest);
extern void scd2_rejects_end(Load *load);

#endif
