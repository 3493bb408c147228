/*
 * ledger.h
 *	  The guarded tables: accumulations, captures and ledgers.
 *
 * They have no versions, but are described, locked, matched to a source and logged
 * as a history is.  A writer calls, in this order:
 *
 *		scd2_open_target		locks, and finds the table if there is one
 *		(sets its settings)
 *		scd2_prepare_target		creates it, or lets it follow the source
 *		(writes)
 *		scd2_close_target		logs the run
 */
#ifndef SCD2_LEDGER_H
#define SCD2_LEDGER_H

#include "ddl/ddl.h"
#include "load/load.h"

#define DAY_COLUMN "_day"
#define ROWS_COLUMN "_rows"
#define FOR_MONTH_COLUMN "_for_month"

/* In the order in which close.c and adjust.c supply them. */
#define LEDGER_COLUMNS "_rows, _for_month, _booked_month, _kind, _reason, _recorded_at"

/*
 * The state of one call that writes to a guarded table.
 *
 * A function that takes a Target runs between scd2_open_target and scd2_close_target,
 * which provide the SPI connection, the locks and the active snapshot.  It acts as the
 * current role unless it says otherwise.  One that takes or returns column positions,
 * or writes SQL for the source's values, also needs scd2_prepare_target to have run.
 */
typedef struct Target
{
	TableKind kind;
	bool dry_run;
	RangeVar *name;	 /* NULL if the call took a regclass */
	History *table;	 /* its relid is invalid until it exists */
	Settings before; /* the settings before this call changed them */
	bool is_first;	 /* it has no stored settings: it is new, or a user's table */
	bool is_new;	 /* this call creates it */

	Oid source;
	TupleDesc shape;  /* the source's columns */
	char *source_sql; /* its rows but the skipped ones, for a FROM clause */
	History *history; /* the source, if that is one */
	SourceMap *map;	  /* NULL until scd2_prepare_target */

	Run run; /* what scd2_close_target logs */
	Progress progress;
} Target;

/* target.c */
extern Target *scd2_open_target(FunctionCallInfo fcinfo, TableKind kind, const char *call,
								bool dry_run);
extern void scd2_prepare_target(Target *target);
extern void scd2_refuse_empty(const Target *target, const char *which);
extern void scd2_close_target(Target *target);

/* options.c */
extern List *scd2_columns_from_call(const Target *target, FunctionCallInfo fcinfo,
									int argno, const char *argument);
extern void scd2_column_from_call(const Target *target, FunctionCallInfo fcinfo,
								  int argno, const char *argument, char **setting);
extern void scd2_keep_setting(const Target *target, const char *setting, List *before,
							  List *after);
extern void scd2_refuse_setting_change(const Target *target, const char *setting);
extern void scd2_zone_from_call(Target *target, FunctionCallInfo fcinfo, int argno);
extern int scd2_setting_column(const Target *target, const char *name,
							   const char *setting);
extern void scd2_require_reached(const Target *target, DateADT day, const char *argument);

/* source.c */
extern ColumnSet scd2_provided_columns(const Target *target);
extern char *scd2_source_value(const Target *target, int c);
extern void scd2_choose_source_rows(Target *target);

/* copy.c */
extern void scd2_copy_source(Target *target, const char *control_names,
							 const char *control_values, const char *from);

/* measures.c */
extern ColumnSet scd2_measures(const Target *ledger);
extern char *scd2_finite_sql(const Target *ledger, int c, char *value);
extern char *scd2_net_sql(const Target *ledger, int c, const char *value);

/* months.c */
extern DayRange scd2_ledger_month(const Target *ledger, DateADT day);
extern DayRange scd2_month_from_call(const Target *ledger, FunctionCallInfo fcinfo,
									 int argno);
extern int scd2_month_column(const Target *ledger);
extern char *scd2_day_start_sql(const Target *ledger, int c, DateADT day);
extern bool scd2_is_purged_day(const Target *ledger, DateADT day);
extern char *scd2_source_until(const Target *ledger, DateADT last_day);
extern char *scd2_source_of_days(const Target *ledger, DayRange days);

/* redact.c */
extern int64 scd2_redact_rows(Oid relid, Jsonb *keys, List *columns);

/* closed.c */
typedef struct ClosedMonth
{
	DayRange days;
	List *columns; /* names of those that the source had at the close */

	/* For adjust.c. */
	bool is_skipped; /* the source no longer covers it */
	int64 written;	 /* rows of differences found */
} ClosedMonth;

extern List *scd2_closed_months(const Target *ledger);
extern ClosedMonth *scd2_find_month(List *months, DateADT first_day);
extern void scd2_ensure_register(const Target *ledger);
extern void scd2_register_month(const Target *ledger, DayRange month, int64 rows);
extern void scd2_register_adjustments(const Target *ledger, DayRange month, int64 rows);

#endif
