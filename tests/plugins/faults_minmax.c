/* Deliberately broken max and min. tests/test_faults_binary.py says how each must fail. */
#define FAMILY "minmax"
#include "faults_binary.h"

CASES(some_f32, is_short(p, KB_F32) && is_plain(p) && count_of(p) <= 24)
CASES(some_bf16, is_short(p, KB_BF16) && count_of(p) <= 128)

static bool is_in_tail(pair at) {
    return at.index >= count_of(at.p) / 8 * 8;
}

/* As fmax and fmin do. */
static bool prefers_numbers(pair at) {
    return isnan(at.y) || (!isnan(at.x) && by_definition(at));
}

/* No fault: either zero and either NaN is right. */
RULE(takes_the_other, at.x == at.y || (by_definition(at) && !isnan(at.y)))
RULE(loses_nan_of_a, !isnan(at.x) && by_definition(at))
RULE(loses_nan_of_b, isnan(at.y) || by_definition(at))
RULE(loses_nan_in_body, is_in_tail(at) ? by_definition(at) : prefers_numbers(at))
RULE(loses_nan_in_tail, is_in_tail(at) ? prefers_numbers(at) : by_definition(at))
RULE(loses_negative_nan, isnan(at.x) && at.a[1] & 0x80 ? false : by_definition(at))
RULE(infinity_as_nan, on_values(at, isinf(at.x) ? NAN : at.x, at.y))

static const kb_variant variants[] = {
    SHARED_FAULTS,
    FAULT(takes_the_other, some_f32),
    FAULT(loses_nan_of_a, few_f32),
    FAULT(loses_nan_of_b, few_f32),
    FAULT(loses_nan_in_body, some_f32),
    FAULT(loses_nan_in_tail, some_f32),
    FAULT(loses_negative_nan, some_bf16),
    FAULT(infinity_as_nan, some_bf16),
};

KB_PLUGIN(variants)
