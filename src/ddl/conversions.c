/*
 * conversions.c
 *	  Applies a change of a column's type to the companions' copies, and a user's also
 *	  to the watermark.
 *
 * The next write would convert the copies by way of text.  That is wrong wherever the
 * ALTER changes values, by an expression, by rounding, or in the connection's time zone.
 * The events of a key that was rewritten would be lost to their entity.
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

/* Does the command's USING expression do more than cast the column itself? */
static bool
computes(const AlterTableCmd *command)
{
	const Node *value = castNode(ColumnDef, command->def)->raw_default;

	while (value != NULL && IsA(value, TypeCast))
		value = ((const TypeCast *) value)->arg;
	return value != NULL &&
		   !(IsA(value, ColumnRef) && equal(llast(((const ColumnRef *) value)->fields),
											makeString(command->name)));
}

/*
 * The command's expression as SQL on a companion's copy.  NULL unless it depends on the
 * column alone, since an event need not hold the values of the others.
 */
static const char *
expression_sql(const History *history, const AlterTableCmd *command, Oid companion,
			   const char *copy)
{
	ParseState *state = make_parsestate(NULL);
	Relation table = table_open(history->relid, NoLock);
	Bitmapset *used = NULL;
	Node *expression;
	ListCell *cell;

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

	foreach(cell, pull_var_clause(expression, 0))
	{
		Var *var = lfirst_node(Var, cell);

		var->varattno = var->varattnosyn = get_attnum(companion, copy);
	}
	return deparse_expression(expression, deparse_context_for(history->name, companion),
							  false, false);
}

/*
 * A condition: a partial row's null in the copy is a value.  An event holds the values
 * that flow into it, whereas an outranked row or a reject has only those that it carries.
 */
static char *
partial_null_counts(const Column *column, CompanionKind kind)
{
	char *carries = scd2_carries_sql("", column->name);
	const char *if_live = carries;

	if (kind == COMPANION_EVENTS && column->use != COLUMN_TRACKED)
		if_live = "true";
	else if (kind == COMPANION_EVENTS && !column->is_added)
		if_live = "false";
	return psprintf("CASE WHEN _scd2_kind OPERATOR(pg_catalog.=) 'r' THEN %s"
					" WHEN _scd2_kind OPERATOR(pg_catalog.=) 'o' THEN %s"
					" WHEN _scd2_kind OPERATOR(pg_catalog.=) 'd' THEN %s END",
					if_live, carries, kind == COMPANION_EVENTS ? "true" : "false");
}

/*
 * A condition: the row's copy holds a value, be it null.  A null that stands for a
 * value that is left out, omitted or unknown is not one.
 */
static char *
has_own_value(const Column *column, CompanionKind kind, Oid companion)
{
	const char *null_counts = "false";

	if (kind == COMPANION_CORRECTIONS)
		null_counts = psprintf(CORRECTED_COLUMN " OPERATOR(pg_catalog.=) %s",
							   quote_literal_cstr(column->name));
	else if (column->is_added && !scd2_companions[kind].is_list)
		null_counts = psprintf("%s OPERATOR(pg_catalog.=) ANY (" NULLS_COLUMN ")",
							   quote_literal_cstr(column->name));
	else if (kind == COMPANION_REJECTS || scd2_event_keeps(column))
		null_counts = "_scd2_kind OPERATOR(pg_catalog.=) 'r'";
	if (scd2_has_carried(companion))
		null_counts = psprintf("CASE WHEN " CARRIED_COLUMN " IS NULL THEN %s ELSE %s END",
							   null_counts, partial_null_counts(column, kind));
	return psprintf("pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.=) 0 OR %s",
					quote_identifier(column->name), null_counts);
}

static void
report_unconverted(const History *history, CompanionKind kind, const Column *column,
				   const ErrorData *error)
{
	/*
	 * It is an error for the trail, which must lose nothing, and for a key column.
	 * But a reject whose key does not convert only gets a warning, since its values
	 * may be invalid.
	 */
	bool is_fatal =
		kind == COMPANION_TRAIL ||
		(column->use == COLUMN_KEY && (error == NULL || kind != COMPANION_REJECTS));

	ereport(is_fatal ? ERROR : WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot convert column \"%s\" among the %s of history \"%s\"",
				   column->name, scd2_companions[kind].contents, history->name),
			error != NULL
				? errdetail("The conversion fails there: %s.", error->message)
				: errdetail("The USING expression is volatile, or reads other columns."),
			kind == COMPANION_TRAIL ? errhint(UNCONVERTED_TRAIL_HINT)
			: is_fatal
				? errhint(
					  "Use an expression of this column alone that converts every value, or load a new history.")
			: kind == COMPANION_CORRECTIONS
				? errhint(CORRECTIONS_DROPPED)
				: errhint("They keep their values, which the next load converts as text."),
			scd2_errcolumn(history, column->name));
}

/* Makes the rejects' keys show the values that a key column's copy now has. */
static void
show_new_key(const Column *column, CompanionKind kind, Oid companion)
{
	const char *name = quote_identifier(column->name);

	if (kind != COMPANION_REJECTS || column->use != COLUMN_KEY)
		return;
	scd2_execute_as(scd2_owner_role(companion),
					"UPDATE %s SET _scd2_key = jsonb_set(_scd2_key, ARRAY[%s], to_jsonb(%s), false) WHERE num_nulls(%s) = 0",
					scd2_relation_sql(companion), quote_literal_cstr(column->name), name,
					name);
}

/* The companion of this kind, if it exists and has copies; else InvalidOid. */
static Oid
companion_with_copies(const History *history, CompanionKind kind)
{
	return scd2_companions[kind].has_entities ? scd2_find_companion(history, kind)
											  : InvalidOid;
}

/*
 * Converts the copies of the columns that a load has retyped, as it has converted the
 * history's values.  The companions must have been aligned before that.
 */
void
scd2_retype_copies(const History *history, ColumnSet retyped)
{
	foreach_companion(kind)
	{
		Oid companion = companion_with_copies(history, kind);

		if (!OidIsValid(companion))
			continue;
		foreach_column(c, retyped)
		{
			const Column *column = &history->columns[c];
			const char *name = quote_identifier(column->name);

			/* An own column has no copy yet when a source first has it. */
			if (get_attnum(companion, column->name) == InvalidAttrNumber)
				continue;
			scd2_execute("ALTER TABLE %s ALTER %s TYPE %s%s USING %s",
						 scd2_table_to_alter(companion), name,
						 scd2_type_sql(column->type, -1),
						 scd2_collation_sql(column->collation),
						 scd2_conversion_sql(history, column, name, false));
			show_new_key(column, kind, companion);
		}
	}
}

/*
 * Converts one companion's copy, or returns the error.  The new type's modifier rounds or
 * refuses values as it does in the history, and is then taken off again.
 */
static ErrorData *
convert_copy(const Column *copy, CompanionKind kind, Oid companion,
			 const char *expression, const TypeName *target)
{
	char *alter = psprintf("ALTER TABLE %s ALTER %s TYPE", scd2_table_to_alter(companion),
						   quote_identifier(copy->name));
	char *condition = has_own_value(copy, kind, companion);
	ErrorData *error;
	int32 typmod;
	Oid type;

	/* Convert an original's nulls too, since any of them may be the source's value. */
	if (kind == COMPANION_CORRECTIONS)
		condition =
			psprintf("%s OR " CORRECTED_COLUMN " OPERATOR(pg_catalog.=) ''", condition);
	typenameTypeIdAndMod(NULL, target, &type, &typmod);
	type = getBaseTypeAndTypmod(type, &typmod);
	error = scd2_catch_statement(psprintf("%s %s USING CASE WHEN %s THEN %s END", alter,
										  scd2_type_sql(type, typmod), condition,
										  expression));
	if (error != NULL)
		return error;
	if (typmod >= 0)
		scd2_execute("%s %s", alter, scd2_type_sql(type, -1));
	show_new_key(copy, kind, companion);
	return NULL;
}

/*
 * Describes the companion's copy of a column; its name is NULL if there is none.  Until
 * the companion is aligned, the copy of a renamed column has the old name, as the
 * settings do.
 */
static Column
describe_copy(const History *history, Oid companion, const char *name)
{
	List *copies;
	List *present = scd2_present_names(history, companion, &copies);
	Column copy = {0};

	for (int m = 0; m < list_length(copies); m++)
	{
		if (scd2_same_text(list_nth(present, m), name))
			copy.name = list_nth(copies, m);
	}
	if (copy.name == NULL)
		return copy;
	copy.use = scd2_use_under(&history->settings, copy.name);
	copy.is_added = scd2_has_known_nulls(companion) &&
					scd2_has_name(copy.name, history->settings.added_columns);
	return copy;
}

/* Is it the watermark_column?  If the table lacks that name, any column may have had it. */
static bool
may_be_watermark(const History *history, const char *name)
{
	const char *setting = history->settings.watermark_column;

	return setting != NULL && (strcmp(setting, name) == 0 ||
							   get_attnum(history->relid, setting) == InvalidAttrNumber);
}

/*
 * Converts the copies as a user's ALTER COLUMN ... TYPE is about to convert their
 * column.  The history must be locked, but its settings need not be resolved, nor its
 * companions aligned.  The expression runs as the current role, as it does on the history.
 */
void
scd2_convert_copies(const History *history, const AlterTableCmd *command)
{
	ColumnDef *definition = castNode(ColumnDef, command->def);
	int level = scd2_pin_ddl();

	foreach_companion(kind)
	{
		Oid companion = companion_with_copies(history, kind);
		Column copy = OidIsValid(companion)
						  ? describe_copy(history, companion, command->name)
						  : (Column){0};
		const char *expression;
		ErrorData *error = NULL;

		if (copy.name == NULL ||
			scd2_execute("SELECT FROM %s WHERE %s LIMIT 1", scd2_relation_sql(companion),
						 has_own_value(&copy, kind, companion)) == 0)
			continue;
		expression = definition->raw_default != NULL
						 ? expression_sql(history, command, companion, copy.name)
						 : quote_identifier(copy.name);
		if (expression != NULL)
			error =
				convert_copy(&copy, kind, companion, expression, definition->typeName);
		if (expression != NULL && error == NULL)
			continue;
		if (kind == COMPANION_CORRECTIONS && copy.use != COLUMN_KEY)
			(void) scd2_drop_corrections(companion, copy.name);
		copy.name = command->name;
		report_unconverted(history, kind, &copy, error);
	}
	scd2_unpin(level);

	if (may_be_watermark(history, command->name) && computes(command) &&
		scd2_forget_watermark(history))
		ereport(NOTICE,
				errmsg("the watermark of history \"%s\" is cleared, because the values of column \"%s\" change",
					   history->name, command->name),
				errdetail("The next merge reads all of its source."));
}
