/*
 * load.c
 *	  Sends a load to wherever its history's rows are.
 */
#include "postgres.h"

#include "cluster/cluster.h"
#include "commands/commands.h"

/* Runs a merge or a repair, between scd2_prepare_call and scd2_end_call. */
LoadResult
scd2_run_call(const LoadCall *call)
{
	if (scd2_is_remote(call->history->relid))
		return scd2_run_on_cluster(call->target, &call->spec);
	return scd2_run_load(call->target, &call->spec);
}
