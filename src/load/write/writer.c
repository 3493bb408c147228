/*
 * writer.c
 *	  Turns the decider's actions into writes, and queues those or carries them out at once.
 *
 * An entity whose open version is all of its past may be written at once, while its page
 * is at hand.  Other writes wait in a queue for each kind, until scd2_writer_flush.
 *
 * Where triggers share the history, a new entity has no row to lock.  Its open version is
 * inserted before all else, and stands in for the lock.  If another writer was first, the
 * entity is conflicted: its other writes are dropped, and the caller decides it again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "load/write/write.h"

/* The unique indexes that scd2 itself makes on a history. */
#define OWN_UNIQUE_INDEXES 3

struct Writer
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Progress *progress;
	MemoryContext context;
	int64 expected_rows;
	int64 ids_given; /* under LoadSpec.id_step */
	Row row;

	Tracer *tracer;		  /* NULL unless the history is audited */
	DirectWriter *direct; /* NULL until it is needed */
	Spool queues[WRITE_KINDS];
	Bitmapset *conflicted; /* numbers of entities */
	bool raises_conflicts; /* new entities get WRITE_INSERT, whatever may be in the way */

	/* For the entity in hand. */
	const Entity *entity;
	bool writes_at_once;
	bool has_written;
	bool has_written_open; /* its stored open version */
};

/* Starts a writer.  In a dry run it may be given entities, but no actions. */
Writer *
scd2_writer_begin(const LoadTarget *target, const LoadSpec *spec, Progress *progress)
{
	Writer *writer = palloc(sizeof(Writer));

	*writer = (Writer){target, spec, progress, CurrentMemoryContext};
	writer->tracer = scd2_tracer_begin(target, spec);
	scd2_row_init(&target->format, &writer->row);
	for (WriteKind kind = 0; kind < WRITE_KINDS; kind++)
		scd2_spool_init(&writer->queues[kind], &target->format);
	return writer;
}

/* Says about how many versions are to come, before the first.  It affects speed only. */
void
scd2_writer_expect(Writer *writer, int64 rows)
{
	writer->expected_rows = rows;
}

static bool
is_direct(const Writer *writer, WriteKind kind)
{
	const Storage *storage = writer->target->storage;

	return storage->is_plain &&
		   (OidIsValid(storage->sequence) || writer->spec->id_step != 0) &&
		   (INSERTS(kind) || SETS_END(kind));
}

static bool
write_directly(Writer *writer, WriteKind kind, Row *row)
{
	if (writer->direct == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->context);

		writer->direct = scd2_direct_begin(writer->target, writer->expected_rows);
		MemoryContextSwitchTo(caller);
	}
	if (!scd2_direct_write(writer->direct, kind, row))
		return false;
	if (writer->tracer != NULL && INSERTS(kind))
		scd2_trace_insert(writer->tracer, row);
	return true;
}

static void
require_written(const Writer *writer, bool is_written)
{
	const History *history = writer->target->history;

	if (!is_written)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not write every version of history \"%s\"", history->name),
				errdetail(
					"Its rows were changed directly during the load, or a trigger or rule on it skipped some."),
				errhint("Retry the load."), scd2_errcolumn(history, NULL));
}

/*
 * Starts an entity's actions.  "may_write_at_once" says that no other entity's writes
 * need come first, that nothing is still reading the history, and that no check will
 * refuse the load.
 */
void
scd2_writer_enter(Writer *writer, const Entity *entity, bool may_write_at_once)
{
	const LoadTarget *target = writer->target;

	writer->entity = entity;
	writer->has_written = writer->has_written_open = false;

	/*
	 * A unique index of the user's may need other entities' rewrites to come first.  And
	 * a new entity that another writer may bring too must start with its open version.
	 */
	writer->writes_at_once =
		may_write_at_once && !writer->spec->dry_run &&
		(target->storage->unique_indexes <= OWN_UNIQUE_INDEXES || target->is_empty) &&
		!(target->is_shared && entity->open.kind == ROW_NONE);
}

static WriteKind
kind_of_write(const Writer *writer, const Action *action, const Row *row)
{
	bool may_conflict = writer->target->is_shared && !writer->raises_conflicts &&
						writer->entity->open.kind == ROW_NONE;
	bool ends_later = action->old != NULL && row->until > action->old->until;

	switch (action->kind)
	{
		case ACTION_INSERT:
			return may_conflict && row->until == DT_NOEND ? WRITE_INSERT_IF_NEW
														  : WRITE_INSERT;
		case ACTION_SET_END:
		case ACTION_REWRITE:
			if (action->kind == ACTION_REWRITE ||
				scd2_needs_new_recording(writer->spec, action->old, row))
				return ends_later ? WRITE_REWRITE_LATER_END : WRITE_REWRITE;
			return ends_later ? WRITE_SET_LATER_END : WRITE_SET_END;
		case ACTION_REMOVE:
			return WRITE_REMOVE;
		case ACTION_REMEMBER:
			return scd2_is_of_corrections(row) ? WRITE_STORE_CORRECTION
											   : WRITE_STORE_EVENT;
		case ACTION_FORGET:
			return scd2_is_of_corrections(row) ? WRITE_DELETE_CORRECTION
											   : WRITE_DELETE_EVENT;
		default:
			elog(ERROR, "action %d is not a write", (int) action->kind);
	}
}

/*
 * Does the events table keep this column of a row?  A delete row and an outranked
 * one keep all, since no version has their values.  A presence change keeps its key.
 */
static bool
is_remembered_column(const Column *column, RowKind kind)
{
	if (kind == ROW_LIVE)
		return scd2_event_keeps(column);
	return kind == ROW_DELETE || kind == ROW_OUTRANKED || column->use == COLUMN_KEY;
}

/* Queues a row, with only the values that its write needs. */
static void
enqueue(Writer *writer, WriteKind kind, Row *row)
{
	const History *history = writer->target->history;

	if (kind == WRITE_REMOVE || SETS_END(kind) || kind == WRITE_DELETE_EVENT ||
		kind == WRITE_DELETE_CORRECTION)
	{
		for (int c = 0; c < history->ncolumns; c++)
			row->nulls[c] |= history->columns[c].use != COLUMN_KEY;
	}
	else if (kind == WRITE_STORE_EVENT)
	{
		/*
		 * A partial event keeps what it has taken over, so that the next need not look
		 * further back.
		 */
		if (!history->is_partial)
			scd2_row_drop_unknown(&writer->target->format, row);
		for (int c = 0; c < history->ncolumns; c++)
			row->nulls[c] |= !is_remembered_column(&history->columns[c], row->kind);
	}
	row->entity = writer->target->is_shared ? writer->entity->number : 0;
	scd2_spool_put(&writer->queues[kind], row);
}

/* The greatest _version_id that has been given out under LoadSpec.id_step, or 0. */
int64
scd2_writer_last_id(const Writer *writer)
{
	return writer->ids_given == 0
			   ? 0
			   : writer->spec->first_id + (writer->ids_given - 1) * writer->spec->id_step;
}

/* Carries out or queues an action of the entity in hand, on a version or an event. */
void
scd2_write(Writer *writer, const Action *action)
{
	const Row *old = action->old;
	Row *row = &writer->row;
	WriteKind kind;

	scd2_row_borrow(&writer->target->format, row,
					action->row != NULL ? action->row : old);
	if (!scd2_is_of_corrections(row))
		row->recorded_at =
			scd2_recording_time(writer->target, writer->spec, writer->entity, action);
	row->table = old != NULL ? old->table : InvalidOid;
	if (old != NULL)
		row->tid = old->tid;
	kind = kind_of_write(writer, action, row);
	if (action->kind == ACTION_INSERT && row->id == NO_VERSION_ID &&
		writer->spec->id_step != 0)
	{
		writer->ids_given++;
		row->id = scd2_writer_last_id(writer);
	}

	writer->has_written = true;
	writer->has_written_open |=
		kind < WRITE_DELETE_EVENT && old != NULL && old->until == DT_NOEND;

	/* A later insert may need the place that a queued removal or rewrite will free. */
	if (kind == WRITE_REMOVE || REWRITES(kind))
		writer->writes_at_once = false;
	if (writer->tracer != NULL && scd2_tracer_prepare(writer->tracer, kind, old, row))
		writer->writes_at_once = false;
	if (writer->writes_at_once && is_direct(writer, kind))
		require_written(writer, write_directly(writer, kind, row));
	else
		enqueue(writer, kind, row);
}

/*
 * Ends an entity's actions.  A trigger that has changed anything of the entity also
 * updates its open version, if only to the same values.  It logs no run, so that is how a
 * writer with an older snapshot notices the change.
 */
void
scd2_writer_leave(Writer *writer)
{
	const Row *open = &writer->entity->open;

	if (writer->spec->kind == LOAD_TRIGGER && writer->has_written &&
		!writer->has_written_open && open->kind != ROW_NONE)
		scd2_write(writer, &(Action){ACTION_SET_END, .old = open});
	if (writer->tracer != NULL)
		scd2_tracer_leave(writer->tracer);
}

static bool
dequeue(Writer *writer, Spool *queue)
{
	scd2_tick(writer->progress, "writing");
	return scd2_spool_get(queue, &writer->row);
}

static void
note_conflict(Writer *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->context);

	writer->conflicted = bms_add_member(writer->conflicted, (int) writer->row.entity);
	MemoryContextSwitchTo(caller);
}

/* ON CONFLICT DO NOTHING does not say which rows it skipped, so each is looked up. */
static void
find_conflicts(Writer *writer, Spool *queue)
{
	Probe *probe = scd2_probe_begin(writer->target);

	while (dequeue(writer, queue))
	{
		if (!scd2_probe_holds(probe, &writer->row))
			note_conflict(writer);
	}
	scd2_probe_end(probe);
}

static void
drop_conflicted(Writer *writer, Spool *queue)
{
	Spool kept = {queue->format, queue->context};

	while (dequeue(writer, queue))
	{
		if (!bms_is_member((int) writer->row.entity, writer->conflicted))
			scd2_spool_put(&kept, &writer->row);
	}
	scd2_spool_end(queue);
	*queue = kept;
}

static void
write_queue(Writer *writer, WriteKind kind, Spool *queue)
{
	bool is_complete;

	if (writer->tracer != NULL)
		scd2_trace_queue(writer->tracer, kind, queue);
	if (is_direct(writer, kind))
	{
		while (dequeue(writer, queue))
		{
			bool is_written = write_directly(writer, kind, &writer->row);

			if (kind != WRITE_INSERT_IF_NEW)
				require_written(writer, is_written);
			else if (!is_written)
				note_conflict(writer);
		}
		return;
	}

	scd2_report_progress(writer->progress, "writing");
	is_complete = scd2_write_by_statement(writer->target, writer->spec, kind, queue,
										  writer->progress,
										  writer->tracer) == scd2_spool_count(queue);
	if (kind != WRITE_INSERT_IF_NEW)
		require_written(writer, is_complete);
	else if (!is_complete)
		find_conflicts(writer, queue);
}

/* Carries out the queued writes of the kinds up to "last". */
void
scd2_writer_flush(Writer *writer, WriteKind last)
{
	/* A trigger's load may flush for every other entity, so this must not leak. */
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(writer->context, "scd2 flush", ALLOCSET_DEFAULT_SIZES));

	for (WriteKind kind = 0; kind <= last; kind++)
	{
		Spool *queue = &writer->queues[kind];

		if (writer->conflicted != NULL && scd2_spool_count(queue) > 0)
			drop_conflicted(writer, queue);
		if (scd2_spool_count(queue) > 0)
			write_queue(writer, kind, queue);
		scd2_spool_end(queue);
	}
	CommandCounterIncrement();
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

/* Are there new entities in the queue, which are not locked until they are written? */
bool
scd2_writer_has_new_entities(const Writer *writer)
{
	return scd2_spool_count(&writer->queues[WRITE_INSERT_IF_NEW]) > 0;
}

/*
 * After a flush of all kinds: returns and clears the numbers of the entities that another
 * writer inserted first.  They are locked now.
 */
Bitmapset *
scd2_writer_take_conflicts(Writer *writer)
{
	Bitmapset *conflicted = writer->conflicted;

	writer->conflicted = NULL;
	return conflicted;
}

/* From now on a conflict on a new entity is an error, which names the index. */
void
scd2_writer_raise_conflicts(Writer *writer)
{
	writer->raises_conflicts = true;
}

/* Finishes the direct writes and the trail.  The queues must have been flushed. */
void
scd2_writer_end(Writer *writer)
{
	if (writer->direct != NULL)
		scd2_direct_end(writer->direct, writer->progress);
	if (writer->tracer != NULL)
		scd2_tracer_end(writer->tracer);
}
