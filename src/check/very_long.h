/* The sweep's cases that are too large for the usual checks: thin, very long ones, and huge ones. */
#ifndef KB_CHECK_VERY_LONG_H
#define KB_CHECK_VERY_LONG_H

#include "check/case_run.h"

/* Tells a hang on a very long case from a right kernel whose large tiles make it slow on so thin a one. */
void kb_retry_overdue(const kb_case_run *case_run, kb_variant_run *run);

/* Calls each variant on the whole of a huge case, and judges the last few steps of its longest axis. The rest
 * is filler, which takes no memory. False as kb_check_case is. */
bool kb_check_huge(kb_case_run *case_run, kb_error *error);
/* Whether a call takes seconds, since it works on the filler too. */
bool kb_huge_is_costly(const kb_case *problem);
/* A bit for each of any case's tensors whose offsets pass 2^31 elements; another bit if it is written. */
uint32_t kb_huge_tensors(const kb_case_run *case_run);

#endif
