/*
 * given_settings.c
 *	  Reads the settings that a user gives to scd2_track or scd2_configure.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "catalog/setting_table.h"

/* Sets each setting whose argument in a call of scd2_track is not NULL. */
void
scd2_settings_from_call(Settings *settings, FunctionCallInfo fcinfo)
{
	for (const Setting *setting = scd2_all_settings; setting->name != NULL; setting++)
	{
		if (setting->argno == 0 || PG_ARGISNULL(setting->argno))
			continue;
		scd2_set_is_given(settings, setting, true);
		if (setting->type == SETTING_LIST)
			LIST_FIELD(settings, setting) =
				scd2_list_argument(fcinfo, setting->argno, setting->name);
		else if (setting->type == SETTING_INTEGER)
			scd2_set_text(settings, setting,
						  psprintf("%d", PG_GETARG_INT32(setting->argno)));
		else if (setting->type == SETTING_INTERVAL)
			scd2_set_text(settings, setting,
						  scd2_value_excerpt(INTERVALOID,
											 PG_GETARG_DATUM(setting->argno)));
		else
			scd2_set_text(settings, setting, scd2_text_argument(fcinfo, setting->argno));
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

		list = scd2_add_name(list, text);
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

	scd2_set_is_given(settings, setting, value->type != jbvNull);
	error_context_stack = &context;
	if (value->type == jbvNull)
		scd2_set_default(settings, setting);
	else if (setting->type == SETTING_LIST)
		LIST_FIELD(settings, setting) = given_list(setting, value);
	else if (setting->type == SETTING_INTEGER)
		scd2_set_text(settings, setting,
					  normalized(INT4OID, given_text(setting, value, is_number)));
	else if (setting->type == SETTING_FLAG)
		scd2_set_text(settings, setting,
					  given_text(setting, value, value->type == jbvBool));
	else if (setting->type == SETTING_FRACTION)
		scd2_set_text(settings, setting, given_text(setting, value, is_number));
	else if (setting->type == SETTING_INTERVAL)
		scd2_set_text(settings, setting,
					  normalized(INTERVALOID, given_text(setting, value, false)));
	else
		scd2_set_text(settings, setting,
					  given_text(setting, value,
								 is_number && setting->type == SETTING_AMOUNT));
	error_context_stack = context.previous;
}

/* Is a setting the same in both?  In a list, order and letter case do not count. */
static bool
has_same_value(const Settings *a, const Settings *b, const Setting *setting)
{
	List *rest;
	ListCell *cell;

	if (setting->type != SETTING_LIST)
		return scd2_same_text(scd2_setting_text(a, setting),
							  scd2_setting_text(b, setting));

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
	const Setting *setting = scd2_find_setting(name);
	List *names = NIL;
	const char *nearest;

	if (setting != NULL && !setting->is_internal)
		return setting;

	for (setting = scd2_all_settings; setting->name != NULL; setting++)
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

/* Do the two agree in this setting?  For a list, order and letter case do not count. */
bool
scd2_same_setting(const Settings *a, const Settings *b, const char *name)
{
	return has_same_value(a, b, named_setting(name));
}
