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
extern void scd2_warn_of_attached_name(const History *history, const char *from,
									   const char *to);

/* change_clock.c */
extern void scd2_change_clock(History *history, const Settings *before);

/* stacked.c */
#define TRIGGERS_AND_EXPORTS                                                             \
	"A trigger dates rows by its transaction, and cannot tell when an export is whole."

extern void scd2_merge_exports(FunctionCallInfo fcinfo, LoadCall *call,
							   TimestampTz previous);

/* loader.c */
extern void scd2_change_loader(History *history, const Settings *before, Jsonb *changes);
extern void scd2_note_supplied(const History *history);
extern void scd2_suggest_loader(const History *history);

/* reconfigure.c */
extern bool scd2_keeps_key(const History *history, const Settings *before);
extern bool scd2_keeps_clock(const History *history, const Settings *before);
extern bool scd2_is_filled(const History *history);
extern void scd2_validate_settings(History *history);
extern void scd2_reconfigure(History *history, const Settings *before,
							 bool may_change_clock);
extern void scd2_finish_setup(History *history);

/* reshape.c */
extern History *scd2_open_to_reshape(Oid relid, const char *call, const char *action);
extern void scd2_lock_to_reshape(const History *history);

#endif
