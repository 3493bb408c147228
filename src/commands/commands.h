/*
 * commands.h
 *	  The SQL functions that set a history up, load it and repair it.
 */
#ifndef SCD2_COMMANDS_H
#define SCD2_COMMANDS_H

#include "ddl/ddl.h"
#include "load/load.h"

#endif
