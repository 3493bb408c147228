/*
 * statements.c
 *	  Gathers the rows of a statement from its row triggers.
 *
 * The rows of one statement must be judged together, as those of a merge are.  So row
 * triggers only collect them, between a statement trigger that opens the statement and
 * one that closes it.  A row that comes without those, as in logical replication, is
 * loaded at once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "trigger/trigger.h"

/* A statement's rows so far.  One without a staging table only marks it as open. */
typedef struct OpenStatement
{
	Changes changes;
	SubTransactionId subtransaction;
	MemoryContext context; /* NULL until it has rows */
} OpenStatement;

/* Of OpenStatement, in TopTransactionContext. */
static List *open_statements = NIL;

static void
discard(OpenStatement *entry)
{
	if (entry->context != NULL)
		MemoryContextDelete(entry->context);
	pfree(entry);
}

/* Refuses to commit while collected rows have not been loaded. */
static void
end_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		open_statements = NIL;
		return;
	}
	foreach(cell, open_statements)
	{
		if (((OpenStatement *) lfirst(cell))->context != NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg(
						"rows written to a staging table have not reached their history"),
					errdetail("One of its scd2 triggers is disabled or gone."),
					errhint("The history's owner can restore it with scd2_attach."));
	}
}

/* Drops an aborted subtransaction's entries.  Its resource owner closes their files. */
static void
end_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
				   void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && open_statements != NIL &&
		   ((OpenStatement *) llast(open_statements))->subtransaction >= id)
	{
		discard(llast(open_statements));
		open_statements = list_delete_last(open_statements);
	}
}

static OpenStatement *
find_entry(Oid history, Oid staging, CommandId command, bool create)
{
	static bool is_registered = false;
	MemoryContext caller;
	OpenStatement *entry;
	ListCell *cell;

	foreach(cell, open_statements)
	{
		entry = lfirst(cell);
		if (entry->changes.history == history && entry->changes.staging == staging &&
			entry->changes.command == command)
			return entry;
	}
	if (!create)
		return NULL;

	if (!is_registered)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		is_registered = true;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	entry = palloc(sizeof(OpenStatement));
	*entry = (OpenStatement){{history, staging, command}, GetCurrentSubTransactionId()};
	open_statements = lappend(open_statements, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

/* Stores a row's values.  An old tuple may lack columns that were added since. */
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

/* Says that a statement has begun, whose rows are to be collected. */
void
scd2_open_statement(Oid history, CommandId command)
{
	(void) find_entry(history, InvalidOid, command, true);
}

/*
 * Adds a changed row to its statement, or loads it at once if none is open.
 * "statement" itself has no rows, and either slot may be NULL.
 */
void
scd2_collect_row(const Changes *statement, TupleTableSlot *old_row,
				 TupleTableSlot *new_row)
{
	MemoryContext caller;
	OpenStatement *entry;

	if (find_entry(statement->history, InvalidOid, statement->command, false) == NULL)
	{
		Changes changes = *statement;

		add_rows(&changes, old_row, new_row);
		load_rows(&changes);
		return;
	}

	entry = find_entry(statement->history, statement->staging, statement->command, true);
	if (entry->context == NULL)
		entry->context = AllocSetContextCreate(TopTransactionContext, "scd2 statement",
											   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(entry->context);
	add_rows(&entry->changes, old_row, new_row);
	MemoryContextSwitchTo(caller);
}

/*
 * Loads a statement's rows, and those of later statements that are still open.  A
 * statement that a foreign key runs leaves its AFTER triggers to the outer one.
 */
void
scd2_close_statement(Oid history, CommandId command)
{
	for (int i = 0; i < list_length(open_statements);)
	{
		OpenStatement *entry = list_nth(open_statements, i);

		if (entry->changes.history != history || entry->changes.command < command)
		{
			i++;
			continue;
		}
		if (entry->context != NULL)
			load_rows(&entry->changes);
		open_statements = list_delete_ptr(open_statements, entry);
		discard(entry);
	}
}
