/*
 * order.c
 *	  Notices when a transaction's statements reach a history out of their order.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "trigger/trigger.h"

/* The newest statement that has reached a history from a staging table. */
typedef struct NewestStatement
{
	Oid history;
	Oid staging;
	CommandId command;
} NewestStatement;

/* In TopTransactionContext, and emptied when that is reset. */
static List *newest_statements = NIL;

static void
forget_statements(void *arg)
{
	newest_statements = NIL;
}

/*
 * Notes that a statement is being loaded.  True if a later one was loaded first, as when
 * a user's trigger on the staging table writes to it again.
 */
bool
scd2_note_statement(const Changes *changes)
{
	static MemoryContextCallback on_reset = {.func = forget_statements};
	NewestStatement *newest;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, newest_statements)
	{
		newest = lfirst(cell);
		if (newest->history != changes->history || newest->staging != changes->staging)
			continue;
		newest->command = Max(newest->command, changes->command);
		return newest->command > changes->command;
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	newest = palloc(sizeof(NewestStatement));
	*newest = (NewestStatement){changes->history, changes->staging, changes->command};
	newest_statements = lappend(newest_statements, newest);
	if (list_length(newest_statements) == 1)
		MemoryContextRegisterResetCallback(TopTransactionContext, &on_reset);
	MemoryContextSwitchTo(caller);
	return false;
}
