/*
 * views.c
 *	  Finds a history's current views, which show its open, undeleted versions.
 *
 * A current view is known by the alias that it gives the history, so it can be renamed,
 * moved and restored without any record of it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "catalog/published.h"

/*
 * Is "candidate" a current view of "relid", on which "role" has the owner's rights?
 * Anyone can use the alias, and other roles' views must not be altered.  Locks the
 * candidate only while reading it.
 */
bool
scd2_is_current_view(Oid candidate, Oid relid, Oid role)
{
	Relation view = try_relation_open(candidate, AccessShareLock);
	bool found = false;

	if (view == NULL)
		return false;
	if (view->rd_rel->relkind == RELKIND_VIEW &&
		object_ownercheck(RelationRelationId, candidate, role))
	{
		List *tables = get_view_query(view)->rtable;
		const RangeTblEntry *entry = tables != NIL ? llast(tables) : NULL;

		found = entry != NULL && entry->rtekind == RTE_RELATION &&
				entry->relid == relid &&
				strcmp(entry->eref->aliasname, CURRENT_VIEW_ALIAS) == 0;
	}
	relation_close(view, AccessShareLock);
	return found;
}

/*
 * Returns the relation's current views on which "role" has the owner's rights, in OID
 * order and not locked.  Needs an SPI connection.
 */
List *
scd2_current_views(Oid relid, Oid role)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, scd2_dependent_views(relid))
	{
		if (scd2_is_current_view(lfirst_oid(cell), relid, role))
			views = lappend_oid(views, lfirst_oid(cell));
	}
	return views;
}

/*
 * Takes AccessExclusiveLock on the current and published views that the current role
 * owns.  Call it before altering the table: a query on a view locks the view first, so
 * the opposite order could deadlock.  Needs an SPI connection.
 */
void
scd2_lock_current_views(Oid relid)
{
	ListCell *cell;

	foreach(cell, scd2_current_views(relid, GetUserId()))
		LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
	foreach(cell, scd2_published_views(relid, GetUserId()))
		LockRelationOid(((PublishedView *) lfirst(cell))->relid, AccessExclusiveLock);
}
