/*
 * spans.c
 *	  The query behind scd2_spans, which is a SQL wrapper around
 *
 *		_scd2_spans(history, fields)
 *
 * A window function finds the live versions that begin a span, and where each span ends.
 * Tombstones are left out beforehand, so that every deletion is a gap.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "read/windows.h"

typedef enum SpanArgument
{
	ARG_HISTORY,
	ARG_FIELDS,
	ARG_VERSION
} SpanArgument;

/*
 * The query that takes the place of a call of _scd2_spans.  Takes AccessShareLock on the
 * history.  The planner drops the second window if nothing reads "previous".
 */
char *
scd2_spans_query(const FuncExpr *call)
{
	History *history =
		scd2_describe_keyed(scd2_row_type_relation(exprType(linitial(call->args))));
	char *versions =
		psprintf("SELECT %s, h._available_from AS starts, %s($1, $2, %s) %s AS ends FROM %s h"
				 " WHERE %s IS NOT TRUE AND h._deleted IS NOT TRUE%s",
				 scd2_numbered_columns_sql(history, "h"),
				 scd2_function_name("_scd2_span_end"),
				 scd2_window_row_sql(history, "h", "$2"), scd2_window_sql(history),
				 scd2_local_versions_sql(history, "true"),
				 scd2_is_field_sql(history, "$2", ""),
				 scd2_is_adopted(history) ? " AND " LASTS("h") : "");

	return psprintf("SELECT s.starts, CASE WHEN pg_catalog.isfinite(s.ends) THEN s.ends END, %s, s.previous"
					" FROM (SELECT *, pg_catalog.lag(%s) OVER (PARTITION BY %s ORDER BY v.starts) AS previous"
					" FROM (%s) v WHERE v.ends OPERATOR(pg_catalog.>) '-infinity') s",
					scd2_numbered_row_sql(history, "s"),
					scd2_numbered_row_sql(history, "v"),
					scd2_numbered_key_sql(history, "v"), versions);
}

static Walk *
begin_walk(FunctionCallInfo fcinfo)
{
	History *history = scd2_describe_keyed(
		scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, ARG_HISTORY)));
	Walk *walk = palloc(sizeof(Walk));

	scd2_window_walk_init(walk, history,
						  scd2_fields_argument(history, fcinfo, ARG_FIELDS));
	return walk;
}

/* Does the walk's version carry on the span of Walk.kept, which lasts until "end"? */
static bool
continues_span(const Walk *walk, TimestampTz end)
{
	ListCell *cell;

	if (walk->version.from > end)
		return false;
	foreach(cell, walk->fields)
	{
		const Field *field = lfirst(cell);

		if (field->position != WALK_DELETED && scd2_walk_differs(walk, &walk->kept, field))
			return false;
	}
	return true;
}

/*
 * _scd2_span_end(history, fields, version), a window function over an entity's live
 * versions: the end of the span that this version begins, or infinity.  NULL if it begins
 * none.
 */
SCD2_FUNCTION(scd2_span_end, 3, 0)
{
	WindowCall *call = scd2_window_call(fcinfo, ARG_VERSION, begin_walk);
	int64 *next_start = WinGetPartitionLocalMemory(call->window, sizeof(int64));
	Walk *walk = call->walk;
	TupleTableSlot *version;
	TimestampTz end;
	int ahead = 1;

	if (call->position < *next_start ||
		(version = scd2_window_version(call, ARG_VERSION, 0)) == NULL)
		PG_RETURN_NULL();
	scd2_walk_read(walk, version);
	scd2_walk_keep(walk);
	end = walk->version.until;

	for (; (version = scd2_window_version(call, ARG_VERSION, ahead)) != NULL; ahead++)
	{
		scd2_walk_read(walk, version);
		if (!continues_span(walk, end))
			break;
		end = Max(end, walk->version.until);
	}
	*next_start = call->position + ahead;
	PG_RETURN_TIMESTAMPTZ(end);
}
