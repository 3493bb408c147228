/*
 * sql.c
 *	  Runs generated SQL, and writes names and constants for it.
 *
 * Statements run under the caller's search path, since users' views and triggers run
 * inside them.  So generated SQL qualifies every relation, type, function and operator,
 * unless it runs inside scd2_enter_role.
 *
 * The functions that run a statement do so as the current role.  All but
 * scd2_for_each_row need an SPI connection.  They leave the rows in SPI_tuptable and,
 * unlike SPI, do not change the current memory context.  A statement that may write has
 * the pass (see pass.c).
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/common.h"

typedef struct CallbackReceiver
{
	DestReceiver pub;
	RowCallback callback;
	void *arg;
	MemoryContext row_context;
} CallbackReceiver;

/*
 * Raises an internal error if an SPI status is negative.  "what" goes into the message.
 */
void
scd2_check_spi(int status, const char *what)
{
	if (status < 0)
		elog(ERROR, "SPI failed with %s: %s", SPI_result_code_string(status), what);
}

/* Opens an SPI connection, whose memory context becomes current. */
void
scd2_connect(void)
{
	scd2_check_spi(SPI_connect(), "connect");
}

/* Closes the SPI connection, and frees all that was allocated in its memory context. */
void
scd2_disconnect(void)
{
	scd2_check_spi(SPI_finish(), "finish");
}

/* Runs a statement, and then restores the memory context, which SPI changes. */
static uint64
run_with(const char *sql, const SPIExecuteOptions *options)
{
	MemoryContext caller = CurrentMemoryContext;
	int level = scd2_pin_constants();
	ErrorContextCallback pass;

	scd2_begin_pass(&pass);
	scd2_check_spi(SPI_execute_extended(sql, options), sql);
	scd2_end_pass(&pass);
	scd2_unpin(level);
	MemoryContextSwitchTo(caller);
	return SPI_processed;
}

static uint64
run(const char *sql, bool read_only)
{
	return run_with(sql, &(SPIExecuteOptions){.read_only = read_only});
}

static char *format_sql(const char *format, va_list args) pg_attribute_printf(1, 0);

static char *
format_sql(const char *format, va_list args)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (;;)
	{
		va_list copy;
		int needed;

		va_copy(copy, args);
		needed = appendStringInfoVA(&sql, format, copy);
		va_end(copy);
		if (needed == 0)
			return sql.data;
		enlargeStringInfo(&sql, needed);
	}
}

/*
 * Formats and runs a statement, and returns the number of rows that it read or wrote.
 * Under READ COMMITTED it takes a new snapshot, and so sees what the previous holder of
 * a lock has committed.
 */
uint64
scd2_execute(const char *format, ...)
{
	va_list args;
	char *sql;

	va_start(args, format);
	sql = format_sql(format, args);
	va_end(args);
	return run(sql, false);
}

/*
 * As scd2_execute, inside scd2_enter_role.  Pass the current role to get only the pinned
 * search path, as for a query on the catalogs.
 */
uint64
scd2_execute_as(Oid role, const char *format, ...)
{
	SavedRole saved = scd2_enter_role(role);
	va_list args;
	uint64 count;

	va_start(args, format);
	count = run(format_sql(format, args), false);
	va_end(args);
	scd2_leave_role(saved);
	return count;
}

/* As scd2_execute, and passes each row of RETURNING to a callback as it is written. */
uint64
scd2_execute_each(const char *sql, RowCallback callback, void *arg)
{
	return run_with(sql, &(SPIExecuteOptions){.dest = scd2_row_receiver(callback, arg)});
}

static void
run_statement(void *sql)
{
	(void) run(sql, false);
}

/* Runs a statement as scd2_execute does, inside scd2_catch, and returns that result. */
ErrorData *
scd2_catch_statement(const char *sql)
{
	return scd2_catch(run_statement, unconstify(char *, sql));
}

/* Runs a read-only query under the active snapshot, and returns its number of rows. */
uint64
scd2_read(const char *sql)
{
	return run(sql, true);
}

/* As scd2_read, but sees all that has committed by now, at any isolation level. */
uint64
scd2_read_latest(const char *sql)
{
	uint64 count;

	PushActiveSnapshot(GetLatestSnapshot());
	count = scd2_read(sql);
	PopActiveSnapshot();
	return count;
}

/*
 * Formats and runs a query on the system catalogs inside scd2_enter_role, and returns its
 * number of rows.  It sees them as they are now at any isolation level, as DDL does.
 */
uint64
scd2_read_catalogs(const char *format, ...)
{
	SavedRole saved = scd2_enter_role(GetUserId());
	va_list args;
	uint64 count;

	CommandCounterIncrement();
	va_start(args, format);
	count = scd2_read_latest(format_sql(format, args));
	va_end(args);
	scd2_leave_role(saved);
	return count;
}

/*
 * Returns a column, counted from 0, of the last statement's first row, which must
 * exist.
 */
Datum
scd2_result(int column, bool *isnull)
{
	return SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, column + 1,
						 isnull);
}

/* Returns that row's first column, which is a bigint or a timestamptz, or "if_null". */
int64
scd2_result_int64(int64 if_null)
{
	bool isnull;
	Datum value = scd2_result(0, &isnull);

	return isnull ? if_null : DatumGetInt64(value);
}

/* Returns the first column of each row of the last statement, as C strings. */
List *
scd2_result_texts(void)
{
	List *texts = NIL;

	for (uint64 i = 0; i < SPI_tuptable->numvals; i++)
		texts =
			lappend(texts, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
	return texts;
}

/* Runs a query by scd2_read_catalogs, and returns its first column's OIDs. */
List *
scd2_read_oids(const char *sql)
{
	uint64 count = scd2_read_catalogs("%s", sql);
	List *oids = NIL;
	bool isnull;

	for (uint64 i = 0; i < count; i++)
		oids = lappend_oid(oids, DatumGetObjectId(SPI_getbinval(SPI_tuptable->vals[i],
																SPI_tuptable->tupdesc, 1,
																&isnull)));
	return oids;
}

/*
 * Returns the views and other relations whose rules refer to a relation, in OID order
 * and not locked.  Needs an SPI connection.
 */
List *
scd2_dependent_views(Oid relid)
{
	return scd2_read_oids(
		psprintf("SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid"
				 " WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass"
				 " AND d.refobjid = %u AND r.ev_class <> d.refobjid ORDER BY 1",
				 relid));
}

/*
 * Returns the views of one kind that read a relation, also through other views, but not
 * through one of that kind.  They are not locked.  Needs an SPI connection.
 */
List *
scd2_views_above(Oid relid, bool (*is_of_kind)(Oid view))
{
	List *relations = list_concat(list_make1_oid(relid), scd2_dependent_views(relid));
	List *found = NIL;

	/* The list grows as it is walked. */
	for (int i = 1; i < list_length(relations); i++)
	{
		Oid relation = list_nth_oid(relations, i);

		if (is_of_kind(relation))
			found = lappend_oid(found, relation);
		else if (get_rel_relkind(relation) == RELKIND_VIEW)
			relations = list_concat_unique_oid(relations, scd2_dependent_views(relation));
	}
	return found;
}

/* Does scd2_execute see a row in this relation?  Its name must be quoted for SQL. */
bool
scd2_has_rows(const char *relation)
{
	return scd2_execute("SELECT FROM %s LIMIT 1", relation) > 0;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	CallbackReceiver *receiver = (CallbackReceiver *) self;
	MemoryContext caller = MemoryContextSwitchTo(receiver->row_context);

	slot_getallattrs(slot);
	receiver->callback(slot, receiver->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(receiver->row_context);
	return true;
}

static void
start_receiver(DestReceiver *self, int operation, TupleDesc desc)
{
}

static void
stop_receiver(DestReceiver *self)
{
}

/*
 * Makes a destination that passes each row to a callback.  It goes with the current
 * context.
 */
DestReceiver *
scd2_row_receiver(RowCallback callback, void *arg)
{
	CallbackReceiver *receiver = palloc(sizeof(CallbackReceiver));

	*receiver = (CallbackReceiver){.pub = {receive_row, start_receiver, stop_receiver,
										   stop_receiver, DestNone},
								   .callback = callback,
								   .arg = arg};
	receiver->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);
	return &receiver->pub;
}

/* As scd2_for_each_row, but on the current connection, whose registered rows it can read. */
void
scd2_read_each(const char *sql, ParamListInfo params, RowCallback callback, void *arg)
{
	SPIExecuteOptions options = {.params = params,
								 .read_only = true,
								 .dest = scd2_row_receiver(callback, arg)};
	MemoryContext caller = CurrentMemoryContext;
	int level = scd2_pin_constants();

	scd2_check_spi(SPI_execute_extended(sql, &options), sql);
	scd2_unpin(level);
	MemoryContextSwitchTo(caller);
}

/*
 * Passes each row of a query to a callback, which may leak: its memory is reset after
 * every row.  The query may run in parallel, so the callback must neither write nor
 * start a subtransaction.  It may start another scan.
 *
 * Opens its own SPI connection.  Uses the active snapshot, as a STABLE function must; a
 * writer must have pushed one after taking its locks.
 */
void
scd2_for_each_row(const char *sql, ParamListInfo params, RowCallback callback, void *arg)
{
	scd2_connect();
	scd2_read_each(sql, params, callback, arg);
	scd2_disconnect();
}

/*
 * Lets statements on the current SPI connection read a tuplestore under a name,
 * replacing any earlier one of that name.  "context" must last as long as they do.
 */
void
scd2_register_rows(const char *name, Tuplestorestate *rows, TupleDesc desc,
				   MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));

	relation->md.name = pstrdup(name);
	relation->md.tupdesc = desc;
	relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	relation->md.enrtuples = (double) tuplestore_tuple_count(rows);
	relation->reldata = rows;

	(void) SPI_unregister_relation(name);
	scd2_check_spi(SPI_register_relation(relation), name);
	MemoryContextSwitchTo(caller);
}

/*
 * Returns a relation's qualified, quoted name.  Raises an error if it has been dropped.
 */
char *
scd2_relation_sql(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid),
				errhint("It may have been dropped while this call waited for a lock."));
	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relid)),
									  name);
}

/* Returns a type's name in a form that does not depend on the search path. */
char *
scd2_type_sql(Oid type, int32 typmod)
{
	return format_type_extended(type, typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

/* Returns a timestamptz constant that means the same under any parameters. */
char *
scd2_instant_sql(TimestampTz instant)
{
	return psprintf("'%s'::pg_catalog.timestamptz", scd2_instant_text(instant));
}

/* Returns a date constant that means the same under any parameters. */
char *
scd2_day_sql(DateADT day)
{
	return psprintf("'%s'::pg_catalog.date", scd2_day_text(day));
}

/* Returns a typed constant for a value that is not null, printed with fixed styles. */
char *
scd2_value_sql(Oid type, Datum value)
{
	return psprintf("%s::%s", quote_literal_cstr(scd2_stable_text(type, value, "UTC")),
					scd2_type_sql(type, -1));
}

/* Returns a quoted string literal, or the keyword NULL for a null pointer. */
char *
scd2_nullable_literal(const char *text)
{
	return text == NULL ? "NULL" : quote_literal_cstr(text);
}

/* Returns "a, b" for a list of names, each quoted as needed. */
char *
scd2_name_list(List *names)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, names)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	return list.data;
}

/* Returns "a = NULL, b = NULL" for a list of names, each quoted as needed. */
char *
scd2_null_assignments(List *names)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach(cell, names)
		appendStringInfo(sql, "%s%s = NULL", sql->len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	return sql->data;
}

/* Returns a text[] constant for a list of C strings. */
char *
scd2_text_array_sql(List *texts)
{
	StringInfo items = makeStringInfo();
	ListCell *cell;

	foreach(cell, texts)
		appendStringInfo(items, "%s%s", items->len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));
	return psprintf("ARRAY[%s]::pg_catalog.text[]", items->data);
}
