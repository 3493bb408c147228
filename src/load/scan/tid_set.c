/*
 * tid_set.c
 *	  A set of tuples, each of which is matched or not.
 *
 * The filter keeps one of open versions, and one of pending rows.  A tuple takes two
 * bits, in a group of its neighbours on a page.  So a set stays in memory long after the
 * fingerprints have spilled.
 *
 * While workers match versions too, the marks of the matched ones are in shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "load/scan/scan.h"

typedef struct TidGroup
{
	Oid table;
	BlockNumber block;
	uint32 number; /* on its page */
	uint32 members;
	uint32 matched;
} TidGroup;

struct TidSet
{
	TidGroup *groups; /* in the order of the scan, until they are sealed */
	uint32 count;
	uint32 allocated;
	uint32 capacity;
	uint64 next;			 /* the place at which scd2_next_unmatched_tid goes on */
	pg_atomic_uint32 *marks; /* for each group, in place of "matched"; or NULL */
};

/* Starts an empty set that takes at most so many bytes of a memory context. */
TidSet *
scd2_tid_set_begin(MemoryContext context, Size memory)
{
	TidSet *set = MemoryContextAllocZero(context, sizeof(TidSet));

	set->capacity = Min(memory / sizeof(TidGroup), PG_UINT32_MAX / TIDS_PER_GROUP);
	set->allocated = 64;
	set->groups = MemoryContextAlloc(context, sizeof(TidGroup) * set->allocated);
	return set;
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

/* Adds a tuple, which "place" then names.  False if there is no room. */
bool
scd2_tid_set_add(TidSet *set, Oid table, ItemPointer tid, uint32 *place)
{
	TidGroup group = group_of(table, tid);

	if (set->count > 0 && compare_groups(&set->groups[set->count - 1], &group) == 0)
		set->groups[set->count - 1].members |= group.members;
	else if (set->count == set->capacity)
		return false;
	else
	{
		if (set->count == set->allocated)
		{
			set->allocated = Min(set->allocated * 2, set->capacity);
			set->groups = repalloc_huge(set->groups, sizeof(TidGroup) * set->allocated);
		}
		set->groups[set->count++] = group;
	}
	*place = (set->count - 1) * TIDS_PER_GROUP + pg_rightmost_one_pos32(group.members);
	return true;
}

/* Records that the tuple at this place is matched.  False if it was so before. */
bool
scd2_tid_set_match(TidSet *set, uint32 place)
{
	uint32 group = place / TIDS_PER_GROUP;
	uint32 bit = 1U << place % TIDS_PER_GROUP;
	bool is_first;

	if (set->marks != NULL)
		return (pg_atomic_fetch_or_u32(&set->marks[group], bit) & bit) == 0;
	is_first = (set->groups[group].matched & bit) == 0;
	set->groups[group].matched |= bit;
	return is_first;
}

/* The bytes that its marks take in shared memory. */
Size
scd2_tid_marks_size(const TidSet *set)
{
	return sizeof(pg_atomic_uint32) * set->count;
}

/* Moves the marks there.  No tuple may be added until scd2_unshare_tid_marks. */
void
scd2_share_tid_marks(TidSet *set, pg_atomic_uint32 *marks)
{
	for (uint32 i = 0; i < set->count; i++)
		pg_atomic_init_u32(&marks[i], set->groups[i].matched);
	set->marks = marks;
}

/* Makes a worker's view of its leader's set, which serves only scd2_tid_set_match. */
TidSet *
scd2_attach_tid_marks(pg_atomic_uint32 *marks)
{
	TidSet *set = palloc0(sizeof(TidSet));

	set->marks = marks;
	return set;
}

/* Takes the marks back, once the workers have ended. */
void
scd2_unshare_tid_marks(TidSet *set)
{
	for (uint32 i = 0; i < set->count; i++)
		set->groups[i].matched = pg_atomic_read_u32(&set->marks[i]);
	set->marks = NULL;
}

/* Ends the matching.  Places are void from here on, and tuples are found by TID. */
void
scd2_tid_set_seal(TidSet *set)
{
	TidGroup *groups = set->groups;
	uint32 count = 0;

	qsort(groups, set->count, sizeof(TidGroup), compare_groups);
	for (uint32 i = 0; i < set->count; i++)
	{
		if (count > 0 && compare_groups(&groups[count - 1], &groups[i]) == 0)
		{
			groups[count - 1].members |= groups[i].members;
			groups[count - 1].matched |= groups[i].matched;
		}
		else
			groups[count++] = groups[i];
	}
	set->count = count;
}

/* Is this tuple in a sealed set, and matched? */
bool
scd2_tid_is_matched(const TidSet *set, Oid table, ItemPointer tid)
{
	TidGroup wanted = group_of(table, tid);
	const TidGroup *group =
		bsearch(&wanted, set->groups, set->count, sizeof(TidGroup), compare_groups);

	return group != NULL && (group->matched & wanted.members) != 0;
}

/* Gives a sealed set's unmatched tuples, once and in order on disk.  False at the end. */
bool
scd2_next_unmatched_tid(TidSet *set, Oid *table, ItemPointer tid)
{
	while (set->next / TIDS_PER_GROUP < set->count)
	{
		const TidGroup *group = &set->groups[set->next / TIDS_PER_GROUP];
		uint32 passed = set->next % TIDS_PER_GROUP;
		uint32 unmatched = (group->members & ~group->matched) >> passed;
		int step;

		CHECK_FOR_INTERRUPTS();
		if (unmatched == 0)
		{
			set->next += TIDS_PER_GROUP - passed;
			continue;
		}
		step = pg_rightmost_one_pos32(unmatched);
		set->next += step + 1;
		*table = group->table;
		ItemPointerSet(tid, group->block, group->number * TIDS_PER_GROUP + passed + step);
		return true;
	}
	return false;
}
