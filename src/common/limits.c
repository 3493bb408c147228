/*
 * limits.c
 *	  The limits on the size of arguments.
 *
 * They lie far above real use.  They bound the work of matching names, which is
 * quadratic, and let errors quote an argument whole.  Stored settings and source rows are
 * not held to them.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/syscache.h"

#include "common/common.h"

/*
 * Returns the name that the function being called gives an argument, or else its
 * position.
 */
const char *
scd2_argument_name(FunctionCallInfo fcinfo, int argno)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	Oid *types;
	char **names;
	char *modes;
	int count;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	count = get_func_arg_info(tuple, &types, &names, &modes);
	ReleaseSysCache(tuple);
	return names != NULL && argno < count ? names[argno] : psprintf("$%d", argno + 1);
}

/* Raises an error if a text has over "limit" bytes.  "name" says what it was given as. */
void
scd2_limit_text(const char *text, size_t limit, const char *name)
{
	size_t length = strlen(text);

	if (length > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the value for %s is too long", name),
				errdetail("It has %zu bytes: \"%s\".", length, scd2_excerpt(text)),
				errhint("Pass at most %zu bytes.", limit));
}

/* Raises an error if a list has too many elements.  "name" says what it was given as. */
void
scd2_limit_list(int64 count, const char *name)
{
	if (count > MAX_LIST_LENGTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the list for %s is too long", name),
				errdetail("It has %lld elements.", (long long) count),
				errhint("Pass at most %d.", MAX_LIST_LENGTH));
}
