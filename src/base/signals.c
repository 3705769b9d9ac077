#include "base/signals.h"

#include <signal.h>
#include <stddef.h>

#include "base/memory.h"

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
