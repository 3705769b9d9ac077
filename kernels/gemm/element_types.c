/* gemm's element types: which go together, and what they ask of the other fields. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "definition.h"
#include "kbench/dtype.h"

/* In the order of kb_gemm_type. */
const char *const kb_gemm_type_words[] = {"f32", "bf16", "u8s8s32", "s8s8s32", "u8s8s16", NULL};
static const struct {
    kb_dtype a, b, sum;
} types[] = {
    [KB_GEMM_F32] = {KB_F32, KB_F32, KB_F32},   [KB_GEMM_BF16] = {KB_BF16, KB_BF16, KB_F32},
    [KB_GEMM_U8S8S32] = {KB_U8, KB_S8, KB_S32}, [KB_GEMM_S8S8S32] = {KB_S8, KB_S8, KB_S32},
    [KB_GEMM_U8S8S16] = {KB_U8, KB_S8, KB_S16},
};

const char *const kb_gemm_out_words[] = {"f32", "bf16", "s32", "s16", "s8", "u8", NULL};
static const struct {
    kb_dtype type;
    kb_gemm_out unless_sum;
} outs[] = {{KB_F32, KB_GEMM_OUT_F32}, {KB_BF16, KB_GEMM_OUT_BF16}, {KB_S32, KB_GEMM_OUT_SUM},
            {KB_S16, KB_GEMM_OUT_SUM}, {KB_S8, KB_GEMM_OUT_S8},     {KB_U8, KB_GEMM_OUT_U8}};

kb_value kb_gemm_out_of_sums(const kb_value *values) {
    kb_value out = {0};
    while (outs[out.whole].type != types[values[GEMM_DTYPE].whole].sum) {
        out.whole++;
    }
    return out;
}

kb_value kb_gemm_widest_b(const kb_value *values) {
    return (kb_value){.whole = values[GEMM_DTYPE].whole == KB_GEMM_U8S8S16 ? 7 : 8};
}

gemm_terms kb_gemm_terms(const kb_value *values) {
    const int64_t dtype = values[GEMM_DTYPE].whole;
    const kb_dtype out = outs[values[GEMM_OUT].whole].type;
    return (gemm_terms){
        .m = values[GEMM_M].whole,
        .n = values[GEMM_N].whole,
        .k = values[GEMM_K].whole,
        .batch = values[GEMM_BATCH].whole,
        .alpha = values[GEMM_ALPHA].real,
        .beta = values[GEMM_BETA].real,
        .a_type = types[dtype].a,
        .b_type = types[dtype].b,
        .sum_type = types[dtype].sum,
        .c_type = out,
        .out = out == types[dtype].sum ? KB_GEMM_OUT_SUM : outs[values[GEMM_OUT].whole].unless_sum,
        .b_bits = (int)values[GEMM_B_BITS].whole,
        .has_epilogue = out != types[dtype].sum || values[GEMM_POST + KB_POST_FIELD_OPS].chain[0],
        .post = values + GEMM_POST,
    };
}

static bool validate_floats(gemm_terms t, const char *dtype, char *why, size_t why_size) {
    if (t.c_type != KB_F32 && t.c_type != t.a_type) {
        snprintf(why, why_size, "out is %s, but dtype %s stores %s", kb_dtype_name(t.c_type), dtype,
                 t.a_type == KB_BF16 ? "f32 or bf16" : "only f32");
        return false;
    }
    if (t.b_bits != 8) {
        snprintf(why, why_size, "b_bits is %d, which needs an integer dtype, not %s", t.b_bits, dtype);
        return false;
    }
    return true;
}

static bool validate_factor(const char *name, double value, const char *dtype, char *why, size_t why_size) {
    if (value != trunc(value) || fabs(value) >= 0x1p31) {
        snprintf(why, why_size, "%s is %g, but dtype %s needs a whole number under 2^31 in magnitude", name,
                 value, dtype);
        return false;
    }
    return true;
}

static bool validate_integers(gemm_terms t, const char *dtype, char *why, size_t why_size) {
    if (t.c_type != t.sum_type && t.c_type != KB_S8 && t.c_type != KB_U8 && t.c_type != KB_F32) {
        snprintf(why, why_size, "out is %s, but dtype %s stores %s, s8, u8 or f32", kb_dtype_name(t.c_type),
                 dtype, kb_dtype_name(t.sum_type));
        return false;
    }
    if (t.sum_type == KB_S16 && t.b_bits != 7) {
        snprintf(why, why_size, "b_bits is %d, but for dtype %s it is always 7", t.b_bits, dtype);
        return false;
    }
    if (t.c_type == KB_F32 && t.beta != 0) {
        snprintf(why, why_size, "beta is %g, but must be 0: an f32 C can't be added to integer sums", t.beta);
        return false;
    }
    return validate_factor("alpha", t.alpha, dtype, why, why_size) &&
           validate_factor("beta", t.beta, dtype, why, why_size);
}

bool kb_gemm_validate_types(const kb_value *values, char *why, size_t why_size) {
    const gemm_terms t = kb_gemm_terms(values);
    const char *dtype = kb_gemm_type_words[values[GEMM_DTYPE].whole];
    return (t.sum_type == KB_F32 ? validate_floats : validate_integers)(t, dtype, why, why_size) &&
           kb_post_validate(t.post, t.c_type, why, why_size);
}

bool kb_gemm_accepts(const kb_value *values, const void *const *dense, char *why, size_t why_size) {
    const gemm_terms t = kb_gemm_terms(values);
    const int8_t *b = dense[GEMM_B];
    for (int64_t i = 0; t.b_bits == 7 && i < t.batch * t.k * t.n; i++) {
        if (b[i] < -64 || b[i] > 63) {
            snprintf(why, why_size,
                     "b holds %d in row %" PRId64 ", column %" PRId64 ", but b_bits=7 promises -64 to 63",
                     b[i], i / t.n % t.k, i % t.n);
            return false;
        }
    }
    return true;
}
