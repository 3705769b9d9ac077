/* What a device variant's download found, where no guard page reaches. */
#ifndef KB_CHECK_STRAY_H
#define KB_CHECK_STRAY_H

#include "check/case_run.h"

/* Fails the variant run if the answer to a "call" tells of a write to a margin or an input. Then it is false.
 */
bool kb_judge_stray(kb_case_run *case_run, kb_variant_run *run, const cJSON *answer);

#endif
