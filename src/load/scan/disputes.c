/*
 * disputes.c
 *	  Keeps the watermark from deciding between rows that were set aside as ambiguous.
 *
 * A dispute is an entity's ambiguous rejects of one instant.  If the watermark makes some
 * of them stale, the others would come again without their rivals, and be loaded.  So
 * whenever a fresh row of such a dispute is read, its stale rows are read with it, if the
 * source still has them.  The watermark is not held back instead, because an append-only
 * source would then have its old rows contradict its new ones.
 *
 * A source row is recognized by its key, its time and its value of the watermark column.
 * So a newer row of the entity is no part of the dispute, and is loaded as usual.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "load/scan/scan.h"

typedef struct Member
{
	Fingerprint fingerprint;
	bool *is_renewed; /* shared by the dispute: the source has one of its fresh rows */
} Member;

struct Disputes
{
	const RowFormat *format;
	Watermark *watermark;
	MemoryContext context;
	Hasher hasher;
	HTAB *members; /* of the disputes that the watermark splits; NULL if there are none */
	Spool stale;   /* source rows that are members */
	Row row;
};

/* One dispute, while its rejects are being read. */
typedef struct Dispute
{
	Row first;
	Row oldest; /* its stale row with the least watermark value, or ROW_NONE */
	bool has_fresh;
	List *fingerprints;
} Dispute;

static Cursor *
open_rejects(const LoadTarget *target)
{
	const History *history = target->history;
	SavedRole saved = scd2_enter_owner(target->rejects);
	StringInfo order = makeStringInfo();
	Cursor *cursor;

	foreach_column(c, history->key)
		appendStringInfo(order, "%s%d", order->len > 0 ? ", " : "", c + 1);
	if (history->event_time)
		appendStringInfo(order, ", %d", history->ncolumns + FIELD_AT + 1);
	cursor = scd2_cursor_open_scan(
		psprintf("SELECT %s FROM %s h WHERE h._scd2_kind = '%c'"
				 " AND starts_with(h._scd2_reason, '" AMBIGUITY_REASON "') ORDER BY %s",
				 scd2_companion_columns(&target->format, target->rejects, "NULL", "NULL"),
				 scd2_relation_sql(target->rejects), ROW_INVALID, order->data));
	scd2_leave_role(saved);
	return cursor;
}

static bool
belongs_to(const Disputes *disputes, const Dispute *dispute, const Row *row)
{
	const History *history = disputes->format->history;

	return dispute->first.kind != ROW_NONE &&
		   (!history->event_time || row->at == dispute->first.at) &&
		   scd2_rows_compare(disputes->format, row, &dispute->first, history->key) == 0;
}

static void
add_reject(Disputes *disputes, Dispute *dispute, const Row *row)
{
	Fingerprint *fingerprint = palloc(sizeof(Fingerprint));
	bool is_stale;

	*fingerprint = scd2_fingerprint(&disputes->hasher, row);
	dispute->fingerprints = lappend(dispute->fingerprints, fingerprint);
	if (dispute->first.kind == ROW_NONE)
		scd2_row_copy(disputes->format, &dispute->first, row);

	(void) scd2_watermark_test(disputes->watermark, row, &is_stale);
	if (!is_stale)
		dispute->has_fresh = true;
	else if (dispute->oldest.kind == ROW_NONE ||
			 scd2_watermark_compare(disputes->watermark, row, &dispute->oldest) < 0)
		scd2_row_copy(disputes->format, &dispute->oldest, row);
}

static void
keep_if_split(Disputes *disputes, const Dispute *dispute)
{
	HASHCTL table = {.keysize = sizeof(Fingerprint),
					 .entrysize = sizeof(Member),
					 .hcxt = disputes->context};
	bool *is_renewed;
	ListCell *cell;

	if (!dispute->has_fresh || dispute->oldest.kind == ROW_NONE)
		return;
	if (disputes->members == NULL)
		disputes->members = hash_create("scd2 disputes", 64, &table,
										HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	is_renewed = MemoryContextAllocZero(disputes->context, sizeof(bool));
	foreach(cell, dispute->fingerprints)
	{
		Member *member = hash_search(disputes->members, lfirst(cell), HASH_ENTER, NULL);

		member->is_renewed = is_renewed;
	}
	scd2_watermark_reach_back(disputes->watermark, &dispute->oldest);
}

static void
read_rejects(Disputes *disputes, const LoadTarget *target)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "scd2 dispute",
												  ALLOCSET_DEFAULT_SIZES);
	Cursor *cursor = open_rejects(target);
	Dispute dispute = {0};

	scd2_row_init(disputes->format, &dispute.first);
	scd2_row_init(disputes->format, &dispute.oldest);
	for (TupleTableSlot *slot; (slot = scd2_cursor_next(cursor)) != NULL;)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		scd2_row_from_slot(disputes->format, &disputes->row, slot);
		if (!belongs_to(disputes, &dispute, &disputes->row))
		{
			keep_if_split(disputes, &dispute);
			dispute.first.kind = dispute.oldest.kind = ROW_NONE;
			dispute.has_fresh = false;
			dispute.fingerprints = NIL;
			MemoryContextReset(scratch);
		}
		add_reject(disputes, &dispute, &disputes->row);
		MemoryContextSwitchTo(caller);
	}
	keep_if_split(disputes, &dispute);
	scd2_cursor_close(cursor);
	MemoryContextDelete(scratch);
}

/*
 * Finds the disputes that the watermark splits, and has it reach back to their stale
 * rows.  Call it before the source's query is made.  NULL if there are none.  The
 * watermark may be NULL.
 */
Disputes *
scd2_disputes_begin(const LoadTarget *target, const LoadSpec *spec, Watermark *watermark)
{
	const History *history = target->history;
	ColumnSet columns = {0};
	Disputes *disputes;

	if (spec->on_invalid != INVALID_REJECT || !OidIsValid(target->rejects) ||
		!scd2_watermark_has_bound(watermark) || scd2_reads_whole_entities(watermark))
		return NULL;

	disputes = palloc(sizeof(Disputes));
	*disputes = (Disputes){&target->format, watermark, CurrentMemoryContext};
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (c == history->watermark || scd2_is_member(history->key, c))
			scd2_add_member(&columns, c);
	}
	scd2_hasher_init(&disputes->hasher, &target->format, columns, history->event_time);
	scd2_spool_init(&disputes->stale, &target->format);
	scd2_row_init(&target->format, &disputes->row);

	read_rejects(disputes, target);
	return disputes->members != NULL ? disputes : NULL;
}

static Member *
find_member(const Disputes *disputes, const Row *row)
{
	Fingerprint fingerprint = scd2_fingerprint(&disputes->hasher, row);

	return hash_search(disputes->members, &fingerprint, HASH_FIND, NULL);
}

/* Shows it a valid source row.  True if the row is stale, and so is not to be passed on. */
bool
scd2_disputes_take(Disputes *disputes, ParsedRow *parsed)
{
	Member *member = find_member(disputes, &parsed->row);

	if (member != NULL && parsed->is_stale)
		scd2_spool_put(&disputes->stale, &parsed->row);
	else if (member != NULL)
		*member->is_renewed = true;
	return parsed->is_stale;
}

/*
 * After the source's last row: the next stale row whose rival has come again, or NULL. It
 * is good until the next call.  Leaks into the current memory context.
 */
Row *
scd2_next_rival(Disputes *disputes)
{
	while (scd2_spool_get(&disputes->stale, &disputes->row))
	{
		CHECK_FOR_INTERRUPTS();
		if (*find_member(disputes, &disputes->row)->is_renewed)
			return &disputes->row;
	}
	scd2_spool_end(&disputes->stale);
	return NULL;
}
