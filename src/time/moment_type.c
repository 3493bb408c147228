/*
 * moment_type.c
 *	  The type scd2_moment: its text and binary forms, and its casts.
 *
 * A value remembers what kind of time it was made from, and no zone is applied until
 * moments.c resolves it.  Its text is ISO 8601.  Where that alone would not be read back
 * as the same value, the name of its kind comes first:
 *
 *		2025-03							a month
 *		2025-03-10						a day
 *		2025-03-10T14:00:00				a time in the business zone
 *		2025-03-10T14:00:00+00:00		an instant
 *		timestamp 2025-03-10T14:00:00	a time whose zone the call must give
 *		date infinity					any kind, outside the years 1 to 9999
 *
 * Views hold such constants, so dumps depend on these forms.  The binary form is the same
 * text, since a driver that does not know the type can only send a string.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/syscache.h"

#include "common/common.h"
#include "time/time.h"

/* A datum of the type.  Tables may store it, so neither field can change. */
typedef struct StoredMoment
{
	Timestamp value;
	int64 kind; /* a position in kinds[] */
} StoredMoment;

StaticAssertDecl(sizeof(StoredMoment) == 16, "INTERNALLENGTH of scd2_moment is 16");

typedef struct MomentKind
{
	const char *prefix; /* NULL if the ISO 8601 form always suffices */
	Oid type;			/* whose input function reads what follows the prefix */
	TimeForm form;
	bool needs_zone;
} MomentKind;

static const MomentKind kinds[] = {{NULL, DATEOID, FORM_MONTH, false},
								   {"date ", DATEOID, FORM_DAY, false},
								   {"local ", TIMESTAMPOID, FORM_WALL_CLOCK, false},
								   {"timestamp ", TIMESTAMPOID, FORM_WALL_CLOCK, true},
								   {"timestamptz ", TIMESTAMPTZOID, FORM_INSTANT, false}};

static const MomentKind *
kind_of(Moment moment)
{
	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (kinds[i].form == moment.time.form && kinds[i].needs_zone == moment.needs_zone)
			return &kinds[i];
	}
	elog(ERROR, "unrecognized form of moment: %d", (int) moment.time.form);
}

static Datum
moment_datum(Moment moment)
{
	StoredMoment *stored = palloc(sizeof(StoredMoment));

	*stored = (StoredMoment){moment.time.value, kind_of(moment) - kinds};
	return PointerGetDatum(stored);
}

/* Unpacks a datum of type scd2_moment. */
Moment
scd2_datum_moment(Datum datum)
{
	const StoredMoment *stored = (const StoredMoment *) DatumGetPointer(datum);

	if (stored->kind < 0 || stored->kind >= (int64) lengthof(kinds))
		elog(ERROR, "unrecognized kind of moment: %lld", (long long) stored->kind);
	return (Moment){{kinds[stored->kind].form, stored->value},
					kinds[stored->kind].needs_zone};
}

/*
 * Is this base type scd2_moment?  The name is proof enough, because only a superuser can
 * create a base type of this length.  It also works in a database that is still at 1.0.
 */
bool
scd2_is_moment_type(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	Form_pg_type form;
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);
	form = (Form_pg_type) GETSTRUCT(tuple);
	result = form->typtype == TYPTYPE_BASE && form->typlen == sizeof(StoredMoment) &&
			 strcmp(NameStr(form->typname), "scd2_moment") == 0;
	ReleaseSysCache(tuple);
	return result;
}

/* The moment that a date, timestamp or timestamptz stands for. */
Moment
scd2_typed_moment(Oid type, Datum value)
{
	return (Moment){scd2_typed_time(type, value), type == TIMESTAMPOID};
}

/* Raises the error for text that is no moment.  "cause" is a clause that says why. */
void
scd2_refuse_moment(const char *text, const char *cause, MomentUse use)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
			errmsg("cannot read \"%s\" as a moment: %s", text, cause),
			use == MOMENT_MONTH
				? errhint("Write '2025-03', or any day of the month as '2025-03-10'.")
				: errhint(
					  "Write '2025-03-10', '2025-03-10 14:00' or '2025-03-10T14:00:00-03:00', or pass a timestamptz such as now()."));
}

/* The text without its prefix.  JSON's encoding ignores DateStyle and TimeZone. */
static char *
iso_text(Moment moment)
{
	static const int utc = 0;
	Oid type = kind_of(moment)->type;
	char *text;

	if (type != DATEOID)
		return JsonEncodeDateTime(NULL, TimestampGetDatum(moment.time.value), type, &utc);
	text = scd2_day_text(scd2_date_part(moment.time.value));
	if (moment.time.form == FORM_MONTH)
		*strrchr(text, '-') = '\0';
	return text;
}

static char *
format_moment(Moment moment)
{
	char *text = iso_text(moment);
	TimeValue parsed;

	if (!moment.needs_zone && scd2_parse_iso8601(text, &parsed) == NULL)
		return text;
	return psprintf("%s%s", kind_of(moment)->prefix, text);
}

/*
 * Reads a text that starts with a kind's prefix.  The server's input functions also take
 * "now" and forms that depend on the connection, so only what iso_text writes is
 * accepted.
 */
static Moment
parse_prefixed(const char *text, const MomentKind *kind)
{
	const char *rest = text + strlen(kind->prefix);
	Moment moment = {scd2_typed_time(kind->type, scd2_text_value(kind->type, rest)),
					 kind->needs_zone};

	if (strcmp(iso_text(moment), rest) != 0)
		scd2_refuse_moment(text, "it is not in the form that scd2_moment prints",
						   MOMENT_AT);
	return moment;
}

static Moment
parse_moment(const char *text)
{
	Moment moment = {0};
	const char *cause;

	scd2_limit_text(text, MAX_TEXT_BYTES, "a moment");
	cause = scd2_parse_iso8601(text, &moment.time);
	for (size_t i = 0; cause != NULL && i < lengthof(kinds); i++)
	{
		const char *prefix = kinds[i].prefix;

		if (prefix != NULL && strncmp(text, prefix, strlen(prefix)) == 0)
			return parse_prefixed(text, &kinds[i]);
	}
	if (cause != NULL)
		scd2_refuse_moment(text, cause, MOMENT_AT);
	return moment;
}

/* The type's input function. */
SCD2_FUNCTION(scd2_moment_in, 3, 0)
{
	return moment_datum(parse_moment(PG_GETARG_CSTRING(0)));
}

/* The type's output function. */
SCD2_FUNCTION(scd2_moment_out, 1, 0)
{
	PG_RETURN_CSTRING(format_moment(scd2_datum_moment(PG_GETARG_DATUM(0))));
}

/* The type's binary input function, which takes the bytes of its text. */
SCD2_FUNCTION(scd2_moment_recv, 3, 0)
{
	StringInfo buffer = (StringInfo) PG_GETARG_POINTER(0);
	int length;

	return moment_datum(
		parse_moment(pq_getmsgtext(buffer, buffer->len - buffer->cursor, &length)));
}

/* The type's binary output function, which gives the bytes of its text. */
SCD2_FUNCTION(scd2_moment_send, 1, 0)
{
	char *text = format_moment(scd2_datum_moment(PG_GETARG_DATUM(0)));
	StringInfoData buffer;

	pq_begintypsend(&buffer);
	pq_sendtext(&buffer, text, (int) strlen(text));
	PG_RETURN_BYTEA_P(pq_endtypsend(&buffer));
}

/* The cast from date. */
SCD2_FUNCTION(scd2_date_to_moment, 1, 0)
{
	return moment_datum(scd2_typed_moment(DATEOID, PG_GETARG_DATUM(0)));
}

/* The cast from timestamp. */
SCD2_FUNCTION(scd2_timestamp_to_moment, 1, 0)
{
	return moment_datum(scd2_typed_moment(TIMESTAMPOID, PG_GETARG_DATUM(0)));
}

/* The cast from timestamptz. */
SCD2_FUNCTION(scd2_timestamptz_to_moment, 1, 0)
{
	return moment_datum(scd2_typed_moment(TIMESTAMPTZOID, PG_GETARG_DATUM(0)));
}

/* The cast from text and varchar. */
SCD2_FUNCTION(scd2_text_to_moment, 1, 0)
{
	return moment_datum(parse_moment(TextDatumGetCString(PG_GETARG_DATUM(0))));
}
