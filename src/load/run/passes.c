/*
 * passes.c
 *	  Takes the sorted batch through the decider, entity by entity.
 *
 * The first pass decides each entity for which the probe finds all that matters, and
 * lists the others for one query.  The second pass decides those.  Where triggers share a
 * history, both are repeated for the new entities that another writer stored first.
 */
#include "postgres.h"

#include "access/xact.h"

#include "load/run/run.h"

/* What the first pass hands to the second.  The sets have numbers of entities. */
typedef struct SecondPass
{
	PastFetcher *fetcher; /* NULL until an entity needs it */
	Bitmapset *own;		  /* the probe found PAST_OWN_VERSION */
	Bitmapset *unlocked;  /* it found no version to lock, in a shared history */
} SecondPass;

static void
refuse_null(Pipeline *pipeline, const Row *row)
{
	int c = scd2_row_forbidden_null(&pipeline->target->format, row);

	scd2_refuse_invalid(pipeline->rejects, row, NULL,
						scd2_null_problem(pipeline->target, row, c));
}

/* The decider's ActionSink.  Every action ends here, so a dry run counts as a load does. */
void
scd2_take_action(void *arg, const Action *action)
{
	Pipeline *pipeline = arg;
	LoadResult *result = &pipeline->tally->result;

	switch (action->kind)
	{
		case ACTION_COUNT_ROW:
			scd2_count_row(pipeline->tally, action->row, action->outcome);
			return;
		case ACTION_COUNT_ABSENCE:
			result->counts[OUTCOME_DELETED]++;
			result->absent_entities++;
			return;
		case ACTION_COUNT_DISPLACED:
			result->displaced_versions++;
			return;
		case ACTION_COUNT_PURGED:
			result->purged_events++;
			return;
		case ACTION_LACK_VERSIONS:
		case ACTION_LACK_EVENTS:
			scd2_refuse_repair(pipeline, action);
			return;
		case ACTION_COUNT_CORRECTED:
			result->corrected_versions++;
			return;
		case ACTION_KEEP:
			return;
		case ACTION_REFUSE_CORRECTION:
			scd2_refuse_correction(pipeline->target->history, action);
			return;
		case ACTION_REFUSE_LATE:
			scd2_refuse_late(pipeline->rejects, action->row,
							 pipeline->entity.newest_event);
			return;
		case ACTION_REFUSE_NULL:
			refuse_null(pipeline, action->row);
			return;
		case ACTION_SUPERSEDE:
			scd2_supersede_rejects(pipeline->rejects, action->row);
			return;
		case ACTION_REMOVE:
			result->removed_versions++;
			break;
		case ACTION_SET_END:
		case ACTION_REWRITE:
			result->reopened_versions +=
				action->row->until == DT_NOEND && action->old->until != DT_NOEND;
			break;
		case ACTION_INSERT:
			result->inserted_versions++;
			break;
		case ACTION_REMEMBER:
		case ACTION_FORGET:
			break;
	}
	pipeline->has_writes = true;
	if (!pipeline->spec->dry_run)
		scd2_write(pipeline->writer, action);
}

static void
enter_entity(Pipeline *pipeline, bool may_write_at_once)
{
	Entity *entity = &pipeline->entity;

	pipeline->tally->result.live_entities += entity->open.kind == ROW_VERSION;
	if (pipeline->target->lists != NULL)
		scd2_find_listing(pipeline->target, pipeline->spec, &entity->open,
						  &entity->listing);
	scd2_writer_enter(pipeline->writer, entity, may_write_at_once);
}

static void
decide(Pipeline *pipeline, RowStream rows, RowStream past, bool may_write_at_once)
{
	enter_entity(pipeline, may_write_at_once);
	scd2_decide(pipeline->decider, &pipeline->entity, rows, past);
	scd2_writer_leave(pipeline->writer);
}

/* For an entity whose whole past is its Entity.open. */
static void
decide_from_open(Pipeline *pipeline, RowStream rows, bool may_write_at_once)
{
	SingleRow past = {&pipeline->target->format, &pipeline->entity.open};

	scd2_summarize_open_version(&pipeline->entity);
	decide(pipeline, rows, scd2_single_row(&past), may_write_at_once);
}

/* A RowSink for a presorted first load, in which each row is a new entity's only one. */
void
scd2_decide_only_row(void *arg, Row *row)
{
	Pipeline *pipeline = arg;
	SingleRow rows = {&pipeline->target->format, row};

	pipeline->entity.number++;
	pipeline->entity.since = row->at;
	decide_from_open(pipeline, scd2_single_row(&rows), true);
}

/*
 * The batch's rows of the entity in hand.  If it has any, a row that the filter skipped
 * joins them, because that row may outrank or contradict them.
 */
static RowStream
rows_of_entity(Pipeline *pipeline, const Entity *entity)
{
	const Row *skipped;

	if (pipeline->scan != NULL && scd2_batch_has_rows(pipeline->batch) &&
		(skipped = scd2_scan_recall(pipeline->scan, &entity->open)) != NULL)
		scd2_batch_add_to_entity(pipeline->batch, skipped);
	return scd2_batch_rows(pipeline->batch);
}

/* The writer goes by the stored entity, and all else by the uncorrected one. */
static void
decide_with_overlay(Pipeline *pipeline, RowStream past, bool may_write_at_once)
{
	const LoadTarget *target = pipeline->target;
	Entity *entity = &pipeline->entity;
	const Entity *uncorrected;

	if (pipeline->overlay == NULL)
		pipeline->overlay =
			scd2_overlay_begin(&target->format, pipeline->spec, target->missing,
							   scd2_missing_defaults(target, pipeline->spec),
							   (ActionSink){scd2_take_action, pipeline});
	enter_entity(pipeline, may_write_at_once);
	uncorrected = scd2_overlay_enter(pipeline->overlay, entity, past);
	entity->newest_event = uncorrected->newest_event;
	scd2_overlay_decide(pipeline->overlay, rows_of_entity(pipeline, uncorrected));
	scd2_writer_leave(pipeline->writer);
}

/*
 * A correction without a start needs the query in any case.  The probe is then used only
 * for what it alone can do: to lock, and to detect races.
 */
static bool
should_probe(const LoadTarget *target, const LoadSpec *spec)
{
	const Storage *storage = target->storage;
	bool needs_whole_past =
		spec->kind == LOAD_CORRECT && spec->corrections.since == MIN_TIMESTAMP;

	return !target->is_empty && storage != NULL && storage->is_indexed &&
		   (spec->replaces == REPLACE_OWN || IsolationUsesXactSnapshot() ||
			!needs_whole_past);
}

/* "probe" may be NULL. */
static PastKind
look_up(Pipeline *pipeline, Probe *probe, const Row *key)
{
	Entity *entity = &pipeline->entity;
	PastKind past;

	entity->open.kind = ROW_NONE;
	entity->owns_open = false;
	if (probe == NULL)
		return pipeline->target->is_empty ? PAST_NONE : PAST_NEEDS_QUERY;

	past = scd2_probe(probe, pipeline->spec, key, entity,
					  !scd2_writer_has_new_entities(pipeline->writer));
	if (past != PAST_MUST_WAIT)
		return past;
	scd2_writer_flush(pipeline->writer, WRITE_INSERT_IF_NEW);
	return scd2_probe(probe, pipeline->spec, key, entity, true);
}

static void
leave_for_second_pass(Pipeline *pipeline, SecondPass *second, const Row *key,
					  PastKind past)
{
	int number = (int) pipeline->entity.number;

	if (second->fetcher == NULL)
		second->fetcher = scd2_fetcher_begin(pipeline->target, pipeline->spec);
	scd2_fetcher_request(second->fetcher, key, &pipeline->entity);
	if (past == PAST_OWN_VERSION)
		second->own = bms_add_member(second->own, number);
	else if (past == PAST_ORPHAN_EVENTS && pipeline->target->is_shared)
		second->unlocked = bms_add_member(second->unlocked, number);
	scd2_batch_skip_entity(pipeline->batch);
}

/*
 * The scan has dropped such an entity's rows.  That makes it neither absent nor gone
 * from a window.
 */
static bool
is_skipped(Pipeline *pipeline, const Row *key)
{
	const LoadSpec *spec = pipeline->spec;

	if (pipeline->target->lists == NULL ||
		(!IS_MERGE(spec->kind) && spec->kind != LOAD_WINDOW))
		return false;
	scd2_find_listing(pipeline->target, spec, key, &pipeline->entity.listing);
	return pipeline->entity.listing.is_skipped;
}

static void
first_pass(Pipeline *pipeline, SecondPass *second, const Bitmapset *only,
		   bool may_write_at_once)
{
	Probe *probe = should_probe(pipeline->target, pipeline->spec)
					   ? scd2_probe_begin(pipeline->target)
					   : NULL;
	Locator *locator =
		probe != NULL ? scd2_locator_begin(pipeline->target, pipeline->batch) : NULL;
	Row *key;

	while ((key = scd2_batch_next_entity(pipeline->batch, &pipeline->entity)) != NULL)
	{
		PastKind past;

		if ((only != NULL && !bms_is_member((int) pipeline->entity.number, only)) ||
			is_skipped(pipeline, key))
		{
			scd2_batch_skip_entity(pipeline->batch);
			continue;
		}
		if (locator != NULL)
			scd2_probe_at(probe, scd2_locate(locator, pipeline->entity.number));
		past = look_up(pipeline, probe, key);
		if (past == PAST_NEEDS_QUERY || past == PAST_OWN_VERSION ||
			past == PAST_ORPHAN_EVENTS)
			leave_for_second_pass(pipeline, second, key, past);
		else if (pipeline->spec->kind == LOAD_CORRECT)
			decide_with_overlay(pipeline,
								scd2_single_row(&(SingleRow){&pipeline->target->format,
															 &pipeline->entity.open}),
								may_write_at_once);
		else if (past != PAST_RECENT)
			decide_from_open(pipeline, rows_of_entity(pipeline, &pipeline->entity),
							 may_write_at_once);
		else
			decide(pipeline, rows_of_entity(pipeline, &pipeline->entity),
				   scd2_recent_past(probe), may_write_at_once);
	}
	if (locator != NULL)
		scd2_locator_end(locator);
	if (probe != NULL)
		scd2_probe_end(probe);
}

/* Returns the entities that it has left undecided. */
static Bitmapset *
second_pass(Pipeline *pipeline, const SecondPass *second)
{
	Entity *entity = &pipeline->entity;
	Bitmapset *undecided = NULL;
	int64 number;

	/* This shows what the writers that the probe waited for have committed. */
	if (pipeline->target->is_shared)
		scd2_renew_snapshot();
	scd2_fetcher_open(second->fetcher);
	scd2_batch_rewind(pipeline->batch);

	while ((number = scd2_fetcher_next_entity(second->fetcher)) != 0)
	{
		RowStream past;

		scd2_batch_seek(pipeline->batch, entity, number);
		past = scd2_fetch_past(second->fetcher, entity);
		entity->owns_open =
			second->own != NULL && bms_is_member((int) number, second->own);

		/* Another writer has made a version since the probe, and that is not locked. */
		if (second->unlocked != NULL && bms_is_member((int) number, second->unlocked) &&
			entity->open.kind != ROW_NONE)
		{
			undecided = bms_add_member(undecided, (int) number);
			scd2_batch_skip_entity(pipeline->batch);
		}
		else if (entity->has_corrections || pipeline->spec->kind == LOAD_CORRECT)
			decide_with_overlay(pipeline, past, false);
		else
			decide(pipeline, rows_of_entity(pipeline, entity), past, false);
	}
	scd2_fetcher_end(second->fetcher);
	return undecided;
}

/*
 * Decides the entities of a sorted batch: those whose numbers are in "only", or all for
 * NULL.  Returns those that must be tried again, which only a shared history can have.
 */
Bitmapset *
scd2_decide_batch(Pipeline *pipeline, const Bitmapset *only, bool may_write_at_once)
{
	SecondPass second = {0};

	first_pass(pipeline, &second, only, may_write_at_once);
	return second.fetcher != NULL ? second_pass(pipeline, &second) : NULL;
}
