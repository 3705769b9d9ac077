/* Plans f32 gemm. */
#include "planning.h"

enum {
    ELEMENT_BYTES = sizeof(float),
    /* A leading dimension is part of the case, so the device keeps it, unless it skips more elements than
     * this. */
    WIDEST_GAP = 1024,
};

/* A matrix as it is stored, with its steps on the device, in elements. */
typedef struct matrix {
    kb_gpu_buffer buffer;
    int64_t row_step, col_step, batch_step;
    bool by_rows; /* rows are contiguous */
    bool wide, fits;
} matrix;

/* A wider gap shrinks, and keeps its remainder, so that lines are aligned as they were. */
static int64_t device_step(int64_t host_step, int64_t length) {
    const int64_t gap = host_step - length;
    return gap > WIDEST_GAP ? length + WIDEST_GAP / 2 + gap % (WIDEST_GAP / 2) : host_step;
}

static matrix lay_out(kb_gpu_buffer buffer, int64_t batches, int64_t rows, int64_t cols, bool by_rows,
                      int64_t ld, int64_t host_batch_step) {
    const int64_t lines = by_rows ? rows : cols, length = by_rows ? cols : rows;
    const int64_t step = device_step(ld, length), batch_step = lines * step;
    buffer.batches = batches;
    buffer.rows = lines;
    buffer.row_bytes = length * ELEMENT_BYTES;
    /* A stride that is never taken may be too large for its bytes to be counted. */
    buffer.host_row_stride = (lines > 1 ? ld : step) * ELEMENT_BYTES;
    buffer.host_batch_stride = batches > 1 ? host_batch_step * ELEMENT_BYTES : lines * buffer.host_row_stride;
    buffer.device_row_stride = step * ELEMENT_BYTES;
    buffer.device_batch_stride = batch_step * ELEMENT_BYTES;
    return (matrix){
        .buffer = buffer,
        .row_step = by_rows ? step : 1,
        .col_step = by_rows ? 1 : step,
        .batch_step = batch_step,
        .by_rows = by_rows,
        .wide = step % 4 == 0,
        .fits = batch_step <= KB_GPU_MAX_INDEX,
    };
}

bool kb_gpu_plan_gemm(const void *problem, const kb_gpu_traits *traits, kb_gpu_plan *plan) {
    const kb_gemm *p = problem;
    if (p->dtype != KB_GEMM_F32) {
        return false;
    }
    if (p->m == 0 || p->n == 0 || p->batch == 0) {
        return true;
    }
    const int64_t k = p->alpha == 0 ? 0 : p->k;
    const matrix none = {.fits = true};
    const matrix a = k == 0 ? none
                            : lay_out(kb_gpu_dense("a", p->a, 0, false), p->batch, p->m, k,
                                      p->col_major == p->transa, p->lda, p->batch_stride_a);
    const matrix b = k == 0 ? none
                            : lay_out(kb_gpu_dense("b", p->b, 0, false), p->batch, k, p->n,
                                      p->col_major == p->transb, p->ldb, p->batch_stride_b);
    const matrix c = lay_out(kb_gpu_dense("c", p->c, 0, true), p->batch, p->m, p->n, !p->col_major, p->ldc,
                             p->batch_stride_c);

    kb_gpu_product product = {
        .arguments =
            {
                .kind = PRODUCT_GEMM,
                .a = {(uint32_t)a.batch_step, (uint32_t)a.row_step, (uint32_t)a.col_step, a.by_rows, a.wide},
                .b = {(uint32_t)b.batch_step, (uint32_t)b.col_step, (uint32_t)b.row_step, !b.by_rows, b.wide},
                .out =
                    {
                        .batch_step = (uint64_t)c.batch_step,
                        .row_step = (uint32_t)c.row_step,
                        .block_step = (uint32_t)c.col_step,
                        .bytes = ELEMENT_BYTES,
                        .wide = c.by_rows && c.wide,
                        .along_rows = !c.by_rows,
                        .alpha = k == 0 ? 0 : p->alpha,
                        .beta = p->beta,
                    },
            },
        .a = a.buffer,
        .b = b.buffer,
        .out = c.buffer,
        .batches = p->batch,
        .rows = p->m,
        .cols = p->n,
        .depth = k,
        .channels = p->n,
        .post_ops = &p->post_ops,
    };
    return a.fits && b.fits && c.fits && kb_gpu_plan_product(&product, traits, plan);
}
