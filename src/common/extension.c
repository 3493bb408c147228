/*
 * extension.c
 *	  Finds the extension's schema and functions, and checks how those are declared.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/execnodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/common.h"

/* Returns the extension's schema.  The server exports this lookup only from 16 on. */
Oid
scd2_schema(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid schema;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("scd2"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "extension \"scd2\" is not installed in this database");
	schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	return schema;
}

/* Is the function one of the extension's?  That need not be installed in this database. */
bool
scd2_is_own_function(Oid function)
{
	Oid extension = getExtensionOfObject(ProcedureRelationId, function);

	return OidIsValid(extension) && extension == get_extension_oid("scd2", true);
}

/* Returns the qualified, quoted name of one of the extension's functions, for SQL. */
char *
scd2_function_name(const char *name)
{
	return quote_qualified_identifier(get_namespace_name(scd2_schema()), name);
}

/*
 * Returns the OID of one of the extension's functions without arguments, or InvalidOid.
 * It reads the syscache directly, because the usual lookup needs USAGE on the
 * extension's schema and reading a history must not.
 */
Oid
scd2_trigger_function(const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(scd2_schema()));
}

/* Raises the error for a function whose declaration does not suit its code. */
void
scd2_refuse_declaration(FunctionCallInfo fcinfo)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
			errmsg("the declaration of function \"%s\" does not match scd2's library",
				   get_func_name(fcinfo->flinfo->fn_oid)),
			errhint(
				"Install the library and the scripts of one release of scd2, reconnect, and run ALTER EXTENSION scd2 UPDATE."));
}

/*
 * Raises an error if the function being called was declared with other counts than its
 * code has.  The code would otherwise read past its arguments, or return garbage.
 */
void
scd2_check_declaration(FunctionCallInfo fcinfo, int arguments, int columns)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	int declared =
		result != NULL && IsA(result, ReturnSetInfo) && result->expectedDesc != NULL
			? result->expectedDesc->natts
			: 0;
	const Node *call = fcinfo->flinfo->fn_expr;
	bool returns_records = call != NULL && IsA(call, FuncExpr) &&
						   ((const FuncExpr *) call)->funcresulttype == RECORDOID;

	if ((arguments != ANY_COUNT && PG_NARGS() != arguments) ||
		(columns > 0 && declared != columns) || (columns == 0 && returns_records))
		scd2_refuse_declaration(fcinfo);
}
