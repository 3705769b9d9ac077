/* Cores, caches and kinds of core, from hwloc, and the order in which to hand the CPUs out. */
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "machine/host.h"

/* Turbo limits differ by a few percent between cores of one kind; kinds differ by a quarter or more. */
static const double same_kind_speed = 0.85;

typedef struct ranked_cpu {
    int cpu;
    double speed; /* in no unit */
    int sibling_rank, kind;
    int position; /* in hwloc's tree, which keeps packages, NUMA nodes and caches together */
} ranked_cpu;

static hwloc_obj_t thread_of(hwloc_topology_t topology, int cpu) {
    return topology ? hwloc_get_pu_obj_by_os_index(topology, (unsigned)cpu) : NULL;
}

/* The core or cache of that type that `cpu` has, or NULL. */
static hwloc_obj_t part_of(hwloc_topology_t topology, int cpu, hwloc_obj_type_t type) {
    hwloc_obj_t part = thread_of(topology, cpu);
    while (part && part->type != type) {
        part = part->parent;
    }
    return part;
}

static int lowest_sharer(hwloc_topology_t topology, int cpu, hwloc_obj_type_t type) {
    hwloc_obj_t part = part_of(topology, cpu, type);
    return part ? hwloc_bitmap_first(part->cpuset) : cpu;
}

static int64_t cache_bytes(hwloc_topology_t topology, int cpu, hwloc_obj_type_t type) {
    hwloc_obj_t cache = part_of(topology, cpu, type);
    return cache ? (int64_t)cache->attr->cache.size : 0;
}

static void find_places(kb_host *host, hwloc_topology_t topology) {
    int last = topology ? hwloc_bitmap_last(hwloc_topology_get_topology_cpuset(topology)) : 0;
    for (int i = 0; i < host->cpu_count; i++) {
        last = host->cpus[i] > last ? host->cpus[i] : last;
    }
    host->place_count = last + 1;
    host->places = kb_alloc((size_t)host->place_count, sizeof *host->places);
    for (int cpu = 0; cpu <= last; cpu++) {
        host->places[cpu] = (kb_cpu_place){
            .core = lowest_sharer(topology, cpu, HWLOC_OBJ_CORE),
            .caches = {lowest_sharer(topology, cpu, HWLOC_OBJ_L1CACHE),
                       lowest_sharer(topology, cpu, HWLOC_OBJ_L2CACHE),
                       lowest_sharer(topology, cpu, HWLOC_OBJ_L3CACHE)},
        };
    }
}

/* Machines differ in which of these two tells the kinds of core apart, so both count. */
static double relative_speed(hwloc_topology_t topology, hwloc_obj_t thread) {
    const int kind = thread ? hwloc_cpukinds_get_by_cpuset(topology, thread->cpuset, 0) : -1;
    struct hwloc_info_s *facts = NULL;
    unsigned count = 0;
    if (kind >= 0) {
        hwloc_cpukinds_get_info(topology, (unsigned)kind, NULL, NULL, &count, &facts, 0);
    }
    double speed = 1;
    for (unsigned i = 0; i < count; i++) {
        if (strcmp(facts[i].name, "LinuxCapacity") == 0 || strcmp(facts[i].name, "FrequencyMaxMHz") == 0) {
            speed *= strtod(facts[i].value, NULL);
        }
    }
    return speed;
}

/* Intel's may have nearly the clock of the others. hwloc 2.9 knows them only by running CPUID on each CPU. */
static hwloc_bitmap_t efficiency_cores(const char *root) {
    hwloc_bitmap_t cpus = kb_must(hwloc_bitmap_alloc());
    char *list = kb_sysfile_text(root, "sys/devices/cpu_atom/cpus", "");
    hwloc_bitmap_list_sscanf(cpus, list ? list : "");
    free(list);
    return cpus;
}

static int compare_speeds(const void *left, const void *right) {
    const ranked_cpu *a = left, *b = right;
    return (a->speed < b->speed) - (a->speed > b->speed);
}

static int compare_ranks(const void *left, const void *right) {
    const ranked_cpu *a = left, *b = right;
    if (a->sibling_rank != b->sibling_rank) {
        return a->sibling_rank - b->sibling_rank;
    }
    return a->kind != b->kind ? a->kind - b->kind : a->position - b->position;
}

static ranked_cpu *rank_cpus(const kb_host *host, hwloc_topology_t topology) {
    ranked_cpu *ranked = kb_alloc((size_t)host->cpu_count, sizeof *ranked);
    hwloc_bitmap_t efficient = efficiency_cores(host->root);
    for (int i = 0; i < host->cpu_count; i++) {
        const int cpu = host->cpus[i];
        hwloc_obj_t thread = thread_of(topology, cpu);
        ranked[i] = (ranked_cpu){
            .cpu = cpu,
            .speed =
                relative_speed(topology, thread) * (hwloc_bitmap_isset(efficient, (unsigned)cpu) ? 0.5 : 1),
            .position = thread ? (int)thread->logical_index : host->place_count + cpu,
        };
        /* Only allowed siblings count: a core whose first thread is out of bounds is still a core. */
        for (const int *other = host->cpus; other < host->cpus + host->cpu_count; other++) {
            ranked[i].sibling_rank += *other < cpu && host->places[*other].core == host->places[cpu].core;
        }
    }
    hwloc_bitmap_free(efficient);
    qsort(ranked, (size_t)host->cpu_count, sizeof *ranked, compare_speeds);
    for (int i = 0, fastest_of_kind = 0; i < host->cpu_count; i++) {
        if (ranked[i].speed < same_kind_speed * ranked[fastest_of_kind].speed) {
            fastest_of_kind = i;
        }
        ranked[i].kind = fastest_of_kind;
    }
    qsort(ranked, (size_t)host->cpu_count, sizeof *ranked, compare_ranks);
    return ranked;
}

void kb_host_apply_topology(kb_host *host, hwloc_topology_t topology) {
    find_places(host, topology);
    ranked_cpu *ranked = rank_cpus(host, topology);
    host->core_count = 0;
    for (int i = 0; i < host->cpu_count; i++) {
        host->cpus[i] = ranked[i].cpu;
        host->places[ranked[i].cpu].fast = ranked[i].kind == 0;
        host->core_count += ranked[i].sibling_rank == 0;
    }
    free(ranked);
    host->l1d_bytes = cache_bytes(topology, host->cpus[0], HWLOC_OBJ_L1CACHE);
    host->l2_bytes = cache_bytes(topology, host->cpus[0], HWLOC_OBJ_L2CACHE);
    host->l3_bytes = cache_bytes(topology, host->cpus[0], HWLOC_OBJ_L3CACHE);
}

/* Only the environment keeps hwloc from loading its plugins (PCI, OpenCL, GL), and from complaining about a
 * machine's firmware. It is safe to change only before there are threads. */
__attribute__((constructor)) static void configure_hwloc(void) {
    setenv("HWLOC_PLUGINS_PATH", "", false);
    setenv("HWLOC_HIDE_ERRORS", "2", false);
}

void kb_host_read_topology(kb_host *host) {
    hwloc_topology_t topology = NULL;
    kb_must(hwloc_topology_init(&topology) == 0 ? topology : NULL);
    /* It would move this thread to every CPU in turn. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    /* A sibling outside our cpuset shares the core all the same. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    kb_host_apply_topology(host, hwloc_topology_load(topology) == 0 ? topology : NULL);
    hwloc_topology_destroy(topology);
}

int kb_host_cache_count(const kb_host *host, kb_cpu_list cpus, int level) {
    hwloc_bitmap_t caches = kb_must(hwloc_bitmap_alloc());
    for (int i = 0; i < cpus.count; i++) {
        hwloc_bitmap_set(caches, (unsigned)host->places[cpus.items[i]].caches[level - 1]);
    }
    const int count = hwloc_bitmap_weight(caches);
    hwloc_bitmap_free(caches);
    return count;
}
