/*
 * coverage.c
 *	  A set of tuples, some of which have been seen: the open versions that the filter
 *	  stands for, and which of them a row has repeated.
 *
 * It takes two bits for each, in groups of neighbours on a page.  So it stays in
 * memory long after the fingerprints have spilled.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "load/load.h"

typedef struct TidGroup
{
	Oid table;
	BlockNumber block;
	uint32 number; /* on its page */
	uint32 covered;
	uint32 seen;
} TidGroup;

struct Coverage
{
	TidGroup *groups; /* in the order of the scan, until they are sealed */
	uint32 count;
	uint32 allocated;
	uint32 capacity;
};

Coverage *
scd2_coverage_begin(MemoryContext context, Size memory)
{
	Coverage *coverage = MemoryContextAllocZero(context, sizeof(Coverage));

	coverage->capacity = Min(memory / sizeof(TidGroup), PG_UINT32_MAX / TIDS_PER_GROUP);
	coverage->allocated = 64;
	coverage->groups =
		MemoryContextAlloc(context, sizeof(TidGroup) * coverage->allocated);
	return coverage;
}

/* The group of just this tuple. */
static inline TidGroup
group_of(Oid table, ItemPointer tid)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);

	return (TidGroup){table, ItemPointerGetBlockNumber(tid), offset / TIDS_PER_GROUP,
					  1U << offset % TIDS_PER_GROUP};
}

static inline int
compare_groups(const void *a, const void *b)
{
	const TidGroup *left = a;
	const TidGroup *right = b;

	if (left->table != right->table)
		return left->table > right->table ? 1 : -1;
	if (left->block != right->block)
		return left->block > right->block ? 1 : -1;
	return (int) left->number - (int) right->number;
}

/* False if there is no room.  Otherwise "place" names the tuple from now on. */
bool
scd2_cover(Coverage *coverage, Oid table, ItemPointer tid, uint32 *place)
{
	TidGroup group = group_of(table, tid);

	if (coverage->count > 0 &&
		compare_groups(&coverage->groups[coverage->count - 1], &group) == 0)
		coverage->groups[coverage->count - 1].covered |= group.covered;
	else if (coverage->count == coverage->capacity)
		return false;
	else
	{
		if (coverage->count == coverage->allocated)
		{
			coverage->allocated = Min(coverage->allocated * 2, coverage->capacity);
			coverage->groups =
				repalloc_huge(coverage->groups, sizeof(TidGroup) * coverage->allocated);
		}
		coverage->groups[coverage->count++] = group;
	}
	*place =
		(coverage->count - 1) * TIDS_PER_GROUP + pg_rightmost_one_pos32(group.covered);
	return true;
}

/* False if it has been seen before. */
bool
scd2_mark_seen(Coverage *coverage, uint32 place)
{
	uint32 *seen = &coverage->groups[place / TIDS_PER_GROUP].seen;
	uint32 bit = 1U << place % TIDS_PER_GROUP;
	bool is_first = (*seen & bit) == 0;

	*seen |= bit;
	return is_first;
}

/* Ends the marking.  Places are void from here on, and tuples are found by TID. */
void
scd2_coverage_seal(Coverage *coverage)
{
	TidGroup *groups = coverage->groups;
	uint32 count = 0;

	qsort(groups, coverage->count, sizeof(TidGroup), compare_groups);
	for (uint32 i = 0; i < coverage->count; i++)
	{
		if (count > 0 && compare_groups(&groups[count - 1], &groups[i]) == 0)
		{
			groups[count - 1].covered |= groups[i].covered;
			groups[count - 1].seen |= groups[i].seen;
		}
		else
			groups[count++] = groups[i];
	}
	coverage->count = count;
}

bool
scd2_was_seen(const Coverage *coverage, Oid table, ItemPointer tid)
{
	TidGroup wanted = group_of(table, tid);
	const TidGroup *group = bsearch(&wanted, coverage->groups, coverage->count,
									sizeof(TidGroup), compare_groups);

	return group != NULL && (group->seen & wanted.covered) != 0;
}

/* In their order on disk. */
void
scd2_visit_unseen(const Coverage *coverage, TidCallback visit, void *arg)
{
	for (uint32 i = 0; i < coverage->count; i++)
	{
		const TidGroup *group = &coverage->groups[i];

		CHECK_FOR_INTERRUPTS();
		for (uint32 unseen = group->covered & ~group->seen; unseen != 0;
			 unseen &= unseen - 1)
		{
			ItemPointerData tid;

			ItemPointerSet(&tid, group->block,
						   group->number * TIDS_PER_GROUP +
							   pg_rightmost_one_pos32(unseen));
			visit(group->table, &tid, arg);
		}
	}
}
