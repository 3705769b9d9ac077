/* gelu through the eltwise primitive. */
#include "job.h"
#include "variants.h"

static dnnl_status_t build(kb_job *job, const void *problem, int way) {
    (void)way;
    const kb_gelu *p = problem;
    const operand x = {DNNL_ARG_SRC, p->x, dnnl_f32, 1, {p->n}, .strides = {p->stride}};
    const operand y = {DNNL_ARG_DST, p->y, dnnl_f32, 1, {p->n}, {p->stride}, .is_output = true};
    TRY(kb_job_add(job, &x, &job->parts.source));
    TRY(kb_job_add(job, &y, &job->parts.result));
    return describe_eltwise(&job->work.description, &job->parts,
                            p->tanh_form ? dnnl_eltwise_gelu_tanh : dnnl_eltwise_gelu_erf);
}

int kb_onednn_gelu_prepare(const void *problem, void **state) {
    return kb_job_prepare(build, 1, problem, state);
}
