/* Cores and caches, from sysfs. `root` is "" except in tests, which lay out other machines' files. */
#ifndef KB_MACHINE_TOPOLOGY_H
#define KB_MACHINE_TOPOLOGY_H

#include <stdint.h>

#include "base/system.h"

/* Sorts `cpus` into the order of kb_host.cpus, and returns how many physical cores they lie on. */
int kb_topology_order(const char *root, int *cpus, int count);

/* These two lists are in rising order, and the caller frees their items.
 * Those of `cpus` that are of the fastest kind of core. */
kb_cpu_list kb_topology_fastest(const char *root, const int *cpus, int count);
/* The hardware threads of a core, `cpu` included, whose numbers are under `end`. */
kb_cpu_list kb_topology_siblings(const char *root, int cpu, int end);

/* The size of the data or unified cache that `cpu` has at `level`; 0 if absent or unknown. */
int64_t kb_topology_cache_bytes(const char *root, int cpu, int level);

#endif
