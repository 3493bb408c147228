/*
 * statements.c
 *	  Carries out a queue of writes of one kind in one SQL statement.
 *
 * The statement goes through the executor, so rights, constraints, triggers and partition
 * routing all hold.  It runs as the caller, except for the events table, and for a
 *trigger, whose caller may have no rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "load/write/write.h"

#define IS_TOMBSTONE "r._scd2_kind OPERATOR(pg_catalog.=) 't'"

/* Leaves out the user's GENERATED ALWAYS identity columns, which cannot be updated. */
static char *
assignments(const History *history)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < history->ncolumns; c++)
	{
		const char *name = quote_identifier(history->columns[c].name);

		if (!history->columns[c].is_fixed)
			appendStringInfo(&sql, "%s = r.%s, ", name, name);
	}
	return sql.data;
}

static char *
statement_for(const LoadTarget *target, WriteKind kind, const char *table, bool with_ids)
{
	const History *history = target->history;
	char *columns = scd2_column_list(history, target->format.all, "");

	switch (kind)
	{
		case WRITE_REMOVE:
		case WRITE_DELETE_EVENT:
			return psprintf("DELETE FROM %s h USING scd2_rows r WHERE " SAME_TUPLE,
							table);
		case WRITE_SET_END:
			return psprintf("UPDATE %s h SET _available_until = r._scd2_until"
							" FROM scd2_rows r WHERE " SAME_TUPLE,
							table);
		case WRITE_REWRITE:
			return psprintf("UPDATE %s h SET %s_available_from = r._scd2_at,"
							" _available_until = r._scd2_until, _recorded_at = r._scd2_recorded_at,"
							" _deleted = " IS_TOMBSTONE
							" FROM scd2_rows r WHERE " SAME_TUPLE,
							table, assignments(history));
		case WRITE_INSERT_IF_NEW:
		case WRITE_INSERT:
			return psprintf("INSERT INTO %s (%s, _available_from, _available_until, _recorded_at,"
							" _deleted%s) OVERRIDING SYSTEM VALUE"
							" SELECT %s, _scd2_at, _scd2_until, _scd2_recorded_at, " IS_TOMBSTONE
							"%s FROM scd2_rows r%s",
							table, columns, with_ids ? ", _version_id" : "", columns,
							with_ids ? ", _scd2_id" : "",
							kind == WRITE_INSERT_IF_NEW ? " ON CONFLICT DO NOTHING" : "");
		case WRITE_STORE_EVENT:
			return psprintf("INSERT INTO %s (%s, _scd2_kind, _scd2_at)"
							" SELECT %s, _scd2_kind, _scd2_at FROM scd2_rows",
							table, columns, columns);
	}
	elog(ERROR, "unrecognized kind of write: %d", (int) kind);
}

/*
 * Runs a statement while acting as another role.  An error's detail may show the failing
 * row to that role, so it is moved to the server's log unless the caller may read it.
 */
static uint64
execute_discreetly(PlanCache *plans, const char *sql, bool may_read)
{
	MemoryContext context = CurrentMemoryContext;
	uint64 count;

	PG_TRY();
	{
		count = scd2_execute_lookup(plans, sql);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (may_read || geterrcode() == ERRCODE_T_R_DEADLOCK_DETECTED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		if (error->detail_log == NULL)
			error->detail_log = error->detail;
		error->detail = NULL;
		ReThrowError(error);
	}
	PG_END_TRY();
	return count;
}

/* Carries out the writes in a queue, and returns how many rows that has affected. */
int64
scd2_write_by_statement(const LoadTarget *target, const LoadSpec *spec, WriteKind kind,
						Spool *queue)
{
	const History *history = target->history;
	bool on_events = kind >= WRITE_DELETE_EVENT;
	Oid table = on_events ? target->storage->events->relid : history->relid;
	char *sql = statement_for(target, kind, scd2_relation_sql(table), spec->id_step != 0);
	SavedRole saved;
	bool may_read;
	uint64 count;

	scd2_spool_register(queue, "scd2_rows");
	if (!on_events && spec->kind != LOAD_TRIGGER)
		return (int64) scd2_execute_lookup(target->plans, sql);

	may_read = scd2_may_read(history->relid, GetUserId());
	saved = on_events ? scd2_enter_owner(table) : scd2_enter_definer(history->owner);
	count = execute_discreetly(target->plans, sql, may_read);
	scd2_leave_role(saved);
	return (int64) count;
}
