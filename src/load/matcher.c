/*
 * matcher.c
 *	  Matches the fingerprints of rows to those of versions: a hash join.
 *
 * If the versions' fit in memory, each row is answered at once.  Otherwise both sides
 * go to disk in partitions, which are joined one by one at the end.  A version for
 * which even its partition has no room matches nothing, which only costs time.
 *
 * Rows that come before the last version wait on a tape of their own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "load/load.h"

#define SLOTS_PER_ENTRY 2
#define ENTRIES_PER_READ 256
#define MAX_ENTRIES (1 << 30)

/* Their buffers then take a sixteenth of the memory, at most. */
#define MAX_PARTITIONS 64
#define MEMORY_PER_PARTITION ((Size) 32 * BLCKSZ)

/* 96 bits of a fingerprint, and the place of its version or row in a Coverage. */
typedef struct Entry
{
	uint64 low;
	uint32 high;
	uint32 place;
} Entry;

typedef struct Partition
{
	LogicalTape *versions;
	LogicalTape *rows;
} Partition;

struct Matcher
{
	MemoryContext context;
	Size memory;

	Entry *entries; /* in the order in which they came */
	uint32 count;
	uint32 allocated;
	uint32 capacity;
	uint32 expected; /* the entry after the last that matched */

	/*
	 * Open addressing.  A slot has an entry's position plus one, and in the bits that
	 * this leaves, part of its fingerprint.  So a miss seldom reads an entry.
	 */
	uint32 *slots;
	uint32 position_mask;

	LogicalTapeSet *tapes;	 /* NULL until one is needed */
	LogicalTape *early_rows; /* likewise */
	Partition *partitions;	 /* NULL until it spills */
	int npartitions;
};

Matcher *
scd2_matcher_begin(MemoryContext parent, Size memory)
{
	MemoryContext context =
		AllocSetContextCreate(parent, "scd2 matcher", ALLOCSET_DEFAULT_SIZES);
	Matcher *matcher = MemoryContextAllocZero(context, sizeof(Matcher));

	matcher->context = context;
	matcher->memory = memory;
	matcher->capacity = SIZED(
		Min(memory / (sizeof(Entry) + sizeof(uint32) * SLOTS_PER_ENTRY), MAX_ENTRIES));
	matcher->allocated = Min(1024, matcher->capacity);
	matcher->entries = MemoryContextAlloc(context, sizeof(Entry) * matcher->allocated);
	return matcher;
}

static inline Entry
make_entry(Fingerprint fingerprint, uint32 place)
{
	return (Entry){fingerprint.low, (uint32) fingerprint.high, place};
}

static inline bool
entries_match(const Entry *a, const Entry *b)
{
	return a->low == b->low && a->high == b->high;
}

static inline Partition *
partition_of(const Matcher *matcher, const Entry *entry)
{
	return &matcher->partitions[(uint64) entry->high * matcher->npartitions >> 32];
}

/* A tape allocates its buffer when it is first written. */
static void
write_entry(const Matcher *matcher, LogicalTape *tape, Entry *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(matcher->context);

	LogicalTapeWrite(tape, entry, sizeof(Entry));
	MemoryContextSwitchTo(caller);
}

static LogicalTape *
create_tape(Matcher *matcher)
{
	MemoryContext caller = MemoryContextSwitchTo(matcher->context);
	LogicalTape *tape;

	if (matcher->tapes == NULL)
		matcher->tapes = LogicalTapeSetCreate(true, NULL, -1);
	tape = LogicalTapeCreate(matcher->tapes);
	MemoryContextSwitchTo(caller);
	return tape;
}

static void
spill(Matcher *matcher)
{
	matcher->npartitions =
		(int) Min(matcher->memory / MEMORY_PER_PARTITION, SIZED(MAX_PARTITIONS - 1)) + 1;
	matcher->partitions =
		MemoryContextAlloc(matcher->context, sizeof(Partition) * matcher->npartitions);
	for (int i = 0; i < matcher->npartitions; i++)
		matcher->partitions[i] = (Partition){create_tape(matcher), create_tape(matcher)};

	for (uint32 i = 0; i < matcher->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		write_entry(matcher, partition_of(matcher, &matcher->entries[i])->versions,
					&matcher->entries[i]);
	}
}

void
scd2_matcher_add(Matcher *matcher, Fingerprint fingerprint, uint32 place)
{
	Entry entry = make_entry(fingerprint, place);

	if (matcher->partitions == NULL && matcher->count == matcher->capacity)
		spill(matcher);
	if (matcher->partitions != NULL)
	{
		write_entry(matcher, partition_of(matcher, &entry)->versions, &entry);
		return;
	}
	if (matcher->count == matcher->allocated)
	{
		matcher->allocated = Min(matcher->allocated * 2, matcher->capacity);
		matcher->entries =
			repalloc_huge(matcher->entries, sizeof(Entry) * matcher->allocated);
	}
	matcher->entries[matcher->count++] = entry;
}

static inline uint32
first_slot(const Matcher *matcher, const Entry *entry)
{
	return (uint32) (((entry->low >> 32) * matcher->count * SLOTS_PER_ENTRY) >> 32);
}

static inline uint32
next_slot(const Matcher *matcher, uint32 slot)
{
	return slot + 1 == matcher->count * SLOTS_PER_ENTRY ? 0 : slot + 1;
}

static inline uint32
tag_of(const Matcher *matcher, const Entry *entry)
{
	return (uint32) entry->low & ~matcher->position_mask;
}

static void
fill_slots(Matcher *matcher)
{
	if (matcher->slots != NULL)
		pfree(matcher->slots);
	matcher->slots =
		MemoryContextAllocExtended(matcher->context,
								   sizeof(uint32) * SLOTS_PER_ENTRY * matcher->count,
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	matcher->position_mask = pg_nextpower2_32(matcher->count + 1) - 1;
	matcher->expected = 0;

	for (uint32 i = 0; i < matcher->count; i++)
	{
		uint32 slot = first_slot(matcher, &matcher->entries[i]);

		CHECK_FOR_INTERRUPTS();
		while (matcher->slots[slot] != 0)
			slot = next_slot(matcher, slot);
		matcher->slots[slot] = tag_of(matcher, &matcher->entries[i]) | (i + 1);
	}
}

/* Ends the versions.  False if they have spilled, so that rows must be deferred. */
bool
scd2_matcher_seal(Matcher *matcher)
{
	if (matcher->partitions == NULL)
		fill_slots(matcher);
	return matcher->partitions == NULL;
}

static const Entry *
find(Matcher *matcher, const Entry *wanted)
{
	uint32 tag = tag_of(matcher, wanted);

	/* Exports tend to keep their order, and a good guess saves two cache misses. */
	for (uint32 i = matcher->expected; i < Min(matcher->expected + 2, matcher->count);
		 i++)
	{
		if (entries_match(&matcher->entries[i], wanted))
		{
			matcher->expected = i + 1;
			return &matcher->entries[i];
		}
	}

	for (uint32 slot = first_slot(matcher, wanted);
		 matcher->count > 0 && matcher->slots[slot] != 0; slot = next_slot(matcher, slot))
	{
		uint32 after = matcher->slots[slot] & matcher->position_mask;

		if (matcher->slots[slot] - after == tag &&
			entries_match(&matcher->entries[after - 1], wanted))
		{
			matcher->expected = after;
			return &matcher->entries[after - 1];
		}
	}
	return NULL;
}

/* Is this the first row to match its version? */
bool
scd2_match_now(Matcher *matcher, Coverage *versions, Fingerprint fingerprint)
{
	Entry row = make_entry(fingerprint, 0);
	const Entry *version = find(matcher, &row);

	return version != NULL && scd2_mark_seen(versions, version->place);
}

void
scd2_match_later(Matcher *matcher, Fingerprint fingerprint, uint32 place)
{
	Entry row = make_entry(fingerprint, place);

	if (matcher->partitions != NULL)
		write_entry(matcher, partition_of(matcher, &row)->rows, &row);
	else
	{
		if (matcher->early_rows == NULL)
			matcher->early_rows = create_tape(matcher);
		write_entry(matcher, matcher->early_rows, &row);
	}
}

/* Marking misses the cache each time, and in a loop of its own the misses overlap. */
static int
match_block(Matcher *matcher, Coverage *versions, Coverage *rows, const Entry *block,
			int count)
{
	const Entry *found[ENTRIES_PER_READ];
	int matches = 0;

	for (int i = 0; i < count; i++)
		found[i] = find(matcher, &block[i]);
	for (int i = 0; i < count; i++)
		matches += found[i] != NULL && scd2_mark_seen(versions, found[i]->place) &&
				   scd2_mark_seen(rows, block[i].place);
	return matches;
}

/* Against the entries in memory. */
static int64
match_tape(Matcher *matcher, Coverage *versions, Coverage *rows, LogicalTape *tape)
{
	Entry block[ENTRIES_PER_READ];
	int64 matches = 0;
	size_t size;

	LogicalTapeRewindForRead(tape, BLCKSZ);
	while ((size = LogicalTapeRead(tape, block, sizeof(block))) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		matches +=
			match_block(matcher, versions, rows, block, (int) (size / sizeof(Entry)));
	}
	LogicalTapeClose(tape);
	return matches;
}

static void
partition_early_rows(Matcher *matcher)
{
	Entry row;

	LogicalTapeRewindForRead(matcher->early_rows, BLCKSZ);
	while (LogicalTapeRead(matcher->early_rows, &row, sizeof(row)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		write_entry(matcher, partition_of(matcher, &row)->rows, &row);
	}
	LogicalTapeClose(matcher->early_rows);
}

/* Marks each deferred row that is the first to match its version, and counts them. */
int64
scd2_match_deferred(Matcher *matcher, Coverage *versions, Coverage *rows)
{
	int64 matches = 0;

	if (matcher->early_rows != NULL && matcher->partitions == NULL)
		return match_tape(matcher, versions, rows, matcher->early_rows);
	if (matcher->early_rows != NULL)
		partition_early_rows(matcher);

	for (int i = 0; i < matcher->npartitions; i++)
	{
		Partition partition = matcher->partitions[i];

		LogicalTapeRewindForRead(partition.versions, BLCKSZ);
		matcher->count = LogicalTapeRead(partition.versions, matcher->entries,
										 sizeof(Entry) * matcher->capacity) /
						 sizeof(Entry);
		LogicalTapeClose(partition.versions);
		fill_slots(matcher);
		matches += match_tape(matcher, versions, rows, partition.rows);
	}
	return matches;
}

void
scd2_matcher_end(Matcher *matcher)
{
	if (matcher->tapes != NULL)
		LogicalTapeSetClose(matcher->tapes);
	MemoryContextDelete(matcher->context);
}
