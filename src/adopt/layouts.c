/*
 * layouts.c
 *	  The layouts of other tools' histories.  A new one is a new entry here.
 */
#include "postgres.h"

#include "adopt/adopt.h"

static const ForeignLayout layouts[] =
	{{"nekt", FROM_COLUMN, UNTIL_COLUMN, DELETED_COLUMN, VERSION_ID_COLUMN,
	  RECORDED_COLUMN, .bookkeeping = {"_nekt_*"}, .zone = "UTC", .has_tombstones = true},
	 {"dbt", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted", "dbt_scd_id",
	  .bookkeeping = {"dbt_updated_at", "dbt_scd_id"}, .updated = "dbt_updated_at",
	  .writes_text = true},
	 {"datacoolie", "__valid_from", "__valid_to", .recorded = "__created_at",
	  .bookkeeping = {"__is_current", "__updated_at", "__updated_by", "__dataflow_run_id"},
	  .current = "__is_current"},
	 {"dlt", "_dlt_valid_from", "_dlt_valid_to",
	  .bookkeeping = {"_dlt_id", "_dlt_load_id"}},
	 {"sqlmesh", "valid_from", "valid_to", .is_generic = true},
	 {"fivetran", "_fivetran_start", "_fivetran_end", .recorded = "_fivetran_synced",
	  .bookkeeping = {"_fivetran_active"}, .end_step = "1 millisecond",
	  .current = "_fivetran_active", .open_end = "9999-12-31 23:59:59.999+00"}};

/* For a table whose columns the caller names. */
static const ForeignLayout custom = {"custom"};

static const char *
layout_names(void)
{
	StringInfoData names;

	initStringInfo(&names);
	for (size_t i = 0; i < lengthof(layouts); i++)
		appendStringInfo(&names, "%s'%s'", i > 0 ? ", " : "", layouts[i].name);
	return names.data;
}

/* The layout of this name, in any letter case.  An unknown name is an error. */
const ForeignLayout *
scd2_named_layout(const char *name)
{
	for (size_t i = 0; i < lengthof(layouts); i++)
	{
		if (pg_strcasecmp(layouts[i].name, name) == 0)
			return &layouts[i];
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value \"%s\" for layout", name),
			errhint("Use one of %s, or leave it out and pass from_column and until_column.",
					layout_names()));
}

/* The layout that an adopted history's settings name. */
const ForeignLayout *
scd2_stored_layout(const char *name)
{
	return name == NULL || strcmp(name, custom.name) == 0 ? &custom
														  : scd2_named_layout(name);
}

/*
 * The layout whose start and end are among a table's columns; none, or two, is an
 * error.  If the caller gave the start column as "from", it is the layout with that
 * start, else a custom one.
 */
const ForeignLayout *
scd2_recognize_layout(const char *source, List *columns, const char *from)
{
	const ForeignLayout *found = NULL;

	for (size_t i = 0; i < lengthof(layouts); i++)
	{
		const ForeignLayout *layout = &layouts[i];

		if (from != NULL ? pg_strcasecmp(from, layout->from) != 0
						 : scd2_match_name(layout->from, columns) < 0 ||
							   scd2_match_name(layout->until, columns) < 0)
			continue;
		if (found != NULL && !found->is_generic && !layout->is_generic)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
					errmsg("\"%s\" has the columns of both layout '%s' and layout '%s'",
						   source, found->name, layout->name),
					errhint("Say which it is by passing layout."));
		if (found == NULL || found->is_generic)
			found = layout;
	}

	if (found == NULL && from == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the layout of \"%s\" is not recognized", source),
				errdetail("It lacks the start and end columns of %s.", layout_names()),
				errhint("Name those columns by passing from_column and until_column."));
	return found != NULL ? found : &custom;
}
