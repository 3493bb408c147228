/*
 * measures.c
 *	  Checks a ledger's measures, and sums them so that float noise is no difference.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "ledger/ledger.h"

/* The relative error that recalculating a float8 or a real may bring. */
#define FLOAT8_NOISE 1e-12
#define FLOAT4_NOISE (2 * FLT_EPSILON)

/* The transition state of the aggregate _scd2_net. */
typedef struct NetState
{
	float8 sum;
	float8 lost;  /* what rounding has taken from sum so far */
	float8 noise; /* the terms' possible errors, as a root of summed squares */
} NetState;

/* Returns the measures' positions.  Each must be a number, and be in the source. */
ColumnSet
scd2_measures(const Target *ledger)
{
	const History *table = ledger->table;
	ColumnSet measures = {0};
	ListCell *cell;

	foreach(cell, table->settings.measures)
	{
		int c = scd2_setting_column(ledger, lfirst(cell), "measures");
		const Column *column = &table->columns[c];

		if (!scd2_is_number_type(column->base_type))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("measure \"%s\" of ledger \"%s\" has type %s, and is no number",
						   column->name, table->name, format_type_be(column->type)),
					errhint(
						"Cast it to numeric in a view, or leave it out of measures to group by it."),
					scd2_errcolumn(table, column->name));
		scd2_add_member(&measures, c);
	}
	return measures;
}

/*
 * Wraps the SQL for a value of measure "c" in a check that it is finite.  No later
 * adjustment could take a NaN or an infinity out of a sum.
 */
char *
scd2_finite_sql(const Target *ledger, int c, char *value)
{
	const Column *column = &ledger->table->columns[c];

	if (scd2_is_integer_type(column->base_type))
		return value;
	return psprintf("%s(%s, %s, %s)", scd2_function_name("_scd2_finite"), value,
					quote_literal_cstr(ledger->table->name),
					quote_literal_cstr(column->name));
}

/* Returns the first argument of _scd2_finite, or raises its error. */
static Datum
require_finite(FunctionCallInfo fcinfo, bool is_finite)
{
	History *ledger;

	if (is_finite)
		return PG_GETARG_DATUM(0);

	ledger = palloc0(sizeof(History));
	ledger->name = scd2_text_argument(fcinfo, 1);
	ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("the source has a value for measure \"%s\" of ledger \"%s\" that is not finite",
				   scd2_text_argument(fcinfo, 2), ledger->name),
			errhint("Correct it, or turn it into NULL in a view."),
			scd2_errcolumn(ledger, scd2_text_argument(fcinfo, 2)));
}

/*
 * _scd2_finite(value float8, ledger, measure): returns the value, or raises an error if
 * it is NaN or infinite.  The two names are for the message.
 */
SCD2_FUNCTION(scd2_finite_float, 3, 0)
{
	return require_finite(fcinfo, isfinite(PG_GETARG_FLOAT8(0)));
}

/* _scd2_finite(value numeric, ledger, measure): as scd2_finite_float. */
SCD2_FUNCTION(scd2_finite_numeric, 3, 0)
{
	Numeric number = PG_GETARG_NUMERIC(0);

	return require_finite(fcinfo, !numeric_is_nan(number) && !numeric_is_inf(number));
}

/*
 * Returns SQL that sums "value", a value of measure "c", over a group.  The sum is 0 if
 * all values are null or it is within float noise, and must be finite.
 */
char *
scd2_net_sql(const Target *ledger, int c, const char *value)
{
	Oid type = ledger->table->columns[c].base_type;
	Oid source =
		getBaseType(TupleDescAttr(ledger->shape, ledger->map->position[c])->atttypid);
	char *sum;

	if (type == FLOAT4OID || source == FLOAT4OID)
		sum =
			psprintf("%s(%s, %g)", scd2_function_name("_scd2_net"), value, FLOAT4_NOISE);
	else if (type == FLOAT8OID || source == FLOAT8OID)
		sum =
			psprintf("%s(%s, %g)", scd2_function_name("_scd2_net"), value, FLOAT8_NOISE);
	else
		sum = psprintf("pg_catalog.sum(%s)", value);
	return psprintf("%s::%s",
					scd2_finite_sql(ledger, c, psprintf("coalesce(%s, 0)", sum)),
					scd2_type_sql(type, -1));
}

/*
 * The transition function of the aggregate _scd2_net(value, relative_noise).  It skips
 * nulls, and sums by Neumaier's method, so that the order of the rows adds no noise to
 * that of the values.
 */
SCD2_FUNCTION(scd2_net_step, 3, 0)
{
	MemoryContext context;
	NetState *net;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate function called in non-aggregate context");
	net = PG_ARGISNULL(0) ? MemoryContextAllocZero(context, sizeof(NetState))
						  : (NetState *) PG_GETARG_POINTER(0);

	if (!PG_ARGISNULL(1) && !PG_ARGISNULL(2))
	{
		float8 value = PG_GETARG_FLOAT8(1);
		float8 sum = net->sum + value;

		net->lost += fabs(net->sum) >= fabs(value) ? (net->sum - sum) + value
												   : (value - sum) + net->sum;
		net->sum = sum;
		net->noise = hypot(net->noise, value * PG_GETARG_FLOAT8(2));
	}
	PG_RETURN_POINTER(net);
}

/* The final function of _scd2_net: returns the sum, or 0 if it is below the noise. */
SCD2_FUNCTION(scd2_net_final, 1, 0)
{
	const NetState *net = (NetState *) PG_GETARG_POINTER(0);
	float8 sum = net->sum + net->lost;

	PG_RETURN_FLOAT8(fabs(sum) < net->noise ? 0 : sum);
}
