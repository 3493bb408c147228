/*
 * message.c
 *	  The request that goes to the shards, and their responses.
 *
 * Each is a JSON object of strings and lists of strings.  It lasts for one statement, so
 * it is no stored format.  Anyone can make a request up, and so shard.c trusts none.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "cluster/cluster.h"

typedef enum MemberType
{
	MEMBER_BOOL,
	MEMBER_INT32,
	MEMBER_INT64,
	MEMBER_TEXT,
	MEMBER_LIST
} MemberType;

typedef struct Member
{
	const char *name;
	MemberType type;
	size_t offset;
} Member;

#define MEMBER(owner, field, type)                                                       \
	{                                                                                    \
		CppAsString(field), type, offsetof(owner, field)                                 \
	}

StaticAssertDecl(sizeof(LatePolicy) == sizeof(int32), "on_late is sent as an int32");

static const Member load_options[] = {MEMBER(Load, run.kind, MEMBER_TEXT),
									  MEMBER(Load, run.start, MEMBER_INT64),
									  MEMBER(Load, run.at, MEMBER_INT64),
									  MEMBER(Load, run.state.run_id, MEMBER_INT64),
									  MEMBER(Load, run.state.watermark, MEMBER_TEXT),
									  MEMBER(Load, run.state.watermark_type, MEMBER_INT32),
									  MEMBER(Load, dry_run, MEMBER_BOOL),
									  MEMBER(Load, complete, MEMBER_BOOL),
									  MEMBER(Load, correcting, MEMBER_BOOL),
									  MEMBER(Load, discards, MEMBER_BOOL),
									  MEMBER(Load, on_late, MEMBER_INT32),
									  MEMBER(Load, scope, MEMBER_LIST),
									  MEMBER(Load, window_start, MEMBER_INT64),
									  MEMBER(Load, window_end, MEMBER_INT64),
									  MEMBER(Load, forgets_marks, MEMBER_BOOL),
									  MEMBER(Load, reject_invalid, MEMBER_BOOL),
									  MEMBER(Load, horizon, MEMBER_INT64),
									  {NULL}};

static const Member request_members[] = {MEMBER(Request, history, MEMBER_TEXT),
										 MEMBER(Request, source, MEMBER_TEXT),
										 MEMBER(Request, settings, MEMBER_TEXT),
										 MEMBER(Request, key, MEMBER_TEXT),
										 MEMBER(Request, last_id, MEMBER_INT64),
										 MEMBER(Request, shards, MEMBER_INT64),
										 MEMBER(Request, widened, MEMBER_LIST),
										 MEMBER(Request, scope_rows, MEMBER_LIST),
										 {NULL}};

static const Member load_results[] =
	{MEMBER(Load, run.source_rows, MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_INSERTED], MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_CHANGED], MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_DELETED], MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_REVIVED], MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_RESTATED], MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_UNCHANGED], MEMBER_INT64),
	 MEMBER(Load, run.counts[OUTCOME_REJECTED], MEMBER_INT64),
	 MEMBER(Load, run.state.watermark, MEMBER_TEXT),
	 MEMBER(Load, run.state.watermark_type, MEMBER_INT32),
	 MEMBER(Load, live_entities, MEMBER_INT64),
	 MEMBER(Load, absent_entities, MEMBER_INT64),
	 MEMBER(Load, reopened, MEMBER_INT64),
	 MEMBER(Load, removed, MEMBER_INT64),
	 MEMBER(Load, last_id, MEMBER_INT64),
	 {NULL}};

/* NULL for a list, or a text that is unset. */
static const char *
member_text(MemberType type, const void *field)
{
	switch (type)
	{
		case MEMBER_BOOL:
			return *(const bool *) field ? "1" : "0";
		case MEMBER_INT32:
			return psprintf("%d", *(const int32 *) field);
		case MEMBER_INT64:
			return psprintf(INT64_FORMAT, *(const int64 *) field);
		case MEMBER_TEXT:
			return *(char *const *) field;
		case MEMBER_LIST:
			break;
	}
	return NULL;
}

static void
write_members(JsonbParseState **state, const Member *members, const void *owner)
{
	for (const Member *member = members; member->name != NULL; member++)
	{
		const void *field = (const char *) owner + member->offset;
		const char *text = member_text(member->type, field);

		if (text != NULL)
			scd2_push_text(state, member->name, text);
		else if (member->type == MEMBER_LIST)
			scd2_push_list(state, member->name, *(List *const *) field);
	}
}

static void
require_well_formed(bool well_formed)
{
	if (!well_formed)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("malformed message between coordinator and shard"),
				errhint("Install the same release of scd2 on every node."));
}

static JsonbValue *
find_member(Jsonb *message, const char *name)
{
	require_well_formed(JB_ROOT_IS_OBJECT(message));
	return getKeyJsonValueFromContainer(&message->root, name, (int) strlen(name), NULL);
}

static void
read_members(Jsonb *message, const Member *members, void *owner)
{
	for (const Member *member = members; member->name != NULL; member++)
	{
		void *field = (char *) owner + member->offset;
		JsonbValue *value = find_member(message, member->name);
		char *text = NULL;

		require_well_formed(value == NULL ? member->type == MEMBER_TEXT
							: member->type == MEMBER_LIST
								? scd2_json_list(value, field)
								: (text = scd2_json_text(value)) != NULL);
		if (member->type == MEMBER_BOOL)
			*(bool *) field = pg_strtoint32(text) != 0;
		else if (member->type == MEMBER_INT32)
			*(int32 *) field = pg_strtoint32(text);
		else if (member->type == MEMBER_INT64)
			*(int64 *) field = pg_strtoint64(text);
		else if (member->type == MEMBER_TEXT)
			*(char **) field = text;
	}
}

/* For each shard, "anchors" has the name of the table whose trigger fires, and "parts" a
 * list. */
Jsonb *
scd2_write_request(const Load *load, const Request *request, List *anchors, List *parts)
{
	JsonbParseState *state = NULL;
	ListCell *anchor;
	ListCell *part;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	write_members(&state, load_options, load);
	write_members(&state, request_members, request);
	forboth(anchor, anchors, part, parts)
		scd2_push_list(&state, lfirst(anchor), lfirst(part));
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

void
scd2_read_request(Jsonb *message, Load *load, Request *request)
{
	read_members(message, load_options, load);
	read_members(message, request_members, request);
	require_well_formed(load->run.kind != NULL && request->history != NULL &&
						request->settings != NULL && load->on_late >= LATE_ERROR &&
						load->on_late <= LATE_RESTATE && request->shards > 0);
}

/* The names that go with one shard of the anchor, by ShardPart. */
List *
scd2_requested_parts(Jsonb *message, const char *anchor)
{
	JsonbValue *value = find_member(message, anchor);
	List *parts = NIL;

	require_well_formed(value != NULL && scd2_json_list(value, &parts) &&
						list_length(parts) == SHARD_PARTS);
	return parts;
}

Jsonb *
scd2_write_response(const Load *load)
{
	JsonbParseState *state = NULL;

	(void) pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	write_members(&state, load_results, load);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

void
scd2_read_response(Jsonb *message, Load *load)
{
	read_members(message, load_results, load);
}
