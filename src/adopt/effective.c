/*
 * effective.c
 *	  Gives imported versions the effective column that their table lacks.
 *
 * A merge starts a version at the time in that column, so the column's value is worked
 * out from the start.  This is the inverse of scd2_event_time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "adopt/adopt.h"
#include "rows/rows.h"

/*
 * Returns a copy of a shape with the history's effective column at its end.  The column's
 * type is that of scd2_effective_sql.
 */
TupleDesc
scd2_with_effective_column(const History *history, TupleDesc shape)
{
	const Column *column = &history->columns[history->effective];
	TupleDesc result = CreateTemplateTupleDesc(shape->natts + 1);
	int32 typmod = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &typmod);

	for (int number = 1; number <= shape->natts; number++)
		TupleDescCopyEntry(result, (AttrNumber) number, shape, (AttrNumber) number);
	if (scd2_is_text_type(type))
	{
		type = TEXTOID;
		typmod = -1;
	}
	TupleDescInitEntry(result, (AttrNumber) result->natts, column->name, type, typmod, 0);
	return result;
}

static char *
wall_clock_sql(const char *instant, pg_tz *zone)
{
	return psprintf("(%s AT TIME ZONE %s)", instant,
					scd2_zone_sql(pg_get_timezone_name(zone)));
}

static char *
epoch_sql(const char *instant, EpochUnit unit, Oid type)
{
	return psprintf("pg_catalog.%s(EXTRACT(epoch FROM %s) OPERATOR(pg_catalog.*) %d)",
					scd2_is_integer_type(type) ? "floor" : "trim_scale", instant,
					scd2_units_per_second(unit));
}

/*
 * Returns the expression for the effective column's value at an instant, which must be
 * finite or null.  "shape" is from scd2_with_effective_column.
 */
char *
scd2_effective_sql(const History *history, TupleDesc shape, const char *instant)
{
	Form_pg_attribute column = TupleDescAttr(shape, shape->natts - 1);
	Oid type = column->atttypid;
	const char *value;

	if (type == TIMESTAMPTZOID)
		value = instant;
	else if (type == TIMESTAMPOID)
		value =
			wall_clock_sql(instant, scd2_source_zone(history, NameStr(column->attname)));
	else if (type == DATEOID)
		value = wall_clock_sql(instant, history->zone);
	else if (history->settings.epoch_unit != EPOCH_UNSET)
	{
		value = epoch_sql(instant, history->settings.epoch_unit, type);

		/* Text in this column is read under source_locale. */
		if (type == TEXTOID && history->settings.source_locale != NULL)
			value = psprintf("pg_catalog.replace(%s::pg_catalog.text, '.', '%c')", value,
							 scd2_locale(history->settings.source_locale)->decimal);
	}
	else
		value =
			psprintf("pg_catalog.to_json(%s) OPERATOR(pg_catalog.#>>) '{}' OPERATOR(pg_catalog.||) 'Z'",
					 wall_clock_sql(instant, scd2_zone("UTC")));
	return psprintf("(%s)::%s", value, scd2_type_sql(type, column->atttypmod));
}
