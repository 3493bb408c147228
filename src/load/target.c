/*
 * target.c
 *	  Works out, once, what the stages need to know of a history and its source.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "load/load.h"

/*
 * Describes as much of a target as the parser and the filter need, in the current memory
 * context.  "required" is for RowFormat.required, which a worker could not find out.
 */
LoadTarget *
scd2_describe_rows(History *history, SourceMap *source, ColumnSet required)
{
	LoadTarget *target = palloc0(sizeof(LoadTarget));

	target->history = history;
	scd2_row_format_init(&target->format, history);
	target->format.required = required;
	target->source = source;
	target->omissions = source != NULL ? scd2_describe_omissions(history, source) : NULL;
	target->converters = palloc0(sizeof(Converter *) * history->ncolumns);
	for (int c = 0; source != NULL && c < history->ncolumns; c++)
	{
		Form_pg_attribute column;

		if (!scd2_provides(target, c))
		{
			scd2_add_member(&target->missing, c);
			continue;
		}
		column = scd2_source_column(target, c);
		target->converters[c] =
			scd2_source_converter(history, c, column->atttypid, column->atttypmod);
		if (target->converters[c] != NULL ||
			(c == history->sent && scd2_parses_sent_column(target->omissions)))
			scd2_add_member(&target->converted, c);
	}
	target->lists = scd2_describe_lists(target);
	return target;
}

/*
 * Describes a load's target in the current memory context.  "source" may be NULL.
 * Unless it is a dry run, the table must have the columns that "history" describes.
 * The caller sets is_empty and is_shared.
 */
LoadTarget *
scd2_describe_target(History *history, SourceMap *source, bool dry_run)
{
	ColumnSet required = {0};
	LoadTarget *target;

	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_forbids_null(history->columns[c].type))
			scd2_add_member(&required, c);
	}
	target = scd2_describe_rows(history, source, required);
	target->storage = dry_run ? NULL : scd2_describe_storage(history);
	target->trail = dry_run ? NULL : scd2_describe_trail(history);
	target->rejects = scd2_find_companion(history, COMPANION_REJECTS);
	target->plans = scd2_plan_cache();
	return target;
}

/* Do the load's rows have a value for this column of the history? */
bool
scd2_provides(const LoadTarget *target, int column)
{
	return target->source == NULL || target->source->position[column] != NO_COLUMN;
}

/* The source's column for one of the history's.  The source must provide it. */
Form_pg_attribute
scd2_source_column(const LoadTarget *target, int column)
{
	return TupleDescAttr(target->source->shape, target->source->position[column]);
}

/* Why a row cannot be stored with its null in this column, whose domain forbids that. */
Problem
scd2_null_problem(const LoadTarget *target, const Row *row, int c)
{
	const Column *column = &target->history->columns[c];
	const char *what = "a row has a null";
	const char *hint = "Give every row a value, with coalesce() in a view if need be.";

	if (row->kind == ROW_DELETE || !scd2_provides(target, c) ||
		(target->history->is_partial && row->unknown[c]))
	{
		what = row->kind == ROW_DELETE
				   ? "an entity's first row is a delete row without a value"
				   : "an entity's first row has no value";
		hint =
			"Give it a value in a view, or give the history's column a type that allows null.";
	}
	return (Problem){ERRCODE_NOT_NULL_VIOLATION, column->name,
					 psprintf("%s in column \"%s\", whose domain %s forbids null", what,
							  column->name, format_type_be(column->type)),
					 hint};
}
