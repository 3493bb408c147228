/*
 * scd2.c
 *	  The library's entry point.  Nothing here needs preloading.
 *
 * README beside this file has the design.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "join/join.h"
#include "load/scan/scan.h"
#include "read/read.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
void _PG_init(void);
#endif

/* Runs when a backend first calls one of scd2's functions. */
void
_PG_init(void)
{
	scd2_define_short_cuts();
	scd2_install_asof_join();
	MarkGUCPrefixReserved("scd2");
	scd2_install_inlining();
	scd2_install_walkers();
	scd2_install_workers();
}
