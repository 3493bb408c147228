/*
 * absence.c
 *	  Finds the entities that a complete load may lack.
 *
 * Each live version that the filter did not match is a candidate.  Its key goes to the
 * batch, where an entity with a key and no row is absent.  With a scope, the candidates
 * are first sorted together with the source's scope values, and only those that meet one
 * go on.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "load/scan/scan.h"

struct Absences
{
	const RowFormat *format;
	Progress *progress;
	RowSink sink;
	int64 candidates;
	ColumnSet scope;
	ColumnSet columns; /* the key and the scope */
	Row row;

	/* Only with a scope. */
	Sorter sorter; /* of the source's values as ROW_LIVE, and versions as ROW_KEY_ONLY */
	RecentScopes *recent;
};

/* Starts the search.  The candidates' keys will go to "sink". */
Absences *
scd2_absences_begin(const LoadTarget *target, const LoadSpec *spec, Progress *progress,
					RowSink sink)
{
	const RowFormat *format = &target->format;
	Absences *absences = palloc(sizeof(Absences));
	SortColumn *order = palloc0(sizeof(SortColumn) * (list_length(spec->scope) + 1));
	int count = 0;

	*absences =
		(Absences){format, progress, sink, .scope = scd2_scope_columns(target, spec)};
	scd2_row_init(format, &absences->row);
	foreach_column(c, target->history->key)
		scd2_add_member(&absences->columns, c);
	if (spec->scope == NIL)
		return absences;

	foreach_column(c, absences->scope)
	{
		scd2_add_member(&absences->columns, c);
		order[count++].position = c;
	}

	/* This puts ROW_LIVE before ROW_KEY_ONLY. */
	order[count++] = (SortColumn){format->ncolumns + FIELD_KIND, .descending = true};
	scd2_sorter_begin(&absences->sorter, format, order, count, work_mem, false);

	absences->recent = scd2_recent_scopes(format, absences->scope);
	return absences;
}

static Row *
part_of(Absences *absences, const Row *row, RowKind kind, ColumnSet columns)
{
	scd2_row_clear(absences->format, &absences->row, kind);
	scd2_row_take(&absences->row, row, columns);
	return &absences->row;
}

/* Notes a source row's scope values.  Call it for every row, valid or not. */
void
scd2_absences_note_row(Absences *absences, const ParsedRow *parsed)
{
	const Row *row = &parsed->row;

	if (absences->scope.count == 0)
		return;

	/* A delete row needs only its key, so a null in it is not a value of the scope. */
	foreach_column(c, absences->scope)
	{
		if (scd2_is_member(parsed->unreadable, c) ||
			scd2_is_blanked(&parsed->listing, c) ||
			(row->kind == ROW_DELETE && row->nulls[c]))
			return;
	}

	if (scd2_is_new_scope(absences->recent, row))
		scd2_sorter_put(&absences->sorter,
						part_of(absences, row, ROW_LIVE, absences->scope));
}

static void
add_candidate(Absences *absences, const Row *version)
{
	absences->candidates++;
	absences->sink.put(absences->sink.arg, part_of(absences, version, ROW_KEY_ONLY,
												   absences->format->history->key));
}

static void
take_unmatched(void *arg, Row *version)
{
	Absences *absences = arg;

	if (absences->scope.count == 0)
		add_candidate(absences, version);
	else
		scd2_sorter_put(&absences->sorter,
						part_of(absences, version, ROW_KEY_ONLY, absences->columns));
}

static void
add_those_in_scope(Absences *absences)
{
	const RowFormat *format = absences->format;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 scope", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	Row in_source;
	Row row;

	scd2_row_init(format, &in_source);
	scd2_row_init(format, &row);
	scd2_sorter_sort(&absences->sorter);

	caller = MemoryContextSwitchTo(scratch);
	while (scd2_sorter_get(&absences->sorter, &row))
	{
		scd2_tick(absences->progress, "applying the scope");
		if (row.kind == ROW_LIVE)
			scd2_row_copy(format, &in_source, &row);
		else if (in_source.kind != ROW_NONE &&
				 scd2_rows_compare(format, &in_source, &row, absences->scope) == 0)
			add_candidate(absences, &row);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	scd2_sorter_end(&absences->sorter);
}

/*
 * Puts the candidates' keys into the sink, and returns their number.  The filter must
 * have finished; it is NULL if the history is empty.
 */
int64
scd2_absences_end(Absences *absences, Filter *filter)
{
	if (filter != NULL)
		scd2_filter_list_unmatched(filter, absences->columns,
								   (RowSink){take_unmatched, absences});
	if (absences->scope.count > 0)
		add_those_in_scope(absences);
	return absences->candidates;
}
