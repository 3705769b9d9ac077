/* cuBLAS's f32 GEMM as a peer for the cuda plugin, on the same buffers and the same clock. */
#include <cublas_v2.h>

#include "plugins/cuda/session.h"
#include "plugins/gpu/host/job.h"

enum {
    A,
    B,
    C,
    MATRICES,
};

static int status_of(kb_device *device, const char *function, cublasStatus_t code) {
    if (code == CUBLAS_STATUS_SUCCESS) {
        return KB_OK;
    }
    return kb_gpu_fail(device, code == CUBLAS_STATUS_ALLOC_FAILED ? KB_NO_MEMORY : KB_DEVICE_ERROR,
                       "%s returned %s", function, cublasGetStatusName(code));
}

static bool is_int(int64_t size) {
    return size > 0 && size <= INT32_MAX;
}

/* `by_rows` is how the matrix is stored. It keeps its leading dimension. */
static kb_gpu_buffer matrix(const char *name, const void *host, int64_t rows, int64_t cols, bool by_rows,
                            int64_t ld) {
    const int64_t element = sizeof(float);
    return (kb_gpu_buffer){.name = name,
                           .host = (void *)host,
                           .batches = 1,
                           .rows = by_rows ? rows : cols,
                           .row_bytes = (by_rows ? cols : rows) * element,
                           .host_row_stride = ld * element,
                           .device_row_stride = ld * element};
}

static bool plan_buffers(const void *problem, const kb_gpu_traits *traits, kb_gpu_plan *plan) {
    (void)traits;
    const kb_gemm *p = problem;
    const int64_t widest_ld = 1 << 20; /* the gaps take memory on the device */
    if (p->batch != 1 || !is_int(p->m) || !is_int(p->n) || !is_int(p->k) || p->lda > widest_ld ||
        p->ldb > widest_ld || p->ldc > widest_ld) {
        return false;
    }
    plan->buffers[A] = matrix("a", p->a, p->m, p->k, p->col_major == p->transa, p->lda);
    plan->buffers[B] = matrix("b", p->b, p->k, p->n, p->col_major == p->transb, p->ldb);
    plan->buffers[C] = matrix("c", p->c, p->m, p->n, !p->col_major, p->ldc);
    plan->buffers[C].written = true;
    plan->buffer_count = MATRICES;
    return true;
}

static cublasStatus_t multiply(const kb_gpu_job *job, const kb_gemm *p) {
    const float *a = job->images[A].memory.tensor, *b = job->images[B].memory.tensor;
    float *c = job->images[C].memory.tensor;
    const cublasOperation_t op_a = p->transa ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t op_b = p->transb ? CUBLAS_OP_T : CUBLAS_OP_N;
    if (p->col_major) {
        return cublasSgemm(job->library, op_a, op_b, (int)p->m, (int)p->n, (int)p->k, &p->alpha, a,
                           (int)p->lda, b, (int)p->ldb, &p->beta, c, (int)p->ldc);
    }
    /* cuBLAS is column-major, so it is asked for the transpose, B'A'. */
    return cublasSgemm(job->library, op_b, op_a, (int)p->n, (int)p->m, (int)p->k, &p->alpha, b, (int)p->ldb,
                       a, (int)p->lda, &p->beta, c, (int)p->ldc);
}

static int start(const kb_gpu_job *job, const void *problem, unsigned place) {
    int status = kb_cuda_before(job->device, place);
    status = status == KB_OK ? status_of(job->device, "cublasSgemm", multiply(job, problem)) : status;
    return status == KB_OK ? kb_cuda_after(job->device, place) : status;
}

static bool supports(const void *problem) {
    return kb_gpu_supports(plan_buffers, problem);
}

static void release(void *state) {
    const kb_gpu_job *job = state;
    if (job->library) {
        status_of(job->device, "cublasDestroy", cublasDestroy(job->library));
    }
    kb_gpu_release(state);
}

static int prepare(const void *problem, void **state) {
    int status = kb_gpu_prepare(plan_buffers, problem, state);
    if (status != KB_OK) {
        return status;
    }
    kb_gpu_job *job = *state;
    cublasHandle_t handle = NULL;
    status = status_of(job->device, "cublasCreate", cublasCreate(&handle));
    if (status == KB_OK) {
        job->library = handle;
        job->start = start;
        /* Plain f32 at full speed: TF32 needs another mode, and the pedantic one gives up optimisations. */
        status = status_of(job->device, "cublasSetMathMode", cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH));
    }
    /* It loads its kernels at their first use. */
    status = status == KB_OK ? kb_gpu_warm_up(problem, job) : status;
    if (status != KB_OK) {
        release(job);
    }
    return status;
}

static const kb_variant variants[] = {
    {.family = "gemm",
     .name = "cublas",
     .problem_size = sizeof(kb_gemm),
     .run = kb_gpu_run,
     .supports = supports,
     .prepare = prepare,
     .release = release,
     .device = &kb_gpu_api},
};
KB_PLUGIN(variants)
