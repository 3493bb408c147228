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
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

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
compares_bytes(Oid collation)
{
	return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

/*
 * Does an index's column have the operator family and collation of the table's?  With
 * any_order it is enough that both find the same values equal.  An index of another
 * equality, as text_pattern_ops has for citext, would take one entity for two.
 */
static bool
compares_alike(Relation index, int position, bool any_order)
{
	Oid family = index->rd_opfamily[position];
	Oid index_collation = index->rd_indcollation[position];
	const TypeCacheEntry *entry;
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(index->rd_index->indrelid,
						  index->rd_index->indkey.values[position], &type, &typmod,
						  &collation);
	entry =
		lookup_type_cache(getBaseType(type), TYPECACHE_BTREE_OPFAMILY | TYPECACHE_EQ_OPR);
	if (family == entry->btree_opf && index_collation == collation)
		return true;
	return any_order &&
		   get_op_opfamily_strategy(entry->eq_opr, family) == BTEqualStrategyNumber &&
		   (index_collation == collation ||
			(compares_bytes(index_collation) && compares_bytes(collation)));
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
			form->indkey.values[foreach_current_index(cell)] != attnum ||
			!compares_alike(index, foreach_current_index(cell), spec.any_order))
			return false;
	}
	return true;
}

/*
 * Returns a valid btree index that has exactly the given key columns and predicate, and
 * compares as those columns do, or InvalidOid.  If "unique" is false, a unique index is
 * accepted too.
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

/*
 * Returns the columns that identify a remembered row, or NIL if they are too many for an
 * index.  The kind is among them, since an event and a presence change can share a time.
 */
List *
scd2_events_key(const History *history)
{
	List *key = lappend(scd2_entity_index(history).columns, "_scd2_kind");

	if (history->is_partial)
		key = lappend(key, PLACE_COLUMN);
	return list_length(key) <= INDEX_MAX_KEYS ? key : NIL;
}

/* The same for a row of the corrections table. */
List *
scd2_corrections_key(const History *history)
{
	List *key = list_concat(scd2_entity_index(history).columns,
							list_make2("_scd2_kind", CORRECTED_COLUMN));

	return list_length(key) <= INDEX_MAX_KEYS ? key : NIL;
}

/* Returns a companion's index on its key or on scd2_entity_index, or InvalidOid. */
Oid
scd2_find_entity_index(const History *history, Oid companion)
{
	List *key = scd2_holds_corrections(companion) ? scd2_corrections_key(history)
												  : scd2_events_key(history);
	Oid index = scd2_find_index(companion, (IndexSpec){key, false}, false);

	return OidIsValid(index)
			   ? index
			   : scd2_find_index(companion, scd2_entity_index(history), false);
}

/*
 * Returns the index of open versions on the history or a partition, or InvalidOid.  Loads
 * only look keys up in it, so one in another order will do if there is no better. Release
 * 1.0 made no index of its own beside such a one.
 */
Oid
scd2_find_open_index(const History *history, Oid table, bool unique)
{
	IndexSpec spec = scd2_open_index(history->settings.key);
	Oid index = scd2_find_index(table, spec, unique);

	spec.any_order = true;
	return OidIsValid(index) ? index : scd2_find_index(table, spec, unique);
}

/* Returns the names of the key columns of an index that has no expressions. */
static List *
key_columns(Relation index)
{
	Form_pg_index form = index->rd_index;
	List *names = NIL;

	for (int i = 0; i < form->indnkeyatts; i++)
		names =
			lappend(names, get_attname(form->indrelid, form->indkey.values[i], false));
	return names;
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
			columns = key_columns(candidate);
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
	IndexSpec spec = scd2_open_index(key);

	spec.any_order = true;
	return OidIsValid(scd2_find_index(history->relid, spec, false));
}

/*
 * Returns a list of column names for each unique index of open versions, whatever its
 * key.
 */
List *
scd2_unique_open_keys(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisunique && RelationGetIndexExpressions(index) == NIL &&
			is_open_predicate(RelationGetIndexPredicate(index), relid))
			keys = lappend(keys, key_columns(index));
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
	return keys;
}
