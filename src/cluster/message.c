/*
 * message.c
 *	  The request that goes to the shards, and their responses.
 *
 * Each is a JSON object, with a version.  Numbers are written as strings, and enums by
 * name.  A message lasts for one statement, so it is no stored format, but the nodes may
 * have different releases.  Anyone can make a request up, so none is trusted.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "cluster/cluster.h"

/* Raise this whenever a key, or the meaning of one, changes.  Release 1.0 sent none. */
#define MESSAGE_VERSION "2"

#define SAME_RELEASE_HINT "Install the same release of scd2 on every node."

typedef enum MemberType
{
	MEMBER_BOOL,
	MEMBER_INT64,
	MEMBER_OID,
	MEMBER_ENUM,
	MEMBER_SETTING, /* an enum of the choices of the setting that has the key's name */
	MEMBER_TEXT,	/* left out if it is NULL */
	MEMBER_LIST
} MemberType;

typedef struct Member
{
	const char *key;
	MemberType type;
	size_t offset;
	const char *const *names; /* for MEMBER_ENUM; the last is NULL */
} Member;

static const char *const absence_names[] =
	{[ABSENCE_NONE] = "none", [ABSENCE_NAMED] = "named", [ABSENCE_COMPLETE] = "complete", NULL};
static const char *const replacement_names[] =
	{[REPLACE_NONE] = "none", [REPLACE_SAME_START] = "same_start", [REPLACE_OWN] = "own", NULL};

static const Member request_members[] =
	{{"kind", MEMBER_ENUM, offsetof(Request, spec.kind), scd2_load_names},
	 {"dry_run", MEMBER_BOOL, offsetof(Request, spec.dry_run)},
	 {"run_id", MEMBER_INT64, offsetof(Request, spec.run_id)},
	 {"start", MEMBER_INT64, offsetof(Request, spec.start)},
	 {"at", MEMBER_INT64, offsetof(Request, spec.at)},
	 {"latest_allowed", MEMBER_INT64, offsetof(Request, spec.latest_allowed)},
	 {"absence", MEMBER_ENUM, offsetof(Request, spec.absence), absence_names},
	 {"replaces", MEMBER_ENUM, offsetof(Request, spec.replaces), replacement_names},
	 {"dedupe", MEMBER_SETTING, offsetof(Request, spec.dedupe)},
	 {"on_late", MEMBER_SETTING, offsetof(Request, spec.on_late)},
	 {"on_invalid", MEMBER_SETTING, offsetof(Request, spec.on_invalid)},
	 {"watermark", MEMBER_TEXT, offsetof(Request, spec.watermark.value)},
	 {"watermark_type", MEMBER_OID, offsetof(Request, spec.watermark.type)},
	 {"window_start", MEMBER_INT64, offsetof(Request, spec.window_start)},
	 {"window_end", MEMBER_INT64, offsetof(Request, spec.window_end)},
	 {"scope", MEMBER_LIST, offsetof(Request, spec.scope)},
	 {"key", MEMBER_TEXT, offsetof(Request, spec.key)},
	 {"first_id", MEMBER_INT64, offsetof(Request, spec.first_id)},
	 {"id_step", MEMBER_INT64, offsetof(Request, spec.id_step)},
	 {"other_scopes", MEMBER_LIST, offsetof(Request, spec.other_scopes)},
	 {"history", MEMBER_TEXT, offsetof(Request, history)},
	 {"source", MEMBER_TEXT, offsetof(Request, source)},
	 {"settings", MEMBER_TEXT, offsetof(Request, settings)},
	 {"widened", MEMBER_LIST, offsetof(Request, widened)},
	 {"added_after", MEMBER_LIST, offsetof(Request, added_after)},
	 {NULL}};

/* Each is an object in the request, under the name of the shard's mailbox. */
static const Member shard_members[] =
	{{"number", MEMBER_INT64, offsetof(ShardTables, number)},
	 {"history", MEMBER_TEXT, offsetof(ShardTables, history)},
	 {"source", MEMBER_TEXT, offsetof(ShardTables, source)},
	 {"events", MEMBER_TEXT, offsetof(ShardTables, companions[COMPANION_EVENTS])},
	 {"rejects", MEMBER_TEXT, offsetof(ShardTables, companions[COMPANION_REJECTS])},
	 {NULL}};

static const Member response_members[] =
	{{"source_rows", MEMBER_INT64, offsetof(LoadResult, source_rows)},
	 {"inserted", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_INSERTED])},
	 {"changed", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_CHANGED])},
	 {"deleted", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_DELETED])},
	 {"revived", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_REVIVED])},
	 {"restated", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_RESTATED])},
	 {"unchanged", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_UNCHANGED])},
	 {"rejected", MEMBER_INT64, offsetof(LoadResult, counts[OUTCOME_REJECTED])},
	 {"live_entities", MEMBER_INT64, offsetof(LoadResult, live_entities)},
	 {"absent_entities", MEMBER_INT64, offsetof(LoadResult, absent_entities)},
	 {"removed_versions", MEMBER_INT64, offsetof(LoadResult, removed_versions)},
	 {"window_versions", MEMBER_INT64, offsetof(LoadResult, window_versions)},
	 {"reopened_versions", MEMBER_INT64, offsetof(LoadResult, reopened_versions)},
	 {"displaced_versions", MEMBER_INT64, offsetof(LoadResult, displaced_versions)},
	 {"blank_rows", MEMBER_INT64, offsetof(LoadResult, blank_rows)},
	 {"last_id", MEMBER_INT64, offsetof(LoadResult, last_id)},
	 {"watermark", MEMBER_TEXT, offsetof(LoadResult, watermark.value)},
	 {"watermark_type", MEMBER_OID, offsetof(LoadResult, watermark.type)},
	 {NULL}};

/* A member's value as text; NULL for a list, or a text that is unset. */
static const char *
member_text(const Member *member, const void *field)
{
	switch (member->type)
	{
		case MEMBER_BOOL:
			return *(const bool *) field ? "1" : "0";
		case MEMBER_INT64:
			return psprintf(INT64_FORMAT, *(const int64 *) field);
		case MEMBER_OID:
			return psprintf("%u", *(const Oid *) field);
		case MEMBER_ENUM:
			return member->names[*(const int *) field];
		case MEMBER_SETTING:
			return scd2_choice_name(member->key, *(const int *) field);
		case MEMBER_TEXT:
			return *(char *const *) field;
		case MEMBER_LIST:
			break;
	}
	return NULL;
}

/* Opens an object, and writes the members into it. */
static void
write_members(JsonbParseState **state, const Member *members, const void *owner)
{
	(void) pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	for (const Member *member = members; member->key != NULL; member++)
	{
		const void *field = (const char *) owner + member->offset;
		const char *text = member_text(member, field);

		if (text != NULL)
			scd2_push_text(state, member->key, text);
		else if (member->type == MEMBER_LIST)
			scd2_push_list(state, member->key, *(List *const *) field);
	}
}

static Jsonb *
end_message(JsonbParseState **state)
{
	scd2_push_text(state, "version", MESSAGE_VERSION);
	return JsonbValueToJsonb(pushJsonbValue(state, WJB_END_OBJECT, NULL));
}

static void
refuse_message(void)
{
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("malformed message between coordinator and shard"),
			errhint(SAME_RELEASE_HINT));
}

/* NULL if the object has no such key. */
static JsonbValue *
find_member(JsonbContainer *object, const char *key)
{
	if (!JsonContainerIsObject(object))
		refuse_message();
	return getKeyJsonValueFromContainer(object, key, (int) strlen(key), NULL);
}

static int
enum_value(const Member *member, const char *name)
{
	for (int i = 0; member->names[i] != NULL; i++)
	{
		if (strcmp(member->names[i], name) == 0)
			return i;
	}
	refuse_message();
	pg_unreachable();
}

static void
read_member(const Member *member, const JsonbValue *value, void *field)
{
	char *text = scd2_json_text(value);

	if (member->type == MEMBER_LIST ? !scd2_json_list(value, field) : text == NULL)
		refuse_message();
	else if (member->type == MEMBER_BOOL)
		*(bool *) field = pg_strtoint32(text) != 0;
	else if (member->type == MEMBER_INT64)
		*(int64 *) field = pg_strtoint64(text);
	else if (member->type == MEMBER_OID)
		*(Oid *) field = (Oid) pg_strtoint64(text);
	else if (member->type == MEMBER_ENUM)
		*(int *) field = enum_value(member, text);
	else if (member->type == MEMBER_SETTING)
		*(int *) field = scd2_choice(member->key, text);
	else if (member->type == MEMBER_TEXT)
		*(char **) field = text;
}

/* Reads the members into the struct "owner".  Only a text may be missing. */
static void
read_members(JsonbContainer *object, const Member *members, void *owner)
{
	for (const Member *member = members; member->key != NULL; member++)
	{
		JsonbValue *value = find_member(object, member->key);

		if (value != NULL)
			read_member(member, value, (char *) owner + member->offset);
		else if (member->type != MEMBER_TEXT)
			refuse_message();
	}
}

static void
check_version(Jsonb *message)
{
	JsonbValue *value = find_member(&message->root, "version");
	char *version = value != NULL ? scd2_json_text(value) : NULL;

	if (version == NULL || strcmp(version, MESSAGE_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("the coordinator and a shard have different releases of scd2"),
				errhint(SAME_RELEASE_HINT));
}

/* The message for all of "shards", a list of ShardTables. */
Jsonb *
scd2_write_request(const Request *request, List *shards)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	write_members(&state, request_members, request);
	foreach(cell, shards)
	{
		const ShardTables *tables = lfirst(cell);
		char *mailbox = tables->companions[COMPANION_MAILBOX];

		(void) pushJsonbValue(&state, WJB_KEY,
							  &(JsonbValue){jbvString,
											.val.string = {(int) strlen(mailbox),
														   mailbox}});
		write_members(&state, shard_members, tables);
		(void) pushJsonbValue(&state, WJB_END_OBJECT, NULL);
	}
	return end_message(&state);
}

/*
 * Reads a request, and the tables of the shard whose mailbox has this name.  The checks
 * of run/checks.c are turned off, since only the coordinator sees the whole load.
 */
Request
scd2_read_request(Jsonb *message, const char *mailbox, ShardTables *tables)
{
	Request request = {.spec = {.allow_empty = true, .max_deleted = 1}};
	const LoadSpec *spec = &request.spec;
	JsonbValue *own;

	check_version(message);
	read_members(&message->root, request_members, &request);
	own = find_member(&message->root, mailbox);
	*tables = (ShardTables){0};
	if (own != NULL && own->type == jbvBinary)
		read_members(own->val.binary.data, shard_members, tables);

	if (request.history == NULL || request.settings == NULL || tables->history == NULL ||
		spec->id_step <= 0 || spec->replaces == REPLACE_OWN ||
		(spec->absence != ABSENCE_NONE && spec->kind != LOAD_MERGE) ||
		(spec->kind == LOAD_ERASE) != (spec->key != NULL) || WRITES_LIST(spec->kind) ||
		(spec->kind == LOAD_MERGE || spec->kind == LOAD_WINDOW) !=
			(tables->source != NULL && request.source != NULL))
		refuse_message();
	return request;
}

/* A shard's answer. */
Jsonb *
scd2_write_response(const LoadResult *result)
{
	JsonbParseState *state = NULL;

	write_members(&state, response_members, result);
	return end_message(&state);
}

/* Reads what scd2_write_response wrote. */
LoadResult
scd2_read_response(Jsonb *message)
{
	LoadResult result = {0};

	check_version(message);
	read_members(&message->root, response_members, &result);
	return result;
}
