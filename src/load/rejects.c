/*
 * rejects.c
 *	  Refuses the rows that cannot be loaded, with an error or by setting them aside.
 *
 * A reject is kept twice in one row: as JSON for people, and in the history's own types
 * for replaying and for finding it by key.  A digest of the columns that identify it
 * keeps it from being stored again when it comes again.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"

#include "load/load.h"

/* A queued reject is a Row with these after it. */
typedef enum RejectField
{
	REJECT_SOURCE_KIND, /* the RowKind that it came with, as a number */
	REJECT_REASON,
	REJECT_KEY,
	REJECT_ROW,
	REJECT_IDENTITY
} RejectField;

#define REJECT_FIELDS (REJECT_IDENTITY + 1)

struct Rejects
{
	const LoadTarget *target;
	const LoadSpec *spec;
	Tally *tally;
	MemoryContext context;

	bool has_stored;   /* earlier loads may have left rejects */
	Spool superseding; /* the events that make some of those obsolete */

	Tuplestorestate *rows; /* this load's rejects; NULL until the first */
	TupleDesc desc;
	Row row;
};

/* A cheap test for triggers, to which a query costs more than a rare needless DELETE. */
static bool
has_pages(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	bool result = RelationGetNumberOfBlocks(table) > 0;

	table_close(table, NoLock);
	return result;
}

/* Starts a load's rejects.  Nothing is written until scd2_rejects_end. */
Rejects *
scd2_rejects_begin(const LoadTarget *target, const LoadSpec *spec, Tally *tally)
{
	Rejects *rejects = palloc(sizeof(Rejects));

	*rejects = (Rejects){target, spec, tally, CurrentMemoryContext};
	rejects->has_stored =
		OidIsValid(target->rejects) &&
		(spec->kind == LOAD_TRIGGER ? has_pages(target->rejects)
									: scd2_companion_has_rows(target->rejects));
	scd2_spool_init(&rejects->superseding, &target->format);
	return rejects;
}

/* Notes that this event is being stored, which makes its earlier rejects obsolete. */
void
scd2_supersede_rejects(Rejects *rejects, Row *event)
{
	if (rejects->has_stored && !rejects->spec->dry_run)
		scd2_spool_put(&rejects->superseding, event);
}

static void
begin_queue(Rejects *rejects)
{
	static const struct
	{
		const char *name;
		Oid type;
	} fields[REJECT_FIELDS] = {[REJECT_SOURCE_KIND] = {"_scd2_source_kind", INT4OID},
							   [REJECT_REASON] = {"_scd2_reason", TEXTOID},
							   [REJECT_KEY] = {"_scd2_key", JSONBOID},
							   [REJECT_ROW] = {"_scd2_row", JSONBOID},
							   [REJECT_IDENTITY] = {"_scd2_identity", JSONBOID}};
	MemoryContext caller = MemoryContextSwitchTo(rejects->context);
	const RowFormat *format = &rejects->target->format;
	AttrNumber count = (AttrNumber) format->desc->natts;

	rejects->desc = CreateTemplateTupleDesc(count + REJECT_FIELDS);
	for (AttrNumber i = 1; i <= count; i++)
		TupleDescCopyEntry(rejects->desc, i, format->desc, i);
	for (int i = 0; i < REJECT_FIELDS; i++)
		TupleDescInitEntry(rejects->desc, (AttrNumber) (count + i + 1), fields[i].name,
						   fields[i].type, -1, 0);

	rejects->rows = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	scd2_row_init(format, &rejects->row);
	MemoryContextSwitchTo(caller);
}

/* Sets of columns, each of which includes the one before. */
typedef enum Selection
{
	SELECT_KEY,
	SELECT_EVENT,		/* and its time and rank */
	SELECT_SIGNIFICANT, /* all but the ignored */
	SELECT_STEADY,		/* all but those that loaders rewrite on every sync */
	SELECT_ALL
} Selection;

/* The smallest selection that has this column. */
static Selection
selection_of(const History *history, int c)
{
	const Column *column = &history->columns[c];

	if (column->use == COLUMN_KEY)
		return SELECT_KEY;
	if (c == history->effective || scd2_is_member(history->order, c))
		return SELECT_EVENT;
	if (column->use != COLUMN_IGNORED)
		return SELECT_SIGNIFICANT;
	return scd2_is_loader_column(&history->settings, column->name) ? SELECT_ALL
																   : SELECT_STEADY;
}

/*
 * Makes *desc and *values copies in which column "c", at "position", lacks its ignored
 * paths.
 */
static void
leave_out_paths(const RowFormat *format, const Row *row, int c, int position,
				TupleDesc *desc, Datum **values)
{
	Jsonb *part =
		row->nulls[c] ? NULL : scd2_compared_json(format->equality[c], row->values[c]);
	Size size = sizeof(Datum) * (*desc)->natts;

	if (part == NULL)
		return;
	*desc = CreateTupleDescCopy(*desc);
	*values = memcpy(palloc(size), *values, size);
	TupleDescAttr(*desc, position)->atttypid = JSONBOID;
	(*values)[position] = JsonbPGetDatum(part);
}

/* Some of a row's columns as JSON; from the source's own tuple, if that is given. */
static Datum
columns_json(const LoadTarget *target, const Row *row, TupleTableSlot *original,
			 Selection selection, const char *fault)
{
	TupleDesc desc = original ? original->tts_tupleDescriptor : target->format.desc;
	Datum *values = original ? original->tts_values : row->values;
	bool *wanted = palloc(sizeof(bool) * desc->natts);

	memset(wanted, original != NULL && selection == SELECT_ALL,
		   sizeof(bool) * desc->natts);
	for (int c = 0; c < target->format.ncolumns; c++)
	{
		int position;

		if (!scd2_provides(target, c) ||
			(target->history->is_partial && original == NULL && row->unknown[c]))
			continue;
		position = original ? target->source->position[c] : c;
		wanted[position] = selection_of(target->history, c) <= selection;
		if (selection == SELECT_SIGNIFICANT &&
			target->history->columns[c].ignored_paths != NIL)
			leave_out_paths(&target->format, row, c, position, &desc, &values);
	}
	/* The column at fault is always wanted, even if it is a loader's. */
	for (int i = 0; original != NULL && fault != NULL && i < desc->natts; i++)
		wanted[i] |= strcmp(NameStr(TupleDescAttr(desc, i)->attname), fault) == 0;

	return scd2_jsonb_object(desc, values, original ? original->tts_isnull : row->nulls,
							 wanted);
}

static bool
has_key(const History *history, const Row *row)
{
	foreach_column(c, history->key)
	{
		if (row->nulls[c])
			return false;
	}
	return true;
}

/* The columns that tell a new reject from one that merely comes again. */
static Selection
identity_of(const History *history, const Row *row)
{
	if (!has_key(history, row))
		return SELECT_STEADY;
	return row->kind == ROW_DELETE ? SELECT_EVENT : SELECT_SIGNIFICANT;
}

/*
 * The JSON that identifies a reject.  A digest passes over its nulls, so a partial row's
 * also lists the columns in which it carries one.
 */
static Datum
identity_json(const LoadTarget *target, const Row *row, TupleTableSlot *original,
			  const char *fault)
{
	const History *history = target->history;
	Datum json = columns_json(target, row, original, identity_of(history, row), fault);
	JsonbParseState *state = NULL;
	List *nulls = NIL;

	foreach_column(c, history->omittable)
	{
		if (scd2_row_carries(row, c) && row->nulls[c] &&
			history->columns[c].use != COLUMN_IGNORED)
			nulls = lappend(nulls, history->columns[c].name);
	}
	if (nulls == NIL)
		return json;
	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	scd2_push_list(&state, NULLS_COLUMN, nulls);
	return DirectFunctionCall2(jsonb_concat, json,
							   JsonbPGetDatum(JsonbValueToJsonb(
								   pushJsonbValue(&state, WJB_END_OBJECT, NULL))));
}

/* Queues a row as a reject of this kind, and counts it. */
static void
set_aside(Rejects *rejects, const Row *row, TupleTableSlot *original, RowKind kind,
		  Problem problem)
{
	const LoadTarget *target = rejects->target;
	int count = target->format.desc->natts;
	Datum *values = palloc(sizeof(Datum) * (count + REJECT_FIELDS));
	bool *nulls = palloc0(sizeof(bool) * (count + REJECT_FIELDS));

	if (rejects->rows == NULL)
		begin_queue(rejects);
	scd2_blank_reject(target, rejects->spec, kind, &row, &original, &problem);

	scd2_row_borrow(&target->format, &rejects->row, row);
	rejects->row.kind = kind;
	if (kind == ROW_DROPPED || row->at == UNTIMED)
		rejects->row.at = DT_NOBEGIN;
	scd2_row_drop_unknown(&target->format, &rejects->row);
	scd2_row_pack(&target->format, &rejects->row);
	memcpy(values, rejects->row.values, sizeof(Datum) * count);
	memcpy(nulls, rejects->row.nulls, sizeof(bool) * count);

	values[count + REJECT_SOURCE_KIND] = Int32GetDatum(row->kind);
	values[count + REJECT_REASON] = CStringGetTextDatum(problem.reason);
	values[count + REJECT_KEY] =
		columns_json(target, row, has_key(target->history, row) ? NULL : original,
					 SELECT_KEY, NULL);
	values[count + REJECT_ROW] = columns_json(target, row, original, SELECT_ALL, NULL);

	/* Dropped versions are numbered, so that each is kept even if two are equal. */
	if (kind == ROW_DROPPED)
		values[count + REJECT_IDENTITY] =
			scd2_text_value(JSONBOID, psprintf("[" INT64_FORMAT ", " INT64_FORMAT "]",
											   rejects->spec->start,
											   tuplestore_tuple_count(rejects->rows)));
	else
		values[count + REJECT_IDENTITY] =
			identity_json(target, row, original, problem.column);
	tuplestore_putvalues(rejects->rows, rejects->desc, values, nulls);

	scd2_count_row(rejects->tally, row, OUTCOME_REJECTED);
}

/* May the caller see this table's data?  A trigger's caller need not have any rights. */
static bool
may_show(const Rejects *rejects, Oid table)
{
	return rejects->spec->kind != LOAD_TRIGGER || scd2_may_read(table, GetUserId());
}

/*
 * Fails the load.  The row's key and value are shown only to a caller who may read
 * them.
 */
void
scd2_raise_problem(const Rejects *rejects, const Row *row, Problem problem)
{
	const History *history = rejects->target->history;
	bool has_time = history->event_time && row->at > UNTIMED;
	bool shows_row = may_show(rejects, history->relid) ||
					 may_show(rejects, rejects->target->source->relid);

	ereport(ERROR, errcode(problem.sqlstate),
			errmsg("cannot load into history \"%s\": %s", history->name,
				   shows_row || problem.reason_without_value == NULL
					   ? problem.reason
					   : problem.reason_without_value),
			shows_row && has_key(history, row)
				? errdetail("The row has key %s%s%s.",
							scd2_describe_key(history, row->values, row->nulls),
							has_time ? " and time " : "",
							has_time ? scd2_instant_text(row->at) : "")
				: 0,
			errhint("%s", problem.hint), scd2_errcolumn(history, problem.column));
}

/*
 * Fails the load or sets the row aside, as on_invalid says.  "original" is the
 * source's tuple where the row could not be read in full, and otherwise NULL.
 */
void
scd2_refuse_invalid(Rejects *rejects, const Row *row, TupleTableSlot *original,
					Problem problem)
{
	if (rejects->spec->on_invalid == INVALID_ERROR)
	{
		problem.hint =
			psprintf("%s %s", problem.hint,
					 rejects->spec->replaces == REPLACE_OWN
						 ? "To have such rows set aside, the history's owner can set on_invalid to 'reject'."
					 : rejects->spec->kind != LOAD_WINDOW
						 ? "To set such rows aside, set on_invalid to 'reject'."
						 : "A window replacement sets no row aside.");
		scd2_raise_problem(rejects, row, problem);
	}
	set_aside(rejects, row, original, ROW_INVALID, problem);
}

/*
 * Sets aside a version that an import drops.  "original" is as above.  No load
 * replays or supersedes such a reject, because it is not an event.
 */
void
scd2_set_version_aside(Rejects *rejects, const Row *row, TupleTableSlot *original,
					   Problem problem)
{
	if (original == NULL)
		problem.reason =
			psprintf("%s; this one was from %s until %s", problem.reason,
					 scd2_instant_text(row->at), scd2_instant_text(row->until));
	set_aside(rejects, row, original, ROW_DROPPED, problem);
}

/*
 * Fails the load or sets the row aside, as on_late says.  "newest" is the time of
 * its entity's newest event.
 */
void
scd2_refuse_late(Rejects *rejects, const Row *row, TimestampTz newest)
{
	TimestampTz cutoff = rejects->target->history->cutoffs.events;
	Problem problem =
		{ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION,
		 rejects->target->history->settings.effective_column,
		 "a late row contradicts the stored event of the same time",
		 "For a log of changes, pass on_late => 'restate' to put such rows where they belong. For a source that shows the present state, pass 'at_load' to date the change by the load. 'reject' sets such rows aside, and 'ignore' drops them."};

	if (rejects->spec->replaces == REPLACE_OWN)
		problem.hint =
			"Leave the row out, or have the history's owner set on_late: 'restate' for a log of changes, 'at_load' for a table of present states, 'reject' to set such rows aside, or 'ignore' to drop them.";
	if (row->at < newest)
	{
		problem.reason = "a late row is older than its entity's newest event";
		if (rejects->spec->on_late != LATE_ERROR ||
			may_show(rejects, rejects->target->history->relid))
			problem.reason =
				psprintf("%s, of %s", problem.reason, scd2_instant_text(newest));
	}
	if (row->at < cutoff)
	{
		problem.reason = psprintf("%s, and the events before %s are purged",
								  problem.reason, scd2_instant_text(cutoff));
		problem.hint =
			"Only scd2_replace_window can place such a row. on_late => 'reject' sets it aside, and 'ignore' drops it.";
	}
	if (rejects->spec->on_late == LATE_ERROR)
		scd2_raise_problem(rejects, row, problem);
	set_aside(rejects, row, NULL, row->kind, problem);
}

/* Deletes the rejects of each stored event's instant that do not outrank it. */
static void
drop_superseded(Rejects *rejects, Oid companion)
{
	const History *history = rejects->target->history;
	char *condition = psprintf("h._scd2_kind <> '%c'", ROW_DROPPED);

	if (history->event_time)
		condition =
			psprintf("%s AND h._scd2_at %s r._scd2_at AND %s <= 0", condition,
					 rejects->spec->on_late == LATE_AT_LOAD ? "IS NOT DISTINCT FROM"
															: "=",
					 scd2_compare_rank_sql(history, "h", "r"));
	/* A reject that loses may still give a partial row a column. */
	if (history->event_time && history->is_partial)
		condition =
			psprintf("%s AND (r._scd2_unknown IS NULL OR h." CARRIED_COLUMN " <@ %s)",
					 condition, scd2_carried_sql(&rejects->target->format, "r"));
	scd2_spool_register(&rejects->superseding, "scd2_rows");
	(void) scd2_execute_lookup(rejects->target->plans,
							   psprintf("DELETE FROM %s h USING %s",
										scd2_relation_sql(companion),
										scd2_rows_of_keys(history, companion, "scd2_rows",
														  condition)));
}

/* An expression for _scd2_row.  A source's "_deleted" is in no column, so it is added. */
static char *
row_sql(const LoadTarget *target)
{
	const SourceMap *map = target->source;

	if (map == NULL || map->deleted == NO_COLUMN || target->history->deleted != NO_COLUMN)
		return "_scd2_row";
	return psprintf("CASE WHEN _scd2_kind = '%c' OR _scd2_row ? %s THEN '{}'"
					" ELSE jsonb_build_object('_deleted', _scd2_source_kind = %d) END || _scd2_row",
					ROW_DROPPED,
					quote_literal_cstr(
						NameStr(TupleDescAttr(map->shape, map->deleted)->attname)),
					ROW_DELETE);
}

/* Of equal rows, the one with the greatest watermark value is kept, for scan/disputes.c. */
static char *
order_sql(const History *history)
{
	const Column *column;
	const char *name;

	if (history->watermark == NO_COLUMN)
		return "1";
	column = &history->columns[history->watermark];
	name = quote_identifier(column->name);

	/* The longer of two numbers in text is the greater. */
	return scd2_is_text_type(column->base_type)
			   ? psprintf("1, length(%s::text) DESC, %s DESC", name, name)
			   : psprintf("1, %s DESC", name);
}

/*
 * The assignments for a reject "h" that comes again.  It moves up in the order of
 * arrival. It also takes what scan/disputes.c goes by: whether it is ambiguous now, and
 * its value of the watermark column.
 */
static char *
renewal_sql(const History *history)
{
	char *sql = "_scd2_arrival = excluded._scd2_arrival, _scd2_reason = CASE"
				" WHEN starts_with(h._scd2_reason, '" AMBIGUITY_REASON
				"') = starts_with(excluded._scd2_reason, '" AMBIGUITY_REASON "')"
				" THEN h._scd2_reason ELSE excluded._scd2_reason END";
	const char *name;

	if (history->watermark == NO_COLUMN ||
		history->columns[history->watermark].use == COLUMN_KEY)
		return sql;
	name = quote_identifier(history->columns[history->watermark].name);
	return psprintf("%s, %s = CASE h._scd2_kind WHEN '%c' THEN excluded.%s ELSE h.%s END",
					sql, name, ROW_INVALID, name, name);
}

/*
 * Stores the queued rejects.  One that comes again, in whatever form, keeps the id of its
 * first run, which for a trigger is 0.
 */
static void
store_new(Rejects *rejects, Oid companion)
{
	const LoadTarget *target = rejects->target;
	const LoadSpec *spec = rejects->spec;
	char *columns;
	char *values;
	Oid index;

	scd2_companion_values(&target->format, &columns, &values);
	scd2_register_rows("scd2_rows", rejects->rows, rejects->desc, rejects->context);
	scd2_execute("INSERT INTO %s AS h (_scd2_digest, _scd2_kind, _scd2_at, _scd2_run_id, _scd2_arrival,"
				 " _scd2_reason, _scd2_key, _scd2_row, %s)"
				 " SELECT DISTINCT ON (1) " REJECT_DIGEST
				 ", _scd2_kind, _scd2_at, " INT64_FORMAT ", " INT64_FORMAT
				 ", _scd2_reason, _scd2_key, %s, %s FROM scd2_rows ORDER BY %s"
				 " ON CONFLICT (%s) DO UPDATE SET %s",
				 scd2_relation_sql(companion), columns, spec->run_id, spec->start,
				 row_sql(target), values, order_sql(target->history),
				 scd2_name_list(scd2_unique_columns(companion, "_scd2_digest", &index)),
				 renewal_sql(target->history));
	if (rejects->has_stored && IS_MERGE(spec->kind))
		scd2_drop_twins(target, spec, companion);
}

/*
 * Deletes the obsolete rejects and stores the new ones, creating the companion if need
 * be.
 */
void
scd2_rejects_end(Rejects *rejects)
{
	const LoadTarget *target = rejects->target;
	bool supersedes = scd2_spool_count(&rejects->superseding) > 0;

	if (!rejects->spec->dry_run && (supersedes || rejects->rows != NULL))
	{
		Oid companion = OidIsValid(target->rejects)
							? target->rejects
							: scd2_ensure_companion(target->history, COMPANION_REJECTS);
		SavedRole saved = scd2_enter_owner(companion);

		if (supersedes)
			drop_superseded(rejects, companion);
		if (rejects->rows != NULL)
			store_new(rejects, companion);
		scd2_leave_role(saved);
	}
	if (rejects->rows != NULL)
		tuplestore_end(rejects->rows);
	scd2_spool_end(&rejects->superseding);
}

/* Gives a whole load's one WARNING about its rejects.  Returns its text, or NULL. */
char *
scd2_warn_of_rejects(const History *history, const LoadSpec *spec,
					 const LoadResult *result)
{
	int64 count = result->counts[OUTCOME_REJECTED];
	char *notice;

	if (count == 0 || spec->kind == LOAD_DISCARD)
		return NULL;
	notice =
		psprintf("%lld %s %s set aside", (long long) count, count == 1 ? "row" : "rows",
				 spec->dry_run ? "would be"
				 : count == 1  ? "was"
							   : "were");
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("history \"%s\": %s", history->name, notice),
			errhint(
				"scd2_rejects lists such rows, and scd2_replay restates the late ones."));
	return notice;
}
