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
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "adopt/adopt.h"
#include "ddl/publishing.h"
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
	Oid source;
	const char *source_name;
	List *columns; /* the source's */
	const ForeignLayout *layout;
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
										  adoption->layout->name, usual)
							  : 0,
				errhint("Name it by passing %s.", argument));
	if (position < 0)
		return NULL;
	adoption->hidden = lappend(adoption->hidden, list_nth(adoption->columns, position));
	return llast(adoption->hidden);
}

static Oid
type_of(const Adoption *adoption, const char *column)
{
	return getBaseType(
		get_atttype(adoption->source, get_attnum(adoption->source, column)));
}

static char *
reference(const char *column)
{
	return psprintf("s.%s", quote_identifier(column));
}

static void
refuse_type(const Adoption *adoption, const char *column, const char *wanted)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of \"%s\" has type %s", column, adoption->source_name,
				   format_type_be(type_of(adoption, column))),
			errhint("Cast it to %s in a view, and adopt that.", wanted));
}

/*
 * The zone of the source's timestamps; NULL if neither the settings nor the layout give
 * it.
 */
static const char *
source_zone(const Adoption *adoption)
{
	const Settings *settings = &adoption->settings;

	return settings->source_time_zone != NULL ? settings->source_time_zone
											  : adoption->layout->zone;
}

static char *
instant_of(const Adoption *adoption, const char *column)
{
	Oid type = type_of(adoption, column);

	if (type == TIMESTAMPTZOID)
		return psprintf("%s::timestamptz", reference(column));
	if (type == DATEOID)
		return psprintf("(%s(%s - 1, %s) + interval '1 microsecond')",
						scd2_function_name("scd2_last_instant"), reference(column),
						quote_literal_cstr(adoption->settings.time_zone));
	if (type != TIMESTAMPOID)
		refuse_type(adoption, column, "timestamptz");
	if (source_zone(adoption) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of \"%s\" has times without a time zone", column,
					   adoption->source_name),
				errdetail("They are often in the zone of the connection that wrote them."),
				errhint(
					"Say which zone by passing source_time_zone, such as source_time_zone => 'UTC'."));
	return psprintf("(%s AT TIME ZONE %s)", reference(column),
					scd2_zone_sql(source_zone(adoption)));
}

/* The year 9999, in any zone, and all after it mean "open". */
static char *
end_of(const Adoption *adoption, const char *column)
{
	const char *step = adoption->layout->end_step;

	return psprintf("CASE WHEN %s < '9998-12-31%s' THEN %s%s END", reference(column),
					type_of(adoption, column) == TIMESTAMPTZOID ? " 00:00+00" : "",
					instant_of(adoption, column),
					step != NULL ? psprintf(" + interval '%s'", step) : "");
}

static char *
deletion_of(const Adoption *adoption, const char *column)
{
	char *sql = column != NULL
					? scd2_deletion_sql(reference(column), type_of(adoption, column))
					: "false";

	if (sql == NULL)
		refuse_type(adoption, column, "boolean");
	return sql;
}

/*
 * The expression for _recorded_at.  It is the version's start if the tool's own column
 * is missing, null, or in an unknown zone.
 */
static char *
recording_of(const Adoption *adoption, const char *column, const char *from)
{
	Oid type = column != NULL ? type_of(adoption, column) : InvalidOid;

	if (type == TIMESTAMPTZOID || (type == TIMESTAMPOID && source_zone(adoption) != NULL))
		return psprintf("coalesce(%s, %s)", instant_of(adoption, column),
						instant_of(adoption, from));
	return instant_of(adoption, from);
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
	const char *const *bookkeeping = adoption->layout->bookkeeping;

	if (scd2_exact_name(name, adoption->settings.key) != NAME_UNKNOWN ||
		(adoption->settings.surrogate != NULL &&
		 strcmp(name, adoption->settings.surrogate) == 0))
		return true;
	for (int i = 0; i < MAX_BOOKKEEPING && bookkeeping[i] != NULL; i++)
	{
		if (scd2_wildcard_matches(bookkeeping[i], name) &&
			!scd2_wildcard_matches("*deleted*", name))
			return false;
	}
	return scd2_exact_name(name, adoption->hidden) == NAME_UNKNOWN;
}

/*
 * Adds a text id column, if there is one, to the ignore list: every version has its own.
 */
void
scd2_ignore_surrogate(Settings *settings)
{
	if (settings->surrogate != NULL &&
		scd2_exact_name(settings->surrogate, settings->ignore) == NAME_UNKNOWN)
		settings->ignore = lappend(list_copy(settings->ignore), settings->surrogate);
}

static void
choose_columns(Adoption *adoption)
{
	const ForeignLayout *layout = adoption->layout;
	Settings *settings = &adoption->settings;
	char *from = take_column(adoption, ARG_FROM_COLUMN, "from_column", layout->from);
	char *until = take_column(adoption, ARG_UNTIL_COLUMN, "until_column", layout->until);
	char *deleted =
		take_column(adoption, ARG_DELETED_COLUMN, "deleted_column", layout->deleted);
	char *id = take_column(adoption, ARG_ID_COLUMN, "id_column", layout->id);
	char *recorded = take_column(adoption, 0, NULL, layout->recorded);
	bool has_number = id != NULL && scd2_is_integer_type(type_of(adoption, id));
	ListCell *cell;

	if (strcmp(from, until) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" cannot hold both the start and the end of a version",
					   from),
				errhint("Pass two columns as from_column and until_column."));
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
	add_column(adoption, FROM_COLUMN, instant_of(adoption, from));
	add_column(adoption, UNTIL_COLUMN, end_of(adoption, until));
	add_column(adoption, DELETED_COLUMN, deletion_of(adoption, deleted));
	add_column(adoption, RECORDED_COLUMN, recording_of(adoption, recorded, from));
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
		if (scd2_exact_name(lfirst(cell), order) == NAME_UNKNOWN)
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
							 !scd2_has_settings(view) || view == adoption->source))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name->relname),
				errhint("Pass a name that is not in use; scd2_adopt creates a view."));

	if (get_rel_persistence(adoption->source) == RELPERSISTENCE_TEMP &&
		!isTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("cannot adopt temporary table \"%s\" under a permanent name",
					   adoption->source_name),
				errhint("Put \"pg_temp.\" before the name."));

	level = scd2_pin_styles();
	scd2_execute("CREATE OR REPLACE VIEW %s WITH (security_invoker) AS SELECT %s FROM %s s",
				 sql, select_list(adoption, view), scd2_relation_sql(adoption->source));
	scd2_unpin(level);
	if (!OidIsValid(view))
	{
		view = RangeVarGetRelid(name, NoLock, false);
		scd2_share_view(view, adoption->source);
	}
	return view;
}

/* As in scd2_track, an omitted zone or ignore list stays what it was. */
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
	settings->layout = pstrdup(adoption->layout->name);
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
						 .source = scd2_relation_argument(fcinfo, ARG_SOURCE, "source")};
	History *history;
	RangeVar *name;
	Oid view;

	scd2_require_argument(fcinfo, ARG_NAME, "name");
	scd2_require_argument(fcinfo, ARG_KEY, "key");
	scd2_connect();
	adoption.source_name = get_rel_name(adoption.source);
	adoption.columns = scd2_shape_names(scd2_relation_shape(adoption.source, true));
	adoption.layout =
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
	scd2_refresh_published_views(view);
	if (scd2_may_read(adoption.source, GetUserId()))
		scd2_warn_of_misreadings(history);

	scd2_disconnect();
	PG_RETURN_OID(view);
}

/*
 * Does the view turn dates into instants?  Only for that does it call scd2_last_instant.
 */
static bool
embeds_business_zone(Oid view)
{
	SavedRole saved = scd2_enter_role(GetUserId());
	uint64 found = scd2_read_latest(
		psprintf("SELECT FROM pg_rewrite r"
				 " JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid"
				 " JOIN pg_proc p ON p.tableoid = d.refclassid AND p.oid = d.refobjid"
				 " WHERE r.ev_class = '%u' AND p.proname = 'scd2_last_instant'",
				 view));

	scd2_leave_role(saved);
	return found > 0;
}

/*
 * Stores new settings for an adopted history, whose old ones were "before".  Refuses a
 * time_zone that disagrees with the view's definition.  The caller holds the writers'
 * lock.
 */
void
scd2_reconfigure_adopted(History *history, const Settings *before)
{
	if (strcmp(before->time_zone, history->settings.time_zone) != 0 &&
		embeds_business_zone(history->relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot configure the time_zone of adopted history \"%s\"",
					   history->name),
				errdetail("Its view turns dates into instants in the present zone, %s.",
						  before->time_zone),
				errhint("Call scd2_adopt again with the new time_zone."),
				scd2_errcolumn(history, NULL));
	scd2_note_json_patterns(history);
	scd2_store_settings(history);
}
