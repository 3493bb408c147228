/*
 * current_view.c
 *	  scd2_create_current_view.
 */
#include "postgres.h"

#include "commands/commands.h"

/*
 * scd2_create_current_view(history, name): creates or refreshes a view of the open,
 * undeleted versions, and returns it.  The caller must own the relation.  Takes the
 * writers' lock.
 */
SCD2_FUNCTION(scd2_create_current_view, 2, 0)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	char *name = scd2_text_argument(fcinfo, 1);
	History *history;
	Oid view;

	scd2_require_owner(relid, "create its current view");
	scd2_lock_writers(relid);
	scd2_connect();

	history = scd2_describe_table(relid);
	scd2_require_validity(relid);
	if (name == NULL && scd2_read_settings(relid, &history->settings) &&
		history->settings.current_view != NULL && *history->settings.current_view != '\0')
		name = history->settings.current_view;
	view = scd2_ensure_current_view(history, name);

	scd2_disconnect();
	PG_RETURN_OID(view);
}
