/*
 * routing.c
 *	  Brings a source's rows to the shards of their entities, unless they are there.
 *
 * They go into a table that lives for one load.  Citus distributes no temporary table.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "cluster/cluster.h"

/* Its position in the history. */
static int
distribution_column(const History *history)
{
	return scd2_exact_name(scd2_distribution(history->relid).column,
						   scd2_column_names(history));
}

static Form_pg_attribute
source_key(const Load *load)
{
	return TupleDescAttr(load->source->shape,
						 load->source->position[distribution_column(load->history)]);
}

/* A conversion could move a key to another shard. */
bool
scd2_is_colocated(const Load *load)
{
	Distribution source = scd2_distribution(load->source->relid);

	return source.colocation == scd2_distribution(load->history->relid).colocation &&
		   strcmp(source.column, NameStr(source_key(load)->attname)) == 0 &&
		   load->converters[distribution_column(load->history)] == NULL;
}

static void
require_schema(const Load *load, Oid schema)
{
	if (object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_CREATE) !=
		ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to route source \"%s\" to the shards of history \"%s\"",
					   load->source->name, load->history->name),
				errhint("That takes CREATE on schema \"%s\". A source that is co-located with the history does not.",
						get_namespace_name(schema)),
				scd2_errcolumn(load->history, NULL));
}

static void
copy_rows(const Load *load, const char *table, const char *values)
{
	char *condition = scd2_fresh_rows_sql(load);
	int key = distribution_column(load->history);

	/* A conversion takes subtransactions, which must be over before Citus starts to copy. */
	char *order = load->converters[key] != NULL
					  ? psprintf(" ORDER BY %d", load->source->position[key] + 1)
					  : "";
	ErrorData *error = scd2_catch_statement(
		psprintf("INSERT INTO %s SELECT %s FROM %s s WHERE %s%s", table, values,
				 scd2_relation_sql(load->source->relid),
				 condition != NULL ? condition : "true", order));

	if (error != NULL && error->sqlerrcode == ERRCODE_NULL_VALUE_NOT_ALLOWED &&
		strstr(error->message, "partition column") != NULL)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("cannot load into history \"%s\": a row of source \"%s\" has a null in key column \"%s\"",
					   load->history->name, load->source->name,
					   NameStr(source_key(load)->attname)),
				errdetail("It belongs to no shard, and so cannot be set aside either."),
				errhint("Give every row a key, or leave such rows out in a view."),
				scd2_errcolumn(load->history, NameStr(source_key(load)->attname)));
	if (error != NULL)
		ReThrowError(error);
}

/* Returns a co-located table with the source's rows and columns, bar the type of one. */
Oid
scd2_route_source(const Load *load)
{
	const History *history = load->history;
	const Column *key = &history->columns[distribution_column(history)];
	Form_pg_attribute source_of_key = source_key(load);
	Oid schema = get_rel_namespace(history->relid);
	char *name = ChooseRelationName("scd2_routed", NULL, psprintf("%u", history->relid),
									schema, false);
	char *table = quote_qualified_identifier(get_namespace_name(schema), name);
	StringInfo columns = makeStringInfo();
	StringInfo values = makeStringInfo();

	require_schema(load, schema);
	for (int i = 0; i < load->source->shape->natts; i++)
	{
		Form_pg_attribute source = TupleDescAttr(load->source->shape, i);
		Column column = {NameStr(source->attname), source->atttypid, source->atttypmod,
						 source->attcollation};
		char *value = psprintf("s.%s", quote_identifier(column.name));

		if (source == source_of_key)
		{
			column = (Column){column.name, key->type, key->typmod, key->collation};
			value =
				scd2_cast_sql(history, key, value, source->atttypid, source->atttypmod);
		}
		appendStringInfo(columns, "%s%s", i > 0 ? ", " : "",
						 scd2_column_definition(&column));
		appendStringInfo(values, "%s%s", i > 0 ? ", " : "", value);
	}

	scd2_execute("CREATE UNLOGGED TABLE %s (%s)", table, columns->data);
	scd2_distribute_table(table, NameStr(source_of_key->attname), history->sql);
	copy_rows(load, table, values->data);
	return get_relname_relid(name, schema);
}
