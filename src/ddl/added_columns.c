/*
 * added_columns.c
 *	  Records which versions, events and rejects know a column that was added after them.
 *
 * In event time, a null in such a column is either a value that was loaded, or stands for
 * one that is not known, which a repeat of the event may fill in.  Two things are stored
 * to tell them apart.
 *
 * One is each added column's added_after: the greatest _version_id at the time when a
 * source first had it.  The nulls of versions up to that one are unknown.  Where that is
 * not true of a version's first event, the event is remembered.  The settings must stay
 * readable by release 1.0, so they have only the columns and those times.  The ids are a
 * JSON object, in the comment on NULLS_COLUMN of the events table.
 *
 * The other is NULLS_COLUMN itself, in which an event or a reject lists its known nulls.
 *
 * All use the names of the events table's copies, and are renamed together with those.
 */
#include "postgres.h"

#include "commands/comment.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

/* As Column.added_after: every version knows the column. */
#define NO_VERSIONS PG_INT64_MIN

/* Makes the settings say what the columns' descriptions do. */
static void
update_settings(History *history)
{
	Settings *settings = &history->settings;

	settings->added_columns = settings->added_at = NIL;
	for (int c = 0; history->event_time && c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		column->has_added_after = column->is_added;
		if (!column->is_added)
			continue;
		settings->added_columns = lappend(settings->added_columns, column->name);
		settings->added_at =
			lappend(settings->added_at, scd2_instant_text(column->added_at));
	}
	scd2_resolve_added_columns(history);
}

/* The greatest _version_id of the versions that meet a condition, or NO_VERSIONS. */
static int64
greatest_id(const History *history, const char *condition)
{
	int level = scd2_pin_ddl(); /* the transaction may still have to add a column */

	scd2_execute_as(history->owner, "SELECT max(_version_id)::bigint FROM %s WHERE %s",
					history->sql, condition);
	scd2_unpin(level);
	return scd2_result_int64(NO_VERSIONS);
}

/* The stored ids, as text; NULL if there are none. */
static char *
stored_ids(Oid events)
{
	return scd2_has_known_nulls(events)
			   ? GetComment(events, RelationRelationId, get_attnum(events, NULLS_COLUMN))
			   : NULL;
}

static char *
ids_to_store(const History *history)
{
	JsonbParseState *state = NULL;

	if (history->added.count == 0)
		return NULL;
	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach_column(c, history->added)
		scd2_push_text(&state, history->columns[c].name,
					   psprintf(INT64_FORMAT, history->columns[c].added_after));
	return scd2_json_to_text(
		JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

/* Does the events table have the ids that scd2_note_added_columns has worked out? */
bool
scd2_added_ids_are_stored(const History *history, Oid events)
{
	return scd2_same_text(stored_ids(events), ids_to_store(history));
}

/* Stores them, as the table's owner.  Its columns must match the history's. */
void
scd2_store_added_ids(const History *history, Oid events)
{
	if (!scd2_added_ids_are_stored(history, events))
		scd2_execute_as(scd2_owner_role(events),
						"COMMENT ON COLUMN %s." NULLS_COLUMN " IS %s",
						scd2_relation_sql(events),
						scd2_nullable_literal(ids_to_store(history)));
}

/*
 * Gives a column the added_after that is stored under its former name, unless this call
 * has already set a newer one.
 */
static void
read_id(History *history, Jsonb *ids, const char *stored, const char *name)
{
	int c = scd2_column_position(history, name);
	JsonbValue *id =
		JB_ROOT_IS_OBJECT(ids)
			? getKeyJsonValueFromContainer(&ids->root, stored, (int) strlen(stored), NULL)
			: NULL;

	if (c == NO_COLUMN || history->columns[c].has_added_after || id == NULL ||
		scd2_json_text(id) == NULL)
		return;
	history->columns[c].added_after = pg_strtoint64(scd2_json_text(id));
	history->columns[c].has_added_after = true;
}

/*
 * Reads the stored ids, and gives the settings' entries the present names of their
 * columns.  Returns the names of the columns that have no copy in the events table
 * yet.
 */
static List *
read_record(History *history, Oid events)
{
	Settings *settings = &history->settings;
	char *stored = stored_ids(events);
	Jsonb *ids =
		DatumGetJsonbP(scd2_text_value(JSONBOID, stored != NULL ? stored : "{}"));
	List *copies;
	List *present = scd2_present_names(history, events, &copies);
	List *renamed = NIL;
	ListCell *cell;

	foreach(cell, settings->added_columns)
	{
		char *former = lfirst(cell);
		int copy = scd2_exact_name(former, copies);
		char *name = former;

		/* No column has the empty name, so a dropped column's entry will be left out. */
		if (copy != NAME_UNKNOWN)
			name = list_nth(present, copy) != NULL ? list_nth(present, copy) : "";

		renamed = lappend(renamed, name);
		read_id(history, ids, former, name);
	}
	settings->added_columns = renamed;
	scd2_resolve_added_columns(history);

	foreach(cell, present)
	{
		if (lfirst(cell) == NULL)
			present = foreach_delete_current(present, cell);
	}
	return scd2_names_without(scd2_column_names(history), present);
}

/*
 * Works out the ids that are not stored from _recorded_at, which is what release 1.0 went
 * by.  That release also listed every column that lay after the control columns when it
 * took up a table.  Those were not added, and are told by having the time of a key column.
 */
static void
derive_ids(History *history)
{
	TimestampTz taken_up = DT_NOBEGIN;

	foreach_column(c, history->key)
	{
		if (history->columns[c].is_added)
			taken_up = history->columns[c].added_at;
	}
	foreach_column(c, history->added)
	{
		Column *column = &history->columns[c];

		if (column->added_at == DT_NOEND)
			column->added_after = ALL_VERSIONS;
		else if (column->added_at == taken_up)
			column->is_added = false;
		else if (!column->has_added_after)
			column->added_after =
				greatest_id(history, psprintf("_recorded_at < %s",
											  scd2_instant_sql(column->added_at)));
	}
}

/*
 * Brings the record of added columns up to date with users' DDL, in memory only.  Call it
 * at most once between two calls of scd2_sync_companion_columns on the events.
 */
void
scd2_note_added_columns(History *history)
{
	Oid events =
		history->event_time ? scd2_find_companion(history, COMPANION_EVENTS) : InvalidOid;
	List *unseen = OidIsValid(events) ? read_record(history, events) : NIL;
	bool is_empty;

	derive_ids(history);

	/* An emptied history drops its recorded ids, since it may give them out again. */
	is_empty = history->added.count > 0 && scd2_is_empty(history);

	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		if (column->use == COLUMN_KEY)
			column->is_added = false;
		else if (column->is_added)
			column->is_added = !is_empty || column->added_at == DT_NOEND;
		else if (!OidIsValid(column->stored_type) || scd2_has_name(column->name, unseen))
		{
			column->is_added = true;
			column->added_at = DT_NOEND;
			column->added_after = ALL_VERSIONS;
		}
	}
	update_settings(history);
}

/*
 * Notes, in memory only, that a load which starts "now" is the first to have these
 * columns.  Unless it is a dry run, the caller holds the writers' lock exclusively, so
 * that no version is written meanwhile.
 */
void
scd2_note_first_supplied(History *history, ColumnSet columns, TimestampTz now)
{
	int64 last_id = greatest_id(history, "true");

	foreach_column(c, columns)
	{
		Column *column = &history->columns[c];

		column->is_added = last_id != NO_VERSIONS;
		column->added_at = now;
		column->added_after = last_id;
	}
	update_settings(history);
}
