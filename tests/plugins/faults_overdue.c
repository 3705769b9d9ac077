/* Kernels that time out on the very long k, and take only that and its sixteenth. */
#include <unistd.h>

#include "faults.h"

CASES(long_k, p->m == 1 && p->n == 1 && (p->k == (1 << 24) + 1 || p->k == (1 << 20) + 1))

/* Its counter sticks at 2^24. */
KERNEL(counts_in_f32) {
    const kb_gemm *p = problem;
    for (volatile float done = (float)(p->k - 9); done < (double)p->k;) {
        done += 1;
    }
    float sum = 0;
    for (int64_t l = 0; l < p->k; l++) {
        sum += p->a[l] * p->b[l];
    }
    *p->c = sum;
    return KB_OK;
}

KERNEL(right_but_slow) {
    usleep((useconds_t)(((const kb_gemm *)problem)->k / 8));
    return multiply(problem);
}

static const kb_variant variants[] = {{FAULT(counts_in_f32, long_k)}, {FAULT(right_but_slow, long_k)}};
KB_PLUGIN(variants)
