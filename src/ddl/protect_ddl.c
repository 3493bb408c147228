/*
 * protect_ddl.c
 *	  Refuses DDL that would lose a protected table's data, and guards new partitions.
 *
 * On an audited history it refuses what would change versions without a trace.
 *
 * event_triggers.c calls this for statements that lack the pass.  guard.c refuses writes.
 *
 * A drop is judged after the server has carried it out, since only then is it known what
 * CASCADE reaches.  The error undoes it.  A drop that takes scd2 itself along must be
 * judged beforehand, because no event trigger is left afterwards.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ddl/ddl.h"

static Oid
find_table(const RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

/* Raises the error if the table is protected, or belongs to one that is. */
static void
refuse_if_protected(Oid relid, const char *action, const char *advice)
{
	Oid table = scd2_find_protected(relid, NULL);

	if (OidIsValid(table))
		scd2_refuse_protected(action, table != relid ? get_rel_name(relid) : NULL,
							  get_rel_name(table), advice);
}

/* The same if it is an audited history, or belongs to one. */
static void
refuse_if_audited(Oid relid, const char *action, const char *advice)
{
	Oid table = scd2_find_audited(relid, NULL);

	if (OidIsValid(table))
		scd2_refuse_audited(action, table != relid ? get_rel_name(relid) : NULL,
							get_rel_name(table), advice);
}

static void
refuse_for_either(Oid relid, const char *action, const char *advice)
{
	refuse_if_protected(relid, action, advice);
	refuse_if_audited(relid, action, advice);
}

/* Is the USING clause absent, or no more than the column cast to its new type? */
static bool
only_casts(const AlterTableCmd *command)
{
	const ColumnDef *definition = castNode(ColumnDef, command->def);
	const Node *value = definition->raw_default;
	const ColumnRef *column;

	if (value == NULL)
		return true;
	if (IsA(value, TypeCast) &&
		equal(((const TypeCast *) value)->typeName, definition->typeName))
		value = ((const TypeCast *) value)->arg;
	column = IsA(value, ColumnRef) ? (const ColumnRef *) value : NULL;
	return column != NULL && equal(column->fields, list_make1(makeString(command->name)));
}

/* Has the numeric "typmod" at least as many digits as "old" on each side of the point? */
static bool
has_all_digits(int32 typmod, int32 old)
{
	/* The precision is in the high half, and the scale in the low 11 bits, with a sign. */
	int more_digits = ((typmod - VARHDRSZ) >> 16) - ((old - VARHDRSZ) >> 16);
	int more_scale =
		(((typmod - VARHDRSZ) & 0x7ff) ^ 1024) - (((old - VARHDRSZ) & 0x7ff) ^ 1024);

	return more_scale >= 0 && more_digits >= more_scale;
}

/* Does this ALTER COLUMN TYPE keep every value, whatever the values are? */
static bool
keeps_values(Oid relid, const AlterTableCmd *command)
{
	AttrNumber attnum = get_attnum(relid, command->name);
	Column old = {0};
	Oid type;
	int32 typmod;

	/* Leave a missing or system column to the server, whose error names it. */
	if (attnum <= InvalidAttrNumber)
		return true;
	if (!only_casts(command))
		return false;
	get_atttypetypmodcoll(relid, attnum, &old.type, &old.typmod, &old.collation);
	old.type = getBaseTypeAndTypmod(old.type, &old.typmod);
	typenameTypeIdAndMod(NULL, castNode(ColumnDef, command->def)->typeName, &type,
						 &typmod);

	/* This cast keeps only 6 digits of a real, and 15 of a double precision. */
	if (type == NUMERICOID && (old.type == FLOAT4OID || old.type == FLOAT8OID))
		return false;
	if (typmod < 0)
		return type == old.type || type == TEXTOID || type == VARCHAROID ||
			   scd2_wider_type(&old, type, -1) == type;
	if (type != old.type || old.typmod < 0)
		return false;
	if (type == NUMERICOID)
		return has_all_digits(typmod, old.typmod);
	return typmod == old.typmod ||
		   (typmod > old.typmod &&
			(type == VARCHAROID || type == BPCHAROID || type == VARBITOID));
}

/*
 * Refuses a change of type that could lose a protected table's values, or that
 * computes an audited history's.  Children are checked too, since ALTER TABLE reaches
 * them.
 */
static void
check_type_change(Oid relid, const AlterTableCmd *command)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
	{
		if (OidIsValid(scd2_find_protected(lfirst_oid(cell), NULL)) &&
			!keeps_values(relid, command))
			refuse_if_protected(lfirst_oid(cell),
								psprintf("convert column \"%s\" of", command->name),
								"Values could be lost. A change to a wider type is allowed.");
		if (!only_casts(command))
			refuse_if_audited(
				lfirst_oid(cell), psprintf("compute column \"%s\" of", command->name),
				"Change the values with scd2_correct, and the type with a plain cast.");
	}
}

/* Does the table have pages, which may hold rows?  Locks it as ATTACH PARTITION will. */
static bool
has_pages(Oid relid)
{
	bool is_filled = false;
	ListCell *cell;

	LockRelationOid(relid, AccessExclusiveLock);
	foreach(cell, find_all_inheritors(relid, AccessExclusiveLock, NULL))
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		is_filled |= RELKIND_HAS_STORAGE(table->rd_rel->relkind) &&
					 RelationGetNumberOfBlocks(table) > 0;
		table_close(table, NoLock);
	}
	return is_filled;
}

/*
 * Refuses a parent for a protected or audited table, since writes through it would
 * fire none of the child's triggers.  Also refuses a child with rows for an audited
 * history, since they would have no trace.
 */
static void
check_new_parent(Oid parent, Oid child)
{
	refuse_for_either(child, "give a parent to", NULL);
	if (OidIsValid(scd2_find_audited(parent, NULL)) && OidIsValid(child) &&
		object_ownercheck(RelationRelationId, child, GetUserId()) && has_pages(child))
		refuse_if_audited(parent, "attach a table with rows to",
						  "Attach a new or truncated table, and load the rows.");
}

static void
check_command(Oid relid, const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_AlterColumnType:
			check_type_change(relid, command);
			break;
		case AT_SetUnLogged:
			refuse_for_either(relid, "stop logging", "A crash would empty it.");
			break;
		case AT_DetachPartition:
			refuse_for_either(relid, "detach a partition from", NULL);
			break;
		case AT_DropInherit:
			refuse_for_either(find_table(castNode(RangeVar, command->def)),
							  "detach a child from", NULL);
			break;
		case AT_AttachPartition:
			check_new_parent(relid,
							 find_table(castNode(PartitionCmd, command->def)->name));
			break;
		case AT_AddInherit:
			check_new_parent(find_table(castNode(RangeVar, command->def)), relid);
			break;
#if PG_VERSION_NUM >= 170000
		case AT_SetExpression:
			refuse_if_audited(relid, psprintf("compute column \"%s\" of", command->name),
							  "Add another generated column.");
			break;
#endif
		default:
			break;
	}
}

/* Refuses to rename a protected table.  Its partitions and companions may be renamed. */
static void
check_rename(const RenameStmt *statement)
{
	Oid relid =
		statement->renameType == OBJECT_TABLE || statement->renameType == OBJECT_INDEX
			? find_table(statement->relation)
			: InvalidOid;

	if (OidIsValid(relid) && scd2_find_protected(relid, NULL) == relid)
		refuse_if_protected(relid, "rename",
							"Tools such as dbt rename a table before they replace it.");
}

/* Does one of these roles own the extension or its schema? */
static bool
owns_extension(List *roles)
{
	List *owners = scd2_read_oids(
		"SELECT unnest(ARRAY[extowner, nspowner]) FROM pg_extension"
		" JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'scd2'");
	ListCell *cell;

	foreach(cell, roles)
	{
		if (list_member_oid(owners, get_rolespec_oid(lfirst(cell), true)))
			return true;
	}
	return false;
}

static bool
drops_extension(const Node *statement)
{
	const DropStmt *drop = IsA(statement, DropStmt) ? (const DropStmt *) statement : NULL;

	if (IsA(statement, DropOwnedStmt))
		return owns_extension(((const DropOwnedStmt *) statement)->roles);
	if (drop != NULL && drop->removeType == OBJECT_SCHEMA)
		return list_member(drop->objects, makeString(get_namespace_name(scd2_schema())));
	return drop != NULL && drop->removeType == OBJECT_EXTENSION &&
		   list_member(drop->objects, makeString("scd2"));
}

static void
check_statement(const Node *statement)
{
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
	{
		const AlterTableStmt *alter = (const AlterTableStmt *) statement;
		Oid relid = find_table(alter->relation);

		foreach(cell, OidIsValid(relid) ? alter->cmds : NIL)
			check_command(relid, lfirst(cell));
	}
	else if (IsA(statement, RenameStmt))
		check_rename((const RenameStmt *) statement);
	else if (drops_extension(statement))
	{
		foreach(cell, scd2_relations_with_settings())
			refuse_if_protected(lfirst_oid(cell), "drop extension \"scd2\", which keeps",
								"The view scd2_status lists the protected tables.");
	}
}

/* A table or a column that the present statement has dropped. */
typedef struct Dropped
{
	Oid relid;
	char *table;
	char *column; /* NULL for the whole table */
} Dropped;

static List *
list_dropped(void)
{
	SavedRole saved = scd2_enter_role(GetUserId());
	uint64 count = scd2_read(
		"SELECT objid, address_names[2], address_names[3] FROM pg_event_trigger_dropped_objects()"
		" WHERE object_type IN ('table', 'table column', 'foreign table')");
	List *list = NIL;

	for (uint64 i = 0; i < count; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];
		TupleDesc desc = SPI_tuptable->tupdesc;
		Dropped *dropped = palloc(sizeof(Dropped));
		bool isnull;

		*dropped = (Dropped){DatumGetObjectId(SPI_getbinval(row, desc, 1, &isnull)),
							 SPI_getvalue(row, desc, 2), SPI_getvalue(row, desc, 3)};
		list = lappend(list, dropped);
	}
	scd2_leave_role(saved);
	return list;
}

/*
 * Refuses a drop.  The error names the protected table if that is in "all", else
 * "first".
 */
static void
refuse_drop(Oid table, List *all, const Dropped *first)
{
	const Dropped *named = first;
	ListCell *cell;

	foreach(cell, all)
	{
		const Dropped *dropped = lfirst(cell);

		if (dropped->relid == table && (named->relid != table || dropped->column == NULL))
			named = dropped;
	}
	scd2_refuse_protected(named->column != NULL
							  ? psprintf("drop column \"%s\" of", named->column)
							  : "drop",
						  named->relid != table ? named->table : NULL,
						  named->relid != table ? get_rel_name(table) : named->table,
						  NULL);
}

/* Refuses to drop a partition or companion of an audited history that itself stays. */
static void
check_dropped_part(const Dropped *dropped, Snapshot before)
{
	Oid table =
		dropped->column == NULL ? scd2_find_audited(dropped->relid, before) : InvalidOid;

	if (OidIsValid(table) && get_rel_name(table) != NULL)
		scd2_refuse_audited("drop", dropped->table, get_rel_name(table), NULL);
}

/* Refuses the drop of a protected table, or of a column, partition or companion of one. */
static void
check_dropped(void)
{
	List *all;
	Snapshot before;
	CommandId start;
	ListCell *cell;

	/* DROP INDEX CONCURRENTLY has no snapshot by now, and drops no table. */
	if (!ActiveSnapshotSet())
		return;
	start = GetActiveSnapshot()->curcid;
	all = list_dropped();

	/* This shows all that others have committed, and none of the statement's changes. */
	PushCopiedSnapshot(GetLatestSnapshot());
	before = GetActiveSnapshot();
	before->curcid = start;
	foreach(cell, all)
	{
		Oid table = scd2_find_protected(((Dropped *) lfirst(cell))->relid, before);

		if (OidIsValid(table))
			refuse_drop(table, all, lfirst(cell));
		check_dropped_part(lfirst(cell), before);
	}
	PopActiveSnapshot();
}

/* Returns the names of the tables that a statement has given a partition or a child. */
static List *
parents_in(const Node *statement)
{
	List *parents = NIL;
	ListCell *cell;

	if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		return ((const CreateStmt *) statement)->inhRelations;
	if (IsA(statement, CreateSchemaStmt))
	{
		foreach(cell, ((const CreateSchemaStmt *) statement)->schemaElts)
			parents = list_concat(parents, parents_in(lfirst(cell)));
	}
	else if (IsA(statement, AlterTableStmt))
	{
		foreach(cell, ((const AlterTableStmt *) statement)->cmds)
		{
			const AlterTableCmd *command = lfirst(cell);

			if (command->subtype == AT_AttachPartition)
				parents =
					lappend(parents, ((const AlterTableStmt *) statement)->relation);
			else if (command->subtype == AT_AddInherit)
				parents = lappend(parents, command->def);
		}
	}
	return parents;
}

static void
guard_new_partitions(const Node *statement)
{
	ListCell *cell;

	foreach(cell, parents_in(statement))
	{
		Oid table = scd2_find_refusing(find_table(lfirst(cell)));

		if (OidIsValid(table))
			scd2_guard_partitions(table, true);
	}
}

/*
 * Handles one event of a statement: checks it beforehand, checks what it has dropped,
 * or guards its new partitions.  Locks no table but a new partition.
 */
void
scd2_protect_ddl(const EventTriggerData *trigger)
{
	if (strcmp(trigger->event, "ddl_command_start") == 0)
		check_statement(trigger->parsetree);
	else if (strcmp(trigger->event, "sql_drop") == 0)
		check_dropped();
	else
		guard_new_partitions(trigger->parsetree);
}
