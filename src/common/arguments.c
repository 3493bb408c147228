/*
 * arguments.c
 *	  Reads the arguments of SQL-callable functions, and returns their rows.
 *
 * The functions that use this are not STRICT.  NULL means "the default" for most
 * arguments, and for the others it is an error, because a writer that silently did
 * nothing would hide the mistake.  A "name" parameter is the argument's name, for
 * messages.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/common.h"

/* Raises an error if the argument is NULL. */
void
scd2_require_argument(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (PG_ARGISNULL(argno))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name),
				errhint("Pass a value for \"%s\".", name));
}

/* Returns a boolean argument; NULL counts as false. */
bool
scd2_flag_argument(FunctionCallInfo fcinfo, int argno)
{
	return !PG_ARGISNULL(argno) && PG_GETARG_BOOL(argno);
}

/* Returns a text argument as a C string, or NULL if it is NULL. */
char *
scd2_text_argument(FunctionCallInfo fcinfo, int argno)
{
	return PG_ARGISNULL(argno) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(argno));
}

/*
 * Converts a text[] to a list of C strings, without repeats.  A null element is an
 * error.
 */
List *
scd2_text_list(Datum array, const char *name)
{
	List *result = NIL;
	Datum *items;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items,
					  &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		char *item;

		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument \"%s\" must not contain nulls", name),
					errhint(
						"Remove the null element, or double-quote it if it is the text NULL."));
		item = TextDatumGetCString(items[i]);
		if (scd2_exact_name(item, result) == NAME_UNKNOWN)
			result = lappend(result, item);
	}
	return result;
}

/* Returns a text[] argument as scd2_text_list does, or NIL if it is NULL. */
List *
scd2_list_argument(FunctionCallInfo fcinfo, int argno, const char *name)
{
	return PG_ARGISNULL(argno) ? NIL : scd2_text_list(PG_GETARG_DATUM(argno), name);
}

/*
 * Returns a regclass argument, which must not be NULL.  Checks that the relation
 * exists, since any number can be cast to regclass.  Takes no lock.
 */
Oid
scd2_relation_argument(FunctionCallInfo fcinfo, int argno, const char *name)
{
	scd2_require_argument(fcinfo, argno, name);
	if (get_rel_name(PG_GETARG_OID(argno)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", PG_GETARG_OID(argno)),
				errhint("Pass a table's name for \"%s\".", name));
	return PG_GETARG_OID(argno);
}

/* Adds a row to a result that InitMaterializedSRF has set up. */
void
scd2_return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * Adds one row of a query to the result.  The result's descriptor may have the dropped
 * columns of a row type, which the query lacks; they become nulls.
 */
static void
return_slot(TupleTableSlot *slot, void *arg)
{
	FunctionCallInfo fcinfo = arg;
	TupleDesc desc = ((ReturnSetInfo *) fcinfo->resultinfo)->setDesc;
	Datum *values = palloc0(sizeof(Datum) * desc->natts);
	bool *nulls = palloc(sizeof(bool) * desc->natts);
	int next = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		nulls[i] = true;
		if (TupleDescAttr(desc, i)->attisdropped)
			continue;

		/*
		 * Check the type.  The table's owner may have changed it, and a datum of the
		 * wrong type could crash the server.
		 */
		if (next >= slot->tts_nvalid ||
			TupleDescAttr(slot->tts_tupleDescriptor, next)->atttypid !=
				TupleDescAttr(desc, i)->atttypid)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("stored column \"%s\" does not have its original type",
						   NameStr(TupleDescAttr(desc, i)->attname)));
		values[i] = slot->tts_values[next];
		nulls[i] = slot->tts_isnull[next++];
	}
	scd2_return_row(fcinfo, values, nulls);
}

/*
 * Adds all rows of a query to a result that InitMaterializedSRF has set up.  Runs it by
 * scd2_for_each_row, so under the active snapshot and on its own SPI connection.
 */
void
scd2_return_query(FunctionCallInfo fcinfo, const char *sql, ParamListInfo params)
{
	scd2_for_each_row(sql, params, return_slot, fcinfo);
}
