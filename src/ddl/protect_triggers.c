/*
 * protect_triggers.c
 *	  Puts triggers on a protected or audited table's partitions and companions.
 *
 * A statement that names a partition fires no statement trigger of the parent.  The
 * server would copy a row trigger by itself, but that would cost every row of a load a
 * call, and miss TRUNCATE.  guard.c has what the trigger does.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ddl/ddl.h"

#define PROTECT_TRIGGER "scd2_protect"

/* Creates the trigger as the table's owner, who need not be its parent's. */
static void
create_guard(Oid relid)
{
	/* Before 16 a foreign table can have no TRUNCATE trigger. */
	bool has_truncate =
		PG_VERSION_NUM >= 160000 || get_rel_relkind(relid) != RELKIND_FOREIGN_TABLE;

	scd2_execute_as(scd2_owner_role(relid),
					"CREATE TRIGGER " PROTECT_TRIGGER
					" BEFORE INSERT OR UPDATE OR DELETE%s ON %s EXECUTE FUNCTION %s()",
					has_truncate ? " OR TRUNCATE" : "", scd2_relation_sql(relid),
					scd2_function_name(PROTECT_FUNCTION));
}

static void
drop_guard(const TriggerRow *guard)
{
	scd2_execute_as(scd2_owner_role(guard->table), "DROP TRIGGER %s ON %s",
					quote_identifier(guard->name), scd2_relation_sql(guard->table));
}

static void
set_guard(Oid relid, bool is_wanted)
{
	const TriggerRow *guard = scd2_find_trigger(relid, PROTECT_FUNCTION);

	if (is_wanted && guard == NULL)
		create_guard(relid);
	else if (!is_wanted && guard != NULL)
		drop_guard(guard);
}

/*
 * Makes sure that all tables below this one have the trigger, or that none has.  A table
 * that gets it is locked in ShareRowExclusiveLock mode, and one that loses it in
 * AccessExclusiveLock mode.  No other is locked.  It picks the roles itself.
 */
void
scd2_guard_partitions(Oid relid, bool is_wanted)
{
	ListCell *cell;

	foreach(cell, find_inheritance_children(relid, NoLock))
	{
		set_guard(lfirst_oid(cell), is_wanted);

		/* Its children are listed only now, when its lock keeps new ones out. */
		scd2_guard_partitions(lfirst_oid(cell), is_wanted);
	}
}

/*
 * As scd2_guard_partitions, for a companion and its link, if they exist.  The setting
 * says whether they are to have the trigger.  The run log never has, since its owner may
 * trim it.  A trail always has.
 */
void
scd2_guard_companion(const History *history, CompanionKind kind)
{
	Oid link = kind == COMPANION_RUNS || scd2_companions[kind].is_bare
				   ? InvalidOid
				   : scd2_find_link(history, kind);
	bool is_wanted = history->settings.protect || kind == COMPANION_TRAIL;

	if (!OidIsValid(link))
		return;
	set_guard(link, is_wanted);
	scd2_guard_partitions(link, is_wanted);
}

/* Brings the triggers of all partitions and companions in line with the setting. */
void
scd2_guard_all(const History *history)
{
	scd2_guard_partitions(history->relid, scd2_refuses_writes(&history->settings));
	foreach_companion(kind)
		scd2_guard_companion(history, kind);
}
