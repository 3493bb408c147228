/*
 * storage.c
 *	  Describes the tables and indexes under a history, for access without SQL.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/history.h"

/*
 * Returns an index's scan keys: "=" on the key's columns, and ">=" on any after them.
 * Their arguments are zero or empty, which no kind, place or name in a companion is below.
 */
static ScanKey
scan_keys(const History *history, Oid relid)
{
	Relation index = index_open(relid, AccessShareLock);
	int count = IndexRelationGetNumberOfKeyAttributes(index);
	ScanKey keys = palloc(sizeof(ScanKeyData) * count);

	for (int i = 0; i < count; i++)
	{
		StrategyNumber strategy =
			i < history->key.count ? BTEqualStrategyNumber : BTGreaterEqualStrategyNumber;
		Oid type = index->rd_opcintype[i];

		ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber) (i + 1), strategy, InvalidOid,
							   index->rd_indcollation[i],
							   get_opcode(get_opfamily_member(index->rd_opfamily[i], type,
															  type, (int16) strategy)),
							   type == TEXTOID ? CStringGetTextDatum("") : (Datum) 0);
	}
	index_close(index, NoLock);
	return keys;
}

/* Describes a table for searches by this index.  Returns NULL if that is InvalidOid. */
static Heap *
describe_heap(const History *history, Oid relid, Oid index)
{
	Heap *heap = palloc(sizeof(Heap));

	if (!OidIsValid(index))
		return NULL;
	*heap = (Heap){.relid = relid,
				   .index = index,
				   .keys = scan_keys(history, index),
				   .data = palloc(sizeof(AttrNumber) * history->ncolumns),
				   .id = get_attnum(relid, VERSION_ID_COLUMN),
				   .from = get_attnum(relid, FROM_COLUMN),
				   .until = get_attnum(relid, UNTIL_COLUMN),
				   .deleted = get_attnum(relid, DELETED_COLUMN),
				   .recorded = get_attnum(relid, RECORDED_COLUMN),
				   .kind = get_attnum(relid, "_scd2_kind"),
				   .at = get_attnum(relid, "_scd2_at")};
	for (int c = 0; c < history->ncolumns; c++)
		heap->data[c] = get_attnum(relid, history->columns[c].name);
	return heap;
}

/*
 * Does the table have INSERT or UPDATE triggers?  Those of foreign keys that point to
 * it do not count, since they have nothing to do when a version is closed.  Nor does the
 * settings trigger, which lets scd2's writes through.
 */
static bool
has_write_triggers(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if ((TRIGGER_FOR_INSERT(trigger->tgtype) || TRIGGER_FOR_UPDATE(trigger->tgtype)) &&
			RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_PK &&
			trigger->tgfoid != scd2_trigger_function(SETTINGS_FUNCTION))
			return true;
	}
	return false;
}

/* Does the table have a column that the executor must compute, or check against a domain? */
static bool
has_special_columns(const History *history, Relation table)
{
	for (int i = 0; i < RelationGetDescr(table)->natts; i++)
	{
		if (TupleDescAttr(RelationGetDescr(table), i)->attgenerated != '\0')
			return true;
	}
	for (int c = 0; c < history->ncolumns; c++)
	{
		if (history->columns[c].type != history->columns[c].base_type)
			return true;
	}
	return history->own != NIL;
}

/* Can a trigger, a rule or a generated column alter a row whose end is set? */
static bool
ends_change_more(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	/* A row that moves to another partition is inserted there. */
	return table->rd_rules != NULL ||
		   (triggers != NULL &&
			(triggers->trig_update_before_row ||
			 (triggers->trig_insert_before_row && table->rd_rel->relispartition))) ||
		   scd2_generated_from(RelationGetRelid(table), list_make1(UNTIL_COLUMN)) != NIL;
}

/* Notes the foreign keys that point at the table.  Each has one trigger for DELETE. */
static void
add_references(Storage *storage, Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];
		Relation index;

		if (RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_PK ||
			!TRIGGER_FOR_DELETE(trigger->tgtype))
			continue;
		storage->references =
			lappend(storage->references, get_constraint_name(trigger->tgconstraint));

		index = index_open(trigger->tgconstrindid, AccessShareLock);
		storage->has_referenced_values |=
			index->rd_index->indnkeyatts > 1 ||
			index->rd_index->indkey.values[0] !=
				get_attnum(index->rd_index->indrelid, VERSION_ID_COLUMN);
		index_close(index, NoLock);
	}
}

/*
 * Is this a btree whose entries can be formed from column values alone?  It must have
 * no expression, exclusion constraint or predicate, except the known predicate of the
 * index of open versions.
 */
static bool
is_simple(const IndexInfo *info, bool is_open_index)
{
	return info->ii_Am == BTREE_AM_OID && info->ii_ReadyForInserts &&
		   info->ii_Expressions == NIL && (info->ii_Predicate == NIL || is_open_index) &&
		   info->ii_ExclusionOps == NULL;
}

static void
add_index(Storage *storage, const Heap *heap, Oid relid)
{
	Relation index = index_open(relid, AccessShareLock);
	IndexInfo *info = BuildIndexInfo(index);

	/* ON CONFLICT refuses a table with a deferrable constraint. */
	if (!index->rd_index->indimmediate)
		storage->is_plain = storage->is_shareable = false;
	index_close(index, NoLock);

	storage->is_plain &= is_simple(info, relid == heap->index);

	/*
	 * A unique index on the end rules out direct writes: a foreign key may point at
	 * it, and its trigger must then fire when an end is set.
	 */
	for (int i = 0; info->ii_Unique && i < info->ii_NumIndexKeyAttrs; i++)
		storage->is_plain &= info->ii_IndexAttrNumbers[i] != heap->until;
	storage->unique_indexes += info->ii_Unique;
	storage->indexes = lappend_oid(storage->indexes, relid);
	storage->index_infos = lappend(storage->index_infos, info);
}

/*
 * Returns the sequence of _version_id if that is an identity column, else InvalidOid.
 * Only an identity's sequence can be used without rights on it.
 */
static Oid
id_sequence(Relation table, const Heap *heap)
{
	Node *next = build_column_default(table, heap->id);

	return next != NULL && IsA(next, NextValueExpr) ? ((NextValueExpr *) next)->seqid
													: InvalidOid;
}

/*
 * Adds the history or one of its children.  False if it lacks the index of open
 * versions.
 */
static bool
add_table(Storage *storage, const History *history, Relation table)
{
	Oid relid = RelationGetRelid(table);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	Oid index;
	Heap *heap;
	ListCell *cell;

	add_references(storage, table);
	storage->ends_change_more |= ends_change_more(table);
	storage->has_rules |= table->rd_rules != NULL;
	if (storage->has_rules)
		storage->is_plain = storage->is_shareable = false;
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		storage->is_partitioned = true;
		storage->is_found_by_start &= scd2_goes_by_key_and_start(history, table);
		return true;
	}

	index = scd2_find_open_index(history, relid, storage->is_shareable);
	heap = describe_heap(history, relid, index);
	if (heap == NULL)
		return false;
	storage->heaps = lappend(storage->heaps, heap);

	add_index(storage, heap, index);
	foreach(cell, RelationGetIndexList(table))
	{
		if (lfirst_oid(cell) != index)
			add_index(storage, heap, lfirst_oid(cell));
	}

	storage->sequence = id_sequence(table, heap);
	if (relid != history->relid || table->rd_tableam != GetHeapamTableAmRoutine() ||
		table->rd_rel->relispartition || has_write_triggers(table) ||
		constraints->num_check > 0 || has_special_columns(history, table))
		storage->is_plain = false;
	return true;
}

/* Describes a companion for searches by entity.  NULL if it or its index is missing. */
static Heap *
add_companion(Storage *storage, const History *history, CompanionKind kind)
{
	Oid companion = scd2_find_companion(history, kind);
	Heap *heap;

	if (!OidIsValid(companion))
		return NULL;
	heap = describe_heap(history, companion, scd2_find_entity_index(history, companion));
	storage->is_indexed &= heap != NULL;
	return heap;
}

/*
 * Describes the tables and indexes under a history.  Takes and keeps AccessShareLock on
 * its partitions, its events and corrections tables and the indexes described.  The table
 * must have all columns as the History describes them, which rules out a dry run.
 */
Storage *
scd2_describe_storage(const History *history)
{
	Storage *storage = palloc0(sizeof(Storage));
	ListCell *cell;

	storage->is_plain = storage->is_indexed = storage->is_found_by_start = true;
	storage->is_shareable =
		OidIsValid(scd2_find_open_index(history, history->relid, true));
	foreach(cell, find_all_inheritors(history->relid, AccessShareLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		storage->is_indexed &= add_table(storage, history, table);

		/* No index spans the children of plain inheritance. */
		if (lfirst_oid(cell) != history->relid && !table->rd_rel->relispartition)
			storage->is_shareable = storage->is_found_by_start = false;
		table_close(table, NoLock);
	}
	storage->events = add_companion(storage, history, COMPANION_EVENTS);
	storage->corrections = add_companion(storage, history, COMPANION_CORRECTIONS);
	storage->is_plain &= storage->is_indexed && storage->heaps != NIL;
	return storage;
}

/*
 * Takes AccessShareLock on one of the tables with versions, and returns its description.
 * A trigger has held no lock on a partition since it was described, so its index may have
 * been rebuilt.  It is then described again, in the current memory context.
 */
const Heap *
scd2_lock_heap(const History *history, const Storage *storage, Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	const Heap *found = NULL;
	ListCell *cell;

	foreach(cell, storage->heaps)
	{
		const Heap *heap = lfirst(cell);

		if (heap->relid == relid &&
			list_member_oid(RelationGetIndexList(table), heap->index))
			found = heap;
	}
	table_close(table, NoLock);
	if (found == NULL)
		found =
			describe_heap(history, relid,
						  scd2_find_open_index(history, relid, storage->is_shareable));
	if (found == NULL)
		scd2_raise_race(history);
	return found;
}
