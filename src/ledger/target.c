/*
 * target.c
 *	  Opens and closes a guarded table for one call: locks it, creates it or adapts a
 *	  user's table, and adds or widens columns as the source requires.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ledger/ledger.h"
#include "read/read.h"

/* Each kind's control columns.  A list ends with an entry without a name. */
static const ControlColumn *const control_columns[] =
	{[KIND_ACCUMULATE] = (const ControlColumn[]){{NULL}},
	 [KIND_CAPTURE] =
		 (const ControlColumn[]){{DAY_COLUMN, DATEOID, "pg_catalog.date NOT NULL"},
								 {NULL}},
	 [KIND_LEDGER] =
		 (const ControlColumn[]){{ROWS_COLUMN, INT8OID, "bigint NOT NULL"},
								 {FOR_MONTH_COLUMN, DATEOID, "pg_catalog.date NOT NULL"},
								 {"_booked_month", DATEOID, "pg_catalog.date NOT NULL"},
								 {"_kind", TEXTOID, "pg_catalog.text NOT NULL"},
								 {"_reason", TEXTOID, "pg_catalog.text"},
								 {RECORDED_COLUMN, TIMESTAMPTZOID,
								  "pg_catalog.timestamptz NOT NULL"},
								 {NULL}}};

#define foreach_control(column, target)                                                  \
	for (const ControlColumn *column = control_columns[(target)->kind];                  \
		 (column)->name != NULL; (column)++)

static bool
is_control(const Target *target, const char *name)
{
	foreach_control(column, target)
	{
		if (strcmp(column->name, name) == 0)
			return true;
	}
	return strcmp(name, ROW_ID_COLUMN) == 0;
}

/* Describes the table again, without control columns.  Keeps the call's settings. */
static void
describe(Target *target, Oid relid)
{
	History *table = scd2_describe_table(relid);
	int count = 0;

	for (int c = 0; c < table->ncolumns; c++)
	{
		if (!is_control(target, table->columns[c].name))
			table->columns[count++] = table->columns[c];
	}
	table->ncolumns = count;
	table->settings = target->table->settings;
	target->table = table;
}

static void
open_existing(Target *target, Oid relid)
{
	Settings *settings = &target->table->settings;

	if (get_rel_relkind(relid) != RELKIND_RELATION || relid == target->source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("scd2_%s cannot write to \"%s\": %s", target->run.kind,
					   get_rel_name(relid),
					   relid == target->source ? "it is the source"
											   : "it is not an ordinary table"),
				errhint(
					"Pass the table that earlier calls made, or a name that is not in use."));
	scd2_refuse_remote(relid, target->run.kind,
					   "Keep this table on the coordinator. Its source may be distributed.");
	scd2_lock_for_load(relid);

	target->is_first = !scd2_read_settings(relid, settings);
	if (!target->is_first)
		scd2_require_kind(relid, settings, target->kind);
	else if (target->name != NULL)
		scd2_require_owner(relid, "have scd2 keep it");
	else
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" is not a ledger", get_rel_name(relid)),
				errhint("Close a month with scd2_close_month first."));
	describe(target, relid);
}

/* Warns if a ledger's source is a view of all the versions of a history. */
static void
warn_of_history_view(Oid source)
{
	Origin origin = scd2_find_origin(source);

	if (OidIsValid(origin.history) && origin.history != source && origin.has_all_rows)
		ereport(WARNING,
				errmsg("every version of history \"%s\" counts as a row of view \"%s\"",
					   get_rel_name(origin.history), get_rel_name(source)),
				errhint("Pass the history itself, which is read as of each month's end."));
}

/*
 * Reads the source's columns.  If it has _available_from and _available_until, as a
 * history and a reader's result do, a history's control columns are left out.
 */
static void
open_source(Target *target)
{
	Oid source = target->source;
	bool has_versions = get_attnum(source, FROM_COLUMN) != InvalidAttrNumber &&
						get_attnum(source, UNTIL_COLUMN) != InvalidAttrNumber;
	ListCell *cell;

	target->shape = scd2_relation_shape(source, !has_versions);
	foreach(cell, scd2_shape_names(target->shape))
	{
		if (is_control(target, lfirst(cell)) || scd2_is_reserved_name(lfirst(cell)))
			scd2_refuse_source_column(lfirst(cell), get_rel_name(source), NULL);
	}
	if (has_versions && target->kind == KIND_LEDGER)
		warn_of_history_view(source);
	if (!has_versions ||
		(!scd2_has_settings(source) && scd2_find_combination(source) == NULL))
		return;

	target->history = scd2_has_settings(source) ? scd2_describe_history(source)
												: scd2_describe_keyed(source);
	if (target->kind != KIND_LEDGER)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("history \"%s\" cannot be the source of scd2_%s",
					   target->history->name, target->run.kind),
				errhint("Pass its current view."));
}

/*
 * Starts a call on a guarded table.  The SQL function's first argument is the table,
 * which may be new if it is given as text, and its second is the source.  "call" is the
 * function's name without "scd2_".
 *
 * Sets up the function's result, opens an SPI connection, and pushes a snapshot after
 * taking the locks: AccessShareLock on the source, and then those of scd2_lock_for_load
 * or, for a new table, the lock on its name.  The current role needs WRITER_RIGHTS on
 * an existing table, and must own one that has no settings yet.
 */
Target *
scd2_open_target(FunctionCallInfo fcinfo, TableKind kind, const char *call, bool dry_run)
{
	const char *argument = kind == KIND_LEDGER ? "ledger" : "target";
	Target *target;
	List *tables;
	Oid relid;

	scd2_require_argument(fcinfo, 0, argument);
	if (!dry_run)
		PreventCommandIfReadOnly(psprintf("scd2_%s()", call));
	InitMaterializedSRF(fcinfo, 0);
	scd2_connect();

	target = palloc(sizeof(Target));
	*target = (Target){.kind = kind,
					   .dry_run = dry_run,
					   .table = palloc0(sizeof(History)),
					   .source = scd2_relation_argument(fcinfo, 1, "source"),
					   .run.kind = call};
	target->table->settings = scd2_default_settings();
	target->table->settings.kind = kind;

	tables = scd2_lock_tables(target->source);
	if (get_fn_expr_argtype(fcinfo->flinfo, 0) == REGCLASSOID)
		relid = scd2_relation_argument(fcinfo, 0, argument);
	else
	{
		target->name = scd2_parse_relation_name(scd2_text_argument(fcinfo, 0), argument);
		target->table->name = target->name->relname;
		relid = scd2_find_or_reserve(target->name);
	}

	target->is_first = target->is_new = !OidIsValid(relid);
	if (!target->is_new)
		open_existing(target, relid);
	target->before = target->table->settings;
	open_source(target);

	scd2_push_snapshot();
	scd2_require_visible(target->is_new ? tables : lappend_oid(tables, relid));
	if (!target->is_first)
		target->run.state = scd2_previous_run(target->table);
	target->run.state.run_id++;
	target->run.start = target->run.at = target->run.state.latest_at =
		GetCurrentTimestamp();
	target->progress = scd2_progress_begin(target->table, target->run.start);
	return target;
}

/*
 * Creates the table with the source's columns.  An accumulation is filled by the same
 * statement, which is twice as fast as inserting its rows afterwards.
 */
static void
create_table(Target *target, TupleDesc shape)
{
	Oid schema = RangeVarGetCreationNamespace(target->name);
	History *table = target->table;
	char *name =
		quote_qualified_identifier(get_namespace_name_or_temp(schema), table->name);
	bool fills = target->kind == KIND_ACCUMULATE;
	StringInfoData columns;

	initStringInfo(&columns);
	table->columns = palloc(sizeof(Column));
	for (int i = 0; i < shape->natts; i++)
	{
		Column *column = scd2_append_column(table, TupleDescAttr(shape, i));

		appendStringInfo(&columns, "%s%s::%s", i > 0 ? ", " : "",
						 quote_identifier(column->name), scd2_type_sql(column->type, -1));
	}
	scd2_check_limits(table);
	target->run.source_rows =
		(int64) scd2_execute("CREATE TABLE %s AS SELECT %s FROM %s s%s", name,
							 columns.data, target->source_sql,
							 fills ? "" : " WITH NO DATA");
	describe(target, get_relname_relid(table->name, schema));
}

static void
ensure_control_columns(const Target *target)
{
	const History *table = target->table;

	foreach_control(column, target)
	{
		AttrNumber attnum = get_attnum(table->relid, column->name);

		if (attnum == InvalidAttrNumber && target->is_first && !scd2_has_rows(table->sql))
			scd2_execute("ALTER TABLE %s ADD %s %s", table->sql, column->name,
						 column->definition);
		else if (attnum == InvalidAttrNumber ||
				 get_atttype(table->relid, attnum) != column->type)
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("table \"%s\" lacks the control column \"%s\" of type %s",
						   table->name, column->name, format_type_be(column->type)),
					errhint("Add and fill it, or pass a name that is not in use."),
					scd2_errcolumn(table, column->name));
	}
}

/* Gives the table its replica identity.  A new accumulation gets that with its rows. */
static void
ensure_key(const Target *target)
{
	const History *table = target->table;

	if (target->kind != KIND_ACCUMULATE)
		scd2_ensure_row_identity(table,
								 target->kind == KIND_CAPTURE ? DAY_COLUMN
															  : FOR_MONTH_COLUMN,
								 target->is_new);
	else if (!target->is_new)
		scd2_ensure_key_identity(table->relid, table->settings.key);
}

/*
 * Returns the source's columns with integer measures as bigint and real ones as float8.
 * A difference can exceed every value, and must be stored without rounding.
 */
static TupleDesc
shape_with_wide_measures(const Target *target)
{
	TupleDesc shape = CreateTupleDescCopy(target->shape);
	List *names = scd2_shape_names(target->shape);
	ListCell *cell;

	foreach(cell, target->table->settings.measures)
	{
		int i = scd2_match_name(lfirst(cell), names);
		Oid type = i >= 0 ? getBaseType(TupleDescAttr(shape, i)->atttypid) : InvalidOid;

		if (scd2_is_integer_type(type) || type == FLOAT4OID)
			TupleDescInitEntry(shape, (AttrNumber) (i + 1), list_nth(names, i),
							   type == FLOAT4OID ? FLOAT8OID : INT8OID, -1, 0);
	}
	return shape;
}

/*
 * Creates the table if it is new, checks the settings, and sets target->map.  Except in
 * a dry run, also adds and widens columns, stores the settings and creates the key and
 * the companions.  Call it once the call's arguments are in the settings.
 *
 * Changing settings or columns requires ownership.  Replaces the active snapshot, and
 * may replace target->table.
 */
void
scd2_prepare_target(Target *target)
{
	TupleDesc shape = shape_with_wide_measures(target);
	History *table;

	if (target->is_new)
	{
		scd2_choose_source_rows(target);
		create_table(target, shape);
	}
	table = target->table;
	if (!scd2_same_settings(&target->before, &table->settings))
		scd2_require_owner(table->relid, "change its settings");
	ensure_control_columns(target);

	scd2_canonicalize_names(&table->settings, scd2_column_names(table), table->name);
	scd2_resolve_settings(table);
	scd2_check_settings(table);
	target->map = scd2_map_source(table, target->source, shape);
	target->run.notices = list_concat(target->run.notices, target->map->notices);
	scd2_adapt_to_source(table, target->map, target->run.start, target->dry_run);
	if (!target->dry_run)
	{
		ensure_key(target);
		scd2_maintain_companions(table);
		scd2_ensure_companions(table);
	}
	scd2_renew_snapshot();
	if (!target->is_new)
		scd2_choose_source_rows(target);
}

/*
 * Raises the error for a source without rows, which may mean that the job that fills it
 * has failed.  "which" follows "no rows" in the message, and may be empty.
 */
void
scd2_refuse_empty(const Target *target, const char *which)
{
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("source \"%s\" has no rows%s to store in \"%s\"", target->map->name,
				   which, target->table->name),
			errhint(
				"Check that it was built. If that is right, pass allow_empty => true."),
			scd2_errcolumn(target->table, NULL));
}

/*
 * Ends the call: logs the run unless it is a dry run, pops the snapshot, and closes the
 * SPI connection, which frees the Target.
 */
void
scd2_close_target(Target *target)
{
	if (!target->dry_run)
		scd2_log_run(target->table, &target->run);
	PopActiveSnapshot();
	scd2_disconnect();
}
