/*
 * adopt.c
 *	  scd2_adopt: a view that shows another tool's table as a history.
 *
 * The view only renames and casts, so filters reach the table's indexes.  It
 * therefore shows damage as it is, and a deletion may be a gap.  It is stored with
 * users' data, and so calls none of scd2's internal functions.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "adopt/adopt.h"
#include "read/read.h"

typedef enum AdoptArgument
{
	ARG_NAME,
	ARG_SOURCE,
	ARG_KEY,
	ARG_LAYOUT,
	ARG_FROM_COLUMN,
	ARG_UNTIL_COLUMN,
	ARG_DELETED_COLUMN,
	ARG_ID_COLUMN,
	ARG_IGNORE,
	ARG_TIME_ZONE,
	ARG_SOURCE_TIME_ZONE
} AdoptArgument;

typedef struct Adoption
{
	FunctionCallInfo fcinfo;
	AdoptedTable table; /* it points to "settings" */
	const char *source_name;
	List *columns; /* the source's */
	Settings settings;
	List *hidden;

	/* The view's columns, one to one. */
	List *names;
	List *expressions;
} Adoption;

/* The column that an argument names, else the layout's; NULL if it has none. */
static char *
take_column(Adoption *adoption, int argno, const char *argument, const char *usual)
{
	char *given = argument != NULL ? scd2_text_argument(adoption->fcinfo, argno) : NULL;
	int position = NAME_UNKNOWN;

	if (given != NULL)
		position = scd2_require_column(given, adoption->columns, argument,
									   adoption->source_name);
	else if (usual != NULL)
		position = scd2_match_name(usual, adoption->columns);

	if (position < 0 && (argno == ARG_FROM_COLUMN || argno == ARG_UNTIL_COLUMN))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("cannot tell which column of \"%s\" holds the %s of a version",
					   adoption->source_name, argno == ARG_FROM_COLUMN ? "start" : "end"),
				usual != NULL ? errdetail("Layout '%s' has \"%s\", which it lacks.",
										  adoption->table.layout->name, usual)
							  : 0,
				errhint("Name it by passing %s.", argument));
	if (position < 0)
		return NULL;
	adoption->hidden = lappend(adoption->hidden, list_nth(adoption->columns, position));
	return llast(adoption->hidden);
}

/* The column that has a version's end.  A range has both its start and its end. */
static char *
take_end(Adoption *adoption, char *from)
{
	bool is_range = type_is_range(scd2_foreign_type(&adoption->table, from));
	char *until = is_range && adoption->fcinfo->args[ARG_UNTIL_COLUMN].isnull
					  ? from
					  : take_column(adoption, ARG_UNTIL_COLUMN, "until_column",
									adoption->table.layout->until);

	if (strcmp(from, until) == 0 && !is_range)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" cannot hold both the start and the end of a version",
					   from),
				errhint("Pass two columns as from_column and until_column."));
	if (strcmp(from, until) != 0 &&
		(is_range || type_is_range(scd2_foreign_type(&adoption->table, until))))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a range holds both the start and the end of a version"),
				errhint("Pass it as from_column, and leave until_column out."));
	return until;
}

static char *
reference(const char *column)
{
	return psprintf("s.%s", quote_identifier(column));
}

static char *
deletion_of(const Adoption *adoption, const char *column)
{
	char *sql = column != NULL
					? scd2_deletion_sql(reference(column),
										scd2_foreign_type(&adoption->table, column))
					: "false";

	if (sql == NULL)
		scd2_refuse_foreign_type(&adoption->table, column, "boolean");
	return sql;
}

static void
add_column(Adoption *adoption, const char *name, char *expression)
{
	adoption->names = lappend(adoption->names, unconstify(char *, name));
	adoption->expressions = lappend(adoption->expressions, expression);
}

static bool
is_shown(const Adoption *adoption, const char *name)
{
	const char *const *bookkeeping = adoption->table.layout->bookkeeping;

	if (scd2_has_name(name, adoption->settings.key) ||
		(adoption->settings.surrogate != NULL &&
		 strcmp(name, adoption->settings.surrogate) == 0))
		return true;
	for (int i = 0; i < MAX_BOOKKEEPING && bookkeeping[i] != NULL; i++)
	{
		if (scd2_wildcard_matches(bookkeeping[i], name) &&
			!scd2_wildcard_matches("*deleted*", name))
			return false;
	}
	return !scd2_has_name(name, adoption->hidden);
}

/* Adds a text id column, if any, to the ignore list: it differs in every version. */
void
scd2_ignore_surrogate(Settings *settings)
{
	if (settings->surrogate != NULL &&
		!scd2_has_name(settings->surrogate, settings->ignore))
		settings->ignore = lappend(list_copy(settings->ignore), settings->surrogate);
}

static void
choose_columns(Adoption *adoption)
{
	const ForeignLayout *layout = adoption->table.layout;
	Settings *settings = &adoption->settings;
	char *from = take_column(adoption, ARG_FROM_COLUMN, "from_column", layout->from);
	char *until = take_end(adoption, from);
	char *deleted =
		take_column(adoption, ARG_DELETED_COLUMN, "deleted_column", layout->deleted);
	char *id = take_column(adoption, ARG_ID_COLUMN, "id_column", layout->id);
	char *recorded = take_column(adoption, 0, NULL, layout->recorded);
	bool has_number =
		id != NULL && scd2_is_integer_type(scd2_foreign_type(&adoption->table, id));
	ListCell *cell;

	if (id != NULL && !has_number)
		settings->surrogate = id;
	foreach(cell, adoption->columns)
	{
		if (!is_shown(adoption, lfirst(cell)))
			continue;
		scd2_check_source_column(lfirst(cell), adoption->source_name, settings);
		add_column(adoption, lfirst(cell), reference(lfirst(cell)));
	}

	/* Drop hidden columns from the ignore list, rather than refuse them as unknown. */
	foreach(cell, settings->ignore)
	{
		if (!scd2_is_wildcard(lfirst(cell)) && !is_shown(adoption, lfirst(cell)))
			settings->ignore = foreach_delete_current(settings->ignore, cell);
	}
	scd2_ignore_surrogate(settings);

	add_column(adoption, VERSION_ID_COLUMN,
			   psprintf("%s::bigint", has_number ? reference(id) : "NULL"));
	add_column(adoption, FROM_COLUMN, scd2_start_sql(&adoption->table, from));
	add_column(adoption, UNTIL_COLUMN, scd2_end_sql(&adoption->table, until));
	add_column(adoption, DELETED_COLUMN, deletion_of(adoption, deleted));
	add_column(adoption, RECORDED_COLUMN,
			   scd2_recording_sql(&adoption->table, recorded, from));
}

/*
 * The view's select list.  Existing columns keep their order, since a view can gain
 * columns only at its end.
 */
static char *
select_list(const Adoption *adoption, Oid view)
{
	List *order = OidIsValid(view) ? scd2_all_column_names(view) : NIL;
	StringInfoData sql;
	ListCell *cell;

	foreach(cell, adoption->names)
	{
		if (!scd2_has_name(lfirst(cell), order))
			order = lappend(order, lfirst(cell));
	}

	initStringInfo(&sql);
	foreach(cell, order)
	{
		int position = scd2_exact_name(lfirst(cell), adoption->names);

		if (position == NAME_UNKNOWN)
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("adopted history \"%s\" would lose column \"%s\"",
						   get_rel_name(view), (char *) lfirst(cell)),
					errhint("Drop the view, and adopt the table again."));
		appendStringInfo(&sql, "%s%s AS %s", sql.len > 0 ? ", " : "",
						 (char *) list_nth(adoption->expressions, position),
						 quote_identifier(lfirst(cell)));
	}
	return sql.data;
}

static Oid
make_view(const Adoption *adoption, RangeVar *name)
{
	Oid view = RangeVarGetRelid(name, NoLock, true);
	Oid schema =
		OidIsValid(view) ? get_rel_namespace(view) : RangeVarGetCreationNamespace(name);
	char *sql =
		quote_qualified_identifier(get_namespace_name_or_temp(schema), name->relname);
	int level;

	if (OidIsValid(view) && (get_rel_relkind(view) != RELKIND_VIEW ||
							 !scd2_has_settings(view) || view == adoption->table.relid))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name->relname),
				errhint("Pass a name that is not in use; scd2_adopt creates a view."));

	if (get_rel_persistence(adoption->table.relid) == RELPERSISTENCE_TEMP &&
		!isTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("cannot adopt temporary table \"%s\" under a permanent name",
					   adoption->source_name),
				errhint("Put \"pg_temp.\" before the name."));

	level = scd2_pin_styles();
	scd2_execute(ADOPTED_VIEW, sql, select_list(adoption, view),
				 scd2_relation_sql(adoption->table.relid));
	scd2_unpin(level);
	if (!OidIsValid(view))
	{
		view = RangeVarGetRelid(name, NoLock, false);
		scd2_share_view(view, adoption->table.relid);
	}
	return view;
}

/*
 * Reads the call's settings.  An omitted zone or ignore list keeps its stored value,
 * as in scd2_track, and so does until_step.
 */
static void
read_settings(Adoption *adoption, Oid view)
{
	FunctionCallInfo fcinfo = adoption->fcinfo;
	Settings *settings = &adoption->settings;

	if (!OidIsValid(view) || !scd2_read_settings(view, settings))
		*settings = scd2_default_settings();
	settings->surrogate = NULL;
	settings->key = scd2_list_argument(fcinfo, ARG_KEY, "key");
	if (!PG_ARGISNULL(ARG_IGNORE))
		settings->ignore = scd2_list_argument(fcinfo, ARG_IGNORE, "ignore");
	if (!PG_ARGISNULL(ARG_TIME_ZONE))
		settings->time_zone = scd2_zone_name(scd2_text_argument(fcinfo, ARG_TIME_ZONE));
	if (!PG_ARGISNULL(ARG_SOURCE_TIME_ZONE))
		settings->source_time_zone =
			scd2_zone_name(scd2_text_argument(fcinfo, ARG_SOURCE_TIME_ZONE));
	else if (settings->source_time_zone == NULL && !PG_ARGISNULL(ARG_TIME_ZONE) &&
			 scd2_zone_is_utc(scd2_zone(settings->time_zone)))
		settings->source_time_zone = "UTC";
	settings->layout = pstrdup(adoption->table.layout->name);
	scd2_require_key(settings, adoption->source_name);
	scd2_canonicalize_names(settings, adoption->columns, adoption->source_name);
}

/*
 * scd2_adopt(name, source, key, ...): creates or replaces the view, stores its
 * settings, and returns it.  Takes AccessShareLock on the source; on an existing view,
 * the writers' lock and then AccessExclusiveLock.
 */
SCD2_FUNCTION(scd2_adopt, 11, 0)
{
	Adoption adoption = {.fcinfo = fcinfo,
						 .table = {scd2_relation_argument(fcinfo, ARG_SOURCE, "source"),
								   .settings = &adoption.settings}};
	History *history;
	RangeVar *name;
	Oid view;

	scd2_require_argument(fcinfo, ARG_NAME, "name");
	scd2_require_argument(fcinfo, ARG_KEY, "key");
	scd2_connect();
	adoption.source_name = get_rel_name(adoption.table.relid);
	adoption.columns = scd2_shape_names(scd2_relation_shape(adoption.table.relid, true));
	adoption.table.layout =
		!PG_ARGISNULL(ARG_LAYOUT)
			? scd2_named_layout(scd2_text_argument(fcinfo, ARG_LAYOUT))
			: scd2_recognize_layout(adoption.source_name, adoption.columns,
									scd2_text_argument(fcinfo, ARG_FROM_COLUMN));
	name = scd2_parse_relation_name(scd2_text_argument(fcinfo, ARG_NAME), "name");
	view = RangeVarGetRelid(name, NoLock, true);

	/* Queue with scd2_configure, or the settings that it stores could be overwritten. */
	if (scd2_has_settings_nolock(view) &&
		object_ownercheck(RelationRelationId, view, GetUserId()))
		scd2_lock_writers(view);
	read_settings(&adoption, view);
	choose_columns(&adoption);

	view = make_view(&adoption, name);
	history = scd2_describe_table(view);
	history->settings = adoption.settings;
	scd2_resolve_settings(history);
	scd2_check_settings(history);
	scd2_note_json_patterns(history);
	scd2_store_settings(history);
	scd2_refresh_current_views(view);
	if (scd2_may_read(adoption.table.relid, GetUserId()))
		scd2_warn_of_misreadings(history);

	scd2_disconnect();
	PG_RETURN_OID(view);
}
