/*
 * trail.h
 *	  The audit trail: a companion that keeps what writes to a history have replaced.
 *
 * See "The trail" and "The stored format" in src/README.
 */
#ifndef SCD2_TRAIL_H
#define SCD2_TRAIL_H

#include "catalog/history.h"

/* The kinds of trace.  These letters are stored. */
typedef enum TraceKind
{
	TRACE_BEGAN = 'b',
	TRACE_ADDED = 'a',
	TRACE_END = 'e',
	TRACE_REWRITTEN = 'w',
	TRACE_REMOVED = 'r'
} TraceKind;

/* The most versions in one TRACE_ADDED.  It keeps that row out of the TOAST table. */
#define MAX_ADDED 200

/* A condition: the trace has a version's whole former row. */
#define HAS_FORMER_ROW "_scd2_kind IN ('e', 'w', 'r')"

/* The positions of a trail's columns, which catalog/companions.c defines. */
typedef enum TraceColumn
{
	TRACE_WRITTEN_AT,
	TRACE_KIND,
	TRACE_VERSION_ID,
	TRACE_ROLE,
	TRACE_RUN_ID,
	TRACE_REASON,
	TRACE_LAST_ID,
	TRACE_CLOSED,
	TRACE_FROM,
	TRACE_UNTIL,
	TRACE_DELETED,
	TRACE_RECORDED_AT,
	TRACE_COPIES
} TraceColumn;

/* What the catalogs say of a trail. */
typedef struct Trail
{
	Oid relid;
	Oid time_index;
	TupleDesc desc;
} Trail;

/* format.c */
extern bool scd2_is_trail(Oid companion);
extern History *scd2_traced_columns(const History *history);
extern List *scd2_trail_key(void);
extern List *scd2_trail_version_index(void);
extern Trail *scd2_describe_trail(const History *history);
extern int64 scd2_greatest_traced_id(const History *history);
extern TimestampTz scd2_audited_since(const History *history);

/* writer.c */
typedef struct TrailWriter TrailWriter;

extern TrailWriter *scd2_trail_begin(const Trail *trail, int64 run_id,
									 const char *reason);
extern void scd2_trace_addition(TrailWriter *writer, int64 version_id,
								const int64 *closed);
extern void scd2_trace_former_rows(TrailWriter *writer, TraceKind kind, const char *from,
								   PlanCache *plans);
extern TimestampTz scd2_trail_end(TrailWriter *writer);
extern void scd2_trace_beginning(const History *history);
extern TimestampTz scd2_trace_reshaping(const History *history, const char *condition,
										List *unknown, const char *reason);

/* forget.c */
extern void scd2_erase_traces(const History *history, const char *keys);
extern void scd2_redact_traces(const History *history, const char *keys, List *names);
extern void scd2_purge_traces(const History *history, TimestampTz cutoff);

#endif
