/* What spoils timing: watched for while kernels are timed, and put into words afterwards. */
#ifndef KB_MACHINE_NOISE_H
#define KB_MACHINE_NOISE_H

#include "base/system.h"
#include "machine/host.h"
#include "machine/usage.h"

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
void kb_noise_stop(kb_noise *noise, kb_cpu_list cpus);
void kb_noise_free(kb_noise *noise);

/* Takes account of one spell. `root` is "" except in tests. */
void kb_noise_add(kb_noise *noise, const char *root, const kb_usage *before, const kb_usage *after,
                  kb_cpu_list cpus);
/* Counts these CPUs among those that are timed on. */
void kb_noise_include(kb_noise *noise, kb_cpu_list cpus);

/* A report's machine.noise: [{"source", "message"}]. */
cJSON *kb_noise_json(const kb_noise *noise, const char *root, const kb_host *host);
/* The same for a run with threads=all, from keeping one CPU busy for a moment. */
cJSON *kb_noise_sample(const kb_host *host);

#endif
