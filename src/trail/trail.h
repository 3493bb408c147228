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

/* format.c */
extern bool scd2_is_trail(Oid companion);
extern History *scd2_traced_columns(const History *history);
extern List *scd2_trail_key(void);
extern List *scd2_trail_version_index(void);
extern void scd2_begin_trail(Oid trail);
extern TimestampTz scd2_audited_since(const History *history);

#endif
