/* No loop looks for NaN or +inf. Either makes x - largest a NaN, which reaches the whole row through the sum.
 */
#include "passes.h"

#include <float.h>
#include <math.h>

#include "simd/math.h"

KB_INLINE float largest_of(const float *x, int64_t count) {
    const int64_t lanes = kb_vf_lanes();
    if (count < lanes) {
        return kb_vf_largest(
            kb_vf_select(kb_vm_first(count), kb_vf_load_first(x, count), kb_vf_set(-INFINITY)));
    }
    /* The last two vectors may overlap the others. */
    kb_vf even = kb_vf_load(x + (count > 2 * lanes ? count - 2 * lanes : 0)),
          odd = kb_vf_load(x + count - lanes);
    for (int64_t at = 0; at + 2 * lanes < count; at += 2 * lanes) {
        even = kb_vf_max(even, kb_vf_load(x + at));
        odd = kb_vf_max(odd, kb_vf_load(x + at + lanes));
    }
    return kb_vf_largest(kb_vf_max(even, odd));
}

/* Stores exp(x - shift), and returns the sum. Prefetching y pays only for rows that outgrow the caches. */
KB_INLINE float store_terms(const float *x, float *y, int64_t count, float shift, int64_t ahead,
                            bool prefetches_y) {
    const int64_t lanes = kb_vf_lanes();
    kb_vf sum = kb_vf_set(0);
    int64_t at = 0;
    for (; at + lanes <= count; at += lanes) {
        __builtin_prefetch(x + at + ahead);
        if (prefetches_y) {
            __builtin_prefetch(y + at + ahead, 1);
        }
        const kb_vf terms = kb_vf_exp(kb_vf_sub(kb_vf_load(x + at), kb_vf_set(shift)));
        kb_vf_store(y + at, terms);
        sum = kb_vf_add(sum, terms);
    }
    if (at < count) {
        const kb_vm used = kb_vm_first(count - at);
        const kb_vf terms = kb_vf_exp(kb_vf_sub(kb_vf_load_first(x + at, count - at), kb_vf_set(shift)));
        kb_vf_store_first(y + at, terms, count - at);
        sum = kb_vf_add(sum, kb_vf_keep(used, terms));
    }
    return kb_vf_sum(sum);
}

/* Terms under `least` would give slow denormals, so they give 0. A NaN factor gives NaN all the same. */
KB_INLINE kb_vf scaled(kb_vf terms, float factor, float least) {
    return kb_vf_mul(kb_vf_keep(kb_vf_le(kb_vf_set(least), terms), terms), kb_vf_set(factor));
}

KB_INLINE void scale_terms(float *y, int64_t count, float factor, float least) {
    const int64_t lanes = kb_vf_lanes();
    int64_t at = 0;
    for (; at + lanes <= count; at += lanes) {
        kb_vf_store(y + at, scaled(kb_vf_load(y + at), factor, least));
    }
    if (at < count) {
        kb_vf_store_first(y + at, scaled(kb_vf_load_first(y + at, count - at), factor, least), count - at);
    }
}

/* Each pass takes all the rows, so that a short row need not wait for its own reductions. */
static void KB_WITH_ISA(kb_softmax_whole_rows)(const kb_softmax_group *group) {
    const kb_softmax_group g = *group;
    const int64_t rows = group->rows;
    float largest[KB_SOFTMAX_GROUP_ROWS], sums[KB_SOFTMAX_GROUP_ROWS];
    for (int64_t row = 0; row < rows; row++) {
        largest[row] = largest_of(g.x + row * g.step, g.cols);
    }
    for (int64_t row = 0; row < rows; row++) {
        sums[row] = store_terms(g.x + row * g.step, g.y + row * g.step, g.cols, largest[row], g.ahead, false);
    }
    for (int64_t row = 0; row < rows; row++) {
        scale_terms(g.y + row * g.step, g.cols, 1 / sums[row], FLT_MIN * sums[row]);
    }
    kb_simd_leave();
}

static kb_softmax_piece KB_WITH_ISA(kb_softmax_exponentiate)(const float *x, float *y, int64_t count,
                                                             int64_t ahead) {
    const float largest = largest_of(x, count);
    const float sum = store_terms(x, y, count, largest == -INFINITY ? 0 : largest, ahead, true);
    kb_simd_leave();
    return (kb_softmax_piece){largest, sum};
}

static void KB_WITH_ISA(kb_softmax_scale)(float *y, int64_t count, float factor) {
    scale_terms(y, count, factor, FLT_MIN / factor);
    kb_simd_leave();
}

const kb_softmax_passes KB_WITH_ISA(kb_softmax_passes) = {
    KB_WITH_ISA(kb_softmax_whole_rows), KB_WITH_ISA(kb_softmax_exponentiate), KB_WITH_ISA(kb_softmax_scale)};
