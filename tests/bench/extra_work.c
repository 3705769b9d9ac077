/* Linked into a kbench with --wrap=kb_builtin_kernels, this makes every variant slower by a known share.
 *
 * SLOWDOWN="KIND PERCENT" says how:
 *   even   extra work after every call, or after every few where they are very short
 *   rare   extra work after one call in a hundred
 *   sleep  a sleep after one call in a hundred
 * Both sides of a comparison are this program, so that the wrapper's own cost cancels, but only the one named
 * kbench-slowed stalls. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/memory.h"
#include "base/stats.h"
#include "base/system.h"
#include "builtins.h"

enum {
    MOST_FAMILIES = 32,
    MOST_VARIANTS = 32,
    RARE = 100,
    /* Calls are clocked in batches that last about this long, and the median of the latest counts. */
    BATCH_NS = 8000,
    RECENT = 7,
};

typedef struct slowed {
    const kb_variant *real;
    void *state;
    double share;
    bool stalls, rare, sleeps;
    int64_t calls, batch, left_in_batch, batch_start;
    double recent_ns[RECENT], call_ns, owed_ns;
    size_t batches;
} slowed;

static int prepare(const void *problem, void **state) {
    slowed *self = kb_alloc(1, sizeof *self);
    const char *setting = getenv("SLOWDOWN"), *percent = setting ? strchr(setting, ' ') : NULL;
    *self = (slowed){
        .real = *state, .stalls = strcmp(program_invocation_short_name, "kbench-slowed") == 0, .batch = 1};
    if (percent) {
        self->share = strtod(percent, NULL) / 100;
        self->sleeps = strncmp(setting, "sleep", 5) == 0;
        self->rare = self->sleeps || strncmp(setting, "rare", 4) == 0;
    }
    prctl(PR_SET_TIMERSLACK, 1);
    self->state = self->real->context;
    *state = self;
    const int status = self->real->prepare ? self->real->prepare(problem, &self->state) : KB_OK;
    if (status != KB_OK) {
        free(self);
    }
    return status;
}

/* The median keeps out batches that another program, or the harness, came into. */
static void end_batch(slowed *self, int64_t now) {
    const double latest_ns = (double)(now - self->batch_start) / (double)self->batch;
    self->recent_ns[self->batches++ % RECENT] = latest_ns;
    const size_t count = self->batches < RECENT ? self->batches : RECENT;
    double *sorted = kb_sorted(self->recent_ns, count);
    const double median_ns = sorted[(count - 1) / 2];
    self->call_ns = self->batch == 1 && latest_ns < 2 * median_ns ? latest_ns : median_ns;
    self->batch = (int64_t)fmax(1, fmin(BATCH_NS / fmax(self->call_ns, 1), 2 * (double)self->batch));
    free(sorted);
}

/* What it overshoots comes off the next stall, unless that is another program's doing. */
static void stall(slowed *self) {
    const int64_t start = kb_now_ns(), wanted = self->stalls ? (int64_t)self->owed_ns : 0;
    int64_t now = start;
    if (self->sleeps && wanted > 0) {
        nanosleep(&(struct timespec){wanted / 1000000000, wanted % 1000000000}, NULL);
    }
    while (now - start < wanted) {
        now = kb_now_ns();
    }
    self->owed_ns = self->stalls && now - start - wanted < 50000 ? self->owed_ns - (double)(now - start) : 0;
    self->batch_start += now - start;
}

static int run(const void *problem, void *state) {
    slowed *self = state;
    if (self->left_in_batch == 0) {
        self->left_in_batch = self->batch;
        self->batch_start = kb_now_ns();
    }
    const int status = self->real->run(problem, self->state);
    const bool batch_ends = --self->left_in_batch == 0;
    if (batch_ends) {
        end_batch(self, kb_now_ns());
    }
    self->owed_ns += self->share * self->call_ns;
    if (self->rare ? ++self->calls % RARE == 0 : batch_ends) {
        stall(self);
    }
    return status;
}

static void release(void *state) {
    slowed *self = state;
    if (self->real->release) {
        self->real->release(self->state);
    }
    free(self);
}

const kb_plugin *real_kernels(int index) __asm__("__real_kb_builtin_kernels");
const kb_plugin *slowed_kernels(int index) __asm__("__wrap_kb_builtin_kernels");

const kb_plugin *slowed_kernels(int index) {
    static kb_variant variants[MOST_FAMILIES][MOST_VARIANTS];
    static kb_plugin plugins[MOST_FAMILIES];
    const kb_plugin *real = real_kernels(index);
    if (index >= MOST_FAMILIES || real->variant_count > MOST_VARIANTS) {
        abort();
    }
    for (uint32_t i = 0; i < real->variant_count; i++) {
        kb_variant *variant = &variants[index][i];
        *variant = real->variants[i];
        variant->context = (void *)&real->variants[i];
        variant->prepare = prepare;
        variant->run = run;
        variant->release = release;
    }
    plugins[index] = *real;
    plugins[index].variants = variants[index];
    return &plugins[index];
}
