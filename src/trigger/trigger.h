/*
 * trigger.h
 *	  Carries the writes to a staging table into the pipeline.
 *
 * trigger.c is fired, statements.c gathers a statement's rows, and feed.c makes a load of
 * them, with what cache.c knows of the two tables.
 */
#ifndef SCD2_TRIGGER_H
#define SCD2_TRIGGER_H

#include "load/run/run.h"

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
	bool has_later_commands; /* a later command ran before its load began */
} Changes;

/* requirements.c */
extern bool scd2_has_unique_key(const LoadTarget *target);
extern void scd2_require_trigger_indexes(const LoadTarget *target);

/* cache.c */

/* What the catalogs say of a staging table and its history.  It is cached. */
typedef struct AttachedTable
{
	LoadTarget *target;
	bool deletes; /* the history mirrors the table */

	TupleDesc desc;		 /* the staging table's */
	AttrNumber *attnums; /* in that, of each column of the source's shape */
	Expr **virtuals; /* likewise, a virtual column's expression; NULL if there are none */
	bool has_unique_key;
	bool has_foreign_keys;

	MemoryContext context;
	List *locked;  /* the tables that a load uses */
	List *watched; /* the relations whose changes invalidate this */
	bool is_invalid;
	int users; /* loads that are running; it is not freed until there are none */
} AttachedTable;

extern void scd2_refuse_trigger(Oid table);
extern Oid scd2_find_staging_table(Oid history, Relation table);
extern AttachedTable *scd2_acquire_attached(Oid history, Oid staging, TimestampTz *now);
extern void scd2_release_attached(AttachedTable *attached);

/* order.c */
extern bool scd2_note_statement(const Changes *changes);

/* feed.c */
extern void scd2_load_changes(Changes *changes);

/* statements.c */
extern void scd2_open_statement(Oid history, CommandId command);
extern void scd2_collect_row(const Changes *statement, TupleTableSlot *old_row,
							 TupleTableSlot *new_row);
extern void scd2_close_statement(Oid history, CommandId command);

#endif
