/* Linked into a kbench with --wrap=kb_builtin_kernels, this makes every gemm variant compute one item of a
 * batch twice. With batch = 20 that is 5% more of the very same work. */
#include <stdlib.h>

#include "registry.h"

enum {
    MOST_VARIANTS = 32
};

typedef struct slowed {
    const kb_variant *real;
    kb_gemm one_item;
    void *whole_state, *item_state;
} slowed;

static int prepare(const void *problem, void **state) {
    const kb_gemm *whole = problem;
    slowed *self = calloc(1, sizeof *self);
    if (!self) {
        return KB_NO_MEMORY;
    }
    /* The middle item has been out of use the longest, so it is no warmer in cache than the others. */
    const int64_t item = whole->batch / 2;
    *self = (slowed){*state, *whole, NULL, NULL};
    self->whole_state = self->item_state = self->real->context;
    self->one_item.batch = 1;
    self->one_item.a += item * whole->batch_stride_a;
    self->one_item.b += item * whole->batch_stride_b;
    self->one_item.c += item * whole->batch_stride_c;
    *state = self;
    const int status = self->real->prepare(whole, &self->whole_state);
    return status == KB_OK ? self->real->prepare(&self->one_item, &self->item_state) : status;
}

static int run(const void *problem, void *state) {
    const slowed *self = state;
    const int status = self->real->run(problem, self->whole_state);
    return status == KB_OK ? self->real->run(&self->one_item, self->item_state) : status;
}

static void release(void *state) {
    slowed *self = state;
    self->real->release(self->whole_state);
    self->real->release(self->item_state);
    free(self);
}

/* With beta = 0, computing an item again changes nothing. */
static bool supports(const void *problem) {
    const kb_gemm *whole = problem;
    return whole->beta == 0 && whole->batch > 0;
}

const kb_plugin *real_kernels(int index) __asm__("__real_kb_builtin_kernels");
const kb_plugin *slowed_kernels(int index) __asm__("__wrap_kb_builtin_kernels");

const kb_plugin *slowed_kernels(int index) {
    static kb_variant variants[MOST_VARIANTS];
    static kb_plugin plugin;
    const kb_plugin *real = real_kernels(index);
    if (kb_family_at(index) != kb_family_find("gemm") || real->variant_count > MOST_VARIANTS) {
        return real;
    }
    for (uint32_t i = 0; i < real->variant_count; i++) {
        variants[i] = real->variants[i];
        variants[i].context = (void *)&real->variants[i];
        variants[i].supports = supports;
        variants[i].prepare = prepare;
        variants[i].run = run;
        variants[i].release = release;
    }
    plugin = *real;
    plugin.variants = variants;
    return &plugin;
}
