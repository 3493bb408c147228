/*
 * rejects.c
 *	  Rows that cannot be loaded: the error, or setting them aside.
 *
 * A reject is kept twice in one row: as JSON for people, and in the history's
 * own types for replaying and for finding it by key.  A digest of its
 * significant columns keeps it from being stored again when it comes again.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"

#include "load/load.h"

/* A spooled reject is a Row with these after it. */
typedef enum RejectField
{
	REJECT_REASON,
	REJECT_KEY,
	REJECT_ROW,
	REJECT_IDENTITY
} RejectField;

#define REJECT_FIELDS (REJECT_IDENTITY + 1)

struct Rejects
{
	bool has_old;
	Tuplestorestate *rows; /* NULL until the first */
	TupleDesc desc;
	Row row;
};

/* For a trigger a query would cost more than the rare needless DELETE. */
static bool
has_pages(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	bool result = RelationGetNumberOfBlocks(table) > 0;

	table_close(table, NoLock);
	return result;
}

Rejects *
scd2_rejects_begin(Load *load)
{
	Rejects *rejects = palloc0(sizeof(Rejects));
	Oid table = load->reject_table;

	rejects->has_old =
		OidIsValid(table) &&
		(load->is_trigger ? has_pages(table) : scd2_companion_has_rows(table));
	return rejects;
}

bool
scd2_has_old_rejects(const Rejects *rejects)
{
	return rejects->has_old;
}

static void
begin_spool(Load *load)
{
	static const char *const names[REJECT_FIELDS] = {"_scd2_reason", "_scd2_key",
													 "_scd2_row", "_scd2_identity"};
	MemoryContext caller = MemoryContextSwitchTo(load->context);
	Rejects *rejects = load->rejects;
	AttrNumber count = (AttrNumber) load->format.desc->natts;

	rejects->desc = CreateTemplateTupleDesc(count + REJECT_FIELDS);
	for (AttrNumber i = 1; i <= count; i++)
		TupleDescCopyEntry(rejects->desc, i, load->format.desc, i);
	for (int i = 0; i < REJECT_FIELDS; i++)
		TupleDescInitEntry(rejects->desc, (AttrNumber) (count + i + 1), names[i],
						   i == REJECT_REASON ? TEXTOID : JSONBOID, -1, 0);

	rejects->rows = tuplestore_begin_heap(false, false, SPOOL_MEMORY);
	scd2_row_init(&load->format, &rejects->row);
	MemoryContextSwitchTo(caller);
}

/* Each takes in the columns of the one before. */
typedef enum Selection
{
	SELECT_KEY,
	SELECT_EVENT,		/* and its time and rank */
	SELECT_SIGNIFICANT, /* all but the ignored */
	SELECT_STEADY,		/* all but those that loaders rewrite on every sync */
	SELECT_ALL
} Selection;

/* The least selection that has this column. */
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
	return scd2_is_loader_column(column->name) ? SELECT_ALL : SELECT_STEADY;
}

/* Some of a row's columns as JSON; from the source's own tuple, if that is given. */
static Datum
columns_json(const Load *load, const Row *row, TupleTableSlot *original,
			 Selection selection, const char *fault)
{
	TupleDesc desc = original ? original->tts_tupleDescriptor : load->format.desc;
	bool *wanted = palloc(sizeof(bool) * desc->natts);

	memset(wanted, original != NULL && selection == SELECT_ALL,
		   sizeof(bool) * desc->natts);
	for (int c = 0; c < load->format.ncolumns; c++)
	{
		if (scd2_provides(load, c))
			wanted[original ? load->source->position[c] : c] =
				selection_of(load->history, c) <= selection;
	}
	/* The value at fault may be one of those that churn. */
	for (int i = 0; original != NULL && fault != NULL && i < desc->natts; i++)
		wanted[i] |= strcmp(NameStr(TupleDescAttr(desc, i)->attname), fault) == 0;

	return original ? scd2_jsonb_object(desc, original->tts_values, original->tts_isnull,
										wanted)
					: scd2_jsonb_object(desc, row->values, row->nulls, wanted);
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

/* The columns that tell a reject from one that merely comes again. */
static Selection
identity_of(const History *history, const Row *row)
{
	if (!has_key(history, row))
		return SELECT_STEADY;
	return row->kind == ROW_DELETE ? SELECT_EVENT : SELECT_SIGNIFICANT;
}

static void
set_aside(Load *load, const Row *row, TupleTableSlot *original, RowKind kind,
		  Problem problem)
{
	Rejects *rejects = load->rejects;
	int count = load->format.desc->natts;
	Datum *values = palloc(sizeof(Datum) * (count + REJECT_FIELDS));
	bool *nulls = palloc0(sizeof(bool) * (count + REJECT_FIELDS));

	if (rejects->rows == NULL)
		begin_spool(load);

	scd2_row_borrow(&load->format, &rejects->row, row);
	rejects->row.kind = kind;
	rejects->row.serial =
		row->kind; /* tells a delete row from a live one in the digest */
	scd2_row_pack(&load->format, &rejects->row);
	memcpy(values, rejects->row.values, sizeof(Datum) * count);
	memcpy(nulls, rejects->row.nulls, sizeof(bool) * count);

	values[count + REJECT_REASON] = CStringGetTextDatum(problem.reason);
	values[count + REJECT_KEY] =
		columns_json(load, row, has_key(load->history, row) ? NULL : original, SELECT_KEY,
					 NULL);
	values[count + REJECT_ROW] = columns_json(load, row, original, SELECT_ALL, NULL);
	if (kind == ROW_DROPPED)
	{
		nulls[load->format.ncolumns + FIELD_AT] = true;
		values[count + REJECT_IDENTITY] =
			scd2_text_value(JSONBOID, psprintf("[" INT64_FORMAT ", " INT64_FORMAT "]",
											   load->run.start,
											   load->run.counts[OUTCOME_REJECTED]));
	}
	else
		values[count + REJECT_IDENTITY] =
			columns_json(load, row, original, identity_of(load->history, row),
						 problem.column);
	tuplestore_putvalues(rejects->rows, rejects->desc, values, nulls);

	scd2_count(load, row, OUTCOME_REJECTED);
}

/* A trigger's caller may have no right to read the history, nor even the source. */
static bool
may_show(const Load *load, Oid table)
{
	return !load->is_trigger || scd2_may_read(table, GetUserId());
}

void
scd2_raise_problem(const Load *load, const Row *row, Problem problem)
{
	const History *history = load->history;
	bool has_time = history->event_time && row->at != DT_NOBEGIN;
	bool shows_row =
		may_show(load, history->relid) || may_show(load, load->source->relid);

	ereport(ERROR, errcode(problem.sqlstate),
			errmsg("cannot load into history \"%s\": %s", history->name,
				   shows_row || problem.discreet == NULL ? problem.reason
														 : problem.discreet),
			shows_row && has_key(history, row)
				? errdetail("The row has key %s%s%s.",
							scd2_describe_key(history, row->values, row->nulls),
							has_time ? " and time " : "",
							has_time ? scd2_instant_text(row->at) : "")
				: 0,
			errhint("%s", problem.hint), scd2_errcolumn(history, problem.column));
}

/* "original" is the source's tuple, where the row could not be read in full. */
void
scd2_refuse_invalid(Load *load, const Row *row, TupleTableSlot *original, Problem problem)
{
	if (!load->reject_invalid)
	{
		problem.hint =
			psprintf("%s %s", problem.hint,
					 load->by_transaction
						 ? "To have such rows set aside, the history's owner can pass on_invalid => 'reject' to scd2_track."
					 : load->is_merge
						 ? "To set such rows aside, pass on_invalid => 'reject' to scd2_track."
						 : "A window replacement sets no row aside.");
		scd2_raise_problem(load, row, problem);
	}
	set_aside(load, row, original, ROW_INVALID, problem);
}

/* With its interval.  No load replays or supersedes it, since it is not an event. */
void
scd2_set_version_aside(Load *load, const Row *row, TupleTableSlot *original,
					   Problem problem)
{
	if (original == NULL)
		problem.reason =
			psprintf("%s; this one was from %s until %s", problem.reason,
					 scd2_instant_text(row->at), scd2_instant_text(row->until));
	set_aside(load, row, original, ROW_DROPPED, problem);
}

void
scd2_refuse_late(Load *load, const Row *row, TimestampTz newest)
{
	Problem problem =
		{ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION, load->history->settings.effective_column,
		 "a late row contradicts the stored event of the same time",
		 "Pass on_late => 'restate' to put such rows where they belong, or on_late => 'reject' to set them aside."};

	if (load->by_transaction)
		problem.hint =
			"Leave the row out, or have the history's owner pass on_late => 'restate' or 'reject' to scd2_track.";
	if (row->at < newest)
	{
		problem.reason = "a late row is older than its entity's newest event";
		if (load->on_late != LATE_ERROR || may_show(load, load->history->relid))
			problem.reason =
				psprintf("%s, of %s", problem.reason, scd2_instant_text(newest));
	}
	if (load->on_late == LATE_ERROR)
		scd2_raise_problem(load, row, problem);
	set_aside(load, row, NULL, row->kind, problem);
}

/* A stored event supersedes the rejects of its instant that do not outrank it. */
static void
drop_superseded(Load *load, const char *table)
{
	const History *history = load->history;
	char *condition = psprintf("%s AND h._scd2_kind <> '%c'",
							   scd2_same_key_sql(history, "h", "r"), ROW_DROPPED);

	if (history->event_time)
		condition = psprintf("%s AND h._scd2_at = r._scd2_at AND %s <= 0", condition,
							 scd2_compare_rank_sql(history, "h", "r"));
	scd2_register_rows("scd2_rows", load->actions[ACTION_SUPERSEDE], load->format.desc,
					   load->context);
	(void) scd2_execute_lookup(
		load->plans,
		psprintf("DELETE FROM %s h USING (SELECT f.* FROM scd2_rows r, LATERAL (SELECT h.tableoid, h.ctid"
				 " FROM %s h WHERE %s OFFSET 0) f) r (_scd2_table, _scd2_tid) WHERE " SAME_TUPLE,
				 table, table, condition));
}

/*
 * A reject that comes again keeps its first run, which for a trigger is 0, and moves
 * up in the order of arrival.
 */
static void
store_new(Load *load, Oid companion)
{
	char *columns = scd2_column_list(load->history, load->format.all, "");
	const char *row = "_scd2_row";
	Oid index;

	/* The source's "_deleted" has no place among the history's own columns. */
	if (load->source->deleted != NO_COLUMN && load->history->deleted == NO_COLUMN)
		row =
			"CASE WHEN _scd2_kind IN ('x', 'i') THEN '{}' ELSE jsonb_build_object('_deleted', _scd2_serial = ascii('d')) END || _scd2_row";

	scd2_register_rows("scd2_rows", load->rejects->rows, load->rejects->desc,
					   load->context);
	scd2_execute("INSERT INTO %s (_scd2_digest, _scd2_kind, _scd2_at, _scd2_run_id, _scd2_arrival,"
				 " _scd2_reason, _scd2_key, _scd2_row, %s)"
				 " SELECT DISTINCT ON (1) sha256(convert_to("
				 "  concat(_scd2_kind, _scd2_serial, jsonb_strip_nulls(_scd2_identity)), getdatabaseencoding())),"
				 " _scd2_kind, _scd2_at, " INT64_FORMAT ", " INT64_FORMAT
				 ", _scd2_reason, _scd2_key,"
				 " %s, %s FROM scd2_rows"
				 " ON CONFLICT (%s) DO UPDATE SET _scd2_arrival = excluded._scd2_arrival",
				 scd2_relation_sql(companion), columns, load->run.state.run_id,
				 load->run.start, row, columns,
				 scd2_name_list(scd2_unique_columns(companion, "_scd2_digest", &index)));
}

static void
store_rejects(Load *load)
{
	Rejects *rejects = load->rejects;
	bool supersedes = scd2_action_count(load, ACTION_SUPERSEDE) > 0;

	if (!load->dry_run && (supersedes || rejects->rows != NULL))
	{
		Oid companion = OidIsValid(load->reject_table)
							? load->reject_table
							: scd2_ensure_companion(load->history, COMPANION_REJECTS);
		SavedRole saved = scd2_enter_owner(companion);

		if (supersedes)
			drop_superseded(load, scd2_relation_sql(companion));
		if (rejects->rows != NULL)
			store_new(load, companion);
		scd2_leave_role(saved);
	}
	if (rejects->rows != NULL)
		tuplestore_end(rejects->rows);
}

void
scd2_rejects_end(Load *load)
{
	int64 count = load->run.counts[OUTCOME_REJECTED];

	if (load->rejects != NULL)
		store_rejects(load);
	if (count == 0 || load->discards || load->history->given != NULL)
		return;

	load->run.notices =
		lappend(load->run.notices, psprintf("%lld %s %s set aside", (long long) count,
											count == 1 ? "row" : "rows",
											load->dry_run ? "would be"
											: count == 1  ? "was"
														  : "were"));
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("history \"%s\": %s", load->history->name,
				   (char *) llast(load->run.notices)),
			errhint(
				"scd2_rejects lists such rows, and scd2_replay restates the late ones."));
}
