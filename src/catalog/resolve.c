/*
 * resolve.c
 *	  Applies the settings to the columns: which are the key, which are compared,
 *	  and whether it all makes sense.
 *
 * Wildcards are kept as written and matched anew for each call, so they cover
 * columns that arrive later.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/history.h"

/* Columns that loaders rewrite on every sync, which no history compares by default. */
static const char *const loader_patterns[] = {"_nekt_*",	"_fivetran_*", "_airbyte_*",
											  "_ab_cdc_*",	"_dlt_*",	   "_sdc_*",
											  "__op",		"__lsn",	   "__ts_*",
											  "__source_*", NULL};

static void
respell(char **name, List *names, const char *setting, const char *relation)
{
	if (*name != NULL)
		*name = list_nth(names, scd2_require_column(*name, names, setting, relation));
}

static void
respell_list(List **list, bool wildcards, List *names, const char *setting,
			 const char *relation)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, *list)
	{
		char *name = lfirst(cell);

		if (!wildcards || !scd2_is_wildcard(name))
			respell(&name, names, setting, relation);
		result = scd2_add_name(result, name);
	}
	*list = result;
}

/*
 * Respells each column that the settings name as it is spelt among "names".  A column
 * that is not among them is an error, which names "relation".
 */
void
scd2_canonicalize_names(Settings *settings, List *names, const char *relation)
{
	respell_list(&settings->key, false, names, "key", relation);
	respell_list(&settings->order_by, false, names, "order_by", relation);
	respell_list(&settings->track, true, names, "track", relation);
	respell_list(&settings->ignore, true, names, "ignore", relation);
	respell_list(&settings->overwrite, true, names, "overwrite", relation);
	respell_list(&settings->keep_if_null, true, names, "keep_if_null", relation);
	respell(&settings->sent_column, names, "sent_column", relation);
	respell(&settings->effective_column, names, "effective_column", relation);
	respell(&settings->watermark_column, names, "watermark_column", relation);
	settings->ignore_paths = scd2_respell_paths(settings->ignore_paths, names, relation);
	respell(&settings->export_column, names, "export_column", relation);
	respell(&settings->deleted_column, names, "deleted_column", relation);
}

/* The columns of the history that the settings name without a wildcard. */
List *
scd2_named_columns(const Settings *settings)
{
	List *named = list_concat_copy(settings->key, settings->order_by);
	List *patterns = list_concat(list_concat_copy(settings->track, settings->ignore),
								 settings->overwrite);
	ListCell *cell;

	foreach(cell, list_concat(patterns, settings->keep_if_null))
	{
		if (!scd2_is_wildcard(lfirst(cell)))
			named = lappend(named, lfirst(cell));
	}
	if (settings->effective_column != NULL)
		named = lappend(named, settings->effective_column);
	if (settings->sent_column != NULL)
		named = lappend(named, settings->sent_column);
	if (settings->watermark_column != NULL)
		named = lappend(named, settings->watermark_column);
	named = list_concat(named, scd2_path_columns(settings->ignore_paths));
	if (settings->export_column != NULL)
		named = lappend(named, settings->export_column);
	if (settings->deleted_column != NULL &&
		strcmp(settings->deleted_column, DELETED_COLUMN) != 0)
		named = lappend(named, settings->deleted_column);
	return named;
}

static bool
is_matched(const char *name, List *patterns)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		if (scd2_is_wildcard(lfirst(cell)) && scd2_wildcard_matches(lfirst(cell), name))
			return true;
	}
	return false;
}

/* Is it a loader's bookkeeping column, which is not compared by default? */
bool
scd2_is_loader_column(const Settings *settings, const char *name)
{
	/* Every pattern has an underscore, and that test is far cheaper than matching them. */
	return scd2_is_bookkeeping(name, settings->supplied.ignore) ||
		   (strchr(name, '_') != NULL &&
			scd2_is_bookkeeping(name, scd2_loader_names(loader_patterns)));
}

/*
 * What a column is used for under these settings.  A name outranks a wildcard; among
 * wildcards, overwrite comes first, then ignore, then track.
 */
ColumnUse
scd2_use_under(const Settings *settings, const char *name)
{
	if (scd2_has_name(name, settings->key))
		return COLUMN_KEY;
	if (scd2_has_name(name, settings->own_columns))
		return COLUMN_IGNORED;
	if (scd2_has_name(name, settings->track))
		return COLUMN_TRACKED;
	if (scd2_has_name(name, settings->overwrite))
		return COLUMN_OVERWRITE;
	if (scd2_has_name(name, settings->ignore) ||
		scd2_has_name(name, settings->order_by) ||
		scd2_same_text(name, settings->effective_column) ||
		scd2_same_text(name, settings->export_column) ||
		scd2_same_text(name, settings->watermark_column) ||
		scd2_same_text(name, settings->sent_column) ||
		scd2_same_text(name, settings->deleted_column) ||
		scd2_is_loader_column(settings, name))
		return COLUMN_IGNORED;
	if (is_matched(name, settings->overwrite))
		return COLUMN_OVERWRITE;
	if (is_matched(name, settings->ignore) || !is_matched(name, settings->track))
		return COLUMN_IGNORED;
	return COLUMN_TRACKED;
}

static ColumnSet
positions_of(const History *history, List *list)
{
	ColumnSet set = {0};
	ListCell *cell;

	foreach(cell, list)
		scd2_add_member(&set, scd2_column_position(history, lfirst(cell)));
	return set;
}

/*
 * The columns that rank an entity's rows at one instant.  An instant is a microsecond, so
 * a time in nanoseconds ranks them before order_by does.
 */
static List *
ranking_columns(const Settings *settings)
{
	if (settings->epoch_unit != EPOCH_NANOSECONDS || settings->effective_column == NULL)
		return settings->order_by;
	return lcons(settings->effective_column, list_copy(settings->order_by));
}

/* Does keep_if_null have this column, by name or by a wildcard? */
bool
scd2_keeps_if_null(const Settings *settings, const char *name)
{
	return scd2_has_name(name, settings->keep_if_null) ||
		   is_matched(name, settings->keep_if_null);
}

/* The first column that the settings name and the history lacks, or NULL. */
static char *
missing_column(const History *history)
{
	List *names = scd2_column_names(history);
	ListCell *cell;

	foreach(cell, scd2_named_columns(&history->settings))
	{
		if (!scd2_has_name(lfirst(cell), names) &&
			!scd2_is_own_column(&history->settings, lfirst(cell)))
			return lfirst(cell);
	}
	return NULL;
}

/* Does the history have each column that its settings name? */
bool
scd2_has_named_columns(const History *history)
{
	return missing_column(history) == NULL;
}

/* Fills in History.zone and History.source_zone from the settings. */
void
scd2_resolve_zones(History *history)
{
	const Settings *settings = &history->settings;

	history->zone = scd2_zone(settings->time_zone);
	if (settings->source_time_zone != NULL)
		history->source_zone = scd2_zone(settings->source_time_zone);
	else
		history->source_zone = scd2_zone_is_utc(history->zone) ? history->zone : NULL;
}

/*
 * Derives History.added from the settings.  Column.added_after is not among those: it is
 * given, or else left to scd2_note_added_columns.
 */
void
scd2_resolve_added_columns(History *history)
{
	const Settings *settings = &history->settings;

	history->added = (ColumnSet){0};
	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];
		int entry = scd2_exact_name(column->name, settings->added_columns);

		column->is_added = history->event_time && entry != NAME_UNKNOWN;
		if (!column->is_added)
			continue;
		scd2_add_member(&history->added, c);
		column->added_at = DatumGetTimestampTz(
			scd2_text_value(TIMESTAMPTZOID, list_nth(settings->added_at, entry)));
		if (history->given != NULL && entry < list_length(history->given->added_after))
			column->added_after =
				pg_strtoint64(list_nth(history->given->added_after, entry));
	}
}

/* Does the column give a row its time, its rank, its kind or its place in the source? */
static bool
places_rows(const History *history, int c)
{
	return c == history->effective || c == history->export || c == history->deleted ||
		   c == history->watermark || scd2_is_member(history->order, c);
}

/*
 * Sets is_partial, omittable and unomittable.  A partial row may omit any column but
 * the key, the sent_column and those of places_rows.
 */
static void
resolve_omittable(History *history)
{
	const Settings *settings = &history->settings;

	history->is_partial = settings->keep_if_null != NIL ||
						  settings->keep_if_value != NULL ||
						  settings->sent_column != NULL;
	history->omittable = history->unomittable = (ColumnSet){0};
	for (int c = 0; history->is_partial && c < history->ncolumns; c++)
	{
		if (history->columns[c].use != COLUMN_KEY)
			scd2_add_member(c == history->sent || places_rows(history, c)
								? &history->unomittable
								: &history->omittable,
							c);
	}
}

/*
 * Fills in the derived part of a History.  Call it again whenever its columns or
 * settings change.  A setting that names a missing column is an error.
 */
void
scd2_resolve_settings(History *history)
{
	const Settings *settings = &history->settings;
	const char *missing;

	scd2_set_own_columns_aside(history);
	scd2_take_up_deletion(&history->settings, scd2_column_names(history));
	if ((missing = missing_column(history)) != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the settings of history \"%s\" name column \"%s\", which it does not have",
					   history->name, missing),
				errhint(
					"If the column was renamed, call scd2_rename_column. If it was dropped, call scd2_track or scd2_configure without it."),
				scd2_errcolumn(history, missing));

	history->key = positions_of(history, settings->key);
	history->order = positions_of(history, ranking_columns(settings));
	history->effective = scd2_column_position(history, settings->effective_column);
	history->export = scd2_column_position(history, settings->export_column);
	history->watermark = scd2_column_position(history, settings->watermark_column);
	history->deleted = scd2_column_position(history, settings->deleted_column);
	history->sent = scd2_column_position(history, settings->sent_column);
	history->event_time = history->effective != NO_COLUMN;
	history->clock_changed_at =
		history->event_time && settings->clock_changed_at != NULL
			? DatumGetTimestampTz(
				  scd2_text_value(TIMESTAMPTZOID, settings->clock_changed_at))
			: DT_NOBEGIN;
	history->cutoffs = scd2_cutoffs(settings);

	history->max_future =
		DatumGetIntervalP(scd2_text_value(INTERVALOID, settings->max_future));
	scd2_resolve_zones(history);

	history->tracked = history->overwrite = (ColumnSet){0};
	for (int c = 0; c < history->ncolumns; c++)
	{
		Column *column = &history->columns[c];

		column->use = scd2_use_under(settings, column->name);
		if (column->use == COLUMN_TRACKED)
			scd2_add_member(&history->tracked, c);
		else if (column->use == COLUMN_OVERWRITE)
			scd2_add_member(&history->overwrite, c);
	}
	resolve_omittable(history);

	scd2_resolve_paths(history);
	scd2_resolve_added_columns(history);
}

static void
refuse_setting(const History *history, const char *column, const char *problem,
			   const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid settings for history \"%s\": %s", history->name, problem),
			errhint("%s", hint), scd2_errcolumn(history, column));
}

/* Refuses a table with too many columns, or too many in its key. */
void
scd2_check_limits(const History *history)
{
	if (history->ncolumns > MAX_DATA_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("%s \"%s\" would have %d columns of data", scd2_noun(history),
					   history->name, history->ncolumns),
				errhint("Select at most %d in a view.", MAX_DATA_COLUMNS));
	if (history->key.count > MAX_KEY_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("the key of %s \"%s\" has %d columns", scd2_noun(history),
					   history->name, history->key.count),
				errhint("Use at most %d.", MAX_KEY_COLUMNS));
}

static void
check_one_use_each(const History *history)
{
	const Settings *settings = &history->settings;

	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];
		int lists =
			(column->use == COLUMN_KEY || scd2_has_name(column->name, settings->track)) +
			scd2_has_name(column->name, settings->ignore) +
			scd2_has_name(column->name, settings->overwrite);

		if (lists > 1)
			refuse_setting(history, column->name,
						   psprintf("column \"%s\" has more than one role", column->name),
						   "Name it in only one of key, track, ignore and overwrite.");
	}
}

/* Checks the effective or the export column.  "setting" says which it is. */
static void
check_time_column(const History *history, int c, const char *setting)
{
	const Column *column = &history->columns[c];

	if (column->use == COLUMN_KEY)
		refuse_setting(
			history, column->name,
			psprintf("%s \"%s\" is part of the key", setting, column->name),
			"The key names the entity through all its versions; leave the time out of it.");
	if (scd2_is_number_type(column->base_type))
	{
		if (history->settings.epoch_unit == EPOCH_UNSET)
			refuse_setting(history, column->name,
						   psprintf("%s \"%s\" is a number of unknown unit", setting,
									column->name),
						   "Set epoch_unit to 's', 'ms', 'us' or 'ns'.");
	}
	else if (!scd2_is_time_type(column->base_type) &&
			 !scd2_is_text_type(column->base_type))
		refuse_setting(
			history, column->name,
			psprintf("%s \"%s\" has type %s", setting, column->name,
					 format_type_be(column->type)),
			"Use a timestamptz, timestamp, date, ISO 8601 text, or a number with epoch_unit.");
}

static void
check_export_column(const History *history)
{
	const Column *column = &history->columns[history->export];

	if (history->event_time)
		refuse_setting(
			history, column->name, "export_column is set together with effective_column",
			"Keep export_column to date versions by their export, or effective_column to date them by their row.");
	check_time_column(history, history->export, "export_column");
	if (column->use == COLUMN_TRACKED)
		refuse_setting(history, column->name,
					   psprintf("export_column \"%s\" is named in track", column->name),
					   "Leave it out of track, or each export would give every entity a version.");
}

static void
check_deleted_column(const History *history)
{
	const Settings *settings = &history->settings;
	const Column *column;

	if (settings->deleted_values != NIL && settings->deleted_column == NULL)
		refuse_setting(history, NULL, "deleted_values is set without deleted_column",
					   "Set deleted_column too, or clear deleted_values.");
	if (history->deleted == NO_COLUMN || settings->deleted_values != NIL)
		return;

	column = &history->columns[history->deleted];
	if (column->base_type != BOOLOID && !scd2_is_number_type(column->base_type) &&
		!scd2_is_time_type(column->base_type) && !scd2_is_text_type(column->base_type))
		refuse_setting(
			history, column->name,
			psprintf("deleted_column \"%s\" has type %s", column->name,
					 format_type_be(column->type)),
			"Say which values mark a deletion, such as deleted_values => '{d,delete}'.");
}

static void
check_sent_column(const History *history)
{
	const Column *column = &history->columns[history->sent];
	const char *hint =
		"Name the column that lists what each row has sent, as a text array or a JSON array.";

	if (column->use == COLUMN_KEY || places_rows(history, history->sent))
		refuse_setting(history, column->name,
					   psprintf("sent_column \"%s\" has another role", column->name),
					   hint);
	if (column->base_type != JSONOID && column->base_type != JSONBOID &&
		!scd2_is_text_type(column->base_type) && !type_is_array(column->base_type))
		refuse_setting(history, column->name,
					   psprintf("sent_column \"%s\" has type %s", column->name,
								format_type_be(column->type)),
					   hint);
}

static bool
is_sane_max_future(const char *text)
{
	return strchr(text, '-') == NULL &&
		   DatumGetBool(DirectFunctionCall2(interval_le,
											scd2_text_value(INTERVALOID, text),
											scd2_text_value(INTERVALOID, "10000 years")));
}

/* Refuses resolved settings that no load could work with. */
void
scd2_check_settings(const History *history)
{
	scd2_check_limits(history);
	check_one_use_each(history);
	foreach_column(c, history->key)
		scd2_require_sortable(history, c, "key");
	foreach_column(c, history->order)
		scd2_require_sortable(history, c, "order_by");
	if (history->event_time)
		check_time_column(history, history->effective, "effective_column");
	if (history->export != NO_COLUMN)
		check_export_column(history);
	check_deleted_column(history);
	if (history->sent != NO_COLUMN)
		check_sent_column(history);
	if (history->settings.source_locale != NULL)
		(void) scd2_locale(history->settings.source_locale);

	if (history->watermark != NO_COLUMN)
		scd2_require_sortable(history, history->watermark, "watermark_column");
	else if (history->settings.lookback != NULL)
		refuse_setting(history, NULL, "lookback is set without watermark_column",
					   "Set watermark_column too, or clear lookback.");
	if (!is_sane_max_future(history->settings.max_future))
		refuse_setting(history, NULL, "max_future is not between 0 and 10000 years",
					   "Pass how far ahead of the clock a time may lie, such as '1 day'.");
}

/* The json or jsonb column that a pattern such as "meta.last_*" reaches into, or NULL. */
static const char *
json_column_of(const History *history, const char *pattern)
{
	const char *found = NULL;

	for (int c = 0; c < history->ncolumns; c++)
	{
		const Column *column = &history->columns[c];
		size_t length = strlen(column->name);

		if (scd2_wildcard_matches(pattern, column->name))
			return NULL;
		if ((column->base_type == JSONOID || column->base_type == JSONBOID) &&
			pg_strncasecmp(pattern, column->name, length) == 0 &&
			(pattern[length] == '.' || pattern[length] == '[' ||
			 strncmp(pattern + length, "->", 2) == 0))
			found = column->name;
	}
	return found;
}

static void
note_json_patterns(const History *history, const char *setting, List *patterns)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		const char *pattern = lfirst(cell);
		const char *column =
			scd2_is_wildcard(pattern) ? json_column_of(history, pattern) : NULL;

		if (column != NULL)
			ereport(
				NOTICE,
				errmsg("history \"%s\": \"%s\" in %s matches no column", history->name,
					   pattern, setting),
				errdetail("Patterns match whole columns only, not the keys inside column \"%s\".",
						  column),
				strcmp(setting, "ignore") == 0
					? errhint(
						  "To leave keys uncompared, set ignore_paths to paths such as column.key.")
					: errhint(
						  "Name the whole column, and any keys that are not to be compared in ignore_paths of scd2_configure."));
	}
}

/*
 * Gives a NOTICE for each pattern that seems to be meant for the keys of a JSON column.
 */
void
scd2_note_json_patterns(const History *history)
{
	note_json_patterns(history, "track", history->settings.track);
	note_json_patterns(history, "ignore", history->settings.ignore);
	note_json_patterns(history, "overwrite", history->settings.overwrite);
}

/*
 * The instant that a writer's moment argument means.  The argument must not be NULL.  The
 * call's first argument must be the history, already locked: a month is one of its
 * calendar.
 */
TimestampTz
scd2_moment_argument(FunctionCallInfo fcinfo, int argno, MomentUse use,
					 const char *business_zone)
{
	Moment moment = scd2_read_moment(fcinfo, argno, use);
	MomentContext context = {.business_zone = business_zone, .fiscal_year_start = 1};
	Settings settings;

	Assert(get_fn_expr_argtype(fcinfo->flinfo, 0) == REGCLASSOID);
	if (moment.time.form == FORM_MONTH && scd2_read_settings(PG_GETARG_OID(0), &settings))
		context.calendar = settings.calendar;
	return scd2_moment_instant(moment, use, &context);
}
