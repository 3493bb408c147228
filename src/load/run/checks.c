/*
 * checks.c
 *	  Refuses a load that looks like a failed export, and warns of one that loses versions.
 *
 * An export that is empty or cut short looks just like the deletion of all that it lacks.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "load/run/run.h"

/* So few absences never exceed max_deleted, since in a small table they are ordinary. */
#define MIN_CHECKED_ABSENCES 100

/* The same for the versions that a window removes, and max_removed. */
#define MIN_CHECKED_REMOVALS 100
#define DEFAULT_MAX_REMOVED 0.25

/* Raises an error if the source had no rows for the load, unless the spec allows that. */
void
scd2_check_source_rows(const LoadTarget *target, const LoadSpec *spec, int64 rows)
{
	if (rows == 0 && !spec->allow_empty)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				spec->kind == LOAD_WINDOW
					? errmsg("source \"%s\" has no rows in the window of history \"%s\"",
							 target->source->name, target->history->name)
					: errmsg("source \"%s\" has no rows for history \"%s\"",
							 target->source->name, target->history->name),
				spec->kind == LOAD_WINDOW
					? errdetail(
						  "Every event that is stored in the window would be removed.")
					: errdetail("A complete load from it would delete every entity."),
				errhint(
					"Check that the export ran. If it is really empty, pass allow_empty => true."),
				scd2_errcolumn(target->history, NULL));
}

/* Would so many absences, of so many live entities, exceed max_deleted? */
bool
scd2_exceeds_max_deleted(const LoadSpec *spec, int64 absent, int64 live)
{
	return spec->absence == ABSENCE_COMPLETE && absent > MIN_CHECKED_ABSENCES &&
		   (double) absent > spec->max_deleted * (double) live;
}

/* Raises an error if they do.  An empty source that was allowed may delete everything. */
void
scd2_check_absences(const LoadTarget *target, const LoadSpec *spec,
					const LoadResult *result)
{
	if (result->source_rows > 0 &&
		scd2_exceeds_max_deleted(spec, result->absent_entities, result->live_entities))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("a complete load from \"%s\" would delete %lld of the %lld live entities of history \"%s\"",
					   target->source->name, (long long) result->absent_entities,
					   (long long) result->live_entities, target->history->name),
				errdetail("That is more than max_deleted, %g.", spec->max_deleted),
				errhint(
					"Check that the export is whole. If they are really gone, pass max_deleted => 1."),
				scd2_errcolumn(target->history, NULL));
}

/*
 * Raises an error if a window replacement removes more than max_removed of the window's
 * versions.  Without that setting, and unless the history is protected, it only warns. It
 * does nothing on a part of a history, since only the sum of the parts counts.
 */
void
scd2_check_removals(const LoadTarget *target, const LoadSpec *spec,
					const LoadResult *result)
{
	const History *history = target->history;
	const char *setting = history->settings.max_removed;
	bool refuses = setting != NULL || history->settings.protect;
	double limit;

	if (spec->kind != LOAD_WINDOW || history->given != NULL ||
		result->removed_versions <= MIN_CHECKED_REMOVALS)
		return;
	limit = setting != NULL ? DatumGetFloat8(scd2_text_value(FLOAT8OID, setting))
							: DEFAULT_MAX_REMOVED;
	if ((double) result->removed_versions / (double) result->window_versions <= limit)
		return;
	ereport(refuses ? ERROR : WARNING, refuses ? errcode(ERRCODE_DATA_EXCEPTION) : 0,
			errmsg("replacing the window from \"%s\" %s %lld of the %lld versions that history \"%s\" has there",
				   target->source->name,
				   refuses || spec->dry_run ? "would remove" : "removes",
				   (long long) result->removed_versions,
				   (long long) result->window_versions, history->name),
			refuses ? errdetail("That is more than max_removed, %g.", limit) : 0,
			errhint("Check that the source has all the events of the window. %s",
					refuses
						? "If it does, raise max_removed with scd2_configure."
						: "To have this refused, set max_removed or protect with scd2_configure."),
			scd2_errcolumn(history, NULL));
}

/*
 * Warns if delete rows have taken the place of versions.  A source that does not move a
 * row's time when it deletes the row does that to each entity's last version.  Returns
 * the text for the run log, or NULL.
 */
char *
scd2_warn_of_displaced(const History *history, const LoadSpec *spec,
					   const LoadResult *result)
{
	int64 count = result->displaced_versions;
	char *notice;

	if (count == 0)
		return NULL;
	notice = psprintf("%lld %s %s replaced by %s of the same time", (long long) count,
					  count == 1 ? "version" : "versions",
					  spec->dry_run ? "would be"
					  : count == 1	? "was"
									: "were",
					  count == 1 ? "a delete row" : "delete rows");
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("history \"%s\": %s", history->name, notice),
			errdetail("The history no longer shows such a version as having existed."),
			errhint("If the source does not change column \"%s\" when it deletes a row, pass on_late => 'at_load', or load from a view that gives delete rows the time of the deletion.",
					history->settings.effective_column));
	return notice;
}
