/*
 * published.h
 *	  Recognizes and finds the views that scd2_publish has made.
 *
 * Nothing here checks a right on the history.
 */
#ifndef SCD2_PUBLISHED_H
#define SCD2_PUBLISHED_H

#include "catalog/history.h"

/* The name of the WITH query that marks a published view, and of its history in FROM. */
#define PUBLISHED_MARK "scd2_published"
#define PUBLISHED_ALIAS "h"

typedef struct PublishedColumn
{
	char *name;
	char *source; /* the history's column that it is made from; NULL if none */
	Oid type;
	int32 typmod;
	Node *expression; /* as stored; NULL if the view is yet to be made */
	char *sql;		  /* the same as text; only ddl/published_views.c needs it */
} PublishedColumn;

typedef struct PublishedView
{
	Oid relid;
	Oid history;
	List *columns;	 /* of PublishedColumn */
	Node *condition; /* its WHERE clause, or NULL */
	bool has_past;	 /* it shows every live version */
} PublishedView;

/* published.c */
extern PublishedView *scd2_describe_published(Oid relid);
extern const PublishedColumn *scd2_published_column(List *columns, const char *source,
													Oid type);
extern List *scd2_published_views(Oid relid, Oid role);
extern List *scd2_views_publishing(Oid relid, const char *column);
extern bool scd2_is_published(Oid relid);
extern List *scd2_published_above(Oid relid);

/* house_names.c */
extern bool scd2_show_versions_alike(const PublishedView *a, const PublishedView *b);
extern History *scd2_describe_shown(Oid relid);
extern const char *scd2_house_name(const History *history, const char *control);
extern const char *scd2_own_column_sql(const History *history, const char *name);
extern char *scd2_versions_sql(const History *history);
extern char *scd2_own_columns_sql(const History *history, const char *alias);
extern char *scd2_own_row_sql(const History *history, const char *alias);
extern List *scd2_readable_names(const History *history);
extern List *scd2_readable_data_names(const History *history);
extern bool scd2_has_deleted(const History *history);

#endif
