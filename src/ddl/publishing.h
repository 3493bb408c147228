/*
 * publishing.h
 *	  Creates published views, and keeps them in step with their history.
 *
 * What the head of ddl.h says holds here too.
 */
#ifndef SCD2_PUBLISHING_H
#define SCD2_PUBLISHING_H

#include "catalog/published.h"
#include "ddl/ddl.h"

/* owner_rights.c */
extern char *scd2_owner_readable_sql(Oid history);
extern void scd2_check_row_security(Oid relid);

/* published_views.c */
extern Oid scd2_create_published(const History *history, const char *name, Oid schema,
								 List *columns, const char *condition);
extern void scd2_replace_published(const PublishedView *view, List *columns,
								   const char *condition);
extern void scd2_refresh_published_views(Oid view);
extern void scd2_hand_over_published(Oid history, Oid new_owner);
extern void scd2_rename_published_column(Oid relid, const char *from, const char *to);
extern List *scd2_drop_published_views(const History *history, ColumnSet columns);
extern List *scd2_drop_published_for_fold(Oid relid, const char *old, const char *new);

#endif
