/*
 * absence.c
 *	  Finds the entities that a complete load may lack.
 *
 * Each live version that the filter did not match becomes a probe in the batch,
 * where an entity with a probe and no row is absent.  With a scope, probes are
 * first sorted together with the source's scope values, and only those that
 * meet one go on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "load/load.h"

/* A scope has few values as a rule; remembering some keeps them out of the sort. */
#define RECENT_VALUES 4096

struct Absence
{
	Load *load;
	ColumnSet scope;
	ColumnSet columns; /* the key and the scope */
	Sorter sorter;
	Hasher hasher;
	Fingerprint *recent;
	Row row;
};

static int
scope_column(const Load *load, const char *name)
{
	const History *history = load->history;
	int c = scd2_require_column(name, scd2_column_names(history), "scope", history->name);

	if (!scd2_provides(load, c))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("source \"%s\" lacks column \"%s\", which is named in scope",
					   load->source->name, history->columns[c].name),
				errhint("Add the column to the source, or leave it out of scope."),
				scd2_errcolumn(history, history->columns[c].name));
	scd2_require_sortable(history, c, "scope");
	if (history->columns[c].use == COLUMN_IGNORED && history->given == NULL)
		ereport(WARNING,
				errmsg("column \"%s\" named in scope is not tracked by history \"%s\"",
					   history->columns[c].name, history->name),
				errdetail(
					"An entity that moves to another scope stays in the old one, and is deleted with it."),
				errhint("Name the column in track or overwrite."));
	return c;
}

ColumnSet
scd2_scope_columns(const Load *load)
{
	ColumnSet scope = {0};
	ListCell *cell;

	foreach(cell, load->scope)
		scd2_add_member(&scope, scope_column(load, lfirst(cell)));
	return scope;
}

Absence *
scd2_absence_begin(Load *load)
{
	Absence *absence = palloc0(sizeof(Absence));
	SortColumn *order = palloc0(sizeof(SortColumn) * (list_length(load->scope) + 1));
	int count = 0;

	absence->load = load;
	foreach_column(c, load->history->key)
		scd2_add_member(&absence->columns, c);
	if (load->scope == NIL)
		return absence;

	absence->scope = scd2_scope_columns(load);
	foreach_column(c, absence->scope)
	{
		scd2_add_member(&absence->columns, c);
		order[count++].position = c;
	}

	/* ROW_LIVE before ROW_PROBE. */
	order[count++] = (SortColumn){load->format.ncolumns + FIELD_KIND, .descending = true};
	scd2_sorter_begin(&absence->sorter, &load->format, order, count, work_mem, false);

	scd2_hasher_init(&absence->hasher, &load->format, absence->scope, false);
	absence->recent = palloc0(sizeof(Fingerprint) * RECENT_VALUES);
	scd2_row_init(&load->format, &absence->row);
	return absence;
}

/* Those that scd2_absence_note_version needs. */
ColumnSet
scd2_absence_columns(const Absence *absence)
{
	return absence->columns;
}

static void
sort_part(Absence *absence, const Row *row, RowKind kind, ColumnSet columns)
{
	scd2_row_clear(&absence->load->format, &absence->row, kind);
	scd2_row_take(&absence->row, row, columns);
	scd2_sorter_put(&absence->sorter, &absence->row);
}

/* Called for every source row, valid or not. */
void
scd2_absence_note_row(Absence *absence, const Row *row, ColumnSet unreadable)
{
	Fingerprint fingerprint;
	Fingerprint *recent;

	if (absence->scope.count == 0)
		return;

	/* A delete row needs only its key, so its nulls are no values. */
	foreach_column(c, absence->scope)
	{
		if (scd2_is_member(unreadable, c) || (row->kind == ROW_DELETE && row->nulls[c]))
			return;
	}

	fingerprint = scd2_fingerprint(&absence->hasher, row);
	recent = &absence->recent[fingerprint.low % RECENT_VALUES];
	if (scd2_same_fingerprint(*recent, fingerprint))
		return;
	*recent = fingerprint;
	sort_part(absence, row, ROW_LIVE, absence->scope);
}

static void
suspect(Load *load, const Row *version)
{
	load->suspects++;
	scd2_batch_add_key(load->batch, version, ROW_PROBE);
}

void
scd2_absence_note_version(Absence *absence, const Row *version)
{
	if (absence->scope.count == 0)
		suspect(absence->load, version);
	else
		sort_part(absence, version, ROW_PROBE, absence->columns);
}

void
scd2_absence_end(Absence *absence)
{
	Load *load = absence->load;
	MemoryContext scratch;
	MemoryContext caller;
	Row in_source;

	scd2_filter_report_unseen(load->filter);
	if (absence->scope.count == 0)
		return;

	scd2_row_init(&load->format, &in_source);
	scd2_sorter_sort(&absence->sorter);

	scratch = AllocSetContextCreate(load->context, "scd2 scope", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	while (scd2_sorter_get(&absence->sorter, &absence->row))
	{
		scd2_tick(load, "applying the scope");
		if (absence->row.kind == ROW_LIVE)
			scd2_row_copy(&load->format, &in_source, &absence->row);
		else if (in_source.kind != ROW_NONE &&
				 scd2_rows_compare(&load->format, &in_source, &absence->row,
								   absence->scope) == 0)
			suspect(load, &absence->row);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	scd2_sorter_end(&absence->sorter);
}
