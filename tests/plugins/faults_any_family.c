/* Faults that don't depend on the operation, around each family's right kernel from the plugin beside this
 * one. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kbench.h"

typedef struct workspace {
    const kb_variant *right;
    void *its_state;
    int calls;
    float last_input, *fresh;
    char output[4096]; /* the tests' outputs are dense and smaller */
} workspace;

typedef struct view {
    const float *input;
    int64_t inputs;
    char *output;
    size_t output_bytes;
} view;

/* The tests' cases are in f32, and compare's and minmax's have one axis. */
static view view_of(const char *family, const void *problem) {
    if (strcmp(family, "gemm") == 0) {
        const kb_gemm *p = problem;
        return (view){p->a, p->m * p->k, p->c_data, (size_t)(4 * p->m * p->n)};
    }
    if (strcmp(family, "conv2d") == 0) {
        const kb_conv2d *p = problem;
        return (view){p->x, p->c * p->h * p->w, p->y, (size_t)(4 * p->k * p->ho * p->wo)};
    }
    if (strcmp(family, "gelu") == 0) {
        const kb_gelu *p = problem;
        return (view){p->x, p->n, (char *)p->y, (size_t)(4 * p->n)};
    }
    if (strcmp(family, "softmax") == 0) {
        const kb_softmax *p = problem;
        return (view){p->x, p->rows * p->cols, (char *)p->y, (size_t)(4 * p->rows * p->cols)};
    }
    if (strcmp(family, "embedding_bag") == 0) {
        const kb_embedding_bag *p = problem;
        return (view){p->weights, p->weights ? p->total : 0, (char *)p->out, (size_t)(4 * p->bags * p->dim)};
    }
    const kb_binary *p = problem;
    return (view){p->a, p->shape[0], p->out, (size_t)p->shape[0] * (p->op < KB_OP_MAX ? 1 : 4)};
}

static int right(const void *problem, void *state) {
    const workspace *own = state;
    return own->right->run(problem, own->its_state);
}

/* As adding `zero` to the result would, in any type. */
static int right_unless_nan(const void *problem, workspace *own, float zero) {
    const int code = right(problem, own);
    const view tensors = view_of(own->right->family, problem);
    if (zero != 0) {
        memset(tensors.output, 0xff, tensors.output_bytes);
    }
    return code;
}

static int replays(const void *problem, void *state) {
    workspace *own = state;
    const view tensors = view_of(own->right->family, problem);
    if (++own->calls > 20) {
        memcpy(tensors.output, own->output, tensors.output_bytes);
        return KB_OK;
    }
    const int code = right(problem, own);
    memcpy(own->output, tensors.output, tensors.output_bytes);
    return code;
}

static int keeps_nan(const void *problem, void *state) {
    workspace *own = state;
    const view tensors = view_of(own->right->family, problem);
    const int code = right_unless_nan(problem, own, own->last_input);
    for (int64_t i = 0; i < tensors.inputs; i++) {
        own->last_input += 0 * tensors.input[i];
    }
    return code;
}

static int uses_fresh_heap(const void *problem, void *state) {
    return right_unless_nan(problem, state, 0 * ((workspace *)state)->fresh[1]);
}

static int overruns_heap(const void *problem, void *state) {
    ((workspace *)state)->fresh[6] = 0;
    return right(problem, state);
}

/* As if it packed its input there, and computed from that. */
static int static_scratch(const void *problem, void *state) {
    static volatile float scratch;
    const view tensors = view_of(((workspace *)state)->right->family, problem);
    scratch = tensors.input[0];
    const int code = right(problem, state);
    if (scratch != tensors.input[0] && !isnan(tensors.input[0])) {
        memset(tensors.output, 0xff, tensors.output_bytes);
    }
    return code;
}

static int prepare(const void *problem, void **state) {
    workspace *own = calloc(1, sizeof *own);
    if (!own || !(own->fresh = malloc(6 * sizeof(float)))) {
        free(own);
        return KB_NO_MEMORY;
    }
    own->right = *state;
    own->its_state = own->right->context;
    *state = own;
    return own->right->prepare ? own->right->prepare(problem, &own->its_state) : KB_OK;
}

static void release(void *state) {
    workspace *own = state;
    if (own->right->release) {
        own->right->release(own->its_state);
    }
    free(own->fresh);
    free(own);
}

static const kb_variant *right_kernel(const char *plugin) {
    static const char here = 0;
    Dl_info self;
    char path[4096];
    dladdr(&here, &self);
    snprintf(path, sizeof path, "%.*s/faults_%s.so", (int)(strrchr(self.dli_fname, '/') - self.dli_fname),
             self.dli_fname, plugin);
    void *symbol = dlsym(dlopen(path, RTLD_NOW), "kb_plugin_entry");
    const kb_plugin *(*entry)(void) = NULL;
    memcpy(&entry, &symbol, sizeof symbol);
    const kb_variant *variant = entry()->variants;
    while (strcmp(variant->name, "right") != 0) {
        variant++;
    }
    return variant;
}

#define FAULT(function) \
    { .name = #function, .run = (function) }

const kb_plugin *kb_plugin_entry(void) {
    static const char *const plugins[] = {"values",        "conv2d",  "gelu",  "softmax",
                                          "embedding_bag", "compare", "minmax"};
    static const kb_variant faults[] = {FAULT(right),           FAULT(replays),       FAULT(keeps_nan),
                                        FAULT(uses_fresh_heap), FAULT(overruns_heap), FAULT(static_scratch)};
    enum {
        FAULTS = sizeof faults / sizeof faults[0],
        COUNT = FAULTS * (sizeof plugins / sizeof plugins[0])
    };
    static kb_variant variants[COUNT];
    static const kb_plugin plugin = KB_PLUGIN_OF(variants);
    for (size_t i = 0; i < COUNT; i++) {
        const kb_variant *kernel = right_kernel(plugins[i / FAULTS]);
        variants[i] = faults[i % FAULTS];
        variants[i].family = kernel->family;
        variants[i].problem_size = kernel->problem_size;
        variants[i].context = (void *)kernel;
        variants[i].prepare = prepare;
        variants[i].release = release;
    }
    return &plugin;
}
