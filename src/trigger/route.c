/*
 * route.c
 *	  Keeps, between statements, what a trigger's load learns from the catalogs.
 *
 * Triggers share the writers' lock, but altering the history takes it alone, and
 * two that both traded the one for the other would deadlock.  So a route is first
 * built on trial.  If the history has to change, every lock is given back, and it
 * is built again under the exclusive one.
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

/* In CacheMemoryContext.  A backend writes to few staging tables. */
static List *routes = NIL;

static void
note_table_change(Datum arg, Oid relid)
{
	ListCell *cell;

	foreach(cell, routes)
	{
		Route *route = lfirst(cell);

		route->is_stale |= !OidIsValid(relid) || list_member_oid(route->watched, relid);
	}
}

/* Routes hold the names of schemas, and the types' functions and constraints. */
static void
note_other_change(Datum arg, int cache, uint32 hash)
{
	note_table_change(arg, InvalidOid);
}

static void
keep(Route *route)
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
	routes = lappend(routes, route);
	MemoryContextSetParent(route->context, CacheMemoryContext);
	MemoryContextSwitchTo(caller);
}

/* Also frees the stale ones, which an invalidation callback must not do. */
static Route *
find_route(Oid history, Oid staging)
{
	Route *found = NULL;
	ListCell *cell;

	foreach(cell, routes)
	{
		Route *route = lfirst(cell);

		if (route->is_stale && route->users == 0)
		{
			routes = foreach_delete_current(routes, cell);
			MemoryContextDelete(route->context);
		}
		else if (!route->is_stale && route->model.history->relid == history &&
				 route->model.source->relid == staging)
			found = route;
	}
	return found;
}

void
scd2_refuse_trigger(Oid table)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("a trigger on \"%s\" may not write to the history that it names",
				   get_rel_name(table)),
			errdetail("Only triggers that the history's owner made with scd2_attach may."),
			errhint("Have the owner call scd2_attach, or drop the trigger."));
}

/* NULL if there is none, also if the table is no history at all. */
static Permit *
permit_for(Oid history, Oid staging)
{
	return scd2_has_settings(history)
			   ? scd2_find_permit(scd2_describe_history(history), staging)
			   : NULL;
}

/* The nearest of a table and its ancestors that is attached; invalid if none is. */
Oid
scd2_attached_table(Oid history, Relation table)
{
	List *candidates = table->rd_rel->relispartition
						   ? get_partition_ancestors(RelationGetRelid(table))
						   : NIL;
	Oid found = InvalidOid;
	ListCell *cell;

	candidates = lcons_oid(RelationGetRelid(table), candidates);
	foreach(cell, candidates)
	{
		if (find_route(history, lfirst_oid(cell)) != NULL)
			return lfirst_oid(cell);
	}

	/* No lock on the history may be held when queueing for it. */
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
describe_staging(Route *route)
{
	const SourceMap *map = route->model.source;
	Relation table = table_open(map->relid, AccessShareLock);

	route->desc = CreateTupleDescCopyConstr(RelationGetDescr(table));
	route->has_unique_key = scd2_has_unique_key(&route->model);
	route->has_foreign_keys = RelationGetFKeyList(table) != NIL;
	route->attnums = palloc(sizeof(AttrNumber) * map->shape->natts);
	for (int i = 0; i < map->shape->natts; i++)
	{
		AttrNumber attnum =
			get_attnum(map->relid, NameStr(TupleDescAttr(map->shape, i)->attname));
		char generated = TupleDescAttr(route->desc, attnum - 1)->attgenerated;

		route->attnums[i] = attnum;
		if (generated == '\0' || generated == ATTRIBUTE_GENERATED_STORED)
			continue;
		if (route->virtuals == NULL)
			route->virtuals = palloc0(sizeof(Expr *) * map->shape->natts);
		route->virtuals[i] =
			expression_planner((Expr *) build_column_default(table, attnum));
	}
	table_close(table, NoLock);
}

static void
list_tables(Route *route)
{
	const Load *model = &route->model;

	route->locked = find_all_inheritors(model->history->relid, AccessShareLock, NULL);
	if (model->storage->events != NULL)
		route->locked = lappend_oid(route->locked, model->storage->events->relid);
	if (OidIsValid(model->reject_table))
		route->locked = lappend_oid(route->locked, model->reject_table);

	route->watched = lappend_oid(list_copy(route->locked), model->source->relid);
	route->watched = lappend_oid(route->watched,
								 scd2_find_companion(model->history, COMPANION_PERMITS));

	/* Altering a composite type invalidates only its own relation. */
	for (int c = 0; c < model->history->ncolumns; c++)
	{
		Oid type = model->history->columns[c].base_type;
		Oid relid = get_typ_typrelid(type_is_array(type) ? get_element_type(type) : type);

		if (OidIsValid(relid))
			route->watched = lappend_oid(route->watched, relid);
	}
}

/* The server's own error would not say what to do. */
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

/* False if that takes the writers' lock alone, and the caller only shares it. */
static bool
describe_route(Route *route, Oid relid, Oid staging, TimestampTz now, bool is_alone)
{
	Load *model = &route->model;
	History *history;

	scd2_require_rights(relid, WRITER_RIGHTS);
	scd2_refuse_remote(relid, "trigger",
					   "Call scd2_detach, and load it with scd2_merge.");
	history = model->history = scd2_open_history(relid);
	scd2_note_added_columns(history, now);
	if (is_alone)
	{
		scd2_maintain_companions(history);
		scd2_ensure_companions(history);
	}
	else if (!scd2_companions_are_current(history))
		return false;

	model->source = scd2_map_source(history, staging,
									scd2_source_shape(staging, &history->settings), now);
	if (!is_alone &&
		(model->source->alters_history || !scd2_describe_storage(history)->is_shareable))
		return false;

	if (model->source->alters_history)
		require_unused(history);
	scd2_follow_source(history, model->source, false);
	scd2_describe_load(model);
	model->is_shared = model->storage->is_shareable;

	describe_staging(route);
	list_tables(route);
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

/* NULL as for describe_route.  What it allocates until then goes with the SPI connection. */
static Route *
build_route(Oid history, Oid staging, TimestampTz *now, bool is_alone)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 route", ALLOCSET_DEFAULT_SIZES);
	Route *route = MemoryContextAllocZero(context, sizeof(Route));
	MemoryContext caller;
	SavedRole saved;
	Permit *permit;
	bool is_built;

	lock_writers(history, is_alone);
	permit = permit_for(history, staging);
	if (permit == NULL)
		scd2_refuse_trigger(staging);

	*now = scd2_load_clock();
	route->context = context;
	route->model =
		(Load){.marks = permit->deletes, .by_transaction = true, .is_trigger = true};

	saved = scd2_enter_owner(history);
	caller = MemoryContextSwitchTo(context);
	is_built = describe_route(route, history, staging, *now, is_alone);
	MemoryContextSwitchTo(caller);
	scd2_leave_role(saved);
	if (!is_built)
		return NULL;

	keep(route);
	return route;
}

/* Taking the locks also brings the news that may make it stale. */
static bool
lock_route(Route *route)
{
	ListCell *cell;

	lock_writers(route->model.history->relid, !route->model.is_shared);
	foreach(cell, route->locked)
		LockRelationOid(lfirst_oid(cell), RowExclusiveLock);
	return !route->is_stale;
}

/* Locks the history, and then reads the clock into "now".  Needs an SPI connection. */
Route *
scd2_acquire_route(Oid history, Oid staging, TimestampTz *now)
{
	Route *route = find_route(history, staging);

	if (route != NULL)
	{
		scd2_begin_trial();
		route = lock_route(route) ? route : NULL;
		scd2_end_trial(route != NULL);
		*now = scd2_load_clock();
	}
	if (route == NULL)
	{
		scd2_begin_trial();
		route = build_route(history, staging, now, false);
		scd2_end_trial(route != NULL);
	}
	if (route == NULL)
		route = build_route(history, staging, now, true);
	route->users++;
	return route;
}

void
scd2_release_route(Route *route)
{
	route->users--;
}
