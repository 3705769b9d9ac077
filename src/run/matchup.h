/* One case of `ab`: both sides' variants, paired by name, and what becomes of each pair in the comparison. */
#ifndef KB_RUN_MATCHUP_H
#define KB_RUN_MATCHUP_H

#include "measure/duel.h"
#include "report/comparison.h"
#include "run/lineup.h"
#include "run/sides.h"

typedef struct kb_matchup {
    kb_trial trial;
    kb_bench bench;
    kb_duel *duels;
    size_t count;
} kb_matchup;

/* Enters both sides in the open trial, with a duel for each name. */
void kb_matchup_enter(kb_matchup *self, const kb_lineup *lineup, const kb_sides *sides);
void kb_matchup_close(kb_matchup *self);

/* Adds its changes, errors, warnings and notes, as they stand. */
void kb_matchup_record(const kb_matchup *self, kb_comparison *comparison);

#endif
