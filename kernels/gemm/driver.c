/* gemm's variants: their memory, packed weights and threads. All ISAs share this baseline code. */
#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "gemm.h"
#include "plan.h"

enum {
    LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    HUGE_FROM_BYTES = 128 << 10, /* smaller buffers aren't worth clearing a huge page for */
};

typedef struct workspace {
    kb_gemm_plan plan;
    float *scratch, *packed;
    int64_t scratch_step, packed_step; /* between threads; between the items of a batch */
} workspace;

/* Within a huge page, a block of B spreads evenly over L2's sets. Small pages land anywhere, and collide. */
static float *allocate(int64_t count, int64_t each) {
    int64_t bytes = 0;
    if (__builtin_mul_overflow(count, each, &bytes) || bytes > INT64_MAX / 8) {
        return NULL;
    }
    bytes *= (int64_t)sizeof(float);
    const int64_t unit = bytes >= HUGE_FROM_BYTES ? HUGE_PAGE_BYTES : LINE_BYTES;
    const size_t size = (size_t)kb_gemm_round_up(bytes ? bytes : 1, unit);
    float *memory = aligned_alloc((size_t)unit, size);
    if (memory && unit == HUGE_PAGE_BYTES) {
        (void)madvise(memory, size, MADV_HUGEPAGE); /* only a hint */
    }
    return memory;
}

static bool pack_constant(workspace *w) {
    kb_gemm_plan *plan = &w->plan;
    kb_gemm_product *p = &plan->whole;
    const bool is_a = plan->prepack == KB_GEMM_PREPACK_A;
    const int64_t a_step = kb_gemm_padded(p->k);
    w->packed_step = is_a ? p->m * a_step : kb_gemm_round_up(p->n, plan->tile_cols) * p->k;
    w->packed = allocate(plan->batch, w->packed_step);
    if (!w->packed) {
        return false;
    }
    for (int64_t item = 0; item < plan->batch; item++) {
        float *to = w->packed + item * w->packed_step;
        if (is_a) {
            plan->isa->transpose(p->a.at + item * plan->batch_step_a, p->a.col_step, p->k, p->m, to, a_step);
        } else {
            const kb_gemm_view b = {p->b.at + item * plan->batch_step_b, p->b.row_step, p->b.col_step};
            plan->isa->pack(&b, p->k, p->n, to);
        }
    }
    if (is_a) {
        p->a = (kb_gemm_view){w->packed, a_step, 1};
        plan->batch_step_a = w->packed_step;
    }
    return true;
}

static void release(void *state) {
    workspace *w = state;
    free(w->scratch);
    free(w->packed);
    free(w);
}

static int prepare(const void *problem, void **state) {
    workspace *w = calloc(1, sizeof *w);
    if (!w) {
        return KB_NO_MEMORY;
    }
    kb_gemm_make_plan(*state, problem, &w->plan);
    w->scratch_step = w->plan.scratch_a + w->plan.scratch_b + w->plan.scratch_dots + w->plan.scratch_c;
    w->scratch = allocate(w->plan.threads, w->scratch_step);
    if (!w->scratch || (w->plan.prepack != KB_GEMM_PREPACK_NONE && !pack_constant(w))) {
        release(w);
        return KB_NO_MEMORY;
    }
    *state = w;
    return KB_OK;
}

/* Where part `index` of `parts` nearly equal ones starts, as a multiple of `unit`. */
static int64_t part_start(int64_t length, int64_t unit, int64_t parts, int64_t index) {
    const int64_t units = kb_gemm_count_of(length, unit);
    return kb_gemm_min((units / parts * index + kb_gemm_min(index, units % parts)) * unit, length);
}

static void run_task(const workspace *w, int64_t task, float *scratch) {
    const kb_gemm_plan *plan = &w->plan;
    kb_gemm_product part = plan->whole;
    int64_t item = task, row = 0, col = 0;
    if (plan->parts_m * plan->parts_n > 1) {
        const int64_t across = task % plan->parts_n, down = task / plan->parts_n % plan->parts_m;
        item = task / plan->parts_n / plan->parts_m;
        row = part_start(part.m, plan->isa->tile_rows, plan->parts_m, down);
        col = part_start(part.n, plan->tile_cols, plan->parts_n, across);
        part.m = part_start(part.m, plan->isa->tile_rows, plan->parts_m, down + 1) - row;
        part.n = part_start(part.n, plan->tile_cols, plan->parts_n, across + 1) - col;
    }
    part.c += item * plan->batch_step_c + row * part.c_row_step + col * part.c_col_step;
    if (plan->path != KB_GEMM_SCALE) {
        part.a.at += item * plan->batch_step_a + row * part.a.row_step;
        part.b.at += item * plan->batch_step_b + col * part.b.col_step;
    }
    const bool has_panels = plan->prepack == KB_GEMM_PREPACK_B;
    kb_gemm_multiply(plan, &part, has_panels ? w->packed + item * w->packed_step + col * part.k : NULL,
                     scratch);
}

/* The tasks are fixed by the plan, so the result's bits don't depend on how many threads OpenMP grants. */
static int run(const void *problem, void *state) {
    (void)problem;
    const workspace *w = state;
    const int64_t tasks = w->plan.batch * w->plan.parts_m * w->plan.parts_n;
    if (w->plan.threads <= 1) {
        for (int64_t task = 0; task < tasks; task++) {
            run_task(w, task, w->scratch);
        }
        return KB_OK;
    }
#pragma omp parallel for schedule(static) num_threads(w->plan.threads)
    for (int64_t task = 0; task < tasks; task++) {
        run_task(w, task, w->scratch + omp_get_thread_num() * w->scratch_step);
    }
    return KB_OK;
}

#define VARIANT(isa_name, microkernels)                                                           \
    {                                                                                             \
        .family = "gemm", .name = (isa_name), .isa = (isa_name), .problem_size = sizeof(kb_gemm), \
        .run = run, .prepare = prepare, .release = release, .context = (void *)&(microkernels)    \
    }

static const kb_variant variants[] = {
    VARIANT("scalar", kb_gemm_isa_scalar),
#ifdef KB_HAVE_sse42
    VARIANT("sse42", kb_gemm_isa_sse42),
#endif
#ifdef KB_HAVE_avx
    VARIANT("avx", kb_gemm_isa_avx),
#endif
#ifdef KB_HAVE_avx2
    VARIANT("avx2", kb_gemm_isa_avx2),
#endif
#ifdef KB_HAVE_avx512
    VARIANT("avx512", kb_gemm_isa_avx512),
#endif
#ifdef KB_HAVE_neon
    VARIANT("neon", kb_gemm_isa_neon),
#endif
#ifdef KB_HAVE_sve
    VARIANT("sve", kb_gemm_isa_sve),
#endif
};

const kb_plugin kb_gemm_kernels = KB_PLUGIN_OF(variants);
