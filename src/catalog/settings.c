/*
 * settings.c
 *	  The settings of a history: their defaults, and their forms as arguments
 *	  and as JSON.
 *
 * Each value is checked by itself here.  roles.c checks them together, against
 * the table's columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "catalog/catalog.h"

typedef enum SettingType
{
	SETTING_TEXT,
	SETTING_LIST,
	SETTING_CHOICE,
	SETTING_ZONE,
	SETTING_INTERVAL,
	SETTING_INTEGER,
	SETTING_NAME /* text, of which '' is a value */
} SettingType;

typedef struct Setting
{
	const char *name;
	int argno; /* in scd2_track; 0 for those that scd2 keeps itself */
	SettingType type;
	size_t offset;
	const char *fallback; /* for a list, its one element */
	const char *choices[5];
} Setting;

/* In place of an argno: scd2 keeps it itself, but users see it. */
#define SHOWN (-1)

#define SETTING(field, argno, type, ...)                                                 \
	{                                                                                    \
		CppAsString(field), argno, type, offsetof(Settings, field), __VA_ARGS__          \
	}

static const Setting all_settings[] =
	{SETTING(key, 2, SETTING_LIST, NULL),
	 SETTING(time_zone, 3, SETTING_ZONE, "UTC"),
	 SETTING(effective_column, 4, SETTING_TEXT, NULL),
	 SETTING(order_by, 5, SETTING_LIST, NULL),
	 SETTING(track, 6, SETTING_LIST, "*"),
	 SETTING(ignore, 7, SETTING_LIST, NULL),
	 SETTING(overwrite, 8, SETTING_LIST, NULL),
	 SETTING(deleted_column, 9, SETTING_TEXT, NULL),
	 SETTING(deleted_values, 10, SETTING_LIST, NULL),
	 SETTING(watermark_column, 11, SETTING_TEXT, NULL),
	 SETTING(lookback, 12, SETTING_TEXT, NULL),
	 SETTING(dedupe, 13, SETTING_CHOICE, "all",
			 {[DEDUPE_ALL] = "all", [DEDUPE_LATEST] = "latest"}),
	 SETTING(on_late, 14, SETTING_CHOICE, "error",
			 {[LATE_ERROR] = "error", [LATE_REJECT] = "reject", [LATE_RESTATE] = "restate"}),
	 SETTING(on_invalid, 15, SETTING_CHOICE, "error",
			 {[INVALID_ERROR] = "error", [INVALID_REJECT] = "reject"}),
	 SETTING(on_schema_change, 16, SETTING_CHOICE, "add",
			 {[SCHEMA_ADD] = "add", [SCHEMA_ERROR] = "error", [SCHEMA_IGNORE] = "ignore"}),
	 SETTING(max_future, 17, SETTING_INTERVAL, "1 day"),
	 SETTING(source_time_zone, 18, SETTING_ZONE, NULL),
	 SETTING(epoch_unit, 19, SETTING_CHOICE, NULL,
			 {[EPOCH_SECONDS] = "s", [EPOCH_MILLISECONDS] = "ms", [EPOCH_MICROSECONDS] = "us"}),
	 SETTING(calendar, 20, SETTING_TEXT, NULL),
	 SETTING(fiscal_year_start, 21, SETTING_INTEGER, NULL),
	 SETTING(current_view, 22, SETTING_NAME, NULL),
	 SETTING(layout, SHOWN, SETTING_TEXT, NULL),
	 SETTING(day_column, SHOWN, SETTING_TEXT, NULL),
	 SETTING(month_column, SHOWN, SETTING_TEXT, NULL),
	 SETTING(measures, SHOWN, SETTING_LIST, NULL),
	 SETTING(kind, 0, SETTING_CHOICE, "history",
			 {[KIND_HISTORY] = "history",
			  [KIND_ACCUMULATE] = "accumulate",
			  [KIND_CAPTURE] = "capture",
			  [KIND_LEDGER] = "ledger"}),
	 SETTING(surrogate, 0, SETTING_TEXT, NULL),
	 SETTING(owner, 0, SETTING_TEXT, NULL),
	 SETTING(added_columns, 0, SETTING_LIST, NULL),
	 SETTING(added_at, 0, SETTING_LIST, NULL),
	 {NULL}};

#define TEXT_FIELD(settings, setting)                                                    \
	(*(char **) ((char *) (settings) + (setting)->offset))
#define CHOICE_FIELD(settings, setting)                                                  \
	(*(int *) ((char *) (settings) + (setting)->offset))
#define LIST_FIELD(settings, setting)                                                    \
	(*(List **) ((char *) (settings) + (setting)->offset))

static void
require_well_formed(bool well_formed)
{
	if (!well_formed)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("stored settings are malformed"), errhint(SETTINGS_HINT));
}

static const Setting *
find_setting(const char *name)
{
	const Setting *setting = all_settings;

	while (setting->name != NULL && strcmp(setting->name, name) != 0)
		setting++;
	require_well_formed(setting->name != NULL);
	return setting;
}

/* A choice's number, from its name in any letter case.  Another name is an error. */
int
scd2_choice(const char *setting, const char *name)
{
	const char *const *choices = find_setting(setting)->choices;
	StringInfoData listed;

	initStringInfo(&listed);
	for (int i = 0; choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(choices[i], name) == 0)
			return i;
		appendStringInfo(&listed, "%s'%s'", i > 0 ? ", " : "", choices[i]);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value \"%s\" for %s", name, setting),
			errhint("Use one of %s.", listed.data));
}

/* The name of one of a setting's choices; NULL for NO_CHOICE. */
const char *
scd2_choice_name(const char *setting, int choice)
{
	return choice == NO_CHOICE ? NULL : find_setting(setting)->choices[choice];
}

/* The value of a setting that is no list; NULL if it is unset. */
static const char *
text_of(const Settings *settings, const Setting *setting)
{
	return setting->type == SETTING_CHOICE
			   ? scd2_choice_name(setting->name, CHOICE_FIELD(settings, setting))
			   : TEXT_FIELD(settings, setting);
}

static void
set_default(Settings *settings, const Setting *setting)
{
	char *fallback = setting->fallback ? pstrdup(setting->fallback) : NULL;

	if (setting->type == SETTING_LIST)
		LIST_FIELD(settings, setting) = fallback ? list_make1(fallback) : NIL;
	else if (setting->type == SETTING_CHOICE)
		CHOICE_FIELD(settings, setting) =
			fallback ? scd2_choice(setting->name, fallback) : NO_CHOICE;
	else
		TEXT_FIELD(settings, setting) = fallback;
}

static bool
is_default(const Settings *settings, const Setting *setting)
{
	const char *value;

	if (setting->type != SETTING_LIST)
		value = text_of(settings, setting);
	else if (list_length(LIST_FIELD(settings, setting)) > 1)
		return false;
	else
		value = LIST_FIELD(settings, setting) ? linitial(LIST_FIELD(settings, setting))
											  : NULL;

	if (value == NULL || setting->fallback == NULL)
		return value == setting->fallback;
	return strcmp(value, setting->fallback) == 0;
}

Settings
scd2_default_settings(void)
{
	Settings settings = {0};

	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
		set_default(&settings, setting);
	return settings;
}

void
scd2_require_key(const Settings *settings, const char *history)
{
	if (settings->key == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("history \"%s\" needs a key", history),
				errhint(
					"Name the columns that identify an entity, such as key => '{account_code}'."));
}

int
scd2_fiscal_year_start(const Settings *settings)
{
	return settings->fiscal_year_start != NULL
			   ? pg_strtoint32(settings->fiscal_year_start)
			   : 1;
}

static void
set_text(Settings *settings, const Setting *setting, char *value)
{
	if (setting->type == SETTING_CHOICE)
		CHOICE_FIELD(settings, setting) = scd2_choice(setting->name, value);
	else if (setting->type == SETTING_ZONE)
		TEXT_FIELD(settings, setting) = scd2_zone_name(value);
	else
		TEXT_FIELD(settings, setting) =
			*value == '\0' && setting->type == SETTING_TEXT ? NULL : value;
}

/* Takes over each argument of a scd2_track call that is not NULL. */
void
scd2_settings_from_call(Settings *settings, FunctionCallInfo fcinfo)
{
	for (const Setting *setting = all_settings; setting->argno > 0; setting++)
	{
		if (PG_ARGISNULL(setting->argno))
			continue;
		if (setting->type == SETTING_LIST)
			LIST_FIELD(settings, setting) =
				scd2_list_argument(fcinfo, setting->argno, setting->name);
		else if (setting->type == SETTING_INTEGER)
			set_text(settings, setting, psprintf("%d", PG_GETARG_INT32(setting->argno)));
		else if (setting->type == SETTING_INTERVAL)
			set_text(settings, setting,
					 scd2_value_excerpt(INTERVALOID, PG_GETARG_DATUM(setting->argno)));
		else
			set_text(settings, setting, scd2_text_argument(fcinfo, setting->argno));
	}
}

static char *
json_string(const JsonbValue *value)
{
	char *text = scd2_json_text(value);

	require_well_formed(text != NULL);
	return text;
}

static void
settings_context(void *history)
{
	errcontext("settings of history \"%s\"", (const char *) history);
}

/* Anyone who may create triggers can write the JSON, so nothing is assumed. */
Settings
scd2_settings_from_json(const char *json, const char *history)
{
	ErrorContextCallback context = {error_context_stack, settings_context,
									unconstify(char *, history)};
	Settings settings = scd2_default_settings();
	JsonbIterator *iterator;
	JsonbValue value;
	Jsonb *object;

	error_context_stack = &context;

	object = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	iterator = JsonbIteratorInit(&object->root);
	require_well_formed(JsonbIteratorNext(&iterator, &value, true) == WJB_BEGIN_OBJECT);
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		const Setting *setting = find_setting(json_string(&value));

		(void) JsonbIteratorNext(&iterator, &value, true);
		if (setting->type == SETTING_LIST)
			require_well_formed(scd2_json_list(&value, &LIST_FIELD(&settings, setting)));
		else
			set_text(&settings, setting, json_string(&value));
	}
	require_well_formed(settings.key != NIL || settings.kind > KIND_ACCUMULATE);
	require_well_formed(list_length(settings.added_columns) ==
						list_length(settings.added_at));

	error_context_stack = context.previous;
	return settings;
}

/*
 * The stored form leaves defaults out, to keep psql's \d short.  The form for
 * users shows them, and hides what scd2 keeps for itself.
 */
Jsonb *
scd2_settings_to_json(const Settings *settings, bool for_storage)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
	{
		bool applies =
			settings->kind == KIND_HISTORY ||
			(setting->type == SETTING_ZONE && settings->kind != KIND_ACCUMULATE);

		if (is_default(settings, setting) &&
			(for_storage || setting->fallback == NULL || !applies))
			continue;
		if (setting->argno == 0 && !for_storage)
			continue;

		if (setting->type == SETTING_LIST)
			scd2_push_list(&state, setting->name, LIST_FIELD(settings, setting));
		else
			scd2_push_text(&state, setting->name, text_of(settings, setting));
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

bool
scd2_same_settings(const Settings *a, const Settings *b)
{
	return compareJsonbContainers(&scd2_settings_to_json(a, true)->root,
								  &scd2_settings_to_json(b, true)->root) == 0;
}
