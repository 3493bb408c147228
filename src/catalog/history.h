/*
 * history.h
 *	  Describes, finds and locks a history and the objects around it.
 *
 * Include this header, not its parts.  Nothing in this folder runs DDL; that is for ddl/.
 * Unless its comment says otherwise, a function needs no SPI connection, checks no
 * rights, and takes no lock on the history.  One that is given a History assumes that the
 * table is still locked.
 */
#ifndef SCD2_HISTORY_H
#define SCD2_HISTORY_H

#include "catalog/access.h"
#include "catalog/columns.h"
#include "catalog/companions.h"
#include "catalog/description.h"
#include "catalog/loaders.h"
#include "catalog/runs.h"
#include "catalog/settings.h"
#include "catalog/storage.h"

/* views.c */
#define CURRENT_VIEW_ALIAS "scd2_current"

extern bool scd2_is_current_view(Oid candidate, Oid relid, Oid role);
extern List *scd2_current_views(Oid relid, Oid role);
extern void scd2_lock_current_views(Oid relid);

#endif
