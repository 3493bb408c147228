/*
 * mirror.c
 *	  Keeps the columns of the events and rejects tables in step with the history.
 *
 * Users alter the history with plain DDL, which nothing intercepts.  The mirror
 * catches up at the next write, by comparing the two lists of columns.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/histories.h"

/*
 * A remembered event leaves out what its version tells: the tracked values.
 * When a column stops being tracked, or is new to the mirror, they are put in.
 */
void
scd2_refill_events(const History *history, Oid events, const Column *column)
{
	const char *name = quote_identifier(column->name);
	RoleScope scope = scd2_enter_role(history->owner);

	scd2_execute("UPDATE %s e SET %s = h.%s FROM %s h WHERE %s AND e._scd2_kind = 'r'"
				 " AND e._scd2_at >= h._available_from"
				 " AND e._scd2_at < coalesce(h._available_until, 'infinity')"
				 " AND num_nulls(e.%s) > num_nulls(h.%s)",
				 scd2_relation_sql(events), name, name, history->sql,
				 scd2_same_key_sql(history, "e", "h"), name, name);
	scd2_leave_role(scope);
}

/* The companion's columns that stand for the history's. */
static History *
describe_mirror(Oid companion)
{
	History *mirror = scd2_describe_table(companion);
	int count = 0;

	for (int c = 0; c < mirror->ncolumns; c++)
	{
		if (strncmp(mirror->columns[c].name, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) !=
			0)
			mirror->columns[count++] = mirror->columns[c];
	}
	mirror->ncolumns = count;
	return mirror;
}

/*
 * Both lists are in the order of creation.  Where each has a column that the
 * other lacks, in the same place and of the same type, it was renamed.
 */
static void
rename_or_drop(const History *history, const History *mirror, const char *link)
{
	List *wanted = scd2_column_names(history);
	List *present = scd2_column_names(mirror);
	int next = 0;

	for (int m = 0; m < mirror->ncolumns; m++)
	{
		const Column *column = &mirror->columns[m];
		int position = scd2_exact_name(column->name, wanted);

		if (position != NAME_UNKNOWN)
			next = position + 1;
		else if (next < history->ncolumns &&
				 history->columns[next].type == column->type &&
				 scd2_exact_name(history->columns[next].name, present) == NAME_UNKNOWN)
			scd2_execute("ALTER TABLE %s RENAME %s TO %s", link,
						 quote_identifier(column->name),
						 quote_identifier(history->columns[next++].name));
		else
			scd2_execute("ALTER TABLE %s DROP %s", link, quote_identifier(column->name));
	}
}

/* Values go through text, the one route that exists between any two types. */
static void
retype(const Column *column, const char *link)
{
	const char *name = quote_identifier(column->name);
	char *type = scd2_type_sql(column->type, column->typmod);

	scd2_execute("ALTER TABLE %s ALTER %s TYPE %s%s USING %s::text::%s", link, name, type,
				 scd2_collation_sql(column->collation), name, type);
}

void
scd2_sync_mirror(const History *history, CompanionKind kind, Oid companion)
{
	char *link = scd2_relation_sql(get_partition_parent(companion, false));
	RoleScope scope = scd2_enter_owner(companion);
	List *added = NIL;
	History *mirror;
	List *present;
	ListCell *cell;

	rename_or_drop(history, describe_mirror(companion), link);

	mirror = describe_mirror(companion);
	present = scd2_column_names(mirror);
	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];
		int m = scd2_exact_name(column->name, present);

		if (m == NAME_UNKNOWN)
		{
			if (column->role == COLUMN_KEY && scd2_has_rows(link))
				ereport(
					ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot tell which column of \"%s\" became key column \"%s\"",
						   mirror->name, column->name),
					errhint("Rename it as in the history, with ALTER TABLE %s.", link));
			scd2_execute("ALTER TABLE %s ADD %s", link, scd2_column_definition(column));
			if (kind == COMPANION_EVENTS && column->role != COLUMN_KEY &&
				column->role != COLUMN_TRACKED)
				added = lappend(added, column);
		}
		else if (mirror->columns[m].type != column->type ||
				 mirror->columns[m].typmod != column->typmod ||
				 mirror->columns[m].collation != column->collation)
			retype(column, link);
	}

	if (added != NIL && scd2_has_rows(link))
	{
		foreach(cell, added)
			scd2_refill_events(history, companion, lfirst(cell));
	}
	scd2_leave_role(scope);
}
