/*
 * columns.h
 *	  Lists and checks columns, writes them as SQL, and matches them to a source's.
 */
#ifndef SCD2_COLUMNS_H
#define SCD2_COLUMNS_H

#include "catalog/description.h"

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
extern int scd2_column_position(const History *history, const char *name);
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
/* The SQL function that converts a value as a load does; see rows/cast.c. */
#define CAST_FUNCTION "_scd2_cast"

extern char *scd2_collation_sql(Oid collation);
extern char *scd2_column_definition(const Column *column);
extern char *scd2_column_list(const History *history, ColumnSet set, const char *prefix);
extern void scd2_append_equality(StringInfo sql, Oid type, const char *left,
								 const char *right);
extern char *scd2_source_text_sql(const History *history, const Column *column,
								  const char *value);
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

/* widening.c */
extern Oid scd2_wider_type(const Column *column, Oid source, int32 source_typmod);
extern const char *scd2_type_blockers(const History *history, const Column *column,
									  Oid type);
extern char *scd2_blockers_hint(const char *blockers);

/* source_map.c */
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

#endif
