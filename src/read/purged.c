/*
 * purged.c
 *	  Warns a reader that asks for a moment from before a history's cut-off.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "read/read.h"

static void
warn_if_earlier(const char *history, TimestampTz cutoff, TimestampTz asked)
{
	static TimestampTz warned;

	if (asked < cutoff && scd2_is_first_in_statement(&warned))
		ereport(WARNING,
				errmsg("history \"%s\" has been purged before %s", history,
					   scd2_instant_text(cutoff)),
				errdetail(
					"What it shows of earlier times lacks the versions that had ended by then."),
				errhidecontext(true));
}

/* Gives a WARNING, once in a statement, if "asked" lies before the history's cut-off. */
void
scd2_warn_if_purged(const History *history, TimestampTz asked)
{
	warn_if_earlier(history->name, scd2_cutoffs(&history->settings).versions, asked);
}

static char *
call_sql(const char *function, const History *history, TimestampTz cutoff,
		 const char *asked)
{
	return psprintf("%s(%s, %s, %s)", scd2_function_name(function),
					quote_literal_cstr(history->name), scd2_instant_sql(cutoff), asked);
}

/*
 * The same for an inlined reader, as a condition to append to a WHERE clause.  "asked" is
 * an expression.  It is empty for a history that has not been purged.
 */
char *
scd2_purge_warning_sql(const History *history, const char *asked)
{
	TimestampTz cutoff = scd2_cutoffs(&history->settings).versions;

	if (cutoff == DT_NOBEGIN)
		return "";
	return psprintf(" AND %s", call_sql("_scd2_check_purged", history, cutoff, asked));
}

/* _scd2_check_purged(history, cutoff, asked): true, after that WARNING if it is due. */
SCD2_FUNCTION(scd2_check_purged, 3, 0)
{
	if (!PG_ARGISNULL(0) && !PG_ARGISNULL(1) && !PG_ARGISNULL(2) &&
		PG_GETARG_TIMESTAMPTZ(2) < PG_GETARG_TIMESTAMPTZ(1))
		warn_if_earlier(scd2_text_argument(fcinfo, 0), PG_GETARG_TIMESTAMPTZ(1),
						PG_GETARG_TIMESTAMPTZ(2));
	PG_RETURN_BOOL(true);
}

/*
 * Returns the expression "asked", wrapped so as to warn whenever it is computed.  In an
 * outer join the condition above is not enough, since the server tests it only on the
 * versions that match, and the purged ones do not.
 */
char *
scd2_purge_noting_sql(const History *history, char *asked)
{
	TimestampTz cutoff = scd2_cutoffs(&history->settings).versions;

	return cutoff != DT_NOBEGIN ? call_sql("_scd2_note_purged", history, cutoff, asked)
								: asked;
}

/*
 * _scd2_note_purged(history, cutoff, asked): "asked", after that WARNING if it is due.
 * It is immutable, so that the planner folds a constant.  _scd2_check_purged then
 * gives the warning each time that the plan is run.
 */
SCD2_FUNCTION(scd2_note_purged, 3, 0)
{
	if (PG_GETARG_TIMESTAMPTZ(2) < PG_GETARG_TIMESTAMPTZ(1))
		warn_if_earlier(scd2_text_argument(fcinfo, 0), PG_GETARG_TIMESTAMPTZ(1),
						PG_GETARG_TIMESTAMPTZ(2));
	PG_RETURN_DATUM(PG_GETARG_DATUM(2));
}
