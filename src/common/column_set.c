/*
 * column_set.c
 *	  Sets of column positions, in the order in which they were added.
 */
#include "postgres.h"

#include "common/common.h"

/* Does the set contain this position?  A linear search. */
bool
scd2_is_member(ColumnSet set, int column)
{
	foreach_column(c, set)
	{
		if (c == column)
			return true;
	}
	return false;
}

/*
 * Appends a position unless the set has it.  The set must be empty or have been built
 * by this function.  Its array may move, which invalidates copies of the set.
 */
void
scd2_add_member(ColumnSet *set, int column)
{
	if (scd2_is_member(*set, column))
		return;
	set->members = set->count == 0
					   ? palloc(sizeof(int))
					   : repalloc(set->members, sizeof(int) * (set->count + 1));
	set->members[set->count++] = column;
}
