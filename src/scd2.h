/*
 * scd2.h
 *	  What belongs to the library as a whole.  README beside this file has the
 *	  design.
 */
#ifndef SCD2_H
#define SCD2_H

#include "compat.h"

typedef enum FilterMode
{
	FILTER_OFF,
	FILTER_AUTO,
	FILTER_ON,
	FILTER_TINY /* on, as if there were hardly any memory */
} FilterMode;

/* The parameter scd2.filter, a FilterMode. */
extern int scd2_filter_mode;

extern Oid scd2_schema(void);
extern Oid scd2_trigger_function(const char *name);
extern char *scd2_function_name(const char *name);

#endif
