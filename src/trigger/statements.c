/*
 * statements.c
 *	  What a transaction knows of its statements on staging tables.
 *
 * The rows of one statement must be judged together, as those of a merge are.  So
 * row triggers only collect them, between a statement trigger that opens the
 * statement and one that closes it.  A row that comes without those, as in logical
 * replication, is loaded at once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "trigger/trigger.h"

/* Without a staging table, it only says that a statement is open. */
typedef struct Pending
{
	Changes changes;
	SubTransactionId subtransaction;
	MemoryContext context; /* NULL until it has rows */
} Pending;

/* The newest statement that has reached a history from a staging table. */
typedef struct Progress
{
	Oid history;
	Oid staging;
	CommandId command;
} Progress;

/* Both are in TopTransactionContext. */
static List *all_pending = NIL;
static List *all_progress = NIL;

static void
discard(Pending *pending)
{
	if (pending->context != NULL)
		MemoryContextDelete(pending->context);
	pfree(pending);
}

static void
end_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		all_pending = all_progress = NIL;
		return;
	}
	foreach(cell, all_pending)
	{
		if (((Pending *) lfirst(cell))->context != NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg(
						"rows written to a staging table have not reached their history"),
					errdetail("One of its scd2 triggers is disabled or gone."),
					errhint("The history's owner can restore it with scd2_attach."));
	}
}

/* The subtransaction's resource owner closes the temporary files. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
				   void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && all_pending != NIL &&
		   ((Pending *) llast(all_pending))->subtransaction >= id)
	{
		discard(llast(all_pending));
		all_pending = list_delete_last(all_pending);
	}
}

/* Appends a zeroed element to one of the lists. */
static void *
extend(List **list, Size size)
{
	static bool is_registered = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (!is_registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		is_registered = true;
	}
	*list = lappend(*list, palloc0(size));
	MemoryContextSwitchTo(caller);
	return llast(*list);
}

static Pending *
find_pending(Oid history, Oid staging, CommandId command, bool create)
{
	Pending *pending;
	ListCell *cell;

	foreach(cell, all_pending)
	{
		pending = lfirst(cell);
		if (pending->changes.history == history && pending->changes.staging == staging &&
			pending->changes.command == command)
			return pending;
	}
	if (!create)
		return NULL;
	pending = extend(&all_pending, sizeof(Pending));
	pending->changes = (Changes){history, staging, command};
	pending->subtransaction = GetCurrentSubTransactionId();
	return pending;
}

/* By value, since an old tuple may lack columns that only its own table can fill in. */
static void
put_row(Tuplestorestate *rows, TupleTableSlot *row)
{
	if (row == NULL)
		return;
	slot_getallattrs(row);
	tuplestore_putvalues(rows, row->tts_tupleDescriptor, row->tts_values,
						 row->tts_isnull);
}

static void
add_rows(Changes *changes, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	if (changes->new_rows == NULL)
	{
		changes->old_rows = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		changes->new_rows = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	}
	changes->has_updates |= old_row != NULL && new_row != NULL;
	put_row(changes->old_rows, old_row);
	put_row(changes->new_rows, new_row);
}

static void
load_rows(Changes *changes)
{
	scd2_load_changes(changes);
	tuplestore_end(changes->old_rows);
	tuplestore_end(changes->new_rows);
}

void
scd2_open_statement(Oid history, CommandId command)
{
	(void) find_pending(history, InvalidOid, command, true);
}

/* "statement" has no rows.  Either slot may be NULL. */
void
scd2_collect_row(const Changes *statement, TupleTableSlot *old_row,
				 TupleTableSlot *new_row)
{
	MemoryContext caller;
	Pending *pending;

	if (find_pending(statement->history, InvalidOid, statement->command, false) == NULL)
	{
		Changes changes = *statement;

		add_rows(&changes, old_row, new_row);
		load_rows(&changes);
		return;
	}

	pending =
		find_pending(statement->history, statement->staging, statement->command, true);
	if (pending->context == NULL)
		pending->context = AllocSetContextCreate(TopTransactionContext, "scd2 statement",
												 ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(pending->context);
	add_rows(&pending->changes, old_row, new_row);
	MemoryContextSwitchTo(caller);
}

/*
 * Closes later statements too.  Those that a foreign key runs leave their AFTER
 * triggers to the outer one.
 */
void
scd2_close_statement(Oid history, CommandId command)
{
	for (int i = 0; i < list_length(all_pending);)
	{
		Pending *pending = list_nth(all_pending, i);

		if (pending->changes.history != history || pending->changes.command < command)
		{
			i++;
			continue;
		}
		if (pending->context != NULL)
			load_rows(&pending->changes);
		all_pending = list_delete_ptr(all_pending, pending);
		discard(pending);
	}
}

/*
 * Notes that a statement is being loaded.  True if a later one was first, as when
 * a user's trigger on the staging table writes to it again.
 */
bool
scd2_note_statement(const Changes *changes)
{
	Progress *progress;
	ListCell *cell;

	foreach(cell, all_progress)
	{
		progress = lfirst(cell);
		if (progress->history != changes->history ||
			progress->staging != changes->staging)
			continue;
		progress->command = Max(progress->command, changes->command);
		return progress->command > changes->command;
	}
	progress = extend(&all_progress, sizeof(Progress));
	*progress = (Progress){changes->history, changes->staging, changes->command};
	return false;
}
