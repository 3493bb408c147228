/*
 * statements.c
 *	  Carries out a queue of writes of one kind in one SQL statement.
 *
 * The statement goes through the executor, so rights, defaults, domains, constraints,
 * triggers and partition routing all hold.  It runs as the caller, except for the
 * companions, and for a trigger, whose caller may have no rights.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "load/write/write.h"

#define IS_TOMBSTONE "r._scd2_kind OPERATOR(pg_catalog.=) 't'"

/* From so many rows on, a statement returns a row for each, so that progress shows. */
#define MIN_ROWS_TO_WATCH 100

typedef struct Statement
{
	const LoadTarget *target;
	const LoadSpec *spec;
	WriteKind kind;
	Spool *queue;
	Progress *progress;
	Tracer *tracer; /* or NULL */
	int64 count;	/* of the rows that it has affected */
	TupleJoin join;
} Statement;

/*
 * A column of the queue "r", to be stored in the history.  The queue claims the column's
 * domain and length limit, but nothing has checked its nulls, or its values that come
 * from companions.  So it is cast to the base type, and the assignment checks it.
 */
static char *
queued_value(const Column *column)
{
	const char *name = quote_identifier(column->name);

	if (column->type == column->base_type && column->typmod < 0)
		return psprintf("r.%s", name);
	return psprintf("r.%s::%s", name, scd2_type_sql(column->base_type, -1));
}

static char *
queued_values(const History *history)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < history->ncolumns; c++)
		appendStringInfo(&sql, "%s%s", c > 0 ? ", " : "",
						 queued_value(&history->columns[c]));
	return sql.data;
}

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
			appendStringInfo(&sql, "%s = %s, ", name, queued_value(&history->columns[c]));
	}
	return sql.data;
}

static char *
statement_for(const Statement *statement, const char *table)
{
	const LoadTarget *target = statement->target;
	WriteKind kind = statement->kind;
	bool with_ids = statement->spec->id_step != 0;
	const char *is_same = statement->join.condition;
	const History *history = target->history;
	char *columns = scd2_column_list(history, target->format.all, "");
	char *values;

	switch (kind)
	{
		case WRITE_REMOVE:
		case WRITE_DELETE_EVENT:
		case WRITE_DELETE_CORRECTION:
			return psprintf("DELETE FROM %s h USING scd2_rows r WHERE %s", table,
							is_same);
		case WRITE_SET_END:
		case WRITE_SET_LATER_END:
			return psprintf("UPDATE %s h SET _available_until = r._scd2_until"
							" FROM scd2_rows r WHERE %s",
							table, is_same);
		case WRITE_REWRITE:
		case WRITE_REWRITE_LATER_END:
			return psprintf("UPDATE %s h SET %s_available_from = r._scd2_at,"
							" _available_until = r._scd2_until, _recorded_at = r._scd2_recorded_at,"
							" _deleted = " IS_TOMBSTONE " FROM %s r WHERE %s",
							table, assignments(history),
							kind == WRITE_REWRITE
								? "scd2_rows"
								: "(TABLE scd2_rows ORDER BY _scd2_at DESC)",
							is_same);
		case WRITE_INSERT_IF_NEW:
		case WRITE_INSERT:
			return psprintf("INSERT INTO %s (%s, _available_from, _available_until, _recorded_at,"
							" _deleted%s) OVERRIDING SYSTEM VALUE"
							" SELECT %s, _scd2_at, _scd2_until, _scd2_recorded_at, " IS_TOMBSTONE
							"%s FROM scd2_rows r%s",
							table, columns, with_ids ? ", _version_id" : "",
							queued_values(history), with_ids ? ", _scd2_id" : "",
							kind == WRITE_INSERT_IF_NEW ? " ON CONFLICT DO NOTHING" : "");
		case WRITE_STORE_CORRECTION:
			scd2_correction_values(&target->format, &columns, &values);
			return psprintf("INSERT INTO %s (%s) SELECT %s FROM scd2_rows", table,
							columns, values);
		case WRITE_STORE_EVENT:
			scd2_companion_values(&target->format, &columns, &values);
			if (history->is_partial)
			{
				columns = psprintf("%s, " PLACE_COLUMN, columns);
				values =
					psprintf("%s, CASE _scd2_kind WHEN '%c' THEN row_number() OVER () ELSE 0 END",
							 values, ROW_OUTRANKED);
			}
			return psprintf("INSERT INTO %s (%s, _scd2_kind, _scd2_at)"
							" SELECT %s, _scd2_kind, _scd2_at FROM scd2_rows",
							table, columns, values);
	}
	elog(ERROR, "unrecognized kind of write: %d", (int) kind);
}

static void
tick(TupleTableSlot *slot, void *progress)
{
	scd2_tick(progress, "writing");
}

static void
trace_id(TupleTableSlot *slot, void *arg)
{
	const Statement *statement = arg;

	tick(slot, statement->progress);
	scd2_trace_returned(statement->tracer, statement->kind, statement->queue,
						DatumGetInt64(slot->tts_values[0]));
}

static void
execute(Statement *statement, const char *sql)
{
	PlanCache *plans = statement->join.plans;
	bool is_watched = scd2_spool_count(statement->queue) >= SIZED(MIN_ROWS_TO_WATCH) &&
					  !statement->target->storage->has_rules;
	uint64 count;

	/* A rule may forbid RETURNING, so with one that is used only where a trail needs it. */
	if (statement->tracer != NULL && INSERTS(statement->kind))
		count = scd2_execute_returning(plans,
									   psprintf("%s RETURNING _version_id::bigint", sql),
									   trace_id, statement);
	else if (!is_watched)
		count = scd2_execute_lookup(plans, sql);
	else if (statement->join.may_scan)
		count =
			scd2_execute_each(psprintf("%s RETURNING 1", sql), tick, statement->progress);
	else
		count = scd2_execute_returning(plans, psprintf("%s RETURNING 1", sql), tick,
									   statement->progress);
	statement->count = (int64) count;
}

/*
 * Runs a statement while acting as another role.  An error's detail may show the failing
 * row to that role, so it is moved to the server's log unless the caller may read it.
 */
static void
execute_discreetly(Statement *statement, const char *sql, bool may_read)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		execute(statement, sql);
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
}

static Oid
table_written(const LoadTarget *target, WriteKind kind)
{
	if (kind == WRITE_DELETE_CORRECTION || kind == WRITE_STORE_CORRECTION)
		return target->storage->corrections->relid;
	return kind >= WRITE_DELETE_EVENT ? target->storage->events->relid
									  : target->history->relid;
}

static void
run_statement(void *arg)
{
	Statement *statement = arg;
	const History *history = statement->target->history;
	bool on_companion = statement->kind >= WRITE_DELETE_EVENT;
	Oid table = table_written(statement->target, statement->kind);
	SavedRole saved;
	bool may_read;
	char *sql;

	statement->join = scd2_tuple_join(statement->target, statement->spec, statement->kind,
									  statement->queue);
	sql = statement_for(statement, scd2_relation_sql(table));
	scd2_spool_register(statement->queue, "scd2_rows");
	if (!on_companion && statement->spec->kind != LOAD_TRIGGER)
	{
		execute(statement, sql);
		return;
	}

	may_read = scd2_may_read(history->relid, GetUserId());
	saved = on_companion ? scd2_enter_owner(table) : scd2_enter_definer(history->owner);
	execute_discreetly(statement, sql, may_read);
	scd2_leave_role(saved);
}

/* A statement that has failed, and is repeated for one row after another. */
typedef struct Search
{
	Statement single; /* its queue has the row in hand */
	Spool *queue;
	Row row;
} Search;

static void
run_row_by_row(void *arg)
{
	Search *search = arg;
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 search",
												  ALLOCSET_DEFAULT_SIZES);

	while (scd2_spool_get(search->queue, &search->row))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		scd2_tick(search->single.progress, "finding a referenced version");
		scd2_spool_put(search->single.queue, &search->row);
		run_statement(&search->single);
		scd2_spool_end(search->single.queue);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}

/*
 * Raises the error of a foreign key that has refused a statement, naming the version. The
 * server does not say which row it was, so they are tried one by one.
 */
static void
explain_reference(const Statement *statement, ErrorData *error)
{
	const LoadTarget *target = statement->target;
	const History *history = target->history;
	Search search = {*statement, statement->queue};
	ErrorData *again;
	Spool one;

	if (!scd2_may_read(history->relid, GetUserId()))
		scd2_raise_referenced(history, error, NULL);

	scd2_spool_init(&one, &target->format);
	scd2_row_init(&target->format, &search.row);
	search.single.queue = &one;
	again = scd2_catch(run_row_by_row, &search);
	if (again == NULL || !scd2_is_reference_error(target, again))
		scd2_raise_referenced(history, error, NULL);

	/*
	 * The queue may not have the version's key.  The rollback has closed any file of
	 * "one".
	 */
	scd2_spool_init(&one, &target->format);
	scd2_spool_put(&one, &search.row);
	scd2_spool_register(&one, "scd2_rows");
	scd2_row_from_slot(&target->format, &search.row,
					   scd2_cursor_next(scd2_cursor_open(
						   NULL,
						   psprintf("SELECT %s FROM scd2_rows r, %s h WHERE " SAME_TUPLE,
									scd2_version_columns(&target->format, history->key,
														 "NULL"),
									history->sql))));
	scd2_raise_referenced(history, again, &search.row);
}

/*
 * Carries out the writes in a queue, and returns how many rows that has affected.
 * "tracer" is told of inserts, unless it is NULL.
 */
int64
scd2_write_by_statement(const LoadTarget *target, const LoadSpec *spec, WriteKind kind,
						Spool *queue, Progress *progress, Tracer *tracer)
{
	const Storage *storage = target->storage;
	Statement statement = {target, spec, kind, queue, progress, tracer};
	bool may_be_refused = kind == WRITE_REMOVE
							  ? storage->references != NIL
							  : REWRITES(kind) && storage->has_referenced_values;
	ErrorData *error;

	if (!may_be_refused)
		run_statement(&statement);
	else if ((error = scd2_catch(run_statement, &statement)) != NULL)
	{
		if (scd2_is_reference_error(target, error))
			explain_reference(&statement, error);
		ReThrowError(error);
	}
	return statement.count;
}
