/*
 * whole_rows.c
 *	  Judges a new row that is whole, and lets it take the instant in hand if it may.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Given a row with the state of its stored event: would storing it change nothing? */
static bool
is_repeat(const Decider *decider, const Row *row, bool is_before_newest, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;

	if (row->kind == ROW_DELETE)
		return true;

	/* A load that corrects another replaces every column, the ignored ones too. */
	if (in_window || !history->event_time)
		return scd2_rows_equal(decider->format, row, event, decider->format->all);

	/* The overwrite columns show only the newest row's values. */
	return is_before_newest ||
		   scd2_rows_equal(decider->format, row, event, history->overwrite);
}

static Verdict
judge(Decider *decider, const Row *row, bool in_window)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;
	bool is_before_newest =
		history->event_time && row->at < decider->entity->newest_event;
	int rank = 1;
	bool fills;
	bool changes;

	if (event->kind != ROW_NONE)
		rank = history->event_time ? scd2_compare_rank(decider->format, row, event) : 0;
	if (rank < 0 && !in_window)
		return VERDICT_NONE;

	fills = rank == 0 && history->event_time && scd2_fill_added_columns(decider, row);
	decider->has_row_in_version = true;
	if (fills)
		return VERDICT_FILL;

	changes = scd2_changes_state(decider, row);
	if (rank == 0 && !changes && is_repeat(decider, row, is_before_newest, in_window))
		return VERDICT_NONE;
	if (rank == 0 && history->event_time && (changes || !in_window))
		return VERDICT_RESTATE;
	if (!changes)
		return VERDICT_QUIET;
	return is_before_newest ? VERDICT_RESTATE : VERDICT_CHANGE;
}

/* Gives the columns that the row lacks their previous values, known or not, or defaults. */
static void
carry_over(Decider *decider, Row *row)
{
	const History *history = decider->history;
	const Row *from = &decider->now.event;
	const Row *next = &decider->next.version;
	bool has_taken = false;
	bool starts_afresh;

	if (from->kind != ROW_LIVE)
		from = &decider->versions.version;

	/*
	 * A row before the first version takes that version's values, if it equals it in the
	 * other columns.  The version then starts earlier, as it would with the whole row.
	 */
	if (from->kind == ROW_NONE && next->kind == ROW_VERSION && row->kind == ROW_LIVE &&
		scd2_equals_where_given(decider, row, next, history->tracked))
		from = next;

	/* Under SCHEMA_FOLLOW a new version has no value in what the source lacks. */
	starts_afresh =
		from->kind == ROW_NONE ||
		(history->settings.on_schema_change == SCHEMA_FOLLOW && row->kind == ROW_LIVE &&
		 (scd2_row_is_deleted(from) ||
		  !scd2_equals_where_given(decider, row, from, history->tracked)));
	if (starts_afresh && decider->defaults.fill != NULL)
		decider->defaults.fill(decider->defaults.arg, row);

	for (int c = 0; c < decider->format->ncolumns; c++)
	{
		if (!scd2_lacks(decider, row, c))
			continue;
		if (from->kind != ROW_NONE && !(starts_afresh && decider->is_missing[c]))
		{
			scd2_row_take(row, from, ONLY(c));
			scd2_row_take_unknown(row, from, ONLY(c));
			has_taken = true;
		}
		else if (history->columns[c].is_added)
			row->unknown[c] |= scd2_implies_unknown(history, row, NO_VERSION_ID, c);
	}
	if (has_taken)
		scd2_row_own(decider->format, row);
}

/* Lets the next new row take the instant in hand, if it may. */
Verdict
scd2_admit_whole_row(Decider *decider, bool in_window)
{
	Instant *now = &decider->now;
	Row *row = &decider->input;
	Verdict verdict;

	if (decider->may_lack)
		carry_over(decider, row);

	/* A tombstone has the delete row's values only if no version comes before it. */
	if ((row->kind == ROW_LIVE || decider->versions.version.kind == ROW_NONE) &&
		scd2_row_forbidden_null(decider->format, row) != NO_COLUMN)
		return scd2_refuse_row(decider, row, ACTION_REFUSE_NULL);

	verdict = scd2_apply_on_late(decider, row, judge(decider, row, in_window));
	if (verdict == VERDICT_NONE)
		return verdict;

	scd2_note_admitted(decider, row, verdict, true);
	scd2_forget(decider, &now->event);
	scd2_derive(decider, &now->event, row, row->kind);
	if (row->kind == ROW_LIVE)
		scd2_inherit_unknown(decider);
	return verdict;
}
