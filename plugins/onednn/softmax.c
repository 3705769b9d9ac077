/* softmax through the primitive of that name. */
#include "job.h"
#include "variants.h"

static dnnl_status_t build(kb_job *job, const void *problem, int way) {
    (void)way;
    const kb_softmax *p = problem;
    operand rows = {
        DNNL_ARG_SRC, p->x, dnnl_f32, 2, {p->rows, p->cols}, .strides = {p->row_stride, p->stride}};
    TRY(kb_job_add(job, &rows, &job->parts.source));
    rows.name = DNNL_ARG_DST;
    rows.data = p->y;
    rows.is_output = true;
    TRY(kb_job_add(job, &rows, &job->parts.result));
    return describe_softmax(&job->work.description, &job->parts, 1);
}

int kb_onednn_softmax_prepare(const void *problem, void **state) {
    return kb_job_prepare(build, 1, problem, state);
}
