/* Kernels that are wrong only for some sizes or settings: the sweep has to come upon one. */
#include "faults.h"

KERNEL(drops_last_row) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.m--;
    return multiply(&p);
}

KERNEL(drops_last_3_columns) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.n -= 3;
    return multiply(&p);
}

KERNEL(drops_last_term) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.k--;
    return multiply(&p);
}

KERNEL(drops_last_product) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.batch--;
    return multiply(&p);
}

KERNEL(does_nothing) {
    (void)problem;
    return KB_OK;
}

KERNEL(ignores_alpha) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.alpha = 1;
    return multiply(&p);
}

KERNEL(takes_beta_for_1) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.beta = 1;
    return multiply(&p);
}

/* Every block of k applies beta, where only the first should. */
KERNEL(scales_c_in_each_block) {
    const kb_gemm *p = problem;
    for (int64_t start = 0; start < p->k; start += 256) {
        kb_gemm block = *p;
        block.k = p->k - start < 256 ? p->k - start : 256;
        block.a = at(a_of(p, 0), 0, start);
        block.b = at(b_of(p, 0), start, 0);
        multiply(&block);
    }
    return KB_OK;
}

KERNEL(loses_rows_between_threads) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.m = p.m / p.threads * p.threads;
    return multiply(&p);
}

/* By some hundreds of units in the last place. */
KERNEL(nudges_one_element) {
    const kb_gemm *p = problem;
    multiply(p);
    *at(c_of(p, 0), 999999 / p->n, 999999 % p->n) *= 1 + 0x1p-15F;
    return KB_OK;
}

static bool is_modest(const kb_gemm *p) {
    return has_products(p) && is_within(p, 20);
}

CASES(m_tail, has_products(p) && p->m > 48 && p->m % 48 == 29)
CASES(n_tail, has_products(p) && p->n > 64 && p->n % 64 == 35)
CASES(k_tail, has_products(p) && p->k > 32 && p->k % 32 == 31)
CASES(corner, has_products(p) && p->m % 6 == 5 && p->n % 16 == 3)
CASES(transposed_tail, has_products(p) && p->transb && p->n % 16 == 13)
CASES(whole_tiles, has_products(p) && p->m % 16 == 0 && p->n % 16 == 0 && p->k % 16 == 0)
CASES(one_row, has_products(p) && p->m == 1 && p->n > 8 && p->k > 8)
CASES(no_terms, p->m && p->n && p->batch && !p->k && p->beta == 2)
CASES(past_k_block, has_products(p) && p->k > 256 && p->k < 600 && p->beta != 1)
CASES(past_n_block, has_products(p) && p->n > 4096 && p->n < 6000)
CASES(past_m_block, has_products(p) && p->m > 3000 && p->m < 4000)
CASES(past_two_blocks, has_products(p) && p->m > 512 && p->k > 512)
CASES(two_threads, is_modest(p) && p->threads == 2 && p->m % 2)
CASES(three_threads, is_modest(p) && p->threads == 3 && p->m % 3)
CASES(threads_when_large, has_products(p) && p->threads > 1 && p->m * p->n * p->k > 1 << 23)
CASES(million_outputs, has_products(p) && p->m * p->n >= 1000000 && is_within(p, VERY_LONG))
CASES(with_transa, small(p) && p->transa)
CASES(with_transb, small(p) && p->transb)
CASES(with_col_major, small(p) && p->col_major)
CASES(with_batch, small(p) && p->batch > 1)
CASES(with_packed, small(p) && p->packed)
CASES(with_alpha, is_modest(p) && p->alpha == -1)
CASES(with_beta, is_modest(p) && p->beta == -1)
CASES(transa_and_beta, has_products(p) && p->transa && p->beta == 2)
CASES(alpha_and_beta, has_products(p) && p->alpha == 2 && p->beta == -1)
CASES(all_transposed, is_modest(p) && p->col_major && p->transa && p->transb)

static const kb_variant variants[] = {
    {NAMED("m_tail", drops_last_row, m_tail)},
    {NAMED("n_tail", drops_last_3_columns, n_tail)},
    {NAMED("k_tail", drops_last_term, k_tail)},
    {NAMED("corner", drops_last_term, corner)},
    {NAMED("transposed_tail", drops_last_term, transposed_tail)},
    {NAMED("whole_tiles", drops_last_term, whole_tiles)},
    {NAMED("one_row", drops_last_term, one_row)},
    {NAMED("no_terms", does_nothing, no_terms)},
    {NAMED("past_k_block", scales_c_in_each_block, past_k_block)},
    {NAMED("past_n_block", drops_last_3_columns, past_n_block)},
    {NAMED("past_m_block", drops_last_row, past_m_block)},
    {NAMED("past_two_blocks", drops_last_term, past_two_blocks)},
    {NAMED("two_threads", loses_rows_between_threads, two_threads)},
    {NAMED("three_threads", loses_rows_between_threads, three_threads)},
    {NAMED("threads_when_large", does_nothing, threads_when_large)},
    {NAMED("one_in_a_million", nudges_one_element, million_outputs)},
    {NAMED("with_transa", drops_last_term, with_transa)},
    {NAMED("with_transb", drops_last_term, with_transb)},
    {NAMED("with_col_major", drops_last_term, with_col_major)},
    {NAMED("with_batch", drops_last_product, with_batch)},
    {NAMED("with_packed", drops_last_term, with_packed)},
    {NAMED("with_alpha", ignores_alpha, with_alpha)},
    {NAMED("with_beta", takes_beta_for_1, with_beta)},
    {NAMED("transa_and_beta", takes_beta_for_1, transa_and_beta)},
    {NAMED("alpha_and_beta", ignores_alpha, alpha_and_beta)},
    {NAMED("all_transposed", drops_last_term, all_transposed)},
};
KB_PLUGIN(variants)
