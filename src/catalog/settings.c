/*
 * settings.c
 *	  The table of settings, with their defaults.
 *
 * Each value is checked by itself here.  resolve.c checks them together, against the
 * table's columns.
 *
 * To add a setting, give it a field in Settings and an entry in scd2_all_settings,
 * which must say if it names columns.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "catalog/setting_table.h"

#define SETTING(field, ...)                                                              \
	{                                                                                    \
		CppAsString(field), offsetof(Settings, field), __VA_ARGS__                       \
	}

const Setting scd2_all_settings[] =
	{SETTING(key, SETTING_LIST, 2, .names = NAMES_COLUMNS),
	 SETTING(time_zone, SETTING_ZONE, 3, ON_HISTORY | ON_ADOPTED | ON_CAPTURE,
			 .fallback = "UTC"),
	 SETTING(effective_column, SETTING_TEXT, 4, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(order_by, SETTING_LIST, 5, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(track, SETTING_LIST, 6, ON_HISTORY | ON_ADOPTED, .fallback = "*",
			 .names = NAMES_COLUMNS),
	 SETTING(ignore, SETTING_LIST, 7, ON_HISTORY | ON_ADOPTED, .names = NAMES_COLUMNS),
	 SETTING(overwrite, SETTING_LIST, 8, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(deleted_column, SETTING_TEXT, 9, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(deleted_values, SETTING_LIST, 10, ON_HISTORY),
	 SETTING(watermark_column, SETTING_TEXT, 11, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(lookback, SETTING_AMOUNT, 12, ON_HISTORY),
	 SETTING(dedupe, SETTING_CHOICE, 13, ON_HISTORY, .fallback = "all",
			 .choices = {[DEDUPE_ALL] = "all", [DEDUPE_LATEST] = "latest"}),
	 SETTING(on_late, SETTING_CHOICE, 14, ON_HISTORY, .fallback = "error",
			 .choices = {[LATE_ERROR] = "error",
						 [LATE_REJECT] = "reject",
						 [LATE_RESTATE] = "restate",
						 [LATE_IGNORE] = "ignore",
						 [LATE_AT_LOAD] = "at_load"}),
	 SETTING(on_invalid, SETTING_CHOICE, 15, ON_HISTORY, .fallback = "error",
			 .choices = {[INVALID_ERROR] = "error", [INVALID_REJECT] = "reject"}),
	 SETTING(on_schema_change, SETTING_CHOICE, 16, ON_HISTORY, .fallback = "add",
			 .choices = {[SCHEMA_ADD] = "add",
						 [SCHEMA_ERROR] = "error",
						 [SCHEMA_IGNORE] = "ignore",
						 [SCHEMA_FOLLOW] = "follow"}),
	 SETTING(max_future, SETTING_INTERVAL, 17, ON_HISTORY, .fallback = "1 day"),
	 SETTING(source_time_zone, SETTING_ZONE, 18, ON_HISTORY),
	 SETTING(epoch_unit, SETTING_CHOICE, 19, ON_HISTORY,
			 .choices = {[EPOCH_SECONDS] = "s",
						 [EPOCH_MILLISECONDS] = "ms",
						 [EPOCH_MICROSECONDS] = "us",
						 [EPOCH_NANOSECONDS] = "ns"}),
	 SETTING(calendar, SETTING_TEXT, 20, ON_HISTORY | ON_ADOPTED),
	 SETTING(fiscal_year_start, SETTING_INTEGER, 21, ON_HISTORY | ON_ADOPTED),
	 SETTING(current_view, SETTING_NAME, 22, ON_HISTORY),
	 SETTING(keep_if_null, SETTING_LIST, 0, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(keep_if_value, SETTING_TEXT, 0, ON_HISTORY),
	 SETTING(sent_column, SETTING_TEXT, 0, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(export_column, SETTING_TEXT, 0, ON_HISTORY, .names = NAMES_COLUMNS),
	 SETTING(source_locale, SETTING_TEXT, 0, ON_HISTORY),
	 SETTING(ignore_paths, SETTING_LIST, 0, ON_HISTORY | ON_ADOPTED, .names = NAMES_PATHS),
	 SETTING(loader, SETTING_CHOICE, 0, ON_HISTORY,
			 .choices = {[LOADER_DEBEZIUM] = "debezium",
						 [LOADER_AIRBYTE] = "airbyte",
						 [LOADER_FIVETRAN] = "fivetran",
						 [LOADER_SINGER] = "singer",
						 [LOADER_DLT] = "dlt",
						 [LOADER_PEERDB] = "peerdb",
						 [LOADER_ESTUARY] = "estuary",
						 [LOADER_SLING] = "sling",
						 [LOADER_HEVO] = "hevo"}),
	 SETTING(protect, SETTING_FLAG, 0, ON_HISTORY | ON_GUARDED),
	 SETTING(audit, SETTING_FLAG, 0, ON_HISTORY),
	 SETTING(max_removed, SETTING_FRACTION, 0, ON_HISTORY),
	 SETTING(until_step, SETTING_TEXT, 0, ON_ADOPTED),
	 SETTING(layout, SETTING_TEXT),
	 SETTING(day_column, SETTING_TEXT, .names = NAMES_COLUMNS),
	 SETTING(month_column, SETTING_TEXT, .names = NAMES_COLUMNS),
	 SETTING(measures, SETTING_LIST, .names = NAMES_COLUMNS),
	 SETTING(kind, SETTING_CHOICE, .is_internal = true, .fallback = "history",
			 .choices = {[KIND_HISTORY] = "history",
						 [KIND_ACCUMULATE] = "accumulate",
						 [KIND_CAPTURE] = "capture",
						 [KIND_LEDGER] = "ledger"}),
	 SETTING(surrogate, SETTING_TEXT, .is_internal = true, .names = NAMES_COLUMNS),
	 SETTING(owner, SETTING_TEXT, .is_internal = true),
	 SETTING(own_columns, SETTING_LIST, .is_internal = true, .names = NAMES_COLUMNS),
	 SETTING(narrowed, SETTING_LIST, .is_internal = true, .names = NAMES_TYPED),
	 SETTING(witnesses, SETTING_LIST, .is_internal = true),
	 SETTING(added_columns, SETTING_LIST, .is_internal = true),
	 SETTING(added_at, SETTING_LIST, .is_internal = true),
	 SETTING(clock_changed_at, SETTING_TEXT, .is_internal = true),
	 SETTING(purged_before, SETTING_TEXT, .is_internal = true),
	 SETTING(events_purged_before, SETTING_TEXT, .is_internal = true),
	 SETTING(given, SETTING_LIST, .is_internal = true),
	 SETTING(supplied.ignore, SETTING_LIST, .is_internal = true),
	 SETTING(supplied.time_column, SETTING_TEXT, .is_internal = true,
			 .names = NAMES_COLUMNS),
	 SETTING(supplied.effective_column, SETTING_TEXT, .is_internal = true,
			 .names = NAMES_COLUMNS),
	 SETTING(supplied.epoch_unit, SETTING_TEXT, .is_internal = true),
	 SETTING(supplied.order_by, SETTING_LIST, .is_internal = true, .names = NAMES_COLUMNS),
	 SETTING(supplied.deleted_column, SETTING_TEXT, .is_internal = true,
			 .names = NAMES_COLUMNS),
	 SETTING(supplied.deleted_values, SETTING_LIST, .is_internal = true),
	 SETTING(supplied.keep_if_value, SETTING_TEXT, .is_internal = true),
	 SETTING(supplied.awaited, SETTING_LIST, .is_internal = true),
	 SETTING(supplied.awaited_values, SETTING_LIST, .is_internal = true),
	 {NULL}};

/* NULL if there is no such setting. */
const Setting *
scd2_find_setting(const char *name)
{
	for (const Setting *setting = scd2_all_settings; setting->name != NULL; setting++)
	{
		if (strcmp(setting->name, name) == 0)
			return setting;
	}
	return NULL;
}

static const char *const *
choices_of(const char *name)
{
	const Setting *setting = scd2_find_setting(name);

	if (setting == NULL)
		elog(ERROR, "unrecognized setting \"%s\"", name);
	return setting->choices;
}

/* A choice's number, from its name in any letter case; or NO_CHOICE. */
int
scd2_find_choice(const char *const *choices, const char *name)
{
	for (int i = 0; choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(choices[i], name) == 0)
			return i;
	}
	return NO_CHOICE;
}

/* A choice's number, from its name in any letter case.  Another name is an error. */
int
scd2_choice(const char *setting, const char *name)
{
	const char *const *choices = choices_of(setting);
	int choice = scd2_find_choice(choices, name);
	StringInfoData listed;

	if (choice != NO_CHOICE)
		return choice;

	initStringInfo(&listed);
	for (int i = 0; choices[i] != NULL; i++)
		appendStringInfo(&listed, "%s'%s'", i > 0 ? ", " : "", choices[i]);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value \"%s\" for %s", name, setting),
			errhint("Use one of %s.", listed.data));
}

/* The name of one of a setting's choices; NULL for NO_CHOICE. */
const char *
scd2_choice_name(const char *setting, int choice)
{
	return choice == NO_CHOICE ? NULL : choices_of(setting)[choice];
}

/* The value of a setting that is not a list; NULL if it is unset. */
const char *
scd2_setting_text(const Settings *settings, const Setting *setting)
{
	if (setting->type == SETTING_FLAG)
		return FLAG_FIELD(settings, setting) ? "true" : NULL;
	return setting->type == SETTING_CHOICE
			   ? scd2_choice_name(setting->name, CHOICE_FIELD(settings, setting))
			   : TEXT_FIELD(settings, setting);
}

/* Gives a setting its default. */
void
scd2_set_default(Settings *settings, const Setting *setting)
{
	char *fallback = setting->fallback ? pstrdup(setting->fallback) : NULL;

	if (setting->type == SETTING_LIST)
		LIST_FIELD(settings, setting) = fallback ? list_make1(fallback) : NIL;
	else if (setting->type == SETTING_CHOICE)
		CHOICE_FIELD(settings, setting) =
			fallback ? scd2_choice(setting->name, fallback) : NO_CHOICE;
	else if (setting->type == SETTING_FLAG)
		FLAG_FIELD(settings, setting) = false;
	else
		TEXT_FIELD(settings, setting) = fallback;
}

/* Does a setting have its default? */
bool
scd2_is_default(const Settings *settings, const Setting *setting)
{
	const char *value;

	if (setting->type != SETTING_LIST)
		value = scd2_setting_text(settings, setting);
	else if (list_length(LIST_FIELD(settings, setting)) > 1)
		return false;
	else
		value = LIST_FIELD(settings, setting) ? linitial(LIST_FIELD(settings, setting))
											  : NULL;

	return scd2_same_text(value, setting->fallback);
}

/* The settings of a history for which nothing was given.  The key is empty. */
Settings
scd2_default_settings(void)
{
	Settings settings = {0};

	for (const Setting *setting = scd2_all_settings; setting->name != NULL; setting++)
		scd2_set_default(&settings, setting);
	return settings;
}

/* Adds a setting to Settings.given, or removes it.  Copies keep the former list. */
void
scd2_set_is_given(Settings *settings, const Setting *setting, bool is_given)
{
	char *name = unconstify(char *, setting->name);

	settings->given = is_given ? scd2_add_name(list_copy(settings->given), name)
							   : scd2_names_without(settings->given, list_make1(name));
}

/* Returns scd2_track's own settings to their defaults, and leaves the others alone. */
void
scd2_reset_settings(Settings *settings)
{
	for (const Setting *setting = scd2_all_settings; setting->name != NULL; setting++)
	{
		if (setting->argno == 0)
			continue;
		scd2_set_default(settings, setting);
		scd2_set_is_given(settings, setting, false);
	}
}

static char *
renamed(const Setting *setting, char *text, const char *from, const char *to)
{
	if (setting->names == NAMES_PATHS)
	{
		JsonPathParts path = scd2_parse_json_path(text);

		return strcmp(path.column, from) == 0 ? scd2_json_path_in(path, to) : text;
	}
	if (setting->names == NAMES_TYPED)
	{
		char *prefix = psprintf("%s ", quote_identifier(from));

		return strncmp(text, prefix, strlen(prefix)) == 0
				   ? psprintf("%s %s", quote_identifier(to), text + strlen(prefix))
				   : text;
	}
	return scd2_same_text(text, from) ? pstrdup(to) : text;
}

/*
 * Replaces a column's name in each setting that has it.  Copies of the settings keep the
 * former lists.  added_columns is left to follow the events table; see ddl/added_columns.c.
 */
void
scd2_rename_in_settings(Settings *settings, const char *from, const char *to)
{
	for (const Setting *setting = scd2_all_settings; setting->name != NULL; setting++)
	{
		List *texts = NIL;
		ListCell *cell;

		if (setting->names == NAMES_NOTHING)
			continue;
		if (setting->type != SETTING_LIST)
		{
			TEXT_FIELD(settings, setting) =
				renamed(setting, TEXT_FIELD(settings, setting), from, to);
			continue;
		}
		foreach(cell, LIST_FIELD(settings, setting))
			texts = scd2_add_name(texts, renamed(setting, lfirst(cell), from, to));
		LIST_FIELD(settings, setting) = texts;
	}
}

/* Raises an error if the key is empty.  "history" is the name for the message. */
void
scd2_require_key(const Settings *settings, const char *history)
{
	if (settings->key == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("history \"%s\" needs a key", history),
				errhint(
					"Name the columns that identify an entity, such as key => '{account_code}'."));
}

/* The month in which years start, 1 by default.  scd2_calendar checks its range. */
int
scd2_fiscal_year_start(const Settings *settings)
{
	return settings->fiscal_year_start != NULL
			   ? pg_strtoint32(settings->fiscal_year_start)
			   : 1;
}

/* Spells a number from 0 to 1 in its shortest form.  Any other is an error. */
static char *
fraction_text(const Setting *setting, const char *text)
{
	double fraction = DatumGetFloat8(scd2_text_value(FLOAT8OID, text));

	if (isnan(fraction) || fraction < 0 || fraction > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a fraction from 0 to 1", setting->name),
				errhint("For a quarter, pass 0.25."));
	return double_to_shortest_decimal(fraction);
}

/* Checks and sets the value of a setting that is not a list. */
void
scd2_set_text(Settings *settings, const Setting *setting, char *value)
{
	if (setting->type == SETTING_CHOICE)
		CHOICE_FIELD(settings, setting) = scd2_choice(setting->name, value);
	else if (setting->type == SETTING_FLAG)
		FLAG_FIELD(settings, setting) = DatumGetBool(scd2_text_value(BOOLOID, value));
	else if (setting->type == SETTING_FRACTION)
		TEXT_FIELD(settings, setting) = fraction_text(setting, value);
	else if (setting->type == SETTING_ZONE)
		TEXT_FIELD(settings, setting) = scd2_zone_name(value);
	else
		TEXT_FIELD(settings, setting) =
			*value == '\0' &&
					(setting->type == SETTING_TEXT || setting->type == SETTING_AMOUNT)
				? NULL
				: value;
}
