#include "base/system.h"

#include <sched.h>
#include <signal.h>
#include <stddef.h>

#include "base/memory.h"
#include "base/text.h"

static volatile sig_atomic_t caught;

void kb_interrupt(int number) {
    caught = number;
}

void kb_signals_catch(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = kb_interrupt, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < KB_COUNT(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], &action, &before);
        /* Under nohup, a hang-up stays ignored. */
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) {
            sigaction(SIGHUP, &before, NULL);
        }
    }
    /* A closed pipe or a file size limit becomes an error that can be reported. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* An inherited SIG_IGN would discard the workers' exit statuses. */
    signal(SIGCHLD, SIG_DFL);
}

int kb_interrupted(void) {
    return caught;
}

const volatile int *kb_interrupt_flag(void) {
    return &caught;
}

const char *kb_signal_name(int number) {
    /* sigabbrev_np would need glibc 2.32. */
    static const char *const names[NSIG] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",  [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP",
        [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",  [SIGFPE] = "SIGFPE", [SIGKILL] = "SIGKILL",
        [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM"};
    return number > 0 && number < NSIG && names[number] ? names[number] : "a signal";
}

/* One cpu_set_t holds only 1,024. */
typedef struct mask {
    cpu_set_t sets[KB_MOST_CPUS / CPU_SETSIZE];
} mask;

kb_cpu_list kb_cpus_allowed(void) {
    mask allowed = {0};
    sched_getaffinity(0, sizeof allowed, allowed.sets);
    kb_cpu_list cpus = {kb_alloc((size_t)CPU_COUNT_S(sizeof allowed, allowed.sets), sizeof(int)), 0};
    for (int cpu = 0; cpu < KB_MOST_CPUS; cpu++) {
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

char *kb_cpu_list_text(kb_cpu_list cpus) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (int first = 0, last = 0; first < cpus.count; first = ++last) {
        while (last + 1 < cpus.count && cpus.items[last + 1] == cpus.items[last] + 1) {
            last++;
        }
        fprintf(out, "%s%d", first ? "," : "", cpus.items[first]);
        if (last > first) {
            fprintf(out, "-%d", cpus.items[last]);
        }
    }
    return kb_text_close(&text);
}
