/*
 * common.h
 *	  Helpers that know nothing of histories.
 *
 * A function here takes no lock and needs no SPI connection unless its comment, or the
 * head of its file, says so.  Results are allocated in the current memory context.
 */
#ifndef SCD2_COMMON_H
#define SCD2_COMMON_H

#include "executor/spi.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/date.h"
#include "utils/jsonb.h"
#include "utils/tuplestore.h"

#include "common/compat.h"

/* extension.c */
/* For SCD2_FUNCTION, where the function checks that count itself. */
#define ANY_COUNT (-1)

/*
 * Starts the definition of a function that SQL can call.  It takes "arguments" arguments,
 * and returns rows of "columns" columns, or 0 if it returns no records.  Each call checks
 * its declaration against both.  A released symbol never gets another signature.
 */
#define SCD2_FUNCTION(name, arguments, columns)                                          \
	PG_FUNCTION_INFO_V1(name);                                                           \
	static Datum name##_body(PG_FUNCTION_ARGS);                                          \
	Datum name(PG_FUNCTION_ARGS)                                                         \
	{                                                                                    \
		scd2_check_declaration(fcinfo, arguments, columns);                              \
		return name##_body(fcinfo);                                                      \
	}                                                                                    \
	static Datum name##_body(PG_FUNCTION_ARGS)

extern Oid scd2_schema(void);
extern bool scd2_is_own_function(Oid function);
extern char *scd2_function_name(const char *name);
extern Oid scd2_trigger_function(const char *name);
extern _Noreturn void scd2_refuse_declaration(FunctionCallInfo fcinfo);
extern void scd2_check_declaration(FunctionCallInfo fcinfo, int arguments, int columns);

/* column_set.c */
/* Positions in an array of columns, such as History.columns. */
typedef struct ColumnSet
{
	int count;
	int *members;
} ColumnSet;

/* The set of just the column in this variable. */
#define ONLY(c) ((ColumnSet){1, &(c)})

/* Declares an int "c", and runs it over the members of a set, in order. */
#define foreach_column(c, set)                                                           \
	for (int c##_n = 0, c; c##_n < (set).count && (c = (set).members[c##_n], true);      \
		 c##_n++)

extern bool scd2_is_member(ColumnSet set, int column);
extern void scd2_add_member(ColumnSet *set, int column);

/* limits.c */
#define MAX_LIST_LENGTH 2000 /* more than a table has columns */
#define MAX_TEXT_BYTES 1000	 /* of a name, a setting, a moment or a list's element */
#define MAX_LONG_TEXT_BYTES 100000 /* of a key as JSON, or of prose */

extern const char *scd2_argument_name(FunctionCallInfo fcinfo, int argno);
extern void scd2_limit_text(const char *text, size_t limit, const char *name);
extern void scd2_limit_list(int64 count, const char *name);

/* arguments.c */
extern void scd2_require_argument(FunctionCallInfo fcinfo, int argno, const char *name);
extern bool scd2_flag_argument(FunctionCallInfo fcinfo, int argno);
extern char *scd2_text_argument(FunctionCallInfo fcinfo, int argno);
extern char *scd2_prose_argument(FunctionCallInfo fcinfo, int argno);
extern Jsonb *scd2_key_argument(FunctionCallInfo fcinfo, int argno);
extern Jsonb *scd2_keys_argument(FunctionCallInfo fcinfo, int argno);
extern List *scd2_text_list(Datum array, const char *name);
extern List *scd2_list_argument(FunctionCallInfo fcinfo, int argno, const char *name);
extern Oid scd2_relation_argument(FunctionCallInfo fcinfo, int argno, const char *name);
extern void scd2_return_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls);
extern void scd2_return_query(FunctionCallInfo fcinfo, const char *sql,
							  ParamListInfo params);

/* names.c */
/* Returned in place of a position. */
#define NAME_UNKNOWN (-1)
#define NAME_AMBIGUOUS (-2)

extern char *scd2_fold_case(const char *name);
extern int scd2_exact_name(const char *name, List *names);
extern bool scd2_has_name(const char *name, List *names);
extern List *scd2_add_name(List *names, char *name);
extern List *scd2_names_without(List *names, List *removed);
extern bool scd2_same_text(const char *a, const char *b);
extern int scd2_match_any_case(const char *name, List *names);
extern int scd2_match_name(const char *name, List *names);
extern int scd2_require_column(const char *name, List *names, const char *argument,
							   const char *relation);
extern const char *scd2_nearest_name(const char *name, List *names);
extern const char *scd2_near_miss(const char *name, List *names);
extern bool scd2_is_wildcard(const char *pattern);
extern bool scd2_wildcard_matches(const char *pattern, const char *name);
extern RangeVar *scd2_parse_relation_name(const char *name, const char *argument);
extern bool scd2_same_names(List *a, List *b);

/* environment.c */
/* What scd2_leave_role restores. */
typedef struct SavedRole
{
	Oid user;
	int security_context;
	int guc_level; /* the nest level of the pinned parameters */
} SavedRole;

extern void scd2_set_local(const char *name, const char *value);
extern int scd2_pin_output(void);
extern int scd2_pin_styles(void);
extern void scd2_unpin(int guc_level);
extern ErrorData *scd2_catch(void (*function)(void *arg), void *arg);
extern const char *scd2_try(void (*function)(void *arg), void *arg);
extern SavedRole scd2_enter_role(Oid role);
extern SavedRole scd2_enter_definer(Oid role);
extern void scd2_leave_role(SavedRole saved);
extern void scd2_begin_trial(void);
extern void scd2_outside_trial(void (*function)(void *arg), void *arg);
extern void scd2_end_trial(bool keep_locks);
extern bool scd2_is_first_in_statement(TimestampTz *last);

/* pass.c */
extern void scd2_begin_pass(ErrorContextCallback *entry);
extern void scd2_end_pass(const ErrorContextCallback *entry);
extern bool scd2_has_pass(void);

/* sql.c */

/* Receives one row from scd2_for_each_row, with all of its columns deformed. */
typedef void (*RowCallback)(TupleTableSlot *slot, void *arg);

extern void scd2_check_spi(int status, const char *what);
extern void scd2_connect(void);
extern void scd2_disconnect(void);
extern uint64 scd2_execute(const char *format, ...) pg_attribute_printf(1, 2);
extern uint64 scd2_execute_as(Oid role, const char *format, ...)
	pg_attribute_printf(2, 3);
extern uint64 scd2_execute_each(const char *sql, RowCallback callback, void *arg);
extern ErrorData *scd2_catch_statement(const char *sql);
extern uint64 scd2_read(const char *sql);
extern uint64 scd2_read_latest(const char *sql);
extern uint64 scd2_read_catalogs(const char *format, ...) pg_attribute_printf(1, 2);
extern Datum scd2_result(int column, bool *isnull);
extern int64 scd2_result_int64(int64 if_null);
extern List *scd2_result_texts(void);
extern List *scd2_read_oids(const char *sql);
extern List *scd2_dependent_views(Oid relid);
extern List *scd2_views_above(Oid relid, bool (*is_of_kind)(Oid view));
extern bool scd2_has_rows(const char *relation);
extern DestReceiver *scd2_row_receiver(RowCallback callback, void *arg);
extern void scd2_read_each(const char *sql, ParamListInfo params, RowCallback callback,
						   void *arg);
extern void scd2_for_each_row(const char *sql, ParamListInfo params, RowCallback callback,
							  void *arg);
extern void scd2_register_rows(const char *name, Tuplestorestate *rows, TupleDesc desc,
							   MemoryContext context);
extern char *scd2_relation_sql(Oid relid);
extern char *scd2_type_sql(Oid type, int32 typmod);
extern char *scd2_instant_sql(TimestampTz instant);
extern char *scd2_day_sql(DateADT day);
extern char *scd2_value_sql(Oid type, Datum value);
extern char *scd2_nullable_literal(const char *text);
extern char *scd2_name_list(List *names);
extern char *scd2_null_assignments(List *names);
extern char *scd2_text_array_sql(List *texts);

/* lookup.c */
typedef struct Cursor Cursor;
typedef struct PlanCache PlanCache;

extern PlanCache *scd2_plan_cache(void);
extern uint64 scd2_execute_lookup(PlanCache *cache, const char *sql);
extern uint64 scd2_execute_returning(PlanCache *cache, const char *sql,
									 RowCallback callback, void *arg);
extern Cursor *scd2_cursor_open(PlanCache *cache, const char *sql);
extern Cursor *scd2_cursor_open_scan(const char *sql);
extern TupleTableSlot *scd2_cursor_next(Cursor *cursor);
extern void scd2_cursor_close(Cursor *cursor);

/* gates.c */
typedef struct GatedQuery GatedQuery;

typedef struct Gate
{
	/* Takes a deformed row, and may leak.  False if the row is to go on to the leader. */
	bool (*keeps)(TupleTableSlot *slot, void *arg);
	void (*finish)(void *arg); /* after its process's last row; may be NULL */
	void *arg;
} Gate;

typedef Gate (*GateMaker)(List *task);

extern void scd2_install_gates(GateMaker maker);
extern GatedQuery *scd2_plan_gated(const char *sql);
extern double scd2_gated_rows(const GatedQuery *query);
extern int scd2_gated_workers(const GatedQuery *query);
extern void scd2_run_gated(GatedQuery *query, List *task, Gate gate, RowCallback callback,
						   void *arg);

/* tables.c */
extern List *scd2_lock_tables(Oid relid);
extern void scd2_require_visible(List *tables);
extern List *scd2_view_sources(Oid relid);
extern List *scd2_generated_from(Oid relid, List *names);
extern bool scd2_has_row_security(Oid relid, bool missing_ok);
extern Oid scd2_owner_of(Oid relid);
extern void scd2_push_snapshot(void);
extern void scd2_renew_snapshot(void);
extern Oid scd2_named_table(const char *condition);

/* estimates.c */
extern int64 scd2_estimate_rows(List *tables);
extern int64 scd2_total_bytes(List *tables);

/* citus.c */
typedef struct Distribution
{
	bool is_managed;  /* by Citus, in any way, also as a reference table */
	char *column;	  /* the hash column; NULL unless each shard has one placement */
	int32 colocation; /* the colocation group; valid if column is set */
} Distribution;

extern bool scd2_has_citus(void);
extern Distribution scd2_distribution(Oid relid);
extern bool scd2_is_remote(Oid relid);
extern char *scd2_placement_column(Oid relid);
extern bool scd2_reads_remote(Oid relid);
extern bool scd2_has_remote_state(Oid relid);
extern void scd2_require_local_state(Oid relid);
extern void scd2_refuse_remote(Oid relid, const char *call, const char *hint);
extern int scd2_pin_ddl(void);
extern int scd2_pin_constants(void);

/* json_paths.c */
typedef struct JsonKey JsonKey;

typedef struct JsonPathParts
{
	char *column;
	const char *tail; /* the path's text after the column */
	JsonKey *keys;
} JsonPathParts;

extern JsonPathParts scd2_parse_json_path(const char *path);
extern char *scd2_json_path_in(JsonPathParts path, const char *column);
extern Jsonb *scd2_json_without(Jsonb *json, List *keys);

/* equality.c */
typedef struct Equality Equality;

extern Equality *scd2_equality(Oid type, Oid collation);
extern void scd2_ignore_paths(Equality *equality, List *keys);
extern bool scd2_fits_jsonb(const char *json);
extern Jsonb *scd2_compared_json(const Equality *equality, Datum value);
extern bool scd2_values_equal(Equality *equality, Datum a, bool a_null, Datum b,
							  bool b_null);

/* json.c */
extern void scd2_push_text(JsonbParseState **state, const char *name, const char *text);
extern void scd2_push_list(JsonbParseState **state, const char *name, List *texts);
extern char *scd2_json_text(const JsonbValue *value);
extern bool scd2_json_list(const JsonbValue *value, List **texts);
extern bool scd2_is_array_of_objects(Jsonb *json);
extern char *scd2_json_to_text(Jsonb *json);

/* spaces.c */
extern const char *scd2_spaces(void);
extern size_t scd2_leading_spaces(const char *text, size_t length);
extern char *scd2_trim_bytes(const char *text, size_t length);
extern char *scd2_trim(const char *text);

/* values.c */
extern bool scd2_is_text_type(Oid type);
extern bool scd2_is_integer_type(Oid type);
extern bool scd2_is_number_type(Oid type);
extern bool scd2_is_time_type(Oid type);
extern char *scd2_value_text(Oid type, Datum value);
extern char *scd2_trimmed_text(Oid type, Datum value);
extern char *scd2_excerpt(const char *text);
extern char *scd2_value_excerpt(Oid type, Datum value);
extern Datum scd2_text_value(Oid type, const char *text);
extern char *scd2_instant_text(TimestampTz instant);
extern Datum scd2_jsonb_object(TupleDesc desc, const Datum *values, const bool *nulls,
							   const bool *wanted);
extern char *scd2_stable_text(Oid type, Datum value, const char *zone);
extern char *scd2_day_text(DateADT day);

#endif
