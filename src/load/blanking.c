/*
 * blanking.c
 *	  Says which columns can be redacted or suppressed, and checks that their values went.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "load/load.h"

/* The setting for which a load needs this column's values, or NULL if there is none. */
const char *
scd2_column_duty(const History *history, int c)
{
	if (scd2_is_member(history->key, c))
		return "key";
	if (c == history->effective)
		return "effective_column";
	if (scd2_is_member(history->order, c))
		return "order_by";
	if (c == history->deleted)
		return "deleted_column";
	if (c == history->watermark)
		return "watermark_column";
	if (c == history->export)
		return "export_column";
	return c == history->sent ? "sent_column" : NULL;
}

/* Raises the error for a column that cannot be made null.  "verb" is the call's. */
void
scd2_refuse_blanking(const History *table, const char *verb, const char *column,
					 const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cannot %s column \"%s\" of %s \"%s\"", verb, column, scd2_noun(table),
				   table->name),
			errdetail_internal("%s", detail), errhint("%s", hint),
			scd2_errcolumn(table, column));
}

/*
 * Returns the table's spellings of these columns, without repeats.  It is an error if
 * there are none, or if one is unknown, a control column, or generated.
 */
List *
scd2_columns_to_blank(const History *table, List *given, const char *verb)
{
	List *all = scd2_all_column_names(table->relid);
	List *names = NIL;
	ListCell *cell;

	if (given == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("columns must not be empty"),
				errhint("Name the columns to %s, as in '{email,phone}'.", verb));
	foreach(cell, given)
	{
		char *name =
			list_nth(all, scd2_require_column(lfirst(cell), all, "columns", table->name));

		if (scd2_is_reserved_name(name))
			scd2_refuse_blanking(table, verb, name, "It is a control column.",
								 "Name only columns that come from the source.");
		if (get_attgenerated(table->relid, get_attnum(table->relid, name)) != '\0')
			scd2_refuse_blanking(table, verb, name, "It is a generated column.",
								 "Name the columns that it is computed from.");
		names = scd2_add_name(names, name);
	}
	return names;
}

/* Raises an error if the table's column is NOT NULL, or its domain forbids null. */
void
scd2_require_nullable(const History *table, const char *verb, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(table->relid, name);
	Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(tuple);

	if (column->attnotnull)
		scd2_refuse_blanking(table, verb, name, "It is declared NOT NULL.",
							 "If it may be null, drop that constraint first.");
	if (scd2_forbids_null(column->atttypid))
		scd2_refuse_blanking(table, verb, name,
							 psprintf("Its domain, %s, forbids null.",
									  format_type_be(column->atttypid)),
							 "First give the column a type that allows null.");
}

/*
 * Raises an error if the settings need a column that is redacted or suppressed for some
 * entity.  Loads could then not blank it.  The lists must have the history's columns.
 */
void
scd2_check_listed_columns(const History *history)
{
	List *needed = NIL;

	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_column_duty(history, c) != NULL)
			needed = lappend(needed, history->columns[c].name);
	}
	foreach_companion(kind)
	{
		Oid list = scd2_companions[kind].is_list ? scd2_find_companion(history, kind)
												 : InvalidOid;
		SavedRole saved;
		char *name;

		if (!OidIsValid(list))
			continue;
		saved = scd2_enter_owner(list);
		scd2_execute("SELECT u.n FROM %s, unnest(" NULLS_COLUMN
					 ") u (n) WHERE " NULLS_COLUMN " && %s AND u.n = ANY (%s) LIMIT 1",
					 scd2_relation_sql(list), scd2_text_array_sql(needed),
					 scd2_text_array_sql(needed));
		name = SPI_processed > 0 ? linitial(scd2_result_texts()) : NULL;
		scd2_leave_role(saved);
		if (name != NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("column \"%s\" of history \"%s\" cannot be used in %s", name,
						   history->name,
						   scd2_column_duty(history,
											scd2_exact_name(name,
															scd2_column_names(history)))),
					errdetail("It is among the history's %s, so loads must be able to blank it.",
							  scd2_companions[kind].contents),
					kind == COMPANION_SUPPRESSIONS
						? errhint(
							  "Choose another column, or lift those with scd2_suppress and enabled => false.")
						: errhint("Choose another column, or erase those entities."),
					scd2_errcolumn(history, name));
	}
}

/* Those of these columns that loads write, and of which companions have copies. */
List *
scd2_copied_names(const History *history, List *names)
{
	List *loaded = scd2_column_names(history);
	List *copied = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		if (scd2_has_name(lfirst(cell), loaded))
			copied = lappend(copied, lfirst(cell));
	}
	return copied;
}

/*
 * Raises an error if the table still has a row of a key in "scd2_rows": any row, or if
 * there are names, one with a value in those columns.  A user's trigger or rule can skip
 * or alter a write without an error.  Reads as the caller.
 */
void
scd2_require_forgotten(const History *table, List *names)
{
	StringInfo has_value = makeStringInfo();
	ListCell *cell;
	char *sql;

	appendStringInfoString(has_value, names == NIL ? "true" : "false");
	foreach(cell, names)
		appendStringInfo(has_value, " OR pg_catalog.num_nonnulls(h.%s)::boolean",
						 quote_identifier(lfirst(cell)));
	sql = psprintf("SELECT pg_catalog.count(*) FROM %s h, scd2_rows r WHERE %s AND (%s)",
				   table->sql, scd2_same_key_sql(table, "h", "r"), has_value->data);

	/* Only a history is sure to have an index on those columns. */
	if (table->settings.kind == KIND_HISTORY)
		(void) scd2_execute_lookup(NULL, sql);
	else
		(void) scd2_execute("%s", sql);
	if (scd2_result_int64(0) > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not %s every row of %s \"%s\"",
					   names == NIL ? "erase" : "redact", scd2_noun(table), table->name),
				errdetail("A trigger or rule on it has kept some of the values."),
				errhint("Disable that for this call."), scd2_errcolumn(table, NULL));
}
