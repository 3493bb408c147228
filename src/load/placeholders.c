/*
 * placeholders.c
 *	  The forms that keep_if_value takes in columns that cannot hold it as plain text.
 *
 * A loader writes its bytes, a JSON string or a list of one.  Debezium also encodes it:
 * as base64, as a list of the bytes' numbers, or as a UUID made from them.  An encoding
 * of a short placeholder could be real data, as {45} is for "-", so only a long one has
 * any.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "load/load.h"

#define MIN_ENCODED_LENGTH 16

static char *
encoded(const char *mark, const char *format)
{
	return TextDatumGetCString(DirectFunctionCall2(binary_encode,
												   CStringGetTextDatum(mark),
												   CStringGetTextDatum(format)));
}

static char *
byte_numbers(const char *mark)
{
	StringInfo list = makeStringInfo();

	for (; *mark != '\0'; mark++)
		appendStringInfo(list, "%s%d", list->len > 0 ? "," : "", (signed char) *mark);
	return list->data;
}

/* A UUID of version 3 with no namespace: an MD5 sum, with version and variant set. */
static char *
uuid_of(const char *mark)
{
	char *sum =
		TextDatumGetCString(DirectFunctionCall1(md5_text, CStringGetTextDatum(mark)));
	int variant = sum[16] <= '9' ? sum[16] - '0' : sum[16] - 'a' + 10;

	return psprintf("%.8s-%.4s-3%.3s-%x%.3s-%s", sum, sum + 8, sum + 13,
					8 + (variant % 4), sum + 17, sum + 20);
}

static char *
quoted(const char *mark)
{
	StringInfo json = makeStringInfo();

	escape_json(json, mark);
	return json->data;
}

static char *
array_of(const char *mark)
{
	Datum element = CStringGetTextDatum(mark);

	return scd2_value_text(TEXTARRAYOID,
						   PointerGetDatum(construct_array(&element, 1, TEXTOID, -1,
														   false, TYPALIGN_INT)));
}

static List *
json_forms(const char *mark, bool encodes)
{
	char *string = quoted(mark);

	if (!encodes)
		return list_make1(string);

	/* The object is how an hstore's comes as JSON. */
	return list_make5(string, psprintf("[%s]", string),
					  psprintf("{%s:%s}", string, string),
					  quoted(encoded(mark, "base64")),
					  psprintf("[%s]", byte_numbers(mark)));
}

static List *
array_forms(const char *mark, Oid element, bool encodes)
{
	List *forms = NIL;
	ListCell *cell;

	if (TypeCategory(element) == TYPCATEGORY_NUMERIC)
		return encodes ? list_make1(psprintf("{%s}", byte_numbers(mark))) : NIL;
	if (element == UUIDOID)
		return encodes ? list_make1(array_of(uuid_of(mark))) : NIL;
	if (TypeCategory(element) == TYPCATEGORY_STRING)
		forms = list_make1(array_of(mark));
	foreach(cell, scd2_placeholder_forms(mark, element))
		forms = lappend(forms, array_of(lfirst(cell)));
	return forms;
}

/*
 * The other texts that stand for the placeholder "mark" in a base type.  Some may be no
 * value of that type.
 */
List *
scd2_placeholder_forms(const char *mark, Oid type)
{
	bool encodes = strlen(mark) >= MIN_ENCODED_LENGTH;
	Oid element = get_element_type(type);

	if (OidIsValid(element))
		return array_forms(mark, getBaseType(element), encodes);
	if (type == JSONOID || type == JSONBOID)
		return json_forms(mark, encodes);
	if (type == BYTEAOID)
		return list_make1(psprintf("\\x%s", encoded(mark, "hex")));
	if (!encodes)
		return NIL;
	if (TypeCategory(type) == TYPCATEGORY_STRING)
		return list_make1(encoded(mark, "base64"));

	/* An hstore has no fixed OID, and is in the category of other extensions' types. */
	if (type >= FirstNormalObjectId && TypeCategory(type) == TYPCATEGORY_USER)
		return list_make1(psprintf("%s=>%s", quoted(mark), quoted(mark)));
	return NIL;
}
