/*
 * loader.c
 *	  Changes a history's loader, and tells the user what a loader does or could do.
 *
 * A loader never changes the clock of a history that has rows.  Only naming the
 * effective_column does.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "commands/commands.h"

static bool
has_rows(const History *history)
{
	bool filled;

	scd2_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	filled = scd2_is_filled(history);
	PopActiveSnapshot();
	scd2_disconnect();
	return filled;
}

static bool
names_setting(Jsonb *changes, const char *setting)
{
	return getKeyJsonValueFromContainer(&changes->root, setting, (int) strlen(setting),
										NULL) != NULL;
}

/* Makes the clock that the former loader supplied the user's own. */
static void
keep_clock(History *history, const Settings *before)
{
	Settings *settings = &history->settings;

	settings->given = lappend(list_copy(settings->given), "effective_column");
	if (settings->epoch_unit != EPOCH_UNSET)
		settings->given = lappend(settings->given, "epoch_unit");
	ereport(NOTICE,
			errmsg("history \"%s\" has rows, so it keeps effective_column \"%s\"",
				   history->name, before->effective_column),
			errhint("To change its clock, pass effective_column to scd2_configure."));
}

/*
 * Replaces the defaults of the loader in "before" by those of the one in the settings.
 * "changes" is the argument of scd2_configure.  The caller holds the writers' lock, and
 * calls scd2_apply_loader next.
 */
void
scd2_change_loader(History *history, const Settings *before, Jsonb *changes)
{
	Settings *settings = &history->settings;

	settings->supplied = scd2_loader_defaults(history, settings->loader);
	if (before->effective_column == NULL)
	{
		/* Stacked exports are in sync time. */
		if (settings->supplied.effective_column != NULL &&
			(settings->export_column != NULL || has_rows(history)))
			settings->supplied.effective_column = NULL;
	}
	else if (before->loader != LOADER_NONE &&
			 !scd2_is_given(before, "effective_column") &&
			 !names_setting(changes, "effective_column") && has_rows(history))
		keep_clock(history, before);
}

static void
append_name(StringInfo list, const char *name)
{
	appendStringInfo(list, "%s\"%s\"", list->len > 0 ? ", " : "", name);
}

/* The settings that the loader supplies, each with its value as scd2_tables shows it. */
static void
append_supplied(StringInfo text, const Settings *settings)
{
	Jsonb *shown = scd2_settings_to_json(settings, false);
	ListCell *cell;

	foreach(cell, scd2_supplied_settings(settings))
	{
		const char *name = lfirst(cell);
		JsonbValue *value =
			getKeyJsonValueFromContainer(&shown->root, name, (int) strlen(name), NULL);

		appendStringInfo(text, "%s%s %s", text->len > 0 ? ", " : "supplies ", name,
						 scd2_json_to_text(JsonbValueToJsonb(value)));
	}
}

static bool
has_special_use(const History *history, int c)
{
	return c == history->effective || c == history->deleted ||
		   scd2_is_member(history->order, c);
}

/* Says so if the loader's deletions make no tombstones. */
static int
errdetail_deletions(const Settings *settings)
{
	const LoaderDefaults *supplied = &settings->supplied;

	if (supplied->awaited != NIL && !scd2_is_given(settings, "deleted_column"))
		return errdetail("No column marks a deletion, until a load adds \"%s\".",
						 (char *) linitial(supplied->awaited));
	if (supplied->deleted_column != NULL &&
		!scd2_same_text(settings->deleted_column, supplied->deleted_column))
		return errdetail("The loader marks deletions in \"%s\", which is not the deleted_column.",
						 supplied->deleted_column);
	return 0;
}

/* Gives a NOTICE of what the history's new loader supplies.  The settings are resolved. */
void
scd2_note_supplied(const History *history)
{
	const Settings *settings = &history->settings;
	const LoaderDefaults *supplied = &settings->supplied;
	StringInfoData text;
	StringInfoData ignored;

	initStringInfo(&text);
	initStringInfo(&ignored);
	append_supplied(&text, settings);
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (column->use == COLUMN_IGNORED && !has_special_use(history, c) &&
			scd2_is_bookkeeping(column->name, supplied->ignore))
			append_name(&ignored, column->name);
	}
	if (ignored.len > 0)
		appendStringInfo(&text, "%signores %s", text.len > 0 ? "; it " : "",
						 ignored.data);

	ereport(NOTICE,
			errmsg("history \"%s\": loader %s %s", history->name,
				   scd2_choice_name("loader", settings->loader),
				   text.len > 0 ? text.data : "supplies nothing for its present columns"),
			errdetail_deletions(settings));
	if (supplied->time_column != NULL && !history->event_time &&
		settings->export_column == NULL && !scd2_is_given(settings, "effective_column"))
		ereport(NOTICE, errmsg("history \"%s\" stays on sync time", history->name),
				errdetail(
					"A loader does not change the clock of a history that has rows."),
				errhint("For event time, pass \"effective_column\": \"%s\" to scd2_configure.",
						supplied->time_column));
}

/*
 * Lists the loader's columns that the settings treat as data, or whose deletions they
 * miss.  Returns false if there are none, or if no column's name gives the loader away.
 */
static bool
list_unhandled(const History *history, Loader loader, StringInfo list)
{
	LoaderDefaults supplied = scd2_loader_defaults(history, loader);
	List *ambiguous = scd2_loader_names(scd2_loaders[loader].ambiguous);
	bool is_recognized = false;

	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];
		bool is_flag = scd2_same_text(column->name, supplied.deleted_column);

		if (!is_flag && !scd2_is_bookkeeping(column->name, supplied.ignore))
			continue;
		is_recognized |= scd2_match_name(column->name, ambiguous) == NAME_UNKNOWN;
		if ((is_flag ? history->settings.deleted_column == NULL
					 : column->use == COLUMN_TRACKED) &&
			!scd2_has_name(column->name, scd2_named_columns(&history->settings)))
			append_name(list, column->name);
	}
	return is_recognized && list->len > 0;
}

/* Gives a NOTICE if a history without a loader mishandles the columns of a known one. */
void
scd2_suggest_loader(const History *history)
{
	for (Loader loader = 0; history->settings.loader == LOADER_NONE && loader < LOADERS;
		 loader++)
	{
		const char *name = scd2_choice_name("loader", loader);
		StringInfoData columns;

		initStringInfo(&columns);
		if (list_unhandled(history, loader, &columns))
			ereport(NOTICE,
					errmsg("history \"%s\" has columns of loader %s that no setting handles: %s",
						   history->name, name, columns.data),
					errdetail(
						"The loader's bookkeeping may make versions, or its deletions make no tombstones."),
					errhint("Set loader to '%s', or name those columns in track or ignore.",
							name));
	}
}
