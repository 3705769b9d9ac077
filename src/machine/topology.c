#include "machine/topology.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    MAX_CACHES = 8
};

/* Turbo limits differ by a few percent between cores of one kind; kinds differ by a quarter or more. */
static const double same_kind_speed = 0.85;

/* A core or a cache goes by the lowest CPU that shares it. */
typedef struct cpu_place {
    int cpu;
    double speed; /* in no unit */
    int64_t sibling_rank, kind, package, node, l3, core;
} cpu_place;

static bool cpu_list_contains(const char *list, int cpu) {
    while (list) {
        char *end = NULL;
        const long first = strtol(list, &end, 10);
        if (end == list) {
            return false;
        }
        const long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (first <= cpu && cpu <= last) {
            return true;
        }
        list = *end == ',' ? end + 1 : NULL;
    }
    return false;
}

static char *cpu_folder(const char *root, int cpu) {
    return kb_format("%s/sys/devices/system/cpu/cpu%d", root, cpu);
}

static int64_t numa_node(const char *folder) {
    char *pattern = kb_format("%s/node[0-9]*", folder);
    glob_t found = {0};
    int64_t node = 0;
    if (glob(pattern, 0, NULL, &found) == 0) {
        node = strtol(found.gl_pathv[0] + strlen(folder) + strlen("/node"), NULL, 10);
    }
    globfree(&found);
    free(pattern);
    return node;
}

/* Kernels differ in which of these three tells the kinds of core apart, so all count. */
static double relative_speed(const char *folder, bool efficiency_core) {
    const double capacity = (double)kb_sysfile_number(folder, "cpu_capacity", "", 1);
    const double frequency = (double)kb_sysfile_number(folder, "cpufreq/cpuinfo_max_freq", "", 1);
    return capacity * frequency * (efficiency_core ? 0.5 : 1);
}

static cpu_place read_place(const char *root, int cpu, const char *efficiency_cpus) {
    char *folder = cpu_folder(root, cpu);
    const cpu_place place = {
        .cpu = cpu,
        .speed = relative_speed(folder, cpu_list_contains(efficiency_cpus, cpu)),
        .package = kb_sysfile_number(folder, "topology/physical_package_id", "", 0),
        .node = numa_node(folder),
        .l3 = kb_sysfile_number(folder, "cache/index3/shared_cpu_list", "", 0),
        .core = kb_sysfile_number(folder, "topology/thread_siblings_list", "", cpu),
    };
    free(folder);
    return place;
}

static int compare_speeds(const void *left, const void *right) {
    const cpu_place *a = left, *b = right;
    return (a->speed < b->speed) - (a->speed > b->speed);
}

static int compare_places(const void *left, const void *right) {
    const cpu_place *a = left, *b = right;
    const int64_t differences[] = {
        a->sibling_rank - b->sibling_rank,
        a->kind - b->kind,
        a->package - b->package,
        a->node - b->node,
        a->l3 - b->l3,
        a->core - b->core,
    };
    for (size_t i = 0; i < KB_COUNT(differences); i++) {
        if (differences[i] != 0) {
            return differences[i] < 0 ? -1 : 1;
        }
    }
    return 0;
}

static void assign_kinds(cpu_place *places, int count) {
    qsort(places, (size_t)count, sizeof *places, compare_speeds);
    int fastest_of_kind = 0;
    for (int i = 0; i < count; i++) {
        if (places[i].speed < same_kind_speed * places[fastest_of_kind].speed) {
            fastest_of_kind = i;
        }
        places[i].kind = fastest_of_kind;
    }
}

/* Only allowed siblings count: a core whose first thread is out of bounds is still a core. */
static void rank_siblings(cpu_place *places, int count) {
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++) {
            places[i].sibling_rank += places[j].core == places[i].core && places[j].cpu < places[i].cpu;
        }
    }
}

/* From the fastest to the slowest. */
static cpu_place *read_places(const char *root, const int *cpus, int count) {
    char *efficiency_cpus = kb_sysfile_text(root, "sys/devices/cpu_atom/cpus", "");
    cpu_place *places = kb_alloc((size_t)count, sizeof *places);
    for (int i = 0; i < count; i++) {
        places[i] = read_place(root, cpus[i], efficiency_cpus);
    }
    free(efficiency_cpus);
    assign_kinds(places, count);
    return places;
}

int kb_topology_order(const char *root, int *cpus, int count) {
    cpu_place *places = read_places(root, cpus, count);
    rank_siblings(places, count);
    qsort(places, (size_t)count, sizeof *places, compare_places);

    int cores = 0;
    for (int i = 0; i < count; i++) {
        cpus[i] = places[i].cpu;
        cores += places[i].sibling_rank == 0;
    }
    free(places);
    return cores;
}

static int compare_numbers(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

kb_cpu_list kb_topology_fastest(const char *root, const int *cpus, int count) {
    cpu_place *places = read_places(root, cpus, count);
    kb_cpu_list fastest = {kb_alloc((size_t)count, sizeof(int)), 0};
    for (; fastest.count < count && places[fastest.count].kind == 0; fastest.count++) {
        fastest.items[fastest.count] = places[fastest.count].cpu;
    }
    qsort(fastest.items, (size_t)fastest.count, sizeof(int), compare_numbers);
    free(places);
    return fastest;
}

kb_cpu_list kb_topology_siblings(const char *root, int cpu, int end) {
    char *folder = cpu_folder(root, cpu),
         *list = kb_sysfile_text(folder, "topology/thread_siblings_list", "");
    kb_cpu_list siblings = {0};
    for (int other = 0; other < end; other++) {
        if (cpu_list_contains(list, other)) {
            KB_APPEND(siblings.items, siblings.count, other);
        }
    }
    free(list);
    free(folder);
    return siblings;
}

static bool holds_data(const char *cache_folder) {
    char *type = kb_sysfile_text(cache_folder, "type", "");
    const bool data = type && strcmp(type, "Instruction") != 0;
    free(type);
    return data;
}

int64_t kb_topology_cache_bytes(const char *root, int cpu, int level) {
    char *folder = cpu_folder(root, cpu);
    int64_t kibibytes = 0;
    for (int index = 0; index < MAX_CACHES && kibibytes == 0; index++) {
        char *cache = kb_format("%s/cache/index%d", folder, index);
        if (kb_sysfile_number(cache, "level", "", 0) == level && holds_data(cache)) {
            kibibytes = kb_sysfile_number(cache, "size", "", 0);
        }
        free(cache);
    }
    free(folder);
    return kibibytes * 1024;
}
