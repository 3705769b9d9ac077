/* The CPUs, caches and memory that this process may use. */
#ifndef KB_MACHINE_HOST_H
#define KB_MACHINE_HOST_H

#include <cjson/cJSON.h>
#include <stdint.h>

typedef struct kb_host {
    char cpu[128]; /* the brand string */
    char vendor[32];
    /* The allowed CPUs in the order to hand them out: one per physical core first, fastest kind of core
     * first, neighbours (cache, NUMA node) together; SMT siblings last. */
    int *cpus;
    int cpu_count;
    int all_threads; /* threads = "all": one per allowed physical core, within any CPU quota */
    int64_t l1d_bytes, l2_bytes, l3_bytes; /* one instance of each; 0 if absent or unknown */
    int64_t available_bytes;               /* cgroup limits count */
} kb_host;

void kb_host_probe(kb_host *host);
void kb_host_free(kb_host *host);

/* A report's "machine" object, without "label" and "isas". */
cJSON *kb_host_json(const kb_host *host);

/* A report's "build" object: version, commit, compiler. */
cJSON *kb_build_json(void);

#endif
