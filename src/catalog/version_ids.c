/*
 * version_ids.c
 *	  Reads and advances the sequence that gives out _version_id.
 *
 * Both functions need an SPI connection, and act as the history's owner.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/history.h"

/* Returns the last value that the sequence has given out, or 0 if none. */
int64
scd2_last_version_id(const History *history)
{
	SavedRole saved = scd2_enter_role(history->owner);
	bool isnull;

	scd2_execute("SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence(%s, '_version_id')), 0)",
				 quote_literal_cstr(history->sql));
	scd2_leave_role(saved);
	return DatumGetInt64(scd2_result(0, &isnull));
}

/*
 * Advances the sequence to the value of an SQL query, unless that is null or already
 * reached.  "greatest" is the query's text after SELECT.  The caller must keep other
 * writers out, since the test and the setval are not atomic.
 */
void
scd2_reserve_version_ids(const History *history, const char *greatest)
{
	SavedRole saved = scd2_enter_role(history->owner);
	bool isnull;
	Datum id;

	scd2_execute("SELECT (SELECT %s)::bigint", greatest);
	id = scd2_result(0, &isnull);
	if (!isnull && DatumGetInt64(id) > scd2_last_version_id(history))
		scd2_execute("SELECT setval(pg_get_serial_sequence(%s, '_version_id'), " INT64_FORMAT
					 ")",
					 quote_literal_cstr(history->sql), DatumGetInt64(id));
	scd2_leave_role(saved);
}
