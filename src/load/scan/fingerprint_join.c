/*
 * fingerprint_join.c
 *	  A hash join between the fingerprints of rows and those of versions.
 *
 * If the versions' fingerprints fit in memory, each row is answered at once.  Otherwise
 * both sides go to disk in partitions, which are joined one by one at the end.  A version
 * that does not even fit with its partition matches nothing, which only costs time.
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

	LogicalTapeSet *tapes; /* this and the next are NULL until it spills */
	Partition *partitions;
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

static void
spill(FingerprintJoin *join)
{
	MemoryContext caller = MemoryContextSwitchTo(join->context);

	join->tapes = LogicalTapeSetCreate(true, NULL, -1);
	join->npartitions =
		(int) Min(join->memory / MEMORY_PER_PARTITION, SIZED(MAX_PARTITIONS - 1)) + 1;
	join->partitions = palloc(sizeof(Partition) * join->npartitions);
	for (int i = 0; i < join->npartitions; i++)
		join->partitions[i] =
			(Partition){LogicalTapeCreate(join->tapes), LogicalTapeCreate(join->tapes)};
	MemoryContextSwitchTo(caller);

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

static uint32
position_mask(const FingerprintJoin *join)
{
	return pg_nextpower2_32(join->count + 1) - 1;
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
	join->position_mask = position_mask(join);
	join->expected = 0;

	for (uint32 i = 0; i < join->count; i++)
	{
		uint32 slot = first_slot(join, &join->entries[i]);

		CHECK_FOR_INTERRUPTS();
#ifdef __GNUC__
		__builtin_prefetch(&join->slots[first_slot(join,
												   &join->entries[Min(i + 16,
																	  join->count - 1)])],
						   1);
#endif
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

/* Writes a join that is sealed and has not spilled, for workers to read. */
void
scd2_join_export(const FingerprintJoin *join, BufFile *file)
{
	BufFileWrite(file, unconstify(uint32 *, &join->count), sizeof(join->count));
	BufFileWrite(file, join->entries, sizeof(Entry) * join->count);
	BufFileWrite(file, join->slots, sizeof(uint32) * SLOTS_PER_ENTRY * join->count);
}

static void *
read_array(BufFile *file, Size size)
{
	void *array = MemoryContextAllocHuge(CurrentMemoryContext, size);

	if (BufFileRead(file, array, size) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read all fingerprints from a temporary file"));
	return array;
}

/* Reads it into the current memory context.  The copy serves only scd2_join_find. */
FingerprintJoin *
scd2_join_import(BufFile *file)
{
	FingerprintJoin *join = palloc0(sizeof(FingerprintJoin));

	join->count = *(uint32 *) read_array(file, sizeof(join->count));
	join->entries = read_array(file, sizeof(Entry) * join->count);
	join->slots = read_array(file, sizeof(uint32) * SLOTS_PER_ENTRY * join->count);
	join->position_mask = position_mask(join);
	return join;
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
 * Gives the place of the version with this fingerprint; false if there is none.
 * scd2_join_seal must have returned true.
 */
bool
scd2_join_find(FingerprintJoin *join, Fingerprint fingerprint, uint32 *place)
{
	Entry row = make_entry(fingerprint, 0);
	const Entry *version = find(join, &row);

	if (version != NULL)
		*place = version->place;
	return version != NULL;
}

/* If it returned false: keeps a row's fingerprint, with its place in the TidSet of rows. */
void
scd2_join_row_later(FingerprintJoin *join, Fingerprint fingerprint, uint32 place)
{
	Entry row = make_entry(fingerprint, place);

	write_entry(join, partition_of(join, &row)->rows, &row);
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

/*
 * Joins the rows that were kept, after scd2_join_seal.  Each that is the first for
 * its version is matched in "rows", as the version is in "versions".  Returns their
 * number.
 */
int64
scd2_join_pending_rows(FingerprintJoin *join, TidSet *versions, TidSet *rows)
{
	int64 matches = 0;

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
