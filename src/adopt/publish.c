/*
 * publish.c
 *	  scd2_publish: a view for people who may not read the history.
 *
 * This file turns the arguments into columns and a condition, and ddl/published_views.c
 * makes the view.  catalog/house_names.c reverses the expressions that are written here,
 * so their forms are a stored format.  None calls a function of scd2's.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "adopt/adopt.h"
#include "catalog/combination.h"
#include "ddl/publishing.h"
#include "read/read.h"

#define IS_LIVE PUBLISHED_ALIAS "." DELETED_COLUMN " IS NOT TRUE"
#define IS_CURRENT PUBLISHED_ALIAS "." UNTIL_COLUMN " IS NULL AND " IS_LIVE

/* Uses statement_timestamp(), since now() is older than this transaction's loads. */
#define IS_IN_EFFECT                                                                     \
	PUBLISHED_ALIAS "." FROM_COLUMN " <= statement_timestamp() AND (" PUBLISHED_ALIAS    \
					"." UNTIL_COLUMN " IS NULL OR " PUBLISHED_ALIAS "." UNTIL_COLUMN     \
					" > statement_timestamp())"

typedef enum PublishArgument
{
	ARG_NAME,
	ARG_HISTORY,
	ARG_ROWS,
	ARG_COLUMNS,
	ARG_LAYOUT,
	ARG_FROM_COLUMN,
	ARG_UNTIL_COLUMN,
	ARG_DELETED_COLUMN,
	ARG_ID_COLUMN,
	ARG_CURRENT_COLUMN,
	ARG_OPEN_END
} PublishArgument;

typedef enum Rows
{
	ROWS_CURRENT,
	ROWS_NOW,
	ROWS_ALL
} Rows;

typedef struct Publishing
{
	FunctionCallInfo fcinfo;
	const History *history;
	Rows rows;
	ForeignLayout layout; /* with the names that the view is to have; NULL for none */
	List *columns;		  /* of PublishedColumn */
} Publishing;

static Rows
rows_argument(FunctionCallInfo fcinfo)
{
	static const char *const names[] =
		{[ROWS_CURRENT] = "current", [ROWS_NOW] = "now", [ROWS_ALL] = "all"};
	const char *given = scd2_text_argument(fcinfo, ARG_ROWS);

	for (Rows rows = ROWS_CURRENT; rows <= ROWS_ALL; rows++)
	{
		if (given == NULL || pg_strcasecmp(given, names[rows]) == 0)
			return rows;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value \"%s\" for rows", given),
			errhint("Use 'current', 'now' or 'all'."));
}

/*
 * The name that an argument gives a column, else "usual".  A reserved name is an
 * error, unless it is "own": the name of the control column that is shown.
 */
static const char *
house_name(FunctionCallInfo fcinfo, int argno, const char *usual, const char *own)
{
	const char *name = scd2_text_argument(fcinfo, argno);

	if (name == NULL)
		return usual;
	if (*name == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("%s is not a column's name", scd2_argument_name(fcinfo, argno)),
				errhint("Pass a name of 1 to %d bytes, without quotes.", NAMEDATALEN - 1));
	if (scd2_is_reserved_name(name) && (own == NULL || strcmp(name, own) != 0))
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("%s cannot be \"%s\"", scd2_argument_name(fcinfo, argno), name),
				errdetail("That name is reserved."), errhint("Choose another name."));
	return name;
}

/*
 * Returns open_end as text.  It must be later than every time in the history, or
 * readers could not tell an open version from one that ends then.
 */
static const char *
open_end_argument(const Publishing *publishing)
{
	FunctionCallInfo fcinfo = publishing->fcinfo;
	TimestampTz end = PG_GETARG_TIMESTAMP(ARG_OPEN_END); /* in UTC, the same number */

	if (end <= GetCurrentTimestamp() ||
		scd2_execute("SELECT FROM %s WHERE greatest(" FROM_COLUMN ", " UNTIL_COLUMN
					 ") OPERATOR(pg_catalog.>=) %s LIMIT 1",
					 publishing->history->sql, scd2_instant_sql(end)) > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("open_end must be later than now, and than every time in history \"%s\"",
					   publishing->history->name),
				errhint("Pass a far day, such as '9999-12-31'."));
	return scd2_instant_text(end);
}

static bool
has_house_argument(FunctionCallInfo fcinfo)
{
	for (int argno = ARG_LAYOUT; argno <= ARG_OPEN_END; argno++)
	{
		if (!PG_ARGISNULL(argno))
			return true;
	}
	return false;
}

/* The layout that the call names, or else the plain one, with its arguments laid over it. */
static ForeignLayout
choose_layout(const Publishing *publishing)
{
	FunctionCallInfo fcinfo = publishing->fcinfo;
	bool has_past = publishing->rows == ROWS_ALL;
	ForeignLayout layout = {0};

	if (has_past && !has_house_argument(fcinfo))
		return (ForeignLayout){.from = FROM_COLUMN,
							   .until = UNTIL_COLUMN,
							   .deleted = DELETED_COLUMN,
							   .id = VERSION_ID_COLUMN,
							   .recorded = RECORDED_COLUMN};

	if (!PG_ARGISNULL(ARG_LAYOUT))
		layout = *scd2_named_layout(scd2_text_argument(fcinfo, ARG_LAYOUT));
	else if (has_past)
		layout = (ForeignLayout){.from = FROM_COLUMN, .until = UNTIL_COLUMN};
	if (!PG_ARGISNULL(ARG_OPEN_END))
	{
		layout.open_end = open_end_argument(publishing);
		layout.until = layout.until != NULL ? layout.until : UNTIL_COLUMN;
	}

	layout.from = house_name(fcinfo, ARG_FROM_COLUMN, layout.from, FROM_COLUMN);
	layout.until = house_name(fcinfo, ARG_UNTIL_COLUMN, layout.until, UNTIL_COLUMN);
	layout.deleted =
		house_name(fcinfo, ARG_DELETED_COLUMN,
				   layout.has_tombstones ? layout.deleted : NULL, DELETED_COLUMN);
	layout.id = house_name(fcinfo, ARG_ID_COLUMN, layout.id, VERSION_ID_COLUMN);
	layout.current = house_name(fcinfo, ARG_CURRENT_COLUMN, layout.current, NULL);
	return layout;
}

static char *
reference(const char *column)
{
	return psprintf(PUBLISHED_ALIAS ".%s", quote_identifier(column));
}

/* Adds a column that is computed from "source", unless it has no name. */
static PublishedColumn *
add_computed(Publishing *publishing, const char *name, const char *source, Oid type,
			 char *sql)
{
	PublishedColumn *column = palloc(sizeof(PublishedColumn));
	ListCell *cell;

	*column = (PublishedColumn){.name = unconstify(char *, name),
								.source = unconstify(char *, source),
								.type = type,
								.typmod = -1,
								.sql = sql};
	if (name == NULL)
		return column;
	foreach(cell, publishing->columns)
	{
		if (strcmp(((PublishedColumn *) lfirst(cell))->name, name) == 0)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("the published view would have two columns named \"%s\"", name),
					errhint(
						"Pass another name for one, or leave the other out of columns."));
	}
	publishing->columns = lappend(publishing->columns, column);
	return column;
}

/* Adds one of the history's columns as it is, unless it has no name. */
static void
add_plain(Publishing *publishing, const char *name, const char *source)
{
	Oid relid = publishing->history->relid;
	PublishedColumn *column =
		add_computed(publishing, name, source, InvalidOid, reference(source));
	Oid collation;

	get_atttypetypmodcoll(relid, get_attnum(relid, source), &column->type,
						  &column->typmod, &collation);
}

/* The history's column that the view's id shows.  An adopted history's may be text. */
static const char *
id_source(const Publishing *publishing)
{
	const char *surrogate = publishing->history->settings.surrogate;
	const char *id = publishing->layout.id;

	return surrogate != NULL && id != NULL && strcmp(id, VERSION_ID_COLUMN) != 0
			   ? surrogate
			   : VERSION_ID_COLUMN;
}

/* Does the layout show this column of the history already? */
static bool
is_in_layout(const Publishing *publishing, const char *column)
{
	const ForeignLayout *layout = &publishing->layout;

	return (layout->id != NULL && strcmp(column, id_source(publishing)) == 0) ||
		   (layout->from != NULL && strcmp(column, FROM_COLUMN) == 0) ||
		   (layout->until != NULL && strcmp(column, UNTIL_COLUMN) == 0) ||
		   (layout->deleted != NULL && strcmp(column, DELETED_COLUMN) == 0) ||
		   (layout->recorded != NULL && strcmp(column, RECORDED_COLUMN) == 0);
}

static void
add_chosen_columns(Publishing *publishing)
{
	FunctionCallInfo fcinfo = publishing->fcinfo;
	const History *history = publishing->history;
	List *names = scd2_all_column_names(history->relid);
	bool is_given = !PG_ARGISNULL(ARG_COLUMNS);
	List *chosen = NIL;
	ListCell *cell;

	foreach(cell, is_given ? scd2_list_argument(fcinfo, ARG_COLUMNS, "columns") : names)
	{
		char *name = list_nth(names, scd2_require_column(lfirst(cell), names, "columns",
														 history->name));

		if (is_given || !scd2_is_control_column(name))
			chosen = list_append_unique_ptr(chosen, name);
	}
	if (chosen == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("columns is empty"),
				errhint("Name the columns to publish, or leave it out for all of them."));
	foreach(cell, chosen)
	{
		if (!is_in_layout(publishing, lfirst(cell)))
			add_plain(publishing, lfirst(cell), lfirst(cell));
	}
}

static void
add_end(Publishing *publishing)
{
	const ForeignLayout *layout = &publishing->layout;
	char *sql = reference(UNTIL_COLUMN);

	if (layout->end_step != NULL)
		sql = psprintf("%s - interval '%s'", sql, layout->end_step);
	if (layout->open_end != NULL)
		sql = psprintf("coalesce(%s, timestamptz '%s')", sql, layout->open_end);
	if (layout->end_step != NULL || layout->open_end != NULL)
		(void) add_computed(publishing, layout->until, UNTIL_COLUMN, TIMESTAMPTZOID, sql);
	else
		add_plain(publishing, layout->until, UNTIL_COLUMN);
}

/* Under its own name a control column keeps its type, whatever the layout. */
static bool
is_text(const ForeignLayout *layout, const char *name)
{
	return layout->writes_text && name != NULL && !scd2_is_control_column(name);
}

static void
add_layout_columns(Publishing *publishing)
{
	const ForeignLayout *layout = &publishing->layout;
	const char *id = id_source(publishing);

	if (is_text(layout, layout->id))
		(void) add_computed(publishing, layout->id, id, TEXTOID,
							psprintf("%s::text", reference(id)));
	else
		add_plain(publishing, layout->id, id);
	add_plain(publishing, layout->updated, FROM_COLUMN);
	add_plain(publishing, layout->from, FROM_COLUMN);
	add_end(publishing);
	if (is_text(layout, layout->deleted))
		(void) add_computed(publishing, layout->deleted, DELETED_COLUMN, TEXTOID,
							"CASE WHEN " IS_LIVE " THEN 'False' ELSE 'True' END");
	else
		add_plain(publishing, layout->deleted, DELETED_COLUMN);
	(void) add_computed(publishing, layout->current, UNTIL_COLUMN, BOOLOID, IS_CURRENT);
	add_plain(publishing, layout->recorded, RECORDED_COLUMN);
}

/* The view's WHERE clause, or NULL.  A tombstone is shown only with what marks it. */
static const char *
condition_of(const Publishing *publishing)
{
	if (publishing->rows == ROWS_CURRENT)
		return IS_CURRENT;
	if (publishing->rows == ROWS_NOW)
		return IS_IN_EFFECT " AND " IS_LIVE;
	return scd2_published_column(publishing->columns, DELETED_COLUMN, InvalidOid) != NULL
			   ? NULL
			   : IS_LIVE;
}

static void
require_own_published(const PublishedView *view, const RangeVar *name, Oid history)
{
	if (view == NULL || view->history != history)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name->relname),
				errdetail("It is not a published view of history \"%s\".",
						  get_rel_name(history)),
				errhint("Pass a name that is not in use; scd2_publish creates a view."));
	scd2_require_owner(view->relid, "publish it again");
}

/*
 * Locks and describes the history's published view of this name.  If the name is free, it
 * is reserved, and the result is NULL.  Any other relation is an error, and is not locked.
 */
static PublishedView *
find_published(RangeVar *name, Oid history)
{
	Oid relid = scd2_find_or_reserve(name);
	PublishedView *view;

	if (!OidIsValid(relid))
		return NULL;
	require_own_published(scd2_describe_published(relid), name, history);
	LockRelationOid(relid, AccessExclusiveLock);
	view = scd2_describe_published(relid);
	require_own_published(view, name, history);
	return view;
}

static const History *
describe_publishable(Oid relid)
{
	const History *history = scd2_describe_keyed(relid);

	if (history->house != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot publish published view \"%s\", which has house names",
					   history->name),
				errhint("Publish its history, \"%s\".",
						get_rel_name(history->house->history)));
	return history;
}

/*
 * Refuses a permanent name for a temporary history.  The server would make the view
 * temporary, or fail with an error that does not help.
 */
static void
require_lasting_tables(const History *history, Oid schema)
{
	if (get_rel_persistence(history->relid) == RELPERSISTENCE_TEMP &&
		!isTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("cannot publish temporary history \"%s\" under a permanent name",
					   history->name),
				errhint("Put \"pg_temp.\" before the name."));
}

/*
 * Replaces the view's query.  If a combined history reads the view, its rows and
 * control columns must stay, since the combined history's query depends on their
 * meaning.
 */
static void
replace_view(const Publishing *publishing, const PublishedView *view)
{
	List *combined = scd2_combined_views(view->relid);

	scd2_replace_published(view, publishing->columns, condition_of(publishing));
	if (combined != NIL &&
		!scd2_show_versions_alike(view, scd2_describe_published(view->relid)))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot change the rows or the control columns of published view \"%s\", which combined history \"%s\" reads",
					   get_rel_name(view->relid), get_rel_name(linitial_oid(combined))),
				errhint("Drop that view, and call scd2_combine again afterwards."));
}

/*
 * scd2_publish(name, history, rows, columns, ...): creates or replaces the view, and
 * returns it.  The caller must own the history.  Takes the writers' lock, then
 * AccessExclusiveLock on an existing view, and AccessShareLock on the history.
 */
SCD2_FUNCTION(scd2_publish, 11, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, ARG_HISTORY, "history");
	Publishing publishing = {.fcinfo = fcinfo, .rows = rows_argument(fcinfo)};
	const PublishedView *view;
	RangeVar *name;
	SavedRole saved;
	Oid schema;

	PreventCommandIfReadOnly("scd2_publish()");
	scd2_require_argument(fcinfo, ARG_NAME, "name");
	name = scd2_parse_relation_name(scd2_text_argument(fcinfo, ARG_NAME), "name");
	scd2_require_owner(relid, "publish it");
	scd2_lock_writers(relid);
	scd2_connect();
	view = find_published(name, relid);
	schema = view != NULL ? get_rel_namespace(view->relid)
						  : RangeVarGetCreationNamespace(name);

	publishing.history = describe_publishable(relid);
	require_lasting_tables(publishing.history, schema);
	publishing.layout = choose_layout(&publishing);
	add_chosen_columns(&publishing);
	add_layout_columns(&publishing);

	saved = scd2_enter_role(GetUserId());
	if (view != NULL)
		replace_view(&publishing, view);
	else
		(void) scd2_create_published(publishing.history, name->relname, schema,
									 publishing.columns, condition_of(&publishing));
	scd2_leave_role(saved);

	scd2_disconnect();
	PG_RETURN_OID(get_relname_relid(name->relname, schema));
}
