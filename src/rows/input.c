/*
 * input.c
 *	  Tells when text can be read, or a value limited, without a subtransaction.
 *
 * A subtransaction for each value costs more than all the rest of a load, and a parallel
 * worker cannot have one.  From PostgreSQL 16 on the server's own input functions can
 * return their errors.  Before that, and for casts, the common forms are known not to fail.
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "catalog/pg_type.h"
#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#endif
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "rows/rows.h"

/* So many digits fit a bigint, and lie far within the range of a real. */
#define SAFE_DIGITS 18

/* Does scd2_input return this type's errors?  No parameter affects the input of these. */
bool
scd2_has_soft_errors(Oid type)
{
	return PG_VERSION_NUM >= 160000 &&
		   (scd2_is_number_type(type) || type == UUIDOID || type == JSONOID ||
			type == JSONBOID || type == BYTEAOID || type == INETOID || type == CIDROID ||
			type == MACADDROID || type_is_enum(type));
}

/* As scd2_text_value, but returns the message of a soft error, or NULL. */
const char *
scd2_input(Oid type, const char *text, Datum *value)
{
#if PG_VERSION_NUM >= 160000
	ErrorSaveContext errors = {T_ErrorSaveContext, .details_wanted = true};
	FmgrInfo function;
	Oid input;
	Oid parameter;

	if (scd2_has_soft_errors(type))
	{
		getTypeInputInfo(type, &input, &parameter);
		fmgr_info(input, &function);
		return InputFunctionCallSafe(&function, unconstify(char *, text), parameter, -1,
									 (Node *) &errors, value)
				   ? NULL
				   : errors.error_data->message;
	}
#endif
	*value = scd2_text_value(type, text);
	return NULL;
}

/*
 * Reads a sign and digits as this integer type.  False for any other text, or out of
 * range.
 */
bool
scd2_read_integer(Oid type, const char *text, Datum *value)
{
	const char *digits = text + (*text == '-');
	int64 number = 0;
	int count = 0;

	for (; count < SAFE_DIGITS && digits[count] >= '0' && digits[count] <= '9'; count++)
		number = number * 10 + (digits[count] - '0');
	if (count == 0 || digits[count] != '\0' ||
		(type != INT8OID && number > (type == INT4OID ? PG_INT32_MAX : PG_INT16_MAX)))
		return false;

	number = *text == '-' ? -number : number;
	*value = type == INT8OID   ? Int64GetDatum(number)
			 : type == INT4OID ? Int32GetDatum((int32) number)
							   : Int16GetDatum((int16) number);
	return true;
}

static bool
is_canonical_uuid(const char *text)
{
	static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

	for (size_t i = 0; i < sizeof(form); i++)
	{
		if (form[i] == 'x' ? !isxdigit((unsigned char) text[i]) : text[i] != form[i])
			return false;
	}
	return true;
}

/* Is it sure that scd2_input raises no error for this trimmed text? */
bool
scd2_is_safe_input(Oid type, const char *text)
{
	if (type == UUIDOID && is_canonical_uuid(text))
		return true;
	if ((type == FLOAT4OID || type == FLOAT8OID) && scd2_looks_numeric(text) &&
		strpbrk(text, "eE") == NULL && strlen(text) <= (size_t) SAFE_DIGITS * 2)
		return true;
	return scd2_has_soft_errors(type);
}

/* Can scd2_is_safe_to_limit be true of this type's values? */
bool
scd2_has_simple_limit(Oid type)
{
	return type == VARCHAROID || type == BPCHAROID || type == NUMERICOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* Is it sure that casting a value to its own type with this modifier raises no error? */
bool
scd2_is_safe_to_limit(Oid type, int32 typmod, Datum value)
{
	int32 limit = typmod - VARHDRSZ;

	if (type == VARCHAROID || type == BPCHAROID)
		return DatumGetInt32(DirectFunctionCall1(textlen, value)) <= limit;

	/* The modifier has the precision above the scale, which may be negative. */
	if (type == NUMERICOID)
		return (limit & 0x400) == 0 &&
			   fabs(DatumGetFloat8(
				   DirectFunctionCall1(numeric_float8_no_overflow, value))) <
				   0.9 * pow(10, (limit >> 16) - (limit & 0x3ff));
	return scd2_has_simple_limit(type);
}
