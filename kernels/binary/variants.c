/* The functions that all variants of compare and minmax share. */
#include <stdlib.h>

#include "plan.h"

bool kb_binary_is_f32(const void *problem) {
    return ((const kb_binary *)problem)->dtype == KB_F32;
}

int kb_binary_prepare(const void *problem, void **state) {
    kb_binary_plan *plan = malloc(sizeof *plan);
    if (!plan) {
        return KB_NO_MEMORY;
    }
    kb_binary_make_plan(*state, problem, plan);
    *state = plan;
    return KB_OK;
}

int kb_binary_run(const void *problem, void *state) {
    kb_binary_run_plan(state, problem);
    return KB_OK;
}
