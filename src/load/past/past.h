/*
 * past.h
 *	  Reads what is stored of the batch's entities.
 *
 * What matters of an entity's past starts with the version in effect just before
 * Entity.since, and with the last remembered event before then.  Mostly that is just the
 * open version and its newest event, which probe.c finds by index.  fetch.c reads the
 * rest with one query.
 */
#ifndef SCD2_PAST_H
#define SCD2_PAST_H

#include "load/decide/decide.h"

/* probe.c */
typedef struct Probe Probe;

/* What a probe finds of an entity. */
typedef enum PastKind
{
	PAST_NONE,
	PAST_OPEN_ONLY,	  /* an open version, and nothing else can matter */
	PAST_RECENT,	  /* an open version, and at most two of its events matter */
	PAST_NEEDS_QUERY, /* an open version, and more may matter */
	PAST_OWN_VERSION, /* likewise, and a trigger wrote that in this transaction */
	PAST_ORPHAN_EVENTS, /* only events or corrections, whose versions were deleted by hand */
	PAST_MUST_WAIT /* it must not be locked until the queued new entities are written */
} PastKind;

/* What is known of the table with an entity's open version.  All zeroes if nothing is. */
typedef struct Location
{
	Oid table;		 /* the first to look in; may be invalid */
	bool is_nowhere; /* the entity is sure to have none */
} Location;

extern List *scd2_tables_to_probe(const LoadTarget *target, const Row *key);
extern Probe *scd2_probe_begin(const LoadTarget *target);
extern void scd2_probe_at(Probe *probe, Location location);
extern PastKind scd2_probe(Probe *probe, const LoadSpec *spec, const Row *key,
						   Entity *entity, bool may_lock);
extern RowStream scd2_recent_past(Probe *probe);
extern bool scd2_await_entity(const LoadTarget *target, const Row *key);
extern bool scd2_probe_holds(Probe *probe, const Row *key);
extern void scd2_probe_end(Probe *probe);

/* locator.c */
typedef struct Locator Locator;

extern Locator *scd2_locator_begin(const LoadTarget *target, Batch *batch);
extern Location scd2_locate(Locator *locator, int64 entity);
extern void scd2_locator_end(Locator *locator);

/* fetch.c */
typedef struct PastFetcher PastFetcher;

extern PastFetcher *scd2_fetcher_begin(const LoadTarget *target, const LoadSpec *spec);
extern void scd2_fetcher_request(PastFetcher *fetcher, const Row *key,
								 const Entity *entity);
extern void scd2_fetcher_open(PastFetcher *fetcher);
extern int64 scd2_fetcher_next_entity(PastFetcher *fetcher);
extern RowStream scd2_fetch_past(PastFetcher *fetcher, Entity *entity);
extern void scd2_fetcher_end(PastFetcher *fetcher);

#endif
