/* Deliberately broken comparisons. tests/test_faults_binary.py says how each must fail. */
#define FAMILY "compare"
#include "faults_binary.h"

CASES(f32_ge, is_short(p, KB_F32) && p->op == KB_OP_GE)
CASES(f32_ne, is_short(p, KB_F32) && p->op == KB_OP_NE)
CASES(bf16_eq, is_short(p, KB_BF16) && p->op == KB_OP_EQ)
CASES(s32_le, is_short(p, KB_S32) && p->op == KB_OP_LE)
CASES(s32_lt, is_short(p, KB_S32) && p->op == KB_OP_LT)
CASES(short_c64, is_short(p, KB_C64))

RULE(ge_as_not_lt, !(at.x < at.y))
RULE(ordered_ne, islessgreater(at.x, at.y))
RULE(zeros_differ, at.x == at.y && memcmp(at.a, at.b, 2) == 0)
RULE(nan_equals_itself, at.x == at.y || memcmp(at.a, at.b, 2) == 0)
RULE(le_as_lt, at.x < at.y)
RULE(subtracts, (int32_t)(uint32_t)(int64_t)(at.x - at.y) < 0)
RULE(ignores_imaginary, (at.x == at.y) == (at.p->op == KB_OP_EQ))
/* The broadcast operand is moved to the right, but the operator is not mirrored. */
RULE(swaps_scalar, on_values(at, at.y, at.x))

KERNEL(stores_masks) {
    const kb_binary *p = problem;
    apply(p);
    for (int64_t i = 0; i < count_of(p); i++) {
        ((uint8_t *)p->out)[i] *= UINT8_MAX;
    }
    return KB_OK;
}

static const kb_variant variants[] = {
    SHARED_FAULTS,
    FAULT(ge_as_not_lt, f32_ge),
    FAULT(ordered_ne, f32_ne),
    FAULT(zeros_differ, bf16_eq),
    FAULT(nan_equals_itself, bf16_eq),
    FAULT(le_as_lt, s32_le),
    FAULT(subtracts, s32_lt),
    FAULT(ignores_imaginary, short_c64),
    FAULT(swaps_scalar, scalar_a),
    FAULT(stores_masks, few_f32),
};

KB_PLUGIN(variants)
