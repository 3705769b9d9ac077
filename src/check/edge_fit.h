/* Fits the edge sweep to a family. Its sizes were chosen for three axes whose tensors have two each. */
#ifndef KB_CHECK_EDGE_FIT_H
#define KB_CHECK_EDGE_FIT_H

#include "check/case_builder.h"

/* What to multiply products of the axes by, so that tensors stay about as large as with such axes. `plain`
 * has every axis at KB_PROBED_LENGTH. */
double kb_sweep_scale(const kb_case_builder *plain);

enum {
    KB_PROBED_LENGTH = 32
};

/* As kb_case_builder_finish, but first brings axes into their ranges, and cuts them down while the case is
 * far more work than `volume` multiply-adds. */
bool kb_sweep_finish(kb_case_builder case_builder, double volume, kb_case *problem);

/* Gives one axis `length`, which is 2^n + 1, and the others the least that is valid. Where its range or the
 * work doesn't allow that, n falls, but only while the axis stays longer than `least`. */
bool kb_sweep_stretch(kb_case_builder case_builder, int axis, int64_t length, int64_t least,
                      kb_case *problem);

/* Whether one of the cases from `first` on has the same fields and threads. */
bool kb_sweep_has(const kb_cases *cases, size_t first, const kb_case *problem);

#endif
