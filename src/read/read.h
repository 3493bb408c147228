/*
 * read.h
 *	  The functions that read a history.  They take its row type, and run as the
 *	  caller, so rights and row security hold as for any query.
 */
#ifndef SCD2_READ_H
#define SCD2_READ_H

#include "catalog/histories.h"

/* asof.c */
#define ASOF_FUNCTION "_scd2_asof"
#define ASOF_ARGUMENTS 6

extern Oid scd2_row_type_relation(Oid type);
extern char *scd2_asof_query(Oid row_type, Oid moment_type, bool month_end);

/* inline.c */
extern void scd2_install_inlining(void);

#endif
