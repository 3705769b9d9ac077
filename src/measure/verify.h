/* A time counts only if the calls that took it were right. */
#ifndef KB_MEASURE_VERIFY_H
#define KB_MEASURE_VERIFY_H

#include "measure/fixture.h"

/* This is part of the `random` and `repeat` checks, and is left out with either, or for a variant run that
 * has already failed. */
bool kb_verifies(const kb_fixture *fixture, const kb_variant_run *run);
/* Tosses a coin, while judging has taken only a small share of the time. */
bool kb_picks_for_judging(kb_fixture *fixture);

/* Fetches the outputs that the latest call left, and hashes them. */
uint64_t kb_fetch_outputs(kb_fixture *fixture);
/* Judges those against the reference of `values`. If they are wrong, the variant run fails, and isn't
 * timeable. */
bool kb_verify_outputs(kb_fixture *fixture, kb_variant_run *run, int values);

#endif
