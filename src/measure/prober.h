/* The supervisor's end of the probes of the CPUs' limits. They have workers of their own, so whatever happens
 * to one, no variant notices. */
#ifndef KB_MEASURE_PROBER_H
#define KB_MEASURE_PROBER_H

#include "measure/roofline.h"
#include "worker/pool.h"

typedef struct kb_prober {
    kb_pool pool;
    bool opened;
    bool broken;   /* the worker has no probes, or died in one */
    cJSON *limits; /* a report's machine.limits, with the best of each row so far */
} kb_prober;

/* `worker_command` is --worker, or NULL. No worker starts yet. A zeroed prober may be closed too. */
void kb_prober_open(kb_prober *self, const char *worker_command);
void kb_prober_close(kb_prober *self);

/* The ISAs that its worker can run, or NULL. */
const cJSON *kb_prober_isas(kb_prober *self);
kb_caches kb_prober_caches(const kb_prober *self, int threads);

/* Each is the best of a few short samples, or NAN. No other worker may be running. Without an `isa`, the peak
 * is the best that the CPU has. `stretch` asks for samples that many times the shortest. */
double kb_prober_peak(kb_prober *self, const char *isa, kb_arithmetic kind, int threads, double stretch);
double kb_prober_bandwidth(kb_prober *self, kb_traffic traffic, int threads, double stretch);
/* Pauses its worker. */
void kb_prober_rest(kb_prober *self);

/* The row of one of the lists in `limits` that has all the members of `key`. A new one is `key` itself;
 * otherwise that is freed. */
cJSON *kb_prober_row(kb_prober *self, const char *list, cJSON *key);
/* Sets a row's figure, unless it has a higher one or `value` is NAN. */
void kb_row_raise(cJSON *row, const char *name, double value);

#endif
