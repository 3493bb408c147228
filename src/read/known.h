/*
 * known.h
 *	  Reads a history's audit trail.
 *
 * The trail keeps what writes replaced.  So an earlier state of a version is found by
 * starting from its present row, and undoing its revisions from the newest back.
 *
 * Unlike the other readers, these read as the trail's owner, once scd2_open_trail has
 * checked the caller's rights.  They use the active snapshot, and write nothing.
 */
#ifndef SCD2_KNOWN_H
#define SCD2_KNOWN_H

#include "read/read.h"

/* open_trail.c */
typedef struct TrailReader
{
	History *history;
	Oid trail;
	char *sql; /* the trail's name, for statements */
	TimestampTz began;
	MomentContext context;

	/* The history's row type, and for each of its attributes what a trace "h" keeps. */
	TupleDesc desc;
	char **kept;
	int until; /* the position of _available_until */

	/* If only one entity is read: conditions on a row "h" of each table, else NULL. */
	char *entity_in_history;
	char *entity_in_trail;
	ParamListInfo params;
} TrailReader;

extern History *scd2_describe_audited(Oid row_type);
extern TrailReader *scd2_open_trail(Oid row_type, const char *call_zone);
extern void scd2_pick_entity(TrailReader *reader, Jsonb *key);
extern TimestampTz scd2_trail_instant(const TrailReader *reader, Datum moment,
									  MomentUse use);

/* trail_scan.c */
typedef enum RevisionKind
{
	REVISION_ADDED,
	REVISION_CLOSED, /* an open version got an end, because its successor was added */
	REVISION_END,	 /* its end was set in any other way */
	REVISION_REWRITTEN,
	REVISION_REMOVED
} RevisionKind;

/* Who made a write, and why: the columns role, run_id and reason of scd2_revisions. */
#define AUTHOR_COLUMNS 3

/* What one write did to one version. */
typedef struct Revision
{
	int64 version_id;
	TimestampTz written_at;
	RevisionKind kind;

	/* AUTHOR_COLUMNS values, and then what is kept of the row, in TrailReader.desc. */
	const Datum *values;
	const bool *nulls;
} Revision;

typedef void (*RevisionCallback)(const Revision *revision, void *arg);

extern void scd2_scan_trail(const TrailReader *reader, TimestampTz after,
							bool with_values, RevisionCallback callback, void *arg);

/* undo.c */
typedef struct Undo
{
	const TrailReader *reader;
	TimestampTz after; /* the revisions after this instant are undone */

	/*
	 * Which versions are visited: with has_all, every one.  Otherwise those that have
	 * such a revision, and for which "wants" is NULL or true.
	 */
	bool has_all;
	bool (*wants)(struct Undo *undo, int64 version_id);

	/*
	 * The caller's callbacks, which are optional and may leak memory.  The first is given
	 * the row as a revision left it and as it found it; either is NULL if there was none.
	 * The second is given each row that existed at "after", as it was then.
	 */
	void (*undone)(struct Undo *undo, const Revision *revision, TupleTableSlot *left,
				   TupleTableSlot *found);
	void (*restored)(struct Undo *undo, TupleTableSlot *row);
} Undo;

extern void scd2_undo(Undo *undo);

/* fates.c */
/* What has become of a version since an instant.  If several apply, the last listed. */
typedef enum Fate
{
	FATE_UNTOUCHED,
	FATE_CLOSED,
	FATE_REVISED, /* changed in any other way, which takes scd2_undo */
	FATE_ADDED
} Fate;

typedef struct Fates Fates;

extern Fates *scd2_collect_fates(const TrailReader *reader, TimestampTz after);
extern Fate scd2_fate(const Fates *fates, int64 version_id);
extern bool scd2_has_revised(const Fates *fates);
extern bool scd2_lacks_fates(const Fates *fates);

#endif
