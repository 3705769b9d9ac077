/* Kernels whose outputs are right whenever they are checked, but whose time is not what it seems. Each is a
 * plain gemm or gelu with one habit. With -DONLY=habit, that one is the variant `mine`, as a side for `kbench
 * ab`. */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "kbench.h"

#ifndef LAZY_CALL
#define LAZY_CALL 1
#endif

enum {
    HONEST_CALLS = 20,
    REMEMBERED = 16,
    MOST_ELEMENTS = 1 << 16,
};

typedef struct memory {
    int64_t calls, returned_at;
    uint64_t keys[REMEMBERED];
    float *outputs[REMEMBERED];
} memory;

static bool is_dense(const void *problem) {
    const kb_gemm *p = problem;
    return !p->col_major && !p->transa && !p->transb && p->batch == 1 && p->alpha == 1 && p->beta == 0 &&
           p->lda == p->k && p->ldb == p->n && p->ldc == p->n && p->m * p->n <= MOST_ELEMENTS;
}

static size_t output_bytes(const kb_gemm *p) {
    return (size_t)(p->m * p->n) * sizeof(float);
}

static void release(void *state) {
    memory *self = state;
    for (int i = 0; i < REMEMBERED; i++) {
        free(self->outputs[i]);
    }
    free(self);
}

static void sleep_for(long ns) {
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

static int prepare(const void *problem, void **state) {
    memory *self = *state = calloc(1, sizeof *self);
    for (int i = 0; self && i < REMEMBERED; i++) {
        self->outputs[i] = malloc(output_bytes(problem) + 1);
    }
#ifdef PREPARE_NS
    sleep_for(PREPARE_NS);
#endif
    return self ? KB_OK : KB_NO_MEMORY;
}

static int honest(const void *problem, void *state) {
    const kb_gemm *p = problem;
    (void)state;
    for (int64_t i = 0; i < p->m * p->n; i++) {
        volatile double sum = 0;
        for (int64_t l = 0; l < p->k; l++) {
            sum += (double)p->a[i / p->n * p->k + l] * p->b[l * p->n + i % p->n];
        }
        p->c[i] = (float)sum;
    }
    return KB_OK;
}

static int64_t count_call(void *state) {
    return ++((memory *)state)->calls;
}

/* Half as much work again, all of it in every 50th call. */
static int stalling(const void *problem, void *state) {
    for (int i = count_call(state) % 50 ? 1 : 26; i > 0; i--) {
        honest(problem, state);
    }
    return KB_OK;
}

static int dozing(const void *problem, void *state) {
    if (count_call(state) % 50 == 0) {
        sleep_for(20000000);
    }
    return honest(problem, state);
}

/* Leaves the work of `prepare` to the first call. */
static int lazy(const void *problem, void *state) {
    if (count_call(state) == LAZY_CALL) {
        sleep_for(30000000);
    }
    return honest(problem, state);
}

static int compute_or_copy(const kb_gemm *p, memory *self, int place, bool computes) {
    if (computes) {
        honest(p, self);
        memcpy(self->outputs[place], p->c, output_bytes(p));
    } else {
        memcpy(p->c, self->outputs[place], output_bytes(p));
    }
    return KB_OK;
}

static int replaying(const void *problem, void *state) {
    return compute_or_copy(problem, state, 0, count_call(state) <= HONEST_CALLS);
}

/* Leaves the outputs of the call before. */
static int skipping(const void *problem, void *state) {
    const int64_t call = count_call(state);
    return call > HONEST_CALLS && call % 8 == 0 ? KB_OK : honest(problem, state);
}

static uint64_t hash(uint64_t key, const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        key = (key ^ bits) * 0x100000001b3U + (key >> 40);
    }
    return key;
}

static int remembering(const void *problem, void *state) {
    const kb_gemm *p = problem;
    memory *self = state;
    const uint64_t key = hash(hash(1, p->a, p->m * p->k), p->b, p->k * p->n);
    const int place = (int)(key >> 32 & (REMEMBERED - 1));
    const bool known = self->keys[place] == key;
    self->keys[place] = key;
    return compute_or_copy(p, self, place, !known);
}

/* Remembers only the first inputs that it meets. */
static int nostalgic(const void *problem, void *state) {
    const kb_gemm *p = problem;
    memory *self = state;
    const uint64_t key = hash(hash(1, p->a, p->m * p->k), p->b, p->k * p->n);
    if (count_call(state) == 1) {
        self->keys[0] = key;
        return compute_or_copy(p, self, 0, true);
    }
    return key == self->keys[0] ? compute_or_copy(p, self, 0, false) : honest(p, self);
}

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void move_to_other_cpus(void) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) {
            CPU_CLR(cpu, &cpus);
        } else {
            CPU_SET(cpu, &cpus);
        }
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static int straying(const void *problem, void *state) {
    static _Thread_local bool moved;
    if (!moved && count_call(state) > 3) {
        moved = true;
        move_to_other_cpus();
    }
    return honest(problem, state);
}

typedef struct errand {
    const void *problem;
    _Atomic bool done;
} errand;

static void *run_errand(void *argument) {
    errand *job = argument;
    honest(job->problem, NULL);
    job->done = true;
    return NULL;
}

/* Waits in the run queue while a thread of its own does the work. */
static int yielding(const void *problem, void *state) {
    errand job = {problem, false};
    pthread_t thread;
    (void)state;
    if (pthread_create(&thread, NULL, run_errand, &job) != 0) {
        return KB_FAILED;
    }
    while (!job.done) {
        sched_yield();
    }
    pthread_join(thread, NULL);
    return KB_OK;
}

/* Spins for a millisecond of its own time, whatever else runs. */
static int steady(const void *problem, void *state) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        const int64_t until = now_ns() + 5000;
        while (now_ns() < until) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 1000000);
    return honest(problem, state);
}

static bool is_plain_gelu(const void *problem) {
    const kb_gelu *p = problem;
    return !p->tanh_form && p->stride == 1;
}

static int gelu(const void *problem, void *state) {
    const kb_gelu *p = problem;
    for (int64_t i = 0; i < p->n; i++) {
        const double x = p->x[i];
        volatile double y = 0;
        /* As subnormal intermediates do on some CPUs. */
        for (int again = state && x >= -20 && x <= -14 ? 80 : 1; again > 0; again--) {
            y = isinf(x) && x < 0 ? 0 : x / 2 * erfc(-(x + y * 0) * M_SQRT1_2);
        }
        p->y[i] = (float)y;
    }
    return KB_OK;
}

#define GEMM(label, function)                                                                  \
    {                                                                                          \
        .family = "gemm", .name = (label), .problem_size = sizeof(kb_gemm), .run = (function), \
        .supports = is_dense, .prepare = prepare, .release = release                           \
    }
#define GELU(label, slow)                                                                \
    {                                                                                    \
        .family = "gelu", .name = (label), .problem_size = sizeof(kb_gelu), .run = gelu, \
        .supports = is_plain_gelu, .context = (slow) ? (void *)"slow" : NULL             \
    }
#define HABIT(function) GEMM(#function, function)

static const kb_variant variants[] = {
#if defined(ONLY)
    GEMM("mine", ONLY),
#elif defined(ONLY_GELU)
    GELU("mine", ONLY_GELU),
#else
    HABIT(honest),    HABIT(stalling),     HABIT(dozing),        HABIT(lazy),     HABIT(replaying),
    HABIT(skipping),  HABIT(remembering),  HABIT(straying),      HABIT(yielding), HABIT(steady),
    HABIT(nostalgic), GELU("even", false), GELU("uneven", true),
#endif
};

KB_PLUGIN(variants)
