/*
 * commands.h
 *	  The SQL functions that set a history up, load it and repair it.
 */
#ifndef SCD2_COMMANDS_H
#define SCD2_COMMANDS_H

#include "load/run/run.h"

/* load.c */
extern LoadResult scd2_run_call(const LoadCall *call);

/* reconfigure.c */
extern bool scd2_is_filled(const History *history);
extern void scd2_validate_settings(History *history);
extern void scd2_reconfigure(History *history, const Settings *before);
extern void scd2_finish_setup(History *history);

#endif
