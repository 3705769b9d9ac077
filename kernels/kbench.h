/* kbench's plugin interface, for C11 and C++11 or later.
 *
 * A plugin is a shared library that lists its kernels with KB_PLUGIN. It links against nothing of
 * kbench's. docs/plugins.md has a walk-through.
 *
 * The structs here only grow at the end, and zero in a later member means "as before". A plugin records
 * the sizes that it was built with, so later releases keep loading it, and skip it for cases that set a
 * member it has never seen.
 */
#ifndef KBENCH_H
#define KBENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a struct ever has to change other than by growing. */
#define KB_ABI_VERSION 1

/* What `prepare` and `run` return. Any other value counts as KB_FAILED. */
enum {
    KB_OK = 0,
    KB_FAILED = 1,      /* the case fails for this variant */
    KB_UNSUPPORTED = 2, /* from `prepare` only: the case is skipped */
    KB_NO_MEMORY = 3,   /* the machine's fault, not the kernel's */
};

/* Family "gemm": C = alpha * A * B + beta * C, `batch` times. The members mean what they do in
 * cblas_sgemm. With beta = 0, C is not read; with alpha = 0, A and B are not. Any size may be 0. */
typedef struct kb_gemm {
    int64_t m, n, k, batch;
    const float *a; /* m x k after transposition */
    const float *b; /* k x n after transposition */
    float *c;       /* m x n */
    int64_t lda, ldb, ldc;
    int64_t batch_stride_a, batch_stride_b, batch_stride_c; /* in elements */
    float alpha, beta;
    int32_t threads; /* how many the kernel may use; at least 1 */
    bool col_major, transa, transb;
    bool packed; /* B keeps its values from `prepare` on, so `prepare` may pack it */
} kb_gemm;

/* One implementation of a family. `problem` points to the family's struct above, and stays the same,
 * tensor addresses included, from `prepare` to `release`. The values in the tensors change between calls.
 * Only family, name, problem_size and run are required. */
typedef struct kb_variant {
    const char *family;
    const char *name;    /* letters, digits and _ . + -; unique within the family */
    const char *isa;     /* as `kbench info` names them; NULL runs anywhere */
    size_t problem_size; /* sizeof the family's struct */

    /* The timed part. */
    int (*run)(const void *problem, void *state);
    /* Whether to run this case at all. Tensor pointers are NULL here. */
    bool (*supports)(const void *problem);
    /* Untimed: allocate workspace and pack constant tensors. *state holds `context` on entry. */
    int (*prepare)(const void *problem, void **state);
    /* Called once after each `prepare` that returned KB_OK. */
    void (*release)(void *state);
    /* The state, unless `prepare` replaces it. */
    void *context;

    /* Allowances: the checks permit exactly this much, and reports print it. */
    uint32_t alignment; /* each tensor starts at a multiple of this many bytes: a power of 2 up to 4096 */
    uint32_t overread;  /* this many bytes after each tensor may be read, not written; up to 4096 */
} kb_variant;

typedef struct kb_plugin {
    uint32_t abi_version;  /* KB_ABI_VERSION */
    uint32_t plugin_size;  /* sizeof(kb_plugin) */
    uint32_t variant_size; /* sizeof(kb_variant) */
    uint32_t variant_count;
    const kb_variant *variants;
} kb_plugin;

/* The one symbol that kbench looks up. Write it by hand to build the list at load time. */
__attribute__((visibility("default"))) const kb_plugin *kb_plugin_entry(void);

/* The initialiser of a kb_plugin that offers every variant in an array. */
#define KB_PLUGIN_OF(variants)                                                                           \
    {                                                                                                    \
        KB_ABI_VERSION, sizeof(kb_plugin), sizeof(kb_variant), sizeof(variants) / sizeof((variants)[0]), \
            variants                                                                                     \
    }

/* Defines kb_plugin_entry for an array of kb_variant. */
#define KB_PLUGIN(variants)                                     \
    const kb_plugin *kb_plugin_entry(void) {                    \
        static const kb_plugin plugin = KB_PLUGIN_OF(variants); \
        return &plugin;                                         \
    }

#ifdef __cplusplus
}
#endif

#endif
