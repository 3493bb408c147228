/*
 * reconfigure.c
 *	  scd2_configure on an adopted history.  Some settings are part of its view's query.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "adopt/adopt.h"

/* Does the view turn dates into instants?  Only for that does it call scd2_last_instant. */
static bool
embeds_business_zone(Oid view)
{
	return scd2_read_catalogs("SELECT FROM pg_rewrite r"
							  " JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid"
							  " JOIN pg_proc p ON p.tableoid = d.refclassid AND p.oid = d.refobjid"
							  " WHERE r.ev_class = '%u' AND p.proname = 'scd2_last_instant'",
							  view) > 0;
}

/*
 * Gives the view's _available_until the expression that the settings call for.  The
 * view's own query is the only record of its table and of its other columns.
 */
static void
renew_end(const History *history)
{
	Relation view = relation_open(history->relid, AccessExclusiveLock);
	Query *query = copyObject(get_view_query(view));
	List *from = query->jointree->fromlist;
	int index = list_length(from) == 1 && IsA(linitial(from), RangeTblRef)
					? linitial_node(RangeTblRef, from)->rtindex
					: 0;
	const TargetEntry *end =
		get_tle_by_resno(query->targetList, get_attnum(history->relid, UNTIL_COLUMN));
	List *used = end != NULL ? pull_var_clause((Node *) end->expr, 0) : NIL;
	AdoptedTable table = {index > 0 ? rt_fetch(index, query->rtable)->relid : InvalidOid,
						  scd2_stored_layout(history->settings.layout),
						  &history->settings};
	StringInfo columns = makeStringInfo();
	char *end_column;
	List *context;
	SavedRole saved;
	ListCell *name;
	ListCell *cell;

	relation_close(view, NoLock);
	if (!OidIsValid(table.relid) || used == NIL || query->jointree->quals != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the view of adopted history \"%s\" has been changed by hand",
					   history->name),
				errhint("Call scd2_adopt again."), scd2_errcolumn(history, NULL));

	saved = scd2_enter_role(GetUserId());
	ChangeVarNodes((Node *) query->targetList, index, 1, 0);
	end_column = get_attname(table.relid, linitial_node(Var, used)->varattno, false);
	context = deparse_context_for("s", table.relid);
	forboth(name, scd2_all_column_names(history->relid), cell, query->targetList)
	{
		const TargetEntry *entry = lfirst(cell);

		appendStringInfo(columns, "%s%s AS %s", columns->len > 0 ? ", " : "",
						 entry == end ? scd2_end_sql(&table, end_column)
									  : deparse_expression((Node *) entry->expr, context,
														   true, false),
						 quote_identifier(lfirst(name)));
	}
	scd2_execute(ADOPTED_VIEW, history->sql, columns->data,
				 scd2_relation_sql(table.relid));
	scd2_leave_role(saved);
}

/*
 * Stores new settings for an adopted history, whose old ones were "before".  Refuses a
 * time_zone that disagrees with the view's definition.  The caller holds the writers'
 * lock.
 */
void
scd2_reconfigure_adopted(History *history, const Settings *before)
{
	if (strcmp(before->time_zone, history->settings.time_zone) != 0 &&
		embeds_business_zone(history->relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot configure the time_zone of adopted history \"%s\"",
					   history->name),
				errdetail("Its view turns dates into instants in the present zone, %s.",
						  before->time_zone),
				errhint("Call scd2_adopt again with the new time_zone."),
				scd2_errcolumn(history, NULL));

	/* A step of whole days is taken in the business zone. */
	if (!scd2_same_setting(before, &history->settings, "until_step") ||
		(before->until_step != NULL &&
		 !scd2_same_setting(before, &history->settings, "time_zone")))
		renew_end(history);
	scd2_note_json_patterns(history);
	scd2_store_settings(history);
}
