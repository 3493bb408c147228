/*
 * closed.c
 *	  Reads and writes the register of a ledger's closed months, which the view
 *	  scd2_closed_months shows.
 *
 * The register is a companion, since a month may have been closed without rows.  If it
 * is missing, as after scd2_untrack, it is derived from the ledger's rows.  It is read
 * and written as its owner.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "ledger/ledger.h"

#define SHOWN_COLUMNS "month, closed_at, closed_by, frozen_rows, adjustments"
#define ALL_COLUMNS SHOWN_COLUMNS ", closed_with"

/*
 * Returns a query that derives the register from the ledger's rows.  A column that is
 * null throughout a month is assumed to have been added later, unless it is a measure.
 */
static char *
rebuilding_query(const History *ledger)
{
	StringInfoData filled;

	initStringInfo(&filled);
	for (int c = 0; c < ledger->ncolumns; c++)
	{
		const Column *column = &ledger->columns[c];

		if (scd2_has_name(column->name, ledger->settings.measures))
			appendStringInfo(&filled, ", %s", quote_literal_cstr(column->name));
		else if (OidIsValid(column->stored_type))
			appendStringInfo(&filled, ", CASE WHEN count(%s) > 0 THEN %s END",
							 quote_identifier(column->name),
							 quote_literal_cstr(column->name));
	}
	return psprintf("SELECT _for_month, min(_recorded_at), NULL::text, count(*) FILTER (WHERE _kind = 'closing'),"
					" count(*) FILTER (WHERE _kind <> 'closing'), array_remove(ARRAY[NULL::text%s], NULL)"
					" FROM %s GROUP BY _for_month",
					filled.data, ledger->sql);
}

/*
 * Returns a query for these columns of the register, and switches to a role that can
 * run it.  The caller passes *saved to scd2_leave_role afterwards.
 */
static char *
begin_reading(const History *ledger, const char *columns, SavedRole *saved)
{
	Oid companion = scd2_find_companion(ledger, COMPANION_MONTHS);

	*saved = scd2_enter_owner(OidIsValid(companion) ? companion : ledger->relid);
	return psprintf("SELECT %s FROM %s ORDER BY month", columns,
					OidIsValid(companion)
						? scd2_relation_sql(companion)
						: psprintf("(%s) m (" ALL_COLUMNS ")", rebuilding_query(ledger)));
}

/*
 * Raises an error if the ledger no longer has a column that a month was closed with.
 * If it was renamed, it would be taken for a later column, and changes in it would not
 * be booked.
 */
static void
require_columns(const History *ledger, const ClosedMonth *month)
{
	ListCell *cell;

	foreach(cell, month->columns)
	{
		if (get_attnum(ledger->relid, lfirst(cell)) == InvalidAttrNumber)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("ledger \"%s\" has lost column \"%s\", with which month %s was closed",
						   ledger->name, (char *) lfirst(cell),
						   scd2_day_text(month->days.first)),
					errhint(
						"If it was renamed or dropped on purpose, call scd2_untrack, and close that month again with the present settings. Its rows stay as they are."),
					scd2_errcolumn(ledger, lfirst(cell)));
	}
}

/*
 * Returns the ledger's ClosedMonths, oldest first, under the active snapshot.  Raises
 * an error if a column of one is gone.  Except on the first call, use it before
 * scd2_prepare_target, which could add such a column again from the source.
 */
List *
scd2_closed_months(const Target *ledger)
{
	List *months = NIL;
	SavedRole saved;
	uint64 count = scd2_read(
		begin_reading(ledger->table, "month::date, closed_with::text[]", &saved));

	for (uint64 i = 0; i < count; i++)
	{
		ClosedMonth *month = palloc0(sizeof(ClosedMonth));
		Datum values[2];
		bool nulls[2];

		heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, values, nulls);
		month->days = scd2_ledger_month(ledger, DatumGetDateADT(values[0]));
		month->columns = nulls[1] ? NIL : scd2_text_list(values[1], "closed_with");
		require_columns(ledger->table, month);
		months = lappend(months, month);
	}
	scd2_leave_role(saved);
	return months;
}

/* Returns the ClosedMonth in the list that starts on this day, or NULL. */
ClosedMonth *
scd2_find_month(List *months, DateADT first_day)
{
	ListCell *cell;

	foreach(cell, months)
	{
		if (((ClosedMonth *) lfirst(cell))->days.first == first_day)
			return lfirst(cell);
	}
	return NULL;
}

/* Runs the statement "verb <register> rest", first creating the register if need be. */
static void
write_register(const Target *ledger, const char *verb, const char *rest)
{
	Oid companion = scd2_ensure_companion(ledger->table, COMPANION_MONTHS);
	SavedRole saved = scd2_enter_owner(companion);

	scd2_execute("%s %s %s", verb, scd2_relation_sql(companion), rest);
	scd2_leave_role(saved);
}

/*
 * Creates the register if it is missing, and fills it from the ledger's rows.  Call it
 * before writing to the ledger, or the new rows would be counted twice.
 */
void
scd2_ensure_register(const Target *ledger)
{
	if (!OidIsValid(scd2_find_companion(ledger->table, COMPANION_MONTHS)))
		write_register(ledger, "INSERT INTO",
					   psprintf("(" ALL_COLUMNS ") %s", rebuilding_query(ledger->table)));
}

/*
 * Records a month as closed now, by the current role, with this many rows and the
 * columns that the source has.  Replaces any earlier entry for it.
 */
void
scd2_register_month(const Target *ledger, DayRange month, int64 rows)
{
	char *day = scd2_day_sql(month.first);
	ColumnSet provided = scd2_provided_columns(ledger);
	List *names = NIL;

	foreach_column(c, provided)
		names = lappend(names, ledger->table->columns[c].name);

	write_register(ledger, "DELETE FROM", psprintf("WHERE month = %s", day));
	write_register(ledger, "INSERT INTO",
				   psprintf("(" ALL_COLUMNS ") VALUES (%s, %s, %s, " INT64_FORMAT
							", 0, %s)",
							day, scd2_instant_sql(ledger->run.at),
							quote_literal_cstr(GetUserNameFromId(GetUserId(), false)),
							rows, scd2_text_array_sql(names)));
}

/* Adds "rows" to a closed month's count of adjustments. */
void
scd2_register_adjustments(const Target *ledger, DayRange month, int64 rows)
{
	write_register(ledger, "UPDATE",
				   psprintf("SET adjustments = adjustments + " INT64_FORMAT
							" WHERE month = %s",
							rows, scd2_day_sql(month.first)));
}

/*
 * _scd2_list_months(ledger): returns one ledger's rows of the view scd2_closed_months,
 * and none if the table is no ledger or the current role may not read all of it.  Takes
 * AccessShareLock on it, and reads under the active snapshot.
 */
SCD2_FUNCTION(scd2_list_months, 1, 5)
{
	History *ledger = scd2_describe_visible(scd2_relation_argument(fcinfo, 0, "ledger"));

	InitMaterializedSRF(fcinfo, 0);
	if (ledger != NULL && ledger->settings.kind == KIND_LEDGER &&
		scd2_owner_can_reach(ledger->relid))
	{
		SavedRole saved;

		scd2_return_query(fcinfo, begin_reading(ledger, SHOWN_COLUMNS, &saved), NULL);
		scd2_leave_role(saved);
	}
	return (Datum) 0;
}
