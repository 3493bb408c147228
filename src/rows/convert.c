/*
 * convert.c
 *	  Converts a source's value to its history column's type, if nothing is lost.
 *
 * Casts round, cut and guess without a word, so each result is checked against
 * the original.  Failure is returned, as a clause that gives the cause, since
 * the row may be set aside.  Callers pin styles, and are not inside a query, except
 * those of scd2_convert_in_query.
 */
#include "postgres.h"

#include <ctype.h>
#include <float.h>

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "rows/rows.h"

#define DIGITS "0123456789"

/* A step of a conversion, which returns NULL or the cause of its failure. */
typedef const char *(*Step)(Converter *converter, Datum *value);

struct Converter
{
	const History *history;
	const char *column;
	Oid from; /* base types */
	Oid to;
	const char *locale; /* of the text that is read, or written by to_text; or NULL */
	Step step;			/* NULL if they are stored alike */
	bool blank_is_null; /* as in a CSV file */
	bool may_round;		/* an event's time is rounded to microseconds in any case */
	bool holds_times;	/* a type whose input follows TimeZone or DateStyle */
	Converter *element; /* for to_array; NULL if the elements are stored alike */

	ExprContext *context;
	ExprState *forward; /* for by_casts */
	ExprState *backward;
	Equality *from_equality;
	ExprState *constrain; /* a user-made column's length limit or domain */
	Oid limited_type;	  /* that column's type and modifier */
	int32 typmod;
	Equality *to_equality;

	/* Of the value in hand. */
	char *trimmed;	  /* its text, once that has been needed */
	bool is_in_query; /* so there can be no subtransaction */
};

static const char *const would_change = "it would be rounded or cut";
static const char *const too_fine = "it is finer than a microsecond";

/* The instant that a stored time stands for.  A date is the start of a business day. */
TimestampTz
scd2_stored_instant(const History *history, const char *column, TimeValue time)
{
	if (time.form == FORM_INSTANT || TIMESTAMP_NOT_FINITE(time.value))
		return time.value;
	if (time.form != FORM_WALL_CLOCK)
		return scd2_day_start(scd2_date_part(time.value), history->zone);
	return scd2_from_wall_clock(time.value, scd2_source_zone(history, column));
}

typedef struct Attempt
{
	Step step;
	Converter *converter;
	Datum *value;
	const char *cause;
} Attempt;

static void
attempt_step(void *arg)
{
	Attempt *attempt = arg;

	attempt->cause = attempt->step(attempt->converter, attempt->value);
}

/* Runs a step that may raise an error, and returns that as its cause. */
static const char *
catching(Step step, Converter *converter, Datum *value)
{
	Attempt attempt = {step, converter, value};
	const char *message =
		converter->is_in_query ? "it might not fit" : scd2_try(attempt_step, &attempt);

	return message != NULL ? message : attempt.cause;
}

static void
check_null(void *domain)
{
	domain_check((Datum) 0, true, *(Oid *) domain, NULL, NULL);
}

/* Is it a domain that forbids null, by NOT NULL or by a check?  May use a subtransaction. */
bool
scd2_forbids_null(Oid type)
{
	return DomainHasConstraints(type) && scd2_try(check_null, &type) != NULL;
}

/* "value" must be the one that scd2_convert was given. */
static char *
trimmed_text(Converter *converter, Datum value)
{
	if (converter->trimmed == NULL)
		converter->trimmed = scd2_trimmed_text(converter->from, value);
	return converter->trimmed;
}

static const char *
read_time(Converter *converter, Datum value, TimeValue *time)
{
	const char *text;
	const char *cause;

	if (scd2_is_time_type(converter->from))
	{
		*time = scd2_typed_time(converter->from, value);
		return NULL;
	}

	text = trimmed_text(converter, value);
	if (!isdigit((unsigned char) *text) &&
		pg_strcasecmp(text + (*text == '-'), "infinity") == 0)
	{
		*time = (TimeValue){FORM_DAY, *text == '-' ? DT_NOBEGIN : DT_NOEND};
		return NULL;
	}
	cause = scd2_parse_time(converter->locale, text, time);
	if (cause == NULL && time->form == FORM_MONTH)
		return "it names a month, not a day";
	return cause == NULL && time->rounded && !converter->may_round ? too_fine : cause;
}

static const char *
to_time(Converter *converter, Datum *value)
{
	const History *history = converter->history;
	TimeValue time;
	const char *cause = read_time(converter, *value, &time);

	if (cause != NULL)
		return cause;

	if (converter->to == TIMESTAMPTZOID)
		*value =
			TimestampTzGetDatum(scd2_stored_instant(history, converter->column, time));
	else if (converter->to == DATEOID)
	{
		bool is_instant = time.form == FORM_INSTANT;
		DateADT day = is_instant ? scd2_day_of(time.value, history->zone)
								 : scd2_date_part(time.value);

		*value = DateADTGetDatum(day);
		if (time.value != (is_instant ? scd2_day_start(day, history->zone)
									  : scd2_typed_time(DATEOID, *value).value))
			return "it has a time of day";
	}
	else if (time.form == FORM_INSTANT)
	{
		pg_tz *zone = scd2_source_zone(history, converter->column);
		Timestamp wall_clock = scd2_to_wall_clock(time.value, zone);

		*value = TimestampGetDatum(wall_clock);
		if (scd2_from_wall_clock(wall_clock, zone) != time.value)
			return "without its offset it would mean another instant";
	}
	else
		*value = TimestampGetDatum(time.value);
	return NULL;
}

static const char *
to_boolean(Converter *converter, Datum *value)
{
	bool result = false;

	if (!parse_bool(trimmed_text(converter, *value), &result))
		return "it is neither true nor false";
	*value = BoolGetDatum(result);
	return NULL;
}

static bool
is_number(Datum number, const char *text)
{
	return DatumGetBool(
		DirectFunctionCall2(numeric_eq, number, scd2_text_value(NUMERICOID, text)));
}

/* Takes a plain number as a C string.  A float's digits are those that it prints as. */
static const char *
through_numeric(Converter *converter, Datum *value)
{
	char *text = DatumGetCString(*value);
	bool is_real = converter->to == FLOAT4OID;
	Datum exact = 0;
	const char *cause = scd2_input(NUMERICOID, text, &exact);

	if (cause != NULL || converter->to == NUMERICOID)
	{
		*value = exact;
		return cause;
	}
	if (scd2_is_integer_type(converter->to))
	{
		text =
			scd2_value_text(NUMERICOID, DirectFunctionCall1(numeric_trim_scale, exact));
		return strchr(text, '.') != NULL ? "it has a fraction"
										 : scd2_input(converter->to, text, value);
	}

	/* Some programs print floats with every digit, not the fewest. */
	if ((cause = scd2_input(converter->to, text, value)) == NULL &&
		!is_number(exact, scd2_value_text(converter->to, *value)) &&
		!is_number(exact,
				   psprintf("%.*g", is_real ? FLT_DIG + 3 : DBL_DIG + 2,
							is_real ? DatumGetFloat4(*value) : DatumGetFloat8(*value))))
		return would_change;
	return cause;
}

/* Is it one of the server's words for a number, which hold under any locale? */
static bool
is_number_word(const char *text)
{
	text += *text == '-' || *text == '+';
	return pg_strcasecmp(text, "NaN") == 0 || pg_strcasecmp(text, "Infinity") == 0 ||
		   pg_strcasecmp(text, "inf") == 0;
}

static const char *
to_number(Converter *converter, Datum *value)
{
	char *text = trimmed_text(converter, *value);
	const char *cause;

	if (converter->locale != NULL && !is_number_word(text) &&
		(cause = scd2_parse_number(converter->locale, text, &text)) != NULL)
		return cause;
	if (scd2_is_integer_type(converter->to) &&
		scd2_read_integer(converter->to, text, value))
		return NULL;
	if (converter->to == NUMERICOID && scd2_looks_numeric(text))
	{
		*value = DirectFunctionCall3(numeric_in, CStringGetDatum(text),
									 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
		return NULL;
	}
	if (strchr(text, ',') != NULL)
		return "its comma could separate decimals or thousands";

	*value = CStringGetDatum(text);
	return scd2_is_safe_input(converter->to, text)
			   ? through_numeric(converter, value)
			   : catching(through_numeric, converter, value);
}

static const char *
to_text(Converter *converter, Datum *value)
{
	char *text = scd2_value_text(converter->from, *value);

	if (converter->locale != NULL && scd2_is_number_type(converter->from))
		text = scd2_spell_number(converter->locale, text);
	*value = scd2_text_value(converter->to, text);
	return NULL;
}

/* The type of a range's bounds; any other type itself. */
static Oid
bound_type(Oid type)
{
	if (type_is_multirange(type))
		type = get_multirange_range(type);
	return type_is_range(type) ? getBaseType(get_range_subtype(type)) : type;
}

/* Refuses what the input functions of times, intervals and ranges would silently drop. */
static const char *
check_time_text(Oid type, const char *text)
{
	static const char *const moving[] = {"now", "today", "tomorrow", "yesterday"};
	char *folded = asc_tolower(text, strlen(text));

	for (size_t i = 0; i < lengthof(moving); i++)
	{
		if (strstr(folded, moving[i]) != NULL)
			return "it means another time whenever it is read";
	}
	for (const char *dot = strchr(text, '.'); dot != NULL; dot = strchr(dot + 1, '.'))
	{
		if (scd2_is_too_fine(dot + 1))
			return too_fine;
	}
	if (type == INTERVALOID && strchr(text, '.') != NULL &&
		(strstr(folded, "micro") != NULL || strstr(folded, "us") != NULL))
		return too_fine;
	if (type == DATEOID && strchr(text, ':') != NULL)
		return "it has a time of day";
	for (const char *clock = strchr(text, ':'); type == TIMESTAMPOID && clock != NULL;
		 clock = strchr(clock + 1, ':'))
	{
		if (strspn(clock, DIGITS ":. ") != strcspn(clock, "\",)]"))
			return "its zone would be dropped";
	}
	if ((type == TIMEOID && folded[strspn(folded, DIGITS ":. apm")] != '\0') ||
		(type == TIMETZOID && strcspn(text, "-/") < strcspn(text, ":")))
		return "it is more than a time of day";
	return NULL;
}

static const char *
by_input(Converter *converter, Datum *value)
{
	Oid to = converter->to;
	char *text = to == UUIDOID ? trimmed_text(converter, *value)
							   : scd2_value_text(converter->from, *value);
	const char *cause = NULL;
	bool is_canonical;

	/* An amount with a currency sign is in the server's form, and no locale's number. */
	if (to == CASHOID && converter->locale != NULL && strchr(text, '$') == NULL)
		cause = scd2_parse_number(converter->locale, text, &text);
	if (cause != NULL || (cause = scd2_input(to, text, value)) != NULL)
		return cause;
	if (converter->holds_times)
		return check_time_text(bound_type(to), text);
	if (to != NAMEOID && to != CHAROID && to != CASHOID && !type_is_rowtype(to))
		return NULL;

	/* These cut or round without complaint. */
	is_canonical = strcmp(text, scd2_value_text(to, *value)) == 0;
	return is_canonical || (to == CASHOID && scd2_looks_numeric(scd2_trim(text)) &&
							is_number(DirectFunctionCall1(cash_numeric, *value), text))
			   ? NULL
			   : would_change;
}

/* Runs a step, and fails if another zone or order of day and month changes its result. */
static const char *
without_guessing(Step step, Converter *converter, Datum *value)
{
	Datum other = *value;
	const char *cause = catching(step, converter, value);
	int level;

	if (cause != NULL || !converter->holds_times)
		return cause;

	level = NewGUCNestLevel();
	scd2_set_local("timezone", "UTC-9");
	scd2_set_local("datestyle", "ISO, DMY");
	if (catching(step, converter, &other) != NULL ||
		!scd2_values_equal(converter->to_equality, *value, false, other, false))
		cause = "its zone, or the order of its day and month, is ambiguous";
	scd2_unpin(level);
	return cause;
}

static const char *
from_text(Converter *converter, Datum *value)
{
	if (scd2_is_safe_input(converter->to, trimmed_text(converter, *value)))
		return by_input(converter, value);
	return without_guessing(by_input, converter, value);
}

static const char *
split_text(Converter *converter, Datum *value)
{
	*value = scd2_text_value(TEXTARRAYOID, trimmed_text(converter, *value));
	return NULL;
}

/* Element by element, each under the rules of its type. */
static const char *
to_array(Converter *converter, Datum *value)
{
	const char *cause = scd2_is_text_type(converter->from)
							? catching(split_text, converter, value)
							: NULL;
	Oid type = get_element_type(converter->to);
	ArrayType *array;
	Datum *values;
	bool *nulls;
	int count;
	int16 length;
	bool by_value;
	char alignment;

	if (cause != NULL)
		return cause;
	array = DatumGetArrayTypeP(*value);
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &values,
					  &nulls, &count);
	for (int i = 0; converter->element != NULL && cause == NULL && i < count; i++)
		cause = scd2_convert(converter->element, &values[i], &nulls[i]);
	if (cause == NULL && memchr(nulls, true, count) != NULL && scd2_forbids_null(type))
		cause = psprintf("it has a null element, which domain %s forbids",
						 format_type_be(type));

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	if (cause == NULL)
		*value = PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(array),
													ARR_DIMS(array), ARR_LBOUND(array),
													type, length, by_value, alignment));
	return cause;
}

/* False if the result is NULL. */
static bool
evaluate(Converter *converter, ExprState *cast, Datum *value)
{
	bool isnull;

	converter->context->caseValue_datum = *value;
	converter->context->caseValue_isNull = false;
	*value = ExecEvalExpr(cast, converter->context, &isnull);
	return !isnull;
}

/* Casts a value, and fails unless casting it back gives the original. */
static const char *
there_and_back(Converter *converter, Datum *value)
{
	Datum original = *value;
	Datum restored;

	if (!evaluate(converter, converter->forward, value))
		return would_change;
	restored = *value;
	if (!evaluate(converter, converter->backward, &restored) ||
		!scd2_values_equal(converter->from_equality, original, false, restored, false))
		return would_change;
	return NULL;
}

static const char *
by_casts(Converter *converter, Datum *value)
{
	return without_guessing(there_and_back, converter, value);
}

static const char *
constrain(Converter *converter, Datum *value)
{
	Datum original = *value;

	if (!evaluate(converter, converter->constrain, value) ||
		!scd2_values_equal(converter->to_equality, original, false, *value, false))
		return would_change;
	return NULL;
}

/* The server's cast if there is one, else by way of text. */
static ExprState *
prepare_cast(Oid from, Oid to, int32 typmod)
{
	CaseTestExpr *input = makeNode(CaseTestExpr);
	Node *cast;

	input->typeId = from;
	input->typeMod = -1;
	input->collation = get_typcollation(from);
	cast = coerce_to_target_type(NULL, (Node *) input, from, to, typmod,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
	if (cast == NULL)
		cast = coerce_to_target_type(NULL, (Node *) input, from, to, typmod,
									 COERCION_PLPGSQL, COERCE_IMPLICIT_CAST, -1);
	assign_expr_collations(NULL, cast);
	return ExecInitExpr(expression_planner((Expr *) cast), NULL);
}

/* Is it an array?  Not so int2vector and its like, which have a syntax of their own. */
bool
scd2_is_true_array(Oid type)
{
	return type_is_array(type) && get_array_type(get_element_type(type)) == type;
}

static Step
choose_step(Oid from, Oid to)
{
	bool is_text = scd2_is_text_type(from);
	Oid function;

	if (from == to || (is_text && scd2_is_text_type(to) && from != BPCHAROID &&
					   find_coercion_pathway(to, from, COERCION_EXPLICIT, &function) ==
						   COERCION_PATH_RELABELTYPE))
		return NULL;
	if (scd2_is_time_type(to) && (is_text || scd2_is_time_type(from)))
		return to_time;
	if (scd2_is_number_type(to) && (is_text || scd2_is_number_type(from)))
		return to_number;
	if (to == BOOLOID && is_text)
		return to_boolean;
	if (scd2_is_text_type(to) && to != NAMEOID)
		return to_text;
	if (scd2_is_true_array(to) && (is_text || scd2_is_true_array(from)))
		return to_array;
	return is_text ? from_text : by_casts;
}

/*
 * Prepares the conversion of values of a type to a column's, in the current memory
 * context.  NULL if they can be stored in the column as they are.  Text is read without
 * regard to source_locale, as suits an argument or what scd2 has written.
 */
Converter *
scd2_converter(const History *history, const Column *column, Oid from, int32 from_typmod)
{
	Converter *converter = palloc0(sizeof(Converter));
	bool is_limited = (column->type != column->base_type || column->typmod >= 0) &&
					  (from != column->type || from_typmod != column->typmod);

	converter->history = history;
	converter->column = column->name;
	converter->from = getBaseType(from);
	converter->to = column->base_type;
	converter->step = choose_step(converter->from, converter->to);
	if (converter->step == NULL && !is_limited)
		return NULL;

	converter->blank_is_null = scd2_is_text_type(converter->from) &&
							   !scd2_is_text_type(converter->to) &&
							   converter->to != BYTEAOID;
	converter->may_round =
		(history->event_time && column == &history->columns[history->effective]) ||
		(history->settings.export_column != NULL &&
		 strcmp(column->name, history->settings.export_column) == 0);
	converter->holds_times =
		TypeCategory(bound_type(converter->to)) == TYPCATEGORY_DATETIME ||
		converter->to == INTERVALOID;
	converter->to_equality =
		scd2_equality(converter->to, get_typcollation(converter->to));
	converter->context = CreateStandaloneExprContext();
	if (converter->step == by_casts)
	{
		converter->forward = prepare_cast(converter->from, converter->to, -1);
		converter->backward = prepare_cast(converter->to, converter->from, -1);
		converter->from_equality = scd2_equality(from, get_typcollation(from));
	}
	if (converter->step == to_array)
	{
		Column element = {.name = column->name,
						  .type = get_element_type(converter->to),
						  .typmod = -1};

		element.base_type = getBaseType(element.type);
		converter->element = scd2_converter(history, &element,
											scd2_is_true_array(converter->from)
												? get_element_type(converter->from)
												: TEXTOID,
											-1);
	}
	if (is_limited)
		converter->constrain = prepare_cast(converter->to, column->type, column->typmod);
	converter->limited_type = column->type;
	converter->typmod = column->typmod;
	return converter;
}

/* Is the text in this column itself read as a number or a time? */
static bool
is_interpreted(const History *history, int c)
{
	return history->columns[c].use != COLUMN_KEY &&
		   (c == history->effective || c == history->watermark ||
			scd2_is_member(history->order, c));
}

/*
 * As scd2_converter, for a source's column, whose text is under source_locale.  A number
 * that goes into interpreted text is spelt in that locale, so that it is read back right.
 */
Converter *
scd2_source_converter(const History *history, int c, Oid from, int32 from_typmod)
{
	Converter *converter =
		scd2_converter(history, &history->columns[c], from, from_typmod);
	const char *locale = history->settings.source_locale;

	if (locale == NULL)
		return converter;

	/* A locale that cannot be had must fail the load, and not just a value. */
	(void) scd2_locale(locale);
	for (Converter *part = converter; part != NULL; part = part->element)
	{
		if (scd2_is_text_type(part->from) ||
			(part == converter && part->step == to_text && is_interpreted(history, c)))
			part->locale = locale;
	}
	return converter;
}

/*
 * Converts a value in place, into the current memory context.  Returns NULL, or a
 * clause that says why it does not fit; the value is then null.
 */
const char *
scd2_convert(Converter *converter, Datum *value, bool *isnull)
{
	const char *cause = NULL;

	converter->trimmed = NULL;
	if (!*isnull && converter->blank_is_null)
		*isnull = *trimmed_text(converter, *value) == '\0';
	if (*isnull)
		return NULL;

	if (converter->step != NULL)
		cause = converter->step(converter, value);
	if (cause == NULL && converter->constrain != NULL)
		cause = scd2_is_safe_to_limit(converter->limited_type, converter->typmod, *value)
					? constrain(converter, value)
					: catching(constrain, converter, value);
	*isnull = cause != NULL;
	return cause;
}

/*
 * Do its results depend on no parameter and no user's code, and seldom need a
 * subtransaction?
 */
bool
scd2_converts_in_query(const Converter *converter)
{
	Oid from = converter->from;
	Step step = converter->step;

	if (converter->constrain != NULL && !scd2_has_simple_limit(converter->limited_type))
		return false;
	if (step == to_number || step == to_text)
		return scd2_is_text_type(from) || scd2_is_integer_type(from) ||
			   from == NUMERICOID || from == BOOLOID || from == UUIDOID;
	if (step == from_text)
		return converter->to == UUIDOID || scd2_has_soft_errors(converter->to);
	return step == NULL || step == to_time || step == to_boolean;
}

/*
 * As scd2_convert, for such a converter.  It may be called inside a query, also in a
 * worker, under any styles.  False if the value does not fit, or if only a subtransaction
 * can tell.
 */
bool
scd2_convert_in_query(Converter *converter, Datum *value, bool *isnull)
{
	bool fits;

	converter->is_in_query = true;
	fits = scd2_convert(converter, value, isnull) == NULL;
	converter->is_in_query = false;
	return fits;
}
