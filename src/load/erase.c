/*
 * erase.c
 *	  scd2_erase: removes every trace of one entity.
 *
 * No version is left to decide, so the batch stays empty.  The run is logged
 * without the key.
 */
#include "postgres.h"

#include "load/load.h"

static uint64
delete_entity(const History *history, Oid table)
{
	return scd2_execute_lookup(NULL,
							   psprintf("DELETE FROM %s h USING scd2_rows r WHERE %s",
										scd2_relation_sql(table),
										scd2_same_key_sql(history, "h", "r")));
}

void
scd2_feed_erase(Load *load)
{
	Tuplestorestate *rows;
	Row key;

	if (load->key == NULL)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("no key to erase"));
	scd2_row_init(&load->format, &key);
	scd2_read_key(load->history, load->key, key.values, key.nulls);
	rows = tuplestore_begin_heap(false, false, 64);
	scd2_row_spool(&load->format, &key, rows);
	scd2_register_rows("scd2_rows", rows, load->format.desc, load->context);

	load->removed = (int64) delete_entity(load->history, load->history->relid);
	for (CompanionKind kind = COMPANION_EVENTS; kind <= COMPANION_REJECTS; kind++)
	{
		Oid companion = scd2_find_companion(load->history, kind);
		SavedRole saved;

		if (!OidIsValid(companion))
			continue;
		saved = scd2_enter_owner(companion);
		(void) delete_entity(load->history, companion);
		scd2_leave_role(saved);
	}
	tuplestore_end(rows);
}

SCD2_FUNCTION(scd2_erase, 2, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	int64 removed;
	Load *load;

	scd2_require_argument(fcinfo, 1, "key");
	load = scd2_begin_load("erase", relid, InvalidOid, false);
	load->key = PG_GETARG_JSONB_P(1);
	scd2_feed_load(load, InvalidOid);
	scd2_decide_load(load);

	removed = load->removed;
	load->run.notices = list_make1(psprintf("%lld removed", (long long) removed));
	scd2_end_load(load);
	scd2_disconnect();
	PG_RETURN_INT64(removed);
}
