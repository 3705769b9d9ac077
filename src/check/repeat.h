/* The `repeat` check: that a call doesn't depend on other calls, whether they came before it or run beside
 * it. */
#ifndef KB_CHECK_REPEAT_H
#define KB_CHECK_REPEAT_H

#include "check/pass.h"

/* In the signature of a failure that took two callers. */
#define KB_OVERLAPPED "with two callers"

/* Dense values for the inputs that may change between calls. The rest are NULL. */
typedef struct kb_variables {
    void *dense[KB_MAX_TENSORS];
} kb_variables;

/* The values of those other calls. It starts zeroed. */
typedef struct kb_repeater {
    kb_variables *sets;
    size_t count;
    kb_placement second; /* the second caller's tensors, if it has an arena */
} kb_repeater;

/* Both take the dataset's present inputs, unless the case is too large for that. */
void kb_repeater_keep(kb_repeater *repeater, const kb_case_run *case_run);
void kb_repeater_place_second_caller(kb_repeater *repeater, const kb_case_run *case_run);
void kb_repeater_free(kb_repeater *repeater);

/* For both, the dataset holds the ordinary inputs. The first has one set of other ordinary values or none,
 * and the second the special ones. */
void kb_check_repeat(kb_checker *self, kb_repeater *repeater);
void kb_check_recovery(kb_checker *self, kb_repeater *repeater);

#endif
