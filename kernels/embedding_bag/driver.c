/* embedding_bag's variants: their threads, and how far they prefetch. All ISAs share this baseline code. */
#include "dtype.h"
#include "embedding_bag.h"
#include "sums.h"

enum {
    /* A smaller table stays in L2, whose latency out-of-order execution hides. */
    PREFETCH_FROM_BYTES = 256 << 10,
    /* About what is read in the time of one miss to main memory and its page walk. */
    AHEAD_BYTES = 4096,
    LEAST_AHEAD = 8,
    MOST_AHEAD = 32,
    /* A thread must have a few microseconds of work to repay waking it. */
    ELEMENTS_PER_THREAD = 1 << 15,
};

static int64_t clamped(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

static kb_bag_task task_of(const kb_embedding_bag *p, int64_t first_bag, int64_t end_bag) {
    const int64_t size = (int64_t)kb_dtype_size(p->dtype), row_bytes = p->row_stride * size;
    const int64_t ahead = clamped(AHEAD_BYTES / (p->dim * size), LEAST_AHEAD, MOST_AHEAD);
    return (kb_bag_task){
        .problem = p,
        .first_bag = first_bag,
        .end_bag = end_bag,
        .row_bytes = row_bytes,
        .pairs = p->fused ? (const char *)p->table + p->dim : (const char *)p->scale_bias,
        .pair_bytes = p->fused ? row_bytes : 2 * (int64_t)sizeof(float),
        .ahead = ahead,
        .prefetch_end = p->rows * row_bytes > PREFETCH_FROM_BYTES ? kb_bag_start(p, end_bag) - ahead : 0,
    };
}

/* The first bag after `part` of `parts` equal shares of the work, which is the rows read and written. */
static int64_t part_start(const kb_embedding_bag *p, int64_t part, int64_t parts) {
    const int64_t work = p->total + p->bags, before = work / parts * part + work % parts * part / parts;
    int64_t low = 0, high = p->bags;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (kb_bag_start(p, middle) + middle < before) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool indices_are_valid(const kb_embedding_bag *p) {
    for (int64_t at = 0; at < p->total; at++) {
        if ((uint64_t)kb_bag_element(p->indices, p->index_type == KB_S32, at) >= (uint64_t)p->rows) {
            return false;
        }
    }
    return true;
}

static bool sum_bags(const kb_embedding_bag *p, kb_bag_sums *sums) {
    const double worth = (double)(p->total + p->bags) * (double)p->dim / ELEMENTS_PER_THREAD;
    const int parts = worth < p->threads ? (int)worth : p->threads;
    if (parts <= 1) {
        const kb_bag_task task = task_of(p, 0, p->bags);
        return sums(&task);
    }
    bool valid = true;
#pragma omp parallel for schedule(static) num_threads(parts) reduction(&& : valid)
    for (int part = 0; part < parts; part++) {
        const kb_bag_task task = task_of(p, part_start(p, part, parts), part_start(p, part + 1, parts));
        valid = valid && sums(&task);
    }
    return valid;
}

/* A function's address can't be held in a void pointer. */
typedef struct context {
    kb_bag_sums *sums;
} context;

static int run(const void *problem, void *state) {
    const kb_embedding_bag *p = problem;
    const bool valid = p->dim ? sum_bags(p, ((const context *)state)->sums) : indices_are_valid(p);
    return valid ? KB_OK : KB_FAILED;
}

#if defined(KB_HAVE_sse42) || defined(KB_HAVE_avx)
static bool is_f32(const void *problem) {
    return ((const kb_embedding_bag *)problem)->dtype == KB_F32;
}
#endif

#define VARIANT(isa_name, function, cases)                                         \
    {                                                                              \
        .family = "embedding_bag", .name = (isa_name), .isa = (isa_name),          \
        .problem_size = sizeof(kb_embedding_bag), .run = run, .supports = (cases), \
        .context = (void *)&(const context) {                                      \
            function                                                               \
        }                                                                          \
    }

static const kb_variant variants[] = {
    VARIANT("scalar", kb_bag_sums_scalar, NULL),
#ifdef KB_HAVE_sse42
    VARIANT("sse42", kb_bag_sums_sse42, is_f32),
#endif
#ifdef KB_HAVE_avx
    VARIANT("avx", kb_bag_sums_avx, is_f32),
#endif
#ifdef KB_HAVE_avx2
    VARIANT("avx2", kb_bag_sums_avx2, NULL),
#endif
#ifdef KB_HAVE_avx512
    VARIANT("avx512", kb_bag_sums_avx512, NULL),
#endif
#ifdef KB_HAVE_neon
    VARIANT("neon", kb_bag_sums_neon, NULL),
#endif
#ifdef KB_HAVE_sve
    VARIANT("sve", kb_bag_sums_sve, NULL),
#endif
};

const kb_plugin kb_embedding_bag_kernels = KB_PLUGIN_OF(variants);
