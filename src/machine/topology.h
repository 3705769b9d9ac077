/* Cores and caches, from sysfs. `root` is "" except in tests, which lay out other machines' files. */
#ifndef KB_MACHINE_TOPOLOGY_H
#define KB_MACHINE_TOPOLOGY_H

#include <stdint.h>

/* Sorts `cpus` into the order of kb_host.cpus, and returns how many physical cores they lie on. */
int kb_topology_order(const char *root, int *cpus, int count);

/* The size of the data or unified cache that `cpu` has at `level`; 0 if absent or unknown. */
int64_t kb_topology_cache_bytes(const char *root, int cpu, int level);

#endif
