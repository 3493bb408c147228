/*
 * history.c
 *	  Opens a history: rights, locks, and its description.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "catalog/histories.h"

/* The server would refuse the lock that comes next, in words that name no cure. */
static void
require_primary(const char *name)
{
	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot write to \"%s\" during recovery", name),
				errhint("Make this call on the primary, even as a dry run."));
}

/* Of two calls that would both create the table, the second waits, and then finds it. */
Oid
scd2_find_or_reserve(RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (OidIsValid(relid))
		return relid;
	require_primary(name->relname);
	LockDatabaseObject(NamespaceRelationId, RangeVarGetCreationNamespace(name),
					   string_hash(name->relname, NAMEDATALEN) % PG_UINT16_MAX + 1,
					   ExclusiveLock);
	return RangeVarGetRelid(name, NoLock, true);
}

/*
 * Queues behind the other writers of a history.  A lock on the object, unlike
 * one on the table, conflicts with neither readers nor autovacuum.  Take it
 * before any table lock: a waiter that held one would deadlock with a holder
 * that adds a column.
 */
void
scd2_lock_writers(Oid relid)
{
	require_primary(get_rel_name(relid));
	scd2_require_coordinator(relid);
	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	(void) scd2_relation_sql(relid); /* complains if it is gone by now */
}

/* For triggers, which exclude merges this way, and one another entity by entity. */
void
scd2_share_writers(Oid relid)
{
	LockDatabaseObject(RelationRelationId, relid, 0, RowExclusiveLock);
}

void
scd2_raise_race(const History *history)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to a concurrent load of %s \"%s\"",
				   scd2_noun(history), history->name),
			errhint("Retry the transaction."), scd2_errcolumn(history, NULL));
}

/* Under the writers' lock.  A trigger logs no run that would give an old snapshot away. */
bool
scd2_is_empty(const History *history)
{
	char *any_row = psprintf("SELECT FROM %s LIMIT 1", history->sql);
	int level = scd2_pin_citus(); /* a column may yet be added */
	bool has_rows = scd2_execute("%s", any_row) > 0;

	scd2_unpin(level);
	if (has_rows)
		return false;
	if (IsolationUsesXactSnapshot() && scd2_read_latest(any_row) > 0)
		scd2_raise_race(history);
	return true;
}

void
scd2_require_owner(Oid relid, const char *action)
{
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of \"%s\" to %s", get_rel_name(relid), action),
				errhint("Make this call as its owner."));
}

/* A regclass can be given as a number, which passes by the rights on its schema. */
bool
scd2_can_reach(Oid relid, Oid role)
{
	Oid schema = get_rel_namespace(relid);

	return OidIsValid(schema) &&
		   object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE) == ACLCHECK_OK;
}

/*
 * Part of the work is done as the owner, and logs hold data of every row, so
 * rights on some columns or some rows are not enough.
 */
void
scd2_require_rights(Oid relid, AclMode rights)
{
	if (pg_class_aclmask(relid, GetUserId(), rights, ACLMASK_ALL) != rights ||
		!scd2_can_reach(relid, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table \"%s\"", get_rel_name(relid)),
				errhint("This call takes %s on it.",
						rights == ACL_SELECT ? "SELECT"
											 : "SELECT, INSERT, UPDATE and DELETE"));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security hides rows of table \"%s\" from this role",
					   get_rel_name(relid)),
				errhint("Make this call as a role that is not subject to its policies."));
}

/* Checks a writer's rights, and takes its locks in their order. */
void
scd2_lock_for_load(Oid relid)
{
	scd2_require_rights(relid, WRITER_RIGHTS);
	scd2_lock_writers(relid);
	LockRelationOid(relid, RowExclusiveLock);
}

/* May a role see every row and column of a table?  False if it has been dropped. */
bool
scd2_may_read(Oid relid, Oid role)
{
	bool missing = false;

	return scd2_can_reach(relid, role) &&
		   pg_class_aclcheck_ext(relid, role, ACL_SELECT, &missing) == ACLCHECK_OK &&
		   check_enable_rls(relid, role, true) != RLS_ENABLED;
}

/* The table alone, with default settings. */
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

		/* The server computes generated columns, so loads pass them by. */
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
					 .is_fixed = attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS};
	}
	relation_close(relation, NoLock);
	return history;
}

/* The table and its settings, not yet resolved against each other. */
History *
scd2_describe_marked(Oid relid)
{
	History *history = scd2_describe_table(relid);

	if (!scd2_read_marker(relid, &history->settings))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" is not a tracked history", history->name),
				errhint(
					"Set it up with scd2_track or scd2_adopt, or pick one from scd2_tables."));
	return history;
}

static void
read_settings(void *history)
{
	(void) scd2_read_marker(((History *) history)->relid,
							&((History *) history)->settings);
}

/*
 * For work on many tables, which one must not fail.  NULL if it has gone since it was
 * listed, or, with a warning, if its settings cannot be read.
 */
History *
scd2_describe_if_sound(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	History *history;
	const char *cause;

	if (relation == NULL)
		return NULL;
	relation_close(relation, NoLock);
	if (!scd2_is_marked(relid))
		return NULL;

	history = scd2_describe_table(relid);
	if ((cause = scd2_try(read_settings, history)) == NULL)
		return history;
	ereport(WARNING, errmsg("skipping \"%s\": %s", history->name, cause),
			errhint(SETTINGS_HINT));
	return NULL;
}

/* Also NULL if the caller may not see it, or its state is on another node. */
History *
scd2_describe_visible(Oid relid)
{
	return scd2_may_read(relid, GetUserId()) && !scd2_is_on_worker(relid)
			   ? scd2_describe_if_sound(relid)
			   : NULL;
}

void
scd2_require_kind(Oid relid, const Settings *settings, TableKind kind)
{
	static const char *const writers[] = {[KIND_HISTORY] = "scd2_merge",
										  [KIND_ACCUMULATE] = "scd2_accumulate",
										  [KIND_CAPTURE] = "scd2_capture",
										  [KIND_LEDGER] = "scd2_close_month"};
	Settings wanted = *settings;

	if (scd2_kind(settings) == kind)
		return;
	scd2_set_kind(&wanted, kind);
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is a table of kind \"%s\", not \"%s\"", get_rel_name(relid),
				   settings->kind, wanted.kind),
			errhint("It is for %s. Pass another table.", writers[scd2_kind(settings)]));
}

History *
scd2_describe_history(Oid relid)
{
	History *history = scd2_describe_marked(relid);

	scd2_require_kind(relid, &history->settings, KIND_HISTORY);
	return history;
}

/* What messages call it. */
const char *
scd2_noun(const History *history)
{
	TableKind kind = scd2_kind(&history->settings);

	return kind == KIND_HISTORY || kind == KIND_LEDGER ? history->settings.kind : "table";
}

bool
scd2_is_adopted(const History *history)
{
	return get_rel_relkind(history->relid) == RELKIND_VIEW;
}

void
scd2_refuse_adopted(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot write to \"%s\", which is an adopted history", name),
			errdetail("Its table is another tool's to write."),
			errhint("Copy it into a tracked history with scd2_import."));
}

/* The caller holds the writers' lock. */
History *
scd2_open_history(Oid relid)
{
	History *history;

	LockRelationOid(relid, RowExclusiveLock);
	history = scd2_describe_history(relid);
	if (scd2_is_adopted(history))
		scd2_refuse_adopted(history->name);
	scd2_require_layout(relid);
	scd2_resolve_settings(history);
	scd2_check_settings(history);
	return history;
}

/* The zone of a stored time that carries none, such as the one met in this column. */
pg_tz *
scd2_source_zone(const History *history, const char *column)
{
	if (history->source_zone == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of %s \"%s\" involves a time without a time zone",
					   column, scd2_noun(history), history->name),
				errdetail("It could be in UTC or in the business time zone, %s.",
						  history->settings.time_zone),
				scd2_kind(&history->settings) == KIND_HISTORY
					? errhint("Say which by passing source_time_zone to scd2_track.")
					: errhint("Say which with AT TIME ZONE in a view."),
				scd2_errcolumn(history, column));
	return history->source_zone;
}

/* Fills an error's table and, unless it is NULL, column fields. */
int
scd2_errcolumn(const History *history, const char *column)
{
	if (OidIsValid(history->relid))
		err_generic_string(PG_DIAG_SCHEMA_NAME,
						   get_namespace_name(get_rel_namespace(history->relid)));
	err_generic_string(PG_DIAG_TABLE_NAME, history->name);
	return column == NULL ? 0 : err_generic_string(PG_DIAG_COLUMN_NAME, column);
}

/* "(a, b)=(1, 2)", from values in column order.  The caller may read them. */
char *
scd2_describe_key(const History *history, const Datum *values, const bool *nulls)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "(%s)=(", scd2_column_list(history, history->key, ""));
	foreach_column(c, history->key)
		appendStringInfo(&text, "%s%s", c == history->key.members[0] ? "" : ", ",
						 nulls[c] ? "null"
								  : scd2_value_excerpt(history->columns[c].base_type,
													   values[c]));
	appendStringInfoChar(&text, ')');
	return text.data;
}
