/*
 * cluster.h
 *	  Histories that Citus distributes.
 *
 * An entity's versions depend on no other entity, so a shard is a history of its own.
 * The coordinator keeps what belongs to a load as a whole: the lock, the instant, the
 * columns, the guards, the watermark and the log.  It hands the rest to the shards by
 * updating a table that has a row in each, whose trigger runs the pipeline there.  To
 * Citus that is one more write to many shards, which it runs in parallel and commits in
 * two phases.
 */
#ifndef SCD2_CLUSTER_H
#define SCD2_CLUSTER_H

#include "load/load.h"

#define SHARD_FUNCTION "_scd2_load_shard"
#define MESSAGE_COLUMN "_scd2_message"
#define DISTRIBUTE_HINT "Have its owner call scd2_distribute."

/* A request lists these for each shard. */
typedef enum ShardPart
{
	PART_NUMBER,
	PART_HISTORY,
	PART_EVENTS, /* empty if there is none, as is the source */
	PART_REJECTS,
	PART_SOURCE
} ShardPart;

#define SHARD_PARTS (PART_SOURCE + 1)

/* What the coordinator has settled, besides the fields of the Load. */
typedef struct Request
{
	char *history; /* names for messages */
	char *source;
	char *settings;
	char *key;
	int64 last_id; /* that is in use */
	int64 shards;
	List *widened;
	List *scope_rows; /* as text, one for each scope that the whole source has */
} Request;

/* distribute.c */
extern void scd2_distribute_table(const char *table, const char *column,
								  const char *colocate_with);

/* dispatch.c */
extern void scd2_dispatch(Load *load, Oid source);

/* routing.c */
extern bool scd2_is_colocated(const Load *load);
extern Oid scd2_route_source(const Load *load);

/* message.c */
extern Jsonb *scd2_write_request(const Load *load, const Request *request, List *anchors,
								 List *parts);
extern void scd2_read_request(Jsonb *message, Load *load, Request *request);
extern List *scd2_requested_parts(Jsonb *message, const char *anchor);
extern Jsonb *scd2_write_response(const Load *load);
extern void scd2_read_response(Jsonb *message, Load *load);

#endif
