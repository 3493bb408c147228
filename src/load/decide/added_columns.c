/*
 * added_columns.c
 *	  Completes stored events, and fills in columns that were added after they were loaded.
 *
 * In event time, a row that repeats a stored event but has a value for a column added
 * since is not late: it fills that value in.  A version is taken not to know a column if
 * its _recorded_at is before the column's Column.added_at.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Was the stored version in effect written before the history had this column? */
static bool
predates(const Decider *decider, int c)
{
	return decider->versions.stored.recorded_at < decider->history->columns[c].added_at;
}

/*
 * If the stored event differs from the resulting version only in columns that it never
 * knew, gives it that version's values there, so that it starts no version of its own.
 */
static void
inherit_unknown_values(Decider *decider)
{
	VersionBuilder *versions = &decider->versions;
	Row *event = &decider->now.event;
	ColumnSet inherited = {0};

	foreach_column(c, decider->history->tracked)
	{
		if (decider->event_lacks[c] && predates(decider, c))
			scd2_add_member(&inherited, c);
		else if (!scd2_rows_equal(decider->format, event, &versions->version, ONLY(c)))
			return;
	}
	scd2_row_take(event, &versions->version, inherited);
	scd2_row_take(&versions->stored_filled, &versions->version, inherited);
	scd2_row_own(decider->format, &versions->stored_filled);
}

/*
 * Gives the stored live event in hand its tracked values.  The events table leaves those
 * out, because its version has them.  A value that the event does have, as when a column
 * began to be tracked later, counts only from Decider.since on: the earlier past must
 * not change.
 */
void
scd2_complete_event(Decider *decider)
{
	Row *event = &decider->now.event;

	memcpy(decider->event_lacks, event->nulls, sizeof(bool) * decider->format->ncolumns);
	foreach_column(c, decider->history->tracked)
	{
		if (event->nulls[c] || event->at < decider->since)
			scd2_row_take(event, &decider->versions.stored_filled, ONLY(c));
	}
	scd2_row_own(decider->format, event);

	if (decider->history->settings.added_columns != NIL &&
		decider->versions.version.kind == ROW_VERSION && event->at >= decider->since)
	{
		inherit_unknown_values(decider);
		scd2_row_own(decider->format, event);
	}
}

/* May a repeat of the stored event bring a value for this column? */
static bool
is_fillable(const Decider *decider, int c)
{
	const Column *column = &decider->history->columns[c];

	if (!decider->event_lacks[c] || column->added_at == DT_NOBEGIN ||
		scd2_is_member(decider->missing, c))
		return false;

	/* An ignored column may differ in any repeat, so only the load that adds it fills it. */
	if (column->use == COLUMN_IGNORED && column->added_at != decider->spec->start)
		return false;

	/* If the version knew the column and is null there, the event's null is a real one. */
	return predates(decider, c) || !decider->versions.stored.nulls[c];
}

/*
 * The value goes to the whole version if that is older than the column, and this is the
 * load's first row in it.  Otherwise the value holds from this event on.
 */
static void
fill_column(Decider *decider, const Row *row, int c)
{
	VersionBuilder *versions = &decider->versions;

	if (!decider->has_row_in_version && !versions->is_unclaimed &&
		versions->version.at == versions->stored.at && versions->stored_filled.nulls[c] &&
		predates(decider, c))
	{
		scd2_row_take(&versions->version, row, ONLY(c));
		scd2_row_own(decider->format, &versions->version);
	}
	scd2_row_take(&versions->stored_filled, row, ONLY(c));
	scd2_row_own(decider->format, &versions->stored_filled);
}

/*
 * If a row of the same rank as the stored event in hand repeats it, but has values for
 * columns added since, fills those in and returns true.
 */
bool
scd2_fill_added_columns(Decider *decider, const Row *row)
{
	const Row *event = &decider->now.event;
	ColumnSet filled = {0};

	if (decider->history->settings.added_columns == NIL || row->kind != ROW_LIVE ||
		event->kind != ROW_LIVE)
		return false;

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		if (is_fillable(decider, c))
		{
			/* A null is filled in too, if the event has taken its version's value. */
			if (!row->nulls[c] || !event->nulls[c])
				scd2_add_member(&filled, c);
		}
		else if (decider->history->columns[c].use == COLUMN_TRACKED &&
				 !scd2_rows_equal(decider->format, row, event, ONLY(c)))
			return false;
	}

	foreach_column(c, filled)
		fill_column(decider, row, c);
	return filled.count > 0;
}
