/*
 * revisions.c
 *	  scd2_revisions: lists what each write did to a history's versions.
 *
 * The trail does not keep the row that a write left.  So all later revisions are undone
 * too, although only those before "until" are listed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/typcache.h"

#include "read/known.h"

typedef enum RevisionsArgument
{
	ARG_HISTORY,
	ARG_SINCE,
	ARG_UNTIL,
	ARG_KEY,
	ARG_TIME_ZONE
} RevisionsArgument;

/* The result's columns, and one more to sort by. */
typedef enum ResultColumn
{
	AT_WRITTEN,
	AT_AUTHOR,
	AT_ACTION = AT_AUTHOR + AUTHOR_COLUMNS,
	AT_VERSION,
	AT_PREVIOUS,
	AT_VERSION_ID,
	SORTED_COLUMNS
} ResultColumn;

typedef struct Listing
{
	Undo undo;
	TimestampTz until;
	Tuplesortstate *sort;
	TupleTableSlot *slot;
} Listing;

static const char *
action_of(const TrailReader *reader, const Revision *revision, TupleTableSlot *left,
		  TupleTableSlot *found)
{
	if (found == NULL)
		return "added";
	if (left == NULL)
		return "removed";
	return revision->kind != REVISION_REWRITTEN && found->tts_isnull[reader->until] &&
				   !left->tts_isnull[reader->until]
			   ? "closed"
			   : "rewritten";
}

static Datum
row_datum(const TrailReader *reader, TupleTableSlot *row)
{
	return HeapTupleGetDatum(
		heap_form_tuple(reader->desc, row->tts_values, row->tts_isnull));
}

static void
list_revision(Undo *undo, const Revision *revision, TupleTableSlot *left,
			  TupleTableSlot *found)
{
	Listing *listing = (Listing *) undo;
	Datum *values = listing->slot->tts_values;
	bool *nulls = listing->slot->tts_isnull;

	if (revision->written_at >= listing->until)
		return;

	ExecClearTuple(listing->slot);
	memset(nulls, false, sizeof(bool) * SORTED_COLUMNS);
	values[AT_WRITTEN] = TimestampTzGetDatum(revision->written_at);
	memcpy(values + AT_AUTHOR, revision->values, sizeof(Datum) * AUTHOR_COLUMNS);
	memcpy(nulls + AT_AUTHOR, revision->nulls, sizeof(bool) * AUTHOR_COLUMNS);
	values[AT_ACTION] =
		CStringGetTextDatum(action_of(undo->reader, revision, left, found));
	values[AT_VERSION] = row_datum(undo->reader, left != NULL ? left : found);
	nulls[AT_PREVIOUS] = found == NULL;
	if (found != NULL)
		values[AT_PREVIOUS] = row_datum(undo->reader, found);
	values[AT_VERSION_ID] = Int64GetDatum(revision->version_id);
	tuplesort_puttupleslot(listing->sort, ExecStoreVirtualTuple(listing->slot));
}

static TupleDesc
sorted_desc(FunctionCallInfo fcinfo)
{
	TupleDesc result = ((ReturnSetInfo *) fcinfo->resultinfo)->setDesc;
	TupleDesc desc = CreateTemplateTupleDesc(SORTED_COLUMNS);

	for (int number = 1; number <= result->natts; number++)
		TupleDescCopyEntry(desc, (AttrNumber) number, result, (AttrNumber) number);
	TupleDescInitEntry(desc, AT_VERSION_ID + 1, NULL, INT8OID, -1, 0);
	return desc;
}

static Tuplesortstate *
begin_sort(TupleDesc desc)
{
	AttrNumber keys[] = {AT_WRITTEN + 1, AT_VERSION_ID + 1};
	Oid operators[] = {lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_LT_OPR)->lt_opr,
					   Int8LessOperator};
	Oid collations[lengthof(keys)] = {InvalidOid};
	bool nulls_first[lengthof(keys)] = {false};

	return tuplesort_begin_heap(desc, lengthof(keys), keys, operators, collations,
								nulls_first, work_mem, NULL, TUPLESORT_NONE);
}

/*
 * scd2_revisions(history, since, until, key, time_zone): the revisions written in
 * [since, until), by written_at and then by _version_id.
 */
SCD2_FUNCTION(scd2_revisions, 5, AT_VERSION_ID)
{
	TrailReader *reader =
		scd2_open_trail(get_fn_expr_argtype(fcinfo->flinfo, ARG_HISTORY),
						scd2_text_argument(fcinfo, ARG_TIME_ZONE));
	Listing listing = {{reader, DT_NOBEGIN, .undone = list_revision}, DT_NOEND};
	TimestampTz since = DT_NOBEGIN;
	TupleTableSlot *sorted;
	TupleDesc desc;

	if (!PG_ARGISNULL(ARG_SINCE))
		since = scd2_trail_instant(reader, PG_GETARG_DATUM(ARG_SINCE), MOMENT_BOUND);
	if (!PG_ARGISNULL(ARG_UNTIL))
		listing.until =
			scd2_trail_instant(reader, PG_GETARG_DATUM(ARG_UNTIL), MOMENT_BOUND);
	if (!PG_ARGISNULL(ARG_KEY))
		scd2_pick_entity(reader, scd2_key_argument(fcinfo, ARG_KEY));
	if (since != DT_NOBEGIN)
		scd2_warn_if_purged(reader->history, since);

	InitMaterializedSRF(fcinfo, 0);
	if (since >= listing.until)
		return (Datum) 0;

	desc = sorted_desc(fcinfo);
	listing.undo.after = since != DT_NOBEGIN ? since - 1 : since;
	listing.sort = begin_sort(desc);
	listing.slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	scd2_undo(&listing.undo);

	tuplesort_performsort(listing.sort);
	sorted = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	while (tuplesort_gettupleslot(listing.sort, true, false, sorted, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(sorted);
		scd2_return_row(fcinfo, sorted->tts_values, sorted->tts_isnull);
	}
	tuplesort_end(listing.sort);
	return (Datum) 0;
}
