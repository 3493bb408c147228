/*
 * sql.c
 *	  Runs generated SQL, and spells names for it.
 *
 * The search path is the caller's, since users' views and triggers run inside
 * these statements.  So generated SQL qualifies every relation, type, function
 * and operator, unless it runs inside scd2_enter_role.
 *
 * Inside a writer each statement takes a new snapshot, and so sees what the
 * previous holder of the history's lock committed.
 */
#include "postgres.h"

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

void
scd2_check_spi(int status, const char *what)
{
	if (status < 0)
		elog(ERROR, "SPI failed with %s: %s", SPI_result_code_string(status), what);
}

void
scd2_connect(void)
{
	scd2_check_spi(SPI_connect(), "connect");
}

void
scd2_disconnect(void)
{
	scd2_check_spi(SPI_finish(), "finish");
}

/* SPI would leave its own memory context current. */
static uint64
run(const char *sql, bool read_only)
{
	MemoryContext caller = CurrentMemoryContext;
	int level = scd2_pin_constants();

	scd2_check_spi(SPI_execute(sql, read_only, 0), sql);
	scd2_unpin(level);
	MemoryContextSwitchTo(caller);
	return SPI_processed;
}

/* Runs a statement, and returns the number of rows that it read or wrote. */
uint64
scd2_execute(const char *format, ...)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (;;)
	{
		va_list args;
		int needed;

		va_start(args, format);
		needed = appendStringInfoVA(&sql, format, args);
		va_end(args);
		if (needed == 0)
			break;
		enlargeStringInfo(&sql, needed);
	}
	return run(sql.data, false);
}

static void
run_statement(void *sql)
{
	(void) run(sql, false);
}

/* Runs a statement under scd2_catch. */
ErrorData *
scd2_catch_statement(const char *sql)
{
	return scd2_catch(run_statement, unconstify(char *, sql));
}

/* Runs a query, under the active snapshot. */
uint64
scd2_read(const char *sql)
{
	return run(sql, true);
}

/* Also sees what has committed since the transaction's snapshot. */
uint64
scd2_read_latest(const char *sql)
{
	uint64 count;

	PushActiveSnapshot(GetLatestSnapshot());
	count = scd2_read(sql);
	PopActiveSnapshot();
	return count;
}

/* A column, counted from 0, of the first row of the last statement. */
Datum
scd2_result(int column, bool *isnull)
{
	return SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, column + 1,
						 isnull);
}

/* The first column of each row of the last statement, as text. */
List *
scd2_result_texts(void)
{
	List *texts = NIL;

	for (uint64 i = 0; i < SPI_tuptable->numvals; i++)
		texts =
			lappend(texts, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
	return texts;
}

/* The first column of each row of a query. */
List *
scd2_read_oids(const char *sql)
{
	uint64 count = run(sql, false);
	List *oids = NIL;
	bool isnull;

	for (uint64 i = 0; i < count; i++)
		oids = lappend_oid(oids, DatumGetObjectId(SPI_getbinval(SPI_tuptable->vals[i],
																SPI_tuptable->tupdesc, 1,
																&isnull)));
	return oids;
}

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
 * Hands each row of a query to a callback, which may leak: its memory is reset
 * after every row.  The query may run in parallel, so the callback must neither
 * write nor start a subtransaction.  It may start another scan.
 *
 * Uses the active snapshot, as a STABLE function must; a writer has pushed one
 * after taking its lock.
 */
void
scd2_for_each_row(const char *sql, ParamListInfo params, RowCallback callback, void *arg)
{
	CallbackReceiver receiver = {.pub = {receive_row, start_receiver, stop_receiver,
										 stop_receiver, DestNone},
								 .callback = callback,
								 .arg = arg};
	SPIExecuteOptions options = {.params = params,
								 .read_only = true,
								 .dest = &receiver.pub};
	int level = scd2_pin_constants();

	scd2_connect();
	receiver.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "scd2 row", ALLOCSET_DEFAULT_SIZES);
	scd2_check_spi(SPI_execute_extended(sql, &options), sql);
	scd2_disconnect();
	scd2_unpin(level);
}

/* Lets statements on this SPI connection read a tuplestore.  "context" must last as long. */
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

char *
scd2_type_sql(Oid type, int32 typmod)
{
	return format_type_extended(type, typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

char *
scd2_instant_sql(TimestampTz instant)
{
	return psprintf("'%s'::pg_catalog.timestamptz", scd2_instant_text(instant));
}

char *
scd2_day_sql(DateADT day)
{
	return psprintf("'%s'::pg_catalog.date", scd2_day_text(day));
}

char *
scd2_value_sql(Oid type, Datum value)
{
	return psprintf("%s::%s", quote_literal_cstr(scd2_stable_text(type, value, "UTC")),
					scd2_type_sql(type, -1));
}

char *
scd2_nullable_literal(const char *text)
{
	return text == NULL ? "NULL" : quote_literal_cstr(text);
}

/* "a, b", from a list of names. */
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
