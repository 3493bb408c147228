/*
 * stacked.c
 *	  scd2_merge under export_column: one load for each export in the source.
 *
 * The loads share the call's locks, its matching of columns and its view of other
 * transactions.  Otherwise each is a merge of its own, and is logged as one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "commands/commands.h"

static void
export_context(void *export)
{
	errcontext("export of %s", scd2_instant_text(((Export *) export)->at));
}

/* State for refusing the strays, which are the source rows that belong to no export. */
typedef struct StrayReader
{
	const Stack *stack;
	Pipeline *pipeline;
	RowParser *parser;
} StrayReader;

static void
refuse_stray(TupleTableSlot *slot, void *arg)
{
	StrayReader *reader = arg;
	Pipeline *pipeline = reader->pipeline;
	ParsedRow *parsed = scd2_parse_values(reader->parser, slot);
	Row *row = &parsed->row;
	TimestampTz at;
	Problem problem = scd2_export_instant(reader->stack, slot, &at);

	scd2_tick(&pipeline->tally->progress, "reading the source");
	if (parsed->listing.is_skipped)
	{
		scd2_count_rows(pipeline->tally, OUTCOME_UNCHANGED, 1);
		return;
	}

	/* A complete load fails, since the row's entity would seem absent from its export. */
	if (pipeline->spec->absence == ABSENCE_COMPLETE)
		scd2_raise_problem(pipeline->rejects, row, problem);
	scd2_refuse_invalid(pipeline->rejects, row, slot, problem);
}

/* Raises an error for the first row that has no export, or sets them all aside. */
static void
refuse_strays(Stack *stack, Pipeline *pipeline)
{
	StrayReader reader = {stack, pipeline,
						  scd2_parser_begin(pipeline->target, pipeline->spec, NULL)};
	TupleFeed feed = scd2_export_feed(&stack->strays);
	int level = scd2_pin_styles();

	feed.read(feed.arg, refuse_stray, &reader);
	scd2_unpin(level);
}

static void
refuse_dry_run(const LoadCall *call)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a dry run cannot count the exports that follow one which would change history \"%s\"",
				   call->history->name),
			errhint(
				"Merge in a transaction and roll it back, or do the dry run on a view of one export."),
			scd2_errcolumn(call->history, NULL));
}

/*
 * Makes a call for the next load, and pushes its snapshot.  That shows the previous
 * load's writes, but the source as it was when it was split.
 */
static LoadCall
begin_load(const LoadCall *call)
{
	LoadCall load = *call;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();

	load.run.notices = list_copy(call->run.notices);
	load.spec.start = scd2_load_clock();
	load.target =
		scd2_describe_target(call->history, call->target->source, call->spec.dry_run);
	load.target->is_empty = call->is_empty && scd2_is_empty(call->history);
	return load;
}

/* Leaves in "call" what the next load takes over from this one. */
static void
hand_on(LoadCall *call, const LoadCall *load)
{
	const RunState *state = &load->run.state;

	call->run.notices = NIL;
	call->run.state = *state;
	call->spec.run_id = ++call->run.state.run_id;
	call->spec.watermark =
		(SavedWatermark){state->watermark != NULL
							 ? MemoryContextStrdup(GetMemoryChunkContext(call),
												   state->watermark)
							 : NULL,
						 state->watermark_type};
}

/*
 * Loads an export, logs it and returns its row.  The last load also accounts for the rows
 * that have no export.  If there is only that to do, "export" is NULL.
 */
static void
load_export(FunctionCallInfo fcinfo, LoadCall *call, Stack *stack, Export *export)
{
	ErrorContextCallback context = {error_context_stack, export_context, export};
	bool is_last = export == NULL || export == llast(stack->exports);
	bool sets_aside =
		call->spec.on_invalid == INVALID_REJECT && call->spec.absence != ABSENCE_COMPLETE;
	Pipeline *pipeline;
	LoadResult result;
	LoadCall load;

	/* Each load has its own SPI connection, whose end frees the load's memory. */
	scd2_connect();
	load = begin_load(call);
	if (export != NULL)
	{
		load.target->feed = scd2_export_feed(export);
		load.spec.at = load.run.state.latest_at = export->at;
		if (export->at == stack->since)
			load.spec.replaces = REPLACE_SAME_START;
	}
	pipeline = scd2_pipeline_begin(load.target, &load.spec);

	/*
	 * Strays that are an error fail the first load.  Others are set aside by the last.
	 */
	if (stack->strays.rows > 0 && (is_last || !sets_aside))
		refuse_strays(stack, pipeline);

	if (export == NULL)
		(void) scd2_pipeline_scan(pipeline); /* which is given no rows */
	else
	{
		error_context_stack = &context;
		scd2_pipeline_read_source(pipeline);
	}
	result = scd2_pipeline_end(pipeline);
	if (load.spec.dry_run && pipeline->has_writes && !is_last)
		refuse_dry_run(call);
	if (is_last)
		result.blank_rows += stack->blank_rows;
	scd2_end_call(&load, &result);
	error_context_stack = context.previous;

	scd2_return_counts(fcinfo, &load);
	hand_on(call, &load);
	scd2_disconnect();
}

static void
require_export_column(const LoadCall *call)
{
	const History *history = call->history;

	if (history->export == NO_COLUMN || !scd2_provides(call->target, history->export))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("source \"%s\" lacks column \"%s\", the export_column of history \"%s\"",
					   call->target->source->name, history->settings.export_column,
					   history->name),
				errhint(
					"Give the source that column in a view, or clear the setting export_column."),
				scd2_errcolumn(history, history->settings.export_column));
}

static void
note_no_export(const LoadCall *call, const Stack *stack)
{
	ereport(NOTICE,
			errmsg("source \"%s\" has no export to load into history \"%s\"",
				   call->target->source->name, call->history->name),
			stack->is_empty
				? 0
				: errdetail("Those before the previous merge, at %s, are skipped.",
							scd2_instant_text(stack->since)),
			stack->is_empty
				? 0
				: errhint(
					  "To load older exports, first undo the later ones with scd2_rewind."));
}

/*
 * Loads each export from the previous merge's instant on, and returns a row for each.  It
 * takes the place of scd2_run_call, scd2_end_call and scd2_return_counts.
 */
void
scd2_merge_exports(FunctionCallInfo fcinfo, LoadCall *call, TimestampTz previous)
{
	Progress progress = scd2_progress_begin(call->history, call->spec.start);
	Stack *stack;
	ListCell *cell;

	require_export_column(call);
	stack = scd2_stack_begin(call->target, &call->spec, previous, &progress);
	scd2_note_blank_rows(call->target->source->name, stack->blank_rows);
	scd2_check_source_rows(call->target, &call->spec, stack->is_empty ? 0 : 1);

	foreach(cell, stack->exports)
	{
		scd2_report_progress(&progress, psprintf("loading export %d of %d",
												 foreach_current_index(cell) + 1,
												 list_length(stack->exports)));
		load_export(fcinfo, call, stack, lfirst(cell));
	}
	if (stack->exports == NIL && stack->strays.rows > 0)
		load_export(fcinfo, call, stack, NULL);
	else if (stack->exports == NIL)
		note_no_export(call, stack);

	scd2_stack_end(stack);
	PopActiveSnapshot();
}
