/*
 * write.h
 *	  The last stage: carries out the decider's actions on the history and companions.
 *
 * writer.c is the way in.  It writes through direct.c where it can, and otherwise through
 * statements.c.  tracer.c tells the trail.  All need RowExclusiveLock on the history.
 */
#ifndef SCD2_WRITE_H
#define SCD2_WRITE_H

#include "load/past/past.h"

/*
 * Queued writes are carried out in this order.  An entity's versions then never overlap,
 * even between two rows of a statement, so unique and exclusion constraints stay
 * satisfied.
 *
 * A version that starts earlier needs those before it to end earlier first, so rewrites
 * go in order of time.  One that ends later needs those after it to start later first, so
 * these come afterwards, and in reverse.
 */
typedef enum WriteKind
{
	WRITE_INSERT_IF_NEW, /* a new entity's open version, unless another writer was first */
	WRITE_REMOVE,
	WRITE_SET_END, /* this and the next: the version ends no later than it did */
	WRITE_REWRITE,
	WRITE_REWRITE_LATER_END,
	WRITE_SET_LATER_END,
	WRITE_INSERT,

	/* These are on the companions. */
	WRITE_DELETE_EVENT,
	WRITE_DELETE_CORRECTION,
	WRITE_STORE_CORRECTION,
	WRITE_STORE_EVENT
} WriteKind;

#define WRITE_KINDS (WRITE_STORE_EVENT + 1)

#define INSERTS(kind) ((kind) == WRITE_INSERT || (kind) == WRITE_INSERT_IF_NEW)
#define SETS_END(kind) ((kind) == WRITE_SET_END || (kind) == WRITE_SET_LATER_END)
#define REWRITES(kind) ((kind) == WRITE_REWRITE || (kind) == WRITE_REWRITE_LATER_END)

/* references.c */
extern bool scd2_is_reference_error(const LoadTarget *target, const ErrorData *error);
extern void scd2_raise_referenced(const History *history, const ErrorData *error,
								  const Row *row);

/* tuple_join.c */
typedef struct TupleJoin
{
	const char *condition;
	PlanCache *plans; /* NULL if the condition has constants */
	bool may_scan;	  /* it is to be planned as any query, and not as a lookup */
} TupleJoin;

extern TupleJoin scd2_tuple_join(const LoadTarget *target, const LoadSpec *spec,
								 WriteKind kind, Spool *queue);

/* tracer.c */
typedef struct Tracer Tracer;

extern Tracer *scd2_tracer_begin(const LoadTarget *target, const LoadSpec *spec);
extern bool scd2_tracer_prepare(Tracer *tracer, WriteKind kind, const Row *old, Row *row);
extern void scd2_tracer_leave(const Tracer *tracer);
extern void scd2_trace_queue(Tracer *tracer, WriteKind kind, Spool *queue);
extern void scd2_trace_insert(Tracer *tracer, const Row *row);
extern void scd2_trace_returned(Tracer *tracer, WriteKind kind, Spool *queue, int64 id);
extern void scd2_tracer_end(Tracer *tracer);

/* statements.c */
extern int64 scd2_write_by_statement(const LoadTarget *target, const LoadSpec *spec,
									 WriteKind kind, Spool *queue, Progress *progress,
									 Tracer *tracer);

/* direct.c */
typedef struct DirectWriter DirectWriter;

extern DirectWriter *scd2_direct_begin(const LoadTarget *target, int64 expected_rows);
extern bool scd2_direct_write(DirectWriter *writer, WriteKind kind, Row *row);
extern void scd2_direct_end(DirectWriter *writer, Progress *progress);

/* transaction.c */
extern TimestampTz scd2_recording_time(const LoadTarget *target, const LoadSpec *spec,
									   const Entity *entity, const Action *action);
extern bool scd2_needs_new_recording(const LoadSpec *spec, const Row *old,
									 const Row *version);

/* writer.c */
typedef struct Writer Writer;

extern Writer *scd2_writer_begin(const LoadTarget *target, const LoadSpec *spec,
								 Progress *progress);
extern void scd2_writer_expect(Writer *writer, int64 rows);
extern void scd2_writer_enter(Writer *writer, const Entity *entity,
							  bool may_write_at_once);
extern int64 scd2_writer_last_id(const Writer *writer);
extern void scd2_write(Writer *writer, const Action *action);
extern void scd2_writer_leave(Writer *writer);
extern void scd2_writer_flush(Writer *writer, WriteKind last);
extern bool scd2_writer_has_new_entities(const Writer *writer);
extern Bitmapset *scd2_writer_take_conflicts(Writer *writer);
extern void scd2_writer_raise_conflicts(Writer *writer);
extern void scd2_writer_end(Writer *writer);

#endif
