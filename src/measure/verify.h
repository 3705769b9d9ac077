/* A time counts only if the calls that took it were right. */
#ifndef KB_MEASURE_VERIFY_H
#define KB_MEASURE_VERIFY_H

#include "measure/bench.h"

/* This is part of the `random` and `repeat` checks, and is left out with either, or for an entry that has
 * already failed. */
bool kb_verifies(const kb_bench *bench, const kb_entry *entry);
/* Tosses a coin, while judging has taken only a small share of the time. */
bool kb_picks_for_judging(kb_bench *bench);

/* Fetches the outputs that the latest call left, and hashes them. */
uint64_t kb_fetch_outputs(kb_bench *bench);
/* Judges those against the reference of `values`. If they are wrong, the entry fails, and isn't timeable. */
bool kb_verify_outputs(kb_bench *bench, kb_entry *entry, int values);

#endif
