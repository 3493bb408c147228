/*
 * reject_texts.c
 *	  Follows renamed, dropped and redacted columns in what the rejects show to people.
 *
 * A user who drops a column expects its values to be gone.  A reject has them in its
 * JSON, and may quote one in its reason.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "ddl/ddl.h"

/* An invalid row's JSON has the source's names, which may be other spellings. */
static List *
stored_names(const char *rejects)
{
	scd2_execute("SELECT DISTINCT jsonb_object_keys(_scd2_row) FROM %s", rejects);
	return scd2_result_texts();
}

/* An expression for the name that a column has in the _scd2_row of the reject "h". */
char *
scd2_written_name_sql(const char *name)
{
	char *literal = quote_literal_cstr(name);

	return psprintf("coalesce((SELECT min(k) FROM jsonb_object_keys(h._scd2_row) k"
					" WHERE NOT h._scd2_row ? %s AND lower(btrim(k)) = lower(btrim(%s))), %s)",
					literal, literal, literal);
}

/* An expression for a JSON column with its keys replaced as "cases" says; null drops one. */
static char *
rekeyed(const char *column, const char *cases)
{
	return psprintf("coalesce((SELECT jsonb_object_agg(name, value) FROM jsonb_each(%s),"
					" LATERAL (SELECT CASE key%s ELSE key END) n (name) WHERE name IS NOT NULL), '{}')",
					column, cases);
}

static bool
changes_any(List *from, List *to)
{
	ListCell *old;
	ListCell *new;

	forboth(old, from, new, to)
	{
		if (!scd2_same_text(lfirst(old), lfirst(new)))
			return true;
	}
	return false;
}

/*
 * Follows the renaming of the copies "from" to "to", where NULL stands for a dropped one.
 * Does nothing if no name changes.  Runs as the companion's owner.
 */
void
scd2_rename_in_rejects(Oid companion, List *from, List *to)
{
	char *rejects = scd2_relation_sql(companion);
	StringInfoData cases;
	StringInfoData reasons;
	ListCell *cell;

	initStringInfo(&cases);
	initStringInfo(&reasons);
	foreach(cell, changes_any(from, to) ? stored_names(rejects) : NIL)
	{
		char *stored = lfirst(cell);
		int copy = scd2_match_name(stored, from);
		char *name = copy < 0 ? stored : list_nth(to, copy);
		char *quoted = quote_literal_cstr(psprintf("\" in column \"%s\" ", stored));

		if (copy < 0 || scd2_same_text(name, list_nth(from, copy)))
			continue;
		appendStringInfo(&cases, " WHEN %s THEN %s", quote_literal_cstr(stored),
						 scd2_nullable_literal(name));
		appendStringInfo(&reasons, " WHEN strpos(_scd2_reason, %s) > 0 THEN %s", quoted,
						 name == NULL
							 ? "'a value was invalid, in a column that has since been dropped'"
							 : psprintf("replace(_scd2_reason, %s, %s)", quoted,
										quote_literal_cstr(
											psprintf("\" in column \"%s\" ", name))));
	}
	if (cases.len > 0)
		scd2_execute("UPDATE %s SET _scd2_key = %s, _scd2_row = %s, _scd2_reason = CASE%s ELSE _scd2_reason END",
					 rejects, rekeyed("_scd2_key", cases.data),
					 rekeyed("_scd2_row", cases.data), reasons.data);
}

/*
 * Appends the assignments that take these columns' values out of the rest of a reject "h",
 * and to "has_value" the conditions, each after OR, under which there is one to take out.
 *
 * Its digest goes too, since a short value could be guessed from that.  When the row comes
 * again, load/twins.c knows it by what remains.
 */
void
scd2_redact_reject_texts(List *names, StringInfo assignments, StringInfo has_value)
{
	StringInfo reasons = makeStringInfo();
	char *row = "h._scd2_row";
	ListCell *cell;

	foreach(cell, names)
	{
		char *written = scd2_written_name_sql(lfirst(cell));

		row = psprintf("jsonb_set(%s, ARRAY[%s], 'null', false)", row, written);
		appendStringInfo(
			reasons,
			" WHEN strpos(h._scd2_reason, concat('\" in column \"', %s, '\" ')) > 0 THEN %s",
			written,
			quote_literal_cstr(
				psprintf("a value in column \"%s\" was invalid, and has been redacted",
						 (char *) lfirst(cell))));
		appendStringInfo(has_value, " OR h._scd2_row ->> %s IS NOT NULL", written);
	}
	appendStringInfo(assignments,
					 ", _scd2_row = %s, _scd2_reason = CASE%s ELSE h._scd2_reason END,"
					 " _scd2_digest = sha256(uuid_send(gen_random_uuid()))",
					 row, reasons->data);
}
