/*
 * storage.h
 *	  The tables, indexes and sequence under a history.
 */
#ifndef SCD2_STORAGE_H
#define SCD2_STORAGE_H

#include "access/skey.h"

#include "catalog/description.h"

/* indexes.c */
/* A btree index on plain columns. */
typedef struct IndexSpec
{
	List *columns;	/* names */
	bool open_only; /* WHERE _available_until IS NULL */
	bool any_order; /* it may sort as it likes, if its equality is that of the columns */
} IndexSpec;

extern Oid scd2_find_index(Oid relid, IndexSpec spec, bool unique);
extern IndexSpec scd2_open_index(List *key);
extern IndexSpec scd2_start_index(List *key);
extern IndexSpec scd2_entity_index(const History *history);
extern List *scd2_events_key(const History *history);
extern List *scd2_corrections_key(const History *history);
extern Oid scd2_find_entity_index(const History *history, Oid companion);
extern Oid scd2_find_open_index(const History *history, Oid table, bool unique);
extern List *scd2_unique_columns(Oid relid, const char *first, Oid *index);
extern bool scd2_has_key_index(const History *history, List *key);
extern List *scd2_unique_open_keys(Oid relid);

/* version_ids.c */
extern int64 scd2_last_version_id(const History *history);
extern void scd2_reserve_version_ids(const History *history, const char *greatest);
extern bool scd2_version_ids_lag(const History *history, int64 traced);
extern bool scd2_catch_up_version_ids(const History *history, int64 traced);

/* partitions.c */
extern bool scd2_goes_by_key_and_start(const History *history, Relation table);
extern List *scd2_open_partitions(const History *history, const Datum *row);

/* storage.c */
/* A table with rows, and the index by which an entity is found in it. */
typedef struct Heap
{
	Oid relid;
	Oid index;
	ScanKey keys;	  /* one for each column of the index, without arguments */
	AttrNumber *data; /* attribute numbers, by position in History.columns */
	AttrNumber id;	  /* this and the rest: the control columns, if it has them */
	AttrNumber from;
	AttrNumber until;
	AttrNumber deleted;
	AttrNumber recorded;
	AttrNumber kind; /* this and the next: those of the events table */
	AttrNumber at;
} Heap;

/* The tables and indexes under a history. */
typedef struct Storage
{
	List *heaps;	   /* a Heap for each table with versions, indexed by open version */
	Heap *events;	   /* indexed by key and time; NULL in sync time */
	Heap *corrections; /* likewise; NULL if nothing was ever corrected */
	bool is_indexed;   /* false if an index is missing, and so a Heap above */
	bool is_shareable; /* ON CONFLICT can stop two writers of one new entity */
	bool is_partitioned;
	bool is_found_by_start; /* a version's key and start tell which table has it */
	bool has_rules;
	bool ends_change_more; /* setting a version's end may change its other columns too */
	List *references;	   /* names of the foreign keys that point at it */
	bool has_referenced_values; /* one points at other columns than _version_id */

	/*
	 * For load/write/direct.c, which writes without the executor.  It may do so only if
	 * is_plain: the history is one heap table with simple btree indexes, and no rules,
	 * write triggers, checks, domains, generated columns or own columns.
	 */
	bool is_plain;
	int unique_indexes; /* how many of "indexes" are unique */
	Oid sequence;		/* of _version_id; invalid unless that is an identity */
	List *indexes;		/* OIDs; that of open versions first */
	List *index_infos;	/* an IndexInfo for each */
} Storage;

extern Storage *scd2_describe_storage(const History *history);
extern const Heap *scd2_lock_heap(const History *history, const Storage *storage,
								  Oid relid);

#endif
