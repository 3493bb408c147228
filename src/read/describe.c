/*
 * describe.c
 *	  Describes the relation that a reader is called on.
 *
 * A view such as SELECT * FROM a history shows it whole, and is read under the history's
 * settings.  Queries still go through the view, so its rights apply.  A current view
 * hides the past, and so a reader on one warns.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "read/read.h"

/*
 * The table or view whose row type a reader's first argument has.  Any other type is an
 * error.  Takes no lock.
 */
Oid
scd2_row_type_relation(Oid type)
{
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid) || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a history", format_type_be(type)),
				errhint(
					"Readers take the history as a null of its type: NULL::accounts_history."));
	return relid;
}

/*
 * Finds what lies behind a relation.  A published view without the past is an error, as
 * is a view on one.
 */
static Origin
readable_origin(Oid relid)
{
	Origin origin = scd2_find_origin(relid);
	const PublishedView *published = origin.published;

	if (published != NULL && !published->has_past)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("published view \"%s\" does not show the past",
					   get_rel_name(published->relid)),
				errhint(
					"Select from it directly, or pass a view that was published with rows => 'all'."));
	return origin;
}

/* Describes a relation with settings, or a combined history, without resolving them. */
static History *
describe_origin(Oid relid)
{
	const Combination *combination = scd2_find_combination(relid);
	History *view;

	if (combination == NULL)
		return scd2_describe_history(relid);
	check_stack_depth();
	view = scd2_describe_table(relid);
	scd2_combine_settings(view, combination, scd2_describe_keyed(combination->history),
						  scd2_describe_keyed(combination->other));
	return view;
}

/* The view's name for a column of its origin, or NULL if it does not show that column. */
static char *
shown_name(const History *view, const Origin *origin, const char *column)
{
	AttrNumber number = get_attnum(origin->history, column);
	ListCell *cell;

	foreach(cell, origin->columns)
	{
		if (number != InvalidAttrNumber && lfirst_int(cell) == number)
			return get_attname(view->relid,
							   (AttrNumber) (foreach_current_index(cell) + 1), false);
	}
	return NULL;
}

static bool
shows_control_columns(const History *view, const Origin *origin)
{
	for (int i = 0; i < CONTROL_COLUMNS; i++)
	{
		const char *name = shown_name(view, origin, scd2_control_columns[i].name);

		if (name == NULL || strcmp(name, scd2_control_columns[i].name) != 0)
			return false;
	}
	return true;
}

/*
 * If a view shows all rows of a history, with its key and control columns, gives it the
 * history's settings for reading and returns true.  A published view with house names
 * needs only the key.  Columns go by the view's names, since a view does not follow when
 * the history gains or renames one.
 */
static bool
inherit_settings(History *view, const Origin *origin)
{
	Settings settings = scd2_default_settings();
	const History *history;
	ListCell *cell;

	if (!OidIsValid(origin->history) ||
		(view->house == NULL &&
		 !(origin->has_all_rows && shows_control_columns(view, origin))))
		return false;

	history = describe_origin(origin->history);
	foreach(cell, history->settings.key)
	{
		char *name = shown_name(view, origin, lfirst(cell));

		if (name == NULL)
			return false;
		settings.key = lappend(settings.key, name);
	}
	settings.track = NIL;
	for (int c = 0; c < history->ncolumns; c++)
	{
		const char *column = history->columns[c].name;
		char *name = shown_name(view, origin, column);

		if (name != NULL && scd2_use_under(&history->settings, column) == COLUMN_TRACKED)
			settings.track = lappend(settings.track, name);
	}
	foreach(cell, history->settings.ignore_paths)
	{
		JsonPathParts path = scd2_parse_json_path(lfirst(cell));
		char *name = shown_name(view, origin, path.column);

		if (name != NULL)
			settings.ignore_paths =
				lappend(settings.ignore_paths, scd2_json_path_in(path, name));
	}
	if (history->settings.surrogate != NULL)
		settings.surrogate = shown_name(view, origin, history->settings.surrogate);
	settings.purged_before = history->settings.purged_before;
	scd2_inherit_time_settings(&settings, history);

	view->settings = settings;
	view->origin = history->relid;
	return true;
}

/* Reports, at this level, that a reader was called on a current view. */
static void
report_current_view(int level, const History *view, const Origin *origin)
{
	Oid history = origin->history;
	char *name =
		quote_qualified_identifier(RelationIsVisible(history)
									   ? NULL
									   : get_namespace_name(get_rel_namespace(history)),
								   get_rel_name(history));

	ereport(level,
			errcode(level == ERROR ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE
								   : ERRCODE_WARNING),
			errmsg("view \"%s\" shows only the current versions of history \"%s\"",
				   view->name, get_rel_name(history)),
			errdetail(
				"Entities that have changed or been deleted since a moment are missing from it."),
			errhint("Pass the history, %s, in its place.", name));
}

/*
 * Describes the relation of a row type, which needs only _available_from and
 * _available_until.  If it neither has nor inherits settings, its key is empty and its
 * time_zone NULL; a current or published view has its history's zones and calendar.  The
 * settings are not resolved.  Takes AccessShareLock, and checks no rights.
 */
History *
scd2_describe_readable(Oid row_type)
{
	static TimestampTz warned;
	History *history = scd2_describe_shown(scd2_row_type_relation(row_type));
	Origin origin = readable_origin(history->relid);

	if (history->house == NULL)
		scd2_require_validity(history->relid);
	if (scd2_read_settings(history->relid, &history->settings))
		return history;
	if (origin.history == history->relid)
		return describe_origin(history->relid);

	if (!inherit_settings(history, &origin))
		history->settings.time_zone = NULL;
	if (OidIsValid(origin.history) && (origin.is_current || origin.published != NULL))
	{
		const History *source = describe_origin(origin.history);

		scd2_inherit_time_settings(&history->settings, source);
		if (origin.published != NULL)
			history->settings.purged_before = source->settings.purged_before;
	}
	if (OidIsValid(origin.history) && origin.is_current &&
		scd2_is_first_in_statement(&warned))
		report_current_view(WARNING, history, &origin);
	return history;
}

/*
 * Describes a tracked, adopted or combined history, or a view that shows one whole, with
 * its settings resolved.  Any other relation is an error.  Takes AccessShareLock, and
 * checks no rights.
 */
History *
scd2_describe_keyed(Oid relid)
{
	History *history = scd2_describe_shown(relid);
	Origin origin = readable_origin(history->relid);

	if (OidIsValid(origin.history) && origin.is_current)
		report_current_view(ERROR, history, &origin);
	if (origin.history == relid || !inherit_settings(history, &origin))
	{
		if (OidIsValid(origin.history) && origin.published != NULL &&
			origin.published->relid == relid)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("published view \"%s\" lacks the key of its history",
						   history->name),
					errhint(
						"Have its owner call scd2_publish again, with the key among the columns."));
		history = describe_origin(relid);
	}
	if (history->house == NULL)
		scd2_require_control_columns(relid);
	scd2_resolve_settings(history);
	return history;
}
