/* Finds the values, among those that a family names, on which a variant is slow. */
#ifndef KB_MEASURE_VALUE_CLASSES_H
#define KB_MEASURE_VALUE_CLASSES_H

#include "measure/timed_variant.h"

/* Sets the `slow_values` of a started timed variant's result, and may leave it released. False as
 * kb_time_slice is.
 */
bool kb_time_value_classes(kb_timed_variant *self, kb_fixture *fixture);

#endif
