/*
 * arguments.c
 *	  Reads the arguments of SQL-callable functions, and returns their rows.
 *
 * The functions that use this are not STRICT.  NULL means "the default" for most
 * arguments, and for the others it is an error, because a writer that silently did
 * nothing would hide the mistake.  A "name" parameter is the argument's name, for
 * messages.  Texts and lists are held to the limits of limits.c.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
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

static char *
limited_argument(FunctionCallInfo fcinfo, int argno, size_t limit)
{
	char *value =
		PG_ARGISNULL(argno) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(argno));

	/* Readers come here for each row, so the name is looked up only for the error. */
	if (value != NULL && strlen(value) > limit)
		scd2_limit_text(value, limit, scd2_argument_name(fcinfo, argno));
	return value;
}

/*
 * Returns a text argument as a C string, or NULL if it is NULL.  Over MAX_TEXT_BYTES is
 * an error, so this is not for users' data.
 */
char *
scd2_text_argument(FunctionCallInfo fcinfo, int argno)
{
	return limited_argument(fcinfo, argno, MAX_TEXT_BYTES);
}

/* As scd2_text_argument, with the limit MAX_LONG_TEXT_BYTES. */
char *
scd2_prose_argument(FunctionCallInfo fcinfo, int argno)
{
	return limited_argument(fcinfo, argno, MAX_LONG_TEXT_BYTES);
}

/* Returns the jsonb argument "key", which must be neither NULL nor too long. */
Jsonb *
scd2_key_argument(FunctionCallInfo fcinfo, int argno)
{
	Jsonb *key;

	scd2_require_argument(fcinfo, argno, "key");
	key = PG_GETARG_JSONB_P(argno);
	scd2_limit_text(scd2_json_to_text(key), MAX_LONG_TEXT_BYTES, "key");
	return key;
}

/* The same, but it may be an array of keys, to each of which the limit applies. */
Jsonb *
scd2_keys_argument(FunctionCallInfo fcinfo, int argno)
{
	Jsonb *keys;

	scd2_require_argument(fcinfo, argno, "key");
	keys = PG_GETARG_JSONB_P(argno);
	if (!scd2_is_array_of_objects(keys))
		return scd2_key_argument(fcinfo, argno);
	for (uint32 i = 0; i < JB_ROOT_COUNT(keys); i++)
	{
		JsonbValue *key = getIthJsonbValueFromContainer(&keys->root, i);
		char *text = JsonbToCString(NULL, key->val.binary.data, key->val.binary.len);

		CHECK_FOR_INTERRUPTS();
		scd2_limit_text(text, MAX_LONG_TEXT_BYTES, "key");
		pfree(text);
		pfree(key);
	}
	return keys;
}

/*
 * Converts a text[] to a list of C strings, without repeats.  A null element is an
 * error, and so is a list or an element over its limit.
 */
List *
scd2_text_list(Datum array, const char *name)
{
	ArrayType *texts = DatumGetArrayTypeP(array);
	List *result = NIL;
	Datum *items;
	bool *nulls;
	int count;

	scd2_limit_list(ArrayGetNItems(ARR_NDIM(texts), ARR_DIMS(texts)), name);
	deconstruct_array(texts, TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		char *item;

		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument \"%s\" must not contain nulls", name),
					errhint(
						"Remove the null element, or double-quote it if it is the text NULL."));
		item = TextDatumGetCString(items[i]);
		scd2_limit_text(item, MAX_TEXT_BYTES, name);
		result = scd2_add_name(result, item);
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
