/*
 * task.c
 *	  Tells a worker what it needs to parse and hash rows as its leader does.
 *
 * A task is a list of nodes, which travels with the query's plan.  It has what the leader
 * has worked out, and the worker reads only the columns' types from the catalogs.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "load/scan/scan.h"

/*
 * A worker loads the library anew, and may get a later release than its leader has.
 * Raise this when a task, workers.c's shared state or files, or the fingerprint change.
 */
#define TASK_FORMAT 4

/* Appends numbers as text, since a node has room for only 32 bits. */
static List *
put_number(List *nodes, int64 number)
{
	return lappend(nodes, makeString(psprintf(INT64_FORMAT, number)));
}

static List *
put_texts(List *nodes, List *texts)
{
	ListCell *cell;

	nodes = put_number(nodes, list_length(texts));
	foreach(cell, texts)
		nodes = lappend(nodes, makeString(lfirst(cell)));
	return nodes;
}

static List *
put_set(List *nodes, ColumnSet set)
{
	nodes = put_number(nodes, set.count);
	foreach_column(c, set)
		nodes = put_number(nodes, c);
	return nodes;
}

static char *
take_text(List **nodes)
{
	char *text = strVal(linitial(*nodes));

	*nodes = list_delete_first(*nodes);
	return text;
}

static int64
take_number(List **nodes)
{
	return strtoi64(take_text(nodes), NULL, 10);
}

static List *
take_texts(List **nodes)
{
	List *texts = NIL;

	for (int64 count = take_number(nodes); count > 0; count--)
		texts = lappend(texts, take_text(nodes));
	return texts;
}

static ColumnSet
take_set(List **nodes)
{
	ColumnSet set = {0};

	for (int64 count = take_number(nodes); count > 0; count--)
		scd2_add_member(&set, (int) take_number(nodes));
	return set;
}

static List *
put_history(List *nodes, const History *history)
{
	nodes = put_number(nodes, history->relid);
	nodes = lappend(nodes, makeString(scd2_json_to_text(
							   scd2_settings_to_json(&history->settings, true))));
	return put_texts(nodes, scd2_column_names(history));
}

/* It gets the leader's columns, in the leader's order. */
static History *
take_history(List **nodes)
{
	History *history = scd2_describe_table((Oid) take_number(nodes));
	List *all_names = scd2_column_names(history);
	const Column *all = history->columns;
	ListCell *cell;

	history->settings = scd2_settings_from_json(take_text(nodes), history->name);
	history->columns = palloc(sizeof(Column) * history->ncolumns);
	history->ncolumns = 0;
	foreach(cell, take_texts(nodes))
		history->columns[history->ncolumns++] =
			all[scd2_require_column(lfirst(cell), all_names, "the load", history->name)];
	scd2_resolve_settings(history);
	return history;
}

/* "map" may be NULL. */
static List *
put_source(List *nodes, const History *history, const SourceMap *map)
{
	nodes = put_number(nodes, map != NULL ? map->relid : InvalidOid);
	if (map == NULL)
		return nodes;
	for (int c = 0; c < history->ncolumns; c++)
		nodes = put_number(nodes, map->position[c]);
	return put_number(nodes, map->deleted);
}

static SourceMap *
take_source(List **nodes, const History *history)
{
	Oid source = (Oid) take_number(nodes);
	SourceMap *map;

	if (!OidIsValid(source))
		return NULL;
	map = scd2_empty_source_map(history, source);
	for (int c = 0; c < history->ncolumns; c++)
		map->position[c] = (int) take_number(nodes);
	map->deleted = (int) take_number(nodes);
	return map;
}

/* The parts of a merge's spec that the parser, the watermark and the sieve read. */
static List *
put_spec(List *nodes, const LoadSpec *spec)
{
	int64 numbers[] = {spec->kind,			 spec->start,	spec->at,
					   spec->latest_allowed, spec->absence, spec->on_late,
					   spec->watermark.type};

	for (size_t i = 0; i < lengthof(numbers); i++)
		nodes = put_number(nodes, numbers[i]);
	nodes =
		put_texts(nodes, spec->watermark.value != NULL ? list_make1(spec->watermark.value)
													   : NIL);
	return put_texts(nodes, spec->scope);
}

static LoadSpec
take_spec(List **nodes)
{
	LoadSpec spec = {.window_start = DT_NOEND, .window_end = DT_NOEND};
	List *watermark;

	spec.kind = (LoadKind) take_number(nodes);
	spec.start = take_number(nodes);
	spec.at = take_number(nodes);
	spec.latest_allowed = take_number(nodes);
	spec.absence = (AbsenceRule) take_number(nodes);
	spec.on_late = (LatePolicy) take_number(nodes);
	spec.watermark.type = (Oid) take_number(nodes);
	watermark = take_texts(nodes);
	spec.watermark.value = watermark != NIL ? linitial(watermark) : NULL;
	spec.scope = take_texts(nodes);
	return spec;
}

/* Makes the task of a worker on the source, or without that on the versions. */
List *
scd2_write_task(const LoadTarget *target, const LoadSpec *spec, const Hasher *hasher,
				bool with_source, dsm_handle segment)
{
	List *nodes = put_number(put_number(NIL, TASK_FORMAT), segment);

	nodes = put_history(nodes, target->history);
	nodes = put_source(nodes, target->history, with_source ? target->source : NULL);
	nodes = put_set(nodes, target->format.required);
	nodes = put_spec(nodes, spec);
	nodes = put_set(nodes, hasher->columns);
	return put_number(put_number(nodes, hasher->with_time), (int64) hasher->seed);
}

static void
refuse_other_release(void)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("scd2's library was replaced after this connection loaded it"),
			errhint("Reconnect, and repeat the load."));
}

/* Reads it in the worker, which has its leader's snapshot and shares its locks. */
Task *
scd2_read_task(List *nodes)
{
	Task *task = palloc0(sizeof(Task));
	Hasher *hasher = &task->repeats.hasher;
	History *history;
	SourceMap *source;
	ColumnSet columns;

	nodes = list_copy(nodes);
	if (take_number(&nodes) != TASK_FORMAT)
		refuse_other_release();
	task->segment = (dsm_handle) take_number(&nodes);
	history = take_history(&nodes);
	source = take_source(&nodes, history);
	task->target = scd2_describe_rows(history, source, take_set(&nodes));
	task->spec = take_spec(&nodes);

	columns = take_set(&nodes);
	scd2_hasher_init(hasher, &task->target->format, columns, take_number(&nodes) != 0);
	scd2_hasher_ignore_paths(hasher);
	hasher->seed = (uint64) take_number(&nodes);
	return task;
}

/* The worker's entry point that a leader with the library of release 1.0 asks for. */
void
scd2_survey_main(dsm_segment *segment, shm_toc *toc)
{
	refuse_other_release();
}
