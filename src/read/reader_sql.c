/*
 * reader_sql.c
 *	  Parts of the readers' queries, and what those may rely on.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "read/read.h"
#include "rows/rows.h"

/*
 * A select list with the relation's own columns of the version "alias", named c0, c1 and
 * so on.  A subquery hands a version on in this form.  The planner then leaves out the
 * columns that nobody reads, and passes a filter on one of them down.
 */
char *
scd2_numbered_columns_sql(const History *history, const char *alias)
{
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach(cell, scd2_all_column_names(history->relid))
		appendStringInfo(sql, "%s%s.%s AS c%d", sql->len > 0 ? ", " : "", alias,
						 scd2_own_column_sql(history, lfirst(cell)),
						 foreach_current_index(cell));
	return sql->data;
}

/* Those columns of the subquery "alias" as a value of the relation's row type. */
char *
scd2_numbered_row_sql(const History *history, const char *alias)
{
	int count = list_length(scd2_all_column_names(history->relid));
	StringInfo sql = makeStringInfo();

	for (int i = 0; i < count; i++)
		appendStringInfo(sql, "%s%s.c%d", i > 0 ? ", " : "", alias, i);
	return psprintf("ROW(%s)::%s", sql->data, history->sql);
}

/* The key among them, as a list. */
char *
scd2_numbered_key_sql(const History *history, const char *alias)
{
	List *names = scd2_all_column_names(history->relid);
	StringInfo sql = makeStringInfo();

	foreach_column(c, history->key)
		appendStringInfo(sql, "%s%s.c%d", sql->len > 0 ? ", " : "", alias,
						 scd2_exact_name(history->columns[c].name, names));
	return sql->data;
}

/*
 * An item for FROM with the versions "h" that meet a condition.  For a remote table it
 * is materialized, so that other nodes run only this scan: their parts of the table
 * have other row types.
 */
char *
scd2_local_versions_sql(const History *history, const char *condition)
{
	char *versions =
		psprintf("SELECT * FROM %s h WHERE %s", scd2_versions_sql(history), condition);

	return psprintf(scd2_reads_remote(history->relid)
						? "(WITH v AS MATERIALIZED (%s) TABLE v)"
						: "(%s)",
					versions);
}

/*
 * Returns the condition that a version "h" has a key, which is read as by scd2_read_key.
 * Sets *params to the key's values, in the order of its columns.
 */
char *
scd2_entity_sql(const History *history, Jsonb *key, ParamListInfo *params)
{
	Datum *values = palloc(sizeof(Datum) * history->ncolumns);
	bool *nulls = palloc(sizeof(bool) * history->ncolumns);
	StringInfo sql = makeStringInfo();
	int count = 0;

	scd2_read_key(history, key, values, nulls);
	*params = makeParamList(history->key.count);
	foreach_column(c, history->key)
	{
		const Column *column = &history->columns[c];

		(*params)->params[count++] =
			(ParamExternData){values[c], false, PARAM_FLAG_CONST, column->base_type};
		scd2_append_equality(sql, column->base_type,
							 psprintf("h.%s", quote_identifier(column->name)),
							 psprintf("$%d", count));
	}
	return sql->data;
}

/*
 * Is the relation a tracked history on this node or a view of one, in which row security
 * hides no version?  Sets *has_barrier if a view on the way is a security barrier.
 */
static bool
shows_tracked_table(const History *history, bool *has_barrier)
{
	Origin origin = scd2_find_origin(history->relid);
	bool shows = get_rel_relkind(origin.history) != RELKIND_VIEW &&
				 !scd2_reads_remote(history->relid);
	ListCell *cell;

	*has_barrier = false;
	foreach(cell, origin.relations)
	{
		Relation relation = relation_open(lfirst_oid(cell), AccessShareLock);

		*has_barrier |=
			relation->rd_rel->relkind == RELKIND_VIEW && RelationIsSecurityView(relation);
		shows &= !relation->rd_rel->relrowsecurity;
		relation_close(relation, NoLock);
	}
	return shows;
}

/* Do each entity's versions tile time, and does a join's condition reach their index? */
bool
scd2_can_join(const History *history)
{
	bool has_barrier;

	return shows_tracked_table(history, &has_barrier) && !has_barrier;
}

/*
 * Can a subquery find an entity's versions by index?  Behind a security barrier, that
 * takes a leakproof equality for the key.
 */
bool
scd2_can_look_up(const History *history)
{
	bool has_barrier;
	bool can = shows_tracked_table(history, &has_barrier);

	foreach_column(c, history->key)
		can &= !has_barrier ||
			   get_func_leakproof(get_opcode(
				   lookup_type_cache(history->columns[c].base_type, TYPECACHE_EQ_OPR)
					   ->eq_opr));
	return can;
}
