/*
 * fetch.c
 *	  Fetches the versions, events and corrections of some of a batch's entities.
 *
 * The entities are listed first.  One query then looks each up by index, in the batch's
 * order.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "load/past/past.h"

struct PastFetcher
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Spool
		requests; /* for each entity: its key, its number, and Entity.since as the time */
	Row row;

	Cursor *cursor; /* NULL until scd2_fetcher_open */
	Row fetched;	/* the cursor's next row */
	int64 entity;	/* the number of the one that is being fetched */
	bool has_lent;	/* "fetched" has been handed out, and the cursor has yet to move */

	/* One entity's rows, which are read twice: to summarize them, and to decide. */
	Spool past;
};

/* A condition that finds the rows "h" of the entity "e". */
static char *
entity_condition(const History *history)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, scd2_same_key_sql(history, "h", "e"));

	/* Where a dry run has not really widened an integer key, its index needs an integer. */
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

/* An expression for the time of the entity's last row in a table before its "since". */
static char *
last_time_before(const char *table, const char *entity, const char *time)
{
	return psprintf("coalesce((SELECT h.%s FROM %s h WHERE %s AND h.%s < e._scd2_at"
					" ORDER BY 1 DESC LIMIT 1), '-infinity')",
					time, table, entity, time);
}

/*
 * A companion, or InvalidOid if there is no need to read it.  A trigger keeps its plan,
 * and so reads even an empty one.
 */
static Oid
companion_to_read(const LoadTarget *target, const LoadSpec *spec, CompanionKind kind)
{
	Oid companion;

	if (spec->kind == LOAD_TRIGGER)
	{
		const Heap *heap = kind == COMPANION_EVENTS ? target->storage->events
													: target->storage->corrections;

		return heap != NULL ? heap->relid : InvalidOid;
	}
	if (spec->kind == LOAD_CORRECT && kind == COMPANION_EVENTS)
		return InvalidOid;
	companion = scd2_find_companion(target->history, kind);
	return OidIsValid(companion) && scd2_companion_has_rows(companion) ? companion
																	   : InvalidOid;
}

/*
 * The start of the entity's last version before "since" that a live event began.  A
 * version that a return began does not show which overwrite values that event had.
 */
static char *
last_event_version(const History *history, const char *entity, const char *events)
{
	return last_time_before(
		history->sql,
		psprintf("%s AND NOT h._deleted AND NOT EXISTS (SELECT FROM %s b WHERE %s"
				 " AND b._scd2_at = h._available_from AND b._scd2_kind = '%c')",
				 entity, events, scd2_same_key_sql(history, "b", "h"), ROW_RETURN),
		FROM_COLUMN);
}

/* A condition: the load may fill in one of the entity's remembered events. */
static char *
may_fill(const RowFormat *format, const char *entity, Oid companion)
{
	return psprintf("EXISTS (SELECT FROM %s h WHERE %s AND h._scd2_at >= e._scd2_at"
					" AND h._scd2_kind = '%c' AND strpos(%s, '1') > 0)",
					scd2_relation_sql(companion), entity, ROW_LIVE,
					scd2_unknown_sql(format, companion));
}

/* The time of the entity's last remembered event before its "since". */
static char *
last_remembered_event(const char *entity, const char *events)
{
	return last_time_before(events,
							psprintf("%s AND h._scd2_kind IN ('%c', '%c')", entity,
									 ROW_LIVE, ROW_DELETE),
							"_scd2_at");
}

/*
 * The start of the version in effect at the entity's last event before its "since".  The
 * values that a partial row omits flow from that event, across any absences.
 */
static char *
version_of_last_event(const History *history, const char *entity, const char *events)
{
	return last_time_before(history->sql,
							psprintf("%s AND h._available_from <= greatest(%s, %s)",
									 entity, last_remembered_event(entity, events),
									 last_event_version(history, entity, events)),
							FROM_COLUMN);
}

/* A window may remove the event whose overwrite values a returned entity shows. */
static bool
restores_overwritten(const History *history, const LoadSpec *spec)
{
	return history->overwrite.count > 0 && spec->window_start != DT_NOEND;
}

/* The start of the first version that matters.  "events" may be invalid. */
static char *
first_version_sql(const History *history, const LoadSpec *spec, Oid events)
{
	char *entity = entity_condition(history);

	if (OidIsValid(events) && restores_overwritten(history, spec))
		return last_event_version(history, entity, scd2_relation_sql(events));
	if (OidIsValid(events) && history->is_partial)
		return version_of_last_event(history, entity, scd2_relation_sql(events));
	return last_time_before(history->sql, entity, FROM_COLUMN);
}

static char *
versions_query(const RowFormat *format)
{
	return psprintf("SELECT %s FROM %s h WHERE %s",
					scd2_version_columns(format, format->all, "e._scd2_entity"),
					format->history->sql, entity_condition(format->history));
}

/* A query for the versions and events of the entity "e", in order of time. */
static char *
past_query(const LoadTarget *target, const LoadSpec *spec, Oid companion)
{
	const History *history = target->history;
	const RowFormat *format = &target->format;
	char *entity = entity_condition(history);
	char *table = OidIsValid(companion) ? scd2_relation_sql(companion) : NULL;
	bool restores = restores_overwritten(history, spec);
	char *first_version = first_version_sql(history, spec, companion);
	StringInfoData sql;
	char *first_event;
	char *events;

	initStringInfo(&sql);
	appendStringInfo(&sql, "(%s AND h._available_from >= %s ORDER BY h._available_from)",
					 versions_query(format), first_version);
	if (table == NULL)
		return sql.data;

	events = psprintf("SELECT %s FROM %s h WHERE %s",
					  scd2_companion_columns(format, companion, "NULL", "e._scd2_entity"),
					  table, entity);
	first_event = last_remembered_event(entity, table);

	/* A value fills a whole version only if none of its earlier events knows the column. */
	if (restores)
		first_event = first_version;
	else if (history->added.count > 0 && !history->is_partial)
		first_event =
			psprintf("CASE WHEN %s THEN %s ELSE %s END",
					 may_fill(format, entity, companion), first_version, first_event);
	appendStringInfo(&sql, " UNION ALL (%s AND h._scd2_at >= %s ORDER BY h._scd2_at)",
					 events, first_event);

	/* The decider must then know whether the first version's event is remembered already. */
	if ((scd2_versions_drift(history) || history->is_partial) && !restores)
		appendStringInfo(&sql,
						 " UNION ALL (%s AND h._scd2_at = %s AND h._scd2_at < %s ORDER BY h._scd2_at)",
						 events, first_version, first_event);
	appendStringInfo(&sql, " ORDER BY %d", format->ncolumns + FIELD_AT + 1);
	return sql.data;
}

/*
 * The query for a history that has corrections.  Where they reach the versions that
 * matter, it gives the entity's whole past, since an uncorrected version may have begun
 * long before.
 */
static char *
query_with_corrections(const LoadTarget *target, const LoadSpec *spec,
					   const char *entities, Oid events, Oid corrections)
{
	const History *history = target->history;
	char *of_entity = psprintf("FROM %s h WHERE %s", scd2_relation_sql(corrections),
							   entity_condition(history));

	/*
	 * The key is not handed on by the subquery, which would hide a constant from the
	 * planner.
	 */
	return psprintf("SELECT t.* FROM %s k, LATERAL (SELECT CASE WHEN EXISTS (SELECT %s"
					" AND h._scd2_at >= %s) THEN '-infinity' ELSE e._scd2_at END"
					" FROM (SELECT k.*) e OFFSET 0) s (at),"
					" LATERAL (SELECT %s, k._scd2_entity, s.at AS _scd2_at) e,"
					" LATERAL ((%s) UNION ALL (SELECT %s %s AND e._scd2_at = '-infinity'"
					" ORDER BY h._scd2_at) ORDER BY %d) t",
					entities, of_entity, first_version_sql(history, spec, events),
					scd2_column_list(history, history->key, "k."),
					past_query(target, spec, events),
					scd2_correction_columns(&target->format, corrections,
											"e._scd2_entity"),
					of_entity, target->format.ncolumns + FIELD_AT + 1);
}

/* The query for the pasts of all the entities in a FROM item. */
static char *
batch_query(const LoadTarget *target, const LoadSpec *spec, const char *entities)
{
	Oid events = companion_to_read(target, spec, COMPANION_EVENTS);
	Oid corrections = companion_to_read(target, spec, COMPANION_CORRECTIONS);

	if (OidIsValid(corrections))
		return query_with_corrections(target, spec, entities, events, corrections);
	return psprintf("SELECT t.* FROM %s e, LATERAL (%s) t", entities,
					!target->history->event_time && spec->replaces == REPLACE_NONE
						? psprintf("%s AND h._available_until IS NULL OFFSET 0",
								   versions_query(&target->format))
						: past_query(target, spec, events));
}

/* Starts an empty list of entities. */
PastFetcher *
scd2_fetcher_begin(const LoadTarget *target, const LoadSpec *spec)
{
	PastFetcher *fetcher = palloc(sizeof(PastFetcher));

	*fetcher = (PastFetcher){target, spec};
	scd2_spool_init(&fetcher->requests, &target->format);
	scd2_spool_init(&fetcher->past, &target->format);
	scd2_row_init(&target->format, &fetcher->row);
	scd2_row_init(&target->format, &fetcher->fetched);
	return fetcher;
}

/* Puts an entity on the list, after all those with lesser numbers. */
void
scd2_fetcher_request(PastFetcher *fetcher, const Row *key, const Entity *entity)
{
	scd2_row_borrow(&fetcher->target->format, &fetcher->row, key);
	fetcher->row.entity = entity->number;
	fetcher->row.at = entity->since;
	scd2_spool_put(&fetcher->requests, &fetcher->row);
}

static void
advance(PastFetcher *fetcher)
{
	TupleTableSlot *slot = scd2_cursor_next(fetcher->cursor);

	fetcher->fetched.kind = ROW_NONE;
	if (slot != NULL)
		scd2_row_from_slot(&fetcher->target->format, &fetcher->fetched, slot);
}

/* The only listed entity as constants, with which the planner locks only its partitions. */
static char *
only_entity_sql(PastFetcher *fetcher)
{
	const History *history = fetcher->target->history;
	const Row *row = &fetcher->row;
	StringInfo sql = makeStringInfo();

	(void) scd2_spool_get(&fetcher->requests, &fetcher->row);
	foreach_column(c, history->key)
		appendStringInfo(sql, "%s AS %s, ",
						 scd2_constant_sql(&history->columns[c], row->values[c]),
						 quote_identifier(history->columns[c].name));
	scd2_spool_rewind(&fetcher->requests);
	return psprintf("(SELECT %s" INT64_FORMAT "::bigint AS _scd2_entity, %s AS _scd2_at)",
					sql->data, row->entity,
					row->at == DT_NOBEGIN ? "NULL::timestamptz"
										  : scd2_instant_sql(row->at));
}

/* Ends the list, and starts the query under the active snapshot. */
void
scd2_fetcher_open(PastFetcher *fetcher)
{
	const LoadTarget *target = fetcher->target;
	bool is_constant = fetcher->spec->kind == LOAD_TRIGGER &&
					   target->storage->is_partitioned &&
					   scd2_spool_count(&fetcher->requests) == 1;
	char *entities = is_constant ? only_entity_sql(fetcher) : "scd2_entities";
	SavedRole saved;

	scd2_spool_register(&fetcher->requests, "scd2_entities");

	/* Only the owner can read the companion.  The caller's rights have been checked. */
	saved = scd2_enter_role(target->history->owner);
	fetcher->cursor = scd2_cursor_open(is_constant ? NULL : target->plans,
									   batch_query(target, fetcher->spec, entities));
	scd2_leave_role(saved);
	advance(fetcher);
}

/* The number of the next entity on the list; 0 at the end. */
int64
scd2_fetcher_next_entity(PastFetcher *fetcher)
{
	return scd2_spool_get(&fetcher->requests, &fetcher->row) ? fetcher->row.entity : 0;
}

/* Gives the cursor's rows of one entity, and keeps a copy of each. */
static bool
fetch_and_keep(void *arg, Row *row)
{
	PastFetcher *fetcher = arg;

	if (fetcher->has_lent)
		advance(fetcher);
	fetcher->has_lent =
		fetcher->fetched.kind != ROW_NONE && fetcher->fetched.entity == fetcher->entity;
	row->kind = ROW_NONE;
	if (fetcher->has_lent)
	{
		scd2_row_borrow(&fetcher->target->format, row, &fetcher->fetched);
		scd2_spool_put(&fetcher->past, row);
	}
	return fetcher->has_lent;
}

static bool
read_kept(void *past, Row *row)
{
	return scd2_spool_get(past, row);
}

/*
 * Summarizes the entity that scd2_fetcher_next_entity has just named, and returns its
 * past.  That is good until the next call.
 */
RowStream
scd2_fetch_past(PastFetcher *fetcher, Entity *entity)
{
	fetcher->entity = entity->number;
	scd2_spool_clear(&fetcher->past);
	scd2_summarize_past(&fetcher->target->format, entity,
						(RowStream){fetch_and_keep, fetcher}, &fetcher->row);
	return (RowStream){read_kept, &fetcher->past};
}

/* Closes the query, and frees the list. */
void
scd2_fetcher_end(PastFetcher *fetcher)
{
	if (fetcher->cursor != NULL)
		scd2_cursor_close(fetcher->cursor);
	scd2_spool_end(&fetcher->past);
	scd2_spool_end(&fetcher->requests);
}
