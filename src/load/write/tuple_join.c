/*
 * tuple_join.c
 *	  Joins a queue of writes to the stored tuples that they replace.
 *
 * A TID finds a tuple, but prunes no partition: each row would be looked for in all of
 * them.  So on a partitioned history the condition has the version's key and start
 * too.  If those do not tell the partition, the planner may scan the history once
 * instead.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "load/write/write.h"

/* A trigger's statement names up to so many rows, so that it locks only their partitions. */
#define MAX_NAMED_ROWS 4

/* A rewrite may move a version's start, and its row has only the new one. */
static void
append_start(StringInfo sql, WriteKind kind, const char *start)
{
	if (!REWRITES(kind))
		appendStringInfo(sql, " AND h._available_from OPERATOR(pg_catalog.=) %s", start);
}

static void
append_constants(StringInfo sql, const LoadTarget *target, WriteKind kind, Spool *queue)
{
	const History *history = target->history;
	Row row;

	scd2_row_init(&target->format, &row);
	appendStringInfoString(sql, " AND (false");
	while (scd2_spool_get(queue, &row))
	{
		StringInfo version = makeStringInfo();

		foreach_column(c, history->key)
			scd2_append_equality(version, history->columns[c].base_type,
								 psprintf("h.%s",
										  quote_identifier(history->columns[c].name)),
								 scd2_constant_sql(&history->columns[c], row.values[c]));
		append_start(version, kind, scd2_instant_sql(row.at));
		appendStringInfo(sql, " OR %s", version->data);
	}
	appendStringInfoChar(sql, ')');
	scd2_spool_rewind(queue);
}

/*
 * How a statement is to join this queue, as "r", to its table "h".  No row may have
 * been read.
 */
TupleJoin
scd2_tuple_join(const LoadTarget *target, const LoadSpec *spec, WriteKind kind,
				Spool *queue)
{
	const Storage *storage = target->storage;
	StringInfo sql;

	if (kind >= WRITE_DELETE_EVENT || INSERTS(kind) || !storage->is_partitioned)
		return (TupleJoin){SAME_TUPLE, target->plans};

	sql = makeStringInfo();
	appendStringInfo(sql, SAME_TUPLE " AND %s",
					 scd2_same_key_sql(target->history, "h", "r"));
	append_start(sql, kind, "coalesce(r._scd2_at, '-infinity')");
	if (spec->kind == LOAD_TRIGGER && scd2_spool_count(queue) <= MAX_NAMED_ROWS)
	{
		append_constants(sql, target, kind, queue);
		return (TupleJoin){sql->data};
	}

	/* Rewrites must keep their order, which only a nested loop does. */
	return (TupleJoin){sql->data, target->plans,
					   .may_scan = !storage->is_found_by_start && !REWRITES(kind)};
}
