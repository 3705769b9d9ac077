/* Tells the author of a kernel what to do about a skip or a failure. */
#ifndef KB_CHECK_ADVICE_H
#define KB_CHECK_ADVICE_H

#include "check/case_run.h"

/* A plugin's `supports` says only no. This asks it about other cases, and adds the fields that it minds to
 * the reason of a variant run that was just skipped. */
void kb_explain_declined(const kb_case_run *case_run, kb_variant_run *run);

/* Where a function of --call may have failed for something that it is meant to assume, names the option for
 * that. */
void kb_suggest_option(const kb_case_run *case_run, kb_variant_run *run);
/* Whether it failed on special values, and passes every check with NaN and infinity left out. */
bool kb_fails_only_on_nan(kb_case_run *case_run, const kb_variant_run *run);

#endif
