/*
 * overlay.c
 *	  Decides an entity that has corrections, by taking them off and laying them on again.
 *
 * The decider never sees a correction.  This file gives it the past as the source alone
 * made it: each stored version with the values of its original, and joined to the one
 * before if it starts at a cut.  The versions that it decides on are collected.
 * corrections.c then says which corrections hold, and pieces.c lays them over those
 * versions and compares the result with what is stored.
 *
 * An entity's corrections are held in memory.  Its versions and events are spooled.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "load/decide/overlay.h"

static void
keep_result(Overlay *overlay, const Action *action, bool has_new_values)
{
	Row *row = &overlay->row;

	scd2_row_borrow(overlay->format, row, has_new_values ? action->row : action->old);
	row->until = action->row->until;
	row->arrival = action->starts_with_new_row ? HAS_NEW_EVENT : 0;
	if (has_new_values)
	{
		row->arrival |= HAS_NEW_VALUES;
		row->recorded_at = overlay->spec->start;
	}
	scd2_spool_put(&overlay->results, row);
}

/* The decider's ActionSink.  What it says of rows, events and rejects stands as it is. */
static void
intercept(void *arg, const Action *action)
{
	Overlay *overlay = arg;

	if (action->kind == ACTION_INSERT || action->kind == ACTION_REWRITE)
		keep_result(overlay, action, true);
	else if (action->kind == ACTION_SET_END || action->kind == ACTION_KEEP)
		keep_result(overlay, action, false);
	else if (action->kind != ACTION_REMOVE)
		scd2_emit(overlay->sink, *action);
}

/* Makes an overlay for a load's entities.  The arguments are those of a decider. */
Overlay *
scd2_overlay_begin(const RowFormat *format, const LoadSpec *spec, ColumnSet missing,
				   RowFiller defaults, ActionSink sink)
{
	Overlay *overlay = palloc(sizeof(Overlay));

	*overlay = (Overlay){format, format->history, spec, sink};
	overlay->decider =
		scd2_decider_begin(format, spec, missing, defaults,
						   (ActionSink){intercept, overlay, .wants_kept = true});
	overlay->scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 overlay",
											 ALLOCSET_DEFAULT_SIZES);
	overlay->is_given = palloc(sizeof(bool) * format->ncolumns);
	scd2_row_list_init(&overlay->corrections, format);
	scd2_spool_init(&overlay->pieces, format);
	scd2_spool_init(&overlay->versions, format);
	scd2_spool_init(&overlay->events, format);
	scd2_spool_init(&overlay->results, format);
	scd2_row_init(format, &overlay->given);
	scd2_row_init(format, &overlay->entity.open);
	scd2_row_init(format, &overlay->prior);
	scd2_row_init(format, &overlay->row);
	scd2_row_init(format, &overlay->version);
	scd2_row_init(format, &overlay->event);
	scd2_cutter_init(&overlay->cutter, format);
	return overlay;
}

static void
take_corrections_off(Overlay *overlay, Piece *piece)
{
	TimestampTz at = scd2_shown_instant(&piece->shown, overlay->last_piece);

	scd2_row_borrow(overlay->format, &piece->uncorrected, &piece->shown);
	if (!scd2_has_original(piece))
		return;
	piece->uncorrected.recorded_at = piece->original.recorded_at;
	foreach_row(correction, overlay->corrections)
	{
		int c = COLUMN_OF(correction);

		if (scd2_covers(correction, at))
			scd2_row_take(&piece->uncorrected, &piece->original, ONLY(c));
	}
}

/* Ends the uncorrected version that Overlay.entity has as its open one so far. */
static void
end_version(Overlay *overlay)
{
	if (overlay->entity.open.kind != ROW_NONE)
		scd2_spool_put(&overlay->versions, &overlay->entity.open);
}

/*
 * Adds a piece to its uncorrected version.  That has the overwrite values and the place
 * of its last piece, and all else of its first.  A cut no longer counts as one if the
 * piece before it is gone or is being purged, or if either was changed by hand.
 */
static void
join_piece(Overlay *overlay, Piece *piece)
{
	const RowFormat *format = overlay->format;
	Row *version = &overlay->entity.open;
	Row *row = &piece->uncorrected;
	bool is_purged =
		overlay->spec->kind == LOAD_PURGE && row->at <= overlay->spec->window_end;

	if (piece->original.kind == ROW_CUT && !is_purged && version->kind == ROW_VERSION &&
		scd2_same_state(format, version, row))
	{
		row->arrival = AT_CUT;
		version->until = row->until;
		version->table = row->table;
		version->tid = row->tid;
		scd2_row_take(version, row, overlay->history->overwrite);
		scd2_row_own(format, version);
		return;
	}
	end_version(overlay);
	scd2_row_copy(format, &overlay->prior, version);
	scd2_row_copy(format, version, row);
}

/* Takes in the version and the original of one instant, either of which may be missing. */
static void
end_instant(Overlay *overlay, Piece *piece)
{
	if (piece->shown.kind != ROW_NONE)
	{
		take_corrections_off(overlay, piece);
		join_piece(overlay, piece);
		overlay->last_piece = piece->shown.at;
		scd2_spool_piece(overlay, piece);
	}
	else if (scd2_has_original(piece))
		scd2_emit(overlay->sink, (Action){ACTION_FORGET, .old = &piece->original});
	piece->shown.kind = ROW_NONE;
	scd2_row_clear(overlay->format, &piece->original, ROW_KEY_ONLY);
}

static void
read_past(Overlay *overlay, RowStream past)
{
	const RowFormat *format = overlay->format;
	Piece *piece = &overlay->cutter.piece;
	Row *row = &overlay->row;
	TimestampTz at = DT_NOBEGIN;

	piece->shown.kind = ROW_NONE;
	scd2_row_clear(format, &piece->original, ROW_KEY_ONLY);
	while (past.next(past.arg, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (row->at != at)
			end_instant(overlay, piece);
		at = row->at;

		if (row->kind == ROW_VERSION || row->kind == ROW_TOMBSTONE)
			scd2_row_copy(format, &piece->shown, row);
		else if (row->kind == ROW_ORIGINAL || row->kind == ROW_CUT)
			scd2_row_copy(format, &piece->original, row);
		else if (!scd2_is_of_corrections(row))
			scd2_spool_put(&overlay->events, row);
		else if (COLUMN_OF(row) != NO_COLUMN)
			scd2_row_copy(format,
						  scd2_row_list_insert(&overlay->corrections,
											   overlay->corrections.count),
						  row);
		MemoryContextReset(overlay->scratch);
	}
	end_instant(overlay, piece);
	end_version(overlay);
}

static bool
next_uncorrected(void *arg, Row *row)
{
	Overlay *overlay = arg;
	Row *version = &overlay->version;
	Row *event = &overlay->event;

	if (overlay->lent != event)
		(void) scd2_spool_get(&overlay->versions, version);
	if (overlay->lent != version)
		(void) scd2_spool_get(&overlay->events, event);
	overlay->lent =
		event->kind == ROW_NONE || (version->kind != ROW_NONE && version->at <= event->at)
			? version
			: event;
	scd2_row_borrow(overlay->format, row, overlay->lent);
	return row->kind != ROW_NONE;
}

/* The uncorrected past, from its start. */
static RowStream
uncorrected_past(Overlay *overlay)
{
	scd2_spool_rewind(&overlay->versions);
	scd2_spool_rewind(&overlay->events);
	overlay->lent = NULL;
	return (RowStream){next_uncorrected, overlay};
}

/*
 * Starts an entity, and returns it as the source alone made it.  That is good until the
 * next call.  If "past" has rows of the corrections table, it must be the whole past.
 */
const Entity *
scd2_overlay_enter(Overlay *overlay, const Entity *stored, RowStream past)
{
	MemoryContext caller = MemoryContextSwitchTo(overlay->scratch);
	Entity *entity = &overlay->entity;
	Row open = entity->open;

	*entity = *stored;
	entity->open = open;
	scd2_row_clear(overlay->format, &entity->open, ROW_NONE);
	overlay->corrections.count = 0;
	overlay->last_piece = DT_NOEND;
	scd2_spool_clear(&overlay->pieces);
	scd2_spool_clear(&overlay->versions);
	scd2_spool_clear(&overlay->events);
	scd2_spool_clear(&overlay->results);

	read_past(overlay, past);
	if (overlay->spec->kind != LOAD_CORRECT)
		scd2_summarize_past(overlay->format, entity, uncorrected_past(overlay),
							&overlay->row);

	/* A trigger may have made the last piece, and yet not the version that it shows. */
	entity->owns_open &= entity->open.at == overlay->last_piece;
	MemoryContextSwitchTo(caller);
	return entity;
}

/* A purge says only what it removes and blanks.  What it blanks is the first that stays. */
static void
keep_unpurged(Overlay *overlay)
{
	bool skips_first = scd2_spool_count(&overlay->results) > 0;
	Row *version = &overlay->version;

	scd2_spool_rewind(&overlay->versions);
	while (scd2_spool_get(&overlay->versions, version))
	{
		CHECK_FOR_INTERRUPTS();
		if (version->until <= overlay->spec->window_end)
			continue;
		if (!skips_first)
			scd2_spool_put(&overlay->results, version);
		skips_first = false;
	}
}

/*
 * Decides the entity that has been entered, as scd2_decide does.  Under LOAD_CORRECT,
 * "rows" has its new corrections instead of events.
 */
void
scd2_overlay_decide(Overlay *overlay, RowStream rows)
{
	MemoryContext caller = MemoryContextSwitchTo(overlay->scratch);

	overlay->has_changed = false;
	if (overlay->spec->kind == LOAD_CORRECT)
	{
		scd2_add_corrections(overlay, rows);
		scd2_cut_pieces(overlay, &overlay->versions);
		scd2_emit(overlay->sink,
				  (Action){ACTION_COUNT_ROW, &overlay->given,
						   .outcome = overlay->has_changed ? OUTCOME_RESTATED
														   : OUTCOME_UNCHANGED});
	}
	else
	{
		scd2_decide(overlay->decider, &overlay->entity, rows, uncorrected_past(overlay));
		if (overlay->spec->kind == LOAD_PURGE)
			keep_unpurged(overlay);
		if (overlay->spec->kind != LOAD_PURGE_EVENTS)
		{
			scd2_review_corrections(overlay);
			scd2_cut_pieces(overlay, &overlay->results);
		}
	}
	scd2_store_corrections(overlay);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(overlay->scratch);
}

/* Frees the spools. */
void
scd2_overlay_end(Overlay *overlay)
{
	scd2_spool_end(&overlay->pieces);
	scd2_spool_end(&overlay->versions);
	scd2_spool_end(&overlay->events);
	scd2_spool_end(&overlay->results);
}
