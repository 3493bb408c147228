/*
 * fingerprint_join.c
 *	  A hash join between the fingerprints of rows and those of versions.
 *
 * If the versions' fingerprints fit in memory, each row is answered at once.  Otherwise
 * both sides go to disk in partitions, which are joined one by one at the end.  A version
 * that does not even fit with its partition matches nothing, which only costs time.
 *
 * Rows that come before the last version wait on a tape of their own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "load/scan/scan.h"

#define SLOTS_PER_ENTRY 2
#define ENTRIES_PER_READ 256
#define MAX_ENTRIES (1 << 30)

/* These keep the partitions' buffers within a sixteenth of the memory. */
#define MAX_PARTITIONS 64
#define MEMORY_PER_PARTITION ((Size) 32 * BLCKSZ)

/* 96 bits of a fingerprint, and the place of its version or row in a TidSet. */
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

struct FingerprintJoin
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

/* Starts a join that takes about so many bytes, in a child of this memory context. */
FingerprintJoin *
scd2_join_begin(MemoryContext parent, Size memory)
{
	MemoryContext context =
		AllocSetContextCreate(parent, "scd2 fingerprints", ALLOCSET_DEFAULT_SIZES);
	FingerprintJoin *join = MemoryContextAllocZero(context, sizeof(FingerprintJoin));

	join->context = context;
	join->memory = memory;
	join->capacity = SIZED(
		Min(memory / (sizeof(Entry) + sizeof(uint32) * SLOTS_PER_ENTRY), MAX_ENTRIES));
	join->allocated = Min(1024, join->capacity);
	join->entries = MemoryContextAlloc(context, sizeof(Entry) * join->allocated);
	return join;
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
partition_of(const FingerprintJoin *join, const Entry *entry)
{
	return &join->partitions[(uint64) entry->high * join->npartitions >> 32];
}

/* Writes in the join's context, since a tape allocates its buffer at its first write. */
static void
write_entry(const FingerprintJoin *join, LogicalTape *tape, Entry *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(join->context);

	LogicalTapeWrite(tape, entry, sizeof(Entry));
	MemoryContextSwitchTo(caller);
}

static LogicalTape *
create_tape(FingerprintJoin *join)
{
	MemoryContext caller = MemoryContextSwitchTo(join->context);
	LogicalTape *tape;

	if (join->tapes == NULL)
		join->tapes = LogicalTapeSetCreate(true, NULL, -1);
	tape = LogicalTapeCreate(join->tapes);
	MemoryContextSwitchTo(caller);
	return tape;
}

static void
spill(FingerprintJoin *join)
{
	join->npartitions =
		(int) Min(join->memory / MEMORY_PER_PARTITION, SIZED(MAX_PARTITIONS - 1)) + 1;
	join->partitions =
		MemoryContextAlloc(join->context, sizeof(Partition) * join->npartitions);
	for (int i = 0; i < join->npartitions; i++)
		join->partitions[i] = (Partition){create_tape(join), create_tape(join)};

	for (uint32 i = 0; i < join->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		write_entry(join, partition_of(join, &join->entries[i])->versions,
					&join->entries[i]);
	}
}

/* Adds a version's fingerprint, with its place in the TidSet of versions. */
void
scd2_join_add_version(FingerprintJoin *join, Fingerprint fingerprint, uint32 place)
{
	Entry entry = make_entry(fingerprint, place);

	if (join->partitions == NULL && join->count == join->capacity)
		spill(join);
	if (join->partitions != NULL)
	{
		write_entry(join, partition_of(join, &entry)->versions, &entry);
		return;
	}
	if (join->count == join->allocated)
	{
		join->allocated = Min(join->allocated * 2, join->capacity);
		join->entries = repalloc_huge(join->entries, sizeof(Entry) * join->allocated);
	}
	join->entries[join->count++] = entry;
}

static inline uint32
first_slot(const FingerprintJoin *join, const Entry *entry)
{
	return (uint32) (((entry->low >> 32) * join->count * SLOTS_PER_ENTRY) >> 32);
}

static inline uint32
next_slot(const FingerprintJoin *join, uint32 slot)
{
	return slot + 1 == join->count * SLOTS_PER_ENTRY ? 0 : slot + 1;
}

static inline uint32
tag_of(const FingerprintJoin *join, const Entry *entry)
{
	return (uint32) entry->low & ~join->position_mask;
}

static void
fill_slots(FingerprintJoin *join)
{
	if (join->slots != NULL)
		pfree(join->slots);
	join->slots =
		MemoryContextAllocExtended(join->context,
								   sizeof(uint32) * SLOTS_PER_ENTRY * join->count,
								   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	join->position_mask = pg_nextpower2_32(join->count + 1) - 1;
	join->expected = 0;

	for (uint32 i = 0; i < join->count; i++)
	{
		uint32 slot = first_slot(join, &join->entries[i]);

		CHECK_FOR_INTERRUPTS();
		while (join->slots[slot] != 0)
			slot = next_slot(join, slot);
		join->slots[slot] = tag_of(join, &join->entries[i]) | (i + 1);
	}
}

/* Ends the versions.  False if they have spilled, so that rows must be joined later. */
bool
scd2_join_seal(FingerprintJoin *join)
{
	if (join->partitions == NULL)
		fill_slots(join);
	return join->partitions == NULL;
}

static const Entry *
find(FingerprintJoin *join, const Entry *wanted)
{
	uint32 tag = tag_of(join, wanted);

	/* Exports tend to keep their order, and a good guess saves two cache misses. */
	for (uint32 i = join->expected; i < Min(join->expected + 2, join->count); i++)
	{
		if (entries_match(&join->entries[i], wanted))
		{
			join->expected = i + 1;
			return &join->entries[i];
		}
	}

	for (uint32 slot = first_slot(join, wanted);
		 join->count > 0 && join->slots[slot] != 0; slot = next_slot(join, slot))
	{
		uint32 after = join->slots[slot] & join->position_mask;

		if (join->slots[slot] - after == tag &&
			entries_match(&join->entries[after - 1], wanted))
		{
			join->expected = after;
			return &join->entries[after - 1];
		}
	}
	return NULL;
}

/*
 * Matches a row's version in the set, and returns true, if no other row has done so.
 * scd2_join_seal must have returned true.
 */
bool
scd2_join_row_now(FingerprintJoin *join, TidSet *versions, Fingerprint fingerprint)
{
	Entry row = make_entry(fingerprint, 0);
	const Entry *version = find(join, &row);

	return version != NULL && scd2_tid_set_match(versions, version->place);
}

/* Keeps a row's fingerprint, with its place in the TidSet of rows, for the end. */
void
scd2_join_row_later(FingerprintJoin *join, Fingerprint fingerprint, uint32 place)
{
	Entry row = make_entry(fingerprint, place);

	if (join->partitions != NULL)
		write_entry(join, partition_of(join, &row)->rows, &row);
	else
	{
		if (join->early_rows == NULL)
			join->early_rows = create_tape(join);
		write_entry(join, join->early_rows, &row);
	}
}

/* Finds all first, and matches afterwards, so that the cache misses of each overlap. */
static int
match_block(FingerprintJoin *join, TidSet *versions, TidSet *rows, const Entry *block,
			int count)
{
	const Entry *found[ENTRIES_PER_READ];
	int matches = 0;

	for (int i = 0; i < count; i++)
		found[i] = find(join, &block[i]);
	for (int i = 0; i < count; i++)
		matches += found[i] != NULL && scd2_tid_set_match(versions, found[i]->place) &&
				   scd2_tid_set_match(rows, block[i].place);
	return matches;
}

/* Joins a tape's rows to the versions that are in memory. */
static int64
match_tape(FingerprintJoin *join, TidSet *versions, TidSet *rows, LogicalTape *tape)
{
	Entry block[ENTRIES_PER_READ];
	int64 matches = 0;
	size_t size;

	LogicalTapeRewindForRead(tape, BLCKSZ);
	while ((size = LogicalTapeRead(tape, block, sizeof(block))) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		matches += match_block(join, versions, rows, block, (int) (size / sizeof(Entry)));
	}
	LogicalTapeClose(tape);
	return matches;
}

static void
partition_early_rows(FingerprintJoin *join)
{
	Entry row;

	LogicalTapeRewindForRead(join->early_rows, BLCKSZ);
	while (LogicalTapeRead(join->early_rows, &row, sizeof(row)) > 0)
	{
		CHECK_FOR_INTERRUPTS();
		write_entry(join, partition_of(join, &row)->rows, &row);
	}
	LogicalTapeClose(join->early_rows);
}

/*
 * Joins the rows that were kept, after scd2_join_seal.  Each that is the first for
 * its version is matched in "rows", as the version is in "versions".  Returns their
 * number.
 */
int64
scd2_join_pending_rows(FingerprintJoin *join, TidSet *versions, TidSet *rows)
{
	int64 matches = 0;

	if (join->early_rows != NULL && join->partitions == NULL)
		return match_tape(join, versions, rows, join->early_rows);
	if (join->early_rows != NULL)
		partition_early_rows(join);

	for (int i = 0; i < join->npartitions; i++)
	{
		Partition partition = join->partitions[i];

		LogicalTapeRewindForRead(partition.versions, BLCKSZ);
		join->count = LogicalTapeRead(partition.versions, join->entries,
									  sizeof(Entry) * join->capacity) /
					  sizeof(Entry);
		LogicalTapeClose(partition.versions);
		fill_slots(join);
		matches += match_tape(join, versions, rows, partition.rows);
	}
	return matches;
}

/* Frees the join's memory and files. */
void
scd2_join_end(FingerprintJoin *join)
{
	if (join->tapes != NULL)
		LogicalTapeSetClose(join->tapes);
	MemoryContextDelete(join->context);
}
