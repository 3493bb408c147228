/*
 * access.h
 *	  Who may use a history, and when: rights, locks, protection and permits.
 */
#ifndef SCD2_ACCESS_H
#define SCD2_ACCESS_H

#include "commands/trigger.h"
#include "utils/acl.h"

#include "catalog/description.h"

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
