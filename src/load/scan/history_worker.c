/*
 * history_worker.c
 *	  Has a parallel worker fingerprint the open versions, while the leader reads the
 *	  source.
 *
 * The two scans are most of a complete load, and neither needs the other until both have
 * ended.  A Gather could only share out one at a time, and would copy each row.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "utils/builtins.h"

#include "load/scan/scan.h"

#define KEY_TASK 1
#define KEY_QUERY 2
#define KEY_QUEUE 3
#define KEY_NAMES 4

#define VERSIONS_PER_MESSAGE 256
#define QUEUE_BYTES ((Size) 1024 * 1024)

/*
 * A worker loads the library anew, and may get a later release than its leader has.
 * Raise this when Task, a Row's fields or the fingerprint change.
 */
#define TASK_FORMAT 3

/* What the worker needs to hash as the leader does. */
typedef struct Task
{
	int format; /* stays the first field */
	Oid history;
	uint64 seed;
	bool with_time;
	int ncolumns;
	int columns[FLEXIBLE_ARRAY_MEMBER];
} Task;

struct HistoryWorker
{
	ParallelContext *parallel;
	shm_mq_handle *queue;
	VersionCallback callback;
	void *arg;
};

/* The worker's own state. */
typedef struct Sender
{
	RowFormat format;
	Hasher hasher;
	Row row;
	shm_mq_handle *queue;
	HashedVersion message[VERSIONS_PER_MESSAGE];
	int count;
} Sender;

static void *
share(ParallelContext *parallel, uint64 key, Size size)
{
	void *chunk = shm_toc_allocate(parallel->toc, size);

	shm_toc_insert(parallel->toc, key, chunk);
	return chunk;
}

static shm_mq *
share_task(ParallelContext *parallel, const Hasher *hasher, const char *query)
{
	Size task_size = offsetof(Task, columns) + sizeof(int) * hasher->columns.count;
	Size query_size = strlen(query) + 1;
	const History *history = hasher->format->history;
	Size names_size = sizeof(NameData) * (history->ncolumns + 1);
	NameData *names;
	shm_mq *queue;
	Task *task;

	shm_toc_estimate_chunk(&parallel->estimator, task_size);
	shm_toc_estimate_chunk(&parallel->estimator, query_size);
	shm_toc_estimate_chunk(&parallel->estimator, QUEUE_BYTES);
	shm_toc_estimate_chunk(&parallel->estimator, names_size);
	shm_toc_estimate_keys(&parallel->estimator, 4);
	InitializeParallelDSM(parallel);

	task = share(parallel, KEY_TASK, task_size);
	*task = (Task){TASK_FORMAT, history->relid, hasher->seed, hasher->with_time,
				   hasher->columns.count};
	memcpy(task->columns, hasher->columns.members, sizeof(int) * task->ncolumns);
	memcpy(share(parallel, KEY_QUERY, query_size), query, query_size);
	names = memset(share(parallel, KEY_NAMES, names_size), 0, names_size);
	for (int c = 0; c < history->ncolumns; c++)
		namestrcpy(&names[c], history->columns[c].name);
	queue = shm_mq_create(share(parallel, KEY_QUEUE, QUEUE_BYTES), QUEUE_BYTES);
	shm_mq_set_receiver(queue, MyProc);
	return queue;
}

/*
 * Starts a worker on a query that gives Rows of the history as it is stored.  NULL
 * if no worker is free.  Otherwise we are in parallel mode, and cannot write, until
 * scd2_history_worker_end.
 */
HistoryWorker *
scd2_history_worker_begin(const Hasher *hasher, const char *query,
						  VersionCallback callback, void *arg)
{
	ParallelContext *parallel;
	HistoryWorker *worker;
	shm_mq *queue;

	EnterParallelMode();
	parallel = CreateParallelContext("$libdir/scd2", "scd2_history_worker_main", 1);
	queue = share_task(parallel, hasher, query);
	LaunchParallelWorkers(parallel);
	if (parallel->nworkers_launched == 0)
	{
		DestroyParallelContext(parallel);
		ExitParallelMode();
		return NULL;
	}

	worker = palloc(sizeof(HistoryWorker));
	*worker = (HistoryWorker){parallel,
							  shm_mq_attach(queue, parallel->seg,
											parallel->worker[0].bgwhandle),
							  callback, arg};
	return worker;
}

static void
receive(HistoryWorker *worker, bool nowait)
{
	Size size;
	void *message;

	while (shm_mq_receive(worker->queue, &size, &message, nowait) == SHM_MQ_SUCCESS)
	{
		for (Size i = 0; i < size / sizeof(HashedVersion); i++)
			worker->callback((HashedVersion *) message + i, worker->arg);
	}
}

/* Passes what has come so far to the callback, so that the worker need not wait. */
void
scd2_history_worker_poll(HistoryWorker *worker)
{
	receive(worker, true);
}

/* Passes the rest to the callback, or raises the worker's error. */
void
scd2_history_worker_end(HistoryWorker *worker)
{
	receive(worker, false);
	WaitForParallelWorkersToFinish(worker->parallel);
	shm_mq_detach(worker->queue);
	DestroyParallelContext(worker->parallel);
	ExitParallelMode();
}

static void
send_message(Sender *sender)
{
	if (shm_mq_send(sender->queue, sizeof(HashedVersion) * sender->count, sender->message,
					false, true) != SHM_MQ_SUCCESS)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not send fingerprints to the leader"));
	sender->count = 0;
}

static void
send_version(TupleTableSlot *slot, void *arg)
{
	Sender *sender = arg;
	HashedVersion *version = &sender->message[sender->count++];

	scd2_row_from_slot(&sender->format, &sender->row, slot);
	version->fingerprint = scd2_fingerprint(&sender->hasher, &sender->row);
	version->table = sender->row.table;
	version->tid = sender->row.tid;
	if (sender->count == VERSIONS_PER_MESSAGE)
		send_message(sender);
}

/*
 * Describes the history with the leader's columns, in its order.  An empty name ends
 * them.
 */
static History *
describe_as_leader(Oid relid, const NameData *names)
{
	History *history = scd2_describe_table(relid);
	List *all_names = scd2_column_names(history);
	const Column *all = history->columns;
	int count = 0;

	history->columns = palloc(sizeof(Column) * history->ncolumns);
	for (; *NameStr(names[count]) != '\0'; count++)
		history->columns[count] =
			all[scd2_require_column(NameStr(names[count]), all_names, "the load",
									history->name)];
	history->ncolumns = count;
	(void) scd2_read_settings(relid, &history->settings);
	for (int c = 0; c < count; c++)
		history->columns[c].use =
			scd2_use_under(&history->settings, history->columns[c].name);
	scd2_resolve_paths(history);
	return history;
}

static void
refuse_other_release(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("scd2's library was replaced after this connection loaded it"),
			errhint("Reconnect, and repeat the load."));
}

/* The entry point that a leader with the library of release 1.0 asks for. */
void
scd2_survey_main(dsm_segment *segment, shm_toc *toc)
{
	refuse_other_release();
}

/* The worker's entry point.  It has its leader's snapshot, and shares its locks. */
void
scd2_history_worker_main(dsm_segment *segment, shm_toc *toc)
{
	Task *task = shm_toc_lookup(toc, KEY_TASK, false);
	shm_mq *queue = shm_toc_lookup(toc, KEY_QUEUE, false);
	Sender *sender = palloc0(sizeof(Sender));

	if (task->format != TASK_FORMAT)
		refuse_other_release();

	shm_mq_set_sender(queue, MyProc);
	sender->queue = shm_mq_attach(queue, segment, NULL);

	scd2_row_format_init(&sender->format,
						 describe_as_leader(task->history,
											shm_toc_lookup(toc, KEY_NAMES, false)));
	scd2_row_init(&sender->format, &sender->row);
	scd2_hasher_init(&sender->hasher, &sender->format,
					 (ColumnSet){task->ncolumns, task->columns}, task->with_time);
	scd2_hasher_ignore_paths(&sender->hasher);
	sender->hasher.seed = task->seed;

	scd2_for_each_row(shm_toc_lookup(toc, KEY_QUERY, false), NULL, send_version, sender);
	send_message(sender);
	shm_mq_detach(sender->queue);
}
