/*
 * cluster.h
 *	  Histories that Citus distributes.
 *
 * An entity's versions depend on no other entity, so a shard is a history of its own.
 * The coordinator keeps what belongs to a load as a whole: the lock, the instant, the
 * columns, the checks, the watermark and the log.  It hands the rest to the shards by
 * updating the mailbox, a companion with a row in each shard, whose trigger runs the
 * pipeline there.  To Citus that is one more write to many shards, which it runs in
 * parallel and commits in two phases.
 */
#ifndef SCD2_CLUSTER_H
#define SCD2_CLUSTER_H

#include "load/run/run.h"

#define SHARD_FUNCTION "_scd2_load_shard"
#define MESSAGE_COLUMN "_scd2_message"
#define DISTRIBUTE_HINT "Have its owner call scd2_distribute."

/* Is this kind of companion distributed with its history, given the history's clock? */
#define IS_SHARDED(history, kind)                                                        \
	((kind) == COMPANION_MAILBOX ||                                                      \
	 (scd2_companions[kind].has_entities && (kind) != COMPANION_CORRECTIONS &&           \
	  (kind) != COMPANION_TRAIL && !scd2_companions[kind].is_list &&                     \
	  ((kind) != COMPANION_EVENTS || (history)->event_time)))

/* One shard's tables, as names in SQL.  NULL for one that the load does not have. */
typedef struct ShardTables
{
	int64 number; /* from 0 */
	char *history;
	char *source;
	char *companions[COMPANION_KINDS];
} ShardTables;

/* What the coordinator sends to all the shards. */
typedef struct Request
{
	LoadSpec spec; /* with the first_id of shard 0 */
	char *history; /* names for messages */
	char *source;
	char *settings;	   /* as they are stored */
	List *widened;	   /* names of the columns that the coordinator widens */
	List *added_after; /* see GivenFacts */
} Request;

/* message.c */
extern Jsonb *scd2_write_request(const Request *request, List *shards);
extern Request scd2_read_request(Jsonb *message, const char *mailbox,
								 ShardTables *tables);
extern Jsonb *scd2_write_response(const LoadResult *result);
extern LoadResult scd2_read_response(Jsonb *message);

/* distribute.c */
extern void scd2_distribute_table(const char *table, const char *column,
								  const char *colocate_with);

/* routing.c */
extern bool scd2_is_colocated(const LoadTarget *target);
extern Oid scd2_route_source(const LoadTarget *target, const Watermark *watermark);

/* dispatch.c */
extern LoadResult scd2_run_on_cluster(const LoadTarget *target, const LoadSpec *spec);

#endif
