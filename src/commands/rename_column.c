/*
 * rename_column.c
 *	  scd2_rename_column: gives a column another name, wherever a history keeps its name.
 *
 * The table may have the old name, the new one or both.  With both, ddl/fold_columns.c
 * first makes them one column.  With the new one only, the user has renamed it already,
 * and the rest catches up.  The companions follow as they do after any ALTER TABLE.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "commands/commands.h"
#include "ddl/publishing.h"

typedef struct Renaming
{
	char *from;
	char *to;
	bool has_from; /* the table has a column of that name */
	bool has_to;
} Renaming;

static char *
name_argument(FunctionCallInfo fcinfo, int argno, const char *argument)
{
	char *name;

	scd2_require_argument(fcinfo, argno, argument);
	name = scd2_text_argument(fcinfo, argno);
	if (*name == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("%s is not a column's name", argument),
				errhint("Pass a name of 1 to %d bytes, without quotes.", NAMEDATALEN - 1));
	return name;
}

static void
refuse_reserved(const History *history, const char *name)
{
	if (scd2_is_reserved_name(name))
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("cannot rename a column of history \"%s\" from or to \"%s\"",
					   history->name, name),
				errdetail("That name is reserved."), scd2_errcolumn(history, name));
}

/* The names that the columns had when scd2 last looked, in any order and with repeats. */
static List *
remembered_names(const History *history)
{
	List *names = scd2_named_columns(&history->settings);
	List *relations = scd2_current_views(history->relid, GetUserId());
	ListCell *cell;

	foreach(cell, list_concat(relations, scd2_entity_companions(history)))
		names = list_concat(names, scd2_all_column_names(lfirst_oid(cell)));
	return names;
}

/* The spelling that a name has among those that the table has lost; NULL if it is none. */
static char *
lost_name(const History *history, const char *name)
{
	List *lost = NIL;
	int position;
	ListCell *cell;

	foreach(cell, remembered_names(history))
	{
		if (get_attnum(history->relid, lfirst(cell)) == InvalidAttrNumber)
			lost = scd2_add_name(lost, lfirst(cell));
	}
	position = lost != NIL ? scd2_match_name(name, lost) : NAME_UNKNOWN;
	return position >= 0 ? list_nth(lost, position) : NULL;
}

/*
 * Finds the two columns, by names in any letter case.  An exact name comes first, so that
 * the two may differ only in case.  Renaming.from is NULL if there is nothing left to do.
 */
static Renaming
find_columns(const History *history, char *from, char *to)
{
	List *names = scd2_all_column_names(history->relid);
	int exact = scd2_exact_name(to, names);
	Renaming renaming = {.to = to, .has_to = exact != NAME_UNKNOWN};

	if (renaming.has_to)
		names = list_delete_nth_cell(names, exact);
	renaming.has_from =
		strcmp(from, to) != 0 && scd2_match_name(from, names) != NAME_UNKNOWN;
	if (renaming.has_from)
	{
		int position = scd2_require_column(from, names, "old_name", history->name);

		renaming.from = list_nth(names, position);
		names = list_delete_nth_cell(names, position);
	}
	if (!renaming.has_to && scd2_match_name(to, names) != NAME_UNKNOWN)
	{
		renaming.to =
			list_nth(names, scd2_require_column(to, names, "new_name", history->name));
		renaming.has_to = true;
	}

	if (!renaming.has_from && !renaming.has_to)
		(void) scd2_require_column(from, names, "old_name", history->name);
	if (!renaming.has_from)
		renaming.from = lost_name(history, from);
	return renaming;
}

/* Refuses the call if the key or effective column was dropped rather than renamed. */
static void
require_same_column(const History *history, const Settings *before, Renaming renaming)
{
	bool is_key = scd2_has_name(renaming.from, before->key);
	bool is_time = scd2_same_text(renaming.from, before->effective_column);

	if ((is_key && !scd2_keeps_key(history, before)) ||
		(is_time && !scd2_keeps_clock(history, before)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"%s\" of history \"%s\" is not its former column \"%s\"",
					   renaming.to, history->name, renaming.from),
				errhint(
					"Pass the name that the column was given, or call scd2_track with the present names."),
				scd2_errcolumn(history, renaming.to));
}

/* Renames the column in the settings.  Where a wildcard gave it its use, it gets named. */
static void
rename_in_settings(Settings *settings, Renaming renaming)
{
	ColumnUse use = scd2_use_under(settings, renaming.from);
	bool has_own_use = scd2_is_own_column(settings, renaming.to) ||
					   scd2_has_name(renaming.to, scd2_named_columns(settings));
	bool was_kept = scd2_keeps_if_null(settings, renaming.from);
	List **list = use == COLUMN_TRACKED		? &settings->track
				  : use == COLUMN_OVERWRITE ? &settings->overwrite
											: &settings->ignore;

	scd2_rename_in_settings(settings, renaming.from, renaming.to);
	if (!has_own_use && scd2_use_under(settings, renaming.to) != use)
		*list = lappend(list_copy(*list), renaming.to);
	if (was_kept && !scd2_keeps_if_null(settings, renaming.to))
		settings->keep_if_null = lappend(list_copy(settings->keep_if_null), renaming.to);
}

/*
 * Refuses a new name whose asterisk, as a wildcard, would change another column's use.
 */
static void
refuse_wider_match(const History *history, const Settings *before, const char *name)
{
	for (int c = 0; c < history->ncolumns; c++)
	{
		const char *other = history->columns[c].name;

		if (strcmp(other, name) != 0 &&
			(scd2_use_under(before, other) != scd2_use_under(&history->settings, other) ||
			 scd2_keeps_if_null(before, other) !=
				 scd2_keeps_if_null(&history->settings, other)))
			ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
					errmsg("cannot rename a column of history \"%s\" to \"%s\"",
						   history->name, name),
					errdetail("In the settings, that name would also match column \"%s\".",
							  other),
					errhint("Choose a name without an asterisk."),
					scd2_errcolumn(history, name));
	}
}

static void
rename_column(History *history, Renaming renaming)
{
	Settings before = history->settings;

	if (renaming.has_from)
		scd2_execute("ALTER TABLE %s RENAME %s TO %s", history->sql,
					 quote_identifier(renaming.from), quote_identifier(renaming.to));

	history = scd2_describe_table(history->relid);
	history->settings = before;
	rename_in_settings(&history->settings, renaming);
	refuse_wider_match(history, &before, renaming.to);
	scd2_rename_watermark(history, renaming.from, renaming.to);
	scd2_refresh_current_views(history->relid);
	scd2_rename_published_column(history->relid, renaming.from, renaming.to);

	/* If the user has renamed several columns, the call for the last one does the rest. */
	if (!scd2_has_named_columns(history))
	{
		scd2_store_settings(history);
		return;
	}
	scd2_validate_settings(history);
	if (!renaming.has_from)
		require_same_column(history, &before, renaming);
	scd2_maintain_companions(history);
}

/*
 * scd2_rename_column(history, old_name, new_name).  The caller must own the history.
 *
 * Takes the writers' lock.  Unless there is nothing to do, it then takes
 * AccessExclusiveLock on the current views and on the table.
 */
SCD2_FUNCTION(scd2_rename_column, 3, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	char *from = name_argument(fcinfo, 1, "old_name");
	char *to = name_argument(fcinfo, 2, "new_name");
	History *history = scd2_open_to_reshape(relid, "rename_column", "rename its columns");
	Renaming renaming;

	scd2_connect();
	refuse_reserved(history, from);
	refuse_reserved(history, to);
	renaming = find_columns(history, from, to);

	if (renaming.from == NULL)
		ereport(NOTICE, errmsg("history \"%s\" has column \"%s\" already, skipping",
							   history->name, renaming.to));
	else
	{
		int level = scd2_pin_ddl();

		refuse_reserved(history, renaming.from);
		refuse_reserved(history, renaming.to);
		scd2_lock_to_reshape(history);
		if (renaming.has_from && renaming.has_to)
			history = scd2_fold_columns(history, renaming.from, renaming.to);
		rename_column(history, renaming);
		scd2_warn_of_attached_name(history, renaming.from, renaming.to);
		scd2_unpin(level);
	}
	scd2_disconnect();
	PG_RETURN_VOID();
}
