/*
 * settings.c
 *	  The settings of a table: their defaults, and their forms as arguments and as JSON.
 *
 * Each value is checked by itself here.  resolve.c checks them together, against the
 * table's columns.
 *
 * To add a setting, give it a field in Settings and an entry in all_settings, which must
 * say if it names columns.  A default is not stored, so an older release can read the
 * settings of a table that uses nothing newer, and refuses those of one that does.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "catalog/history.h"

typedef enum SettingType
{
	SETTING_TEXT, /* '' unsets it */
	SETTING_LIST,
	SETTING_CHOICE,
	SETTING_ZONE,
	SETTING_INTERVAL,
	SETTING_INTEGER,
	SETTING_FRACTION,
	SETTING_FLAG,	/* a bool, whose default is false */
	SETTING_AMOUNT, /* as SETTING_TEXT, but scd2_configure also takes a number */
	SETTING_NAME	/* text, of which '' is a value */
} SettingType;

/* The kinds of table on which scd2_configure can change a setting. */
#define ON_KIND(kind) (1 << (kind))
#define ON_HISTORY ON_KIND(KIND_HISTORY)
#define ON_CAPTURE ON_KIND(KIND_CAPTURE)
#define ON_GUARDED (ON_KIND(KIND_ACCUMULATE) | ON_CAPTURE | ON_KIND(KIND_LEDGER))
#define ON_ADOPTED ON_KIND(KIND_LEDGER + 1)

/* How the texts of a setting name columns, if they do. */
typedef enum Naming
{
	NAMES_NOTHING,
	NAMES_COLUMNS, /* each is a column's name, or a pattern */
	NAMES_PATHS,   /* each is a path into a column */
	NAMES_TYPED	   /* each is a column's quoted name, a space and a type */
} Naming;

typedef struct Setting
{
	const char *name;
	size_t offset;
	SettingType type;
	int argno;		  /* in scd2_track; 0 if that neither sets nor resets it */
	int configurable; /* ON_* flags */
	bool is_internal; /* users neither see nor name it */
	Naming names;
	const char *fallback; /* the default; for a list, its one element */
	const char *choices[10];
} Setting;

#define SETTING(field, ...)                                                              \
	{                                                                                    \
		CppAsString(field), offsetof(Settings, field), __VA_ARGS__                       \
	}

static const Setting all_settings[] =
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
	 SETTING(max_removed, SETTING_FRACTION, 0, ON_HISTORY),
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

#define TEXT_FIELD(settings, setting)                                                    \
	(*(char **) ((char *) (settings) + (setting)->offset))
#define CHOICE_FIELD(settings, setting)                                                  \
	(*(int *) ((char *) (settings) + (setting)->offset))
#define FLAG_FIELD(settings, setting)                                                    \
	(*(bool *) ((char *) (settings) + (setting)->offset))
#define LIST_FIELD(settings, setting)                                                    \
	(*(List **) ((char *) (settings) + (setting)->offset))

static void
require_well_formed(bool well_formed)
{
	if (!well_formed)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("stored settings are malformed"), errhint(SETTINGS_HINT));
}

/* NULL if there is no such setting. */
static const Setting *
find_setting(const char *name)
{
	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
	{
		if (strcmp(setting->name, name) == 0)
			return setting;
	}
	return NULL;
}

static const char *const *
choices_of(const char *name)
{
	const Setting *setting = find_setting(name);

	if (setting == NULL)
		elog(ERROR, "unrecognized setting \"%s\"", name);
	return setting->choices;
}

static int
find_choice(const char *const *choices, const char *name)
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
	int choice = find_choice(choices, name);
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

/* The value of a setting that is no list; NULL if it is unset. */
static const char *
text_of(const Settings *settings, const Setting *setting)
{
	if (setting->type == SETTING_FLAG)
		return FLAG_FIELD(settings, setting) ? "true" : NULL;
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
	else if (setting->type == SETTING_FLAG)
		FLAG_FIELD(settings, setting) = false;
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

/* The settings of a history for which nothing was given.  The key is empty. */
Settings
scd2_default_settings(void)
{
	Settings settings = {0};

	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
		set_default(&settings, setting);
	return settings;
}

/* Puts a setting on Settings.given, or strikes it.  Copies keep the former list. */
static void
set_is_given(Settings *settings, const Setting *setting, bool is_given)
{
	List *names = list_copy(settings->given);
	int position = scd2_exact_name(setting->name, names);

	if (is_given && position == NAME_UNKNOWN)
		settings->given = lappend(names, pstrdup(setting->name));
	else if (!is_given && position != NAME_UNKNOWN)
		settings->given = list_delete_nth_cell(names, position);
}

/* Returns scd2_track's own settings to their defaults, and leaves the others alone. */
void
scd2_reset_settings(Settings *settings)
{
	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
	{
		if (setting->argno == 0)
			continue;
		set_default(settings, setting);
		set_is_given(settings, setting, false);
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
	return text != NULL && strcmp(text, from) == 0 ? pstrdup(to) : text;
}

/*
 * Replaces a column's name in each setting that has it.  Copies of the settings keep the
 * former lists.  added_columns is left to follow the events table; see ddl/added_columns.c.
 */
void
scd2_rename_in_settings(Settings *settings, const char *from, const char *to)
{
	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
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
		{
			char *text = renamed(setting, lfirst(cell), from, to);

			if (scd2_exact_name(text, texts) == NAME_UNKNOWN)
				texts = lappend(texts, text);
		}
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

static void
set_text(Settings *settings, const Setting *setting, char *value)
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

/* Sets each setting whose argument in a call of scd2_track is not NULL. */
void
scd2_settings_from_call(Settings *settings, FunctionCallInfo fcinfo)
{
	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
	{
		if (setting->argno == 0 || PG_ARGISNULL(setting->argno))
			continue;
		set_is_given(settings, setting, true);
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

static void
refuse_json_type(const Setting *setting)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the value for %s has the wrong JSON type", setting->name),
			setting->type == SETTING_LIST
				? errhint("Pass an array of strings, or null for the default.")
			: setting->type == SETTING_FLAG ? errhint("Pass true or false.")
			: setting->type == SETTING_INTEGER || setting->type == SETTING_FRACTION
				? errhint("Pass a number, or null for the default.")
				: errhint("Pass a string, or null for the default."));
}

/* The text of a JSON string, or if "any_scalar" also of a number or boolean. */
static char *
given_text(const Setting *setting, const JsonbValue *value, bool any_scalar)
{
	char *text = scd2_json_text(value);

	if (any_scalar && value->type == jbvNumeric)
		text = scd2_value_text(NUMERICOID, PointerGetDatum(value->val.numeric));
	else if (any_scalar && value->type == jbvBool)
		text = scd2_value_text(BOOLOID, BoolGetDatum(value->val.boolean));
	else if (value->type != jbvString)
		refuse_json_type(setting);
	scd2_limit_text(text, MAX_TEXT_BYTES, setting->name);
	return text;
}

/* The elements of a JSON array, without repeats. */
static List *
given_list(const Setting *setting, const JsonbValue *value)
{
	List *list = NIL;

	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
		refuse_json_type(setting);
	scd2_limit_list(JsonContainerSize(value->val.binary.data), setting->name);
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
	{
		char *text =
			given_text(setting, getIthJsonbValueFromContainer(value->val.binary.data, i),
					   true);

		if (scd2_exact_name(text, list) == NAME_UNKNOWN)
			list = lappend(list, text);
	}
	return list;
}

/* Spells a value of this type as scd2_settings_from_call does. */
static char *
normalized(Oid type, const char *text)
{
	int level = scd2_pin_output();
	Datum value = scd2_text_value(type, text);

	scd2_unpin(level);
	return scd2_value_excerpt(type, value);
}

static void
given_value_context(void *name)
{
	errcontext("setting \"%s\"", (const char *) name);
}

static void
set_given(Settings *settings, const Setting *setting, const JsonbValue *value)
{
	ErrorContextCallback context = {error_context_stack, given_value_context,
									unconstify(char *, setting->name)};
	bool is_number = value->type == jbvNumeric;

	set_is_given(settings, setting, value->type != jbvNull);
	error_context_stack = &context;
	if (value->type == jbvNull)
		set_default(settings, setting);
	else if (setting->type == SETTING_LIST)
		LIST_FIELD(settings, setting) = given_list(setting, value);
	else if (setting->type == SETTING_INTEGER)
		set_text(settings, setting,
				 normalized(INT4OID, given_text(setting, value, is_number)));
	else if (setting->type == SETTING_FLAG)
		set_text(settings, setting, given_text(setting, value, value->type == jbvBool));
	else if (setting->type == SETTING_FRACTION)
		set_text(settings, setting, given_text(setting, value, is_number));
	else if (setting->type == SETTING_INTERVAL)
		set_text(settings, setting,
				 normalized(INTERVALOID, given_text(setting, value, false)));
	else
		set_text(settings, setting,
				 given_text(setting, value, is_number && setting->type == SETTING_AMOUNT));
	error_context_stack = context.previous;
}

/* Lists are equal if they have the same names, in any order and letter case. */
static bool
has_same_value(const Settings *a, const Settings *b, const Setting *setting)
{
	List *rest;
	ListCell *cell;

	if (setting->type != SETTING_LIST)
		return strcmp(scd2_nullable_literal(text_of(a, setting)),
					  scd2_nullable_literal(text_of(b, setting))) == 0;

	rest = list_copy(LIST_FIELD(a, setting));
	foreach(cell, LIST_FIELD(b, setting))
	{
		int position = scd2_match_name(lfirst(cell), LIST_FIELD(a, setting));

		if (position < 0)
			return false;
		rest = list_delete_ptr(rest, list_nth(LIST_FIELD(a, setting), position));
	}
	return rest == NIL;
}

/* The setting that a user names.  An unknown name is an error. */
static const Setting *
named_setting(const char *name)
{
	const Setting *setting = find_setting(name);
	List *names = NIL;
	const char *nearest;

	if (setting != NULL && !setting->is_internal)
		return setting;

	for (setting = all_settings; setting->name != NULL; setting++)
	{
		if (!setting->is_internal)
			names = lappend(names, unconstify(char *, setting->name));
	}
	nearest = scd2_nearest_name(name, names);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized setting \"%s\"", scd2_excerpt(name)),
			nearest != NULL ? errhint("Perhaps you meant \"%s\".", nearest) : 0);
}

/*
 * Sets each setting that scd2_configure's JSON object names, and returns NULL.  If one is
 * not configurable on this kind of table, stops and returns its name instead.  Such a
 * setting may be given its present value, so whatever scd2_tables shows is accepted.
 */
const char *
scd2_settings_from_object(Settings *settings, bool is_adopted, Jsonb *object)
{
	int table = is_adopted ? ON_ADOPTED : ON_KIND(settings->kind);
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbValue value;

	if (JsonbIteratorNext(&iterator, &value, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("settings must be a JSON object"),
				errhint("Write them as '{\"on_late\": \"reject\"}'."));
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		const Setting *setting = named_setting(scd2_json_text(&value));
		Settings changed = *settings;

		(void) JsonbIteratorNext(&iterator, &value, true);
		set_given(&changed, setting, &value);
		if ((setting->configurable & table) != 0)
			*settings = changed;
		else if (!has_same_value(settings, &changed, setting))
			return setting->name;
	}
	return NULL;
}

/* "unknown" says what in the stored settings this release does not have. */
static void
refuse_newer(const char *unknown)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("stored settings are from a newer release of scd2"),
			errdetail("This release does not know %s.", unknown),
			errhint(NEWER_SETTINGS_HINT));
}

static char *
json_string(const JsonbValue *value)
{
	char *text = scd2_json_text(value);

	require_well_formed(text != NULL);
	return text;
}

/*
 * Is it one of scd2_track's settings that are empty by default?  One that the user has
 * cleared on purpose is stored as empty, so that a loader that is set later leaves it so.
 * Every release reads that as the default.
 */
static bool
can_be_cleared(const Setting *setting)
{
	return setting->argno > 0 && setting->fallback == NULL &&
		   (setting->type == SETTING_TEXT || setting->type == SETTING_LIST);
}

static void
push_cleared(JsonbParseState **state, List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		const Setting *setting = find_setting(lfirst(cell));

		if (setting == NULL || !can_be_cleared(setting))
			continue;
		if (setting->type == SETTING_LIST)
			scd2_push_list(state, setting->name, NIL);
		else
			scd2_push_text(state, setting->name, "");
	}
}

static void
set_stored(Settings *settings, const char *name, const JsonbValue *value)
{
	const Setting *setting = find_setting(name);

	if (setting == NULL)
		refuse_newer(psprintf("the setting \"%s\"", name));
	else if (setting->type == SETTING_LIST)
		require_well_formed(scd2_json_list(value, &LIST_FIELD(settings, setting)));
	else if (setting->type == SETTING_CHOICE &&
			 find_choice(setting->choices, json_string(value)) == NO_CHOICE)
		refuse_newer(psprintf("the value \"%s\" for %s", json_string(value), name));
	else
		set_text(settings, setting, json_string(value));

	if (setting != NULL && can_be_cleared(setting) && is_default(settings, setting))
		set_is_given(settings, setting, true);
}

static void
settings_context(void *history)
{
	errcontext("settings of history \"%s\"", (const char *) history);
}

/*
 * Parses stored settings.  "history" is the table's name, for errors.  Anyone who may
 * create triggers can write this JSON, so it is checked in full.  An unknown name or
 * choice is reported as a newer release's.
 */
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
		char *name = json_string(&value);

		(void) JsonbIteratorNext(&iterator, &value, true);
		set_stored(&settings, name, &value);
	}
	require_well_formed(settings.key != NIL || settings.kind > KIND_ACCUMULATE);
	require_well_formed(list_length(settings.added_columns) ==
						list_length(settings.added_at));

	error_context_stack = context.previous;
	return settings;
}

/*
 * The settings as a JSON object.  The form for storage leaves defaults out.  The form
 * for users shows the defaults that apply to this kind of table, and leaves the
 * internal settings out.
 */
Jsonb *
scd2_settings_to_json(const Settings *settings, bool for_storage)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (const Setting *setting = all_settings; setting->name != NULL; setting++)
	{
		bool applies = (setting->configurable & ON_KIND(settings->kind)) != 0 ||
					   (setting->type == SETTING_ZONE && settings->kind == KIND_LEDGER);

		if (is_default(settings, setting) &&
			(for_storage || setting->fallback == NULL || !applies))
			continue;
		if (setting->is_internal && !for_storage)
			continue;

		if (setting->offset == offsetof(Settings, given) &&
			settings->loader == LOADER_NONE)
			push_cleared(&state, settings->given);
		else if (setting->type == SETTING_LIST)
			scd2_push_list(&state, setting->name, LIST_FIELD(settings, setting));
		else
			scd2_push_text(&state, setting->name, text_of(settings, setting));
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

/* Would the two be stored alike? */
bool
scd2_same_settings(const Settings *a, const Settings *b)
{
	return compareJsonbContainers(&scd2_settings_to_json(a, true)->root,
								  &scd2_settings_to_json(b, true)->root) == 0;
}

/* Do the two agree in this setting?  For a list, order and letter case do not count. */
bool
scd2_same_setting(const Settings *a, const Settings *b, const char *name)
{
	return has_same_value(a, b, named_setting(name));
}
