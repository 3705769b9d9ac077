/* From measured differences between pairs of points to a level for each, by weighted least squares, as a
 * surveyor adjusts a levelling network. Where several routes join two points, their errors partly cancel. */
#ifndef KB_ANALYSIS_LEVELS_H
#define KB_ANALYSIS_LEVELS_H

#include <stddef.h>

typedef struct kb_link {
    size_t from, to;
    double rise, variance;
} kb_link;

typedef struct kb_level_of {
    double level, variance; /* over the origin, for the points from there on */
    double step_variance;   /* of its difference from the point before it */
} kb_level_of;

/* Allocated, for `count` points, all of which the links join. Variances grow if the links disagree by more
 * than their own explain. It is fast where few links span any one point, or those that do start at few
 * points. */
kb_level_of *kb_levels_fit(const kb_link *links, size_t link_count, size_t count, size_t origin);

#endif
