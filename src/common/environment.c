/*
 * environment.c
 *	  Changes the role, server parameters or locks for a while, or catches errors.
 *
 * An error unwinds all of it with the (sub)transaction, so callers need no
 * PG_TRY.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/resowner.h"

#include "common/common.h"

/* Sets a parameter until the innermost NewGUCNestLevel is unpinned. */
void
scd2_set_local(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);
}

/* Makes the text form of values independent of the connection. */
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
 * The same, and the search path too.  Users' own code (a source view, a trigger
 * or policy on the history) must not run inside this.
 */
int
scd2_pin_styles(void)
{
	int level = scd2_pin_output();

	scd2_set_local("search_path", "pg_catalog, pg_temp");
	return level;
}

void
scd2_unpin(int guc_level)
{
	AtEOXact_GUC(true, guc_level);
}

static bool
is_about_data(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   sqlstate == ERRCODE_SYNTAX_ERROR;
}

/*
 * Runs a function in a subtransaction.  Returns NULL, or an error that is the fault
 * of some value.  Other errors pass.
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

	/* Only now, since a handler further out would roll back the wrong subtransaction. */
	if (error != NULL && !is_about_data(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

/* The same, but only the error's message. */
const char *
scd2_try(void (*function)(void *arg), void *arg)
{
	ErrorData *error = scd2_catch(function, arg);

	return error != NULL ? error->message : NULL;
}

static SavedRole
enter(Oid role, int restriction)
{
	SavedRole saved;

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(role, saved.security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_NOFORCE_RLS | restriction);
	saved.guc_level = scd2_pin_styles();
	return saved;
}

/* Acts as another role, with styles and the search path pinned. */
SavedRole
scd2_enter_role(Oid role)
{
	/* The restriction forbids temporary tables; one's own role needs none. */
	return enter(role, role != GetUserId() ? SECURITY_RESTRICTED_OPERATION : 0);
}

/* The same, but as a SECURITY DEFINER function does, which may queue deferred checks. */
SavedRole
scd2_enter_definer(Oid role)
{
	return enter(role, 0);
}

void
scd2_leave_role(SavedRole saved)
{
	AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}

/* Starts a stretch of reading whose locks can be given back. */
void
scd2_begin_trial(void)
{
	CurrentResourceOwner = ResourceOwnerCreate(CurrentResourceOwner, "scd2 trial");
}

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
