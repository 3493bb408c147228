/*
 * state.h
 *	  The decider's state, which only the files of this folder see.
 */
#ifndef SCD2_STATE_H
#define SCD2_STATE_H

#include "load/decide/decide.h"

/* What there is of one entity at one instant.  Any part may be ROW_NONE. */
typedef struct Instant
{
	TimestampTz at;
	Row version; /* the stored one that starts here */
	Row event;
	Row presence; /* a presence change */
} Instant;

/* Folds one entity's instants into versions.  See versions.c. */
typedef struct VersionBuilder
{
	const RowFormat *format;
	const LoadSpec *spec;
	ActionSink sink;
	const Entity *entity;

	/* The stored version that is in effect at the instant in hand. */
	Row stored;			  /* as it is in the table */
	Row stored_filled;	  /* the same, with this load's values for added columns */
	bool is_unclaimed;	  /* no resulting version has taken its id yet */
	bool has_previous;	  /* another stored version came before it */
	bool equals_previous; /* and the two have the same state */

	/* The resulting version that is in effect, whose end is not known yet. */
	Row version; /* a column is unknown in it if it is so in all of its events */
	bool starts_with_new_row;
	Row start_event;	   /* the event that only this version records; or ROW_NONE */
	Row id_source;		   /* the stored version whose id it takes; or ROW_NONE */
	bool id_by_start_only; /* they share their start, but not their state */

	Row last_event; /* the latest so far, presence changes aside */
} VersionBuilder;

struct Decider
{
	const RowFormat *format;
	const History *history;
	const LoadSpec *spec;
	ActionSink sink;
	bool *is_missing;	   /* by column: the source lacks it */
	RowFiller defaults;	   /* of those columns */
	bool may_lack;		   /* a new row may lack some column */
	MemoryContext scratch; /* reset after each instant */

	const Entity *entity;
	TimestampTz since; /* nothing earlier changes; in sync time, the new row's instant */
	VersionBuilder versions;

	/* The stored past. */
	RowStream past;
	Row past_ahead; /* its first row after "next" */
	Instant now;	/* the instant in hand */
	Instant next;	/* the next stored one; at DT_NOEND if there is none */

	/* The new rows. */
	RowStream rows;
	Row input;				/* the next one, or ROW_NONE */
	TimestampTz last_input; /* the time of the last one that was not refused */
	Row uncounted;			/* the one before "input", until it is counted */
	Outcome outcome;		/* of that; a return may yet change it */

	bool has_row_in_version; /* a new row has fallen into the stored version in effect */
};

static inline void
scd2_emit(ActionSink sink, Action action)
{
	sink.put(sink.arg, &action);
}

/* Is this event or presence change in the events table? */
static inline bool
scd2_is_remembered(const Row *row)
{
	return row->kind != ROW_NONE && OidIsValid(row->table);
}

/* Takes an event or presence change out of the instant in hand, and out of the table. */
static inline void
scd2_forget(Decider *decider, Row *row)
{
	if (scd2_is_remembered(row))
		scd2_emit(decider->sink, (Action){ACTION_FORGET, .old = row});
	row->kind = ROW_NONE;
}

/* Makes an event or presence change at the instant in hand, with the values of "model". */
static inline void
scd2_derive(Decider *decider, Row *row, const Row *model, RowKind kind)
{
	scd2_row_copy(decider->format, row, model);
	row->kind = kind;
	row->at = decider->now.at;
	row->table = InvalidOid;
}

/* versions.c */
extern void scd2_builder_init(VersionBuilder *builder, const RowFormat *format,
							  const LoadSpec *spec, ActionSink sink);
extern void scd2_builder_begin(VersionBuilder *builder, const Entity *entity);
extern void scd2_builder_enter_stored(VersionBuilder *builder, const Row *stored);
extern bool scd2_builder_place(VersionBuilder *builder, const Instant *instant,
							   bool is_new);
extern void scd2_builder_imply(VersionBuilder *builder, const Row *event);
extern void scd2_builder_end(VersionBuilder *builder);

/* added_columns.c */
extern bool scd2_implies_unknown(const History *history, const Row *version, int64 id,
								 int c);
extern void scd2_inherit_unknown(Decider *decider);
extern void scd2_complete_event(Decider *decider);
extern bool scd2_fill_added_columns(Decider *decider, const Row *row);

/* presence.c */
extern TimestampTz scd2_presence_instant(const Decider *decider);
extern void scd2_change_presence(Decider *decider);
extern void scd2_review_presence(Decider *decider, bool in_window);

#endif
