/*
 * combined.c
 *	  Derives a combined history's settings, and passes readers' bounds to its scan.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "read/read.h"

/* The view's name for a column of one of its histories; NULL if it does not show it. */
static char *
shown_name(const Combination *combination, bool is_other, const char *source)
{
	ListCell *cell;

	foreach(cell, combination->columns)
	{
		const CombinedColumn *column = lfirst(cell);

		if (column->source != NULL && column->is_other == is_other &&
			strcmp(column->source, source) == 0)
			return column->name;
	}
	return NULL;
}

static void
refuse_key(const History *view, const History *input)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("combined history \"%s\" was made for another key of \"%s\" than (%s)",
				   view->name, input->name, scd2_name_list(input->settings.key)),
			errhint("Drop the view, and call scd2_combine again once the key is changed."),
			scd2_errcolumn(view, NULL));
}

/* Takes over which of one history's columns are compared, and how. */
static void
inherit_comparison(Settings *settings, const Combination *combination, bool is_other,
				   const History *input)
{
	ListCell *cell;

	for (int c = 0; c < input->ncolumns; c++)
	{
		const Column *column = &input->columns[c];
		char *name = shown_name(combination, is_other, column->name);

		if (name != NULL &&
			(column->use == COLUMN_TRACKED || (is_other && column->use == COLUMN_KEY)))
			settings->track = lappend(settings->track, name);
	}
	foreach(cell, input->settings.ignore_paths)
	{
		JsonPathParts path = scd2_parse_json_path(lfirst(cell));
		char *name = shown_name(combination, is_other, path.column);

		if (name != NULL)
			settings->ignore_paths =
				lappend(settings->ignore_paths, scd2_json_path_in(path, name));
	}
}

/*
 * Gives a combined history the settings that follow from those of its two histories,
 * which are resolved.  A key that the view no longer fits is an error.
 */
void
scd2_combine_settings(History *view, const Combination *combination,
					  const History *history, const History *other)
{
	Settings settings = scd2_default_settings();
	const History *last_purged =
		history->cutoffs.versions >= other->cutoffs.versions ? history : other;
	ListCell *cell;

	foreach(cell, history->settings.key)
	{
		settings.key =
			lappend(settings.key, shown_name(combination, false, lfirst(cell)));
		if (llast(settings.key) == NULL)
			refuse_key(view, history);
	}
	if (!scd2_same_names(combination->other_key, other->settings.key))
		refuse_key(view, other);

	settings.track = NIL;
	inherit_comparison(&settings, combination, false, history);
	inherit_comparison(&settings, combination, true, other);
	scd2_inherit_time_settings(&settings, history);
	settings.purged_before = last_purged->settings.purged_before;
	view->settings = settings;
}

/*
 * A condition to append to a WHERE clause that keeps only versions "h" that are in effect
 * at some time from "first" through "last".  It is empty unless the history is a combined
 * one.
 */
char *
scd2_narrowing_sql(const History *history, const char *first, const char *last)
{
	Oid relid = OidIsValid(history->origin) ? history->origin : history->relid;
	const Combination *combination;
	int cuts = 0;

	for (; (combination = scd2_find_combination(relid)) != NULL; cuts++)
	{
		CHECK_FOR_INTERRUPTS();
		relid = combination->history;
	}
	if (cuts == 0)
		return "";
	return psprintf(" AND %s(h._available_from, h._available_until, %s, %s, %d)",
					scd2_function_name("_scd2_narrow"), first, last, cuts);
}

/* _scd2_narrow(available_from, available_until, first, last, cuts): always true. */
SCD2_FUNCTION(scd2_narrow, 5, 0)
{
	PG_RETURN_BOOL(true);
}

/*
 * Strips greatest() or least() from a combined version's start or end, which leaves
 * that of the first history's version.  "cuts" is the number of combined histories
 * that lie on one another.  Any such call beneath those is a user's own.
 */
static Expr *
uncut(Expr *bound, const Const *cuts)
{
	for (int i = 0; i < DatumGetInt32(cuts->constvalue) && IsA(bound, MinMaxExpr); i++)
		bound = linitial(((MinMaxExpr *) bound)->args);
	return bound;
}

static Expr *
is_later(Expr *a, Expr *b, bool or_equal)
{
	Oid opno =
		or_equal
			? get_negator(lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_LT_OPR)->lt_opr)
			: lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_GT_OPR)->gt_opr;
	OpExpr *test =
		(OpExpr *) make_opclause(opno, BOOLOID, false, a, b, InvalidOid, InvalidOid);

	test->opfuncid = get_opcode(opno);
	return (Expr *) test;
}

/*
 * The planner support function of _scd2_narrow.  A combined version starts at the
 * greatest of two starts, and ends at the least of two ends.  The planner derives nothing
 * from a test of those, and would join all versions.  So this gives it the same test of
 * the first history's.
 */
SCD2_FUNCTION(scd2_narrow_support, 1, 0)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	NullTest *is_open = makeNode(NullTest);
	List *arguments;

	if (!IsA(request, SupportRequestSimplify) || list_length(request->fcall->args) != 5)
		PG_RETURN_POINTER(NULL);
	arguments = request->fcall->args;
	if (!IsA(linitial(arguments), MinMaxExpr) || !IsA(llast(arguments), Const))
		PG_RETURN_POINTER(makeBoolConst(true, false));

	is_open->arg = uncut(lsecond(arguments), llast(arguments));
	is_open->nulltesttype = IS_NULL;
	is_open->location = -1;
	PG_RETURN_POINTER(make_andclause(
		list_make2(is_later(lfourth(arguments),
							uncut(linitial(arguments), llast(arguments)), true),
				   make_orclause(
					   list_make2(is_open, is_later(copyObject(is_open->arg),
													lthird(arguments), false))))));
}
