/*
 * trigger.c
 *	  scd2_trigger: tells the kinds of trigger apart, and finds their rows.
 *
 * ddl/staging_triggers.c makes the triggers, but anyone can write one like them.  So
 * nothing about them is trusted: cache.c checks the permit of whatever they name.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tupconvert.h"
#include "commands/trigger.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "trigger/trigger.h"

/* What a row trigger keeps while its statement runs. */
typedef struct RowSource
{
	Oid history;
	Oid staging;
	TupleConversionMap *map; /* from a partition's columns; NULL if they are alike */
	TupleTableSlot *slots[2];
} RowSource;

/*
 * The history that a trigger's WHEN clause names.  The last answer is kept, because
 * parsing the clause would be a good part of a single row's cost.
 */
static Oid
named_history(const TriggerData *data)
{
	static char last_condition[512];
	static Oid last_history = InvalidOid;
	const char *condition = data->tg_trigger->tgqual;
	Oid history;

	if (OidIsValid(last_history) && condition != NULL &&
		strcmp(condition, last_condition) == 0)
		return last_history;

	history = scd2_named_table(condition);
	if (!OidIsValid(history))
		scd2_refuse_trigger(RelationGetRelid(data->tg_relation));
	strlcpy(last_condition, condition, sizeof(last_condition));
	last_history = history;
	return history;
}

/*
 * Returns the staging table: the trigger's table, or the ancestor of it that is
 * attached.  Invalid for a TRUNCATE trigger that a detached partition has kept.
 */
static Oid
staging_table(const TriggerData *data, Oid history)
{
	bool is_for_partition = data->tg_trigger->tgnargs > 0;
	Oid staging;

	if (!data->tg_relation->rd_rel->relispartition && !is_for_partition)
		return RelationGetRelid(data->tg_relation);
	staging = scd2_find_staging_table(history, data->tg_relation);
	if (!OidIsValid(staging) &&
		!(is_for_partition && TRIGGER_FIRED_BY_TRUNCATE(data->tg_event)))
		scd2_refuse_trigger(RelationGetRelid(data->tg_relation));
	return staging;
}

static RowSource *
describe_row_source(const TriggerData *data, MemoryContext context)
{
	RowSource *source = MemoryContextAllocZero(context, sizeof(RowSource));
	MemoryContext caller;
	Relation staging;
	TupleDesc desc;

	source->history = named_history(data);
	source->staging = staging_table(data, source->history);
	if (source->staging == RelationGetRelid(data->tg_relation))
		return source;

	caller = MemoryContextSwitchTo(context);
	staging = table_open(source->staging, AccessShareLock);
	desc = CreateTupleDescCopy(RelationGetDescr(staging));
	table_close(staging, NoLock);
	source->map = convert_tuples_by_name(RelationGetDescr(data->tg_relation), desc);
	for (int i = 0; source->map != NULL && i < 2; i++)
		source->slots[i] = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
	return source;
}

static void
fire_for_row(const TriggerData *data, FmgrInfo *function, CommandId command)
{
	TupleTableSlot *rows[2] = {data->tg_trigslot, NULL}; /* old and new */
	RowSource *source;

	if (function->fn_extra == NULL)
		function->fn_extra = describe_row_source(data, function->fn_mcxt);
	source = function->fn_extra;

	if (TRIGGER_FIRED_BY_UPDATE(data->tg_event))
		rows[1] = data->tg_newslot;
	else if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
	{
		rows[0] = NULL;
		rows[1] = data->tg_trigslot;
	}
	for (int i = 0; source->map != NULL && i < 2; i++)
	{
		if (rows[i] != NULL)
			rows[i] =
				execute_attr_map_slot(source->map->attrMap, rows[i], source->slots[i]);
	}
	scd2_collect_row(&(Changes){source->history, source->staging, command}, rows[0],
					 rows[1]);
}

static void
fire_for_statement(const TriggerData *data, CommandId command)
{
	Oid table = RelationGetRelid(data->tg_relation);
	Changes changes = {named_history(data),
					   table,
					   command,
					   data->tg_newtable,
					   data->tg_oldtable,
					   .has_updates = TRIGGER_FIRED_BY_UPDATE(data->tg_event)};

	if (TRIGGER_FIRED_BY_TRUNCATE(data->tg_event))
	{
		changes.staging = staging_table(data, changes.history);
		changes.truncated = table;
		if (OidIsValid(changes.staging))
			scd2_load_changes(&changes);
	}
	else if (TRIGGER_FIRED_BEFORE(data->tg_event))
		scd2_open_statement(changes.history, command);
	else if (changes.new_rows == NULL && changes.old_rows == NULL)
		scd2_close_statement(changes.history, command);
	else if (tuplestore_tuple_count(changes.new_rows ? changes.new_rows
													 : changes.old_rows) > 0)
		scd2_load_changes(&changes);
}

/* scd2_trigger(): the function of every trigger that scd2_attach makes. */
SCD2_FUNCTION(scd2_trigger, 0, 0)
{
	TriggerData *data = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"%s\" must be fired as a trigger", TRIGGER_FUNCTION),
				errhint("Call scd2_attach, which makes the triggers."));

	/* The active snapshot is that of the statement that fired it. */
	if (TRIGGER_FIRED_FOR_STATEMENT(data->tg_event))
		fire_for_statement(data, GetActiveSnapshot()->curcid);
	else if (TRIGGER_FIRED_AFTER(data->tg_event))
		fire_for_row(data, fcinfo->flinfo, GetActiveSnapshot()->curcid);
	else
		scd2_refuse_trigger(RelationGetRelid(data->tg_relation));
	return PointerGetDatum(NULL);
}
