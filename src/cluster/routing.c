/*
 * routing.c
 *	  Brings a source's rows to the shards of their entities, unless they are there.
 *
 * They go into an unlogged table that lives for one load, because Citus distributes no
 * temporary table.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "cluster/cluster.h"

/* The position of the history's distribution column. */
static int
distribution_column(const History *history)
{
	return scd2_exact_name(scd2_distribution(history->relid).column,
						   scd2_column_names(history));
}

static Form_pg_attribute
source_key(const LoadTarget *target)
{
	return scd2_source_column(target, distribution_column(target->history));
}

/*
 * Does each of the source's rows lie with its entity's shard?  A key that needs
 * converting may not.
 */
bool
scd2_is_colocated(const LoadTarget *target)
{
	Distribution source = scd2_distribution(target->source->relid);

	return source.colocation == scd2_distribution(target->history->relid).colocation &&
		   strcmp(source.column, NameStr(source_key(target)->attname)) == 0 &&
		   target->converters[distribution_column(target->history)] == NULL;
}

static void
require_schema(const LoadTarget *target, Oid schema)
{
	if (object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_CREATE) !=
		ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to route source \"%s\" to the shards of history \"%s\"",
					   target->source->name, target->history->name),
				errhint("That takes CREATE on schema \"%s\". A source that is co-located with the history does not.",
						get_namespace_name(schema)),
				scd2_errcolumn(target->history, NULL));
}

/* Refuses a text key that needs source_locale, since the cast that routes it has none. */
static void
refuse_local_key(const LoadTarget *target, const Column *key)
{
	if (target->history->settings.source_locale != NULL &&
		scd2_is_text_type(source_key(target)->atttypid) &&
		!scd2_is_text_type(key->base_type) && key->base_type != UUIDOID)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot read distribution column \"%s\" of history \"%s\" under source_locale",
					   key->name, target->history->name),
				errhint("Convert that column to type %s in a view.",
						format_type_be(key->type)),
				scd2_errcolumn(target->history, key->name));
}

static void
copy_rows(const LoadTarget *target, const Watermark *watermark, const char *table,
		  const char *values)
{
	char *condition = scd2_fresh_rows_sql(target, watermark);
	int key = distribution_column(target->history);

	/* The sort makes the conversions' subtransactions end before Citus starts to copy. */
	char *order = target->converters[key] != NULL
					  ? psprintf(" ORDER BY %d", target->source->position[key] + 1)
					  : "";

	/* A blank row that has a shard goes there, since its key may be an entity's. */
	char *has_shard =
		scd2_is_text_type(target->history->columns[key].base_type)
			? psprintf("s.%s IS NOT NULL",
					   quote_identifier(NameStr(source_key(target)->attname)))
			: NULL;
	ErrorData *error = scd2_catch_statement(
		psprintf("INSERT INTO %s SELECT %s FROM %s s WHERE %s%s", table, values,
				 scd2_source_without_blanks(target->source->relid, target->source->shape,
											has_shard, NULL),
				 condition != NULL ? condition : "true", order));

	if (error != NULL && error->sqlerrcode == ERRCODE_NULL_VALUE_NOT_ALLOWED &&
		strstr(error->message, "partition column") != NULL)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("cannot load into history \"%s\": a row of source \"%s\" has a null in key column \"%s\"",
					   target->history->name, target->source->name,
					   NameStr(source_key(target)->attname)),
				errdetail("It belongs to no shard, and so cannot be set aside either."),
				errhint("Give every row a key, or leave such rows out in a view."),
				scd2_errcolumn(target->history, NameStr(source_key(target)->attname)));
	if (error != NULL)
		ReThrowError(error);
}

/*
 * Creates and returns a co-located table with the source's rows and columns, except
 * that the distribution column has the history's type.  The watermark may be NULL.
 */
Oid
scd2_route_source(const LoadTarget *target, const Watermark *watermark)
{
	const History *history = target->history;
	const Column *key = &history->columns[distribution_column(history)];
	Form_pg_attribute source_of_key = source_key(target);
	Oid schema = get_rel_namespace(history->relid);
	char *name = ChooseRelationName("scd2_routed", NULL, psprintf("%u", history->relid),
									schema, false);
	char *table = quote_qualified_identifier(get_namespace_name(schema), name);
	StringInfo columns = makeStringInfo();
	StringInfo values = makeStringInfo();

	require_schema(target, schema);
	refuse_local_key(target, key);
	for (int i = 0; i < target->source->shape->natts; i++)
	{
		Form_pg_attribute source = TupleDescAttr(target->source->shape, i);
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
	copy_rows(target, watermark, table, values->data);
	return get_relname_relid(name, schema);
}
