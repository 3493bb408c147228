/*
 * combine.h
 *	  Makes combined histories.  catalog/combination.c reads back what is made here.
 */
#ifndef SCD2_COMBINE_H
#define SCD2_COMBINE_H

#include "read/read.h"

/* A combined history that is to be made. */
typedef struct Combining
{
	const History *history;
	const History *other;
	List *on_columns; /* of "history"; they match the key of "other", in its order */
	List *columns;	  /* of CombinedColumn, in the view's order */
	bool looks_up;	  /* "other" is a view, and is to be read one key at a time */
} Combining;

/* query.c */
extern char *scd2_combined_sql(const Combining *combining);

#endif
