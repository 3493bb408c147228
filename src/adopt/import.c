/*
 * import.c
 *	  scd2_import: copies an adopted history into an empty tracked one.
 *
 * The versions are given, with their ids and their equal neighbours, so the decider has
 * no part in this.  They pass through a load's parser and its writer.  In between they
 * are made to tile time: each ends no later than the next starts, and a gap between two
 * becomes a tombstone.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "adopt/adopt.h"
#include "load/run/run.h"
#include "read/read.h"

/* 0001-01-01 UTC, where a version starts that another tool began at -infinity. */
#define EARLIEST_START (-730119 * USECS_PER_DAY)

/* The query has these after the source's shape. */
typedef enum Trailing
{
	AT_ID,
	AT_FROM,
	AT_UNTIL,
	AT_DELETED,
	AT_RECORDED
} Trailing;

typedef struct Import
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Pipeline *pipeline;
	const History *adopted;
	bool repairs;
	bool fills_effective; /* the shape ends with that column, which the table lacks */
	int64 inexact;		  /* versions whose start that column cannot hold */
	Sorter sorter;
	MemoryContext scratch;
	int64 versions;
	int64 repaired;
	TimestampTz latest_start;

	Row held; /* the entity's latest version so far, whose end is not settled */
	Row part; /* of a version, as it is written */

	/* Versions that start with "held" and end no later, in the order of their ends. */
	Spool rivals;
	Row rival;
} Import;

/* Counts a repair, or raises the error if repairs are not allowed. */
static void
require_repair(Import *import, const Row *row, Problem problem)
{
	if (!import->repairs)
	{
		problem.hint = "scd2_check lists the damage. Mend it, or pass repair => true.";
		scd2_raise_problem(import->pipeline->rejects, row, problem);
	}
	import->repaired++;
}

static Problem
damage(const char *reason)
{
	return (Problem){ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION, NULL, reason};
}

/*
 * Sets a version aside as a reject, which counts as a repair.  "original" is its
 * adopted row, or NULL once it has been sorted.
 */
static void
drop(Import *import, const Row *row, TupleTableSlot *original, Problem problem)
{
	int level = scd2_pin_output();

	require_repair(import, row, problem);
	scd2_set_version_aside(import->pipeline->rejects, row, original, problem);
	scd2_unpin(level);
}

/* Refuses a time beyond max_future, since the next load would have to start after it. */
static void
refuse_future(const Import *import, const Row *row)
{
	TimestampTz instant = row->until == DT_NOEND ? row->at : Max(row->at, row->until);

	if (instant > import->spec->latest_allowed)
		scd2_raise_problem(
			import->pipeline->rejects, row,
			(Problem){ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, NULL,
					  psprintf("a version starts or ends at %s, too far in the future",
							   scd2_instant_text(instant)),
					  "If that means \"open\", turn it into NULL in a view and adopt that. Otherwise set a greater max_future."});
}

/* Would a merge of the version's values start it at the same instant? */
static bool
has_exact_time(const History *history, const Row *row)
{
	TimestampTz at;

	return scd2_event_time(history, row->values[history->effective], &at) == NULL &&
		   at == row->at;
}

static void
take_version(Import *import, RowParser *parser, TupleTableSlot *slot)
{
	const LoadTarget *target = import->target;
	const Datum *values = slot->tts_values + target->source->shape->natts;
	const bool *nulls = slot->tts_isnull + target->source->shape->natts;
	ParsedRow *parsed = scd2_parse_values(parser, slot);
	Problem problem = parsed->problem;
	Row *row = &parsed->row;

	scd2_tick(&import->pipeline->tally->progress, "reading the source");
	import->pipeline->tally->progress.rows_read++;
	if (parsed->listing.is_skipped)
		return;

	/* The other tool may have stored the history's deleted_column as data. */
	row->kind = row->kind == ROW_DELETE ||
						(!nulls[AT_DELETED] && DatumGetBool(values[AT_DELETED]))
					? ROW_TOMBSTONE
					: ROW_VERSION;
	row->id = nulls[AT_ID] ? NO_VERSION_ID : DatumGetInt64(values[AT_ID]);
	row->at = nulls[AT_FROM] ? DT_NOBEGIN : DatumGetTimestampTz(values[AT_FROM]);
	row->until = nulls[AT_UNTIL] ? DT_NOEND : DatumGetTimestampTz(values[AT_UNTIL]);
	row->recorded_at =
		nulls[AT_RECORDED] ? DT_NOBEGIN : DatumGetTimestampTz(values[AT_RECORDED]);
	if (!nulls[AT_FROM] && row->at == DT_NOBEGIN)
		row->at = EARLIEST_START;
	if (problem.sqlstate == 0 && nulls[AT_DELETED] && scd2_is_adopted(import->adopted))
		problem = (Problem){ERRCODE_INVALID_TEXT_REPRESENTATION, NULL,
							"a version does not say whether it is deleted",
							UNREADABLE_DELETION_HINT};

	/* A value that does not fit is always an error: no repair may drop its version. */
	if (problem.sqlstate != 0 && problem.sqlstate != ERRCODE_NOT_NULL_VIOLATION)
		scd2_raise_problem(import->pipeline->rejects, row, problem);

	if (problem.sqlstate != 0)
		drop(import, row, slot, problem);
	else if (TIMESTAMP_NOT_FINITE(row->at))
		drop(import, row, slot, damage("a version has no finite start"));
	else if (row->until == row->at)
		drop(import, row, slot, damage("a version has an empty interval"));
	else if (row->until < row->at && row->kind == ROW_VERSION)
		drop(import, row, slot, damage("a version ends before it starts"));
	else
	{
		refuse_future(import, row);
		if (import->fills_effective && !has_exact_time(target->history, row))
			import->inexact++;
		scd2_sorter_put(&import->sorter, row);
	}
}

/* The expressions for the columns of the source's shape. */
static char *
select_list(const Import *import)
{
	TupleDesc shape = import->target->source->shape;
	List *names = scd2_shape_names(shape);
	char *start;

	if (!import->fills_effective)
		return scd2_name_list(names);
	start =
		psprintf("CASE WHEN pg_catalog.isfinite(_available_from) THEN _available_from"
				 " WHEN _available_from OPERATOR(pg_catalog.=) '-infinity' THEN %s END",
				 scd2_instant_sql(EARLIEST_START));
	return psprintf("%s, %s", scd2_name_list(list_delete_last(names)),
					scd2_effective_sql(import->target->history, shape, start));
}

/* Reads by cursor, since a conversion may need a subtransaction. */
static void
read_versions(Import *import)
{
	const LoadTarget *target = import->target;
	RowParser *parser = scd2_parser_begin(target, import->spec, NULL);
	Cursor *cursor = scd2_cursor_open_scan(
		psprintf("SELECT %s, _version_id, _available_from, _available_until, _deleted, _recorded_at FROM %s",
				 select_list(import), import->adopted->sql));

	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		MemoryContext caller = MemoryContextSwitchTo(import->scratch);

		/* Pin styles for each row, since the cursor's views may need the caller's. */
		int level = target->converted.count > 0 ? scd2_pin_output() : 0;

		slot_getallattrs(slot);
		take_version(import, parser, slot);
		if (level != 0)
			scd2_unpin(level);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(import->scratch);
	}
	scd2_cursor_close(cursor);
}

/* Writes a version's values for an interval.  Only the first part gets its id. */
static void
write_part(Import *import, Row *version, RowKind kind, TimestampTz from,
		   TimestampTz until)
{
	Row *part = &import->part;

	scd2_row_borrow(&import->target->format, part, version);
	part->kind = kind;
	part->at = from;
	part->until = until;
	version->id = NO_VERSION_ID;
	scd2_take_action(import->pipeline, &(Action){ACTION_INSERT, part});
	import->versions++;
	import->latest_start = Max(import->latest_start, from);
}

/*
 * Writes or drops the rivals of the held version.  An entity that is deleted, and
 * comes back with its old time, leaves two versions with one start.  So a rival that
 * ends before the next start is written with a tombstone of one microsecond, and the
 * held version starts after that.
 */
static void
settle_rivals(Import *import, TimestampTz next)
{
	Problem problem = damage("two versions have the same start");
	Row *held = &import->held;
	Row *rival = &import->rival;

	while (scd2_spool_get(&import->rivals, rival))
	{
		if (rival->kind != ROW_VERSION || held->kind != ROW_VERSION ||
			rival->until <= held->at || rival->until >= Min(held->until, next) - 1)
		{
			drop(import, rival, NULL, problem);
			continue;
		}
		require_repair(import, rival, problem);
		write_part(import, rival, ROW_VERSION, held->at, rival->until);
		write_part(import, rival, ROW_TOMBSTONE, rival->until, rival->until + 1);
		held->at = rival->until + 1;
	}
	scd2_spool_clear(&import->rivals);
}

/* Settles the held version, given the next start or DT_NOEND. */
static void
release(Import *import, TimestampTz next)
{
	Row *held = &import->held;
	bool has_gap = held->kind == ROW_VERSION && held->until < next;

	if (held->kind == ROW_NONE)
		return;
	if (held->at == next)
		scd2_spool_put(&import->rivals, held);
	else
	{
		settle_rivals(import, next);
		if (held->until > next)
			require_repair(import, held,
						   damage(held->until == DT_NOEND
									  ? "an open version is not the last"
									  : "versions overlap"));
		write_part(import, held, held->kind, held->at, has_gap ? held->until : next);
		if (has_gap)
			write_part(import, held, ROW_TOMBSTONE, held->until, next);
	}
	held->kind = ROW_NONE;
}

/*
 * Repairs a tombstone that ends before it starts, as dbt writes when an entity comes
 * back with its old time.  If the held version runs across its start, that version is
 * cut there by a tombstone of one microsecond.
 */
static void
interrupt(Import *import, const Row *tombstone)
{
	const RowFormat *format = &import->target->format;
	Row *held = &import->held;
	int64 id = tombstone->id;

	require_repair(import, tombstone, damage("a version ends before it starts"));
	if (held->kind != ROW_VERSION || held->at >= tombstone->at ||
		held->until <= tombstone->at + 1)
	{
		release(import, tombstone->at);
		scd2_row_copy(format, held, tombstone);
		return;
	}

	settle_rivals(import, tombstone->at);
	write_part(import, held, ROW_VERSION, held->at, tombstone->at);
	held->id = id;
	write_part(import, held, ROW_TOMBSTONE, tombstone->at, tombstone->at + 1);
	held->at = tombstone->at + 1;
}

static void
tile_versions(Import *import)
{
	const LoadTarget *target = import->target;
	const RowFormat *format = &target->format;
	MemoryContext caller;
	Row row;

	scd2_row_init(format, &row);
	scd2_sorter_sort(&import->sorter);
	caller = MemoryContextSwitchTo(import->scratch);
	while (scd2_sorter_get(&import->sorter, &row))
	{
		scd2_tick(&import->pipeline->tally->progress, "ordering the versions");
		if (import->held.kind != ROW_NONE &&
			scd2_rows_compare(format, &import->held, &row, target->history->key) != 0)
			release(import, DT_NOEND);

		/* A repair may have moved the held version's start past this one's. */
		if (import->held.kind != ROW_NONE)
			row.at = Max(row.at, import->held.at);

		if (row.until < row.at && row.kind == ROW_TOMBSTONE)
			interrupt(import, &row);
		else if (row.until <= row.at)
			drop(import, &row, NULL, damage("a version lies within a deletion"));
		else
		{
			/* A tombstone holds the values of the version before it. */
			if (row.kind == ROW_TOMBSTONE && import->held.kind != ROW_NONE)
				scd2_row_take(&row, &import->held, format->all);
			release(import, row.at);
			scd2_row_copy(format, &import->held, &row);
		}
		MemoryContextReset(import->scratch);
	}
	release(import, DT_NOEND);
	MemoryContextSwitchTo(caller);
	scd2_spool_end(&import->rivals);
	scd2_sorter_end(&import->sorter);
}

/*
 * Sorts by key and start.  Of those with one start, the longest and then the newest
 * comes last, and is kept.
 */
static void
begin_sort(Import *import)
{
	const RowFormat *format = &import->target->format;
	static const RowField fields[] = {FIELD_AT, FIELD_UNTIL, FIELD_RECORDED_AT};
	SortColumn *order =
		palloc0(sizeof(SortColumn) * (format->history->key.count + lengthof(fields) + 1));
	int count = 0;

	foreach_column(c, format->history->key)
		order[count++].position = c;
	for (size_t i = 0; i < lengthof(fields); i++)
		order[count++].position = format->ncolumns + (int) fields[i];
	order[count++] = (SortColumn){format->ncolumns + FIELD_ID, .nulls_first = true};
	scd2_sorter_begin(&import->sorter, format, order, count, maintenance_work_mem, false);
}

/*
 * If the adopted versions have ids, numbers any further versions after those, and after
 * all that the history has ever used.  Ids that repeat are an error.
 */
static void
choose_ids(LoadCall *call, const History *adopted)
{
	bool isnull;
	Datum greatest;

	(void) scd2_read(
		psprintf("SELECT pg_catalog.max(_version_id), pg_catalog.count(_version_id)"
				 " OPERATOR(pg_catalog.>) pg_catalog.count(DISTINCT _version_id) FROM %s",
				 adopted->sql));
	if (DatumGetBool(scd2_result(1, &isnull)))
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("versions of \"%s\" share a _version_id", adopted->name),
				errhint(
					"Adopt a view that leaves their ids out, and the versions get new ones."));
	greatest = scd2_result(0, &isnull);
	if (isnull)
		return;
	if (scd2_greatest_traced_id(call->history) != PG_INT64_MIN)
		scd2_refuse_audited(
			"import versions with their ids into", NULL, call->history->name,
			"Its trail has earlier versions, whose ids they could repeat. Adopt a view without the ids, or import into a new history.");
	call->spec.first_id =
		Max(DatumGetInt64(greatest), scd2_last_version_id(call->history)) + 1;
	call->spec.id_step = 1;
}

static void
check_histories(const LoadCall *call, const History *adopted)
{
	const History *history = call->history;
	bool same_key = history->key.count == adopted->key.count;
	ListCell *cell;

	if (adopted->house != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot import published view \"%s\", which has house names",
					   adopted->name),
				errhint("Adopt it with scd2_adopt, and import that."));
	if (!call->is_empty)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot import into history \"%s\", which has rows", history->name),
				errhint(
					"Import before the first merge: track a new history, or TRUNCATE this one."),
				scd2_errcolumn(history, NULL));
	foreach(cell, history->settings.key)
		same_key &= scd2_match_name(lfirst(cell), adopted->settings.key) >= 0;
	if (!same_key)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key of \"%s\", (%s), is not that of history \"%s\", (%s)",
					   adopted->name, scd2_name_list(adopted->settings.key),
					   history->name, scd2_name_list(history->settings.key)),
				errhint("Pass the same key to scd2_adopt and scd2_track."),
				scd2_errcolumn(history, NULL));
}

/*
 * The adopted columns.  The other tool's surrogate is left out unless the history
 * has that column, since no later load would supply it.
 */
static TupleDesc
shape_to_import(const History *history, const History *adopted)
{
	TupleDesc all = scd2_relation_shape(adopted->relid, false);
	const char *surrogate = adopted->settings.surrogate;
	TupleDesc shape;
	int count = 0;

	if (surrogate == NULL || scd2_match_name(surrogate, scd2_column_names(history)) >= 0)
		return all;

	ereport(NOTICE,
			errmsg("column \"%s\" is not imported, since history \"%s\" lacks it",
				   surrogate, history->name),
			errhint("To keep it, add it to the history and to its ignore setting first."));
	shape = CreateTemplateTupleDesc(all->natts - 1);
	for (int i = 0; i < all->natts; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(all, i)->attname), surrogate) != 0)
			TupleDescCopyEntry(shape, (AttrNumber) ++count, all, (AttrNumber) (i + 1));
	}
	return shape;
}

static void
warn_of_inexact_times(const Import *import)
{
	const History *history = import->target->history;
	const char *column = history->settings.effective_column;

	if (import->inexact > 0)
		ereport(
			WARNING,
			errmsg("column \"%s\" of history \"%s\" cannot hold the exact start of %lld imported %s",
				   column, history->name, (long long) import->inexact,
				   import->inexact == 1 ? "version" : "versions"),
			errdetail(
				"A source row with the time in that column is another event than such a version, and may be late."),
			errhint(
				"Round the starts and ends to that column's precision in a view, and adopt that."),
			scd2_errcolumn(history, column));
}

/* Reads, repairs and writes the versions.  Each that is written counts as inserted. */
static LoadResult
run_import(Import *import)
{
	const RowFormat *format = &import->target->format;
	Pipeline *pipeline = scd2_pipeline_begin(import->target, import->spec);
	LoadResult result;

	import->pipeline = pipeline;
	import->scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 import",
											ALLOCSET_DEFAULT_SIZES);
	scd2_row_init(format, &import->held);
	scd2_row_init(format, &import->part);
	scd2_row_init(format, &import->rival);
	scd2_spool_init(&import->rivals, format);
	begin_sort(import);
	read_versions(import);

	/* The writer takes all the versions as those of one new entity. */
	scd2_writer_expect(pipeline->writer, pipeline->tally->progress.rows_read);
	scd2_writer_enter(pipeline->writer, &pipeline->entity, true);
	tile_versions(import);
	scd2_writer_leave(pipeline->writer);

	result = scd2_pipeline_end(pipeline);
	result.source_rows = pipeline->tally->progress.rows_read;
	result.counts[OUTCOME_INSERTED] = import->versions;
	return result;
}

/* scd2_import(history, adopted, repair).  It holds the writers' lock alone. */
SCD2_FUNCTION(scd2_import, 3, 2)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid source = scd2_relation_argument(fcinfo, 1, "adopted");
	LoadCall *call = scd2_begin_call(LOAD_IMPORT, relid, source, false);
	Import import = {.spec = &call->spec,
					 .adopted = scd2_describe_keyed(source),
					 .repairs = scd2_flag_argument(fcinfo, 2),
					 .latest_start = DT_NOBEGIN};
	LoadResult result;
	TupleDesc shape;

	scd2_refuse_remote(relid, "import",
					   "Import into a new history, and call scd2_distribute afterwards.");
	check_histories(call, import.adopted);
	shape = shape_to_import(call->history, import.adopted);
	import.fills_effective = call->history->event_time &&
							 scd2_match_name(call->history->settings.effective_column,
											 scd2_shape_names(shape)) == NAME_UNKNOWN;
	scd2_prepare_call(call, import.fills_effective
								? scd2_with_effective_column(call->history, shape)
								: shape);
	choose_ids(call, import.adopted);
	import.target = call->target;
	result = run_import(&import);
	scd2_warn_of_misreadings(import.adopted);
	warn_of_inexact_times(&import);

	/* In sync time the next merge must come after every version. */
	if (!call->history->event_time)
		call->run.state.latest_at = import.latest_start;
	call->run.notices = lappend(call->run.notices,
								psprintf("%lld repaired", (long long) import.repaired));
	scd2_end_call(call, &result);
	if (call->spec.id_step != 0)
		scd2_ensure_version_ids(call->history);

	InitMaterializedSRF(fcinfo, 0);
	scd2_return_row(fcinfo,
					(Datum[]){Int64GetDatum(import.versions),
							  Int64GetDatum(import.repaired)},
					(bool[2]){false});
	scd2_disconnect();
	return (Datum) 0;
}
