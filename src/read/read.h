/*
 * read.h
 *	  The functions that read a history.  They run as the caller, so rights and row
 *	  security hold as for any query.
 */
#ifndef SCD2_READ_H
#define SCD2_READ_H

#include "catalog/combination.h"
#include "catalog/published.h"

/* Makes the planner expect nearly all rows to meet a condition, and not just a third. */
#define LIKELY(condition) "(CASE WHEN " condition " THEN true END IS NOT NULL)"

/* Is a version in effect at any instant? */
#define LASTS(alias)                                                                     \
	LIKELY(alias "._available_from OPERATOR(pg_catalog.<) coalesce(" alias               \
				 "._available_until, 'infinity')")

/* origin.c */
/* What lies behind a view. */
typedef struct Origin
{
	Oid history;	 /* one with settings, or a combined one; invalid if there is none */
	List *relations; /* the OIDs of all that was looked at; always set */
	List *columns;	 /* for each of the view's, the history's attribute number, or 0 */
	bool has_all_rows;
	bool is_current; /* a current view lies on the way */

	/* A published view on the way, or NULL: one without the past, else the first. */
	const PublishedView *published;
} Origin;

extern Origin scd2_find_origin(Oid relid);
extern void scd2_inherit_time_settings(Settings *settings, const History *history);

/* combined.c */
extern void scd2_combine_settings(History *view, const Combination *combination,
								  const History *history, const History *other);
extern char *scd2_narrowing_sql(const History *history, const char *first,
								const char *last);

/* describe.c */
extern Oid scd2_row_type_relation(Oid type);
extern History *scd2_describe_readable(Oid row_type);
extern History *scd2_describe_keyed(Oid relid);

/* purged.c */
extern void scd2_warn_if_purged(const History *history, TimestampTz asked);
extern char *scd2_purge_warning_sql(const History *history, const char *asked);
extern char *scd2_purge_noting_sql(const History *history, char *asked);

/* inline.c */
extern void scd2_install_inlining(void);

/* walker_path.c */
extern void scd2_install_walkers(void);

/* asof.c */
extern char *scd2_asof_query(const FuncExpr *call);

/* bounds.c */
extern char *scd2_bound_sql(const History *history, const char *moment, MomentUse use,
							const char *zone);

/* comparisons.c */
extern List *scd2_fields_argument(const History *history, FunctionCallInfo fcinfo,
								  int argno);
extern char *scd2_is_compared_sql(const History *history, const char *fields,
								  const char *column);
extern char *scd2_is_field_sql(const History *history, const char *fields,
							   const char *column);
extern char *scd2_same_value_sql(const History *history, const char *column,
								 const char *a, const char *b);

/* reader_sql.c */
extern char *scd2_numbered_columns_sql(const History *history, const char *alias);
extern char *scd2_numbered_row_sql(const History *history, const char *alias);
extern char *scd2_numbered_key_sql(const History *history, const char *alias);
extern char *scd2_local_versions_sql(const History *history, const char *condition);
extern char *scd2_entity_sql(const History *history, Jsonb *key, ParamListInfo *params);
extern bool scd2_can_join(const History *history);
extern bool scd2_can_look_up(const History *history);

/* changed_fields.c */
extern char *scd2_changed_fields_query(const FuncExpr *call);

/* spans.c */
extern char *scd2_spans_query(const FuncExpr *call);

/* between.c */
extern char *scd2_between_query(const FuncExpr *call);

/* diff.c */
extern char *scd2_diff_query(const FuncExpr *call);

/* snapshots.c */
extern char *scd2_snapshots_query(const FuncExpr *call);

/* known.c; the other readers of the trail are in known.h */
extern bool scd2_can_inline_known(const FuncExpr *call);
extern char *scd2_known_query(const FuncExpr *call);

/* walk.c */
/* A walk's rows have these, then the key, the fields and the extra expression. */
typedef enum WalkColumn
{
	WALK_FROM,
	WALK_UNTIL,
	WALK_DELETED,
	WALK_COLUMNS
} WalkColumn;

typedef struct Field
{
	const char *name;
	int position; /* in Walk.row, and in Values */
	Oid type;
	Equality *equality;
	int16 length;
	bool by_value;
} Field;

typedef struct Values
{
	Datum *values;
	bool *nulls;
	MemoryContext context;
} Values;

typedef struct Extent
{
	TimestampTz from;
	TimestampTz until;
	bool deleted;
} Extent;

typedef struct Walk
{
	const History *history;
	List *key;	  /* of Field */
	List *fields; /* of Field */
	int extra;	  /* the position of the extra expression */

	/* The caller's callbacks.  They may leak memory, and must not write to tables. */
	void (*visit)(struct Walk *walk);
	void (*after_entity)(struct Walk *walk); /* optional; must not read "row" */

	TupleTableSlot *row;
	Extent version;
	Extent previous; /* unless it is the entity's first */
	bool is_first;

	/* Among the entity's earlier versions that are not empty, the one that ends last. */
	bool has_furthest;
	Extent furthest;

	int64 entities; /* so far */
	Values entity;	/* its key */
	Values kept;	/* the fields, as of scd2_walk_keep */
} Walk;

extern void scd2_walk_init(Walk *walk, const History *history, List *fields);
extern void scd2_walk_init_with(Walk *walk, const History *history, List *fields,
								List *columns);
extern Extent scd2_walk_extent(const TupleTableSlot *row);
extern bool scd2_walk_enters(Walk *walk, TupleTableSlot *row);
extern void scd2_walk_visit(Walk *walk, TupleTableSlot *row, bool is_first);
extern const char *scd2_walk_order_sql(const History *history);
extern void scd2_walk_keep(Walk *walk);
extern bool scd2_walk_differs(const Walk *walk, const Values *values, const Field *field);
extern void scd2_walk(Walk *walk, const char *extra, const char *condition,
					  ParamListInfo params);
extern Datum scd2_walk_key(const Walk *walk);

/* misreadings.c */
#define UNREADABLE_DELETION_HINT                                                         \
	"Turn the deleted column into a boolean in a view, and adopt that."

extern void scd2_warn_of_misreadings(const History *history);
extern void scd2_return_misreadings(const History *history, FunctionCallInfo fcinfo);

/* tables.c */
extern Oid scd2_readable_log(const History *history);

/* check.c */
extern void scd2_require_sound(const History *history);

#endif
