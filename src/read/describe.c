/*
 * describe.c
 *	  Describes the relation that a reader is called on.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "read/read.h"

/* The relation that a reader's first argument stands for. */
Oid
scd2_row_type_relation(Oid type)
{
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid) || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a history", format_type_be(type)),
				errhint(
					"Readers take the history as a null of its type: NULL::accounts_history."));
	return relid;
}

/* Any relation with a validity.  One without settings has neither key nor time_zone. */
History *
scd2_describe_readable(Oid row_type)
{
	History *history = scd2_describe_table(scd2_row_type_relation(row_type));

	if (!scd2_read_settings(history->relid, &history->settings))
		history->settings.time_zone = NULL;
	scd2_require_validity(history->relid);
	return history;
}

/* A tracked or adopted history, for a reader. */
History *
scd2_describe_keyed(Oid relid)
{
	History *history = scd2_describe_history(relid);

	scd2_require_control_columns(relid);
	scd2_resolve_settings(history);
	return history;
}
