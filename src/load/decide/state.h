/*
 * state.h
 *	  The decider's state, which only the files of this folder see.
 */
#ifndef SCD2_STATE_H
#define SCD2_STATE_H

#include "load/decide/decide.h"

/* What a new row does at its instant. */
typedef enum Verdict
{
	VERDICT_NONE,	/* it is not taken */
	VERDICT_QUIET,	/* it is taken, and the state is as it was */
	VERDICT_FILL,	/* it repeats an event, with values for added columns */
	VERDICT_CHANGE, /* it changes the state */
	VERDICT_RESTATE /* it does so in the past */
} Verdict;

/* What there is of one entity at one instant.  Any part may be ROW_NONE. */
typedef struct Instant
{
	TimestampTz at;
	Row version; /* the stored one that starts here */
	Row event;
	Row presence;	   /* a presence change */
	RowList outranked; /* partial rows, no two of which carry the same column */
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

/* The values that flow from each partial event to the next.  See partial_rows.c. */
typedef struct Flow
{
	Row values;		/* of each omittable column; ROW_NONE before the first event */
	bool *is_moved; /* by column: this load has given or removed the row that it comes
					   from */

	/* For the instant in hand. */
	Row stored;		 /* its event as it was stored; or ROW_NONE */
	bool *is_sealed; /* by column: a higher new row has won it, or tried to */
	bool has_leader; /* a higher new row has become the event, or tried to */
	Row trial;		 /* the event as a new row would leave it */
	ColumnSet won;	 /* the columns that this row would give */
} Flow;

/* What a purge has seen of the entity so far.  See purge.c. */
typedef struct Purge
{
	Row version;	  /* the stored one that is in effect */
	bool has_removed; /* a version */

	/* What the rows that stay say.  Its kind is that of their last event. */
	Row held;
	Row trial; /* the same, with the instant in hand */
} Purge;

/* What makes up for the rows that a purge has removed.  See cutoffs.c. */
typedef struct Remains
{
	bool is_purged;	 /* the history has a cut-off */
	Row dropped;	 /* the new rows from before the first version, as one */
	Row last_stored; /* in a window replacement, the latest event as it was stored */
	bool is_blank;	 /* the entity's last live values are purged */
	bool has_passed_window;
} Remains;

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
	Flow flow;
	Purge purge;
	Remains remains;

	/* The stored past. */
	RowStream past;
	Row past_ahead; /* its first row after "next" */
	Instant now;	/* the instant in hand */
	Instant next;	/* the next stored one; at DT_NOEND if there is none */

	/* The new rows. */
	RowStream rows;
	Row input;				 /* the next one, or ROW_NONE */
	RowList outranked_input; /* the partial rows that lose to it at its instant */
	bool is_undated;		 /* it has been moved to the newest event; see late_rows.c */
	TimestampTz stated_at;	 /* the time that it came with */
	TimestampTz last_input;	 /* the time of the last one that was not refused */
	Row uncounted;			 /* the one before "input", until it is counted */
	Outcome outcome;		 /* of that; a return may yet change it */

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

/* Is the row without a value of its own for this column?  A reject may predate one. */
static inline bool
scd2_lacks(const Decider *decider, const Row *row, int c)
{
	return row->unknown[c] || decider->is_missing[c];
}

/* Takes a row out of the events table, so that it is stored anew if it is still needed. */
static inline void
scd2_release(Decider *decider, Row *row)
{
	if (scd2_is_remembered(row))
		scd2_emit(decider->sink, (Action){ACTION_FORGET, .old = row});
	row->table = InvalidOid;
}

/* Takes an event or presence change out of the instant in hand, and out of the table. */
static inline void
scd2_forget(Decider *decider, Row *row)
{
	scd2_release(decider, row);
	row->kind = ROW_NONE;
}

/* Does that to the instant's outranked rows. */
static inline void
scd2_forget_outranked(Decider *decider)
{
	foreach_row(row, decider->now.outranked)
		scd2_release(decider, row);
	decider->now.outranked.count = 0;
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

/* whole_rows.c */
extern Verdict scd2_admit_whole_row(Decider *decider, bool in_window);

/* partial_rows.c */
extern Verdict scd2_admit_partial_rows(Decider *decider, bool in_window);

/* flow.c */
extern void scd2_flow_init(Flow *flow, const RowFormat *format);
extern void scd2_flow_begin(Decider *decider);
extern void scd2_flow_enter(Decider *decider, bool in_window);
extern const Row *scd2_flow_source(const Instant *instant, int c);
extern void scd2_flow_take(Decider *decider, const Row *row, bool leads);
extern bool scd2_flow_has_changed_event(const Decider *decider);
extern bool scd2_can_imply(const Decider *decider);

/* purge.c */
extern void scd2_purge_init(Purge *purge, const RowFormat *format);
extern void scd2_purge_begin(Purge *purge);
extern void scd2_purge_instant(Decider *decider);

/* cutoffs.c */
extern void scd2_remains_init(Remains *remains, const RowFormat *format);
extern void scd2_remains_begin(Remains *remains);
extern bool scd2_is_before_purge(const Decider *decider);
extern void scd2_drop_purged_input(Decider *decider);
extern bool scd2_is_among_forgotten(const Decider *decider, const Row *row);
extern bool scd2_same_outflow(const Decider *decider, const Row *a, const Row *b);
extern void scd2_check_window_end(Decider *decider);
extern void scd2_stand_in_for_purged(Decider *decider, bool in_window);
extern void scd2_check_first_version(Decider *decider, bool in_window);

/* admission.c */
extern bool scd2_equals_where_given(const Decider *decider, const Row *row,
									const Row *other, ColumnSet columns);
extern bool scd2_changes_state(const Decider *decider, const Row *row);
extern Verdict scd2_refuse_row(Decider *decider, Row *row, ActionKind refusal);
extern Verdict scd2_apply_on_late(Decider *decider, Row *row, Verdict verdict);
extern void scd2_note_admitted(Decider *decider, Row *row, Verdict verdict, bool leads);

/* late_rows.c */
/* What is to be done with the next new row, before it is judged. */
typedef enum Timing
{
	TIMING_TRUSTED,
	TIMING_REPEAT, /* it says nothing new, whatever its time */
	TIMING_MOVED   /* it has been moved to a later instant */
} Timing;

extern void scd2_date_input(Decider *decider);
extern Timing scd2_review_timing(Decider *decider);

/* suppressed.c */
extern void scd2_restore_suppressed(Decider *decider);

/* presence.c */
extern TimestampTz scd2_earliest_change(const LoadSpec *spec, const Entity *entity);
extern TimestampTz scd2_presence_instant(const Decider *decider);
extern void scd2_change_presence(Decider *decider);
extern void scd2_review_presence(Decider *decider, bool in_window);

#endif
