/*
 * stored.c
 *	  Fetches the versions and remembered events of a batch's entities.
 *
 * What matters of an entity's past starts with the version in effect just before
 * Entity.since, and with the last remembered event before then.  Mostly that is
 * just the open version, which probe.c finds.  For the other entities, one query
 * looks it up by index, in the batch's order.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "load/load.h"

struct Stored
{
	Load *load;
	const RowFormat *format;
	Row buffered; /* the entity's next row */

	/* The rest serves the query. */
	Tuplestorestate *requests; /* NULL until the first */
	Cursor *cursor;
	Row fetched; /* the cursor's next row */
	TupleTableSlot *slot;

	/* One entity's rows.  The decider needs to know the last before it starts. */
	Tuplestorestate *buffer;
};

/* A column of "h" in the format's type, where the table may lack it or lag behind. */
static void
append_column(StringInfo sql, const Column *column, Oid stored_type)
{
	const char *name = quote_identifier(column->name);

	/* Base types, since a domain might refuse the null. */
	if (stored_type == column->type || stored_type == column->base_type)
		appendStringInfo(sql, "h.%s, ", name);
	else
		appendStringInfo(sql, "%s::%s%s, ",
						 OidIsValid(stored_type) ? psprintf("h.%s::pg_catalog.text", name)
												 : "NULL",
						 scd2_type_sql(column->base_type, -1),
						 scd2_collation_sql(column->collation));
}

static char *
version_columns(const RowFormat *format, ColumnSet wanted, const char *serial)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < format->ncolumns; c++)
	{
		const Column *column = &format->history->columns[c];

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
scd2_version_columns(const RowFormat *format, ColumnSet wanted)
{
	return version_columns(format, wanted, "NULL::bigint");
}

/* The same for the events or rejects "h".  They lag behind only in a dry run. */
char *
scd2_companion_columns(const RowFormat *format, Oid companion, const char *serial)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int c = 0; c < format->ncolumns; c++)
	{
		const Column *column = &format->history->columns[c];

		append_column(&sql, column,
					  get_atttype(companion, get_attnum(companion, column->name)));
	}
	appendStringInfo(&sql,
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

/* The time of the entity's last row in a table before its "since". */
static char *
anchor(const char *table, const char *entity, const char *time)
{
	return psprintf("coalesce((SELECT h.%s FROM %s h WHERE %s AND h.%s < e._scd2_at"
					" ORDER BY 1 DESC LIMIT 1), '-infinity')",
					time, table, entity, time);
}

/* Invalid if there are none.  A plan that is kept must not count on that. */
static Oid
events_to_read(const Load *load)
{
	Oid companion;

	if (load->is_trigger)
		return load->storage->events != NULL ? load->storage->events->relid : InvalidOid;
	companion = scd2_find_companion(load->history, COMPANION_EVENTS);
	return OidIsValid(companion) && scd2_companion_has_rows(companion) ? companion
																	   : InvalidOid;
}

static char *
timeline_query(const Load *load)
{
	const History *history = load->history;
	const RowFormat *format = &load->format;
	char *entity = entity_condition(history);
	char *versions = psprintf("SELECT %s FROM %s h WHERE %s",
							  version_columns(format, format->all, "e._scd2_serial"),
							  history->sql, entity);
	char *first_version = anchor(history->sql, entity, FROM_COLUMN);
	Oid companion = events_to_read(load);
	StringInfoData sql;
	char *first_event;
	char *events;

	if (!history->event_time && !load->correcting && !load->by_transaction)
		return psprintf("%s AND h._available_until IS NULL OFFSET 0", versions);

	initStringInfo(&sql);
	appendStringInfo(&sql, "(%s AND h._available_from >= %s ORDER BY h._available_from)",
					 versions, first_version);
	if (!OidIsValid(companion))
		return sql.data;

	events = psprintf("SELECT %s FROM %s h WHERE %s",
					  scd2_companion_columns(format, companion, "e._scd2_serial"),
					  scd2_relation_sql(companion), entity);
	first_event = anchor(scd2_relation_sql(companion),
						 psprintf("%s AND h._scd2_kind IN ('%c', '%c')", entity, ROW_LIVE,
								  ROW_DELETE),
						 "_scd2_at");
	appendStringInfo(&sql, " UNION ALL (%s AND h._scd2_at >= %s ORDER BY h._scd2_at)",
					 events, first_event);

	/* The timeline must then know whether that start is remembered already. */
	if (scd2_versions_drift(history))
		appendStringInfo(&sql,
						 " UNION ALL (%s AND h._scd2_at = %s AND h._scd2_at < %s ORDER BY h._scd2_at)",
						 events, first_version, first_event);
	appendStringInfo(&sql, " ORDER BY %d", format->ncolumns + FIELD_AT + 1);
	return sql.data;
}

static void
fetch(Stored *stored)
{
	TupleTableSlot *slot = scd2_cursor_next(stored->cursor);

	stored->fetched.kind = ROW_NONE;
	if (slot != NULL)
		scd2_row_from_slot(stored->format, &stored->fetched, slot);
}

Stored *
scd2_stored_begin(Load *load)
{
	Stored *stored = palloc0(sizeof(Stored));

	stored->load = load;
	stored->format = &load->format;
	scd2_row_init(stored->format, &stored->buffered);
	return stored;
}

/* Moves to an entity whose past is just its "open", which may be ROW_NONE. */
void
scd2_stored_assume(Stored *stored, Entity *entity)
{
	entity->owns_open = false;
	entity->marked = DT_NOBEGIN;
	entity->newest = entity->open.kind == ROW_VERSION ? entity->open.at : DT_NOBEGIN;
	stored->buffered.kind = ROW_NONE;
	if (entity->open.kind != ROW_NONE)
		scd2_row_borrow(stored->format, &stored->buffered, &entity->open);
}

/* Puts an entity on the query's list.  The finding travels in place of a kind. */
void
scd2_stored_request(Stored *stored, Row *key, const Entity *entity, Finding finding)
{
	if (stored->requests == NULL)
		stored->requests = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	key->kind = (RowKind) finding;
	key->serial = entity->serial;
	key->at = entity->since;
	scd2_row_spool(stored->format, key, stored->requests);
}

bool
scd2_stored_has_requests(const Stored *stored)
{
	return stored->requests != NULL;
}

void
scd2_stored_open(Stored *stored)
{
	Load *load = stored->load;
	SavedRole saved;

	stored->buffer = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	stored->slot = MakeSingleTupleTableSlot(load->format.desc, &TTSOpsMinimalTuple);
	scd2_row_init(stored->format, &stored->fetched);
	scd2_register_rows("scd2_entities", stored->requests, load->format.desc,
					   load->context);

	/* The caller's rights were checked; only the owner's reach the companion too. */
	saved = scd2_enter_role(load->history->owner);
	stored->cursor =
		scd2_cursor_open(load->plans,
						 psprintf("SELECT t.* FROM scd2_entities e, LATERAL (%s) t",
								  timeline_query(load)));
	scd2_leave_role(saved);
	fetch(stored);
}

/* The number of the next entity on the list; 0 at the end. */
int64
scd2_stored_next_request(Stored *stored, Finding *finding)
{
	Row *request = &stored->buffered;

	/* The query reads the list too. */
	tuplestore_select_read_pointer(stored->requests, 0);
	if (!scd2_row_unspool(stored->format, request, stored->requests, stored->slot))
		return 0;
	*finding = (Finding) request->kind;
	return request->serial;
}

static void
unbuffer(Stored *stored)
{
	stored->buffered.kind = ROW_NONE;
	if (stored->buffer != NULL)
		(void) scd2_row_unspool(stored->format, &stored->buffered, stored->buffer,
								stored->slot);
}

/* Moves to an entity on the list, and fills in what is stored of it. */
void
scd2_stored_fetch(Stored *stored, Entity *entity)
{
	Row *row = &stored->fetched;
	TimestampTz implied = DT_NOBEGIN; /* the latest version start that is an event */
	TimestampTz implied_before = DT_NOBEGIN;

	entity->open.kind = ROW_NONE;
	entity->newest = entity->marked = DT_NOBEGIN;
	ExecClearTuple(stored->slot);
	tuplestore_clear(stored->buffer);
	for (; row->kind != ROW_NONE && row->serial == entity->serial; fetch(stored))
	{
		CHECK_FOR_INTERRUPTS();

		/* A version's start is an event unless a mark, in either order, shares it. */
		if (row->kind == ROW_LIVE || row->kind == ROW_DELETE)
			entity->newest = row->at;
		else if (row->kind == ROW_ABSENT || row->kind == ROW_RETURN)
			entity->marked = row->at;
		else if (row->kind == ROW_VERSION)
		{
			implied_before = implied;
			implied = row->at;
		}
		if (implied == entity->marked)
			implied = implied_before;

		if ((row->kind == ROW_VERSION || row->kind == ROW_TOMBSTONE) &&
			row->until == DT_NOEND)
			scd2_row_copy(stored->format, &entity->open, row);
		scd2_row_spool(stored->format, row, stored->buffer);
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
		scd2_row_copy(stored->format, part, row);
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
	tuplestore_end(stored->requests);
}
