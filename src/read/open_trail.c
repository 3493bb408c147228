/*
 * open_trail.c
 *	  Checks that the caller may read a trail, and matches its columns to the history's.
 *
 * A reader cannot bring the trail's copies in line with the history, as a writer does.
 * So it reads through any difference that plain DDL has left since the last write.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "ddl/ddl.h"
#include "read/known.h"
#include "trail/trail.h"

/*
 * Describes the history of a row type.  It is an error unless that has a trail.  The
 * settings are not resolved.  Takes AccessShareLock, and checks no rights.
 */
History *
scd2_describe_audited(Oid row_type)
{
	Oid relid = scd2_row_type_relation(row_type);
	Origin origin = scd2_find_origin(relid);
	History *history;

	if (OidIsValid(origin.history) && origin.history != relid)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("view \"%s\" has no audit trail", get_rel_name(relid)),
				errhint("Pass its history, \"%s\", in its place.",
						get_rel_name(origin.history)));
	history = scd2_describe_history(relid);
	if (!history->settings.audit)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("history \"%s\" has no audit trail", history->name),
				scd2_is_adopted(history)
					? errhint("Import it into a tracked history, and audit that.")
					: errhint("Begin one with scd2_configure and the setting \"audit\"."));
	scd2_require_control_columns(relid);
	return history;
}

/* A control column's former value in a trace "h". */
static char *
kept_control_column(const char *name)
{
	static const char *const kept[][2] = {{VERSION_ID_COLUMN, "h._scd2_version_id"},
										  {FROM_COLUMN, "h._scd2_at"},
										  {UNTIL_COLUMN, "h._scd2_until"},
										  {DELETED_COLUMN, "h._scd2_deleted"},
										  {RECORDED_COLUMN, "h._scd2_recorded_at"}};

	for (size_t i = 0; i < lengthof(kept); i++)
	{
		if (strcmp(name, kept[i][0]) == 0)
			return pstrdup(kept[i][1]);
	}
	return NULL;
}

/* An expression for a column's value in a trace "h".  "copy" is NULL if it has none. */
static char *
kept_value(const TrailReader *reader, Form_pg_attribute attribute, const char *copy)
{
	Column column = {.name = NameStr(attribute->attname),
					 .base_type = getBaseType(attribute->atttypid),
					 .collation = attribute->attcollation};
	char *value;

	if (copy == NULL)
		return psprintf("NULL::%s", scd2_type_sql(column.base_type, -1));
	value = psprintf("h.%s", quote_identifier(copy));
	return get_atttype(reader->trail, get_attnum(reader->trail, copy)) == column.base_type
			   ? value
			   : scd2_conversion_sql(reader->history, &column, value, false);
}

static void
match_columns(TrailReader *reader)
{
	List *copies;
	List *present = scd2_present_names(reader->history, reader->trail, &copies);

	reader->kept = palloc(sizeof(char *) * reader->desc->natts);
	for (int i = 0; i < reader->desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(reader->desc, i);
		const char *name = NameStr(attribute->attname);
		const char *copy = NULL;
		ListCell *cell;

		foreach(cell, present)
		{
			if (lfirst(cell) != NULL && strcmp(lfirst(cell), name) == 0)
				copy = list_nth(copies, foreach_current_index(cell));
		}
		reader->kept[i] = attribute->attisdropped ? "NULL::int"
						  : scd2_is_control_column(name)
							  ? kept_control_column(name)
							  : kept_value(reader, attribute, copy);
	}
	reader->until = get_attnum(reader->history->relid, UNTIL_COLUMN) - 1;
}

/*
 * Prepares to read the trail of a row type's history.  The current role must be able to
 * read all of that.  "call_zone" is the call's time_zone, or NULL.  Takes AccessShareLock
 * on both tables.
 */
TrailReader *
scd2_open_trail(Oid row_type, const char *call_zone)
{
	TrailReader *reader = palloc0(sizeof(TrailReader));
	History *history = scd2_describe_audited(row_type);

	scd2_require_rights(history->relid, ACL_SELECT);
	scd2_resolve_settings(history);
	if (call_zone != NULL)
		(void) scd2_zone(call_zone);

	reader->history = history;
	reader->context = (MomentContext){call_zone, history->settings.time_zone,
									  history->settings.calendar, .fiscal_year_start = 1};
	reader->trail = scd2_find_companion(history, COMPANION_TRAIL);
	scd2_connect();
	reader->began = scd2_audited_since(history);
	scd2_disconnect();
	if (reader->began == DT_NOEND)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the audit trail of history \"%s\" is missing", history->name),
			errdetail(
				"It has been dropped or emptied, or it began after this transaction's snapshot was taken."),
			errhint(
				"Keep the tables with \"_scd2_\" in their names together with the history."));
	reader->sql = scd2_relation_sql(reader->trail);
	reader->desc = lookup_rowtype_tupdesc_copy(row_type, -1);
	match_columns(reader);
	return reader;
}

/* Limits a reader to one entity.  The key is read as by scd2_read_key. */
void
scd2_pick_entity(TrailReader *reader, Jsonb *key)
{
	const History *history = reader->history;
	StringInfo in_trail = makeStringInfo();
	int count = 0;

	reader->entity_in_history = scd2_entity_sql(history, key, &reader->params);
	foreach_column(c, history->key)
	{
		const Column *column = &history->columns[c];

		scd2_append_equality(in_trail, column->base_type,
							 reader->kept[get_attnum(history->relid, column->name) - 1],
							 psprintf("$%d", ++count));
	}
	reader->entity_in_trail = in_trail->data;
}

/*
 * The instant on the clock that a scd2_moment means.  One before the trail began is an
 * error.  As a bound it only gives a WARNING, unless it is -infinity.
 */
TimestampTz
scd2_trail_instant(const TrailReader *reader, Datum moment, MomentUse use)
{
	TimestampTz instant =
		scd2_moment_instant(scd2_datum_moment(moment), use, &reader->context);
	bool is_bound = use == MOMENT_BOUND;

	if (instant < reader->began && (!is_bound || instant != DT_NOBEGIN))
		ereport(is_bound ? WARNING : ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the audit trail of history \"%s\" does not reach back to %s",
					   reader->history->name, scd2_instant_text(instant)),
				errdetail("It began at %s.", scd2_instant_text(reader->began)),
				is_bound
					? errhint("Earlier writes are not listed.")
					: errhint(
						  "Pass a later moment for \"known_at\". It is a time on the server's clock, not one of the history's."));
	return instant;
}
