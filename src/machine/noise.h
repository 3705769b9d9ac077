/* What spoils timing: watched for while kernels are timed, and put into words afterwards. */
#ifndef KB_MACHINE_NOISE_H
#define KB_MACHINE_NOISE_H

#include "machine/host.h"

/* In seconds, counted in ticks of about 10 ms. */
typedef struct kb_cpu_usage {
    double busy, stolen;
} kb_cpu_usage;

/* Counters of where the CPUs' time has gone. Only their differences mean anything. */
typedef struct kb_usage {
    double now;
    double own;         /* CPU seconds of this process and its children, or NAN if some would be missed */
    int64_t throttles;  /* by a CPU quota */
    kb_cpu_usage *cpus; /* by number; the caller frees it */
    int cpu_count;
} kb_usage;

kb_usage kb_usage_read(const char *root);
/* Zeros unless both readings have that CPU. */
kb_cpu_usage kb_usage_between(const kb_usage *before, const kb_usage *after, int cpu);

typedef struct kb_cpu_watch {
    bool timed_on;
    double spare_seconds;   /* while timing went on elsewhere */
    double foreign_seconds; /* of those, how long it was busy */
} kb_cpu_watch;

/* Starts as zeros. Times are seconds, and means over the CPUs of each spell of timing. */
typedef struct kb_noise {
    kb_usage start; /* of the current spell */
    double seconds;
    int spells, most_threads;
    double stolen, siblings_busy, others_busy;
    int64_t throttles;
    kb_cpu_watch *cpus; /* by number */
    int cpu_count;
} kb_noise;

/* Between these two, this process and its children must keep to `cpus`. */
void kb_noise_start(kb_noise *noise);
void kb_noise_stop(kb_noise *noise, const kb_host *host, kb_cpu_list cpus);
void kb_noise_free(kb_noise *noise);

/* Takes account of one spell. */
void kb_noise_add(kb_noise *noise, const kb_host *host, const kb_usage *before, const kb_usage *after,
                  kb_cpu_list cpus);

/* A report's machine.noise: [{"source", "message"}]. */
cJSON *kb_noise_json(const kb_noise *noise, const kb_host *host);
/* The same for a run with threads=all, from keeping one CPU busy for a moment. */
cJSON *kb_noise_sample(const kb_host *host);

#endif
