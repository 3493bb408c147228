/*
 * short_cuts.c
 *	  The parameter scd2.filter, with which tests turn a load's short cuts on and off.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "load/load.h"

int scd2_short_cuts = SHORT_CUTS_AUTO;

/* Defines the parameter.  Call it once, when the library is loaded. */
void
scd2_define_short_cuts(void)
{
	static const struct config_enum_entry modes[] = {{"off", SHORT_CUTS_OFF, false},
													 {"auto", SHORT_CUTS_AUTO, false},
													 {"on", SHORT_CUTS_ON, false},
													 {"tiny", SHORT_CUTS_TINY, false},
													 {NULL, 0, false}};

	DefineCustomEnumVariable("scd2.filter",
							 "Sets when a load skips unchanged rows by fingerprint.",
							 "It affects speed only, and exists for tests.",
							 &scd2_short_cuts, SHORT_CUTS_AUTO, modes, PGC_USERSET,
							 GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}
