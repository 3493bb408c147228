/*
 * apply.c
 *	  Collects the decider's actions, and carries each kind out in one statement.
 *
 * The history is written as the caller and through the executor, so rights,
 * constraints, triggers and partition routing all hold; direct.c is a short cut
 * where that cannot matter.  Removals and updates come before inserts, which keeps
 * the unique indexes satisfied throughout.
 *
 * A new entity has no row to lock.  Where writers share the history, its open
 * version is inserted before all else, and stands in for the lock.  If another
 * writer was first, the entity is lost: nothing more is done for it in this round.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "load/load.h"

#define IS_TOMBSTONE "r._scd2_kind OPERATOR(pg_catalog.=) 't'"

typedef struct Applier
{
	Load *load;
	RowFormat format; /* with memory of its own, since a load may apply many times */
	TupleTableSlot *slot;
	Row row;
} Applier;

/* Spools only the values that the action's statement reads. */
static void
trim_for(const Load *load, Action action, RowKind kind, bool *nulls)
{
	const History *history = load->history;

	for (int c = 0; c < history->ncolumns; c++)
	{
		ColumnUse use = history->columns[c].use;

		/* In a column that came later, a null says that the value is not known. */
		bool is_implied =
			use == COLUMN_TRACKED && history->columns[c].added_at == DT_NOBEGIN;

		if (action == ACTION_REMOVE || action == ACTION_CLOSE || action == ACTION_FORGET)
			nulls[c] = true;
		else if (action == ACTION_REMEMBER && kind != ROW_DELETE)
			nulls[c] |= kind == ROW_LIVE ? is_implied : use != COLUMN_KEY;
	}
}

static void
require_written(const Load *load, bool is_written)
{
	if (!is_written)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not write every version of history \"%s\"",
					   load->history->name),
				errdetail(
					"Its rows were changed directly during the load, or a trigger or rule on it skipped some."),
				errhint("Retry the load."), scd2_errcolumn(load->history, NULL));
}

/* What a spooled action, or an insert that keeps its id, carries as its serial. */
static int64
serial_for(Load *load, Action action)
{
	if (load->id_step == 0 || action != ACTION_INSERT)
		return load->entity;
	load->last_id = load->next_id;
	load->next_id += load->id_step;
	return load->last_id;
}

/* False if the action, and all that follow for its entity, must wait their turn. */
static bool
write_at_once(Load *load, Action action, Row *row)
{
	if (action == ACTION_REWRITE || action == ACTION_REMOVE)
		load->writes_at_once = false;
	if (!load->writes_at_once || (action != ACTION_CLOSE && action != ACTION_INSERT))
		return false;

	if (load->keeps_ids)
		row->serial = serial_for(load, action);
	if (scd2_write(load, action, row))
		return true;

	require_written(load, load->defers_locks);
	scd2_postpone_entity(load, row);
	return true;
}

void
scd2_emit(Load *load, Action action, Row *row)
{
	TupleDesc desc = load->format.desc;
	bool *nulls;

	load->emitted++;
	if (write_at_once(load, action, row))
		return;

	if (load->actions[action] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(load->context);

		load->actions[action] = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		MemoryContextSwitchTo(caller);
	}

	scd2_row_pack(&load->format, row);
	nulls = memcpy(palloc(sizeof(bool) * desc->natts), row->nulls,
				   sizeof(bool) * desc->natts);
	trim_for(load, action, row->kind, nulls);
	row->values[load->format.ncolumns + FIELD_SERIAL] =
		Int64GetDatum(serial_for(load, action));
	nulls[load->format.ncolumns + FIELD_SERIAL] = !load->is_shared && !load->keeps_ids;
	tuplestore_putvalues(load->actions[action], desc, row->values, nulls);
	pfree(nulls);
}

int64
scd2_action_count(const Load *load, Action action)
{
	return load->actions[action] ? tuplestore_tuple_count(load->actions[action]) : 0;
}

void
scd2_discard_action(Load *load, Action action)
{
	if (load->actions[action] != NULL)
		tuplestore_end(load->actions[action]);
	load->actions[action] = NULL;
}

/* Identity columns of the user's own stay as they are: they can only be inserted. */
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
statement_for(const Load *load, Action action, const char *table)
{
	const History *history = load->history;
	char *columns = scd2_column_list(history, load->format.all, "");

	switch (action)
	{
		case ACTION_REMOVE:
		case ACTION_FORGET:
			return psprintf("DELETE FROM %s h USING scd2_rows r WHERE " SAME_TUPLE,
							table);
		case ACTION_CLOSE:
			return psprintf("UPDATE %s h SET _available_until = r._scd2_until"
							" FROM scd2_rows r WHERE " SAME_TUPLE,
							table);
		case ACTION_REWRITE:
			return psprintf("UPDATE %s h SET %s_available_from = r._scd2_at,"
							" _available_until = r._scd2_until, _recorded_at = r._scd2_recorded_at,"
							" _deleted = " IS_TOMBSTONE
							" FROM scd2_rows r WHERE " SAME_TUPLE,
							table, assignments(history));
		case ACTION_FOUND:
		case ACTION_INSERT:
			return psprintf("INSERT INTO %s (%s, _available_from, _available_until, _recorded_at,"
							" _deleted%s) OVERRIDING SYSTEM VALUE"
							" SELECT %s, _scd2_at, _scd2_until, _scd2_recorded_at, " IS_TOMBSTONE
							"%s FROM scd2_rows r%s",
							table, columns, load->keeps_ids ? ", _version_id" : "",
							columns, load->keeps_ids ? ", _scd2_serial" : "",
							action == ACTION_FOUND ? " ON CONFLICT DO NOTHING" : "");
		case ACTION_REMEMBER:
			return psprintf("INSERT INTO %s (%s, _scd2_kind, _scd2_at)"
							" SELECT %s, _scd2_kind, _scd2_at FROM scd2_rows",
							table, columns, columns);
		case ACTION_SUPERSEDE:
			break;
	}
	elog(ERROR, "unrecognized action: %d", (int) action);
}

static bool
next_action(Applier *applier, Action action)
{
	Load *load = applier->load;

	scd2_tick(load, "writing");
	return scd2_row_unspool(&applier->format, &applier->row, load->actions[action],
							applier->slot);
}

static void
write_directly(Applier *applier, Action action)
{
	while (next_action(applier, action))
	{
		bool is_written = scd2_write(applier->load, action, &applier->row);

		if (action != ACTION_FOUND)
			require_written(applier->load, is_written);
		else if (!is_written)
			scd2_lose_entity(applier->load, applier->row.serial);
	}
}

/* The statement does not say which rows it skipped. */
static void
find_lost_entities(Applier *applier)
{
	Probe *probe = scd2_probe_begin(applier->load);

	tuplestore_select_read_pointer(applier->load->actions[ACTION_FOUND], 0);
	while (next_action(applier, ACTION_FOUND))
	{
		if (!scd2_probe_holds(probe, &applier->row))
			scd2_lose_entity(applier->load, applier->row.serial);
	}
	scd2_probe_end(probe);
}

static void
write_by_statement(Applier *applier, Action action, const char *table)
{
	Load *load = applier->load;
	uint64 written;

	scd2_report_progress(load, "writing");
	scd2_register_rows("scd2_rows", load->actions[action], load->format.desc,
					   load->context);
	written = scd2_execute_lookup(load->plans, statement_for(load, action, table));
	if (action != ACTION_FOUND)
		require_written(load, written == (uint64) scd2_action_count(load, action));
	else if (written != (uint64) scd2_action_count(load, action))
		find_lost_entities(applier);
}

static bool
is_direct(const Load *load, Action action)
{
	return load->storage->is_plain &&
		   (action == ACTION_FOUND || action == ACTION_CLOSE || action == ACTION_INSERT);
}

static void
write_all(Applier *applier, Action action, Oid table)
{
	if (is_direct(applier->load, action))
		write_directly(applier, action);
	else
		write_by_statement(applier, action, scd2_relation_sql(table));
}

/* The server describes a failing row to whoever can read it, which the owner can. */
static void
write_as_owner(Applier *applier, Action action, Oid table)
{
	MemoryContext context = CurrentMemoryContext;
	bool may_read = scd2_may_read(applier->load->history->relid, GetUserId());
	SavedRole saved = action <= ACTION_INSERT
						  ? scd2_enter_definer(applier->load->history->owner)
						  : scd2_enter_owner(table);

	PG_TRY();
	{
		write_all(applier, action, table);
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
	scd2_leave_role(saved);
}

/* A trigger needs the owner's role only where SQL is to run. */
static bool
needs_owner(const Load *load, Action action)
{
	if (action == ACTION_FORGET || action == ACTION_REMEMBER)
		return true;
	return load->is_trigger && !is_direct(load, action);
}

static void
leave_out_lost(Applier *applier, Action action)
{
	Load *load = applier->load;
	Tuplestorestate *kept = tuplestore_begin_heap(false, false, SPOOL_MEMORY);

	while (next_action(applier, action))
	{
		if (!bms_is_member((int) applier->row.serial, load->lost))
			scd2_row_spool(&load->format, &applier->row, kept);
	}
	scd2_discard_action(load, action);
	load->actions[action] = kept;
}

static void
carry_out(Applier *applier, Action action)
{
	Load *load = applier->load;
	Oid table =
		action <= ACTION_INSERT ? load->history->relid : load->storage->events->relid;

	if (load->lost != NULL)
		leave_out_lost(applier, action);
	if (scd2_action_count(load, action) > 0 && needs_owner(load, action))
		write_as_owner(applier, action, table);
	else if (scd2_action_count(load, action) > 0)
		write_all(applier, action, table);
	scd2_discard_action(load, action);
}

/* Carries out the kinds of action up to "last".  ACTION_SUPERSEDE is up to rejects.c. */
void
scd2_apply(Load *load, Action last)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(load->context, "scd2 apply", ALLOCSET_DEFAULT_SIZES));
	Applier applier = {.load = load,
					   .format = load->format,
					   .slot = MakeSingleTupleTableSlot(load->format.desc,
														&TTSOpsMinimalTuple)};

	applier.format.context = CurrentMemoryContext;
	scd2_row_init(&applier.format, &applier.row);
	for (Action action = ACTION_FOUND; action <= last; action++)
	{
		if (load->actions[action] != NULL)
			carry_out(&applier, action);
	}
	CommandCounterIncrement();
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}
