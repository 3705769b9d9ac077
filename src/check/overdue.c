#include "check/overdue.h"

#include <math.h>

#include "base/signals.h"
#include "check/checks.h"
#include "check/sketch.h"
#include "spec/shape.h"

enum {
    SHORTER_BY = 16,
    /* The shorter case may fit a cache that the whole one doesn't, and the machine may be busy. */
    MARGIN = 10,
    /* A second try is affordable up to twice the timeout, and this. */
    SPARE_SECONDS = 10,
    /* Longer than a stall of the machine, however small the timeout. */
    LEAST_SECONDS = 2,
};

static bool shorten(const kb_case *problem, kb_case *shorter) {
    const kb_sketch sketch = kb_sketch_of(problem);
    kb_knob longest = {0};
    int64_t length = 0;
    for (int i = 0; i < problem->family->field_count; i++) {
        const kb_field *field = &problem->family->fields[i];
        const bool set = sketch.rules[i] == KB_AT_VALUE && field->role != KB_STRIDE;
        const int64_t axes = set && field->type == KB_FIELD_SHAPE ? sketch.values[i].shape->rank
                                                                  : set && field->type == KB_FIELD_INT;
        for (kb_knob knob = {.field = i, .coupled = true}; knob.axis < axes; knob.axis++) {
            if (kb_sketch_read(&sketch, knob) > length) {
                length = kb_sketch_read(&sketch, knob);
                longest = knob;
            }
        }
    }
    if (length <= SHORTER_BY) {
        return false;
    }
    const kb_sketch cut = kb_sketch_turned(sketch, longest, length / SHORTER_BY + 1);
    const bool valid = kb_sketch_finish(&cut, shorter);
    shorter->once = true;
    return valid;
}

static kb_entry *try_case(kb_trial *again, const kb_trial *first, const kb_offer *offer,
                          const kb_case *problem, double timeout) {
    kb_error unused;
    kb_trial_open(again, first->pool, first->settings, problem, first->index);
    again->timeout = timeout;
    again->retrying = true;
    kb_entry *entry = kb_trial_enter(again, offer);
    kb_check_trial(again, &unused);
    return entry;
}

void kb_retry_overdue(const kb_trial *trial, kb_entry *entry) {
    kb_case shorter;
    kb_trial again;
    if (kb_interrupted() || !shorten(trial->problem, &shorter)) {
        return;
    }
    const kb_entry *timed = try_case(&again, trial, entry->offer, &shorter, trial->timeout);
    const double patience = kb_entry_stands(timed)
                                ? MARGIN * SHORTER_BY * (timed->prepare_seconds + timed->call_seconds)
                                : INFINITY;
    kb_trial_close(&again);
    if (patience > 2 * trial->timeout + SPARE_SECONDS || kb_interrupted()) {
        return;
    }
    kb_entry *retried = try_case(&again, trial, entry->offer, trial->problem,
                                 fmax(fmax(patience, LEAST_SECONDS), trial->timeout));
    const kb_entry skipped = *entry;
    *entry = *retried;
    *retried = skipped;
    kb_trial_close(&again);
}
