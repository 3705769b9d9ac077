#include "base/affinity.h"

#include <sched.h>

#include "base/memory.h"

/* Linux's own limit; one cpu_set_t holds only 1,024. */
enum {
    MOST_CPUS = 8192
};

typedef struct mask {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
} mask;

kb_cpu_list kb_cpus_allowed(void) {
    mask allowed = {0};
    sched_getaffinity(0, sizeof allowed, allowed.sets);
    kb_cpu_list cpus = {kb_alloc((size_t)CPU_COUNT_S(sizeof allowed, allowed.sets), sizeof(int)), 0};
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof allowed, allowed.sets)) {
            cpus.items[cpus.count++] = cpu;
        }
    }
    return cpus;
}

void kb_cpus_confine(pid_t thread, kb_cpu_list cpus) {
    mask wanted = {0};
    for (int i = 0; i < cpus.count; i++) {
        CPU_SET_S(cpus.items[i], sizeof wanted, wanted.sets);
    }
    sched_setaffinity(thread, sizeof wanted, wanted.sets);
}
