/*
 * run.h
 *	  The driver, which alone knows all the stages.
 *
 * A SQL function that loads calls, in this order:
 *
 * 		scd2_begin_call		locks, reads the previous run, and makes a LoadSpec
 * 		(sets its options in that)
 * 		scd2_prepare_call	lets the history follow the source, and makes the LoadTarget
 * 		scd2_run_call		runs the stages, here or on other nodes
 * 		scd2_end_call		logs the run
 *
 * scd2_attach and scd2_import drive a Pipeline themselves, in place of scd2_run_call.  A
 * merge of stacked exports drives one, and calls scd2_end_call, for each export.
 *
 * A trigger has its LoadTarget and its locks, logs nothing, and has no source to query.
 * It feeds the scan that scd2_pipeline_scan gives, between scd2_pipeline_begin and
 * scd2_pipeline_end.
 */
#ifndef SCD2_RUN_H
#define SCD2_RUN_H

#include "load/scan/scan.h"
#include "load/write/write.h"

/* The stages of one load. */
typedef struct Pipeline
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Tally *tally;
	Rejects *rejects;
	SourceScan *scan; /* NULL if no source is read */
	Batch *batch;
	Decider *decider;
	Overlay *overlay; /* NULL until an entity has corrections */
	Writer *writer;
	Entity entity;	 /* that is being decided */
	bool has_writes; /* an action has changed something, or in a dry run would have */
} Pipeline;

/* checks.c */
extern void scd2_check_source_rows(const LoadTarget *target, const LoadSpec *spec,
								   int64 rows);
extern bool scd2_exceeds_max_deleted(const LoadSpec *spec, int64 absent, int64 live);
extern char *scd2_warn_of_displaced(const History *history, const LoadSpec *spec,
									const LoadResult *result);
extern void scd2_check_absences(const LoadTarget *target, const LoadSpec *spec,
								const LoadResult *result);
extern void scd2_check_removals(const LoadTarget *target, const LoadSpec *spec,
								const LoadResult *result);

/* corrections.c */
extern void scd2_feed_corrections(Pipeline *pipeline);
extern void scd2_refuse_correction(const History *history, const Action *action);

/* passes.c */
extern void scd2_take_action(void *arg, const Action *action);
extern void scd2_decide_only_row(void *arg, Row *row);
extern Bitmapset *scd2_decide_batch(Pipeline *pipeline, const Bitmapset *only,
									bool may_write_at_once);

/* repairs.c */
extern void scd2_feed_rejects(Pipeline *pipeline);
extern void scd2_feed_keys(Pipeline *pipeline, const char *versions, const char *events);
extern void scd2_feed_corrected(Pipeline *pipeline, const char *condition);
extern void scd2_feed_window(Pipeline *pipeline);

/* entries.c */
extern Spool *scd2_register_keys(const LoadTarget *target, const LoadSpec *spec);
extern void scd2_list_redactions(const LoadTarget *target, const LoadSpec *spec);
extern int64 scd2_list_suppressions(const LoadTarget *target, const LoadSpec *spec);

/* forget.c */
extern int64 scd2_erase_entities(const LoadTarget *target, const LoadSpec *spec);
extern int64 scd2_redact_entities(const LoadTarget *target, const LoadSpec *spec);
extern SavedWatermark scd2_watermark_after_erasure(const LoadTarget *target,
												   const LoadSpec *spec);

/* purges.c */
extern void scd2_feed_purge(Pipeline *pipeline);
extern void scd2_refuse_repair(const Pipeline *pipeline, const Action *action);

/* pipeline.c */
extern Pipeline *scd2_pipeline_begin(const LoadTarget *target, const LoadSpec *spec);
extern SourceScan *scd2_pipeline_scan(Pipeline *pipeline);
extern void scd2_pipeline_read_source(Pipeline *pipeline);
extern LoadResult scd2_pipeline_end(Pipeline *pipeline);
extern LoadResult scd2_run_load(const LoadTarget *target, const LoadSpec *spec);

/* call.c */

/* A load as a SQL function sees it.  It lives until that disconnects from SPI. */
typedef struct LoadCall
{
	History *history;
	Oid source; /* or invalid */
	bool is_empty;
	LoadSpec spec;
	LoadTarget *target; /* NULL until scd2_prepare_call */
	Run run;			/* for the log */
} LoadCall;

extern bool scd2_restart_if_empty(const History *history, bool dry_run);
extern LoadCall *scd2_begin_call(LoadKind kind, Oid relid, Oid source, bool dry_run);
extern void scd2_prepare_call(LoadCall *call, TupleDesc shape);
extern void scd2_end_call(LoadCall *call, const LoadResult *result);
extern void scd2_return_counts(FunctionCallInfo fcinfo, const LoadCall *call);

#endif
