#include "worker/overlap.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "base/system.h"
#include "worker/call.h"
#include "worker/second_thread.h"
#include "worker/snapshot.h"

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
