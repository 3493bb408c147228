/*
 * changes.h
 *	  Compares each version with the live one before it.
 */
#ifndef SCD2_CHANGES_H
#define SCD2_CHANGES_H

#include "read/read.h"

typedef struct Change
{
	int number; /* of the field */
	TimestampTz at;
	NullableDatum old_value;
	NullableDatum new_value;
	bool is_gap; /* a deletion that only a gap shows; its version is the one before */
} Change;

typedef struct Comparison
{
	Walk walk; /* first, so that its callbacks can find the rest */
	pg_tz *zone;
	TimestampTz since;
	TimestampTz last;
	int deleted;   /* the number of the field _deleted, or NAME_UNKNOWN */
	bool has_live; /* Walk.kept has a live version of this entity */
	bool shows_gaps;
	Datum previous_row; /* that version's Walk.extra; kept only if it shows gaps */

	/* The caller sets these. */
	void (*report)(struct Comparison *comparison, const Change *change);
	bool looks_ahead; /* it calls scd2_report_gap itself, after each version */
} Comparison;

typedef void (*WalkInit)(Walk *walk, const History *history, List *fields);

/* changes.c */
extern const History *scd2_begin_comparison(Comparison *comparison,
											FunctionCallInfo fcinfo, int argno,
											WalkInit init);
extern void scd2_report_gap(Comparison *comparison, TimestampTz next);
extern void scd2_compare_all(Comparison *comparison, const char *extra);

#endif
