#include "machine/host.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "kbench/random.h"
#include "machine/identity.h"
#include "machine/quota.h"
#include "machine/topology.h"

enum {
    MACHINE_ID_DIGITS = 32
};

/* False if the kernel's masks are wider than `width` CPUs. */
static bool add_allowed_cpus(kb_host *host, int width) {
    cpu_set_t *allowed = kb_must(CPU_ALLOC(width));
    const size_t size = CPU_ALLOC_SIZE(width);
    CPU_ZERO_S(size, allowed);
    const bool wide_enough = sched_getaffinity(0, size, allowed) == 0 || errno != EINVAL;
    for (int cpu = 0; cpu < width; cpu++) {
        if (CPU_ISSET_S(cpu, size, allowed)) {
            KB_APPEND(host->cpus, host->cpu_count, cpu);
        }
    }
    CPU_FREE(allowed);
    return wide_enough;
}

static void find_allowed_cpus(kb_host *host) {
    int width = CPU_SETSIZE;
    while (width <= KB_MOST_CPUS && !add_allowed_cpus(host, width)) {
        width *= 2;
    }
    if (host->cpu_count == 0) {
        const int current = sched_getcpu();
        KB_APPEND(host->cpus, host->cpu_count, current < 0 ? 0 : current);
    }
}

void kb_host_probe(kb_host *host) {
    *host = (kb_host){.cpu = "unknown CPU", .vendor = "unknown"};
    find_allowed_cpus(host);
    host->core_count = kb_topology_order("", host->cpus, host->cpu_count);
    const int quota = kb_quota_threads("");
    host->all_threads = quota < host->core_count ? quota : host->core_count;
    host->l1d_bytes = kb_topology_cache_bytes("", host->cpus[0], 1);
    host->l2_bytes = kb_topology_cache_bytes("", host->cpus[0], 2);
    host->l3_bytes = kb_topology_cache_bytes("", host->cpus[0], 3);
    host->available_bytes = kb_quota_available_bytes("");
    kb_identify_cpu(host);
}

void kb_host_free(kb_host *host) {
    free(host->cpus);
    *host = (kb_host){0};
}

static void add_system(cJSON *json) {
    struct utsname names;
    if (uname(&names) == 0) {
        char *os = kb_format("%s %s", names.sysname, names.release);
        kb_json_add_text(json, "arch", names.machine);
        kb_json_add_text(json, "os", os);
        free(os);
    }
}

/* Host names are easy to guess, so a number that only this machine knows goes into the hash. The name still
 * counts, since a cluster's nodes may boot from one image. */
static char *default_label(void) {
    char name[256] = "", *secret = kb_sysfile_text("/etc", "machine-id", "");
    if (!secret || strlen(secret) != MACHINE_ID_DIGITS) {
        free(secret);
        secret = kb_sysfile_text("/proc/sys/kernel/random", "boot_id", "");
    }
    gethostname(name, sizeof name - 1);
    const uint64_t salt = kb_hash(KB_HASH_START, secret, secret ? strlen(secret) : 0);
    free(secret);
    return kb_format("host-%08x", (unsigned)kb_random_at(kb_hash(salt, name, strlen(name)), 0));
}

cJSON *kb_host_json(const kb_host *host) {
    cJSON *json = kb_must(cJSON_CreateObject());
    char *label = default_label();
    kb_json_add_text(json, "label", label);
    free(label);
    kb_json_add_text(json, "cpu", host->cpu);
    kb_json_add_text(json, "vendor", host->vendor);
    add_system(json);
    cJSON_AddNumberToObject(json, "cores", host->core_count);
    cJSON_AddNumberToObject(json, "all_threads", host->all_threads);
    cJSON_AddItemToObject(json, "allowed_cpus", cJSON_CreateIntArray(host->cpus, host->cpu_count));
    cJSON_AddNumberToObject(json, "l1d_bytes", (double)host->l1d_bytes);
    cJSON_AddNumberToObject(json, "l2_bytes", (double)host->l2_bytes);
    cJSON_AddNumberToObject(json, "l3_bytes", (double)host->l3_bytes);
    cJSON_AddNumberToObject(json, "available_bytes", (double)host->available_bytes);
    return json;
}
