/* Counters of where the CPUs' time has gone. Only their differences mean anything. */
#ifndef KB_MACHINE_USAGE_H
#define KB_MACHINE_USAGE_H

#include <stdint.h>

/* In seconds, counted in ticks of about 10 ms. */
typedef struct kb_cpu_usage {
    double busy, stolen;
} kb_cpu_usage;

typedef struct kb_usage {
    double now;
    double own;         /* CPU seconds of this process and its children, or NAN if some would be missed */
    int64_t throttles;  /* by a CPU quota */
    kb_cpu_usage *cpus; /* by number; the caller frees it */
    int cpu_count;
} kb_usage;

/* `root` is "" except in tests. */
kb_usage kb_usage_read(const char *root);

/* Zeros unless both readings have that CPU. */
kb_cpu_usage kb_usage_between(const kb_usage *before, const kb_usage *after, int cpu);

#endif
