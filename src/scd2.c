/*
 * scd2.c
 *	  The library's entry point.  Nothing here needs preloading.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "read/read.h"
#include "scd2.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
void _PG_init(void);
#endif

int scd2_filter_mode = FILTER_AUTO;

static const struct config_enum_entry filter_modes[] = {{"off", FILTER_OFF, false},
														{"auto", FILTER_AUTO, false},
														{"on", FILTER_ON, false},
														{"tiny", FILTER_TINY, false},
														{NULL, 0, false}};

void
_PG_init(void)
{
	DefineCustomEnumVariable("scd2.filter",
							 "Sets when a load skips unchanged rows by fingerprint.",
							 "It affects speed only, and exists for tests.",
							 &scd2_filter_mode, FILTER_AUTO, filter_modes, PGC_USERSET,
							 GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("scd2");

	scd2_install_inlining();
}

/* The extension's schema.  The server exports this lookup only from 16 on. */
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

/* One of the extension's functions, as generated SQL must spell it. */
char *
scd2_function_name(const char *name)
{
	return quote_qualified_identifier(get_namespace_name(scd2_schema()), name);
}

/* By name, since reading a history takes no rights on the extension's schema. */
Oid
scd2_trigger_function(const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(scd2_schema()));
}
