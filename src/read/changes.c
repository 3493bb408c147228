/*
 * changes.c
 *	  scd2_changed_fields: compares each version with the live one before it.
 *
 * One pass over the history in the order of its index, holding one version.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "read/read.h"

PG_FUNCTION_INFO_V1(scd2_changed_fields);

/* A column of the history, by its place in the row type. */
typedef struct Field
{
	const char *name;
	int index;
	Oid type;
	Equality *equality;
} Field;

typedef struct Comparison
{
	FunctionCallInfo fcinfo;
	pg_tz *zone;
	TimestampTz since;
	List *key; /* of Field */
	List *fields;
	Field *from;
	Field *deleted;

	TupleTableSlot *current;
	TupleTableSlot
		*previous;	  /* the entity's last live version, else its first tombstone */
	bool was_deleted; /* the version just before was a tombstone */
} Comparison;

static Field *
make_field(const History *history, TupleDesc desc, const char *name)
{
	Field *field = palloc(sizeof(Field));
	Form_pg_attribute column = TupleDescAttr(desc, get_attnum(history->relid, name) - 1);

	*field = (Field){name, column->attnum - 1, getBaseType(column->atttypid),
					 scd2_equality(column->atttypid, column->attcollation)};
	return field;
}

static List *
field_names(const History *history, FunctionCallInfo fcinfo)
{
	List *columns = scd2_all_column_names(history->relid);
	List *names = NIL;
	ListCell *cell;

	if (PG_ARGISNULL(1))
	{
		foreach_column(c, history->tracked)
			names = lappend(names, history->columns[c].name);
		return names;
	}

	foreach(cell, scd2_list_argument(fcinfo, 1, "fields"))
	{
		char *name = list_nth(columns, scd2_require_column(lfirst(cell), columns,
														   "fields", history->name));

		if (scd2_is_control_column(name) && strcmp(name, DELETED_COLUMN) != 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("control column \"%s\" is not a field of history \"%s\"", name,
						   history->name),
					errhint(
						"Of the control columns only _deleted can be named; the others are in the column \"version\" of the result."),
					scd2_errcolumn(history, name));
		names = list_append_unique_ptr(names, name);
	}
	return names;
}

static bool
is_unchanged(const Comparison *comparison, const Field *field)
{
	const TupleTableSlot *before = comparison->previous;
	const TupleTableSlot *after = comparison->current;

	return scd2_values_equal(field->equality, before->tts_values[field->index],
							 before->tts_isnull[field->index],
							 after->tts_values[field->index],
							 after->tts_isnull[field->index]);
}

static bool
is_same_entity(const Comparison *comparison)
{
	ListCell *cell;

	if (TTS_EMPTY(comparison->previous))
		return false;
	foreach(cell, comparison->key)
	{
		if (!is_unchanged(comparison, lfirst(cell)))
			return false;
	}
	return true;
}

static bool
is_tombstone(const Comparison *comparison, const TupleTableSlot *version)
{
	return DatumGetBool(version->tts_values[comparison->deleted->index]);
}

static void
return_change(const Comparison *comparison, const Field *field, Datum version,
			  Datum old_value, bool was_null)
{
	const TupleTableSlot *current = comparison->current;
	Datum from = current->tts_values[comparison->from->index];
	Datum values[6] = {from,
					   DateADTGetDatum(
						   scd2_day_of(DatumGetTimestampTz(from), comparison->zone)),
					   CStringGetTextDatum(field->name), [5] = version};
	bool nulls[6] = {[3] = was_null, [4] = current->tts_isnull[field->index]};

	if (!nulls[3])
		values[3] = CStringGetTextDatum(scd2_value_text(field->type, old_value));
	if (!nulls[4])
		values[4] = CStringGetTextDatum(
			scd2_value_text(field->type, current->tts_values[field->index]));
	scd2_return_row(comparison->fcinfo, values, nulls);
}

static void
return_changes(const Comparison *comparison, Datum version)
{
	const TupleTableSlot *previous = comparison->previous;
	bool is_deleted = is_tombstone(comparison, comparison->current);
	ListCell *cell;

	foreach(cell, comparison->fields)
	{
		const Field *field = lfirst(cell);

		if (field->index == comparison->deleted->index)
		{
			if (is_deleted != comparison->was_deleted)
				return_change(comparison, field, version,
							  BoolGetDatum(comparison->was_deleted), false);
		}
		else if (!is_deleted && !is_tombstone(comparison, previous) &&
				 !is_unchanged(comparison, field))
			return_change(comparison, field, version, previous->tts_values[field->index],
						  previous->tts_isnull[field->index]);
	}
}

static void
take_version(TupleTableSlot *slot, void *arg)
{
	Comparison *comparison = arg;
	TupleTableSlot *current = comparison->current;
	bool same_entity;

	ExecStoreHeapTupleDatum(slot->tts_values[0], current);
	same_entity = is_same_entity(comparison);
	if (same_entity && DatumGetTimestampTz(current->tts_values[comparison->from->index]) >=
						   comparison->since)
		return_changes(comparison, slot->tts_values[0]);

	comparison->was_deleted = is_tombstone(comparison, current);
	if (!same_entity || !comparison->was_deleted)
		ExecCopySlot(comparison->previous, current);
}

Datum
scd2_changed_fields(PG_FUNCTION_ARGS)
{
	Oid row_type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	History *history = scd2_describe_history(scd2_row_type_relation(row_type));
	TupleDesc desc = lookup_rowtype_tupdesc_copy(row_type, -1);
	char *zone = scd2_text_argument(fcinfo, 4);
	Comparison comparison = {.fcinfo = fcinfo};
	TimestampTz last;
	ListCell *cell;
	int level;

	scd2_require_layout(history->relid);
	scd2_resolve_settings(history);
	comparison.zone = zone != NULL ? scd2_zone(zone) : history->zone;
	comparison.since = PG_ARGISNULL(2)
						   ? DT_NOBEGIN
						   : scd2_day_start(PG_GETARG_DATEADT(2), comparison.zone);
	last =
		PG_ARGISNULL(3) ? DT_NOEND : scd2_day_end(PG_GETARG_DATEADT(3), comparison.zone);

	foreach(cell, history->settings.key)
		comparison.key = lappend(comparison.key, make_field(history, desc, lfirst(cell)));
	foreach(cell, field_names(history, fcinfo))
		comparison.fields =
			lappend(comparison.fields, make_field(history, desc, lfirst(cell)));
	comparison.from = make_field(history, desc, FROM_COLUMN);
	comparison.deleted = make_field(history, desc, DELETED_COLUMN);
	comparison.current = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	comparison.previous = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);

	InitMaterializedSRF(fcinfo, 0);
	level = scd2_pin_output();
	scd2_scan(psprintf("SELECT h.*::%s FROM %s h WHERE h._available_from OPERATOR(pg_catalog.<=) %s"
					   " ORDER BY %s, h._available_from",
					   scd2_type_sql(row_type, -1), history->sql, scd2_instant_sql(last),
					   scd2_column_list(history, history->key, "h.")),
			  NULL, take_version, &comparison);
	scd2_unpin(level);
	return (Datum) 0;
}
