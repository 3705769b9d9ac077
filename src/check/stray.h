/* What a device variant's download found, where no guard page reaches. */
#ifndef KB_CHECK_STRAY_H
#define KB_CHECK_STRAY_H

#include "check/trial.h"

/* Fails the entry if the answer to a "call" tells of a write to a margin or an input. Then it is false. */
bool kb_judge_stray(kb_trial *trial, kb_entry *entry, const cJSON *answer);

#endif
