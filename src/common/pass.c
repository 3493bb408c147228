/*
 * pass.c
 *	  Tells scd2's statements from all others, so that guards can let them through.
 *
 * Each function of this folder that runs a statement which may write gives it the pass.
 * The pass is an entry on the server's error context stack.  SPI puts one more entry on
 * top while the statement runs.  Whatever that statement calls, such as a user's trigger,
 * a function in a view or a foreign key's action, adds further entries before it can run
 * a statement itself.  So the pass is good for one level only.  An error unwinds the
 * stack, so a pass cannot be left behind.
 */
#include "postgres.h"

#include "common/common.h"

/* Adds nothing to messages.  Its address identifies the entry. */
static void
pass_context(void *arg)
{
}

/*
 * Gives the pass to the statements that the caller hands straight to SPI, until
 * scd2_end_pass.  "entry" must last until then.
 */
void
scd2_begin_pass(ErrorContextCallback *entry)
{
	*entry = (ErrorContextCallback){error_context_stack, pass_context};
	error_context_stack = entry;
}

/* Undoes scd2_begin_pass. */
void
scd2_end_pass(const ErrorContextCallback *entry)
{
	error_context_stack = entry->previous;
}

/* In a trigger or an event trigger: does the statement that fired it have the pass? */
bool
scd2_has_pass(void)
{
	const ErrorContextCallback *below =
		error_context_stack != NULL ? error_context_stack->previous : NULL;

	return below != NULL && below->callback == pass_context;
}
