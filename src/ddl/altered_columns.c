/*
 * altered_columns.c
 *	  Reads what an ALTER TABLE has done to columns, and keeps own_columns in step.
 *
 * Only at that moment is it known that no source has had a column; see
 * catalog/own_columns.c.  This runs in the event trigger at the end of the statement.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/deparse_utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

/*
 * Is the column null in all rows of the history or of a companion?  It may lack the
 * column.
 */
static bool
is_all_null(Oid relid, const char *name)
{
	if (get_attnum(relid, name) == InvalidAttrNumber)
		return true;
	return scd2_owner_can_reach(relid) &&
		   scd2_execute_as(scd2_owner_role(relid),
						   "SELECT FROM %s WHERE num_nulls(%s) = 0 LIMIT 1",
						   scd2_relation_sql(relid), quote_identifier(name)) == 0;
}

/* Is the column null in the history and its companions?  It then counts as new. */
static bool
is_unused(const History *history, const char *name)
{
	bool is_null = scd2_may_read(history->relid, history->owner);
	ListCell *cell;

	foreach(cell, lcons_oid(history->relid, scd2_entity_companions(history)))
		is_null = is_null && is_all_null(lfirst_oid(cell), name);
	return is_null;
}

/* Does this part of an ALTER TABLE add a column? */
static bool
adds_column(const AlterTableCmd *command)
{
	return command->def != NULL && IsA(command->def, ColumnDef) &&
		   command->subtype != AT_AlterColumnType;
}

/* Lists the column of one part of an ALTER TABLE, if that has made it an own column. */
static void
note_subcommand(History *history, const CollectedATSubcmd *done)
{
	const AlterTableCmd *command = castNode(AlterTableCmd, done->parsetree);
	char *name;
	int c;

	/* ADD COLUMN IF NOT EXISTS has no address if it did nothing. */
	if (done->address.objectId != history->relid || done->address.objectSubId <= 0 ||
		command->def == NULL)
		return;
	name = get_attname(history->relid, (AttrNumber) done->address.objectSubId, true);
	c = scd2_column_position(history, name);
	if (c == NO_COLUMN || !history->columns[c].has_default)
		return;

	if (command->subtype == AT_ColumnDefault ? is_unused(history, name)
											 : adds_column(command))
		scd2_set_own_column(&history->settings, name, true);
}

/* Returns what the statement has done, as CollectedATSubcmds. */
static List *
subcommands(void)
{
	List *done = NIL;

	scd2_execute_as(GetUserId(), "SELECT command FROM pg_event_trigger_ddl_commands()");
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		bool isnull;
		const CollectedCommand *command = (const CollectedCommand *) DatumGetPointer(
			SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &isnull));

		if (command->type == SCT_AlterTable)
			done = list_concat(done, command->d.alterTable.subcmds);
	}
	return done;
}

/* The names of the columns that the statement has added to a table with values in them. */
List *
scd2_filled_new_columns(Oid relid)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, subcommands())
	{
		const CollectedATSubcmd *done = lfirst(cell);
		const AlterTableCmd *command = castNode(AlterTableCmd, done->parsetree);
		AttrNumber attnum = (AttrNumber) done->address.objectSubId;
		Relation table;

		if (done->address.objectId != relid || attnum <= 0 || !adds_column(command))
			continue;
		table = table_open(relid, NoLock);
		if (!TupleDescAttr(RelationGetDescr(table), attnum - 1)->attisdropped &&
			build_column_default(table, attnum) != NULL)
			names = lappend(names, get_attname(relid, attnum, false));
		table_close(table, NoLock);
	}
	return names;
}

/*
 * Updates a history's own_columns, in memory, after a statement that has added, dropped
 * or renamed columns, or changed their defaults.  Returns whether they have changed.
 */
bool
scd2_update_own_columns(History *history, const Node *statement)
{
	Settings *settings = &history->settings;
	const RenameStmt *rename = (const RenameStmt *) statement;
	List *before = settings->own_columns;
	ListCell *cell;

	if (settings->kind != KIND_HISTORY || scd2_is_adopted(history) ||
		scd2_has_remote_state(history->relid))
		return false;
	if (IsA(statement, RenameStmt) && scd2_is_own_column(settings, rename->subname))
		scd2_set_own_column(settings, rename->newname, true);
	foreach(cell, settings->own_columns)
	{
		int c = scd2_column_position(history, lfirst(cell));

		if (c == NO_COLUMN || !history->columns[c].has_default)
			scd2_set_own_column(settings, lfirst(cell), false);
	}
	foreach(cell, subcommands())
		note_subcommand(history, lfirst(cell));
	return settings->own_columns != before;
}
