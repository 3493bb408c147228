/*
 * scan.c
 *	  Reads a source, and passes each row through the parser and the filter to the sink.
 *
 * The source's query runs as the caller and under the caller's parameters, so a view
 * gives what the caller sees.  Conversions may need pinned parameters and
 * subtransactions, so the rows of a source that needs any are copied into a tuplestore
 * first.  A sieve saves doing that for most of them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "load/scan/scan.h"

struct SourceScan
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Tally *tally;
	Rejects *rejects;
	RowSink sink;
	RowParser *parser;
	Row key;
	int64 blank_rows;	  /* that have been skipped, and not yet reported */
	StringInfo blank_key; /* SQL for the blank key that was last looked up */
	bool blank_key_is_live;

	/* For scd2_scan_source. */
	Filter *filter;		/* or NULL */
	Sieve *sieve;		/* or NULL */
	Absences *absences; /* NULL unless the load is complete */
	Disputes *disputes; /* NULL unless the watermark splits one */
	int64 filtered;		/* rows that the filter took, and has not given back */
	int64 candidates;	/* live entities that no row repeats: changed, or absent */
	Tuplestorestate *tuples;
	MemoryContext scratch; /* reset after each row */
};

/* Starts a scan of the target's source.  Valid rows and bare keys will go to "sink". */
SourceScan *
scd2_scan_begin(const LoadTarget *target, const LoadSpec *spec, Tally *tally,
				Rejects *rejects, RowSink sink)
{
	SourceScan *scan = palloc(sizeof(SourceScan));

	*scan =
		(SourceScan){target,  spec, tally,
					 rejects, sink, scd2_parser_begin(target, spec, tally->watermark)};
	scd2_row_init(&target->format, &scan->key);
	scan->blank_key = makeStringInfo();
	return scan;
}

static void
put_row(SourceScan *scan, Row *row)
{
	scan->sink.put(scan->sink.arg, row);
}

static void
put_key(SourceScan *scan, const Row *row, RowKind kind)
{
	scd2_row_clear(&scan->target->format, &scan->key, kind);
	scd2_row_take(&scan->key, row, scan->target->history->key);
	put_row(scan, &scan->key);
}

static void
refuse(SourceScan *scan, const ParsedRow *parsed, TupleTableSlot *slot)
{
	AbsenceRule absence = scan->spec->absence;

	/* A complete load fails on a row without a key, since any entity's row could be it. */
	if (absence == ABSENCE_COMPLETE && !parsed->has_key)
		scd2_raise_problem(scan->rejects, &parsed->row, parsed->problem);

	scd2_refuse_invalid(scan->rejects, &parsed->row, slot, parsed->problem);
	if (absence != ABSENCE_NONE && parsed->has_key && !scan->target->is_empty)
		put_key(scan, &parsed->row, ROW_KEY_PRESENT);
}

/*
 * Does this blank row have the key of a live entity?  A source's blank rows are alike as
 * a rule, so the last answer is kept.
 */
static bool
is_of_live_entity(SourceScan *scan, TupleTableSlot *slot)
{
	const History *history = scan->target->history;
	const Row *row;
	StringInfo key;

	if (scan->target->is_empty || (row = scd2_parse_key(scan->parser, slot)) == NULL)
		return false;

	key = makeStringInfo();
	foreach_column(c, history->key)
	{
		const Column *column = &history->columns[c];
		char *type = scd2_type_sql(column->base_type, -1);

		/* The column is cast, since a dry run does not widen it. */
		scd2_append_equality(key, column->base_type,
							 psprintf("h.%s::%s", quote_identifier(column->name), type),
							 psprintf("%s::%s",
									  quote_literal_cstr(scd2_value_text(column->base_type,
																		 row->values[c])),
									  type));
	}
	if (strcmp(key->data, scan->blank_key->data) != 0)
	{
		/* The source's query may be running in the caller's connection. */
		scd2_connect();
		scan->blank_key_is_live =
			scd2_read(psprintf("SELECT FROM %s h WHERE %s"
							   " AND h._available_until IS NULL AND NOT h._deleted",
							   history->sql, key->data)) > 0;
		scd2_disconnect();
		resetStringInfo(scan->blank_key);
		appendStringInfoString(scan->blank_key, key->data);
	}
	return scan->blank_key_is_live;
}

/*
 * Takes one tuple of the source's shape, under the conditions that parser.c states.  Of
 * rows that rank alike, the one with the greatest "arrival" wins.
 */
void
scd2_scan_row(SourceScan *scan, TupleTableSlot *slot, int64 arrival)
{
	Tally *tally = scan->tally;
	ParsedRow *parsed;

	scd2_tick(&tally->progress, "reading the source");
	if (scd2_is_blank_row(scan->target->history, scan->target->source, slot) &&
		!is_of_live_entity(scan, slot))
	{
		scan->blank_rows++;
		return;
	}
	if ((parsed = scd2_parse_row(scan->parser, slot)) == NULL)
		return;
	if (scan->disputes != NULL && parsed->problem.sqlstate == 0 &&
		!parsed->listing.is_skipped && scd2_disputes_take(scan->disputes, parsed))
		return;
	parsed->row.arrival = arrival;
	tally->progress.rows_read++;
	if (scan->absences != NULL)
		scd2_absences_note_row(scan->absences, parsed);

	if (parsed->listing.is_skipped)
		scd2_count_rows(tally, OUTCOME_UNCHANGED, !parsed->is_stale);
	else if (parsed->problem.sqlstate != 0)
		refuse(scan, parsed, slot);
	else if (scan->filter != NULL && scd2_filter_takes(scan->filter, &parsed->row, slot))
		scan->filtered++;
	else
	{
		put_row(scan, &parsed->row);
		if (!parsed->is_stale && scd2_reads_whole_entities(tally->watermark))
			put_key(scan, &parsed->row, ROW_KEY_FRESH);
	}
}

/*
 * Takes the key of a tuple that has left the source.  False if the key is not valid, in
 * which case the row never reached the history.
 */
bool
scd2_scan_key(SourceScan *scan, TupleTableSlot *slot)
{
	const Row *row;

	scd2_tick(&scan->tally->progress, "reading the source");
	if ((row = scd2_parse_key(scan->parser, slot)) != NULL)
		put_key(scan, row, ROW_KEY_ONLY);
	return row != NULL;
}

/* Counts the rows that sieves have skipped so far, as if the filter had. */
static void
count_sifted(SourceScan *scan)
{
	int64 skipped = scan->sieve->skipped;

	scan->tally->progress.rows_read += skipped;
	scan->filtered += skipped;
	scd2_filter_add_matches(scan->filter, skipped);
	scan->sieve->skipped = 0;
}

/* Takes a tuple that no sieve has kept. */
static void
take_tuple(TupleTableSlot *slot, void *arg)
{
	SourceScan *scan = arg;

	if (scan->sieve != NULL)
		count_sifted(scan);
	if (scan->tuples == NULL)
		scd2_scan_row(scan, slot, 0);
	else
	{
		scd2_tick(&scan->tally->progress, "reading the source");
		tuplestore_puttupleslot(scan->tuples, slot);
	}
}

static void
sift_tuple(TupleTableSlot *slot, void *arg)
{
	SourceScan *scan = arg;

	if (!scd2_sieve_keeps(scan->sieve, slot))
		take_tuple(slot, scan);
	else
	{
		count_sifted(scan);
		scd2_tick(&scan->tally->progress, "reading the source");
	}
}

/*
 * Passes on a tuple that a sieve or the filter has found valid.  That took no
 * subtransaction.
 */
static void
put_valid_tuple(SourceScan *scan, TupleTableSlot *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->scratch);

	put_row(scan, &scd2_parse_row(scan->parser, slot)->row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scan->scratch);
}

static void
hold_sifted(void *arg, const HashedTuple *row)
{
	SourceScan *scan = arg;
	TupleTableSlot *slot = scd2_filter_hold(scan->filter, row);

	scd2_tick(&scan->tally->progress, "reading the source");
	scan->tally->progress.rows_read++;
	if (slot == NULL)
		scan->filtered++;
	else
		put_valid_tuple(scan, slot);
}

static void
convert_stored_tuples(SourceScan *scan)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(scan->target->source->shape, &TTSOpsMinimalTuple);
	int level = scd2_pin_styles();

	while (tuplestore_gettupleslot(scan->tuples, true, false, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->scratch);

		slot_getallattrs(slot);
		scd2_scan_row(scan, slot, 0);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scan->scratch);
	}
	scd2_unpin(level);

	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(scan->tuples);
}

/* Starts the filter, and reads the source through sieves where those can save work. */
static void
read_rows(SourceScan *scan)
{
	const LoadTarget *target = scan->target;
	Watermark *watermark = scan->tally->watermark;
	bool can_sift = scd2_can_sift(target, scan->spec, watermark);
	bool reads_stale_rows = scd2_watermark_has_bound(watermark) &&
							scd2_fresh_rows_sql(target, watermark) == NULL;
	GatedQuery *query = NULL;

	if (can_sift && target->feed.read == NULL && !scd2_reads_remote(target->source->relid))
		query = scd2_plan_for_workers(target, scan->spec,
									  scd2_source_query(target, watermark));
	scan->filter =
		scd2_filter_begin(target, scan->spec, scan->tally,
						  query != NULL && !reads_stale_rows ? scd2_gated_rows(query)
															 : 0);
	if (target->converted.count > 0)
		scan->tuples = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	if (can_sift && (query != NULL || scan->tuples != NULL) &&
		(reads_stale_rows || scd2_filter_repeats(scan->filter)->join != NULL))
		scan->sieve =
			scd2_sieve_begin(target, scan->spec, scd2_filter_repeats(scan->filter),
							 (HashedSink){hold_sifted, scan});

	if (scan->sieve == NULL)
		scd2_read_source(target, watermark, take_tuple, scan);
	else if (query == NULL ||
			 !scd2_sift_in_workers(query, scan->spec, scan->sieve, take_tuple, scan))
		scd2_read_source(target, watermark, sift_tuple, scan);
	if (scan->sieve != NULL)
		count_sifted(scan);
	if (scan->tuples != NULL)
		convert_stored_tuples(scan);
}

/* Notes the scopes of LoadSpec.other_scopes.  Those rows count for nothing else. */
static void
read_other_scopes(SourceScan *scan)
{
	int level = scd2_pin_styles();
	StringInfo rows = makeStringInfo();
	Cursor *cursor;
	ListCell *cell;

	foreach(cell, scan->spec->other_scopes)
		appendStringInfo(rows, "%s%s", rows->len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));
	cursor = scd2_cursor_open_scan(
		psprintf("SELECT * FROM unnest(ARRAY[%s]::%s[])", rows->data,
				 scd2_relation_sql(scan->target->source->relid)));
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		scd2_absences_note_row(scan->absences, scd2_parse_scope(scan->parser, slot));
	}
	scd2_cursor_close(cursor);
	scd2_unpin(level);
}

/* Passes on the pending rows that have matched no version. */
static void
take_back_pending(SourceScan *scan, PendingRows *pending)
{
	Tally *tally = scan->tally;
	MemoryContext caller;
	bool is_matched;

	for (TupleTableSlot *slot; (slot = scd2_next_pending_tuple(pending)) != NULL;)
	{
		scd2_tick(&tally->progress, "sorting out the unchanged rows");
		scan->filtered--;
		put_valid_tuple(scan, slot);
	}
	caller = MemoryContextSwitchTo(scan->scratch);
	for (Row *row; (row = scd2_next_pending_row(pending, &is_matched)) != NULL;)
	{
		scd2_tick(&tally->progress, "sorting out the unchanged rows");
		if (!is_matched)
		{
			scan->filtered--;
			put_row(scan, row);
		}
		else if (tally->watermark != NULL)
			scd2_watermark_advance(tally->watermark, row);
		MemoryContextReset(scan->scratch);
	}
	MemoryContextSwitchTo(caller);
}

static void
report_blank_rows(SourceScan *scan)
{
	scd2_note_blank_rows(scan->target->source->name, scan->blank_rows);
	scan->tally->result.blank_rows += scan->blank_rows;
	scan->blank_rows = 0;
}

/* Passes on the stale rows that contradict a row that was read. */
static void
take_rivals(SourceScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->scratch);

	for (Row *row; (row = scd2_next_rival(scan->disputes)) != NULL;)
	{
		scan->tally->progress.rows_read++;
		put_row(scan, row);
		MemoryContextReset(scan->scratch);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Reads the whole source under the active snapshot.  In a complete load it then adds the
 * keys of the entities that may be absent.  The source must be locked.  Its query may run
 * in parallel, so a sink that writes needs parallel plans turned off.
 */
void
scd2_scan_source(SourceScan *scan)
{
	const LoadTarget *target = scan->target;
	PendingRows *pending;

	scan->disputes = scd2_disputes_begin(target, scan->spec, scan->tally->watermark);
	scan->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 scan", ALLOCSET_DEFAULT_SIZES);
	if (scan->spec->absence == ABSENCE_COMPLETE)
	{
		scan->absences =
			scd2_absences_begin(target, scan->spec, &scan->tally->progress, scan->sink);
		if (scan->spec->other_scopes != NIL)
			read_other_scopes(scan);
	}

	read_rows(scan);
	report_blank_rows(scan);

	if (scan->filter != NULL && (pending = scd2_filter_finish(scan->filter)) != NULL)
		take_back_pending(scan, pending);
	if (scan->disputes != NULL)
		take_rivals(scan);
	if (scan->absences != NULL)
		scan->candidates = scd2_absences_end(scan->absences, scan->filter);
}

/* After scd2_scan_source: how many entities can be absent at most, of how many live ones. */
int64
scd2_most_absences(const SourceScan *scan, int64 *live)
{
	*live =
		scan->candidates + (scan->filter != NULL ? scd2_filter_matches(scan->filter) : 0);
	return scan->candidates;
}

/*
 * Gives back the row that was skipped for repeating this open version, or NULL.  It is
 * then the caller's to count, and is good until the next call.
 */
const Row *
scd2_scan_recall(SourceScan *scan, const Row *open)
{
	const Row *row = scan->filter != NULL ? scd2_filter_recall(scan->filter, open) : NULL;

	scan->filtered -= row != NULL;
	return row;
}

/* Counts the skipped rows and their entities, once no more can be recalled. */
void
scd2_scan_end(SourceScan *scan)
{
	report_blank_rows(scan);
	if (scan->filter == NULL)
		return;
	scd2_count_rows(scan->tally, OUTCOME_UNCHANGED, scan->filtered);
	scan->tally->result.live_entities += scd2_filter_matches(scan->filter);
}
