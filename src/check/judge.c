#include "check/judge.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check/footprint.h"
#include "tensor/stage.h"

typedef struct subject {
    kb_dtype type;
    bool exact;
    const void *got;
    kb_standard standard;
} subject;

static double got_at(const subject *self, int64_t index) {
    return self->type == KB_F32 ? ((const float *)self->got)[index]
                                : kb_element_get(self->type, self->got, index);
}

static double expected_at(const subject *self, int64_t index) {
    const kb_expected *expected = self->standard.expected;
    return self->exact ? kb_element_get(self->type, expected->exact, index) : expected->value[index];
}

static double bound_at(const subject *self, int64_t index) {
    return self->exact ? 0 : self->standard.expected->bound[index];
}

static const char *bytes_at(kb_dtype type, const void *array, int64_t index) {
    return (const char *)array + (size_t)index * kb_dtype_size(type);
}

static bool holds(const subject *self, int64_t index, uint32_t pattern) {
    const uint32_t word = kb_pattern_for(self->type, pattern), words[] = {word, word, word, word};
    return pattern && memcmp(bytes_at(self->type, self->got, index), words, kb_dtype_size(self->type)) == 0;
}

/* The store's rounding is not in the bound of these types. */
static bool is_rounded(const subject *self) {
    return !self->exact && (self->type == KB_F16 || self->type == KB_BF16);
}

static bool is_within_bound(const subject *self, int64_t index) {
    if (self->exact && kb_dtype_is_integer(self->type)) {
        /* Not as doubles, which can't tell large s64 values apart. */
        return memcmp(bytes_at(self->type, self->got, index),
                      bytes_at(self->type, self->standard.expected->exact, index),
                      kb_dtype_size(self->type)) == 0;
    }
    const double got = got_at(self, index), value = expected_at(self, index), bound = bound_at(self, index);
    return fabs(got - value) <= bound || got == value ||
           (is_rounded(self) && got >= kb_round_to(self->type, value - bound) &&
            got <= kb_round_to(self->type, value + bound));
}

static bool is_right(const subject *self, int64_t index) {
    if (is_within_bound(self, index)) {
        return true;
    }
    if (holds(self, index, self->standard.prefill)) {
        return false;
    }
    const double got = got_at(self, index);
    return isinf(bound_at(self, index)) || (isnan(expected_at(self, index)) && isnan(got)) ||
           (self->standard.finite_is_enough && isfinite(got));
}

static void raise_to(double *most, double value) {
    *most = value > *most ? value : *most;
}

static void account(const subject *self, int64_t index, kb_accuracy *accuracy) {
    const double value = expected_at(self, index), bound = bound_at(self, index);
    double error = fabs(got_at(self, index) - value);
    const bool right = (!self->exact && error <= bound) || is_right(self, index);
    accuracy->mismatches += !right;
    /* Where anything may be stored, the reference's value means nothing. */
    if (!isfinite(error) || (right && isinf(bound) && kb_dtype_is_integer(self->type))) {
        error = right ? 0 : INFINITY;
    }
    if (error > 0) {
        const double spacing = isinf(error) ? 1 : kb_spacing_at(self->type, value);
        raise_to(&accuracy->max_abs, error);
        raise_to(&accuracy->max_ulp, error / spacing);
        /* The store's own rounding uses none of the bound. An integer's bound only spans its right values. */
        const double rounding = is_rounded(self) ? kb_spacing_at(self->type, got_at(self, index)) / 2 : 0;
        if (!right || !kb_dtype_is_integer(self->type)) {
            raise_to(&accuracy->bound_used, (isinf(error) ? error : error - rounding) / bound);
        }
    }
}

/* Most outputs need no closer look than this. */
static bool is_plainly_right(const subject *self, int64_t count) {
    const kb_expected *expected = self->standard.expected;
    if (self->exact) {
        return memcmp(self->got, expected->exact, (size_t)count * kb_dtype_size(self->type)) == 0;
    }
    int64_t index = 0;
    while (self->standard.verdict_only && index < count &&
           (fabs(got_at(self, index) - expected->value[index]) <= expected->bound[index] ||
            is_right(self, index))) {
        index++;
    }
    return index == count;
}

static kb_accuracy measure(const subject *self, int64_t count) {
    kb_accuracy accuracy = {.measured = true};
    if (!is_plainly_right(self, count)) {
        for (int64_t i = 0; i < count; i++) {
            account(self, i, &accuracy);
        }
    }
    return accuracy;
}

/* What one wrong element suggests: a word for grouping, and a remark for the message. */
static const char *symptom_of(const subject *self, int64_t index, const char **remark) {
    const uint32_t quiet_bit = 0x00400000, sign_bit = 0x80000000, prefill = self->standard.prefill;
    uint32_t f32_bits = 0;
    if (self->type == KB_F32) {
        memcpy(&f32_bits, bytes_at(self->type, self->got, index), sizeof f32_bits);
    }
    *remark = "";
    if (holds(self, index, prefill)) {
        *remark = prefill == KB_POISON ? " (the element was never written)"
                                       : " (the element was never written, or only added to)";
        return "unwritten";
    }
    if (((f32_bits | quiet_bit) & ~sign_bit) == (KB_POISON | quiet_bit)) {
        *remark = " (poison got in: the kernel used an old output value that it must not read, or memory "
                  "outside its tensors)";
        return "poison";
    }
    if ((f32_bits & ~sign_bit) == KB_JUNK) {
        *remark = " (junk got in: the kernel used a register that it didn't clear, or memory outside its "
                  "tensors)";
    }
    return isfinite(got_at(self, index)) && isfinite(expected_at(self, index)) ? "value" : "non-finite";
}

/* With enough digits to tell any two values of the type apart. The sign of a NaN means nothing here. */
static char *number_text(kb_dtype type, double value) {
    return kb_format("%.*g", type == KB_F64 || kb_dtype_is_integer(type) ? 17 : 9,
                     isnan(value) ? NAN : value);
}

static char *element_text(kb_dtype type, const void *array, int64_t index) {
    return type == KB_S64 ? kb_format("%" PRId64, ((const int64_t *)array)[index])
                          : number_text(type, kb_element_get(type, array, index));
}

static char *describe_values(const subject *self, int64_t index) {
    const double value = expected_at(self, index), bound = bound_at(self, index);
    const char *manner = !isfinite(value) ? "" : is_rounded(self) ? ", rounded" : " exactly";
    char *got = element_text(self->type, self->got, index);
    char *expected = self->exact ? element_text(self->type, self->standard.expected->exact, index)
                                 : number_text(self->type, value);
    char *text = bound > 0 ? kb_format("got %s, expected %s within %.2g%s", got, expected, bound,
                                       is_rounded(self) ? manner : "")
                           : kb_format("got %s, expected %s%s", got, expected, manner);
    free(expected);
    free(got);
    return text;
}

kb_judgement kb_judge(const kb_tensor *tensor, const void *dense, kb_standard standard) {
    const subject self = {tensor->type, tensor->exact, dense, standard};
    const int64_t count = kb_tensor_elements(tensor);
    kb_judgement judgement = {.accuracy = measure(&self, count)};
    if (judgement.accuracy.mismatches == 0) {
        return judgement;
    }
    const kb_tensor result = kb_tensor_as_result(tensor);
    kb_footprint footprint = kb_footprint_of(&result);
    int64_t first = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        if (!is_right(&self, i)) {
            kb_footprint_mark(&footprint, i);
            first = i;
        }
    }
    const char *remark = NULL;
    char *element = kb_element_name(&result, first), *values = describe_values(&self, first);
    judgement.symptom = symptom_of(&self, first, &remark);
    judgement.where = kb_footprint_describe(&footprint);
    judgement.message = kb_format("%s: %s%s; wrong: %s", element, values, remark, judgement.where);
    free(values);
    free(element);
    kb_footprint_free(&footprint);
    return judgement;
}

void kb_judgement_free(kb_judgement *judgement) {
    free(judgement->message);
    free(judgement->where);
    *judgement = (kb_judgement){0};
}
