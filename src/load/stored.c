/*
 * stored.c
 *	  Fetches the versions and remembered events of a batch's entities.
 *
 * One query looks each entity up by index, in the batch's order.  It returns
 * the entity's past from the version in effect just before Entity.since, and
 * from the last remembered event before then.  For a row that is not late, that
 * is the open version and at most one event.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "load/load.h"

struct Stored
{
	const Layout *layout;
	Tuplestorestate *entities;
	Cursor *cursor;
	Row fetched; /* the cursor's next row */

	/* One entity's rows.  The decider needs to know the last before it starts. */
	Tuplestorestate *buffer;
	TupleTableSlot *slot;
	Row buffered; /* the buffer's next row */
};

/* A column of "h" in the layout's type, where the table may lack it or lag behind. */
static void
append_column(StringInfo sql, const Column *column, Oid stored_type)
{
	const char *name = quote_identifier(column->name);

	if (stored_type == column->type)
		appendStringInfo(sql, "h.%s, ", name);
	else
		appendStringInfo(sql, "%s::%s%s, ",
						 OidIsValid(stored_type) ? psprintf("h.%s::pg_catalog.text", name)
												 : "NULL",
						 scd2_type_sql(column->type, column->typmod),
						 scd2_collation_sql(column->collation));
}

static char *
version_columns(const Layout *layout, ColumnSet wanted, const char *serial)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < layout->ncolumns; c++)
	{
		const Column *column = &layout->history->columns[c];

		append_column(&sql, column,
					  scd2_is_member(wanted, c) ? column->stored_type : InvalidOid);
	}
	appendStringInfo(&sql,
					 "CASE WHEN h._deleted THEN '%c'::pg_catalog.\"char\" ELSE '%c' END,"
					 " h._available_from, %s, h._available_until, h._recorded_at,"
					 " h.tableoid, h.ctid",
					 ROW_TOMBSTONE, ROW_VERSION, serial);
	return sql.data;
}

/* A select list that reads the history "h" as Rows, with nulls for what is not wanted. */
char *
scd2_version_columns(const Layout *layout, ColumnSet wanted)
{
	return version_columns(layout, wanted, "NULL::bigint");
}

/* The same for the events or rejects "h".  They lag behind only in a dry run. */
char *
scd2_companion_columns(const Layout *layout, Oid companion, const char *serial)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < layout->ncolumns; c++)
	{
		const Column *column = &layout->history->columns[c];

		append_column(&sql, column,
					  get_atttype(companion, get_attnum(companion, column->name)));
	}
	appendStringInfo(
		&sql,
		"h._scd2_kind::pg_catalog.\"char\", h._scd2_at::pg_catalog.timestamptz,"
		" %s::bigint, NULL::pg_catalog.timestamptz, NULL::pg_catalog.timestamptz,"
		" h.tableoid, h.ctid",
		serial);
	return sql.data;
}

/* Finds the rows "h" of the entity "e". */
static char *
entity_condition(const History *history)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, scd2_same_key_sql(history, "h", "e"));

	/* The index of an integer key that a dry run did not widen takes only integers. */
	foreach_column(c, history->key)
	{
		const Column *column = &history->columns[c];
		const char *name = quote_identifier(column->name);

		if (scd2_is_integer_type(column->stored_type) &&
			!scd2_is_integer_type(column->type))
			appendStringInfo(&sql,
							 " AND h.%s = CASE WHEN abs(e.%s) <= " INT64_FORMAT
							 " THEN e.%s::bigint END",
							 name, name, PG_INT64_MAX, name);
	}
	return sql.data;
}

static char *
range_query(const char *columns, const char *table, const char *entity, const char *time,
			const char *anchor)
{
	return psprintf("(SELECT %s FROM %s h WHERE %s AND h.%s >= coalesce("
					"(SELECT h.%s FROM %s h WHERE %s AND h.%s < e._scd2_at%s"
					" ORDER BY 1 DESC LIMIT 1), '-infinity') ORDER BY h.%s)",
					columns, table, entity, time, time, table, entity, time, anchor,
					time);
}

static char *
timeline_query(const Load *load)
{
	const History *history = load->history;
	const Layout *layout = &load->layout;
	char *columns = version_columns(layout, layout->all, "e._scd2_serial");
	char *entity = entity_condition(history);
	Oid events = scd2_find_companion(history, COMPANION_EVENTS);
	char *versions;

	if (!history->event_time && !load->correcting)
		return psprintf(
			"SELECT %s FROM %s h WHERE %s AND h._available_until IS NULL OFFSET 0",
			columns, history->sql, entity);

	versions = range_query(columns, history->sql, entity, FROM_COLUMN, "");
	if (!OidIsValid(events) || !scd2_companion_has_rows(events))
		return versions;
	return psprintf(
		"%s UNION ALL %s ORDER BY %d", versions,
		range_query(scd2_companion_columns(layout, events, "e._scd2_serial"),
					scd2_relation_sql(events), entity, "_scd2_at",
					psprintf(" AND h._scd2_kind IN ('%c', '%c')", ROW_LIVE, ROW_DELETE)),
		layout->ncolumns + FIELD_AT + 1);
}

static void
fetch(Stored *stored)
{
	TupleTableSlot *slot = scd2_cursor_next(stored->cursor);

	stored->fetched.kind = ROW_NONE;
	if (slot != NULL)
		scd2_row_from_slot(stored->layout, &stored->fetched, slot);
}

/* "entities" is NULL if the history is empty. */
Stored *
scd2_stored_begin(Load *load, Tuplestorestate *entities)
{
	Stored *stored = palloc0(sizeof(Stored));
	RoleScope scope;

	stored->layout = &load->layout;
	stored->entities = entities;
	if (entities == NULL)
		return stored;

	stored->buffer = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	stored->slot = MakeSingleTupleTableSlot(load->layout.desc, &TTSOpsMinimalTuple);
	scd2_row_init(stored->layout, &stored->fetched);
	scd2_row_init(stored->layout, &stored->buffered);
	scd2_register_rows("scd2_entities", entities, load->layout.desc);

	/* The caller's rights were checked; only the owner's reach the companion too. */
	scope = scd2_enter_role(load->history->owner);
	stored->cursor = scd2_cursor_open(psprintf(
		"SELECT t.* FROM scd2_entities e, LATERAL (%s) t", timeline_query(load)));
	scd2_leave_role(scope);

	fetch(stored);
	return stored;
}

static void
unbuffer(Stored *stored)
{
	/* A row read back from disk is allocated now, and freed by the next call. */
	MemoryContext caller = MemoryContextSwitchTo(stored->layout->context);

	stored->buffered.kind = ROW_NONE;
	if (tuplestore_gettupleslot(stored->buffer, true, false, stored->slot))
		scd2_row_from_slot(stored->layout, &stored->buffered, stored->slot);
	MemoryContextSwitchTo(caller);
}

/* Moves to an entity, and fills in its "open" and "newest". */
void
scd2_stored_seek(Stored *stored, Entity *entity)
{
	Row *row = &stored->fetched;
	TimestampTz implied = DT_NOBEGIN; /* the latest version start that is an event */
	TimestampTz implied_before = DT_NOBEGIN;
	TimestampTz marked = DT_NOBEGIN;

	entity->open.kind = ROW_NONE;
	entity->newest = DT_NOBEGIN;
	if (stored->cursor == NULL)
		return;

	ExecClearTuple(stored->slot);
	tuplestore_clear(stored->buffer);
	for (; row->kind != ROW_NONE && row->serial <= entity->serial; fetch(stored))
	{
		CHECK_FOR_INTERRUPTS();
		if (row->serial < entity->serial)
			continue;

		/* A version's start is an event unless a mark, in either order, shares it. */
		if (row->kind == ROW_LIVE || row->kind == ROW_DELETE)
			entity->newest = row->at;
		else if (row->kind == ROW_ABSENT || row->kind == ROW_RETURN)
			marked = row->at;
		else if (row->kind == ROW_VERSION)
		{
			implied_before = implied;
			implied = row->at;
		}
		if (implied == marked)
			implied = implied_before;

		if ((row->kind == ROW_VERSION || row->kind == ROW_TOMBSTONE) &&
			row->until == DT_NOEND)
			scd2_row_copy(stored->layout, &entity->open, row);
		scd2_row_spool(stored->layout, row, stored->buffer);
	}
	entity->newest =
		entity->open.kind == ROW_NONE ? DT_NOBEGIN : Max(entity->newest, implied);
	unbuffer(stored);
}

/* The entity's next instant.  At the end, its time is DT_NOEND. */
void
scd2_stored_next(Stored *stored, Instant *instant)
{
	Row *row = &stored->buffered;

	instant->version.kind = instant->mark.kind = instant->event.kind = ROW_NONE;
	instant->at = row->kind == ROW_NONE ? DT_NOEND : row->at;

	for (; row->kind != ROW_NONE && row->at == instant->at; unbuffer(stored))
	{
		Row *part = &instant->version;

		if (row->kind == ROW_LIVE || row->kind == ROW_DELETE)
			part = &instant->event;
		else if (row->kind == ROW_ABSENT || row->kind == ROW_RETURN)
			part = &instant->mark;
		scd2_row_copy(stored->layout, part, row);
	}
}

void
scd2_stored_end(Stored *stored)
{
	if (stored->cursor == NULL)
		return;
	scd2_cursor_close(stored->cursor);
	ExecDropSingleTupleTableSlot(stored->slot);
	tuplestore_end(stored->buffer);
	tuplestore_end(stored->entities);
}
