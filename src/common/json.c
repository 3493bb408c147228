/*
 * json.c
 *	  Writes and reads the members of JSON objects that hold only strings and lists of them.
 */
#include "postgres.h"

#include "common/common.h"

static void
push_string(JsonbParseState **state, JsonbIteratorToken token, const char *text)
{
	JsonbValue value = {.type = jbvString};

	value.val.string.val = unconstify(char *, text);
	value.val.string.len = (int) strlen(text);
	(void) pushJsonbValue(state, token, &value);
}

/* Adds a member with a string value to an open object.  The strings are not copied. */
void
scd2_push_text(JsonbParseState **state, const char *name, const char *text)
{
	push_string(state, WJB_KEY, name);
	push_string(state, WJB_VALUE, text);
}

/*
 * Adds a member with an array of strings to an open object.  The strings are not
 * copied.
 */
void
scd2_push_list(JsonbParseState **state, const char *name, List *texts)
{
	ListCell *cell;

	push_string(state, WJB_KEY, name);
	(void) pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, texts)
		push_string(state, WJB_ELEM, lfirst(cell));
	(void) pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

/* Returns a copy of a JSON string, or NULL if the value is of another type. */
char *
scd2_json_text(const JsonbValue *value)
{
	return value->type == jbvString
			   ? pnstrdup(value->val.string.val, value->val.string.len)
			   : NULL;
}

/* Copies a JSON array of strings into *texts.  Returns false for any other value. */
bool
scd2_json_list(const JsonbValue *value, List **texts)
{
	*texts = NIL;
	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
		return false;
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
	{
		char *text =
			scd2_json_text(getIthJsonbValueFromContainer(value->val.binary.data, i));

		if (text == NULL)
			return false;
		*texts = lappend(*texts, text);
	}
	return true;
}

/* Returns what jsonb's output function would. */
char *
scd2_json_to_text(Jsonb *json)
{
	return JsonbToCString(NULL, &json->root, (int) VARSIZE(json));
}

/* Is it an array of nothing but objects?  An empty one is. */
bool
scd2_is_array_of_objects(Jsonb *json)
{
	JsonbIterator *iterator = JsonbIteratorInit(&json->root);
	JsonbValue value;

	if (JsonbIteratorNext(&iterator, &value, true) != WJB_BEGIN_ARRAY)
		return false;
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_ELEM)
	{
		if (value.type != jbvBinary || !JsonContainerIsObject(value.val.binary.data))
			return false;
	}
	return true;
}
