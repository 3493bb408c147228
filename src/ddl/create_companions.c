/*
 * create_companions.c
 *	  Creates, updates and drops companion tables.  catalog/companions.c describes them.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

/*
 * Turns an existing companion from a partition of its link into a detached companion,
 * so that it can become a remote table.  Does nothing if it is one.  The current role
 * must own both; both get AccessExclusiveLock.
 */
void
scd2_detach_companion(const History *history, CompanionKind kind)
{
	Oid companion = scd2_find_companion(history, kind);
	char *link = scd2_relation_sql(scd2_find_link(history, kind));

	if (scd2_is_detached_companion(companion))
		return;
	scd2_execute("ALTER TABLE %s DETACH PARTITION %s", link,
				 scd2_relation_sql(companion));
	scd2_execute("ALTER TABLE %s ADD CHECK (%s::regclass IS NOT NULL)", link,
				 quote_literal_cstr(scd2_relation_sql(companion)));
	scd2_align_companion(history, companion, false);
}

static Oid
create_table(const History *history, const char *label, const char *persistence,
			 const char *definition)
{
	Oid schema = get_rel_namespace(history->relid);
	char *name = ChooseRelationName(history->name, NULL, label, schema, false);
	char *sql = quote_qualified_identifier(get_namespace_name_or_temp(schema), name);
	Oid relid;

	scd2_execute("CREATE %sTABLE %s %s", persistence, sql, definition);
	scd2_execute("COMMENT ON TABLE %s IS 'Kept by scd2; dropped with its history.'", sql);
	relid = get_relname_relid(name, schema);
	scd2_align_companion(history, relid, true);
	return relid;
}

static Oid
create_companion(const History *history, CompanionKind kind)
{
	const CompanionSpec *spec = &scd2_companions[kind];
	SavedRole saved = scd2_enter_ddl_role(history);
	Oid link = scd2_find_link(history, kind);
	Oid companion;

	if (!OidIsValid(link))
		link =
			create_table(history,
						 spec->is_bare ? spec->label : psprintf("%s_link", spec->label),
						 "",
						 psprintf("(%s %s) PARTITION BY LIST"
								  " ((CASE WHEN %s IS NULL THEN %s::regclass END))",
								  spec->first_column, spec->columns, spec->first_column,
								  quote_literal_cstr(history->sql)));

	if (spec->is_bare)
	{
		scd2_leave_role(saved);
		return link;
	}

	/* An unlogged history gets unlogged companions, so that a crash empties both. */
	companion =
		create_table(history, spec->label,
					 get_rel_persistence(history->relid) == RELPERSISTENCE_UNLOGGED
						 ? "UNLOGGED "
						 : "",
					 psprintf("PARTITION OF %s DEFAULT", scd2_relation_sql(link)));

	if (spec->has_entities)
		scd2_sync_companion_columns(history, kind, companion);
	scd2_ensure_companion_key(history, kind, companion);
	scd2_guard_companion(history, kind);
	scd2_leave_role(saved);
	if (kind == COMPANION_TRAIL)
		scd2_trace_beginning(history);
	return companion;
}

/*
 * Returns a companion's OID, first creating it and its link as the DDL role if it is
 * missing.  If it may be missing, the caller must hold the writers' lock exclusively.
 */
Oid
scd2_ensure_companion(const History *history, CompanionKind kind)
{
	Oid companion = scd2_find_companion(history, kind);

	return OidIsValid(companion) ? companion : create_companion(history, kind);
}

/* Calls scd2_ensure_companion for each companion that the settings need. */
void
scd2_ensure_companions(const History *history)
{
	foreach_companion(kind)
	{
		if (scd2_needs_companion(history, kind))
			(void) scd2_ensure_companion(history, kind);
	}
}

static bool
is_current(const History *history, CompanionKind kind, Oid companion)
{
	return (!scd2_companions[kind].has_entities ||
			scd2_companion_columns_match(history, companion)) &&
		   scd2_companion_has_key(history, kind, companion);
}

/*
 * Can a load go ahead without scd2_maintain_companions and scd2_ensure_companions?  It
 * can if the needed companions exist with their columns and keys, and the settings are
 * stored.  Runs no DDL, so the shared writers' lock is enough.
 */
bool
scd2_companions_are_current(History *history)
{
	scd2_note_added_columns(history);
	foreach_companion(kind)
	{
		Oid companion = scd2_find_companion(history, kind);

		if (OidIsValid(companion) ? !is_current(history, kind, companion)
								  : scd2_needs_companion(history, kind))
			return false;
		if (kind == COMPANION_EVENTS && OidIsValid(companion) &&
			!scd2_added_ids_are_stored(history, companion))
			return false;
	}
	return scd2_settings_are_stored(history);
}

/*
 * Updates the existing companions after any DDL on the history, and stores the
 * settings.  Usually nothing has changed, and this costs a few lookups.  It picks the
 * roles itself.  The history's settings must be resolved, and the caller holds the
 * writers' lock exclusively.
 */
void
scd2_maintain_companions(History *history)
{
	SavedRole saved;

	scd2_gather_companions(history);
	scd2_note_added_columns(history);
	foreach_companion(kind)
	{
		Oid companion = scd2_find_companion(history, kind);

		if (!OidIsValid(companion))
			continue;
		if (scd2_companions[kind].has_entities)
			scd2_sync_companion_columns(history, kind, companion);
		scd2_ensure_companion_key(history, kind, companion);
		if (kind == COMPANION_EVENTS)
			scd2_store_added_ids(history, companion);
	}

	saved = scd2_enter_ddl_role(history);
	scd2_store_settings(history);
	scd2_leave_role(saved);
}

/*
 * Drops a companion and its link, if they exist.  The link is dropped as its owner, and
 * a detached companion as the current role.
 */
void
scd2_drop_companion(const History *history, CompanionKind kind)
{
	Oid link = scd2_find_link(history, kind);
	Oid companion;

	if (!OidIsValid(link))
		return;
	companion = scd2_find_companion(history, kind);
	scd2_execute_as(scd2_owner_role(link), "DROP TABLE %s", scd2_relation_sql(link));
	if (scd2_is_detached_companion(companion))
		scd2_execute("DROP TABLE %s", scd2_relation_sql(companion));
}
