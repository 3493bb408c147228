/*
 * added_columns.c
 *	  Completes stored events, and fills in columns that were added after they were
 *	  loaded.
 *
 * In event time, a row that repeats a stored event but has a value for a column that the
 * event does not know is not late: it fills that value in.  Until then the event has its
 * version's value there.  A remembered event comes with its Row.unknown.  That of an
 * implied one follows from its version's id, as ddl/added_columns.c explains.
 */
#include "postgres.h"

#include "load/decide/state.h"

/*
 * Would a version with this id and these values imply an event that does not know column
 * "c"?  NO_VERSION_ID stands for a new version.
 */
bool
scd2_implies_unknown(const History *history, const Row *version, int64 id, int c)
{
	int64 added_after = history->columns[c].added_after;

	return version->nulls[c] &&
		   (id == NO_VERSION_ID ? added_after == ALL_VERSIONS : id <= added_after);
}

/*
 * If the live event in hand differs from the resulting version only in columns that it
 * does not know, gives it that version's values there, so that it starts no version of
 * its own.
 */
void
scd2_inherit_unknown(Decider *decider)
{
	VersionBuilder *versions = &decider->versions;
	Row *event = &decider->now.event;
	ColumnSet inherited = {0};

	if (decider->history->added.count == 0 || decider->history->is_partial ||
		versions->version.kind != ROW_VERSION)
		return;
	foreach_column(c, decider->history->tracked)
	{
		if (event->unknown[c])
			scd2_add_member(&inherited, c);
		else if (!scd2_rows_equal(decider->format, event, &versions->version, ONLY(c)))
			return;
	}
	scd2_row_take(event, &versions->version, inherited);
	scd2_row_own(decider->format, event);
	scd2_row_take(&versions->stored_filled, &versions->version, inherited);
	scd2_row_own(decider->format, &versions->stored_filled);
}

/*
 * Gives the stored live event in hand its tracked values.  The events table leaves those
 * out, because its version has them.  A value that the event does have, as when a column
 * began to be tracked later, counts only from Decider.since on: the earlier past must
 * not change.  For partial rows flow.c sees to that, once the value has flowed on.
 */
void
scd2_complete_event(Decider *decider)
{
	Row *event = &decider->now.event;
	bool is_partial = decider->history->is_partial;

	foreach_column(c, decider->history->tracked)
	{
		bool is_left_out =
			decider->history->columns[c].is_added ? event->unknown[c] : event->nulls[c];

		if (is_partial ? is_left_out && event->nulls[c]
					   : is_left_out || event->at < decider->since)
			scd2_row_take(event, &decider->versions.stored_filled, ONLY(c));
	}
	scd2_row_own(decider->format, event);

	if (event->at >= decider->since)
		scd2_inherit_unknown(decider);
}

/* May this repeat of the stored event bring a value for the column? */
static bool
is_fillable(const Decider *decider, const Row *row, int c)
{
	const Column *column = &decider->history->columns[c];

	if (!decider->now.event.unknown[c] || row->unknown[c])
		return false;

	/* An ignored column may differ in any repeat, so only the load that adds it fills it. */
	return column->use != COLUMN_IGNORED || column->added_at == decider->spec->start;
}

/*
 * The value goes to the whole version if none of its events so far knows the column, and
 * this is the load's first row in it.  Otherwise the value holds from this event on.
 */
static void
fill_column(Decider *decider, const Row *row, int c)
{
	VersionBuilder *versions = &decider->versions;

	if (!decider->has_row_in_version && !versions->is_unclaimed &&
		versions->version.at == versions->stored.at && versions->stored_filled.nulls[c] &&
		versions->version.unknown[c])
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

	if (decider->history->added.count == 0 || row->kind != ROW_LIVE ||
		event->kind != ROW_LIVE)
		return false;

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		if (is_fillable(decider, row, c))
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
