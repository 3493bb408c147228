/*
 * runs.h
 *	  The run log.
 */
#ifndef SCD2_RUNS_H
#define SCD2_RUNS_H

#include "catalog/description.h"

/* runs.c */
/* The columns of the run log that users see. */
#define RUN_COLUMNS                                                                      \
	"run_id, kind, at, source_rows, inserted, changed, deleted, revived, restated,"      \
	" unchanged, rejected, role, start, duration, notices"

/* What a run counts, in the order of the run log's columns. */
typedef enum Outcome
{
	OUTCOME_INSERTED,
	OUTCOME_CHANGED,
	OUTCOME_DELETED,
	OUTCOME_REVIVED,
	OUTCOME_RESTATED,
	OUTCOME_UNCHANGED,
	OUTCOME_REJECTED
} Outcome;

#define OUTCOMES (OUTCOME_REJECTED + 1)

/* One row of the run log. */
typedef struct RunState
{
	int64 run_id;		   /* 0 before the first */
	TimestampTz latest_at; /* of any merge; DT_NOBEGIN if unknown */
	char *watermark;	   /* or NULL */
	Oid watermark_type;	   /* the type as which a text column's values are compared */
} RunState;

typedef struct Run
{
	const char *kind;  /* the call's name, without "scd2_" */
	TimestampTz start; /* when the call began */
	TimestampTz at;	   /* the load's instant */
	int64 source_rows;
	int64 counts[OUTCOMES];
	List *notices; /* C strings */
	RunState state;
} Run;

typedef bool (*WatermarkTest)(const char *watermark, TimestampTz start, void *arg);

extern RunState scd2_read_run_state(const History *history, Oid log, bool latest);
extern RunState scd2_previous_run(const History *history);
extern char *scd2_find_logged_watermark(const History *history, Oid type,
										WatermarkTest test, void *arg);
extern void scd2_log_run(const History *history, const Run *run);
extern void scd2_forget_instant(const History *history);
extern void scd2_forget_state(const History *history);
extern bool scd2_forget_watermark(const History *history);
extern void scd2_replace_watermark(const History *history, const char *watermark,
								   Oid type);
extern void scd2_rename_watermark(const History *history, const char *from,
								  const char *to);

#endif
