/*
 * adopt.h
 *	  Histories that other tools wrote.
 */
#ifndef SCD2_ADOPT_H
#define SCD2_ADOPT_H

#include "ddl/ddl.h"

#define MAX_BOOKKEEPING 6

/* How a tool lays its history out.  Only the first two columns must be there. */
typedef struct ForeignLayout
{
	const char *name;
	const char *from;
	const char *until;
	const char *deleted;
	const char *id;
	const char *recorded;
	const char *bookkeeping[MAX_BOOKKEEPING]; /* further columns to hide */
	const char *zone;	  /* of times without one, if the tool fixes it */
	const char *end_step; /* from an inclusive end to the next start */

	/* Only for scd2_publish. */
	const char *current;  /* the flag of the current version */
	const char *updated;  /* a copy of the start */
	const char *open_end; /* the end of an open version, unless that is null */
	bool has_tombstones;  /* the tool always writes "deleted" */
	bool writes_text;	  /* in "id" and "deleted" */

	bool is_generic; /* another tool's table may have such columns as data */
} ForeignLayout;

/* Another tool's table, and how its times are read. */
typedef struct AdoptedTable
{
	Oid relid;
	const ForeignLayout *layout;
	const Settings *settings;
} AdoptedTable;

/* Makes an adopted view, given its name, its select list and its table. */
#define ADOPTED_VIEW                                                                     \
	"CREATE OR REPLACE VIEW %s WITH (security_invoker) AS SELECT %s FROM %s s"

/* layouts.c */
extern const ForeignLayout *scd2_stored_layout(const char *name);
extern const ForeignLayout *scd2_named_layout(const char *name);
extern const ForeignLayout *scd2_recognize_layout(const char *source, List *columns,
												  const char *from);

/* validity.c */
extern Oid scd2_foreign_type(const AdoptedTable *table, const char *column);
extern void scd2_refuse_foreign_type(const AdoptedTable *table, const char *column,
									 const char *wanted);
extern char *scd2_start_sql(const AdoptedTable *table, const char *column);
extern char *scd2_end_sql(const AdoptedTable *table, const char *column);
extern char *scd2_recording_sql(const AdoptedTable *table, const char *column,
								const char *from);

/* deletion.c */
extern char *scd2_deletion_sql(const char *value, Oid type);

/* effective.c */
extern TupleDesc scd2_with_effective_column(const History *history, TupleDesc shape);
extern char *scd2_effective_sql(const History *history, TupleDesc shape,
								const char *instant);

/* adopt.c */
extern void scd2_ignore_surrogate(Settings *settings);

/* reconfigure.c */
extern void scd2_reconfigure_adopted(History *history, const Settings *before);

#endif
