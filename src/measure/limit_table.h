/* A report's machine.limits: peak arithmetic by ISA and type, and the bandwidth of reading each level. */
#ifndef KB_MEASURE_LIMIT_TABLE_H
#define KB_MEASURE_LIMIT_TABLE_H

#include "measure/limit_probe.h"

/* Asks for a level's row, which kb_limit_table_finish measures. */
void kb_limit_table_want(kb_limit_probe *limit_probe, const char *level, int threads);

/* Adds "limits" to `machine`, if there are any: the rows that cases have used, or with `whole`, every row on
 * one thread and on all. No other worker may be running. */
void kb_limit_table_finish(kb_limit_probe *limit_probe, bool whole, cJSON *machine);

#endif
