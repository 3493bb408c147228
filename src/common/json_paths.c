/*
 * json_paths.c
 *	  Paths into JSON columns, such as metadata.sync.*, and a value without what they name.
 *
 * A path is a column's name and one or more keys, with dots between them.  In a key "*"
 * stands for any run of characters.  A part in double quotes is taken literally, as in
 * SQL.  These are no SQL/JSON paths, which can select values but not remove them.
 */
#include "postgres.h"

#include <ctype.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/common.h"

/* Besides dots and quotes, the characters by which other notations would be misread. */
#define NEED_QUOTES ".\"[]>"

struct JsonKey
{
	char *text;
	int length;
	bool is_pattern;
	JsonKey *next; /* the key within this one's value; NULL if the path ends here */
};

static void
refuse_path(const char *path, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid path \"%s\" in ignore_paths", path), errdetail("%s", detail),
			errhint(
				"Write a column and its keys, such as metadata.sync.* or \"raw.json\".\"a.b\". Arrays need no mention."));
}

/* Reads the part of "path" at the cursor, and moves that to the dot or the end after it. */
static JsonKey *
read_part(const char *path, const char **cursor)
{
	const char *c = *cursor;
	bool is_quoted = *c == '"';
	JsonKey *key = palloc(sizeof(JsonKey));
	StringInfoData text;

	initStringInfo(&text);
	if (is_quoted)
	{
		for (c++; *c != '"' || *++c == '"'; c++)
		{
			if (*c == '\0')
				refuse_path(path, "A double quote is not closed.");
			appendStringInfoChar(&text, *c);
		}
	}
	else
	{
		appendBinaryStringInfo(&text, c, (int) strcspn(c, NEED_QUOTES));
		c += text.len;
	}

	if (*c != '.' && *c != '\0')
		refuse_path(path,
					"A name with a quote, a bracket or \">\" in it must be in double quotes.");
	if (!is_quoted && text.len == 0)
		refuse_path(path, "A name is missing.");
	if (!is_quoted && (text.data[0] == ' ' || text.data[text.len - 1] == ' '))
		refuse_path(path,
					"A name that starts or ends with a space must be in double quotes.");

	*cursor = c;
	*key = (JsonKey){text.data, text.len, !is_quoted && scd2_is_wildcard(text.data)};
	return key;
}

/* Parses a path.  One that is malformed is an error. */
JsonPathParts
scd2_parse_json_path(const char *path)
{
	const char *cursor = path;
	JsonKey *column = read_part(path, &cursor);
	const char *tail = cursor;

	if (*cursor == '\0')
		refuse_path(path,
					"It has no key. To leave a whole column uncompared, name it in ignore.");
	for (JsonKey *last = column; *cursor == '.'; last = last->next)
	{
		cursor++;
		last->next = read_part(path, &cursor);
	}
	return (JsonPathParts){column->text, tail, column->next};
}

/* The same path, within a column of another name. */
char *
scd2_json_path_in(JsonPathParts path, const char *column)
{
	bool is_plain = strpbrk(column, NEED_QUOTES " ") == NULL;

	return psprintf("%s%s", is_plain ? column : quote_identifier(column), path.tail);
}

/* Letter case counts, as it does in JSON. */
static bool
key_matches(const JsonKey *key, const char *name, int length)
{
	const char *end = name + length;
	const char *pattern = key->text;
	const char *after_star = NULL;
	const char *retry = NULL;

	if (!key->is_pattern)
		return length == key->length && memcmp(name, key->text, length) == 0;

	while (name < end)
	{
		if (*pattern == '*')
		{
			after_star = ++pattern;
			retry = name;
		}
		else if (*pattern == *name)
		{
			pattern++;
			name++;
		}
		else if (after_star == NULL)
			return false;
		else
		{
			/* The last "*" takes one more character. */
			CHECK_FOR_INTERRUPTS();
			pattern = after_star;
			name = retry += pg_mblen(retry);
		}
	}
	return pattern[strspn(pattern, "*")] == '\0';
}

/* Does a path end at this member?  If not, "inner" gets the paths that go on within it. */
static bool
is_left_out(List *keys, const JsonbValue *name, List **inner)
{
	ListCell *cell;

	*inner = NIL;
	foreach(cell, keys)
	{
		JsonKey *key = lfirst(cell);

		if (!key_matches(key, name->val.string.val, name->val.string.len))
			continue;
		if (key->next == NULL)
			return true;
		*inner = lappend(*inner, key->next);
	}
	return false;
}

/* Unpacks a value, if it is an object or an array, without what the paths name. */
static void
strip(JsonbValue *value, List *keys)
{
	JsonbIterator *iterator;
	JsonbValue item;

	if (value->type != jbvBinary)
		return;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	iterator = JsonbIteratorInit(value->val.binary.data);
	if (JsonbIteratorNext(&iterator, value, true) == WJB_BEGIN_ARRAY)
	{
		JsonbValue *elements = palloc(sizeof(JsonbValue) * value->val.array.nElems);

		value->val.array.elems = elements;
		while (JsonbIteratorNext(&iterator, &item, true) == WJB_ELEM)
		{
			strip(&item, keys);
			*elements++ = item;
		}
		return;
	}

	value->val.object.pairs = palloc(sizeof(JsonbPair) * value->val.object.nPairs);
	value->val.object.nPairs = 0;
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		JsonbPair pair = {.key = item};
		List *inner;

		(void) JsonbIteratorNext(&iterator, &pair.value, true);
		if (is_left_out(keys, &pair.key, &inner))
			continue;
		strip(&pair.value, inner);
		if (inner == NIL || pair.value.type != jbvObject ||
			pair.value.val.object.nPairs > 0)
			value->val.object.pairs[value->val.object.nPairs++] = pair;
	}
}

/*
 * A copy of a value without the members that a list of JsonPathParts.keys names.  A path
 * that meets an array goes on in each element.  A member that a path leads through is
 * left out too if it is then an empty object, since it may be there only to hold the rest.
 */
Jsonb *
scd2_json_without(Jsonb *json, List *keys)
{
	JsonbValue value;

	JsonbToJsonbValue(json, &value);
	strip(&value, keys);
	return JsonbValueToJsonb(&value);
}
