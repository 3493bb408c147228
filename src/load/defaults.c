/*
 * defaults.c
 *	  Gives a row the defaults of the columns that its source lacks, where there is no
 *	  earlier version to carry them over from.
 *
 * This is not left to the INSERT, because the entity's later rows of the same load must
 * carry over the same values.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"

#include "load/load.h"

typedef struct Defaults
{
	const LoadTarget *target;
	const LoadSpec *spec;
	ColumnSet columns;		 /* the missing ones that have a default */
	ExprState **expressions; /* by column; NULL until they are first needed */
	ExprContext *context;
} Defaults;

/* A dry run leaves out a volatile default, since that may have effects. */
static void
prepare(Defaults *defaults)
{
	const History *history = defaults->target->history;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(defaults));

	defaults->context = CreateStandaloneExprContext();
	defaults->expressions = palloc0(sizeof(ExprState *) * history->ncolumns);
	foreach_column(c, defaults->columns)
	{
		Node *value = scd2_column_default(history, &history->columns[c]);

		if (value != NULL &&
			!(defaults->spec->dry_run && contain_volatile_functions(value)))
			defaults->expressions[c] =
				ExecInitExpr(expression_planner((Expr *) value), NULL);
	}
	MemoryContextSwitchTo(caller);
}

/* Evaluates the defaults as the role that writes the versions. */
static void
fill(void *arg, Row *row)
{
	Defaults *defaults = arg;
	bool as_owner = defaults->spec->kind == LOAD_TRIGGER;
	SavedRole saved = {0};

	if (as_owner)
		saved = scd2_enter_definer(defaults->target->history->owner);
	if (defaults->expressions == NULL)
		prepare(defaults);
	foreach_column(c, defaults->columns)
	{
		if (defaults->expressions[c] != NULL)
			row->values[c] = ExecEvalExprSwitchContext(defaults->expressions[c],
													   defaults->context, &row->nulls[c]);
	}
	if (as_owner)
		scd2_leave_role(saved);
	scd2_row_own(&defaults->target->format, row);
	ReScanExprContext(defaults->context);
}

/* Returns what fills in the defaults of a target's missing columns, for one load. */
RowFiller
scd2_missing_defaults(const LoadTarget *target, const LoadSpec *spec)
{
	Defaults *defaults = palloc(sizeof(Defaults));

	*defaults = (Defaults){target, spec};
	foreach_column(c, target->missing)
	{
		if (target->history->columns[c].has_default)
			scd2_add_member(&defaults->columns, c);
	}
	return (RowFiller){defaults->columns.count > 0 ? fill : NULL, defaults};
}
