#include "family/guard.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/code.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "registry.h"
#include "spec/field.h"

/* Time is counted in ticks, so that a run which was suspended doesn't seem to hang. */
enum {
    TICKS_A_SECOND = 10,
    LEAST_SECONDS = 10,
    TICKS_AFTER_CTRL_C = 3,
    TICKS_TO_RECOVER = 30,
    HANDLER_STACK = 64 << 10,
    NEAR_NULL = 1 << 28, /* an index into a NULL array; real arrays are mapped far higher */
};

/* Why a call was cut short, if not for a signal. */
enum {
    HUNG = -1,
    EXITED = -2,
    INTERRUPTED = -3,
};

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};

/* What the signal handlers share with the guarded thread. */
static struct {
    bool installed;
    pid_t process; /* a plugin may fork */
    pthread_t thread;
    kb_guard *_Atomic innermost;
    _Atomic int64_t ticks;
    atomic_int cause;
    atomic_bool near_null; /* where the crash was */
    _Atomic uintptr_t instruction;
    kb_site culprit;
    _Atomic int64_t escaped_at;
    struct sigaction before[NSIG];
    kb_error fault;
    _Alignas(64) char stack[HANDLER_STACK];
} watch;

static bool is_guarded_thread(void) {
    return pthread_equal(pthread_self(), watch.thread);
}

static bool is_guarded_process(void) {
    return watch.installed && getpid() == watch.process;
}

static void say(const char *text) {
    (void)!write(STDERR_FILENO, text, strlen(text));
}

/* A call that was cut short may have left the heap damaged or locked, so this does without it. */
static void give_up(void) {
    if (watch.cause == INTERRUPTED) {
        _exit(KB_EXIT_SIGNAL + kb_interrupted());
    }
    const kb_family *family = watch.culprit.family;
    say("kbench: the ");
    say(family ? watch.culprit.function : "loading");
    say(family ? " of family " : " of a plugin");
    say(family ? family->name : "");
    say(" failed, and left too much damage for a report; does it write past what it allocates?\n");
    _exit(KB_EXIT_USAGE);
}

/* Returns only if no plugin is to blame. A thread of the plugin's stops here, and the next tick escapes. */
static void escape(int cause) {
    kb_guard *guard = watch.innermost;
    int none = 0;
    if (!is_guarded_process()) {
        return;
    }
    if (guard && atomic_compare_exchange_strong(&watch.cause, &none, cause)) {
        watch.culprit = guard->site;
    }
    while (watch.cause && !is_guarded_thread()) {
        pause();
    }
    if (guard) {
        watch.escaped_at = watch.ticks;
        siglongjmp(guard->escape, 1);
    }
}

static void on_crash(int number, siginfo_t *info, void *context) {
    if (!watch.cause) {
        watch.instruction = kb_interrupted_instruction(context);
        watch.near_null =
            number == SIGSEGV && info->si_code == SEGV_MAPERR && (uintptr_t)info->si_addr < NEAR_NULL;
    }
    escape(number);
    if (watch.cause && is_guarded_process()) {
        give_up();
    }
    sigaction(number, &watch.before[number], NULL);
    raise(number);
}

static void on_exit_call(void) {
    escape(EXITED);
}

void kb_guard_before_exit(int status) {
    if (watch.innermost) {
        escape(EXITED);
    }
    /* The supervisor never does this itself, and it would hide a failure. */
    if (status == KB_EXIT_OK && is_guarded_process()) {
        say("kbench: a plugin's destructor or thread called _exit\n");
        _exit(KB_EXIT_USAGE);
    }
}

static void on_tick(int number) {
    if (!is_guarded_thread()) {
        pthread_kill(watch.thread, number);
        return;
    }
    const kb_guard *guard = watch.innermost;
    const int64_t now = ++watch.ticks;
    if (guard && (watch.cause || now > guard->deadline)) {
        escape(HUNG);
    } else if (guard && kb_interrupted() && now > guard->began + TICKS_AFTER_CTRL_C) {
        escape(INTERRUPTED);
    } else if (watch.cause && now > watch.escaped_at + TICKS_TO_RECOVER) {
        give_up();
    }
}

void kb_guard_install(void) {
    /* With SA_NODEFER, a jump out of a handler leaves no signal blocked. */
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE) {
        sigaltstack(&(stack_t){.ss_sp = watch.stack, .ss_size = sizeof watch.stack}, NULL);
    }
    for (size_t i = 0; i < KB_COUNT(crashes); i++) {
        sigaction(crashes[i], &action, watch.installed ? NULL : &watch.before[crashes[i]]);
    }
    action.sa_flags &= ~SA_SIGINFO;
    action.sa_handler = on_tick;
    sigaction(SIGALRM, &action, NULL);
    /* The latest to be registered runs first, and so before a plugin's destructors. */
    atexit(on_exit_call);
    at_quick_exit(on_exit_call);
    watch.process = getpid();
    watch.thread = pthread_self();
    watch.installed = true;
}

static void set_ticking(bool on) {
    const struct timeval tick = {.tv_usec = on ? 1000000 / TICKS_A_SECOND : 0};
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
}

static double seconds_for(const kb_site *site) {
    return fmin(fmax(site->seconds, LEAST_SECONDS), 1e9);
}

bool kb_guard_enter(kb_guard *guard) {
    guard->armed = false;
    if (!watch.installed || (guard->site.family && !kb_plugin_family_of(guard->site.family))) {
        return true;
    }
    if (watch.cause || kb_family_fault()) {
        return false;
    }
    guard->outer = watch.innermost;
    guard->began = watch.ticks;
    guard->deadline = guard->began + (int64_t)(seconds_for(&guard->site) * TICKS_A_SECOND);
    if (!guard->outer) {
        /* Merely loading a library that was built with -ffast-math may change these. */
        fegetenv(&guard->modes);
        /* What a reference prints must not end up in a report. */
        fflush(stdout);
        guard->output_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        set_ticking(true);
    }
    guard->armed = true;
    watch.innermost = guard;
    return true;
}

static const char *hint_for_arrays(const kb_site *site) {
    if (!watch.near_null) {
        return " (its arrays are dense, whatever the strides, and end at a guard page)";
    }
    return strcmp(site->function, "reference") == 0
               ? " (it used a NULL pointer: an output with .exact = true has only expected[i].exact, any "
                 "other "
                 "has only .value and .bound, and only a tensor that is read has dense[i])"
               : " (it used a NULL pointer: only a tensor that is read has dense[i])";
}

/* NULL unless it was in the family's own library. */
static char *line_of_crash(const kb_site *site) {
    const kb_plugin_family *plugin_family = kb_plugin_family_of(site->family);
    const kb_code code = kb_code_at(watch.instruction);
    return plugin_family && code.path && strcmp(code.path, plugin_family->library) == 0
               ? kb_source_line(code.path, code.offset)
               : NULL;
}

static void blame_for_escape(const kb_site *site, int cause) {
    if (cause == HUNG) {
        kb_blame_family(site, "hangs: it didn't return in %.0f s%s", seconds_for(site),
                        site->inputs ? " (--timeout allows more)" : "");
    } else if (cause == EXITED) {
        kb_blame_family(site, "called exit");
    } else {
        char *line = line_of_crash(site);
        kb_blame_family(site, "crashed with %s%s%s%s", kb_signal_name(cause), line ? " at " : "",
                        line ? line : "", cause == SIGSEGV && site->inputs ? hint_for_arrays(site) : "");
        free(line);
    }
}

void kb_guard_leave(kb_guard *guard) {
    if (!guard->armed) {
        return;
    }
    watch.innermost = guard->outer;
    /* While the clock still ticks, as this may wait for a lock that the call held. */
    if (watch.cause) {
        blame_for_escape(&guard->site, watch.cause);
    }
    if (!guard->outer) {
        fflush(stdout);
        set_ticking(false);
        if (guard->output_fd >= 0) {
            dup2(guard->output_fd, STDOUT_FILENO);
            close(guard->output_fd);
        }
        fesetenv(&guard->modes);
    }
}

/* Like a case's id, but without calling the family: derived defaults are spelt out. */
static void print_case(FILE *out, const kb_site *site) {
    const kb_family *family = site->family;
    const char *joint = "";
    fprintf(out, "%s:", family->name);
    for (int i = 0; i < family->field_count && &family->fields[i] != site->field; i++) {
        const kb_field *field = &family->fields[i];
        kb_digits digits;
        kb_value usual;
        if (field->derive || !kb_field_default(field, site->values, &usual) ||
            usual.whole != site->values[i].whole) {
            fprintf(out, "%s%s=%s", joint, field->name, kb_field_text(field, site->values[i], &digits));
            joint = ",";
        }
    }
}

void kb_blame_family(const kb_site *site, const char *format, ...) {
    /* Once a call is cut short by Ctrl-C, the rest are left out, which is no fault of the family's. */
    if (kb_family_fault() || watch.cause == INTERRUPTED) {
        return;
    }
    const kb_plugin_family *plugin_family = kb_plugin_family_of(site->family);
    kb_text text;
    FILE *out = kb_text_open(&text);
    if (site->family) {
        fprintf(out, "the %s of family %s", site->function, site->family->name);
        fprintf(out, "%s%s", site->field ? ", for field " : "", site->field ? site->field->name : "");
        fprintf(out, "%s%s, ", plugin_family ? ", in " : "", plugin_family ? plugin_family->library : "");
    } else {
        fprintf(out, "library %s: while the supervisor loaded it, it ", site->function);
    }
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    if (site->family && site->values) {
        fputs(". The case was ", out);
        print_case(out, site);
        if (site->inputs) {
            fprintf(out, ", with %s inputs", site->inputs);
        }
    }
    char *message = kb_text_close(&text);
    kb_error_set(&watch.fault, KB_EXIT_USAGE, "%s", message);
    free(message);
    kb_interrupt(SIGABRT);
}

const kb_error *kb_family_fault(void) {
    return *watch.fault.message ? &watch.fault : NULL;
}

bool kb_guard_has_escaped(void) {
    return watch.cause != 0;
}
