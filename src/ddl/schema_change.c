/*
 * schema_change.c
 *	  Adds a history's columns and changes their types, as its SourceMap says.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "ddl/publishing.h"

/*
 * Adds to the table the columns that only the description has, and sets their
 * stored_type.  If there are any, takes AccessExclusiveLock on the current views and
 * then on the table.  The caller refreshes the views.
 */
void
scd2_add_new_columns(History *history)
{
	StringInfoData changes;

	initStringInfo(&changes);
	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		if (OidIsValid(column->stored_type))
			continue;
		appendStringInfo(&changes, "%sADD %s", changes.len > 0 ? ", " : "",
						 scd2_column_definition(column));
		column->stored_type = column->type;
	}
	if (changes.len == 0)
		return;

	scd2_lock_current_views(history->relid);
	scd2_execute("ALTER TABLE %s %s", history->sql, changes.data);
}

static void
append_type_change(StringInfo changes, Column *column, const char *expression)
{
	appendStringInfo(changes, "%sALTER %s TYPE %s%s USING %s",
					 changes->len > 0 ? ", " : "", quote_identifier(column->name),
					 scd2_type_sql(column->type, -1),
					 scd2_collation_sql(column->collation), expression);
	column->stored_type = column->type;
}

/*
 * Gives the widened and retyped columns their described types, and sets their
 * stored_type.  Drops the current and published views first and creates them again, so
 * they and then the table get AccessExclusiveLock.  Widened values are cast through text,
 * so that the real 0.1 becomes the 0.1 that a wider source holds.
 */
static void
change_types(History *history, const SourceMap *map)
{
	List *views = scd2_drop_current_views(history->relid);
	StringInfoData changes;
	SavedRole saved = scd2_enter_role(GetUserId());

	views = list_concat(views, scd2_drop_published_views(history, map->widened));
	views = list_concat(views, scd2_drop_published_views(history, map->retyped));
	initStringInfo(&changes);
	foreach_column(c, map->widened)
	{
		Column *column = &history->columns[c];

		append_type_change(&changes, column,
						   psprintf("%s::pg_catalog.text::%s",
									quote_identifier(column->name),
									scd2_type_sql(column->type, -1)));
	}
	foreach_column(c, map->retyped)
	{
		Column *column = &history->columns[c];

		append_type_change(&changes, column,
						   scd2_conversion_sql(history, column,
											   quote_identifier(column->name), false));
	}
	scd2_execute("ALTER TABLE %s %s", history->sql, changes.data);
	scd2_retype_copies(history, map->retyped);
	scd2_restore_views(views);
	scd2_leave_role(saved);
}

/*
 * Reports the differences that scd2_map_source found, as notices.  Unless dry_run, then
 * alters the table, its current views and its companions to match the description.  "now"
 * is the load's start.  If the map needs DDL, the caller must hold the writers' lock
 * exclusively.
 */
void
scd2_adapt_to_source(History *history, const SourceMap *map, TimestampTz now,
					 bool dry_run)
{
	ListCell *cell;
	int level;

	foreach(cell, map->notices)
		ereport(NOTICE, errmsg("source \"%s\": %s", map->name, (char *) lfirst(cell)));
	if (map->first_supplied.count > 0)
		scd2_note_first_supplied(history, map->first_supplied, now);
	if (dry_run || !map->needs_ddl)
		return;

	level = scd2_pin_ddl();
	scd2_add_new_columns(history);
	if (map->widened.count > 0 || map->retyped.count > 0)
		change_types(history, map);
	if (map->alters_history)
		scd2_refresh_current_views(history->relid);
	scd2_maintain_companions(history);
	scd2_unpin(level);
}
