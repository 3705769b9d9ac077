/* Tells the time that this process lost to other programs, or to the hypervisor, from the time that it took.
 * A sleep, a lock, a page fault, or a wait for one of its own threads is no loss. */
#ifndef KB_WORKER_OWN_TIME_H
#define KB_WORKER_OWN_TIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/system.h"

/* In nanoseconds. Only their differences mean anything. */
typedef struct kb_thread_counters {
    int64_t now, running, queued;
    int64_t arrivals; /* on a CPU; 0 if the system doesn't count */
} kb_thread_counters;

typedef struct kb_thread {
    pid_t id;
    int schedstat; /* an open file */
    kb_thread_counters start, used;
} kb_thread;

/* One stretch of time, for all threads of the process. */
typedef struct kb_stretch {
    kb_thread *threads; /* the calling one first */
    size_t count;
    int cpus;    /* that were granted */
    bool pinned; /* each thread has one to itself */
    /* Once it has ended: */
    int64_t wall, running, sleeps;
} kb_stretch;

/* What a part of a stretch would have taken with nothing lost: the best estimate, and its bounds. */
typedef struct kb_own_time {
    int64_t ns, least, most;
} kb_own_time;

/* Lists the threads, and keeps the files of those that it knew. Start from zeros. */
void kb_stretch_find_threads(kb_stretch *self);
void kb_stretch_start(kb_stretch *self);
void kb_stretch_end(kb_stretch *self);

/* Of the `clocked` nanoseconds that lay within an ended stretch. */
kb_own_time kb_own_time_of(const kb_stretch *self, int64_t clocked);
/* A number that is about twice as high while another hardware thread is busy on this core, whatever the clock
 * speed. No counter shows that in a guest. It takes about a microsecond. */
double kb_read_crowding(void);
/* Says how the stretch ran on more than these CPUs, or is NULL. Allocated. */
char *kb_stretch_trespass(const kb_stretch *self, kb_cpu_list granted);

#endif
