/* Holds a plugin's fill and reference to their rules, since a mistake there would be blamed on a kernel, or
 * would let any kernel pass. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system.h"
#include "check/dataset.h"
#include "check/wrong_elements.h"
#include "family/calls.h"

enum {
    MOST_ROUNDS = 64,
    /* Eight of these make a NaN that no arithmetic gives. */
    UNSET = 0xff,
    UNSET_EXACT = 0xa5,
};

/* What a flushed denormal costs, even after a few products with the standard special values. */
static const double FLUSHED = 0x1p-100;

bool kb_audit_fill(const kb_dataset *data, int round, bool filled) {
    const kb_site site = kb_dataset_site(data, "fill function");
    char *objection = filled ? kb_dataset_objection(data) : NULL;
    if (!filled && data->kind == KB_FILL_RANDOM && round == 0) {
        kb_blame_family(&site, "returns false for round 0 of KB_FILL_RANDOM, which must exist");
    } else if (filled && round == MOST_ROUNDS) {
        kb_blame_family(&site, "has over %d rounds; it must return false after its last", MOST_ROUNDS);
    } else if (filled && data->kind == KB_FILL_INVALID && !objection) {
        kb_blame_family(&site, "returns true for KB_FILL_INVALID, but `accepts` finds nothing wrong");
    } else if (objection && data->kind != KB_FILL_INVALID) {
        const kb_site judge = kb_dataset_site(data, "accepts function");
        kb_blame_family(&judge,
                        "refuses generated inputs, so they need a range or a `fill` that suits it: %s",
                        objection);
    }
    free(objection);
    return filled && !kb_family_fault();
}

static void blame_element(const kb_dataset *data, const kb_tensor *tensor, int64_t index, const char *deed) {
    const kb_site site = kb_dataset_site(data, "reference");
    const kb_tensor result = kb_tensor_as_result(tensor);
    char *element = kb_element_name(&result, index);
    kb_blame_family(&site, "%s %s", deed, element);
    free(element);
}

static bool is_all(const void *bytes, size_t size, int mark) {
    for (size_t i = 0; i < size; i++) {
        if (((const unsigned char *)bytes)[i] != mark) {
            return false;
        }
    }
    return true;
}

static bool is_unset(const double *number) {
    return isnan(*number) && is_all(number, sizeof *number, UNSET);
}

static bool inputs_are_finite(const kb_dataset *data) {
    for (int i = 0; i < data->placement->count; i++) {
        const kb_tensor *tensor = &data->placement->tensors[i];
        const kb_dtype type = kb_dtype_part(tensor->type);
        const int64_t count = data->inputs[i] ? kb_tensor_bytes(tensor) / (int64_t)kb_dtype_size(type) : 0;
        for (int64_t at = 0; at < count; at++) {
            if (!isfinite(kb_element_get(type, data->inputs[i], at))) {
                return false;
            }
        }
    }
    return true;
}

/* The family didn't choose the standard inputs, so it is not held to what they take out of range. */
static double widened(const kb_dataset *data, kb_dtype type, double value, double bound) {
    const kb_dtype_traits *traits = kb_dtype_traits_of(type);
    if (kb_dtype_is_integer(type)) {
        const bool wraps = traits->size >= sizeof(int32_t) && (value < traits->least || value > traits->most);
        return wraps || !isfinite(value) ? INFINITY : bound;
    }
    if (type == KB_F32 && isfinite(value) && fabs(value) + bound > traits->most) {
        return INFINITY;
    }
    return data->kind == KB_FILL_SPECIAL && bound > 0 && type != KB_F64 ? bound + FLUSHED : bound;
}

static void audit_bounded(const kb_dataset *data, const kb_tensor *tensor, const kb_expected *expected) {
    const int64_t count = kb_tensor_elements(tensor);
    bool has_nan_excuse = false;
    for (int64_t i = 0; i < count; i++) {
        const double value = expected->value[i];
        double *bound = &expected->bound[i];
        const char *deed = NULL;
        if (is_unset(&expected->value[i])) {
            deed = "leaves a value unset: that of";
        } else if (is_unset(bound)) {
            deed = kb_dtype_is_integer(tensor->type) ? NULL : "leaves a bound unset: that of";
            *bound = 0;
        } else if (isnan(*bound)) {
            /* A formula for a bound comes to this by itself where NaN or an infinity goes in. */
            has_nan_excuse = has_nan_excuse || (isfinite(value) && !inputs_are_finite(data));
            deed = has_nan_excuse || !isfinite(value) ? NULL : "gives a bound of NaN for";
            *bound = isfinite(value) ? INFINITY : 0;
        } else if (*bound < 0) {
            deed = "gives a negative bound for";
        }
        if (deed) {
            blame_element(data, tensor, i, deed);
            return;
        }
        *bound = data->is_standard ? widened(data, tensor->type, value, *bound) : *bound;
    }
}

static void solve_marked(const kb_dataset *data, const kb_reference_job *job, int exact_mark) {
    for (int i = 0; i < data->placement->count; i++) {
        const kb_tensor *tensor = &data->placement->tensors[i];
        const kb_expected *expected = &data->expected[i];
        if (expected->exact) {
            memset(expected->exact, exact_mark, (size_t)kb_tensor_bytes(tensor));
        } else if (expected->value) {
            memset(expected->value, UNSET, (size_t)kb_tensor_elements(tensor) * sizeof(double));
            memset(expected->bound, UNSET, (size_t)kb_tensor_elements(tensor) * sizeof(double));
        }
    }
    const kb_site site = kb_dataset_site(data, "reference");
    kb_family_solve(&site, job);
}

/* Any bytes may be an exact output's right value, so an element is unset only if it keeps two marks. */
static void audit_exact(const kb_dataset *data, const kb_reference_job *job, int index) {
    const kb_tensor *tensor = &data->placement->tensors[index];
    const size_t size = kb_dtype_size(tensor->type), count = (size_t)kb_tensor_elements(tensor);
    const char *values = data->expected[index].exact;
    bool *suspect = kb_alloc(count + 1, sizeof *suspect), any = false;
    for (size_t i = 0; i < count; i++) {
        suspect[i] = is_all(values + i * size, size, UNSET_EXACT);
        any = any || suspect[i];
    }
    if (any) {
        solve_marked(data, job, UNSET);
    }
    for (size_t i = 0; i < count && any && !kb_interrupted(); i++) {
        if (suspect[i] && is_all(values + i * size, size, UNSET)) {
            blame_element(data, tensor, (int64_t)i, "leaves a value unset: that of");
        }
    }
    free(suspect);
}

void kb_audit_reference(const kb_dataset *data, const kb_reference_job *job) {
    solve_marked(data, job, UNSET_EXACT);
    for (int i = 0, solved = 0; i < data->placement->count && !kb_interrupted(); i++) {
        if (data->expected[i].exact && kb_dataset_is_ordinary(data)) {
            if (solved++) {
                solve_marked(data, job, UNSET_EXACT);
            }
            audit_exact(data, job, i);
        }
    }
    for (int i = 0; i < data->placement->count && !kb_interrupted(); i++) {
        if (data->expected[i].value) {
            audit_bounded(data, &data->placement->tensors[i], &data->expected[i]);
        }
    }
}
