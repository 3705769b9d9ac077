/* Times an old variant against a new one, in as many rounds as it takes to settle the verdict. */
#ifndef KB_MEASURE_AB_TEST_H
#define KB_MEASURE_AB_TEST_H

#include "measure/case_limits.h"
#include "measure/verdict.h"

enum {
    KB_OLD,
    KB_NEW,
    KB_SIDES,
};

/* What one side's process took. */
typedef struct kb_side_time {
    double call_ns;
    double unseen_ns;  /* what new values added to a call */
    double prepare_ns; /* with whatever it put off until the first call */
} kb_side_time;

typedef struct kb_pair {
    kb_side_time times[KB_SIDES];
    double typical_log_ratio; /* as in kb_paired */
} kb_pair;

/* A comparison of the calls, or of `prepare`. */
typedef struct kb_ab_outcome {
    kb_decision decision;
    double ns[KB_SIDES];
    bool open; /* more pairs may change it */
} kb_ab_outcome;

/* Starts as zeros, but for the variant runs. Those are of different providers, and one may be NULL. */
typedef struct kb_ab_test {
    kb_timed_variant sides[KB_SIDES];
    kb_pair *pairs;
    size_t pair_count;
    double seconds, last_pair_seconds;
    double typical_log_ratio; /* the pairs' median */
    kb_ab_outcome call, prepare;
} kb_ab_test;

void kb_ab_test_free(kb_ab_test *self);

bool kb_ab_test_both_pass(const kb_ab_test *self);
/* Whether a verdict is still wanted, and another pair would end within `seconds` of timing in all. The pairs
 * of the first look always may run. */
bool kb_ab_test_can_use(const kb_ab_test *self, double seconds);
/* Whether one is still wanted, and the new side seems slower by more than the threshold. */
bool kb_ab_test_is_suspect(const kb_ab_test *self, kb_rule rule);

/* Times them on an open fixture, for as long as it can use `seconds`. False if a side fails, which its
 * variant run then says, or the run is interrupted. */
bool kb_ab_test_run(kb_ab_test *self, kb_fixture *fixture, kb_limit_probe *limit_probe, kb_rule rule,
                    double seconds);
/* Takes the last look at whatever is still open. */
void kb_ab_test_close(kb_ab_test *self, kb_rule rule);

#endif
