/*
 * parser.c
 *	  Makes a Row of a source's tuple: converts its values, and reads its time and kind.
 *
 * A row that is not valid is returned with its problem, for the caller to refuse.  Each
 * result is good until the next call.  These functions leak into the current memory
 * context, and if the source needs converting they need pinned styles and must not be
 * called from inside a query, unless scd2_parser_enter_query has been.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "load/scan/scan.h"

struct RowParser
{
	const LoadTarget *target;
	const LoadSpec *spec;
	const History *history;
	const SourceMap *map;
	Watermark *watermark; /* or NULL */
	Oid deleted_type;	  /* of the source's deleted_column */
	bool is_aligned;	  /* the source has the history's columns, in their order */
	bool is_in_query;

	/*
	 * The converted columns but the watermark: those that even a delete row needs, and
	 * the rest.
	 */
	ColumnSet structural;
	ColumnSet payload;

	TupleTableSlot *slot; /* that is being parsed */
	ParsedRow parsed;
};

/* Does the column say which entity, when or how?  Even a delete row needs those. */
static bool
is_structural(const History *history, int c)
{
	return history->columns[c].use == COLUMN_KEY || c == history->effective ||
		   c == history->deleted || scd2_is_member(history->order, c);
}

/* Starts a parser for slots that have the shape of the target's source. */
RowParser *
scd2_parser_begin(const LoadTarget *target, const LoadSpec *spec, Watermark *watermark)
{
	RowParser *parser = palloc(sizeof(RowParser));
	const SourceMap *map = target->source;

	*parser =
		(RowParser){target, spec, target->history, map, watermark, .is_aligned = true};
	for (int c = 0; c < target->history->ncolumns; c++)
		parser->is_aligned &= map->position[c] == c;
	foreach_column(c, target->converted)
	{
		if (c != target->history->watermark)
			scd2_add_member(is_structural(target->history, c) ? &parser->structural
															  : &parser->payload,
							c);
	}
	if (map->deleted != NO_COLUMN)
		parser->deleted_type =
			getBaseType(TupleDescAttr(map->shape, map->deleted)->atttypid);
	scd2_row_init(&target->format, &parser->parsed.row);
	scd2_listing_init(target, &parser->parsed.listing);
	return parser;
}

/* Can this target's rows be parsed inside a query? */
bool
scd2_parses_in_query(const LoadTarget *target)
{
	foreach_column(c, target->converted)
	{
		if (target->converters[c] == NULL || c == target->history->sent ||
			!scd2_converts_in_query(target->converters[c]))
			return false;
	}
	return !scd2_lists_convert(target->lists);
}

/*
 * Lets such a parser be called there.  A value that does not fit is then no problem, but
 * is only listed as unreadable, as is one of which that is not sure.
 */
void
scd2_parser_enter_query(RowParser *parser)
{
	parser->is_in_query = true;
}

static void
note_problem(RowParser *parser, int sqlstate, const char *column, const char *reason,
			 const char *hint)
{
	if (parser->parsed.problem.sqlstate == 0)
		parser->parsed.problem = (Problem){sqlstate, column, reason, hint};
}

static void
note_bad_value(RowParser *parser, int position, int sqlstate, const char *what,
			   const char *cause, const char *hint)
{
	Form_pg_attribute column = TupleDescAttr(parser->map->shape, position);
	char *value = scd2_value_excerpt(getBaseType(column->atttypid),
									 parser->slot->tts_values[position]);
	const char *name = NameStr(column->attname);

	if (parser->parsed.problem.sqlstate == 0)
		parser->parsed.problem =
			(Problem){sqlstate, name,
					  psprintf("value \"%s\" in column \"%s\" %s: %s", value, name, what,
							   cause),
					  hint, psprintf("a value in column \"%s\" %s", name, what)};
}

/*
 * The hint for a source's value that cannot be read as a number or a time.  It is
 * "otherwise", unless the value is text that some locale might have written.
 */
static const char *
reading_hint(const RowParser *parser, int position, const char *otherwise)
{
	Oid type = getBaseType(TupleDescAttr(parser->map->shape, position)->atttypid);
	bool has_locale = parser->history->settings.source_locale != NULL;

	if (!scd2_is_text_type(type) ||
		!scd2_depends_on_locale(scd2_value_text(type, parser->slot->tts_values[position]),
								has_locale))
		return otherwise;
	return has_locale
			   ? "Correct the value or convert it in a view, or check that source_locale is the source's."
			   : "Say how the source writes numbers and dates, by setting source_locale to a locale such as 'pt-BR', or convert the value in a view.";
}

/* Converts one value.  If it does not fit it becomes null, and a problem if must_fit. */
static void
convert(RowParser *parser, int c, bool must_fit)
{
	const Column *column = &parser->history->columns[c];
	const char *hint = parser->map->hints[c];
	const char *cause;

	if (parser->target->converters[c] == NULL)
		return;
	if (parser->is_in_query)
	{
		if (!scd2_convert_in_query(parser->target->converters[c],
								   &parser->parsed.row.values[c],
								   &parser->parsed.row.nulls[c]))
			scd2_add_member(&parser->parsed.unreadable, c);
		return;
	}
	cause = scd2_convert(parser->target->converters[c], &parser->parsed.row.values[c],
						 &parser->parsed.row.nulls[c]);
	if (cause == NULL)
		return;

	scd2_add_member(&parser->parsed.unreadable, c);
	if (hint == NULL)
		hint = "Correct the value, or convert it in a view.";
	if (scd2_is_number_type(column->base_type) || scd2_is_time_type(column->base_type))
		hint = reading_hint(parser, parser->map->position[c], hint);
	if (must_fit && !scd2_is_blanked(&parser->parsed.listing, c))
		note_bad_value(parser, parser->map->position[c],
					   scd2_is_time_type(column->base_type)
						   ? ERRCODE_INVALID_DATETIME_FORMAT
						   : ERRCODE_INVALID_TEXT_REPRESENTATION,
					   psprintf("does not fit type %s",
								format_type_with_typemod(column->type, column->typmod)),
					   cause, hint);
}

static bool
is_stale(RowParser *parser)
{
	const char *cause;
	bool stale;

	if (parser->watermark == NULL)
		return false;
	cause = scd2_watermark_test(parser->watermark, &parser->parsed.row, &stale);
	if (cause != NULL)
		note_bad_value(
			parser, parser->map->position[parser->history->watermark],
			ERRCODE_INVALID_TEXT_REPRESENTATION, "cannot be read as a watermark", cause,
			reading_hint(parser, parser->map->position[parser->history->watermark],
						 "Write ISO 8601 times or plain numbers, or cast the column in a view."));
	return stale;
}

/* True if the row has a key that an index can hold.  If not, one column of it is null. */
static bool
check_key(RowParser *parser)
{
	Row *row = &parser->parsed.row;
	Size width = 0;

	foreach_column(c, parser->history->key)
	{
		const char *name = parser->history->columns[c].name;
		int16 length = TupleDescAttr(parser->target->format.desc, c)->attlen;

		if (row->nulls[c])
		{
			note_problem(parser, ERRCODE_NOT_NULL_VIOLATION, name,
						 psprintf("a row of source \"%s\" has a null in key column \"%s\"",
								  parser->map->name, name),
						 "Give every row a key, or leave such rows out in a view.");
			return false;
		}

		width += scd2_key_width(length, row->values[c]);
		if (width > MAX_KEY_BYTES)
		{
			note_bad_value(parser, parser->map->position[c],
						   ERRCODE_PROGRAM_LIMIT_EXCEEDED, "is too long",
						   psprintf("a key has at most %d bytes", MAX_KEY_BYTES),
						   "Use a hash of it as the key, in a view.");
			row->nulls[c] = true;
			return false;
		}
	}
	return true;
}

static void
read_time(RowParser *parser)
{
	const History *history = parser->history;
	Row *row = &parser->parsed.row;
	int c = history->effective;
	const char *cause;

	if (!history->event_time)
	{
		row->at = parser->spec->at;
		return;
	}

	/* A value that did not convert is null too, but has its problem already. */
	if (row->nulls[c] && parser->spec->on_late == LATE_AT_LOAD &&
		parser->parsed.problem.sqlstate == 0)
		row->at = UNTIMED;
	else if (row->nulls[c])
		note_problem(
			parser, ERRCODE_NOT_NULL_VIOLATION, history->columns[c].name,
			psprintf("a row has a null in effective_column \"%s\"",
					 history->columns[c].name),
			"Give every row a time, with coalesce() in a view if need be. If the source shows each entity's present state, on_late => 'at_load' takes such rows.");
	else if ((cause = scd2_event_time(history, row->values[c], &row->at)) != NULL)
		note_bad_value(
			parser, parser->map->position[c], ERRCODE_INVALID_DATETIME_FORMAT,
			"cannot be read as a time", cause,
			reading_hint(parser, parser->map->position[c],
						 "Write times like 2025-03-10T14:00:00Z, or convert them in a view."));
	else if (row->at > parser->spec->latest_allowed)
		note_bad_value(parser, parser->map->position[c],
					   ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "is too far in the future",
					   psprintf("max_future is %s", history->settings.max_future),
					   "Check the time and its unit, or set a greater max_future.");
}

/* Under a locale, refuses text in order_by that would rank as neither number nor time. */
static void
check_rank(RowParser *parser)
{
	const History *history = parser->history;
	const Row *row = &parser->parsed.row;

	foreach_column(c, history->order)
	{
		Oid type = history->columns[c].base_type;
		const char *cause;

		if (!row->nulls[c] && scd2_is_text_type(type) &&
			(cause = scd2_check_rank_text(history->settings.source_locale,
										  scd2_value_text(type, row->values[c]))) != NULL)
			note_bad_value(parser, parser->map->position[c],
						   ERRCODE_INVALID_TEXT_REPRESENTATION, "cannot be ranked", cause,
						   reading_hint(parser, parser->map->position[c],
										"Correct the value, or convert it in a view."));
	}
}

static void
read_deletion(RowParser *parser)
{
	const History *history = parser->history;
	int position = parser->map->deleted;
	bool deleted = false;
	const char *cause = NULL;

	if (position == NO_COLUMN)
		return;

	/* A listed value may be spelt as in the source, or as in the history. */
	if ((history->deleted == NO_COLUMN || history->settings.deleted_values != NIL) &&
		!parser->slot->tts_isnull[position])
		cause = scd2_marks_deletion(history, parser->deleted_type,
									parser->slot->tts_values[position], &deleted);
	if (!deleted && history->deleted != NO_COLUMN &&
		!parser->parsed.row.nulls[history->deleted])
		cause =
			scd2_marks_deletion(history, history->columns[history->deleted].base_type,
								parser->parsed.row.values[history->deleted], &deleted);

	if (cause != NULL)
		note_bad_value(parser, position, ERRCODE_INVALID_TEXT_REPRESENTATION,
					   "does not say whether the row is deleted", cause,
					   reading_hint(parser, position,
									"Set deleted_values to the values that mark a deletion."));
	if (deleted)
		parser->parsed.row.kind = ROW_DELETE;
}

static void
read_omissions(RowParser *parser)
{
	const char *cause =
		scd2_omit_before_converting(parser->target->omissions, &parser->parsed.row);

	if (cause != NULL)
		note_bad_value(parser, parser->map->position[parser->history->sent],
					   ERRCODE_INVALID_TEXT_REPRESENTATION,
					   "does not say which columns were sent", cause,
					   "Write a text array or a JSON array of column names, or NULL for all.");
}

/*
 * Checks a live row's nulls against the history's domains.  A delete row, and a column
 * that the row omits or the source lacks, may yet take the previous version's values, so
 * the decider checks those.
 */
static void
check_nulls(RowParser *parser)
{
	const LoadTarget *target = parser->target;
	ParsedRow *parsed = &parser->parsed;
	const Row *row = &parsed->row;

	foreach_column(c, target->format.required)
	{
		if (row->kind == ROW_LIVE && parsed->problem.sqlstate == 0 && row->nulls[c] &&
			!row->unknown[c] && scd2_provides(target, c))
			parsed->problem = scd2_null_problem(target, row, c);
	}
}

static void
start_row(RowParser *parser, TupleTableSlot *slot)
{
	Row *row = &parser->parsed.row;
	const int *positions = parser->map->position;
	Datum *values = row->values;
	bool *nulls = row->nulls;
	int count = parser->history->ncolumns;

	parser->slot = slot;
	parser->parsed.problem.sqlstate = 0;
	parser->parsed.unreadable.count = 0;
	parser->parsed.listing.is_listed = parser->parsed.listing.is_skipped = false;
	scd2_row_clear(&parser->target->format, row, ROW_LIVE);
	if (parser->is_aligned)
	{
		memcpy(values, slot->tts_values, sizeof(Datum) * count);
		memcpy(nulls, slot->tts_isnull, sizeof(bool) * count);
		return;
	}
	for (int c = 0; c < count; c++)
	{
		if (positions[c] != NO_COLUMN)
		{
			values[c] = slot->tts_values[positions[c]];
			nulls[c] = slot->tts_isnull[positions[c]];
		}
	}
}

/*
 * Parses a whole row.  NULL if the load passes it over: it is stale, or lies outside the
 * window that is being replaced.
 */
ParsedRow *
scd2_parse_row(RowParser *parser, TupleTableSlot *slot)
{
	const History *history = parser->history;
	const LoadSpec *spec = parser->spec;
	ParsedRow *parsed = &parser->parsed;
	Row *row = &parsed->row;

	start_row(parser, slot);
	if (history->watermark != NO_COLUMN)
		convert(parser, history->watermark, true);
	parsed->is_stale = is_stale(parser);
	if (parsed->is_stale && !scd2_needs_stale_rows(parser->watermark))
		return NULL;

	foreach_column(c, parser->structural)
		convert(parser, c, true);
	parsed->has_key = check_key(parser);
	read_time(parser);
	if (spec->kind == LOAD_WINDOW && row->at != DT_NOBEGIN &&
		(row->at < spec->window_start || row->at >= spec->window_end))
		return NULL;

	if (parser->target->lists != NULL)
		scd2_find_listing(parser->target, spec, row, &parsed->listing);
	if (history->settings.source_locale != NULL)
		check_rank(parser);
	read_deletion(parser);
	if (history->is_partial)
		read_omissions(parser);
	foreach_column(c, parser->payload)
		convert(parser, c, row->kind != ROW_DELETE);
	if (history->is_partial)
		scd2_omit_nulls(parser->target->omissions, row, parsed->unreadable);
	if (parsed->listing.is_listed)
		scd2_blank_columns(&parser->target->format, &parsed->listing, SECRECY_REDACTED,
						   row);
	if (parser->target->format.required.count > 0)
		check_nulls(parser);

	/* A stale row that is invalid is skipped too: an earlier load has reported it. */
	return parsed->is_stale && parsed->problem.sqlstate != 0 ? NULL : parsed;
}

/* Converts the values, checks the key and reads the kind, but reads no time. */
ParsedRow *
scd2_parse_values(RowParser *parser, TupleTableSlot *slot)
{
	ParsedRow *parsed = &parser->parsed;

	start_row(parser, slot);
	foreach_column(c, parser->history->key)
		convert(parser, c, true);
	scd2_find_listing(parser->target, parser->spec, &parsed->row, &parsed->listing);
	foreach_column(c, parser->target->converted)
	{
		if (parser->history->columns[c].use != COLUMN_KEY)
			convert(parser, c, true);
	}
	scd2_blank_columns(&parser->target->format, &parsed->listing, SECRECY_REDACTED,
					   &parsed->row);
	parsed->has_key = check_key(parser);
	read_deletion(parser);
	return parsed;
}

/* Parses as much as tells a row's scope.  Its problem is of no account. */
ParsedRow *
scd2_parse_scope(RowParser *parser, TupleTableSlot *slot)
{
	start_row(parser, slot);
	foreach_column(c, parser->target->converted)
		convert(parser, c, false);
	read_deletion(parser);
	return &parser->parsed;
}

/* Parses the key alone.  NULL if it is not a valid one. */
const Row *
scd2_parse_key(RowParser *parser, TupleTableSlot *slot)
{
	start_row(parser, slot);
	foreach_column(c, parser->history->key)
		convert(parser, c, false);
	return check_key(parser) ? &parser->parsed.row : NULL;
}
