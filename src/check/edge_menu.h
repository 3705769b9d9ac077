/* What the edge sweep may give a family's settings and strides, and the thread count. */
#ifndef KB_CHECK_EDGE_MENU_H
#define KB_CHECK_EDGE_MENU_H

#include "check/case_builder.h"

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
void kb_pick_apply(kb_case_builder *case_builder, const kb_pick *chosen);
/* A random pick for each field. The first is its plainest, and gets extra weight: kernels keep fast paths for
 * it. */
kb_case_builder kb_menu_draw(const kb_menu *menu, kb_random *random, kb_case_builder case_builder);

#endif
