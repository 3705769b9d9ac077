/* How much CPU time and memory this process can get. `root` is "" except in tests. */
#ifndef KB_MACHINE_QUOTA_H
#define KB_MACHINE_QUOTA_H

#include <stdint.h>

/* How many threads can run without being throttled by a cgroup: at least 1, and INT_MAX with no quota. */
int kb_quota_threads(const char *root);

/* The quota itself, such as 2.5; INFINITY with none. */
double kb_quota_cpus(const char *root);
/* How often a quota has paused this process's cgroup, or the ancestor that it paused the most. */
int64_t kb_quota_throttles(const char *root);

/* What can be allocated without swapping or passing a cgroup's limit. */
int64_t kb_quota_available_bytes(const char *root);

#endif
