/*
 * equality.c
 *	  Says whether a value has changed.
 *
 * NULL equals NULL.  Otherwise the type's btree or hash operator class decides.  An "="
 * outside such a class is not used, since it may be no true equality: that of box
 * compares areas.  json compares as jsonb, and a type without equality by its bytes.
 * Arrays and composites of such types are compared part by part, because their bytes
 * may hold compressed fields.  Of json and jsonb, some paths may be left out.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/common.h"

#define DIGITS "0123456789"
/* The most digits that a numeric can have before and after the decimal point. */
#define NUMERIC_WHOLE_DIGITS 131072
#define NUMERIC_FRACTION_DIGITS 16383

typedef enum EqualityMethod
{
	BY_OPERATOR,
	BY_BYTES,
	BY_JSONB,
	BY_ELEMENTS,
	BY_FIELDS
} EqualityMethod;

struct Equality
{
	EqualityMethod method;
	Oid type;
	Oid collation;
	int16 typlen;
	bool typbyval;
	char typalign;
	FmgrInfo function;	 /* BY_OPERATOR */
	TupleDesc desc;		 /* BY_FIELDS */
	List *ignored_paths; /* BY_JSONB */
	Equality **parts;	 /* one for the elements, or one per field */
};

/* Looks up how to compare values of a type, for scd2_values_equal. */
Equality *
scd2_equality(Oid type, Oid collation)
{
	Equality *equality = palloc0(sizeof(Equality));
	TypeCacheEntry *entry = lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR);
	Oid element = get_element_type(entry->type_id);

	check_stack_depth();

	equality->type = entry->type_id;
	equality->collation = collation;
	equality->typlen = entry->typlen;
	equality->typbyval = entry->typbyval;
	equality->typalign = entry->typalign;

	if (OidIsValid(entry->eq_opr))
	{
		equality->method = BY_OPERATOR;
		fmgr_info(get_opcode(entry->eq_opr), &equality->function);
	}
	else if (entry->type_id == JSONOID)
		equality->method = BY_JSONB;
	else if (OidIsValid(element))
	{
		equality->method = BY_ELEMENTS;
		equality->parts = palloc(sizeof(Equality *));
		equality->parts[0] = scd2_equality(element, collation);
	}
	else if (entry->typtype == TYPTYPE_COMPOSITE)
	{
		equality->method = BY_FIELDS;
		equality->desc = lookup_rowtype_tupdesc_copy(entry->type_id, -1);
		equality->parts = palloc0(sizeof(Equality *) * equality->desc->natts);
		for (int i = 0; i < equality->desc->natts; i++)
		{
			Form_pg_attribute field = TupleDescAttr(equality->desc, i);

			if (!field->attisdropped)
				equality->parts[i] = scd2_equality(field->atttypid, field->attcollation);
		}
	}
	else
		equality->method = BY_BYTES;

	return equality;
}

/* Leaves these paths out of a comparison of json or jsonb.  See scd2_json_without. */
void
scd2_ignore_paths(Equality *equality, List *keys)
{
	if (keys == NIL)
		return;
	Assert(equality->type == JSONOID || equality->type == JSONBOID);
	equality->method = BY_JSONB;
	equality->ignored_paths = keys;
}

/* Can the database's encoding represent this Unicode code point? */
static bool
is_in_encoding(pg_wchar code)
{
	Oid conversion;
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
	unsigned char converted[MAX_UNICODE_EQUIVALENT_STRING + 1];
	int length;

	if (code < 0x80 || GetDatabaseEncoding() == PG_UTF8)
		return true;
	conversion = FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding());
	length = pg_utf_mblen(unicode_to_utf8(code, utf8));
	return OidIsValid(conversion) &&
		   pg_do_encoding_conversion_buf(conversion, PG_UTF8, GetDatabaseEncoding(), utf8,
										 length, converted, sizeof(converted),
										 true) == length;
}

/* Returns the value of the four hexadecimal digits of a \u escape. */
static pg_wchar
escaped_code(const char *digits)
{
	char copy[5];

	strlcpy(copy, digits, sizeof(copy));
	return (pg_wchar) strtol(copy, NULL, 16);
}

/*
 * Moves the cursor to a JSON number's last character.  False if numeric cannot hold it.
 */
static bool
skip_number(const char **cursor)
{
	const char *c = *cursor;
	size_t whole = strspn(c, DIGITS);
	size_t fraction = c[whole] == '.' ? strspn(c + whole + 1, DIGITS) : 0;
	char *end = unconstify(char *, c) + whole + (fraction > 0 ? fraction + 1 : 0);
	double exponent = *end == 'e' || *end == 'E' ? (double) strtol(end + 1, &end, 10) : 0;

	*cursor = end - 1;
	return (double) whole + exponent <= NUMERIC_WHOLE_DIGITS &&
		   (double) fraction - exponent <= NUMERIC_FRACTION_DIGITS;
}

/*
 * Can this valid json text be cast to jsonb?  Unlike json, jsonb refuses NUL
 * characters, lone surrogates, characters outside the database's encoding, and numbers
 * outside numeric's range.
 */
bool
scd2_fits_jsonb(const char *json)
{
	bool in_string = false;

	for (const char *c = json; *c; c++)
	{
		if (*c == '"')
			in_string = !in_string;
		else if (*c == '\\' && *++c == 'u')
		{
			pg_wchar code = escaped_code(c + 1);

			if (is_utf16_surrogate_first(code) && strncmp(c + 5, "\\u", 2) == 0 &&
				is_utf16_surrogate_second(escaped_code(c + 7)))
			{
				code = surrogate_pair_to_codepoint(code, escaped_code(c + 7));
				c += 10;
			}
			if (code == 0 || is_utf16_surrogate_first(code) ||
				is_utf16_surrogate_second(code) || !is_in_encoding(code))
				return false;
		}
		else if (!in_string && isdigit((unsigned char) *c) && !skip_number(&c))
			return false;
	}
	return true;
}

/*
 * What is compared of a json or jsonb value.  NULL if jsonb cannot hold it, and only its
 * bytes count.  Leaks into the current memory context.
 */
Jsonb *
scd2_compared_json(const Equality *equality, Datum value)
{
	Jsonb *json;

	if (equality->type == JSONOID)
	{
		char *written = TextDatumGetCString(value);

		if (!scd2_fits_jsonb(written))
			return NULL;
		value = DirectFunctionCall1(jsonb_in, CStringGetDatum(written));
	}
	json = DatumGetJsonbP(value);
	return equality->ignored_paths != NIL
			   ? scd2_json_without(json, equality->ignored_paths)
			   : json;
}

static bool
json_equal(const Equality *equality, Datum a, Datum b)
{
	Jsonb *left = scd2_compared_json(equality, a);
	Jsonb *right = left != NULL ? scd2_compared_json(equality, b) : NULL;

	return right != NULL && compareJsonbContainers(&left->root, &right->root) == 0;
}

static bool
elements_equal(Equality *element, Datum a, Datum b)
{
	ArrayType *arrays[2] = {DatumGetArrayTypeP(a), DatumGetArrayTypeP(b)};
	Datum *values[2];
	bool *nulls[2];
	int count = 0;

	/* This compares the lower bounds too, which are stored after the dimensions. */
	if (ARR_NDIM(arrays[0]) != ARR_NDIM(arrays[1]) ||
		memcmp(ARR_DIMS(arrays[0]), ARR_DIMS(arrays[1]),
			   sizeof(int) * 2 * ARR_NDIM(arrays[0])) != 0)
		return false;

	for (int side = 0; side < 2; side++)
		deconstruct_array(arrays[side], ARR_ELEMTYPE(arrays[side]), element->typlen,
						  element->typbyval, element->typalign, &values[side],
						  &nulls[side], &count);
	for (int i = 0; i < count; i++)
	{
		if (!scd2_values_equal(element, values[0][i], nulls[0][i], values[1][i],
							   nulls[1][i]))
			return false;
	}
	return true;
}

static bool
fields_equal(Equality *equality, Datum a, Datum b)
{
	HeapTupleData left = {.t_data = DatumGetHeapTupleHeader(a)};
	HeapTupleData right = {.t_data = DatumGetHeapTupleHeader(b)};

	for (int i = 0; i < equality->desc->natts; i++)
	{
		Datum values[2];
		bool nulls[2];

		if (equality->parts[i] == NULL)
			continue;
		values[0] = heap_getattr(&left, i + 1, equality->desc, &nulls[0]);
		values[1] = heap_getattr(&right, i + 1, equality->desc, &nulls[1]);
		if (!scd2_values_equal(equality->parts[i], values[0], nulls[0], values[1],
							   nulls[1]))
			return false;
	}
	return true;
}

/* Are two values equal, by the rules above?  Leaks into the current memory context. */
bool
scd2_values_equal(Equality *equality, Datum a, bool a_null, Datum b, bool b_null)
{
	if (a_null || b_null)
		return a_null == b_null;
	if (datum_image_eq(a, b, equality->typbyval, equality->typlen))
		return true;

	switch (equality->method)
	{
		case BY_OPERATOR:
			return DatumGetBool(
				FunctionCall2Coll(&equality->function, equality->collation, a, b));
		case BY_JSONB:
			return json_equal(equality, a, b);
		case BY_ELEMENTS:
			return elements_equal(equality->parts[0], a, b);
		case BY_FIELDS:
			return fields_equal(equality, a, b);
		case BY_BYTES:
			break;
	}
	return false;
}
