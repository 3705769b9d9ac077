/* Which CPUs a thread may run on. */
#ifndef KB_BASE_AFFINITY_H
#define KB_BASE_AFFINITY_H

#include <sys/types.h>

typedef struct kb_cpu_list {
    int *items;
    int count;
} kb_cpu_list;

/* The calling thread's, in order of number. The caller frees `items`. */
kb_cpu_list kb_cpus_allowed(void);
/* Thread 0 is the calling one. Where the system refuses, the thread runs as before. */
void kb_cpus_confine(pid_t thread, kb_cpu_list cpus);

#endif
