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

#include "load/load.h"

#if defined(__has_include) && !defined(SCD2_WITHOUT_XXHASH)
#if __has_include(<xxhash.h>)
#define XXH_INLINE_ALL
#include <xxhash.h>
#endif
#endif

/* Longer values are hashed where they lie, not copied into the buffer. */
#define LONG_VALUE 1024

/* xxHash where its header is installed; the server's own hash is slower. */
static inline Fingerprint
hash128(const char *data, int length, uint64 seed)
{
#if defined(XXH_VERSION_NUMBER) && XXH_VERSION_NUMBER >= 800
	XXH128_hash_t hash = XXH3_128bits_withSeed(data, length, seed);

	return (Fingerprint){hash.low64, hash.high64};
#else
	return (Fingerprint){hash_bytes_extended((const unsigned char *) data, length, seed),
						 hash_bytes_extended((const unsigned char *) data, length, ~seed)};
#endif
}

void
scd2_hasher_init(Hasher *hasher, const Layout *layout, ColumnSet columns, bool with_time)
{
	hasher->layout = layout;
	hasher->columns = columns;
	hasher->with_time = with_time;
	hasher->seed = pg_prng_uint64(&pg_global_prng_state);

	/* Room for the worst row, so that appending needs no check. */
	initStringInfo(&hasher->buffer);
	enlargeStringInfo(&hasher->buffer,
					  (columns.count + 1) * (LONG_VALUE + (int) sizeof(int)));
}

/*
 * Not memcpy, which gcc turns into a slow "rep movs" when it knows the length
 * is bounded.
 */
static inline char *
append(char *next, const void *data, size_t length)
{
	return (char *) memmove(next, data, length) + length;
}

static inline char *
append_bytes(const Hasher *hasher, char *next, const char *data, int length)
{
	Fingerprint hash;

	next = append(next, &length, sizeof(length));
	if (length <= LONG_VALUE)
		return append(next, data, length);
	hash = hash128(data, length, hasher->seed);
	return append(next, &hash, sizeof(hash));
}

/* Leaks detoasted values into the current memory context. */
Fingerprint
scd2_fingerprint(Hasher *hasher, const Row *row)
{
	char *next = hasher->buffer.data;

	if (hasher->with_time)
		next = append(next, &row->at, sizeof(row->at));

	foreach_column(c, hasher->columns)
	{
		Form_pg_attribute column = TupleDescAttr(hasher->layout->desc, c);
		Datum value = row->values[c];

		*next++ = (char) row->nulls[c];
		if (row->nulls[c])
			continue;

		if (column->attbyval)
			next = append(next, &value, sizeof(value));
		else if (column->attlen == -1)
		{
			struct varlena *plain = (struct varlena *) DatumGetPointer(value);

			if (VARATT_IS_EXTERNAL(plain) || VARATT_IS_COMPRESSED(plain))
				plain = pg_detoast_datum_packed(plain);
			next = append_bytes(hasher, next, VARDATA_ANY(plain),
								(int) VARSIZE_ANY_EXHDR(plain));
		}
		else
			next = append_bytes(hasher, next, DatumGetPointer(value),
								(int) datumGetSize(value, false, column->attlen));
	}
	return hash128(hasher->buffer.data, (int) (next - hasher->buffer.data), hasher->seed);
}
