/* Whether a change in time is real and large enough to matter. Everything here is a pure function.
 *
 * A live comparison adds one log(new time / old time) per fresh pair of workers, and asks for a decision
 * after each. With 95% confidence, no comparison at any look is wrongly `slower` or `faster`; and one whose
 * true ratio is beyond the threshold is called `same` at most once in 20.
 */
#ifndef KB_MEASURE_VERDICT_H
#define KB_MEASURE_VERDICT_H

#include <stdbool.h>

#include "model/comparison.h"

typedef struct kb_rule {
    double threshold;   /* 0.02: ratios from 1 / 1.02 to 1.02 are the same */
    size_t comparisons; /* how many share the 5% error rate */
} kb_rule;

/* Only scheduled looks can settle a comparison early: 6, 8, 11, 15, 21, 29, 40, ... pairs, without end.
 * This is the first of them after `pairs`. */
size_t kb_next_look(size_t pairs);

/* The mean that a decision's ratio rests on. The sides lead in alternate pairs. */
double kb_mean_of_pairs(const double *values, size_t pairs);

/* Call it as often as is handy; between looks it says `unsure`. `last` says that the budget has run out.
 * That is a look too, at any count, and must be taken only once for a comparison.
 *
 * `typical` is NULL, or each pair's log ratio of typical calls. Interrupts blur the means but not those, so
 * where the means agree with them, they can prove a small change sooner. They never prove `same`. */
kb_decision kb_decide(const double *log_ratios, const double *typical, size_t pairs, kb_rule rule, bool last);

/* For two separate runs, given each one's median and 95% interval, all positive. `drift` is the allowance
 * for what changed between the runs and shows in neither: 0.05 is 5%. */
kb_decision kb_decide_stored(kb_interval old_time, kb_interval new_time, double drift, kb_rule rule);

/* The rule for `prepare`, given the old side's times. It runs once, and its page faults vary, so a change
 * matters only beyond a quarter of it, plus one call and a fifth of a millisecond. */
kb_rule kb_prepare_rule(kb_rule rule, double prepare_ns, double call_ns);

#endif
