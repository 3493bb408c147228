/*
 * summary.c
 *	  Works out what the decider must know of an entity's past before it starts on it.
 */
#include "postgres.h"

#include "load/decide/decide.h"

/*
 * Can a version's values come to differ from those of the event that started it?  Such
 * an event must then be remembered, so the past must include it.
 */
bool
scd2_versions_drift(const History *history)
{
	return history->overwrite.count > 0 || history->added.count > 0;
}

/* Fills in an entity whose whole past is its Entity.open, which may be ROW_NONE. */
void
scd2_summarize_open_version(Entity *entity)
{
	entity->newest_event =
		entity->open.kind == ROW_VERSION ? entity->open.at : DT_NOBEGIN;
	entity->newest_presence = DT_NOBEGIN;
}

/*
 * Fills in an entity's open version and newest times, by reading its past to the end.
 * "row" is a variable to read into.
 */
void
scd2_summarize_past(const RowFormat *format, Entity *entity, RowStream past, Row *row)
{
	TimestampTz implied = DT_NOBEGIN; /* the latest start of a version that is an event */
	TimestampTz implied_before = DT_NOBEGIN;

	entity->open.kind = ROW_NONE;
	entity->has_corrections = false;
	entity->newest_event = entity->newest_presence = DT_NOBEGIN;
	while (past.next(past.arg, row))
	{
		CHECK_FOR_INTERRUPTS();
		entity->has_corrections |= scd2_is_of_corrections(row);
		if (row->kind == ROW_LIVE || row->kind == ROW_DELETE)
			entity->newest_event = row->at;
		else if (row->kind == ROW_ABSENT || row->kind == ROW_RETURN)
			entity->newest_presence = row->at;
		else if (row->kind == ROW_VERSION)
		{
			implied_before = implied;
			implied = row->at;
		}

		/* A version that starts with a return is no event.  The two come in any order. */
		if (implied == entity->newest_presence)
			implied = implied_before;

		if ((row->kind == ROW_VERSION || row->kind == ROW_TOMBSTONE) &&
			row->until == DT_NOEND)
			scd2_row_copy(format, &entity->open, row);
	}
	entity->newest_event =
		entity->open.kind == ROW_NONE ? DT_NOBEGIN : Max(entity->newest_event, implied);
}
