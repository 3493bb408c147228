/*
 * rounds.c
 *	  Takes the sorted batch through the decider, entity by entity.
 *
 * A round has two passes.  The first decides each entity for which the probe
 * finds all that matters, and leaves the others to stored.c's query.  The second
 * decides those.  Only where triggers share a history can a further round be
 * needed, for the new entities that another writer stored first.
 */
#include "postgres.h"

#include "access/xact.h"

#include "load/load.h"

struct Round
{
	Load *load;
	Decider *decider;
	Entity entity;
};

/* Each partition costs the probe a lookup, which the query may be able to prune. */
static bool
should_probe(const Load *load)
{
	const Storage *storage = load->storage;

	return !load->history_is_empty && storage != NULL && storage->is_indexed &&
		   (load->by_transaction || IsolationUsesXactSnapshot() ||
			list_length(storage->heaps) == 1);
}

/* A unique index beyond our three may need other entities' rewrites to come first. */
static bool
can_write_early(const Load *load)
{
	return load->writes_early && load->storage->is_plain &&
		   (load->storage->unique_indexes <= 3 || load->history_is_empty);
}

/*
 * A lock costs a third of what closing the version does, which takes one anyway.  So
 * it is left to that where the open version is all that matters: whatever a load does
 * to such a past starts with closing or touching the version, bar the coincidence that
 * timeline.c rewrites it for.
 */
static Finding
look_up(Load *load, Probe *probe, const Row *key, Entity *entity)
{
	Finding finding = scd2_probe(probe, key, entity, !load->defers_locks, &entity->open);

	if (finding == FOUND_TOO_SOON)
		scd2_apply(load, ACTION_FOUND);
	else if (!load->defers_locks || finding == FOUND_NOTHING ||
			 (finding == FOUND_ALL &&
			  entity->open.recorded_at != GetCurrentTransactionStartTimestamp()))
		return finding;
	return scd2_probe(probe, key, entity, true, &entity->open);
}

/*
 * An entity with no past but its open version is written at once, while that page is at
 * hand.  Not so a new one that another writer may bring too, whose last version goes first.
 */
static void
decide_simple(Load *load, Decider *decider, Entity *entity)
{
	load->writes_at_once =
		can_write_early(load) && !(load->is_shared && entity->open.kind == ROW_NONE);
	scd2_stored_assume(load->stored, entity);
	scd2_decide(decider, entity);
	load->writes_at_once = false;
}

/* "only" has the numbers of the round's entities; NULL means all. */
static void
first_pass(Load *load, Decider *decider, Entity *entity, const Bitmapset *only)
{
	Probe *probe = should_probe(load) ? scd2_probe_begin(load) : NULL;
	Row *key;

	load->defers_locks = load->is_shared && only == NULL && can_write_early(load) &&
						 !scd2_versions_drift(load->history);
	while ((key = scd2_batch_next_entity(load->batch, entity)) != NULL)
	{
		Finding finding = load->history_is_empty ? FOUND_NOTHING : FOUND_PART;
		int64 emitted = load->emitted;

		if (only != NULL && !bms_is_member((int) entity->serial, only))
		{
			(void) scd2_batch_skip_entity(load->batch);
			continue;
		}

		entity->open.kind = ROW_NONE;
		if (probe != NULL)
			finding = look_up(load, probe, key, entity);
		if (finding == FOUND_NOTHING || finding == FOUND_ALL)
			decide_simple(load, decider, entity);
		else
		{
			scd2_stored_request(load->stored, key, entity, finding);
			(void) scd2_batch_skip_entity(load->batch);
		}

		/* A write that changes nothing holds its entity all the same. */
		if (load->defers_locks && finding == FOUND_ALL && load->emitted == emitted &&
			!scd2_probe_lock(probe))
			scd2_postpone_entity(load, key);
	}
	if (probe != NULL)
		scd2_probe_end(probe);
}

static void
second_pass(Load *load, Decider *decider, Entity *entity)
{
	Finding finding;
	int64 serial;

	/* To see what the writers that the probe waited for have committed. */
	if (load->is_shared)
		scd2_renew_snapshot();
	scd2_stored_open(load->stored);
	scd2_batch_rewind(load->batch);

	while ((serial = scd2_stored_next_request(load->stored, &finding)) != 0)
	{
		scd2_batch_seek(load->batch, entity, serial);
		scd2_stored_fetch(load->stored, entity);
		entity->owns_open = finding == FOUND_OWN;

		/* It has come into being since the probe, and so is not locked. */
		if (finding == FOUND_LEFTOVERS && entity->open.kind != ROW_NONE)
		{
			scd2_lose_entity(load, serial);
			(void) scd2_batch_skip_entity(load->batch);
		}
		else
			scd2_decide(decider, entity);
	}
}

Round *
scd2_round_begin(Load *load)
{
	Round *round = palloc(sizeof(Round));

	round->load = load;
	round->decider = scd2_decider(load);
	scd2_row_init(&load->format, &round->entity.open);
	load->stored = scd2_stored_begin(load);
	return round;
}

/* For a row that is known to be its entity's only one, in an empty history. */
void
scd2_decide_alone(Round *round, const Row *row)
{
	Load *load = round->load;

	scd2_batch_hold(load->batch, row);
	(void) scd2_batch_next_entity(load->batch, &round->entity);
	decide_simple(load, round->decider, &round->entity);
}

static void
run_round(Load *load, const Bitmapset *only)
{
	Round *round = scd2_round_begin(load);

	first_pass(load, round->decider, &round->entity, only);
	if (scd2_stored_has_requests(load->stored))
		second_pass(load, round->decider, &round->entity);
	scd2_stored_end(load->stored);
}

void
scd2_decide_load(Load *load)
{
	if (load->batch == NULL)
		return;
	scd2_batch_sort(load->batch);
	run_round(load, NULL);
	load->removed += scd2_action_count(load, ACTION_REMOVE);
	if (!load->is_shared)
		scd2_batch_end(load->batch);
}

void
scd2_lose_entity(Load *load, int64 serial)
{
	MemoryContext caller = MemoryContextSwitchTo(load->context);

	load->lost = bms_add_member(load->lost, (int) serial);
	MemoryContextSwitchTo(caller);
}

/* The entity in hand has changed since the probe.  It is locked now, to keep the order of
 * locks. */
void
scd2_postpone_entity(Load *load, const Row *key)
{
	(void) scd2_await_entity(load, key);
	scd2_lose_entity(load, load->entity);
	load->writes_at_once = false;
}

/* A round that wins nothing has met some other index, which a plain insert will name. */
void
scd2_retry_lost_entities(Load *load)
{
	Bitmapset *retried = NULL;

	while (load->lost != NULL)
	{
		load->insists = bms_equal(load->lost, retried);
		retried = load->lost;
		load->lost = NULL;
		scd2_renew_snapshot();
		scd2_batch_rewind(load->batch);
		run_round(load, retried);
		scd2_apply(load, ACTION_REMEMBER);
	}
	scd2_batch_end(load->batch);
}
