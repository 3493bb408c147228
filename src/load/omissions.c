/*
 * omissions.c
 *	  Finds the columns that a partial row omits.
 *
 * An omitted column becomes null and unknown in the Row.  Most are found in the source's
 * own values, before those are converted, since a placeholder need not fit its column.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "parser/scansup.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "load/load.h"

/* keep_if_value, as a value of a source column's type. */
typedef struct Placeholder
{
	int column;
	Equality *equality;
	Datum value;
	Size max_size; /* of a value that could equal it; 0 for any */
} Placeholder;

/* A name from the sent_column, and the column that it stands for. */
typedef struct Spelling
{
	char name[NAMEDATALEN];
	int column; /* or NAME_UNKNOWN or NAME_AMBIGUOUS */
} Spelling;

struct Omissions
{
	const History *history;
	ColumnSet missing; /* the omittable columns that the source lacks */
	ColumnSet if_null;
	List *placeholders;

	Oid sent_type; /* in the source; invalid if it has no sent_column */
	HTAB *spellings;
	bool *is_sent; /* by column, for the row in hand */
};

typedef struct Input
{
	Oid type;
	const char *text;
	Datum value;
} Input;

static bool
is_text_array(Oid type)
{
	return type == TEXTARRAYOID || type == VARCHARARRAYOID;
}

static void
read_input(void *arg)
{
	Input *input = arg;

	input->value = scd2_text_value(input->type, input->text);
}

/* Some types do not refuse text with a data exception: hstore, geometry and regclass. */
static void
blame_text(void *arg)
{
	int sqlstate = geterrcode();

	if (sqlstate == ERRCODE_INTERNAL_ERROR || sqlstate == ERRCODE_FEATURE_NOT_SUPPORTED ||
		sqlstate == ERRCODE_UNDEFINED_SCHEMA ||
		ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		errcode(ERRCODE_INVALID_TEXT_REPRESENTATION);
}

static void
read_placeholder(void *arg)
{
	ErrorContextCallback context = {error_context_stack, blame_text};

	error_context_stack = &context;
	read_input(arg);
	error_context_stack = context.previous;
}

/*
 * Adds the value that this text gives in a type, if there is one.  Unless "as_written",
 * it must also be that value's own text, so that "no" does not stand for false.
 */
static void
add_placeholder(Omissions *omissions, int c, Oid type, const char *text, bool as_written)
{
	Input input = {type, text};
	Placeholder *placeholder;

	if (scd2_try(read_placeholder, &input) != NULL ||
		(!as_written && strcmp(scd2_value_text(type, input.value), text) != 0))
		return;
	placeholder = palloc(sizeof(Placeholder));
	*placeholder =
		(Placeholder){c,
					  scd2_equality(type, type_is_collatable(type) ? C_COLLATION_OID
																   : InvalidOid),
					  input.value};
	if (type == JSONOID || type == JSONBOID)
		placeholder->max_size = 4 * toast_raw_datum_size(input.value);
	omissions->placeholders = lappend(omissions->placeholders, placeholder);
}

/* A source of text, as from a file, may have the forms of the history's own type. */
static void
add_placeholders(Omissions *omissions, int c, Oid type)
{
	const char *text = omissions->history->settings.keep_if_value;
	Oid stored = omissions->history->columns[c].base_type;
	List *forms = scd2_placeholder_forms(text, type);
	ListCell *cell;

	if (TypeCategory(type) == TYPCATEGORY_STRING &&
		TypeCategory(stored) != TYPCATEGORY_STRING)
		forms = list_concat(forms, scd2_placeholder_forms(text, stored));

	add_placeholder(omissions, c, type, text, false);
	foreach(cell, forms)
		add_placeholder(omissions, c, type, lfirst(cell), true);
}

/* JSON is dear to fetch and to parse, so a value that is far too long is not compared. */
static bool
is_placeholder(const Placeholder *placeholder, Datum value)
{
	return (placeholder->max_size == 0 ||
			toast_raw_datum_size(value) <= placeholder->max_size) &&
		   scd2_values_equal(placeholder->equality, value, false, placeholder->value,
							 false);
}

static Oid
source_type(const SourceMap *map, int c)
{
	return getBaseType(TupleDescAttr(map->shape, map->position[c])->atttypid);
}

/* Prepares for the rows of a source.  NULL unless the history's rows are partial. */
Omissions *
scd2_describe_omissions(const History *history, const SourceMap *map)
{
	Omissions *omissions;
	int level;

	if (!history->is_partial)
		return NULL;
	omissions = palloc(sizeof(Omissions));
	*omissions = (Omissions){history};

	level = scd2_pin_styles();
	foreach_column(c, history->omittable)
	{
		if (map->position[c] == NO_COLUMN)
			scd2_add_member(&omissions->missing, c);
		else if (history->settings.keep_if_value != NULL)
			add_placeholders(omissions, c, source_type(map, c));
		if (scd2_keeps_if_null(&history->settings, history->columns[c].name))
			scd2_add_member(&omissions->if_null, c);
	}
	scd2_unpin(level);

	if (history->sent != NO_COLUMN && map->position[history->sent] != NO_COLUMN)
	{
		omissions->sent_type = source_type(map, history->sent);
		omissions->is_sent = palloc(sizeof(bool) * history->ncolumns);
		omissions->spellings = hash_create("scd2 sent columns", history->ncolumns,
										   &(HASHCTL){.keysize = NAMEDATALEN,
													  .entrysize = sizeof(Spelling),
													  .hcxt = CurrentMemoryContext},
										   HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	}
	return omissions;
}

/* Is the sent_column parsed as a conversion is, so that it cannot be read inside a query? */
bool
scd2_parses_sent_column(const Omissions *omissions)
{
	return omissions != NULL && OidIsValid(omissions->sent_type) &&
		   omissions->sent_type != JSONBOID && !is_text_array(omissions->sent_type);
}

/* False if the name could be that of several columns.  One of no column is passed over. */
static bool
note_sent(Omissions *omissions, char *name)
{
	Spelling *known;
	int c;

	/* The server has cut the column's own name short in the same way. */
	truncate_identifier(name, (int) strlen(name), false);
	known = hash_search(omissions->spellings, name, HASH_FIND, NULL);
	c = known != NULL ? known->column
					  : scd2_match_name(name, scd2_column_names(omissions->history));

	if (known == NULL && hash_get_num_entries(omissions->spellings) < MAX_LIST_LENGTH)
		((Spelling *) hash_search(omissions->spellings, name, HASH_ENTER, NULL))->column =
			c;
	if (c >= 0)
		omissions->is_sent[c] = true;
	return c != NAME_AMBIGUOUS;
}

static void
names_of_array(Datum array, List **names)
{
	Datum *items;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items,
					  &nulls, &count);

	/* A list that was built with CASE has a null for each column that was not sent. */
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			*names = lappend(*names, TextDatumGetCString(items[i]));
	}
}

/*
 * Reads a value of the sent_column.  False if it is no list; *is_all if it stands for
 * null.
 */
static bool
read_names(Oid type, Datum value, List **names, bool *is_all)
{
	JsonbValue json;

	if (type != JSONBOID && !is_text_array(type))
	{
		Input input = {JSONBOID, scd2_trimmed_text(type, value)};

		if ((*is_all = input.text[0] == '\0'))
			return true;
		if (input.text[0] == '{' && type != JSONOID)
			input.type = TEXTARRAYOID;
		if (scd2_try(read_input, &input) != NULL)
			return false;
		type = input.type;
		value = input.value;
	}
	if (type != JSONBOID)
	{
		names_of_array(value, names);
		return true;
	}

	if (JsonbExtractScalar(&DatumGetJsonbP(value)->root, &json))
		return *is_all = json.type == jbvNull;
	JsonbToJsonbValue(DatumGetJsonbP(value), &json);
	return scd2_json_list(&json, names);
}

static void
omit(Row *row, int c)
{
	row->nulls[c] = row->unknown[c] = true;
}

static const char *
omit_unsent(Omissions *omissions, Row *row)
{
	const History *history = omissions->history;
	List *names = NIL;
	bool is_all = false;
	const char *cause = NULL;
	ListCell *cell;

	if (!read_names(omissions->sent_type, row->values[history->sent], &names, &is_all))
		cause = "it is no array of names";

	memset(omissions->is_sent, is_all, sizeof(bool) * history->ncolumns);
	foreach(cell, names)
	{
		if (!note_sent(omissions, lfirst(cell)))
			cause = "a name in it matches several columns";
	}

	/*
	 * With a bad list it carries nothing, so that any row of its instant clears its
	 * reject.
	 */
	foreach_column(c, history->omittable)
	{
		if (cause != NULL || !omissions->is_sent[c])
			omit(row, c);
	}
	return cause;
}

/*
 * Marks what a row omits, while it still has the source's values.  A delete row omits all
 * that it can.  Returns NULL, or why its sent_column cannot be read.
 */
const char *
scd2_omit_before_converting(Omissions *omissions, Row *row)
{
	const History *history = omissions->history;
	ListCell *cell;

	foreach_column(c, row->kind == ROW_DELETE ? history->omittable : omissions->missing)
		omit(row, c);
	foreach(cell, omissions->placeholders)
	{
		const Placeholder *placeholder = lfirst(cell);
		int c = placeholder->column;

		if (!row->nulls[c] && is_placeholder(placeholder, row->values[c]))
			omit(row, c);
	}
	return row->kind == ROW_LIVE && OidIsValid(omissions->sent_type) &&
				   !row->nulls[history->sent]
			   ? omit_unsent(omissions, row)
			   : NULL;
}

/*
 * Marks the nulls in keep_if_null as omitted.  A conversion may have made one of blank
 * text.  An "unreadable" value is null too, but the row carries it.
 */
void
scd2_omit_nulls(const Omissions *omissions, Row *row, ColumnSet unreadable)
{
	foreach_column(c, omissions->if_null)
		row->unknown[c] |= row->nulls[c] && !scd2_is_member(unreadable, c);
}
