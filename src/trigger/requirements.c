/*
 * requirements.c
 *	  What triggers need of a staging table and of its history.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "trigger/trigger.h"

/* Is the index unique over some of these columns?  Then so is the whole set. */
static bool
is_unique_within(Oid relid, Bitmapset *columns)
{
	Relation index = index_open(relid, AccessShareLock);
	Form_pg_index form = index->rd_index;
	bool result =
		form->indisunique && form->indisvalid && RelationGetIndexPredicate(index) == NIL;

	for (int i = 0; result && i < form->indnkeyatts; i++)
		result = bms_is_member(form->indkey.values[i], columns);
	index_close(index, AccessShareLock);
	return result;
}

/* Does a unique index give the staging table at most one row for each entity? */
bool
scd2_has_unique_key(const LoadTarget *target)
{
	Oid staging = target->source->relid;
	Relation table = table_open(staging, NoLock);
	Bitmapset *key = NULL;
	bool is_unique = false;
	ListCell *cell;

	foreach_column(c, target->history->key)
		key = bms_add_member(key,
							 get_attnum(staging,
										NameStr(scd2_source_column(target, c)->attname)));
	foreach(cell, RelationGetIndexList(table))
		is_unique |= is_unique_within(lfirst_oid(cell), key);
	table_close(table, NoLock);
	return is_unique;
}

/* Raises an error unless the history's entities can be found and locked by index. */
void
scd2_require_trigger_indexes(const LoadTarget *target)
{
	if (!target->storage->is_indexed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("history \"%s\" lacks an index that triggers need",
					   target->history->name),
				errhint("Its owner can make it again by calling scd2_track."),
				scd2_errcolumn(target->history, NULL));
}
