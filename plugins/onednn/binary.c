/* compare and minmax through the binary primitive, where its definition is kbench's. */
#include "job.h"

/* With the operands as given, or exchanged: oneDNN's kernels broadcast only the second. */
enum {
    IN_ORDER,
    EXCHANGED,
    WAY_COUNT
};

static const dnnl_alg_kind_t functions[][WAY_COUNT] = {
    [KB_OP_EQ] = {dnnl_binary_eq, dnnl_binary_eq},    [KB_OP_NE] = {dnnl_binary_ne, dnnl_binary_ne},
    [KB_OP_LT] = {dnnl_binary_lt, dnnl_binary_gt},    [KB_OP_LE] = {dnnl_binary_le, dnnl_binary_ge},
    [KB_OP_GT] = {dnnl_binary_gt, dnnl_binary_lt},    [KB_OP_GE] = {dnnl_binary_ge, dnnl_binary_le},
    [KB_OP_MAX] = {dnnl_binary_max, dnnl_binary_max}, [KB_OP_MIN] = {dnnl_binary_min, dnnl_binary_min},
};

/* oneDNN computes in f32, which rounds s32. Its gt and ge are true for NaN. Its max and min drop a NaN too,
 * but no exchange avoids that, so they run and the special check shows it. */
static bool has_our_meaning(kb_dtype type, dnnl_alg_kind_t function) {
    if (type == KB_F32 || type == KB_F16 || type == KB_BF16) {
        return function != dnnl_binary_gt && function != dnnl_binary_ge;
    }
    return type == KB_BOOL || type == KB_U8 || type == KB_S8;
}

/* Gives the result's shape to `whole`, and the second operand's to `part`, with as few axes as they allow.
 * oneDNN's best broadcast keeps axis 1 alone, so axis 0 is one that `part` lacks, unless it lacks none.
 * False if the first operand is broadcast too, or there are no elements. */
static bool merge_axes(const kb_binary *p, const int64_t *first_strides, const int64_t *second_strides,
                       operand *whole, operand *part) {
    int last = 0;
    bool last_is_kept = false;
    whole->dims[0] = part->dims[0] = 1;
    for (int axis = 0; axis < p->rank; axis++) {
        if (p->shape[axis] == 1) {
            continue;
        }
        if (p->shape[axis] == 0 || first_strides[axis] == 0) {
            return false;
        }
        const bool kept = second_strides[axis] != 0;
        if (kept != last_is_kept) {
            last++;
            whole->dims[last] = part->dims[last] = 1;
            last_is_kept = kept;
        }
        whole->dims[last] *= p->shape[axis];
        part->dims[last] *= kept ? p->shape[axis] : 1;
    }
    /* Its kernels take a scalar only as a broadcast of that kind, so it gets an axis 1 of length 1. */
    if (last == 0) {
        last = 2;
        whole->dims[last] = whole->dims[0];
        whole->dims[0] = whole->dims[1] = part->dims[1] = part->dims[last] = 1;
    }
    whole->rank = part->rank = last + 1;
    return true;
}

static dnnl_status_t add_dense(kb_job *job, operand *tensor, layout_view *view) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= tensor->dims[axis];
    }
    return kb_job_add(job, tensor, view);
}

static dnnl_status_t build(kb_job *job, const void *problem, int way) {
    const kb_binary *p = problem;
    const bool in_order = way == IN_ORDER;
    const dnnl_alg_kind_t function = functions[p->op][way];
    const dnnl_data_type_t type = kb_onednn_type(p->dtype);
    operand first = {.name = DNNL_ARG_SRC_0, .data = in_order ? p->a : p->b, .type = type};
    operand second = {.name = DNNL_ARG_SRC_1, .data = in_order ? p->b : p->a, .type = type};
    if (!has_our_meaning(p->dtype, function) ||
        !merge_axes(p, in_order ? p->a_strides : p->b_strides, in_order ? p->b_strides : p->a_strides, &first,
                    &second)) {
        return dnnl_unimplemented;
    }
    operand result = first;
    result.name = DNNL_ARG_DST;
    result.data = p->out;
    result.type = p->op == KB_OP_MAX || p->op == KB_OP_MIN ? type : dnnl_u8;
    result.is_output = true;
    TRY(add_dense(job, &first, &job->parts.source));
    TRY(add_dense(job, &second, &job->parts.weights));
    TRY(add_dense(job, &result, &job->parts.result));
    return describe_binary(&job->work.description, &job->parts, function);
}

int kb_onednn_binary_prepare(const void *problem, void **state) {
    return kb_job_prepare(build, WAY_COUNT, problem, state);
}
