/*
 * partial_rows.c
 *	  Judges the new partial rows of the instant in hand, and lets in those that may.
 *
 * A row wins each column that it carries, unless a row of a higher rank carries it too.
 * It leads, and so is the instant's event, if no row outranks it.  Either can make it
 * late.  flow.c keeps the result.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* What a new row would do to the instant in hand. */
typedef struct Effect
{
	bool leads;
	bool is_news;	 /* storing it would change something, if only what is known */
	bool differs;	 /* it changes a tracked or overwrite value */
	bool only_fills; /* each such value is the first in a column that was added later */
	bool overwrites; /* one of them is in an overwrite column */
	bool flows_on;	 /* the next stored instant omits one of them */
} Effect;

/* Positive if the row outranks a stored one.  In sync time the later load wins. */
static int
compare_to_stored(const Decider *decider, const Row *row, const Row *stored)
{
	return decider->history->event_time ? scd2_compare_rank(decider->format, row, stored)
										: 0;
}

/* Under DEDUPE_LATEST, a row that a newer one follows does not start an event. */
static bool
leads(const Decider *decider, const Row *row)
{
	const Instant *now = &decider->now;

	if (decider->flow.has_leader)
		return false;
	if (now->event.kind != ROW_NONE)
		return compare_to_stored(decider, row, &now->event) >= 0;
	foreach_row(outranked, now->outranked)
	{
		if (compare_to_stored(decider, row, outranked) < 0)
			return false;
	}
	return !(decider->spec->dedupe == DEDUPE_LATEST && row->has_newer);
}

/* Notes that the row changes a tracked or overwrite value, which "source" gave, or none. */
static void
note_difference(const Decider *decider, int c, const Row *source, Effect *effect)
{
	const Column *column = &decider->history->columns[c];
	const Flow *flow = &decider->flow;

	/* The event counts as it was stored, since this load may have filled in earlier ones. */
	effect->is_news = effect->differs = true;
	effect->only_fills &= column->is_added && source == NULL &&
						  (flow->values.nulls[c] ||
						   (flow->stored.kind != ROW_NONE && flow->stored.nulls[c]));
	effect->overwrites |= column->use == COLUMN_OVERWRITE;
}

/* Notes what comes of the row winning a column from "source", which may be NULL. */
static void
try_column(Decider *decider, const Row *row, int c, const Row *source, Effect *effect)
{
	const Column *column = &decider->history->columns[c];
	Flow *flow = &decider->flow;

	flow->won.members[flow->won.count++] = c;
	scd2_row_take(&flow->trial, row, ONLY(c));
	if (scd2_rows_equal(decider->format, row, &flow->values, ONLY(c)))
		return;

	/* An ignored column may differ in any repeat, unless that corrects a load. */
	if (column->use == COLUMN_IGNORED)
	{
		effect->is_news |= !decider->history->event_time;
		return;
	}
	note_difference(decider, c, source, effect);
	effect->flows_on |= scd2_flow_source(&decider->next, c) == NULL;
}

/* The columns that no row omits do not flow.  The row that leads gives them all. */
static void
try_unomittable(Decider *decider, const Row *row, Effect *effect)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;

	if (event->kind != ROW_LIVE)
		return;
	if (!effect->leads)
		scd2_row_take(&decider->flow.trial, event, history->unomittable);
	foreach_column(c, history->unomittable)
	{
		if (effect->leads && row->kind == ROW_LIVE &&
			history->columns[c].use != COLUMN_IGNORED &&
			!scd2_rows_equal(decider->format, row, event, ONLY(c)))
			note_difference(decider, c, event->unknown[c] ? NULL : event, effect);
	}
}

/* Works out a row's effect, and fills in Flow.trial and Flow.won. */
static Effect
try_row(Decider *decider, const Row *row)
{
	const History *history = decider->history;
	const Row *event = &decider->now.event;
	Flow *flow = &decider->flow;
	Effect effect = {leads(decider, row), .only_fills = true};
	const Row *compared = NULL;
	int rank = 0;

	scd2_row_borrow(decider->format, &flow->trial, row);
	scd2_row_take(&flow->trial, &flow->values, history->omittable);
	flow->trial.kind = effect.leads ? row->kind : event->kind;
	flow->won.count = 0;
	effect.is_news = effect.leads && (row->kind != event->kind || !history->event_time ||
									  compare_to_stored(decider, row, event) > 0);

	foreach_column(c, history->omittable)
	{
		const Row *source;

		if (!scd2_row_carries(row, c) || flow->is_sealed[c])
			continue;
		if ((source = scd2_flow_source(&decider->now, c)) != NULL && source != compared)
			rank = compare_to_stored(decider, row, compared = source);
		if (source != NULL && rank < 0)
			continue;
		effect.is_news |= source == NULL || rank > 0;
		try_column(decider, row, c, source, &effect);
	}
	try_unomittable(decider, row, &effect);
	return effect;
}

static Verdict
judge(const Decider *decider, const Row *row, const Effect *effect)
{
	const Row *stored = &decider->flow.stored;
	const Row *trial = &decider->flow.trial;
	TimestampTz newest = decider->entity->newest_event;
	int rank = stored->kind != ROW_NONE ? compare_to_stored(decider, row, stored) : 1;
	bool changes = trial->kind != ROW_NONE && scd2_changes_state(decider, trial);

	if (!effect->is_news)
		return VERDICT_NONE;
	if (!decider->history->event_time || row->at > newest ||
		(row->at == newest && rank > 0))
		return changes ? VERDICT_CHANGE : VERDICT_QUIET;
	if (rank <= 0 && trial->kind == stored->kind && effect->differs && effect->only_fills)
		return VERDICT_FILL;

	/* A value that its own instant does not show may yet show in a later one. */
	changes |= row->at < newest ? effect->flows_on
								: effect->overwrites && trial->kind == ROW_LIVE;
	return changes ? VERDICT_RESTATE : VERDICT_QUIET;
}

static Verdict
admit_row(Decider *decider, Row *row)
{
	Effect effect = try_row(decider, row);
	Verdict verdict = scd2_apply_on_late(decider, row, judge(decider, row, &effect));
	Flow *flow = &decider->flow;

	if (verdict != VERDICT_NONE)
	{
		scd2_note_admitted(decider, row, verdict, effect.leads);
		scd2_flow_take(decider, row, effect.leads);
	}

	/* The rows that follow it rank lower, even where they rank alike with a stored one. */
	flow->has_leader |= effect.leads;
	foreach_column(c, flow->won)
		flow->is_sealed[c] = true;
	return verdict;
}

/*
 * A source may lack even a column that no row can omit.  That keeps its previous value,
 * as in a whole row.  The sent_column stays null, which says that all was sent.
 */
static void
carry_over(Decider *decider, Row *row)
{
	const Row *from = &decider->now.event;

	if (from->kind != ROW_LIVE)
		from = &decider->versions.version;
	if (from->kind == ROW_NONE)
		from = &decider->flow.values;
	foreach_column(c, decider->history->unomittable)
	{
		if (!decider->is_missing[c] || c == decider->history->sent)
			continue;
		scd2_row_take(row, from, ONLY(c));
		scd2_row_own(decider->format, row);
	}
}

/* Would the new rows leave a version with a null that a domain forbids? */
static bool
leaves_forbidden_null(const Decider *decider)
{
	const Row *input = &decider->input;

	if (input->kind == ROW_DELETE ? decider->versions.version.kind != ROW_NONE
								  : !leads(decider, input))
		return false;
	foreach_column(c, decider->format->required)
	{
		bool is_null = input->nulls[c] && decider->flow.values.nulls[c];

		foreach_row(row, decider->outranked_input)
			is_null &= row->nulls[c];
		if (is_null)
			return true;
	}
	return false;
}

/* In a window, new rows are judged together against the event that they replace. */
static Verdict
verdict_in_window(const Decider *decider, Verdict verdict)
{
	const Row *stored = &decider->flow.stored;

	if (stored->kind == ROW_NONE)
		return verdict;
	return scd2_same_state(decider->format, &decider->now.event, stored)
			   ? VERDICT_QUIET
			   : VERDICT_RESTATE;
}

/*
 * Lets the next new row and those that it outranks give their columns to the instant in
 * hand, and counts the latter.  Returns the verdict on the first, which also stands for
 * what the others did, unless they were late.
 */
Verdict
scd2_admit_partial_rows(Decider *decider, bool in_window)
{
	Verdict first;

	if (decider->flow.values.kind == ROW_NONE && decider->defaults.fill != NULL)
		decider->defaults.fill(decider->defaults.arg, &decider->flow.values);
	carry_over(decider, &decider->input);
	foreach_row(row, decider->outranked_input)
		carry_over(decider, row);
	if (leaves_forbidden_null(decider))
	{
		foreach_row(row, decider->outranked_input)
			(void) scd2_refuse_row(decider, row, ACTION_REFUSE_NULL);
		return scd2_refuse_row(decider, &decider->input, ACTION_REFUSE_NULL);
	}

	first = admit_row(decider, &decider->input);
	foreach_row(row, decider->outranked_input)
	{
		Verdict verdict = admit_row(decider, row);

		if (verdict == VERDICT_CHANGE)
			first = VERDICT_CHANGE;
		if (row->kind != ROW_NONE)
			scd2_emit(decider->sink,
					  (Action){ACTION_COUNT_ROW, row,
							   .outcome = verdict == VERDICT_RESTATE && !in_window
											  ? OUTCOME_RESTATED
											  : OUTCOME_UNCHANGED});
	}
	return in_window ? verdict_in_window(decider, first) : first;
}
