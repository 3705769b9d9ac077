/* The variant "onednn" of each family that oneDNN 2.6 or 3.x has a primitive for. Its OpenMP runtime takes
 * the thread count from the worker's environment. */
#include "job.h"
#include "variants.h"

#define VARIANT(family_name, problem) \
    .family = (family_name), .name = "onednn", .problem_size = sizeof(problem), .release = kb_job_release

static const kb_variant variants[] = {
    {VARIANT("gemm", kb_gemm), .supports = kb_onednn_gemm_supports, .prepare = kb_onednn_gemm_prepare,
     .run = kb_onednn_gemm_run, .features = KB_FEATURE_GEMM_TYPES | KB_FEATURE_GEMM_POST_OPS},
    {VARIANT("gelu", kb_gelu), .prepare = kb_onednn_gelu_prepare, .run = kb_job_run},
    {VARIANT("softmax", kb_softmax), .prepare = kb_onednn_softmax_prepare, .run = kb_job_run},
    {VARIANT("compare", kb_compare), .prepare = kb_onednn_binary_prepare, .run = kb_job_run},
    {VARIANT("minmax", kb_minmax), .prepare = kb_onednn_binary_prepare, .run = kb_job_run},
    {VARIANT("conv2d", kb_conv2d), .prepare = kb_onednn_conv2d_prepare, .run = kb_job_run},
};
KB_PLUGIN(variants)
