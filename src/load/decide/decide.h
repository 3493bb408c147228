/*
 * decide.h
 *	  The decider: says what a load does to one entity.
 *
 * It is given the entity's new rows and its stored past, both in order of time, and gives
 * actions.  It is pure: it runs no SQL, takes no lock and reads no clock, so it needs
 * neither a table nor an SPI connection.  It holds a few rows, and under
 * partial rows a few for each column, however long the past is.
 */
#ifndef SCD2_DECIDE_H
#define SCD2_DECIDE_H

#include "load/load.h"

typedef enum ActionKind
{
	/* On versions, in order of time. */
	ACTION_INSERT,	/* "row" is a new version */
	ACTION_SET_END, /* "old" closes, reopens or ends at another time: that of "row" */
	ACTION_REWRITE, /* "old" becomes "row", and keeps only its id */
	ACTION_REMOVE,	/* "old" goes */
	ACTION_KEEP,	/* "old" stays as it is; only for ActionSink.wants_kept */

	/* On the remembered events and presence changes, and on the corrections table. */
	ACTION_REMEMBER, /* "row" */
	ACTION_FORGET,	 /* "old" */

	/* On the rejects. */
	ACTION_SUPERSEDE, /* the event "row" makes the rejects of its instant obsolete */

	/* Each new row gets exactly one of these three. */
	ACTION_COUNT_ROW,	/* "row" has had this outcome */
	ACTION_REFUSE_LATE, /* "row" is late, and on_late does not let it restate */
	ACTION_REFUSE_NULL, /* "row" would give a version a null that a domain forbids */

	/* Under LOAD_CORRECT. */
	ACTION_COUNT_CORRECTED,	  /* a version gets other values */
	ACTION_REFUSE_CORRECTION, /* "row" contradicts "old", or without that has no entity */

	/* A repair would need what a purge has removed.  These two must not return. */
	ACTION_LACK_VERSIONS, /* to know what holds without the version "old" */
	ACTION_LACK_EVENTS,	  /* to know how long a change to the version "old" lasts */

	ACTION_COUNT_PURGED,  /* a purge forgets a remembered row for good */
	ACTION_COUNT_ABSENCE, /* the entity is deleted without a row */
	ACTION_COUNT_DISPLACED /* a delete row outranks the event that began a stored version */
} ActionKind;

/* Its rows are good only during the call of the sink. */
typedef struct Action
{
	ActionKind kind;
	Row *row;		/* or NULL */
	const Row *old; /* as it is stored, with its TID; or NULL */
	Outcome outcome;
	bool starts_with_new_row; /* of a version: a live row of this load starts it */
} Action;

typedef struct ActionSink
{
	void (*put)(void *arg, const Action *action);
	void *arg;
	bool wants_kept;
} ActionSink;

/* summary.c */
extern bool scd2_versions_drift(const History *history);
extern void scd2_summarize_open_version(Entity *entity);
extern void scd2_summarize_past(const RowFormat *format, Entity *entity, RowStream past,
								Row *row);

/* decide.c */
typedef struct Decider Decider;

extern Decider *scd2_decider_begin(const RowFormat *format, const LoadSpec *spec,
								   ColumnSet missing, RowFiller defaults,
								   ActionSink sink);
extern void scd2_decide(Decider *decider, const Entity *entity, RowStream rows,
						RowStream past);

/* overlay.c */
typedef struct Overlay Overlay;

extern Overlay *scd2_overlay_begin(const RowFormat *format, const LoadSpec *spec,
								   ColumnSet missing, RowFiller defaults,
								   ActionSink sink);
extern const Entity *scd2_overlay_enter(Overlay *overlay, const Entity *stored,
										RowStream past);
extern void scd2_overlay_decide(Overlay *overlay, RowStream rows);
extern void scd2_overlay_end(Overlay *overlay);

#endif
