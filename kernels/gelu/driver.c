/* gelu's variants: their threads and strides. All ISAs share this baseline code. */
#include "builtins.h"
#include "drivers.h"
#include "isas.h"
#include "span.h"

enum {
    GRAIN = 64, /* threads' shares are multiples of this, so only the last has a partial vector */
    LEAST_PER_THREAD = 4096, /* about 2 microseconds */
    BUFFER_FLOATS = 512,
};

typedef struct isa_code {
    kb_gelu_span *span;
} isa_code;

typedef struct job {
    const kb_gelu *p;
    kb_gelu_span *span;
} job;

static void run_share(const void *context, kb_share share) {
    const job *self = context;
    const kb_gelu *p = self->p;
    const int64_t first = share.first * GRAIN, end = share.end * GRAIN < p->n ? share.end * GRAIN : p->n;
    if (p->stride == 1) {
        self->span(p->x + first, p->y + first, end - first, p->tanh_form);
        return;
    }
    _Alignas(64) float buffer[BUFFER_FLOATS];
    for (int64_t at = first; at < end; at += BUFFER_FLOATS) {
        const int64_t count = end - at < BUFFER_FLOATS ? end - at : BUFFER_FLOATS;
        kb_gather_f32(p->x + at * p->stride, p->stride, buffer, count);
        self->span(buffer, buffer, count, p->tanh_form);
        kb_scatter_f32(buffer, p->y + at * p->stride, p->stride, count);
    }
}

static int run(const void *problem, void *state) {
    const kb_gelu *p = problem;
    const job self = {p, ((const isa_code *)state)->span};
    kb_share_out((p->n + GRAIN - 1) / GRAIN, kb_threads_for(p->threads, p->n, LEAST_PER_THREAD), run_share,
                 &self);
    return KB_OK;
}

#define VARIANT(isa_name)             \
    {.family = "gelu",                \
     .name = #isa_name,               \
     .isa = #isa_name,                \
     .problem_size = sizeof(kb_gelu), \
     .run = run,                      \
     .context = (void *)&(const isa_code){kb_gelu_span_##isa_name}},

static const kb_variant variants[] = {KB_EACH_ISA_OF_GELU(VARIANT)};

const kb_plugin kb_gelu_kernels = KB_PLUGIN_OF(variants);
