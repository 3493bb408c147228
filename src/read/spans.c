/*
 * spans.c
 *	  The query behind scd2_spans, which is a SQL wrapper around
 *
 *		_scd2_spans(history, fields)
 *
 * A walker holds each live version that begins a span, and finds where that span ends.
 * Tombstones are left out beforehand, so that every deletion is a gap.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"

#include "read/walkers.h"

typedef struct Span
{
	Walk walk;		 /* Walk.kept has the span's fields */
	TimestampTz end; /* so far; DT_NOEND if it is open */
} Span;

static Walk *
begin_spans(FunctionCallInfo fcinfo)
{
	History *history = scd2_describe_keyed(
		scd2_row_type_relation(get_fn_expr_argtype(fcinfo->flinfo, 0)));
	Span *span = palloc(sizeof(Span));

	scd2_walker_init(&span->walk, history, scd2_fields_argument(history, fcinfo, 1));
	return &span->walk;
}

static bool
begin_span(Walk *walk, TupleTableSlot *version, bool is_first)
{
	scd2_walk_keep(walk);
	((Span *) walk)->end = scd2_walk_extent(version).until;
	return true;
}

/* A version that overlaps the span, as another tool's may, can continue it too. */
static bool
continue_span(Walk *walk, TupleTableSlot *version)
{
	Span *span = (Span *) walk;
	Extent extent = scd2_walk_extent(version);
	ListCell *cell;

	if (extent.from > span->end)
		return false;
	foreach(cell, walk->fields)
	{
		const Field *field = lfirst(cell);

		if (field->position != WALK_DELETED && scd2_walk_differs(walk, &walk->kept, field))
			return false;
	}
	span->end = Max(span->end, extent.until);
	return true;
}

static bool
end_span(Walk *walk, TimestampTz next, Datum *end)
{
	*end = TimestampTzGetDatum(((Span *) walk)->end);
	return true;
}

/* There are between one for each entity and one for each version. */
static double
estimate_spans(double versions, double entities)
{
	return sqrt(versions * entities);
}

const Walker scd2_span_walker =
	{"_scd2_span_end",			2, begin_spans, begin_span, continue_span, end_span,
	 .estimate = estimate_spans};

/*
 * The query that takes the place of a call of _scd2_spans.  Takes AccessShareLock on the
 * history.  The planner drops the outer window if nothing reads "previous".
 */
char *
scd2_spans_query(const FuncExpr *call)
{
	History *history =
		scd2_describe_keyed(scd2_row_type_relation(exprType(linitial(call->args))));
	char *spans =
		psprintf("SELECT %s, h._available_from AS starts, %s AS ends FROM %s h",
				 scd2_numbered_columns_sql(history, "h"),
				 scd2_walker_sql(&scd2_span_walker, history, NULL),
				 scd2_local_versions_sql(history,
										 scd2_is_adopted(history)
											 ? "h._deleted IS NOT TRUE AND " LASTS("h")
											 : "NOT h._deleted"));

	/* The test of "ends" is always true, but keeps the walker in the plan. */
	return psprintf("SELECT s.starts, CASE WHEN pg_catalog.isfinite(s.ends) THEN s.ends END, %s, s.previous"
					" FROM (SELECT *, pg_catalog.lag(%s) OVER (PARTITION BY %s ORDER BY v.starts) AS previous"
					" FROM (%s) v WHERE v.ends IS NOT NULL) s",
					scd2_numbered_row_sql(history, "s"),
					scd2_numbered_row_sql(history, "v"),
					scd2_numbered_key_sql(history, "v"), spans);
}
