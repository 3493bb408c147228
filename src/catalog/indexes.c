/*
 * indexes.c
 *	  Says which indexes a history and its companions need, and finds them.
 *
 * The functions that search a table's indexes take AccessShareLock on the table and
 * keep it.  ddl/create_indexes.c creates what is missing.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/history.h"

static bool
is_open_predicate(List *predicate, Oid relid)
{
	NullTest *test = list_length(predicate) == 1 ? linitial(predicate) : NULL;

	return test != NULL && IsA(test, NullTest) && test->nulltesttype == IS_NULL &&
		   IsA(test->arg, Var) &&
		   ((Var *) test->arg)->varattno == get_attnum(relid, UNTIL_COLUMN);
}

static bool
index_matches(Relation index, IndexSpec spec, bool unique)
{
	Form_pg_index form = index->rd_index;
	List *predicate = RelationGetIndexPredicate(index);
	ListCell *cell;

	if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
		(unique && !form->indisunique) ||
		form->indnkeyatts != list_length(spec.columns) ||
		!(spec.open_only ? is_open_predicate(predicate, form->indrelid)
						 : predicate == NIL))
		return false;
	foreach(cell, spec.columns)
	{
		AttrNumber attnum = get_attnum(form->indrelid, lfirst(cell));

		if (attnum == InvalidAttrNumber ||
			form->indkey.values[foreach_current_index(cell)] != attnum)
			return false;
	}
	return true;
}

/*
 * Returns a valid btree index with exactly the given key columns and predicate, or
 * InvalidOid.  If "unique" is false, a unique index is accepted too.
 */
Oid
scd2_find_index(Oid relid, IndexSpec spec, bool unique)
{
	Relation table = table_open(relid, AccessShareLock);
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (!OidIsValid(found) && index_matches(index, spec, unique))
			found = lfirst_oid(cell);
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
	return found;
}

/* Specifies the index of open versions: on the key, where _available_until is null. */
IndexSpec
scd2_open_index(List *key)
{
	return (IndexSpec){key, true};
}

/* Specifies the index of all versions: on the key and _available_from. */
IndexSpec
scd2_start_index(List *key)
{
	return (IndexSpec){lappend(list_copy(key), FROM_COLUMN), false};
}

/* Specifies the index on key and time that finds an entity's events or rejects. */
IndexSpec
scd2_entity_index(const History *history)
{
	return (IndexSpec){lappend(list_copy(history->settings.key), "_scd2_at"), false};
}

/* Returns a companion's index that matches scd2_entity_index, or InvalidOid. */
Oid
scd2_find_entity_index(const History *history, Oid companion)
{
	return scd2_find_index(companion, scd2_entity_index(history), false);
}

/* Returns the index of open versions on the history or a partition, or InvalidOid. */
Oid
scd2_find_open_index(const History *history, Oid table, bool unique)
{
	return scd2_find_index(table, scd2_open_index(history->settings.key), unique);
}

/*
 * Finds a unique index without expressions whose first column is "first".  Returns the
 * names of its key columns and sets *index, or returns NIL.
 */
List *
scd2_unique_columns(Oid relid, const char *first, Oid *index)
{
	Relation table = table_open(relid, AccessShareLock);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation candidate = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = candidate->rd_index;

		if (columns == NIL && form->indisunique &&
			RelationGetIndexExpressions(candidate) == NIL &&
			form->indkey.values[0] == get_attnum(relid, first))
		{
			*index = lfirst_oid(cell);
			for (int i = 0; i < form->indnkeyatts; i++)
				columns =
					lappend(columns, get_attname(relid, form->indkey.values[i], false));
		}
		index_close(candidate, AccessShareLock);
	}
	table_close(table, NoLock);
	return columns;
}

/*
 * Does the history have an index of open versions on these columns?  The index follows
 * renames, so this tells whether they are the old key under new names.
 */
bool
scd2_has_key_index(const History *history, List *key)
{
	return OidIsValid(scd2_find_index(history->relid, scd2_open_index(key), false));
}
