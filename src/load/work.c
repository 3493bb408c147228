/*
 * work.c
 *	  Fills the batch for each kind of load that can run on shards, or sends it there.
 */
#include "postgres.h"

#include "cluster/cluster.h"

static const struct
{
	const char *kind;
	bool has_source;
	void (*feed)(Load *load);
} works[] = {{"merge", true, scd2_read_source},
			 {"replace_window", true, scd2_feed_window},
			 {"rewind", false, scd2_feed_window},
			 {"replay", false, scd2_feed_replay},
			 {"erase", false, scd2_feed_erase}};

/* For a distributed history this does all of the work, and leaves only the counts. */
void
scd2_feed_load(Load *load, Oid source)
{
	for (size_t i = 0; i < lengthof(works); i++)
	{
		if (strcmp(works[i].kind, load->run.kind) != 0 ||
			works[i].has_source != OidIsValid(source))
			continue;
		scd2_prepare_load(load, source);
		if (load->batch != NULL)
			works[i].feed(load);
		else
			scd2_dispatch(load, source);
		return;
	}
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("unrecognized kind of load: \"%s\"", load->run.kind));
}
