/* What this process asks of Linux: the time, signals, and the CPUs that its threads run on. */
#ifndef KB_BASE_SYSTEM_H
#define KB_BASE_SYSTEM_H

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

static inline int64_t kb_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double kb_now_seconds(void) {
    return (double)kb_now_ns() * 1e-9;
}

/* Makes Ctrl-C, SIGTERM and SIGHUP set a flag, so that the run can stop and still write its report. */
void kb_signals_catch(void);
/* Stops the run as that signal would, if it were one of these. */
void kb_interrupt(int number);
/* The signal's number, or 0. */
int kb_interrupted(void);
const volatile int *kb_interrupt_flag(void);

/* "SIGSEGV" */
const char *kb_signal_name(int number);

/* Linux's own limit. */
enum {
    KB_MOST_CPUS = 8192
};

typedef struct kb_cpu_list {
    int *items;
    int count;
} kb_cpu_list;

/* The CPUs that the calling thread may run on, in order of number. The caller frees `items`. */
kb_cpu_list kb_cpus_allowed(void);
/* Thread 0 is the calling one. Where the system refuses, the thread runs as before. */
void kb_cpus_confine(pid_t thread, kb_cpu_list cpus);
/* "0-3,8", for CPUs in rising order. Allocated. */
char *kb_cpu_list_text(kb_cpu_list cpus);

#endif
