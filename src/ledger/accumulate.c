/*
 * accumulate.c
 *	  scd2_accumulate: merges a window by key into a table that only grows.
 *
 * One join, which may run in parallel, sorts the source's rows into new, changed and
 * unchanged.  An unchanged row is neither written nor locked.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "ledger/ledger.h"

typedef enum AccumulateArgument
{
	ARG_KEY = 2,
	ARG_DAY_COLUMN
} AccumulateArgument;

/* The join's columns after the source's values.  The tuplestores keep only the first. */
typedef enum ExtraColumn
{
	AT_TID,
	AT_CHANGED
} ExtraColumn;

typedef struct Accumulation
{
	Target *target;
	ColumnSet columns;		   /* that the source has */
	int *positions;			   /* in the join's rows, by position in History.columns */
	TupleDesc desc;			   /* of both tuplestores */
	Tuplestorestate *new_rows; /* source rows whose key is not stored */
	Tuplestorestate *changed;  /* source rows that differ from the stored row */
	bool has_nulls; /* a new row's key has a null; a user's table might accept it */
	Tuplesortstate *matched; /* the matched rows' TIDs, to find one that matched twice */

	/* The least and greatest values of the day_column in the source. */
	MemoryContext context; /* holds oldest and newest */
	int day_column;		   /* or NO_COLUMN */
	SortSupportData ordering;
	bool has_days; /* oldest and newest are set */
	Datum oldest;
	Datum newest;
} Accumulation;

static void
read_settings(Target *target, FunctionCallInfo fcinfo)
{
	Settings *settings = &target->table->settings;
	List *key;

	scd2_require_argument(fcinfo, ARG_KEY, "key");
	key = scd2_columns_from_call(target, fcinfo, ARG_KEY, "key");
	if (key == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("table \"%s\" needs a key", target->table->name),
				errhint(
					"Name the columns that identify a row, such as key => '{campaign_id,day}'."));
	if (!target->is_first && list_length(key) != list_length(settings->key))
		scd2_refuse_setting_change(target, "key");
	scd2_keep_setting(target, "key", settings->key, key);

	/* If only the order differs, keep the stored order, which the index has. */
	if (!scd2_same_names(key, settings->key))
		settings->key = key;
	scd2_column_from_call(target, fcinfo, ARG_DAY_COLUMN, "day_column",
						  &settings->day_column);
}

static const Column *
day_column(const Accumulation *state)
{
	return &state->target->table->columns[state->day_column];
}

static void
begin(Accumulation *state, Target *target)
{
	const History *table = target->table;
	AttrNumber count = 0;

	*state = (Accumulation){.target = target,
							.columns = scd2_provided_columns(target),
							.positions = palloc(sizeof(int) * table->ncolumns),
							.new_rows = tuplestore_begin_heap(false, false, work_mem),
							.changed = tuplestore_begin_heap(false, false, work_mem),
							.matched = tuplesort_begin_datum(INT8OID, Int8LessOperator,
															 InvalidOid, false,
															 maintenance_work_mem, NULL,
															 TUPLESORT_NONE),
							.context = CurrentMemoryContext,
							.day_column = NO_COLUMN};
	state->desc = CreateTemplateTupleDesc(state->columns.count + 1);
	foreach_column(c, state->columns)
	{
		state->positions[c] = count;
		TupleDescInitEntry(state->desc, ++count, table->columns[c].name,
						   table->columns[c].base_type, -1, 0);
		TupleDescInitEntryCollation(state->desc, count, table->columns[c].collation);
	}
	TupleDescInitEntry(state->desc, ++count, "_scd2_tid", TIDOID, -1, 0);

	if (table->settings.day_column == NULL)
		return;
	state->day_column =
		scd2_setting_column(target, table->settings.day_column, "day_column");
	scd2_require_sortable(table, state->day_column, "day_column");
	state->ordering.ssup_cxt = CurrentMemoryContext;
	state->ordering.ssup_collation = day_column(state)->collation;
	PrepareSortSupportFromOrderingOp(lookup_type_cache(day_column(state)->base_type,
													   TYPECACHE_LT_OPR)
										 ->lt_opr,
									 &state->ordering);
}

static void
replace_day(const Accumulation *state, Datum *end, Datum day)
{
	Form_pg_attribute type =
		TupleDescAttr(state->desc, state->positions[state->day_column]);
	MemoryContext caller = MemoryContextSwitchTo(state->context);

	if (state->has_days && !type->attbyval)
		pfree(DatumGetPointer(*end));
	*end = datumCopy(day, type->attbyval, type->attlen);
	MemoryContextSwitchTo(caller);
}

static void
note_day(Accumulation *state, Datum day)
{
	if (!state->has_days ||
		ApplySortComparator(day, false, state->oldest, false, &state->ordering) < 0)
		replace_day(state, &state->oldest, day);
	if (!state->has_days ||
		ApplySortComparator(day, false, state->newest, false, &state->ordering) > 0)
		replace_day(state, &state->newest, day);
	state->has_days = true;
}

/* Takes one row of the join, and stores it if it is new or changed. */
static void
classify_row(TupleTableSlot *slot, void *arg)
{
	Accumulation *state = arg;
	Datum *values = slot->tts_values;
	bool *nulls = slot->tts_isnull;
	int extra = state->columns.count;

	scd2_tick(&state->target->progress, "reading the source");
	state->target->progress.rows_read = ++state->target->run.source_rows;
	if (state->day_column != NO_COLUMN && !nulls[state->positions[state->day_column]])
		note_day(state, values[state->positions[state->day_column]]);

	if (nulls[extra + AT_TID])
	{
		foreach_column(c, state->target->table->key)
			state->has_nulls |= nulls[state->positions[c]];
		tuplestore_putvalues(state->new_rows, state->desc, values, nulls);
		return;
	}
	tuplesort_putdatum(state->matched,
					   Int64GetDatum(itemptr_encode(
						   (ItemPointer) DatumGetPointer(values[extra + AT_TID]))),
					   false);
	if (DatumGetBool(values[extra + AT_CHANGED]))
		tuplestore_putvalues(state->changed, state->desc, values, nulls);
}

/* Returns the query that joins each source row to the stored row with its key. */
static char *
join_query(const Accumulation *state)
{
	const Target *target = state->target;
	const History *table = target->table;
	StringInfoData values;
	StringInfoData same;

	initStringInfo(&values);
	initStringInfo(&same);
	foreach_column(c, state->columns)
	{
		const Column *column = &table->columns[c];
		const char *name = quote_identifier(column->name);

		appendStringInfo(&values, "%s%s AS %s", values.len > 0 ? ", " : "",
						 scd2_source_value(target, c), name);

		/* A GENERATED ALWAYS identity cannot be updated, so it is not compared. */
		if (column->use == COLUMN_TRACKED && !column->is_fixed)
			appendStringInfo(&same, " AND %s(s.%s, t.%s::%s)",
							 scd2_function_name("_scd2_same"), name, name,
							 scd2_type_sql(column->base_type, -1));
	}

	/* ctid is selected in a subquery: a remote source cannot join to a system column. */
	return psprintf("SELECT s.*, t._scd2_tid, NOT (true%s) FROM (SELECT %s FROM %s s) s"
					" LEFT JOIN (SELECT ctid AS _scd2_tid, * FROM ONLY %s) t ON %s",
					same.data, values.data, target->source_sql, table->sql,
					scd2_same_key_sql(table, "s", "t"));
}

/* Raises the error for a repeated key if the FROM clause gives a row, naming its key. */
static void
refuse_repeats(const Accumulation *state, const char *from)
{
	const History *table = state->target->table;
	Datum *values = palloc(sizeof(Datum) * table->ncolumns);
	bool *nulls = palloc(sizeof(bool) * table->ncolumns);
	int position = 0;

	if (scd2_read(psprintf("SELECT %s FROM %s LIMIT 1",
						   scd2_column_list(table, table->key, ""), from)) == 0)
		return;
	foreach_column(c, table->key)
		values[c] = scd2_result(position++, &nulls[c]);
	ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg("source \"%s\" has several rows for one key of table \"%s\"",
				   state->target->map->name, table->name),
			errdetail("The key is %s.", scd2_describe_key(table, values, nulls)),
			errhint(
				"The key must name everything that tells rows apart, the day too. Otherwise pick or sum them in a view."),
			scd2_errcolumn(table, NULL));
}

/* Raises an error if two source rows matched the same stored row. */
static void
check_matched(Accumulation *state)
{
	int64 previous = -1;
	Datum code;
	bool isnull;

	tuplesort_performsort(state->matched);
	while (tuplesort_getdatum(state->matched, true, false, &code, &isnull, NULL))
	{
		ItemPointerData tid;

		CHECK_FOR_INTERRUPTS();
		itemptr_decode(&tid, DatumGetInt64(code));
		if (DatumGetInt64(code) == previous)
			refuse_repeats(state,
						   psprintf("ONLY %s WHERE ctid OPERATOR(pg_catalog.=) '(%u,%u)'",
									state->target->table->sql,
									ItemPointerGetBlockNumber(&tid),
									ItemPointerGetOffsetNumber(&tid)));
		previous = DatumGetInt64(code);
	}
}

/*
 * Returns SQL for the day of a value of the day_column.  A timestamptz is read in UTC,
 * since scd2_accumulate takes no time zone.
 */
static char *
day_sql(const Accumulation *state, const char *value)
{
	Oid type = day_column(state)->base_type;

	if (type == TIMESTAMPTZOID)
		return psprintf("pg_catalog.date(%s AT TIME ZONE 'UTC')", value);
	return type == TIMESTAMPOID ? psprintf("pg_catalog.date(%s)", value) : pstrdup(value);
}

static char *
same_day_sql(const Accumulation *state, const char *value, Datum day)
{
	const Column *column = day_column(state);
	StringInfoData sql;

	initStringInfo(&sql);
	scd2_append_equality(&sql,
						 scd2_is_time_type(column->base_type) ? DATEOID
															  : column->base_type,
						 day_sql(state, value),
						 day_sql(state, scd2_value_sql(column->base_type, day)));
	return psprintf("(%s)", sql.data);
}

/*
 * Returns the condition under which the stored row "t" may be updated.  Rows of the
 * window's oldest day may not, because the source has often lost part of that day,
 * unless it is also the newest.
 */
static char *
updatable_sql(const Accumulation *state)
{
	if (!state->has_days)
		return "true";
	return psprintf("(%s IS NOT TRUE OR %s)",
					same_day_sql(state,
								 psprintf("t.%s",
										  quote_identifier(day_column(state)->name)),
								 state->oldest),
					same_day_sql(state,
								 scd2_value_sql(day_column(state)->base_type,
												state->newest),
								 state->oldest));
}

static int64
update_changed(const Accumulation *state)
{
	const History *table = state->target->table;
	ColumnSet written = {0};

	if (tuplestore_tuple_count(state->changed) == 0)
		return 0;
	foreach_column(c, state->columns)
	{
		if (table->columns[c].use != COLUMN_KEY && !table->columns[c].is_fixed)
			scd2_add_member(&written, c);
	}
	scd2_register_rows("scd2_changed", state->changed, state->desc, state->context);
	return (int64) scd2_execute("UPDATE ONLY %s t SET (%s) = ROW(%s) FROM scd2_changed r"
								" WHERE t.ctid OPERATOR(pg_catalog.=) r._scd2_tid AND %s",
								table->sql, scd2_column_list(table, written, ""),
								scd2_column_list(table, written, "r."),
								updatable_sql(state));
}

/* Fails if the rows of a relation have a null in their key. */
static void
refuse_nulls(const Accumulation *state, const char *rows)
{
	const History *table = state->target->table;

	foreach_column(c, table->key)
	{
		const char *name = table->columns[c].name;

		if (scd2_read(
				psprintf("SELECT FROM %s WHERE pg_catalog.num_nulls(%s) OPERATOR(pg_catalog.>) 0 LIMIT 1",
						 rows, quote_identifier(name))) > 0)
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("a row of source \"%s\" has a null in key column \"%s\" of table \"%s\"",
						   state->target->map->name, name, table->name),
					errhint(
						"Leave such rows out in a view, or give them a value with coalesce."),
					scd2_errcolumn(table, name));
	}
}

/*
 * Runs a statement that the unique index on the key may refuse.  Only if it fails is
 * the relation "rows" searched for a null or repeated key, to give a better message; so
 * a good load pays nothing for the check.
 */
static void
run_checking_keys(const Accumulation *state, char *sql, const char *rows)
{
	ErrorData *error = scd2_catch_statement(sql);

	if (error == NULL)
		return;
	refuse_nulls(state, rows);
	refuse_repeats(state,
				   psprintf("%s GROUP BY %s HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1",
							rows, scd2_name_list(state->target->table->settings.key)));
	ReThrowError(error);
}

static void
merge_window(Accumulation *state)
{
	Target *target = state->target;
	const History *table = target->table;
	char *columns = scd2_column_list(table, state->columns, "");

	scd2_ensure_index(table->relid, table->settings.key, true);
	scd2_for_each_row(join_query(state), NULL, classify_row, state);
	check_matched(state);
	scd2_register_rows("scd2_fresh", state->new_rows, state->desc, state->context);
	if (state->has_nulls)
		refuse_nulls(state, "scd2_fresh");

	scd2_report_progress(&target->progress, "writing");
	target->run.counts[OUTCOME_CHANGED] = update_changed(state);
	scd2_report_progress(&target->progress, "writing");
	run_checking_keys(state,
					  psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM scd2_fresh",
							   table->sql, columns, columns),
					  "scd2_fresh");
	target->run.counts[OUTCOME_INSERTED] = tuplestore_tuple_count(state->new_rows);
}

/*
 * scd2_accumulate(target, source, key, day_column): inserts the source's new keys and
 * updates its changed ones, creating the table on the first call.  Returns one row:
 * inserted, updated, unchanged.  Rights and locks are those of scd2_open_target.
 */
SCD2_FUNCTION(scd2_accumulate, 4, 3)
{
	Target *target = scd2_open_target(fcinfo, KIND_ACCUMULATE, "accumulate", false);
	int64 *counts = target->run.counts;
	Accumulation state;

	read_settings(target, fcinfo);
	scd2_prepare_target(target);
	begin(&state, target);
	if (target->is_new)
	{
		target->progress.rows_read = counts[OUTCOME_INSERTED] = target->run.source_rows;
		scd2_report_progress(&target->progress, "building the index");
		run_checking_keys(&state,
						  psprintf("ALTER TABLE %s ADD PRIMARY KEY (%s)",
								   target->table->sql,
								   scd2_name_list(target->table->settings.key)),
						  target->table->sql);
	}
	else
		merge_window(&state);
	counts[OUTCOME_UNCHANGED] =
		target->run.source_rows - counts[OUTCOME_INSERTED] - counts[OUTCOME_CHANGED];
	tuplesort_end(state.matched);
	tuplestore_end(state.changed);
	tuplestore_end(state.new_rows);

	scd2_return_row(fcinfo,
					(Datum[]){Int64GetDatum(counts[OUTCOME_INSERTED]),
							  Int64GetDatum(counts[OUTCOME_CHANGED]),
							  Int64GetDatum(counts[OUTCOME_UNCHANGED])},
					(bool[3]){false});
	scd2_close_target(target);
	return (Datum) 0;
}
