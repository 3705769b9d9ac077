/* The post-ops' fields and tensors, and the chains that sweeps try. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "definition.h"
#include "kbench/dtype.h"

_Static_assert(KB_MAX_CHAIN == KB_MAX_POST_OPS, "a chain's bytes are kb_post_ops's steps");

const char *const kb_post_op_words[] = {"bias",      "relu",     "prelu", "clip",
                                        "gelu_tanh", "gelu_erf", "scale", NULL};

int kb_post_uses(const kb_value *post, kb_post_op op) {
    int uses = 0;
    for (int step = 0; step < KB_MAX_CHAIN; step++) {
        uses += post[KB_POST_FIELD_OPS].chain[step] == op;
    }
    return uses;
}

static bool is_8_bit(kb_dtype type) {
    return type == KB_S8 || type == KB_U8;
}

/* A parameter that no step uses is no error, so that a spec can set it once for several chains. */
bool kb_post_validate(const kb_value *post, kb_dtype out, char *why, size_t why_size) {
    const int64_t zero_point = post[KB_POST_FIELD_ZERO_POINT].whole;
    const double least = post[KB_POST_FIELD_CLIP_MIN].real, most = post[KB_POST_FIELD_CLIP_MAX].real;
    if (zero_point != 0 && !is_8_bit(out)) {
        snprintf(why, why_size, "zero_point is %" PRId64 ", which needs an 8-bit output, but out is %s",
                 zero_point, kb_dtype_name(out));
        return false;
    }
    if (kb_post_uses(post, KB_POST_CLIP) && least > most) {
        snprintf(why, why_size, "clip_min is %g, which is above clip_max, %g", least, most);
        return false;
    }
    return true;
}

static kb_tensor per_channel(const char *name, int64_t channels) {
    return (kb_tensor){name, KB_F32, KB_READ, .rank = 1, .shape = {channels}, .strides = {1}};
}

int kb_post_describe(const kb_value *post, int64_t channels, kb_tensor *tensors) {
    int count = 0;
    if (kb_post_uses(post, KB_POST_BIAS)) {
        tensors[count++] = per_channel("bias", channels);
    }
    if (kb_post_uses(post, KB_POST_SCALE)) {
        tensors[count++] = per_channel("scale", channels);
    }
    return count;
}

kb_post_ops kb_post_bind(const kb_value *post, const void *const *data) {
    kb_post_ops bound = {.zero_point = (int32_t)post[KB_POST_FIELD_ZERO_POINT].whole};
    memcpy(bound.ops, post[KB_POST_FIELD_OPS].chain, sizeof bound.ops);
    while (bound.count < KB_MAX_POST_OPS && bound.ops[bound.count]) {
        bound.count++;
    }
    if (kb_post_uses(post, KB_POST_PRELU)) {
        bound.prelu_slope = (float)post[KB_POST_FIELD_PRELU_SLOPE].real;
    }
    if (kb_post_uses(post, KB_POST_CLIP)) {
        bound.clip_min = (float)post[KB_POST_FIELD_CLIP_MIN].real;
        bound.clip_max = (float)post[KB_POST_FIELD_CLIP_MAX].real;
    }
    if (kb_post_uses(post, KB_POST_BIAS)) {
        bound.bias = *data++;
    }
    if (kb_post_uses(post, KB_POST_SCALE)) {
        bound.scale = *data;
    }
    return bound;
}

#define ANY_OF(choices, random) (choices)[kb_random_below(random, sizeof(choices) / sizeof((choices)[0]))]

static void append(char *text, size_t size, const char *first, const char *second) {
    const size_t length = strlen(text);
    snprintf(text + length, size - length, "%s%s", first, second);
}

static void draw_chain(kb_random *random, char *text, size_t size) {
    /* What networks use, for which a kernel may have code of its own. */
    static const char *const usual[] = {"bias",           "bias+relu",       "bias+gelu_erf",
                                        "bias+gelu_tanh", "bias+clip",       "bias+scale",
                                        "scale+bias",     "scale+bias+relu", "scale+bias+gelu_erf"};
    static const int lengths[] = {1, 1, 2, 2, 2, 3, 3, 3, 4, 5, KB_MAX_POST_OPS};
    if (kb_random_one_in(random, 3)) {
        append(text, size, ",post_ops=", ANY_OF(usual, random));
        return;
    }
    for (int step = 0, length = ANY_OF(lengths, random); step < length; step++) {
        const char *word = kb_post_op_words[kb_random_below(random, KB_POST_SCALE)];
        append(text, size, step ? "+" : ",post_ops=", word);
    }
}

void kb_post_draw(kb_dtype out, kb_random *random, char *text, size_t size) {
    /* Above 1 and below 0, prelu is not max(x, slope * x). */
    static const char *const slopes[] = {"0.25", "0.1", "-0.5", "2"};
    static const char *const clips[] = {"0,clip_max=6", "-1.5,clip_max=2.5", "0.5,clip_max=3.3",
                                        "-4,clip_max=-0.25"};
    static const char *const wide_clips[] = {"0,clip_max=6", "-100,clip_max=90.5", "-20.5,clip_max=300",
                                             "-300,clip_max=77.7"};
    /* An odd one shows whether it is added before or after ties go to even. */
    static const char *const signed_zeros[] = {"0", "-3", "21", "-128"};
    static const char *const unsigned_zeros[] = {"0", "128", "127", "77"};
    text[0] = '\0';
    draw_chain(random, text, size);
    if (strstr(text, "prelu")) {
        append(text, size, ",prelu_slope=", ANY_OF(slopes, random));
    }
    if (strstr(text, "clip")) {
        append(text, size, ",clip_min=", is_8_bit(out) ? ANY_OF(wide_clips, random) : ANY_OF(clips, random));
    }
    if (is_8_bit(out)) {
        append(text, size,
               ",zero_point=", out == KB_S8 ? ANY_OF(signed_zeros, random) : ANY_OF(unsigned_zeros, random));
    }
}
