/*
 * description.h
 *	  The History, which describes a table by its columns and its settings.
 */
#ifndef SCD2_DESCRIPTION_H
#define SCD2_DESCRIPTION_H

#include "catalog/settings.h"
#include "time/time.h"

/* The control columns.  Their names never need quoting. */
#define VERSION_ID_COLUMN "_version_id"
#define FROM_COLUMN "_available_from"
#define UNTIL_COLUMN "_available_until"
#define DELETED_COLUMN "_deleted"
#define RECORDED_COLUMN "_recorded_at"

/* Starts the names of the companions' own columns. */
#define RESERVED_PREFIX "_scd2_"

/* Tells apart the rows of a capture or a ledger.  It is never read from a source. */
#define ROW_ID_COLUMN RESERVED_PREFIX "row_id"

/* Leaves room for the control columns, in the history and in its companions. */
#define MAX_DATA_COLUMNS 1590
#define MAX_KEY_COLUMNS (INDEX_MAX_KEYS - 1)

/* With 31 column headers and a time, a key still fits a btree entry's 2704 bytes. */
#define MAX_KEY_BYTES 2300

#define NO_COLUMN (-1)

/* What a load does with a column; see key, track, ignore and overwrite of scd2_track. */
typedef enum ColumnUse
{
	COLUMN_KEY,
	COLUMN_TRACKED,
	COLUMN_IGNORED,
	COLUMN_OVERWRITE
} ColumnUse;

/* A column that holds users' data. */
typedef struct Column
{
	char *name;
	Oid type;
	int32 typmod;
	Oid collation;
	Oid base_type;	  /* type, with domains resolved */
	Oid stored_type;  /* in the table until it is altered; invalid if not added yet */
	Oid lookup_type;  /* see scd2_pretend_retyped; usually invalid */
	bool is_fixed;	  /* GENERATED ALWAYS AS IDENTITY */
	bool has_default; /* of its own, of its domain, or as an identity */
	ColumnUse use;
	List *ignored_paths; /* the JsonPathParts.keys of those that are in force */

	/* In event time, it was added when there were events.  See ddl/added_columns.c. */
	bool is_added;
	TimestampTz added_at; /* when a source first had it; DT_NOEND if none has */
	int64 added_after;	  /* the greatest _version_id until then, or ALL_VERSIONS */
	bool has_added_after; /* that has been read or worked out */
} Column;

/* As Column.added_after: no version knows the column, nor will a new one. */
#define ALL_VERSIONS PG_INT64_MAX

/* The latest instants that scd2_purge has been given; DT_NOBEGIN if there is none. */
typedef struct Cutoffs
{
	TimestampTz versions; /* those that had ended by then are gone */
	TimestampTz events;	  /* those from before then that changed nothing are gone */
} Cutoffs;

/*
 * Describes a history or a guarded table.  It is valid while the table is locked.  It
 * holds no relation open, so the same transaction can alter the table.
 */
typedef struct History
{
	Oid relid;
	char *name; /* for messages */
	char *sql;	/* qualified and quoted, for statements */
	Oid owner;
	Settings settings;
	struct GivenFacts *given; /* NULL for a whole history, whose facts are looked up */
	Oid origin; /* the history that this view shows whole, for a reader; else invalid */
	const struct PublishedView *house; /* if it has house names; see house_names.c */

	int ncolumns;
	Column *columns; /* without control, generated and dropped columns */
	List *own; /* a Column for each own column, which resolving takes out of "columns" */

	/*
	 * Derived from the above by scd2_resolve_settings.  The sets and ints are positions
	 * in "columns"; an int is NO_COLUMN if its setting is unset.
	 */
	ColumnSet key;
	ColumnSet order;
	ColumnSet tracked;
	ColumnSet overwrite;
	ColumnSet added;
	int effective;
	int watermark;
	int export;
	int deleted; /* NO_COLUMN also when it is the source's "_deleted" */
	int sent;
	bool event_time;
	bool is_partial;	   /* a row may omit columns */
	ColumnSet omittable;   /* those columns; empty unless is_partial */
	ColumnSet unomittable; /* the others, bar the key; likewise */

	/*
	 * If the history had rows when it got its present event clock: an instant at or after
	 * the start of each version that it had then.  Otherwise DT_NOBEGIN.
	 */
	TimestampTz clock_changed_at;
	Cutoffs cutoffs;
	Interval *max_future;
	pg_tz *zone;		/* the business time zone */
	pg_tz *source_zone; /* NULL if times without a zone cannot be read */
} History;

/* history.c */
extern bool scd2_is_empty(const History *history);
extern History *scd2_describe_table(Oid relid);
extern History *scd2_describe_tracked(Oid relid);
extern History *scd2_describe_if_sound(Oid relid);
extern History *scd2_describe_visible(Oid relid);
extern void scd2_require_kind(Oid relid, const Settings *settings, TableKind kind);
extern History *scd2_describe_history(Oid relid);
extern bool scd2_is_adopted(const History *history);
extern void scd2_check_precision(const History *history, int elevel);
extern History *scd2_open_history(Oid relid);

/* settings_trigger.c */
#define SETTINGS_FUNCTION "_scd2_marker"

typedef struct StoredSettings
{
	char *trigger; /* its name; NULL if the relation has no settings trigger */
	char *json;	   /* its argument, not validated */
} StoredSettings;

extern StoredSettings scd2_stored_settings(Oid relid);
extern bool scd2_has_settings(Oid relid);
extern bool scd2_read_settings(Oid relid, Settings *settings);
extern char *scd2_settings_to_store(const History *history);
extern bool scd2_settings_are_stored(const History *history);
extern List *scd2_relations_with_settings(void);
extern bool scd2_has_settings_nolock(Oid relid);

/* resolve.c */
extern void scd2_canonicalize_names(Settings *settings, List *names,
									const char *relation);
extern List *scd2_named_columns(const Settings *settings);
extern bool scd2_is_loader_column(const Settings *settings, const char *name);
extern ColumnUse scd2_use_under(const Settings *settings, const char *name);
extern bool scd2_keeps_if_null(const Settings *settings, const char *name);
extern bool scd2_has_named_columns(const History *history);
extern void scd2_resolve_zones(History *history);
extern void scd2_resolve_added_columns(History *history);
extern void scd2_resolve_settings(History *history);
extern void scd2_check_limits(const History *history);
extern void scd2_check_settings(const History *history);
extern void scd2_note_json_patterns(const History *history);
extern TimestampTz scd2_moment_argument(FunctionCallInfo fcinfo, int argno, MomentUse use,
										const char *business_zone);

/* cutoffs.c */
extern Cutoffs scd2_cutoffs(const Settings *settings);
extern void scd2_set_cutoffs(History *history, Cutoffs cutoffs);
extern char *scd2_cutoff_notice(TimestampTz cutoff, bool events_only);
extern bool scd2_recall_cutoffs(History *history);

/* ignored_paths.c */
extern List *scd2_respell_paths(List *paths, List *names, const char *relation);
extern List *scd2_path_columns(List *paths);
extern void scd2_resolve_paths(History *history);
extern void scd2_check_new_paths(const History *history, const Settings *before);
extern List *scd2_warn_of_idle_paths(const History *history);

/* messages.c */
extern const char *scd2_noun(const History *history);
extern int scd2_errcolumn(const History *history, const char *column);
extern void scd2_raise_race(const History *history);
extern void scd2_refuse_adopted(const char *name);
extern void scd2_refuse_key(const History *history, int sqlstate, const char *detail,
							const char *hint);
extern pg_tz *scd2_source_zone(const History *history, const char *column);

#endif
