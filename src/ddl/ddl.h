/*
 * ddl.h
 *	  Creates, alters and drops a history's table, views, companions and triggers.
 *
 * Unless its comment says otherwise, a function here needs an SPI connection, and runs
 * its statements as the current role, which must have the rights for them.  Those
 * statements take their usual locks.  Callers that write hold the writers' lock; the
 * event triggers rely on the lock of the user's own statement instead.
 */
#ifndef SCD2_DDL_H
#define SCD2_DDL_H

#include "commands/event_trigger.h"

#include "trail/trail.h"

/* store_settings.c */
extern void scd2_store_settings(History *history);
extern void scd2_drop_settings(Oid relid);

/* protect_triggers.c */
extern void scd2_guard_partitions(Oid relid, bool is_wanted);
extern void scd2_guard_companion(const History *history, CompanionKind kind);
extern void scd2_guard_all(const History *history);

/* protect_ddl.c */
extern void scd2_protect_ddl(const EventTriggerData *trigger);

/* table.c */
extern void scd2_ensure_version_ids(const History *history);
extern void scd2_create_table(History *history, RangeVar *name);
extern void scd2_take_up_table(History *history, bool filled);
extern void scd2_rename_columns(const char *relation, List *from, List *to);

/* create_indexes.c */
extern void scd2_ensure_index(Oid relid, List *columns, bool unique);
extern void scd2_ensure_indexes(const History *history);
extern void scd2_ensure_entity_index(const History *history, Oid companion);
extern void scd2_replace_key(const History *history, List *key);
extern void scd2_drop_former_keys(const History *history);

/* grants.c */
extern void scd2_align_grants(const History *history, Oid relid, bool is_new);

/* alignment.c */
extern void scd2_align_owner(const History *history, Oid relid);
extern void scd2_align_companion(const History *history, Oid relid, bool is_new);
extern void scd2_gather_companions(const History *history);

/* rebuilt_views.c */
typedef struct DroppedView DroppedView;

extern void scd2_revoke_grants(Oid view, bool with_owner);
extern void scd2_strip_column(Oid view, const char *column);
extern DroppedView *scd2_drop_view(Oid view, char *definition);
extern void scd2_restore_views(List *views);

/* current_views.c */
extern void scd2_refresh_current_views(Oid relid);
extern List *scd2_drop_current_views(Oid relid);
extern List *scd2_drop_current_views_without(Oid relid, const char *column);
extern void scd2_share_view(Oid view, Oid table);
extern Oid scd2_ensure_current_view(const History *history, const char *given_name);
extern void scd2_sync_current_view(const History *history, const char *previous_setting);

/* partial_rows.c */
extern void scd2_sync_partial_rows(const History *history, CompanionKind kind,
								   Oid companion, const char *link);
extern char *scd2_carries_sql(const char *alias, const char *name);
extern void scd2_add_carried(const History *history, Oid companion, const char *name,
							 const char *condition);

/* known_nulls.c */
extern void scd2_rename_known_nulls(Oid companion, List *from, List *to);
extern void scd2_ensure_known_nulls(const History *history, CompanionKind kind,
									Oid companion, const char *link, bool is_new);

/* reject_texts.c */
extern char *scd2_written_name_sql(const char *name);
extern void scd2_rename_in_rejects(Oid companion, List *from, List *to);
extern void scd2_redact_reject_texts(List *names, StringInfo assignments,
									 StringInfo has_value);

/* corrected_columns.c */
#define CORRECTIONS_DROPPED                                                              \
	"The versions keep their corrected values, which count as the source's from now on."

extern bool scd2_drop_corrections(Oid companion, const char *name);
extern void scd2_rename_in_corrections(Oid companion, List *from, List *to);

/* companion_columns.c */
extern char *scd2_table_to_alter(Oid companion);
extern List *scd2_present_names(const History *history, Oid companion, List **copies);
extern bool scd2_was_restored(const History *history, Oid companion);
extern void scd2_refill_events(const History *history, Oid events, const Column *column);
extern bool scd2_companion_columns_match(const History *history, Oid companion);
extern void scd2_sync_companion_columns(const History *history, CompanionKind kind,
										Oid companion);

/* replica_identity.c */
extern bool scd2_companion_has_key(const History *history, CompanionKind kind,
								   Oid companion);
extern void scd2_ensure_companion_key(const History *history, CompanionKind kind,
									  Oid companion);
extern void scd2_ensure_key_identity(Oid relid, List *columns);
extern void scd2_ensure_row_identity(const History *table, const char *period,
									 bool is_new);
extern bool scd2_history_needs_identity(const History *history);
extern void scd2_ensure_history_identity(const History *history);
extern void scd2_warn_of_missing_identity(const History *history);

/* conversions.c */
#define UNCONVERTED_TRAIL_HINT                                                           \
	"Keep the type, or remove those values with scd2_redact. scd2_revisions shows them."

extern void scd2_retype_copies(const History *history, ColumnSet retyped);
extern void scd2_convert_copies(const History *history, const AlterTableCmd *command);

/* added_columns.c */
extern bool scd2_added_ids_are_stored(const History *history, Oid events);
extern void scd2_store_added_ids(const History *history, Oid events);
extern void scd2_note_added_columns(History *history);
extern void scd2_note_first_supplied(History *history, ColumnSet columns,
									 TimestampTz now);

/* create_companions.c */
extern void scd2_detach_companion(const History *history, CompanionKind kind);
extern Oid scd2_ensure_companion(const History *history, CompanionKind kind);
extern void scd2_ensure_companions(const History *history);
extern bool scd2_companions_are_current(History *history);
extern void scd2_maintain_companions(History *history);
extern void scd2_drop_companion(const History *history, CompanionKind kind);

/* Two columns that are being folded into one; see fold_columns.c. */
typedef struct Fold
{
	const History *history;
	const Column *old;
	const Column *new;
	char *value; /* SQL for the new column of the row "h", in the old one's type */
	char *same;	 /* the qualified name of _scd2_same */
	Oid events;	 /* this and the rest are invalid if there is no such companion */
	Oid rejects;
	Oid corrections;
	bool keeps_if_null; /* the old column is in keep_if_null, so no null counts */
} Fold;

/* fold_corrections.c */
extern char *scd2_of_original_sql(const Fold *fold, const char *expression);
extern void scd2_lift_corrections(const Fold *fold);
extern void scd2_fold_corrections(const Fold *fold);

/* fold_companions.c */
extern char *scd2_brings_sql(const Fold *fold, Oid companion, const char *alias);
extern bool scd2_rejects_disagree(const Fold *fold);
extern void scd2_fold_companions(const Fold *fold);

/* fold_columns.c */
extern History *scd2_fold_columns(History *history, const char *old, const char *new);

/* A history on its way to another key; see commands/rekey.c. */
typedef struct KeyChange
{
	const History *history;
	const History *former; /* the same columns, with the former key and settings */
	char **fill; /* by column: an SQL constant that replaces its nulls, or NULL */
} KeyChange;

/* reshape_lists.c */
extern void scd2_rekey_list(const KeyChange *change, CompanionKind kind, Oid list);
extern void scd2_check_fold_lists(const Fold *fold);
extern void scd2_fold_lists(const Fold *fold);

/* reshape_trail.c */
extern void scd2_trace_new_columns(Oid relid, List *names);
extern void scd2_trace_filling(const KeyChange *change);
extern void scd2_rekey_trail(const KeyChange *change, Oid trail);
extern void scd2_fold_trail(const Fold *fold, TimestampTz traced_at);

/* rekey_indexes.c */
extern void scd2_drop_entity_indexes(const KeyChange *change, Oid companion);
extern void scd2_rekey_indexes(const KeyChange *change);

/* rekey_companions.c */
extern void scd2_rekey_companions(const KeyChange *change);

/* upkeep.c */
extern bool scd2_is_kept_up(History *history);
extern void scd2_do_upkeep(History *history);

/* altered_columns.c */
extern List *scd2_filled_new_columns(Oid relid);
extern bool scd2_update_own_columns(History *history, const Node *statement);

/* schema_change.c */
extern void scd2_add_new_columns(History *history);
extern void scd2_adapt_to_source(History *history, const SourceMap *map, TimestampTz now,
								 bool dry_run);

/* staging_triggers.c */
/* How a staging table is to be attached; see scd2_attach. */
typedef struct Attachment
{
	Oid staging;
	bool deletes;	  /* the history mirrors the staging table's deletes */
	bool row_level;	  /* use a row trigger, not transition tables */
	bool on_replicas; /* the triggers also fire for logical replication */
} Attachment;

extern void scd2_install_triggers(const History *history, const Attachment *attachment);
extern void scd2_comment_permits(const History *history);
extern bool scd2_remove_triggers(const History *history, Oid staging);

#endif
