/*
 * follow.c
 *	  Decides which columns take their source's type, under on_schema_change 'follow'.
 *
 * catalog/source_map.c lists the candidates, but cannot judge values.  As there, only the
 * description is changed here, and ddl/schema_change.c then alters the table.  A column
 * that keeps its type has the source's values converted, as under 'add'.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "load/load.h"

/* Beyond this many, the oldest witnesses are forgotten. */
#define MAX_WITNESSES 1000

/* A change of one column's type that is being considered. */
typedef struct Proposal
{
	History *history;
	History after; /* with the column in its new type */
	int c;
	SavedWatermark watermark; /* in the new type; no value if there is none to carry */
} Proposal;

/* As for a new column, the type is the source's without its limit or domain. */
static Proposal
propose(History *history, const SourceMap *map, int c)
{
	Form_pg_attribute source = TupleDescAttr(map->shape, map->position[c]);
	Proposal proposal = {history, *history, c};
	Size size = sizeof(Column) * history->ncolumns;
	Column *column;

	proposal.after.columns = memcpy(palloc(size), history->columns, size);
	column = &proposal.after.columns[c];
	column->type = column->base_type = getBaseType(source->atttypid);
	column->typmod = -1;
	if (!OidIsValid(column->collation) || !OidIsValid(source->attcollation))
		column->collation = source->attcollation;
	return proposal;
}

/* Of two types, the one with the greater breadth holds more kinds of value. */
static int
breadth(Oid type)
{
	if (scd2_is_text_type(type))
		return 3;
	if (type == JSONOID || type == JSONBOID)
		return 2;
	return scd2_is_number_type(type) || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/*
 * The proposal's entry in Settings.narrowed, or NULL if it makes the column broader.  A
 * column is narrowed to each type only once.  Otherwise sources that disagree, or one
 * that guesses its types from each batch, would have the table rewritten by every load.
 */
static char *
narrowing(const Proposal *proposal)
{
	const Column *column = &proposal->after.columns[proposal->c];
	Column old = {.type = proposal->history->columns[proposal->c].type, .typmod = -1};
	Oid new = column->type;

	if (type_is_array(old.type) && type_is_array(new))
	{
		old.type = get_element_type(old.type);
		new = get_element_type(new);
	}
	if (new == old.type || scd2_is_text_type(new) || breadth(new) > breadth(old.type) ||
		OidIsValid(scd2_wider_type(&old, new, -1)))
		return NULL;
	return psprintf("%s %s", quote_identifier(column->name),
					scd2_type_sql(column->type, -1));
}

/* Converts the watermark, so that the next merge need not read all of its source again. */
static void
convert_watermark(Proposal *proposal)
{
	const History *history = proposal->history;
	Oid log = scd2_find_companion(history, COMPANION_RUNS);
	Oid from = history->columns[proposal->c].base_type;
	Column column = proposal->after.columns[proposal->c];
	RunState state = {0};
	Converter *converter;
	bool isnull = false;
	Datum value;
	int level;

	if (OidIsValid(log))
		state = scd2_read_run_state(history, log, true);
	if (state.watermark == NULL)
		return;

	/* The watermark of a text column is a number, an instant or a token; see watermark.c. */
	if (scd2_is_text_type(from))
		from =
			state.watermark_type == NUMERICOID || state.watermark_type == TIMESTAMPTZOID
				? state.watermark_type
				: TEXTOID;
	if (scd2_is_text_type(column.type))
		column.type = column.base_type = scd2_is_number_type(from) ? NUMERICOID
										 : scd2_is_time_type(from) ? TIMESTAMPTZOID
																   : TEXTOID;

	level = scd2_pin_styles();
	value = scd2_text_value(from, state.watermark);
	if ((converter = scd2_converter(history, &column, from, -1)) != NULL)
		(void) scd2_convert(converter, &value, &isnull);
	if (isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the watermark does not convert"));
	proposal->watermark =
		(SavedWatermark){scd2_value_text(column.type, value), column.type};
	scd2_unpin(level);
}

/* Raises an error if the settings or the watermark would not work with the new type. */
static void
try_settings(void *arg)
{
	Proposal *proposal = arg;

	scd2_check_settings(&proposal->after);
	if (proposal->c == proposal->history->watermark)
	{
		scd2_check_lookback(&proposal->after);
		convert_watermark(proposal);
	}
}

/* A reason to keep the type that can be told without reading a row; or NULL. */
static const char *
standing_reason(Proposal *proposal)
{
	const History *history = proposal->history;
	int c = proposal->c;
	const Column *column = &history->columns[c];
	Oid type = proposal->after.columns[c].type;
	char *entry = narrowing(proposal);

	if (scd2_is_remote(history->relid))
		return "the history is distributed";
	if (!object_ownercheck(RelationRelationId, history->relid, GetUserId()))
		return "only the history's owner can change its type";
	if (column->type != column->base_type)
		return "the column has a domain";
	if (column->ignored_paths != NIL && type != JSONOID && type != JSONBOID)
		return "ignore_paths leads into it";
	if (history->settings.source_locale != NULL && scd2_is_text_type(type) &&
		(scd2_is_number_type(column->type) || scd2_is_time_type(column->type)))
		return "source_locale says how to read the source's text";
	if (entry != NULL && scd2_has_name(entry, history->settings.narrowed))
		return "the column has had that type before, and had to leave it";
	if ((column->use == COLUMN_KEY || c == history->watermark ||
		 scd2_is_member(history->order, c)) &&
		!scd2_is_sortable(&proposal->after.columns[c]))
		return "the column must have an order, and that type has none";
	return scd2_try(try_settings, proposal);
}

static void
remember_witnesses(History *history, SourceMap *map, List *witnesses)
{
	List **known = &history->settings.witnesses;
	ListCell *cell;

	foreach(cell, witnesses)
	{
		if (scd2_has_name(lfirst(cell), *known))
			continue;
		*known = lappend(list_copy_tail(*known, list_length(*known) >= MAX_WITNESSES),
						 lfirst(cell));
		map->needs_ddl = true;
	}
}

/*
 * Judges a proposal.  Returns NULL, or a clause that says why the column keeps its type;
 * it then sets the hint for a value that does not fit.
 */
static const char *
judge(Proposal *proposal, SourceMap *map, const LoadSpec *spec, Finding *found)
{
	History *history = proposal->history;
	int c = proposal->c;
	const char *reason = standing_reason(proposal);

	if (reason == NULL)
	{
		const char *blockers = scd2_type_blockers(history, &history->columns[c],
												  proposal->after.columns[c].type);

		if (blockers != NULL)
		{
			map->hints[c] = scd2_blockers_hint(blockers);
			return "other objects depend on the column";
		}
		*found = scd2_find_obstacle(history, &proposal->after, map, c, spec);
		remember_witnesses(history, map, found->witnesses);
		map->awaits_rows |= found->awaits_rows;
		reason = found->reason;
	}
	if (reason != NULL)
		map->hints[c] =
			psprintf("The column keeps its type, since %s. Convert the value in a view, or have the column changed with ALTER TABLE ... USING.",
					 reason);
	return reason;
}

/*
 * A dry run reads a retyped column by way of text, which would misread this one.  In the
 * old type it counts the same, unless some stored value is written in a way of its own.
 * Returns the end of the column's notice.
 */
static char *
keep_for_dry_run(const History *history, SourceMap *map, int c, const Finding *found,
				 const char *outcome)
{
	const char *hint = "Try the load in a transaction that you roll back.";

	if (!found->is_reversible)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a dry run cannot count with column \"%s\" of history \"%s\" in its new type",
					   history->columns[c].name, history->name),
				errhint("%s", hint), scd2_errcolumn(history, history->columns[c].name));
	map->hints[c] = psprintf("Only this dry run keeps the column's type. %s", hint);
	return psprintf("%s, though a dry run converts its values instead", outcome);
}

static void
take_type(const Proposal *proposal, SourceMap *map)
{
	Settings *settings = &proposal->history->settings;
	char *entry = narrowing(proposal);

	if (entry != NULL)
		settings->narrowed = lappend(settings->narrowed, entry);
	scd2_add_member(&map->retyped, proposal->c);
	map->alters_history = map->needs_ddl = true;
}

/*
 * Gives the map's candidates their source's types where nothing is lost, and adds a
 * notice for each candidate.  Call it between scd2_map_source and scd2_adapt_to_source,
 * with the writers' lock held exclusively.  The watermark is converted in the spec and,
 * unless this is a dry run, in the run log.
 */
void
scd2_follow_types(History *history, SourceMap *map, LoadSpec *spec)
{
	Column *decided = palloc(sizeof(Column) * history->ncolumns);
	SavedWatermark watermark = {0};

	/* Each is judged against the table as it is, so the description changes last. */
	foreach_column(c, map->candidates)
	{
		Proposal proposal = propose(history, map, c);
		Finding found = {0};
		const char *reason = judge(&proposal, map, spec, &found);
		const char *outcome =
			psprintf("changing it to %s", format_type_be(proposal.after.columns[c].type));

		if (reason != NULL)
			outcome = psprintf("converting its values, since %s", reason);
		else if (spec->dry_run && !found.casts_alike)
			outcome = keep_for_dry_run(history, map, c, &found, outcome);
		else
		{
			take_type(&proposal, map);
			decided[c] = proposal.after.columns[c];
			if (spec->dry_run)
				scd2_pretend_retyped(&decided[c], found.is_reversible);
			if (c == history->watermark)
				watermark = proposal.watermark;
		}
		map->notices =
			lappend(map->notices,
					psprintf("%s; %s", scd2_type_difference(history, map, c), outcome));
	}
	foreach_column(c, map->retyped)
		history->columns[c] = decided[c];

	if (watermark.value == NULL)
		return;
	if (spec->watermark.value != NULL)
		spec->watermark = watermark;
	if (!spec->dry_run)
		scd2_replace_watermark(history, watermark.value, watermark.type);
}
