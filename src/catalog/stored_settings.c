/*
 * stored_settings.c
 *	  The settings of a table as JSON.
 *
 * A default is not stored, so an older release can read the settings of a table that uses
 * nothing newer, and refuses those of one that does.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/setting_table.h"

static void
require_well_formed(bool well_formed)
{
	if (!well_formed)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("stored settings are malformed"), errhint(SETTINGS_HINT));
}

/* Raises the error for stored settings of a newer release.  "unknown" names the part. */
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
		const Setting *setting = scd2_find_setting(lfirst(cell));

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
	const Setting *setting = scd2_find_setting(name);

	if (setting == NULL)
		refuse_newer(psprintf("the setting \"%s\"", name));
	else if (setting->type == SETTING_LIST)
		require_well_formed(scd2_json_list(value, &LIST_FIELD(settings, setting)));
	else if (setting->type == SETTING_CHOICE &&
			 scd2_find_choice(setting->choices, json_string(value)) == NO_CHOICE)
		refuse_newer(psprintf("the value \"%s\" for %s", json_string(value), name));
	else
		scd2_set_text(settings, setting, json_string(value));

	if (setting != NULL && can_be_cleared(setting) && scd2_is_default(settings, setting))
		scd2_set_is_given(settings, setting, true);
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
	for (const Setting *setting = scd2_all_settings; setting->name != NULL; setting++)
	{
		bool applies = (setting->configurable & ON_KIND(settings->kind)) != 0 ||
					   (setting->type == SETTING_ZONE && settings->kind == KIND_LEDGER);

		if (scd2_is_default(settings, setting) &&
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
			scd2_push_text(&state, setting->name, scd2_setting_text(settings, setting));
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
