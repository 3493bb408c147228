/*
 * conversions.c
 *	  Applies a user's ALTER COLUMN ... TYPE to the companions' copies, and to the
 *	  watermark.
 *
 * The next write would convert the copies by way of text.  That is wrong wherever the
 * ALTER changes values, by an expression, by rounding, or in the connection's time zone.
 * The events of a key that was rewritten would be lost to their entity.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "ddl/ddl.h"

/*
 * Is this raw expression the cast that scd2_widen_columns writes?  Its load sees to the
 * copies.
 */
static bool
is_widening(const Node *expression)
{
	const Node *inner = expression != NULL && IsA(expression, TypeCast)
							? ((const TypeCast *) expression)->arg
							: NULL;

	return inner != NULL && IsA(inner, TypeCast) &&
		   IsA(((const TypeCast *) inner)->arg, ColumnRef) &&
		   equal(((const TypeCast *) inner)->typeName->names,
				 SystemTypeName("text")->names);
}

/* Does this raw expression do more than cast a column?  It may be NULL. */
static bool
computes(const Node *expression)
{
	while (expression != NULL && IsA(expression, TypeCast))
		expression = ((const TypeCast *) expression)->arg;
	return expression != NULL && !IsA(expression, ColumnRef);
}

/* Returns the ALTER TABLE's commands that change a column's type, other than scd2's own. */
List *
scd2_conversions_in(const AlterTableStmt *statement)
{
	List *conversions = NIL;
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (command->subtype == AT_AlterColumnType &&
			!is_widening(castNode(ColumnDef, command->def)->raw_default))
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

/*
 * A condition: the row's copy is a value, and no null for one that is left out or
 * unknown.
 */
static char *
has_own_value(const Column *column, CompanionKind kind)
{
	const char *null_counts = "false";

	if (column->is_added)
		null_counts = psprintf("%s OPERATOR(pg_catalog.=) ANY (" NULLS_COLUMN ")",
							   quote_literal_cstr(column->name));
	else if (kind == COMPANION_REJECTS || scd2_event_keeps(column))
		null_counts = "_scd2_kind OPERATOR(pg_catalog.=) 'r'";
	return psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0 OR %s",
					quote_identifier(column->name), null_counts);
}

static void
report_unconverted(const History *history, CompanionKind kind, const Column *column,
				   const ErrorData *error)
{
	/* A reject may well have a value that the history's new type does not take. */
	bool is_fatal =
		column->use == COLUMN_KEY && (error == NULL || kind == COMPANION_EVENTS);

	ereport(is_fatal ? ERROR : WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot convert column \"%s\" among the %s of history \"%s\"",
				   column->name,
				   kind == COMPANION_EVENTS ? "remembered events" : "rejects",
				   history->name),
			error != NULL
				? errdetail("The conversion fails there: %s.", error->message)
				: errdetail("The USING expression is volatile, or reads other columns."),
			is_fatal
				? errhint(
					  "Use an expression of this column alone that converts every value, or load a new history.")
				: errhint("They keep their values, which the next load converts as text."),
			scd2_errcolumn(history, column->name));
}

/*
 * Converts one companion's copy, or returns the error.  The new type's modifier rounds or
 * refuses values as it does in the history, and is then taken off again.
 */
static ErrorData *
convert_copy(const Column *column, CompanionKind kind, Oid companion,
			 const char *expression, const TypeName *target)
{
	const char *name = quote_identifier(column->name);
	char *alter =
		psprintf("ALTER TABLE %s ALTER %s TYPE", scd2_table_to_alter(companion), name);
	ErrorData *error;
	int32 typmod;
	Oid type;

	typenameTypeIdAndMod(NULL, target, &type, &typmod);
	type = getBaseTypeAndTypmod(type, &typmod);
	error = scd2_catch_statement(psprintf("%s %s USING CASE WHEN %s THEN %s END", alter,
										  scd2_type_sql(type, typmod),
										  has_own_value(column, kind), expression));
	if (error != NULL)
		return error;
	if (typmod >= 0)
		scd2_execute("%s %s", alter, scd2_type_sql(type, -1));

	if (kind == COMPANION_REJECTS && column->use == COLUMN_KEY)
	{
		SavedRole saved = scd2_enter_owner(companion);
		int level = scd2_pin_styles();

		scd2_execute("UPDATE %s SET _scd2_key = jsonb_set(_scd2_key, ARRAY[%s], to_jsonb(%s), false) WHERE num_nulls(%s) = 0",
					 scd2_relation_sql(companion), quote_literal_cstr(column->name), name,
					 name);
		scd2_unpin(level);
		scd2_leave_role(saved);
	}
	return NULL;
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
	const char *expression;
	int level;

	if (c == NAME_UNKNOWN)
		return;
	expression = definition->raw_default != NULL ? expression_sql(history, command)
												 : quote_identifier(command->name);

	level = scd2_pin_ddl();
	foreach_companion(kind)
	{
		const Column *column = &history->columns[c];
		Oid companion = scd2_companions[kind].has_entities
							? scd2_find_companion(history, kind)
							: InvalidOid;
		ErrorData *error = NULL;

		if (!OidIsValid(companion) ||
			scd2_execute("SELECT FROM %s WHERE %s LIMIT 1", scd2_relation_sql(companion),
						 has_own_value(column, kind)) == 0)
			continue;
		if (expression != NULL)
			error =
				convert_copy(column, kind, companion, expression, definition->typeName);
		if (expression == NULL || error != NULL)
			report_unconverted(history, kind, column, error);
	}
	scd2_unpin(level);

	if (c == history->watermark && computes(definition->raw_default) &&
		scd2_forget_watermark(history))
		ereport(NOTICE,
				errmsg("the watermark of history \"%s\" is cleared, because the values of column \"%s\" change",
					   history->name, command->name),
				errdetail("The next merge reads all of its source."));
}
