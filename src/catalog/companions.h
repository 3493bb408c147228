/*
 * companions.h
 *	  The tables that scd2 keeps beside a history.
 */
#ifndef SCD2_COMPANIONS_H
#define SCD2_COMPANIONS_H

#include "catalog/description.h"

/* In the events and rejects: the added columns in which a row's null is a known value. */
#define NULLS_COLUMN "_scd2_nulls"

/* In the same two, under partial rows: the columns that a row carries; null for all. */
#define CARRIED_COLUMN "_scd2_carried"

/* In the events, under partial rows: tells the outranked rows of one instant apart. */
#define PLACE_COLUMN "_scd2_place"

/* In the corrections: the name of the column that a row corrects; empty in an original. */
#define CORRECTED_COLUMN "_scd2_column"

/* The kinds of entry in a list.  In the second, NULLS_COLUMN has the columns to blank. */
#define ENTRY_SKIP 'S'
#define ENTRY_BLANK 'B'

/* The tables beside a history; see companions.c. */
typedef enum CompanionKind
{
	COMPANION_RUNS,
	COMPANION_CORRECTIONS, /* is aligned before the events, whose refill reads it */
	COMPANION_EVENTS,
	COMPANION_REJECTS,
	COMPANION_REDACTIONS,
	COMPANION_SUPPRESSIONS,
	COMPANION_TRAIL,
	COMPANION_PERMITS,
	COMPANION_MONTHS,
	COMPANION_MAILBOX /* carries a load to the parts of a remote history */
} CompanionKind;

#define COMPANION_KINDS (COMPANION_MAILBOX + 1)

#define foreach_companion(kind)                                                          \
	for (CompanionKind kind = 0; (kind) < COMPANION_KINDS; (kind)++)

/*
 * Facts about one part of a remote history, which come with the load because the
 * catalogs of the part's node do not have them.
 */
typedef struct GivenFacts
{
	Oid companions[COMPANION_KINDS]; /* invalid for those that it lacks */
	List *widened;					 /* names of the only columns that may be widened */
	List *added_after; /* Column.added_after, for each of Settings.added_columns */
} GivenFacts;

/* companions.c */
typedef struct CompanionSpec
{
	const char *label;		  /* ends the table's name */
	const char *first_column; /* its name, by which the kind is recognized */
	const char *columns;	  /* the rest of its definition, and the other columns */
	const char *unique;		  /* the column of a unique index, or NULL */
	const char *contents;	  /* what messages call its rows, if it has entities */

	/* Its rows belong to entities, and it has a copy of each of the history's columns. */
	bool has_entities;

	/* Those rows are entries, which say what loads are to leave out.  See load/lists.c. */
	bool is_list;

	/* It holds no rows, so it has no partition: the link itself is the companion. */
	bool is_bare;

	/* Must it exist under these settings?  NULL if it is only made on demand. */
	bool (*is_needed)(const Settings *settings);
} CompanionSpec;

extern const CompanionSpec scd2_companions[COMPANION_KINDS];

extern Oid scd2_recorded_owner(const History *history);
extern Oid scd2_find_link(const History *history, CompanionKind kind);
extern Oid scd2_find_companion(const History *history, CompanionKind kind);
extern bool scd2_is_detached_companion(Oid relid);
extern List *scd2_companion_tables(const History *history);
extern List *scd2_entity_companions(const History *history);
extern Oid scd2_owner_role(Oid relid);
extern SavedRole scd2_enter_owner(Oid relid);
extern bool scd2_companion_has_rows(Oid companion);
extern uint64 scd2_clear_companion(const History *history, CompanionKind kind,
								   const char *condition);
extern bool scd2_needs_companion(const History *history, CompanionKind kind);
extern void scd2_warn_of_lost_state(const History *history);

/* corrections.c */
extern bool scd2_holds_corrections(Oid companion);
extern char *scd2_uncorrected_sql(const History *history, bool for_lookup);

#endif
