/*
 * loaders.h
 *	  What is known of loaders, and the defaults that they give a history.
 */
#ifndef SCD2_LOADERS_H
#define SCD2_LOADERS_H

#include "catalog/description.h"

/* loaders.c */
typedef struct LoaderColumn
{
	const char *name;
	const char *alias; /* of a position, another name that it may have */
	const char
		*value;	   /* of a time, its epoch_unit; of a deletion, the value that marks it */
	bool is_minor; /* of a position: it counts only within the one before */
} LoaderColumn;

/* Each array ends with a NULL name.  All but the first and "deletions" may be NULL. */
typedef struct LoaderSpec
{
	const char *const *bookkeeping; /* patterns */
	const char *const *ambiguous;	/* names that other tables have too */
	const LoaderColumn *deletions;	/* the first that a history has is used */
	const LoaderColumn *times;		/* likewise */
	const LoaderColumn *positions;	/* in the log; all that it has are used, in order */
	const char *unchanged;			/* stands for a value that was not sent */
	const char *unchanged_needs;	/* a column without which it never occurs */
} LoaderSpec;

extern const LoaderSpec scd2_loaders[LOADERS];

extern List *scd2_loader_names(const char *const *names);
extern char *scd2_find_loader_column(const LoaderColumn *column, List *names);
extern bool scd2_is_bookkeeping(const char *name, List *patterns);

/* loader_defaults.c */
extern bool scd2_is_given(const Settings *settings, const char *setting);
extern LoaderDefaults scd2_loader_defaults(const History *history, Loader loader);
extern void scd2_apply_loader(History *history, const Settings *before);
extern void scd2_take_up_deletion(Settings *settings, List *names);
extern List *scd2_supplied_settings(const Settings *settings);

#endif
