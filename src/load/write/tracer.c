/*
 * tracer.c
 *	  Tells an audited history's trail what the writer does to its versions.
 *
 * Closing an open version and adding its successor is nearly all that loads do, and needs
 * only the two ids.  Before any other change, the version's row is read and kept.
 */
#include "postgres.h"

#include "load/write/write.h"

struct Tracer
{
	const LoadTarget *target;
	const LoadSpec *spec;
	TrailWriter *trail;
	int64 closed;				   /* awaits its successor; or NO_VERSION_ID */
	bool needs_rows[WRITE_INSERT]; /* by kind: its queue has a write that needs one kept */
	Row row;
};

/* Returns NULL unless the history is audited.  What a purge removes is not kept. */
Tracer *
scd2_tracer_begin(const LoadTarget *target, const LoadSpec *spec)
{
	Tracer *tracer;

	if (target->trail == NULL || IS_PURGE(spec->kind))
		return NULL;
	tracer = palloc(sizeof(Tracer));
	*tracer =
		(Tracer){target, spec,
				 scd2_trail_begin(target->trail, spec->run_id,
								  spec->reason != NULL ? spec->reason
													   : scd2_load_names[spec->kind]),
				 NO_VERSION_ID};
	scd2_row_init(&target->format, &tracer->row);
	return tracer;
}

/*
 * Looks at a write before it is carried out or queued.  An insert gets the id of the
 * version that it closes as its Row.arrival.  Returns whether the write must be queued.
 */
bool
scd2_tracer_prepare(Tracer *tracer, WriteKind kind, const Row *old, Row *row)
{
	if (kind >= WRITE_DELETE_EVENT)
		return false;
	if (INSERTS(kind))
	{
		row->arrival = tracer->closed;
		tracer->closed = NO_VERSION_ID;
		return false;
	}
	if (SETS_END(kind) && !tracer->target->storage->ends_change_more &&
		(old->until == DT_NOEND || old->until == row->until))
	{
		Assert(old->id != NO_VERSION_ID);
		if (old->until != row->until)
			tracer->closed = old->id;
		return false;
	}
	tracer->needs_rows[kind] = true;
	return true;
}

/* Ends an entity's writes.  Its versions tile time, so a closed one has had a successor. */
void
scd2_tracer_leave(const Tracer *tracer)
{
	if (tracer->closed != NO_VERSION_ID)
		elog(ERROR, "version " INT64_FORMAT " was closed without a successor",
			 tracer->closed);
}

/* Keeps the rows that a queue's writes are about to replace. */
void
scd2_trace_queue(Tracer *tracer, WriteKind kind, Spool *queue)
{
	const LoadTarget *target = tracer->target;
	TupleJoin join;

	if (kind >= WRITE_INSERT || !tracer->needs_rows[kind])
		return;
	tracer->needs_rows[kind] = false;
	join = scd2_tuple_join(target, tracer->spec, kind, queue);

	/* The condition leaves out the ends that scd2_tracer_prepare has let through. */
	scd2_spool_register(queue, "scd2_rows");
	scd2_trace_former_rows(tracer->trail,
						   kind == WRITE_REMOVE ? TRACE_REMOVED
						   : SETS_END(kind)		? TRACE_END
												: TRACE_REWRITTEN,
						   psprintf("scd2_rows r, %s h WHERE %s%s", target->history->sql,
									join.condition,
									SETS_END(kind) && !target->storage->ends_change_more
										? " AND h._available_until <> coalesce(r._scd2_until, 'infinity')"
										: ""),
						   join.plans);
}

/* Notes an insert that has been carried out.  The row has got its id. */
void
scd2_trace_insert(Tracer *tracer, const Row *row)
{
	scd2_trace_addition(tracer->trail, row->id,
						row->arrival != NO_VERSION_ID ? &row->arrival : NULL);
}

/*
 * Notes the next id that a statement has inserted from a queue.  It inserts in the
 * queue's order, and skips only new entities, which close nothing.
 */
void
scd2_trace_returned(Tracer *tracer, WriteKind kind, Spool *queue, int64 id)
{
	Row *row = &tracer->row;

	if (kind == WRITE_INSERT_IF_NEW || !scd2_spool_get(queue, row))
		row->arrival = NO_VERSION_ID;
	row->id = id;
	scd2_trace_insert(tracer, row);
}

/* Stores the load's traces.  Call it after the last write. */
void
scd2_tracer_end(Tracer *tracer)
{
	(void) scd2_trail_end(tracer->trail);
}
