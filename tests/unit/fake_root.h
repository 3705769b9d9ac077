/* Other machines: a folder that stands for their /sys and /proc, and a synthetic hwloc topology. */
#ifndef KB_TESTS_FAKE_ROOT_H
#define KB_TESTS_FAKE_ROOT_H

#include <ftw.h>
#include <hwloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/text.h"
#include "machine/host.h"

static inline int make_root(void **root) {
    const char *parent = getenv("TMPDIR");
    *root = kb_format("%s/kbench-host-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(*root) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline int remove_root(void **root) {
    const int result = nftw(*root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*root);
    return result;
}

static inline void put(const char *root, const char *name, const char *text) {
    char *path = kb_format("%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = kb_must(fopen(path, "w"));
    fprintf(file, "%s\n", text);
    fclose(file);
    free(path);
}

/* Gives CPU 0, 1, ... a file each, with one word of `words` in it. */
static inline void put_per_cpu(const char *root, const char *name, const char *words) {
    kb_strings texts = {0};
    kb_strings_split(&texts, words, " ");
    for (size_t cpu = 0; cpu < texts.count; cpu++) {
        char *path = kb_format("sys/devices/system/cpu/cpu%zu/%s", cpu, name);
        put(root, path, texts.items[cpu]);
        free(path);
    }
    kb_strings_free(&texts);
}

typedef struct fake_machine {
    const char *layout; /* in hwloc's synthetic syntax, or NULL for one that can't be read */
    /* Gives CPU 0, 1, ... this fact of its kind of core, with one word of `values` each. */
    const char *fact, *values;
} fake_machine;

static inline hwloc_topology_t fake_topology(fake_machine machine) {
    hwloc_topology_t topology = NULL;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, machine.layout), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    kb_strings values = {0};
    kb_strings_split(&values, machine.values ? machine.values : "", " ");
    for (unsigned cpu = 0; cpu < values.count; cpu++) {
        struct hwloc_info_s fact = {(char *)machine.fact, values.items[cpu]};
        assert_int_equal(hwloc_cpukinds_register(
                             topology, hwloc_get_pu_obj_by_os_index(topology, cpu)->cpuset, -1, 1, &fact, 0),
                         0);
    }
    kb_strings_free(&values);
    return topology;
}

/* The allowed CPUs are one digit each. */
static inline kb_host fake_host(const char *root, fake_machine machine, const char *allowed) {
    kb_host host = {.root = root};
    for (; *allowed; allowed++) {
        KB_APPEND(host.cpus, host.cpu_count, *allowed - '0');
    }
    hwloc_topology_t topology = machine.layout ? fake_topology(machine) : NULL;
    kb_host_apply_topology(&host, topology);
    if (topology) {
        hwloc_topology_destroy(topology);
    }
    return host;
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

#endif
