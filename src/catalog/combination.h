/*
 * combination.h
 *	  Describes a combined history: a view that is one history of two.
 *
 * The view's query is the only record of what it combines, so it follows renames and
 * dumps as any view does.  Nothing here checks rights or needs an SPI connection, unless
 * its comment says so.
 */
#ifndef SCD2_COMBINATION_H
#define SCD2_COMBINATION_H

#include "catalog/history.h"

/* The aliases that the view's query gives its two sides.  They are a stored format. */
#define HISTORY_ALIAS "scd2_history"
#define OTHER_ALIAS "scd2_other"

/* Starts the names of the columns of OTHER_ALIAS that hold the key of "other". */
#define OTHER_KEY_PREFIX "key_"

/* A column of the view. */
typedef struct CombinedColumn
{
	char *name;
	char *
		source; /* its name in the history that it comes from; NULL if a control column */
	bool is_other; /* that history is "other" */
} CombinedColumn;

/* All names are the present ones. */
typedef struct Combination
{
	Oid history;
	Oid other;
	List *other_key; /* the columns of "other" that the view matches */
	List *columns;	 /* of CombinedColumn, in the view's order */
} Combination;

/* combination.c */
extern Combination *scd2_find_combination(Oid relid);
extern List *scd2_combined_views(Oid relid);

#endif
