/*
 * house_names.c
 *	  Lets readers work on a published view that has house names for its control columns.
 *
 * A reader's query takes its versions from scd2_versions_sql.  For such a view that is a
 * subquery, which has the control columns again, worked out from the view's own.  So it
 * needs no right but SELECT on the view.  For any other history it is the relation itself.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "catalog/published.h"

/*
 * Returns the view's column that stands for a control column, or NULL.  A time must be
 * a timestamptz, since a current flag is made from _available_until too.
 */
static const PublishedColumn *
stand_in(const PublishedView *view, const char *control)
{
	bool is_time =
		strcmp(control, VERSION_ID_COLUMN) != 0 && strcmp(control, DELETED_COLUMN) != 0;

	return scd2_published_column(view->columns, control,
								 is_time ? TIMESTAMPTZOID : InvalidOid);
}

/* Does the view lack, rename or compute any of the five control columns? */
static bool
has_house_names(const PublishedView *view)
{
	for (int i = 0; i < CONTROL_COLUMNS; i++)
	{
		const PublishedColumn *column = stand_in(view, scd2_control_columns[i].name);

		if (column == NULL || strcmp(column->name, column->source) != 0 ||
			!IsA(column->expression, Var))
			return true;
	}
	return false;
}

/*
 * Do two definitions of a view show the same versions, with control columns of one
 * meaning?
 */
bool
scd2_show_versions_alike(const PublishedView *a, const PublishedView *b)
{
	for (int i = 0; i < CONTROL_COLUMNS; i++)
	{
		const PublishedColumn *in_a = stand_in(a, scd2_control_columns[i].name);
		const PublishedColumn *in_b = stand_in(b, scd2_control_columns[i].name);

		if (in_a == NULL || in_b == NULL ? in_a != in_b
										 : strcmp(in_a->name, in_b->name) != 0 ||
											   !equal(in_a->expression, in_b->expression))
			return false;
	}
	return equal(a->condition, b->condition);
}

/*
 * Describes a relation as scd2_describe_table does.  If it is a published view with house
 * names, sets History.house, and leaves out the columns that stand for control columns.
 */
History *
scd2_describe_shown(Oid relid)
{
	History *history = scd2_describe_table(relid);
	const PublishedView *view = scd2_describe_published(relid);
	List *names;
	int kept = 0;

	if (view == NULL || !has_house_names(view))
		return history;
	names = scd2_all_column_names(relid);
	for (int c = 0; c < history->ncolumns; c++)
	{
		const PublishedColumn *column =
			list_nth(view->columns, scd2_exact_name(history->columns[c].name, names));

		if (column->source == NULL || !scd2_is_control_column(column->source))
			history->columns[kept++] = history->columns[c];
	}
	history->ncolumns = kept;
	history->house = view;
	return history;
}

/* The relation's own name for a control column, or NULL if a published view lacks it. */
const char *
scd2_house_name(const History *history, const char *control)
{
	const PublishedColumn *column;

	if (history->house == NULL)
		return control;
	column = stand_in(history->house, control);
	return column != NULL ? column->name : NULL;
}

static char *
reference(const PublishedColumn *column)
{
	return psprintf("p.%s", quote_identifier(column->name));
}

/* The last of two arguments as SQL, or NULL unless it is a constant. */
static char *
constant_sql(List *arguments)
{
	const Const *value = llast(arguments);

	return list_length(arguments) == 2 && IsA(value, Const) && !value->constisnull
			   ? scd2_value_sql(value->consttype, value->constvalue)
			   : NULL;
}

/*
 * Undoes coalesce(_available_until - step, open_end), of which either part may be
 * missing.
 */
static char *
end_sql(const PublishedColumn *column)
{
	const Node *inner = column->expression;
	char *sql = reference(column);
	char *constant;

	if (IsA(inner, CoalesceExpr) &&
		(constant = constant_sql(((const CoalesceExpr *) inner)->args)) != NULL)
	{
		sql = psprintf("CASE WHEN %s OPERATOR(pg_catalog.<>) %s THEN %s END", sql,
					   constant, sql);
		inner = linitial(((const CoalesceExpr *) inner)->args);
	}
	if (IsA(inner, OpExpr) &&
		(constant = constant_sql(((const OpExpr *) inner)->args)) != NULL)
		sql = psprintf("%s OPERATOR(pg_catalog.+) %s", sql, constant);
	return sql;
}

static char *
deleted_sql(const PublishedColumn *column)
{
	if (column == NULL)
		return "false";
	return column->type == BOOLOID
			   ? reference(column)
			   : psprintf("%s OPERATOR(pg_catalog.=) 'True'", reference(column));
}

/*
 * The five control columns.  Those that the view lacks are filled as in an adopted
 * history.
 */
static char *
control_columns_sql(const History *history)
{
	const PublishedView *view = history->house;
	const PublishedColumn *id = stand_in(view, VERSION_ID_COLUMN);
	const PublishedColumn *from = stand_in(view, FROM_COLUMN);
	const PublishedColumn *until = stand_in(view, UNTIL_COLUMN);
	const PublishedColumn *recorded = stand_in(view, RECORDED_COLUMN);

	if (from == NULL || until == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("published view \"%s\" lacks the start or the end of its versions",
					   history->name),
				errhint("Have its owner call scd2_publish again."));
	return psprintf("%s::bigint AS " VERSION_ID_COLUMN ", %s AS " FROM_COLUMN
					", %s AS " UNTIL_COLUMN ", %s AS " DELETED_COLUMN
					", %s AS " RECORDED_COLUMN,
					id != NULL ? reference(id) : "NULL", reference(from), end_sql(until),
					deleted_sql(stand_in(view, DELETED_COLUMN)),
					reference(recorded != NULL ? recorded : from));
}

/*
 * Returns the quoted name that one of the relation's own columns has in
 * scd2_versions_sql.  If the view uses a control column's name, that gets
 * RESERVED_PREFIX, since the subquery needs the name for the control column itself.
 */
const char *
scd2_own_column_sql(const History *history, const char *name)
{
	return history->house != NULL && scd2_is_control_column(name)
			   ? psprintf(RESERVED_PREFIX "%s", name)
			   : quote_identifier(name);
}

/*
 * The item for a reader's FROM clause, which needs an alias.  It has the history's data
 * and control columns.  For the relation's own rows, see the next two functions.
 */
char *
scd2_versions_sql(const History *history)
{
	StringInfoData sql;
	ListCell *cell;

	if (history->house == NULL)
		return history->sql;
	initStringInfo(&sql);
	foreach(cell, history->house->columns)
	{
		const PublishedColumn *column = lfirst(cell);

		appendStringInfo(&sql, "%s AS %s, ", reference(column),
						 scd2_own_column_sql(history, column->name));
	}
	return psprintf("(SELECT %s%s FROM %s p)", sql.data, control_columns_sql(history),
					history->sql);
}

/* The select list that stands for "alias.*", where that names scd2_versions_sql. */
char *
scd2_own_columns_sql(const History *history, const char *alias)
{
	StringInfoData sql;
	ListCell *cell;

	if (history->house == NULL)
		return psprintf("%s.*", alias);
	initStringInfo(&sql);
	foreach(cell, history->house->columns)
		appendStringInfo(&sql, "%s%s.%s", sql.len > 0 ? ", " : "", alias,
						 scd2_own_column_sql(history,
											 ((PublishedColumn *) lfirst(cell))->name));
	return sql.data;
}

/* The same as one value of the relation's row type. */
char *
scd2_own_row_sql(const History *history, const char *alias)
{
	return psprintf(history->house != NULL ? "ROW(%s)::%s" : "%s::%s",
					scd2_own_columns_sql(history, alias), history->sql);
}

/* The names of the data and control columns that scd2_versions_sql has. */
List *
scd2_readable_names(const History *history)
{
	List *names;

	if (history->house == NULL)
		return scd2_all_column_names(history->relid);
	names = scd2_column_names(history);
	for (int i = 0; i < CONTROL_COLUMNS; i++)
		names = lappend(names, pstrdup(scd2_control_columns[i].name));
	return names;
}

/* The same without the control columns.  Generated and own columns are among them. */
List *
scd2_readable_data_names(const History *history)
{
	List *names = scd2_readable_names(history);
	ListCell *cell;

	foreach(cell, names)
	{
		if (scd2_is_control_column(lfirst(cell)))
			names = foreach_delete_current(names, cell);
	}
	return names;
}

/* Does scd2_versions_sql have _deleted?  A relation without settings may not. */
bool
scd2_has_deleted(const History *history)
{
	return history->house != NULL ||
		   scd2_has_control_column(history->relid, DELETED_COLUMN);
}
