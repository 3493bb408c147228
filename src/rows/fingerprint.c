/*
 * fingerprint.c
 *	  A seeded 128-bit hash of the bytes of some columns of a row.
 *
 * Equal fingerprints mean equal values.  The reverse does not hold (1.0 and
 * 1.00), so they serve only to skip work.  They are never stored.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "utils/datum.h"

#include "rows/rows.h"

#ifdef SCD2_WITH_XXHASH
#define XXH_INLINE_ALL
#include <xxhash.h>
#endif

/* A build without xxHash uses the server's own hash, which is slower. */
static inline Fingerprint
hash128(const char *data, int length, uint64 seed)
{
#ifdef SCD2_WITH_XXHASH
	XXH128_hash_t hash = XXH3_128bits_withSeed(data, length, seed);

	return (Fingerprint){hash.low64, hash.high64};
#else
	return (Fingerprint){hash_bytes_extended((const unsigned char *) data, length, seed),
						 hash_bytes_extended((const unsigned char *) data, length, ~seed)};
#endif
}

/* Sets up a hasher with a random seed.  Only its own fingerprints can be compared. */
void
scd2_hasher_init(Hasher *hasher, const RowFormat *format, ColumnSet columns,
				 bool with_time)
{
	Size size = sizeof(TimestampTz);

	*hasher = (Hasher){format, columns, with_time, pg_prng_uint64(&pg_global_prng_state)};
	foreach_column(c, columns)
	{
		scd2_add_member(TupleDescAttr(format->desc, c)->attbyval ? &hasher->by_value
																 : &hasher->by_reference,
						c);
		size += 2 + Max(format->lengths[c], VARATT_SHORT_MAX);
	}

	/*
	 * The buffer fits any row, since no column is a cstring.  So appending needs no
	 * check.
	 */
	hasher->buffer = palloc(size);
}

/* Has it leave out ignored paths, so that rows which differ only there hash alike. */
void
scd2_hasher_ignore_paths(Hasher *hasher)
{
	ColumnSet all = hasher->by_reference;

	hasher->by_reference = (ColumnSet){0};
	foreach_column(c, all)
		scd2_add_member(hasher->format->history->columns[c].ignored_paths != NIL
							? &hasher->in_part
							: &hasher->by_reference,
						c);
}

/* Uses memmove, because gcc turns a memcpy of bounded length into a slow "rep movs". */
static inline char *
append(char *next, const void *data, size_t length)
{
	return (char *) memmove(next, data, length) + length;
}

/*
 * Appends a value that has no short header.  A short one gets the form that it would
 * have in a tuple, and a long one is replaced by its hash.
 */
static pg_noinline char *
append_varlena(const Hasher *hasher, char *next, struct varlena *value)
{
	struct varlena *plain = pg_detoast_datum_packed(value);
	int length = (int) VARSIZE_ANY_EXHDR(plain);
	Fingerprint hash;

	if (length + VARHDRSZ_SHORT <= VARATT_SHORT_MAX)
	{
		SET_VARSIZE_SHORT(next, length + VARHDRSZ_SHORT);
		return append(next + VARHDRSZ_SHORT, VARDATA_ANY(plain), length);
	}

	*next++ = '\0'; /* no short header is 0 */
	hash = hash128(VARDATA_ANY(plain), length, hasher->seed);
	return append(next, &hash, sizeof(hash));
}

/* Appends what is compared of a JSON value, after a byte that says which form that has. */
static char *
append_json(const Hasher *hasher, char *next, const Row *row, int c)
{
	Jsonb *part = scd2_compared_json(hasher->format->equality[c], row->values[c]);

	*next++ = (char) (part != NULL);
	return append_varlena(hasher, next,
						  (struct varlena *) (part != NULL
												  ? (Pointer) part
												  : DatumGetPointer(row->values[c])));
}

/*
 * Hashes which values are null, then the others: those passed by value, then the rest.
 * Short values that lie side by side in a tuple are copied as one.  Leaks detoasted
 * values into the current memory context.
 */
Fingerprint
scd2_fingerprint(const Hasher *hasher, const Row *row)
{
	const Datum *values = row->values;
	const bool *nulls = row->nulls;
	const int16 *lengths = hasher->format->lengths;
	char *flags = hasher->buffer;
	char *next = flags + hasher->columns.count;
	const char *run = flags;
	size_t run_length = 0;

	if (hasher->with_time)
		next = append(next, &row->at, sizeof(row->at));

	foreach_column(c, hasher->by_value)
	{
		*flags++ = (char) nulls[c];
		next = append(next, &(Datum){nulls[c] ? 0 : values[c]}, sizeof(Datum));
	}

	foreach_column(c, hasher->by_reference)
	{
		char *value = DatumGetPointer(values[c]);

		*flags++ = (char) nulls[c];
		if (nulls[c])
			continue;
		if (value != run + run_length)
		{
			next = append(next, run, run_length);
			run = value;
			run_length = 0;
		}

		if (lengths[c] != -1)
			run_length += datumGetSize(values[c], false, lengths[c]);
		else if (VARATT_IS_SHORT(value) && !VARATT_IS_EXTERNAL(value))
			run_length += VARSIZE_SHORT(value);
		else
		{
			next = append_varlena(hasher, append(next, run, run_length),
								  (struct varlena *) value);
			run_length = 0;
		}
	}
	next = append(next, run, run_length);

	foreach_column(c, hasher->in_part)
	{
		*flags++ = (char) nulls[c];
		if (!nulls[c])
			next = append_json(hasher, next, row, c);
	}
	return hash128(hasher->buffer, (int) (next - hasher->buffer), hasher->seed);
}
