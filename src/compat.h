/*
 * compat.h
 *	  Lets the rest of the code use the newest server's spelling.
 */
#ifndef SCD2_COMPAT_H
#define SCD2_COMPAT_H

#if PG_VERSION_NUM < 150001
#error "scd2 needs PostgreSQL 15.1 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
/* Each is only ever asked about one kind of object. */
#define object_aclcheck(classid, schema, roleid, mode)                                   \
	pg_namespace_aclcheck(schema, roleid, mode)
#define object_ownercheck(classid, relid, roleid) pg_class_ownercheck(relid, roleid)
#endif

#endif
