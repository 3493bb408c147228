/*
 * compat.h
 *	  Lets the rest of the code use the newest server's spelling.
 */
#ifndef SCD2_COMPAT_H
#define SCD2_COMPAT_H

/* Their declarations must be read before the macros below are defined. */
#include "access/genam.h"
#include "access/htup_details.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/tuplesort.h"

#if PG_VERSION_NUM < 150001
#error "scd2 needs PostgreSQL 15.1 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
/* scd2 calls object_aclcheck only for schemas, and object_ownercheck only for tables. */
#define object_aclcheck(classid, schema, roleid, mode)                                   \
	pg_namespace_aclcheck(schema, roleid, mode)
#define object_ownercheck(classid, relid, roleid) pg_class_ownercheck(relid, roleid)

/* Before 16 there is no "copy" argument, and the datum is always copied. */
#define tuplesort_getdatum(sort, forward, copy, value, isnull, abbreviation)             \
	tuplesort_getdatum(sort, forward, value, isnull, abbreviation)

/* Before 16 an update needs new entries in every index or in none, so this is a bool. */
typedef bool TU_UpdateIndexes;
#define TU_None false
#endif

#if PG_VERSION_NUM < 170000
#define reindex_relation(statement, relid, flags, params)                                \
	reindex_relation(relid, flags, params)
#endif

#if PG_VERSION_NUM < 180000
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#define heap_form_minimal_tuple(desc, values, nulls, extra)                              \
	heap_form_minimal_tuple(desc, values, nulls)
#define index_beginscan(table, index, snapshot, instrument, keys, orderings)             \
	index_beginscan(table, index, snapshot, keys, orderings)
#endif

#endif
