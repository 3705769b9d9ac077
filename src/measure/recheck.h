/* A time counts only if the variant is still right after the calls that were timed. */
#ifndef KB_MEASURE_RECHECK_H
#define KB_MEASURE_RECHECK_H

#include "check/trial.h"

/* Calls a prepared entry once more, before kb_timing_end, and judges its outputs. False, as kb_take_turn is,
 * if it fails. It is part of the `random` and `repeat` checks, and is left out with either, or for an entry
 * that has already failed. */
bool kb_recheck(kb_trial *trial, kb_entry *entry);

#endif
