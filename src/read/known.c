/*
 * known.c
 *	  The query behind scd2_as_known and scd2_asof_known.
 *
 * Both are SQL wrappers around
 *
 *		_scd2_known(history, at, known_at, include_deleted, key, time_zone, is_asof)
 *
 * The query is written in terms of those arguments, for inline.c.  It has two parts.  One
 * scans the history for the versions that have at most been closed since known_at, which
 * fates.c tells.  The other is _scd2_restored, which gives the rest.  For one entity that
 * gives them all.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"

#include "read/known.h"

/* The number of scd2_asof_known's arguments.  The second is "at". */
#define ASOF_KNOWN_ARGUMENTS 6

/* The arguments of _scd2_fates and _scd2_restored. */
typedef enum KnownArgument
{
	ARG_HISTORY,
	ARG_KNOWN_AT,
	ARG_TIME_ZONE,
	ARG_KEY
} KnownArgument;

typedef struct Restoring
{
	Undo undo;
	const Fates *fates;
	FunctionCallInfo fcinfo;
} Restoring;

/* Opens the trail, and reads known_at.  False if that is NULL. */
static bool
begin_call(FunctionCallInfo fcinfo, TrailReader **reader, TimestampTz *known_at)
{
	*reader = scd2_open_trail(get_fn_expr_argtype(fcinfo->flinfo, ARG_HISTORY),
							  scd2_text_argument(fcinfo, ARG_TIME_ZONE));
	if (PG_ARGISNULL(ARG_KNOWN_AT))
		return false;
	*known_at = scd2_trail_instant(*reader, PG_GETARG_DATUM(ARG_KNOWN_AT), MOMENT_AT);
	scd2_warn_if_purged((*reader)->history, *known_at);
	return true;
}

/* _scd2_fates(history, known_at, time_zone): what has become of the versions since. */
SCD2_FUNCTION(scd2_fates, 3, 0)
{
	TrailReader *reader;
	TimestampTz known_at;

	if (!begin_call(fcinfo, &reader, &known_at))
		PG_RETURN_NULL();
	PG_RETURN_POINTER(scd2_collect_fates(reader, known_at));
}

static bool
is_revised(Undo *undo, int64 version_id)
{
	return scd2_fate(((Restoring *) undo)->fates, version_id) == FATE_REVISED;
}

static void
return_version(Undo *undo, TupleTableSlot *row)
{
	scd2_return_row(((Restoring *) undo)->fcinfo, row->tts_values, row->tts_isnull);
}

/*
 * _scd2_restored(history, known_at, time_zone, key): the versions whose fate is
 * FATE_REVISED, as they were at known_at.  With a key, all of that entity's.
 */
SCD2_FUNCTION(scd2_restored, 4, ANY_COUNT)
{
	Restoring restoring = {{.restored = return_version}, .fcinfo = fcinfo};
	Undo *undo = &restoring.undo;
	TrailReader *reader;

	if (get_fn_expr_rettype(fcinfo->flinfo) !=
		get_fn_expr_argtype(fcinfo->flinfo, ARG_HISTORY))
		scd2_refuse_declaration(fcinfo);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (!begin_call(fcinfo, &reader, &undo->after))
		return (Datum) 0;
	undo->reader = reader;

	if (!PG_ARGISNULL(ARG_KEY))
	{
		scd2_pick_entity(reader, scd2_key_argument(fcinfo, ARG_KEY));
		undo->has_all = true;
	}
	else
	{
		restoring.fates = scd2_collect_fates(reader, undo->after);
		if (!scd2_has_revised(restoring.fates))
			return (Datum) 0;
		undo->wants = is_revised;
		undo->has_all = scd2_lacks_fates(restoring.fates);
	}
	scd2_undo(undo);
	return (Datum) 0;
}

/*
 * May this call of a wrapper be inlined?  Only "at" may differ from row to row, or the
 * planner would be free to read the trail again for each version.  And "key" must be a
 * constant, so that the plan for one entity has no scan of the history.
 */
bool
scd2_can_inline_known(const FuncExpr *call)
{
	ListCell *cell;

	foreach(cell, call->args)
	{
		bool is_at = list_length(call->args) == ASOF_KNOWN_ARGUMENTS &&
					 foreach_current_index(cell) == 1;
		Node *argument = lfirst(cell);

		if (exprType(argument) == JSONBOID ? !IsA(argument, Const)
										   : !is_at && contain_var_clause(argument))
			return false;
	}
	return true;
}

/*
 * The query that takes the place of a call of _scd2_known.  Takes AccessShareLock on the
 * history.  The caller's rights are checked when it is run.
 */
char *
scd2_known_query(const FuncExpr *call)
{
	History *history = scd2_describe_audited(exprType(linitial(call->args)));
	char *instant = psprintf("%s($1, $2, NULL, $6)", scd2_function_name("scd2_instant"));
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach(cell, scd2_all_column_names(history->relid))
		appendStringInfo(sql,
						 strcmp(lfirst(cell), UNTIL_COLUMN) == 0
							 ? "%s CASE WHEN NOT h._scd2_closed THEN h.%s END"
							 : "%s h.%s",
						 sql->len == 0 ? "SELECT" : ",", quote_identifier(lfirst(cell)));

	/* Neither branch has a WHERE clause, or the planner would not flatten the union. */
	appendStringInfo(
		sql,
		" FROM (SELECT *, CASE WHEN $5 IS NULL THEN %s((SELECT %s($1, $3, $6)), _version_id)"
		" END AS _scd2_closed FROM %s UNION ALL SELECT *, false FROM %s($1, $3, $6, $5)) h",
		scd2_function_name("_scd2_closed_since"), scd2_function_name("_scd2_fates"),
		history->sql, scd2_function_name("_scd2_restored"));
	appendStringInfo(
		sql,
		" WHERE (NOT $7 OR h._available_from OPERATOR(pg_catalog.<=) %s"
		" AND (h._available_until IS NULL OR h._available_until OPERATOR(pg_catalog.>) %s"
		" OR h._scd2_closed) AND ($4 OR NOT h._deleted)) AND h._scd2_closed IS NOT NULL%s",
		scd2_purge_noting_sql(history, instant), instant,
		scd2_purge_warning_sql(history, instant));
	return sql->data;
}
