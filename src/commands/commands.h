/*
 * commands.h
 *	  The SQL functions that set a history up, load it and repair it.
 */
#ifndef SCD2_COMMANDS_H
#define SCD2_COMMANDS_H

#include "load/run/run.h"

/* load.c */
extern LoadResult scd2_run_call(const LoadCall *call);

/* attached_tables.c */
extern void scd2_check_attachments(const History *history);

/* change_clock.c */
extern void scd2_change_clock(History *history, const Settings *before);

/* stacked.c */
#define TRIGGERS_AND_EXPORTS                                                             \
	"A trigger dates rows by its transaction, and cannot tell when an export is whole."

extern void scd2_merge_exports(FunctionCallInfo fcinfo, LoadCall *call,
							   TimestampTz previous);

/* reconfigure.c */
extern bool scd2_is_filled(const History *history);
extern void scd2_validate_settings(History *history);
extern void scd2_reconfigure(History *history, const Settings *before,
							 bool may_change_clock);
extern void scd2_finish_setup(History *history);

#endif
