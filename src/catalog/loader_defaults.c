/*
 * loader_defaults.c
 *	  Works out the defaults that a history's loader gives it, and applies them.
 *
 * They are worked out once, when the loader is set, and stored as Settings.supplied.  The
 * settings themselves always hold the values that are in force, so that no other code
 * needs to know where a value came from.
 */
#include "postgres.h"

#include "catalog/history.h"

/* The settings that a loader can supply. */
static const char *const suppliable[] = {"effective_column", "epoch_unit",
										 "order_by",		 "deleted_column",
										 "deleted_values",	 "keep_if_value"};

/* Has the user given this setting, which a loader could supply, instead of its default? */
bool
scd2_is_given(const Settings *settings, const char *setting)
{
	return scd2_has_name(setting, settings->given);
}

/* Does a setting name this column?  The user's spelling may not be the column's yet. */
static bool
names_column(const char *setting, char *column)
{
	return setting != NULL && column != NULL &&
		   scd2_match_name(setting, list_make1(column)) >= 0;
}

static char *
copy_of(const char *text)
{
	return text != NULL ? pstrdup(text) : NULL;
}

static void
choose_time(LoaderDefaults *supplied, const LoaderColumn *time, const History *history)
{
	List *names = scd2_column_names(history);

	for (; time != NULL && time->name != NULL; time++)
	{
		char *name = scd2_find_loader_column(time, names);

		if (name == NULL)
			continue;
		supplied->time_column = supplied->effective_column = name;

		/* A sink may have turned the number into a timestamp. */
		if (!scd2_is_time_type(history->columns[scd2_exact_name(name, names)].base_type))
			supplied->epoch_unit = copy_of(time->value);
		return;
	}
}

static List *
positions_among(const LoaderColumn *position, List *names)
{
	List *found = NIL;
	char *name = NULL;

	for (; position != NULL && position->name != NULL; position++)
	{
		if (position->is_minor && name == NULL)
			continue;
		name = scd2_find_loader_column(position, names);
		if (name != NULL)
			found = lappend(found, name);
	}
	return found;
}

/* Makes the first awaited column that is among "names" the default deleted_column. */
static bool
choose_deletion(LoaderDefaults *supplied, List *names)
{
	ListCell *name;
	ListCell *value;

	forboth(name, supplied->awaited, value, supplied->awaited_values)
	{
		int position = scd2_match_name(lfirst(name), names);

		if (position < 0)
			continue;
		supplied->deleted_column = list_nth(names, position);
		supplied->deleted_values =
			*(char *) lfirst(value) != '\0' ? list_make1(lfirst(value)) : NIL;
		supplied->awaited = supplied->awaited_values = NIL;
		return true;
	}
	return false;
}

/* The defaults that a loader gives a history with these columns. */
LoaderDefaults
scd2_loader_defaults(const History *history, Loader loader)
{
	LoaderDefaults supplied = {0};
	List *names = scd2_column_names(history);
	const LoaderSpec *spec;

	if (loader == LOADER_NONE)
		return supplied;

	spec = &scd2_loaders[loader];
	supplied.ignore = scd2_loader_names(spec->bookkeeping);
	if (spec->unchanged_needs == NULL ||
		scd2_match_name(spec->unchanged_needs, names) >= 0)
		supplied.keep_if_value = copy_of(spec->unchanged);
	supplied.order_by = positions_among(spec->positions, names);
	choose_time(&supplied, spec->times, history);
	for (const LoaderColumn *column = spec->deletions; column->name != NULL; column++)
	{
		supplied.awaited = lappend(supplied.awaited, pstrdup(column->name));
		supplied.awaited_values =
			lappend(supplied.awaited_values,
					pstrdup(column->value != NULL ? column->value : ""));
	}
	(void) choose_deletion(&supplied, names);
	return supplied;
}

/*
 * Applies the loader's deleted_column and deleted_values, unless the user gave them.
 * The values apply only to the loader's own column.
 */
static void
apply_deletion(Settings *settings)
{
	const LoaderDefaults *supplied = &settings->supplied;

	if (!scd2_is_given(settings, "deleted_column"))
		settings->deleted_column = supplied->deleted_column;
	if (!scd2_is_given(settings, "deleted_values"))
		settings->deleted_values =
			names_column(settings->deleted_column, supplied->deleted_column)
				? supplied->deleted_values
				: NIL;
}

/*
 * Applies the loader's effective_column, epoch_unit and order_by, unless the user gave
 * them.  If the loader's time is not the effective column, it leads order_by instead.
 */
static void
apply_time(Settings *settings, List *names)
{
	const LoaderDefaults *supplied = &settings->supplied;
	bool is_clock;

	if (!scd2_is_given(settings, "effective_column"))
		settings->effective_column = supplied->effective_column;
	is_clock = names_column(settings->effective_column, supplied->time_column);

	if (!scd2_is_given(settings, "epoch_unit"))
		settings->epoch_unit = is_clock && supplied->epoch_unit != NULL
								   ? scd2_choice("epoch_unit", supplied->epoch_unit)
								   : EPOCH_UNSET;
	if (scd2_is_given(settings, "order_by"))
		return;
	settings->order_by = list_copy(supplied->order_by);
	if (!is_clock && supplied->time_column != NULL &&
		scd2_has_name(supplied->time_column, names))
		settings->order_by = lcons(supplied->time_column, settings->order_by);
}

static bool
has_value(const Settings *settings, const char *setting)
{
	Settings unset = scd2_default_settings();

	return !scd2_same_setting(settings, &unset, setting);
}

/*
 * Has the user given this setting, now or earlier?  While there is no loader, each that
 * has a value is the user's, and Settings.given lists only those that were cleared.
 */
static bool
is_users(const Settings *settings, const Settings *before, const char *setting)
{
	if (before->loader == LOADER_NONE)
		return has_value(settings, setting) || scd2_is_given(settings, setting);

	/* A call that hands back what scd2_tables shows, loader and all, changes nothing. */
	if (scd2_is_given(settings, "loader") && settings->loader == before->loader &&
		has_value(settings, setting) && scd2_same_setting(settings, before, setting))
		return scd2_is_given(before, setting);
	return scd2_is_given(settings, setting);
}

/*
 * Gives each setting that the user has not given the value in Settings.supplied.  Call it
 * once a call's arguments have changed the settings, which were "before".
 */
void
scd2_apply_loader(History *history, const Settings *before)
{
	Settings *settings = &history->settings;
	List *given = NIL;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(suppliable); i++)
	{
		if (is_users(settings, before, suppliable[i]))
			given = lappend(given, pstrdup(suppliable[i]));
	}
	settings->given = given;

	apply_time(settings, scd2_column_names(history));
	apply_deletion(settings);
	if (!scd2_is_given(settings, "keep_if_value"))
		settings->keep_if_value = settings->supplied.keep_if_value;

	foreach(cell, settings->given)
	{
		if (settings->loader == LOADER_NONE && has_value(settings, lfirst(cell)))
			settings->given = foreach_delete_current(settings->given, cell);
	}
}

/*
 * Takes up the loader's deletion column, if the history lacked it and now has it among
 * "names".  Some loaders add that column only with the first deletion.
 */
void
scd2_take_up_deletion(Settings *settings, List *names)
{
	if (choose_deletion(&settings->supplied, names))
		apply_deletion(settings);
}

/* The names of the settings that have a value from the loader. */
List *
scd2_supplied_settings(const Settings *settings)
{
	List *names = NIL;

	for (size_t i = 0; i < lengthof(suppliable); i++)
	{
		if (!scd2_is_given(settings, suppliable[i]) && has_value(settings, suppliable[i]))
			names = lappend(names, pstrdup(suppliable[i]));
	}
	return names;
}
