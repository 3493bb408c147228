/*
 * fates.c
 *	  Notes in two bits what has become of each version since an instant.
 *
 * This only saves work.  Most versions have since been left alone, closed, or added,
 * and a scan of the history can allow for that as it goes.  Only the others need undo.c.
 *
 * Fates are a bytea, so that a query can compute them once and look each row up.
 */
#include "postgres.h"

#include "read/known.h"

#define FATE_BITS 2
#define FATE_MASK ((1 << FATE_BITS) - 1)
#define FATES_PER_BYTE (BITS_PER_BYTE / FATE_BITS)

/*
 * Fates take at most 64 MB.  The limit is a constant because both parts of a query
 * must compute the same fates, even if a cursor's parameters change between them.
 */
#define MAX_FATES ((uint64) FATES_PER_BYTE << 26)

struct Fates
{
	int32 vl_len_;
	bool is_lacking; /* see scd2_lacks_fates */
	bool has_revised;
	uint8 first_id[sizeof(int64)]; /* a bytea is not aligned for more */
	uint8 bits[FLEXIBLE_ARRAY_MEMBER];
};

/* Where a version's bits are, counted in fates.  False if they are not there. */
static bool
find_fate(const Fates *fates, int64 version_id, uint64 *position)
{
	int64 first;

	if (VARSIZE(fates) <= offsetof(Fates, bits))
		return false;
	memcpy(&first, fates->first_id, sizeof(first));
	*position = (uint64) version_id - (uint64) first;
	return *position / FATES_PER_BYTE < VARSIZE(fates) - offsetof(Fates, bits);
}

/* A version's fate.  One whose id lies beyond those of the history has been removed. */
Fate
scd2_fate(const Fates *fates, int64 version_id)
{
	uint64 n;

	if (!find_fate(fates, version_id, &n))
		return FATE_REVISED;
	return (fates->bits[n / FATES_PER_BYTE] >> n % FATES_PER_BYTE * FATE_BITS) &
		   FATE_MASK;
}

/* Is the fate of any version that exists or has existed FATE_REVISED? */
bool
scd2_has_revised(const Fates *fates)
{
	return fates->is_lacking || fates->has_revised;
}

/* Did the ids lie too far apart?  Then every version counts as FATE_REVISED. */
bool
scd2_lacks_fates(const Fates *fates)
{
	return fates->is_lacking;
}

static void
note_revision(const Revision *revision, void *arg)
{
	Fates *fates = arg;
	Fate former = scd2_fate(fates, revision->version_id);
	Fate fate = revision->kind == REVISION_ADDED	? FATE_ADDED
				: revision->kind == REVISION_CLOSED ? FATE_CLOSED
													: FATE_REVISED;
	uint64 n;

	fates->has_revised |= fate == FATE_REVISED;
	if (fate > former && find_fate(fates, revision->version_id, &n))
		fates->bits[n / FATES_PER_BYTE] ^= (fate ^ former)
										   << n % FATES_PER_BYTE * FATE_BITS;
}

static void
keep_bounds(TupleTableSlot *slot, void *arg)
{
	for (int i = 0; i < 2; i++)
		((int64 *) arg)[i] = DatumGetInt64(slot->tts_values[i]);
}

/* The fates of all of a history's versions.  The reader must not be of one entity. */
Fates *
scd2_collect_fates(const TrailReader *reader, TimestampTz after)
{
	SavedRole saved = scd2_enter_owner(reader->trail);
	int64 bounds[2];
	uint64 span;
	Size size;
	Fates *fates;

	scd2_for_each_row(
		psprintf("SELECT coalesce(min(_version_id), 0), coalesce(max(_version_id), 0) FROM %s",
				 reader->history->sql),
		NULL, keep_bounds, bounds);
	scd2_leave_role(saved);

	span = (uint64) bounds[1] - (uint64) bounds[0];
	size = offsetof(Fates, bits) + (span < MAX_FATES ? span / FATES_PER_BYTE + 1 : 0);
	fates = palloc0(size);
	SET_VARSIZE(fates, size);
	memcpy(fates->first_id, &bounds[0], sizeof(int64));
	fates->is_lacking = span >= MAX_FATES;
	if (!fates->is_lacking)
		scd2_scan_trail(reader, after, false, note_revision, fates);
	return fates;
}

/*
 * _scd2_closed_since(fates, version_id): true if the version has been closed since, and
 * false if it is untouched.  NULL for any other fate.
 */
SCD2_FUNCTION(scd2_closed_since, 2, 0)
{
	Fate fate;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();
	fate = scd2_fate((Fates *) PG_GETARG_BYTEA_P(0), PG_GETARG_INT64(1));
	if (fate > FATE_CLOSED)
		PG_RETURN_NULL();
	PG_RETURN_BOOL(fate == FATE_CLOSED);
}
