/*
 * ignored_paths.c
 *	  Applies the setting ignore_paths to a history's columns.
 *
 * A path is in force while its column is a tracked json or jsonb column.  It must be so
 * when it is set.  Later the column may get another use or type, which stops no load.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "catalog/history.h"

/* Respells each path's column as scd2_canonicalize_names does, and drops repeats. */
List *
scd2_respell_paths(List *paths, List *names, const char *relation)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, paths)
	{
		JsonPathParts parts = scd2_parse_json_path(lfirst(cell));
		int position = scd2_require_column(parts.column, names, "ignore_paths", relation);

		result =
			scd2_add_name(result, scd2_json_path_in(parts, list_nth(names, position)));
	}
	return result;
}

/* The column of each path. */
List *
scd2_path_columns(List *paths)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, paths)
		names = lappend(names, scd2_parse_json_path(lfirst(cell)).column);
	return names;
}

static bool
is_json(const Column *column)
{
	return column->base_type == JSONOID || column->base_type == JSONBOID;
}

/* Why no path can be in force in a column; NULL if one can. */
static const char *
obstacle(const Settings *settings, const Column *column)
{
	if (column->use != COLUMN_TRACKED)
		return "is not tracked";
	if (!is_json(column))
		return psprintf("has type %s", format_type_be(column->type));

	/* Compare such a column whole, or rows of different rank would pass for repeats. */
	if (scd2_has_name(column->name, settings->order_by) ||
		scd2_same_text(column->name, settings->watermark_column))
		return "puts rows in order";
	return NULL;
}

/* Returns the column that a path leads into; NULL if it is missing or an own column. */
static Column *
column_of(const History *history, const char *path)
{
	int c = scd2_column_position(history, scd2_parse_json_path(path).column);

	return c == NO_COLUMN ? NULL : &history->columns[c];
}

/* Derives each Column.ignored_paths from the settings and from Column.use. */
void
scd2_resolve_paths(History *history)
{
	ListCell *cell;

	for (int c = 0; c < history->ncolumns; c++)
		history->columns[c].ignored_paths = NIL;
	foreach(cell, history->settings.ignore_paths)
	{
		Column *column = column_of(history, lfirst(cell));

		if (column != NULL && obstacle(&history->settings, column) == NULL)
			column->ignored_paths =
				lappend(column->ignored_paths, scd2_parse_json_path(lfirst(cell)).keys);
	}
}

/* Refuses a path that is not in force, unless the settings "before" had it. */
void
scd2_check_new_paths(const History *history, const Settings *before)
{
	ListCell *cell;

	foreach(cell, history->settings.ignore_paths)
	{
		const char *path = lfirst(cell);
		const Column *column = column_of(history, path);
		const char *name = scd2_parse_json_path(path).column;
		const char *why =
			column != NULL ? obstacle(&history->settings, column) : "is not tracked";

		if (why != NULL && !scd2_has_name(path, before->ignore_paths))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid settings for history \"%s\": column \"%s\" named in ignore_paths %s",
						   history->name, name, why),
					errhint(
						"A path must lead into a tracked column of type json or jsonb, other than order_by and watermark_column."),
					scd2_errcolumn(history, name));
	}
}

/*
 * Warns of each tracked column that is compared whole although a path names it.  Returns
 * the texts for the run log.
 */
List *
scd2_warn_of_idle_paths(const History *history)
{
	List *named = scd2_path_columns(history->settings.ignore_paths);
	List *notices = NIL;

	foreach_column(c, history->tracked)
	{
		const Column *column = &history->columns[c];

		if (column->ignored_paths != NIL || !scd2_has_name(column->name, named))
			continue;
		notices =
			lappend(notices,
					psprintf("column \"%s\" %s; comparing it whole, despite ignore_paths",
							 column->name, obstacle(&history->settings, column)));
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("history \"%s\": %s", history->name, (char *) llast(notices)),
				errhint("Change the column back, or remove its paths from ignore_paths."));
	}
	return notices;
}
