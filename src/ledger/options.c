/*
 * options.c
 *	  Reads and checks the arguments that the calls on guarded tables have in common.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "ledger/ledger.h"

/* Returns the exact name of the table's or source's column that "name" matches. */
static char *
spelling_of(const Target *target, const char *name, const char *argument)
{
	List *names = scd2_names_of_both(target->table, target->shape);

	return list_nth(names, scd2_require_column(name, names, argument,
											   get_rel_name(target->source)));
}

/*
 * Returns the exact names of the columns that a text[] argument lists, each once; NIL
 * if it is NULL.  A name that neither the table nor the source has is an error.
 */
List *
scd2_columns_from_call(const Target *target, FunctionCallInfo fcinfo, int argno,
					   const char *argument)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, scd2_list_argument(fcinfo, argno, argument))
		names =
			list_append_unique_ptr(names, spelling_of(target, lfirst(cell), argument));
	return names;
}

/* Sets *setting to the column that an argument names.  NULL keeps it; '' clears it. */
void
scd2_column_from_call(const Target *target, FunctionCallInfo fcinfo, int argno,
					  const char *argument, char **setting)
{
	char *name = scd2_text_argument(fcinfo, argno);

	if (name != NULL)
		*setting = *name != '\0' ? spelling_of(target, name, argument) : NULL;
}

/*
 * Raises an error if a column in "before" is not in "after", unless the table no longer
 * has it, as after a rename or a drop.
 */
void
scd2_keep_setting(const Target *target, const char *setting, List *before, List *after)
{
	const History *table = target->table;
	ListCell *cell;

	foreach(cell, before)
	{
		if (!scd2_has_name(lfirst(cell), after) &&
			get_attnum(table->relid, lfirst(cell)) != InvalidAttrNumber)
			scd2_refuse_setting_change(target, setting);
	}
}

/* Raises the error for changing a setting that the stored rows depend on. */
void
scd2_refuse_setting_change(const Target *target, const char *setting)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot change the %s of %s \"%s\"", setting, scd2_noun(target->table),
				   target->table->name),
			errdetail("Its rows were stored under the present setting."),
			errhint("Repeat the %s that scd2_tables shows, or start a new table.",
					setting),
			scd2_errcolumn(target->table, NULL));
}

/* Sets the time_zone setting from an argument unless that is NULL, and loads the zone. */
void
scd2_zone_from_call(Target *target, FunctionCallInfo fcinfo, int argno)
{
	Settings *settings = &target->table->settings;

	if (!PG_ARGISNULL(argno))
		settings->time_zone = scd2_zone_name(scd2_text_argument(fcinfo, argno));
	target->table->zone = scd2_zone(settings->time_zone);
}

/* Returns the position of a column that a setting names.  The source must have it. */
int
scd2_setting_column(const Target *target, const char *name, const char *setting)
{
	const History *table = target->table;
	int c = scd2_exact_name(name, scd2_column_names(table));

	if (c == NAME_UNKNOWN || target->map->position[c] == NO_COLUMN)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("source \"%s\" lacks column \"%s\", which the %s of \"%s\" names",
					   target->map->name, name, setting, table->name),
				errhint("Give the column that name in a view."),
				scd2_errcolumn(table, name));
	return c;
}

/*
 * Raises an error if a day is infinite or after tomorrow in the table's zone, because
 * the guard would keep rows with a mistyped year from being deleted.  Tomorrow is
 * allowed, since it is already today in some zone.
 */
void
scd2_require_reached(const Target *target, DateADT day, const char *argument)
{
	DateADT today = scd2_today(target->table->zone);

	if (DATE_NOT_FINITE(day) || day > today + 1)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("cannot write to \"%s\" with %s %s", target->table->name, argument,
					   scd2_day_text(day)),
				errdetail("It must be finite, and no later than tomorrow in %s.",
						  target->table->settings.time_zone),
				errhint("Leave it out to use today."),
				scd2_errcolumn(target->table, NULL));
}
