/*
 * versions.c
 *	  Folds an entity's events into versions, and matches those to the stored ones.
 *
 * decide.c says what holds at each instant, in order of time.  A run of equal states is
 * one version.  It takes the id of a stored version that it overlaps and equals; failing
 * that, of one that has the same start.  What differs between the two then becomes an
 * action, and a stored version whose id nobody took is removed.
 *
 * Ids pass on in order of time, so no update moves a version to a start that another
 * still holds.
 */
#include "postgres.h"

#include "load/decide/state.h"

/* Sets up a builder, which can then serve any number of entities. */
void
scd2_builder_init(VersionBuilder *builder, const RowFormat *format, const LoadSpec *spec,
				  ActionSink sink)
{
	builder->format = format;
	builder->spec = spec;
	builder->sink = sink;
	scd2_row_init(format, &builder->stored);
	scd2_row_init(format, &builder->stored_filled);
	scd2_row_init(format, &builder->version);
	scd2_row_init(format, &builder->start_event);
	scd2_row_init(format, &builder->id_source);
	scd2_row_init(format, &builder->last_event);
}

/* Starts an entity, before its first instant. */
void
scd2_builder_begin(VersionBuilder *builder, const Entity *entity)
{
	builder->entity = entity;
	builder->is_unclaimed = false;
	builder->stored.kind = builder->stored_filled.kind = ROW_NONE;
	builder->version.kind = builder->id_source.kind = builder->last_event.kind = ROW_NONE;
}

static void
remove_if_unclaimed(VersionBuilder *builder)
{
	if (builder->is_unclaimed)
		scd2_emit(builder->sink, (Action){ACTION_REMOVE, .old = &builder->stored});
	builder->is_unclaimed = false;
}

/* Says that a stored version starts at the instant in hand. */
void
scd2_builder_enter_stored(VersionBuilder *builder, const Row *stored)
{
	const RowFormat *format = builder->format;

	remove_if_unclaimed(builder);
	builder->has_previous = builder->stored.kind != ROW_NONE;
	builder->equals_previous =
		builder->has_previous && scd2_same_state(format, &builder->stored, stored);
	builder->is_unclaimed = true;
	scd2_row_copy(format, &builder->stored, stored);
	scd2_row_copy(format, &builder->stored_filled, stored);
}

/* Gives the resulting version a row's values in the overwrite columns, if both are live. */
static void
overwrite_from(VersionBuilder *builder, const Row *row)
{
	const RowFormat *format = builder->format;

	if (format->history->overwrite.count == 0 || builder->version.kind != ROW_VERSION ||
		scd2_row_is_deleted(row))
		return;
	scd2_row_take(&builder->version, row, format->history->overwrite);
	scd2_row_own(format, &builder->version);
}

/* Emits what turns the stored version that gave its id, if any, into the resulting one. */
static void
emit_version(VersionBuilder *builder)
{
	Row *version = &builder->version;
	const Row *old = &builder->id_source;
	ActionKind kind;

	if (old->kind == ROW_NONE)
		kind = ACTION_INSERT;
	else if (builder->starts_with_new_row || version->at != old->at ||
			 version->kind != old->kind ||
			 !scd2_rows_equal(builder->format, version, old, builder->format->all))
		kind = ACTION_REWRITE;
	else if (version->until != old->until)
		kind = ACTION_SET_END;
	else if (builder->sink.wants_kept)
		kind = ACTION_KEEP;
	else
		return;
	scd2_emit(builder->sink,
			  (Action){kind, version, kind == ACTION_INSERT ? NULL : old,
					   .starts_with_new_row = builder->starts_with_new_row});
}

/*
 * Does the resulting version still record its first event?  It does not once it has been
 * overwritten or filled in, or if its id says otherwise of which columns are known.
 */
static bool
implies_start_event(const VersionBuilder *builder)
{
	const RowFormat *format = builder->format;
	int64 id =
		builder->id_source.kind != ROW_NONE ? builder->id_source.id : NO_VERSION_ID;

	foreach_column(c, format->history->added)
	{
		if (builder->start_event.unknown[c] !=
			scd2_implies_unknown(format->history, &builder->version, id, c))
			return false;
	}
	return scd2_rows_equal(format, &builder->version, &builder->start_event, format->all);
}

static void
finish_version(VersionBuilder *builder, TimestampTz until)
{
	const LoadSpec *spec = builder->spec;
	Row *version = &builder->version;

	if (version->kind == ROW_NONE)
		return;

	/*
	 * A version gets the overwrite values of its last event if that was ever the newest,
	 * as it would have if each row had come in a load of its own.  A window may remove
	 * the newest event, so the versions that it touches get them too.
	 */
	if (until == DT_NOEND || builder->last_event.at >= builder->entity->newest_event ||
		(version->at < spec->window_end && until >= spec->window_start))
		overwrite_from(builder, &builder->last_event);

	if (builder->start_event.kind != ROW_NONE && !implies_start_event(builder))
		scd2_emit(builder->sink, (Action){ACTION_REMEMBER, &builder->start_event});

	version->until = until;
	emit_version(builder);
}

/* It takes the stored version's values if "is_stored", and otherwise those of "state". */
static void
start_version(VersionBuilder *builder, TimestampTz at, const Row *state, bool is_stored)
{
	Row *version = &builder->version;
	bool is_deleted = scd2_row_is_deleted(state);

	finish_version(builder, at);

	/* A tombstone keeps the values of the version before it, if there is one. */
	if (!is_deleted || version->kind == ROW_NONE)
		scd2_row_copy(builder->format, version,
					  is_stored ? &builder->stored_filled : state);
	if (!is_deleted)
		scd2_row_take_unknown(version, state, builder->format->history->added);
	version->id = NO_VERSION_ID;
	version->kind = is_deleted ? ROW_TOMBSTONE : ROW_VERSION;
	version->at = at;
	builder->id_source.kind = builder->start_event.kind = ROW_NONE;
}

/*
 * Gives the resulting version the id of the unclaimed stored one, if they have the same
 * state or the same start.  A match by state replaces one that was by start only.
 */
static void
claim_stored(VersionBuilder *builder, bool same_start, bool same_state)
{
	bool has_id = builder->id_source.kind != ROW_NONE;

	if (has_id ? !(same_state && builder->id_by_start_only) : !(same_state || same_start))
		return;

	if (has_id)
		scd2_emit(builder->sink, (Action){ACTION_REMOVE, .old = &builder->id_source});
	scd2_row_copy(builder->format, &builder->id_source, &builder->stored);
	builder->id_by_start_only = !same_state;
	builder->is_unclaimed = false;

	/* The version keeps what newer rows overwrote, whichever event now starts it. */
	if (same_state)
		overwrite_from(builder, &builder->stored_filled);
}

/*
 * Takes in an instant that has an event or a presence change; if it has both, the event
 * counts.  "is_new" says that the event came in this load.  True if a version starts here.
 */
bool
scd2_builder_place(VersionBuilder *builder, const Instant *instant, bool is_new)
{
	const RowFormat *format = builder->format;
	const Row *state = &instant->event;
	bool same_start = instant->version.kind != ROW_NONE;
	bool same_state;
	bool starts_version;

	if (state->kind == ROW_NONE)
		state = instant->presence.kind == ROW_RETURN ? &builder->last_event
													 : &instant->presence;
	same_state =
		builder->is_unclaimed && scd2_same_state(format, state, &builder->stored_filled);

	/* Equal neighbours, which an import or other settings have left, stay apart. */
	starts_version = builder->version.kind == ROW_NONE ||
					 !scd2_same_state(format, state, &builder->version) ||
					 (same_start && same_state && builder->equals_previous);

	if (starts_version)
	{
		/*
		 * A stored tombstone has the values of the version before it.  If it becomes the
		 * entity's first version, it takes those of its delete row instead.
		 */
		bool is_stored = same_start && same_state && !is_new &&
						 !(state->kind == ROW_DELETE && builder->has_previous);

		start_version(builder, instant->at, state, is_stored);

		/*
		 * Such a version counts as recorded by this load, even if its values are the
		 * same.
		 */
		builder->starts_with_new_row = is_new && state->kind == ROW_LIVE;
	}
	else if (state->kind == ROW_LIVE)
	{
		foreach_column(c, format->history->added)
			builder->version.unknown[c] &= state->unknown[c];
	}
	if (builder->is_unclaimed)
		claim_stored(builder, same_start, same_state);
	if (instant->event.kind != ROW_NONE)
		scd2_row_copy(format, &builder->last_event, &instant->event);
	return starts_version;
}

/* Says that the version that has just started is the only record of this event. */
void
scd2_builder_imply(VersionBuilder *builder, const Row *event)
{
	if (scd2_versions_drift(builder->format->history))
		scd2_row_copy(builder->format, &builder->start_event, event);
}

/* Ends the entity, after its last instant.  Its last version is left open. */
void
scd2_builder_end(VersionBuilder *builder)
{
	remove_if_unclaimed(builder);
	finish_version(builder, DT_NOEND);
}
