/* A worker's answers to "peak" and "stream", which measure the limits of its CPUs. They pin its threads for
 * good, so the supervisor keeps a worker for them alone. */
#ifndef KB_WORKER_PROBES_H
#define KB_WORKER_PROBES_H

#include <stdatomic.h>

#include "limits/peaks.h"
#include "machine/isa.h"
#include "protocol/protocol.h"
#include "worker/device.h"
#include "worker/stopwatch.h"

typedef struct kb_probe_thread kb_probe_thread;

/* Starts zeroed, but for `cpus`. */
typedef struct kb_probes {
    kb_cpu_list cpus; /* one thread runs on each */
    kb_probe_thread *threads;
    atomic_int ready; /* of those, for the current sample */
    kb_features features;
    int vector_bytes;
    kb_evictor evictor;
} kb_probes;

/* An ISA that would raise the peak of code for `isa` (NULL for any) on such a CPU, but has none of `loops`.
 */
const char *kb_unprobed_isa(const kb_peak_loop *loops, const kb_features *features, const char *isa,
                            kb_arithmetic kind);

kb_answer kb_probe_peak(kb_probes *self, const cJSON *request, cJSON *reply, kb_error *error);
kb_answer kb_probe_stream(kb_probes *self, const cJSON *request, cJSON *reply, kb_error *error);

/* A worker's answer to "roofs": the limits of a device, as its plugin measures them. */

kb_answer kb_serve_roofs(kb_devices *devices, const cJSON *request, cJSON *reply, kb_error *error);

#endif
