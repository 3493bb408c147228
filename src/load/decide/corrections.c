/*
 * corrections.c
 *	  Says which of an entity's corrections hold after a load.
 *
 * A call adds corrections, which displace those of their column and span.  A window, a
 * rewind or a purge takes away what lies in its range.  A standing correction ends where
 * the source's value changes at or after the entity's newest event.  Earlier changes
 * come from late rows, which a correction covers.
 */
#include "postgres.h"

#include "load/decide/overlay.h"

/* Takes a correction out of the table, so that it is stored anew if it still holds. */
static void
release(Overlay *overlay, Row *correction)
{
	if (scd2_is_remembered(correction))
		scd2_emit(overlay->sink, (Action){ACTION_FORGET, .old = correction});
	correction->table = InvalidOid;
}

/* One that ends before it starts is void, and is dropped by drop_void. */
static void
set_end(Overlay *overlay, Row *correction, TimestampTz until)
{
	if (until != correction->until)
		release(overlay, correction);
	correction->until = until;
}

static void
drop_void(Overlay *overlay)
{
	RowList *corrections = &overlay->corrections;

	for (int i = corrections->count - 1; i >= 0; i--)
	{
		if (corrections->rows[i]->until <= Max(corrections->rows[i]->at, MIN_TIMESTAMP))
			scd2_row_list_delete(corrections, i);
	}
}

static Row *
append(Overlay *overlay, const Row *model, TimestampTz at)
{
	Row *row = scd2_row_list_insert(&overlay->corrections, overlay->corrections.count);

	scd2_row_copy(overlay->format, row, model);
	row->at = at;
	row->table = InvalidOid;
	return row;
}

/* Takes a span out of the corrections of a column, or for NO_COLUMN out of all. */
static void
clear_span(Overlay *overlay, int c, TimestampTz since, TimestampTz until)
{
	for (int i = overlay->corrections.count - 1; i >= 0; i--)
	{
		Row *correction = overlay->corrections.rows[i];

		if ((c != NO_COLUMN && COLUMN_OF(correction) != c) || correction->at >= until ||
			correction->until <= since)
			continue;
		if (correction->until > until)
			(void) append(overlay, correction, until);
		set_end(overlay, correction, since);
	}
	drop_void(overlay);
}

static void
add_correction(Overlay *overlay, const Row *row)
{
	TimestampTz since = row->at == MIN_TIMESTAMP ? DT_NOBEGIN : row->at;
	int c = COLUMN_OF(row);

	foreach_row(correction, overlay->corrections)
	{
		if (COLUMN_OF(correction) == c && correction->kind == row->kind &&
			correction->at == since && correction->until == row->until &&
			scd2_rows_identical(overlay->format, correction, row, ONLY(c)))
			return;
	}
	clear_span(overlay, c, since, row->until);
	(void) append(overlay, row, since);
}

/*
 * Adds a call's corrections of the entity, which all have one span.  A start of
 * MIN_TIMESTAMP stands for none.  Overlay.given then has their values.
 */
void
scd2_add_corrections(Overlay *overlay, RowStream rows)
{
	const RowFormat *format = overlay->format;
	Row *row = &overlay->row;

	scd2_row_clear(format, &overlay->given, ROW_LIVE);
	memset(overlay->is_given, false, sizeof(bool) * format->ncolumns);
	while (rows.next(rows.arg, row))
	{
		int c = COLUMN_OF(row);

		if (overlay->entity.open.kind == ROW_NONE)
			scd2_emit(overlay->sink, (Action){ACTION_REFUSE_CORRECTION, row});
		else if (!overlay->is_given[c])
		{
			add_correction(overlay, row);
			overlay->is_given[c] = true;
			scd2_row_take(&overlay->given, row, ONLY(c));
			scd2_row_own(format, &overlay->given);
		}
		else if (!scd2_rows_identical(format, row, &overlay->given, ONLY(c)))
			scd2_emit(overlay->sink,
					  (Action){ACTION_REFUSE_CORRECTION, row, &overlay->given});
	}
}

static bool
is_last_of_column(const Overlay *overlay, const Row *correction)
{
	foreach_row(other, overlay->corrections)
	{
		if (COLUMN_OF(other) == COLUMN_OF(correction) && other->at > correction->at)
			return false;
	}
	return true;
}

/*
 * The uncorrected version with the value that a standing correction was made against, as
 * it was before this load.  NULL if the correction has ended for good.  One that the
 * newest event ended has not, since a load may yet replace that event.
 */
static const Row *
overridden_version(const Overlay *overlay, const Row *correction)
{
	const Row *open = &overlay->entity.open;
	int c = COLUMN_OF(correction);

	if (correction->kind != ROW_STANDING)
		return NULL;
	if (correction->until == DT_NOEND)
		return open;
	return correction->until == open->at && open->at == overlay->entity.newest_event &&
				   overlay->history->columns[c].use != COLUMN_OVERWRITE &&
				   overlay->prior.kind != ROW_NONE &&
				   !scd2_rows_equal(overlay->format, &overlay->prior, open, ONLY(c)) &&
				   is_last_of_column(overlay, correction)
			   ? &overlay->prior
			   : NULL;
}

/*
 * A version that starts before this instant does not end the correction, whatever its
 * value.  A row that is older than the correction does not contradict it.  Nor does the
 * ignored value that a late row gives a version by starting it earlier.  An overwrite
 * value is as new as the row that brought it, not as old as its version.
 */
static TimestampTz
settled_until(const Overlay *overlay, const Row *correction)
{
	ColumnUse use = overlay->history->columns[COLUMN_OF(correction)].use;
	TimestampTz newest = overlay->entity.newest_event;

	if (use == COLUMN_OVERWRITE || correction->until != DT_NOEND)
		return DT_NOBEGIN;
	if (correction->at > newest)
		return correction->at;
	return use == COLUMN_IGNORED ? newest : DT_NOBEGIN;
}

/* Where the resulting versions first have another value than "overridden"; or DT_NOEND. */
static TimestampTz
end_of_standing(Overlay *overlay, const Row *correction, const Row *overridden)
{
	int c = COLUMN_OF(correction);
	TimestampTz newest = overlay->entity.newest_event;
	TimestampTz settled = settled_until(overlay, correction);
	Row *version = &overlay->row;

	/* An overwrite value changes in place, and so splits no version. */
	TimestampTz earliest = overlay->history->columns[c].use == COLUMN_OVERWRITE
							   ? overlay->last_piece
							   : newest;

	scd2_spool_rewind(&overlay->results);
	while (scd2_spool_get(&overlay->results, version))
	{
		CHECK_FOR_INTERRUPTS();
		if (version->kind != ROW_VERSION || version->until <= newest)
			continue;
		if (version->at < settled)
		{
			scd2_row_copy(overlay->format, &overlay->version, version);
			overridden = &overlay->version;
		}
		else if (!scd2_rows_equal(overlay->format, version, overridden, ONLY(c)))
			return Max(version->at, earliest);
	}
	return DT_NOEND;
}

/* A rewind reopens a standing correction from before it, as it does a version. */
static void
rewind_corrections(Overlay *overlay, TimestampTz since)
{
	foreach_row(correction, overlay->corrections)
	{
		bool reopens = correction->kind == ROW_STANDING && correction->at < since;

		if (correction->until >= since)
			set_end(overlay, correction, reopens ? DT_NOEND : since);
	}
	drop_void(overlay);
}

/* They go as far as the versions do, and with the values of a tombstone that is blanked. */
static void
purge_corrections(Overlay *overlay, TimestampTz cutoff)
{
	Row *first = &overlay->row;

	scd2_spool_rewind(&overlay->results);
	(void) scd2_spool_get(&overlay->results, first);
	clear_span(overlay, NO_COLUMN, DT_NOBEGIN,
			   first->kind == ROW_TOMBSTONE && first->at <= cutoff
				   ? first->until
				   : Min(first->at, cutoff));
}

/* Ends and drops corrections, once Overlay.results has the load's uncorrected versions. */
void
scd2_review_corrections(Overlay *overlay)
{
	const LoadSpec *spec = overlay->spec;

	/* Corrections go with their entity, also if its versions were deleted by hand. */
	if (scd2_spool_count(&overlay->results) == 0 || overlay->entity.open.kind == ROW_NONE)
	{
		clear_span(overlay, NO_COLUMN, DT_NOBEGIN, DT_NOEND);
		return;
	}
	if (spec->kind == LOAD_PURGE)
	{
		purge_corrections(overlay, spec->window_end);
		return;
	}
	if (spec->kind == LOAD_REWIND)
	{
		rewind_corrections(overlay, spec->window_start);
		return;
	}

	foreach_row(correction, overlay->corrections)
	{
		const Row *overridden = overridden_version(overlay, correction);

		if (overridden != NULL)
			set_end(overlay, correction,
					end_of_standing(overlay, correction, overridden));
	}
	drop_void(overlay);

	/*
	 * Nothing resumes after a window that ends in the future, or a version would start
	 * then.
	 */
	if (spec->window_start != DT_NOEND)
		clear_span(overlay, NO_COLUMN, spec->window_start,
				   spec->window_end <= spec->start ? spec->window_end : DT_NOEND);
}

/* Remembers the corrections that are new or have changed. */
void
scd2_store_corrections(Overlay *overlay)
{
	foreach_row(correction, overlay->corrections)
	{
		if (!scd2_is_remembered(correction))
			scd2_emit(overlay->sink, (Action){ACTION_REMEMBER, correction});
	}
}
