/*
 * history.h
 *	  Describes, finds and locks a history and the objects around it.
 *
 * Nothing here runs DDL; that is for ddl/.  Unless its comment says otherwise, a
 * function needs no SPI connection, checks no rights, and takes no lock on the history.
 * One that is given a History assumes that the table is still locked.
 */
#ifndef SCD2_HISTORY_H
#define SCD2_HISTORY_H

#include "access/skey.h"
#include "commands/trigger.h"
#include "utils/acl.h"
#include "utils/jsonb.h"

#include "common/common.h"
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

/* Leaves room for the control columns, in the history and in its companions. */
#define MAX_DATA_COLUMNS 1590
#define MAX_KEY_COLUMNS (INDEX_MAX_KEYS - 1)

/* With 31 column headers and a time, a key still fits a btree entry's 2704 bytes. */
#define MAX_KEY_BYTES 2300

#define NO_COLUMN (-1)

/* The SQL function that converts a value as a load does; see rows/cast.c. */
#define CAST_FUNCTION "_scd2_cast"

/*
 * All but KIND_HISTORY are the guarded tables of ledger/.  A History describes them
 * too.
 */
typedef enum TableKind
{
	KIND_HISTORY,
	KIND_ACCUMULATE,
	KIND_CAPTURE,
	KIND_LEDGER
} TableKind;

/* The value of a choice that is unset and has no default. */
#define NO_CHOICE (-1)

typedef enum Dedupe
{
	DEDUPE_ALL,
	DEDUPE_LATEST
} Dedupe;

typedef enum LatePolicy
{
	LATE_ERROR,
	LATE_REJECT,
	LATE_RESTATE,
	LATE_IGNORE,
	LATE_AT_LOAD
} LatePolicy;

typedef enum InvalidPolicy
{
	INVALID_ERROR,
	INVALID_REJECT
} InvalidPolicy;

typedef enum SchemaPolicy
{
	SCHEMA_ADD,
	SCHEMA_ERROR,
	SCHEMA_IGNORE,
	SCHEMA_FOLLOW
} SchemaPolicy;

typedef enum EpochUnit
{
	EPOCH_UNSET = NO_CHOICE,
	EPOCH_SECONDS,
	EPOCH_MILLISECONDS,
	EPOCH_MICROSECONDS,
	EPOCH_NANOSECONDS
} EpochUnit;

typedef enum Loader
{
	LOADER_NONE = NO_CHOICE,
	LOADER_DEBEZIUM,
	LOADER_AIRBYTE,
	LOADER_FIVETRAN,
	LOADER_SINGER,
	LOADER_DLT,
	LOADER_PEERDB,
	LOADER_ESTUARY,
	LOADER_SLING,
	LOADER_HEVO
} Loader;

#define LOADERS (LOADER_HEVO + 1)

/* The defaults that a history has from its loader; see loader_defaults.c. */
typedef struct LoaderDefaults
{
	List *ignore;			/* patterns, which hold besides Settings.ignore */
	char *time_column;		/* the time of a change log */
	char *effective_column; /* the same, unless the history had to keep sync time */
	char *epoch_unit;		/* of time_column */
	List *order_by;
	char *deleted_column;
	List *deleted_values;
	char *keep_if_value;

	/* While there is no deleted_column: the columns that would be it, best first. */
	List *awaited;
	List *awaited_values; /* for each of those, its one deleted value, or "" */
} LoaderDefaults;

/*
 * A table's settings, with defaults filled in.  Unset is NULL, NIL or NO_CHOICE.  Each
 * field has an entry in the table in settings.c.
 */
typedef struct Settings
{
	List *key;
	char *time_zone;
	char *effective_column;
	List *order_by;
	List *track;
	List *ignore;
	List *overwrite;
	char *deleted_column;
	List *deleted_values;
	char *watermark_column;
	char *lookback;
	Dedupe dedupe;
	LatePolicy on_late;
	InvalidPolicy on_invalid;
	SchemaPolicy on_schema_change;
	char *max_future;
	char *source_time_zone;
	EpochUnit epoch_unit;
	char *calendar;
	char *fiscal_year_start;
	char *current_view;
	char *export_column;
	char *source_locale;
	List *ignore_paths;

	bool protect;
	bool audit;
	char *max_removed;

	/* Any of these makes rows partial. */
	List *keep_if_null;
	char *keep_if_value;
	char *sent_column;

	/*
	 * "given" names the settings that the user has given, and that the loader must leave
	 * alone.  A call adds all that it names, and scd2_apply_loader prunes the list.
	 */
	Loader loader;
	LoaderDefaults supplied;
	List *given;

	/* Of an adopted history. */
	char *layout;
	char *until_step;
	char *surrogate; /* the id_column, if it is not a number */

	/* Of a guarded table. */
	char *day_column;
	char *month_column;
	List *measures;

	/* Kept by scd2 itself. */
	TableKind kind;
	char *owner;			/* who owned the history when this was written */
	List *added_columns;	/* see ddl/added_columns.c */
	List *added_at;			/* for each of those, its Column.added_at */
	List *own_columns;		/* see own_columns.c */
	char *clock_changed_at; /* see History */
	char *purged_before;	/* this and the next: see Cutoffs */
	char *events_purged_before;
	List *narrowed;	 /* see load/follow.c */
	List *witnesses; /* see load/obstacles.c */
} Settings;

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
	GivenFacts *given; /* NULL for a whole history, whose facts are looked up */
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

/* settings.c */
#define SETTINGS_HINT                                                                    \
	"Drop the trigger that holds its settings and call scd2_track; the rows stay."
#define NEWER_SETTINGS_HINT "Install the release of scd2 that wrote them, and reconnect."

extern int scd2_choice(const char *setting, const char *name);
extern const char *scd2_choice_name(const char *setting, int choice);
extern Settings scd2_default_settings(void);
extern void scd2_rename_in_settings(Settings *settings, const char *from, const char *to);
extern void scd2_require_key(const Settings *settings, const char *history);
extern int scd2_fiscal_year_start(const Settings *settings);
extern void scd2_reset_settings(Settings *settings);

/* given_settings.c */
extern void scd2_settings_from_call(Settings *settings, FunctionCallInfo fcinfo);
extern const char *scd2_settings_from_object(Settings *settings, bool is_adopted,
											 Jsonb *object);
extern bool scd2_same_setting(const Settings *a, const Settings *b, const char *name);

/* stored_settings.c */
extern Settings scd2_settings_from_json(const char *json, const char *history);
extern Jsonb *scd2_settings_to_json(const Settings *settings, bool for_storage);
extern bool scd2_same_settings(const Settings *a, const Settings *b);

/* loaders.c */
typedef struct LoaderColumn
{
	const char *name;
	const char *alias; /* of a position, another name that it may have */
	const char
		*value;	   /* of a time, its epoch_unit; of a deletion, the value that marks it */
	bool is_minor; /* of a position: it counts only within the one before */
} LoaderColumn;

/* Each array ends with a NULL name.  All but the first and "deletions" may be NULL. */
typedef struct LoaderSpec
{
	const char *const *bookkeeping; /* patterns */
	const char *const *ambiguous;	/* names that other tables have too */
	const LoaderColumn *deletions;	/* the first that a history has is used */
	const LoaderColumn *times;		/* likewise */
	const LoaderColumn *positions;	/* in the log; all that it has are used, in order */
	const char *unchanged;			/* stands for a value that was not sent */
	const char *unchanged_needs;	/* a column without which it never occurs */
} LoaderSpec;

extern const LoaderSpec scd2_loaders[LOADERS];

extern List *scd2_loader_names(const char *const *names);
extern char *scd2_find_loader_column(const LoaderColumn *column, List *names);
extern bool scd2_is_bookkeeping(const char *name, List *patterns);

/* loader_defaults.c */
extern bool scd2_is_given(const Settings *settings, const char *setting);
extern LoaderDefaults scd2_loader_defaults(const History *history, Loader loader);
extern void scd2_apply_loader(History *history, const Settings *before);
extern void scd2_take_up_deletion(Settings *settings, List *names);
extern List *scd2_supplied_settings(const Settings *settings);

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

/* protection.c */
#define PROTECT_FUNCTION "_scd2_protect"

extern bool scd2_is_protecting(int16 trigger_type);
extern bool scd2_refuses_writes(const Settings *settings);
extern Oid scd2_find_protected(Oid relid, Snapshot snapshot);
extern Oid scd2_find_audited(Oid relid, Snapshot snapshot);
extern Oid scd2_find_refusing(Oid relid);
extern void scd2_refuse_audited(const char *action, const char *part, const char *table,
								const char *advice);
extern void scd2_refuse_protected(const char *action, const char *part, const char *table,
								  const char *advice);

/* messages.c */
extern const char *scd2_noun(const History *history);
extern int scd2_errcolumn(const History *history, const char *column);
extern void scd2_raise_race(const History *history);
extern void scd2_refuse_adopted(const char *name);
extern pg_tz *scd2_source_zone(const History *history, const char *column);

/* columns.c */
typedef struct ControlColumn
{
	const char *name;
	Oid type;
	const char *definition; /* type and constraint, as in CREATE TABLE */
} ControlColumn;

#define CONTROL_COLUMNS 5
extern const ControlColumn scd2_control_columns[CONTROL_COLUMNS];

extern bool scd2_is_control_column(const char *name);
extern bool scd2_has_control_column(Oid relid, const char *name);
extern void scd2_require_validity(Oid relid);
extern void scd2_require_control_columns(Oid relid);
extern bool scd2_is_reserved_name(const char *name);
extern void scd2_refuse_source_column(const char *name, const char *source,
									  const char *hint);
extern void scd2_check_source_column(const char *name, const char *source,
									 const Settings *settings);
extern TupleDesc scd2_relation_shape(Oid source, bool with_control);
extern TupleDesc scd2_source_shape(Oid source, const Settings *settings);
extern List *scd2_shape_names(TupleDesc shape);
extern List *scd2_all_column_names(Oid relid);
extern List *scd2_column_names(const History *history);
extern List *scd2_names_of_both(const History *history, TupleDesc shape);
extern List *scd2_tracked_names(const History *history);
extern Column *scd2_append_column(History *history, Form_pg_attribute model);
extern Size scd2_key_width(int16 length, Datum value);
extern bool scd2_event_keeps(const Column *column);
extern bool scd2_has_known_nulls(Oid companion);
extern bool scd2_has_carried(Oid companion);
extern bool scd2_is_sortable(const Column *column);
extern void scd2_require_sortable(const History *history, int column,
								  const char *argument);

/* column_sql.c */
extern char *scd2_collation_sql(Oid collation);
extern char *scd2_column_definition(const Column *column);
extern char *scd2_column_list(const History *history, ColumnSet set, const char *prefix);
extern void scd2_append_equality(StringInfo sql, Oid type, const char *left,
								 const char *right);
extern char *scd2_conversion_sql(const History *history, const Column *column,
								 const char *value, bool or_null);
extern void scd2_pretend_retyped(Column *column, bool is_reversible);
extern char *scd2_same_key_sql(const History *history, const char *left,
							   const char *right);
extern char *scd2_constant_sql(const Column *column, Datum value);
extern char *scd2_describe_key(const History *history, const Datum *values,
							   const bool *nulls);

/* own_columns.c */
extern bool scd2_is_own_column(const Settings *settings, const char *name);
extern void scd2_set_own_column(Settings *settings, char *name, bool is_own);
extern void scd2_set_own_columns_aside(History *history);
extern Node *scd2_column_default(const History *history, const Column *column);
extern void scd2_note_own_columns(History *history, TupleDesc shape);
extern bool scd2_match_own_columns(History *history, TupleDesc shape,
								   ColumnSet *returned);

/* resolve.c */
extern void scd2_canonicalize_names(Settings *settings, List *names,
									const char *relation);
extern List *scd2_named_columns(const Settings *settings);
extern bool scd2_is_loader_column(const Settings *settings, const char *name);
extern ColumnUse scd2_use_under(const Settings *settings, const char *name);
extern bool scd2_has_partial_rows(const Settings *settings);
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

/* rights.c */
#define WRITER_RIGHTS (ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE)

extern void scd2_require_owner(Oid relid, const char *action);
extern bool scd2_can_reach(Oid relid, Oid role);
extern void scd2_require_rights(Oid relid, AclMode rights);
extern bool scd2_may_read(Oid relid, Oid role);
extern Oid scd2_ddl_role(const History *history);
extern SavedRole scd2_enter_ddl_role(const History *history);
extern bool scd2_owner_can_reach(Oid relid);

/* locks.c */
extern Oid scd2_find_or_reserve(RangeVar *name);
extern void scd2_lock_writers(Oid relid);
extern void scd2_share_writers(Oid relid);
extern void scd2_lock_for_load(Oid relid);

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
extern SavedRole scd2_enter_owner(Oid relid);
extern bool scd2_companion_has_rows(Oid companion);
extern uint64 scd2_clear_companion(const History *history, CompanionKind kind,
								   const char *condition);
extern bool scd2_needs_companion(const History *history, CompanionKind kind);
extern void scd2_warn_of_lost_state(const History *history);

/* corrections.c */
extern bool scd2_holds_corrections(Oid companion);
extern char *scd2_uncorrected_sql(const History *history, bool for_lookup);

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

/* views.c */
#define CURRENT_VIEW_ALIAS "scd2_current"

extern bool scd2_is_current_view(Oid candidate, Oid relid, Oid role);
extern List *scd2_current_views(Oid relid, Oid role);
extern void scd2_lock_current_views(Oid relid);

/* widening.c */
extern Oid scd2_wider_type(const Column *column, Oid source, int32 source_typmod);
extern const char *scd2_type_blockers(const History *history, const Column *column,
									  Oid type);
extern char *scd2_blockers_hint(const char *blockers);

/* How a source's columns correspond to a history's. */
typedef struct SourceMap
{
	Oid relid; /* the source */
	char *name;
	TupleDesc shape;	/* its columns, without dropped ones */
	int *position;		/* in shape, of each history column; NO_COLUMN if it lacks one */
	int deleted;		/* in shape, of the deleted_column; or NO_COLUMN */
	List *notices;		/* a message for each difference */
	const char **hints; /* by history column, for a value that does not fit; or NULL */
	ColumnSet widened;	/* the history's columns that are to be widened */
	ColumnSet candidates; /* those that may follow the source's type; see load/follow.c */
	ColumnSet retyped;	  /* the candidates that are to take it */
	bool awaits_rows; /* a candidate is to be judged again once the source has values */
	bool alters_history;	  /* a column is to be added, widened or retyped */
	ColumnSet first_supplied; /* the new columns, and added ones that no source has had */
	bool needs_ddl; /* the table, its settings or its companions are to change */
} SourceMap;

extern char *scd2_type_difference(const History *history, const SourceMap *map, int c);
extern SourceMap *scd2_empty_source_map(const History *history, Oid source);
extern SourceMap *scd2_map_source(History *history, Oid source, TupleDesc shape);

/* blank_rows.c */
extern bool scd2_is_blank_row(const History *history, const SourceMap *map,
							  TupleTableSlot *slot);
extern void scd2_note_blank_rows(const char *source, int64 count);
extern char *scd2_blank_rows_message(const char *source, int64 count);
extern char *scd2_blank_text_sql(const char *value);
extern char *scd2_source_without_blanks(Oid source, TupleDesc shape, const char *kept,
										List **notices);

/* runs.c */
/* The columns of the run log that users see. */
#define RUN_COLUMNS                                                                      \
	"run_id, kind, at, source_rows, inserted, changed, deleted, revived, restated,"      \
	" unchanged, rejected, role, start, duration, notices"

/* What a run counts, in the order of the run log's columns. */
typedef enum Outcome
{
	OUTCOME_INSERTED,
	OUTCOME_CHANGED,
	OUTCOME_DELETED,
	OUTCOME_REVIVED,
	OUTCOME_RESTATED,
	OUTCOME_UNCHANGED,
	OUTCOME_REJECTED
} Outcome;

#define OUTCOMES (OUTCOME_REJECTED + 1)

/* One row of the run log. */
typedef struct RunState
{
	int64 run_id;		   /* 0 before the first */
	TimestampTz latest_at; /* of any merge; DT_NOBEGIN if unknown */
	char *watermark;	   /* or NULL */
	Oid watermark_type;	   /* the type as which a text column's values are compared */
} RunState;

typedef struct Run
{
	const char *kind;  /* the call's name, without "scd2_" */
	TimestampTz start; /* when the call began */
	TimestampTz at;	   /* the load's instant */
	int64 source_rows;
	int64 counts[OUTCOMES];
	List *notices; /* C strings */
	RunState state;
} Run;

typedef bool (*WatermarkTest)(const char *watermark, TimestampTz start, void *arg);

extern RunState scd2_read_run_state(const History *history, Oid log, bool latest);
extern RunState scd2_previous_run(const History *history);
extern char *scd2_find_logged_watermark(const History *history, Oid type,
										WatermarkTest test, void *arg);
extern void scd2_log_run(const History *history, const Run *run);
extern void scd2_forget_instant(const History *history);
extern void scd2_forget_state(const History *history);
extern bool scd2_forget_watermark(const History *history);
extern void scd2_replace_watermark(const History *history, const char *watermark,
								   Oid type);
extern void scd2_rename_watermark(const History *history, const char *from,
								  const char *to);

/* attachments.c */
#define TRIGGER_FUNCTION "scd2_trigger"
#define PERMIT_FUNCTION "_scd2_permit"
#define PERMIT_COMMENT "Granted by scd2_attach." /* a stored format */

/* What is needed of a row of pg_trigger. */
typedef struct TriggerRow
{
	Oid oid;
	Oid table;
	char *name;
	Oid function;
	Oid from;	 /* a constraint trigger's other table */
	Oid history; /* that its WHEN clause names, if it calls TRIGGER_FUNCTION */
	bool has_argument;
	bool is_clone; /* the server copied it from a partitioned parent */
	bool is_disabled;
} TriggerRow;

/* Permission for a staging table's triggers to write to a history. */
typedef struct Permit
{
	Oid staging;
	bool deletes; /* the history mirrors the staging table's deletes */
	Oid trigger;  /* the constraint trigger that records the permit */
	bool has_comment;
} Permit;

extern List *scd2_triggers_on(Oid table);
extern const TriggerRow *scd2_find_trigger(Oid table, const char *function);
extern List *scd2_permits(const History *history);
extern Permit *scd2_find_permit(const History *history, Oid staging);
extern List *scd2_staging_tables(const History *history);

#endif
