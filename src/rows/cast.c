/*
 * cast.c
 *	  Lets a set-based statement convert and compare values as a load does.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "rows/rows.h"

typedef enum CastArgument
{
	ARG_VALUE,
	ARG_MODEL,
	ARG_TYPMOD,
	ARG_TABLE,
	ARG_COLUMN,
	ARG_TIME_ZONE,
	ARG_SOURCE_TIME_ZONE,
	ARG_SOURCE_LOCALE /* only of _scd2_local_cast */
} CastArgument;

typedef struct Cast
{
	History table;
	Column column;
	Oid from;
	Converter *converter;
} Cast;

/* Does the server's own cast keep every value? */
static bool
is_lossless(Oid from, Oid to)
{
	return from == to || (from == VARCHAROID && to == TEXTOID) ||
		   (from == TEXTOID && to == VARCHAROID) ||
		   (scd2_is_integer_type(from) &&
			(to == NUMERICOID ||
			 (scd2_is_integer_type(to) && get_typlen(to) > get_typlen(from))));
}

/*
 * Spells an expression of some type so that it has a column's type and collation.
 * Where the server's cast could lose something, the SQL raises an error instead.
 */
char *
scd2_cast_sql(const History *table, const Column *column, const char *value, Oid type,
			  int32 typmod)
{
	char *wanted = scd2_type_sql(column->base_type, -1);
	int32 limit = column->typmod;

	(void) getBaseTypeAndTypmod(column->type, &limit);
	type = getBaseTypeAndTypmod(type, &typmod);
	if (!is_lossless(type, column->base_type) ||
		(limit >= 0 && (type != column->base_type || typmod != limit)))
		value =
			psprintf("%s(%s, NULL::%s, %d, %s, %s, %s, %s)",
					 scd2_function_name(CAST_FUNCTION), value, wanted, limit,
					 quote_literal_cstr(table->name), quote_literal_cstr(column->name),
					 quote_literal_cstr(table->settings.time_zone),
					 scd2_nullable_literal(table->settings.source_time_zone));
	return psprintf("(%s::%s%s)", value, wanted, scd2_collation_sql(column->collation));
}

static Cast *
begin_cast(FunctionCallInfo fcinfo)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Cast *cast = palloc0(sizeof(Cast));
	History *table = &cast->table;
	Oid to = getBaseType(get_fn_expr_rettype(fcinfo->flinfo));

	scd2_require_argument(fcinfo, ARG_TYPMOD, "typmod");
	scd2_require_argument(fcinfo, ARG_COLUMN, "field");
	scd2_require_argument(fcinfo, ARG_TIME_ZONE, "time_zone");
	table->name = PG_ARGISNULL(ARG_TABLE) ? "" : scd2_text_argument(fcinfo, ARG_TABLE);
	table->settings.time_zone = scd2_text_argument(fcinfo, ARG_TIME_ZONE);
	table->settings.kind = KIND_CAPTURE; /* or any other that is no history */
	table->settings.source_time_zone = scd2_text_argument(fcinfo, ARG_SOURCE_TIME_ZONE);
	scd2_resolve_zones(table);

	cast->column = (Column){.name = scd2_text_argument(fcinfo, ARG_COLUMN),
							.type = to,
							.typmod = PG_GETARG_INT32(ARG_TYPMOD),
							.base_type = to};
	cast->from = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, ARG_VALUE));
	if (PG_NARGS() > ARG_SOURCE_LOCALE)
		table->settings.source_locale = scd2_text_argument(fcinfo, ARG_SOURCE_LOCALE);
	table->columns = &cast->column;
	table->effective = table->watermark = NO_COLUMN;
	cast->converter = scd2_source_converter(table, 0, cast->from, -1);
	MemoryContextSwitchTo(caller);
	return cast;
}

static Datum
cast_value(FunctionCallInfo fcinfo)
{
	Datum value = PG_GETARG_DATUM(ARG_VALUE);
	const char *cause;
	Cast *cast;
	int level;

	if (PG_ARGISNULL(ARG_VALUE))
		PG_RETURN_NULL();
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = begin_cast(fcinfo);
	cast = fcinfo->flinfo->fn_extra;
	if (cast->converter == NULL)
		return value;

	/* Every real measure comes this way, so it must not take a subtransaction. */
	if (cast->from == FLOAT4OID && cast->column.type == FLOAT8OID)
		PG_RETURN_FLOAT8(strtod(float_to_shortest_decimal(DatumGetFloat4(value)), NULL));

	level = scd2_pin_output();
	cause = scd2_convert(cast->converter, &value, &fcinfo->isnull);
	if (cause != NULL && !PG_ARGISNULL(ARG_TABLE))
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("value \"%s\" does not fit column \"%s\" of \"%s\", of type %s: %s",
					   scd2_value_excerpt(cast->from, PG_GETARG_DATUM(ARG_VALUE)),
					   cast->column.name, cast->table.name,
					   format_type_with_typemod(cast->column.type, cast->column.typmod),
					   cause),
				errhint(
					"Correct the value, cast it in a view, or alter the column's type."),
				scd2_errcolumn(&cast->table, cast->column.name));
	scd2_unpin(level);
	return value;
}

/*
 * _scd2_cast(value, model, typmod, relation, field, time_zone, source_time_zone):
 * converts a value to the model's type, or raises an error.  With a null relation it
 * returns null instead.  All arguments but the first must be constant.
 */
SCD2_FUNCTION(scd2_cast, 7, 0)
{
	return cast_value(fcinfo);
}

/* _scd2_local_cast(..., source_locale): the same for text that is written in a locale. */
SCD2_FUNCTION(scd2_local_cast, 8, 0)
{
	return cast_value(fcinfo);
}

/* _scd2_same(a, b): is a value unchanged? */
SCD2_FUNCTION(scd2_same, 2, 0)
{
	FmgrInfo *call = fcinfo->flinfo;

	if (call->fn_extra == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->fn_mcxt);

		call->fn_extra = scd2_equality(get_fn_expr_argtype(call, 0), PG_GET_COLLATION());
		MemoryContextSwitchTo(caller);
	}
	PG_RETURN_BOOL(scd2_values_equal(call->fn_extra, PG_GETARG_DATUM(0), PG_ARGISNULL(0),
									 PG_GETARG_DATUM(1), PG_ARGISNULL(1)));
}

/* _scd2_content(value): the value as jsonb, by which a type without order is grouped. */
SCD2_FUNCTION(scd2_content, 1, 0)
{
	TupleDesc desc = CreateTemplateTupleDesc(1);

	TupleDescInitEntry(desc, 1, "value", get_fn_expr_argtype(fcinfo->flinfo, 0), -1, 0);
	return scd2_jsonb_object(desc, &PG_GETARG_DATUM(0), &PG_ARGISNULL(0), &(bool){true});
}

/* _scd2_any_step(state, value): keeps the first value of a group. */
SCD2_FUNCTION(scd2_any_step, 2, 0)
{
	return PG_GETARG_DATUM(0);
}
