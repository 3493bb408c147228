/*
 * version_ids.c
 *	  Reads and advances the sequence that gives out _version_id, and those of own columns.
 *
 * The functions need an SPI connection, and act as the history's owner.  They know only a
 * sequence that the column owns, and that rises.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/history.h"

/* Returns the sequence's name for SQL, or NULL if there is none. */
static char *
find_sequence(const History *history, const char *column)
{
	SavedRole saved = scd2_enter_role(history->owner);
	uint64 found =
		scd2_read_catalogs("SELECT seqrelid::regclass::text FROM pg_sequence WHERE seqincrement > 0"
						   " AND seqrelid = pg_get_serial_sequence(%s, %s)::regclass",
						   quote_literal_cstr(history->sql), quote_literal_cstr(column));

	scd2_leave_role(saved);
	return found > 0 ? linitial(scd2_result_texts()) : NULL;
}

/* Returns the last value that a sequence has given out; after a restart, its start
 * less 1. */
static int64
last_value(const History *history, const char *sequence)
{
	scd2_execute_as(history->owner, "SELECT last_value - (NOT is_called)::int FROM %s",
					sequence);
	return scd2_result_int64(0);
}

/* Returns the last value that the sequence has given out, or 0 if none. */
int64
scd2_last_version_id(const History *history)
{
	char *sequence = find_sequence(history, VERSION_ID_COLUMN);

	return sequence != NULL ? last_value(history, sequence) : 0;
}

/* Has the sequence yet to reach this id?  If so, and if "advance", it is set to that. */
static bool
is_behind(const History *history, int64 id, bool advance)
{
	char *sequence = find_sequence(history, VERSION_ID_COLUMN);
	bool result = sequence != NULL && last_value(history, sequence) < id;

	if (result && advance)
		scd2_execute_as(history->owner, "SELECT setval(%s, " INT64_FORMAT ")",
						quote_literal_cstr(sequence), id);
	return result;
}

/*
 * Advances the sequence to the value of an SQL query, unless that is null or already
 * reached.  "greatest" is the query's text after SELECT.  The caller must keep other
 * writers out, since the test and the setval are not atomic.
 */
void
scd2_reserve_version_ids(const History *history, const char *greatest)
{
	scd2_execute_as(history->owner, "SELECT (SELECT %s)::bigint", greatest);
	(void) is_behind(history, scd2_result_int64(PG_INT64_MIN), true);
}

/*
 * Returns the greatest id in one table, from the end of its index, or PG_INT64_MIN.  A
 * query would take a predicate lock there, on which serializable writers would conflict.
 */
static int64
greatest_in(Oid relid, Oid index_oid)
{
	AttrNumber attnum = get_attnum(relid, VERSION_ID_COLUMN);
	Relation table = table_open(relid, AccessShareLock);
	Relation index = index_open(index_oid, AccessShareLock);
	IndexScanDesc scan = index_beginscan(table, index, SnapshotSelf, NULL, 1, 0);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	bool descends = index->rd_indoption[0] & INDOPTION_DESC;
	int64 id = PG_INT64_MIN;
	ScanKeyData key;
	bool isnull;

	ScanKeyEntryInitialize(&key, SK_ISNULL | SK_SEARCHNOTNULL, 1, InvalidStrategy,
						   InvalidOid, InvalidOid, InvalidOid, (Datum) 0);
	index_rescan(scan, &key, 1, NULL, 0);
	if (index_getnext_slot(scan, descends ? ForwardScanDirection : BackwardScanDirection,
						   slot))
		id = DatumGetInt64(slot_getattr(slot, attnum, &isnull));
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	index_close(index, NoLock);
	table_close(table, NoLock);
	return id;
}

/*
 * Returns the greatest of an id and those in the history's tables that have an index
 * on it.
 */
static int64
greatest_stored(const History *history, int64 greatest)
{
	IndexSpec spec = {list_make1(VERSION_ID_COLUMN), false};
	ListCell *cell;

	foreach(cell, find_all_inheritors(history->relid, AccessShareLock, NULL))
	{
		Oid relid = lfirst_oid(cell);
		Oid index = scd2_find_index(relid, spec, false);
		int64 id = OidIsValid(index) && get_rel_relkind(relid) == RELKIND_RELATION
					   ? greatest_in(relid, index)
					   : PG_INT64_MIN;

		greatest = Max(greatest, id);
	}
	return greatest;
}

/*
 * Does the history hold an id that its sequence has yet to give out?  That is so on a
 * subscriber, since logical replication carries no sequences.  "traced" is the greatest
 * id that its trail has, which counts too.
 */
bool
scd2_version_ids_lag(const History *history, int64 traced)
{
	return is_behind(history, greatest_stored(history, traced), false);
}

/* Moves the sequence of a user's serial or identity column past the stored numbers. */
static void
catch_up_column(const History *history, const Column *column)
{
	Oid type = column->base_type;
	SavedRole saved;
	char *sequence;

	if (type != INT2OID && type != INT4OID && type != INT8OID)
		return;
	sequence = find_sequence(history, column->name);
	if (sequence == NULL)
		return;
	saved = scd2_enter_role(history->owner);
	scd2_read_catalogs("SELECT setval(seqrelid, n) FROM pg_sequence, (SELECT max(%s)::bigint FROM %s) stored (n)"
					   " WHERE seqrelid = %s::regclass AND n > " INT64_FORMAT
					   " AND n <= seqmax",
					   quote_identifier(column->name), history->sql,
					   quote_literal_cstr(sequence), last_value(history, sequence));
	scd2_leave_role(saved);
}

/*
 * Advances the sequence if scd2_version_ids_lag, and then those of the own columns, which
 * lag for the same reason.  The caller keeps other writers out.  True if it lagged.
 */
bool
scd2_catch_up_version_ids(const History *history, int64 traced)
{
	ListCell *cell;

	if (!is_behind(history, greatest_stored(history, traced), true))
		return false;
	foreach(cell, history->own)
		catch_up_column(history, lfirst(cell));
	return true;
}
