/*
 * watermark.c
 *	  The greatest value loaded so far, and the rows that it lets a merge pass over.
 *
 * A row is stale if it lies before the bound, which is the watermark less the lookback.
 * scd2_watermark_test decides that.  The same bound also goes into the source's query
 * where its column compares alike, so that an index can serve.  A text column is read as
 * times or as numbers if it can be, because their spellings do not sort.
 *
 * A time that is ahead of the load's clock never becomes the watermark, since it would
 * hide the rows that are written until then.  Its row is read again by each load.  A time
 * whose zone is not known is ahead only if it is so in every zone.  It may be a local time
 * that has passed, and an append-only source's rows contradict each other if read again.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "load/load.h"

/*
 * A greater lookback would put the bound out of the range of a timestamp, or of a real.
 */
#define MAX_TIME_LOOKBACK "6000 years"
#define MAX_NUMBER_LOOKBACK "1e38"

/* No zone is further east of UTC. */
#define MAX_ZONE_OFFSET (14 * USECS_PER_HOUR)

struct Watermark
{
	const History *history;
	const Column *column;
	MemoryContext context;
	TimestampTz clock; /* the load's start */
	bool is_text;
	Oid type; /* of bound and greatest; for text, invalid until a value is read */
	size_t token_length; /* other text than times and numbers must have one length */
	bool may_lack_zone;	 /* of the value that was last read; a saved text does not tell */
	bool has_warned[2];	 /* by whether the value was held back */
	bool has_bound;
	bool reaches_back; /* some stale rows are needed, none of them before "oldest" */
	bool has_greatest;
	Datum bound;
	Datum oldest;
	Datum greatest;
	SortSupportData ordering;
	int16 typlen;
	bool typbyval;
};

static void
lookback_context(void *history)
{
	errcontext("lookback of history \"%s\"", (const char *) history);
}

/* The lookback as an interval or a numeric, whichever suits a watermark of this type. */
static Datum
read_lookback(const History *history, Oid type)
{
	const char *text = history->settings.lookback;
	ErrorContextCallback context = {error_context_stack, lookback_context, history->name};
	bool is_time = scd2_is_time_type(type);
	const char *most = is_time ? MAX_TIME_LOOKBACK : MAX_NUMBER_LOOKBACK;
	Datum amount;
	int level;

	if (strchr(text, '-') != NULL || strstr(text, "ago") != NULL ||
		(is_time ? scd2_looks_numeric(text) && strtod(text, NULL) != 0
				 : !scd2_is_number_type(type) || !scd2_looks_numeric(text)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("lookback \"%s\" does not suit watermark_column \"%s\" of history \"%s\"",
					   text, history->settings.watermark_column, history->name),
				errhint(
					"Use a positive interval with its unit, such as '2 hours', for times, and a number such as '1000' for numbers."),
				scd2_errcolumn(history, history->settings.watermark_column));

	error_context_stack = &context;
	level = scd2_pin_styles();
	amount = scd2_text_value(is_time ? INTERVALOID : NUMERICOID, text);
	scd2_unpin(level);
	error_context_stack = context.previous;

	if (DatumGetBool(
			DirectFunctionCall2(is_time ? interval_gt : numeric_gt, amount,
								scd2_text_value(is_time ? INTERVALOID : NUMERICOID,
												most))))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("lookback \"%s\" of history \"%s\" is over %s", text,
					   history->name, most),
				errhint(
					"Pass a smaller lookback. To read every row, clear watermark_column and lookback."),
				scd2_errcolumn(history, history->settings.watermark_column));
	return amount;
}

static Oid
lookback_type(const char *lookback)
{
	return scd2_looks_numeric(lookback) ? NUMERICOID : TIMESTAMPTZOID;
}

/* Raises an error if the history's lookback does not suit its watermark column. */
void
scd2_check_lookback(const History *history)
{
	const char *lookback = history->settings.lookback;
	Oid type;

	if (lookback == NULL)
		return;
	type = history->columns[history->watermark].base_type;
	if (scd2_is_text_type(type))
		type = lookback_type(lookback);
	(void) read_lookback(history, type);
}

static void
set_type(Watermark *watermark, Oid type)
{
	MemoryContext caller = MemoryContextSwitchTo(watermark->context);

	watermark->type = type;
	watermark->ordering.ssup_cxt = watermark->context;
	watermark->ordering.ssup_collation = watermark->column->collation;
	PrepareSortSupportFromOrderingOp(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr,
									 &watermark->ordering);
	get_typlenbyval(type, &watermark->typlen, &watermark->typbyval);
	MemoryContextSwitchTo(caller);
}

static int
compare(Watermark *watermark, Datum a, Datum b)
{
	return ApplySortComparator(a, false, b, false, &watermark->ordering);
}

/* The type that a text column is taken to hold, given its first value. */
static Oid
classify(const char *text, const char *locale)
{
	size_t digits;
	char *plain;

	if (scd2_parse_number(locale, text, &plain) == NULL)
		text = plain;
	else if (locale != NULL)
	{
		/* Another locale's number is refused as a number, and not taken for a token. */
		text = scd2_fold_text(scd2_locale(locale), text);
		if (!scd2_looks_like_date(text) && scd2_looks_like_number(text))
			return NUMERICOID;
	}
	digits = strspn(text, "0123456789");
	if (scd2_is_plain_number(text) && !(text[0] == '0' && digits > 1))
		return NUMERICOID;

	/* Tokens such as ULIDs sort as they are; 03/04/2025 and 0/16B3748 do not. */
	return strpbrk(text, "/., ") != NULL ||
				   (digits > 0 && digits <= 4 && text[digits] == '-') ||
				   (digits == 8 && text[digits] == 'T' &&
					strspn(text + 9, "0123456789") == 6)
			   ? TIMESTAMPTZOID
			   : TEXTOID;
}

static bool
is_found_type(Oid type)
{
	return type == NUMERICOID || type == TIMESTAMPTZOID || type == TEXTOID;
}

static const char *
read_text(Watermark *watermark, const char *text, Datum *value)
{
	const char *lookback = watermark->history->settings.lookback;
	const char *locale = watermark->history->settings.source_locale;
	Oid type = watermark->type;
	TimeValue time;
	const char *cause = NULL;
	char *number = NULL;

	/* The lookback tells whether 20250310 is a number or a day. */
	if (!OidIsValid(type))
		type = lookback ? lookback_type(lookback) : classify(text, locale);

	if (type == TIMESTAMPTZOID)
		cause = scd2_parse_time(locale, text, &time);
	else if (type == NUMERICOID)
	{
		cause = scd2_parse_number(locale, text, &number);
		if (cause != NULL && locale == NULL)
			cause = "it is not a number, as the watermark is";
	}
	else if (type == TEXTOID && watermark->token_length > 0 &&
			 strlen(text) != watermark->token_length)
		cause = "it is not a token of the same length as the watermark";
	if (cause != NULL)
		return cause;

	if (!OidIsValid(watermark->type))
		set_type(watermark, type);
	watermark->token_length = strlen(text);
	watermark->may_lack_zone = type == TIMESTAMPTZOID && time.form != FORM_INSTANT;
	*value = type == TIMESTAMPTZOID
				 ? TimestampTzGetDatum(scd2_stored_instant(watermark->history,
														   watermark->column->name, time))
				 : scd2_text_value(type, type == NUMERICOID ? number : text);
	return NULL;
}

/* False if the row has no watermark; then *cause says why, unless it is just NULL. */
static bool
read_value(Watermark *watermark, const Row *row, Datum *value, const char **cause)
{
	int c = watermark->history->watermark;
	char *text;

	*cause = NULL;
	if (row->nulls[c])
		return false;
	*value = row->values[c];
	if (!watermark->is_text)
		return true;

	text = scd2_trimmed_text(watermark->column->base_type, *value);
	return *text != '\0' && (*cause = read_text(watermark, text, value)) == NULL;
}

/* Sets the bound.  It rounds down, so that a coarse column errs toward reading more. */
static void
set_bound(Watermark *watermark)
{
	Oid type = watermark->type;
	Datum amount;

	watermark->has_bound = true;
	watermark->bound =
		datumCopy(watermark->greatest, watermark->typbyval, watermark->typlen);
	if (watermark->history->settings.lookback == NULL)
		return;

	amount = read_lookback(watermark->history, type);
	if (scd2_is_time_type(type))
	{
		Datum bound =
			DirectFunctionCall2(timestamp_mi_interval,
								TimestampGetDatum(
									scd2_typed_time(type, watermark->greatest).value),
								amount);

		watermark->bound =
			type == DATEOID ? DirectFunctionCall1(timestamp_date, bound) : bound;
	}
	else
	{
		Datum bound =
			DirectFunctionCall2(numeric_sub,
								scd2_text_value(NUMERICOID,
												scd2_value_text(type,
																watermark->greatest)),
								amount);

		if (scd2_is_integer_type(type))
		{
			bound = DirectFunctionCall1(numeric_floor, bound);
			watermark->has_bound =
				DatumGetFloat8(DirectFunctionCall1(numeric_float8, bound)) >
				-ldexp(1, watermark->typlen * BITS_PER_BYTE - 1);
		}
		if (watermark->has_bound)
			watermark->bound = scd2_text_value(type, scd2_value_text(NUMERICOID, bound));
	}
}

/* Takes up the watermark in the spec.  NULL if this load neither uses nor moves one. */
Watermark *
scd2_watermark_begin(const LoadTarget *target, const LoadSpec *spec)
{
	const History *history = target->history;
	const char *stored = spec->watermark.value;
	Oid found = spec->watermark.type;
	Watermark *watermark;

	if (spec->kind != LOAD_MERGE || history->watermark == NO_COLUMN ||
		!scd2_provides(target, history->watermark))
		return NULL;

	watermark = palloc0(sizeof(Watermark));
	watermark->history = history;
	watermark->column = &history->columns[history->watermark];
	watermark->context = CurrentMemoryContext;
	watermark->clock = spec->start;
	watermark->is_text = scd2_is_text_type(watermark->column->base_type);
	watermark->may_lack_zone = watermark->column->base_type != TIMESTAMPTZOID;

	/* The owner can edit the run log, so an unexpected type voids the watermark. */
	if (watermark->is_text && !is_found_type(found))
		stored = NULL;
	if (!watermark->is_text)
		set_type(watermark, watermark->column->base_type);
	else if (stored != NULL)
	{
		set_type(watermark, found);
		watermark->token_length = strlen(stored);
	}

	if (stored != NULL)
	{
		int level = scd2_pin_styles();

		watermark->has_greatest = true;
		watermark->greatest = scd2_text_value(watermark->type, stored);
		if (spec->absence != ABSENCE_COMPLETE)
			set_bound(watermark);
		scd2_unpin(level);
	}
	return watermark;
}

/* Can a row be stale?  The watermark may be NULL. */
bool
scd2_watermark_has_bound(const Watermark *watermark)
{
	return watermark != NULL && watermark->has_bound;
}

/*
 * Must all rows of an entity be read, if one is at or past the bound?  That is so in sync
 * time with order_by: a stored version has no rank, so a row can only be ranked against
 * the entity's other rows.  The watermark may be NULL.
 */
bool
scd2_reads_whole_entities(const Watermark *watermark)
{
	return scd2_watermark_has_bound(watermark) && !watermark->history->event_time &&
		   watermark->history->order.count > 0;
}

/* Has the source's query pass the rows from this stale one on.  They stay stale. */
void
scd2_watermark_reach_back(Watermark *watermark, const Row *row)
{
	MemoryContext caller;
	const char *cause;
	Datum value;

	if (!read_value(watermark, row, &value, &cause) ||
		(watermark->reaches_back && compare(watermark, value, watermark->oldest) >= 0))
		return;
	caller = MemoryContextSwitchTo(watermark->context);
	watermark->oldest = datumCopy(value, watermark->typbyval, watermark->typlen);
	watermark->reaches_back = true;
	MemoryContextSwitchTo(caller);
}

/* Does the load need any of the stale rows? */
bool
scd2_needs_stale_rows(const Watermark *watermark)
{
	return watermark->reaches_back || scd2_reads_whole_entities(watermark);
}

static char *
text_of(const Watermark *watermark, Datum value)
{
	int level = scd2_pin_styles();
	char *text = scd2_value_text(watermark->type, value);

	scd2_unpin(level);
	return text;
}

/*
 * A condition on the source's own column that passes at least the rows that are not
 * stale, and those that it reaches back to.  NULL if SQL cannot say that.
 */
char *
scd2_watermark_condition(const Watermark *watermark, Form_pg_attribute source,
						 const char *alias)
{
	Oid type = getBaseType(source->atttypid);
	char *column = psprintf("%s.%s", alias, quote_identifier(NameStr(source->attname)));
	Datum least = watermark->reaches_back ? watermark->oldest : watermark->bound;
	StringInfoData sql;
	char *bound;

	if (!watermark->has_bound)
		return NULL;
	bound = psprintf("%s::%s", quote_literal_cstr(text_of(watermark, least)),
					 scd2_type_sql(watermark->type, -1));

	initStringInfo(&sql);
	if (scd2_is_integer_type(type) && scd2_is_integer_type(watermark->type))
		appendStringInfo(&sql, "%s OPERATOR(pg_catalog.>=) %s", column, bound);
	else if (type == watermark->type && !watermark->is_text)
		generate_operator_clause(&sql, column, source->atttypid,
								 get_negator(
									 lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr),
								 bound, type);
	else
		return NULL;
	return psprintf("(%s OR %s IS NULL)", sql.data, column);
}

/* Sets whether the row is stale.  Returns NULL, or why its value cannot be read. */
const char *
scd2_watermark_test(Watermark *watermark, const Row *row, bool *stale)
{
	const char *cause;
	Datum value;

	*stale = read_value(watermark, row, &value, &cause) && watermark->has_bound &&
			 compare(watermark, value, watermark->bound) < 0;
	return cause;
}

/* Compares two rows' values of the watermark column.  A row without one is the lesser. */
int
scd2_watermark_compare(Watermark *watermark, const Row *a, const Row *b)
{
	const char *cause;
	Datum left;
	Datum right;
	bool has_left = read_value(watermark, a, &left, &cause);
	bool has_right = read_value(watermark, b, &right, &cause);

	return has_left && has_right ? compare(watermark, left, right) : has_left - has_right;
}

/* An infinite or NaN watermark would hide every row from then on. */
static bool
is_finite(Oid type, Datum value)
{
	if (type == DATEOID)
		return !DATE_NOT_FINITE(DatumGetDateADT(value));
	if (scd2_is_time_type(type))
		return !TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value));
	if (type == NUMERICOID)
		return !numeric_is_nan(DatumGetNumeric(value)) &&
			   !numeric_is_inf(DatumGetNumeric(value));
	if (type == FLOAT4OID || type == FLOAT8OID)
		return isfinite(type == FLOAT4OID ? DatumGetFloat4(value)
										  : DatumGetFloat8(value));
	return true;
}

/* Is the value a time that does not say its zone, with no source_time_zone to say it? */
static bool
lacks_zone(const Watermark *watermark)
{
	return scd2_is_time_type(watermark->type) && watermark->may_lack_zone &&
		   watermark->history->settings.source_time_zone == NULL;
}

/* Is a finite value of a time type later than the clock?  UTC serves for a missing zone. */
static bool
is_later_time(const Watermark *watermark, Datum value, TimestampTz clock)
{
	const History *history = watermark->history;
	TimeValue time;

	/* The source's day may begin before the business day. */
	if (watermark->type == DATEOID)
		return DatumGetDateADT(value) > scd2_day_of(clock, history->zone) &&
			   (history->source_zone == NULL ||
				DatumGetDateADT(value) > scd2_day_of(clock, history->source_zone));

	/* No zone is a day from UTC, so only a time near the clock needs one. */
	time = scd2_typed_time(watermark->type, value);
	if (time.value < clock - USECS_PER_DAY || time.value > clock + USECS_PER_DAY ||
		history->source_zone == NULL)
		return time.value > clock;
	return scd2_stored_instant(history, watermark->column->name, time) > clock;
}

/*
 * Is a finite value ahead of the clock?  A number is a time in the effective column, and
 * where there is none, so that epoch_unit can describe no other column than this.
 */
static bool
is_ahead(const Watermark *watermark, Datum value, TimestampTz clock)
{
	const History *history = watermark->history;
	bool is_effective = history->watermark == history->effective;
	TimestampTz instant;

	/* The history's own reading of the effective column settles that one's zone. */
	if (scd2_is_time_type(watermark->type))
		return is_later_time(watermark, value,
							 lacks_zone(watermark) && !is_effective
								 ? clock + MAX_ZONE_OFFSET
								 : clock);
	if (!is_effective)
		return history->effective == NO_COLUMN &&
			   history->settings.epoch_unit != EPOCH_UNSET &&
			   scd2_is_number_type(watermark->type) &&
			   scd2_from_epoch(scd2_value_text(watermark->type, value),
							   history->settings.epoch_unit, &instant) == NULL &&
			   instant > clock;
	if (watermark->is_text)
		value =
			scd2_text_value(watermark->column->base_type,
							scd2_spell_number(history->settings.source_locale,
											  scd2_value_text(watermark->type, value)));
	return scd2_event_time(history, value, &instant) == NULL && instant > clock;
}

/* Warns, once in a load, of a value that may only seem ahead for want of a setting. */
static void
warn_if_in_doubt(Watermark *watermark, Datum value, bool is_held_back)
{
	const History *history = watermark->history;
	bool is_time = scd2_is_time_type(watermark->type);

	if (watermark->has_warned[is_held_back] ||
		!(is_time
			  ? lacks_zone(watermark) && is_later_time(watermark, value, watermark->clock)
			  : is_held_back && history->effective == NO_COLUMN))
		return;
	watermark->has_warned[is_held_back] = true;
	ereport(
		WARNING, errcode(ERRCODE_WARNING),
		errmsg("history \"%s\": watermark_column \"%s\" has a value that is ahead of the clock",
			   history->name, watermark->column->name),
		is_held_back
			? errdetail(
				  "It does not move the watermark, so each merge reads its row again.")
			: errdetail(
				  "It is taken for a local time and moves the watermark. If it is not one, rows that are written until then are never read."),
		is_time
			? errhint(
				  "Set source_time_zone to the column's zone, or correct the source's times.")
			: errhint(
				  "Correct the source's times. If the column holds no times, clear epoch_unit."));
}

static void
raise_to(Watermark *watermark, Datum value)
{
	MemoryContext caller;
	bool is_held_back;

	if ((watermark->has_greatest && compare(watermark, value, watermark->greatest) <= 0) ||
		!is_finite(watermark->type, value))
		return;
	is_held_back = is_ahead(watermark, value, watermark->clock);
	warn_if_in_doubt(watermark, value, is_held_back);
	if (is_held_back)
		return;

	if (watermark->has_greatest && !watermark->typbyval)
		pfree(DatumGetPointer(watermark->greatest));
	caller = MemoryContextSwitchTo(watermark->context);
	watermark->greatest = datumCopy(value, watermark->typbyval, watermark->typlen);
	watermark->has_greatest = true;
	MemoryContextSwitchTo(caller);
}

/* Raises the watermark to the row's value, if that is greater, finite and not ahead. */
void
scd2_watermark_advance(Watermark *watermark, const Row *row)
{
	const char *cause;
	Datum value;

	if (read_value(watermark, row, &value, &cause))
		raise_to(watermark, value);
}

/* Is it known how the values compare?  A text column's first value decides that. */
bool
scd2_watermark_is_settled(const Watermark *watermark)
{
	return OidIsValid(watermark->type);
}

/*
 * For a copy of the load's watermark: advances it without a warning.  True if the row
 * would have any effect on the real one, provided that that gets all the rows of which
 * this was so.
 */
bool
scd2_watermark_shadow(Watermark *watermark, const Row *row)
{
	const char *cause;
	Datum value;

	if (!read_value(watermark, row, &value, &cause) ||
		(watermark->has_greatest && compare(watermark, value, watermark->greatest) <= 0))
		return false;
	watermark->has_warned[false] = watermark->has_warned[true] = true;
	raise_to(watermark, value);
	return true;
}

/*
 * Raises the watermark to that of a part of the history.  Each part judges a text
 * column by its own first value, and it is an error if they disagree.
 */
void
scd2_watermark_absorb(Watermark *watermark, SavedWatermark saved)
{
	int level;

	if (saved.value == NULL)
		return;
	if (!OidIsValid(watermark->type) && is_found_type(saved.type))
		set_type(watermark, saved.type);
	if (watermark->is_text &&
		(watermark->type != saved.type ||
		 (watermark->type == TEXTOID && watermark->token_length > 0 &&
		  watermark->token_length != strlen(saved.value))))
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("values of watermark_column \"%s\" of history \"%s\" cannot be compared",
					   watermark->column->name, watermark->history->name),
				errhint(
					"Write them all as ISO 8601 times, as plain numbers, or as tokens of one length."),
				scd2_errcolumn(watermark->history, watermark->column->name));

	watermark->token_length = strlen(saved.value);
	level = scd2_pin_styles();
	raise_to(watermark, scd2_text_value(watermark->type, saved.value));
	scd2_unpin(level);
}

/* The greatest value so far, for the run log. */
SavedWatermark
scd2_watermark_save(const Watermark *watermark)
{
	return (SavedWatermark){watermark->has_greatest
								? text_of(watermark, watermark->greatest)
								: NULL,
							watermark->type};
}

/* Was this watermark behind the clock when a run logged it, and is it so now? */
static bool
was_behind(const char *text, TimestampTz logged, void *arg)
{
	const Watermark *watermark = arg;

	return !is_ahead(watermark, scd2_text_value(watermark->type, text),
					 Min(logged, watermark->clock));
}

/*
 * Lowers the spec's watermark if it is ahead of the clock, as release 1.0 could leave it.
 * It goes back to the last one that was not, so that every row that it hid is read.
 * Gives a WARNING and returns a notice for the log, which leaves the value out since no
 * erasure would find it there.  Returns NULL if nothing is wrong.
 */
char *
scd2_lower_watermark(const LoadTarget *target, LoadSpec *spec)
{
	Watermark *watermark = scd2_watermark_begin(target, spec);
	const History *history = target->history;
	char *ahead;

	if (watermark == NULL || !watermark->has_greatest ||
		!is_ahead(watermark, watermark->greatest, watermark->clock))
		return NULL;

	ahead = spec->watermark.value;
	spec->watermark.value =
		scd2_find_logged_watermark(history,
								   watermark->is_text ? watermark->type : InvalidOid,
								   was_behind, watermark);
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("history \"%s\": the watermark, %s, lies in the future", history->name,
				   ahead),
			spec->watermark.value != NULL
				? errdetail("It is lowered to %s, so that the rows that it hid are read.",
							spec->watermark.value)
				: errdetail("It is cleared, so that the rows that it hid are read."),
			errhint("Correct the source's times in column \"%s\", or check source_time_zone.",
					watermark->column->name));
	return pstrdup("the watermark lies in the future");
}
