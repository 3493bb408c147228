/*
 * measures.c
 *	  A ledger's measures: which values they admit, and when a difference is one.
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

typedef struct Net
{
	float8 sum;
	float8 lost;  /* to rounding, so far */
	float8 noise; /* the terms' own, added in quadrature */
} Net;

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

/* No later row could take a NaN or an infinity out of a sum. */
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

/* _scd2_finite(value, ledger, measure): the value. */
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

SCD2_FUNCTION(scd2_finite_float, 3, 0)
{
	return require_finite(fcinfo, isfinite(PG_GETARG_FLOAT8(0)));
}

SCD2_FUNCTION(scd2_finite_numeric, 3, 0)
{
	Numeric number = PG_GETARG_NUMERIC(0);

	return require_finite(fcinfo, !numeric_is_nan(number) && !numeric_is_inf(number));
}

/* The sum of a measure over a group.  It is 0 for nulls, and for float noise. */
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
 * The aggregate _scd2_net(value, relative_noise).  It sums by Neumaier's method, so
 * that the order of the rows adds no noise to that of the values.
 */
SCD2_FUNCTION(scd2_net_step, 3, 0)
{
	MemoryContext context;
	Net *net;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate function called in non-aggregate context");
	net = PG_ARGISNULL(0) ? MemoryContextAllocZero(context, sizeof(Net))
						  : (Net *) PG_GETARG_POINTER(0);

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

SCD2_FUNCTION(scd2_net_final, 1, 0)
{
	const Net *net = (Net *) PG_GETARG_POINTER(0);
	float8 sum = net->sum + net->lost;

	PG_RETURN_FLOAT8(fabs(sum) < net->noise ? 0 : sum);
}
