/*
 * chart.c
 *	  scd2_timeline: one entity's versions as lines of text.
 *
 * A first pass finds the scale and how exactly times must be shown.  The scale ends
 * at the last start or end, so the chart of a history does not change by itself.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "read/read.h"

#define SCALE_CELLS 24
#define OPEN_CELLS 4 /* beyond the scale, for the open version */
#define VALUE_CHARACTERS 30
#define FIELDS_SHOWN 5

typedef struct Glyphs
{
	const char *live;
	const char *deleted;
	const char *blank;
	const char *open;
	const char *becomes;
	const char *more;
} Glyphs;

static const Glyphs ascii_glyphs = {"#", "x", ".", ">", "->", "..."};
static const Glyphs unicode_glyphs = {"\xe2\x96\x88", "\xe2\x96\x91", "\xc2\xb7",
									  "\xe2\x96\xb6", "\xe2\x86\x92", "\xe2\x80\xa6"};

typedef enum Precision
{
	SHOW_DAYS,
	SHOW_MINUTES,
	SHOW_SECONDS,
	SHOW_MICROSECONDS
} Precision;

typedef struct Chart
{
	Walk walk; /* first, so that its callbacks can find the rest */
	FunctionCallInfo fcinfo;
	const Glyphs *glyphs;
	int64 versions;
	TimestampTz first;
	TimestampTz last;
	Precision precision;
	bool has_live; /* Walk.kept has a version */
} Chart;

static void
measure_instant(Chart *chart, TimestampTz instant)
{
	Timestamp wall_clock = scd2_to_wall_clock(instant, chart->walk.history->zone);
	Precision needed = wall_clock % USECS_PER_DAY == 0		? SHOW_DAYS
					   : wall_clock % USECS_PER_MINUTE == 0 ? SHOW_MINUTES
															: SHOW_SECONDS;

	if (TIMESTAMP_NOT_FINITE(instant))
		return;
	chart->first = Min(chart->first, instant);
	chart->last = Max(chart->last, instant);
	chart->precision = Max(chart->precision, needed);
}

static void
measure(Walk *walk)
{
	Chart *chart = (Chart *) walk;
	Extent version = walk->version;

	chart->versions++;
	measure_instant(chart, version.from);
	measure_instant(chart, version.until);
	if (version.until > version.from &&
		version.until / USECS_PER_SEC == version.from / USECS_PER_SEC)
		chart->precision = SHOW_MICROSECONDS;
}

static void
append_time(StringInfo line, const Chart *chart, TimestampTz instant)
{
	static const int widths[] =
		{[SHOW_DAYS] = 10, [SHOW_MINUTES] = 16, [SHOW_SECONDS] = 19, [SHOW_MICROSECONDS] = 26};
	const char *text = instant == DT_NOBEGIN ? "-infinity" : "unknown";
	int width = widths[chart->precision];
	struct pg_tm tm;
	fsec_t fsec;

	if (!TIMESTAMP_NOT_FINITE(instant) &&
		timestamp2tm(scd2_to_wall_clock(instant, chart->walk.history->zone), NULL, &tm,
					 &fsec, NULL, NULL) == 0)
		text = psprintf("%04d-%02d-%02d %02d:%02d:%02d.%06d", tm.tm_year, tm.tm_mon,
						tm.tm_mday, tm.tm_hour, tm.tm_min, tm.tm_sec, fsec);
	appendStringInfo(line, "%-*.*s  ", width, width, text);
}

static int
cell_of(const Chart *chart, TimestampTz instant)
{
	if (instant == DT_NOEND)
		return SCALE_CELLS + OPEN_CELLS;
	if (instant <= chart->first)
		return 0;
	return (int) rint(SCALE_CELLS * ((double) instant - (double) chart->first) /
					  ((double) chart->last - (double) chart->first));
}

/* Draws a span's bar, which has at least one cell however short the span is. */
static void
append_bar(StringInfo line, const Chart *chart, Extent span)
{
	const Glyphs *glyphs = chart->glyphs;
	int start = cell_of(chart, span.from);
	int end = Max(cell_of(chart, span.until), start + 1);

	for (int cell = 0; cell < SCALE_CELLS + OPEN_CELLS; cell++)
	{
		if (cell < start || cell >= end)
			appendStringInfoString(line, glyphs->blank);
		else if (cell == SCALE_CELLS + OPEN_CELLS - 1)
			appendStringInfoString(line, glyphs->open);
		else
			appendStringInfoString(line, span.deleted ? glyphs->deleted : glyphs->live);
	}
}

/* A span's length, in the largest unit of which it has at least "least". */
static const char *
duration(Extent span)
{
	static const struct
	{
		const char *name;
		double length;
		double least;
	} units[] = {{"years", DAYS_PER_YEAR * USECS_PER_DAY, 3},
				 {"days", USECS_PER_DAY, 1.9},
				 {"h", USECS_PER_HOUR, 1},
				 {"min", USECS_PER_MINUTE, 1},
				 {"s", USECS_PER_SEC, 1},
				 {"ms", 1000, 1}};
	double length = (double) span.until - (double) span.from;

	if (span.until == DT_NOEND)
		return "to now";
	if (span.from == DT_NOBEGIN || length <= 0)
		return "";
	for (size_t i = 0; i < lengthof(units); i++)
	{
		if (length >= units[i].least * units[i].length)
			return psprintf("%.0f %s", length / units[i].length, units[i].name);
	}
	return psprintf("%.0f us", length);
}

/* Appends the first characters of a value, with control characters as spaces. */
static void
append_value(StringInfo line, const Chart *chart, const Field *field, const Datum *values,
			 const bool *nulls)
{
	char *text = nulls[field->position]
					 ? "NULL"
					 : scd2_stable_text(field->type, values[field->position],
										chart->walk.history->settings.time_zone);
	int length = pg_mbcharcliplen(text, (int) strlen(text), VALUE_CHARACTERS);

	for (int i = 0; i < length; i++)
		appendBinaryStringInfo(line, (unsigned char) text[i] < ' ' ? " " : text + i, 1);
	if (*text == '\0' || text[length] != '\0')
		appendStringInfoString(line, *text == '\0' ? "''" : chart->glyphs->more);
}

/* A first version's values; a later one's changes.  Returns how many there are. */
static int
append_fields(StringInfo line, const Chart *chart, const char *separator)
{
	const Walk *walk = &chart->walk;
	int count = 0;
	ListCell *cell;

	foreach(cell, walk->fields)
	{
		const Field *field = lfirst(cell);

		if ((chart->has_live ? !scd2_walk_differs(walk, &walk->kept, field)
							 : walk->row->tts_isnull[field->position]) ||
			++count > FIELDS_SHOWN)
			continue;
		appendStringInfo(line, "%s%s: ", count > 1 ? ", " : separator, field->name);
		if (chart->has_live)
		{
			append_value(line, chart, field, walk->kept.values, walk->kept.nulls);
			appendStringInfo(line, " %s ", chart->glyphs->becomes);
		}
		append_value(line, chart, field, walk->row->tts_values, walk->row->tts_isnull);
	}
	if (count > FIELDS_SHOWN)
		appendStringInfo(line, ", and %d more", count - FIELDS_SHOWN);
	return count;
}

static void
return_line(const Chart *chart, const char *line)
{
	Datum value = CStringGetTextDatum(line);
	bool isnull = false;

	scd2_return_row(chart->fcinfo, &value, &isnull);
}

static StringInfo
begin_line(const Chart *chart, Extent span)
{
	StringInfo line = makeStringInfo();

	append_time(line, chart, span.from);
	append_bar(line, chart, span);
	appendStringInfo(line, " %9s  %s", duration(span), span.deleted ? "deleted" : "");
	return line;
}

static void
return_title(const Chart *chart)
{
	const Walk *walk = &chart->walk;
	StringInfo line = makeStringInfo();
	ListCell *cell;

	foreach(cell, walk->key)
	{
		appendStringInfo(line, "%s%s ", line->len > 0 ? ", " : "",
						 ((Field *) lfirst(cell))->name);
		append_value(line, chart, lfirst(cell), walk->entity.values, walk->entity.nulls);
	}
	appendStringInfo(line, ": %lld %s, times in %s", (long long) chart->versions,
					 chart->versions == 1 ? "version" : "versions",
					 walk->history->settings.time_zone);
	return_line(chart, line->data);
}

/* Draws any gap before "until" as a deletion, and returns whether there was one. */
static bool
draw_gap(const Chart *chart, TimestampTz until)
{
	Extent before = chart->walk.furthest;

	if (!chart->walk.has_furthest || before.deleted || before.until >= until)
		return false;
	return_line(chart, begin_line(chart, (Extent){before.until, until, true})->data);
	return true;
}

static void
draw(Walk *walk)
{
	Chart *chart = (Chart *) walk;
	bool was_deleted = draw_gap(chart, walk->version.from) ||
					   (!walk->is_first && walk->previous.deleted);
	StringInfo line = begin_line(chart, walk->version);

	if (walk->is_first)
		return_title(chart);
	if (!walk->version.deleted)
	{
		appendStringInfoString(line, was_deleted ? "back" : "");
		if (append_fields(line, chart, was_deleted ? "; " : "") == 0 && !was_deleted)
			appendStringInfoString(line, chart->has_live ? "no tracked change"
														 : "first version");
		scd2_walk_keep(walk);
		chart->has_live = true;
	}
	return_line(chart, line->data);
}

static void
draw_end(Walk *walk)
{
	(void) draw_gap((Chart *) walk, DT_NOEND);
}

/*
 * scd2_timeline(history, key): a title, and a line for each of the entity's versions;
 * no rows for an unknown entity.  Reads the history as the caller.
 */
SCD2_FUNCTION(scd2_timeline, 2, 1)
{
	History *history = scd2_describe_keyed(scd2_relation_argument(fcinfo, 0, "history"));
	bool is_unicode =
		GetDatabaseEncoding() == PG_UTF8 && pg_get_client_encoding() == PG_UTF8;
	Chart chart = {.fcinfo = fcinfo,
				   .glyphs = is_unicode ? &unicode_glyphs : &ascii_glyphs,
				   .first = DT_NOEND,
				   .last = DT_NOBEGIN};
	ParamListInfo params;
	char *condition = scd2_entity_sql(history, scd2_key_argument(fcinfo, 1), &params);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	scd2_walk_init(&chart.walk, history, scd2_tracked_names(history));

	chart.walk.visit = measure;
	scd2_walk(&chart.walk, NULL, condition, params);
	chart.walk.visit = draw;
	chart.walk.after_entity = draw_end;
	scd2_walk(&chart.walk, NULL, condition, params);
	return (Datum) 0;
}
