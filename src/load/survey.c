/*
 * survey.c
 *	  Has a parallel worker fingerprint the open versions, while we read the source.
 *
 * The two scans are most of a complete load, and neither needs the other until both
 * have ended.  A Gather could only share out one at a time, and would copy each row.
 * From scd2_survey_begin to scd2_survey_end we are in parallel mode, and cannot write.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "storage/proc.h"
#include "storage/shm_mq.h"

#include "load/load.h"

#define KEY_TASK 1
#define KEY_QUERY 2
#define KEY_QUEUE 3

#define VERSIONS_PER_MESSAGE 256
#define QUEUE_BYTES ((Size) 1024 * 1024)

/* What the worker needs to hash as we do. */
typedef struct Task
{
	Oid history;
	uint64 seed;
	bool with_time;
	int ncolumns;
	int columns[FLEXIBLE_ARRAY_MEMBER];
} Task;

struct Survey
{
	ParallelContext *parallel;
	shm_mq_handle *queue;
	SurveyCallback callback;
	void *arg;
};

typedef struct Worker
{
	RowFormat format;
	Hasher hasher;
	Row row;
	shm_mq_handle *queue;
	SurveyedVersion message[VERSIONS_PER_MESSAGE];
	int count;
} Worker;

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
	shm_mq *queue;
	Task *task;

	shm_toc_estimate_chunk(&parallel->estimator, task_size);
	shm_toc_estimate_chunk(&parallel->estimator, query_size);
	shm_toc_estimate_chunk(&parallel->estimator, QUEUE_BYTES);
	shm_toc_estimate_keys(&parallel->estimator, 3);
	InitializeParallelDSM(parallel);

	task = share(parallel, KEY_TASK, task_size);
	*task = (Task){hasher->format->history->relid, hasher->seed, hasher->with_time,
				   hasher->columns.count};
	memcpy(task->columns, hasher->columns.members, sizeof(int) * task->ncolumns);
	memcpy(share(parallel, KEY_QUERY, query_size), query, query_size);
	queue = shm_mq_create(share(parallel, KEY_QUEUE, QUEUE_BYTES), QUEUE_BYTES);
	shm_mq_set_receiver(queue, MyProc);
	return queue;
}

/* "query" gives Rows of the history as it is stored.  NULL if no worker is free. */
Survey *
scd2_survey_begin(const Hasher *hasher, const char *query, SurveyCallback callback,
				  void *arg)
{
	ParallelContext *parallel;
	Survey *survey;
	shm_mq *queue;

	EnterParallelMode();
	parallel = CreateParallelContext("$libdir/scd2", "scd2_survey_main", 1);
	queue = share_task(parallel, hasher, query);
	LaunchParallelWorkers(parallel);
	if (parallel->nworkers_launched == 0)
	{
		DestroyParallelContext(parallel);
		ExitParallelMode();
		return NULL;
	}

	survey = palloc(sizeof(Survey));
	*survey = (Survey){parallel,
					   shm_mq_attach(queue, parallel->seg, parallel->worker[0].bgwhandle),
					   callback, arg};
	return survey;
}

static void
receive(Survey *survey, bool nowait)
{
	Size size;
	void *message;

	while (shm_mq_receive(survey->queue, &size, &message, nowait) == SHM_MQ_SUCCESS)
	{
		for (Size i = 0; i < size / sizeof(SurveyedVersion); i++)
			survey->callback((SurveyedVersion *) message + i, survey->arg);
	}
}

/* Passes on what has come so far, so that the worker need not wait. */
void
scd2_survey_poll(Survey *survey)
{
	receive(survey, true);
}

/* Passes on the rest, or raises the worker's error. */
void
scd2_survey_end(Survey *survey)
{
	receive(survey, false);
	WaitForParallelWorkersToFinish(survey->parallel);
	shm_mq_detach(survey->queue);
	DestroyParallelContext(survey->parallel);
	ExitParallelMode();
}

static void
send_message(Worker *worker)
{
	if (shm_mq_send(worker->queue, sizeof(SurveyedVersion) * worker->count,
					worker->message, false, true) != SHM_MQ_SUCCESS)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not send fingerprints to the leader"));
	worker->count = 0;
}

static void
send_version(TupleTableSlot *slot, void *arg)
{
	Worker *worker = arg;
	SurveyedVersion *version = &worker->message[worker->count++];

	scd2_row_from_slot(&worker->format, &worker->row, slot);
	version->fingerprint = scd2_fingerprint(&worker->hasher, &worker->row);
	version->table = worker->row.table;
	version->tid = worker->row.tid;
	if (worker->count == VERSIONS_PER_MESSAGE)
		send_message(worker);
}

void
scd2_survey_main(dsm_segment *segment, shm_toc *toc)
{
	Task *task = shm_toc_lookup(toc, KEY_TASK, false);
	shm_mq *queue = shm_toc_lookup(toc, KEY_QUEUE, false);
	Worker *worker = palloc0(sizeof(Worker));

	shm_mq_set_sender(queue, MyProc);
	worker->queue = shm_mq_attach(queue, segment, NULL);

	scd2_row_format_init(&worker->format, scd2_describe_table(task->history));
	scd2_row_init(&worker->format, &worker->row);
	scd2_hasher_init(&worker->hasher, &worker->format,
					 (ColumnSet){task->ncolumns, task->columns}, task->with_time);
	worker->hasher.seed = task->seed;

	scd2_for_each_row(shm_toc_lookup(toc, KEY_QUERY, false), NULL, send_version, worker);
	send_message(worker);
	shm_mq_detach(worker->queue);
}
