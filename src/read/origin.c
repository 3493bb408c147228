/*
 * origin.c
 *	  Finds the history behind a view that a reader is called on.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"

#include "read/read.h"

/* A copy of a view's query, or NULL if it is no view.  Keeps AccessShareLock. */
static Query *
query_of(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	Query *query = relation->rd_rel->relkind == RELKIND_VIEW
					   ? copyObject(get_view_query(relation))
					   : NULL;

	relation_close(relation, NoLock);
	return query;
}

/* The relation that is all of a query's FROM clause, or NULL. */
static const RangeTblEntry *
only_relation(const Query *query)
{
	List *from = query->jointree->fromlist;
	const RangeTblEntry *entry;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return NULL;
	entry = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);
	return entry->rtekind == RTE_RELATION ? entry : NULL;
}

/* Does a query on one relation give one row for each of its rows? */
static bool
keeps_all_rows(const Query *query, const RangeTblEntry *entry)
{
	return entry->inh && entry->tablesample == NULL && query->jointree->quals == NULL &&
		   !query->hasAggs && !query->hasTargetSRFs && query->groupClause == NIL &&
		   query->groupingSets == NIL && query->havingQual == NULL &&
		   query->distinctClause == NIL && query->limitCount == NULL &&
		   query->limitOffset == NULL;
}

/* Turns numbers of a query's columns into those of its relation; 0 for a computed one. */
static void
follow_columns(List *columns, const Query *query)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const TargetEntry *target =
			get_tle_by_resno(query->targetList, (AttrNumber) lfirst_int(cell));

		lfirst_int(cell) = target != NULL && IsA(target->expr, Var)
							   ? Max(((Var *) target->expr)->varattno, 0)
							   : 0;
	}
}

/*
 * The relation that a view reads, or InvalidOid unless that is just one.  A published
 * view may have the query of an adopted history in that one's place.
 */
static Oid
source_of(const Query *query, const PublishedView *published)
{
	const RangeTblEntry *entry = query != NULL ? only_relation(query) : NULL;

	if (published != NULL)
		return published->history;
	return entry != NULL ? entry->relid : InvalidOid;
}

/* Notes which rows a view leaves out. */
static void
follow_rows(Origin *origin, const Query *query, const PublishedView *published)
{
	const RangeTblEntry *entry = only_relation(query);

	if (published != NULL)
	{
		if (origin->published == NULL || !published->has_past)
			origin->published = published;
		origin->has_all_rows &= published->condition == NULL;
		return;
	}
	origin->has_all_rows &= keeps_all_rows(query, entry);
	origin->is_current |= strcmp(entry->eref->aliasname, CURRENT_VIEW_ALIAS) == 0 &&
						  query->jointree->quals != NULL;
}

/*
 * Follows views on one relation each down to a relation with settings or a combined
 * history, which may be "relid" itself.  Takes AccessShareLock on each, and checks no
 * rights.
 */
Origin
scd2_find_origin(Oid relid)
{
	Origin origin = {.relations = list_make1_oid(relid), .has_all_rows = true};

	while (!scd2_has_settings(relid))
	{
		const Query *query = query_of(relid);
		const PublishedView *published = scd2_describe_published(relid);
		const Combination *combination = scd2_find_combination(relid);
		Oid source = source_of(query, published);

		/* A combined history depends on its first history's zone and calendar. */
		if (combination != NULL)
		{
			check_stack_depth();
			origin.relations =
				list_concat(origin.relations,
							scd2_find_origin(combination->history).relations);
			break;
		}

		/* Views can refer to each other in a cycle. */
		if (!OidIsValid(source) || list_member_oid(origin.relations, source))
			return origin;
		CHECK_FOR_INTERRUPTS();

		if (list_length(origin.relations) == 1)
		{
			for (int number = 1; number <= ExecCleanTargetListLength(query->targetList);
				 number++)
				origin.columns = lappend_int(origin.columns, number);
		}
		follow_columns(origin.columns, query);
		follow_rows(&origin, query, published);
		relid = source;
		origin.relations = lappend_oid(origin.relations, relid);
	}
	origin.history = relid;
	return origin;
}

/* Copies the settings by which a history reads days and periods. */
void
scd2_inherit_time_settings(Settings *settings, const History *history)
{
	settings->time_zone = history->settings.time_zone;
	settings->source_time_zone = history->settings.source_time_zone;
	settings->calendar = history->settings.calendar;
	settings->fiscal_year_start = history->settings.fiscal_year_start;
}
