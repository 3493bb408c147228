/*
 * repeats.c
 *	  Says what makes a source row a repeat of its entity's open version.
 */
#include "postgres.h"

#include "load/scan/scan.h"

/* Could a different value in this column make a row anything but a repeat? */
static bool
is_significant(const History *history, const LoadSpec *spec, int c)
{
	const Column *column = &history->columns[c];

	if (column->use != COLUMN_IGNORED || c == history->effective ||
		scd2_is_member(history->order, c))
		return true;

	/* A version of the load's own instant has that instant there already. */
	if (c == history->export && c != history->watermark)
		return false;

	/* A load that corrects the previous one, or that adds the column, stores its values. */
	if ((spec->replaces == REPLACE_SAME_START && !history->event_time) ||
		(column->is_added && column->added_at == spec->start))
		return true;

	/*
	 * A skipped row advances the watermark, and may later be rejected as ambiguous.  That
	 * is harmless only if its value there is one that was loaded before.
	 */
	return c == history->watermark && spec->on_invalid == INVALID_REJECT;
}

/* May a version start later than the time of the row that made it? */
bool
scd2_starts_late(const History *history, const LoadSpec *spec)
{
	return history->event_time &&
		   (spec->on_late == LATE_AT_LOAD || history->clock_changed_at != DT_NOBEGIN);
}

/* Sets up the hasher with a random seed.  There are no fingerprints yet. */
void
scd2_repeats_init(Repeats *repeats, const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	ColumnSet columns = {0};

	*repeats = (Repeats){0};
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_provides(target, c) && is_significant(history, spec, c))
			scd2_add_member(&columns, c);
	}
	scd2_hasher_init(&repeats->hasher, &target->format, columns,
					 history->event_time && !scd2_starts_late(history, spec));
	scd2_hasher_ignore_paths(&repeats->hasher);
}

/*
 * Does the version show all that there is to know of such a row?  It does not show which
 * columns a partial row omits, nor in event time which ones its own event did.
 */
bool
scd2_can_skip(const LoadTarget *target, const Row *row)
{
	const History *history = target->history;

	foreach_column(c, history->omittable)
	{
		if (history->event_time || (row->unknown[c] && scd2_provides(target, c)))
			return false;
	}
	return row->kind == ROW_LIVE;
}

/* Does a source row come straight from a table's page, so that its TID can stand for it? */
bool
scd2_is_stored_tuple(const TupleTableSlot *slot)
{
	return TTS_IS_BUFFERTUPLE(slot) && ItemPointerIsValid(&slot->tts_tid);
}
