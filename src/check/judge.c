#include "check/judge.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check/footprint.h"
#include "tensor/stage.h"

/* Every output is f32, as no family has another type. */
static uint32_t bits_of(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool is_right(const float *got, int64_t index, const kb_standard *standard) {
    const double value = standard->expected->value[index], bound = standard->expected->bound[index];
    if (fabs(got[index] - value) <= bound) {
        return true;
    }
    if (standard->prefill && bits_of(got[index]) == standard->prefill) {
        return false;
    }
    if (isinf(bound) || got[index] == value || (isnan(value) && isnan(got[index]))) {
        return true;
    }
    return standard->finite_is_enough && isfinite(got[index]);
}

/* The distance between f32 values near `value`: its exponent alone, times epsilon. */
static double ulp_at(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits &= 0x7ff0000000000000U;
    memcpy(&value, &bits, sizeof value);
    return (value > FLT_MIN ? value : FLT_MIN) * FLT_EPSILON;
}

static void raise_to(double *most, double value) {
    *most = value > *most ? value : *most;
}

static kb_accuracy measure(const float *got, int64_t count, const kb_standard *standard) {
    kb_accuracy accuracy = {.measured = true};
    for (int64_t i = 0; i < count; i++) {
        const bool right = is_right(got, i, standard);
        double error = fabs(got[i] - standard->expected->value[i]);
        if (!isfinite(error)) {
            error = right ? 0 : INFINITY;
        }
        accuracy.mismatches += !right;
        if (error > 0) {
            raise_to(&accuracy.max_abs, error);
            raise_to(&accuracy.max_ulp, isinf(error) ? error : error / ulp_at(standard->expected->value[i]));
            raise_to(&accuracy.bound_used, error / standard->expected->bound[i]);
        }
    }
    return accuracy;
}

/* What one wrong element suggests: a word for grouping, and a remark for the message. */
static const char *symptom_of(float got, double value, const kb_standard *standard, const char **remark) {
    const uint32_t quiet_bit = 0x00400000, sign_bit = 0x80000000;
    *remark = "";
    if (standard->prefill && bits_of(got) == standard->prefill) {
        *remark = standard->prefill == KB_POISON ? " (the element was never written)"
                                                 : " (the element was never written, or only added to)";
        return "unwritten";
    }
    if (((bits_of(got) | quiet_bit) & ~sign_bit) == (KB_POISON | quiet_bit)) {
        *remark = " (poison got in: the kernel used an old output value that it must not read, or memory "
                  "outside its tensors)";
        return "poison";
    }
    if ((bits_of(got) & ~sign_bit) == KB_JUNK) {
        *remark = " (junk got in: the kernel used a register that it didn't clear, or memory outside its "
                  "tensors)";
    }
    return isfinite(got) && isfinite(value) ? "value" : "non-finite";
}

kb_judgement kb_judge(const kb_tensor *tensor, const void *dense, kb_standard standard) {
    const float *got = dense;
    const int64_t count = kb_tensor_elements(tensor);
    kb_judgement judgement = {.accuracy = measure(got, count, &standard)};
    if (judgement.accuracy.mismatches == 0) {
        return judgement;
    }
    kb_footprint footprint = kb_footprint_of(tensor);
    int64_t first = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        if (!is_right(got, i, &standard)) {
            kb_footprint_mark(&footprint, i);
            first = i;
        }
    }
    const double value = standard.expected->value[first], bound = standard.expected->bound[first];
    const char *remark = NULL;
    char *element = kb_element_name(tensor, first);
    char *tolerance =
        bound > 0 ? kb_format(" within %.2g", bound) : kb_copy(isfinite(value) ? " exactly" : "");
    judgement.symptom = symptom_of(got[first], value, &standard, &remark);
    judgement.where = kb_footprint_describe(&footprint);
    /* The sign of a NaN means nothing here. */
    judgement.message =
        kb_format("%s: got %.9g, expected %.9g%s%s; wrong: %s", element, isnan(got[first]) ? NAN : got[first],
                  isnan(value) ? NAN : value, tolerance, remark, judgement.where);
    free(tolerance);
    free(element);
    kb_footprint_free(&footprint);
    return judgement;
}

void kb_judgement_free(kb_judgement *judgement) {
    free(judgement->message);
    free(judgement->where);
    *judgement = (kb_judgement){0};
}
