/* Tells a hang on a very long case from a right kernel whose large tiles make it slow on so thin a one. */
#ifndef KB_CHECK_OVERDUE_H
#define KB_CHECK_OVERDUE_H

#include "check/case_run.h"

/* Times the variant on a shorter case. If many times what that predicts is affordable, the variant run gets
 * the verdict of a second try with that long. Otherwise it stays skipped. This overwrites the case run's
 * placement. */
void kb_retry_overdue(const kb_case_run *case_run, kb_variant_run *run);

#endif
