/*
 * intervals.c
 *	  Holds versions in memory, and finds those of a key that are in effect at an instant.
 *
 * Keys are known only by their hashes, so the caller tests each version that is found.
 * The versions of one hash lie side by side in the order of their starts, and a binary
 * search finds the last that has started.  Each also knows how far it and those before
 * it reach.  So the search walks back only while an earlier one can still be in
 * effect, which is not at all unless versions overlap.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "join/join.h"

#define BLOCK_BYTES ((Size) 16 * 1024)

/* A version in memory.  They are listed in the order in which they came. */
typedef struct Stored
{
	struct Stored *next;
	JoinRow row;
} Stored;

typedef struct IntervalEntry
{
	TimestampTz first;
	TimestampTz reach; /* the greatest "last" of this and the earlier ones of its hash */
	const JoinRow *version;
	uint32 hash;
} IntervalEntry;

/* What a version takes besides its JoinRow, with up to two buckets. */
#define OVERHEAD                                                                         \
	(offsetof(Stored, row) + sizeof(IntervalEntry) + sizeof(TimestampTz) +               \
	 2 * sizeof(uint32))

struct Intervals
{
	MemoryContext context;
	char *free; /* the unused part of the newest block */
	Size free_bytes;
	Size size;
	Stored *oldest;
	Stored *newest;
	uint32 count;
	bool has_many_hashes;

	/* Once they are sealed.  Bucket b has the entries from starts[b] to starts[b + 1]. */
	IntervalEntry *entries;
	TimestampTz *firsts; /* the entries' again, so that a search reads less memory */
	uint32 *starts;
	uint32 bucket_mask;
};

static inline int
compare_entries(const IntervalEntry *a, const IntervalEntry *b)
{
	if (a->hash != b->hash)
		return a->hash > b->hash ? 1 : -1;
	return (a->first > b->first) - (a->first < b->first);
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE IntervalEntry
#define ST_COMPARE(a, b) compare_entries(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* About how much memory so many versions take, if their columns have this width. */
double
scd2_interval_bytes(double versions, int width)
{
	return versions * (double) (OVERHEAD + sizeof(JoinRow) +
								MAXALIGN(SizeofMinimalTupleHeader) + MAXALIGN(width));
}

/* Makes an empty set, in a child of the current memory context. */
Intervals *
scd2_intervals_create(void)
{
	Intervals *intervals = palloc0(sizeof(Intervals));

	intervals->context = AllocSetContextCreate(CurrentMemoryContext, "scd2 intervals",
											   ALLOCSET_DEFAULT_SIZES);
	return intervals;
}

/* Empties it, so that versions can be added again. */
void
scd2_intervals_clear(Intervals *intervals)
{
	MemoryContextReset(intervals->context);
	*intervals = (Intervals){intervals->context};
}

/* Allocates without a header for each version.  A large one gets a block of its own. */
static void *
allocate(Intervals *intervals, Size size)
{
	if (size > BLOCK_BYTES / 8)
		return MemoryContextAllocHuge(intervals->context, size);
	if (size > intervals->free_bytes)
	{
		intervals->free = MemoryContextAlloc(intervals->context, BLOCK_BYTES);
		intervals->free_bytes = BLOCK_BYTES;
	}
	intervals->free += size;
	intervals->free_bytes -= size;
	return intervals->free - size;
}

/* Adds a copy of a version. */
void
scd2_intervals_add(Intervals *intervals, const JoinRow *version)
{
	Stored *stored = allocate(intervals, offsetof(Stored, row) + MAXALIGN(version->size));

	if (intervals->count == PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an as-of join cannot hold more than %d versions in memory",
					   PG_INT32_MAX),
				errhint("Lower work_mem, or turn scd2.enable_asof_join off."));
	stored->next = NULL;
	memcpy((char *) stored + offsetof(Stored, row), version, version->size);
	if (intervals->count++ == 0)
		intervals->oldest = stored;
	else
		intervals->newest->next = stored;
	intervals->newest = stored;
	intervals->has_many_hashes |= version->hash != intervals->oldest->row.hash;
	intervals->size += OVERHEAD + MAXALIGN(version->size);
}

/* The bytes that it will take once it is sealed; 0 if it is empty. */
Size
scd2_intervals_size(const Intervals *intervals)
{
	return intervals->size;
}

/* Do the versions have more than one hash, so that they can be split? */
bool
scd2_intervals_can_split(const Intervals *intervals)
{
	return intervals->has_many_hashes;
}

/* The version that was added after this one, or for NULL the first.  NULL at the end. */
const JoinRow *
scd2_intervals_after(const Intervals *intervals, const JoinRow *version)
{
	const Stored *next =
		version == NULL
			? intervals->oldest
			: ((const Stored *) ((const char *) version - offsetof(Stored, row)))->next;

	return next != NULL ? &next->row : NULL;
}

/* A counting sort.  It keeps the order within a bucket, which is mostly that of time. */
static void
fill_buckets(Intervals *intervals)
{
	uint32 mask = intervals->bucket_mask;
	uint32 *places = intervals->starts + 1;
	uint32 total = 0;

	for (const Stored *stored = intervals->oldest; stored != NULL; stored = stored->next)
		places[stored->row.hash & mask]++;
	for (uint64 b = 0; b <= mask; b++)
	{
		total += places[b];
		places[b] = total - places[b];
	}

	/* Each bucket's place moves on to its end, which is the next one's start. */
	for (const Stored *stored = intervals->oldest; stored != NULL; stored = stored->next)
	{
		const JoinRow *row = &stored->row;

		CHECK_FOR_INTERRUPTS();
		intervals->entries[places[row->hash & mask]++] =
			(IntervalEntry){row->first, row->last, row, row->hash};
	}
}

/* Ends the adding, and readies it for searches. */
void
scd2_intervals_seal(Intervals *intervals)
{
	Size buckets = pg_nextpower2_32(Max(intervals->count, 1));
	IntervalEntry *entries =
		MemoryContextAllocHuge(intervals->context,
							   sizeof(IntervalEntry) * intervals->count);
	uint32 *starts =
		MemoryContextAllocExtended(intervals->context, sizeof(uint32) * (buckets + 1),
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	intervals->entries = entries;
	intervals->firsts = MemoryContextAllocHuge(intervals->context,
											   sizeof(TimestampTz) * intervals->count);
	intervals->starts = starts;
	intervals->bucket_mask = buckets - 1;
	fill_buckets(intervals);
	for (Size b = 0; b < buckets; b++)
	{
		if (starts[b + 1] - starts[b] > 1)
			sort_entries(entries + starts[b], starts[b + 1] - starts[b]);
	}
	for (uint32 i = 0; i < intervals->count; i++)
	{
		intervals->firsts[i] = entries[i].first;
		if (i > 0 && entries[i].hash == entries[i - 1].hash)
			entries[i].reach = Max(entries[i].reach, entries[i - 1].reach);
	}
}

/* The first of these entries whose hash is at least the given one, or "end". */
static const IntervalEntry *
first_with_hash(const IntervalEntry *first, const IntervalEntry *end, uint64 hash)
{
	while (first < end)
	{
		const IntervalEntry *middle = first + (end - first) / 2;

		if (middle->hash < hash)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* Starts a search among the versions with this hash.  False if there are none. */
bool
scd2_search_key(const Intervals *intervals, uint32 hash, IntervalSearch *search)
{
	const uint32 *start = &intervals->starts[hash & intervals->bucket_mask];

	search->first = intervals->entries + start[0];
	search->end = intervals->entries + start[1];
	if (search->first < search->end && search->first->hash != hash)
		search->first = first_with_hash(search->first, search->end, hash);
	if (search->first < search->end && search->end[-1].hash != hash)
		search->end = first_with_hash(search->first, search->end, (uint64) hash + 1);
	return search->first < search->end;
}

/* Narrows a search that has found a key, to the versions that meet both instants. */
void
scd2_search_time(const Intervals *intervals, IntervalSearch *search,
				 TimestampTz started_by, TimestampTz lasts_at)
{
	const TimestampTz *first = intervals->firsts + (search->first - intervals->entries);

	/* Written so that it needs no branch, which would be guessed wrong half of the time. */
	for (Size count = search->end - search->first; count > 1; count -= count / 2)
		first += first[count / 2] <= started_by ? count / 2 : 0;
	search->end =
		intervals->entries + (first - intervals->firsts) + (*first <= started_by);
	search->at = lasts_at;
}

/* The search's next version, or NULL. */
const JoinRow *
scd2_search_next(IntervalSearch *search)
{
	while (search->end > search->first && search->end[-1].reach >= search->at)
	{
		const JoinRow *version = (--search->end)->version;

		if (version->last >= search->at)
			return version;
	}
	return NULL;
}
