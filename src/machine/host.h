/* The CPUs, caches and memory that this process may use. */
#ifndef KB_MACHINE_HOST_H
#define KB_MACHINE_HOST_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/system.h"

enum {
    KB_CACHE_LEVELS = 3
};

/* Where a CPU lies. A core or a cache goes by the lowest CPU that shares it. */
typedef struct kb_cpu_place {
    int core, caches[KB_CACHE_LEVELS];
    bool fast; /* allowed, and of the fastest kind of core that is */
} kb_cpu_place;

typedef struct kb_host {
    const char *root; /* where /sys and /proc are: "" except in tests */
    char cpu[128];    /* the brand string */
    char vendor[32];
    char generation[32]; /* such as "Zen 3"; empty where the brand string says it */
    /* The allowed CPUs in the order to hand them out: one per physical core first, fastest kind of core
     * first, neighbours (cache, NUMA node) together; SMT siblings last. */
    int *cpus;
    int cpu_count;
    int core_count;  /* the physical cores that they lie on */
    int all_threads; /* threads = "all": one per allowed physical core, within any CPU quota */
    int64_t l1d_bytes, l2_bytes, l3_bytes; /* one instance of each; 0 if absent or unknown */
    int64_t available_bytes;               /* cgroup limits count */
    kb_cpu_place *places;                  /* by number, of the CPUs that aren't allowed too */
    int place_count;
} kb_host;

void kb_host_probe(kb_host *host);
void kb_host_free(kb_host *host);

/* How many different caches the CPUs have at a level, from 1. Where that is unknown, each has its own. */
int kb_host_cache_count(const kb_host *host, kb_cpu_list cpus, int level);

/* Steps of kb_host_probe. This one orders `cpus`, and sets `core_count`, `places` and the caches. */
void kb_host_read_topology(kb_host *host);
/* The same from any machine's topology. NULL is one of which nothing is known. */
struct hwloc_topology;
void kb_host_apply_topology(kb_host *host, struct hwloc_topology *topology);
/* Sets `cpu` and `vendor` from an Arm CPU's main ID register, which is all the name that it has. */
void kb_identify_arm(kb_host *host, uint32_t midr);
/* Sets `generation`. */
void kb_identify_x86(kb_host *host, int family, int model, int stepping);

/* How many threads can run without being throttled by a cgroup: at least 1, and INT_MAX with no quota. */
int kb_quota_threads(const char *root);
/* The quota itself, such as 2.5; INFINITY with none. */
double kb_quota_cpus(const char *root);
/* How often a quota has paused this process's cgroup, or the ancestor that it paused the most. */
int64_t kb_quota_throttles(const char *root);
/* What can be allocated without swapping or passing a cgroup's limit. */
int64_t kb_quota_available_bytes(const char *root);

/* A report's "machine" object, without "isas". */
cJSON *kb_host_json(const kb_host *host);

/* A report's "build" object: version, commit, compiler. */
cJSON *kb_build_json(void);

/* "0.1.0 (commit 1245fd5, gcc 12.2.0)"; the commit is "unknown" outside a git checkout. */
const char *kb_version(void);

/* Whether the compiler of this build could generate code for an ISA. */
bool kb_build_has_isa(const char *name);

#endif
