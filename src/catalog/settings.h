/*
 * settings.h
 *	  A table's settings, as users give them and as they are stored.
 */
#ifndef SCD2_SETTINGS_H
#define SCD2_SETTINGS_H

#include "common/common.h"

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

#endif
