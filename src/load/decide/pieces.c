/*
 * pieces.c
 *	  Lays corrections over an entity's versions, and matches those to the stored ones.
 *
 * A live version is cut at each bound of a correction.  It also keeps the cuts that it
 * has, outside a window, so that no version is removed when a correction gives way to
 * another.
 *
 * Ids pass on as in versions.c, and states are compared without the corrections.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "load/decide/overlay.h"

static void
init_piece(const RowFormat *format, Piece *piece)
{
	scd2_row_init(format, &piece->shown);
	scd2_row_init(format, &piece->uncorrected);
	scd2_row_init(format, &piece->original);
}

/* Sets up a cutter, which can then serve any number of entities. */
void
scd2_cutter_init(Cutter *cutter, const RowFormat *format)
{
	init_piece(format, &cutter->stored);
	init_piece(format, &cutter->ahead);
	init_piece(format, &cutter->piece);
	scd2_row_init(format, &cutter->id_source);
	scd2_row_init(format, &cutter->replaced);
}

/* Adds a stored piece to Overlay.pieces.  One without an original takes a single row. */
void
scd2_spool_piece(Overlay *overlay, Piece *piece)
{
	piece->shown.arrival = scd2_has_original(piece) ? HAS_ORIGINAL : 0;
	scd2_spool_put(&overlay->pieces, &piece->shown);
	if (!scd2_has_original(piece))
		return;
	scd2_spool_put(&overlay->pieces, &piece->uncorrected);
	scd2_spool_put(&overlay->pieces, &piece->original);
}

static bool
read_row(Overlay *overlay, Row *row)
{
	if (!scd2_spool_get(&overlay->pieces, row))
		return false;
	scd2_row_own(overlay->format, row);
	return true;
}

static void
read_ahead(Overlay *overlay)
{
	Piece *ahead = &overlay->cutter.ahead;

	if (!read_row(overlay, &ahead->shown))
		ahead->shown.at = DT_NOEND;
	else if (ahead->shown.arrival & HAS_ORIGINAL)
	{
		(void) read_row(overlay, &ahead->uncorrected);
		(void) read_row(overlay, &ahead->original);
	}
	else
	{
		scd2_row_borrow(overlay->format, &ahead->uncorrected, &ahead->shown);
		ahead->original.kind = ROW_NONE;
	}
}

static void
remove_if_unclaimed(Overlay *overlay)
{
	Cutter *cutter = &overlay->cutter;

	if (cutter->is_unclaimed)
		scd2_emit(overlay->sink, (Action){ACTION_REMOVE, .old = &cutter->stored.shown});
	cutter->is_unclaimed = false;
}

/*
 * Moves on to the next stored piece.  Its original goes, unless a resulting one starts
 * with it.
 */
static void
enter_stored(Overlay *overlay, bool same_start)
{
	Cutter *cutter = &overlay->cutter;
	Piece spare = cutter->stored;

	CHECK_FOR_INTERRUPTS();
	remove_if_unclaimed(overlay);
	cutter->stored = cutter->ahead;
	cutter->ahead = spare;
	cutter->is_unclaimed = true;
	if (!(cutter->stored.uncorrected.arrival & AT_CUT))
		cutter->stored_start = cutter->stored.shown.at;
	read_ahead(overlay);

	if (!scd2_has_original(&cutter->stored))
		return;
	if (same_start)
		scd2_row_copy(overlay->format, &cutter->replaced, &cutter->stored.original);
	else
		scd2_emit(overlay->sink,
				  (Action){ACTION_FORGET, .old = &cutter->stored.original});
}

static bool
has_stored_state(const Overlay *overlay, const Row *version)
{
	const Piece *stored = &overlay->cutter.stored;

	return stored->shown.kind != ROW_NONE &&
		   scd2_same_state(overlay->format, version, &stored->uncorrected);
}

/* Gives the resulting piece the id of the stored one, by the rule of versions.c. */
static void
claim_stored(Overlay *overlay, const Row *version, bool same_start)
{
	Cutter *cutter = &overlay->cutter;
	bool has_id = cutter->id_source.kind != ROW_NONE;
	bool same_state;

	if (!cutter->is_unclaimed || (has_id && !cutter->id_by_start_only))
		return;
	same_state = has_stored_state(overlay, version);
	if (!same_state && !same_start)
		return;
	if (has_id)
		scd2_emit(overlay->sink, (Action){ACTION_REMOVE, .old = &cutter->id_source});
	scd2_row_copy(overlay->format, &cutter->id_source, &cutter->stored.shown);
	cutter->id_by_start_only = !same_state;
	cutter->is_unclaimed = false;
}

/*
 * Gives the piece its uncorrected values.  Those of the stored piece in effect stay where
 * they can: its overwrite values, and all if the load has not rewritten its version.
 */
static void
begin_piece(Overlay *overlay, const Row *version, TimestampTz at)
{
	const RowFormat *format = overlay->format;
	Cutter *cutter = &overlay->cutter;
	Row *uncorrected = &cutter->piece.uncorrected;

	cutter->id_source.kind = cutter->replaced.kind = ROW_NONE;
	while (cutter->ahead.shown.at <= at)
		enter_stored(overlay, cutter->ahead.shown.at == at);
	claim_stored(overlay, version, cutter->stored.shown.at == at);

	scd2_row_borrow(format, uncorrected, version);
	if (version->kind == ROW_VERSION && has_stored_state(overlay, version))
	{
		bool is_same =
			!(version->arrival & HAS_NEW_VALUES) && version->at == cutter->stored_start;

		scd2_row_take(uncorrected, &cutter->stored.uncorrected,
					  is_same ? format->all : overlay->history->overwrite);
	}
	scd2_row_own(format, uncorrected);
	uncorrected->at = at;
	uncorrected->id = NO_VERSION_ID;
}

/* The first bound of a correction after "at", or "limit" if that is earlier. */
static TimestampTz
next_bound(const Overlay *overlay, TimestampTz at, TimestampTz limit)
{
	foreach_row(correction, overlay->corrections)
	{
		if (correction->until > at)
			limit = Min(limit, correction->at > at ? correction->at : correction->until);
	}
	return limit;
}

/* Passes the stored pieces that start within the resulting one, and returns its end. */
static TimestampTz
find_end(Overlay *overlay, const Row *version, TimestampTz at)
{
	const LoadSpec *spec = overlay->spec;
	const Piece *ahead = &overlay->cutter.ahead;
	bool is_live = version->kind == ROW_VERSION;
	TimestampTz end = is_live ? next_bound(overlay, at, version->until) : version->until;

	while ((at = ahead->shown.at) < end)
	{
		if (is_live && (ahead->uncorrected.arrival & AT_CUT) &&
			(at < spec->window_start || at >= spec->window_end))
			return at;
		enter_stored(overlay, false);
		claim_stored(overlay, version, false);
	}
	return end;
}

/* Works out what the piece shows, and its original. */
static void
lay_corrections_on(Overlay *overlay, bool is_cut)
{
	const RowFormat *format = overlay->format;
	Piece *piece = &overlay->cutter.piece;
	const Row *uncorrected = &piece->uncorrected;
	TimestampTz at = scd2_shown_instant(uncorrected, overlay->cutter.previous);
	Row *original = &piece->original;

	scd2_row_borrow(format, &piece->shown, uncorrected);
	scd2_row_clear(format, original, is_cut ? ROW_CUT : ROW_NONE);
	foreach_row(correction, overlay->corrections)
	{
		int c = COLUMN_OF(correction);

		if (scd2_covers(correction, at))
		{
			scd2_row_take(&piece->shown, correction, ONLY(c));
			scd2_row_take(original, uncorrected, ONLY(c));
		}
		else if (correction->at >= uncorrected->until ||
				 correction->until <= uncorrected->at)
			continue;
		original->kind = is_cut ? ROW_CUT : ROW_ORIGINAL;
	}
	scd2_row_take(original, uncorrected, overlay->history->key);
	original->at = uncorrected->at;
	original->recorded_at = uncorrected->recorded_at;
	original->arrival = NO_COLUMN;
}

static void
emit_original(Overlay *overlay)
{
	const Row *old = &overlay->cutter.replaced;
	Row *original = &overlay->cutter.piece.original;

	if (old->kind == original->kind &&
		(old->kind == ROW_NONE ||
		 (old->recorded_at == original->recorded_at &&
		  scd2_rows_identical(overlay->format, old, original, overlay->format->all))))
		return;
	if (old->kind != ROW_NONE)
		scd2_emit(overlay->sink, (Action){ACTION_FORGET, .old = old});
	if (original->kind != ROW_NONE)
		scd2_emit(overlay->sink, (Action){ACTION_REMEMBER, original});
}

/*
 * Values are compared by their bytes, so that a correction can change even a letter's
 * case.
 */
static void
emit_version(Overlay *overlay, bool has_new_event)
{
	Row *shown = &overlay->cutter.piece.shown;
	const Row *old = &overlay->cutter.id_source;
	Action action = {ACTION_REWRITE, shown, old, .starts_with_new_row = has_new_event};

	if (old->kind == ROW_NONE)
	{
		action.kind = ACTION_INSERT;
		action.old = NULL;
	}
	else if (!has_new_event && shown->at == old->at && shown->kind == old->kind &&
			 scd2_rows_identical(overlay->format, shown, old, overlay->format->all))
	{
		if (shown->until == old->until)
			return;
		action.kind = ACTION_SET_END;
	}
	scd2_emit(overlay->sink, action);
}

/* A call moves no start, so each piece lies within the stored one in effect. */
static void
count_if_corrected(Overlay *overlay)
{
	const Cutter *cutter = &overlay->cutter;

	if (overlay->spec->kind != LOAD_CORRECT ||
		scd2_rows_identical(overlay->format, &cutter->piece.shown, &cutter->stored.shown,
							overlay->format->all))
		return;
	overlay->has_changed = true;
	scd2_emit(overlay->sink, (Action){ACTION_COUNT_CORRECTED});
}

/* Makes the version's piece that starts at this instant, and returns its end. */
static TimestampTz
cut_piece(Overlay *overlay, const Row *version, TimestampTz at)
{
	Row *uncorrected = &overlay->cutter.piece.uncorrected;

	CHECK_FOR_INTERRUPTS();
	begin_piece(overlay, version, at);
	uncorrected->until = find_end(overlay, version, at);

	/* New overwrite values reach only the last piece, as they reach only an open version. */
	if (uncorrected->until == version->until)
		scd2_row_take(uncorrected, version, overlay->history->overwrite);

	lay_corrections_on(overlay, at > version->at);
	emit_version(overlay, at == version->at && (version->arrival & HAS_NEW_EVENT));
	emit_original(overlay);
	count_if_corrected(overlay);
	overlay->cutter.previous = at;
	return uncorrected->until;
}

/* Emits what turns the stored pieces into those of these uncorrected versions. */
void
scd2_cut_pieces(Overlay *overlay, Spool *versions)
{
	Cutter *cutter = &overlay->cutter;
	Row *version = &overlay->version;

	cutter->stored.shown.kind = ROW_NONE;
	cutter->is_unclaimed = false;
	cutter->previous = DT_NOEND;
	read_ahead(overlay);

	scd2_spool_rewind(versions);
	while (scd2_spool_get(versions, version))
	{
		for (TimestampTz at = version->at; at < version->until;)
			at = cut_piece(overlay, version, at);
		MemoryContextReset(overlay->scratch);
	}
	while (cutter->ahead.shown.kind != ROW_NONE)
		enter_stored(overlay, false);
	remove_if_unclaimed(overlay);
}
