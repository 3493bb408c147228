/*
 * entries.c
 *	  Writes the entries of a history's redactions and suppressions.
 *
 * The keys are those that scd2_register_keys has registered.  In the SQL here, "r" is a
 * key and "h" a stored row.  An entity may have several entries, and all of them hold.
 * load/lists.c reads them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"

#include "load/run/run.h"

/* Reads LoadSpec.key into a spool, and registers that as "scd2_rows". */
Spool *
scd2_register_keys(const LoadTarget *target, const LoadSpec *spec)
{
	Spool *keys = palloc(sizeof(Spool));

	scd2_spool_init(keys, &target->format);
	scd2_read_keys(DatumGetJsonbP(
					   DirectFunctionCall1(jsonb_in, CStringGetDatum(spec->key))),
				   keys);
	scd2_spool_register(keys, "scd2_rows");
	return keys;
}

/* A list that is being written, as its owner. */
typedef struct Editor
{
	const History *history;
	CompanionKind kind;
	Oid relid;
	char *table;
	char *same_key;
	char *names; /* an array of the columns; NULL for whole entities */
	SavedRole saved;
} Editor;

static Editor
begin_editing(const History *history, CompanionKind kind, List *columns)
{
	Oid list = scd2_ensure_companion(history, kind);

	/* Triggers keep what they know of the lists until the history changes. */
	CacheInvalidateRelcacheByRelid(history->relid);
	return (Editor){history,
					kind,
					list,
					scd2_relation_sql(list),
					scd2_same_key_sql(history, "h", "r"),
					columns != NIL ? scd2_text_array_sql(columns) : NULL,
					scd2_enter_owner(list)};
}

/* Adds an entry for each row "r" of a FROM clause, which has _scd2_at and these columns. */
static int64
add_entries(const Editor *editor, ColumnSet columns, const char *from)
{
	const char *number = scd2_companions[editor->kind].first_column;

	return (int64) scd2_execute_lookup(
		NULL,
		psprintf("INSERT INTO %s (%s, _scd2_kind, _scd2_at, " NULLS_COLUMN ", %s)"
				 " SELECT coalesce((SELECT max(%s) FROM %s), 0) + row_number() OVER (),"
				 " '%c', r._scd2_at, %s, %s FROM %s",
				 editor->table, number, scd2_column_list(editor->history, columns, ""),
				 number, editor->table, editor->names != NULL ? ENTRY_BLANK : ENTRY_SKIP,
				 editor->names != NULL ? editor->names : "NULL",
				 scd2_column_list(editor->history, columns, "r."), from));
}

static void
delete_entries(const Editor *editor, const char *keys, const char *condition)
{
	(void) scd2_execute_lookup(NULL,
							   psprintf("DELETE FROM %s h USING %s", editor->table,
										scd2_rows_of_keys(editor->history, editor->relid,
														  keys, condition)));
}

/* A condition: a companion has no row of this kind at the start of the version "h". */
static char *
starts_without(const History *history, CompanionKind companion, RowKind kind)
{
	Oid relid = scd2_find_companion(history, companion);

	if (!OidIsValid(relid))
		return "true";
	return psprintf("NOT EXISTS (SELECT FROM %s b WHERE %s AND b._scd2_at = h._available_from"
					" AND b._scd2_kind = '%c' OFFSET 0)",
					scd2_relation_sql(relid), scd2_same_key_sql(history, "b", "h"), kind);
}

/*
 * A lateral subquery for the last of the rows "h" of the entity "r" that meet a
 * condition.
 */
static char *
last_row(const Editor *editor, const char *table, const char *time, const char *condition)
{
	return psprintf("LATERAL (SELECT * FROM %s h WHERE %s AND %s ORDER BY h.%s DESC LIMIT 1)",
					table, editor->same_key, condition, time);
}

/*
 * A query for each key with the time and the rank of its entity's newest event.  That is
 * the last remembered one "e", or the one that starts the version "v".  If a purge has
 * left neither, the start of the first version stands for it.
 */
static char *
newest_events(const Editor *editor, Oid events)
{
	const History *history = editor->history;
	char *table = scd2_relation_sql(events);
	StringInfo ranks = makeStringInfo();

	foreach_column(c, history->order)
	{
		const char *name = quote_identifier(history->columns[c].name);

		if (history->columns[c].use == COLUMN_KEY)
			continue;
		appendStringInfo(ranks,
						 ", CASE WHEN e._scd2_at IS NULL OR e._scd2_at < v._available_from%s"
						 " THEN v.%s ELSE e.%s END AS %s",
						 scd2_event_keeps(&history->columns[c])
							 ? ""
							 : " OR e._scd2_kind = 'r'",
						 name, name, name);
	}
	return psprintf("SELECT %s, coalesce(greatest(e._scd2_at, v._available_from),"
					" (SELECT min(h._available_from) FROM %s h WHERE %s)) AS _scd2_at%s"
					" FROM scd2_rows r LEFT JOIN %s e ON true LEFT JOIN %s v ON true",
					scd2_column_list(history, history->key, "r."), history->sql,
					editor->same_key, ranks->data,
					last_row(editor, table, "_scd2_at",
							 psprintf("h._scd2_kind IN ('%c', '%c')", ROW_LIVE,
									  ROW_DELETE)),
					last_row(editor, history->sql, FROM_COLUMN,
							 psprintf("NOT h._deleted AND %s AND %s",
									  starts_without(history, COMPANION_EVENTS,
													 ROW_RETURN),
									  starts_without(history, COMPANION_CORRECTIONS,
													 ROW_CUT))));
}

/* In sync time: each key with the instant of the last load that can have had its entity. */
static char *
last_loads(const Editor *editor, TimestampTz latest_at)
{
	return psprintf("SELECT %s, greatest(v._available_from, %s) AS _scd2_at FROM scd2_rows r, %s v",
					scd2_column_list(editor->history, editor->history->key, "r."),
					scd2_instant_sql(latest_at),
					last_row(editor, editor->history->sql, FROM_COLUMN,
							 starts_without(editor->history, COMPANION_CORRECTIONS,
											ROW_CUT)));
}

static char *
has_row_in(const Editor *editor, const char *table, const char *condition)
{
	return psprintf("EXISTS (SELECT FROM %s h WHERE %s AND %s OFFSET 0)", table,
					editor->same_key, condition);
}

/*
 * Lists a redaction, up to the newest event of each entity.  An entity without one is
 * listed from the beginning of time, if it has rejects.  Entries that say less give way.
 */
void
scd2_list_redactions(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	List *names = scd2_copied_names(history, spec->columns);
	TimestampTz latest_at = scd2_previous_run(history).latest_at;
	ColumnSet columns = {0};
	Editor editor;
	int64 former;
	bool isnull;

	if (names == NIL)
		return;
	editor = begin_editing(history, COMPANION_REDACTIONS, names);
	(void) scd2_execute("SELECT max(_scd2_redaction) FROM %s", editor.table);
	former = DatumGetInt64(scd2_result(0, &isnull));

	for (int c = 0; c < history->ncolumns; c++)
	{
		if (scd2_is_member(history->key, c) ||
			(history->event_time && scd2_is_member(history->order, c)))
			scd2_add_member(&columns, c);
	}
	(void) add_entries(&editor, columns,
					   psprintf("(%s OFFSET 0) r WHERE r._scd2_at IS NOT NULL",
								history->event_time
									? newest_events(&editor,
													scd2_find_companion(history,
																		COMPANION_EVENTS))
									: last_loads(&editor, latest_at)));
	if (OidIsValid(target->rejects))
		(void)
			add_entries(&editor, history->key,
						psprintf("(SELECT %s, '-infinity'::timestamptz AS _scd2_at FROM scd2_rows r"
								 " WHERE %s AND NOT %s) r",
								 scd2_column_list(history, history->key, "r."),
								 has_row_in(&editor, scd2_relation_sql(target->rejects),
											"true"),
								 has_row_in(&editor, editor.table,
											psprintf("h." NULLS_COLUMN " @> %s",
													 editor.names))));

	if (!isnull)
		delete_entries(&editor,
					   psprintf("(SELECT * FROM %s WHERE _scd2_redaction > " INT64_FORMAT
								" OFFSET 0)",
								editor.table, former),
					   psprintf("h._scd2_redaction < r._scd2_redaction AND h." NULLS_COLUMN
								" <@ r." NULLS_COLUMN
								" AND (h._scd2_at < r._scd2_at OR h._scd2_at = r._scd2_at AND %s <= 0)",
								history->event_time
									? scd2_compare_rank_sql(history, "h", "r")
									: "0"));
	scd2_leave_role(editor.saved);
}

/* Counts the keys that have an entry which meets a condition. */
static int64
count_listed(const Editor *editor, const char *condition)
{
	(void) scd2_execute_lookup(NULL,
							   psprintf("SELECT count(*) FROM scd2_rows r WHERE %s",
										has_row_in(editor, editor->table, condition)));
	return scd2_result_int64(0);
}

static int64
suppress(const Editor *editor)
{
	const History *history = editor->history;
	char *is_listed = editor->names == NULL
						  ? has_row_in(editor, editor->table,
									   psprintf("h._scd2_kind = '%c'", ENTRY_SKIP))
						  : psprintf("%s <@ ARRAY(SELECT unnest(h." NULLS_COLUMN
									 ") FROM %s h WHERE %s)",
									 editor->names, editor->table, editor->same_key);

	return add_entries(editor, history->key,
					   psprintf("(SELECT %s, 'infinity'::timestamptz AS _scd2_at"
								" FROM scd2_rows r WHERE NOT %s) r",
								scd2_column_list(history, history->key, "r."), is_listed));
}

static int64
lift(const Editor *editor)
{
	char *is_named = editor->names != NULL
						 ? psprintf("h." NULLS_COLUMN " && %s", editor->names)
						 : "true";
	int64 count = count_listed(editor, is_named);

	if (editor->names == NULL)
	{
		delete_entries(editor, "scd2_rows", "true");
		return count;
	}
	delete_entries(editor, "scd2_rows",
				   psprintf("h." NULLS_COLUMN " <@ %s", editor->names));
	(void) scd2_execute_lookup(NULL,
							   psprintf("UPDATE %s h SET " NULLS_COLUMN
										" = ARRAY(SELECT n FROM unnest(h." NULLS_COLUMN
										") n WHERE n <> ALL (%s)) FROM %s",
										editor->table, editor->names,
										scd2_rows_of_keys(editor->history, editor->relid,
														  "scd2_rows", is_named)));
	return count;
}

/*
 * Lists LoadSpec.key as suppressed, or for LOAD_UNSUPPRESS strikes it: in
 * LoadSpec.columns, or else wholly.  Returns how many keys that has changed something for.
 */
int64
scd2_list_suppressions(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	Spool *keys = scd2_register_keys(target, spec);
	int64 count = 0;

	if (spec->kind == LOAD_SUPPRESS ||
		OidIsValid(scd2_find_companion(history, COMPANION_SUPPRESSIONS)))
	{
		Editor editor = begin_editing(history, COMPANION_SUPPRESSIONS, spec->columns);

		count = spec->kind == LOAD_SUPPRESS ? suppress(&editor) : lift(&editor);
		scd2_leave_role(editor.saved);
	}
	scd2_spool_end(keys);
	return count;
}
