/* Fits the edge sweep to a family's table of fields. */
#ifndef KB_CHECK_EDGE_FIT_H
#define KB_CHECK_EDGE_FIT_H

#include "check/case_builder.h"
#include "spec/case.h"

/* One thing that a setting can be. Field -1 is the thread count. */
typedef struct kb_pick {
    int field;
    kb_case_builder_rule rule;
    kb_value value;
} kb_pick;

typedef struct kb_menu {
    kb_pick *items; /* those of one field are adjacent */
    size_t count;
} kb_menu;

/* The caller frees `menu->items`, also after an error. */
bool kb_menu_read(const kb_family *family, kb_menu *menu, kb_error *error);
void kb_pick_apply(kb_case_builder *builder, const kb_pick *chosen);
/* A random pick for each field. The first is its plainest, and gets extra weight: kernels keep fast paths for
 * it. */
kb_case_builder kb_menu_draw(const kb_menu *menu, kb_random *random, kb_case_builder builder);

/* What to multiply products of the axes by, so that tensors stay about as large as with such axes. `plain`
 * has every axis at KB_PROBED_LENGTH. */
double kb_sweep_scale(const kb_case_builder *plain);

enum {
    KB_PROBED_LENGTH = 32
};

/* As kb_case_builder_finish, but first brings axes into their ranges, and cuts them down while the case is
 * far more work than `volume` multiply-adds. */
bool kb_sweep_finish(kb_case_builder builder, double volume, kb_case *problem);

/* Gives one axis `length`, which is 2^n + 1, and the others the least that is valid. Where its range or the
 * work doesn't allow that, n falls, but only while the axis stays longer than `least`. */
bool kb_sweep_stretch(kb_case_builder builder, int axis, int64_t length, int64_t least, kb_case *problem);

/* Whether one of the cases from `first` on has the same fields and threads. */
bool kb_sweep_has(const kb_cases *cases, size_t first, const kb_case *problem);

/* Finds the slips in a plugin's field table that would leave a sweep blind. */

/* `cases` are one family's whole sweep. Notes each field that it never varies, and fails if the family's
 * tensors depend on a field beyond its field_count. */
bool kb_sweep_review(const kb_case *cases, size_t count, kb_error *error);

#endif
