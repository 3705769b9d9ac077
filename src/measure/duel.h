/* Races an old variant against a new one, in as many sittings as it takes to settle the verdict. */
#ifndef KB_MEASURE_DUEL_H
#define KB_MEASURE_DUEL_H

#include "measure/gauge.h"
#include "measure/verdict.h"

enum {
    KB_OLD,
    KB_NEW,
    KB_SIDES,
};

/* What one side's process took. */
typedef struct kb_leg {
    double call_ns;
    double unseen_ns;  /* what new values added to a call */
    double prepare_ns; /* with whatever it put off until the first call */
} kb_leg;

typedef struct kb_pair {
    kb_leg legs[KB_SIDES];
    double typical_log_ratio; /* as in kb_paired */
} kb_pair;

/* A comparison of the calls, or of `prepare`. */
typedef struct kb_standing {
    kb_decision decision;
    double ns[KB_SIDES];
    bool open; /* more pairs may change it */
} kb_standing;

/* Starts as zeros, but for the entries. Those are of different providers, and one may be NULL. */
typedef struct kb_duel {
    kb_contender sides[KB_SIDES];
    kb_pair *pairs;
    size_t pair_count;
    double seconds, last_pair_seconds;
    double typical_log_ratio; /* the pairs' median */
    kb_standing call, prepare;
} kb_duel;

void kb_duel_free(kb_duel *self);

bool kb_duel_both_pass(const kb_duel *self);
/* Whether a verdict is still wanted, and another pair would end within `seconds` of racing in all. The pairs
 * of the first look always may run. */
bool kb_duel_can_use(const kb_duel *self, double seconds);
/* Whether one is still wanted, and the new side seems slower by more than the threshold. */
bool kb_duel_is_suspect(const kb_duel *self, kb_rule rule);

/* Races on an open bench, for as long as it can use `seconds`. False if a side fails, which its entry then
 * says, or the run is interrupted. */
bool kb_duel_race(kb_duel *self, kb_bench *bench, kb_prober *prober, kb_rule rule, double seconds);
/* Takes the last look at whatever is still open. */
void kb_duel_close(kb_duel *self, kb_rule rule);

#endif
