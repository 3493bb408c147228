/*
 * overlay.h
 *	  The overlay's state, which only overlay.c, corrections.c and pieces.c see.
 */
#ifndef SCD2_OVERLAY_H
#define SCD2_OVERLAY_H

#include "load/decide/state.h"

/* Flags in Row.arrival of an uncorrected version or piece. */
#define AT_CUT 1		 /* of a piece: it is not its version's first */
#define HAS_NEW_VALUES 2 /* of a version: the decider has inserted or rewritten it */
#define HAS_NEW_EVENT 4	 /* see Action.starts_with_new_row */

/* The flag in Row.arrival of a spooled Piece.shown: the piece's other two rows follow. */
#define HAS_ORIGINAL 1

/* A stored version of an entity that has corrections, or one that is to be stored. */
typedef struct Piece
{
	Row shown;		 /* as the history has it; ROW_NONE if there is no piece */
	Row uncorrected; /* as the source said it */
	Row original;	 /* its row in the corrections table; any other kind if it has none */
} Piece;

/* Cuts one entity's uncorrected versions into pieces.  See pieces.c. */
typedef struct Cutter
{
	Piece stored;			  /* the last stored one that has started */
	bool is_unclaimed;		  /* no resulting piece has taken its id yet */
	TimestampTz stored_start; /* of its uncorrected version */
	Piece ahead;			  /* the next stored one */

	Piece piece;		   /* the resulting one in hand */
	Row id_source;		   /* the stored version whose id it takes; or ROW_NONE */
	bool id_by_start_only; /* they share their start, but not their state */
	Row replaced;		   /* the stored original at its start; or ROW_NONE */
	TimestampTz previous;  /* the start of the piece before it, or DT_NOEND */
} Cutter;

struct Overlay
{
	const RowFormat *format;
	const History *history;
	const LoadSpec *spec;
	ActionSink sink;
	Decider *decider;	   /* whose actions on versions go into "results" */
	MemoryContext scratch; /* reset after each row */

	/* The entity's corrections.  One that changes is forgotten, and later remembered. */
	RowList corrections;
	Row given; /* the values of a call's corrections; Row.unknown is not used */
	bool *is_given;
	bool has_changed; /* they have given a version another value */

	/* Its stored past. */
	Spool pieces;			/* see scd2_spool_piece */
	Spool versions;			/* uncorrected */
	Spool events;			/* and presence changes */
	Entity entity;			/* as the decider sees it */
	Row prior;				/* the uncorrected version before the open one; or ROW_NONE */
	TimestampTz last_piece; /* the start of the stored open version */

	Spool results; /* the uncorrected versions after the load */
	Cutter cutter;

	/* Variables to read into. */
	Row row;
	Row version;
	Row event;
	Row *lent; /* the one of the last two that has been handed out, or NULL */
};

/* The column that a correction sets. */
#define COLUMN_OF(correction) ((int) (correction)->arrival)

/* Is the correction in force at this instant? */
static inline bool
scd2_covers(const Row *correction, TimestampTz at)
{
	return correction->at <= at && at < correction->until;
}

/* Does a piece have a row in the corrections table? */
static inline bool
scd2_has_original(const Piece *piece)
{
	return piece->original.kind == ROW_ORIGINAL || piece->original.kind == ROW_CUT;
}

/*
 * The instant whose corrections a piece shows, given the start of the piece before it or
 * DT_NOEND.  A tombstone has the values of that piece, and with none is never corrected.
 */
static inline TimestampTz
scd2_shown_instant(const Row *piece, TimestampTz previous)
{
	return piece->kind == ROW_TOMBSTONE ? previous : piece->at;
}

/* corrections.c */
extern void scd2_add_corrections(Overlay *overlay, RowStream rows);
extern void scd2_review_corrections(Overlay *overlay);
extern void scd2_store_corrections(Overlay *overlay);

/* pieces.c */
extern void scd2_cutter_init(Cutter *cutter, const RowFormat *format);
extern void scd2_spool_piece(Overlay *overlay, Piece *piece);
extern void scd2_cut_pieces(Overlay *overlay, Spool *versions);

#endif
