/*
 * scopes.c
 *	  Finds a scope's columns, and tells the values that have come up there before.
 */
#include "postgres.h"

#include "load/scan/scan.h"

/* A scope has few values as a rule, so remembering some is nearly as good as all. */
#define RECENT_VALUES 4096

struct RecentScopes
{
	Hasher hasher;
	Fingerprint values[RECENT_VALUES];
};

/* The columns that a load's scope names.  One that cannot serve is an error. */
ColumnSet
scd2_scope_columns(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	ColumnSet scope = {0};
	ListCell *cell;

	foreach(cell, spec->scope)
	{
		int c = scd2_require_column(lfirst(cell), scd2_column_names(history), "scope",
									history->name);

		if (!scd2_provides(target, c))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("source \"%s\" lacks column \"%s\", which is named in scope",
						   target->source->name, history->columns[c].name),
					errhint("Add the column to the source, or leave it out of scope."),
					scd2_errcolumn(history, history->columns[c].name));
		scd2_require_sortable(history, c, "scope");
		scd2_add_member(&scope, c);
	}
	return scope;
}

/* Starts to remember the values of these columns. */
RecentScopes *
scd2_recent_scopes(const RowFormat *format, ColumnSet scope)
{
	RecentScopes *recent = palloc0(sizeof(RecentScopes));

	scd2_hasher_init(&recent->hasher, format, scope, false);
	return recent;
}

/* Remembers a row's scope.  False only if it has been given that one before. */
bool
scd2_is_new_scope(RecentScopes *recent, const Row *row)
{
	Fingerprint fingerprint = scd2_fingerprint(&recent->hasher, row);
	Fingerprint *known = &recent->values[fingerprint.low % RECENT_VALUES];
	bool is_new = known->low != fingerprint.low || known->high != fingerprint.high;

	*known = fingerprint;
	return is_new;
}
