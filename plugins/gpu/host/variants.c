/* The variants of the OpenCL and CUDA plugins, which differ only in the runtime that they link. */
#include "plugins/gpu/host/job.h"

static bool supports_binary(const void *problem) {
    return kb_gpu_supports(kb_gpu_plan_binary, problem);
}

static int prepare_binary(const void *problem, void **state) {
    return kb_gpu_prepare(kb_gpu_plan_binary, problem, state);
}

static bool supports_gemm(const void *problem) {
    return kb_gpu_supports(kb_gpu_plan_gemm, problem);
}

static int prepare_gemm(const void *problem, void **state) {
    return kb_gpu_prepare(kb_gpu_plan_gemm, problem, state);
}

static bool supports_conv2d(const void *problem) {
    return kb_gpu_supports(kb_gpu_plan_conv2d, problem);
}

static int prepare_conv2d(const void *problem, void **state) {
    return kb_gpu_prepare(kb_gpu_plan_conv2d, problem, state);
}

#define ON_DEVICE \
    .name = kb_gpu_runtime_name, .run = kb_gpu_run, .release = kb_gpu_release, .device = &kb_gpu_api

static const kb_variant variants[] = {
    {ON_DEVICE, .family = "gemm", .problem_size = sizeof(kb_gemm), .supports = supports_gemm,
     .prepare = prepare_gemm, .features = KB_FEATURE_GEMM_TYPES | KB_FEATURE_GEMM_POST_OPS},
    {ON_DEVICE, .family = "compare", .problem_size = sizeof(kb_compare), .supports = supports_binary,
     .prepare = prepare_binary},
    {ON_DEVICE, .family = "minmax", .problem_size = sizeof(kb_minmax), .supports = supports_binary,
     .prepare = prepare_binary},
    {ON_DEVICE, .family = "conv2d", .problem_size = sizeof(kb_conv2d), .supports = supports_conv2d,
     .prepare = prepare_conv2d},
};
KB_PLUGIN(variants)
