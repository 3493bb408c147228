/*
 * cache.c
 *	  Keeps, between statements, what a trigger's load learns from the catalogs.
 *
 * Triggers share the writers' lock, but altering the history needs it alone, and two that
 * both tried to upgrade it would deadlock.  So an entry is first built under locks that
 * can be given back.  If the history has to change, they are given back, and the entry is
 * built again under the exclusive lock.
 *
 * No lock is kept on the history's partitions.  A load locks those that it uses.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "trigger/trigger.h"

/* The ways of building an entry, in the order in which they are tried. */
typedef enum Attempt
{
	ATTEMPT_SHARED,
	ATTEMPT_ALONE,	 /* for a history that triggers cannot share */
	ATTEMPT_ALTERING /* alone, and the only one that may change anything */
} Attempt;

/* In CacheMemoryContext.  A backend writes to few staging tables. */
static List *cache = NIL;

static void
note_table_change(Datum arg, Oid relid)
{
	ListCell *cell;

	foreach(cell, cache)
	{
		AttachedTable *attached = lfirst(cell);

		attached->is_invalid |=
			!OidIsValid(relid) || list_member_oid(attached->watched, relid);
	}
}

/* Invalidates all entries: they hold schemas' names, functions and constraints too. */
static void
note_other_change(Datum arg, int cache_id, uint32 hash)
{
	note_table_change(arg, InvalidOid);
}

static void
keep(AttachedTable *attached)
{
	static bool is_watching = false;
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);

	if (!is_watching)
	{
		CacheRegisterRelcacheCallback(note_table_change, (Datum) 0);
		CacheRegisterSyscacheCallback(NAMESPACEOID, note_other_change, (Datum) 0);
		CacheRegisterSyscacheCallback(CONSTROID, note_other_change, (Datum) 0);
		CacheRegisterSyscacheCallback(CASTSOURCETARGET, note_other_change, (Datum) 0);
		CacheRegisterSyscacheCallback(PROCOID, note_other_change, (Datum) 0);
		is_watching = true;
	}
	cache = lappend(cache, attached);
	MemoryContextSetParent(attached->context, CacheMemoryContext);
	MemoryContextSwitchTo(caller);
}

/*
 * Returns the valid entry for two tables, or NULL.  Also frees the invalid entries
 * that are not in use, which an invalidation callback must not do.
 */
static AttachedTable *
find_cached(Oid history, Oid staging)
{
	AttachedTable *found = NULL;
	ListCell *cell;

	foreach(cell, cache)
	{
		AttachedTable *attached = lfirst(cell);

		if (attached->is_invalid && attached->users == 0)
		{
			cache = foreach_delete_current(cache, cell);
			MemoryContextDelete(attached->context);
		}
		else if (!attached->is_invalid && attached->target->history->relid == history &&
				 attached->target->source->relid == staging)
			found = attached;
	}
	return found;
}

/* Raises the error for a trigger on this table that has no permit. */
void
scd2_refuse_trigger(Oid table)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("a trigger on \"%s\" may not write to the history that it names",
				   get_rel_name(table)),
			errdetail("Only triggers that the history's owner made with scd2_attach may."),
			errhint("Have the owner call scd2_attach, or drop the trigger."));
}

/* A staging table's permit; NULL if it has none, or "history" is no history. */
static Permit *
permit_for(Oid history, Oid staging)
{
	return scd2_has_settings(history)
			   ? scd2_find_permit(scd2_describe_history(history), staging)
			   : NULL;
}

/*
 * The nearest of a table and its ancestors that is attached to a history; invalid if
 * none is.  It keeps no lock on the history.
 */
Oid
scd2_find_staging_table(Oid history, Relation table)
{
	List *candidates = table->rd_rel->relispartition
						   ? get_partition_ancestors(RelationGetRelid(table))
						   : NIL;
	Oid found = InvalidOid;
	ListCell *cell;

	candidates = lcons_oid(RelationGetRelid(table), candidates);
	foreach(cell, candidates)
	{
		if (find_cached(history, lfirst_oid(cell)) != NULL)
			return lfirst_oid(cell);
	}

	/* Give the locks back: none may be held while waiting for the writers' lock. */
	scd2_begin_trial();
	foreach(cell, candidates)
	{
		if (!OidIsValid(found) && permit_for(history, lfirst_oid(cell)) != NULL)
			found = lfirst_oid(cell);
	}
	scd2_end_trial(false);
	return found;
}

static void
describe_staging(AttachedTable *attached)
{
	const SourceMap *map = attached->target->source;
	Relation table = table_open(map->relid, AccessShareLock);

	attached->desc = CreateTupleDescCopyConstr(RelationGetDescr(table));
	attached->has_unique_key = scd2_has_unique_key(attached->target);
	attached->has_foreign_keys = RelationGetFKeyList(table) != NIL;
	attached->attnums = palloc(sizeof(AttrNumber) * map->shape->natts);
	for (int i = 0; i < map->shape->natts; i++)
	{
		AttrNumber attnum =
			get_attnum(map->relid, NameStr(TupleDescAttr(map->shape, i)->attname));
		char generated = TupleDescAttr(attached->desc, attnum - 1)->attgenerated;

		attached->attnums[i] = attnum;
		if (generated == '\0' || generated == ATTRIBUTE_GENERATED_STORED)
			continue;
		if (attached->virtuals == NULL)
			attached->virtuals = palloc0(sizeof(Expr *) * map->shape->natts);
		attached->virtuals[i] =
			expression_planner((Expr *) build_column_default(table, attnum));
	}
	table_close(table, NoLock);
}

static void
list_tables(AttachedTable *attached)
{
	const LoadTarget *target = attached->target;
	const Storage *storage = target->storage;
	List *tables = find_all_inheritors(target->history->relid, AccessShareLock, NULL);
	List *locked = storage->is_partitioned ? list_make1_oid(target->history->relid)
										   : list_copy(tables);

	if (storage->events != NULL)
		locked = lappend_oid(locked, storage->events->relid);
	if (storage->corrections != NULL)
		locked = lappend_oid(locked, storage->corrections->relid);
	if (target->trail != NULL)
		locked = lappend_oid(locked, target->trail->relid);
	if (OidIsValid(target->rejects))
		locked = lappend_oid(locked, target->rejects);
	foreach_companion(kind)
	{
		Oid list = scd2_companions[kind].is_list
					   ? scd2_find_companion(target->history, kind)
					   : InvalidOid;

		if (OidIsValid(list))
			locked = lappend_oid(locked, list);
	}
	attached->locked = locked;

	attached->watched = lappend_oid(list_concat(tables, locked), target->source->relid);
	attached->watched =
		lappend_oid(attached->watched,
					scd2_find_companion(target->history, COMPANION_PERMITS));

	/* Altering a composite type invalidates only its own relation. */
	for (int c = 0; c < target->history->ncolumns; c++)
	{
		Oid type = target->history->columns[c].base_type;
		Oid relid = get_typ_typrelid(type_is_array(type) ? get_element_type(type) : type);

		if (OidIsValid(relid))
			attached->watched = lappend_oid(attached->watched, relid);
	}
}

/*
 * Raises an error if the statement reads the history.  ALTER TABLE would fail too, but
 * without a hint.
 */
static void
require_unused(const History *history)
{
	Relation table = table_open(history->relid, NoLock);

	if (table->rd_refcnt > 1)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot add or widen a column of history \"%s\" in a statement that reads it",
					   history->name),
				errhint("Have its owner call scd2_attach again first."),
				scd2_errcolumn(history, NULL));
	table_close(table, NoLock);
}

/* Fills an entry in.  False if that needs a later attempt. */
static bool
describe(AttachedTable *attached, Oid relid, Oid staging, TimestampTz now,
		 Attempt attempt)
{
	History *history;
	SourceMap *map;

	scd2_require_rights(relid, WRITER_RIGHTS);
	scd2_refuse_remote(relid, "trigger",
					   "Call scd2_detach, and load it with scd2_merge.");
	history = scd2_open_history(relid);
	if (attempt == ATTEMPT_ALTERING)
	{
		scd2_warn_of_lost_state(history);
		scd2_do_upkeep(history);
	}
	else if (!scd2_is_kept_up(history))
		return false;

	map =
		scd2_map_source(history, staging, scd2_source_shape(staging, &history->settings));
	if ((attempt != ATTEMPT_ALTERING && (map->needs_ddl || map->candidates.count > 0)) ||
		(attempt == ATTEMPT_SHARED && !scd2_describe_storage(history)->is_shareable))
		return false;

	scd2_follow_types(history, map, &(LoadSpec){.kind = LOAD_TRIGGER});
	attached->is_invalid = map->awaits_rows;
	if (map->alters_history)
		require_unused(history);
	scd2_adapt_to_source(history, map, now, false);
	attached->target = scd2_describe_target(history, map, false);
	attached->target->is_shared = attached->target->storage->is_shareable;
	scd2_require_trigger_indexes(attached->target);

	describe_staging(attached);
	list_tables(attached);
	return true;
}

static void
lock_writers(Oid history, bool is_alone)
{
	if (is_alone)
		scd2_lock_writers(history);
	else
		scd2_share_writers(history);
}

/*
 * Takes the writers' lock, checks the permit, and caches a new entry.  Returns NULL if
 * that needs a later attempt; its memory then goes with the SPI connection.
 */
static AttachedTable *
build(Oid history, Oid staging, TimestampTz *now, Attempt attempt)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 attached table",
							  ALLOCSET_DEFAULT_SIZES);
	AttachedTable *attached = MemoryContextAllocZero(context, sizeof(AttachedTable));
	MemoryContext caller;
	SavedRole saved;
	Permit *permit;
	bool is_built;

	lock_writers(history, attempt != ATTEMPT_SHARED);
	permit = permit_for(history, staging);
	if (permit == NULL)
		scd2_refuse_trigger(staging);

	*now = scd2_load_clock();
	attached->context = context;
	attached->deletes = permit->deletes;

	saved = scd2_enter_owner(history);
	caller = MemoryContextSwitchTo(context);
	is_built = describe(attached, history, staging, *now, attempt);
	MemoryContextSwitchTo(caller);
	scd2_leave_role(saved);
	if (!is_built)
		return NULL;

	keep(attached);
	return attached;
}

/* Takes an entry's locks.  That also accepts invalidations, which may set is_invalid. */
static void
lock_tables(void *arg)
{
	const AttachedTable *attached = arg;
	ListCell *cell;

	lock_writers(attached->target->history->relid, !attached->target->is_shared);
	foreach(cell, attached->locked)
		LockRelationOid(lfirst_oid(cell), RowExclusiveLock);
}

/*
 * Takes the writers' lock, shared if the history allows that, and RowExclusiveLock
 * on its tables but the partitions.  It then reads the clock into "now".  It needs an SPI
 * connection, and may add or widen columns.  Pair it with scd2_release_attached.
 */
AttachedTable *
scd2_acquire_attached(Oid history, Oid staging, TimestampTz *now)
{
	AttachedTable *attached = find_cached(history, staging);

	if (attached != NULL)
	{
		scd2_begin_trial();
		lock_tables(attached);
		attached = attached->is_invalid ? NULL : attached;
		scd2_end_trial(attached != NULL);
		*now = scd2_load_clock();
	}
	for (Attempt attempt = 0; attached == NULL && attempt < ATTEMPT_ALTERING; attempt++)
	{
		scd2_begin_trial();
		if ((attached = build(history, staging, now, attempt)) != NULL)
			scd2_outside_trial(lock_tables, attached);
		scd2_end_trial(false);
	}
	if (attached == NULL)
		attached = build(history, staging, now, ATTEMPT_ALTERING);
	attached->users++;
	return attached;
}

/* Lets the entry be freed once it is invalid.  The locks stay. */
void
scd2_release_attached(AttachedTable *attached)
{
	attached->users--;
}
