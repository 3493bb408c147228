/*
 * apply.c
 *	  Collects the decider's actions, and carries each kind out in one statement.
 *
 * The history is written as the caller and through the executor, so rights,
 * constraints, triggers and partition routing all hold.  Removals and updates
 * come before inserts, which keeps the unique indexes satisfied throughout.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "load/load.h"

#define IS_TOMBSTONE "r._scd2_kind OPERATOR(pg_catalog.=) 't'"

/* Spools only the values that the action's statement reads. */
static void
trim_for(const Load *load, Action action, RowKind kind, bool *nulls)
{
	const History *history = load->history;

	for (int c = 0; c < history->ncolumns; c++)
	{
		ColumnRole role = history->columns[c].role;

		/* In a column that came later, a null says that the value is not known. */
		bool is_implied =
			role == COLUMN_TRACKED && history->columns[c].added_at == DT_NOBEGIN;

		if (action == ACTION_REMOVE || action == ACTION_CLOSE || action == ACTION_FORGET)
			nulls[c] = true;
		else if (action == ACTION_REMEMBER && kind != ROW_DELETE)
			nulls[c] |= kind == ROW_LIVE ? is_implied : role != COLUMN_KEY;
	}
}

void
scd2_emit(Load *load, Action action, Row *row)
{
	TupleDesc desc = load->layout.desc;
	bool *nulls = palloc(sizeof(bool) * desc->natts);

	if (load->actions[action] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(load->context);

		load->actions[action] = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
		MemoryContextSwitchTo(caller);
	}

	scd2_row_pack(&load->layout, row);
	memcpy(nulls, row->nulls, sizeof(bool) * desc->natts);
	trim_for(load, action, row->kind, nulls);
	tuplestore_putvalues(load->actions[action], desc, row->values, nulls);
	pfree(nulls);
}

int64
scd2_action_count(const Load *load, Action action)
{
	return load->actions[action] ? tuplestore_tuple_count(load->actions[action]) : 0;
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
	char *columns = scd2_column_list(history, load->layout.all, "");
	char *now = scd2_instant_sql(load->run.start);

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
							" _available_until = r._scd2_until, _deleted = " IS_TOMBSTONE
							","
							" _recorded_at = %s FROM scd2_rows r WHERE " SAME_TUPLE,
							table, assignments(history), now);
		case ACTION_INSERT:
			return psprintf("INSERT INTO %s (%s, _available_from, _available_until, _deleted,"
							" _recorded_at) OVERRIDING SYSTEM VALUE"
							" SELECT %s, _scd2_at, _scd2_until, " IS_TOMBSTONE
							", %s FROM scd2_rows r",
							table, columns, columns, now);
		case ACTION_REMEMBER:
			return psprintf("INSERT INTO %s (%s, _scd2_kind, _scd2_at)"
							" SELECT %s, _scd2_kind, _scd2_at FROM scd2_rows",
							table, columns, columns);
		case ACTION_SUPERSEDE:
			break;
	}
	elog(ERROR, "unrecognized action: %d", (int) action);
}

static void
carry_out(Load *load, Action action, const char *table)
{
	int64 expected = scd2_action_count(load, action);

	if (expected == 0)
		return;

	scd2_report_progress(load, "writing");
	scd2_register_rows("scd2_rows", load->actions[action], load->layout.desc);
	if (scd2_execute_lookup(statement_for(load, action, table)) != (uint64) expected)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not write every version of history \"%s\"",
					   load->history->name),
				errdetail(
					"Its rows were changed directly during the load, or a trigger or rule on it skipped some."),
				errhint("Retry the load."), scd2_errcolumn(load->history, NULL));
}

/* Carries out all actions but ACTION_SUPERSEDE, which is up to rejects.c. */
void
scd2_apply(Load *load)
{
	for (Action action = ACTION_REMOVE; action <= ACTION_INSERT; action++)
		carry_out(load, action, load->history->sql);

	if (load->history->event_time)
	{
		Oid events = scd2_ensure_companion(load->history, COMPANION_EVENTS);
		RoleScope scope = scd2_enter_owner(events);

		carry_out(load, ACTION_FORGET, scd2_relation_sql(events));
		carry_out(load, ACTION_REMEMBER, scd2_relation_sql(events));
		scd2_leave_role(scope);
	}
}
