/*
 * pipeline.c
 *	  Connects the stages of a load, and runs them in order.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "load/run/run.h"

/* Sets up a load's stages, with an empty batch.  Both arguments must outlast them. */
Pipeline *
scd2_pipeline_begin(const LoadTarget *target, const LoadSpec *spec)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));

	pipeline->target = target;
	pipeline->spec = spec;
	pipeline->tally = scd2_tally_begin(target, spec);
	pipeline->rejects = scd2_rejects_begin(target, spec, pipeline->tally);
	pipeline->batch = scd2_batch_begin(target, spec, pipeline->tally, pipeline->rejects);
	pipeline->decider = scd2_decider_begin(&target->format, spec, target->missing,
										   scd2_missing_defaults(target, spec),
										   (ActionSink){scd2_take_action, pipeline});
	pipeline->writer = scd2_writer_begin(target, spec, &pipeline->tally->progress);
	scd2_row_init(&target->format, &pipeline->entity.open);
	scd2_listing_init(target, &pipeline->entity.listing);
	return pipeline;
}

static SourceScan *
begin_scan(Pipeline *pipeline, RowSink sink)
{
	pipeline->scan = scd2_scan_begin(pipeline->target, pipeline->spec, pipeline->tally,
									 pipeline->rejects, sink);
	return pipeline->scan;
}

/* Starts a scan into the batch, for a caller that has the source's tuples at hand. */
SourceScan *
scd2_pipeline_scan(Pipeline *pipeline)
{
	return begin_scan(pipeline, scd2_batch_sink(pipeline->batch));
}

/*
 * Reads the whole source under the active snapshot.  Its rows go into the batch, except
 * in a presorted first load, where each is decided and written as it comes.
 */
void
scd2_pipeline_read_source(Pipeline *pipeline)
{
	int64 presorted =
		scd2_count_presorted_rows(pipeline->target, pipeline->spec, pipeline->tally);

	if (presorted == 0)
		scd2_scan_source(scd2_pipeline_scan(pipeline));
	else
	{
		int level = NewGUCNestLevel();

		/* Nothing can be written during a parallel query. */
		scd2_set_local("max_parallel_workers_per_gather", "0");
		scd2_writer_expect(pipeline->writer, presorted);
		scd2_scan_source(begin_scan(pipeline, (RowSink){scd2_decide_only_row, pipeline}));
		scd2_unpin(level);
	}
	scd2_check_source_rows(pipeline->target, pipeline->spec,
						   pipeline->tally->progress.rows_read);
}

/* False if max_deleted may yet refuse the load, which should then leave no dead rows. */
static bool
may_write_at_once(const Pipeline *pipeline)
{
	int64 absent;
	int64 live;

	if (!IS_MERGE(pipeline->spec->kind))
		return false;
	absent = scd2_most_absences(pipeline->scan, &live);
	return !scd2_exceeds_max_deleted(pipeline->spec, absent, live);
}

/* Flushes the writer, and decides again each entity that another writer brought first. */
static void
write_and_retry(Pipeline *pipeline, Bitmapset *undecided)
{
	Bitmapset *previous = NULL;

	for (;;)
	{
		Bitmapset *again;

		scd2_writer_flush(pipeline->writer, WRITE_STORE_EVENT);
		again = bms_join(undecided, scd2_writer_take_conflicts(pipeline->writer));
		if (again == NULL)
			return;

		/*
		 * If the last retry made no progress, the conflict is with another unique index.
		 * Use a plain INSERT, whose error names it.
		 */
		if (bms_equal(again, previous))
			scd2_writer_raise_conflicts(pipeline->writer);
		previous = again;

		scd2_renew_snapshot();
		scd2_batch_rewind(pipeline->batch);
		undecided = scd2_decide_batch(pipeline, again, true);
	}
}

/*
 * Decides the batch, checks the outcome, and unless it is a dry run writes it.  This may
 * replace the active snapshot by a newer one.
 */
LoadResult
scd2_pipeline_end(Pipeline *pipeline)
{
	Tally *tally = pipeline->tally;
	bool may_retry = pipeline->target->is_shared;
	Bitmapset *undecided;

	scd2_writer_expect(pipeline->writer, tally->progress.rows_read);
	scd2_batch_sort(pipeline->batch);
	undecided = scd2_decide_batch(pipeline, NULL, may_write_at_once(pipeline));
	if (pipeline->scan != NULL)
		scd2_scan_end(pipeline->scan);
	scd2_check_absences(pipeline->target, pipeline->spec, &tally->result);
	scd2_check_removals(pipeline->target, pipeline->spec, &tally->result);

	/* The sort's memory is freed before the writes if it can be, since they may need it. */
	if (!may_retry)
		scd2_batch_end(pipeline->batch);
	write_and_retry(pipeline, undecided);
	if (may_retry)
		scd2_batch_end(pipeline->batch);

	if (pipeline->overlay != NULL)
		scd2_overlay_end(pipeline->overlay);
	scd2_writer_end(pipeline->writer);
	scd2_rejects_end(pipeline->rejects);
	scd2_report_progress(&tally->progress, "finishing");
	tally->result.last_id = scd2_writer_last_id(pipeline->writer);
	return scd2_tally_result(tally);
}

/* Runs a merge or a repair on a history whose rows are on this node. */
LoadResult
scd2_run_load(const LoadTarget *target, const LoadSpec *spec)
{
	Pipeline *pipeline = scd2_pipeline_begin(target, spec);

	switch (spec->kind)
	{
		case LOAD_MERGE:
			scd2_pipeline_read_source(pipeline);
			break;
		case LOAD_WINDOW:
			scd2_pipeline_read_source(pipeline);
			scd2_feed_window(pipeline);
			break;
		case LOAD_REWIND:
			scd2_feed_window(pipeline);
			break;
		case LOAD_PURGE:
		case LOAD_PURGE_EVENTS:
			scd2_feed_purge(pipeline);
			break;
		case LOAD_CORRECT:
			scd2_feed_corrections(pipeline);
			break;
		case LOAD_REPLAY:
			scd2_feed_rejects(pipeline);
			break;
		case LOAD_DISCARD:
			scd2_count_rows(pipeline->tally, OUTCOME_REJECTED,
							(int64) scd2_clear_companion(target->history,
														 COMPANION_REJECTS, "true"));
			break;
		case LOAD_ERASE:
			pipeline->tally->result.removed_versions = scd2_erase_entities(target, spec);
			break;
		case LOAD_REDACT:
			pipeline->tally->result.affected = scd2_redact_entities(target, spec);
			break;
		case LOAD_SUPPRESS:
		case LOAD_UNSUPPRESS:
			pipeline->tally->result.affected = scd2_list_suppressions(target, spec);
			break;
		case LOAD_ATTACH:
		case LOAD_TRIGGER:
		case LOAD_IMPORT:
			elog(ERROR, "a load of kind \"%s\" must feed its own pipeline",
				 scd2_load_names[spec->kind]);
	}
	return scd2_pipeline_end(pipeline);
}
