/*
 * slices.c
 *	  Splits both sides of an as-of join by their hashes, into files that are joined one
 *	  pair at a time.
 *
 * A slice has the rows whose hashes start with the same bits.  One that is still too
 * large is split again, by the next bits.
 *
 * Where processes share the join, each writes its part of the first split to files of
 * its own, and waits for the others.  Each then takes whole slices.  None waits again
 * after it has given a row, so none can wait for a process whose output is blocked.
 */
#include "postgres.h"

#include <fcntl.h>
#include <math.h>

#include "access/parallel.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/barrier.h"
#include "storage/buffile.h"
#include "storage/sharedfileset.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "join/join.h"

#define HASH_BITS 32

/* The bounds of a split's number of slices.  The least allows for a wrong estimate. */
#define MIN_SLICES 8
#define MAX_SLICES 256

/* The size that a split aims at, since searches are faster in the processor's cache. */
#define SLICE_BYTES (2 * 1024 * 1024)

/* So that processes finish at about the same time. */
#define SLICES_PER_PROCESS 4

struct SharedSlices
{
	SharedFileSet files;
	dsm_handle segment; /* that this lies in */
	Barrier barrier;	/* leaves phase 0 when all rows have been written */
	pg_atomic_uint32 taken;
	int processes;
	int bits;
};

typedef struct Slice
{
	int bits;			/* that its hashes have in common */
	List *files[SIDES]; /* BufFiles */
} Slice;

struct Slices
{
	MemoryContext context;
	SharedSlices *shared; /* or NULL */
	Slice current;		  /* that is being read */
	List *waiting;		  /* Slices */
	JoinRow *row;		  /* that was last read */
	Size row_capacity;

	/* During a split. */
	int bits; /* that it goes by, after those of the current slice */
	BufFile **outputs[SIDES];
	bool is_shared_split;
};

/*
 * How many hash bits to split so many bytes by, for at least "least" slices if their
 * buffers fit into a quarter of the memory.
 */
static int
bits_for(double bytes, int least)
{
	double memory = (double) get_hash_memory_limit();
	double most = Min(memory / 4 / BLCKSZ / SIDES, MAX_SLICES);
	double wanted = Max(ceil(bytes / Min(memory, SLICE_BYTES)), least);

	return (int) pg_ceil_log2_32((uint32) Max(Min(wanted, most), 2));
}

/* The bytes of shared memory that a shared join needs. */
Size
scd2_shared_slices_size(void)
{
	return sizeof(SharedSlices);
}

static void
start_sharing(SharedSlices *shared)
{
	BarrierInit(&shared->barrier, 0);
	pg_atomic_init_u32(&shared->taken, 0);
}

/* Sets up that shared memory in the leader, for versions of about so many bytes. */
void
scd2_share_slices(SharedSlices *shared, dsm_segment *segment, int processes, double bytes)
{
	SharedFileSetInit(&shared->files, segment);
	shared->segment = dsm_segment_handle(segment);
	shared->processes = processes;
	shared->bits = bits_for(bytes, processes * SLICES_PER_PROCESS);
	start_sharing(shared);
}

/* Lets a worker use the shared files. */
void
scd2_attach_slices(SharedSlices *shared)
{
	SharedFileSetAttach(&shared->files, dsm_find_mapping(shared->segment));
}

/* Resets the shared state for another run of the join.  No worker may be running. */
void
scd2_reset_shared_slices(SharedSlices *shared)
{
	SharedFileSetDeleteAll(&shared->files);
	start_sharing(shared);
}

/* Makes an empty set of slices, in a new memory context.  "shared" may be NULL. */
Slices *
scd2_slices_begin(SharedSlices *shared)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "scd2 slices",
												  ALLOCSET_DEFAULT_SIZES);
	Slices *slices = MemoryContextAllocZero(context, sizeof(Slices));

	slices->context = context;
	slices->shared = shared;
	slices->is_shared_split = shared != NULL;
	slices->row_capacity = BLCKSZ;
	slices->row = MemoryContextAlloc(context, slices->row_capacity);
	return slices;
}

/*
 * Starts to split the join's inputs, or later the current slice, whose versions take
 * about so many bytes.  False if other processes have read all of the inputs already.
 */
bool
scd2_begin_split(Slices *slices, double bytes)
{
	if (!slices->is_shared_split)
		slices->bits = Min(bits_for(bytes, MIN_SLICES), HASH_BITS - slices->current.bits);
	else if (BarrierAttach(&slices->shared->barrier) == 0)
		slices->bits = slices->shared->bits;
	else
	{
		(void) BarrierDetach(&slices->shared->barrier);
		slices->is_shared_split = false;
		return false;
	}
	for (Side side = 0; side < SIDES; side++)
		slices->outputs[side] =
			MemoryContextAllocZero(slices->context, sizeof(BufFile *) << slices->bits);
	return true;
}

static char *
shared_name(Side side, uint32 slice, int process)
{
	return psprintf("%d.%u.%d", (int) side, slice, process);
}

/* Adds a row to its slice of the split. */
void
scd2_slices_put(Slices *slices, Side side, const JoinRow *row)
{
	uint32 number = row->hash << slices->current.bits >> (HASH_BITS - slices->bits);
	BufFile **file = &slices->outputs[side][number];

	if (*file == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(slices->context);

		*file = slices->is_shared_split
					? BufFileCreateFileSet(&slices->shared->files.fs,
										   shared_name(side, number,
													   ParallelWorkerNumber + 1))
					: BufFileCreateTemp(false);
		MemoryContextSwitchTo(caller);
	}
	BufFileWrite(*file, unconstify(JoinRow *, row), row->size);
}

static void
end_shared_split(Slices *slices)
{
	for (Side side = 0; side < SIDES; side++)
	{
		for (int i = 0; i < 1 << slices->bits; i++)
		{
			if (slices->outputs[side][i] != NULL)
				BufFileClose(slices->outputs[side][i]);
		}
	}
	(void) BarrierArriveAndWait(&slices->shared->barrier, PG_WAIT_EXTENSION);
	(void) BarrierDetach(&slices->shared->barrier);
}

static void
add_own_slice(Slices *slices, int number)
{
	Slice *slice = palloc0(sizeof(Slice));

	slice->bits = slices->current.bits + slices->bits;
	for (Side side = 0; side < SIDES; side++)
	{
		BufFile *file = slices->outputs[side][number];

		if (file == NULL)
			continue;
		if (BufFileSeek(file, 0, 0, SEEK_SET) != 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not rewind a temporary file of an as-of join"));
		slice->files[side] = list_make1(file);
	}
	slices->waiting = lappend(slices->waiting, slice);
}

/* Ends a split, once all rows of both sides have been put. */
void
scd2_end_split(Slices *slices)
{
	MemoryContext caller = MemoryContextSwitchTo(slices->context);

	if (slices->is_shared_split)
		end_shared_split(slices);
	for (int i = 0; !slices->is_shared_split && i < 1 << slices->bits; i++)
		add_own_slice(slices, i);
	slices->is_shared_split = false;
	for (Side side = 0; side < SIDES; side++)
		pfree(slices->outputs[side]);
	MemoryContextSwitchTo(caller);
}

static void
close_slice(Slice *slice)
{
	for (Side side = 0; side < SIDES; side++)
	{
		ListCell *cell;

		foreach(cell, slice->files[side])
			BufFileClose(lfirst(cell));
		slice->files[side] = NIL;
	}
}

static bool
take_shared_slice(Slices *slices)
{
	SharedSlices *shared = slices->shared;
	uint32 number = pg_atomic_fetch_add_u32(&shared->taken, 1);

	if (number >= 1U << shared->bits)
		return false;
	slices->current.bits = shared->bits;
	for (Side side = 0; side < SIDES; side++)
	{
		for (int process = 0; process < shared->processes; process++)
		{
			BufFile *file =
				BufFileOpenFileSet(&shared->files.fs, shared_name(side, number, process),
								   O_RDONLY, true);

			if (file != NULL)
				slices->current.files[side] = lappend(slices->current.files[side], file);
		}
	}
	return true;
}

/* Drops what is left of the current slice, and takes another.  False if there is none. */
bool
scd2_next_slice(Slices *slices)
{
	MemoryContext caller = MemoryContextSwitchTo(slices->context);
	bool has_next = slices->waiting != NIL;

	close_slice(&slices->current);
	if (has_next)
	{
		slices->current = *(Slice *) llast(slices->waiting);
		slices->waiting = list_delete_last(slices->waiting);
	}
	else if (slices->shared != NULL)
		has_next = take_shared_slice(slices);
	MemoryContextSwitchTo(caller);
	return has_next;
}

/* False at the end of the file. */
static bool
read_row(Slices *slices, BufFile *file)
{
	size_t size = BufFileRead(file, slices->row, sizeof(JoinRow));

	if (size == 0)
		return false;
	if (size == sizeof(JoinRow))
	{
		if (slices->row->size > slices->row_capacity)
		{
			slices->row_capacity = slices->row->size;
			slices->row = repalloc_huge(slices->row, slices->row_capacity);
		}
		size += BufFileRead(file, slices->row + 1, slices->row->size - size);
	}
	if (size != slices->row->size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg(
					"could not read a whole row from a temporary file of an as-of join"));
	return true;
}

/* The current slice's next row of a side, which is good until the next call; or NULL. */
const JoinRow *
scd2_slices_get(Slices *slices, Side side)
{
	List **files = &slices->current.files[side];

	CHECK_FOR_INTERRUPTS();
	while (*files != NIL && !read_row(slices, llast(*files)))
	{
		BufFileClose(llast(*files));
		*files = list_delete_last(*files);
	}
	return *files != NIL ? slices->row : NULL;
}

/* Closes this process's files, and frees its memory.  No split may be under way. */
void
scd2_slices_end(Slices *slices)
{
	ListCell *cell;

	close_slice(&slices->current);
	foreach(cell, slices->waiting)
		close_slice(lfirst(cell));
	MemoryContextDelete(slices->context);
}
