/* Kernels that are wrong only for some values, or only after an earlier call; and one that is right. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "faults.h"

CASES(beta_is_0, small(p) && p->beta == 0)
CASES(alpha_is_0, p->m && p->n && p->k && p->batch && p->alpha == 0 && is_within(p, 8))
CASES(long_sums, has_products(p) && p->k >= 8192 && p->k < 9000)
CASES(modest, p->m * p->n * p->k < 5000)
CASES(plain, small(p) && p->batch == 1 && !p->packed)

KERNEL(reads_c_with_beta_0) {
    const kb_gemm *p = problem;
    const float old = p->c[0];
    multiply(p);
    p->c[0] += p->beta * old;
    return KB_OK;
}

KERNEL(adds_to_c_with_beta_0) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.beta = 1;
    return multiply(&p);
}

KERNEL(reads_a_with_alpha_0) {
    const kb_gemm *p = problem;
    multiply(p);
    p->c[0] += p->alpha * p->a[0];
    return KB_OK;
}

KERNEL(reads_b_with_alpha_0) {
    const kb_gemm *p = problem;
    multiply(p);
    p->c[0] += p->alpha * p->b[0];
    return KB_OK;
}

KERNEL(leaves_one_unwritten) {
    const kb_gemm *p = problem;
    float *last = last_of(c_of(p, p->batch - 1));
    const float old = *last;
    multiply(p);
    *last = old;
    return KB_OK;
}

/* Rounds to nearest, keeping that many bits after the leading one. */
static float narrowed(float value, int kept) {
    const uint32_t unit = 1U << (23 - kept);
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits = isfinite(value) ? (bits + unit / 2) & -unit : bits;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static float bf16_product(float a, float b) {
    return narrowed(a, 7) * narrowed(b, 7);
}

static float tf32_product(float a, float b) {
    return narrowed(a, 10) * narrowed(b, 10);
}

/* What splitting each input into two bf16 values keeps. */
static float split_product(float a, float b) {
    return narrowed(a, 15) * narrowed(b, 15);
}

static float product_unless_a_is_0(float a, float b) {
    return a == 0 ? 0 : a * b;
}

static float product_unless_b_is_0(float a, float b) {
    return b == 0 ? 0 : a * b;
}

static float product_without_nan(float a, float b) {
    return fmaxf(a * b, -INFINITY);
}

KERNEL(bf16_inputs) {
    return multiply_with(problem, bf16_product);
}

KERNEL(tf32_inputs) {
    return multiply_with(problem, tf32_product);
}

KERNEL(split_bf16_inputs) {
    return multiply_with(problem, split_product);
}

KERNEL(skips_zeros_of_a) {
    return multiply_with(problem, product_unless_a_is_0);
}

KERNEL(skips_zeros_of_b) {
    return multiply_with(problem, product_unless_b_is_0);
}

KERNEL(max_drops_nan) {
    return multiply_with(problem, product_without_nan);
}

/* Room for any matrix of a `small` case. */
typedef struct memo {
    bool filled;
    int calls;
    float values[16];
} memo;

static void copy(matrix from, matrix to) {
    for (int64_t i = 0; i < from.rows * from.cols; i++) {
        *at(to, i / from.cols, i % from.cols) = *at(from, i / from.cols, i % from.cols);
    }
}

static int new_memo(const void *problem, void **state) {
    (void)problem;
    *state = calloc(1, sizeof(memo));
    return *state ? KB_OK : KB_NO_MEMORY;
}

static matrix kept_in(void *state, matrix like, bool by_columns) {
    return matrix_of(((memo *)state)->values, like.rows, like.cols, 4, by_columns);
}

static bool is_first_call(memo *kept) {
    const bool first = !kept->filled;
    kept->filled = true;
    return first;
}

KERNEL(keeps_result) {
    const matrix c = c_of(problem, 0), kept = kept_in(state, c, false);
    if (is_first_call(state)) {
        multiply(problem);
        copy(c, kept);
    }
    copy(kept, c);
    return KB_OK;
}

static int pack_a(const void *problem, void **state) {
    const kb_gemm *p = problem;
    const int status = new_memo(p, state);
    if (status == KB_OK) {
        copy(a_of(p, 0), kept_in(*state, a_of(p, 0), p->col_major != p->transa));
    }
    return status;
}

KERNEL(packs_a_in_prepare) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.a = ((memo *)state)->values;
    p.lda = 4;
    return multiply(&p);
}

/* Right only where B is constant. */
KERNEL(packs_b_once) {
    kb_gemm p = *(const kb_gemm *)problem;
    if (is_first_call(state)) {
        copy(b_of(&p, 0), kept_in(state, b_of(&p, 0), p.col_major != p.transb));
    }
    p.b = ((memo *)state)->values;
    p.ldb = 4;
    return multiply(&p);
}

CASES(constant_b, small(p) && p->batch == 1 && p->packed)

/* Sums of two or more terms leave room for one unit in the last place, on all but the exact inputs. */
KERNEL(varies) {
    memo *calls = state;
    const kb_gemm *p = problem;
    multiply(p);
    calls->filled = !calls->filled;
    if (!calls->filled) {
        p->c[0] = nextafterf(p->c[0], 0);
    }
    return KB_OK;
}

CASES(roomy, has_products(p) && is_within(p, 17) && p->k > 14)

static int replay_after(const kb_gemm *p, memo *kept, int calls) {
    const matrix c = c_of(p, 0);
    if (++kept->calls <= calls) {
        multiply(p);
        copy(c, kept_in(kept, c, false));
    }
    copy(kept_in(kept, c, false), c);
    return KB_OK;
}

KERNEL(replays_after_20) {
    return replay_after(problem, state, 20);
}

KERNEL(replays_after_250) {
    return replay_after(problem, state, 250);
}

KERNEL(idles_every_50th) {
    return ++((memo *)state)->calls % 50 ? multiply(problem) : KB_OK;
}

/* Clears its workspace by multiplying it by 0. */
KERNEL(keeps_nan) {
    const kb_gemm *p = problem;
    float *kept = ((memo *)state)->values;
    multiply(p);
    p->c[0] += 0 * *kept;
    *kept = p->c[0];
    return KB_OK;
}

static int multiply_through(float *scratch, const void *problem) {
    kb_gemm p = *(const kb_gemm *)problem;
    copy(a_of(&p, 0), matrix_of(scratch, p.m, p.k, 4, p.col_major != p.transa));
    p.a = scratch;
    p.lda = 4;
    return multiply(&p);
}

KERNEL(static_scratch) {
    static float scratch[16];
    return multiply_through(scratch, problem);
}

KERNEL(locked_scratch) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    static_scratch(problem, state);
    pthread_mutex_unlock(&lock);
    return KB_OK;
}

KERNEL(thread_local_scratch) {
    static _Thread_local float scratch[16];
    return multiply_through(scratch, problem);
}

static _Thread_local float *own_scratch;

static int new_own_scratch(const void *problem, void **state) {
    (void)problem;
    *state = own_scratch = malloc(16 * sizeof *own_scratch);
    return own_scratch ? KB_OK : KB_NO_MEMORY;
}

static void free_own_scratch(void *state) {
    if (state != own_scratch) {
        abort();
    }
    free(state);
}

KERNEL(thread_local_from_prepare) {
    return multiply_through(own_scratch, problem);
}

KERNEL(large_stack) {
    float scratch[1 << 20];
    for (size_t i = sizeof scratch / sizeof *scratch; i > 0; i -= 256) {
        ((volatile float *)scratch)[i - 1] = 0;
    }
    return multiply_through(scratch, problem);
}

/* Two bugs with one symptom, of which the one on special values shows in every case. */
KERNEL(two_bugs) {
    const kb_gemm *p = problem;
    multiply_with(p, product_without_nan);
    if (p->m >= 3) {
        p->c[0] = INFINITY;
    }
    return KB_OK;
}

KERNEL(drops_last_term) {
    kb_gemm p = *(const kb_gemm *)problem;
    p.k--;
    return multiply(&p);
}

CASES(model_sums, has_products(p) && p->m == 2 && p->n == 3 && (p->k == 768 || p->k == 14336))

#define WITH_MEMO .prepare = new_memo, .release = free

static const kb_variant variants[] = {
    {NAMED("right", right, modest)},
    {NAMED("right_to_pack_b", packs_b_once, constant_b), WITH_MEMO},
    {FAULT(reads_c_with_beta_0, beta_is_0)},
    {FAULT(adds_to_c_with_beta_0, beta_is_0)},
    {FAULT(reads_a_with_alpha_0, alpha_is_0)},
    {FAULT(reads_b_with_alpha_0, alpha_is_0)},
    {FAULT(leaves_one_unwritten, beta_is_0)},
    {FAULT(bf16_inputs, small)},
    {FAULT(tf32_inputs, small)},
    {NAMED("tf32_in_long_sums", tf32_inputs, long_sums)},
    {FAULT(split_bf16_inputs, small)},
    {FAULT(skips_zeros_of_a, small)},
    {FAULT(skips_zeros_of_b, small)},
    {FAULT(max_drops_nan, small)},
    {FAULT(keeps_result, plain), WITH_MEMO},
    {FAULT(packs_a_in_prepare, plain), .prepare = pack_a, .release = free},
    {FAULT(packs_b_once, plain), WITH_MEMO},
    {FAULT(varies, roomy), WITH_MEMO},
    {FAULT(replays_after_20, plain), WITH_MEMO},
    {FAULT(replays_after_250, plain), WITH_MEMO},
    {FAULT(idles_every_50th, plain), WITH_MEMO},
    {FAULT(keeps_nan, small), WITH_MEMO},
    {FAULT(static_scratch, plain)},
    {NAMED("declared_static_scratch", static_scratch, plain), .not_reentrant = true},
    {FAULT(locked_scratch, plain)},
    {FAULT(thread_local_scratch, plain)},
    {FAULT(thread_local_from_prepare, plain), .prepare = new_own_scratch, .release = free_own_scratch},
    {NAMED("x.large_stack", large_stack, plain)},
    {NAMED("x.two_bugs", two_bugs, small)},
    {NAMED("x.tf32", tf32_inputs, model_sums)},
    {NAMED("x.drops_last_term", drops_last_term, model_sums)},
};
KB_PLUGIN(variants)
