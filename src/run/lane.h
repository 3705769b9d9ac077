/* The workers and variants that take cases one after another. Sweeps of several families use several lanes.
 */
#ifndef KB_RUN_LANE_H
#define KB_RUN_LANE_H

#include "run/lineup.h"
#include "run/plan.h"

typedef struct kb_lane {
    kb_pool pool;
    kb_lineup lineup;
} kb_lane;

/* Loads the built-in kernels and the plan's libraries. Close it in any case, on the same thread. */
bool kb_lane_open(kb_lane *lane, const kb_plan *plan, kb_error *error);
void kb_lane_close(kb_lane *lane);

/* Appends the files that its workers have loaded to a JSON array, unless they are there. */
void kb_lane_add_libraries(kb_lane *lane, cJSON *all);

#endif
