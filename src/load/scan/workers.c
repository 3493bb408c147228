/*
 * workers.c
 *	  Shares a load's two scans among parallel workers: that of the open versions, and
 *	  that of the source.
 *
 * Each is a query with a gate (common/gates.c).  On the versions the gate takes
 * fingerprints, and on the source it is a sieve.
 *
 * Fingerprints travel in temporary files, and each sieve has its own copy of the
 * versions'.  In shared memory they would need more of it than a container has by
 * default.  Only the marks of the matched versions are there, so that each version is
 * matched once.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/parallel.h"
#include "catalog/pg_class.h"
#include "optimizer/cost.h"
#include "storage/sharedfileset.h"
#include "utils/lsyscache.h"

#include "load/scan/scan.h"

#define JOIN_FILE "versions"
#define TUPLES_PER_BLOCK (BLCKSZ / sizeof(HashedTuple))

/*
 * After so many rows a worker adds to the shared count, and the leader lets a row
 * through. It reads its workers' rows only between two of its own.
 */
#define ROWS_PER_REPORT 1024

typedef struct Shared
{
	SharedFileSet files;
	bool has_join; /* in JOIN_FILE */
	bool has_spilled;

	/* Rows that the workers have skipped, and that the leader has not yet counted. */
	pg_atomic_uint64 skipped;
	pg_atomic_uint32 marks[FLEXIBLE_ARRAY_MEMBER];
} Shared;

/* One process's part in a scan. */
typedef struct Participant
{
	Shared *shared; /* NULL if the query has no workers */
	dsm_segment *segment;
	int64 rows;

	/* On the source. */
	Sieve *sieve;
	int64 skipped_by_workers;

	/* On the versions. */
	const Hasher *hasher;
	Row row;
	HashedSink sink;

	/* A worker's fingerprints, on their way to its file. */
	BufFile *file;
	HashedTuple block[TUPLES_PER_BLOCK];
	size_t count;
} Participant;

/*
 * Plans a query of this load for workers.  NULL if it gets none.  They know the history
 * only as it is stored, which a dry run may not, and cannot find the companions of a part
 * of one.
 */
GatedQuery *
scd2_plan_for_workers(const LoadTarget *target, const LoadSpec *spec, const char *sql)
{
	if (max_parallel_workers_per_gather == 0 || scd2_short_cuts == SHORT_CUTS_OFF ||
		(spec->dry_run && target->source->alters_history) ||
		target->history->given != NULL ||
		get_rel_persistence(target->history->relid) == RELPERSISTENCE_TEMP)
		return NULL;
	return scd2_plan_gated(sql);
}

/* False if the server has no more segments.  "versions" may be NULL. */
static bool
begin_sharing(Participant *leader, const TidSet *versions)
{
	leader->segment =
		dsm_create(offsetof(Shared, marks) +
					   (versions != NULL ? scd2_tid_marks_size(versions) : 0),
				   DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (leader->segment == NULL)
		return false;
	leader->shared = dsm_segment_address(leader->segment);
	leader->shared->has_join = leader->shared->has_spilled = false;
	pg_atomic_init_u64(&leader->shared->skipped, 0);
	SharedFileSetInit(&leader->shared->files, leader->segment);
	return true;
}

static char *
worker_file(int worker)
{
	return psprintf("worker%d", worker);
}

static void
write_block(Participant *worker)
{
	BufFileWrite(worker->file, worker->block, sizeof(HashedTuple) * worker->count);
	worker->count = 0;
}

static void
send_tuple(void *arg, const HashedTuple *tuple)
{
	Participant *worker = arg;

	worker->block[worker->count++] = *tuple;
	if (worker->count == TUPLES_PER_BLOCK)
		write_block(worker);
}

/* Puts what the workers have sent into a sink, and ends the sharing. */
static void
end_sharing(Participant *leader, const GatedQuery *query, HashedSink sink)
{
	for (int worker = 0; worker < scd2_gated_workers(query); worker++)
	{
		BufFile *file = BufFileOpenFileSet(&leader->shared->files.fs, worker_file(worker),
										   O_RDONLY, true);
		size_t size;

		if (file == NULL)
			continue;
		while ((size = BufFileRead(file, leader->block, sizeof(leader->block))) > 0)
		{
			for (size_t i = 0; i < size / sizeof(HashedTuple); i++)
				sink.put(sink.arg, &leader->block[i]);
		}
		BufFileClose(file);
	}
	dsm_detach(leader->segment);
}

/* Takes a row of scd2_hashed_columns. */
static void
hash_version(TupleTableSlot *slot, void *arg)
{
	Participant *participant = arg;
	ColumnSet columns = participant->hasher->columns;
	const Datum *rest = slot->tts_values + columns.count;
	Row *row = &participant->row;

	for (int i = 0; i < columns.count; i++)
	{
		row->values[columns.members[i]] = slot->tts_values[i];
		row->nulls[columns.members[i]] = slot->tts_isnull[i];
	}
	row->at = slot->tts_isnull[columns.count] ? DT_NOBEGIN : DatumGetTimestampTz(rest[0]);
	participant->sink.put(participant->sink.arg,
						  &(HashedTuple){scd2_fingerprint(participant->hasher, row),
										 DatumGetObjectId(rest[1]),
										 *(ItemPointer) DatumGetPointer(rest[2])});
}

static bool
keep_version(TupleTableSlot *slot, void *participant)
{
	hash_version(slot, participant);
	return true;
}

/*
 * Runs a query for scd2_hashed_columns as the current role, in workers if it gets any,
 * and puts its rows' fingerprints into a sink.
 */
void
scd2_hash_versions(const LoadTarget *target, const LoadSpec *spec, const Hasher *hasher,
				   const char *sql, HashedSink sink)
{
	GatedQuery *query = scd2_plan_for_workers(target, spec, sql);
	Participant *leader = palloc0(sizeof(Participant));

	leader->hasher = hasher;
	leader->sink = sink;
	scd2_row_init(hasher->format, &leader->row);
	if (query == NULL || !begin_sharing(leader, NULL))
	{
		scd2_for_each_row(sql, NULL, hash_version, leader);
		return;
	}
	scd2_run_gated(query,
				   scd2_write_task(target, spec, hasher, false,
								   dsm_segment_handle(leader->segment)),
				   (Gate){keep_version, .arg = leader}, hash_version, leader);
	end_sharing(leader, query, sink);
}

static void
collect_skipped(Participant *leader)
{
	int64 skipped = (int64) pg_atomic_exchange_u64(&leader->shared->skipped, 0);

	leader->sieve->skipped += skipped;
	leader->skipped_by_workers += skipped;
}

static bool
sift_in_leader(TupleTableSlot *slot, void *arg)
{
	Participant *leader = arg;

	if (++leader->rows % ROWS_PER_REPORT != 0)
		return scd2_sieve_keeps(leader->sieve, slot);
	collect_skipped(leader);
	return false;
}

static void
share_fingerprints(Shared *shared, Repeats *repeats)
{
	BufFile *file = BufFileCreateFileSet(&shared->files.fs, JOIN_FILE);

	scd2_join_export(repeats->join, file);
	BufFileClose(file);
	scd2_share_tid_marks(repeats->versions, shared->marks);
}

/*
 * Runs the source's query with a sieve in each process, and passes the other rows to a
 * callback as scd2_for_each_row does.  The leader's sieve ends up with the counts and the
 * pending rows of all.  False if nothing has been read, for want of shared memory.
 */
bool
scd2_sift_in_workers(GatedQuery *query, const LoadSpec *spec, Sieve *sieve,
					 RowCallback callback, void *arg)
{
	Participant *leader = palloc0(sizeof(Participant));
	Repeats *repeats = sieve->repeats;
	bool has_join = repeats->join != NULL && !repeats->has_spilled;

	if (!begin_sharing(leader, has_join ? repeats->versions : NULL))
		return false;
	leader->sieve = sieve;
	leader->shared->has_join = has_join;
	leader->shared->has_spilled = repeats->has_spilled;
	if (has_join)
		share_fingerprints(leader->shared, repeats);

	scd2_run_gated(query,
				   scd2_write_task(sieve->target, spec, &repeats->hasher, true,
								   dsm_segment_handle(leader->segment)),
				   (Gate){sift_in_leader, .arg = leader}, callback, arg);
	collect_skipped(leader);
	elog(DEBUG1, "workers have skipped %lld unchanged rows",
		 (long long) leader->skipped_by_workers);
	if (has_join)
		scd2_unshare_tid_marks(repeats->versions);
	end_sharing(leader, query, sieve->pending);
	return true;
}

static void
report_skipped(Participant *worker)
{
	(void) pg_atomic_fetch_add_u64(&worker->shared->skipped, worker->sieve->skipped);
	worker->sieve->skipped = 0;
}

static bool
sift_in_worker(TupleTableSlot *slot, void *arg)
{
	Participant *worker = arg;

	if (++worker->rows % ROWS_PER_REPORT == 0)
		report_skipped(worker);
	return scd2_sieve_keeps(worker->sieve, slot);
}

static void
finish_worker(void *arg)
{
	Participant *worker = arg;

	if (worker->sieve != NULL)
		report_skipped(worker);
	write_block(worker);
	BufFileClose(worker->file);
	dsm_detach(worker->segment);
}

static void
attach_fingerprints(Shared *shared, Repeats *repeats)
{
	BufFile *file = BufFileOpenFileSet(&shared->files.fs, JOIN_FILE, O_RDONLY, false);

	repeats->join = scd2_join_import(file);
	BufFileClose(file);
	repeats->versions = scd2_attach_tid_marks(shared->marks);
}

static Gate
make_worker_gate(List *nodes)
{
	Task *task = scd2_read_task(nodes);
	Participant *worker = palloc0(sizeof(Participant));

	if ((worker->segment = dsm_attach(task->segment)) == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not map dynamic shared memory segment"));
	worker->shared = dsm_segment_address(worker->segment);
	SharedFileSetAttach(&worker->shared->files, worker->segment);
	worker->file = BufFileCreateFileSet(&worker->shared->files.fs,
										worker_file(ParallelWorkerNumber));
	worker->sink = (HashedSink){send_tuple, worker};
	if (task->target->source == NULL)
	{
		worker->hasher = &task->repeats.hasher;
		scd2_row_init(&task->target->format, &worker->row);
		return (Gate){keep_version, finish_worker, worker};
	}

	task->repeats.has_spilled = worker->shared->has_spilled;
	if (worker->shared->has_join)
		attach_fingerprints(worker->shared, &task->repeats);
	worker->sieve =
		scd2_sieve_begin(task->target, &task->spec, &task->repeats, worker->sink);
	return (Gate){sift_in_worker, finish_worker, worker};
}

/* Lets this process be a load's worker.  _PG_init calls this once. */
void
scd2_install_workers(void)
{
	scd2_install_gates(make_worker_gate);
}
