/*
 * locator.c
 *	  Finds out with one query which partition has each entity's open version.
 *
 * Where the key does not tell that, as in a history that is partitioned by time, a probe
 * tries one partition after another.  For many entities a join is cheaper.
 */
#include "postgres.h"

#include "access/xact.h"

#include "load/past/past.h"

/* The query is run if probes might need so many tries, each in more than so many tables. */
#define MIN_TRIES 20000
#define MIN_TABLES 2

struct Locator
{
	Spool keys;
	Cursor *cursor;
	TupleTableSlot *next; /* an entity's number and a table; NULL at the end */
	bool is_sure;		  /* the snapshot shows every open version */
};

static void
open_query(Locator *locator, const History *history)
{
	SavedRole saved = scd2_enter_role(history->owner);

	/* Compiling the scan of each partition would take longer than running it. */
	scd2_set_local("jit", "off");
	scd2_spool_register(&locator->keys, "scd2_keys");
	locator->cursor = scd2_cursor_open_scan(
		psprintf("SELECT e._scd2_entity, h.tableoid FROM scd2_keys e JOIN %s h ON %s"
				 " WHERE h._available_until IS NULL ORDER BY 1",
				 history->sql, scd2_same_key_sql(history, "h", "e")));
	scd2_leave_role(saved);
	locator->next = scd2_cursor_next(locator->cursor);
}

/*
 * Locates the entities of a sorted batch under the active snapshot, and leaves the batch
 * at its start.  NULL if that is not worth a query.  The history must be indexed and not
 * empty.
 */
Locator *
scd2_locator_begin(const LoadTarget *target, Batch *batch)
{
	Locator *locator;
	Entity entity;
	int64 tables = 0;
	Row *key;

	if (list_length(target->storage->heaps) <= SIZED(MIN_TABLES) || target->is_shared)
		return NULL;
	locator = palloc0(sizeof(Locator));
	locator->is_sure = !IsolationUsesXactSnapshot();
	scd2_spool_init(&locator->keys, &target->format);
	while ((key = scd2_batch_next_entity(batch, &entity)) != NULL)
	{
		if (tables == 0 && (tables = list_length(scd2_tables_to_probe(target, key))) <=
							   SIZED(MIN_TABLES))
			break;
		key->entity = entity.number;
		scd2_spool_put(&locator->keys, key);
		scd2_batch_skip_entity(batch);
	}
	scd2_batch_rewind(batch);

	if (scd2_spool_count(&locator->keys) * tables < SIZED(MIN_TRIES))
	{
		scd2_spool_end(&locator->keys);
		return NULL;
	}
	open_query(locator, target->history);
	return locator;
}

/* Where an entity's open version is.  The numbers must rise from call to call. */
Location
scd2_locate(Locator *locator, int64 entity)
{
	for (; locator->next != NULL; locator->next = scd2_cursor_next(locator->cursor))
	{
		const Datum *values = locator->next->tts_values;

		slot_getallattrs(locator->next);
		if (DatumGetInt64(values[0]) == entity)
			return (Location){DatumGetObjectId(values[1])};
		if (DatumGetInt64(values[0]) > entity)
			break;
	}
	return (Location){.is_nowhere = locator->is_sure};
}

/* Closes the query. */
void
scd2_locator_end(Locator *locator)
{
	scd2_cursor_close(locator->cursor);
	scd2_spool_end(&locator->keys);
}
