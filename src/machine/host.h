/* The CPUs, caches and memory that this process may use. */
#ifndef KB_MACHINE_HOST_H
#define KB_MACHINE_HOST_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    KB_MOST_CPUS = 1 << 16
};

typedef struct kb_host {
    char cpu[128]; /* the brand string */
    char vendor[32];
    /* The allowed CPUs in the order to hand them out: one per physical core first, fastest kind of core
     * first, neighbours (cache, NUMA node) together; SMT siblings last. */
    int *cpus;
    int cpu_count;
    int core_count;  /* the physical cores that they lie on */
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

/* "0.1.0 (commit 1245fd5, gcc 12.2.0)"; the commit is "unknown" outside a git checkout. */
const char *kb_version(void);

/* Whether the compiler of this build could generate code for an ISA. */
bool kb_build_has_isa(const char *name);

#endif
