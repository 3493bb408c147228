/*
 * loaders.c
 *	  The columns that each known loader adds to the tables that it fills.
 *
 * This table is read only when a history is given a loader.  What it says is then stored
 * with the history (loader_defaults.c), so a change here affects no existing one.
 */
#include "postgres.h"

#include "catalog/history.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define COLUMNS(...) ((const LoaderColumn[]){__VA_ARGS__, {NULL}})

/* Debezium names a field of an event's source as add.fields does: "lsn" or "source.lsn". */
#define SOURCE_FIELD(field) .name = "__" field, .alias = "__source_" field

#define DEBEZIUM_PLACEHOLDER "__debezium_unavailable_value"

const LoaderSpec scd2_loaders[LOADERS] =
	{[LOADER_DEBEZIUM] =
		 {.bookkeeping =
			  NAMES("__op", "__ts_*", "__source_*", "__transaction_*", "__total_order",
					"__data_collection_order", "__connector", "__version", "__name",
					"__snapshot", "__sequence", "__db", "__schema", "__table",
					"__collection", "__lsn", "__txId", "__xmin", "__server_id", "__gtid",
					"__file", "__pos", "__row", "__thread", "__query", "__commit_lsn",
					"__change_lsn", "__event_serial_no", "__commit_scn", "__scn", "__ord"),
		  .ambiguous = NAMES("__version", "__name"),
		  .deletions = COLUMNS({"__deleted"}, {"__op", .value = "d"}),
		  /* The last three say when the connector saw a change, not when it was made. */
		  .times = COLUMNS({"__source_ts_us", .value = "us"},
						   {"__source_ts_ns", .value = "ns"},
						   {"__source_ts_ms", .value = "ms"}, {"__ts_us", .value = "us"},
						   {"__ts_ns", .value = "ns"}, {"__ts_ms", .value = "ms"}),
		  .positions =
			  COLUMNS({SOURCE_FIELD("commit_lsn")}, {SOURCE_FIELD("change_lsn")},
					  {SOURCE_FIELD("event_serial_no"), .is_minor = true},
					  {SOURCE_FIELD("lsn")}, {SOURCE_FIELD("file")},
					  {SOURCE_FIELD("pos")}, {SOURCE_FIELD("row"), .is_minor = true},
					  {SOURCE_FIELD("commit_scn")}, {SOURCE_FIELD("scn")},
					  {SOURCE_FIELD("ord")}),
		  .unchanged = DEBEZIUM_PLACEHOLDER},

	 /* It reads PostgreSQL's log through Debezium, and passes the placeholder on. */
	 [LOADER_AIRBYTE] = {.bookkeeping =
							 NAMES("_airbyte_*", "_ab_cdc_*", "_ab_source_file_*"),
						 .deletions = COLUMNS({"_ab_cdc_deleted_at"}),
						 .times = COLUMNS({"_ab_cdc_updated_at"}),
						 .positions = COLUMNS({"_ab_cdc_lsn"}, {"_ab_cdc_log_file"},
											  {"_ab_cdc_log_pos"}, {"_ab_cdc_cursor"}),
						 .unchanged = DEBEZIUM_PLACEHOLDER,
						 .unchanged_needs = "_ab_cdc_lsn"},

	 /* _fivetran_synced is no time of change: a mass delete leaves it as it is. */
	 [LOADER_FIVETRAN] = {.bookkeeping = NAMES("_fivetran_*"),
						  .deletions = COLUMNS({"_fivetran_deleted"})},

	 [LOADER_SINGER] = {.bookkeeping = NAMES("_sdc_*"),
						.deletions = COLUMNS({"_sdc_deleted_at"})},

	 /* All but the first pattern are from its sources for PostgreSQL's replication. */
	 [LOADER_DLT] = {.bookkeeping =
						 NAMES("_dlt_*", "lsn", "_pg_lsn", "_pg_commit_ts", "_pg_tx_id"),
					 .ambiguous = NAMES("lsn", "deleted_ts"),
					 .deletions = COLUMNS({"deleted_ts"}, {"_pg_deleted_ts"}),
					 .positions = COLUMNS({"lsn", "_pg_lsn"})},

	 [LOADER_PEERDB] = {.bookkeeping = NAMES("_peerdb_*"),
						.deletions = COLUMNS({"_peerdb_is_deleted"})},

	 [LOADER_ESTUARY] = {.bookkeeping = NAMES("flow_published_at", "flow_document",
											  "_meta", "_meta/*"),
						 .ambiguous = NAMES("_meta"),
						 .deletions = COLUMNS({"_meta/op", .value = "d"})},

	 [LOADER_SLING] = {.bookkeeping = NAMES("_sling_*"),
					   .deletions = COLUMNS({"_sling_deleted_at"},
											{"_sling_synced_op", .value = "D"})},

	 [LOADER_HEVO] = {.bookkeeping = NAMES("__hevo_*"),
					  .deletions = COLUMNS({"__hevo__marked_deleted"},
										   {"__hevo_op_type", .value = "D"})}};

/* The names of an array in a LoaderSpec, as a list. */
List *
scd2_loader_names(const char *const *names)
{
	List *list = NIL;

	for (; names != NULL && *names != NULL; names++)
		list = lappend(list, pstrdup(*names));
	return list;
}

/* The one of "names" that is this column, in any letter case; or NULL. */
char *
scd2_find_loader_column(const LoaderColumn *column, List *names)
{
	int position = scd2_match_name(column->name, names);

	if (position < 0 && column->alias != NULL)
		position = scd2_match_name(column->alias, names);
	return position < 0 ? NULL : list_nth(names, position);
}

/*
 * Does one of a loader's patterns match the name?  A deletion flag is never bookkeeping:
 * unless it is the deleted_column, its changes must make versions.
 */
bool
scd2_is_bookkeeping(const char *name, List *patterns)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		if (scd2_wildcard_matches(lfirst(cell), name))
			return !scd2_wildcard_matches("*deleted*", name);
	}
	return false;
}
