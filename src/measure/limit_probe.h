/* The supervisor's end of the probes of the CPUs' limits. They have workers of their own, so whatever happens
 * to one, no variant notices. */
#ifndef KB_MEASURE_LIMIT_PROBE_H
#define KB_MEASURE_LIMIT_PROBE_H

#include "limits/peaks.h"
#include "measure/roofline.h"
#include "supervisor/pool.h"

/* A peak's, or with no `kind`, a bandwidth's. */
typedef struct kb_reading {
    kb_arithmetic kind;
    kb_traffic traffic;
    int threads;
    double value;
    double recent_until;
} kb_reading;

/* As a `stretch`: the latest reading will do, if it is recent for what it cost. Cases share them that way. */
#define KB_RECENT_READING 0

typedef struct kb_limit_probe {
    kb_pool pool;
    bool opened;
    bool broken;   /* the worker has no probes, or died in one */
    cJSON *limits; /* a report's machine.limits, with the best of each row so far */
    kb_reading *readings;
    size_t reading_count;
    bool misses_isa[KB_ARITHMETIC_COUNT];
} kb_limit_probe;

/* `worker_command` is --worker, or NULL. No worker starts yet. A zeroed probe may be closed too. */
void kb_limit_probe_open(kb_limit_probe *self, const char *worker_command);
void kb_limit_probe_close(kb_limit_probe *self);

/* The ISAs that its worker can run, or NULL. */
const cJSON *kb_limit_probe_isas(kb_limit_probe *self);
kb_caches kb_limit_probe_caches(const kb_limit_probe *self, int threads);

/* Each is the best of a few short samples, or NAN. No other worker may be running. The roof is the peak of
 * the CPU's best ISA. `stretch` asks for samples that many times the shortest. */
double kb_limit_probe_peak(kb_limit_probe *self, const char *isa, kb_arithmetic kind, int threads,
                           double stretch);
double kb_limit_probe_roof(kb_limit_probe *self, kb_arithmetic kind, int threads, double stretch);
double kb_limit_probe_bandwidth(kb_limit_probe *self, kb_traffic traffic, int threads, double stretch);
/* Whether the roof leaves out an ISA that the CPU has, for want of a probe. */
bool kb_limit_probe_misses_isa(const kb_limit_probe *self, kb_arithmetic kind);
/* Pauses its worker. */
void kb_limit_probe_rest(kb_limit_probe *self);

/* The row of one of the lists in `limits` that has all the members of `key`. A new one is `key` itself;
 * otherwise that is freed. */
cJSON *kb_limit_probe_row(kb_limit_probe *self, const char *list, cJSON *key);
/* Sets a row's figure, unless it has a higher one or `value` is NAN. */
void kb_row_raise(cJSON *row, const char *name, double value);

/* A report's machine.limits: peak arithmetic by ISA and type, and the bandwidth of reading each level. */

/* Asks for a level's row, which kb_limit_table_finish measures. */
void kb_limit_table_want(kb_limit_probe *limit_probe, const char *level, int threads);

/* Adds "limits" to `machine`, if there are any: the rows that cases have used, or with `whole`, every row on
 * one thread and on all. No other worker may be running. */
void kb_limit_table_finish(kb_limit_probe *limit_probe, bool whole, cJSON *machine);

#endif
