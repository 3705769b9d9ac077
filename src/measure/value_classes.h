/* Finds the values, among those that a family names, on which a variant is slow. */
#ifndef KB_MEASURE_VALUE_CLASSES_H
#define KB_MEASURE_VALUE_CLASSES_H

#include "measure/contender.h"

/* Sets the `slow_values` of a started contender's result, and may leave it released. False as kb_take_turn
 * is.
 */
bool kb_time_value_classes(kb_contender *self, kb_bench *bench);

#endif
