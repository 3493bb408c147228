/*
 * values.c
 *	  Sorts types into families, and gives values a text or JSON form.
 *
 * Types passed to the family tests are base types.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/common.h"

/* Bytes of a value that an error message shows. */
#define EXCERPT_LENGTH 100

/* Is it in the string category, as text, varchar, char(n) and citext are? */
bool
scd2_is_text_type(Oid type)
{
	return TypeCategory(type) == TYPCATEGORY_STRING;
}

/* Is it smallint, integer or bigint? */
bool
scd2_is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Is it an integer type, numeric, real or double precision? */
bool
scd2_is_number_type(Oid type)
{
	return scd2_is_integer_type(type) || type == NUMERICOID || type == FLOAT4OID ||
		   type == FLOAT8OID;
}

/* Is it date, timestamp or timestamptz? */
bool
scd2_is_time_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/*
 * Returns what a cast to text gives.  That depends on the connection's parameters,
 * unless the caller has pinned them.
 */
char *
scd2_value_text(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	if (type == BOOLOID)
		return pstrdup(DatumGetBool(value) ? "true" : "false");
	if (type == BPCHAROID)
		return TextDatumGetCString(DirectFunctionCall1(rtrim1, value));

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* As scd2_value_text, without leading and trailing spaces. */
char *
scd2_trimmed_text(Oid type, Datum value)
{
	const text *plain;

	if (type != TEXTOID && type != VARCHAROID)
		return scd2_trim(scd2_value_text(type, value));
	plain = DatumGetTextPP(value);
	return scd2_trim_bytes(VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
}

/* Returns a copy of a text for a message, cut to EXCERPT_LENGTH. */
char *
scd2_excerpt(const char *text)
{
	int length = (int) strlen(text);

	if (length <= EXCERPT_LENGTH)
		return pstrdup(text);
	return psprintf("%.*s...", pg_mbcliplen(text, length, EXCERPT_LENGTH), text);
}

/* Returns a value's text for a message: in fixed styles, and cut to EXCERPT_LENGTH. */
char *
scd2_value_excerpt(Oid type, Datum value)
{
	int level = scd2_pin_styles();
	char *text = scd2_value_text(type, value);

	scd2_unpin(level);
	return scd2_excerpt(text);
}

/* Converts text by the type's input function, under the current parameters. */
Datum
scd2_text_value(Oid type, const char *text)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, unconstify(char *, text), parameter, -1);
}

/* Returns an instant in ISO form and UTC, which every connection reads back alike. */
char *
scd2_instant_text(TimestampTz instant)
{
	return scd2_value_excerpt(TIMESTAMPTZOID, TimestampTzGetDatum(instant));
}

/*
 * Can the value be converted to jsonb?  Arrays and composites are checked too, since
 * they may contain json, which to_json passes on unchanged.
 */
static bool
fits_jsonb(Oid type, Datum value)
{
	FmgrInfo function;

	type = getBaseType(type);
	if (type != JSONOID && !type_is_array(type) && !type_is_rowtype(type))
		return true;
	fmgr_info(F_TO_JSON, &function);
	fmgr_info_set_expr((Node *)
						   makeFuncExpr(F_TO_JSON, JSONOID,
										list_make1(makeNullConst(type, -1, InvalidOid)),
										InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &function);
	return scd2_fits_jsonb(TextDatumGetCString(FunctionCall1(&function, value)));
}

/*
 * Returns the wanted columns of a row as a jsonb object, as to_jsonb would with fixed
 * styles.  A value that jsonb cannot hold becomes a string.
 */
Datum
scd2_jsonb_object(TupleDesc desc, const Datum *values, const bool *nulls,
				  const bool *wanted)
{
	int level = scd2_pin_styles();
	FunctionCallInfo fcinfo = palloc0(SizeForFunctionCallInfo((Size) desc->natts * 2));
	List *arguments = NIL;
	FmgrInfo function;
	Datum result;
	int nargs = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		Oid type = column->atttypid;
		Datum value = values[i];

		if (!wanted[i])
			continue;
		if (!nulls[i] && !fits_jsonb(type, value))
		{
			value = CStringGetTextDatum(scd2_value_text(type, value));
			type = TEXTOID;
		}
		fcinfo->args[nargs++].value = CStringGetTextDatum(NameStr(column->attname));
		fcinfo->args[nargs].value = value;
		fcinfo->args[nargs++].isnull = nulls[i];

		/* The function learns its arguments' types from the expression. */
		arguments = lappend(arguments, makeNullConst(TEXTOID, -1, InvalidOid));
		arguments = lappend(arguments, makeNullConst(type, -1, InvalidOid));
	}

	fmgr_info(F_JSONB_BUILD_OBJECT_ANY, &function);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_JSONB_BUILD_OBJECT_ANY, JSONBOID,
											 arguments, InvalidOid, InvalidOid,
											 COERCE_EXPLICIT_CALL),
					   &function);
	InitFunctionCallInfoData(*fcinfo, &function, nargs, InvalidOid, NULL, NULL);
	result = FunctionCallInvoke(fcinfo);

	scd2_unpin(level);
	return result;
}

/*
 * Returns a value's text in fixed styles, with instants in "zone".  The parameters are
 * set for this one value, so it can be called inside a scan, whose views and policies
 * must see the caller's parameters.
 */
char *
scd2_stable_text(Oid type, Datum value, const char *zone)
{
	char *text;
	int level;

	if (scd2_is_text_type(type) || scd2_is_integer_type(type) || type == NUMERICOID ||
		type == BOOLOID)
		return scd2_value_text(type, value);

	level = scd2_pin_styles();
	scd2_set_local("timezone", zone);
	text = scd2_value_text(type, value);
	scd2_unpin(level);
	return text;
}

/* Returns a date in ISO form, whatever DateStyle is. */
char *
scd2_day_text(DateADT day)
{
	return JsonEncodeDateTime(NULL, DateADTGetDatum(day), DATEOID, NULL);
}
