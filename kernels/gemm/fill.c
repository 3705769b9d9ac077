/* The inputs on which gemm is checked. */
#include <float.h>
#include <math.h>

#include "definition.h"
#include "fills.h"

typedef struct operands {
    gemm_terms t;
    float *a, *b, *c;
    int64_t a_count, b_count, c_count; /* c_count is 0 where C is not read */
} operands;

/* A power of 2 that keeps `reach` times it, in any order of summation, far from overflow. */
static float safe_scale(double reach) {
    return reach > 0x1p100 ? ldexpf(1, 100 - ilogb(reach)) : 1;
}

static void fill_random(const operands *o, kb_random *random) {
    /* Both, since a kernel may apply alpha to either before it multiplies. */
    float scale = safe_scale(fabs(o->t.alpha) * (double)o->t.k);
    kb_fill_uniform_f32(o->a, o->a_count, scale, random);
    kb_fill_uniform_f32(o->b, o->b_count, scale, random);
    kb_fill_uniform_f32(o->c, o->c_count, safe_scale(fabs(o->t.beta)), random);
}

/* The value of the lowest set bit of a non-zero f32. */
static double lowest_bit(double value) {
    int exponent = 0;
    uint32_t mantissa = (uint32_t)ldexp(frexp(fabs(value), &exponent), FLT_MANT_DIG);
    return ldexp(mantissa & -mantissa, exponent - FLT_MANT_DIG);
}

/* Whole numbers, as large as they can be while every partial result stays a multiple of one unit and
 * within 2^24 units. The products get half of that range, and beta * C the other half. */
static bool fill_exact(const operands *o, kb_random *random) {
    const double half_range = 0x1p23;
    double alpha = o->t.alpha == 0 ? 1 : fabs(o->t.alpha), beta = o->t.beta == 0 ? alpha : fabs(o->t.beta);
    double unit = fmin(lowest_bit(alpha), lowest_bit(beta));
    double product_limit = half_range * unit / (alpha * fmax(1, (double)o->t.k));
    double c_limit = half_range * unit / beta;
    if (product_limit < 1 || c_limit < 1 || unit < 0x1p-100 || unit > 0x1p100) {
        return false;
    }
    int64_t a_limit = (int64_t)sqrt(product_limit);
    kb_fill_whole_f32(o->a, o->a_count, a_limit, random);
    kb_fill_whole_f32(o->b, o->b_count, (int64_t)product_limit / a_limit, random);
    kb_fill_whole_f32(o->c, o->c_count, (int64_t)c_limit, random);
    return true;
}

/* The rows of one A or the columns of one B: the lines whose dot products make C. */
typedef struct lines {
    float *first;
    int64_t count, between, length, step;
} lines;

static float *element(const lines *of, int64_t line, int64_t place) {
    return of->first + line * of->between + place * of->step;
}

static void scale_line(const lines *of, int64_t line, float factor) {
    for (int64_t place = 0; place < of->length; place++) {
        *element(of, line, place) *= factor;
    }
}

/* The last index half of the time, since tails are where kernels differ from their main loop. */
static int64_t tail_or_any(kb_random *random, int64_t length) {
    return kb_random_next(random) & 1 ? length - 1 : kb_random_below(random, length);
}

/* Whole lines are scaled, which leaves their terms zero-mean and alike, as the error bound assumes. */
static void plant_extremes(const operands *o, const lines *large, const lines *small, kb_random *random) {
    double alpha = fabs(o->t.alpha);
    if (alpha < 0x1p-10 || alpha > 0x1p10) {
        return;
    }
    scale_line(small, tail_or_any(random, small->count), 0x1p-80F);
    int64_t huge = tail_or_any(random, large->count), other = kb_random_below(random, large->count);
    scale_line(large, huge, 0x1p80F);
    if (other != huge) {
        /* Zeros of both signs, around one denormal or one value near the largest. */
        scale_line(large, other, 0);
        bool denormal = alpha > 1 || kb_random_next(random) & 1;
        *element(large, other, tail_or_any(random, large->length)) = denormal ? FLT_MIN / 4 : FLT_MAX / 2;
    }
}

/* A line that holds a special makes a whole line of C special, so most lines get none. */
static void plant_non_finite(const lines *in, const lines *other, kb_random *random) {
    static const float specials[] = {NAN, INFINITY, -INFINITY};
    int64_t first_kind = kb_random_below(random, 3), planted = in->count < 12 ? 1 : 3;
    for (int64_t i = 0; i < planted; i++) {
        int64_t place = tail_or_any(random, in->length);
        *element(in, tail_or_any(random, in->count), place) = specials[(first_kind + i) % 3];
        /* A kernel that skips zeros loses the NaN of this product. */
        *element(other, tail_or_any(random, other->count), place) = i % 2 ? -0.0F : 0.0F;
    }
}

static void fill_nan(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = NAN;
    }
}

/* Round 0 puts the specials in A and round 1 in B; mixed, NaN would hide most of a small C. */
static void fill_special(const operands *o, int round, kb_random *random) {
    const gemm_terms t = o->t;
    fill_random(o, random);
    if (t.alpha == 0) {
        fill_nan(o->a, o->a_count);
        fill_nan(o->b, o->b_count);
    } else if (o->a_count > 0 && o->b_count > 0) {
        int64_t item = tail_or_any(random, t.batch);
        const lines sides[2] = {{o->a + item * t.m * t.k, t.m, t.k, t.k, 1},
                                {o->b + item * t.k * t.n, t.n, 1, t.k, t.n}};
        plant_extremes(o, &sides[1 - round], &sides[round], random);
        plant_non_finite(&sides[round], &sides[1 - round], random);
    }
    if (o->c_count > 1) {
        o->c[tail_or_any(random, o->c_count)] = round ? -INFINITY : NAN;
        o->c[kb_random_below(random, o->c_count)] = -0.0F;
    }
}

bool kb_gemm_fill(const kb_value *values, kb_fill kind, int round, kb_random *random, void *const *dense) {
    const gemm_terms t = gemm_terms_of(values);
    const operands o = {
        .t = t,
        .a = dense[GEMM_A],
        .b = dense[GEMM_B],
        .c = dense[GEMM_C],
        .a_count = t.batch * t.m * t.k,
        .b_count = t.batch * t.k * t.n,
        .c_count = t.beta == 0 ? 0 : t.batch * t.m * t.n,
    };
    if (kind == KB_FILL_INVALID || round >= (kind == KB_FILL_SPECIAL ? 2 : 1)) {
        return false;
    }
    if (kind == KB_FILL_EXACT) {
        return fill_exact(&o, random);
    }
    if (kind == KB_FILL_SPECIAL) {
        fill_special(&o, round, random);
    } else {
        fill_random(&o, random);
    }
    return true;
}
