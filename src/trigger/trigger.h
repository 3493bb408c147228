/*
 * trigger.h
 *	  Carries the writes to a staging table into the pipeline.
 */
#ifndef SCD2_TRIGGER_H
#define SCD2_TRIGGER_H

#include "load/load.h"

/* What one statement did to a staging table.  Rows have that table's descriptor. */
typedef struct Changes
{
	Oid history;
	Oid staging;
	CommandId command;
	Tuplestorestate *new_rows; /* or NULL */
	Tuplestorestate *old_rows; /* or NULL */
	Oid truncated;			   /* the table or a partition, about to lose all rows */
	bool has_updates;
	bool has_later_commands; /* as of the start of its load */
} Changes;

/* attach.c */
extern bool scd2_has_unique_key(const Load *load);

/* route.c */

/* All that is worked out once for a staging table and its history. */
typedef struct Route
{
	Load model;
	TupleDesc desc;		 /* the staging table's */
	AttrNumber *attnums; /* in that, of each column of the source's shape */
	Expr **virtuals; /* likewise, its expression if it is not stored; NULL if none is */

	bool has_unique_key;
	bool has_foreign_keys;

	MemoryContext context;
	List *locked;  /* the tables that a load uses */
	List *watched; /* and those whose changes make this stale */
	bool is_stale;
	int users;
} Route;

extern void scd2_refuse_trigger(Oid table);
extern Oid scd2_attached_table(Oid history, Relation table);
extern Route *scd2_acquire_route(Oid history, Oid staging, TimestampTz *now);
extern void scd2_release_route(Route *route);

/* feed.c */
extern void scd2_load_changes(Changes *changes);

/* statements.c */
extern void scd2_open_statement(Oid history, CommandId command);
extern void scd2_collect_row(const Changes *statement, TupleTableSlot *old_row,
							 TupleTableSlot *new_row);
extern void scd2_close_statement(Oid history, CommandId command);
extern bool scd2_note_statement(const Changes *changes);

#endif
