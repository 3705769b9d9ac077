/* A plain f32 GEMM on the GPU plugins' own host code, with the bug that PLANTED_BUG names. */
#include <stdlib.h>
#include <string.h>

#include "planted.h"
#include "plugins/gpu/host/job.h"
#include "plugins/gpu/kernels.h"

enum {
    GROUP_SIZE = 16,
    WIDEST_LD = 1 << 21,
};

bool kb_gpu_opencl_program(const char *kernel, kb_gpu_program *program) {
    static const char text[] =
        "typedef struct { int m, n, k, lda, ldb, ldc, skips, adds_one, writes_a, stray_offset, extra_depth; "
        "} P;\n"
        "kernel void planted(global float *a, global float *b, global float *c, P p) {\n"
        "    int at = get_global_id(0), i = at / p.n, j = at % p.n, last = at == p.m * p.n - 1;\n"
        "    if (i >= p.m || (last && p.skips)) return;\n"
        "    float sum = last && p.adds_one;\n"
        "    for (int l = 0; l < p.k; l++) sum += a[i * p.lda + l] * b[l * p.ldb + j];\n"
        "    float beyond = p.extra_depth ? ((volatile global float *)b)[p.k * p.ldb + j] : 0;\n"
        "    if (p.extra_depth > 1) sum += 0 * beyond;\n"
        "    c[i * p.ldc + j] = sum;\n"
        "    if (last && p.stray_offset) c[p.stray_offset] += sum;\n"
        "    if (last && p.writes_a) a[1] = -a[1];\n"
        "}\n";
    const char *bug = getenv("PLANTED_BUG");
    *program = (kb_gpu_program){{text, bug && strcmp(bug, "syntax") == 0 ? "nonsense here;" : "\n"}, "-w"};
    return strcmp(kernel, "planted") == 0;
}

static planted_arguments arguments_for(const kb_gemm *p) {
    const char *bug = getenv("PLANTED_BUG");
    bug = bug ? bug : "";
    const bool tail = p->m * p->n % GROUP_SIZE != 0;
    planted_arguments arguments = {
        (int32_t)p->m,
        (int32_t)p->n,
        (int32_t)p->k,
        (int32_t)p->lda,
        (int32_t)p->ldb,
        (int32_t)p->ldc,
        .skips = tail && strcmp(bug, "unwritten") == 0,
        .adds_one = tail && strcmp(bug, "wrong_tail") == 0,
        .writes_a = p->m * p->n == 1 && p->k > 1 && strcmp(bug, "writes_input") == 0,
        .extra_depth = strcmp(bug, "reads_margin") == 0 ? 2 : strcmp(bug, "idle_read") == 0};
    if (strcmp(bug, "overrun") == 0) {
        arguments.stray_offset = (int32_t)((p->m - 1) * p->ldc + p->n);
    } else if (strcmp(bug, "underrun") == 0) {
        arguments.stray_offset = -1;
    } else if (strcmp(bug, "gap") == 0 && p->m > 1 && p->ldc > p->n) {
        arguments.stray_offset = (int32_t)p->n;
    }
    return arguments;
}

static kb_gpu_buffer matrix(const char *name, const void *host, int64_t rows, int64_t cols, int64_t ld) {
    return (kb_gpu_buffer){.name = name,
                           .host = (void *)host,
                           .written = *name == 'c',
                           .batches = 1,
                           .rows = rows,
                           .row_bytes = cols * (int64_t)sizeof(float),
                           .host_row_stride = ld * (int64_t)sizeof(float),
                           .device_row_stride = ld * (int64_t)sizeof(float)};
}

static bool plan_gemm(const void *problem, const kb_gpu_traits *traits, kb_gpu_plan *plan) {
    (void)traits;
    const kb_gemm *p = problem;
    if (p->batch != 1 || p->col_major || p->transa || p->transb || p->alpha != 1 || p->beta != 0 ||
        p->m * p->n * p->k == 0 || p->lda > WIDEST_LD || p->ldb > WIDEST_LD || p->ldc > WIDEST_LD) {
        return false;
    }
    const planted_arguments arguments = arguments_for(p);
    *plan = (kb_gpu_plan){
        .buffers = {matrix("a", p->a, p->m, p->k, p->lda), matrix("b", p->b, p->k, p->n, p->ldb),
                    matrix("c", p->c, p->m, p->n, p->ldc)},
        .buffer_count = 3,
        .launches = {{.kernel = "planted",
                      .groups = {(p->m * p->n + GROUP_SIZE - 1) / GROUP_SIZE, 1, 1},
                      .group_size = GROUP_SIZE,
                      .buffers = {0, 1, 2},
                      .buffer_count = 3,
                      .argument_bytes = sizeof arguments}},
        .launch_count = 1,
    };
    memcpy(plan->launches[0].arguments, &arguments, sizeof arguments);
    return true;
}

static bool supports(const void *problem) {
    return kb_gpu_supports(plan_gemm, problem);
}

static int prepare(const void *problem, void **state) {
    return kb_gpu_prepare(plan_gemm, problem, state);
}

static const kb_variant variants[] = {{.family = "gemm",
                                       .name = kb_gpu_runtime_name,
                                       .problem_size = sizeof(kb_gemm),
                                       .run = kb_gpu_run,
                                       .supports = supports,
                                       .prepare = prepare,
                                       .release = kb_gpu_release,
                                       .device = &kb_gpu_api}};
KB_PLUGIN(variants)
