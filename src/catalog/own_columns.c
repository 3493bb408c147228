/*
 * own_columns.c
 *	  Says which columns a history's table fills by itself.
 *
 * An own column has a default, and no source has had it.  Loads leave it to the table, as
 * they do a generated column: it is not among History.columns, so it is neither compared,
 * carried over, nor written.  The first source that has it makes it an ordinary column.
 *
 * The catalogs cannot tell such a column from one that earlier sources had, so the
 * setting own_columns lists them.  It is changed here in memory only.
 */
#include "postgres.h"

#include "access/relation.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

/* Do the settings list this as an own column? */
bool
scd2_is_own_column(const Settings *settings, const char *name)
{
	return scd2_has_name(name, settings->own_columns);
}

/* Adds a name to own_columns, or removes it.  Copies keep the former list. */
void
scd2_set_own_column(Settings *settings, char *name, bool is_own)
{
	if (is_own != scd2_is_own_column(settings, name))
		settings->own_columns =
			is_own ? lappend(list_copy(settings->own_columns), name)
				   : scd2_names_without(settings->own_columns, list_make1(name));
}

/* Do loads go by the column's values, as by the key's or the time's? */
static bool
is_needed(const Settings *settings, const char *name)
{
	return scd2_same_text(name, settings->effective_column) ||
		   scd2_same_text(name, settings->watermark_column) ||
		   scd2_same_text(name, settings->deleted_column) ||
		   scd2_has_name(name, settings->key) || scd2_has_name(name, settings->order_by);
}

/*
 * Moves the own columns from History.columns to History.own.  One that the settings now
 * need, or that has lost its default, is removed from the list instead.  A part of a remote
 * history goes by the list that it is given, since it may lack the whole's defaults.
 */
void
scd2_set_own_columns_aside(History *history)
{
	Settings *settings = &history->settings;
	int count = 0;

	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		if (scd2_is_own_column(settings, column->name) &&
			(is_needed(settings, column->name) ||
			 (!column->has_default && history->given == NULL)))
			scd2_set_own_column(settings, column->name, false);
		if (scd2_is_own_column(settings, column->name))
			history->own = lappend(history->own, memcpy(palloc(sizeof(Column)), column,
														sizeof(Column)));
		else
			history->columns[count++] = *column;
	}
	history->ncolumns = count;
}

/* Does one of the source's columns match this column of the history, and no other? */
static bool
is_supplied(const History *history, const Column *column, TupleDesc shape)
{
	List *names = scd2_shape_names(shape);
	int position = scd2_match_name(column->name, names);

	return position == NAME_AMBIGUOUS ||
		   (position != NAME_UNKNOWN &&
			(strcmp(list_nth(names, position), column->name) == 0 ||
			 get_attnum(history->relid, list_nth(names, position)) == InvalidAttrNumber));
}

/*
 * Lists each column that has a default and is not in "shape".  Call it only for a table
 * that has no rows, and resolve the settings afterwards.
 */
void
scd2_note_own_columns(History *history, TupleDesc shape)
{
	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (column->has_default && !is_supplied(history, column, shape))
			scd2_set_own_column(&history->settings, column->name, true);
	}
}

/* Returns the expression that an INSERT would use for the column, or NULL. */
Node *
scd2_column_default(const History *history, const Column *column)
{
	Relation table = relation_open(history->relid, NoLock);
	Node *value = build_column_default(table, get_attnum(history->relid, column->name));

	relation_close(table, NoLock);
	return value;
}

/*
 * Must each version have a new value, as in a serial primary key?  That is so if the
 * default can give one, and a unique index would refuse a value that is carried over.
 */
static bool
needs_new_values(const History *history, const Column *column)
{
	if (!contain_volatile_functions(scd2_column_default(history, column)))
		return false;
	return scd2_read_catalogs(
			   "SELECT FROM pg_index WHERE indrelid = %u AND indisunique"
			   " AND indpred IS NULL AND %d = ANY (indkey[:indnkeyatts - 1])"
			   " AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid"
			   "  AND attnum = ANY (indkey[:indnkeyatts - 1])"
			   "  AND attname IN ('_version_id', '_available_from', '_available_until'))",
			   history->relid, get_attnum(history->relid, column->name)) > 0;
}

/*
 * Brings the own columns in line with a source.  A column that it lacks becomes one if
 * each version needs a new value there, even if other sources had it, since it cannot be
 * carried over.  Those that it has are put at the end of History.columns, and "returned"
 * gets their positions.
 *
 * Returns whether anything has changed.  The settings are then resolved again.
 */
bool
scd2_match_own_columns(History *history, TupleDesc shape, ColumnSet *returned)
{
	Settings *settings = &history->settings;
	int before = history->ncolumns;
	ListCell *cell;

	for (int c = 0; settings->kind == KIND_HISTORY && c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];

		if (column->has_default && !is_supplied(history, column, shape) &&
			needs_new_values(history, column))
			scd2_set_own_column(settings, column->name, true);
	}
	scd2_set_own_columns_aside(history);

	foreach(cell, history->own)
	{
		const Column *column = lfirst(cell);

		if (!is_supplied(history, column, shape))
			continue;
		scd2_set_own_column(settings, column->name, false);
		history->own = foreach_delete_current(history->own, cell);
		history->columns =
			repalloc(history->columns, sizeof(Column) * (history->ncolumns + 1));
		scd2_add_member(returned, history->ncolumns);
		history->columns[history->ncolumns++] = *column;
	}
	return returned->count > 0 || history->ncolumns != before;
}
