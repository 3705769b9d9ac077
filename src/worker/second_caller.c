#include "worker/second_caller.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "base/memory.h"
#include "base/system.h"
#include "worker/call.h"
#include "worker/fault.h"

kb_snapshot kb_snapshot_take(const kb_slot *slot) {
    kb_snapshot snapshot = {.slot = slot};
    for (int i = 0; i < slot->tensor_count; i++) {
        const kb_mapping *mapping = &slot->mappings[i];
        const kb_runs *runs = &mapping->window.runs;
        if (mapping->writable && runs->count) {
            snapshot.packed[i] = kb_alloc((size_t)runs->count, (size_t)runs->bytes);
            kb_runs_pack(runs, mapping->data, snapshot.packed[i]);
        }
    }
    return snapshot;
}

void kb_snapshot_restore(const kb_snapshot *snapshot) {
    for (int i = 0; i < snapshot->slot->tensor_count; i++) {
        const kb_mapping *mapping = &snapshot->slot->mappings[i];
        if (snapshot->packed[i]) {
            kb_runs_unpack(&mapping->window.runs, snapshot->packed[i], mapping->data);
        }
    }
}

bool kb_snapshot_matches(const kb_snapshot *snapshot) {
    for (int i = 0; i < snapshot->slot->tensor_count; i++) {
        const kb_mapping *mapping = &snapshot->slot->mappings[i];
        const kb_runs *runs = &mapping->window.runs;
        for (int64_t run = 0; snapshot->packed[i] && run < runs->count; run++) {
            if (memcmp(snapshot->packed[i] + run * runs->bytes, mapping->data + kb_run_start(runs, run),
                       (size_t)runs->bytes) != 0) {
                return false;
            }
        }
    }
    return true;
}

void kb_snapshot_free(kb_snapshot *snapshot) {
    for (int i = 0; i < KB_MAX_TENSORS; i++) {
        free(snapshot->packed[i]);
    }
    *snapshot = (kb_snapshot){0};
}

enum {
    /* Where the first thread's stack has no limit, glibc would give this one 2 MiB. */
    UNLIMITED_STACK = 1 << 30,
    /* As Linux leaves below the first thread's, so that a large frame doesn't jump it. */
    STACK_GUARD = 1 << 20,
    /* Thread-local variables come out of a thread's stack. */
    THREAD_LOCAL_ROOM = 1 << 20,
};

static pthread_t thread;
static sem_t given, done;
static void (*next_task)(void *);
static void *next_argument;

static void *serve(void *unused) {
    static _Alignas(64) char handler_stack[KB_HANDLER_STACK];
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, &before);
    for (;;) {
        while (sem_wait(&given) != 0) {
        }
        if (!next_task) {
            break;
        }
        next_task(next_argument);
        sem_post(&done);
    }
    /* ASan unmaps whichever one a thread ends with. */
    sigaltstack(&before, NULL);
    return unused;
}

static void do_nothing(void *unused) {
    (void)unused;
}

bool kb_second_thread_start(kb_error *error) {
    sem_init(&given, 0, 0);
    sem_init(&done, 0, 0);
    struct rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes,
                              THREAD_LOCAL_ROOM +
                                  (stack.rlim_cur == RLIM_INFINITY ? UNLIMITED_STACK : stack.rlim_cur));
    pthread_attr_setguardsize(&attributes, STACK_GUARD);
    const int failure = pthread_create(&thread, &attributes, serve, NULL);
    pthread_attr_destroy(&attributes);
    if (failure) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "the worker can't start a thread: %s", strerror(failure));
    }
    /* Starting may take a lock, which a call that is stopped midway could hold. */
    kb_second_thread_give(do_nothing, NULL);
    return kb_second_thread_wait(NULL);
}

void kb_second_thread_end(void) {
    kb_second_thread_give(NULL, NULL);
    pthread_join(thread, NULL);
}

void kb_second_thread_give(void (*task)(void *), void *argument) {
    next_task = task;
    next_argument = argument;
    sem_post(&given);
}

bool kb_second_thread_wait(const struct timespec *until) {
    while (!until && sem_wait(&done) != 0) {
    }
    return !until || sem_timedwait(&done, until) == 0;
}

enum {
    /* A shorter timer would run out before the call that sets it has returned. */
    LEAST_DELAY_NS = 8000,
    /* Beyond twice a call's time, before the second caller is taken to be waiting for a lock of the first's.
     */
    PATIENCE_NS = 200000,
    /* The timer may run out between two calls. */
    TRIES_PER_OVERLAP = 4,
};

/* What the two threads and the signal handler share. */
static struct {
    pthread_t first;
    kb_snapshot second; /* its tensors before a call */
    sem_t started;
    int64_t call_ns;
    int second_code;
    atomic_bool in_call, rang, overlapped, finished;
} shared;

static int call_once(const kb_slot *slot) {
    return kb_call_repeatedly(slot->variant->run, slot->problem, slot->state, 1);
}

static void call_second(void *unused) {
    (void)unused;
    kb_snapshot_restore(&shared.second);
    sem_post(&shared.started);
    shared.second_code = call_once(shared.second.slot);
}

/* Semaphores take no lock, so the call may have been stopped anywhere. */
static void give_way(int number) {
    (void)number;
    const int saved = errno;
    if (shared.in_call && pthread_equal(pthread_self(), shared.first) && !shared.overlapped) {
        shared.overlapped = true;
        kb_second_thread_give(call_second, NULL);
        while (sem_wait(&shared.started) != 0) {
        }
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        const int64_t ns = until.tv_nsec + 2 * shared.call_ns + PATIENCE_NS;
        until = (struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000};
        shared.finished = kb_second_thread_wait(&until);
    }
    shared.rang = true;
    errno = saved;
}

static void set_timer(int64_t ns) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {ns / 1000000000, ns % 1000000000 / 1000}}, NULL);
}

/* Calls until the timer runs out, and returns either caller's failure. */
static int call_until_stopped(const kb_snapshot *before, int64_t delay_ns, double deadline) {
    int code = KB_OK;
    shared.rang = shared.overlapped = shared.finished = false;
    kb_snapshot_restore(before);
    set_timer(delay_ns);
    for (bool more = true; more;) {
        shared.in_call = true;
        code = call_once(before->slot);
        shared.in_call = false;
        more = code == KB_OK && !shared.rang && kb_now_seconds() < deadline;
        if (more) {
            kb_snapshot_restore(before);
        }
    }
    if (shared.overlapped && !shared.finished) {
        kb_second_thread_wait(NULL);
    }
    return code == KB_OK && shared.overlapped ? shared.second_code : code;
}

static int call_in_turns(const kb_slot *slot, int64_t overlaps, double seconds) {
    kb_snapshot before = kb_snapshot_take(slot);
    const int64_t start = kb_now_ns();
    int code = call_once(slot);
    shared.call_ns = kb_now_ns() - start;
    kb_snapshot alone = kb_snapshot_take(slot);
    /* However long a call takes, one is stopped. */
    const double deadline = kb_now_seconds() + seconds + 1e-9 * (double)shared.call_ns;
    for (int64_t tries = 0, made = 0;
         code == KB_OK && made < overlaps && tries < TRIES_PER_OVERLAP * overlaps &&
         (!tries || kb_now_seconds() < deadline) && kb_snapshot_matches(&alone);
         tries++) {
        /* Steps of the golden ratio spread any number of stops evenly over a call. */
        const double share = fmod(0.5 + 0.618034 * (double)tries, 1);
        code =
            call_until_stopped(&before, LEAST_DELAY_NS + (int64_t)(share * (double)shared.call_ns), deadline);
        made += shared.overlapped;
    }
    kb_snapshot_free(&alone);
    kb_snapshot_free(&before);
    return code;
}

kb_answer kb_call_overlapped(const kb_slot *slot, const kb_slot *other, int64_t overlaps, double seconds,
                             kb_error *error) {
    sem_init(&shared.started, 0, 0);
    shared.first = pthread_self();
    shared.second = kb_snapshot_take(other);
    /* The handler stays, since an emulator may deliver a signal after its timer is cancelled. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_way, .sa_flags = SA_RESTART}, NULL);
    const int code = call_in_turns(slot, overlaps, seconds);
    set_timer(0);
    kb_snapshot_restore(&shared.second);
    kb_snapshot_free(&shared.second);
    return kb_slot_answer(slot, "run", code, error);
}
