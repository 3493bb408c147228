/*
 * windows.h
 *	  What the readers that are window functions share.
 */
#ifndef SCD2_WINDOWS_H
#define SCD2_WINDOWS_H

#include "windowapi.h"

#include "read/read.h"

#define MAX_READER_ARGUMENTS 5

/* The state of one call site. */
typedef struct WindowCall
{
	WindowObject window;
	int64 position; /* of the current row among its entity's, from 0 */
	Walk *walk;

	/* The rest is for windows.c. */
	MemoryContext context; /* of the walk */
	MemoryContext scratch; /* of the version in the slot */
	TupleTableSlot *slot;
	int count;
	NullableDatum arguments[MAX_READER_ARGUMENTS];
	int16 lengths[MAX_READER_ARGUMENTS];
	bool by_value[MAX_READER_ARGUMENTS];
} WindowCall;

/* windows.c */
extern char *scd2_window_row_sql(const History *history, const char *alias,
								 const char *fields);
extern char *scd2_window_sql(const History *history);
extern void scd2_window_walk_init(Walk *walk, const History *history, List *fields);
extern WindowCall *scd2_window_call(FunctionCallInfo fcinfo, int count,
									Walk *(*begin)(FunctionCallInfo fcinfo));
extern TupleTableSlot *scd2_window_version(WindowCall *call, int argno, int ahead);

#endif
