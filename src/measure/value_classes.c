/* Finds the values, among those that a family names, on which a variant is slow. */
#include "measure/timed_variant.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const double SLOW_RATIO = 2;
/* Subnormal numbers can cost a hundredfold, so a call longer than this gets few of them first. */
static const double LONG_CALL_NS = 5e6;

enum {
    PART_OF_LONG_CALL = 32,
    TRIES = 3, /* the least counts */
    PATTERN_LENGTH = 4093,
};

static int tensor_of(const kb_placement *placement, const kb_value_class *range) {
    for (int i = 0; i < placement->count; i++) {
        const kb_tensor *tensor = &placement->tensors[i];
        if (strcmp(tensor->name, range->tensor) == 0 && tensor->access & KB_READ &&
            tensor->timing_sets <= 1 && kb_dtype_is_float(tensor->type) && kb_tensor_elements(tensor) > 0) {
            return i;
        }
    }
    return -1;
}

static bool is_subnormal(const kb_value_class *range) {
    return range->least == 0 && range->most == 0;
}

static char *describe(const kb_value_class *range, int part) {
    char *where = part > 1 ? kb_format("1/%d of %s", part, range->tensor) : kb_copy(range->tensor);
    char *text = is_subnormal(range) ? kb_format("%s subnormal", where)
                                     : kb_format("%s in [%g, %g]", where, range->least, range->most);
    free(where);
    return text;
}

/* A pattern, over and over: a model's weights would take too long to draw. */
static void fill(const kb_tensor *tensor, const kb_value_class *range, int64_t count, char *values) {
    const double edge = kb_dtype_traits_of(tensor->type)->least_normal * 0.99;
    const double least = is_subnormal(range) ? -edge : range->least,
                 most = is_subnormal(range) ? edge : range->most;
    const size_t size = kb_dtype_size(tensor->type);
    for (int64_t i = 0; i < kb_min(count, PATTERN_LENGTH); i++) {
        const double share = (double)(kb_random_at(0, (uint64_t)i) >> 11) * 0x1p-53;
        kb_element_set(tensor->type, values, i, least * (1 - share) + most * share);
    }
    for (int64_t done = PATTERN_LENGTH; done < count; done += PATTERN_LENGTH) {
        memcpy(values + (size_t)done * size, values, (size_t)kb_min(PATTERN_LENGTH, count - done) * size);
    }
}

static void place(kb_fixture *fixture, int index, const void *values) {
    kb_placement *placement = &fixture->case_run->placement;
    fixture->placements++;
    kb_placement_write(placement, index, values);
    if (placement->windows[index].refresh_sets) {
        kb_placement_keep_set(placement, index, 0);
    }
}

/* Puts the class into one part in `part` of the tensor, unless the family refuses that. */
static bool place_class(kb_fixture *fixture, int index, const kb_value_class *range, int part) {
    kb_case_run *case_run = fixture->case_run;
    const kb_tensor *tensor = &case_run->placement.tensors[index];
    kb_dataset data = case_run->data;
    fixture->draw = KB_NO_VALUES;
    data.inputs[index] = memcpy(fixture->drawn[index], data.inputs[index], (size_t)kb_tensor_bytes(tensor));
    fill(tensor, range, (kb_tensor_elements(tensor) + part - 1) / part, data.inputs[index]);
    char *objection = data.is_plugin_family ? kb_dataset_objection(&data) : NULL;
    const bool accepted = objection == NULL;
    if (accepted) {
        place(fixture, index, data.inputs[index]);
    }
    free(objection);
    return accepted;
}

/* On the values that are there: the least of a few short slices, or the first that is under `enough_ns`. */
static bool time_least(kb_timed_variant *self, kb_fixture *fixture, double enough_ns, double *least_ns) {
    if (self->run->slot < 0 && !kb_case_run_prepare(fixture->case_run, self->run)) {
        self->run->timeable = false;
        return false;
    }
    *least_ns = INFINITY;
    for (int i = 0; i<TRIES && * least_ns> enough_ns; i++) {
        kb_slice_plan plan =
            kb_plan_slice(fixture, self->run, &self->pace, fixture->case_run->settings->slice / 16);
        plan.untimed_calls = 0;
        plan.laps = self->pace.call_ns > LONG_CALL_NS ? 1 : plan.laps;
        kb_slice_result result;
        if (!kb_time_slice(fixture, self->run, plan, NULL, &result)) {
            return false;
        }
        *least_ns = fmin(*least_ns, result.least_call_ns);
    }
    return true;
}

/* Leaves the ordinary values in the tensor. A constant's values last from `prepare` to `release`. */
static bool try_part(kb_timed_variant *self, kb_fixture *fixture, int index, const kb_value_class *range,
                     int part, double *ratio) {
    kb_case_run *case_run = fixture->case_run;
    const bool constant = case_run->placement.tensors[index].constant;
    const double usual_ns = kb_timed_variant_mean(self);
    double ns = 0, ordinary_ns = usual_ns;
    if (constant) {
        kb_case_run_release(case_run, self->run);
    }
    if (place_class(fixture, index, range, part) && !time_least(self, fixture, SLOW_RATIO * usual_ns, &ns)) {
        return false;
    }
    if (constant) {
        kb_case_run_release(case_run, self->run);
    }
    place(fixture, index, case_run->data.inputs[index]);
    /* The machine may be slow just now. */
    if (ns > SLOW_RATIO * usual_ns && !time_least(self, fixture, 1.1 * usual_ns, &ordinary_ns)) {
        return false;
    }
    *ratio = ns / fmax(usual_ns, ordinary_ns);
    return self->run->timeable;
}

static bool try_class(kb_timed_variant *self, kb_fixture *fixture, int index, const kb_value_class *range) {
    kb_result *result = &self->run->result;
    double ratio = 0;
    for (int part = self->pace.call_ns > LONG_CALL_NS ? PART_OF_LONG_CALL : 1; part > 0;
         part /= PART_OF_LONG_CALL) {
        if (!try_part(self, fixture, index, range, part, &ratio)) {
            return false;
        }
        if (ratio > SLOW_RATIO) {
            KB_APPEND(result->slow_values, result->slow_value_count,
                      (kb_slow_values){describe(range, part), ratio});
            break;
        }
    }
    return true;
}

bool kb_time_value_classes(kb_timed_variant *self, kb_fixture *fixture) {
    kb_case_run *case_run = fixture->case_run;
    kb_result *result = &self->run->result;
    while (result->slow_value_count) {
        free(result->slow_values[--result->slow_value_count].values);
    }
    bool going = true;
    for (const kb_value_class *range = case_run->problem->family->value_classes;
         going && range && range->tensor; range++) {
        const int index = tensor_of(&case_run->placement, range);
        going = index < 0 || try_class(self, fixture, index, range);
    }
    return going;
}
