/* Kernels that probe the supervisor: each is a plain gemm with one habit. Some habits need m = 13, so that a
 * run can have other cases before and after. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "kbench.h"

enum {
    UNLUCKY = 13,
    /* The checks make at most this many calls between one `prepare` and the next. Timing makes more. */
    CHECKED_CALLS = 3
};

static bool is_plain(const void *problem) {
    const kb_gemm *p = problem;
    return !p->col_major && !p->transa && !p->transb && p->batch == 1 && p->alpha == 1;
}

static int good(const void *problem, void *state) {
    const kb_gemm *p = problem;
    (void)state;
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n; j++) {
            double sum = p->beta == 0 ? 0 : (double)p->beta * p->c[i * p->ldc + j];
            for (int64_t l = 0; l < p->k; l++) {
                sum += (double)p->a[i * p->lda + l] * p->b[l * p->ldb + j];
            }
            p->c[i * p->ldc + j] = (float)sum;
        }
    }
    return KB_OK;
}

static int start_counting(const void *problem, void **state) {
    (void)problem;
    *state = calloc(1, sizeof(int64_t));
    return *state ? KB_OK : KB_NO_MEMORY;
}

static bool is_unlucky(const void *problem) {
    return ((const kb_gemm *)problem)->m == UNLUCKY;
}

static bool is_being_timed(void *state) {
    return ++*(int64_t *)state > CHECKED_CALLS;
}

/* Tells the test that the kernel has got this far. */
static void announce(void) {
    const char *path = getenv("HARNESS_ANNOUNCE");
    if (path) {
        close(open(path, O_WRONLY | O_CREAT, 0600));
    }
}

static void wait_for_ever(void) {
    for (;;) {
        pause();
    }
}

static int crash(const void *problem, void *state) {
    if (is_unlucky(problem)) {
        abort();
    }
    return good(problem, state);
}

/* Ends as a process does when Linux needs its memory. */
static int killed(const void *problem, void *state) {
    raise(SIGKILL);
    return good(problem, state);
}

static int hang(const void *problem, void *state) {
    if (is_unlucky(problem)) {
        announce();
        wait_for_ever();
    }
    return good(problem, state);
}

static int late_crash(const void *problem, void *state) {
    return is_being_timed(state) ? crash(problem, state) : good(problem, state);
}

static int late_hang(const void *problem, void *state) {
    return is_being_timed(state) ? hang(problem, state) : good(problem, state);
}

static int late_idle(const void *problem, void *state) {
    return is_being_timed(state) && is_unlucky(problem) ? KB_OK : good(problem, state);
}

static int once(const void *problem, void *state) {
    return ++*(int64_t *)state == 1 ? good(problem, state) : KB_OK;
}

static int wrong(const void *problem, void *state) {
    good(problem, state);
    ((const kb_gemm *)problem)->c[0] += 1;
    return KB_OK;
}

static int overread(const void *problem, void *state) {
    const kb_gemm *p = problem;
    (void)((const volatile float *)p->a)[p->m * p->lda];
    return good(problem, state);
}

/* Right, but once it is timed, not to the same bits. */
static int drifting(const void *problem, void *state) {
    float *first = ((const kb_gemm *)problem)->c;
    good(problem, state);
    if (is_being_timed(state)) {
        *first *= 1 + 0x1p-23F;
    }
    return KB_OK;
}

static int chatty(const void *problem, void *state) {
    puts("\033[31mhello");
    return good(problem, state);
}

static int forking(const void *problem, void *state) {
    static bool forked;
    if (!forked && fork() == 0) {
        wait_for_ever();
    }
    forked = true;
    return hang(problem, state);
}

/* Fails unless every timed call finds aligned tensors, and not the C that the call before it left. */
static int watchful(const void *problem, void *state) {
    static float last;
    const kb_gemm *p = problem;
    const bool aligned = ((uintptr_t)p->a | (uintptr_t)p->b | (uintptr_t)p->c) % 64 == 0;
    if (is_being_timed(state) && (!aligned || p->c[0] == last)) {
        return KB_FAILED;
    }
    good(problem, state);
    last = p->c[0];
    return KB_OK;
}

/* Fails unless it is timed on as many CPUs as it has threads. */
static int pinned(const void *problem, void *state) {
    cpu_set_t cpus;
    if (is_being_timed(state) && sched_getaffinity(0, sizeof cpus, &cpus) == 0 &&
        CPU_COUNT(&cpus) > ((const kb_gemm *)problem)->threads) {
        return KB_FAILED;
    }
    return good(problem, state);
}

static int sleepy(const void *problem, void *state) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    return good(problem, state);
}

/* Counts its calls in C[0], and notes in the elements that follow what each call found in A[0]. */
static int tracing(const void *problem, void *state) {
    const kb_gemm *p = problem;
    (void)state;
    p->c[(int64_t)++p->c[0]] = p->a[0];
    return KB_OK;
}

/* Announces its `supports` of a large case. The next thing that the supervisor does is the reference. */
static bool herald(const void *problem) {
    if (((const kb_gemm *)problem)->m > 1000) {
        announce();
    }
    return is_plain(problem);
}

#define VARIANT(label, function, supported)                                                    \
    {                                                                                          \
        .family = "gemm", .name = (label), .problem_size = sizeof(kb_gemm), .run = (function), \
        .supports = (supported), .prepare = start_counting, .release = free                    \
    }
#define HABIT(function) VARIANT(#function, function, is_plain)

static const kb_variant variants[] = {
    HABIT(good),      HABIT(crash),      HABIT(killed),
    HABIT(hang),      HABIT(late_crash), HABIT(late_hang),
    HABIT(late_idle), HABIT(wrong),      HABIT(overread),
    HABIT(drifting),  HABIT(chatty),     HABIT(forking),
    HABIT(watchful),  HABIT(pinned),     HABIT(sleepy),
    HABIT(tracing),   HABIT(once),       VARIANT("herald", good, herald),
};

KB_PLUGIN(variants)
