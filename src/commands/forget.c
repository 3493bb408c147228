/*
 * forget.c
 *	  scd2_erase, scd2_redact and scd2_suppress.
 *
 * Each holds the writers' lock exclusively, and logs a run without keys or values.
 * load/run/forget.c and load/run/entries.c do their work.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "commands/commands.h"
#include "ledger/ledger.h"

#define REMOTE_HINT                                                                      \
	"Use scd2_erase, and keep the entity or its values out of the source in a view."

static LoadCall *
begin_call(LoadKind kind, FunctionCallInfo fcinfo)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Jsonb *keys = scd2_keys_argument(fcinfo, 1);
	LoadCall *call = scd2_begin_call(kind, relid, InvalidOid, false);

	if (kind != LOAD_ERASE)
		scd2_refuse_remote(relid, kind == LOAD_REDACT ? "redact" : "suppress",
						   REMOTE_HINT);
	call->spec.key = scd2_json_to_text(keys);
	return call;
}

/*
 * Warns of each table that was imported and has been kept.  The dbt package marks one
 * with a constraint of this name, whose expression names the history.
 */
static void
warn_of_copies(const History *history)
{
	List *copies = scd2_read_oids(
		psprintf("SELECT DISTINCT c.conrelid FROM pg_depend d JOIN pg_constraint c ON c.oid = d.objid"
				 " WHERE d.classid = 'pg_constraint'::regclass AND d.refclassid = 'pg_class'::regclass"
				 " AND d.refobjid = %u AND c.conname = 'scd2_copy_of' ORDER BY 1",
				 history->relid));
	ListCell *cell;

	foreach(cell, copies)
		ereport(WARNING,
				errmsg("table \"%s\" still has the rows that history \"%s\" was imported from",
					   get_rel_name(lfirst_oid(cell)), history->name),
				errdetail("Erasures and redactions do not reach it."),
				errhint("Drop it, or remove the values there too."));
}

/* Logs the run with this notice, and disconnects. */
static void
end_call(LoadCall *call, const LoadResult *result, char *notice)
{
	if (call->spec.columns != NIL)
		notice = psprintf("%s in %s", notice, scd2_name_list(call->spec.columns));
	call->run.notices = list_make1(notice);

	/*
	 * Clear earlier runs' watermarks, which may be the values to forget.  This run
	 * logs the one that still holds.
	 */
	if (call->spec.kind == LOAD_ERASE || call->spec.kind == LOAD_REDACT)
	{
		(void) scd2_forget_watermark(call->history);
		warn_of_copies(call->history);
	}
	scd2_end_call(call, result);
	scd2_disconnect();
}

/* scd2_erase(history, key): removes every trace of some entities. */
SCD2_FUNCTION(scd2_erase, 2, 0)
{
	LoadCall *call = begin_call(LOAD_ERASE, fcinfo);
	LoadResult result;

	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	result.watermark = scd2_watermark_after_erasure(call->target, &call->spec);
	end_call(call, &result,
			 psprintf("%lld removed", (long long) result.removed_versions));
	PG_RETURN_INT64(result.removed_versions);
}

static List *
columns_argument(const LoadCall *call, FunctionCallInfo fcinfo, const char *verb)
{
	const History *history = call->history;
	List *names =
		scd2_columns_to_blank(history, scd2_list_argument(fcinfo, 2, "columns"), verb);
	ListCell *cell;

	foreach(cell, call->spec.kind != LOAD_UNSUPPRESS ? names : NIL)
	{
		int c = scd2_column_position(history, lfirst(cell));
		const char *duty = c != NO_COLUMN ? scd2_column_duty(history, c) : NULL;

		if (duty != NULL)
			scd2_refuse_blanking(history, verb, lfirst(cell),
								 psprintf("Loads need it, as it is named in %s.", duty),
								 "To be rid of it, remove the whole entity with scd2_erase.");
		if (c == NO_COLUMN && call->spec.kind == LOAD_SUPPRESS)
			scd2_refuse_blanking(history, verb, lfirst(cell), "No source has had it.",
								 "Name only columns that come from the source.");
		scd2_require_nullable(history, verb, lfirst(cell));
	}
	return names;
}

static bool
is_guarded(Oid relid)
{
	Settings settings;
	bool result;

	/* No lock on the table may be held while waiting for the writers' lock. */
	scd2_begin_trial();
	result = scd2_read_settings(relid, &settings) && settings.kind != KIND_HISTORY;
	scd2_end_trial(false);
	return result;
}

/* scd2_redact(history, key, columns): makes columns null in all that is held of entities. */
SCD2_FUNCTION(scd2_redact, 3, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	LoadResult result;
	LoadCall *call;

	scd2_require_argument(fcinfo, 1, "key");
	scd2_require_argument(fcinfo, 2, "columns");
	if (is_guarded(relid))
		PG_RETURN_INT64(scd2_redact_rows(relid, scd2_keys_argument(fcinfo, 1),
										 scd2_list_argument(fcinfo, 2, "columns")));

	call = begin_call(LOAD_REDACT, fcinfo);
	call->spec.columns = columns_argument(call, fcinfo, "redact");
	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	end_call(call, &result, psprintf("%lld redacted", (long long) result.affected));
	PG_RETURN_INT64(result.affected);
}

/*
 * scd2_suppress(history, key, columns, enabled): adds entities to the suppressions, or
 * removes them.
 */
SCD2_FUNCTION(scd2_suppress, 4, 0)
{
	LoadResult result;
	LoadCall *call;

	scd2_require_argument(fcinfo, 3, "enabled");
	call = begin_call(PG_GETARG_BOOL(3) ? LOAD_SUPPRESS : LOAD_UNSUPPRESS, fcinfo);
	if (!PG_ARGISNULL(2))
		call->spec.columns = columns_argument(call, fcinfo, "suppress");
	scd2_prepare_call(call, NULL);
	result = scd2_run_call(call);
	end_call(call, &result,
			 psprintf("%lld %s", (long long) result.affected,
					  PG_GETARG_BOOL(3) ? "suppressed" : "no longer suppressed"));
	PG_RETURN_INT64(result.affected);
}
