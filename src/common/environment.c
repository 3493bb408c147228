/*
 * environment.c
 *	  Changes the role or server parameters for a while, catches errors in data, and
 *	  runs trials.  A trial is a look at the catalogs whose locks can be released early.
 *
 * Callers need no PG_TRY to undo these changes, because aborting the (sub)transaction
 * undoes them.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "common/common.h"

/* Sets a parameter until scd2_unpin ends the innermost GUC nest level. */
void
scd2_set_local(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);
}

/*
 * Sets the parameters that affect the text form of values to fixed values, so that it
 * does not depend on the connection.  Returns a level for scd2_unpin.
 */
int
scd2_pin_output(void)
{
	int level = NewGUCNestLevel();

	scd2_set_local("timezone", "UTC");
	scd2_set_local("datestyle", "ISO, YMD");
	scd2_set_local("intervalstyle", "postgres");
	scd2_set_local("extra_float_digits", "1");
	scd2_set_local("bytea_output", "hex");
	scd2_set_local("array_nulls", "on");
	return level;
}

/*
 * As scd2_pin_output, and also restricts the search path to pg_catalog.  Users' own
 * code (a source view, a trigger or policy on the history) must not run until
 * scd2_unpin, since it may rely on the caller's parameters.
 */
int
scd2_pin_styles(void)
{
	int level = scd2_pin_output();

	scd2_set_local("search_path", "pg_catalog, pg_temp");
	return level;
}

/* Restores the parameters that scd2_set_local has set at this nest level or above. */
void
scd2_unpin(int guc_level)
{
	AtEOXact_GUC(true, guc_level);
}

/* Is this an error that a bad value can cause? */
static bool
is_about_data(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   sqlstate == ERRCODE_SYNTAX_ERROR;
}

/*
 * Runs a function in a subtransaction, and returns NULL if it succeeds.  If it fails
 * with a data exception, a constraint violation or a syntax error, rolls back and
 * returns the error.  Any other error is thrown again.  Not for use in parallel mode.
 */
ErrorData *
scd2_catch(void (*function)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		function(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	/*
	 * Rethrow only after the rollback, or an outer handler would roll back the wrong
	 * subtransaction.
	 */
	if (error != NULL && !is_about_data(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

/*
 * As scd2_catch, but returns only the error's primary message.  In parallel mode, where
 * no subtransaction can begin before 17, any error is thrown.
 */
const char *
scd2_try(void (*function)(void *arg), void *arg)
{
	ErrorData *error = NULL;

	if (IsInParallelMode())
		function(arg);
	else
		error = scd2_catch(function, arg);
	return error != NULL ? error->message : NULL;
}

static SavedRole
switch_role(Oid role, int restriction)
{
	SavedRole saved;

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(role, saved.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_NOFORCE_RLS | restriction);
	saved.guc_level = scd2_pin_styles();
	return saved;
}

/*
 * Acts as a role, with parameters set as by scd2_pin_styles, until scd2_leave_role.  A
 * role other than the current one runs as a security-restricted operation.  FORCE ROW
 * LEVEL SECURITY does not apply meanwhile.  Callers pass the current role to get only
 * the last effect and the pinned parameters.
 */
SavedRole
scd2_enter_role(Oid role)
{
	/* The current role needs no restriction, which would forbid temporary tables. */
	return switch_role(role, role != GetUserId() ? SECURITY_RESTRICTED_OPERATION : 0);
}

/*
 * As scd2_enter_role, but never security-restricted, like a SECURITY DEFINER function.
 * Statements may therefore queue deferred triggers and constraint checks.
 */
SavedRole
scd2_enter_definer(Oid role)
{
	return switch_role(role, 0);
}

/* Restores the role and parameters from before scd2_enter_role or scd2_enter_definer. */
void
scd2_leave_role(SavedRole saved)
{
	AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}

/*
 * Makes a new resource owner current, so that scd2_end_trial can release the locks
 * taken from here on.  It is no subtransaction, so the caller must only read.
 */
void
scd2_begin_trial(void)
{
	CurrentResourceOwner = ResourceOwnerCreate(CurrentResourceOwner, "scd2 trial");
}

/* Calls a function whose locks are to outlast the innermost scd2_begin_trial. */
void
scd2_outside_trial(void (*function)(void *arg), void *arg)
{
	ResourceOwner trial = CurrentResourceOwner;

	CurrentResourceOwner = ResourceOwnerGetParent(trial);
	function(arg);
	CurrentResourceOwner = trial;
}

/*
 * Ends the innermost scd2_begin_trial.  The locks taken since are kept until the end of
 * the transaction if keep_locks is true, and are otherwise released now.
 */
void
scd2_end_trial(bool keep_locks)
{
	ResourceOwner trial = CurrentResourceOwner;

	ResourceOwnerRelease(trial, RESOURCE_RELEASE_BEFORE_LOCKS, true, false);
	ResourceOwnerRelease(trial, RESOURCE_RELEASE_LOCKS, keep_locks, false);
	ResourceOwnerRelease(trial, RESOURCE_RELEASE_AFTER_LOCKS, true, false);
	CurrentResourceOwner = ResourceOwnerGetParent(trial);
	ResourceOwnerDelete(trial);
}

/*
 * Is this the current statement's first call with this static variable?  It is for a
 * warning whose cause recurs with each row.  Always false in a parallel worker, which
 * leaves the warning to its leader.
 */
bool
scd2_is_first_in_statement(TimestampTz *last)
{
	bool is_first = *last != GetCurrentStatementStartTimestamp();

	*last = GetCurrentStatementStartTimestamp();
	return is_first && !IsParallelWorker();
}
