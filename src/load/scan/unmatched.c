/*
 * unmatched.c
 *	  Runs the filter without a load, for a caller that compares rows by its own rules.
 *
 * Rows are passed on as the source gave them, valid or not.  So a row that has to wait
 * for a spilled filter is kept as a tuple, where a load would keep its parsed values.
 */
#include "postgres.h"

#include "load/scan/scan.h"

typedef struct Search
{
	Tally *tally;
	Filter *filter;
	Sieve *sieve;
	RowCallback callback;
	void *arg;
	Tuplestorestate *waiting; /* pending rows that have no TID */
} Search;

static void
hold_stored_tuple(void *arg, const HashedTuple *row)
{
	Search *search = arg;
	TupleTableSlot *slot = scd2_filter_hold(search->filter, row);

	scd2_tick(&search->tally->progress, "reading the source");
	if (slot != NULL)
		search->callback(slot, search->arg);
}

/* Takes a tuple that no sieve has kept. */
static void
take_tuple(TupleTableSlot *slot, void *arg)
{
	Search *search = arg;
	Fingerprint fingerprint;

	scd2_tick(&search->tally->progress, "reading the source");
	if (search->sieve->repeats->has_spilled &&
		scd2_sieve_fingerprint(search->sieve, slot, &fingerprint) &&
		scd2_filter_hold_numbered(search->filter, fingerprint,
								  tuplestore_tuple_count(search->waiting)))
		tuplestore_puttupleslot(search->waiting, slot);
	else
		search->callback(slot, search->arg);
}

static void
sift_tuple(TupleTableSlot *slot, void *arg)
{
	Search *search = arg;

	scd2_filter_count_row(search->filter);
	if (scd2_sieve_keeps(search->sieve, slot))
		scd2_tick(&search->tally->progress, "reading the source");
	else
		take_tuple(slot, search);
}

static void
take_back_pending(Search *search, PendingRows *pending)
{
	TupleTableSlot *slot;

	while ((slot = scd2_next_pending_tuple(pending)) != NULL)
	{
		scd2_tick(&search->tally->progress, "sorting out the unchanged rows");
		search->callback(slot, search->arg);
	}

	slot = MakeSingleTupleTableSlot(search->sieve->target->source->shape,
									&TTSOpsMinimalTuple);
	for (int64 number = 0; tuplestore_gettupleslot(search->waiting, true, false, slot);
		 number++)
	{
		scd2_tick(&search->tally->progress, "sorting out the unchanged rows");
		if (scd2_numbered_is_matched(pending, number))
			continue;
		slot_getallattrs(slot);
		search->callback(slot, search->arg);
	}
	ExecDropSingleTupleTableSlot(slot);
}

/*
 * Pairs source rows with live open versions that they repeat, each at most once, and
 * passes the other rows to the callback.  For a complete load it then puts the keys of
 * the other live open versions into the sink.  It may miss pairs, and unless "may_pair"
 * it seeks none.  The target has no watermark column.  The callback must free what it
 * allocates.
 */
void
scd2_find_unmatched(const LoadTarget *target, const LoadSpec *spec, bool may_pair,
					RowCallback callback, void *arg, RowSink keys)
{
	Search search = {scd2_tally_begin(target, spec), .callback = callback, .arg = arg};
	bool can_sift = may_pair && scd2_can_sift(target, spec, NULL);
	GatedQuery *query =
		can_sift ? scd2_plan_for_workers(target, spec, scd2_source_query(target, NULL))
				 : NULL;
	PendingRows *pending;

	search.filter = scd2_filter_begin(target, spec, search.tally,
									  query != NULL ? scd2_gated_rows(query) : 0);
	search.waiting = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	if (!can_sift)
		scd2_read_source(target, NULL, callback, arg);
	else
	{
		search.sieve = scd2_sieve_begin(target, spec, scd2_filter_repeats(search.filter),
										(HashedSink){hold_stored_tuple, &search});
		if (query == NULL || search.sieve->repeats->join == NULL ||
			!scd2_sift_in_workers(query, spec, search.sieve, take_tuple, &search))
			scd2_read_source(target, NULL, sift_tuple, &search);
	}

	if (search.filter != NULL)
	{
		if ((pending = scd2_filter_finish(search.filter)) != NULL && can_sift)
			take_back_pending(&search, pending);
		if (spec->absence == ABSENCE_COMPLETE)
			scd2_filter_list_unmatched(search.filter, target->history->key, keys);
	}
	tuplestore_end(search.waiting);
}
