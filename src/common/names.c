/*
 * names.c
 *	  Matches the names that users type against the names that exist.
 *
 * Lists of names are lists of C strings.  Callers match each of one list against another,
 * so the matching functions check for interrupts, and free what they allocate for each
 * pair.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "common/common.h"

/* Returns a copy in lower case, by the database's default collation. */
char *
scd2_fold_case(const char *name)
{
	return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

/* Returns the position of a name in a list, counted from 0, or NAME_UNKNOWN. */
int
scd2_exact_name(const char *name, List *names)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, names)
	{
		if (strcmp(name, lfirst(cell)) == 0)
			return foreach_current_index(cell);
	}
	return NAME_UNKNOWN;
}

/* Does the list have exactly this name? */
bool
scd2_has_name(const char *name, List *names)
{
	return scd2_exact_name(name, names) >= 0;
}

/* As lappend, but does nothing if the list has the name. */
List *
scd2_add_name(List *names, char *name)
{
	return scd2_has_name(name, names) ? names : lappend(names, name);
}

/* Returns a new list of those "names" that are not among "removed". */
List *
scd2_names_without(List *names, List *removed)
{
	List *rest = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		if (!scd2_has_name(lfirst(cell), removed))
			rest = lappend(rest, lfirst(cell));
	}
	return rest;
}

/* Are two strings equal, or both NULL? */
bool
scd2_same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* Returns a copy in lower case and trimmed, unless the name is nothing but spaces. */
static char *
fold_and_trim(const char *name)
{
	char *trimmed = scd2_trim(name);

	return scd2_fold_case(*trimmed != '\0' ? trimmed : name);
}

/* The position of the only name that folds as this one does; else why there is none. */
static int
match_folded(const char *name, List *names, char *(*fold)(const char *name))
{
	char *folded = fold(name);
	int found = NAME_UNKNOWN;
	ListCell *cell;

	foreach(cell, names)
	{
		char *other = fold(lfirst(cell));
		bool is_same = strcmp(folded, other) == 0;

		pfree(other);
		if (!is_same)
			continue;
		if (found != NAME_UNKNOWN)
			return NAME_AMBIGUOUS;
		found = foreach_current_index(cell);
	}
	return found;
}

/*
 * Returns the position of the exact match, else of the only match in another letter
 * case.  Returns NAME_AMBIGUOUS if there are several of those, and NAME_UNKNOWN if
 * none.
 */
int
scd2_match_any_case(const char *name, List *names)
{
	int found = scd2_exact_name(name, names);

	return found != NAME_UNKNOWN ? found : match_folded(name, names, scd2_fold_case);
}

/*
 * Matches a column's name, as scd2_match_any_case does.  Failing that, spaces around the
 * names do not count, since a CSV file's header often has some.
 */
int
scd2_match_name(const char *name, List *names)
{
	int found = scd2_match_any_case(name, names);

	return found != NAME_UNKNOWN ? found : match_folded(name, names, fold_and_trim);
}

/*
 * As scd2_match_name, but raises an error unless it finds one column.  The message says
 * that "argument" named the column, and that "relation" was searched.
 */
int
scd2_require_column(const char *name, List *names, const char *argument,
					const char *relation)
{
	int found = scd2_match_name(name, names);
	const char *nearest;

	if (found >= 0)
		return found;

	if (found == NAME_AMBIGUOUS)
	{
		bool is_case = scd2_match_any_case(name, names) == NAME_AMBIGUOUS;

		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("column \"%s\" named in %s is ambiguous in \"%s\"", name, argument,
					   relation),
				errdetail("Several columns differ from it only in %s.",
						  is_case ? "letter case" : "the spaces around them"),
				errhint("Write the name %s.", is_case ? "in the column's own letter case"
													  : "exactly as the column has it"));
	}

	nearest = scd2_nearest_name(name, names);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("column \"%s\" named in %s does not exist in \"%s\"", name, argument,
				   relation),
			nearest ? errhint("Perhaps you meant \"%s\".", nearest)
					: errhint("Name one of its columns."));
}

/* The name at the least edit distance, or NULL if there are no names. */
const char *
scd2_nearest_name(const char *name, List *names)
{
	char *folded = scd2_fold_case(name);
	const char *nearest = NULL;
	int least = INT_MAX;
	ListCell *cell;

	/*
	 * Give up on a very long name: it is no typo, and the distance takes quadratic
	 * time.
	 */
	if (strlen(folded) > (size_t) NAMEDATALEN * 4)
		return NULL;

	foreach(cell, names)
	{
		char *other = scd2_fold_case(lfirst(cell));
		int distance = varstr_levenshtein(folded, (int) strlen(folded), other,
										  (int) strlen(other), 1, 1, 2, true);

		if (distance < least)
		{
			least = distance;
			nearest = lfirst(cell);
		}
	}
	return nearest;
}

/* Returns a copy in lower case, without the ASCII characters that separate words. */
static char *
letters_of(const char *name)
{
	char *letters = fold_and_trim(name);
	char *end = letters;

	for (const char *c = letters; *c != '\0'; c++)
	{
		if (IS_HIGHBIT_SET(*c) || isalnum((unsigned char) *c))
			*end++ = *c;
	}
	*end = '\0';
	return letters;
}

/*
 * Returns the one of "names" that is most likely a column's name written otherwise, or
 * NULL.  Separators aside, at most a quarter of the letters may differ.
 */
const char *
scd2_near_miss(const char *name, List *names)
{
	char *letters = letters_of(name);
	int least = pg_mbstrlen(letters) / 4 + 1;
	const char *nearest = NULL;
	ListCell *cell;

	foreach(cell, names)
	{
		char *other = letters_of(lfirst(cell));
		int distance = varstr_levenshtein(letters, (int) strlen(letters), other,
										  (int) strlen(other), 1, 1, 1, true);

		CHECK_FOR_INTERRUPTS();
		if (distance < least)
		{
			least = distance;
			nearest = lfirst(cell);
		}
	}
	return nearest;
}

/* Does the pattern contain a "*"? */
bool
scd2_is_wildcard(const char *pattern)
{
	return strchr(pattern, '*') != NULL;
}

/* Does a column's name match, case and padding aside?  "*" is any run of characters. */
bool
scd2_wildcard_matches(const char *pattern, const char *name)
{
	char *folded_pattern = fold_and_trim(pattern);
	char *folded_name = fold_and_trim(name);
	text *subject = cstring_to_text(folded_name);
	StringInfoData like;
	bool matches;

	CHECK_FOR_INTERRUPTS();
	initStringInfo(&like);
	appendStringInfoSpaces(&like, VARHDRSZ);
	for (const char *c = folded_pattern; *c; c++)
	{
		if (*c == '%' || *c == '_' || *c == '\\')
			appendStringInfoChar(&like, '\\');
		appendStringInfoChar(&like, (char) (*c == '*' ? '%' : *c));
	}
	SET_VARSIZE(like.data, like.len);
	matches = DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID,
												   PointerGetDatum(subject),
												   PointerGetDatum(like.data)));

	pfree(like.data);
	pfree(subject);
	pfree(folded_name);
	pfree(folded_pattern);
	return matches;
}

/*
 * Parses the name of a relation that may not exist yet, by the rules of regclass,
 * except that a name that is too long is an error. regclass would silently truncate it,
 * and two histories could then get the same name.  "argument" is for messages.
 */
RangeVar *
scd2_parse_relation_name(const char *name, const char *argument)
{
	List *parts;
	List *qualified = NIL;
	ListCell *cell;

	if (!SplitGUCList(pstrdup(name), '.', &parts) || parts == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("invalid name \"%s\" for %s", name, argument),
				errhint(
					"Write it as in SQL, with double quotes around a part that has spaces: 'sales.\"Key Accounts\"'."));
	foreach(cell, parts)
	{
		if (strlen(lfirst(cell)) >= NAMEDATALEN)
			ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
					errmsg("name \"%s\" for %s is too long", name, argument),
					errhint("Use at most %d bytes.", NAMEDATALEN - 1));
	}

	SplitIdentifierString(pstrdup(name), '.', &parts);
	foreach(cell, parts)
		qualified = lappend(qualified, makeString(lfirst(cell)));
	return makeRangeVarFromNameList(qualified);
}

/* Do two lists without repeats hold the same names, in any order? */
bool
scd2_same_names(List *a, List *b)
{
	return list_length(a) == list_length(b) && scd2_names_without(a, b) == NIL;
}
