/*
 * conversions.c
 *	  Applies a user's ALTER COLUMN ... TYPE ... USING to the companions' copies.
 *
 * The next write would convert the copies by way of text.  That is wrong for an
 * expression that changes values: the events of a key that was rewritten would be lost to
 * their entity.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "ddl/ddl.h"

/* Is this raw expression the column, cast to text and on?  scd2 widens a column so. */
static bool
is_cast_by_text(const Node *expression, const char *name)
{
	const TypeCast *inner;

	if (!IsA(expression, TypeCast) ||
		!IsA(((const TypeCast *) expression)->arg, TypeCast))
		return false;
	inner = (const TypeCast *) ((const TypeCast *) expression)->arg;
	return IsA(inner->arg, ColumnRef) &&
		   equal(llast(((ColumnRef *) inner->arg)->fields), makeString(pstrdup(name))) &&
		   strcmp(strVal(llast(inner->typeName->names)), "text") == 0;
}

/* Returns the ALTER TABLE's commands that change a column's values by an expression. */
List *
scd2_conversions_in(const AlterTableStmt *statement)
{
	List *conversions = NIL;
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);
		Node *expression = command->subtype == AT_AlterColumnType
							   ? castNode(ColumnDef, command->def)->raw_default
							   : NULL;

		if (expression != NULL && !is_cast_by_text(expression, command->name))
			conversions = lappend(conversions, command);
	}
	return conversions;
}

/*
 * The command's expression as SQL.  NULL unless it depends on the column alone, since an
 * event need not hold the values of the others.
 */
static char *
expression_sql(const History *history, const AlterTableCmd *command)
{
	ParseState *state = make_parsestate(NULL);
	Relation table = table_open(history->relid, NoLock);
	Bitmapset *used = NULL;
	Node *expression;

	addNSItemToQuery(state,
					 addRangeTableEntryForRelation(state, table, AccessShareLock, NULL,
												   false, true),
					 false, true, true);
	expression =
		transformExpr(state, copyObject(castNode(ColumnDef, command->def)->raw_default),
					  EXPR_KIND_ALTER_COL_TRANSFORM);
	assign_expr_collations(state, expression);
	table_close(table, NoLock);

	pull_varattnos(expression, 1, &used);
	used = bms_del_member(used, get_attnum(history->relid, command->name) -
									FirstLowInvalidHeapAttributeNumber);
	if (!bms_is_empty(used) || contain_volatile_functions(expression))
		return NULL;
	return deparse_expression(expression,
							  deparse_context_for(history->name, history->relid), false,
							  false);
}

/* A null stays one where it stands for a value that the row leaves out, or does not know. */
static char *
has_own_value(const Column *column, Oid companion)
{
	char *condition = psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0",
							   quote_identifier(column->name));

	return scd2_has_known_nulls(companion)
			   ? psprintf("%s OR %s OPERATOR(pg_catalog.=) ANY (" NULLS_COLUMN ")",
						  condition, quote_literal_cstr(column->name))
			   : condition;
}

static void
report_unfollowed(const History *history, CompanionKind kind, const Column *column,
				  const ErrorData *error)
{
	bool is_key = column->use == COLUMN_KEY;

	ereport(is_key ? ERROR : WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot convert column \"%s\" among the %s of history \"%s\"",
				   column->name,
				   kind == COMPANION_EVENTS ? "remembered events" : "rejects",
				   history->name),
			error != NULL
				? errdetail("The USING expression fails there: %s.", error->message)
				: errdetail("The USING expression is volatile, or reads other columns."),
			is_key
				? errhint(
					  "Use an expression of this column alone that converts every value, or load a new history.")
				: errhint("They keep their values, which the next load converts as text."),
			scd2_errcolumn(history, column->name));
}

/*
 * Converts the copies as a command from scd2_conversions_in is about to convert their
 * column.  The copies must be up to date, and the history locked.  The expression runs as
 * the current role, as it does on the history.
 */
void
scd2_convert_copies(const History *history, const AlterTableCmd *command)
{
	int c = scd2_exact_name(command->name, scd2_column_names(history));
	ColumnDef *definition = castNode(ColumnDef, command->def);
	char *expression;
	Oid type;

	if (c == NAME_UNKNOWN)
		return;
	expression = expression_sql(history, command);
	type = getBaseType(typenameTypeId(NULL, definition->typeName));

	foreach_companion(kind)
	{
		const Column *column = &history->columns[c];
		Oid companion = scd2_companions[kind].has_entities
							? scd2_find_companion(history, kind)
							: InvalidOid;
		char *link;
		char *own;
		ErrorData *error = NULL;

		if (!OidIsValid(companion))
			continue;
		link = scd2_table_to_alter(companion);
		own = has_own_value(column, companion);
		if (scd2_execute("SELECT FROM %s WHERE %s LIMIT 1", scd2_relation_sql(companion),
						 own) == 0)
			continue;
		if (expression != NULL)
			error = scd2_catch_statement(
				psprintf("ALTER TABLE %s ALTER %s TYPE %s USING CASE WHEN %s THEN %s END",
						 link, quote_identifier(column->name), scd2_type_sql(type, -1),
						 own, expression));
		if (expression == NULL || error != NULL)
			report_unfollowed(history, kind, column, error);
	}
}
