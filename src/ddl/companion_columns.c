/*
 * companion_columns.c
 *	  Maintains the companion's copies of the history's columns, in those that
 *	  have entities.
 *
 * Users alter the history with plain DDL, and the copies are updated at the next write.
 * To tell a renamed column from a new one, each copy has a comment, its "origin", with
 * the attribute number of the history's column.  A restore may renumber columns, so the
 * comment also has the two tables' OIDs, which a restore changes.
 *
 * The copies have base types without typmods, since they store nulls where a domain
 * might forbid them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ddl/ddl.h"

/*
 * Fills a column's nulls in the remembered events from the uncorrected version at each
 * event.  Call it when the column stops being tracked, or its copy is new: events leave
 * out tracked values, but must hold all others.  Runs as the companion's owner.
 */
void
scd2_refill_events(const History *history, Oid events, const Column *column)
{
	const char *name = quote_identifier(column->name);
	SavedRole saved = scd2_enter_owner(events);
	char *versions;

	CommandCounterIncrement();
	scd2_push_snapshot();
	versions = scd2_uncorrected_sql(history, false);
	PopActiveSnapshot();
	scd2_execute("UPDATE %s e SET %s = h.%s FROM %s h WHERE %s AND e._scd2_kind = 'r'"
				 " AND e._scd2_at >= h._available_from"
				 " AND e._scd2_at < coalesce(h._available_until, 'infinity')"
				 " AND num_nulls(e.%s) > num_nulls(h.%s)",
				 scd2_relation_sql(events), name, name, versions,
				 scd2_same_key_sql(history, "e", "h"), name, name);
	scd2_leave_role(saved);
}

/*
 * The quoted name of the table on which a companion's columns are altered: usually its
 * link.
 */
char *
scd2_table_to_alter(Oid companion)
{
	return scd2_relation_sql(scd2_is_detached_companion(companion)
								 ? companion
								 : get_partition_parent(companion, false));
}

/* Describes a companion with only its copies of the history's columns. */
static History *
describe_copies(Oid companion)
{
	History *copies = scd2_describe_table(companion);
	int count = 0;

	for (int c = 0; c < copies->ncolumns; c++)
	{
		if (strncmp(copies->columns[c].name, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) !=
			0)
			copies->columns[count++] = copies->columns[c];
	}
	copies->ncolumns = count;
	return copies;
}

/* The history, with the columns of which this companion is to have copies. */
static const History *
originals_of(const History *history, Oid companion)
{
	return scd2_is_trail(companion) ? scd2_traced_columns(history) : history;
}

/* Returns the comment that the copy of the history's column "attnum" should have. */
static char *
origin_for(const History *history, Oid companion, long attnum)
{
	return psprintf("%ld/%u/%u", attnum, history->relid, companion);
}

/* Returns the comment that a copy has, or NULL. */
static char *
origin_of(Oid companion, const char *name)
{
	return GetComment(companion, RelationRelationId, get_attnum(companion, name));
}

/*
 * Has the companion been made by a restore, and not been brought up to date since?  Its
 * comments then name the tables of the dump.  Takes AccessShareLock on it.
 */
bool
scd2_was_restored(const History *history, Oid companion)
{
	History *copies = describe_copies(companion);
	char *origin =
		copies->ncolumns > 0 ? origin_of(companion, copies->columns[0].name) : NULL;

	return origin == NULL ||
		   strcmp(origin, origin_for(history, companion, strtol(origin, NULL, 10))) != 0;
}

/*
 * Returns the present name of the history's column that the copy "name" stands for, or
 * NULL if it has been dropped.  "names" are the history's column names.
 */
static char *
present_name(const History *history, List *names, const History *copies, char *name)
{
	char *origin = origin_of(copies->relid, name);
	long attnum = origin ? strtol(origin, NULL, 10) : 0;
	char *numbered = attnum > 0 && attnum <= MaxHeapAttributeNumber
						 ? get_attname(history->relid, (AttrNumber) attnum, true)
						 : NULL;

	if (numbered != NULL && !scd2_has_name(numbered, names))
		numbered = NULL;
	if (scd2_same_text(origin, origin_for(history, copies->relid, attnum)))
		return numbered;

	/*
	 * The comment is missing or predates a restore, so match by name.  Trust the number
	 * only if the old name is gone and the column of that number has no copy yet.
	 */
	if (scd2_has_name(name, names))
		return name;
	return numbered != NULL && !scd2_has_name(numbered, scd2_column_names(copies))
			   ? numbered
			   : NULL;
}

/*
 * Sets "copies" to the names of the companion's copies, and returns for each the present
 * name of its column in the history, or NULL if that has been dropped.
 */
List *
scd2_present_names(const History *history, Oid companion, List **copies)
{
	History *described = describe_copies(companion);
	List *names = scd2_column_names(originals_of(history, companion));
	List *present = NIL;
	ListCell *cell;

	*copies = scd2_column_names(described);
	foreach(cell, *copies)
		present = lappend(present, present_name(history, names, described, lfirst(cell)));
	return present;
}

static void
rename_or_drop(const History *history, CompanionKind kind, Oid companion,
			   const char *link)
{
	List *copies;
	List *present = scd2_present_names(history, companion, &copies);
	List *from = NIL;
	List *to = NIL;
	ListCell *copy;
	ListCell *name;

	scd2_rename_known_nulls(companion, copies, present);
	if (kind == COMPANION_REJECTS)
		scd2_rename_in_rejects(companion, copies, present);
	else if (kind == COMPANION_CORRECTIONS)
		scd2_rename_in_corrections(companion, copies, present);
	forboth(copy, copies, name, present)
	{
		if (lfirst(name) == NULL)
			scd2_execute("ALTER TABLE %s DROP %s", link, quote_identifier(lfirst(copy)));
		else
		{
			from = lappend(from, lfirst(copy));
			to = lappend(to, lfirst(name));
		}
	}
	scd2_rename_columns(link, from, to);
}

/*
 * Changes a copy's type by way of text, the only cast between any two types.  Returns
 * false, and changes nothing, if some value does not convert.
 */
static bool
retype(const History *history, Oid from, const Column *column, const char *link)
{
	const char *name = quote_identifier(column->name);
	char *type = scd2_type_sql(column->type, -1);

	/*
	 * Convert times in the zone that a load would use.  The caller's scd2_leave_role
	 * restores the parameter.
	 */
	pg_tz *zone =
		from == DATEOID || column->type == DATEOID || history->source_zone == NULL
			? history->zone
			: history->source_zone;

	scd2_set_local("timezone", pg_get_timezone_name(zone));
	return scd2_catch_statement(
			   psprintf("ALTER TABLE %s ALTER %s TYPE %s%s USING %s::text::%s", link,
						name, type, scd2_collation_sql(column->collation), name, type)) ==
		   NULL;
}

/*
 * Drops a copy whose values do not convert to the new type, with a warning.  A trail
 * must lose none.
 */
static void
drop_unconvertible(const History *history, CompanionKind kind, Oid companion,
				   const Column *column, const char *link)
{
	const char *name = quote_identifier(column->name);

	if (!scd2_companions[kind].is_list)
		ereport(kind == COMPANION_TRAIL ? ERROR : WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("values of column \"%s\" among the %s of history \"%s\" do not convert to its new type",
					   column->name, scd2_companions[kind].contents, history->name),
				kind == COMPANION_TRAIL ? errhint(UNCONVERTED_TRAIL_HINT)
				: kind == COMPANION_EVENTS
					? errdetail("Each takes the value of its version instead.")
				: kind == COMPANION_CORRECTIONS
					? errdetail(CORRECTIONS_DROPPED)
					: errdetail("Those rejects stay listed, but cannot be replayed."));
	if (kind == COMPANION_REJECTS)
		scd2_execute("UPDATE %s SET _scd2_kind = 'x' WHERE num_nulls(%s) = 0", link,
					 name);
	else if (kind == COMPANION_CORRECTIONS)
		(void) scd2_drop_corrections(companion, column->name);
	scd2_execute("ALTER TABLE %s DROP %s", link, name);
}

/*
 * Raises an error if this is a key column, whose copy would be null in existing rows.  Of
 * a trail's rows only the removed versions need a key.
 */
static void
refuse_losing_key(const History *history, CompanionKind kind, const Column *column,
				  const char *link)
{
	if (column->use == COLUMN_KEY &&
		scd2_has_rows(kind != COMPANION_TRAIL
						  ? link
						  : psprintf("%s WHERE _scd2_kind = '%c'", link, TRACE_REMOVED)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot follow the change to key column \"%s\" of history \"%s\"",
					   column->name, history->name),
				errhint("Make the same change with ALTER TABLE %s.", link),
				scd2_errcolumn(history, column->name));
}

/*
 * Do the companion's copies have the names, base types and collations of the history's
 * columns, and does it have its indexes?  Changes nothing.  Takes and keeps
 * AccessShareLock on the companion.
 */
bool
scd2_companion_columns_match(const History *history, Oid companion)
{
	History *copies = describe_copies(companion);
	List *names;

	history = originals_of(history, companion);
	names = scd2_column_names(history);
	for (int m = 0; m < copies->ncolumns; m++)
	{
		const Column *column = &copies->columns[m];
		char *name = present_name(history, names, copies, column->name);
		int c = scd2_exact_name(column->name, names);

		if (!scd2_same_text(name, column->name) ||
			column->type != history->columns[c].base_type ||
			column->collation != history->columns[c].collation)
			return false;
	}
	return copies->ncolumns == history->ncolumns &&
		   (scd2_holds_corrections(companion) || scd2_is_trail(companion) ||
			((history->added.count == 0 || scd2_has_known_nulls(companion)) &&
			 scd2_has_carried(companion) == history->is_partial)) &&
		   OidIsValid(scd2_find_entity_index(history, companion)) &&
		   (!scd2_is_trail(companion) ||
			OidIsValid(scd2_find_index(companion, (IndexSpec){scd2_trail_version_index()},
									   false)));
}

/*
 * Renames, drops, converts and adds the companion's copies until they match the
 * history's columns, and creates its index if that is missing.  Runs as the companion's
 * owner.  The history's settings must be resolved, and the caller holds the writers'
 * lock exclusively.
 */
void
scd2_sync_companion_columns(const History *history, CompanionKind kind, Oid companion)
{
	char *link = scd2_table_to_alter(companion);
	SavedRole saved = scd2_enter_owner(companion);
	bool holds_events = kind != COMPANION_CORRECTIONS && kind != COMPANION_TRAIL;
	List *added = NIL;
	History *copies;
	List *present;
	ListCell *cell;

	history = originals_of(history, companion);
	rename_or_drop(history, kind, companion, link);

	copies = describe_copies(companion);
	present = scd2_column_names(copies);
	for (int c = 0; c < history->ncolumns; c++)
	{
		Column column = history->columns[c];
		int m = scd2_exact_name(column.name, present);
		char *origin =
			origin_for(history, companion, get_attnum(history->relid, column.name));

		column.type = column.base_type;
		column.typmod = -1;
		if (m == NAME_UNKNOWN ||
			((copies->columns[m].type != column.type ||
			  copies->columns[m].collation != column.collation) &&
			 !retype(history, copies->columns[m].type, &column, link)))
		{
			refuse_losing_key(history, kind, &column, link);
			if (m != NAME_UNKNOWN)
				drop_unconvertible(history, kind, companion, &column, link);
			scd2_execute("ALTER TABLE %s ADD %s", link, scd2_column_definition(&column));
			if (column.use != COLUMN_KEY && column.use != COLUMN_TRACKED)
				added = lappend(added, &history->columns[c]);
		}

		if (!scd2_same_text(origin_of(companion, column.name), origin))
			scd2_execute("COMMENT ON COLUMN %s.%s IS '%s'", scd2_relation_sql(companion),
						 quote_identifier(column.name), origin);
	}

	if (kind == COMPANION_EVENTS && added != NIL && scd2_has_rows(link))
	{
		foreach(cell, added)
			scd2_refill_events(history, companion, lfirst(cell));
	}

	if (holds_events)
		scd2_sync_partial_rows(history, kind, companion, link);
	scd2_ensure_entity_index(history, companion);
	if (kind == COMPANION_TRAIL)
		scd2_ensure_index(companion, scd2_trail_version_index(), false);
	if (holds_events)
		scd2_ensure_known_nulls(history, kind, companion, link, present == NIL);
	scd2_leave_role(saved);
}
