/*
 * history.c
 *	  Builds the History that describes a table, its columns and its settings.
 *
 * Each scd2_describe_ function takes AccessShareLock on the table and keeps it.  None
 * resolves the settings against the columns; scd2_open_history does.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/history.h"

/*
 * Is the history without rows?  Reads it as the current role.  Needs an SPI connection
 * and the writers' lock.
 *
 * Raises a serialization failure if it only looks empty to the transaction's snapshot.
 * The run log cannot show that, since a trigger logs no run.
 */
bool
scd2_is_empty(const History *history)
{
	char *any_row = psprintf("SELECT FROM %s LIMIT 1", history->sql);
	int level = scd2_pin_ddl(); /* the transaction may still have to add a column */
	bool has_rows = scd2_execute("%s", any_row) > 0;

	scd2_unpin(level);
	if (has_rows)
		return false;
	if (IsolationUsesXactSnapshot() && scd2_read_latest(any_row) > 0)
		scd2_raise_race(history);
	return true;
}

/* Describes any relation's columns, with default settings in place of stored ones. */
History *
scd2_describe_table(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(relation);
	History *history = palloc0(sizeof(History));

	history->relid = relid;
	history->name = pstrdup(RelationGetRelationName(relation));
	history->sql = scd2_relation_sql(relid);
	history->owner = relation->rd_rel->relowner;
	history->settings = scd2_default_settings();
	history->columns = palloc0(sizeof(Column) * desc->natts);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		/* Leave out generated columns too, since loads do not write them. */
		if (attribute->attisdropped || attribute->attgenerated ||
			scd2_is_control_column(NameStr(attribute->attname)))
			continue;
		history->columns[history->ncolumns++] =
			(Column){.name = pstrdup(NameStr(attribute->attname)),
					 .type = attribute->atttypid,
					 .typmod = attribute->atttypmod,
					 .collation = attribute->attcollation,
					 .base_type = getBaseType(attribute->atttypid),
					 .stored_type = attribute->atttypid,
					 .is_fixed = attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS,
					 .has_default = attribute->atthasdef || attribute->attidentity ||
									get_typdefault(attribute->atttypid) != NULL};
	}
	relation_close(relation, NoLock);
	return history;
}

/* Describes a table of any kind with its stored settings.  Having none is an error. */
History *
scd2_describe_tracked(Oid relid)
{
	History *history = scd2_describe_table(relid);

	if (!scd2_read_settings(relid, &history->settings))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" is not a tracked history", history->name),
				errhint(
					"Set it up with scd2_track or scd2_adopt, or pick one from scd2_tables."));
	return history;
}

static void
read_settings(void *history)
{
	(void) scd2_read_settings(((History *) history)->relid,
							  &((History *) history)->settings);
}

/*
 * As scd2_describe_tracked, for callers that go through many tables and must not fail
 * on one.  Returns NULL if the table has been dropped or has no settings, and, with a
 * warning, if its settings cannot be read.  Uses a subtransaction.
 */
History *
scd2_describe_if_sound(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	History *history;
	ErrorData *error;
	bool is_newer;

	if (relation == NULL)
		return NULL;
	relation_close(relation, NoLock);
	if (!scd2_has_settings(relid))
		return NULL;

	history = scd2_describe_table(relid);
	if ((error = scd2_catch(read_settings, history)) == NULL)
		return history;
	is_newer = error->hint != NULL && strcmp(error->hint, NEWER_SETTINGS_HINT) == 0;
	ereport(WARNING, errmsg("skipping \"%s\": %s", history->name, error->message),
			is_newer ? errhint(NEWER_SETTINGS_HINT) : errhint(SETTINGS_HINT));
	return NULL;
}

/*
 * As scd2_describe_if_sound, but also returns NULL if the current role may not read the
 * whole table, or if its companions are on another node.
 */
History *
scd2_describe_visible(Oid relid)
{
	return scd2_may_read(relid, GetUserId()) && !scd2_has_remote_state(relid)
			   ? scd2_describe_if_sound(relid)
			   : NULL;
}

/* Raises an error unless a table's settings are of this kind. */
void
scd2_require_kind(Oid relid, const Settings *settings, TableKind kind)
{
	static const char *const writers[] = {[KIND_HISTORY] = "scd2_merge",
										  [KIND_ACCUMULATE] = "scd2_accumulate",
										  [KIND_CAPTURE] = "scd2_capture",
										  [KIND_LEDGER] = "scd2_close_month"};

	if (settings->kind == kind)
		return;

	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is a table of kind \"%s\", not \"%s\"", get_rel_name(relid),
				   scd2_choice_name("kind", settings->kind),
				   scd2_choice_name("kind", kind)),
			errhint("It is for %s. Pass another table.", writers[settings->kind]));
}

/* As scd2_describe_tracked, but a guarded table is an error. */
History *
scd2_describe_history(Oid relid)
{
	History *history = scd2_describe_tracked(relid);

	scd2_require_kind(relid, &history->settings, KIND_HISTORY);
	return history;
}

/*
 * Is this an adopted history, that is, a view of another tool's table?  A combined history,
 * and a published view with house names, are read as one, since they too may have gaps.
 */
bool
scd2_is_adopted(const History *history)
{
	return history->house != NULL ||
		   get_rel_relkind(OidIsValid(history->origin) ? history->origin
													   : history->relid) == RELKIND_VIEW;
}

/*
 * Reports each control column that rounds its times.  Versions may be a microsecond long,
 * and would become empty.  "elevel" is ERROR for a table that is to become a history. For
 * one that already is, it is WARNING, since its times may all be whole seconds.
 */
void
scd2_check_precision(const History *history, int elevel)
{
	for (int i = 0; i < CONTROL_COLUMNS; i++)
	{
		const char *name = scd2_control_columns[i].name;
		AttrNumber attnum = get_attnum(history->relid, name);
		Oid type;
		int32 typmod;
		Oid collation;

		if (attnum == InvalidAttrNumber)
			continue;
		get_atttypetypmodcoll(history->relid, attnum, &type, &typmod, &collation);
		if (type == TIMESTAMPTZOID && typmod >= 0 && typmod < MAX_TIMESTAMP_PRECISION)
			ereport(elevel, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" of \"%s\" has type %s", name, history->name,
						   format_type_with_typemod(type, typmod)),
					errdetail(
						"A history's times need microseconds. Rounding them can leave a version with an empty interval."),
					errhint("Change it to timestamptz, without a precision."),
					scd2_errcolumn(history, name));
	}
}

/*
 * Describes a history for writing, with its settings resolved and checked.  An adopted
 * history is an error.  The caller holds the writers' lock, in either mode; this takes
 * RowExclusiveLock on the table.
 */
History *
scd2_open_history(Oid relid)
{
	History *history;

	LockRelationOid(relid, RowExclusiveLock);
	history = scd2_describe_history(relid);
	if (scd2_is_adopted(history))
		scd2_refuse_adopted(history->name);
	scd2_require_control_columns(relid);
	scd2_check_precision(history, WARNING);
	scd2_resolve_settings(history);
	scd2_check_settings(history);
	return history;
}
